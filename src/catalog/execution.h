/* execution.h - one statement as it runs. A runner gives its ksqlDB entity, or NULL. */
#pragma once

#include "catalog/entries.h"

struct execution {
    struct catalog *catalog;
    const struct sql_statement *statement;
    const struct sql_name *name; /* The first part of the statement's. */
    struct arena arena;
    json_t *warnings; /* Strings. */
    struct buffer *long_message;
    struct error *err;
};

typedef json_t *statement_runner(struct execution *execution);

static inline json_t *execution_entity(const char *type, const char *field, json_t *value)
{
    return json_pack("{ss so}", "@type", type, field, value);
}

static inline json_t *execution_status(struct execution *execution, const char *kind,
                                       const char *name, const char *action, const char *message)
{
    return json_pack("{ss so s{ss ss sn} sI}", "@type", "currentStatus", "commandId",
                     json_sprintf("%s/`%s`/%s", kind, name, action), "commandStatus", "status",
                     "SUCCESS", "message", message, "queryId", "commandSequenceNumber",
                     (json_int_t)execution->catalog->last_id);
}

static inline json_t *execution_locate_failure(struct execution *execution)
{
    sql_locate(execution->err, execution->name->position);
    return NULL;
}

/* connector_statements.c. They do without the statement lock. */
statement_runner run_create_connector, run_ensure_connector, run_drop_connector;
statement_runner run_show_connectors, run_show_connector_plugins, run_describe_connector;

/* table_statements.c */
statement_runner run_create_table, run_drop_table;
