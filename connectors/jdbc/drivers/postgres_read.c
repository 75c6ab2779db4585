/*
 * Reading from PostgreSQL. A query runs inside COPY, which streams and costs the least a row.
 * Nothing is named or set beyond the transaction.
 */
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

#include "jdbc/drivers/postgres.h"
#include "postgres/copy_text.h"

static const char tables_query[] =
    "SELECT current_database(), nspname, relname, CASE relkind WHEN 'r' THEN 'TABLE'"
    " WHEN 'p' THEN 'PARTITIONED TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW'"
    " ELSE 'FOREIGN TABLE' END"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname <> 'information_schema'"
    " AND nspname !~ '^pg_' ORDER BY 2, 3";

/*
 * It takes the type, table and number of each column, and gives a row of enum fact for each.
 * One more, the first, has the database's collation. Catalog rows are read as JSON where their
 * columns differ between versions.
 */
static const char facts_query[] =
    "SELECT a.attnotnull OR EXISTS (SELECT FROM pg_type WHERE oid = a.atttypid AND typnotnull),"
    " a.attidentity <> '' OR pg_get_expr(v.adbin, v.adrelid) LIKE '%%nextval(%%',"
    " array_position((k.indkey::int2[])[0:k.indnkeyatts - 1], a.attnum),"
    " t.oid, e.oid IS NOT NULL, t.typdelim, t.typname,"
    " CASE t.typtype WHEN 'e' THEN to_json(ARRAY(SELECT enumlabel FROM pg_enum"
    "  WHERE enumtypid = t.oid ORDER BY enumsortorder)) END,"
    " coalesce(l ->> 'collname', 'default'),"
    " coalesce(l ->> 'collprovider', d ->> 'datlocprovider', 'c'),"
    " CASE WHEN l IS NULL THEN d ->> 'datcollate' ELSE l ->> 'collcollate' END,"
    " CASE WHEN l IS NULL THEN coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datctype')"
    "  ELSE coalesce(l ->> 'colllocale', l ->> 'colliculocale', l ->> 'collctype') END,"
    " coalesce(l ->> 'collisdeterministic', 'true')::bool"
    " FROM unnest('{25%s}'::oid[], '{0%s}'::oid[], '{0%s}'::int2[]) WITH ORDINALITY"
    "  f (type, relation, number, place)"
    " LEFT JOIN pg_type e ON e.typarray = f.type"
    " JOIN pg_type t ON t.oid = coalesce(nullif(e.typbasetype, 0), e.oid, f.type)"
    " LEFT JOIN pg_attribute a ON a.attrelid = f.relation AND a.attnum = f.number"
    " LEFT JOIN pg_attrdef v ON v.adrelid = a.attrelid AND v.adnum = a.attnum"
    " LEFT JOIN pg_index k ON k.indrelid = a.attrelid AND k.indisprimary AND NOT EXISTS"
    "  (SELECT FROM pg_class WHERE oid = k.indrelid AND relhassubclass AND relkind = 'r')"
    " LEFT JOIN LATERAL (SELECT to_jsonb(c) l FROM pg_collation c"
    "  WHERE oid = a.attcollation AND collprovider <> 'd') own ON true,"
    " (SELECT to_jsonb(b) d FROM pg_database b WHERE datname = current_database()) base"
    " ORDER BY place";

enum fact {
    NOT_NULL,
    COUNTS_UP,
    KEY_PLACE,
    TYPE, /* Of an array, this and the rest are its elements'. */
    IS_ARRAY,
    DELIMITER,
    TYPE_NAME,
    LABELS,
    COLLATION,
    PROVIDER,
    ORDER_LOCALE,
    CASE_LOCALE,
    IS_DETERMINISTIC,
};

enum {
    MODIFIER_BIAS = 4 /* In that of a type whose length varies. */
};

static const struct known_type {
    unsigned long oid;
    enum jdbc_type type;
    enum weir_type_id view_type;
} known_types[] = {
    {16, JDBC_TYPE_BOOLEAN, WEIR_TYPE_BOOLEAN},
    {17, JDBC_TYPE_HEX_BYTES, WEIR_TYPE_BYTEA},
    {18, JDBC_TYPE_STRING, WEIR_TYPE_OTHER}, /* "char" */
    {19, JDBC_TYPE_STRING, WEIR_TYPE_TEXT},  /* name */
    {20, JDBC_TYPE_INT64, WEIR_TYPE_BIGINT},
    {21, JDBC_TYPE_INT16, WEIR_TYPE_SMALLINT},
    {23, JDBC_TYPE_INT32, WEIR_TYPE_INTEGER},
    {25, JDBC_TYPE_STRING, WEIR_TYPE_TEXT},
    {26, JDBC_TYPE_INT64, WEIR_TYPE_OTHER}, /* oid */
    {114, JDBC_TYPE_STRING, WEIR_TYPE_JSON},
    {142, JDBC_TYPE_STRING, WEIR_TYPE_OTHER}, /* xml */
    {700, JDBC_TYPE_FLOAT32, WEIR_TYPE_REAL},
    {701, JDBC_TYPE_FLOAT64, WEIR_TYPE_DOUBLE},
    {790, JDBC_TYPE_MONEY, WEIR_TYPE_OTHER},
    {1042, JDBC_TYPE_STRING, WEIR_TYPE_CHAR},
    {1043, JDBC_TYPE_STRING, WEIR_TYPE_VARCHAR},
    {1082, JDBC_TYPE_DATE, WEIR_TYPE_DATE},
    {1083, JDBC_TYPE_TIME, WEIR_TYPE_TIME},
    {1114, JDBC_TYPE_TIMESTAMP, WEIR_TYPE_TIMESTAMP},
    {1184, JDBC_TYPE_UTC_TIMESTAMP, WEIR_TYPE_TIMESTAMPTZ},
    {1186, JDBC_TYPE_OTHER, WEIR_TYPE_INTERVAL},
    {1266, JDBC_TYPE_TIME, WEIR_TYPE_TIMETZ},
    {1560, JDBC_TYPE_BITS, WEIR_TYPE_OTHER},
    {1700, JDBC_TYPE_NUMERIC, WEIR_TYPE_NUMERIC},
    {2950, JDBC_TYPE_STRING, WEIR_TYPE_UUID},
    {3802, JDBC_TYPE_STRING, WEIR_TYPE_JSONB},
    {0, JDBC_TYPE_OTHER, WEIR_TYPE_OTHER},
};

static bool settle(PGconn *link, PGresult *result, struct jdbc_error *err)
{
    bool succeeded = jdbc_postgres_check(link, result, err);

    PQclear(result);
    return succeeded;
}

static bool postgres_begin(void *context, enum jdbc_isolation isolation, struct jdbc_error *err)
{
    struct postgres_connection *connection = context;

    arena_reset(&connection->arena);
    const char *start = arena_printf(
        &connection->arena,
        "BEGIN %s%s; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"
        " SET LOCAL TimeZone = 'UTC'; SET LOCAL bytea_output = hex;"
        " SET LOCAL extra_float_digits = 3",
        isolation ? "ISOLATION LEVEL " : "", isolation ? jdbc_isolation_name(isolation) : "");

    return settle(connection->link, PQexec(connection->link, start), err) &&
           jdbc_postgres_set(connection, JDBC_POSTGRES_SET_SCHEMA, "currentSchema", err);
}

/* Rows */

static bool give_rows(struct postgres_connection *connection, size_t width,
                      struct jdbc_consumer *consumer, struct jdbc_error *err)
{
    struct weir_value *row = arena_alloc(&connection->arena, width, sizeof *row);
    char *line;
    int length;

    while ((length = PQgetCopyData(connection->link, &line, false)) > 0) {
        bool goes_on =
            pg_copy_split(line, (size_t)length, row, width) && consumer->take(consumer, row, width);

        PQfreemem(line);
        if (!goes_on) {
            return jdbc_fail_as_ended(err);
        }
    }
    bool succeeded = settle(connection->link, PQgetResult(connection->link), err);

    PQclear(succeeded ? PQgetResult(connection->link) : NULL);
    return succeeded;
}

/* The extended protocol takes only one statement. The query may end in a comment. */
static bool postgres_read(void *context, const char *query, struct jdbc_consumer *consumer,
                          struct jdbc_error *err)
{
    struct postgres_connection *connection = context;

    arena_reset(&connection->arena);
    const char *copy = arena_printf(&connection->arena, "COPY (%s\n) TO STDOUT", query);
    PGresult *result = PQexecParams(connection->link, copy, 0, NULL, NULL, NULL, NULL, 0);
    size_t width = (size_t)PQnfields(result);

    if (PQresultStatus(result) != PGRES_COPY_OUT) {
        return settle(connection->link, result, err);
    }
    PQclear(result);
    return give_rows(connection, width, consumer, err);
}

static bool postgres_list_tables(void *connection, struct jdbc_consumer *consumer,
                                 struct jdbc_error *err)
{
    return postgres_read(connection, tables_query, consumer, err);
}

/* Columns */

static bool is_plain_locale(const char *name)
{
    return strcasecmp(name, "C") == 0 || strcasecmp(name, "POSIX") == 0;
}

static const struct weir_collation *collation_of(PGconn *link, const char *const *facts,
                                                 struct arena *arena)
{
    struct weir_collation *collation = arena_alloc(arena, 1, sizeof *collation);
    const char *encoding = PQparameterStatus(link, "server_encoding");
    const char *order = facts[ORDER_LOCALE];
    char provider = facts[PROVIDER][0];
    bool is_full_unicode = strcmp(facts[CASE_LOCALE], "PG_UNICODE_FAST") == 0;

    collation->name = facts[COLLATION];
    collation->locale = is_full_unicode ? "und" : facts[CASE_LOCALE];
    collation->deterministic = facts[IS_DETERMINISTIC][0] == 't';
    collation->sorts_by_bytes =
        encoding && strstr("UTF8 LATIN1 SQL_ASCII", encoding) &&
        (provider == 'b' ||
         (provider == 'c' && (is_plain_locale(order) || strncasecmp(order, "C.UTF", 5) == 0)));
    collation->case_rule = provider == 'i' || is_full_unicode    ? WEIR_CASE_ICU
                           : is_plain_locale(facts[CASE_LOCALE]) ? WEIR_CASE_ASCII
                                                                 : WEIR_CASE_SIMPLE;
    return collation;
}

static void read_modifier(struct jdbc_field *field, int modifier)
{
    struct weir_type *type = &field->view_type;

    if (modifier < 0) {
        return;
    }
    if (type->id == WEIR_TYPE_NUMERIC) {
        field->precision = (modifier - MODIFIER_BIAS) >> 16;
        /* Eleven bits, with a sign. */
        field->scale = (((modifier - MODIFIER_BIAS) & 0x7ff) ^ 0x400) - 0x400;
    } else {
        bool is_text = type->id == WEIR_TYPE_CHAR || type->id == WEIR_TYPE_VARCHAR;

        field->precision = is_text ? modifier - MODIFIER_BIAS : modifier;
    }
    if (type->id != WEIR_TYPE_OTHER && type->id != WEIR_TYPE_INTERVAL) {
        type->has_modifier = true;
        type->precision = field->precision;
        type->scale = field->scale;
    }
}

static void make_enum(struct jdbc_field *field, const char *json, struct arena *arena)
{
    json_t *list = json_loads(json, 0, NULL);
    const char **labels = arena_alloc(arena, json_array_size(list), sizeof *labels);

    field->type = JDBC_TYPE_STRING;
    field->view_type.id = WEIR_TYPE_ENUM;
    field->view_type.labels = labels;
    field->view_type.label_count = json_array_size(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        labels[i] = arena_string(arena, json_string_value(json_array_get(list, i)));
    }
    json_decref(list);
}

static void read_type(struct jdbc_field *field, PGconn *link, const char *const *facts,
                      int modifier, struct arena *arena)
{
    const struct known_type *known = known_types;
    struct weir_type *type = &field->view_type;

    while (known->oid && known->oid != strtoul(facts[TYPE], NULL, 10)) {
        known++;
    }
    field->type = known->type;
    type->id = known->view_type;
    type->name = type->id == WEIR_TYPE_OTHER ? facts[TYPE_NAME] : NULL;
    if (type->id >= WEIR_TYPE_TEXT && type->id <= WEIR_TYPE_CHAR) {
        type->collation = collation_of(link, facts, arena);
    }
    read_modifier(field, modifier);
    if (facts[LABELS][0]) {
        make_enum(field, facts[LABELS], arena);
    }
    if (facts[IS_ARRAY][0] == 't') {
        struct weir_type *element = arena_alloc(arena, 1, sizeof *element);

        *element = *type;
        *type = (struct weir_type){
            .id = WEIR_TYPE_ARRAY, .element = element, .delimiter = facts[DELIMITER][0]};
        field->type = JDBC_TYPE_OTHER;
    }
}

static bool read_facts(void *connection, const PGresult *columns, struct jdbc_texts *out,
                       struct jdbc_error *err)
{
    struct buffer lists[3] = {0};
    struct buffer query = {0};

    for (int i = 0; i < PQnfields(columns); i++) {
        buffer_printf(&lists[0], ",%u", PQftype(columns, i));
        buffer_printf(&lists[1], ",%u", PQftable(columns, i));
        buffer_printf(&lists[2], ",%d", PQftablecol(columns, i));
    }
    buffer_printf(&query, facts_query, buffer_text(&lists[0]), buffer_text(&lists[1]),
                  buffer_text(&lists[2]));
    bool succeeded = postgres_read(connection, buffer_text(&query), &out->consumer, err) &&
                     (out->count == (size_t)PQnfields(columns) + 1 ||
                      jdbc_fail(err, JDBC_UNAVAILABLE, NULL, "a column's type has just changed"));

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_free(&lists[i]);
    }
    buffer_free(&query);
    return succeeded;
}

/* Preparing locks the query's tables, so their columns stay until the transaction ends. */
static bool postgres_describe(void *context, const char *query, const struct jdbc_table *table,
                              struct arena *arena, struct jdbc_result *out, struct jdbc_error *err)
{
    PGconn *link = ((struct postgres_connection *)context)->link;
    struct jdbc_texts facts = jdbc_texts_in(arena);

    if (!settle(link, PQprepare(link, "", query, 0, NULL), err)) {
        return false;
    }
    PGresult *columns = PQdescribePrepared(link, "");
    bool succeeded =
        jdbc_postgres_check(link, columns, err) && read_facts(context, columns, &facts, err);

    if (succeeded) {
        out->count = facts.count - 1;
        out->fields = arena_alloc(arena, out->count, sizeof *out->fields);
        out->collation = collation_of(link, facts.rows[0], arena);
    }
    for (size_t i = 0; succeeded && i < out->count; i++) {
        const char *const *row = facts.rows[i + 1];

        out->fields[i] =
            (struct jdbc_field){.name = arena_string(arena, PQfname(columns, (int)i)),
                                .not_null = row[NOT_NULL][0] == 't',
                                .counts_up = row[COUNTS_UP][0] == 't',
                                .key_place = table ? strtoul(row[KEY_PLACE], NULL, 10) : 0};
        read_type(&out->fields[i], link, row, PQfmod(columns, (int)i), arena);
    }
    PQclear(columns);
    return succeeded;
}

static void postgres_interrupt(void *context)
{
    struct postgres_connection *connection = context;

    connection->is_interrupted = true;
    shutdown(connection->socket, SHUT_RDWR);
}

const struct jdbc_reader jdbc_postgres_reader = {
    .socket_timeout_unit_ms = 1000,
    .clock_query = "SELECT CURRENT_TIMESTAMP",
    .begin = postgres_begin,
    .list_tables = postgres_list_tables,
    .describe = postgres_describe,
    .read = postgres_read,
    .interrupt = postgres_interrupt,
};
