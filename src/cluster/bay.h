/*
 * bay.h - one bay other than the home, on this node: its store, and its shards or its standby.
 *
 * A thread of its own works towards the duty that it is given, since taking over waits for the
 * broker and may replay much. The store is opened at the first duty, and emptied once there has
 * been none for a while. An owner that is fenced takes over again, unless its duty has changed.
 *
 * Threads: any.
 */
#pragma once

#include "cache/stream/shards/survey.h"
#include "cluster/trail.h"

struct bay;

/* What all the bays of a node share. It must outlive them. */
struct bay_spec {
    struct streams_spec streams; /* The home's. */
    const char *data_directory;
    bool (*is_stopping)(void);
    bool (*start_query)(struct streams *streams, const struct roll_query *query, struct error *err);

    void *context;
    /* Waits a little for the survey's roll to be the latest. ERROR_UNAVAILABLE if it is not yet. */
    bool (*catch_up)(void *context, struct error *err);
    /* Its state has changed. It must not block. */
    void (*on_change)(void *context);
};

struct bay *bay_create(const struct bay_spec *spec, uint32_t number, struct trail *trail);
/* Ends its work, and its readers' waits. It does not wait. */
void bay_interrupt(struct bay *bay);
/* After that, waits until it writes nothing more. */
void bay_stop(struct bay *bay);
/* After that, and after the last reading is released. */
void bay_destroy(struct bay *bay);

/* The memory is for its queries. It also looks for a new roll. */
void bay_set_duty(struct bay *bay, enum duty duty, size_t memory_bytes);

struct bay_state {
    bool is_busy;   /* It may be writing. */
    bool is_ready;  /* It stands by, and has caught up. */
    bool is_behind; /* It may be running the queries of an earlier roll than the one given. */
};

struct bay_state bay_state(struct bay *bay, const struct roll *roll);
/* The board on which it shows the table as the owner, or as a standby, or NULL. It accepts NULL. */
struct board *bay_board(struct bay *bay, enum duty duty, const char *table);
