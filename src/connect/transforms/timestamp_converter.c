/* TimestampConverter: between texts, numbers since 1970, and the logical types of time. */
#include <stdlib.h>

#include "connect/transforms/reshape.h"
#include "data/datetime.h"
#include "format/record/date_format.h"

enum form {
    FORM_STRING,
    FORM_UNIX,
    FORM_DATE,
    FORM_TIME,
    FORM_TIMESTAMP,
};

static const char *const form_names[] = {"string", "unix", "Date", "Time", "Timestamp", NULL};
static const char *const unit_names[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                         NULL};
/* How many of a unit make a millisecond, or how many milliseconds make it. */
static const struct {
    int64_t per_milli;
    int64_t millis;
} units[] = {{1000000, 1}, {1000, 1}, {1, 1}, {1, 1000}};

struct timestamp_config {
    const char *field;
    const char *target;
    const char *format;
    const char *unit;
    bool use_defaults;
};

struct conversion {
    const struct timestamp_config *config;
    enum form target;
    size_t unit;
    struct date_format format;
    struct arena arena;
    struct buffer text;
};

/* The index of the list's NULL if it is not there. */
static size_t index_in(const char *const *names, const char *name)
{
    size_t index = 0;

    while (names[index] && strcmp(names[index], name) != 0) {
        index++;
    }
    return index;
}

static const char *check_target(const char *value)
{
    return form_names[index_in(form_names, value)]
               ? NULL
               : "String must be one of: string, unix, Date, Time, Timestamp";
}

static const char *check_unit(const char *value)
{
    return unit_names[index_in(unit_names, value)]
               ? NULL
               : "String must be one of: nanoseconds, microseconds, milliseconds, seconds";
}

#define FIELD(name) offsetof(struct timestamp_config, name)

static const struct weir_option options[] = {
    {.name = "field",
     .type = WEIR_STRING,
     .offset = FIELD(field),
     .default_value = "",
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The field to convert. Without one, it is the whole key or value."},
    {.name = "target.type",
     .type = WEIR_STRING,
     .offset = FIELD(target),
     .required = true,
     .check = check_target,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "What it becomes: string, unix, Date, Time or Timestamp."},
    {.name = "format",
     .type = WEIR_STRING,
     .offset = FIELD(format),
     .default_value = "",
     .doc = "The pattern by which strings are read and written, as for Java's SimpleDateFormat."},
    {.name = "unix.precision",
     .type = WEIR_STRING,
     .offset = FIELD(unit),
     .default_value = "milliseconds",
     .check = check_unit,
     .importance = WEIR_IMPORTANCE_LOW,
     .doc = "The unit in which numbers are read and written: seconds, milliseconds, microseconds "
            "or nanoseconds. Parts of a millisecond are lost."},
    USE_DEFAULTS_OPTION(struct timestamp_config),
    {0},
};

static void close_conversion(void *transform)
{
    struct conversion *conversion = transform;

    arena_free(&conversion->arena);
    buffer_free(&conversion->text);
    free(conversion);
}

static bool read_config(struct conversion *conversion, struct weir_error *err)
{
    const struct timestamp_config *config = conversion->config;

    conversion->target = (enum form)index_in(form_names, config->target);
    conversion->unit = index_in(unit_names, config->unit);
    if (conversion->target == FORM_STRING && !config->format[0]) {
        return FAIL_AS(err, CONFIG_EXCEPTION,
                       "TimestampConverter requires format option to be specified when using "
                       "string timestamps");
    }
    const char *problem =
        date_format_compile(config->format, &conversion->arena, &conversion->format);

    return !problem || FAIL_AS(err, CONFIG_EXCEPTION,
                               "TimestampConverter requires a SimpleDateFormat-compatible pattern "
                               "for string timestamps: %s (%s)",
                               config->format, problem);
}

static void *open_conversion(const void *config, struct weir_error *err)
{
    struct conversion *conversion = memory_alloc(1, sizeof *conversion);

    conversion->config = config;
    if (!read_config(conversion, err)) {
        close_conversion(conversion);
        return NULL;
    }
    return conversion;
}

/* It stops at the limits of 64 bits. */
static int64_t rescale(int64_t number, int64_t multiplier, int64_t divisor)
{
    int64_t product;

    if (__builtin_mul_overflow(number, multiplier, &product)) {
        return number < 0 ? INT64_MIN : INT64_MAX;
    }
    return product / divisor;
}

static bool to_millis(const struct conversion *conversion, const struct weir_datum *value,
                      int64_t *millis, struct weir_error *err)
{
    switch (value->type) {
    case WEIR_DATUM_INSTANT:
        *millis = value->integer;
        return true;
    case WEIR_DATUM_INT64:
        *millis = rescale(value->integer, units[conversion->unit].millis,
                          units[conversion->unit].per_milli);
        return true;
    case WEIR_DATUM_STRING:
        if (!conversion->config->format[0]) {
            return FAIL_AS(err, NULL_POINTER_EXCEPTION,
                           "TimestampConverter requires format option to read string timestamps");
        }
        return date_format_parse(&conversion->format, datum_slice(value), millis) ||
               FAIL_DATA(err, "Could not parse timestamp: value does not match pattern (%s)",
                         conversion->config->format);
    default:
        return FAIL_DATA(err, "TimestampConverter does not support class %s objects as timestamps",
                         datum_class_name(value));
    }
}

static struct weir_datum from_millis(struct conversion *conversion, int64_t millis,
                                     struct weir_workspace *workspace)
{
    int64_t of_day = floor_remainder(millis, MILLIS_PER_DAY);

    switch (conversion->target) {
    case FORM_STRING:
        conversion->text.length = 0;
        date_format_print(&conversion->format, millis, &conversion->text);
        return datum_string(datum_copy_text(workspace, buffer_slice(&conversion->text)));
    case FORM_UNIX:
        return datum_integer(WEIR_DATUM_INT64, rescale(millis, units[conversion->unit].per_milli,
                                                       units[conversion->unit].millis));
    case FORM_DATE:
        return datum_integer(WEIR_DATUM_INSTANT, (int64_t)((uint64_t)millis - (uint64_t)of_day));
    case FORM_TIME:
        return datum_integer(WEIR_DATUM_INSTANT, of_day);
    default:
        return datum_integer(WEIR_DATUM_INSTANT, millis);
    }
}

static bool check_source(const struct weir_schema *schema, const struct weir_datum *value,
                         struct weir_error *err)
{
    enum weir_datum_type expected =
        schema_logical(schema) > LOGICAL_DECIMAL ? WEIR_DATUM_INSTANT : schema->type;

    if (expected != WEIR_DATUM_INSTANT && expected != WEIR_DATUM_STRING &&
        expected != WEIR_DATUM_INT64) {
        return FAIL_AS(err, CONNECT_EXCEPTION,
                       "Schema Schema{%s%s%s} does not correspond to a known timestamp type format",
                       schema->name ? schema->name : "", schema->name ? ":" : "",
                       datum_type_name(schema->type));
    }
    return datum_is_null(value) || value->type == expected ||
           FAIL_DATA(err, "Expected timestamp to fit its schema, but found class %s",
                     datum_class_name(value));
}

static bool convert(void *transform, int action, const struct weir_schema *schema,
                    struct weir_datum *value, const struct operand *operand)
{
    int64_t millis;

    (void)action;
    if (schema && !check_source(schema, value, operand->err)) {
        return false;
    }
    if (datum_is_null(value)) {
        return true;
    }
    if (!to_millis(transform, value, &millis, operand->err)) {
        return false;
    }
    *value = from_millis(transform, millis, operand->workspace);
    return true;
}

static const struct weir_schema *target_schema(enum form target, bool optional,
                                               struct weir_workspace *workspace)
{
    static const enum logical_type logical[] = {[FORM_DATE] = LOGICAL_DATE,
                                                [FORM_TIME] = LOGICAL_TIME,
                                                [FORM_TIMESTAMP] = LOGICAL_TIMESTAMP};

    if (logical[target]) {
        return schema_of_logical(workspace, logical[target], 0, optional);
    }
    return schema_of_type(workspace, target == FORM_UNIX ? WEIR_DATUM_INT64 : WEIR_DATUM_STRING,
                          optional);
}

static bool plan_default(struct conversion *conversion, const struct weir_schema *input,
                         struct reshape_draft *draft)
{
    struct weir_datum *fields =
        operand_allocate(draft->operand, input->field_count, sizeof *fields);

    for (size_t i = 0; i < input->field_count; i++) {
        fields[i] = *datum_field(&input->default_value, i, conversion->config->use_defaults);
        if (draft->steps[i].action &&
            !convert(conversion, 1, input->fields[i].schema, &fields[i], draft->operand)) {
            return false;
        }
    }
    draft->schema.default_value = datum_struct(&draft->schema, fields);
    return true;
}

static bool plan(void *transform, const struct weir_schema *input, struct reshape_draft *draft)
{
    struct conversion *conversion = transform;

    for (size_t i = 0; i < input->field_count; i++) {
        const struct weir_field *field = &input->fields[i];

        reshape_keep(draft, input, i, strcmp(field->name, conversion->config->field) == 0);
        if (draft->steps[i].action) {
            draft->fields[i].schema = target_schema(conversion->target, field->schema->optional,
                                                    draft->operand->workspace);
        }
    }
    draft->schema.optional = input->optional;
    return input->default_value.type != WEIR_DATUM_STRUCT || plan_default(conversion, input, draft);
}

static bool convert_in_map(struct conversion *conversion, const struct operand *operand)
{
    struct slice name = slice_of(conversion->config->field);
    struct weir_datum value = *datum_lookup(operand->datum, name);
    struct map_edit edit = map_edit_begin(operand, 1);

    if (!convert(conversion, 1, NULL, &value, operand)) {
        return false;
    }
    map_edit_put(&edit, name, value);
    map_edit_finish(&edit, operand);
    return true;
}

static bool apply(struct conversion *conversion, const struct operand *operand)
{
    static const struct reshaper reshaper = {"converting timestamp formats", plan, convert};
    const struct weir_schema *schema = *operand->schema;

    if (!conversion->config->field[0]) {
        if (!convert(conversion, 1, schema, operand->datum, operand)) {
            return false;
        }
        *operand->schema =
            schema ? target_schema(conversion->target, schema->optional, operand->workspace) : NULL;
        return true;
    }
    if (!schema) {
        return datum_is_null(operand->datum) || (operand_has_fields(operand, reshaper.purpose) &&
                                                 convert_in_map(conversion, operand));
    }
    if (!datum_is_null(operand->datum)) {
        return reshape_operand(&reshaper, conversion, conversion->config->use_defaults, operand);
    }
    const struct reshape *converted = reshape_plan(&reshaper, conversion, schema, operand);

    if (converted) {
        *operand->schema = converted->schema;
    }
    return converted != NULL;
}

DEFINE_KEY_AND_VALUE(timestamp_converter, "TimestampConverter", struct timestamp_config,
                     open_conversion, close_conversion);
