#include "jdbc/source/fields.h"

#include <gmp.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "format/record/datum.h"
#include "format/record/decimal.h"
#include "format/record/workspace.h"

/* What PostgreSQL's Java driver gives for infinite times. */
#define JAVA_INFINITY_MS INT64_C(9223372036825200000)
#define JAVA_MINUS_INFINITY_MS INT64_C(-9223372036832400000)

enum {
    LONGEST_INTEGER = 18, /* Digits. */
    LOWEST_FITTING_SCALE = -84,
    UNBOUNDED_SCALE = 127, /* Confluent's, for a column that has none. */
    FARTHEST_SHIFT = 20000 /* Of a decimal point. */
};

struct field_plan {
    size_t column;
    enum jdbc_type type;
    int32_t scale;
    struct weir_schema schema;
};

/* Schemas */

static enum weir_datum_type integer_of_precision(int32_t digits)
{
    return digits > 9   ? WEIR_DATUM_INT64
           : digits > 4 ? WEIR_DATUM_INT32
           : digits > 2 ? WEIR_DATUM_INT16
                        : WEIR_DATUM_INT8;
}

/* BYTES if it stays a decimal, as one with no precision always does. */
static enum weir_datum_type map_numeric(const struct jdbc_source_config *config,
                                        const struct jdbc_field *field)
{
    const char *mapping = config->numeric_mapping  ? config->numeric_mapping
                          : config->maps_precision ? "precision_only"
                                                   : "none";
    bool fits_best = strncmp(mapping, "best_fit", strlen("best_fit")) == 0;

    if (field->type != JDBC_TYPE_NUMERIC || field->precision <= 0 || strcmp(mapping, "none") == 0) {
        return WEIR_DATUM_BYTES;
    }
    if (field->scale > 0) {
        return strstr(mapping, "eager") || (fits_best && field->precision <= LONGEST_INTEGER)
                   ? WEIR_DATUM_FLOAT64
                   : WEIR_DATUM_BYTES;
    }
    /* A negative scale makes its values that much longer. */
    bool is_integer = field->precision - field->scale <= LONGEST_INTEGER &&
                      field->scale >= (fits_best ? LOWEST_FITTING_SCALE : 0);

    return is_integer ? integer_of_precision(field->precision - field->scale) : WEIR_DATUM_BYTES;
}

static struct weir_schema logical(enum weir_datum_type type, const char *name)
{
    return (struct weir_schema){.type = type, .name = name, .has_version = true, .version = 1};
}

static void plan_decimal(struct field_plan *plan, const struct jdbc_field *field,
                         struct arena *arena)
{
    struct weir_parameter *parameters = arena_alloc(arena, 2, sizeof *parameters);

    plan->scale = field->precision > 0 ? field->scale : UNBOUNDED_SCALE;
    parameters[0] = (struct weir_parameter){"scale", arena_printf(arena, "%d", plan->scale)};
    parameters[1] = (struct weir_parameter){"connect.decimal.precision",
                                            arena_printf(arena, "%d", field->precision)};
    plan->schema = logical(WEIR_DATUM_BYTES, WEIR_DECIMAL_NAME);
    plan->schema.parameters = parameters;
    plan->schema.parameter_count = 2;
}

static void plan_field(struct field_plan *plan, struct pass *pass, const struct jdbc_field *field)
{
    static const enum weir_datum_type plain[] = {
        [JDBC_TYPE_BOOLEAN] = WEIR_DATUM_BOOLEAN, [JDBC_TYPE_INT8] = WEIR_DATUM_INT8,
        [JDBC_TYPE_INT16] = WEIR_DATUM_INT16,     [JDBC_TYPE_INT32] = WEIR_DATUM_INT32,
        [JDBC_TYPE_INT64] = WEIR_DATUM_INT64,     [JDBC_TYPE_FLOAT32] = WEIR_DATUM_FLOAT32,
        [JDBC_TYPE_FLOAT64] = WEIR_DATUM_FLOAT64, [JDBC_TYPE_MONEY] = WEIR_DATUM_FLOAT64,
        [JDBC_TYPE_STRING] = WEIR_DATUM_STRING,   [JDBC_TYPE_BYTES] = WEIR_DATUM_BYTES,
        [JDBC_TYPE_HEX_BYTES] = WEIR_DATUM_BYTES};
    const struct jdbc_source_config *config = pass->poller->config;
    struct weir_schema *schema = &plan->schema;

    plan->type = field->type;
    if (field->type == JDBC_TYPE_NUMERIC || field->type == JDBC_TYPE_DECIMAL) {
        schema->type = map_numeric(config, field);
        if (schema->type == WEIR_DATUM_BYTES) {
            plan_decimal(plan, field, &pass->arena);
        }
    } else if (field->type == JDBC_TYPE_BITS) {
        schema->type = field->precision == 1                           ? WEIR_DATUM_BOOLEAN
                       : field->precision > 1 && field->precision <= 8 ? WEIR_DATUM_INT8
                                                                       : WEIR_DATUM_BYTES;
    } else if (field->type < JDBC_TYPE_YEAR) {
        schema->type = plain[field->type];
    } else if (field->type <= JDBC_TYPE_TIME) {
        *schema = logical(WEIR_DATUM_INT32,
                          field->type == JDBC_TYPE_TIME ? WEIR_TIME_NAME : WEIR_DATE_NAME);
    } else if (strcmp(config->granularity, "connect_logical") == 0) {
        *schema = logical(WEIR_DATUM_INT64, WEIR_TIMESTAMP_NAME);
    } else {
        schema->type = strstr(config->granularity, "long") ? WEIR_DATUM_INT64 : WEIR_DATUM_STRING;
    }
    schema->optional = !field->not_null;
}

void fields_plan(struct fields *fields, struct pass *pass)
{
    const struct jdbc_source_config *config = pass->poller->config;
    struct weir_field *members = arena_alloc(&pass->arena, pass->result.count, sizeof *members);

    *fields = (struct fields){
        .pass = pass,
        .draft = {.type = WEIR_DATUM_STRUCT,
                  .name = pass->table ? pass->table->name : NULL,
                  .fields = members},
        .plans = arena_alloc(&pass->arena, pass->result.count, sizeof *fields->plans),
        .ticks_per_second = config->granularity[0] == 'n' ? 1000000000 : 1000000,
        .is_julian = strcmp(config->calendar, "LEGACY") == 0,
        .spells_timestamps = strstr(config->granularity, "iso") != NULL};
    for (size_t i = 0; i < pass->result.count; i++) {
        const struct jdbc_field *field = &pass->result.fields[i];
        struct field_plan *plan = &fields->plans[fields->draft.field_count];

        if (field->type != JDBC_TYPE_OTHER) {
            plan->column = i;
            plan_field(plan, pass, field);
            members[fields->draft.field_count++] = (struct weir_field){field->name, &plan->schema};
        }
    }
}

/* Numbers */

static bool convert_integer(struct slice text, enum weir_datum_type type, struct weir_datum *out)
{
    struct decimal_text decimal;
    int64_t number = 0;
    bool is_whole = text_to_integer(text, &number) ||
                    (decimal_scan(text, &decimal) && decimal_text_to_exact(&decimal, &number));

    *out = datum_integer(type, number);
    return is_whole && out->integer == number;
}

/* The C library takes the words for NaN and the infinities. */
static bool convert_real(struct slice text, enum weir_datum_type type, struct weir_datum *out)
{
    struct decimal_text decimal;
    char *end = NULL;

    if (decimal_scan(text, &decimal)) {
        double real = decimal_text_to_real(&decimal, type == WEIR_DATUM_FLOAT32);

        *out = datum_real(type, decimal.is_negative ? -fabs(real) : real);
        return true;
    }
    *out = datum_real(type, strtod(text.data, &end));
    return text.length && !*end;
}

/* As for Java's driver, it must be spelt as in the C locale: -$1,234.50. */
static bool convert_money(struct slice text, struct arena *arena, struct weir_datum *out)
{
    char *plain = arena_bytes(arena, text.length + 1);
    size_t length = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] != '$' && text.data[i] != ',') {
            plain[length++] = text.data[i];
        }
    }
    plain[length] = '\0';
    return text.length > 3 && text.data[text.length - 3] == '.' &&
           convert_real((struct slice){plain, length}, WEIR_DATUM_FLOAT64, out);
}

/* The digits of the number at another scale, with a half rounded away from zero. */
static struct slice rescale(const struct decimal_text *decimal, int32_t scale, struct arena *arena)
{
    long shift = (long)scale - decimal->scale;
    mpz_t number;
    mpz_t power;

    mpz_init_set_str(number,
                     arena_printf(arena, "%.*s%.*s", SLICE_ARGUMENTS(decimal->whole),
                                  SLICE_ARGUMENTS(decimal->fraction)),
                     10);
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)labs(shift + 1));
    (shift + 1 >= 0 ? mpz_mul : mpz_tdiv_q)(number, number, power);
    mpz_add_ui(number, number, 5);
    mpz_tdiv_q_ui(number, number, 10);
    char *digits = mpz_get_str(arena_bytes(arena, mpz_sizeinbase(number, 10) + 2), 10, number);

    mpz_clears(number, power, NULL);
    return slice_of(digits);
}

static bool convert_decimal(struct slice text, int32_t scale, struct weir_workspace *workspace,
                            struct weir_datum *out)
{
    struct decimal_text decimal;

    if (!decimal_scan(text, &decimal) || labs((long)scale - decimal.scale) > FARTHEST_SHIFT) {
        return false;
    }
    if (decimal.scale != scale) {
        decimal.whole = rescale(&decimal, scale, workspace_arena(workspace));
        decimal.fraction = slice_of("");
        decimal.scale = scale;
    }
    *out = decimal_text_to_datum(&decimal, workspace);
    return true;
}

/* Bytes */

static struct weir_datum convert_hex(struct slice text, struct arena *arena)
{
    size_t length = text.length < 2 ? 0 : text.length / 2 - 1;
    char *bytes = arena_bytes(arena, length + 1);

    for (size_t i = 0; i < length; i++) {
        int high = binary_hex_digit(text.data[2 * i + 2]);
        int low = binary_hex_digit(text.data[2 * i + 3]);

        bytes[i] = (char)(high * 16 + low);
    }
    return datum_bytes((struct slice){bytes, length});
}

/* The last bit is the lowest of the last byte. */
static struct weir_datum convert_bits(struct slice text, enum weir_datum_type type,
                                      struct arena *arena)
{
    size_t length = (text.length + 7) / 8;
    uint8_t *bytes = arena_alloc(arena, length + 1, 1);

    for (size_t i = 0; i < text.length; i++) {
        bytes[length - 1 - i / 8] |= (uint8_t)((text.data[text.length - 1 - i] == '1') << i % 8);
    }
    return type == WEIR_DATUM_BOOLEAN ? datum_boolean(bytes[0])
           : type == WEIR_DATUM_INT8  ? datum_integer(type, bytes[0])
                                      : datum_bytes((struct slice){(char *)bytes, length});
}

/* Times */

static bool convert_timestamp(const struct fields *fields, const struct field_plan *plan,
                              struct jdbc_moment moment, struct arena *arena,
                              struct weir_datum *out)
{
    bool is_infinite = datetime_is_infinite(moment.seconds);
    int64_t ticks = jdbc_moment_ticks(moment, plan->schema.name ? 1000 : fields->ticks_per_second);
    struct buffer text = {0};

    if (plan->schema.name) {
        *out = datum_integer(WEIR_DATUM_INSTANT, !is_infinite ? ticks
                                                 : ticks > 0  ? JAVA_INFINITY_MS
                                                              : JAVA_MINUS_INFINITY_MS);
        return true;
    }
    *out = datum_integer(WEIR_DATUM_INT64, ticks);
    if (plan->schema.type == WEIR_DATUM_STRING && !fields->spells_timestamps) {
        digits_append(ticks, &text);
    } else if (plan->schema.type == WEIR_DATUM_STRING && is_infinite) {
        buffer_append_text(&text, ticks > 0 ? "infinity" : "-infinity");
    } else if (plan->schema.type == WEIR_DATUM_STRING) {
        jdbc_moment_print(moment, fields->pass->poller->zone, 'T',
                          fields->ticks_per_second > 1000000 ? 9 : 6, &text);
    }
    if (text.length) {
        *out = datum_string(arena_copy(arena, buffer_slice(&text)));
    }
    buffer_free(&text);
    return is_infinite || fields->spells_timestamps || !datetime_is_infinite(ticks);
}

static bool convert_time(const struct fields *fields, const struct field_plan *plan,
                         struct slice text, struct arena *arena, struct weir_datum *out)
{
    bool is_local = plan->type == JDBC_TYPE_TIME || plan->type == JDBC_TYPE_TIMESTAMP;
    struct jdbc_moment moment;

    if (plan->type == JDBC_TYPE_YEAR) {
        text = slice_of(arena_printf(arena, "%s-01-01", text.data));
    }
    if (!jdbc_moment_parse(text, is_local ? fields->pass->poller->zone : NULL, fields->is_julian,
                           &moment)) {
        return false;
    }
    if (plan->type >= JDBC_TYPE_TIMESTAMP) {
        return convert_timestamp(fields, plan, moment, arena, out);
    }
    int64_t millis = jdbc_moment_ticks(moment, 1000);
    int64_t days = floor_divide(millis, MILLIS_PER_DAY);

    days = days > INT32_MAX ? INT32_MAX : days < INT32_MIN ? INT32_MIN : days;
    *out = datum_integer(WEIR_DATUM_INSTANT, plan->type == JDBC_TYPE_TIME
                                                 ? floor_remainder(millis, MILLIS_PER_DAY)
                                                 : days * MILLIS_PER_DAY);
    /* A zone moves a time of day by less than a day. MySQL's may be a duration of weeks. */
    return plan->type != JDBC_TYPE_TIME || strtol(text.data, NULL, 10) <= 24;
}

/* Rows */

static bool convert(const struct fields *fields, const struct field_plan *plan, struct slice text,
                    struct weir_workspace *workspace, struct weir_datum *out)
{
    enum weir_datum_type type = plan->schema.type;

    switch (plan->type) {
    case JDBC_TYPE_STRING:
        *out = datum_string(text);
        return true;
    case JDBC_TYPE_BOOLEAN:
        *out = datum_boolean(text.length && !strchr("0fFnN", text.data[0]));
        return true;
    case JDBC_TYPE_BYTES:
        *out = datum_bytes(text);
        return true;
    case JDBC_TYPE_HEX_BYTES:
        *out = convert_hex(text, workspace_arena(workspace));
        return true;
    case JDBC_TYPE_BITS:
        *out = convert_bits(text, type, workspace_arena(workspace));
        return true;
    case JDBC_TYPE_MONEY:
        return convert_money(text, workspace_arena(workspace), out);
    default:
        break;
    }
    if (plan->type >= JDBC_TYPE_YEAR) {
        return convert_time(fields, plan, text, workspace_arena(workspace), out);
    }
    return datum_type_is_integer(type) ? convert_integer(text, type, out)
           : datum_type_is_real(type)  ? convert_real(text, type, out)
                                       : convert_decimal(text, plan->scale, workspace, out);
}

/* An outer join, or MySQL's zero date, gives a NULL where the column's table allows none. */
bool fields_convert(struct fields *fields, const struct weir_value *row,
                    struct weir_workspace *workspace, struct weir_datum *out,
                    struct jdbc_error *err)
{
    size_t count = fields->draft.field_count;
    struct weir_datum *values = workspace->allocate(workspace, count, sizeof *values);

    for (size_t i = 0; i < count; i++) {
        struct field_plan *plan = &fields->plans[i];
        const struct weir_value *value = &row[plan->column];

        if (value->kind == WEIR_VALUE_NULL) {
            fields->schema = plan->schema.optional ? fields->schema : NULL;
            plan->schema.optional = true;
        } else if (!convert(fields, plan, (struct slice){value->data, value->length}, workspace,
                            &values[i])) {
            return jdbc_fail(err, JDBC_BAD_ROW, "Cast the column to text in a query.",
                             "a value of column \"%s\" does not fit Connect's %s",
                             fields->draft.fields[i].name,
                             plan->schema.name ? strrchr(plan->schema.name, '.') + 1
                                               : datum_type_name(plan->schema.type));
        }
    }
    if (!fields->schema) {
        fields->schema = workspace->keep_schema(workspace, &fields->draft);
    }
    *out = datum_struct(fields->schema, values);
    return true;
}
