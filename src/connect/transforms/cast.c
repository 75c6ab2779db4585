/* Cast: changes the types of fields, or of the whole key or value. */
#include <stdlib.h>
#include <strings.h>

#include "base/options.h"
#include "base/text.h"
#include "connect/transforms/reshape.h"
#include "format/record/decimal.h"
#include "format/record/java_real.h"
#include "format/record/literal.h"
#include "format/record/unicode.h"

#define OUTPUT_TYPES "INT8, INT16, INT32, INT64, FLOAT32, FLOAT64, BOOLEAN, STRING"

struct cast_config {
    struct weir_list spec;
    bool use_defaults;
};

struct cast {
    const struct cast_config *config;
    enum weir_datum_type whole_type; /* NULL if it casts fields. */
    struct weir_datum types;         /* A map from the name of a field to its type's number. */
    struct arena arena;
    struct buffer text;
};

static const char *parse_type(struct slice name, enum weir_datum_type *type)
{
    for (*type = WEIR_DATUM_BOOLEAN; *type <= WEIR_DATUM_STRUCT; ++*type) {
        const char *known = datum_type_name(*type);

        if (name.length != strlen(known) || strncasecmp(name.data, known, name.length) != 0) {
            continue;
        }
        return *type <= WEIR_DATUM_STRING
                   ? NULL
                   : option_objection_text("Cast transformation does not support casting to %s; "
                                           "supported types are [" OUTPUT_TYPES "]",
                                           known);
    }
    return option_objection_text("Invalid type found in casting spec: %.*s", SLICE_ARGUMENTS(name));
}

/* Returns NULL, or what is wrong. */
static const char *parse_spec(struct weir_list spec, struct cast *cast)
{
    struct weir_entry *entries = arena_alloc(&cast->arena, spec.count, sizeof *entries);

    for (size_t i = 0; i < spec.count; i++) {
        struct slice parts[2];
        size_t count = option_split_pair(spec.items[i], parts);
        enum weir_datum_type type;

        if (count > 2) {
            return option_objection_text("Invalid rename mapping: %s", spec.items[i]);
        }
        const char *objection = parse_type(unicode_trim(parts[count - 1]), &type);

        if (objection) {
            return objection;
        }
        cast->whole_type = count == 1 ? type : cast->whole_type;
        entries[i].key = datum_string(unicode_trim(parts[0]));
        entries[i].value = datum_integer(WEIR_DATUM_INT32, type);
    }
    if (cast->whole_type && spec.count > 1) {
        return "Cast transformations that specify a type to cast the entire value to may only "
               "specify a single cast in their spec";
    }
    cast->types = java_map_hashed(entries, spec.count, JAVA_MAP_DEFAULT_CAPACITY);
    return spec.count ? NULL : "Must specify at least one field to cast.";
}

static const char *check_spec(const char *value)
{
    struct cast cast = {0};
    const char *objection = parse_spec(option_split_list(value, &cast.arena), &cast);

    arena_free(&cast.arena);
    return objection;
}

static const struct weir_option options[] = {
    {.name = "spec",
     .type = WEIR_LIST,
     .offset = offsetof(struct cast_config, spec),
     .required = true,
     .check = check_spec,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "Pairs such as id:int32,price:string, or one bare type for the whole key or value. The "
            "types are int8, int16, int32, int64, float32, float64, boolean and string."},
    USE_DEFAULTS_OPTION(struct cast_config),
    {0},
};

static void close_cast(void *transform)
{
    struct cast *cast = transform;

    arena_free(&cast->arena);
    buffer_free(&cast->text);
    free(cast);
}

static void *open_cast(const void *config, struct weir_error *err)
{
    struct cast *cast = memory_alloc(1, sizeof *cast);

    cast->config = config;
    const char *objection = parse_spec(cast->config->spec, cast);

    if (objection) {
        failure_set(err, CONFIG_EXCEPTION, "%s", objection);
        close_cast(cast);
        return NULL;
    }
    return cast;
}

static struct weir_datum from_integer(int64_t number, enum weir_datum_type target)
{
    switch (target) {
    case WEIR_DATUM_BOOLEAN:
        return datum_boolean(number != 0);
    case WEIR_DATUM_FLOAT32:
        return datum_real(target, (float)number); /* By way of a double it would round twice. */
    case WEIR_DATUM_FLOAT64:
        return datum_real(target, (double)number);
    default:
        return datum_integer(target, number);
    }
}

static struct weir_datum from_real(double real, enum weir_datum_type target)
{
    bool is_long = target == WEIR_DATUM_INT64 || target == WEIR_DATUM_BOOLEAN;

    return datum_type_is_real(target) ? datum_real(target, real)
                                      : from_integer(java_real_to_integer(real, is_long), target);
}

static bool from_decimal(struct cast *cast, enum weir_datum_type target, struct weir_datum *value)
{
    struct decimal_text decimal;

    buffer_reset(&cast->text);
    decimal_print(value, &cast->text);
    if (!decimal_scan(buffer_slice(&cast->text), &decimal)) {
        return false;
    }
    *value = datum_type_is_real(target)
                 ? datum_real(target, decimal_text_to_real(&decimal, target == WEIR_DATUM_FLOAT32))
                 : from_integer(decimal_text_to_integer(&decimal), target);
    return true;
}

static bool from_string(enum weir_datum_type target, struct weir_datum *value)
{
    struct slice text = datum_slice(value);
    double real = 0;
    int64_t number = 0;

    if (target == WEIR_DATUM_BOOLEAN) {
        *value = datum_boolean(text.length == 4 && strncasecmp(text.data, "true", 4) == 0);
        return true;
    }
    bool is_number = datum_type_is_real(target)
                         ? java_real_parse(text, target == WEIR_DATUM_FLOAT32, &real)
                         : text_to_integer(text, &number);

    *value = datum_type_is_real(target) ? datum_real(target, real) : datum_integer(target, number);
    return is_number && (datum_type_is_real(target) || value->integer == number);
}

static bool to_other_than_string(struct cast *cast, enum weir_datum_type target,
                                 struct weir_datum *value, struct weir_error *err)
{
    if (value->type == WEIR_DATUM_STRING || value->type == WEIR_DATUM_DECIMAL) {
        bool is_cast = value->type == WEIR_DATUM_STRING ? from_string(target, value)
                                                        : from_decimal(cast, target, value);

        return is_cast || FAIL_DATA(err, "Value was out of range for requested data type");
    }
    if (datum_type_is_real(value->type)) {
        *value = from_real(value->real, target);
    } else if (datum_type_is_integer(value->type)) {
        *value = from_integer(value->integer, target);
    } else if (value->type == WEIR_DATUM_BOOLEAN) {
        *value = from_integer(value->boolean, target);
    } else {
        return FAIL_DATA(err, "Unexpected type in Cast transformation: class %s",
                         datum_class_name(value));
    }
    return true;
}

static bool cast_datum(void *transform, int action, const struct weir_schema *schema,
                       struct weir_datum *value, const struct operand *operand)
{
    struct cast *cast = transform;
    enum weir_datum_type target = (enum weir_datum_type)action;
    enum weir_datum_type source = schema ? schema->type : value->type;

    if (datum_is_null(value)) {
        return true;
    }
    if (source > WEIR_DATUM_STRUCT) {
        return FAIL_DATA(operand->err,
                         "Cast transformation was passed a value of type class %s which is not "
                         "supported by Connect's data API",
                         datum_class_name(value));
    }
    if (datum_type_is_container(source)) {
        return FAIL_DATA(operand->err,
                         "Cast transformation does not support casting from %s; supported types "
                         "are [" OUTPUT_TYPES ", BYTES]",
                         datum_type_name(source));
    }
    if (target == WEIR_DATUM_STRING) {
        if (value->type != WEIR_DATUM_STRING) {
            buffer_reset(&cast->text);
            literal_print(value, &cast->text);
            *value = datum_string(datum_copy_text(operand->workspace, buffer_slice(&cast->text)));
        }
        return true;
    }
    if (schema_logical(schema) > LOGICAL_DECIMAL && value->type != WEIR_DATUM_INSTANT) {
        return FAIL_AS(operand->err, CLASS_CAST_EXCEPTION,
                       "class %s cannot be cast to class java.util.Date", datum_class_name(value));
    }
    if (schema_logical(schema) > LOGICAL_DECIMAL &&
        !logical_encode_instant(schema_logical(schema), value->integer, value, operand->err)) {
        return false;
    }
    return to_other_than_string(cast, target, value, operand->err);
}

/* Gives the draft the optionality and default of the schema that it replaces. */
static bool inherit(struct cast *cast, const struct weir_schema *old, struct weir_schema *draft,
                    const struct operand *operand)
{
    draft->optional = old->optional;
    draft->default_value = old->default_value;
    return cast_datum(cast, (int)draft->type, old, &draft->default_value, operand);
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    struct cast *cast = transform;
    struct weir_workspace *workspace = draft->operand->workspace;

    for (size_t i = 0; i < input->field_count; i++) {
        const struct weir_field *field = &input->fields[i];
        int target = (int)datum_lookup(&cast->types, slice_of(field->name))->integer;
        struct weir_schema schema = {.type = (enum weir_datum_type)target};

        if (target && !inherit(cast, field->schema, &schema, draft->operand)) {
            return false;
        }
        reshape_add(draft, field->name,
                    target ? workspace->keep_schema(workspace, &schema) : field->schema,
                    (struct reshape_step){i, target});
    }
    return inherit(cast, input, &draft->schema, draft->operand);
}

/* The schema keeps its name, even that of a logical type. */
static const struct weir_schema *whole_schema(struct cast *cast, const struct operand *operand)
{
    void **slot = operand_memo(operand, cast, *operand->schema);

    if (!*slot) {
        struct weir_schema draft = schema_draft_like(*operand->schema, cast->whole_type);

        if (inherit(cast, *operand->schema, &draft, operand)) {
            *slot = (void *)schema_build(operand->workspace, &draft, operand->err);
        }
    }
    return *slot;
}

static bool cast_whole(struct cast *cast, const struct operand *operand)
{
    const struct weir_schema *schema = *operand->schema ? whole_schema(cast, operand) : NULL;
    struct weir_datum value = *operand->datum;

    if ((*operand->schema && !schema) ||
        !cast_datum(cast, (int)cast->whole_type, *operand->schema, &value, operand)) {
        return false;
    }
    *operand->schema = schema;
    *operand->datum = value;
    return true;
}

static bool cast_map(struct cast *cast, const struct operand *operand)
{
    struct map_edit edit = map_edit_begin(operand, cast->types.map.count);

    for (size_t i = 0; i < cast->types.map.count; i++) {
        const struct weir_entry *wanted = &cast->types.map.entries[i];
        struct weir_datum value = *datum_lookup(operand->datum, datum_slice(&wanted->key));

        if (!cast_datum(cast, (int)wanted->value.integer, NULL, &value, operand)) {
            return false;
        }
        map_edit_replace(&edit, datum_slice(&wanted->key), value);
    }
    map_edit_finish_replacing(&edit, operand);
    return true;
}

static bool apply(struct cast *cast, const struct operand *operand)
{
    static const struct reshaper reshaper = {"cast types", plan, cast_datum};

    if (datum_is_null(operand->datum)) {
        return true;
    }
    if (cast->whole_type) {
        return cast_whole(cast, operand);
    }
    return *operand->schema
               ? reshape_operand(&reshaper, cast, cast->config->use_defaults, operand)
               : operand_has_fields(operand, reshaper.purpose) && cast_map(cast, operand);
}

DEFINE_KEY_AND_VALUE(cast, "Cast", struct cast_config, open_cast, close_cast);
