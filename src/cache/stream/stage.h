/*
 * stage.h - one operator of a stream query as it runs.
 *
 * A stage takes an event and passes on what follows from it at once, depth first, as Kafka Streams
 * does. Events and their values last only for that call. Work that no event waits for, such as
 * removing expired windows, is a *backlog*: the query does it in steps, across epochs if need be,
 * before it takes its next record. So where epochs end changes no result.
 *
 * What stages store cannot be rebuilt, so it is part of the storage format. Each key begins with
 * the query's space, the stage's number and a part, which each stage's file lists. Only stages
 * that store anything have a number, so that a query may gain or lose a filter.
 *
 * Threads: whoever holds the streams.
 */
#pragma once

#include "cache/stream/query.h"

enum {
    STAGE_CLOCKS = 3
};

struct stage_class {
    size_t size; /* Of a struct that begins with the stage. */
    bool is_stateful;
    /* Whether it needs the old rows of a table that it reads. NULL means if the next stage does. */
    bool (*needs_old_rows)(const struct stage *stage);
    void (*take)(struct stage *stage, int side, const struct event *event);

    /* The rest may be NULL. */
    /* These two read and write its part of the query's record. Restoring comes before opening. */
    void (*restore)(struct stage *stage, struct decoder *record);
    void (*save)(struct stage *stage, struct buffer *record);
    void (*open)(struct stage *stage);
    /* Before the query's first record in each epoch. Failing stalls the query. */
    bool (*begin)(struct stage *stage, struct error *err);
    /* Does a little of its backlog. False if there is none. */
    bool (*work)(struct stage *stage);
    /* At the end of each epoch in which it began. */
    void (*flush)(struct stage *stage);
    void (*close)(struct stage *stage);
};

struct stage {
    const struct stage_class *class;
    const struct stream_node *node; /* For the last stage, the plan's root. */
    struct query *query;
    struct epoch *epoch;
    struct arena *arena; /* It is reset after each record or step. */
    struct stage *inputs[2];
    struct stage *next;
    int side; /* Which of the next stage's inputs it is. */
    bool gives_old_rows;

    uint16_t number;
    int64_t clocks[STAGE_CLOCKS]; /* Numbers that are stored with the query. They start at 0. */
    struct buffer key;
    struct buffer value;
};

extern const struct stage_class stream_source_stage, table_source_stage, view_source_stage,
    view_lookup_stage, filter_stage, project_stage, flat_map_stage, rekey_stage, aggregate_stage,
    session_stage, stream_join_stage, lookup_join_stage, table_join_stage, foreign_join_stage,
    target_stage, push_stage;

static inline void stage_emit(struct stage *stage, const struct event *event)
{
    stage->next->class->take(stage->next, stage->side, event);
}

static inline struct value *stage_new_row(struct stage *stage, size_t count)
{
    return arena_alloc(stage->arena, count, sizeof(struct value));
}

static inline int64_t time_later(int64_t one_ms, int64_t other_ms)
{
    return one_ms > other_ms ? one_ms : other_ms;
}

bool stage_needs_old_rows(const struct stage *stage);
bool stage_needs_no_old_rows(const struct stage *stage);
bool stage_needs_tables_old_rows(const struct stage *stage);

/* By the epoch and the record under way. */
size_t stage_bytes_in_use(const struct stage *stage);
/*
 * Call it between the results of one event. False, which is logged, once the record that caused
 * them has taken all the memory that one may. The stage then gives no more.
 */
bool stage_has_room(struct stage *stage);

/* What fails gives NULL, and is logged. */
struct value stage_evaluate(struct stage *stage, const struct expr *expr, const struct value *row);
struct value *stage_evaluate_all(struct stage *stage, const struct expr *const *exprs, size_t count,
                                 const struct value *row);

/* Whether the event, from that node, has a key that can be looked up. */
bool event_has_key(const struct event *event, const struct stream_node *node);
/* Appends the event's key and window, as the node gives them. No result is a prefix of another. */
void event_append_key(const struct event *event, const struct stream_node *node,
                      struct buffer *out);
/* Appends a time so that the bytes sort as times do. */
void time_append(int64_t time_ms, struct buffer *out);
int64_t time_decode(struct decoder *decoder);

/* Replaces the contents of `stage->key`, and returns it. */
struct buffer *stage_start_key(struct stage *stage, uint8_t part);
/* The same, followed by the event's key. */
struct slice stage_event_key(struct stage *stage, uint8_t part, const struct event *event,
                             const struct stream_node *node);
/* The value is in the stage's arena. */
bool stage_get(struct stage *stage, struct slice key, struct decoder *out);
/* Stores the contents of `stage->value`. */
void stage_put(struct stage *stage, struct slice key);
void stage_delete(struct stage *stage, struct slice key);
struct value *stage_decode_row(struct stage *stage, struct decoder *decoder, size_t count);

/* A table's row and its time, as joins keep them. */
struct kept_row {
    const struct value *row; /* NULL if there is none. */
    int64_t time_ms;
};

struct kept_row stage_get_row(struct stage *stage, struct slice key, size_t column_count);
/* Stores the event's row, or deletes the key if it has none. */
void stage_keep_row(struct stage *stage, struct slice key, const struct event *event,
                    size_t column_count);
/* A join's row, with NULLs for a side that is NULL. The key, time and window are the event's. */
const struct value *stage_join_rows(struct stage *stage, const struct event *event,
                                    const struct value *left, const struct value *right);
/* Whether the join gives that side's rows when they have no partner. */
bool join_keeps_side(const struct stream_join *join, int side);
