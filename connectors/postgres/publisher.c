#include "postgres/publisher.h"

#include <stdlib.h>

void pg_publisher_init(struct pg_publisher *publisher, struct pg_context *context)
{
    *publisher = (struct pg_publisher){.context = context, .added = pg_publication_added(context)};
}

void pg_publisher_free(struct pg_publisher *publisher)
{
    if (publisher->busy) {
        pg_job_cancel(&publisher->job);
        pg_job_collect(&publisher->job);
    }
    free(publisher->added.items);
    arena_free(&publisher->arena);
}

static bool run_change(void *argument, struct error *err)
{
    struct pg_publisher *publisher = argument;
    struct pg_context *context = publisher->context;
    struct pg_link link = pg_link_make(&context->settings, publisher->job.cancel_fd);
    bool changed =
        pg_link_open(&link, PG_LINK_CATALOG, err) &&
        (publisher->adding
             ? pg_publication_add(context, &link, &publisher->name, publisher->table, err)
             : pg_publication_remove(context, &link, publisher->table, err));

    pg_link_close(&link);
    return changed;
}

static void start_change(struct pg_publisher *publisher, uint32_t table, bool adding)
{
    publisher->busy = true;
    publisher->adding = adding;
    publisher->table = table;
    pg_job_start(&publisher->job, publisher->context, run_change, publisher);
}

void pg_publisher_add(struct pg_publisher *publisher, uint32_t table,
                      const struct weir_table_name *name)
{
    arena_reset(&publisher->arena);
    publisher->name.schema = arena_string(&publisher->arena, name->schema);
    publisher->name.name = arena_string(&publisher->arena, name->name);
    start_change(publisher, table, true);
}

void pg_publisher_remove(struct pg_publisher *publisher, uint32_t table)
{
    start_change(publisher, table, false);
}

bool pg_publisher_collect(struct pg_publisher *publisher)
{
    if (!publisher->busy || !publisher->job.done) {
        return false;
    }
    pg_job_collect(&publisher->job);
    publisher->busy = false;
    free(publisher->added.items);
    publisher->added = pg_publication_added(publisher->context);
    return true;
}
