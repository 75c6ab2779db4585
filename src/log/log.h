/*
 * log.h - the log: topics for users, and the commits that write Weir's own state.
 *
 * Callers cannot tell which back end runs. Every write of state goes through
 * log_commit with whatever belongs to it, so that a back end can make both durable
 * together. Topics are in topics.h, producer.h and consumer.h.
 *
 * Ownership: close every producer, consumer and scan before the log.
 * Threads: any.
 */
#pragma once

#include <jansson.h>

#include "log/journal.h"
#include "log/record.h"
#include "store/store.h"

struct log;

struct log_append {
    struct journal *journal;
    struct slice entry;
};

/* Where the store stands in its changelog, on Kafka. */
struct log_standing {
    _Atomic int64_t offset;       /* It holds every commit before this. */
    _Atomic int64_t confirmed_ms; /* When this node was last known to be the writer, or 0. */
    _Atomic int64_t tables_ms;    /* When its tables last had all that their topics held, or 0. */
};

/* The log on this machine with its default settings, in `store`, which must outlive it. */
struct log *log_open_embedded(struct store *store, struct error *err);
/* Whether the server setting is the log's to read, as "bootstrap.servers" or "producer.acks" is. */
bool log_takes_setting(const char *name);
/*
 * The log that the settings choose. They are an object of strings: those that it takes, and
 * "group.id". On Kafka it first brings the store up to date, and waits for the broker until
 * `is_stopping` says to give up.
 */
struct log *log_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                     struct error *err);
/* Its two halves. In between, on Kafka, nothing may be committed, and no other node is fenced. */
struct log *log_connect(struct store *store, json_t *settings, bool (*is_stopping)(void),
                        struct error *err);
MUST_CHECK bool log_take_over(struct log *log, bool (*is_stopping)(void), struct error *err);
/* Fails once another node has taken over. */
MUST_CHECK bool log_check_in_charge(struct log *log, struct error *err);
const struct log_standing *log_standing(struct log *log);
/* One thread calls it, after the commits that make it true. An earlier time changes nothing. */
void log_confirm_tables(struct log *log, int64_t time_ms);
/*
 * Makes every call that waits for a broker give up soon, because the server is stopping.
 * Calls go on working for as long as the broker answers.
 */
void log_interrupt(struct log *log);
void log_close(struct log *log);
/* The id of the Kafka cluster, or of the embedded log. It lasts as long as the log. */
const char *log_cluster_id(struct log *log);
struct store *log_store(struct log *log);
/* Whether transactions cost nothing extra, as on the embedded log. */
bool log_has_free_transactions(struct log *log);
/* Whether commits outlast the store, as on Kafka. */
bool log_outlives_store(struct log *log);

/*
 * Writes the entries and the state, all or nothing, and empties `state`. On Kafka it waits for
 * as long as the broker is down, and after one failure every later commit fails too.
 */
MUST_CHECK bool log_commit(struct log *log, const struct log_append *appends, size_t count,
                           struct store_batch *state, struct error *err);
/* Writes state that is of no use after this process, and so need not leave this machine. */
MUST_CHECK bool log_write_local(struct log *log, struct store_batch *state, struct error *err);
/* Makes every earlier commit durable. */
MUST_CHECK bool log_sync(struct log *log, struct error *err);
