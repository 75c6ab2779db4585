/*
 * planner.h - from statements in ksqlDB's dialect to sources and plans.
 *
 * The same statement over the same sources and properties always gives the same plan. Each
 * function returns NULL or false on failure. Its results are in the planner's arena, and point
 * into the sources and types that it found.
 *
 * Only a format that takes its columns from the registry makes a call wait.
 */
#pragma once

#include <jansson.h>

#include "plan/ksql/stream_plan.h"
#include "sql/stream_syntax.h"

struct ksql_planner {
    struct arena *arena;
    json_t *properties; /* An object of strings under their shortest names, or NULL. */
    const struct registry_settings *registry; /* Or NULL. */
    const struct ksql_source *(*find_source)(void *context, const struct sql_path *name,
                                             struct error *err);
    const struct type *(*find_type)(void *context, const char *name); /* NULL if there is none. */
    void *context;
};

/* What a statement asks of its topic. Each is 0 if it does not say. */
struct topic_wishes {
    int32_t partitions;
    int32_t replicas;
    int64_t retention_ms;
};

struct persistent_plan {
    struct stream_plan *plan;
    struct topic_wishes topic;
    const char *query_id; /* From WITH (QUERY_ID = ...), or NULL. */
    /* A query can take over the state of another only if both have the same text here. */
    const char *layout;
};

/* For SQL_CREATE_SOURCE. */
struct ksql_source *ksql_define_source(const struct ksql_planner *planner,
                                       const struct sql_statement *statement,
                                       struct topic_wishes *wishes, struct error *err);
/* For SQL_ALTER_SOURCE. */
struct ksql_source *ksql_alter_source(const struct ksql_planner *planner,
                                      const struct sql_statement *statement,
                                      const struct ksql_source *source, struct error *err);
/* Refuses a new definition under which the topic's records, or its readers, would be misread. */
MUST_CHECK bool ksql_check_upgrade(const struct ksql_source *old, const struct ksql_source *new,
                                   struct arena *arena, struct error *err);
/* Sets the expression of the source's time rule from its column and format. */
MUST_CHECK bool ksql_bind_time_rule(struct ksql_source *source, struct arena *arena,
                                    struct error *err);
const struct type *ksql_plan_type(const struct ksql_planner *planner, const struct sql_type *type,
                                  struct error *err);

/*
 * For SQL_CREATE_AS and SQL_INSERT_QUERY. `target` is what an INSERT writes, or what a CREATE
 * made before. It is NULL for a CREATE that is new.
 */
MUST_CHECK bool ksql_plan_persistent(const struct ksql_planner *planner,
                                     const struct sql_statement *statement,
                                     const struct ksql_source *target, struct persistent_plan *out,
                                     struct error *err);
/* The query that keeps the rows of a CREATE SOURCE TABLE. */
struct stream_plan *ksql_plan_source_table(const struct ksql_planner *planner,
                                           const struct ksql_source *source);
/* A push query, or a pull query on a stream. */
const struct stream_plan *ksql_plan_push(const struct ksql_planner *planner,
                                         const struct sql_stream_query *query, struct error *err);
/* `source` is the table that FROM names. */
const struct pull_plan *ksql_plan_pull(const struct ksql_planner *planner,
                                       const struct sql_stream_query *query,
                                       const struct ksql_source *source, struct error *err);
/* The row of the target that a SQL_INSERT_VALUES gives. */
struct value *ksql_plan_row(const struct ksql_planner *planner,
                            const struct sql_statement *statement, const struct ksql_source *target,
                            struct error *err);

/* Appends the tree, one operator a line. */
void ksql_describe_plan(const struct stream_plan *plan, struct buffer *out);

/* The source's columns, less the pseudocolumns. */
static inline size_t source_column_count(const struct ksql_source *source)
{
    return source_pseudocolumn(source, PSEUDO_ROWTIME);
}

/* The column at any position of the source's row. */
const struct column *source_column(const struct ksql_source *source, size_t position);
/* Its position in the source's row, or -1. Only a source with windows has their bounds. */
int source_find_column(const struct ksql_source *source, const char *name);
/* The pseudocolumn that has the name, or PSEUDO_COUNT. */
enum pseudocolumn pseudocolumn_named(const char *name);
/* "TUMBLING" and so on. NULL for WINDOW_NONE. */
const char *window_kind_name(enum window_kind kind);
