/* Plans a reader, and with it the Connect schema that an Avro schema stands for. */

#include "format/avro/defaults.h"
#include "format/avro/reader.h"
#include "format/record/kept_schema.h"

struct planner {
    const struct avro_mapping *mapping;
    struct weir_workspace *workspace;
    struct arena arena;
    struct weir_error *err;
    size_t steps_left;
    const struct avro_type *path[AVRO_MAX_DEPTH];
    size_t depth;
};

/* What the place where a type stands adds to its schema. */
struct use {
    bool is_optional;
    const json_t *field_default;
    int32_t version;
};

struct draft {
    struct weir_schema schema;
    json_t *parameters;
};

static bool plan_type(struct planner *planner, struct avro_reader *plan,
                      const struct avro_type *type, struct use use);

static void add_parts(struct planner *planner, struct avro_reader *plan, size_t count)
{
    plan->parts = planner->workspace->allocate_kept(planner->workspace, count, sizeof *plan);
    plan->count = count;
}

static void set_parameter(struct planner *planner, struct draft *draft, const char *prefix,
                          const char *name, const char *value)
{
    if (value) {
        json_object_set_new(draft->parameters, arena_printf(&planner->arena, "%s%s", prefix, name),
                            json_string(value));
    }
}

static void set_number(struct planner *planner, struct draft *draft, const char *name,
                       json_int_t number)
{
    set_parameter(planner, draft, "", name, arena_printf(&planner->arena, "%lld", number));
}

static void set_note(struct planner *planner, struct draft *draft, const char *prefix,
                     const char *name, const char *value)
{
    set_parameter(planner, draft, prefix, name, planner->mapping->keeps_metadata ? value : NULL);
}

static bool has_property(const struct avro_type *type, const char *name, const char *value)
{
    const char *own = avro_property(type, name);

    return own && strcmp(own, value) == 0;
}

/* Kinds */

static void make_logical(struct draft *draft, const char *name)
{
    draft->schema.name = name;
    draft->schema.has_version = true;
    draft->schema.version = 1;
}

static void draft_scalar(struct planner *planner, struct draft *draft, const struct avro_type *type)
{
    json_int_t precision = json_integer_value(json_object_get(type->node, "precision"));
    bool has_bytes = draft->schema.type == WEIR_DATUM_BYTES;

    if (has_bytes && has_property(type, "logicalType", "decimal")) {
        make_logical(draft, WEIR_DECIMAL_NAME);
        set_number(planner, draft, "scale",
                   json_integer_value(json_object_get(type->node, "scale")));
        if (precision != AVRO_USUAL_PRECISION) {
            set_number(planner, draft, AVRO_PRECISION, precision);
        }
    } else if (type->kind == AVRO_FIXED) {
        set_number(planner, draft, AVRO_FIXED_SIZE, (json_int_t)type->count);
    } else if (type->kind == AVRO_LONG && has_property(type, "logicalType", "timestamp-millis")) {
        make_logical(draft, WEIR_TIMESTAMP_NAME);
    } else if (type->kind != AVRO_INT) {
        return;
    } else if (has_property(type, "logicalType", "date")) {
        make_logical(draft, WEIR_DATE_NAME);
    } else if (has_property(type, "logicalType", "time-millis")) {
        make_logical(draft, WEIR_TIME_NAME);
    } else if (has_property(type, "connect.type", "int8")) {
        draft->schema.type = WEIR_DATUM_INT8;
    } else if (has_property(type, "connect.type", "int16")) {
        draft->schema.type = WEIR_DATUM_INT16;
    }
}

static void draft_enum(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                       const struct avro_type *type)
{
    struct weir_workspace *workspace = planner->workspace;

    set_note(planner, draft, AVRO_ENUM_DOC, avro_simple_name(type), avro_property(type, "doc"));
    set_note(planner, draft, AVRO_ENUM_DEFAULT, avro_simple_name(type),
             avro_property(type, "default"));
    set_parameter(planner, draft, "", AVRO_ENUM_NAME, type->name);
    plan->symbols = workspace->allocate_kept(workspace, type->count, sizeof *plan->symbols);
    for (size_t i = 0; i < type->count; i++) {
        struct slice symbol = avro_symbol(type, i);
        char *copy = workspace->allocate_kept(workspace, symbol.length + 1, 1);

        plan->symbols[i] = (struct slice){memcpy(copy, symbol.data, symbol.length), symbol.length};
        set_parameter(planner, draft, AVRO_ENUM_NAME ".", copy, copy);
    }
}

/* An array of a map's entries has the bytes of a map. */
static bool draft_collection(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                             const struct avro_type *type)
{
    static const struct avro_type text = {.kind = AVRO_STRING, .name = "string"};
    bool has_entries = type->kind == AVRO_ARRAY && avro_is_map_entry(type->items);
    bool is_map = has_entries || type->kind == AVRO_MAP;

    add_parts(planner, plan, is_map ? 2 : 1);
    if ((is_map &&
         !plan_type(planner, plan->parts, has_entries ? type->items->members[0].type : &text,
                    (struct use){0})) ||
        !plan_type(planner, &plan->parts[is_map],
                   has_entries ? type->items->members[1].type : type->items, (struct use){0})) {
        return false;
    }
    plan->kind = is_map ? AVRO_MAP : AVRO_ARRAY;
    draft->schema.type = is_map ? WEIR_DATUM_MAP : WEIR_DATUM_ARRAY;
    draft->schema.keys = is_map ? plan->parts[0].schema : NULL;
    draft->schema.values = plan->parts[is_map].schema;
    return true;
}

static bool draft_record(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                         const struct avro_type *type)
{
    struct weir_field *fields = arena_alloc(&planner->arena, type->count, sizeof *fields);

    add_parts(planner, plan, type->count);
    set_note(planner, draft, "", AVRO_RECORD_DOC, avro_property(type, "doc"));
    for (size_t i = 0; i < type->count; i++) {
        const struct avro_member *member = &type->members[i];
        struct use use = {.field_default = json_object_get(member->node, "default")};

        if (!plan_type(planner, &plan->parts[i], member->type, use)) {
            return false;
        }
        set_note(planner, draft, AVRO_FIELD_DOC, member->name,
                 json_string_value(json_object_get(member->node, "doc")));
        fields[i] = (struct weir_field){member->name, plan->parts[i].schema};
    }
    draft->schema.fields = fields;
    draft->schema.field_count = type->count;
    return true;
}

static bool draft_union(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                        const struct avro_type *type, struct use use)
{
    struct weir_field *fields = arena_alloc(&planner->arena, type->count, sizeof *fields);
    size_t count = 0;

    add_parts(planner, plan, type->count);
    plan->is_struct = type->count != 2 || (type->members[0].type->kind == AVRO_NULL) ==
                                              (type->members[1].type->kind == AVRO_NULL);
    for (size_t i = 0; i < type->count; i++) {
        const struct avro_type *branch = type->members[i].type;
        struct use inner = {.is_optional = true, .version = plan->is_struct ? 0 : use.version};

        draft->schema.optional |= branch->kind == AVRO_NULL;
        if (branch->kind == AVRO_NULL) {
            continue;
        }
        if (!plan_type(planner, &plan->parts[i], branch, inner)) {
            return false;
        }
        plan->parts[i].field = count;
        plan->schema = plan->parts[i].schema;
        fields[count++] = (struct weir_field){
            planner->mapping->is_enhanced ? branch->name : avro_simple_name(branch), plan->schema};
    }
    draft->schema.name = AVRO_UNION_NAME;
    draft->schema.fields = fields;
    draft->schema.field_count = count;
    return true;
}

/* Schemas */

static void read_marks(struct planner *planner, struct draft *draft, const struct avro_type *type,
                       struct use use)
{
    struct weir_schema *schema = &draft->schema;
    const json_t *version = json_object_get(type->node, "connect.version");
    const char *name = avro_property(type, "connect.name");
    const char *key;
    json_t *value;

    schema->doc = planner->mapping->keeps_metadata ? avro_property(type, "connect.doc") : NULL;
    if (!schema->has_version && (json_is_integer(version) || use.version)) {
        schema->has_version = true;
        schema->version = version ? (int32_t)json_integer_value(version) : use.version;
    }
    json_object_foreach (json_object_get(type->node, "connect.parameters"), key, value) {
        set_note(planner, draft, "", key, json_string_value(value));
    }
    json_object_foreach ((json_t *)type->node, key, value) {
        if (slice_starts_with(slice_of(key), slice_of("avro"))) {
            set_parameter(planner, draft, "", key, json_string_value(value));
        }
    }
    if (!name && type->kind >= AVRO_RECORD &&
        !slice_starts_with(slice_of(type->name), slice_of(AVRO_UNNAMED))) {
        name = type->name;
    }
    schema->name = schema->name ? schema->name : name;
}

static bool build(struct planner *planner, struct avro_reader *plan, struct draft *draft)
{
    struct weir_parameter *parameters =
        arena_alloc(&planner->arena, json_object_size(draft->parameters), sizeof *parameters);
    const char *key;
    json_t *value;

    draft->schema.parameters = parameters;
    draft->schema.parameter_count = 0;
    json_object_foreach (draft->parameters, key, value) {
        parameters[draft->schema.parameter_count++] =
            (struct weir_parameter){key, json_string_value(value)};
    }
    plan->schema = schema_build(planner->workspace, &draft->schema, planner->err);
    if (!plan->schema) {
        return false;
    }
    enum logical_type logical = schema_logical(plan->schema);

    return !logical ||
           plan->schema->type == schema_of_logical(planner->workspace, logical, 0, false)->type ||
           FAIL_DATA(planner->err, "a type is named %s, but is another", plan->schema->name);
}

/* The default is read as data would be. One that does not fit is left out, as Java leaves it. */
static bool add_default(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                        const struct avro_type *type, struct use use)
{
    const json_t *marked = json_object_get(type->node, "connect.default");
    const json_t *given = use.field_default ? use.field_default : marked;
    struct buffer bytes = {0};
    struct weir_error unused;
    struct weir_datum value = DATUM_NULL;
    bool fits = given && avro_append_default(type, given, &planner->steps_left, &bytes) &&
                avro_read(plan, buffer_slice(&bytes), planner->workspace, &value, &unused) &&
                !datum_is_null(&value);

    draft->schema.default_value = value;
    set_parameter(planner, draft, "", AVRO_FIELD_DEFAULT, marked ? NULL : "true");
    bool is_built = !fits || build(planner, plan, draft);

    buffer_free(&bytes);
    return is_built;
}

static bool draft_type(struct planner *planner, struct avro_reader *plan, struct draft *draft,
                       const struct avro_type *type, struct use use)
{
    switch (type->kind) {
    case AVRO_ARRAY:
    case AVRO_MAP:
        return draft_collection(planner, plan, draft, type);
    case AVRO_RECORD:
        return draft_record(planner, plan, draft, type);
    case AVRO_UNION:
        return draft_union(planner, plan, draft, type, use);
    case AVRO_ENUM:
        draft_enum(planner, plan, draft, type);
        return true;
    default:
        draft_scalar(planner, draft, type);
        return true;
    }
}

static bool enter(struct planner *planner, const struct avro_type *type)
{
    size_t steps = 1 + (type->kind == AVRO_FIXED ? 0 : type->count);

    for (size_t i = 0; type->kind == AVRO_RECORD && i < planner->depth; i++) {
        if (planner->path[i] == type) {
            return FAIL_DATA(planner->err,
                             "record \"%s\" contains itself, which no Connect "
                             "schema in Weir can",
                             type->name);
        }
    }
    if (planner->depth == AVRO_MAX_DEPTH || planner->steps_left < steps) {
        return FAIL_DATA(planner->err, "the schema is too large, or nests too deeply");
    }
    planner->steps_left -= steps;
    planner->path[planner->depth++] = type;
    return true;
}

/* Connect has no type that is only null, so that is an optional string. */
static bool plan_type(struct planner *planner, struct avro_reader *plan,
                      const struct avro_type *type, struct use use)
{
    static const enum weir_datum_type usual[] = {
        [AVRO_NULL] = WEIR_DATUM_STRING,   [AVRO_BOOLEAN] = WEIR_DATUM_BOOLEAN,
        [AVRO_INT] = WEIR_DATUM_INT32,     [AVRO_LONG] = WEIR_DATUM_INT64,
        [AVRO_FLOAT] = WEIR_DATUM_FLOAT32, [AVRO_DOUBLE] = WEIR_DATUM_FLOAT64,
        [AVRO_BYTES] = WEIR_DATUM_BYTES,   [AVRO_STRING] = WEIR_DATUM_STRING,
        [AVRO_RECORD] = WEIR_DATUM_STRUCT, [AVRO_ENUM] = WEIR_DATUM_STRING,
        [AVRO_FIXED] = WEIR_DATUM_BYTES,   [AVRO_UNION] = WEIR_DATUM_STRUCT};

    if (!enter(planner, type)) {
        return false;
    }
    struct draft draft = {
        {.type = usual[type->kind], .optional = use.is_optional || type->kind == AVRO_NULL},
        json_object()};

    *plan = (struct avro_reader){.kind = type->kind, .count = type->count};
    bool is_planned = draft_type(planner, plan, &draft, type, use);

    if (is_planned && (type->kind != AVRO_UNION || plan->is_struct)) {
        read_marks(planner, &draft, type, use);
        is_planned = build(planner, plan, &draft) && add_default(planner, plan, &draft, type, use);
    }
    json_decref(draft.parameters);
    planner->depth--;
    return is_planned;
}

const struct avro_reader *avro_reader_plan(const struct avro_type *type,
                                           const struct avro_mapping *mapping, int32_t version,
                                           struct weir_workspace *workspace, struct weir_error *err)
{
    struct planner planner = {
        .mapping = mapping, .workspace = workspace, .err = err, .steps_left = AVRO_MAX_TYPES};
    struct avro_reader *plan = workspace->allocate_kept(workspace, 1, sizeof *plan);
    bool is_planned = plan_type(&planner, plan, type, (struct use){.version = version});

    arena_free(&planner.arena);
    return is_planned ? plan : NULL;
}
