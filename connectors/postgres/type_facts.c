#include "postgres/type_facts.h"

#include <inttypes.h>
#include <jansson.h>

/* Some types, such as point and int2vector, have elements without being written as arrays. */
static const char types_statement[] =
    "WITH RECURSIVE used (oid) AS (SELECT unnest($1::oid[])"
    " UNION SELECT unnest(ARRAY[typelem, typbasetype]) FROM used JOIN pg_type USING (oid))"
    " SELECT t.oid, t.typname, CASE WHEN t.oid < 16384 THEN format_type(t.oid, NULL) ELSE "
    "t.typname END,"
    " t.typbasetype, t.typtypmod,"
    " (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid), t.typdelim,"
    " CASE WHEN t.typtype = 'e' THEN to_json(ARRAY(SELECT enumlabel FROM pg_enum"
    "  WHERE enumtypid = t.oid ORDER BY enumsortorder)) END"
    " FROM used JOIN pg_type t USING (oid)";

enum type_field {
    TYPE_OID,
    TYPE_NAME,
    TYPE_SQL_NAME,
    TYPE_BASE,
    TYPE_MODIFIER,
    TYPE_ELEMENT,
    TYPE_DELIMITER,
    TYPE_LABELS
};

static const char *const *read_labels(const char *text, struct arena *arena)
{
    json_t *array = json_loads(text, 0, NULL);
    const char **labels =
        array ? arena_alloc(arena, json_array_size(array) + 1, sizeof *labels) : NULL;

    for (size_t i = 0; labels && i < json_array_size(array); i++) {
        labels[i] = arena_string(arena, json_string_value(json_array_get(array, i)));
    }
    json_decref(array);
    return labels;
}

static bool ask(struct pg_link *link, const uint32_t *oids, size_t count, struct error *err)
{
    struct buffer array = {0};

    buffer_append_byte(&array, '{');
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&array, "%s%" PRIu32, i ? "," : "", oids[i]);
    }
    buffer_append_byte(&array, '}');

    bool was_answered =
        pg_link_run_prepared(link, types_statement, PG_PARAMETERS(buffer_text(&array)), err);

    buffer_free(&array);
    return was_answered;
}

bool pg_types_read(struct pg_link *link, const uint32_t *oids, size_t oid_count,
                   struct arena *arena, struct pg_types *out, struct error *err)
{
    if (!ask(link, oids, oid_count, err)) {
        return false;
    }
    size_t count = (size_t)pg_link_rows(link);
    struct pg_type_facts *items = arena_alloc(arena, count, sizeof *items);

    for (int row = 0; row < pg_link_rows(link); row++) {
        items[row] = (struct pg_type_facts){
            .oid = (uint32_t)pg_link_number(link, row, TYPE_OID),
            .name = arena_string(arena, pg_link_text(link, row, TYPE_NAME)),
            .sql_name = arena_string(arena, pg_link_text(link, row, TYPE_SQL_NAME)),
            .base = (uint32_t)pg_link_number(link, row, TYPE_BASE),
            .modifier = (int32_t)pg_link_number(link, row, TYPE_MODIFIER),
            .element = (uint32_t)pg_link_number(link, row, TYPE_ELEMENT),
            .delimiter = pg_link_text(link, row, TYPE_DELIMITER)[0],
            .labels = read_labels(pg_link_text(link, row, TYPE_LABELS), arena),
        };
    }
    *out = (struct pg_types){link->settings->config, arena, items, count};
    return true;
}

const struct pg_type_facts *pg_types_find(const struct pg_types *types, uint32_t oid)
{
    for (size_t i = 0; i < types->count; i++) {
        if (types->items[i].oid == oid) {
            return &types->items[i];
        }
    }
    return NULL;
}

const struct pg_type_facts *pg_types_base(const struct pg_types *types, uint32_t oid,
                                          int32_t *modifier)
{
    const struct pg_type_facts *facts = pg_types_find(types, oid);

    while (facts && facts->base) {
        *modifier = *modifier >= 0 ? *modifier : facts->modifier;
        facts = pg_types_find(types, facts->base);
    }
    return facts;
}
