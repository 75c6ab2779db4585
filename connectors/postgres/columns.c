#include "postgres/columns.h"

#include <inttypes.h>
#include <strings.h>

#include "postgres/type_facts.h"

/*
 * The fields of enum collation_field. ICU's locale has had several names, so rows are read
 * as JSON, where a column that this version lacks is NULL.
 */
static const char default_collation_statement[] =
    "SELECT 'default', coalesce(d ->> 'datlocprovider', 'c'), d ->> 'datcollate',"
    " d ->> 'datctype', coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datcollate'),"
    " true, CASE WHEN d ->> 'daticurules' IS NULL THEN coalesce((SELECT"
    "  max(pg_collation_actual_version(oid)) FROM pg_collation WHERE collprovider = 'd' OR"
    "  collprovider = 'c' AND collcollate = replace(d ->> 'datcollate', 'UTF-8', 'utf8')"
    "  AND coalesce(d ->> 'datlocprovider', 'c') = 'c'), d ->> 'datcollversion') END,"
    " current_database()"
    " FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database()";

enum collation_field {
    COLLATION_NAME,
    COLLATION_PROVIDER,
    COLLATION_ORDER,
    COLLATION_CTYPE,
    COLLATION_LOCALE,
    COLLATION_DETERMINISTIC,
    COLLATION_VERSION, /* Of the library. NULL if it does not say, or if rules change the order. */
    COLLATION_FIELD_COUNT,
};

#define PLACE_IN_INDEX(flag)                                                                       \
    "(SELECT array_position((indkey::int2[])[0:indnkeyatts - 1], a.attnum) FROM pg_index"          \
    " WHERE indrelid = a.attrelid AND indisvalid AND " flag ")"

static const char columns_statement[] =
    "SELECT l.collname, l.collprovider, l.collcollate, l.collctype,"
    " coalesce(to_jsonb(l) ->> 'colllocale', to_jsonb(l) ->> 'colliculocale', l.collcollate),"
    " l.collisdeterministic, CASE WHEN l.collprovider <> 'd' AND to_jsonb(l) ->> 'collicurules'"
    " IS NULL THEN pg_collation_actual_version(l.oid) END,"
    " a.attname, quote_ident(a.attname), a.atttypid, a.atttypmod,"
    " a.attnotnull, a.attgenerated <> '', has_column_privilege(a.attrelid, a.attnum, 'SELECT'),"
    " " PLACE_IN_INDEX("indisprimary") ", " PLACE_IN_INDEX(
        "indisreplident") " FROM pg_attribute a LEFT JOIN pg_collation l ON l.oid = a.attcollation"
                          " WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY "
                          "a.attnum";

enum column_field {
    COLUMN_NAME = COLLATION_FIELD_COUNT,
    COLUMN_QUOTED_NAME,
    COLUMN_TYPE,
    COLUMN_MODIFIER,
    COLUMN_NOT_NULL,
    COLUMN_GENERATED,
    COLUMN_READABLE,
    COLUMN_PRIMARY_KEY_PLACE,
    COLUMN_IDENTITY_INDEX_PLACE,
};

static const struct {
    uint32_t oid;
    enum weir_type_id id;
} built_in_types[] = {
    {16, WEIR_TYPE_BOOLEAN},       {17, WEIR_TYPE_BYTEA},      {19, WEIR_TYPE_TEXT /* name */},
    {20, WEIR_TYPE_BIGINT},        {21, WEIR_TYPE_SMALLINT},   {23, WEIR_TYPE_INTEGER},
    {25, WEIR_TYPE_TEXT},          {114, WEIR_TYPE_JSON},      {700, WEIR_TYPE_REAL},
    {701, WEIR_TYPE_DOUBLE},       {1042, WEIR_TYPE_CHAR},     {1043, WEIR_TYPE_VARCHAR},
    {1082, WEIR_TYPE_DATE},        {1083, WEIR_TYPE_TIME},     {1114, WEIR_TYPE_TIMESTAMP},
    {1184, WEIR_TYPE_TIMESTAMPTZ}, {1186, WEIR_TYPE_INTERVAL}, {1266, WEIR_TYPE_TIMETZ},
    {1700, WEIR_TYPE_NUMERIC},     {2950, WEIR_TYPE_UUID},     {3802, WEIR_TYPE_JSONB},
};

enum {
    LENGTH_WORD_BYTES = 4, /* The modifiers of variable-length types count it. */
    INTERVAL_FULL_PRECISION = 0xffff,
};

static bool is_one_of(const char *text, const char *first, const char *second)
{
    return strcasecmp(text, first) == 0 || strcasecmp(text, second) == 0;
}

static bool encoding_is(const struct pg_link *link, const char *name)
{
    const char *encoding = PQparameterStatus(link->connection, "server_encoding");

    return encoding && strcasecmp(encoding, name) == 0;
}

/* Weir holds UTF-8, so a server's byte order is Weir's only if it is by code point. */
static bool encoding_keeps_order(const struct pg_link *link)
{
    return encoding_is(link, "UTF8") || encoding_is(link, "LATIN1") ||
           encoding_is(link, "SQL_ASCII");
}

static const struct weir_collation *read_collation(const struct pg_link *link, int row,
                                                   struct arena *arena)
{
    struct weir_collation *collation = arena_alloc(arena, 1, sizeof *collation);
    char provider = pg_link_text(link, row, COLLATION_PROVIDER)[0];
    const char *order = pg_link_text(link, row, COLLATION_ORDER);
    const char *locale =
        pg_link_text(link, row, provider == 'c' ? COLLATION_CTYPE : COLLATION_LOCALE);
    bool is_code_point_order =
        provider == 'b' || (provider == 'c' && (is_one_of(order, "C", "POSIX") ||
                                                is_one_of(order, "C.UTF-8", "C.utf8")));

    *collation = (struct weir_collation){
        .name = arena_string(arena, pg_link_text(link, row, COLLATION_NAME)),
        .locale = arena_string(arena, locale),
        .sorts_by_bytes = is_code_point_order && encoding_keeps_order(link),
        .deterministic = pg_link_flag(link, row, COLLATION_DETERMINISTIC),
        .case_rule = is_one_of(locale, "C", "POSIX") ? WEIR_CASE_ASCII : WEIR_CASE_SIMPLE,
    };
    if (provider == 'i') {
        collation->case_rule = WEIR_CASE_ICU;
    } else if (provider == 'b' && strcmp(locale, "PG_UNICODE_FAST") == 0) {
        collation->case_rule = WEIR_CASE_ICU; /* Unicode's full mapping is ICU's root locale. */
        collation->locale = "und";
    }
    const char *version = pg_link_text(link, row, COLLATION_VERSION);

    if (!is_code_point_order && version[0] && encoding_is(link, "UTF8")) {
        collation->locale =
            arena_printf(arena, "%s %s:%s:%s", collation->locale, provider == 'i' ? "icu" : "libc",
                         version, provider == 'i' ? locale : order);
    }
    return collation;
}

static void apply_modifier(struct weir_type *type, int32_t modifier)
{
    type->has_modifier = modifier >= 0;
    if (!type->has_modifier) {
        return;
    }
    switch (type->id) {
    case WEIR_TYPE_NUMERIC:
        modifier -= LENGTH_WORD_BYTES;
        type->precision = modifier >> 16;
        /* The scale is eleven bits, in two's complement. */
        type->scale = (modifier & 0x3ff) - (modifier & 0x400);
        break;
    case WEIR_TYPE_VARCHAR:
    case WEIR_TYPE_CHAR:
        type->precision = modifier - LENGTH_WORD_BYTES;
        break;
    case WEIR_TYPE_INTERVAL:
        type->has_modifier = (modifier & 0xffff) != INTERVAL_FULL_PRECISION;
        type->precision = type->has_modifier ? modifier & 0xffff : 0;
        break;
    default:
        type->precision = modifier;
    }
}

static struct weir_type *built_in_type(uint32_t oid, int32_t modifier,
                                       const struct weir_collation *collation, struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(built_in_types); i++) {
        if (built_in_types[i].oid == oid) {
            struct weir_type *type = arena_alloc(arena, 1, sizeof *type);

            type->id = built_in_types[i].id;
            type->collation = collation;
            apply_modifier(type, modifier);
            return type;
        }
    }
    return NULL;
}

/* An array inside an array is carried as text. */
static const struct weir_type *resolve_type(const struct pg_types *types, uint32_t oid,
                                            int32_t modifier, bool is_element,
                                            const struct weir_collation *collation)
{
    const struct pg_type_facts *facts = pg_types_base(types, oid, &modifier);
    struct weir_type *type = built_in_type(facts->oid, modifier, collation, types->arena);

    if (type) {
        return type;
    }
    type = arena_alloc(types->arena, 1, sizeof *type);
    if (facts->element && !is_element) {
        type->id = WEIR_TYPE_ARRAY;
        type->element = resolve_type(types, facts->element, modifier, true, collation);
        type->delimiter = facts->delimiter;
        return type;
    }
    type->id = facts->labels ? WEIR_TYPE_ENUM : WEIR_TYPE_OTHER;
    type->name = facts->sql_name;
    type->labels = facts->labels;
    while (facts->labels && facts->labels[type->label_count]) {
        type->label_count++;
    }
    return type;
}

static bool read_types(struct pg_link *link, const struct pg_columns *columns, struct arena *arena,
                       struct pg_types *out, struct error *err)
{
    uint32_t *oids = arena_alloc(arena, columns->count, sizeof *oids);

    for (size_t i = 0; i < columns->count; i++) {
        oids[i] = columns->items[i].type_oid;
    }
    return pg_types_read(link, oids, columns->count, arena, out, err);
}

static struct pg_column read_column(const struct pg_link *link, int row, struct arena *arena)
{
    return (struct pg_column){
        .name = arena_string(arena, pg_link_text(link, row, COLUMN_NAME)),
        .quoted_name = arena_string(arena, pg_link_text(link, row, COLUMN_QUOTED_NAME)),
        .type_oid = (uint32_t)pg_link_number(link, row, COLUMN_TYPE),
        .modifier = (int32_t)pg_link_number(link, row, COLUMN_MODIFIER),
        .not_null = pg_link_flag(link, row, COLUMN_NOT_NULL),
        .is_generated = pg_link_flag(link, row, COLUMN_GENERATED),
        .is_readable = pg_link_flag(link, row, COLUMN_READABLE),
        .primary_key_place = (size_t)pg_link_number(link, row, COLUMN_PRIMARY_KEY_PLACE),
        .identity_index_place = (size_t)pg_link_number(link, row, COLUMN_IDENTITY_INDEX_PLACE),
    };
}

bool pg_columns_read(struct pg_link *link, uint32_t table, struct arena *arena,
                     struct pg_columns *out, struct error *err)
{
    const char *oid = arena_printf(arena, "%" PRIu32, table);

    if (!pg_link_run(link, default_collation_statement, NULL, err)) {
        return false;
    }
    out->default_collation = read_collation(link, 0, arena);
    out->database = arena_string(arena, pg_link_text(link, 0, COLLATION_FIELD_COUNT));
    if (!pg_link_run_prepared(link, columns_statement, PG_PARAMETERS(oid), err)) {
        return false;
    }
    out->count = (size_t)pg_link_rows(link);
    out->items = arena_alloc(arena, out->count, sizeof *out->items);

    const struct weir_collation **collations = arena_alloc(arena, out->count, sizeof *collations);

    for (int row = 0; row < pg_link_rows(link); row++) {
        char provider = pg_link_text(link, row, COLLATION_PROVIDER)[0];

        out->items[row] = read_column(link, row, arena);
        if (provider) {
            collations[row] =
                provider == 'd' ? out->default_collation : read_collation(link, row, arena);
        }
    }
    struct pg_types types;

    if (!read_types(link, out, arena, &types, err)) {
        return false;
    }
    for (size_t i = 0; i < out->count; i++) {
        struct pg_column *column = &out->items[i];

        column->type =
            resolve_type(&types, column->type_oid, column->modifier, false, collations[i]);
    }
    return true;
}
