/*
 * feeder.h - a feed that Weir itself writes, with a thread that keeps it current.
 *
 * The clock, Weir's own tables and the topics that views read each have one. To the engine it is
 * like a connector's.
 *
 * Threads: whoever holds the statement lock, unless a function says otherwise.
 */
#pragma once

#include <pthread.h>

#include "connect/capture/feed_writer.h"
#include "data/schema.h"

struct catalog;
struct feeder;

struct feeder_class {
    const char *thread_name;
    bool is_hidden; /* Its position is in no Weir-Position. */
    /*
     * On the feeder's thread. `ticket` is the latest barrier's, or 0. It is called again when
     * another is asked for, after feeder_wake, or after the milliseconds that it returns.
     */
    int64_t (*beat)(struct feeder *feeder, uint64_t ticket);
    /* Frees the struct that begins with the feeder. */
    void (*destroy)(struct feeder *feeder);
};

struct feeder {
    const struct feeder_class *class;
    struct catalog *catalog;
    uint32_t id;
    struct feed_writer *writer;
    struct store_batch *state; /* For feeder_commit. */

    bool is_installed;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    uint64_t ticket;
    bool is_woken;
    _Atomic bool is_stopping;
};

enum {
    FEEDER_HEARTBEAT_MS = 500 /* An idle feed says this often that it is current. */
};

/* Fills a zeroed feeder. If it fails, the feeder has been destroyed. */
MUST_CHECK bool feeder_open(struct feeder *feeder, const struct feeder_class *class,
                            struct catalog *catalog, uint32_t id, struct error *err);
/* Gives the feed to the engine if it lacks it, and starts the thread if the catalog is running. */
void feeder_install(struct feeder *feeder);
void feeder_start(struct feeder *feeder);
/* Waits for the thread, which then never starts again. */
void feeder_stop(struct feeder *feeder);
/* Stops it, takes the feed from the engine, and removes what is stored. Drop its tables first. */
void feeder_drop(struct feeder *feeder);
void feeder_close(struct feeder *feeder);

/* Any thread. It takes the feeder, and does not block. */
void feeder_wake(void *feeder);

/* These are for whoever writes the feed. */
/* Begins a load, inside a transaction. */
void feeder_begin_load(struct feeder *feeder, uint32_t table, const struct table_schema *schema,
                       uint64_t estimated_rows);
/* Has the next commit store a value that feed_writer_recall gives back. */
void feeder_remember(struct feeder *feeder, const char *fact, struct slice value);
/* Ends the open transaction, in one write with `state`. */
MUST_CHECK bool feeder_commit(struct feeder *feeder, const char *position, int64_t as_of_ms,
                              struct error *err);
/* Says that the feed is current, and answers the barriers up to the ticket. */
void feeder_report(struct feeder *feeder, const char *position, int64_t as_of_ms, uint64_t ticket);
/* Whether the engine has yet to take more than this many records. */
bool feeder_is_ahead(struct feeder *feeder, uint64_t records);
