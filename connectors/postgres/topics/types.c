#include "postgres/topics/types.h"

#include <ctype.h>
#include <strings.h>

#include "postgres/topics/geometry.h"
#include "postgres/topics/notations.h"

enum {
    FIRST_USER_OID = 16384,
    LENGTH_WORD_BYTES = 4, /* The modifiers of variable-length types count it. */
    FULL_TIME_DIGITS = 6,
    VARIABLE_NUMERIC_LENGTH = 131089,
    UNBOUNDED = INT32_MAX,
};

enum kind {
    KIND_PLAIN,
    KIND_TEXT,
    KIND_NUMERIC,
    KIND_MONEY,
    KIND_BYTES,
    KIND_BITS,
    KIND_DATE,
    KIND_TIME,
    KIND_ZONED_TIME,
    KIND_TIMESTAMP,
    KIND_ZONED_TIMESTAMP,
    KIND_INTERVAL,
    KIND_HSTORE,
    KIND_VECTOR,
    KIND_SPARSE_VECTOR,
    KIND_SHAPE,
};

struct known_type {
    const char *name;
    enum kind kind;
    enum weir_datum_type plain;
    const char *logical;
    int32_t length; /* A time's leaves out its fraction. */
    int32_t scale;
    const char *called_default; /* Stands for a default that calls a function. NULL takes none. */
    bool is_extension;
    bool has_no_array; /* In Debezium's events. */
};

#define STRING(type_name, ...)                                                                     \
    {                                                                                              \
        .name = (type_name), .plain = WEIR_DATUM_STRING, .length = UNBOUNDED, __VA_ARGS__          \
    }
#define SIMPLE(type_name, type, digits, places)                                                    \
    {                                                                                              \
        .name = (type_name), .plain = (type), .length = (digits), .scale = (places),               \
        .called_default = "0"                                                                      \
    }
#define OTHER(type_name, its_kind, size, ...)                                                      \
    {                                                                                              \
        .name = (type_name), .kind = (its_kind), .length = (size), __VA_ARGS__                     \
    }

static const struct known_type known_types[] = {
    SIMPLE("bool", WEIR_DATUM_BOOLEAN, 1, 0),
    SIMPLE("int2", WEIR_DATUM_INT16, 5, 0),
    SIMPLE("int4", WEIR_DATUM_INT32, 10, 0),
    SIMPLE("int8", WEIR_DATUM_INT64, 19, 0),
    SIMPLE("float4", WEIR_DATUM_FLOAT32, 8, 8),
    SIMPLE("float8", WEIR_DATUM_FLOAT64, 17, 17),
    OTHER("oid", KIND_PLAIN, 10, .plain = WEIR_DATUM_INT64),
    STRING("text", .kind = KIND_TEXT, .called_default = ""),
    STRING("varchar", .kind = KIND_TEXT, .called_default = ""),
    STRING("bpchar", .kind = KIND_TEXT, .called_default = ""),
    STRING("name", .kind = KIND_TEXT, .has_no_array = true),
    OTHER("char", KIND_TEXT, 1, .plain = WEIR_DATUM_STRING),
    STRING("json", .logical = "io.debezium.data.Json", .called_default = "{}"),
    STRING("jsonb", .logical = "io.debezium.data.Json", .called_default = "{}"),
    STRING("xml", .logical = "io.debezium.data.Xml", .called_default = "", .has_no_array = true),
    STRING("uuid", .logical = "io.debezium.data.Uuid",
           .called_default = "00000000-0000-0000-0000-000000000000"),
    STRING("tsvector", .logical = "io.debezium.data.Tsvector"),
    STRING("inet", ),
    STRING("cidr", ),
    STRING("macaddr", ),
    STRING("macaddr8", ),
    STRING("int4range", ),
    STRING("int8range", ),
    STRING("numrange", ),
    STRING("daterange", ),
    STRING("tsrange", ),
    STRING("tstzrange", ),
    OTHER("numeric", KIND_NUMERIC, VARIABLE_NUMERIC_LENGTH, .called_default = "0.0"),
    OTHER("money", KIND_MONEY, UNBOUNDED, .has_no_array = true),
    OTHER("bytea", KIND_BYTES, UNBOUNDED, ),
    OTHER("bit", KIND_BITS, 1, .called_default = "0"),
    OTHER("varbit", KIND_BITS, UNBOUNDED, .called_default = "0", .has_no_array = true),
    OTHER("date", KIND_DATE, 13, .called_default = "1970-01-01"),
    OTHER("time", KIND_TIME, 8, .called_default = "00:00:00"),
    OTHER("timetz", KIND_ZONED_TIME, 14, ),
    OTHER("timestamp", KIND_TIMESTAMP, 22, .called_default = "1970-01-01"),
    OTHER("timestamptz", KIND_ZONED_TIMESTAMP, 28, .called_default = "1970-01-01"),
    OTHER("interval", KIND_INTERVAL, 49, .called_default = "00:00:00", .has_no_array = true),
    OTHER("point", KIND_SHAPE, UNBOUNDED, .has_no_array = true),
    OTHER("line", KIND_SHAPE, UNBOUNDED, ),
    OTHER("lseg", KIND_SHAPE, UNBOUNDED, ),
    OTHER("box", KIND_SHAPE, UNBOUNDED, ),
    OTHER("path", KIND_SHAPE, UNBOUNDED, ),
    OTHER("polygon", KIND_SHAPE, UNBOUNDED, ),
    OTHER("circle", KIND_SHAPE, UNBOUNDED, ),
    STRING("citext", .is_extension = true),
    STRING("isbn", .is_extension = true),
    STRING("ltree", .logical = "io.debezium.data.Ltree", .is_extension = true),
    OTHER("hstore", KIND_HSTORE, UNBOUNDED, .is_extension = true),
    OTHER("geometry", KIND_SHAPE, UNBOUNDED, .is_extension = true),
    OTHER("geography", KIND_SHAPE, UNBOUNDED, .is_extension = true),
    OTHER("vector", KIND_VECTOR, UNBOUNDED, .plain = WEIR_DATUM_FLOAT64, .is_extension = true),
    OTHER("halfvec", KIND_VECTOR, UNBOUNDED, .plain = WEIR_DATUM_FLOAT32, .is_extension = true),
    OTHER("sparsevec", KIND_SPARSE_VECTOR, UNBOUNDED, .is_extension = true),
};

static const struct known_type *find_known(const struct pg_type_facts *facts)
{
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        if (strcmp(known_types[i].name, facts->name) == 0 &&
            known_types[i].is_extension == (facts->oid >= FIRST_USER_OID)) {
            return &known_types[i];
        }
    }
    return NULL;
}

/* Types */

/* A negative scale, which is eleven bits in two's complement, counts as 0. */
static void measure(const struct known_type *known, int32_t modifier,
                    struct debezium_column *column)
{
    column->length = known->length;
    column->scale = known->scale;
    if (known->kind >= KIND_TIME && known->kind <= KIND_INTERVAL) {
        column->scale =
            (modifier & 0xffff) > FULL_TIME_DIGITS ? FULL_TIME_DIGITS : modifier & 0xffff;
        column->length += column->scale > 0 && known->kind != KIND_INTERVAL ? column->scale + 1 : 0;
    } else if (modifier >= 0 && known->kind == KIND_NUMERIC) {
        column->length = (modifier - LENGTH_WORD_BYTES) >> 16;
        column->scale =
            (modifier - LENGTH_WORD_BYTES) & 0x400 ? 0 : (modifier - LENGTH_WORD_BYTES) & 0x3ff;
    } else if (modifier >= 0 && (known->kind == KIND_TEXT || known->kind == KIND_BITS)) {
        column->length = modifier - (known->kind == KIND_TEXT ? LENGTH_WORD_BYTES : 0);
    }
}

static struct debezium_type make_known(const struct pg_types *types, const struct known_type *known,
                                       const struct debezium_column *column)
{
    const struct pg_config *own = types->config;
    const struct debezium_config *config = &own->debezium;

    switch (known->kind) {
    case KIND_NUMERIC:
        return column->length == VARIABLE_NUMERIC_LENGTH
                   ? debezium_variable_decimal(config)
                   : debezium_decimal(config, column->length, column->scale, types->arena);
    case KIND_MONEY:
        return pg_money(debezium_decimal(config, 0, (int32_t)own->money_digits, types->arena),
                        types->arena);
    case KIND_BYTES:
        return debezium_bytes(config);
    case KIND_BITS:
        return debezium_bits(column->length, false, types->arena);
    case KIND_DATE:
        return debezium_date(config);
    case KIND_TIME:
        return debezium_time(config, column->scale);
    case KIND_ZONED_TIME:
        return debezium_zoned_time(config, column->scale);
    case KIND_TIMESTAMP:
        return debezium_timestamp(config, column->scale);
    case KIND_ZONED_TIMESTAMP:
        return debezium_zoned_timestamp(config, column->scale);
    case KIND_INTERVAL:
        return debezium_interval(config, column->scale, strcmp(own->interval_mode, "string") == 0);
    case KIND_HSTORE:
        return pg_hstore(strcmp(own->hstore_mode, "map") == 0);
    case KIND_VECTOR:
        return debezium_vector(known->plain);
    case KIND_SPARSE_VECTOR:
        return pg_sparse_vector();
    case KIND_SHAPE:
        return pg_shape_type(known->name);
    default:
        return known->logical ? debezium_logical(known->plain, known->logical)
                              : debezium_plain(known->plain);
    }
}

static struct debezium_type make_enum(const struct pg_type_facts *facts, struct arena *arena)
{
    struct buffer allowed = {0};

    for (const char *const *label = facts->labels; *label; label++) {
        buffer_printf(&allowed, "%s%s", label == facts->labels ? "" : ",", *label);
    }
    struct debezium_type type =
        debezium_enum("io.debezium.data.Enum", arena_text(arena, buffer_slice(&allowed)), arena);

    type.detail = facts->labels;
    buffer_free(&allowed);
    return type;
}

bool pg_type_lacks_label(const struct debezium_type *type, struct slice label)
{
    const char *const *labels = type->is_text ? type->detail : NULL;

    while (labels && *labels && !slice_equal(slice_of(*labels), label)) {
        labels++;
    }
    return labels && !*labels;
}

static struct debezium_type make_unknown(const struct pg_types *types)
{
    return types->config->includes_unknown_types ? debezium_raw_bytes(&types->config->debezium)
                                                 : (struct debezium_type){0};
}

/* A type that has been dropped was most likely an enum, and its text is better than nothing. */
static void resolve_scalar(const struct pg_types *types, const struct pg_type_facts *facts,
                           int32_t modifier, struct debezium_column *column)
{
    const struct known_type *known = facts ? find_known(facts) : NULL;

    if (known) {
        measure(known, modifier, column);
        column->type = make_known(types, known, column);
        column->type.is_text = known->kind == KIND_TEXT;
    } else if (facts) {
        column->type = facts->labels ? make_enum(facts, types->arena) : make_unknown(types);
    } else {
        column->type = debezium_plain(WEIR_DATUM_STRING);
        column->type.is_text = true;
    }
}

static void resolve_array(const struct pg_types *types, const struct pg_type_facts *array,
                          int32_t modifier, struct debezium_column *column)
{
    const struct pg_type_facts *element = pg_types_base(types, array->element, &modifier);
    const struct known_type *known = element ? find_known(element) : NULL;

    resolve_scalar(types, element, modifier, column);
    if (!column->type.convert || (known && known->has_no_array)) {
        column->type = (struct debezium_type){0};
        return;
    }
    /* Debezium's schema has no room for a null among enum labels. */
    column->type.schema.optional = !(element && element->labels);
    column->type = pg_array(column->type, array->delimiter, types->arena);
}

/* Defaults */

static bool calls_function(const char *sql)
{
    static const char *const clocks[] = {"CURRENT_TIMESTAMP", "CURRENT_TIME", "CURRENT_DATE",
                                         "LOCALTIME", "LOCALTIMESTAMP"};
    const char *name = sql + (sql[0] == '(');
    const char *end = name;

    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (strcasecmp(sql, clocks[i]) == 0) {
            return true;
        }
    }
    while (isalnum((uint8_t)*end) || *end == '_' || *end == '.') {
        end++;
    }
    return end > name && *end == '(';
}

/* The first quoted text, or the whole if there is none. */
static const char *literal_in(const char *sql, struct arena *arena)
{
    const char *next = strchr(sql, '\'');

    if (!next) {
        return slice_starts_with(slice_of(sql), slice_of("NULL::")) ? NULL : sql;
    }
    char *literal = arena_alloc(arena, strlen(next), 1);

    for (char *end = literal; *++next && (*next != '\'' || *++next == '\'');) {
        *end++ = *next;
    }
    return literal;
}

static const char *default_of(const struct pg_type_facts *facts, const char *sql,
                              struct arena *arena)
{
    const struct known_type *known = find_known(facts);

    if (facts->labels) {
        return sql[0] == '\'' ? literal_in(sql, arena) : NULL;
    }
    if (!known || !known->called_default) {
        return NULL;
    }
    return calls_function(sql) ? known->called_default : literal_in(sql, arena);
}

static const char *jdbc_name(const char *name, const char *default_sql)
{
    static const char *const serials[][2] = {
        {"int2", "smallserial"}, {"int4", "serial"}, {"int8", "bigserial"}};

    for (size_t i = 0; i < COUNT_OF(serials); i++) {
        if (strcmp(name, serials[i][0]) == 0 && default_sql && strstr(default_sql, "nextval(")) {
            return serials[i][1];
        }
    }
    return name;
}

void pg_types_apply(const struct pg_types *types, uint32_t oid, int32_t modifier,
                    const char *default_sql, struct debezium_column *column)
{
    const struct pg_type_facts *declared = pg_types_find(types, oid);
    const struct pg_type_facts *base = pg_types_base(types, oid, &modifier);

    column->type_name = declared ? jdbc_name(declared->name, default_sql) : "unknown";
    column->length = UNBOUNDED;
    if (base && base->element) {
        resolve_array(types, base, modifier, column);
    } else {
        resolve_scalar(types, base, modifier, column);
    }
    if (declared && default_sql && column->type.convert) {
        column->default_text = default_of(declared, default_sql, types->arena);
    }
}
