#include "postgres/postgres.h"

#include <stdlib.h>

#include "base/plugin_error.h"
#include "base/version.h"
#include "postgres/publication.h"
#include "postgres/setup.h"
#include "postgres/shape.h"
#include "postgres/stream.h"
#include "postgres/topics/topics.h"

struct postgres {
    struct pg_context context;
    struct pg_link link; /* For Weir's questions about tables. */
};

/* Views and foreign tables are listed too, so that naming one gets the reason for the refusal. */
static const char list_statement[] =
    "SELECT current_database(), n.nspname, c.relname"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'"
    " AND n.nspname <> 'information_schema' AND n.nspname NOT LIKE 'pg\\_%' ORDER BY 2, 3";

static bool export_result(bool succeeded, const struct error *cause, struct weir_error *err)
{
    if (!succeeded) {
        plugin_error_export(cause, err);
    }
    return succeeded;
}

static void postgres_close(void *connector)
{
    struct postgres *postgres = connector;

    pg_link_close(&postgres->link);
    pg_context_free(&postgres->context);
    free(postgres);
}

static void *postgres_open(const void *config, struct weir_host *host, struct weir_error *err)
{
    struct postgres *postgres = memory_alloc(1, sizeof *postgres);
    struct pg_context *context = &postgres->context;
    struct error cause;

    if (!pg_context_init(context, config, host, &cause) ||
        (context->settings.is_beside_topics && !pg_topics_check_config(config, &cause))) {
        plugin_error_export(&cause, err);
        postgres_close(postgres);
        return NULL;
    }
    pg_publication_recall_name(context);
    postgres->link = pg_link_make(&context->settings, context->stop_fd);
    return postgres;
}

static struct pg_context *context_of(void *connector)
{
    return &((struct postgres *)connector)->context;
}

static bool postgres_create(void *connector, struct weir_error *err)
{
    struct error cause;

    return export_result(pg_setup_create(context_of(connector), &cause), &cause, err);
}

static bool postgres_run(void *connector, struct weir_error *err)
{
    struct error cause;

    return export_result(pg_stream_run(context_of(connector), &cause), &cause, err);
}

static void postgres_stop(void *connector)
{
    pg_context_stop(context_of(connector));
}

static bool postgres_drop(void *connector, struct weir_error *err)
{
    struct error cause;

    return export_result(pg_setup_drop(context_of(connector), &cause), &cause, err);
}

/* The server may have closed the connection since it was last used. */
static bool open_link(struct pg_link *link, struct error *err)
{
    if (link->connection && !pg_link_run(link, "", NULL, err)) {
        pg_link_close(link);
    }
    return pg_link_open(link, PG_LINK_CATALOG, err);
}

static bool postgres_list_tables(void *connector,
                                 void (*found)(void *, const struct weir_table_name *),
                                 void *context, struct weir_error *err)
{
    struct pg_link *link = &((struct postgres *)connector)->link;
    struct error cause;

    if (!open_link(link, &cause) || !pg_link_run(link, list_statement, NULL, &cause)) {
        pg_link_close(link);
        return export_result(false, &cause, err);
    }
    for (int row = 0; row < pg_link_rows(link); row++) {
        struct weir_table_name name = {
            .database = pg_link_text(link, row, 0),
            .schema = pg_link_text(link, row, 1),
            .name = pg_link_text(link, row, 2),
        };

        if (pg_settings_select_table(link->settings, &name)) {
            found(context, &name);
        }
    }
    return true;
}

static struct pg_shape *read_shape(void *connector, const struct weir_table_name *name,
                                   struct weir_error *err)
{
    struct pg_link *link = &((struct postgres *)connector)->link;
    struct pg_shape *shape = NULL;
    struct error cause;

    if (!pg_settings_select_table(link->settings, name)) {
        error_set(&cause, ERROR_INVALID, "cannot capture table \"%s.%s\"", name->schema,
                  name->name);
        error_cause(&cause, "The connector's schema or table list leaves it out.");
    } else if (!open_link(link, &cause) ||
               !pg_publication_prepare(context_of(connector), link, &cause) ||
               !(shape = pg_shape_read(link, name, &cause))) {
        pg_link_close(link);
    }
    export_result(shape != NULL, &cause, err);
    return shape;
}

static bool postgres_describe_table(void *connector, const struct weir_table_name *name,
                                    void (*found)(void *, const struct weir_table *), void *context,
                                    struct weir_error *err)
{
    struct pg_shape *shape = read_shape(connector, name, err);
    bool exists = shape && export_result(pg_shape_exists(shape), shape->problem, err);

    if (exists) {
        /* So that a view is never planned for columns that the feed has not heard of. */
        pg_context_await_check(context_of(connector));
        found(context, &shape->table);
    }
    pg_shape_free(shape);
    return exists;
}

static bool postgres_check_table(void *connector, const struct weir_table_name *name,
                                 struct weir_error *err)
{
    struct pg_shape *shape = read_shape(connector, name, err);
    bool is_safe = shape && export_result(!shape->problem, shape->problem, err);

    pg_shape_free(shape);
    return is_safe;
}

static void postgres_add_table(void *connector, uint32_t table, const struct weir_table_name *name,
                               const char *state)
{
    struct pg_table_request request = {
        .id = table,
        .schema = memory_string(name->schema),
        .name = memory_string(name->name),
        .state = state ? memory_string(state) : NULL,
    };

    pg_context_request_table(context_of(connector), request);
}

static void postgres_remove_table(void *connector, uint32_t table)
{
    pg_context_request_table(context_of(connector), (struct pg_table_request){.id = table});
}

static void postgres_barrier(void *connector, uint64_t ticket)
{
    pg_context_request_barrier(context_of(connector), ticket);
}

static const struct weir_capture postgres_capture = {
    .open = postgres_open,
    .create = postgres_create,
    .run = postgres_run,
    .stop = postgres_stop,
    .drop = postgres_drop,
    .close = postgres_close,
    .list_tables = postgres_list_tables,
    .describe_table = postgres_describe_table,
    .check_table = postgres_check_table,
    .add_table = postgres_add_table,
    .remove_table = postgres_remove_table,
    .barrier = postgres_barrier,
};

static bool postgres_wants_records(const void *config, bool is_short_form)
{
    (void)is_short_form;
    return debezium_wants_topics(&((const struct pg_config *)config)->debezium);
}

const struct weir_source postgres_source = {
    .about = {.name = "io.debezium.connector.postgresql.PostgresConnector",
              .alias = "postgres",
              .version = VERSION_TEXT,
              .options = pg_options,
              .config_size = sizeof(struct pg_config)},
    .task = &pg_topics_task,
    .capture = &postgres_capture,
    .wants_records = postgres_wants_records,
};
