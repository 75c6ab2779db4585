#include "postgres/topics/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "postgres/topics/types.h"

#define COLUMNS_OF(relation)                                                                       \
    "SELECT a.attname, a.atttypid, a.atttypmod, a.attnotnull, a.attgenerated <> '',"               \
    " (SELECT array_position((indkey::int2[])[0:indnkeyatts - 1], a.attnum) FROM pg_index"         \
    "  WHERE indrelid = a.attrelid AND indisvalid"                                                 \
    "  AND (indisprimary OR indisreplident AND NOT EXISTS (SELECT FROM pg_index p"                 \
    "   WHERE p.indrelid = a.attrelid AND p.indisprimary))),"                                      \
    " pg_get_expr(d.adbin, 0), col_description(a.attrelid, a.attnum)"                              \
    " FROM pg_attribute a LEFT JOIN pg_attrdef d"                                                  \
    "  ON d.adrelid = a.attrelid AND d.adnum = a.attnum AND a.attgenerated = ''"                   \
    " WHERE a.attrelid = " relation " AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"

static const char by_oid_statement[] = COLUMNS_OF("$1");
static const char by_name_statement[] =
    COLUMNS_OF("(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
               " WHERE n.nspname = $1 AND c.relname = $2)");

enum field {
    NAME,
    TYPE,
    MODIFIER,
    NOT_NULL,
    IS_GENERATED,
    KEY_PLACE,
    DEFAULT_SQL,
    COMMENT
};

struct draft_column {
    const char *name;
    uint32_t type;
    int32_t modifier;
    bool is_required;
    size_t key_place; /* From 1, or 0 if it is not in the key. */
    const char *default_sql;
    const char *comment;
};

struct draft {
    struct debezium_table *table;
    struct draft_column *columns;
    size_t count;
};

static const char *text_or_null(const struct pg_link *link, int row, int column,
                                struct arena *arena)
{
    const char *text = pg_link_text(link, row, column);

    return text[0] ? arena_string(arena, text) : NULL;
}

static struct draft_column read_column(const struct pg_link *link, int row, struct arena *arena)
{
    bool has_comments = link->settings->config->debezium.includes_comments;

    return (struct draft_column){
        .name = arena_string(arena, pg_link_text(link, row, NAME)),
        .type = (uint32_t)pg_link_number(link, row, TYPE),
        .modifier = (int32_t)pg_link_number(link, row, MODIFIER),
        .is_required = pg_link_flag(link, row, NOT_NULL),
        .key_place = (size_t)pg_link_number(link, row, KEY_PLACE),
        .default_sql = text_or_null(link, row, DEFAULT_SQL, arena),
        .comment = has_comments ? text_or_null(link, row, COMMENT, arena) : NULL,
    };
}

static bool read_types(const struct draft *draft, struct pg_link *link, struct pg_types *out,
                       struct error *err)
{
    struct arena *arena = &draft->table->arena;
    uint32_t *oids = arena_alloc(arena, draft->count, sizeof *oids);

    for (size_t i = 0; i < draft->count; i++) {
        oids[i] = draft->columns[i].type;
    }
    return pg_types_read(link, oids, draft->count, arena, out, err);
}

static void add_key(const struct draft *draft)
{
    size_t last_place = 0;

    for (size_t i = 0; i < draft->count; i++) {
        last_place =
            draft->columns[i].key_place > last_place ? draft->columns[i].key_place : last_place;
    }
    for (size_t place = 1; place <= last_place; place++) {
        for (size_t i = 0; i < draft->count; i++) {
            if (draft->columns[i].key_place == place) {
                debezium_table_add_key(draft->table, i);
            }
        }
    }
}

static struct debezium_table *finish(const struct draft *draft, struct pg_link *link,
                                     struct error *err)
{
    struct pg_types types;

    if (!read_types(draft, link, &types, err)) {
        debezium_table_free(draft->table);
        return NULL;
    }
    for (size_t i = 0; i < draft->count; i++) {
        const struct draft_column *drafted = &draft->columns[i];
        struct debezium_column column = {.name = drafted->name,
                                         .is_optional = !drafted->is_required,
                                         .comment = drafted->comment};

        pg_types_apply(&types, drafted->type, drafted->modifier, drafted->default_sql, &column);
        debezium_table_add_column(draft->table, column);
    }
    add_key(draft);
    if (!debezium_table_complete(draft->table, err)) {
        debezium_table_free(draft->table);
        return NULL;
    }
    return draft->table;
}

/* The stream has no generated columns, so a snapshot leaves them out too. */
struct debezium_table *pg_describe_table(struct debezium_style *style, struct pg_link *link,
                                         const char *schema, const char *name, struct error *err)
{
    if (!pg_link_run_prepared(link, by_name_statement, PG_PARAMETERS(schema, name), err)) {
        return NULL;
    }
    if (pg_link_rows(link) == 0) {
        error_set(err, ERROR_NOT_FOUND, "table \"%s.%s\" is gone, or has no columns", schema, name);
        return NULL;
    }
    struct draft draft = {.table = debezium_table_create(style, schema, name)};
    struct arena *arena = &draft.table->arena;

    draft.columns = arena_alloc(arena, (size_t)pg_link_rows(link), sizeof *draft.columns);
    for (int row = 0; row < pg_link_rows(link); row++) {
        if (!pg_link_flag(link, row, IS_GENERATED)) {
            draft.columns[draft.count++] = read_column(link, row, arena);
        }
    }
    return finish(&draft, link, err);
}

static struct draft_column match_column(const struct pg_link *link,
                                        const struct pgoutput_column *sent, struct arena *arena)
{
    for (int row = 0; row < pg_link_rows(link); row++) {
        if (slice_equal(slice_of(pg_link_text(link, row, NAME)), sent->name)) {
            struct draft_column column = read_column(link, row, arena);

            if (column.type != sent->type || column.modifier != sent->modifier) {
                column.default_sql = NULL;
            }
            column.type = sent->type;
            column.modifier = sent->modifier;
            return column;
        }
    }
    return (struct draft_column){arena_text(arena, sent->name), sent->type, sent->modifier,
                                 .key_place = 0};
}

/* Under the default identity the stream marks the primary key of its time, though not its order. */
static void trust_stream_on_key(struct draft *draft, const struct pgoutput_message *relation)
{
    bool agrees = true;
    bool has_identity = false;

    for (size_t i = 0; i < draft->count; i++) {
        agrees &= relation->columns[i].is_identity == (draft->columns[i].key_place > 0);
        has_identity |= relation->columns[i].is_identity;
    }
    for (size_t i = 0; has_identity && !agrees && i < draft->count; i++) {
        draft->columns[i].key_place = relation->columns[i].is_identity;
        draft->columns[i].is_required |= relation->columns[i].is_identity;
    }
}

struct debezium_table *pg_describe_relation(struct debezium_style *style, struct pg_link *link,
                                            const struct pgoutput_message *relation,
                                            struct error *err)
{
    char oid[sizeof "4294967295"];

    snprintf(oid, sizeof oid, "%" PRIu32, relation->relation);
    if (!pg_link_run_prepared(link, by_oid_statement, PG_PARAMETERS(oid), err)) {
        return NULL;
    }
    struct draft draft = {debezium_table_create(style, relation->schema.data, relation->name.data),
                          .count = relation->column_count};
    struct arena *arena = &draft.table->arena;

    draft.columns = arena_alloc(arena, draft.count, sizeof *draft.columns);
    for (size_t i = 0; i < draft.count; i++) {
        draft.columns[i] = match_column(link, &relation->columns[i], arena);
    }
    if (relation->replica_identity == 'd') {
        trust_stream_on_key(&draft, relation);
    }
    return finish(&draft, link, err);
}
