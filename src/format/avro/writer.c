#include "format/avro/writer.h"

#include "format/avro/defaults.h"
#include "format/avro/from_connect.h"
#include "format/record/kept_schema.h"

enum {
    NO_BRANCH = -1,
    LONGEST_FIXED_DECIMAL = 1024
};

struct avro_writer {
    enum avro_kind kind; /* AVRO_UNION only for a struct that stands for one. */
    const struct weir_schema *schema;
    const char *label; /* The field that it is, or is in. */
    int32_t branch;
    int32_t null_branch;
    size_t source;        /* Its field in the struct, or NO_FIELD. */
    struct slice instead; /* With NO_FIELD, the bytes to write. */
    bool takes_default;
    struct avro_writer *parts; /* Fields, branches, the items, or the keys and the values. */
    size_t count;              /* Of those, of symbols, or of a fixed's bytes. */
    struct slice *symbols;
};

struct planner {
    const struct avro_mapping *mapping;
    bool may_drop;
    struct weir_workspace *workspace;
    struct weir_error *err;
    size_t steps_left;
    int depth;
};

static bool plan_value(struct planner *planner, struct avro_writer *plan,
                       const struct weir_schema *schema, const struct avro_type *type);

/* Planning */

static struct slice keep(struct planner *planner, struct slice bytes)
{
    char *copy = planner->workspace->allocate_kept(planner->workspace, bytes.length + 1, 1);

    return (struct slice){memcpy(copy, bytes.length ? bytes.data : "", bytes.length), bytes.length};
}

static void add_parts(struct planner *planner, struct avro_writer *plan, size_t count)
{
    plan->parts = planner->workspace->allocate_kept(planner->workspace, count, sizeof *plan);
    plan->count = count;
    for (size_t i = 0; i < count; i++) {
        plan->parts[i].label = plan->label;
    }
}

/* A time or a decimal would mean something else under another logical type or scale. */
static bool keeps_meaning(const struct weir_schema *schema, const struct avro_type *type)
{
    static const char *const names[] = {[LOGICAL_DECIMAL] = "decimal",
                                        [LOGICAL_DATE] = "date",
                                        [LOGICAL_TIME] = "time-millis",
                                        [LOGICAL_TIMESTAMP] = "timestamp-millis"};
    enum logical_type logical = schema_logical(schema);
    const char *given = avro_property(type, "logicalType");

    return !logical || !given ||
           (strstr(given, names[logical]) &&
            (logical != LOGICAL_DECIMAL ||
             json_integer_value(json_object_get(type->node, "scale")) ==
                 kept_schema(schema)->scale));
}

/* 0 if values of the schema cannot be written as the type, and otherwise more the better. */
static int score(const struct weir_schema *schema, const struct avro_type *type)
{
    static const enum avro_kind usual[] = {
        [WEIR_DATUM_BOOLEAN] = AVRO_BOOLEAN, [WEIR_DATUM_INT8] = AVRO_INT,
        [WEIR_DATUM_INT16] = AVRO_INT,       [WEIR_DATUM_INT32] = AVRO_INT,
        [WEIR_DATUM_INT64] = AVRO_LONG,      [WEIR_DATUM_FLOAT32] = AVRO_FLOAT,
        [WEIR_DATUM_FLOAT64] = AVRO_DOUBLE,  [WEIR_DATUM_STRING] = AVRO_STRING,
        [WEIR_DATUM_BYTES] = AVRO_BYTES,     [WEIR_DATUM_ARRAY] = AVRO_ARRAY,
        [WEIR_DATUM_MAP] = AVRO_MAP,         [WEIR_DATUM_STRUCT] = AVRO_RECORD};
    enum avro_kind own = usual[schema->type];
    enum avro_kind kind = type->kind;
    bool fits = kind == own || (own >= AVRO_INT && kind > own && kind <= AVRO_DOUBLE) ||
                (own == AVRO_STRING && kind == AVRO_ENUM) ||
                (own == AVRO_BYTES && kind == AVRO_FIXED);

    if (own == AVRO_MAP) {
        fits = kind == AVRO_MAP ? schema->keys->type == WEIR_DATUM_STRING
                                : kind == AVRO_ARRAY && avro_is_map_entry(type->items);
    }
    if (!fits || !keeps_meaning(schema, type)) {
        return 0;
    }
    const char *marked = avro_property(type, "connect.name");
    bool is_namesake = schema->name && strcmp(schema->name, marked ? marked : type->name) == 0;

    return 1 + (kind == own) + 2 * is_namesake;
}

static size_t find_source(struct planner *planner, const struct weir_schema *schema,
                          const char *name)
{
    size_t index = schema_find_field(schema, slice_of(name));
    struct arena arena = {0};

    for (size_t i = 0; planner->mapping->scrubs_names && i < schema->field_count; i++) {
        if (index == NO_FIELD &&
            strcmp(avro_scrub_name(schema->fields[i].name, &arena), name) == 0) {
            index = i;
        }
    }
    arena_free(&arena);
    return index;
}

static bool plan_missing(struct planner *planner, struct avro_writer *plan,
                         const struct avro_member *field)
{
    struct buffer bytes = {0};
    bool has_default = avro_append_default(field->type, json_object_get(field->node, "default"),
                                           &planner->steps_left, &bytes);

    plan->instead = keep(planner, buffer_slice(&bytes));
    buffer_free(&bytes);
    return has_default ||
           FAIL_DATA(planner->err, "the record lacks field \"%s\", which has no default",
                     field->name);
}

static bool plan_record(struct planner *planner, struct avro_writer *plan,
                        const struct avro_type *type)
{
    const struct weir_schema *schema = plan->schema;
    size_t used = 0;

    add_parts(planner, plan, type->count);
    for (size_t i = 0; i < type->count; i++) {
        struct avro_writer *part = &plan->parts[i];

        part->source = find_source(planner, schema, type->members[i].name);
        if (part->source == NO_FIELD) {
            if (!plan_missing(planner, part, &type->members[i])) {
                return false;
            }
            continue;
        }
        const struct weir_field *field = &schema->fields[part->source];

        used++;
        part->label = field->name;
        part->takes_default = !field->schema->optional || !planner->mapping->keeps_optional_nulls;
        if (!plan_value(planner, part, field->schema, type->members[i].type)) {
            return false;
        }
    }
    return planner->may_drop || used == schema->field_count ||
           FAIL_DATA(planner->err, "two structs that differ are both named \"%s\"", type->name);
}

static bool plan_parts(struct planner *planner, struct avro_writer *plan,
                       const struct avro_type *type)
{
    static const struct avro_type text = {.kind = AVRO_STRING, .name = "string"};
    const struct weir_schema *schema = plan->schema;
    bool has_entries = type->kind == AVRO_ARRAY;

    plan->kind = schema->type == WEIR_DATUM_MAP ? AVRO_MAP : type->kind;
    plan->count = type->count;
    switch (plan->kind) {
    case AVRO_RECORD:
        return plan_record(planner, plan, type);
    case AVRO_ARRAY:
        add_parts(planner, plan, 1);
        return plan_value(planner, plan->parts, schema->values, type->items);
    case AVRO_MAP: /* An array of entries has the same bytes. */
        add_parts(planner, plan, 2);
        return plan_value(planner, &plan->parts[0], schema->keys,
                          has_entries ? type->items->members[0].type : &text) &&
               plan_value(planner, &plan->parts[1], schema->values,
                          has_entries ? type->items->members[1].type : type->items);
    case AVRO_ENUM:
        plan->symbols = planner->workspace->allocate_kept(planner->workspace, type->count,
                                                          sizeof *plan->symbols);
        for (size_t i = 0; i < type->count; i++) {
            plan->symbols[i] = keep(planner, avro_symbol(type, i));
        }
        return true;
    default:
        return true;
    }
}

static bool plan_branches(struct planner *planner, struct avro_writer *plan,
                          const struct avro_type *type)
{
    bool fits = true;

    plan->kind = AVRO_UNION;
    add_parts(planner, plan, plan->schema->field_count);
    for (size_t i = 0; fits && i < plan->count; i++) {
        fits = plan_value(planner, &plan->parts[i], plan->schema->fields[i].schema, type);
    }
    return fits;
}

static bool plan_within_limits(struct planner *planner, struct avro_writer *plan,
                               const struct avro_type *type)
{
    const struct weir_schema *schema = plan->schema;
    const struct avro_type *chosen = type;
    int best = type->kind == AVRO_UNION ? 0 : score(schema, type);

    plan->branch = NO_BRANCH;
    plan->null_branch = NO_BRANCH;
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->count; i++) {
        const struct avro_type *branch = type->members[i].type;

        plan->null_branch = branch->kind == AVRO_NULL ? (int32_t)i : plan->null_branch;
        if (!avro_is_connect_union(schema) && score(schema, branch) > best) {
            best = score(schema, branch);
            chosen = branch;
            plan->branch = (int32_t)i;
        }
    }
    if (avro_is_connect_union(schema)) {
        return plan_branches(planner, plan, type);
    }
    return best
               ? plan_parts(planner, plan, chosen)
               : FAIL_DATA(planner->err, "\"%s\" is of type %s, which does not fit Avro's %s",
                           plan->label, schema->name ? schema->name : datum_type_name(schema->type),
                           type->name);
}

static bool plan_value(struct planner *planner, struct avro_writer *plan,
                       const struct weir_schema *schema, const struct avro_type *type)
{
    size_t steps = 1 + (type->kind == AVRO_FIXED ? 0 : type->count);

    if (!schema || (schema->type == WEIR_DATUM_MAP && !schema->keys)) {
        return FAIL_DATA(planner->err, "the elements of \"%s\" have no schema", plan->label);
    }
    if (schema_logical(schema) &&
        schema->type !=
            schema_of_logical(planner->workspace, schema_logical(schema), 0, false)->type) {
        return FAIL_DATA(planner->err, "\"%s\" is named %s, but is of another type", plan->label,
                         schema->name);
    }
    if (planner->depth >= AVRO_MAX_DEPTH || planner->steps_left < steps) {
        return FAIL_DATA(planner->err, "the schema is too large, or nests too deeply");
    }
    plan->schema = schema;
    planner->steps_left -= steps;
    planner->depth++;
    bool fits = plan_within_limits(planner, plan, type);

    planner->depth--;
    return fits;
}

const struct avro_writer *avro_writer_plan(const struct weir_schema *schema,
                                           const struct avro_type *type,
                                           const struct avro_mapping *mapping, bool may_drop,
                                           struct weir_workspace *workspace, struct weir_error *err)
{
    struct planner planner = {mapping, may_drop, workspace, err, AVRO_MAX_TYPES, 0};
    struct avro_writer *plan = workspace->allocate_kept(workspace, 1, sizeof *plan);

    plan->label = "the value";
    return plan_value(&planner, plan, schema, type) ? plan : NULL;
}

/* Writing */

static bool write_number(const struct avro_writer *plan, const struct weir_datum *value,
                         struct buffer *out, struct weir_error *err)
{
    struct weir_datum number = *value;

    if (value->type == WEIR_DATUM_INSTANT &&
        !logical_encode_instant(schema_logical(plan->schema), value->integer, &number, err)) {
        return false;
    }
    if (plan->kind <= AVRO_LONG) {
        buffer_append_signed(out, number.integer);
    } else {
        avro_append_real(datum_type_is_real(number.type) ? number.real : (double)number.integer,
                         plan->kind == AVRO_FLOAT, out);
    }
    return true;
}

/* A decimal that is shorter than its fixed repeats its sign. */
static bool write_bytes(const struct avro_writer *plan, const struct weir_datum *value,
                        struct buffer *out, struct weir_error *err)
{
    struct slice bytes = datum_slice(value);
    bool is_decimal = value->type == WEIR_DATUM_DECIMAL;

    if (is_decimal && value->scale != kept_schema(plan->schema)->scale) {
        return FAIL_DATA(err, "\"%s\" has scale %d, and its schema has %d", plan->label,
                         value->scale, kept_schema(plan->schema)->scale);
    }
    if (plan->kind != AVRO_FIXED) {
        buffer_append_signed(out, (int64_t)bytes.length);
    } else if (bytes.length != plan->count &&
               !(is_decimal && bytes.length && bytes.length < plan->count &&
                 plan->count <= LONGEST_FIXED_DECIMAL)) {
        return FAIL_DATA(err, "\"%s\" does not have the %zu bytes of its fixed", plan->label,
                         plan->count);
    }
    for (size_t i = bytes.length; plan->kind == AVRO_FIXED && i < plan->count; i++) {
        buffer_append_byte(out, bytes.data[0] & 0x80 ? 0xff : 0);
    }
    buffer_append_slice(out, bytes);
    return true;
}

static bool write_symbol(const struct avro_writer *plan, struct slice text, struct buffer *out,
                         struct weir_error *err)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (slice_equal(plan->symbols[i], text)) {
            buffer_append_signed(out, (int64_t)i);
            return true;
        }
    }
    return FAIL_DATA(err, "\"%s\" is not one of its enum's symbols", plan->label);
}

static bool write_items(const struct avro_writer *plan, const struct weir_datum *value,
                        struct buffer *out, struct weir_error *err)
{
    bool is_map = plan->kind == AVRO_MAP;
    size_t count = is_map ? value->map.count : value->array.count;
    bool is_written = true;

    if (count) {
        buffer_append_signed(out, (int64_t)count);
    }
    for (size_t i = 0; is_written && i < count; i++) {
        is_written = is_map
                         ? avro_write(&plan->parts[0], &value->map.entries[i].key, out, err) &&
                               avro_write(&plan->parts[1], &value->map.entries[i].value, out, err)
                         : avro_write(plan->parts, &value->array.items[i], out, err);
    }
    buffer_append_byte(out, 0);
    return is_written;
}

static bool write_null(const struct avro_writer *plan, struct buffer *out, struct weir_error *err)
{
    buffer_append_signed(out, plan->null_branch);
    return plan->null_branch != NO_BRANCH ||
           FAIL_DATA(err, "\"%s\" is null, which its schema does not allow", plan->label);
}

static bool write_struct(const struct avro_writer *plan, const struct weir_datum *value,
                         struct buffer *out, struct weir_error *err)
{
    if (value->structure.schema != plan->schema) {
        return FAIL_DATA(err, "\"%s\" is a struct of another schema", plan->label);
    }
    for (size_t i = 0; i < plan->count; i++) {
        const struct avro_writer *part = &plan->parts[i];

        if (plan->kind == AVRO_UNION) {
            if (!datum_is_null(&value->structure.fields[i])) {
                return avro_write(part, &value->structure.fields[i], out, err);
            }
        } else if (part->source == NO_FIELD) {
            buffer_append_slice(out, part->instead);
        } else if (!avro_write(part, datum_field(value, part->source, part->takes_default), out,
                               err)) {
            return false;
        }
    }
    return plan->kind != AVRO_UNION || write_null(plan, out, err);
}

bool avro_write(const struct avro_writer *plan, const struct weir_datum *value, struct buffer *out,
                struct weir_error *err)
{
    if (value->type != kept_schema(plan->schema)->value_type) {
        return datum_is_null(value)
                   ? write_null(plan, out, err)
                   : FAIL_DATA(err, "\"%s\" holds a %s, and its schema has %s", plan->label,
                               datum_class_name(value), datum_type_name(plan->schema->type));
    }
    if (plan->branch != NO_BRANCH) {
        buffer_append_signed(out, plan->branch);
    }
    switch (plan->kind) {
    case AVRO_BOOLEAN:
        buffer_append_byte(out, value->boolean);
        return true;
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED:
        return write_bytes(plan, value, out, err);
    case AVRO_ENUM:
        return write_symbol(plan, datum_slice(value), out, err);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return write_items(plan, value, out, err);
    case AVRO_RECORD:
    case AVRO_UNION:
        return write_struct(plan, value, out, err);
    default:
        return write_number(plan, value, out, err);
    }
}
