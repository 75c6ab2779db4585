/* Estimates and queries at an exact position. The connector's struct begins with its context. */
#include "inquiry.h"

#include <stdlib.h>

#include "base/memory.h"
#include "mysql/link.h"
#include "mysql/server.h"
#include "mysql/views/capture.h"
#include "mysql/views/context.h"

enum {
    SILENCE_LIMIT_MS = 60 * 60 * 1000
};

static uint64_t estimate_rows(void *connector, const struct weir_table_name *name)
{
    struct my_context *context = connector;
    struct my_link link = my_link_make(&context->settings, context->stop_fd);
    struct buffer statement = {0};
    struct error unused;

    buffer_append_text(&statement,
                       "SELECT table_rows FROM information_schema.tables WHERE table_schema = ");
    my_append_literal(name->schema, &statement);
    buffer_append_text(&statement, " AND table_name = ");
    my_append_literal(name->name, &statement);
    uint64_t rows = my_link_open(&link, &unused) &&
                            my_link_run(&link, buffer_text(&statement), &unused) &&
                            my_link_next(&link)
                        ? my_link_number(&link, 0)
                        : 0;

    my_link_close(&link);
    buffer_free(&statement);
    return rows;
}

/* MySQL does not say where a snapshot is, so the tables' writers wait while it begins. */
static bool stop_writers(struct my_link *helper, const struct inquiry *inquiry, struct error *err)
{
    struct buffer statement = {0};
    struct arena arena = {0};

    for (size_t i = 0; i < inquiry->table_count; i++) {
        struct my_name name = {inquiry->tables[i].schema, inquiry->tables[i].name};

        buffer_printf(&statement, "%s %s WRITE", i ? "," : "LOCK TABLES",
                      my_quoted_name(name, &arena));
    }
    bool has_stopped =
        my_link_open(helper, err) && my_link_run(helper, buffer_text(&statement), err);

    buffer_free(&statement);
    arena_free(&arena);
    return has_stopped;
}

static bool read_rows(struct my_link *reader, const struct inquiry *inquiry, size_t column_count,
                      struct error *err)
{
    struct weir_value *row = memory_alloc(column_count, sizeof *row);
    bool is_well = mysql_num_fields(reader->result) == column_count;

    if (!is_well) {
        error_set(err, ERROR_DATA, "the database's rows have another number of columns");
    }
    while (is_well && (is_well = my_link_fetch(reader, err)) && reader->row) {
        for (size_t i = 0; i < column_count; i++) {
            row[i] = (struct weir_value){reader->row[i] ? WEIR_VALUE_TEXT : WEIR_VALUE_NULL,
                                         reader->row[i], reader->lengths[i]};
        }
        is_well = inquiry->on_row(inquiry->context, row, err);
    }
    free(row);
    return is_well;
}

static bool run(void *connector, const struct inquiry *inquiry, struct error *err)
{
    struct my_context *context = connector;
    struct my_link reader = my_link_make(&context->settings, context->stop_fd);
    struct my_link helper = reader;
    struct my_point point = {0};
    size_t column_count = 0;
    bool has_snapshot =
        my_link_open(&reader, err) &&
        my_link_run(&reader,
                    "SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES', "
                    "div_precision_increment = 30, character_set_results = utf8mb4",
                    err) &&
        (reader.is_mariadb || stop_writers(&helper, inquiry, err)) &&
        my_snapshot_begin(&reader, &point, err);

    my_link_close(&helper);
    const char *query =
        has_snapshot ? inquiry->on_snapshot(inquiry->context, my_position_rank(&point.position),
                                            &column_count, err)
                     : NULL;

    reader.silence_ms = SILENCE_LIMIT_MS;
    bool is_done = query && my_link_stream(&reader, query, err) &&
                   read_rows(&reader, inquiry, column_count, err);

    my_gtids_free(&point.gtids);
    my_link_close(&reader);
    return is_done;
}

const struct inquiry_class mysql_inquiry = {
    .is_mysql = true, .estimate_rows = estimate_rows, .run = run, .examine = my_capture_examine};
