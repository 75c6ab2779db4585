#include "mysql/topics/select.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "mysql/topics/history.h"

void my_select_print(const struct debezium_table *table, struct buffer *out)
{
    const struct my_field *fields = my_topic_fields(table);
    const char *separator = "";

    buffer_append_text(out, "SELECT ");
    for (size_t i = 0; i < table->column_count; i++) {
        if (fields[i].column) {
            buffer_append_text(out, separator);
            my_field_select(&fields[i], out);
            buffer_append_text(out, " AS ");
            my_quote(slice_of(fields[i].column->name), '`', out);
            separator = ", ";
        }
    }
    buffer_append_text(out, *separator ? " FROM " : "1 FROM ");
    my_name_print((struct my_name){table->namespace, table->name}, out);
}

bool my_select_start(struct my_select *select, struct my_link *link,
                     const struct debezium_table *table, const char *statement, struct error *err)
{
    *select = (struct my_select){
        .table = table,
        .link = link,
        .sources = memory_alloc(table->column_count, sizeof *select->sources),
        .row = memory_alloc(table->column_count, sizeof *select->row),
    };
    if (!my_link_stream(link, statement, err)) {
        error_context(err, "reading table \"%s\"", table->id);
        return false;
    }
    size_t count = link->result ? mysql_num_fields(link->result) : 0;

    for (size_t i = 0; i < table->column_count; i++) {
        select->sources[i] = SIZE_MAX;
        for (size_t source = count; source-- > 0 && my_topic_fields(table)[i].column;) {
            if (strcasecmp(mysql_fetch_fields(link->result)[source].name, table->columns[i].name) ==
                0) {
                select->sources[i] = source;
            }
        }
    }
    return true;
}

bool my_select_next(struct my_select *select, struct my_values *values, struct error *err)
{
    const struct my_link *link = select->link;
    const struct my_field *fields = my_topic_fields(select->table);

    if (!my_link_fetch(select->link, err)) {
        return false;
    }
    arena_reset(&values->arena);
    for (size_t i = 0; link->row && i < select->table->column_count; i++) {
        size_t source = select->sources[i];

        if (source != SIZE_MAX) {
            select->row[i] =
                my_value_of_result(values, &fields[i], link->row[source], link->lengths[source]);
            my_topic_value(values, select->table, i, true, &select->row[i]);
            select->bytes += link->lengths[source];
        }
    }
    return true;
}

void my_select_free(struct my_select *select)
{
    free(select->sources);
    free(select->row);
    *select = (struct my_select){0};
}

/* Signalled snapshots */

struct listing {
    const struct my_task *task;
    void (*found)(void *, const char *, const char *);
    void *argument;
};

static void list_table(void *context, struct my_name name, bool is_view)
{
    const struct listing *listing = context;

    if (!is_view && my_settings_select_table(&listing->task->settings, name)) {
        listing->found(listing->argument, name.database, name.table);
    }
}

static bool list_tables(void *context, void (*found)(void *, const char *, const char *),
                        void *argument, struct error *err)
{
    struct my_task *task = context;

    return my_link_revive(&task->link, err) &&
           my_catalog_list(&task->link, list_table, &(struct listing){task, found, argument}, err);
}

struct debezium_table *my_describe_now(struct my_task *task, struct my_name name, struct error *err)
{
    const struct my_known *known = my_history_find(task, name);
    struct my_layout *layout =
        my_link_revive(&task->link, err) ? my_catalog_layout(&task->link, name, err) : NULL;

    /* The catalog has other names for some types than the DDL had, and events would show that. */
    for (size_t i = 0; layout && known && i < layout->column_count; i++) {
        struct my_column *column = &layout->columns[i];
        size_t index = my_layout_find_column(known->layout, column->name);

        if (index < known->layout->column_count &&
            known->layout->columns[index].kind == column->kind) {
            column->type_name = known->layout->columns[index].type_name;
        }
    }
    struct debezium_table *table = layout ? my_topic_table(&task->emitter.style, &task->settings,
                                                           layout, task->has_comments, err)
                                          : NULL;

    my_layout_free(layout);
    return table;
}

static struct debezium_table *describe(void *context, const char *database, const char *name,
                                       struct error *err)
{
    return my_describe_now(context, (struct my_name){database, name}, err);
}

/* A label sorts by its number and compares as text, so both must go by the text. */
static void print_order_column(const struct chunk_query *query, size_t part, struct buffer *out)
{
    size_t column = query->order.items[part];
    const struct my_column *described = my_topic_fields(query->table)[column].column;
    bool is_label = described->kind == MY_ENUM || described->kind == MY_SET;

    buffer_append_text(out, is_label ? "CONCAT(" : "(");
    my_quote(slice_of(query->table->name), '`', out);
    buffer_append_byte(out, '.');
    my_quote(slice_of(described->name), '`', out);
    buffer_append_byte(out, ')');
}

/* MariaDB would use no index for a comparison of rows. */
static void print_bound(const struct chunk_query *query, struct buffer *out)
{
    for (size_t last = 0; last < query->order.count; last++) {
        for (size_t part = 0; part <= last; part++) {
            buffer_append_text(out, part ? " AND " : last ? " OR " : " AND (");
            print_order_column(query, part, out);
            buffer_append_text(out, part < last ? " = " : " > ");
            my_topic_literal(query->table, query->order.items[part], query->after[part], out);
        }
    }
    buffer_append_byte(out, ')');
}

static void print_chunk_query(const struct chunk_query *query, struct buffer *out)
{
    my_select_print(query->table, out);
    buffer_printf(out, " WHERE (%s\n)", query->filter ? query->filter : "TRUE");
    if (query->after) {
        print_bound(query, out);
    }
    for (size_t part = 0; part < query->order.count; part++) {
        buffer_append_text(out, part ? ", " : " ORDER BY ");
        print_order_column(query, part, out);
    }
    buffer_printf(out, " LIMIT %" PRId64, query->limit);
}

/* A transaction is in the log a moment before other sessions see it. */
static bool await_visibility(struct my_task *task, struct my_link *link, struct error *err)
{
    const struct my_point *streamed = &task->reader.point;
    struct my_point point = {0};
    struct buffer gtids = {0};
    bool is_visible = true;
    bool is_well = true;

    if (task->server.is_mariadb) {
        is_well = my_snapshot_begin(link, &point, err);
        is_visible = my_position_rank(&point.position) >= my_position_rank(&streamed->position);
    } else if (my_task_has_gtids(task) && !task->settings.gtid_sources.count) {
        my_gtids_print(&streamed->gtids, &gtids);
        is_well = my_link_runf(link, err, "SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', 1)",
                               buffer_text(&gtids));
        is_visible = is_well && my_link_next(link) && my_link_number(link, 0) == 0;
    }
    buffer_free(&gtids);
    my_gtids_free(&point.gtids);
    if (is_well && !is_visible) {
        error_set(err, ERROR_UNAVAILABLE, "the database does not yet show all that it has logged");
    }
    return is_well && is_visible;
}

static bool read_chunk(void *context, const struct chunk_query *query,
                       void (*take)(void *, const struct weir_value *), void *argument,
                       struct error *err)
{
    struct my_task *task = context;
    struct my_link *link = &task->chunk_link;
    struct my_select select = {0};
    struct my_point end = {0};
    struct buffer statement = {0};

    for (size_t i = 0; i < query->order.count; i++) {
        if (!my_topic_fields(query->table)[query->order.items[i]].column) {
            error_set(err, ERROR_INVALID, "the snapshot's key is not among the captured columns");
            return false;
        }
    }
    print_chunk_query(query, &statement);
    if (!task->server.is_mariadb &&
        (!my_task_has_gtids(task) || task->settings.gtid_sources.count)) {
        buffer_append_text(&statement, " LOCK IN SHARE MODE"); /* The only way left to wait. */
    }
    bool is_well = (link->connection || (my_task_open_link(task, link, err) &&
                                         my_server_confirm(link, task->server.identity, err))) &&
                   await_visibility(task, link, err) &&
                   my_select_start(&select, link, query->table, buffer_text(&statement), err);

    while (is_well && (is_well = my_select_next(&select, &task->values, err)) && link->row) {
        take(argument, select.row);
    }
    is_well = is_well && my_link_run(link, "COMMIT", err) && my_log_end(link, &end, err);
    task->window_rank = my_position_rank(&end.position);
    if (!is_well) {
        my_link_close(link);
    }
    my_gtids_free(&end.gtids);
    my_select_free(&select);
    buffer_free(&statement);
    return is_well;
}

struct debezium_reader my_chunk_reader(struct my_task *task)
{
    return (struct debezium_reader){task, list_tables, describe, read_chunk};
}
