#include "cache/notices/format.h"

#include "cache/view.h"
#include "plan/routines.h"

static uint64_t hash_of(const struct plan *plan)
{
    struct buffer layout = {0};

    plan_describe(plan, &layout);
    uint64_t hash = map_hash(buffer_slice(&layout));

    buffer_free(&layout);
    return hash;
}

static void encode_schema(const struct table_schema *schema, struct buffer *out)
{
    struct buffer encoded = {0};

    schema_encode(schema, &encoded);
    buffer_append_sized(out, buffer_slice(&encoded));
    buffer_free(&encoded);
}

static void encode_indexes(const struct shape *shape, struct buffer *out)
{
    buffer_append_varint(out, shape->index_count);
    for (size_t i = 0; i < shape->index_count; i++) {
        const struct index_layout *index = &shape->indexes[i];

        buffer_append_varint(out, index->id);
        buffer_append_varint(out, index->columns.count);
        for (size_t j = 0; j < index->columns.count; j++) {
            buffer_append_varint(out, index->columns.columns[j]);
        }
    }
}

void notice_encode_shape(const struct shape *shape, const struct view_spec *spec,
                         struct buffer *out)
{
    const struct plan *plan = shape->plan;

    buffer_append_varint(out, shape->space);
    encode_indexes(shape, out);
    buffer_append_sized(out, slice_of(spec ? spec->statement : ""));
    if (!spec) {
        struct table_schema schema = relay_schema("", plan);

        encode_schema(&schema, out);
        return;
    }
    buffer_append_varint(out, hash_of(plan));
    buffer_append_varint(out, spec->binding_count);
    for (size_t i = 0; i < spec->binding_count; i++) {
        buffer_append_sized(out, slice_of(spec->bindings[i].path));
        buffer_append_varint(out, spec->bindings[i].table);
    }
    for (size_t i = 0; i < plan->table_count; i++) {
        buffer_append_varint(out, plan->tables[i].id);
        encode_schema(plan->tables[i].schema, out);
    }
}

static void decode_indexes(struct decoder *decoder, struct shape *shape)
{
    size_t count = decode_varint(decoder);
    struct index_layout *indexes = arena_alloc(&shape->arena, count, sizeof *indexes);

    for (size_t i = 0; i < count; i++) {
        indexes[i].id = (uint32_t)decode_varint(decoder);
        size_t column_count = decode_varint(decoder);
        size_t *columns = arena_alloc(&shape->arena, column_count, sizeof *columns);

        for (size_t j = 0; j < column_count; j++) {
            columns[j] = decode_varint(decoder);
        }
        indexes[i].columns = (struct column_list){columns, column_count};
    }
    shape->indexes = indexes;
    shape->index_count = count;
}

static const struct plan *decode_table(struct decoder *decoder, struct arena *arena)
{
    struct error unused;
    const struct table_schema *schema = schema_decode(decode_sized(decoder), arena, &unused);
    struct plan *plan = schema ? arena_alloc(arena, 1, sizeof *plan) : NULL;

    if (plan) {
        *plan = (struct plan){.columns = schema->columns,
                              .column_count = schema->column_count,
                              .has_key = true,
                              .key = schema->primary_key};
    }
    return plan;
}

struct inputs {
    struct view_spec spec;
    struct slice schemas;
    struct arena *arena;
};

static bool resolve(void *context, const struct sql_path *name, struct plan_table *out,
                    struct error *err)
{
    const struct inputs *inputs = context;

    out->id = view_spec_input(&inputs->spec, name, inputs->arena, err);
    for (struct decoder list = {.rest = inputs->schemas}; list.rest.length;) {
        uint64_t id = decode_varint(&list);
        struct slice schema = decode_sized(&list);

        if (id == out->id) {
            out->schema = schema_decode(schema, inputs->arena, err);
            return out->schema != NULL;
        }
    }
    return false;
}

static const struct plan *decode_view(struct decoder *decoder, const char *text,
                                      struct arena *arena)
{
    uint64_t hash = decode_varint(decoder);
    size_t count = decode_varint(decoder);
    struct view_binding *bindings = arena_alloc(arena, count, sizeof *bindings);
    struct error unused = {0};

    for (size_t i = 0; i < count; i++) {
        bindings[i].path = arena_text(arena, decode_sized(decoder));
        bindings[i].table = (uint32_t)decode_varint(decoder);
    }
    struct inputs inputs = {{.bindings = bindings, .binding_count = count}, decoder->rest, arena};
    struct plan_resolver resolver = {.resolve = resolve, .context = &inputs};
    const struct sql_statement *statement = routines_read_view(text, arena, &unused);
    const struct plan *plan = statement ? plan_view(statement, &resolver, arena, &unused) : NULL;

    return plan && hash_of(plan) == hash ? plan : NULL;
}

struct shape *notice_decode_shape(struct decoder *decoder)
{
    struct shape *shape = shape_create();

    shape->space = (uint32_t)decode_varint(decoder);
    decode_indexes(decoder, shape);
    const char *statement = arena_text(&shape->arena, decode_sized(decoder));

    shape->plan = *statement ? decode_view(decoder, statement, &shape->arena)
                             : decode_table(decoder, &shape->arena);
    if (!shape->plan) {
        shape_release(shape);
        return NULL;
    }
    return shape;
}
