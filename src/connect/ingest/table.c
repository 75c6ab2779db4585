#include "connect/ingest/table.h"

#include "data/key.h"
#include "data/row.h"

enum entry_flag {
    ENTRY_IS_LIVE = 1,
    ENTRY_WAS_DELETED = 2
};

struct slice table_store_key(uint32_t connector, const char *part, struct buffer *key)
{
    key->length = 0;
    buffer_append_big_endian(key, 0, 4);
    buffer_append_byte(key, 'i');
    buffer_append_big_endian(key, connector, sizeof connector);
    buffer_append_text(key, part);
    return buffer_slice(key);
}

struct slice table_facts_key(uint32_t connector, const struct ingest_table *table,
                             struct buffer *key)
{
    table_store_key(connector, "t", key);
    buffer_append_big_endian(key, table->number, sizeof table->number);
    return buffer_slice(key);
}

struct slice table_entry_key(uint32_t connector, const struct ingest_table *table, struct slice id,
                             struct buffer *key)
{
    table_store_key(connector, "r", key);
    buffer_append_big_endian(key, table->number, sizeof table->number);
    buffer_append_slice(key, id);
    return buffer_slice(key);
}

/* Facts */

static void encode_snapshot(struct snapshot snapshot, struct buffer *out)
{
    buffer_append_varint(out, snapshot.major);
    buffer_append_varint(out, snapshot.mark);
}

static struct snapshot decode_snapshot(struct decoder *decoder)
{
    uint64_t major = decode_varint(decoder);

    return (struct snapshot){major, decode_varint(decoder)};
}

static void encode_columns(const struct table_facts *facts, struct buffer *out)
{
    struct buffer schema = {0};

    schema_encode(&facts->schema, &schema);
    buffer_append_sized(out, buffer_slice(&schema));
    buffer_free(&schema);
    for (size_t i = 0; i < facts->schema.column_count; i++) {
        buffer_append_varint(out, facts->columns[i].id);
        value_encode(&facts->columns[i].fill, out);
        buffer_append_byte(out, (uint8_t)facts->columns[i].seen);
        buffer_append_byte(out, facts->columns[i].is_untyped);
    }
    buffer_append_varint(out, facts->last_column_id);
    position_encode(&facts->shaped_at, out);
}

static bool decode_columns(struct decoder *decoder, struct arena *arena, struct table_facts *facts,
                           struct error *err)
{
    const struct table_schema *schema = schema_decode(decode_sized(decoder), arena, err);

    if (!schema) {
        return false;
    }
    facts->schema = *schema;
    facts->columns = arena_alloc(arena, schema->column_count + 1, sizeof *facts->columns);
    for (size_t i = 0; i < schema->column_count; i++) {
        facts->columns[i].id = (uint32_t)decode_varint(decoder);
        value_decode(decoder, &facts->columns[i].fill);
        facts->columns[i].seen = (enum seen_encoding)decode_byte(decoder);
        facts->columns[i].is_untyped = decode_byte(decoder);
    }
    facts->last_column_id = (uint32_t)decode_varint(decoder);
    facts->shaped_at = position_decode(decoder);
    return true;
}

void table_encode_facts(const struct ingest_table *table, struct buffer *out)
{
    const struct table_facts *facts = &table->facts;

    encode_columns(facts, out);
    buffer_append_varint(out, facts->row_count);
    buffer_append_varint(out, facts->generation);
    buffer_append_varint(out, facts->truncated_generation);
    position_encode(&facts->truncated_at, out);
    buffer_append_byte(out, facts->truncate_is_of_old_log);
    for (size_t i = 0; i < TABLE_SNAPSHOTS_KEPT; i++) {
        encode_snapshot(facts->snapshots[i], out);
    }
    buffer_append_byte(out, facts->snapshots_have_one_position);
    encode_snapshot(facts->ended, out);
    encode_snapshot(facts->replacing, out);
    buffer_append_varint(out, facts->replaced_generation);
    buffer_append_sized(out, facts->last_deleted);
    buffer_append_signed(out, facts->swept_ms);
    buffer_append_varint(out, facts->partition_count);
    for (size_t i = 0; i < facts->partition_count; i++) {
        buffer_append_varint(out, facts->partition_marks[i]);
    }
}

static void decode_history(struct decoder *decoder, struct arena *arena, struct table_facts *facts)
{
    facts->row_count = decode_varint(decoder);
    facts->generation = decode_varint(decoder);
    facts->truncated_generation = decode_varint(decoder);
    facts->truncated_at = position_decode(decoder);
    facts->truncate_is_of_old_log = decode_byte(decoder);
    for (size_t i = 0; i < TABLE_SNAPSHOTS_KEPT; i++) {
        facts->snapshots[i] = decode_snapshot(decoder);
    }
    facts->snapshots_have_one_position = decode_byte(decoder);
    facts->ended = decode_snapshot(decoder);
    facts->replacing = decode_snapshot(decoder);
    facts->replaced_generation = decode_varint(decoder);
    facts->last_deleted = decode_sized(decoder);
    facts->swept_ms = decode_signed(decoder);
    for (size_t count = decode_varint(decoder); count && !decoder->failed; count--) {
        facts->partition_marks = arena_extend(arena, facts->partition_marks, facts->partition_count,
                                              sizeof *facts->partition_marks);
        facts->partition_marks[facts->partition_count++] = decode_varint(decoder);
    }
}

bool table_decode_facts(struct ingest_table *table, struct slice stored, struct error *err)
{
    struct arena arena = {0};
    struct decoder decoder = {.rest = arena_copy(&arena, stored)};
    struct table_facts facts = {0};
    bool has_columns = decode_columns(&decoder, &arena, &facts, err);

    decode_history(&decoder, &arena, &facts);
    if (!has_columns || decoder.failed) {
        error_set(err, ERROR_STORAGE, "what is stored of an ingested table is damaged");
        arena_free(&arena);
        return false;
    }
    arena_free(&table->arena);
    table->arena = arena;
    table->facts = facts;
    return true;
}

/* Entries */

void entry_encode(const struct entry *entry, struct buffer *out)
{
    buffer_append_byte(out, (entry->is_live ? ENTRY_IS_LIVE : 0) |
                                (entry->was_deleted ? ENTRY_WAS_DELETED : 0));
    buffer_append_varint(out, entry->generation);
    buffer_append_varint(out, entry->snapshot_mark);
    buffer_append_varint(out, entry->read_major);
    position_encode(&entry->position, out);
    buffer_append_byte(out, (uint8_t)entry->digest_count);
    for (size_t i = 0; i < entry->digest_count; i++) {
        buffer_append_big_endian(out, entry->digests[i], sizeof entry->digests[i]);
    }
    buffer_append_signed(out, entry->deleted_ms);
    buffer_append_slice(out, entry->row);
}

struct entry entry_decode(struct slice stored)
{
    struct decoder decoder = {.rest = stored};
    uint8_t flags = decode_byte(&decoder);
    struct entry entry = {.is_live = flags & ENTRY_IS_LIVE,
                          .was_deleted = flags & ENTRY_WAS_DELETED};

    entry.generation = decode_varint(&decoder);
    entry.snapshot_mark = decode_varint(&decoder);
    entry.read_major = decode_varint(&decoder);
    entry.position = position_decode(&decoder);
    entry.digest_count = decode_byte(&decoder) % (ENTRY_MOST_DIGESTS + 1);
    for (size_t i = 0; i < entry.digest_count; i++) {
        entry.digests[i] = (uint32_t)decode_big_endian(&decoder, sizeof entry.digests[i]);
    }
    entry.deleted_ms = decode_signed(&decoder);
    entry.row = decoder.rest;
    return entry;
}

/* A truncate is in one partition, so later events in the others may have been read before it. */
bool entry_is_truncated(const struct table_facts *facts, const struct entry *entry)
{
    if (entry->generation >= facts->truncated_generation) {
        return false;
    }
    if (entry->read_major) {
        return facts->truncated_at.kind == POSITION_NONE ||
               entry->read_major <= facts->truncated_at.major;
    }
    return position_compare(&entry->position, &facts->truncated_at) <= 0;
}

/* A partition that has no row of the snapshot cannot show that its events follow it. */
static bool is_replaced(const struct table_facts *facts, const struct entry *entry)
{
    return entry->generation < facts->replaced_generation &&
           entry->snapshot_mark < facts->replacing.mark &&
           (entry->read_major || entry->position.major < facts->replacing.major ||
            entry->position.time_ms < (int64_t)facts->replacing.mark - POSITION_MUCH_LATER_MS);
}

bool entry_is_visible(const struct table_facts *facts, const struct entry *entry)
{
    return entry->is_live && !entry_is_truncated(facts, entry) && !is_replaced(facts, entry);
}

/* Rows */

void table_pack_row(const struct table_facts *facts, const struct value *row, struct buffer *out)
{
    for (size_t i = 0; i < facts->schema.column_count; i++) {
        const struct type *type = facts->schema.columns[i].type;

        buffer_append_varint(out, facts->columns[i].id);
        buffer_append_byte(out, (uint8_t)type->id);
        if (type->id == TYPE_ARRAY) {
            buffer_append_byte(out, (uint8_t)type->element->id);
        }
        value_encode(&row[i], out);
    }
}

/* The column's index, looked for from `guess` on, or the number of columns. */
static size_t find_column(const struct table_facts *facts, uint64_t id, size_t guess)
{
    size_t count = facts->schema.column_count;

    for (size_t i = 0; i < count; i++) {
        if (facts->columns[(guess + i) % count].id == id) {
            return (guess + i) % count;
        }
    }
    return count;
}

static bool fit(const struct type *stored, const struct column *column, struct arena *arena,
                struct value *value, struct error *err)
{
    const struct type *type = column->type;
    struct value old = *value;
    bool is_same =
        stored->id == type->id && (type->id == TYPE_ARRAY ? stored->element->id == type->element->id
                                                          : type->id != TYPE_NUMERIC);

    if (value_is_null(value) || is_same ||
        encoding_convert(stored, type, &old, arena, value, err)) {
        return true;
    }
    error_context(err, "column \"%s\" is now of type %s, which an older row does not fit",
                  column->name, type_name(type, arena));
    error_hint(err, "Have Debezium take a new snapshot of the table.");
    return false;
}

bool table_unpack_row(const struct table_facts *facts, struct slice stored, struct arena *arena,
                      struct value *row, struct error *err)
{
    struct decoder decoder = {.rest = stored};
    size_t next = 0;
    bool fits = true;

    for (size_t i = 0; i < facts->schema.column_count; i++) {
        row[i] = facts->columns[i].fill;
    }
    while (decoder.rest.length) {
        size_t index = find_column(facts, decode_varint(&decoder), next);
        struct type type = {.id = decode_byte(&decoder) % TYPE_ID_COUNT, .delimiter = ','};
        struct type element = {.id =
                                   type.id == TYPE_ARRAY ? decode_byte(&decoder) % TYPE_ARRAY : 0};
        struct value value;

        type.element = &element;
        value_decode(&decoder, &value);
        if (index < facts->schema.column_count) {
            /* It goes on after a failure, since a caller may want only the key. */
            fits &= fit(&type, &facts->schema.columns[index], arena, &value, err);
            row[index] = value;
            next = index + 1;
        }
    }
    return fits;
}

void table_append_id(const struct type *type, const struct value *value, struct buffer *id)
{
    size_t start = id->length;

    if (value_is_null(value) || !(type_is_integer(type) || type_is_string(type) ||
                                  type->id == TYPE_NUMERIC || type->id == TYPE_UUID)) {
        key_encode(type, value, id);
    } else {
        value_print(type, value, id);
    }
    if (type->id == TYPE_NUMERIC && !value_is_null(value) &&
        memchr(id->data + start, '.', id->length - start)) {
        while (id->data[id->length - 1] == '0') {
            id->length--;
        }
        id->length -= id->data[id->length - 1] == '.';
    }
    while (type->id == TYPE_CHAR && id->length > start && id->data[id->length - 1] == ' ') {
        id->length--;
    }
    /* The length comes after, where it keeps ("a", "bc") and ("ab", "c") apart. */
    size_t length = id->length - start;

    buffer_append_big_endian(id, value_is_null(value) ? UINT32_MAX : length, 4);
}
