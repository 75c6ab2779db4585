/*
 * The storage format of a schema. Counts are varints, and flags are bytes.
 *
 *   schema      database, schema, name, collation, count, column..., identity, primary key
 *   column      name, type, not null, unavailable
 *   type        id, has modifier [, precision, scale], and then what the id calls for:
 *               a collation; name, count, label...; delimiter, element type; a name;
 *               key type, value type; or count, (name, type)...
 *               A record has 2 in place of has modifier.
 *   collation   present [, name, locale, sorts by bytes, deterministic, case rule [, order]],
 *               where present is 2 if there is an order
 *   key         count, position...
 *   a name      0 if absent, else 1 + its length and then its bytes
 */
#include "data/schema.h"

enum {
    WITH_ORDER = 2,
    AS_RECORD = 2,
    DEEPEST_TYPE = 100 /* No statement can make a deeper one. */
};

static void encode_name(const char *name, struct buffer *out)
{
    buffer_append_varint(out, name ? strlen(name) + 1 : 0);
    if (name) {
        buffer_append_text(out, name);
    }
}

static void encode_collation(const struct collation *collation, struct buffer *out)
{
    buffer_append_byte(out, collation && collation->order ? WITH_ORDER : collation != NULL);
    if (collation) {
        encode_name(collation->name, out);
        encode_name(collation->locale, out);
        buffer_append_byte(out, collation->sorts_by_bytes);
        buffer_append_byte(out, collation->deterministic);
        buffer_append_byte(out, collation->case_rule);
    }
    if (collation && collation->order) {
        encode_name(collation->order, out);
    }
}

static void encode_type(const struct type *type, struct buffer *out)
{
    buffer_append_byte(out, type->id);
    buffer_append_byte(out, type_is_record(type) ? AS_RECORD : type->has_modifier);
    if (type->has_modifier) {
        buffer_append_signed(out, type->precision);
        buffer_append_signed(out, type->scale);
    }
    if (type_is_string(type)) {
        encode_collation(type->collation, out);
    } else if (type->id == TYPE_ENUM) {
        encode_name(type->name, out);
        buffer_append_varint(out, type->label_count);
        for (size_t i = 0; i < type->label_count; i++) {
            encode_name(type->labels[i], out);
        }
    } else if (type->id == TYPE_ARRAY) {
        buffer_append_byte(out, (uint8_t)type->delimiter);
        encode_type(type->element, out);
    } else if (type->id == TYPE_OTHER) {
        encode_name(type->name, out);
    } else if (type->id == TYPE_MAP) {
        encode_type(type->key, out);
        encode_type(type->element, out);
    } else if (type->id == TYPE_STRUCT) {
        buffer_append_varint(out, type->field_count);
        for (size_t i = 0; i < type->field_count; i++) {
            encode_name(type->fields[i].name, out);
            encode_type(type->fields[i].type, out);
        }
    }
}

static void encode_positions(struct column_list list, struct buffer *out)
{
    buffer_append_varint(out, list.count);
    for (size_t i = 0; i < list.count; i++) {
        buffer_append_varint(out, list.columns[i]);
    }
}

void schema_encode(const struct table_schema *schema, struct buffer *out)
{
    encode_name(schema->database, out);
    encode_name(schema->schema, out);
    encode_name(schema->name, out);
    encode_collation(schema->collation, out);
    buffer_append_varint(out, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];

        encode_name(column->name, out);
        encode_type(column->type, out);
        buffer_append_byte(out, column->not_null);
        encode_name(column->unavailable, out);
    }
    encode_positions(schema->identity, out);
    encode_positions(schema->primary_key, out);
}

static uint64_t decode_below(struct decoder *decoder, uint64_t limit)
{
    uint64_t number = decode_varint(decoder);

    if (number >= limit) {
        decoder->failed = true;
        return 0;
    }
    return number;
}

/* Every item takes a byte at least, which bounds what a damaged count can allocate. */
static size_t decode_count(struct decoder *decoder)
{
    return decoder->failed ? 0 : decode_below(decoder, decoder->rest.length);
}

static const char *decode_name(struct decoder *decoder, struct arena *arena)
{
    uint64_t length = decode_varint(decoder);

    return length ? arena_text(arena, decode_bytes(decoder, length - 1)) : NULL;
}

static const char *decode_required_name(struct decoder *decoder, struct arena *arena)
{
    const char *name = decode_name(decoder, arena);

    decoder->failed = decoder->failed || !name;
    return name;
}

static const struct collation *decode_collation(struct decoder *decoder, struct arena *arena)
{
    uint8_t presence = decode_byte(decoder);

    if (!presence) {
        return NULL;
    }
    struct collation *collation = arena_alloc(arena, 1, sizeof *collation);

    collation->name = decode_name(decoder, arena);
    collation->locale = decode_name(decoder, arena);
    collation->sorts_by_bytes = decode_byte(decoder);
    collation->deterministic = decode_byte(decoder);
    collation->case_rule = (enum case_rule)decode_below(decoder, CASE_ICU + 1);
    collation->order = presence == WITH_ORDER ? decode_required_name(decoder, arena) : NULL;
    return collation;
}

static void decode_labels(struct decoder *decoder, struct arena *arena, struct type *type)
{
    type->label_count = decode_count(decoder);
    const char **labels = arena_alloc(arena, type->label_count, sizeof *labels);

    for (size_t i = 0; i < type->label_count; i++) {
        labels[i] = decode_required_name(decoder, arena);
    }
    type->labels = labels;
}

static const struct type *decode_type(struct decoder *decoder, struct arena *arena, int depth)
{
    struct type *type = arena_alloc(arena, 1, sizeof *type);

    type->id = (enum type_id)decode_below(decoder, TYPE_ID_COUNT);
    uint8_t form = decode_byte(decoder);

    type->name = form == AS_RECORD ? "record" : NULL;
    type->has_modifier = form && form != AS_RECORD;
    if (type->has_modifier) {
        type->precision = (int32_t)decode_signed(decoder);
        type->scale = (int32_t)decode_signed(decoder);
    }
    if (depth > DEEPEST_TYPE) {
        decoder->failed = true;
    } else if (type_is_string(type)) {
        type->collation = decode_collation(decoder, arena);
    } else if (type->id == TYPE_ENUM) {
        type->name = decode_name(decoder, arena);
        decode_labels(decoder, arena, type);
    } else if (type->id == TYPE_ARRAY) {
        type->delimiter = (char)decode_byte(decoder);
        type->element = decode_type(decoder, arena, depth + 1);
    } else if (type->id == TYPE_OTHER) {
        type->name = decode_name(decoder, arena);
    } else if (type->id == TYPE_MAP) {
        type->key = decode_type(decoder, arena, depth + 1);
        type->element = decode_type(decoder, arena, depth + 1);
    } else if (type->id == TYPE_STRUCT) {
        type->field_count = decode_count(decoder);
        struct type_field *fields = arena_alloc(arena, type->field_count, sizeof *fields);

        for (size_t i = 0; i < type->field_count && !decoder->failed; i++) {
            fields[i].name = decode_required_name(decoder, arena);
            fields[i].type = decode_type(decoder, arena, depth + 1);
        }
        type->fields = fields;
    }
    return type;
}

static struct column_list decode_positions(struct decoder *decoder, struct arena *arena,
                                           size_t column_count)
{
    size_t count = decode_count(decoder);
    size_t *positions = arena_alloc(arena, count, sizeof *positions);

    for (size_t i = 0; i < count; i++) {
        positions[i] = decode_below(decoder, column_count);
    }
    return (struct column_list){positions, count};
}

const struct table_schema *schema_decode(struct slice bytes, struct arena *arena, struct error *err)
{
    struct decoder decoder = {.rest = bytes};
    struct table_schema *schema = arena_alloc(arena, 1, sizeof *schema);

    schema->database = decode_name(&decoder, arena);
    schema->schema = decode_name(&decoder, arena);
    schema->name = decode_name(&decoder, arena);
    schema->collation = decode_collation(&decoder, arena);
    schema->column_count = decode_count(&decoder);
    struct column *columns = arena_alloc(arena, schema->column_count, sizeof *columns);

    for (size_t i = 0; i < schema->column_count && !decoder.failed; i++) {
        columns[i].name = decode_required_name(&decoder, arena);
        columns[i].type = decode_type(&decoder, arena, 0);
        columns[i].not_null = decode_byte(&decoder);
        columns[i].unavailable = decode_name(&decoder, arena);
    }
    schema->columns = columns;
    schema->identity = decode_positions(&decoder, arena, schema->column_count);
    schema->primary_key = decode_positions(&decoder, arena, schema->column_count);
    if (decoder.failed || decoder.rest.length) {
        error_set(err, ERROR_STORAGE, "a stored table schema is damaged");
        return NULL;
    }
    return schema;
}
