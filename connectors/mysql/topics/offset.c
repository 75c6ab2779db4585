#include "mysql/topics/offset.h"

#include <stdlib.h>

#include "base/plugin_error.h"
#include "base/text.h"
#include "mysql/topics/history.h"

#define LAYOUTS_KEY "weir_layouts"
#define FILE_KEY "weir_file"

enum {
    MOST_ENTRIES = 12,
    MARK_SHIFT = 11, /* A mark has 53 bits, so that any tool for JSON keeps it. */
};

static int64_t number_in(const struct weir_datum *offset, const char *key)
{
    const struct weir_datum *value = datum_lookup(offset, slice_of(key));
    int64_t number = datum_type_is_integer(value->type) ? value->integer : 0;

    if (value->type == WEIR_DATUM_STRING && !text_to_integer(datum_slice(value), &number)) {
        return 0;
    }
    return number > 0 ? number : 0;
}

static struct slice text_in(const struct weir_datum *offset, const char *key)
{
    const struct weir_datum *value = datum_lookup(offset, slice_of(key));

    return value->type == WEIR_DATUM_STRING ? datum_slice(value) : slice_of("");
}

static bool is_set_in(const struct weir_datum *offset, const char *key)
{
    const struct weir_datum *value = datum_lookup(offset, slice_of(key));

    return value->type == WEIR_DATUM_BOOLEAN
               ? value->boolean
               : !datum_is_null(value) && !slice_equal(text_in(offset, key), slice_of("false"));
}

static bool read_point(const struct weir_datum *offset, struct my_point *point, struct error *err)
{
    struct arena arena = {0};
    bool is_valid = my_gtids_parse(&point->gtids, arena_text(&arena, text_in(offset, "gtids")));

    arena_free(&arena);
    my_position_set(&point->position, text_in(offset, "file"), (uint64_t)number_in(offset, "pos"));
    error_set(err, ERROR_DATA, "the offset is not a place in the log");
    error_hint(err, "Give \"file\" and \"pos\", and \"gtids\" if the server has them.");
    return is_valid && point->position.file[0] &&
           !datum_is_null(datum_lookup(offset, slice_of("pos")));
}

bool my_offset_check(const void *config, const struct weir_datum *partition,
                     const struct weir_datum *offset, struct weir_error *err)
{
    const char *prefix = ((const struct my_config *)config)->debezium.topic_prefix;
    struct my_point point = {0};
    struct error cause;
    bool is_valid = slice_equal(text_in(partition, "server"), slice_of(prefix));

    error_set(&cause, ERROR_INVALID, "the partition's \"server\" must be \"%s\"", prefix);
    is_valid = datum_is_null(offset) || (is_valid && read_point(offset, &point, &cause));
    my_gtids_free(&point.gtids);
    if (!is_valid) {
        plugin_error_export(&cause, err);
    }
    return is_valid;
}

static uint64_t mark_of(uint64_t hash)
{
    return hash >> MARK_SHIFT | 1;
}

/* It no longer matches if Debezium or a user has moved the offset. */
static uint64_t layouts_mark(const struct my_task *task)
{
    const struct my_point *point = &task->reader.point;
    uint64_t parts[] = {task->history.digest, my_position_rank(&point->position), 0};

    for (size_t i = 0; i < point->gtids.count; i++) {
        parts[2] += point->gtids.items[i].last;
    }
    return mark_of(map_hash((struct slice){(const char *)parts, sizeof parts}));
}

uint64_t my_offset_file_mark(const struct my_task *task)
{
    uint64_t parts[] = {map_hash(slice_of(task->server.identity)), task->reader.file_created};

    return mark_of(map_hash((struct slice){(const char *)parts, sizeof parts}));
}

static bool is_in_first_snapshot(const struct weir_datum *offset)
{
    return is_set_in(offset, "snapshot") && !is_set_in(offset, "snapshot_completed") &&
           !slice_equal(text_in(offset, "snapshot"), slice_of("INCREMENTAL")) &&
           !slice_equal(text_in(offset, "snapshot"), slice_of("BLOCKING"));
}

bool my_offset_restore(struct my_task *task, struct error *err)
{
    struct weir_stored_offset stored;
    const struct weir_datum *offset = &stored.offset;
    struct weir_error cause = {0};

    if (!plugin_error_unless(
            task->host->read_offset(task->host, &task->emitter.partition, &stored, &cause), &cause,
            ERROR_DATA, err)) {
        return false;
    }
    task->stage = MY_STAGE_SNAPSHOT;
    if (!datum_is_null(offset) && is_in_first_snapshot(offset)) {
        task->keeps_point = read_point(offset, &task->reader.point, err);
        return true;
    }
    if (datum_is_null(offset) || my_task_mode_is(task, "always")) {
        return true;
    }
    uint64_t mark = (uint64_t)number_in(offset, LAYOUTS_KEY);

    task->progress = (struct my_progress){(uint64_t)number_in(offset, "event"),
                                          (uint64_t)number_in(offset, "row")};
    task->expected_file = (uint64_t)number_in(offset, FILE_KEY);
    if (!read_point(offset, &task->reader.point, err) || !my_history_restore(task, err)) {
        return false;
    }
    bool recovers =
        my_task_mode_is(task, "recovery") || my_task_mode_is(task, "schema_only_recovery");

    task->stage = mark == layouts_mark(task) && !recovers ? MY_STAGE_STREAM : MY_STAGE_LEARNING;
    return true;
}

static void add(struct weir_datum *map, const char *key, struct weir_datum value)
{
    ((struct weir_entry *)map->map.entries)[map->map.count++] =
        (struct weir_entry){datum_string(slice_of(key)), value};
}

static void add_unless_zero(struct weir_datum *map, const char *key, uint64_t number)
{
    if (number) {
        add(map, key, datum_integer(WEIR_DATUM_INT64, (int64_t)number));
    }
}

void my_offset_note(struct my_task *task)
{
    const struct my_point *point = &task->reader.point;
    struct arena *arena = my_task_arena(task);
    struct weir_datum *offset = arena_alloc(arena, 1, sizeof *offset);
    struct buffer gtids = {0};

    *offset = datum_map(arena_alloc(arena, MOST_ENTRIES, sizeof(struct weir_entry)), 0);
    add_unless_zero(offset, "ts_sec", task->event_seconds);
    add(offset, "file", datum_string(arena_copy(arena, slice_of(point->position.file))));
    add(offset, "pos", datum_integer(WEIR_DATUM_INT64, (int64_t)point->position.offset));
    my_gtids_print(&point->gtids, &gtids);
    if (gtids.length) {
        add(offset, "gtids", datum_string(arena_copy(arena, buffer_slice(&gtids))));
    }
    buffer_free(&gtids);
    add_unless_zero(offset, "row", task->progress.rows);
    add_unless_zero(offset, "server_id", task->event_server_id);
    add_unless_zero(offset, "event", task->progress.events);
    if (task->stage == MY_STAGE_SNAPSHOT) {
        add(offset, "snapshot", datum_string(slice_of("INITIAL")));
        add(offset, "snapshot_completed", datum_boolean(false));
    } else {
        my_history_note(task);
        add_unless_zero(offset, LAYOUTS_KEY, layouts_mark(task));
        add_unless_zero(offset, FILE_KEY, my_task_has_gtids(task) ? 0 : task->expected_file);
    }
    task->host->note_offset(task->host, &task->emitter.partition, offset);
}
