#include "postgres/topics/chunks.h"

#include <inttypes.h>

#include "postgres/topics/describe.h"

static bool list_tables(void *context, void (*found)(void *, const char *, const char *),
                        void *argument, struct error *err)
{
    struct pg_run *run = context;

    if (!pg_census_take(&run->census, &run->settings, &run->control, err)) {
        return false;
    }
    for (size_t i = 0; i < run->census.count; i++) {
        if (run->census.entries[i].is_captured) {
            found(argument, run->census.entries[i].schema, run->census.entries[i].name);
        }
    }
    return true;
}

static struct debezium_table *describe(void *context, const char *schema, const char *name,
                                       struct error *err)
{
    struct pg_run *run = context;

    return pg_describe_table(&run->emitter.style, &run->control, schema, name, err);
}

static void append_order(const struct chunk_query *query, struct arena *arena, struct buffer *out)
{
    for (size_t i = 0; i < query->order.count; i++) {
        buffer_printf(out, "%s%s", i ? ", " : "",
                      pg_quote(query->table->columns[query->order.items[i]].name, '"', arena));
    }
}

static bool is_wanted(const struct chunk_query *query, size_t column)
{
    return debezium_table_needs(query->table, column) || query->order.items[0] == column;
}

static bool is_partitioned(const struct pg_census *census, const char *id)
{
    for (size_t i = 0; i < census->count; i++) {
        if (census->entries[i].is_partitioned && strcmp(census->entries[i].id, id) == 0) {
            return true;
        }
    }
    return false;
}

static void write_query(const struct pg_run *run, const struct chunk_query *query,
                        struct arena *arena, struct buffer *sql)
{
    const struct debezium_table *table = query->table;

    for (size_t i = 0; i < table->column_count; i++) {
        buffer_printf(sql, "%s %s", i ? "," : "SELECT",
                      is_wanted(query, i) ? pg_quote(table->columns[i].name, '"', arena) : "NULL");
    }
    buffer_printf(sql, " FROM %s%s.%s WHERE (%s\n)",
                  is_partitioned(&run->census, table->id) ? "" : "ONLY ",
                  pg_quote(table->namespace, '"', arena), pg_quote(table->name, '"', arena),
                  query->filter ? query->filter : "true");
    if (query->after) {
        buffer_append_text(sql, " AND (");
        append_order(query, arena, sql);
        for (size_t i = 0; i < query->order.count; i++) {
            buffer_printf(sql, "%s$%zu", i ? ", " : ") > (", i + 1);
        }
        buffer_append_byte(sql, ')');
    }
    buffer_append_text(sql, " ORDER BY ");
    append_order(query, arena, sql);
    buffer_printf(sql, " LIMIT %" PRId64, query->limit);
}

static void take_rows(const struct pg_link *link, struct arena *arena,
                      void (*take)(void *, const struct weir_value *), void *argument)
{
    int count = PQnfields(link->result);
    struct weir_value *values = arena_alloc(arena, (size_t)count, sizeof *values);

    for (int row = 0; row < pg_link_rows(link); row++) {
        for (int i = 0; i < count; i++) {
            values[i] = (struct weir_value){
                PQgetisnull(link->result, row, i) ? WEIR_VALUE_NULL : WEIR_VALUE_TEXT,
                pg_link_text(link, row, i), (size_t)PQgetlength(link->result, row, i)};
        }
        take(argument, values);
    }
}

static bool read_chunk(void *context, const struct chunk_query *query,
                       void (*take)(void *, const struct weir_value *), void *argument,
                       struct error *err)
{
    struct pg_run *run = context;
    struct arena arena = {0};
    struct buffer sql = {0};
    const char **parameters = arena_alloc(&arena, query->order.count + 1, sizeof *parameters);

    for (size_t i = 0; query->after && i < query->order.count; i++) {
        parameters[i] = query->after[i];
    }
    write_query(run, query, &arena, &sql);

    bool was_read = pg_run_await_streamed(run, err) &&
                    pg_run_open_user_link(run, &run->reader, err) &&
                    pg_link_run(&run->reader, "BEGIN READ ONLY", NULL, err) &&
                    pg_link_run(&run->reader, buffer_text(&sql), parameters, err);

    if (was_read) {
        take_rows(&run->reader, &arena, take, argument);
        was_read = pg_link_run(&run->reader, "ROLLBACK", NULL, err) &&
                   pg_survey_take(&run->control, &run->survey, err);
        run->window_end = run->survey.flushed;
    } else {
        pg_link_close(&run->reader);
    }
    buffer_free(&sql);
    arena_free(&arena);
    return was_read;
}

struct debezium_reader pg_chunk_reader(struct pg_run *run)
{
    return (struct debezium_reader){run, list_tables, describe, read_chunk};
}
