/*
 * execution.h - one statement as it runs.
 *
 * A runner gives its ksqlDB entity, JSON's null if it has none, or NULL if it fails.
 */
#pragma once

#include "catalog/entries.h"

struct metastore;

/* What lasts from one statement of a request, or of a start-up script, to the next. */
struct session {
    json_t *overrides; /* The properties that it has set. */
    json_t *variables;
    bool is_start_up;
    json_t *new_sources;    /* The names of those that it has created, as an object's keys. */
    bool has_made_work;     /* For queries to do. */
    json_t *written_tables; /* The names of Weir's own, in the same way. */
    json_t *alterations;    /* How often a start-up script has had each ALTER TABLE. */

    /* A rehearsal changes only these, to find the errors that the statements would meet. */
    bool is_rehearsal;
    bool is_unsure; /* It has passed over a statement that may change what exists. */
    struct metastore *metastore;
    json_t *topics; /* The partitions of each that it would create, or 0 if it would delete it. */
    uint32_t id_count;
};

struct execution {
    struct catalog *catalog;
    struct session *session;
    const struct sql_statement *statement;
    const struct sql_name *name; /* The first part of the statement's. */
    struct arena arena;
    json_t *warnings; /* Strings. */
    struct buffer *long_message;
    struct error *err;
    enum ksql_code code; /* For a failure that has one of its own. */

    struct metastore *metastore; /* As the statement found it. */
    json_t *properties;          /* The server's, and then the session's. */
};

typedef json_t *statement_runner(struct execution *execution);

static inline json_t *execution_entity(const char *type, const char *field, json_t *value)
{
    return json_pack("{ss so}", "@type", type, field, value);
}

/* `query` is the id of the one that it started, or NULL. */
static inline json_t *execution_command(struct execution *execution, const char *command,
                                        const char *message, const char *query)
{
    return json_pack("{ss ss s{ss ss ss?} sI}", "@type", "currentStatus", "commandId", command,
                     "commandStatus", "status", "SUCCESS", "message", message, "queryId", query,
                     "commandSequenceNumber", (json_int_t)execution->catalog->last_id);
}

static inline json_t *execution_status(struct execution *execution, const char *kind,
                                       const char *name, const char *action, const char *message)
{
    return execution_command(execution,
                             arena_printf(&execution->arena, "%s/`%s`/%s", kind, name, action),
                             message, NULL);
}

static inline json_t *execution_locate_failure(struct execution *execution)
{
    sql_locate(execution->err, execution->name->position);
    return NULL;
}

/* statements.c */

/* Runs it under the locks that it needs, and adds the fields that all entities have. */
json_t *execution_run(struct execution *execution);

/* connector_statements.c. They do without the statement lock. */
statement_runner run_create_connector, run_ensure_connector, run_drop_connector;
statement_runner run_show_connectors, run_show_connector_plugins, run_describe_connector;

/* table_statements.c */
statement_runner run_create_table, run_drop_table;
/* The name of the DEBEZIUM_JSON table that the statement's name means, or NULL. */
const char *execution_declared_table(struct execution *execution);

/* index_statements.c */
statement_runner run_create_index, run_drop_index;

/* view_statements.c */
statement_runner run_create_view, run_drop_view, run_explain_view;
/*
 * Drops the marked views and their dependents. Without CASCADE it fails if any of them is not the
 * object that the statement is about, which `kind` and `name` describe.
 */
MUST_CHECK bool execution_drop_marked(struct execution *execution, const char *kind,
                                      const char *name);
/* The same for the views that read a connector's tables. */
MUST_CHECK bool execution_drop_readers(struct execution *execution,
                                       const struct connector_entry *connector, const char *kind,
                                       const char *name);

/* own/statements.c. `run_edit` does without the statement lock. */
statement_runner run_create_own_table, run_drop_own_table, run_alter_own_table, run_edit;
/* The id of the table that Weir owns which the statement's name means, or 0. */
uint32_t execution_own_table(struct execution *execution);

/* verify/statement.c. It holds the statement lock only while it plans. */
statement_runner run_verify;
