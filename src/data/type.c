#include "data/type.h"

#include <assert.h>

#include "data/folding.h"
#include "data/ksql_type.h"

#define SIMPLE(type_id) [type_id] = {.id = (type_id)}

static const struct type simple_types[TYPE_ID_COUNT] = {
    SIMPLE(TYPE_UNKNOWN),     SIMPLE(TYPE_BOOLEAN),  SIMPLE(TYPE_SMALLINT), SIMPLE(TYPE_INTEGER),
    SIMPLE(TYPE_BIGINT),      SIMPLE(TYPE_REAL),     SIMPLE(TYPE_DOUBLE),   SIMPLE(TYPE_NUMERIC),
    SIMPLE(TYPE_TEXT),        SIMPLE(TYPE_VARCHAR),  SIMPLE(TYPE_CHAR),     SIMPLE(TYPE_BYTEA),
    SIMPLE(TYPE_DATE),        SIMPLE(TYPE_TIME),     SIMPLE(TYPE_TIMETZ),   SIMPLE(TYPE_TIMESTAMP),
    SIMPLE(TYPE_TIMESTAMPTZ), SIMPLE(TYPE_INTERVAL), SIMPLE(TYPE_UUID),     SIMPLE(TYPE_JSON),
    SIMPLE(TYPE_JSONB),
};

static const char *const base_names[TYPE_ID_COUNT] = {
    [TYPE_UNKNOWN] = "unknown",
    [TYPE_BOOLEAN] = "boolean",
    [TYPE_SMALLINT] = "smallint",
    [TYPE_INTEGER] = "integer",
    [TYPE_BIGINT] = "bigint",
    [TYPE_REAL] = "real",
    [TYPE_DOUBLE] = "double precision",
    [TYPE_NUMERIC] = "numeric",
    [TYPE_TEXT] = "text",
    [TYPE_VARCHAR] = "character varying",
    [TYPE_CHAR] = "character",
    [TYPE_BYTEA] = "bytea",
    [TYPE_DATE] = "date",
    [TYPE_TIME] = "time without time zone",
    [TYPE_TIMETZ] = "time with time zone",
    [TYPE_TIMESTAMP] = "timestamp without time zone",
    [TYPE_TIMESTAMPTZ] = "timestamp with time zone",
    [TYPE_INTERVAL] = "interval",
    [TYPE_UUID] = "uuid",
    [TYPE_JSON] = "json",
    [TYPE_JSONB] = "jsonb",
    [TYPE_ENUM] = "enum",
    [TYPE_ARRAY] = "array",
    [TYPE_OTHER] = "other",
    [TYPE_STRUCT] = "struct",
    [TYPE_MAP] = "map",
};

/* Carried types whose values are equal exactly when PostgreSQL prints them alike. */
static const char *const canonical_types[] = {
    "bit",     "bit varying", "varbit",   "cidr",   "inet",      "macaddr",   "macaddr8",
    "money",   "name",        "oid",      "pg_lsn", "int4range", "int8range", "daterange",
    "tsrange", "tstzrange",   "tsvector", "ltree",  "hstore",
};

const struct type *type_simple(enum type_id id)
{
    assert(id < TYPE_ID_COUNT && simple_types[id].id == id);
    return &simple_types[id];
}

const char *type_base_name(const struct type *type)
{
    bool is_named = type->id == TYPE_ENUM || type->id == TYPE_OTHER || type->id == TYPE_STRUCT;

    return is_named && type->name ? type->name : base_names[type->id];
}

const char *type_name(const struct type *type, struct arena *arena)
{
    const char *base = type_base_name(type);

    if (type->id == TYPE_ARRAY) {
        return arena_printf(arena, "%s[]", type_name(type->element, arena));
    }
    if ((type->id == TYPE_STRUCT && !type_is_record(type)) || type->id == TYPE_MAP) {
        return ksql_type_name(type, arena);
    }
    if (!type->has_modifier) {
        return type->id == TYPE_CHAR ? "bpchar" : base;
    }
    switch (type->id) {
    case TYPE_NUMERIC:
        return arena_printf(arena, "numeric(%d,%d)", type->precision, type->scale);
    case TYPE_VARCHAR:
    case TYPE_CHAR:
    case TYPE_INTERVAL:
        return arena_printf(arena, "%s(%d)", base, type->precision);
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ: {
        int first_word = (int)strcspn(base, " ");

        return arena_printf(arena, "%.*s(%d)%s", first_word, base, type->precision,
                            base + first_word);
    }
    default:
        return base;
    }
}

bool type_is_carried(const struct type *type, const char *name)
{
    if (type->id != TYPE_OTHER || !type->name) {
        return false;
    }
    const char *dot = strrchr(type->name, '.');
    const char *own = dot ? dot + 1 : type->name;

    return slice_equal((struct slice){own, strcspn(own, "(")}, slice_of(name));
}

static bool has_canonical_text(const struct type *type)
{
    for (size_t i = 0; i < COUNT_OF(canonical_types); i++) {
        if (type_is_carried(type, canonical_types[i])) {
            return true;
        }
    }
    return false;
}

static bool holds_for_fields(const struct type *type, bool (*test)(const struct type *type))
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (!test(type->fields[i].type)) {
            return false;
        }
    }
    return true;
}

bool type_has_equality(const struct type *type)
{
    switch (type->id) {
    case TYPE_JSON:
        return false;
    case TYPE_STRUCT:
        return !type_is_record(type) || holds_for_fields(type, type_has_equality);
    case TYPE_OTHER:
        return has_canonical_text(type) || folding_of(type->collation);
    case TYPE_ARRAY:
        return type_has_equality(type->element);
    default:
        return !type_is_string(type) || !type->collation || type->collation->deterministic ||
               folding_of(type->collation);
    }
}

bool type_has_order(const struct type *type)
{
    if (type->id == TYPE_ARRAY) {
        return type_has_order(type->element);
    }
    if (type->id == TYPE_STRUCT) {
        return holds_for_fields(type, type_has_order);
    }
    if (type->collation && !type->collation->sorts_by_bytes && !type->collation->orders_keys) {
        return false;
    }
    if (type->id == TYPE_JSONB) {
        return type->collation != NULL; /* Its strings sort in the database's default. */
    }
    return type->id != TYPE_OTHER && type->id != TYPE_MAP && type_has_equality(type);
}

bool type_equal_means_identical(const struct type *type)
{
    if (folding_of(type->collation)) {
        return false;
    }
    switch (type->id) {
    case TYPE_REAL:
    case TYPE_DOUBLE:
    case TYPE_INTERVAL:
    case TYPE_JSONB:
    case TYPE_MAP:
        return false;
    case TYPE_STRUCT:
        return holds_for_fields(type, type_equal_means_identical);
    case TYPE_NUMERIC:
    case TYPE_CHAR:
        /* The modifier fixes the scale or the padding. */
        return type->has_modifier && type_has_equality(type);
    case TYPE_ARRAY:
        return type_equal_means_identical(type->element);
    default:
        return type_has_equality(type);
    }
}

static bool names_equal(const char *left, const char *right)
{
    return strcmp(left ? left : "", right ? right : "") == 0;
}

bool collation_identical(const struct collation *left, const struct collation *right)
{
    static const struct collation c = {
        .name = "C", .locale = "C", .sorts_by_bytes = true, .deterministic = true};

    left = left ? left : &c;
    right = right ? right : &c;
    return names_equal(left->name, right->name) && left->sorts_by_bytes == right->sorts_by_bytes &&
           left->orders_keys == right->orders_keys && names_equal(left->order, right->order) &&
           left->deterministic == right->deterministic && left->case_rule == right->case_rule &&
           (left->case_rule != CASE_ICU || names_equal(left->locale, right->locale));
}

static bool labels_equal(const struct type *left, const struct type *right)
{
    if (left->label_count != right->label_count) {
        return false;
    }
    for (size_t i = 0; i < left->label_count; i++) {
        if (strcmp(left->labels[i], right->labels[i]) != 0) {
            return false;
        }
    }
    return true;
}

static bool fields_identical(const struct type *left, const struct type *right)
{
    if (left->field_count != right->field_count) {
        return false;
    }
    for (size_t i = 0; i < left->field_count; i++) {
        if (strcmp(left->fields[i].name, right->fields[i].name) != 0 ||
            !type_identical(left->fields[i].type, right->fields[i].type)) {
            return false;
        }
    }
    return true;
}

bool type_identical(const struct type *left, const struct type *right)
{
    if (left == right || left->id != right->id) {
        return left == right;
    }
    if (left->id == TYPE_ARRAY) {
        return type_identical(left->element, right->element);
    }
    if (left->id == TYPE_MAP) {
        return type_identical(left->key, right->key) &&
               type_identical(left->element, right->element);
    }
    if (left->id == TYPE_STRUCT) {
        return fields_identical(left, right);
    }
    if (left->has_modifier != right->has_modifier) {
        return false;
    }
    if (left->has_modifier &&
        (left->precision != right->precision || left->scale != right->scale)) {
        return false;
    }
    if (left->id == TYPE_OTHER && left->collation != right->collation) {
        return false;
    }
    if (type_is_string(left) || left->id == TYPE_JSONB) {
        return collation_identical(left->collation, right->collation);
    }
    return names_equal(type_base_name(left), type_base_name(right)) && labels_equal(left, right);
}

size_t type_label_position(const struct type *type, struct slice label)
{
    size_t position = 0;

    while (position < type->label_count && !slice_equal(slice_of(type->labels[position]), label)) {
        position++;
    }
    return position;
}
