#include "format/serde/datums.h"

#include "base/plugin_error.h"
#include "base/text.h"
#include "data/container.h"
#include "data/floating.h"
#include "data/ksql_type.h"
#include "data/numeric.h"
#include "format/avro/from_connect.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"
#include "format/serde/registered.h"
#include "format/serde/scalar.h"

/* Types */

static const struct type *struct_type_of(const struct weir_schema *schema, bool keeps_case,
                                         struct arena *arena)
{
    struct type_field *fields = arena_alloc(arena, schema->field_count, sizeof *fields);
    size_t count = 0;

    for (size_t i = 0; i < schema->field_count; i++) {
        fields[count].name = registered_name(schema->fields[i].name, keeps_case, arena);
        fields[count].type = datums_type_of(schema->fields[i].schema, keeps_case, arena);
        count += fields[count].type != NULL;
    }
    return ksql_type_struct(fields, count, arena);
}

static const struct type *decimal_type_of(const struct weir_schema *schema, struct arena *arena)
{
    const char *stated = avro_connect_parameter(schema, AVRO_PRECISION);
    int32_t scale = kept_schema(schema)->scale;
    int64_t precision;

    if (!stated || !text_to_integer(slice_of(stated), &precision)) {
        precision = AVRO_USUAL_PRECISION;
    }
    return scale >= 0 && precision >= scale && precision > 0 && precision <= NUMERIC_MAX_SCALE
               ? ksql_type_decimal((int32_t)precision, scale, arena)
               : NULL;
}

static bool reads_as_text(const struct weir_schema *schema)
{
    return schema->type <= WEIR_DATUM_STRING;
}

const struct type *datums_type_of(const struct weir_schema *schema, bool keeps_case,
                                  struct arena *arena)
{
    static const enum type_id plain[] = {
        [WEIR_DATUM_BOOLEAN] = TYPE_BOOLEAN, [WEIR_DATUM_INT8] = TYPE_INTEGER,
        [WEIR_DATUM_INT16] = TYPE_INTEGER,   [WEIR_DATUM_INT32] = TYPE_INTEGER,
        [WEIR_DATUM_INT64] = TYPE_BIGINT,    [WEIR_DATUM_FLOAT32] = TYPE_DOUBLE,
        [WEIR_DATUM_FLOAT64] = TYPE_DOUBLE,  [WEIR_DATUM_STRING] = TYPE_TEXT,
        [WEIR_DATUM_BYTES] = TYPE_BYTEA,
    };
    static const enum type_id instants[] = {[LOGICAL_DATE] = TYPE_DATE,
                                            [LOGICAL_TIME] = TYPE_TIME,
                                            [LOGICAL_TIMESTAMP] = TYPE_TIMESTAMP};
    enum logical_type logical = schema_logical(schema);

    if (schema->type == WEIR_DATUM_STRUCT) {
        return struct_type_of(schema, keeps_case, arena);
    }
    if (logical != LOGICAL_NONE) {
        return logical == LOGICAL_DECIMAL ? decimal_type_of(schema, arena)
                                          : type_simple(instants[logical]);
    }
    if (!datum_type_is_container(schema->type)) {
        return type_simple(plain[schema->type]);
    }
    const struct type *element = datums_type_of(schema->values, keeps_case, arena);

    if (!element || (schema->keys && !reads_as_text(schema->keys))) {
        return NULL;
    }
    return schema->keys ? ksql_type_map(type_simple(TYPE_TEXT), element, arena)
                        : ksql_type_array(element, arena);
}

static enum weir_datum_type datum_type_of(const struct type *type)
{
    static const enum weir_datum_type types[TYPE_ID_COUNT] = {
        [TYPE_BOOLEAN] = WEIR_DATUM_BOOLEAN, [TYPE_INTEGER] = WEIR_DATUM_INT32,
        [TYPE_BIGINT] = WEIR_DATUM_INT64,    [TYPE_DOUBLE] = WEIR_DATUM_FLOAT64,
        [TYPE_NUMERIC] = WEIR_DATUM_BYTES,   [TYPE_BYTEA] = WEIR_DATUM_BYTES,
        [TYPE_DATE] = WEIR_DATUM_INT32,      [TYPE_TIME] = WEIR_DATUM_INT32,
        [TYPE_TIMESTAMP] = WEIR_DATUM_INT64, [TYPE_ARRAY] = WEIR_DATUM_ARRAY,
        [TYPE_MAP] = WEIR_DATUM_MAP,         [TYPE_STRUCT] = WEIR_DATUM_STRUCT,
    };

    return types[type->id] ? types[type->id] : WEIR_DATUM_STRING;
}

/* Avro allows no dot in a field's name. */
static const char *field_name_of(const char *name, struct arena *arena)
{
    char *copy = arena_string(arena, name);

    for (char *dot = strchr(copy, '.'); dot; dot = strchr(dot, '.')) {
        *dot = '_';
    }
    return copy;
}

static const struct weir_schema *derive(const struct type *type, const char *name, bool is_optional,
                                        struct weir_workspace *workspace, struct error *err);

static bool draft_parts(const struct type *type, const char *name, struct weir_workspace *workspace,
                        struct weir_schema *draft, struct error *err)
{
    struct arena *arena = workspace_arena(workspace);
    struct weir_field *fields = arena_alloc(arena, type->field_count, sizeof *fields);

    draft->fields = fields;
    draft->field_count = type->field_count;
    for (size_t i = 0; i < type->field_count; i++) {
        fields[i].name = field_name_of(type->fields[i].name, arena);
        fields[i].schema =
            derive(type->fields[i].type, arena_printf(arena, "%s_%s", name, fields[i].name), true,
                   workspace, err);
        if (!fields[i].schema) {
            return false;
        }
    }
    if (type->key) {
        draft->keys = schema_of_type(workspace, WEIR_DATUM_STRING, true);
        name = arena_printf(arena, "%s_MapValue", name);
    }
    draft->values = type->element ? derive(type->element, name, true, workspace, err) : NULL;
    return !type->element || draft->values;
}

static const struct weir_schema *derive(const struct type *type, const char *name, bool is_optional,
                                        struct weir_workspace *workspace, struct error *err)
{
    static const char *const logical_names[TYPE_ID_COUNT] = {
        [TYPE_NUMERIC] = WEIR_DECIMAL_NAME,
        [TYPE_DATE] = WEIR_DATE_NAME,
        [TYPE_TIME] = WEIR_TIME_NAME,
        [TYPE_TIMESTAMP] = WEIR_TIMESTAMP_NAME,
    };
    struct arena *arena = workspace_arena(workspace);
    struct weir_parameter digits[] = {{"scale", arena_printf(arena, "%d", type->scale)},
                                      {AVRO_PRECISION, arena_printf(arena, "%d", type->precision)}};
    struct weir_schema draft = {
        .type = datum_type_of(type),
        .optional = is_optional,
        .name = type->id == TYPE_STRUCT || type->id == TYPE_MAP ? name : logical_names[type->id],
        .parameters = digits,
        .parameter_count = type->id == TYPE_NUMERIC ? COUNT_OF(digits) : 0};
    struct weir_error failure = {0};

    if (type->id == TYPE_NUMERIC && !type->has_modifier) {
        error_set(err, ERROR_INVALID, "a DECIMAL in Avro needs a precision and a scale");
        error_hint(err, "Cast the column, as in CAST(total AS DECIMAL(18, 2)).");
        return NULL;
    }
    if (!draft_parts(type, name, workspace, &draft, err)) {
        return NULL;
    }
    const struct weir_schema *schema = schema_build(workspace, &draft, &failure);

    return plugin_error_unless(schema != NULL, &failure, ERROR_INVALID, err) ? schema : NULL;
}

const struct weir_schema *datums_schema_of(const struct type *type, const char *name,
                                           struct weir_workspace *workspace, struct error *err)
{
    return derive(type, name, false, workspace, err);
}

/* For each field of the type, its place in the schema or NO_FIELD. It is worked out once. */
static const size_t *match_fields(const struct type *type, const struct weir_schema *schema,
                                  struct weir_workspace *workspace)
{
    void **slot = workspace->memo(workspace, type, (const void *)&schema, sizeof(void *));

    if (*slot) {
        return *slot;
    }
    struct arena *arena = workspace_arena(workspace);
    size_t *places = workspace->allocate_kept(workspace, type->field_count + 1, sizeof *places);
    const char **upper = arena_alloc(arena, schema->field_count, sizeof *upper);

    for (size_t i = 0; i < schema->field_count; i++) {
        upper[i] = registered_name(schema->fields[i].name, false, arena);
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const char *name = field_name_of(type->fields[i].name, arena);

        places[i] = schema_find_field(schema, slice_of(name));
        for (size_t j = schema->field_count; places[i] == NO_FIELD && j-- > 0;) {
            places[i] = strcmp(upper[j], name) == 0 ? j : NO_FIELD;
        }
    }
    *slot = places;
    return places;
}

static bool refuse_pair(const struct type *type, const struct weir_schema *schema,
                        enum error_code code, struct error *err)
{
    error_set(err, code, "the schema has %s where the column has %s",
              schema_logical(schema) == LOGICAL_DECIMAL ? "DECIMAL" : datum_type_name(schema->type),
              ksql_type_base_name(type));
    return false;
}

/* A narrower number fits a wider one. */
static bool is_compatible(const struct type *type, const struct weir_schema *schema)
{
    enum weir_datum_type own = datum_type_of(type);

    if (datum_type_is_integer(own)) {
        return datum_type_is_integer(schema->type) && schema->type <= own;
    }
    if (datum_type_is_real(own)) {
        return datum_type_is_real(schema->type);
    }
    if (own == WEIR_DATUM_STRING) {
        return reads_as_text(schema);
    }
    return own == schema->type &&
           (type->id == TYPE_NUMERIC) == (schema_logical(schema) == LOGICAL_DECIMAL);
}

/* Reading */

bool datums_to_fields(const struct type *type, const struct weir_datum *datum,
                      struct weir_workspace *workspace, struct arena *arena, struct value *out,
                      struct error *err)
{
    if (datum->type != WEIR_DATUM_STRUCT) {
        error_set(err, ERROR_DATA, "it is not a record");
        error_hint(err, "For a value that stands alone, set WRAP_SINGLE_VALUE = false.");
        return false;
    }
    const struct weir_schema *schema = datum->structure.schema;
    const size_t *places = match_fields(type, schema, workspace);

    for (size_t i = 0; i < type->field_count; i++) {
        out[i] = (struct value){0};
        if (places[i] != NO_FIELD &&
            !datums_to_value(type->fields[i].type, schema->fields[places[i]].schema,
                             datum_field(datum, places[i], true), workspace, arena, &out[i], err)) {
            error_context(err, "field `%s`", type->fields[i].name);
            return false;
        }
    }
    return true;
}

static bool to_container(const struct type *type, const struct weir_schema *schema,
                         const struct weir_datum *datum, struct weir_workspace *workspace,
                         struct arena *arena, struct value *out, struct error *err)
{
    size_t count = type->id == TYPE_STRUCT  ? type->field_count
                   : type->id == TYPE_ARRAY ? datum->array.count
                                            : 2 * datum->map.count;
    struct value *items = arena_alloc(workspace_arena(workspace), count, sizeof *items);
    bool is_read =
        type->id != TYPE_STRUCT || datums_to_fields(type, datum, workspace, arena, items, err);

    for (size_t i = 0; is_read && type->id != TYPE_STRUCT && i < count; i++) {
        bool is_key = type->id == TYPE_MAP && i % 2 == 0;
        const struct weir_datum *item = type->id == TYPE_ARRAY ? &datum->array.items[i]
                                        : is_key               ? &datum->map.entries[i / 2].key
                                                               : &datum->map.entries[i / 2].value;

        is_read = datums_to_value(is_key ? type->key : type->element,
                                  is_key ? schema->keys : schema->values, item, workspace, arena,
                                  &items[i], err);
    }
    *out = is_read ? container_build(type, items, count, arena) : (struct value){0};
    return is_read;
}

static bool to_decimal(const struct type *type, const struct weir_datum *datum,
                       struct weir_workspace *workspace, struct arena *arena, struct value *out,
                       struct error *err)
{
    struct weir_bytes text = workspace->text(workspace, datum);

    return scalar_parse(type, (struct slice){text.data, text.length}, arena, out, err);
}

bool datums_to_value(const struct type *type, const struct weir_schema *schema,
                     const struct weir_datum *datum, struct weir_workspace *workspace,
                     struct arena *arena, struct value *out, struct error *err)
{
    struct weir_datum plain = *datum;

    *out = (struct value){0};
    if (!is_compatible(type, schema)) {
        return refuse_pair(type, schema, ERROR_DATA, err);
    }
    if (plain.type == WEIR_DATUM_INSTANT) {
        bool is_date = schema_logical(schema) == LOGICAL_DATE;

        plain = datum_integer(WEIR_DATUM_INT64, plain.integer / (is_date ? MILLIS_PER_DAY : 1));
    }
    if (datum_is_null(&plain)) {
        return true;
    }
    if (datum_type_is_container(plain.type)) {
        return to_container(type, schema, datum, workspace, arena, out, err);
    }
    if (plain.type == WEIR_DATUM_DECIMAL) {
        return to_decimal(type, datum, workspace, arena, out, err);
    }
    if (type_is_string(type) || type->id == TYPE_BYTEA) {
        struct weir_bytes bytes =
            datum_type_has_bytes(plain.type) ? plain.bytes : workspace->text(workspace, &plain);

        *out = value_bytes(arena_copy(arena, (struct slice){bytes.data, bytes.length}));
        return true;
    }
    *out = type_is_float(type)        ? floating_value(plain.real)
           : type->id == TYPE_BOOLEAN ? value_integer(plain.boolean)
                                      : value_integer(plain.integer);
    return !scalar_is_instant(type) || scalar_from_epoch(type, plain.integer, out, err);
}

/* Writing */

bool datums_check_fit(const struct type *type, const struct weir_schema *schema,
                      struct weir_workspace *workspace, struct error *err)
{
    bool widens = type_is_integer(type) && datum_type_is_integer(schema->type);

    if (type_is_string(type) ? schema->type != WEIR_DATUM_STRING
                             : !widens && !is_compatible(type, schema)) {
        return refuse_pair(type, schema, ERROR_INVALID, err);
    }
    for (size_t i = 0; i < type->field_count; i++) {
        size_t place = match_fields(type, schema, workspace)[i];

        if (place == NO_FIELD) {
            error_set(err, ERROR_INVALID, "the schema has no field `%s`", type->fields[i].name);
            return false;
        }
        if (!datums_check_fit(type->fields[i].type, schema->fields[place].schema, workspace, err)) {
            error_context(err, "field `%s`", type->fields[i].name);
            return false;
        }
    }
    return (!type->key || datums_check_fit(type->key, schema->keys, workspace, err)) &&
           (!type->element || datums_check_fit(type->element, schema->values, workspace, err));
}

bool datums_from_fields(const struct type *type, const struct weir_schema *schema,
                        const struct value *fields, struct weir_workspace *workspace,
                        struct weir_datum *out, struct error *err)
{
    const size_t *places = match_fields(type, schema, workspace);
    struct weir_datum *datums = workspace->allocate(workspace, schema->field_count, sizeof *datums);

    for (size_t i = 0; i < type->field_count; i++) {
        if (!datums_from_value(type->fields[i].type, schema->fields[places[i]].schema, &fields[i],
                               workspace, &datums[places[i]], err)) {
            error_context(err, "field `%s`", type->fields[i].name);
            return false;
        }
    }
    *out = datum_struct(schema, datums);
    return true;
}

static bool from_container(const struct type *type, const struct weir_schema *schema,
                           const struct value *value, struct weir_workspace *workspace,
                           struct weir_datum *out, struct error *err)
{
    struct value_list list = container_open(type, value, workspace_arena(workspace));

    if (type->id == TYPE_STRUCT) {
        return datums_from_fields(type, schema, list.items, workspace, out, err);
    }
    bool is_map = type->id == TYPE_MAP;
    struct weir_datum *items =
        workspace->allocate(workspace, is_map ? 0 : list.count, sizeof *items);
    struct weir_entry *entries =
        workspace->allocate(workspace, is_map ? list.count / 2 : 0, sizeof *entries);

    for (size_t i = 0; i < list.count; i++) {
        bool is_key = is_map && i % 2 == 0;
        struct weir_datum *item = !is_map  ? &items[i]
                                  : is_key ? &entries[i / 2].key
                                           : &entries[i / 2].value;

        if (!datums_from_value(is_key ? type->key : type->element,
                               is_key ? schema->keys : schema->values, &list.items[i], workspace,
                               item, err)) {
            return false;
        }
    }
    *out = is_map ? datum_map(entries, list.count / 2) : datum_array(items, list.count);
    return true;
}

static struct slice print_numeric(const struct value *value, struct arena *arena)
{
    struct buffer text = {0};

    numeric_print(value, &text);
    struct slice copy = arena_copy(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

/* Avro stores only the digits, so they must have the schema's scale. */
static bool from_decimal(const struct weir_schema *schema, const struct value *value,
                         struct weir_workspace *workspace, struct weir_datum *out,
                         struct error *err)
{
    struct arena *arena = workspace_arena(workspace);
    const struct type *type = decimal_type_of(schema, arena);
    struct decimal_text decimal;
    struct value fitted;

    if (!type) {
        error_set(err, ERROR_DATA, "the schema's precision and scale are not valid");
        return false;
    }
    if (!scalar_parse(type, print_numeric(value, arena), arena, &fitted, err) ||
        !decimal_scan(print_numeric(&fitted, arena), &decimal)) {
        return false;
    }
    *out = decimal_text_to_datum(&decimal, workspace);
    return true;
}

static bool from_number(const struct weir_schema *schema, int64_t number, struct weir_datum *out,
                        struct error *err)
{
    struct weir_error failure;

    *out = datum_integer(schema->type, number);
    if (out->integer != number) {
        error_set(err, ERROR_DATA, "the number is out of the range of the schema's %s",
                  datum_type_name(schema->type));
        return false;
    }
    return schema_logical(schema) == LOGICAL_NONE ||
           plugin_error_unless(
               logical_decode_instant(schema_logical(schema), number, out, &failure), &failure,
               ERROR_DATA, err);
}

bool datums_from_value(const struct type *type, const struct weir_schema *schema,
                       const struct value *value, struct weir_workspace *workspace,
                       struct weir_datum *out, struct error *err)
{
    if (value_is_null(value)) {
        *out = DATUM_NULL;
    } else if (datum_type_is_container(schema->type)) {
        return from_container(type, schema, value, workspace, out, err);
    } else if (type->id == TYPE_NUMERIC) {
        return from_decimal(schema, value, workspace, out, err);
    } else if (datum_type_is_integer(schema->type)) {
        return from_number(schema,
                           scalar_is_instant(type) ? scalar_to_epoch(type, value) : value->integer,
                           out, err);
    } else if (type_is_float(type)) {
        *out = datum_real(schema->type, value->real);
    } else if (type->id == TYPE_BOOLEAN) {
        *out = datum_boolean(value->integer);
    } else {
        *out = (type->id == TYPE_BYTEA ? datum_bytes : datum_string)(value_slice(value));
    }
    return true;
}
