/* runners.h - the statements of ksqlDB's dialect, and what their runners share. */
#pragma once

#include "catalog/execution.h"
#include "catalog/ksql/resolver.h"

/* changes.c */

/* The statement's name, as the dialect folds it. */
const char *execution_name(struct execution *execution);
/* The stream or table with that name, or NULL. */
const struct object *execution_source(struct execution *execution);
struct resolver execution_resolver(struct execution *execution, bool is_locked);
/* Sets the error at the statement's name, and returns NULL. */
PRINTF_LIKE(3, 4)
json_t *execution_refuse(struct execution *execution, enum error_code code, const char *format,
                         ...);
uint32_t execution_new_id(struct execution *execution);
/* Puts the object for the record, whose reference it takes, in a copy of the metastore. */
MUST_CHECK bool execution_put(struct execution *execution, struct metastore *next, uint32_t id,
                              json_t *record);
/* Makes the copy the catalog's, or the rehearsal's, if `is_whole`. It takes the reference. */
MUST_CHECK bool execution_commit(struct execution *execution, struct metastore *next,
                                 bool is_whole);
/* Fails with ERROR_NOT_FOUND if the topic does not exist, or in a rehearsal would not. */
MUST_CHECK bool execution_count_partitions(struct execution *execution, const char *topic,
                                           int32_t *count);

static inline const char *source_kind(const struct ksql_source *source)
{
    return source->is_table ? "table" : "stream";
}

/* create_statements.c */
statement_runner run_create_source, run_create_as, run_insert_query;

/* alter_statements.c */
statement_runner run_drop_source, run_alter_source, run_create_type, run_drop_type;
statement_runner run_query_control;

/* inserts.c */
statement_runner run_insert_values;

/* session_statements.c */
statement_runner run_set, run_define, run_alter_system, run_show_properties, run_show_variables;
statement_runner run_misplaced_query;

/* assertions.c */
statement_runner run_assert_topic, run_assert_schema;

/* listings.c */
statement_runner run_show_streams, run_describe_source, run_show_queries, run_explain;
statement_runner run_show_topics, run_show_types, run_show_functions, run_describe_function;
/* Adds the summary or the description of each stream, or of each table, to the array. */
void listings_add_sources(struct execution *execution, bool are_tables, json_t *list);
