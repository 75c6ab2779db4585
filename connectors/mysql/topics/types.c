#include "mysql/topics/types.h"

#include <stdlib.h>

#include "data/binary.h"
#include "data/digits.h"
#include "data/floating.h"
#include "mysql/binlog/wire.h"
#include "mysql/calendar.h"
#include "mysql/link.h"

#define EPOCH_DATE "1970-01-01"

enum {
    DEFAULT_DECIMAL_DIGITS = 10,
    UNSIGNED_DIGITS = 20,
    SRID_BYTES = 4,
    POINT_BYTES = 21,
    CENTURY_PIVOT = 70,
};

struct detail {
    struct my_field *fields;
    bool *is_hex; /* A binary key is text, so that a snapshot's progress can be stored. */
};

static bool is_named(const struct my_column *column, const char *prefix)
{
    return strncmp(column->type_name, prefix, strlen(prefix)) == 0;
}

static bool is_binary(const struct my_column *column)
{
    return column->kind >= MY_BINARY && column->kind <= MY_BLOB;
}

/* The numbers of java.sql.Types. */
static int32_t jdbc_type_of(const struct my_column *column)
{
    static const int32_t by_kind[] = {
        [MY_UNKNOWN] = 1111,  [MY_TINYINT] = -6,   [MY_SMALLINT] = 5,     [MY_MEDIUMINT] = 4,
        [MY_INT] = 4,         [MY_BIGINT] = -5,    [MY_FLOAT] = 6,        [MY_DOUBLE] = 8,
        [MY_DECIMAL] = 3,     [MY_BIT] = -7,       [MY_YEAR] = 4,         [MY_DATE] = 91,
        [MY_TIME] = 92,       [MY_DATETIME] = 93,  [MY_TIMESTAMP] = 2014, [MY_CHAR] = 1,
        [MY_VARCHAR] = 12,    [MY_TEXT] = 12,      [MY_ENUM] = 1,         [MY_SET] = 1,
        [MY_BINARY] = -2,     [MY_VARBINARY] = -3, [MY_BLOB] = 2004,      [MY_JSON] = 1111,
        [MY_GEOMETRY] = 1111, [MY_VECTOR] = 1111,  [MY_UUID] = 1111,      [MY_INET4] = 12,
        [MY_INET6] = 12,
    };
    static const struct {
        const char *prefix;
        int32_t type;
    } by_name[] = {{"BOOL", 16}, {"NUMERIC", 2}, {"REAL", 7}, {"FLOAT", 6}};

    for (size_t i = 0; i < COUNT_OF(by_name); i++) {
        if (is_named(column, by_name[i].prefix)) {
            return by_name[i].type;
        }
    }
    if (my_kind_is_text(column->kind) && is_named(column, "N")) {
        return column->kind == MY_CHAR ? -15 : -9;
    }
    return by_kind[column->kind];
}

struct my_declaration my_declaration_of(const struct my_column *column, struct arena *arena)
{
    struct my_declaration declaration = {
        .type_name =
            arena_printf(arena, "%s%s%s", column->type_name, column->is_unsigned ? " UNSIGNED" : "",
                         column->is_zerofill ? " ZEROFILL" : ""),
        .jdbc_type = jdbc_type_of(column),
        .length = column->length,
        .scale = column->scale,
    };

    if (column->kind == MY_ENUM || column->kind == MY_SET) {
        declaration.length = column->kind == MY_ENUM ? 1 : 2 * (int32_t)column->labels.count - 1;
    } else if (column->kind == MY_DECIMAL) {
        declaration.length = column->length > 0 ? column->length : DEFAULT_DECIMAL_DIGITS;
        declaration.scale = column->scale > 0 ? column->scale : 0;
    } else if (column->length == MY_UNSET &&
               (column->kind == MY_BIT || column->kind == MY_CHAR || column->kind == MY_BINARY)) {
        declaration.length = 1;
    }
    return declaration;
}

const struct my_key *my_topic_key(const struct my_layout *layout)
{
    size_t primary = my_layout_find_key(layout, MY_PRIMARY);

    for (size_t i = primary < layout->key_count ? primary : 0; i < layout->key_count; i++) {
        const struct my_names *parts = &layout->keys[i].columns;
        bool is_required = parts->count > 0;

        for (size_t part = 0; part < parts->count; part++) {
            is_required &=
                layout->columns[my_layout_find_column(layout, parts->items[part])].not_null;
        }
        if (is_required) {
            return &layout->keys[i];
        }
    }
    return NULL;
}

/* Conversions */

static bool convert_wrapping(const struct conversion *conversion, struct slice text,
                             struct weir_datum *out)
{
    uint64_t number = 0;

    (void)conversion;
    for (size_t i = 0; i < text.length; i++) {
        number = number * 10 + (uint64_t)(text.data[i] - '0');
    }
    *out = datum_integer(WEIR_DATUM_INT64, (int64_t)number);
    return true;
}

static bool convert_flag(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    (void)conversion;
    *out = datum_boolean(!slice_equal(text, slice_of("0")));
    return true;
}

static bool convert_positive(const struct conversion *conversion, struct slice text,
                             struct weir_datum *out)
{
    (void)conversion;
    *out =
        datum_boolean(!slice_equal(text, slice_of("0")) && !slice_starts_with(text, slice_of("-")));
    return true;
}

static bool convert_widening(const struct conversion *conversion, struct slice text,
                             struct weir_datum *out)
{
    struct value value = {0};
    struct error unused;
    bool is_number =
        floating_parse(type_simple(TYPE_REAL), text, conversion->arena, &value, &unused);

    *out = datum_real(WEIR_DATUM_FLOAT64, value.real);
    return is_number;
}

/* A date that is not on the calendar counts as absent. `variant` says whether to adjust years. */
static bool convert_dated(const struct conversion *conversion, struct slice text,
                          struct weir_datum *out)
{
    struct debezium_type inner = *(const struct debezium_type *)conversion->type->detail;
    struct conversion through = *conversion;
    struct my_moment moment = my_moment_parse(text);
    const struct weir_schema *schema = conversion->schema;
    const char *point = memchr(text.data, '.', text.length);

    through.type = &inner;
    if (!my_moment_is_on_calendar(&moment)) {
        *out = schema->optional ? DATUM_NULL : schema->default_value;
        return schema->optional || !datum_is_null(out) ||
               inner.convert(&through, slice_of(inner.zero), out);
    }
    if (conversion->type->variant && moment.date.year < 100 && text.length > 2) {
        char *adjusted = arena_text(conversion->arena, text);

        adjusted[0] = moment.date.year < CENTURY_PIVOT ? '2' : '1';
        adjusted[1] = moment.date.year < CENTURY_PIVOT ? '0' : '9';
        text.data = adjusted;
    }
    if (schema->type == WEIR_DATUM_STRING) {
        inner.digits = point ? (int32_t)(text.data + text.length - point - 1) : 0;
    }
    return inner.convert(&through, text, out);
}

/* Calendar fields can hold any date. `variant` says that it has one. */
static bool convert_structured(const struct conversion *conversion, struct slice text,
                               struct weir_datum *out)
{
    struct conversion through = *conversion;
    struct my_moment moment = my_moment_parse(text);
    size_t date_length = strlen(EPOCH_DATE);
    bool has_date = conversion->type->variant && text.length >= date_length;

    through.type = conversion->type->detail;
    if (has_date) {
        text.data = memcpy(arena_text(conversion->arena, text), EPOCH_DATE, date_length);
    }
    if (!through.type->convert(&through, text, out)) {
        return false;
    }
    struct weir_datum *fields = (struct weir_datum *)out->structure.fields;
    struct weir_datum *precision = &fields[conversion->schema->field_count - 1];

    if (has_date) {
        fields[0].integer = moment.date.year;
        fields[1].integer = moment.date.month;
        fields[2].integer = moment.date.day;
    }
    if (precision->type == WEIR_DATUM_INT32 && precision->integer == 0) {
        *precision = DATUM_NULL;
    }
    return true;
}

static double take_double(struct decoder *decoder)
{
    return (struct value){.integer = my_decode_signed(decoder, sizeof(double))}.real;
}

static bool convert_geometry(const struct conversion *conversion, struct slice bytes,
                             struct weir_datum *out)
{
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);
    struct decoder decoder = {.rest = bytes};
    int64_t srid = my_decode_signed(&decoder, SRID_BYTES);
    bool is_point = conversion->type->variant;

    fields[is_point ? 2 : 0] = datum_bytes(decoder.rest);
    fields[is_point ? 3 : 1] = srid ? datum_integer(WEIR_DATUM_INT32, srid) : DATUM_NULL;
    if (is_point) {
        decode_bytes(&decoder, POINT_BYTES - 2 * sizeof(double));
        fields[0] = datum_real(WEIR_DATUM_FLOAT64, take_double(&decoder));
        fields[1] = datum_real(WEIR_DATUM_FLOAT64, take_double(&decoder));
    }
    return true;
}

static bool convert_vector(const struct conversion *conversion, struct slice bytes,
                           struct weir_datum *out)
{
    size_t count = bytes.length / sizeof(float);
    struct weir_datum *items = arena_alloc(conversion->arena, count, sizeof *items);

    for (size_t i = 0; i < count; i++) {
        float item;

        memcpy(&item, bytes.data + i * sizeof item, sizeof item);
        items[i] = datum_real(WEIR_DATUM_FLOAT32, item);
    }
    *out = datum_array(items, count);
    return true;
}

/* Types */

static struct debezium_type converted_by(struct debezium_type type,
                                         bool (*convert)(const struct conversion *, struct slice,
                                                         struct weir_datum *))
{
    type.convert = convert;
    return type;
}

static struct debezium_type dated(struct debezium_type inner, bool adjusts, struct arena *arena)
{
    struct debezium_type *copy = arena_alloc(arena, 1, sizeof *copy);

    *copy = inner;
    if (inner.schema.type == WEIR_DATUM_STRUCT) {
        bool has_date = strcmp(inner.schema.fields[0].name, "year") == 0;

        return (struct debezium_type){inner.schema, convert_structured, inner.zero,
                                      .variant = has_date, .detail = copy};
    }
    return (struct debezium_type){inner.schema, convert_dated, "0000-00-00", .variant = adjusts,
                                  .detail = copy};
}

static struct debezium_type labelled(const struct my_column *column, struct arena *arena)
{
    struct buffer allowed = {0};

    for (size_t i = 0; i < column->labels.count; i++) {
        buffer_append_text(&allowed, i ? "," : "");
        for (const char *next = column->labels.items[i]; *next; next++) {
            buffer_append_text(&allowed, *next == ',' ? "\\" : "");
            buffer_append_byte(&allowed, (uint8_t)*next);
        }
    }
    struct debezium_type type = debezium_enum(column->kind == MY_ENUM ? "io.debezium.data.Enum"
                                                                      : "io.debezium.data.EnumSet",
                                              arena_text(arena, buffer_slice(&allowed)), arena);

    buffer_free(&allowed);
    return type;
}

static struct debezium_type integer_type(const struct my_config *config,
                                         const struct my_column *column, struct arena *arena)
{
    static const enum weir_datum_type types[][2] = {
        [MY_TINYINT] = {WEIR_DATUM_INT8, WEIR_DATUM_INT16},
        [MY_SMALLINT] = {WEIR_DATUM_INT16, WEIR_DATUM_INT32},
        [MY_MEDIUMINT] = {WEIR_DATUM_INT32, WEIR_DATUM_INT32},
        [MY_INT] = {WEIR_DATUM_INT32, WEIR_DATUM_INT64},
        [MY_BIGINT] = {WEIR_DATUM_INT64, WEIR_DATUM_INT64},
    };
    struct debezium_type type = debezium_plain(types[column->kind][column->is_unsigned]);

    if (is_named(column, "BOOL")) {
        return converted_by(debezium_plain(WEIR_DATUM_BOOLEAN), convert_flag);
    }
    if (column->kind != MY_BIGINT || !column->is_unsigned) {
        return type;
    }
    return strcmp(config->unsigned_mode, "precise") == 0
               ? debezium_exact_decimal(UNSIGNED_DIGITS, 0, arena)
               : converted_by(type, convert_wrapping);
}

static struct debezium_type type_of(const struct my_config *config, const struct my_column *column,
                                    const struct my_declaration *declared, struct arena *arena)
{
    const struct debezium_config *common = &config->debezium;
    int32_t digits = column->length > 0 ? column->length : 0;
    struct debezium_type text = debezium_plain(WEIR_DATUM_STRING);
    bool is_point = strcmp(column->type_name, "POINT") == 0;

    text.is_text = true;
    switch (column->kind) {
    case MY_UNKNOWN:
        return (struct debezium_type){0};
    case MY_FLOAT:
        return column->scale == MY_UNSET
                   ? debezium_plain(WEIR_DATUM_FLOAT32)
                   : converted_by(debezium_plain(WEIR_DATUM_FLOAT64), convert_widening);
    case MY_DOUBLE:
        return debezium_plain(is_named(column, "REAL") ? WEIR_DATUM_FLOAT32 : WEIR_DATUM_FLOAT64);
    case MY_DECIMAL:
        return debezium_decimal(common, declared->length, declared->scale, arena);
    case MY_BIT:
        return debezium_bits(declared->length, true, arena);
    case MY_YEAR:
        return debezium_logical(WEIR_DATUM_INT32, "io.debezium.time.Year");
    case MY_DATE:
        return dated(debezium_date(common), config->adjusts_years, arena);
    case MY_TIME:
        return strcmp(common->time_mode, "structured") == 0
                   ? dated(debezium_interval(common, digits, false), false, arena)
                   : debezium_time(common, digits);
    case MY_DATETIME:
        return dated(debezium_timestamp(common, digits), config->adjusts_years, arena);
    case MY_TIMESTAMP:
        return dated(debezium_zoned_timestamp(common, digits), false, arena);
    case MY_ENUM:
    case MY_SET:
        return labelled(column, arena);
    case MY_JSON:
        return debezium_logical(WEIR_DATUM_STRING, "io.debezium.data.Json");
    case MY_UUID:
        return debezium_logical(WEIR_DATUM_STRING, "io.debezium.data.Uuid");
    case MY_GEOMETRY:
        return (struct debezium_type){is_point ? debezium_point_schema : debezium_geometry_schema,
                                      convert_geometry, "", .variant = is_point};
    case MY_VECTOR:
        return converted_by(debezium_vector(WEIR_DATUM_FLOAT32), convert_vector);
    default:
        return column->kind <= MY_BIGINT ? integer_type(config, column, arena)
               : is_binary(column)       ? debezium_raw_bytes(common)
                                         : text;
    }
}

/* Defaults */

static void print_bits(struct slice bytes, struct buffer *out)
{
    for (size_t bit = 0; bit < 8 * bytes.length; bit++) {
        buffer_append_byte(out, '0' + ((uint8_t)bytes.data[bit / 8] >> (7 - bit % 8) & 1));
    }
}

/* The bytes of a literal in digits of 1 or 4 bits. */
static struct slice bytes_of_digits(struct slice digits, size_t bits, struct arena *arena)
{
    size_t length = (digits.length * bits + 7) / 8;
    uint8_t *bytes = arena_alloc(arena, length + 1, 1);

    for (size_t i = 0; i < digits.length; i++) {
        unsigned digit = (unsigned)binary_hex_digit(digits.data[digits.length - 1 - i]);

        bytes[length - 1 - i * bits / 8] |= (uint8_t)(digit << i * bits % 8);
    }
    return (struct slice){(const char *)bytes, length};
}

/* The default as the column's own values are spelt, whatever kind of literal it was. */
static void print_default(const struct my_column *column, struct arena *arena, struct buffer *out)
{
    struct slice text = column->default_text;
    bool is_digits =
        column->default_kind == MY_DEFAULT_BITS || column->default_kind == MY_DEFAULT_HEX;

    if (is_digits) {
        text = bytes_of_digits(text, column->default_kind == MY_DEFAULT_BITS ? 1 : 4, arena);
    }
    if (column->kind == MY_BIT) {
        uint64_t number = is_digits
                              ? decode_big_endian(&(struct decoder){.rest = text}, text.length)
                              : strtoull(arena_text(arena, text), NULL, 10);

        for (int32_t bit = column->length > 1 ? (column->length - 1) % 64 : 0; bit >= 0; bit--) {
            buffer_append_byte(out, '0' + (number >> bit & 1));
        }
    } else if (is_binary(column)) {
        bytea_print(text, out);
    } else if (is_digits && column->kind <= MY_DECIMAL) {
        digits_append_padded(decode_big_endian(&(struct decoder){.rest = text}, text.length), 1,
                             out);
    } else {
        buffer_append_slice(out, text);
    }
}

static const char *default_of(const struct my_column *column, struct arena *arena)
{
    bool is_dated =
        column->kind == MY_DATE || column->kind == MY_DATETIME || column->kind == MY_TIMESTAMP;
    struct my_moment moment = my_moment_parse(column->default_text);
    struct buffer text = {0};

    if (column->default_kind == MY_DEFAULT_NONE || column->default_kind == MY_DEFAULT_EXPRESSION) {
        return NULL;
    }
    if (is_dated && !my_moment_is_on_calendar(&moment)) {
        return column->not_null ? "0000-00-00" : NULL;
    }
    print_default(column, arena, &text);

    const char *result = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return result;
}

/* Tables */

static const struct my_column *copy_column(const struct my_column *column, struct arena *arena)
{
    struct my_column *copy = arena_alloc(arena, 1, sizeof *copy);

    *copy = (struct my_column){.name = arena_string(arena, column->name),
                               .kind = column->kind,
                               .length = column->length,
                               .is_unsigned = column->is_unsigned,
                               .is_zerofill = column->is_zerofill};
    for (size_t i = 0; i < column->labels.count; i++) {
        my_names_add(&copy->labels, arena_string(arena, column->labels.items[i]), arena);
    }
    return copy;
}

static void add_column(struct debezium_table *table, const struct my_settings *settings,
                       const struct my_layout *layout, size_t index, bool has_comments)
{
    const struct my_config *config = settings->config;
    struct detail *detail = table->detail;
    struct arena *arena = &table->arena;
    const struct my_column *column = &layout->columns[index];
    const struct my_key *key = my_topic_key(layout);
    struct my_declaration declared = my_declaration_of(column, arena);
    struct debezium_column described = {
        .name = arena_string(arena, column->name),
        .type = type_of(config, column, &declared, arena),
        .is_optional = !column->not_null,
        .default_text = default_of(column, arena),
        .comment = has_comments ? arena_string(arena, column->comment) : NULL,
        .type_name = declared.type_name,
        .length = declared.length,
        .scale = declared.scale,
    };

    detail->is_hex[index] =
        is_binary(column) &&
        (described.default_text ||
         (key && my_names_find(&key->columns, column->name) < key->columns.count));
    if (detail->is_hex[index]) {
        described.type = debezium_bytes(&config->debezium);
    }
    if (my_converters_make_boolean(&settings->converters, table->id, column, arena)) {
        described.type = converted_by(debezium_plain(WEIR_DATUM_BOOLEAN), convert_positive);
    }
    debezium_table_add_column(table, described);
}

static bool choose_fields(struct debezium_table *table, const struct my_layout *layout,
                          struct error *err)
{
    struct detail *detail = table->detail;

    for (size_t i = 0; i < layout->column_count; i++) {
        struct my_field field = my_field_of(layout, i);

        if (!debezium_table_needs(table, i)) {
            continue;
        }
        if (my_field_problem(&field)) {
            error_set(err, ERROR_UNSUPPORTED, "cannot capture column \"%s.%s\"", table->id,
                      field.column->name);
            error_cause(err, "%s", my_field_problem(&field));
            error_hint(err, "Leave it out with column.exclude.list.");
            return false;
        }
        field.column = copy_column(field.column, &table->arena);
        detail->fields[i] = field;
    }
    return true;
}

struct debezium_table *my_topic_table(struct debezium_style *style,
                                      const struct my_settings *settings,
                                      const struct my_layout *layout, bool has_comments,
                                      struct error *err)
{
    struct debezium_table *table =
        debezium_table_create(style, layout->name.database, layout->name.table);
    struct detail *detail = arena_alloc(&table->arena, 1, sizeof *detail);
    const struct my_key *key = my_topic_key(layout);

    table->detail = detail;
    detail->fields = arena_alloc(&table->arena, layout->column_count, sizeof *detail->fields);
    detail->is_hex = arena_alloc(&table->arena, layout->column_count, sizeof *detail->is_hex);
    for (size_t i = 0; i < layout->column_count; i++) {
        add_column(table, settings, layout, i, has_comments);
    }
    for (size_t i = 0; key && i < key->columns.count; i++) {
        debezium_table_add_key(table, my_layout_find_column(layout, key->columns.items[i]));
    }
    if (debezium_table_complete(table, err) && choose_fields(table, layout, err)) {
        return table;
    }
    debezium_table_free(table);
    return NULL;
}

const struct my_field *my_topic_fields(const struct debezium_table *table)
{
    return ((const struct detail *)table->detail)->fields;
}

/* Debezium's snapshots drop the zeros at the end of a TIMESTAMP's fraction, and its stream not. */
static void trim_fraction(struct weir_value *value)
{
    if (memchr(value->data, '.', value->length)) {
        while (value->data[value->length - 1] == '0') {
            value->length--;
        }
        value->length -= value->data[value->length - 1] == '.';
    }
}

void my_topic_value(struct my_values *values, const struct debezium_table *table, size_t column,
                    bool is_selected, struct weir_value *value)
{
    const struct detail *detail = table->detail;
    const struct my_column *described = detail->fields[column].column;
    struct buffer *text = &values->text;

    if (value->kind != WEIR_VALUE_TEXT) {
        return;
    }
    text->length = 0;
    if (described->kind == MY_TIMESTAMP && is_selected) {
        trim_fraction(value);
    } else if (described->kind == MY_BIT && described->length <= 1) {
        *value = my_value_of(slice_of(value->length && value->data[0] ? "1" : "0"));
    } else if (described->kind == MY_BIT) {
        print_bits(my_value_slice(value), text);
    } else if (detail->is_hex[column]) {
        bytea_print(my_value_slice(value), text);
    }
    if (text->length) {
        *value = my_value_of(arena_copy(&values->arena, buffer_slice(text)));
    }
}

void my_topic_literal(const struct debezium_table *table, size_t column, const char *text,
                      struct buffer *out)
{
    const struct detail *detail = table->detail;
    enum my_kind kind = detail->fields[column].column->kind;

    if (detail->is_hex[column] && strlen(text) >= 2) {
        buffer_printf(out, "x'%.*s'", (int)strspn(text + 2, "0123456789abcdef"), text + 2);
    } else if (kind == MY_BIT) {
        buffer_printf(out, "0 + b'%.*s'", (int)strspn(text, "01"), text);
    } else if (kind <= MY_YEAR) {
        buffer_printf(out, "%.*s", (int)strspn(text, "0123456789.e+-"), text);
    } else {
        my_append_literal(text, out);
    }
}
