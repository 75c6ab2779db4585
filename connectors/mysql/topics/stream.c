#include "mysql/topics/stream.h"

#include <inttypes.h>

#include "mysql/topics/history.h"
#include "mysql/topics/offset.h"
#include "mysql/topics/schema_changes.h"

enum {
    BATCH_BYTES = 4 * 1024 * 1024,
};

static bool follows_source(const struct my_task *task, const char *source)
{
    return !task->settings.gtid_sources.count || !*source ||
           name_filter_accepts(&task->settings.gtid_sources, source);
}

/* What the server has of the sources that are left out counts as read. */
static bool check_gtids(struct my_task *task, struct error *err)
{
    struct my_gtids *own = &task->reader.point.gtids;
    struct my_point end = {0};
    bool is_well = my_log_end(&task->link, &end, err);

    for (size_t i = 0; is_well && i < own->count; i++) {
        if (follows_source(task, own->items[i].source) &&
            !my_gtids_contain(&end.gtids, &(struct my_gtids){&own->items[i], 1})) {
            error_set(err, ERROR_NOT_FOUND, "could not go on from the offset");
            error_cause(err, "The server lacks transactions of %s that topics already have.",
                        own->items[i].source);
            is_well = false;
        }
    }
    for (size_t i = 0; is_well && i < end.gtids.count; i++) {
        if (!follows_source(task, end.gtids.items[i].source)) {
            my_gtids_add(own, &end.gtids.items[i]);
        }
    }
    my_gtids_free(&end.gtids);
    return is_well;
}

bool my_stream_start(struct my_task *task, struct error *err)
{
    struct my_point *point = &task->reader.point;

    /* An offset that was written by hand may have none, and the set must be whole to be of use. */
    if (!point->gtids.count && !my_log_find_gtids(&task->link, point, err)) {
        return false;
    }
    task->counts_gtids = task->server.is_mariadb || point->gtids.count || task->counts_gtids;
    if ((my_task_has_gtids(task) && !task->server.is_mariadb && !check_gtids(task, err)) ||
        (task->stage == MY_STAGE_LEARNING && !my_history_learn(task, NULL, err))) {
        return false;
    }
    task->stage = MY_STAGE_STREAM;
    task->checks_file = task->expected_file && !my_task_has_gtids(task);
    return my_reader_start(&task->reader, &task->server, &task->link, task->server_id,
                           my_task_has_gtids(task), err);
}

/* What the log does not say */

/* Returns whether the config says to pass over it. */
static bool tolerate(const struct my_task *task, const char *subject, const char *cause,
                     struct error *err)
{
    const char *mode = task->config->inconsistency_mode;

    error_set(err, ERROR_NOT_FOUND, "could not tell what happened to %s at %s:%" PRIu64, subject,
              task->reader.point.position.file, task->reader.event_offset);
    error_cause(err, "%s", cause);
    error_hint(err, "Set snapshot.mode to when_needed to read the tables again, or "
                    "inconsistent.schema.handling.mode to warn to go on without these changes.");
    if (strcmp(mode, "warn") == 0) {
        my_task_log(task, WEIR_LOG_WARNING, "%s. %s", err->message, cause);
    }
    return strcmp(mode, "fail") != 0;
}

static bool tolerate_in(const struct my_task *task, struct my_name name, const char *cause,
                        struct error *err)
{
    return tolerate(task,
                    arena_printf(my_task_arena(task), "table \"%s.%s\"", name.database, name.table),
                    cause, err);
}

/* Origins */

static struct debezium_origin origin_of(struct my_task *task,
                                        struct weir_datum fields[MY_SOURCE_FIELD_COUNT])
{
    const struct my_reader *reader = &task->reader;
    const struct my_opening *opening = &reader->transaction.opening;

    if (!task->gtid.length && opening->gtid.source[0]) {
        my_gtid_print(&opening->gtid, &task->gtid);
    }
    task->event_seconds = reader->event.seconds;
    task->event_server_id = reader->event.server_id;
    fields[MY_SOURCE_SERVER_ID] = datum_integer(WEIR_DATUM_INT64, reader->event.server_id);
    fields[MY_SOURCE_GTID] =
        task->gtid.length ? datum_string(buffer_slice(&task->gtid)) : DATUM_NULL;
    fields[MY_SOURCE_FILE] = datum_string(slice_of(reader->point.position.file));
    fields[MY_SOURCE_POSITION] = datum_integer(WEIR_DATUM_INT64, (int64_t)reader->event_offset);
    fields[MY_SOURCE_ROW] = datum_integer(WEIR_DATUM_INT32, 0);
    fields[MY_SOURCE_THREAD] = DATUM_NULL;
    fields[MY_SOURCE_QUERY] = DATUM_NULL;
    return (struct debezium_origin){.time_us = opening->committed_us
                                                   ? opening->committed_us
                                                   : reader->event.seconds * INT64_C(1000000),
                                    .fields = fields};
}

static bool begin(struct my_task *task, const struct debezium_origin *origin, struct error *err)
{
    const struct my_reader *reader = &task->reader;
    struct buffer *id = &task->transaction_id;

    task->has_begun = true;
    if (!task->config->debezium.sends_transactions) {
        return true;
    }
    buffer_set(id, buffer_slice(&task->gtid));
    if (!id->length) {
        buffer_printf(id, "file=%s,pos=%" PRIu64, reader->point.position.file,
                      reader->transaction.begin_offset);
    }
    task->begin_ms = origin->time_us / 1000;
    task->emitter.is_muted = task->progress.events || task->progress.rows;
    return debezium_emit_begin(&task->emitter, buffer_slice(id), task->begin_ms, err);
}

/* Rows */

/* Sets the map's binding to its table's layout, or to NULL if its rows are passed over. */
static bool bind(struct my_task *task, struct my_table_map *map, struct error *err)
{
    struct buffer why = {0};

    map->binding = NULL;
    if (!my_task_captures(task, map->name)) {
        map->binding_generation = task->history.generation;
        return true;
    }
    struct my_known *known = my_history_find(task, map->name);

    /* A layout that does not fit may have missed DDL that was kept out of the log. */
    if (!known || (!known->definition && !my_table_map_fits(map, known->layout, &why))) {
        buffer_free(&why);
        if (!my_history_learn(task, &map->name, err)) {
            return false;
        }
        known = my_history_find(task, map->name);
    }
    if (!known || my_position_rank(&task->reader.point.position) < known->holds_from) {
        buffer_append_text(&why, "Its definition has changed since, and Weir never saw the one of "
                                 "that time.");
    } else if (my_table_map_fits(map, known->layout, &why)) {
        map->binding = known;
        map->binding_generation = task->history.generation;
    }
    bool goes_on = map->binding ? my_history_table(task, known, err) != NULL
                                : tolerate_in(task, map->name, buffer_text(&why), err);

    buffer_free(&why);
    return goes_on;
}

/* NULL if a value makes no sense, or is left out and has no placeholder. */
static const struct weir_value *read_image(struct my_task *task, const struct debezium_table *table,
                                           const struct weir_value *cells,
                                           const struct weir_value *old_row)
{
    const struct my_field *fields = my_topic_fields(table);
    struct weir_value *row = arena_alloc(&task->values.arena, table->column_count, sizeof *row);

    for (size_t i = 0; i < table->column_count; i++) {
        if (!fields[i].column) {
            continue;
        }
        if (!my_value_of_cell(&task->values, &fields[i], task->reader.rows.map, cells, &row[i])) {
            return NULL;
        }
        my_topic_value(&task->values, table, i, false, &row[i]);
        if (row[i].kind == WEIR_VALUE_UNCHANGED) {
            enum my_kind kind = fields[i].column->kind;

            row[i] = old_row ? old_row[i] : row[i];
            if (row[i].kind == WEIR_VALUE_UNCHANGED && kind != MY_TEXT && kind != MY_BLOB &&
                kind != MY_JSON) {
                return NULL;
            }
        }
    }
    return row;
}

static bool send_row(struct my_task *task, const struct my_known *known,
                     const struct debezium_origin *origin, struct error *err)
{
    const struct my_rows *rows = &task->reader.rows;
    const struct my_table_map *map = rows->map;
    bool has_old = rows->operation != WEIR_INSERT && my_row_is_current(known->layout, map->before);
    bool has_new = rows->operation != WEIR_DELETE && my_row_is_current(known->layout, map->after);
    struct debezium_change change = {.operation = (char)(!has_old ? 'c' : has_new ? 'u' : 'd')};

    arena_reset(&task->values.arena);
    change.old_row = has_old ? read_image(task, known->table, map->before, NULL) : NULL;
    change.new_row = has_new ? read_image(task, known->table, map->after, change.old_row) : NULL;
    if (has_old != (change.old_row != NULL) || has_new != (change.new_row != NULL)) {
        return task->emitter.is_muted ||
               tolerate_in(task, map->name,
                           "The log has only part of a row, as with binlog_row_image = MINIMAL.",
                           err);
    }
    return (!has_old && !has_new) ||
           debezium_emit_change(&task->emitter, known->table, &change, origin, err);
}

static bool send_rows(struct my_task *task, const struct my_known *known, int64_t *count,
                      struct error *err)
{
    struct my_reader *reader = &task->reader;
    const struct my_transaction *transaction = &reader->transaction;
    struct my_progress *progress = &task->progress;
    struct weir_datum fields[MY_SOURCE_FIELD_COUNT];
    struct debezium_origin origin = origin_of(task, fields);
    uint64_t event = transaction->event_index;

    if (!task->has_begun && !begin(task, &origin, err)) {
        return false;
    }
    origin.transaction_id = buffer_slice(&task->transaction_id);
    if (transaction->thread) {
        fields[MY_SOURCE_THREAD] = datum_integer(WEIR_DATUM_INT64, transaction->thread);
    }
    if (transaction->has_query && task->config->sends_queries) {
        fields[MY_SOURCE_QUERY] = datum_string(my_charsets_decode(
            &task->values.charsets, NULL, buffer_slice(&transaction->query), my_task_arena(task)));
    }
    for (uint64_t row = 0; my_rows_next(&reader->rows); row++, ++*count) {
        bool was_sent =
            event < progress->events || (event == progress->events && row < progress->rows);

        task->emitter.is_muted = was_sent;
        fields[MY_SOURCE_ROW].integer = (int64_t)row;
        if (!send_row(task, known, &origin, err)) {
            return false;
        }
        *progress = was_sent ? *progress : (struct my_progress){event, row + 1};
    }
    task->emitter.is_muted = false;
    return !reader->rows.rest.failed ||
           tolerate_in(task, known->layout->name, "A row in the log makes no sense.", err);
}

/* Debezium's offset stays inside its last transaction, whose layout may have gone since. */
static bool was_sent_with_lost_layout(const struct my_task *task)
{
    uint64_t event = task->reader.transaction.event_index;
    struct my_rows rows = task->reader.rows;
    uint64_t count = 0;

    if (event > task->progress.events) {
        return false;
    }
    const struct my_known *known = my_history_find(task, rows.map->name);

    while (event == task->progress.events && my_rows_next(&rows)) {
        count++;
    }
    return count <= task->progress.rows && !rows.rest.failed &&
           (!known || my_position_rank(&task->reader.point.position) < known->holds_from);
}

static bool take_rows(struct my_task *task, int64_t *count, struct error *err)
{
    const struct my_rows *rows = &task->reader.rows;

    if (!follows_source(task, task->reader.transaction.opening.gtid.source) ||
        was_sent_with_lost_layout(task)) {
        return true;
    }
    if (rows->map->binding_generation != task->history.generation && !bind(task, rows->map, err)) {
        return false;
    }
    if (rows->map->binding && rows->has_json_differences) {
        return tolerate_in(task, rows->map->name,
                           "A session logged only the differences in a JSON column.", err);
    }
    return !rows->map->binding || send_rows(task, rows->map->binding, count, err);
}

/* Statements */

static bool check_write(struct my_task *task, struct error *err)
{
    const struct my_statement *statement = &task->reader.statement;

    for (size_t i = 0; i < task->history.count; i++) {
        struct my_name name = task->history.items[i]->layout->name;

        if (my_statement_mentions(statement, name.table) && my_task_captures(task, name) &&
            (strcmp(statement->database, name.database) == 0 ||
             my_statement_mentions(statement, name.database))) {
            return tolerate_in(task, name,
                               "A session logged a statement in place of rows, because its "
                               "binlog_format is not ROW.",
                               err);
        }
    }
    return true;
}

static bool send_truncation(struct my_task *task, const struct debezium_origin *origin,
                            struct error *err)
{
    struct my_name name = task->reader.statement.tables[0];
    struct my_known *known = my_history_find(task, name);

    if (!my_task_captures(task, name)) {
        return true;
    }
    if (!known && !my_history_learn(task, &name, err)) {
        return false;
    }
    known = my_history_find(task, name);
    return !known ||
           (my_history_table(task, known, err) &&
            debezium_emit_change(&task->emitter, known->table,
                                 &(struct debezium_change){.operation = 't'}, origin, err));
}

/* A statement's effect on the layouts and its progress are stored together. */
static bool take_statement(struct my_task *task, struct error *err)
{
    const struct my_reader *reader = &task->reader;
    struct weir_datum fields[MY_SOURCE_FIELD_COUNT];
    struct debezium_origin origin = origin_of(task, fields);
    uint64_t event = reader->transaction.event_index;
    bool is_followed = follows_source(task, reader->transaction.opening.gtid.source);

    origin.time_us -= origin.time_us % 1000;
    if (event < task->progress.events) {
        return true;
    }
    switch (reader->statement.kind) {
    case MY_STATEMENT_OTHER:
        return true;
    case MY_STATEMENT_WRITE:
        return !is_followed || check_write(task, err);
    case MY_STATEMENT_ROLLBACK_TO:
        return !task->has_begun ||
               tolerate(task, "a transaction", "Some of its rows were rolled back.", err);
    case MY_STATEMENT_TRUNCATE:
        if (is_followed && !send_truncation(task, &origin, err)) {
            return false;
        }
        task->progress = (struct my_progress){.events = event + 1};
        return true;
    default:
        if (!my_history_apply(task, err)) {
            return false;
        }
        task->progress = (struct my_progress){.events = event + 1};
        debezium_signals_drop_window(task->signals);
        return my_announce_statement(task, &origin, err);
    }
}

/* Items */

static bool take_end(struct my_task *task, struct error *err)
{
    bool is_undone = task->has_begun && task->reader.transaction.is_rolled_back;

    if (!task->reader.ended_transaction) {
        return true;
    }
    task->progress = (struct my_progress){0};
    task->has_begun = false;
    task->gtid.length = 0;
    return debezium_emit_end(&task->emitter, buffer_slice(&task->transaction_id), task->begin_ms,
                             err) &&
           (!is_undone ||
            tolerate(task, "a transaction", "Its rows were logged and then rolled back.", err));
}

static bool take_file(struct my_task *task, struct error *err)
{
    if (task->checks_file && task->expected_file != my_offset_file_mark(task)) {
        error_set(err, ERROR_NOT_FOUND, "could not go on from the offset");
        error_cause(err,
                    "Its file is now that of another server, or of a log that was begun anew.");
        return false;
    }
    task->checks_file = false;
    task->expected_file = my_offset_file_mark(task);
    task->is_positioned = true;
    task->failures = 0;
    return true;
}

static bool take_item(struct my_task *task, enum my_item item, int64_t *count, struct error *err)
{
    switch (item) {
    case MY_ITEM_FILE:
        return take_file(task, err);
    case MY_ITEM_ROWS:
        return take_rows(task, count, err);
    case MY_ITEM_STATEMENT:
        return take_statement(task, err);
    case MY_ITEM_LOST:
        return tolerate(task, "some tables",
                        arena_printf(my_task_arena(task), "There, %s.", task->reader.loss), err);
    case MY_ITEM_END:
        return take_end(task, err);
    default:
        return false;
    }
}

bool my_stream_step(struct my_task *task, bool *is_idle, struct error *err)
{
    struct my_reader *reader = &task->reader;
    uint64_t start = my_position_rank(&reader->point.position);
    int64_t rows = 0;
    int64_t items = 0;
    size_t bytes = 0;
    bool is_well = true;

    for (; is_well && rows + items / 8 < task->config->debezium.batch_size && bytes < BATCH_BYTES;
         items++) {
        enum my_item item =
            items && task->host->is_full(task->host) ? MY_ITEM_NONE : my_reader_next(reader, err);

        if (item == MY_ITEM_NONE) {
            break;
        }
        bytes += reader->event.size;
        task->has_moved |= item != MY_ITEM_END;
        task->note_due_ms = item == MY_ITEM_STATEMENT ? 0 : task->note_due_ms;
        is_well = take_item(task, item, &rows, err);
    }
    if (!task->counts_gtids) {
        my_gtids_free(&reader->point.gtids);
    }
    *is_idle = items == 0;
    task->has_moved |= start != my_position_rank(&reader->point.position);
    task->note_due_ms = rows ? 0 : task->note_due_ms;
    return is_well;
}
