/*
 * producer.h - sends records to topics, in order, in bounded memory.
 *
 * No call waits for long. One that fails with ERROR_UNAVAILABLE has lost nothing and
 * says what it waits for: make the same call again. After any other failure, except a
 * rejected record, the producer can only be closed.
 *
 * Threads: one at a time.
 */
#pragma once

#include <jansson.h>

#include "log/log.h"

struct producer;

struct producer_spec {
    const char *client_id;
    /*
     * If set, each commit is all or nothing, and the first call that works fences earlier
     * producers with this id and undoes what they left open. They then fail with ERROR_CONFLICT.
     * The embedded log holds a transaction in memory: a send that takes it past buffer.memory
     * (64 MB) fails with ERROR_CONFIG.
     */
    const char *transactional_id;
    bool may_write_internal; /* See topics_is_internal. */
    json_t *overrides;       /* An object of strings under Java's names, or NULL. */
    /*
     * Called, from inside a later call, for a record that the log turned down after it was
     * sent. Returning true goes on without it. Otherwise, or if it is NULL, that call fails.
     */
    bool (*on_rejected)(void *context, const struct topic_record *record, const struct error *why);
    void *context;
};

/* Checks one key of `overrides`, with no I/O. */
MUST_CHECK bool producer_check_setting(struct log *log, const char *name, const char *value,
                                       struct error *err);

/* It copies the spec, and does no I/O. */
struct producer *producer_open(struct log *log, const struct producer_spec *spec,
                               struct error *err);
/* Returns once it can send: earlier producers with its transactional id are fenced by then. */
MUST_CHECK bool producer_prepare(struct producer *producer, struct error *err);
/*
 * Copies the record. A missing topic is created with the log's defaults, if the log allows.
 * ERROR_DATA rejects this record alone, as when it is too large or its topic's name is invalid.
 */
MUST_CHECK bool producer_send(struct producer *producer, const struct topic_record *record,
                              struct error *err);
/*
 * Lets readers see what was sent, unless a transaction holds it, and does not wait for that.
 * It fails as the other calls do, also when records have been waiting too long for the broker.
 */
MUST_CHECK bool producer_push(struct producer *producer, struct error *err);
/* Returns once the log has all that was sent, so that it would outlive this process. */
MUST_CHECK bool producer_commit(struct producer *producer, struct error *err);
/* Undoes an open transaction, and gives up on records that are still on their way. */
void producer_close(struct producer *producer);
