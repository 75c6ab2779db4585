/*
 * query.h - one stream query as it runs: its stages, and its place in its topics.
 *
 * A persistent one keeps a record under query_record_kind: each topic's name and positions, and
 * then the clocks of each stage that has a number, each followed by what that stage saves.
 *
 * Threads: whoever has passed the site's turnstile, unless it says otherwise.
 */
#pragma once

#include "cache/stream/meter.h"
#include "cache/stream/report.h"
#include "cache/stream/shards/placement.h"
#include "cache/stream/shards/progress.h"
#include "cache/stream/site.h"
#include "cache/stream/streams.h"
#include "log/follower.h"

/* A partition's next record, which was read for its time, and need not be read again. */
struct preview {
    struct arena arena;
    struct event event;
    bool is_set;
};

struct query_source {
    struct stage *stage;
    struct codec codec;
    size_t topic;
    struct event event;
    bool has_event;
    struct preview
        *previews; /* One for each partition, or NULL. They point into the lane's records. */
    int32_t preview_count;
};

/* The memory for one record or step that gives many results. */
struct allowance {
    bool has_begun;
    bool is_cut_short;
    size_t most_bytes;
};

struct query {
    struct site *site;
    struct epoch *epoch; /* Its desk, if there are any. */
    struct arena arena;
    struct arena plan_arena; /* Of a persistent one. */
    const struct stream_plan *plan;
    const char *name;
    uint32_t id; /* Of a persistent one. */
    uint32_t space;
    struct placement placement; /* Without its JSON. */
    uint32_t shard;

    struct stage **stages; /* Each after its inputs. */
    size_t stage_count;
    size_t source_count;          /* With views. */
    struct query_source *sources; /* Without them. */
    size_t topic_source_count;

    struct followed_topic *topics; /* Tables first. */
    int64_t **ends;                /* Where each stops, if the query ends at the present. */
    size_t topic_count;
    bool knows_topics; /* Its partition counts and positions were checked just now. */

    bool is_open;
    struct lane *lane;
    const struct topic_record *record; /* The one under way. */
    struct allowance allowance;
    bool has_begun;        /* In this epoch. */
    bool may_take_backlog; /* It is beginning with no record in hand. */
    bool has_worked;
    bool has_flushed;
    bool has_backlog;
    bool is_paused;
    bool is_live; /* It has caught up at some time. */
    _Atomic bool is_woken;
    int64_t retry_ms; /* If it is stalled. */
    struct stream_query_status status;
    struct query_meter meter;
    int64_t current_ms; /* On Kafka, when it is known to have had all its input, or 0. */

    /* Of one with an exchange. */
    bool has_exchange;
    bool has_unsaved_mail;
    int64_t last_ms; /* The time of the last record that it read. */
    int64_t read_ms; /* The latest of those, since it was last at the end of its topics. */
    struct progress known_ends;
    uint64_t ends_epoch; /* In which they were read. */

    /* Of a queryable table. The feed has only an id, barriers and a mark. */
    struct posting *posting;
    struct shape *shape;
    struct feed feed;
    struct view_writes writes;
    bool hides_table;

    /* Of a push query. */
    struct push_spec client;
    bool has_unflushed_rows;
    bool has_ended;
};

extern const char query_record_kind[];

/* These two may be called from any thread, on a query that is not open. The second does I/O. */
struct query *query_create(struct site *site, const struct stream_plan *plan, const char *name,
                           const struct placement *placement);
MUST_CHECK bool query_find_start(struct query *query, struct error *err);
/* In place of that, it takes its share of a progress. */
void query_start_at(struct query *query, const struct progress *start);
/* Its topics' ends, as of this epoch if the broker answers. It may do I/O. */
const struct progress *query_known_ends(struct query *query);

/* Whether any of its stages may store something. */
bool query_is_stateful(const struct query *query);
/* Takes up the stored record, if there is one. */
bool query_restore(struct query *query);
/* Sets the size in its status. */
void query_measure(struct query *query);
/* Adds its record to the epoch. */
void query_save(struct query *query);
/* Before it is opened. */
void query_seat(struct query *query, struct epoch *desk);
/* Call it once the space is set. */
void query_open(struct query *query);
void query_destroy(struct query *query);

/* Follows topics that have gained partitions, or were replaced. It does I/O. */
MUST_CHECK bool query_check_topics(struct query *query, struct error *err);
/* Readies it for this epoch. If it fails, the query has stalled. */
bool query_begin(struct query *query);
/* The query has begun, and has no backlog. It may stall. */
void query_take(struct query *query, size_t topic, const struct topic_record *record);
void query_work(struct query *query, size_t most_steps);
/* Does only the work that its table is hidden for. It need not be able to run. */
void query_reveal_table(struct query *query, size_t most_steps);
/* The first part of query_flush, which may be done at its desk. */
void query_flush_stages(struct query *query);
/* Adds all that it holds to the epoch. */
void query_flush(struct query *query);
/* The time that its source on that topic gives the record, which is its partition's next. */
int64_t query_time_of(struct query *query, size_t topic, const struct topic_record *record);
/* As it leaves its lane. */
void query_forget_previews(struct query *query);

static inline bool query_can_run(const struct query *query)
{
    return !query->is_paused && !query->has_ended && !query->status.is_stalled;
}

/* Whether it reads history faster than its client does. */
bool query_awaits_client(const struct query *query);
/* A persistent query tries again soon. So does a push query, if that may help. */
void query_stall(struct query *query, const struct error *err);
void query_end(struct query *query, enum push_end end, const struct error *err);
void query_flush_client(struct query *query);
/* Any thread. Has it begin again soon. */
void query_wake(struct query *query);
