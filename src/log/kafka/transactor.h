/*
 * transactor.h - writes transactions to a topic's first partition, and records to others, through
 * any outage.
 *
 * It begins a transaction again if the broker undoes it. If it never learns the outcome, it has a
 * new producer settle the transaction, and then looks in the partition.
 *
 * Threads: one at a time.
 */
#pragma once

#include "log/kafka/shipper.h"
#include "log/kafka/wait.h"

struct transactor;

struct transactor_spec {
    const char *topic;
    const char *transactional_id;
    /*
     * Asked before it takes its id back, after it has lost it in a way that a long outage
     * explains as well as a successor does. It fails with ERROR_CONFLICT if there is one.
     */
    bool (*check_no_successor)(void *context, struct error *err);
    /* Gives the offset after the transaction under way if that was committed, and otherwise 0. */
    bool (*find_last_commit)(void *context, int64_t *end, struct error *err);
    void *context;
};

/* It borrows the spec's strings, and does no I/O. */
struct transactor *transactor_create(struct log *log, const struct transactor_spec *spec);
void transactor_destroy(struct transactor *transactor);

/* Fences every earlier holder of the id, and settles the transaction that one left open. */
MUST_CHECK bool transactor_start(struct transactor *transactor, struct wait *wait,
                                 struct error *err);
/*
 * Commits what `fill` passes to transactor_send, and gives the offset after its last record.
 * ERROR_CONFLICT means that it has been fenced.
 */
MUST_CHECK bool transactor_run(struct transactor *transactor,
                               bool (*fill)(void *context, struct error *err), void *context,
                               struct wait *wait, int64_t *end, struct error *err);
/* Its context is the transactor. */
entry_sender transactor_send;
MUST_CHECK bool transactor_send_records(struct transactor *transactor,
                                        const struct outbox_entry *records, struct error *err);
