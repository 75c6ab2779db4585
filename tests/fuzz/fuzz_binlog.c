/* A table's definition on one line, and then events, each after its length in two bytes. */
#include "fuzz.h"
#include "mysql/ddl/table.h"
#include "mysql/values.h"

enum {
    MOST_UNPACKED_EVENTS = 100 /* A few compressed bytes can stand for millions. */
};

struct replay {
    struct my_layout *layout; /* Or NULL. */
    struct my_table_maps maps;
    struct my_values values;
    struct buffer scratch;
    struct buffer text;
    struct arena arena;
};

static void read_cells(struct replay *replay, const struct my_table_map *map,
                       const struct weir_value *cells)
{
    my_row_is_current(replay->layout, cells);
    for (size_t i = 0; i < replay->layout->column_count; i++) {
        struct my_field field = my_field_of(replay->layout, i);
        struct weir_value value;

        if (!my_field_problem(&field) &&
            my_value_of_cell(&replay->values, &field, map, cells, &value) &&
            value.kind == WEIR_VALUE_TEXT) {
            buffer_set(&replay->text, my_value_slice(&value));
        }
    }
    arena_reset(&replay->values.arena);
}

static void read_rows(struct replay *replay, const struct my_event *event)
{
    struct my_rows rows;

    if (!my_rows_open(event, &replay->maps, &replay->scratch, &rows) || !rows.map ||
        !replay->layout || !my_table_map_fits(rows.map, replay->layout, &replay->text)) {
        return;
    }
    while (my_rows_next(&rows)) {
        if (rows.operation != WEIR_INSERT) {
            read_cells(replay, rows.map, rows.map->before);
        }
        if (rows.operation != WEIR_DELETE) {
            read_cells(replay, rows.map, rows.map->after);
        }
    }
}

static void read_event(struct replay *replay, const struct my_event *event)
{
    struct my_opening opening;
    struct my_query query;

    if (event->type == MY_EVENT_TABLE_MAP) {
        (void)!my_table_maps_add(&replay->maps, event->body);
    } else if (my_event_has_rows(event->type)) {
        read_rows(replay, event);
    } else if (event->type == MY_EVENT_FORMAT) {
        my_event_announces_checksums(event);
    } else if (event->type == MY_EVENT_QUERY || event->type == MY_EVENT_COMPRESSED_QUERY ||
               event->type == MY_EVENT_EXECUTE_LOAD) {
        if (my_event_query(event, &replay->scratch, &query)) {
            buffer_set(&replay->text, query.database);
            buffer_set(&replay->text, query.text);
        }
    } else if (my_event_opening(event, &opening)) {
        my_gtid_print(&opening.gtid, &replay->text);
    }
}

static void read_payload(struct replay *replay, const struct my_event *outer)
{
    struct my_payload payload = {0};
    bool is_open = my_payload_open(&payload, outer);
    struct my_event event;
    struct slice bytes;

    for (int i = 0; is_open && i < MOST_UNPACKED_EVENTS && payload.remaining &&
                    my_payload_next(&payload, &bytes) && my_event_decode(bytes, false, &event);
         i++) {
        read_event(replay, &event);
    }
    my_payload_free(&payload);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct replay replay = {0};
    struct decoder input = {.rest = {data, size}};
    struct slice definition = fuzz_take_until(&input.rest, '\n', &replay.arena);

    replay.layout = my_layout_restore((struct my_name){"shop", "t"}, definition);
    while (input.rest.length && !input.failed) {
        struct slice bytes =
            arena_copy(&replay.arena, decode_bytes(&input, decode_big_endian(&input, 2)));
        struct my_event event;

        if (my_event_decode(bytes, true, &event) || my_event_decode(bytes, false, &event)) {
            (event.type == MY_EVENT_PAYLOAD ? read_payload : read_event)(&replay, &event);
        }
    }
    my_layout_free(replay.layout);
    my_table_maps_free(&replay.maps);
    my_values_free(&replay.values);
    buffer_free(&replay.scratch);
    buffer_free(&replay.text);
    arena_free(&replay.arena);
    return 0;
}
