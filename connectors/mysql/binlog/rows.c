#include "mysql/binlog/rows.h"

#include <mariadb/mysql.h>
#include <stdlib.h>
#include <strings.h>

#include "mysql/binlog/wire.h"

enum {
    TABLE_ID_BYTES = 6,
    MOST_COLUMNS = 8192,
    COLUMN_NAMES_FIELD = 4,
    TYPE_COMPRESSED_BLOB = 140,
    TYPE_COMPRESSED_VARCHAR = 141,
    TYPE_VECTOR = 242,
};

size_t my_decimal_size(unsigned precision, unsigned scale)
{
    unsigned whole = precision - scale;

    return whole / 9 * 4 + (whole % 9 + 1) / 2 + scale / 9 * 4 + (scale % 9 + 1) / 2;
}

static uint32_t fixed_size(uint8_t type)
{
    switch (type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_YEAR:
        return 1;
    case MYSQL_TYPE_SHORT:
        return 2;
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_TIME2:
        return 3;
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_TIMESTAMP:
    case MYSQL_TYPE_TIMESTAMP2:
        return 4;
    case MYSQL_TYPE_DATETIME2:
        return 5;
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_DOUBLE:
    case MYSQL_TYPE_DATETIME:
        return 8;
    default:
        return 0;
    }
}

/* The true type comes first. A long CHAR borrows two of its bits for the length. */
static void read_string_storage(struct decoder *details, struct my_storage *storage)
{
    uint8_t type = decode_byte(details);
    uint8_t size = decode_byte(details);

    if (type == MYSQL_TYPE_ENUM || type == MYSQL_TYPE_SET) {
        storage->type = type;
        storage->size = size <= 8 ? size : 0;
    } else {
        storage->length_size = (type & 0x30) == 0x30 ? 1 : 2;
    }
}

/* A type that is not known has neither a size nor a length. */
static struct my_storage read_storage(uint8_t type, struct decoder *details)
{
    struct my_storage storage = {.type = type, .size = fixed_size(type)};

    storage.is_compressed = type == TYPE_COMPRESSED_BLOB || type == TYPE_COMPRESSED_VARCHAR;
    switch (type) {
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
        decode_byte(details);
        break;
    case MYSQL_TYPE_TIME2:
    case MYSQL_TYPE_DATETIME2:
    case MYSQL_TYPE_TIMESTAMP2:
        storage.scale = decode_byte(details) % 7;
        storage.size += (storage.scale + 1U) / 2;
        break;
    case MYSQL_TYPE_NEWDECIMAL:
        storage.precision = decode_byte(details);
        storage.scale = decode_byte(details);
        if (storage.scale <= storage.precision) {
            storage.size = (uint32_t)my_decimal_size(storage.precision, storage.scale);
        }
        break;
    case MYSQL_TYPE_BIT:
        storage.size = decode_byte(details) > 0;
        storage.size += decode_byte(details);
        break;
    case MYSQL_TYPE_VARCHAR:
    case TYPE_COMPRESSED_VARCHAR:
        storage.type = MYSQL_TYPE_VARCHAR;
        storage.length_size = my_decode_number(details, 2) > UINT8_MAX ? 2 : 1;
        break;
    case MYSQL_TYPE_STRING:
        read_string_storage(details, &storage);
        break;
    case TYPE_COMPRESSED_BLOB:
    case MYSQL_TYPE_BLOB:
    case MYSQL_TYPE_GEOMETRY:
    case MYSQL_TYPE_JSON:
    case TYPE_VECTOR:
        storage.type = storage.is_compressed ? MYSQL_TYPE_BLOB : type;
        storage.length_size = decode_byte(details) % 5;
        break;
    default:
        break;
    }
    return storage;
}

static const char *read_name(struct decoder *decoder, struct arena *arena)
{
    return arena_text(arena, decode_bytes(decoder, my_decode_packed(decoder)));
}

static void read_column_names(struct decoder *decoder, struct my_table_map *map)
{
    while (decoder->rest.length) {
        uint8_t field = decode_byte(decoder);
        struct decoder value = {.rest = decode_bytes(decoder, my_decode_packed(decoder))};

        while (field == COLUMN_NAMES_FIELD && value.rest.length) {
            my_names_add(&map->column_names, read_name(&value, &map->arena), &map->arena);
        }
    }
}

static bool read_map(struct my_table_map *map)
{
    struct decoder decoder = {.rest = map->source};
    struct arena *arena = &map->arena;

    map->item.key = decode_bytes(&decoder, TABLE_ID_BYTES);
    decode_bytes(&decoder, 2);
    map->name.database = read_name(&decoder, arena);
    decode_byte(&decoder);
    map->name.table = read_name(&decoder, arena);
    decode_byte(&decoder);

    struct slice types = decode_bytes(&decoder, my_decode_packed(&decoder));
    struct decoder details = {.rest = decode_bytes(&decoder, my_decode_packed(&decoder))};

    if (!types.length || types.length > MOST_COLUMNS) {
        return false;
    }
    map->column_count = types.length;
    map->columns = arena_alloc(arena, types.length, sizeof *map->columns);
    map->before = arena_alloc(arena, types.length, sizeof *map->before);
    map->after = arena_alloc(arena, types.length, sizeof *map->after);
    for (size_t i = 0; i < types.length; i++) {
        map->columns[i] = read_storage((uint8_t)types.data[i], &details);
    }
    decode_bytes(&decoder, (types.length + 7) / 8);
    read_column_names(&decoder, map);
    return !decoder.failed;
}

static void free_map(struct my_table_map *map)
{
    if (map) {
        arena_free(&map->arena);
        free(map);
    }
}

/* Each statement maps its tables again, nearly always as before. */
bool my_table_maps_add(struct my_table_maps *maps, struct slice body)
{
    struct slice id = decode_bytes(&(struct decoder){.rest = body}, TABLE_ID_BYTES);
    uint64_t hash = map_hash(id);
    struct my_table_map *map = map_find(&maps->by_id, id, hash);

    if (map && slice_equal(map->source, body)) {
        return true;
    }
    if (map) {
        map_remove(&maps->by_id, &map->item, hash);
        free_map(map);
    }
    map = memory_alloc(1, sizeof *map);
    map->source = arena_copy(&map->arena, body);
    if (!read_map(map)) {
        free_map(map);
        return false;
    }
    map_insert(&maps->by_id, &map->item, hash);
    return true;
}

void my_table_maps_free(struct my_table_maps *maps)
{
    for (size_t i = 0; i < maps->by_id.capacity; i++) {
        free_map((struct my_table_map *)maps->by_id.slots[i].item);
    }
    map_free(&maps->by_id);
}

static bool holds(const struct my_storage *storage, const struct my_column *column)
{
    /* For each kind, the type that holds it, and another that one of the servers may use. */
    static const uint8_t types[][2] = {
        [MY_TINYINT] = {MYSQL_TYPE_TINY},
        [MY_SMALLINT] = {MYSQL_TYPE_SHORT},
        [MY_MEDIUMINT] = {MYSQL_TYPE_INT24},
        [MY_INT] = {MYSQL_TYPE_LONG},
        [MY_BIGINT] = {MYSQL_TYPE_LONGLONG},
        [MY_FLOAT] = {MYSQL_TYPE_FLOAT},
        [MY_DOUBLE] = {MYSQL_TYPE_DOUBLE, MYSQL_TYPE_FLOAT},
        [MY_DECIMAL] = {MYSQL_TYPE_NEWDECIMAL},
        [MY_BIT] = {MYSQL_TYPE_BIT},
        [MY_YEAR] = {MYSQL_TYPE_YEAR},
        [MY_DATE] = {MYSQL_TYPE_DATE},
        [MY_TIME] = {MYSQL_TYPE_TIME2, MYSQL_TYPE_TIME},
        [MY_DATETIME] = {MYSQL_TYPE_DATETIME2, MYSQL_TYPE_DATETIME},
        [MY_TIMESTAMP] = {MYSQL_TYPE_TIMESTAMP2, MYSQL_TYPE_TIMESTAMP},
        [MY_CHAR] = {MYSQL_TYPE_STRING},
        [MY_VARCHAR] = {MYSQL_TYPE_VARCHAR, MYSQL_TYPE_BLOB},
        [MY_TEXT] = {MYSQL_TYPE_BLOB},
        [MY_ENUM] = {MYSQL_TYPE_ENUM},
        [MY_SET] = {MYSQL_TYPE_SET},
        [MY_BINARY] = {MYSQL_TYPE_STRING},
        [MY_VARBINARY] = {MYSQL_TYPE_VARCHAR, MYSQL_TYPE_BLOB},
        [MY_BLOB] = {MYSQL_TYPE_BLOB},
        [MY_JSON] = {MYSQL_TYPE_JSON, MYSQL_TYPE_BLOB},
        [MY_GEOMETRY] = {MYSQL_TYPE_GEOMETRY},
        [MY_VECTOR] = {TYPE_VECTOR, MYSQL_TYPE_VARCHAR},
        [MY_UUID] = {MYSQL_TYPE_STRING},
        [MY_INET4] = {MYSQL_TYPE_STRING},
        [MY_INET6] = {MYSQL_TYPE_STRING},
    };
    bool is_time = column->kind >= MY_TIME && column->kind <= MY_TIMESTAMP;

    if (is_time && storage->scale != (column->length > 0 ? column->length : 0)) {
        return false;
    }
    return column->kind == MY_UNKNOWN || storage->type == types[column->kind][0] ||
           storage->type == types[column->kind][1];
}

static size_t find_row_end(const struct my_layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        if (layout->columns[i].is_row_end) {
            return i;
        }
    }
    return layout->column_count + 1;
}

/* MariaDB adds the period of system versioning, and then a hash for each long unique key. */
static bool has_count_for(const struct my_table_map *map, const struct my_layout *layout)
{
    size_t row_end = layout->is_versioned ? find_row_end(layout) : 0;
    size_t least = row_end < layout->column_count ? layout->column_count : row_end + 1;

    for (size_t i = least; i < map->column_count; i++) {
        if (map->columns[i].type != MYSQL_TYPE_LONGLONG) {
            return false;
        }
    }
    return map->column_count >= least && map->column_count <= least + layout->key_count;
}

bool my_table_map_fits(const struct my_table_map *map, const struct my_layout *layout,
                       struct buffer *why)
{
    if (!has_count_for(map, layout)) {
        buffer_printf(why, "The log has %zu columns, and its definition %zu.", map->column_count,
                      layout->column_count);
        return false;
    }
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct my_column *column = &layout->columns[i];

        if (!holds(&map->columns[i], column) ||
            !(map->columns[i].size || map->columns[i].length_size) ||
            (i < map->column_names.count &&
             strcasecmp(map->column_names.items[i], column->name) != 0)) {
            buffer_printf(why, "The log does not hold column \"%s\" as its definition says.",
                          column->name);
            return false;
        }
    }
    return true;
}

/* The first type of the event's form, or 0. */
static uint8_t form_of(uint8_t type)
{
    static const uint8_t forms[] = {MY_EVENT_ROWS_V1, MY_EVENT_ROWS_V2, MY_EVENT_COMPRESSED_ROWS_V1,
                                    MY_EVENT_COMPRESSED_ROWS_V2};

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (type >= forms[i] && type < forms[i] + 3) {
            return forms[i];
        }
    }
    return 0;
}

bool my_event_has_rows(uint8_t type)
{
    return form_of(type) || type == MY_EVENT_PARTIAL_UPDATE;
}

bool my_rows_open(const struct my_event *event, const struct my_table_maps *maps,
                  struct buffer *scratch, struct my_rows *out)
{
    static const enum weir_operation operations[] = {WEIR_INSERT, WEIR_UPDATE, WEIR_DELETE};
    uint8_t form = form_of(event->type);
    struct decoder decoder = {.rest = event->body};
    struct slice id = decode_bytes(&decoder, TABLE_ID_BYTES);

    out->map = map_find(&maps->by_id, id, map_hash(id));
    out->has_json_differences = !form;
    out->operation = form ? operations[event->type - form] : WEIR_UPDATE;
    decode_bytes(&decoder, 2);
    if (form != MY_EVENT_ROWS_V1 && form != MY_EVENT_COMPRESSED_ROWS_V1) {
        decode_bytes(&decoder, my_decode_number(&decoder, 2) - 2);
    }
    uint64_t count = my_decode_packed(&decoder);

    out->before_columns = decode_bytes(&decoder, (count + 7) / 8).data;
    out->after_columns = out->operation == WEIR_UPDATE
                             ? decode_bytes(&decoder, (count + 7) / 8).data
                             : out->before_columns;
    out->rest = decoder;
    if (!decoder.rest.length) {
        out->map = NULL;
        return true;
    }
    if (!out->map || count != out->map->column_count) {
        return false;
    }
    if (form < MY_EVENT_COMPRESSED_ROWS_V1) {
        return true;
    }
    bool inflated = my_inflate(decoder.rest, scratch);

    out->rest.rest = buffer_slice(scratch);
    return inflated;
}

static void read_image(struct my_rows *rows, const char *present, struct weir_value *cells)
{
    const struct my_table_map *map = rows->map;
    struct decoder *decoder = &rows->rest;
    size_t count = 0;

    for (size_t i = 0; i < map->column_count; i++) {
        count += my_bit_is_set(present, i);
    }
    const char *nulls = decode_bytes(decoder, (count + 7) / 8).data;

    for (size_t i = 0, index = 0; i < map->column_count && !decoder->failed; i++) {
        const struct my_storage *storage = &map->columns[i];

        if (!my_bit_is_set(present, i)) {
            cells[i] = (struct weir_value){.kind = WEIR_VALUE_UNCHANGED};
        } else if (my_bit_is_set(nulls, index++)) {
            cells[i] = (struct weir_value){.kind = WEIR_VALUE_NULL};
        } else {
            struct slice bytes = decode_bytes(
                decoder, storage->size + my_decode_number(decoder, storage->length_size));

            decoder->failed |= !storage->size && !storage->length_size;
            cells[i] = (struct weir_value){WEIR_VALUE_TEXT, bytes.data, bytes.length};
        }
    }
}

bool my_rows_next(struct my_rows *rows)
{
    size_t length = rows->rest.rest.length;

    if (!length) {
        return false;
    }
    if (rows->operation != WEIR_INSERT) {
        read_image(rows, rows->before_columns, rows->map->before);
    }
    if (rows->operation != WEIR_DELETE) {
        read_image(rows, rows->after_columns, rows->map->after);
    }
    rows->rest.failed |= rows->rest.rest.length == length;
    return !rows->rest.failed;
}

/* A current row ends at the last microsecond that a TIMESTAMP can hold, in 2038 or in 2106. */
bool my_row_is_current(const struct my_layout *layout, const struct weir_value *cells)
{
    if (!layout->is_versioned) {
        return true;
    }
    const struct weir_value *end = &cells[find_row_end(layout)];

    return end->length != 7 || (((uint8_t)end->data[0] | 0x80) == 0xff &&
                                memcmp(end->data + 1, "\xff\xff\xff\x0f\x42\x3f", 6) == 0);
}
