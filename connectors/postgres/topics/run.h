/*
 * run.h - one run of the topics' task: what its parts share.
 *
 * Threads: the task's. The keeper has one of its own.
 */
#pragma once

#include "debezium/signals.h"
#include "debezium/state.h"
#include "postgres/survey.h"
#include "postgres/topics/census.h"
#include "postgres/topics/keeper.h"
#include "postgres/topics/position.h"

enum {
    PG_SOURCE_FIELD_COUNT = 5,
    PG_RECENT_XIDS = 256,
};

struct pg_run {
    const struct pg_config *config;
    struct weir_task_host *host;
    struct pg_settings settings;
    struct debezium_emitter emitter;
    struct debezium_signals *signals;
    struct name_filter message_prefixes;
    struct arena arena;
    const char *database;

    struct pg_link control;     /* For the catalog. */
    struct pg_link reader;      /* For rows. It has the role's own search_path. */
    struct pg_link replication; /* Use it only while holding the keeper's lock. */
    struct pg_keeper keeper;
    struct pg_survey survey;
    struct pg_census census;

    struct pg_position position;
    uint64_t passed; /* Every transaction whose commit record starts before this was taken. */
    bool in_transaction;
    uint32_t recent_xids[PG_RECENT_XIDS]; /* Of the latest transactions, or 0. */
    uint64_t window_end;                  /* Of a signalled snapshot's chunk. */

    /*
     * The private offset: {"server", "publication", "newest", "tables"}. The last has, for each
     * captured name, the OID of the table whose rows its topic has, or 0 if that has to be read.
     */
    json_t *state;
    bool has_new_state;
    /* A writer with a lower id may have begun before a table was published, unseen by the stream.
     */
    uint64_t publishing_horizon;
    bool has_published; /* Since that was set. */
};

/* Fills in the source block's own fields. Either number may be 0 for none. */
void pg_source_fields(struct weir_datum fields[PG_SOURCE_FIELD_COUNT], uint64_t xid, uint64_t lsn);
/* The source block's sequence. The text lives in `room`. */
struct slice pg_source_sequence(uint64_t commit, uint64_t lsn, struct buffer *room);
extern const struct debezium_flavor pg_flavor;

/* Opens a link for users' own SQL, unless it is open. */
MUST_CHECK bool pg_run_open_user_link(struct pg_run *run, struct pg_link *link, struct error *err);
/* Waits, though not for long, until other sessions see the transaction. */
MUST_CHECK bool pg_run_await_visible(struct pg_run *run, uint32_t xid, struct error *err);
/* A commit can be streamed before other sessions see it, and rows read then would undo it. */
MUST_CHECK bool pg_run_await_streamed(struct pg_run *run, struct error *err);
PRINTF_LIKE(2, 3) void pg_run_log(struct pg_run *run, const char *format, ...);
/* Each text is logged only once in a run. */
void pg_run_warn(struct pg_run *run, const struct error *warning);
