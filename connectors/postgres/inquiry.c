/* Estimates and queries at an exact position. The connector's struct begins with its context. */
#include "inquiry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "postgres/context.h"
#include "postgres/copy_text.h"
#include "postgres/link.h"
#include "postgres/setup.h"
#include "postgres/slot.h"
#include "postgres/wal_budget.h"

enum {
    WAIT_MS = 1000
};

/* The planner's own estimate allows for partitions, and for tables that were never analysed. */
static uint64_t estimate_rows(void *connector, const struct weir_table_name *name)
{
    struct pg_context *context = connector;
    struct pg_link link = pg_link_make(&context->settings, context->stop_fd);
    struct arena arena = {0};
    struct error unused;
    bool is_planned =
        pg_link_open(&link, PG_LINK_CATALOG, &unused) &&
        pg_link_runf(&link, &unused, "EXPLAIN (FORMAT YAML) SELECT FROM %s.%s",
                     pg_quote(name->schema, '"', &arena), pg_quote(name->name, '"', &arena));
    const char *field = is_planned ? strstr(pg_link_text(&link, 0, 0), "Plan Rows:") : NULL;
    uint64_t rows = field ? strtoull(strchr(field, ':') + 1, NULL, 10) : 0;

    pg_link_close(&link);
    arena_free(&arena);
    return rows;
}

static bool copy_rows(struct pg_link *reader, const struct inquiry *inquiry, size_t column_count,
                      struct error *err)
{
    struct weir_value *row = memory_alloc(column_count, sizeof *row);
    enum pg_copy_status status;
    bool is_well;

    do {
        char *line;
        size_t length;

        status = pg_link_receive(reader, &line, &length, err);
        is_well = status == PG_COPY_EMPTY ? pg_link_await(reader, -1, WAIT_MS, err)
                                          : status != PG_COPY_FAILED;
        if (status == PG_COPY_DATA) {
            is_well = pg_copy_split(line, length, row, column_count);
            if (!is_well) {
                error_set(err, ERROR_DATA, "the database's rows have another number of columns");
            }
            is_well = is_well && inquiry->on_row(inquiry->context, row, err);
            PQfreemem(line);
        }
    } while (is_well && status != PG_COPY_DONE);
    free(row);
    return is_well;
}

static bool run(void *connector, const struct inquiry *inquiry, struct error *err)
{
    struct pg_context *context = connector;
    struct pg_link replication = pg_link_make(&context->settings, context->stop_fd);
    struct pg_link reader = replication;
    struct arena arena = {0};
    uint64_t order = 0;
    size_t column_count = 0;
    bool has_snapshot =
        pg_link_open(&replication, PG_LINK_REPLICATION, err) &&
        pg_link_open(&reader, PG_LINK_BULK, err) &&
        pg_link_run(&reader, "SET search_path = pg_catalog, public; SELECT pg_backend_pid()", NULL,
                    err) &&
        pg_slot_begin_snapshot(&replication, &reader,
                               arena_printf(&arena, "weir_%s_verify_%" PRId64,
                                            context->host->instance, pg_link_number(&reader, 0, 0)),
                               &order, err);

    pg_link_close(&replication);
    const char *query =
        has_snapshot ? inquiry->on_snapshot(inquiry->context, order, &column_count, err) : NULL;
    bool is_done =
        query &&
        pg_link_start_copy(&reader, arena_printf(&arena, "COPY (%s) TO STDOUT", query), err) &&
        copy_rows(&reader, inquiry, column_count, err);

    pg_link_close(&reader);
    arena_free(&arena);
    return is_done;
}

const struct inquiry_class postgres_inquiry = {.estimate_rows = estimate_rows,
                                               .run = run,
                                               .examine = pg_setup_examine,
                                               .watch_slots = pg_wal_budget_watch};
