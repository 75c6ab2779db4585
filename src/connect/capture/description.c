#include "connect/capture/description.h"

#include <assert.h>

static const enum type_id type_ids[] = {
    [WEIR_TYPE_BOOLEAN] = TYPE_BOOLEAN,     [WEIR_TYPE_SMALLINT] = TYPE_SMALLINT,
    [WEIR_TYPE_INTEGER] = TYPE_INTEGER,     [WEIR_TYPE_BIGINT] = TYPE_BIGINT,
    [WEIR_TYPE_REAL] = TYPE_REAL,           [WEIR_TYPE_DOUBLE] = TYPE_DOUBLE,
    [WEIR_TYPE_NUMERIC] = TYPE_NUMERIC,     [WEIR_TYPE_TEXT] = TYPE_TEXT,
    [WEIR_TYPE_VARCHAR] = TYPE_VARCHAR,     [WEIR_TYPE_CHAR] = TYPE_CHAR,
    [WEIR_TYPE_BYTEA] = TYPE_BYTEA,         [WEIR_TYPE_DATE] = TYPE_DATE,
    [WEIR_TYPE_TIME] = TYPE_TIME,           [WEIR_TYPE_TIMETZ] = TYPE_TIMETZ,
    [WEIR_TYPE_TIMESTAMP] = TYPE_TIMESTAMP, [WEIR_TYPE_TIMESTAMPTZ] = TYPE_TIMESTAMPTZ,
    [WEIR_TYPE_INTERVAL] = TYPE_INTERVAL,   [WEIR_TYPE_UUID] = TYPE_UUID,
    [WEIR_TYPE_JSON] = TYPE_JSON,           [WEIR_TYPE_JSONB] = TYPE_JSONB,
    [WEIR_TYPE_ENUM] = TYPE_ENUM,           [WEIR_TYPE_ARRAY] = TYPE_ARRAY,
    [WEIR_TYPE_OTHER] = TYPE_OTHER,
};

static const enum case_rule case_rules[] = {
    [WEIR_CASE_ASCII] = CASE_ASCII,
    [WEIR_CASE_SIMPLE] = CASE_SIMPLE,
    [WEIR_CASE_ICU] = CASE_ICU,
};

static const struct collation *convert_collation(const struct weir_collation *given,
                                                 struct arena *arena)
{
    if (!given) {
        return NULL;
    }
    assert((size_t)given->case_rule < COUNT_OF(case_rules));

    struct collation *collation = arena_alloc(arena, 1, sizeof *collation);
    const char *libc = given->locale ? strstr(given->locale, " libc:") : NULL;
    const char *order = libc || !given->locale ? libc : strstr(given->locale, " icu:");

    *collation = (struct collation){
        .name = arena_string(arena, given->name),
        .locale = order ? arena_text(arena,
                                     (struct slice){given->locale, (size_t)(order - given->locale)})
                        : arena_string(arena, given->locale),
        .order = order ? arena_string(arena, order + 1) : NULL,
        .sorts_by_bytes = given->sorts_by_bytes,
        .deterministic = given->deterministic,
        .case_rule = case_rules[given->case_rule],
    };
    return collation;
}

static const struct type *convert_type(const struct weir_type *given, struct arena *arena)
{
    assert(given->id >= WEIR_TYPE_BOOLEAN && (size_t)given->id < COUNT_OF(type_ids));

    struct type *type = arena_alloc(arena, 1, sizeof *type);
    const char **labels = NULL;

    for (size_t i = 0; i < given->label_count; i++) {
        labels = arena_extend(arena, labels, i, sizeof *labels);
        labels[i] = arena_string(arena, given->labels[i]);
    }
    *type = (struct type){
        .id = type_ids[given->id],
        .has_modifier = given->has_modifier,
        .precision = given->precision,
        .scale = given->scale,
        .name = arena_string(arena, given->name),
        .element = given->element ? convert_type(given->element, arena) : NULL,
        .delimiter = given->delimiter,
        .labels = labels,
        .label_count = given->label_count,
        .collation = convert_collation(given->collation, arena),
    };
    return type;
}

static struct column_list copy_positions(const size_t *positions, size_t count, struct arena *arena)
{
    size_t *copy = arena_alloc(arena, count, sizeof *copy);

    for (size_t i = 0; i < count; i++) {
        copy[i] = positions[i];
    }
    return (struct column_list){copy, count};
}

const struct table_schema *description_to_schema(const struct weir_table *table,
                                                 struct arena *arena)
{
    struct table_schema *schema = arena_alloc(arena, 1, sizeof *schema);
    struct column *columns = arena_alloc(arena, table->column_count, sizeof *columns);

    for (size_t i = 0; i < table->column_count; i++) {
        const struct weir_column *given = &table->columns[i];

        columns[i] = (struct column){
            .name = arena_string(arena, given->name),
            .type = convert_type(given->type, arena),
            .not_null = given->not_null,
            .unavailable = arena_string(arena, given->unavailable),
        };
    }
    *schema = (struct table_schema){
        .database = arena_string(arena, table->name.database),
        .schema = arena_string(arena, table->name.schema),
        .name = arena_string(arena, table->name.name),
        .columns = columns,
        .column_count = table->column_count,
        .identity = copy_positions(table->identity, table->identity_count, arena),
        .primary_key = copy_positions(table->primary_key, table->primary_key_count, arena),
        .collation = convert_collation(table->collation, arena),
    };
    return schema;
}

/* It is for types that have no labels and no collation. */
static const struct weir_type *export_type(const struct type *type, struct arena *arena)
{
    struct weir_type *exported = arena_alloc(arena, 1, sizeof *exported);

    assert(!type->label_count && !type->collation);
    *exported =
        (struct weir_type){.id = WEIR_TYPE_BOOLEAN,
                           .has_modifier = type->has_modifier,
                           .precision = type->precision,
                           .scale = type->scale,
                           .name = type->name,
                           .element = type->element ? export_type(type->element, arena) : NULL,
                           .delimiter = type->delimiter};
    while (exported->id < WEIR_TYPE_OTHER && type_ids[exported->id] != type->id) {
        exported->id++;
    }
    return exported;
}

const struct weir_table *description_of_schema(const struct table_schema *schema,
                                               struct arena *arena)
{
    struct weir_table *table = arena_alloc(arena, 1, sizeof *table);
    struct weir_column *columns = arena_alloc(arena, schema->column_count, sizeof *columns);

    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];

        columns[i] = (struct weir_column){column->name, export_type(column->type, arena),
                                          column->not_null, column->unavailable};
    }
    *table = (struct weir_table){.name = {schema->database, schema->schema, schema->name},
                                 .columns = columns,
                                 .column_count = schema->column_count,
                                 .identity = schema->identity.columns,
                                 .identity_count = schema->identity.count,
                                 .primary_key = schema->primary_key.columns,
                                 .primary_key_count = schema->primary_key.count};
    return table;
}
