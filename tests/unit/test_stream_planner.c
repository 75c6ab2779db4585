/* Statements in ksqlDB's dialect, from their text to their plans, with no catalog. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "catalog/ksql/records.h"
#include "plan/ksql/planner.h"

#define JSON_ON(topic) " WITH (KAFKA_TOPIC='" topic "', FORMAT='JSON'"

static const char declarations[] =
    "CREATE STREAM rides (rider INT KEY, bike INT, dock STRING, minutes_ridden INT, "
    "  stops ARRAY<STRING>, fare DECIMAL(4,2), place STRUCT<lat DOUBLE, dock STRING>)" JSON_ON(
        "rides") ");"
                 "CREATE STREAM repairs (bike INT KEY, part STRING, dock STRING)" JSON_ON(
                     "repairs") ");"
                                "CREATE TABLE riders (id INT PRIMARY KEY, city STRING, age "
                                "INT)" JSON_ON(
                                    "riders") ");"
                                              "CREATE TABLE bikes (id INT PRIMARY KEY, model "
                                              "STRING, owner INT)" JSON_ON(
                                                  "bikes") ");"
                                                           "CREATE TABLE slots (dock STRING "
                                                           "PRIMARY KEY, slot INT PRIMARY KEY, "
                                                           "bike INT)" JSON_ON(
                                                               "slots") ");"
                                                                        "CREATE STREAM hourly "
                                                                        "(dock STRING KEY, total "
                                                                        "BIGINT)" JSON_ON(
                                                                            "hourly") ", "
                                                                                      "WINDOW_TYPE="
                                                                                      "'Tumbling', "
                                                                                      "WINDOW_SIZE="
                                                                                      "'1 hour');"
                                                                                      "CREATE "
                                                                                      "STREAM "
                                                                                      "fares "
                                                                                      "(rider INT "
                                                                                      "KEY, fare "
                                                                                      "DECIMAL(6,3)"
                                                                                      ")" JSON_ON(
                                                                                          "fares") ");"
                                                                                                   "CREATE STREAM pings (tag STRING, level INT)"
                                                                                                   "  WITH (KAFKA_TOPIC='pings', VALUE_FORMAT='JSON', KEY='tag');";

static struct arena arena;
static struct error err;
static const struct ksql_source *sources[16];
static size_t source_count;

static const struct ksql_source *find_source(void *context, const struct sql_path *name,
                                             struct error *failure)
{
    (void)context;
    for (size_t i = 0; i < source_count; i++) {
        if (strcmp(sources[i]->name, sql_name_upper(&name->parts[0], &arena)) == 0) {
            return sources[i];
        }
    }
    error_set(failure, ERROR_NOT_FOUND, "no such source");
    return NULL;
}

static const struct type *find_type(void *context, const char *name)
{
    (void)context;
    (void)name;
    return NULL;
}

static const struct ksql_planner planner = {
    .arena = &arena, .find_source = find_source, .find_type = find_type};

static int declare(void **state)
{
    struct topic_wishes wishes;
    struct sql_script script;

    (void)state;
    assert_true(sql_parse(slice_of(declarations), &arena, &script, &err));
    for (source_count = 0; source_count < script.count; source_count++) {
        sources[source_count] =
            ksql_define_source(&planner, &script.statements[source_count], &wishes, &err);
        assert_non_null(sources[source_count]);
    }
    return 0;
}

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static const struct sql_statement *parse(const char *text)
{
    struct sql_script script;

    return sql_parse(slice_of(text), &arena, &script, &err) ? &script.statements[script.count - 1]
                                                            : NULL;
}

static bool plan_persistent(const struct sql_statement *statement, struct persistent_plan *out)
{
    const struct ksql_source *target =
        statement->kind == SQL_INSERT_QUERY ? find_source(NULL, &statement->name, &err) : NULL;

    return ksql_plan_persistent(&planner, statement, target, out, &err);
}

static struct persistent_plan plan_of(const char *text)
{
    const struct sql_statement *statement = parse(text);
    struct persistent_plan planned = {0};

    if (!statement || !plan_persistent(statement, &planned)) {
        fail_msg("%s: %s", text, err.message);
        abort(); /* The analyzer cannot see that a failure does not return. */
    }
    return planned;
}

static const char *join_names(const struct column *columns, size_t count)
{
    const char *text = "";

    for (size_t i = 0; i < count; i++) {
        text = arena_printf(&arena, "%s%s%s", text, i ? " " : "", columns[i].name);
    }
    return text;
}

static void targets_name_their_keys_and_values(void **state)
{
    static const char *const cases[][3] = {
        {"STREAM x AS SELECT bike, rider AS who FROM rides", "WHO", "BIKE"},
        {"STREAM x AS SELECT rider, AS_VALUE(rider), bike + 1 FROM rides", "RIDER",
         "KSQL_COL_0 KSQL_COL_1"},
        {"STREAM x AS SELECT rider, place->lat, place->dock FROM rides", "RIDER", "LAT DOCK_1"},
        {"STREAM x AS SELECT rider, place->* FROM rides", "RIDER", "LAT DOCK"},
        {"STREAM x AS SELECT rider, EXPLODE(stops) `Stop` FROM rides", "RIDER", "Stop"},
        {"STREAM x AS SELECT * FROM hourly", "DOCK", "TOTAL"},
        {"STREAM x AS SELECT * FROM repairs PARTITION BY part", "PART", "DOCK BIKE"},
        {"STREAM x AS SELECT * FROM repairs PARTITION BY LEN(part)", "KSQL_COL_0",
         "PART DOCK BIKE"},
        {"STREAM x AS SELECT * FROM repairs PARTITION BY NULL", "", "PART DOCK BIKE"},
        {"TABLE x AS SELECT COUNT(*), bike, r.dock FROM rides r GROUP BY (dock, r.bike)",
         "DOCK BIKE", "KSQL_COL_0"},
        {"STREAM x AS SELECT * FROM repairs r JOIN bikes b ON b.id = bike", "R_BIKE",
         "R_PART R_DOCK B_ID B_MODEL B_OWNER"},
        {"STREAM x AS SELECT id, r.ROWTIME, part FROM repairs r JOIN bikes ON id = bike", "ID",
         "R_ROWTIME PART"},
        {"STREAM x AS SELECT ROWKEY, a.dock FROM rides a FULL JOIN repairs b WITHIN 1 DAY "
         "ON a.bike = b.bike",
         "ROWKEY", "A_DOCK"},
        {"STREAM x AS SELECT b.id, p.id, city FROM rides JOIN riders p ON rider = p.id "
         "JOIN bikes b ON bike = b.id",
         "B_ID", "P_ID CITY"},
        {"TABLE x AS SELECT slot, dock, model FROM slots JOIN bikes ON bike = id", "DOCK SLOT",
         "MODEL"},
        {"STREAM x AS SELECT level FROM pings", "ROWKEY", "LEVEL"},
        {"TABLE x AS SELECT tag, level, COUNT(*) n FROM pings GROUP BY tag, level", "ROWKEY",
         "TAG LEVEL N"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct ksql_source *target =
            plan_of(arena_printf(&arena, "CREATE %s", cases[i][0])).plan->target;

        assert_string_equal(join_names(target->key.columns, target->key.column_count), cases[i][1]);
        assert_string_equal(join_names(target->value.columns, target->value.column_count),
                            cases[i][2]);
    }
}

static void joins_keep_only_the_columns_in_use(void **state)
{
    const struct stream_node *join =
        plan_of("CREATE STREAM x AS SELECT rider, city FROM rides JOIN riders ON rider = id")
            .plan->root->inputs[0];

    (void)state;
    assert_int_equal(join->kind, STREAM_JOIN);
    assert_int_equal(join->inputs[0]->column_count, 1);
    assert_int_equal(join->inputs[1]->column_count, 2);
    assert_int_equal(join->inputs[0]->inputs[0]->kind, STREAM_SOURCE);
}

static void windows_take_their_defaults(void **state)
{
    static const int64_t hour = 3600000;
    const struct {
        const char *window;
        const char *emit;
        int64_t grace_ms;
        int64_t retention_ms;
    } cases[] = {
        {"TUMBLING (SIZE 2 HOURS)", "", 22 * hour, 24 * hour},
        {"TUMBLING (SIZE 2 DAYS)", "", 0, 48 * hour},
        {"w SESSION (1 HOUR)", "EMIT FINAL", 0, 24 * hour},
        {"HOPPING (SIZE 2 HOURS, ADVANCE BY 1 HOUR, RETENTION 5 HOURS)", "", 3 * hour, 5 * hour},
        {"TUMBLING (SIZE 1 HOUR, GRACE PERIOD 2 DAYS)", "", 48 * hour, 49 * hour},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct stream_plan *plan =
            plan_of(arena_printf(&arena,
                                 "CREATE TABLE x AS SELECT dock, COUNT(*) FROM rides "
                                 "WINDOW %s GROUP BY dock %s",
                                 cases[i].window, cases[i].emit))
                .plan;

        assert_int_equal(plan->root->inputs[0]->aggregate.window.grace_ms, cases[i].grace_ms);
        assert_int_equal(plan->retention_ms, cases[i].retention_ms);
    }
}

static const char *layout_of(const char *rest)
{
    return plan_of(arena_printf(&arena, "CREATE TABLE x AS SELECT %s", rest)).layout;
}

static void only_state_shows_in_a_layout(void **state)
{
    const char *layout = layout_of("dock, SUM(bike) FROM rides GROUP BY dock");

    (void)state;
    assert_string_equal(layout,
                        layout_of("dock, sum(bike) * 2 n FROM rides WHERE bike > 1 GROUP BY dock"));
    assert_string_not_equal(layout, layout_of("dock, MAX(bike) FROM rides GROUP BY dock"));
    assert_string_not_equal(layout_of("city, COUNT(*) FROM riders GROUP BY city"),
                            layout_of("city, COUNT(*) FROM riders WHERE age > 1 GROUP BY city"));
}

static void pull_queries_pin_leading_keys(void **state)
{
    static const struct {
        const char *condition;
        size_t counts[2];
    } cases[] = {
        {"dock = 'a' AND slot IN (3, 1, 3)", {1, 2}},
        {"('a' = dock AND slot = 1) OR (dock = 'b' AND bike = 2)", {2, 0}},
        {"slot = 1", {0, 0}},
        {"dock = 'a' OR bike = 2", {0, 0}},
        {"NOT dock = 'a'", {0, 0}},
        {"dock NOT IN ('a')", {0, 0}},
        {"dock = CAST(bike AS STRING)", {0, 0}},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct sql_stream_query *query =
            parse(arena_printf(&arena, "SELECT * FROM slots WHERE %s", cases[i].condition))
                ->stream_query;
        const struct pull_plan *plan =
            ksql_plan_pull(&planner, query, find_source(NULL, &query->inputs[0].name, &err), &err);

        assert_non_null(plan);
        for (size_t j = 0; j < 2; j++) {
            assert_int_equal(j < plan->choice_count ? plan->choices[j].count : 0,
                             cases[i].counts[j]);
        }
    }
}

static bool is_accepted(const char *text)
{
    const struct sql_statement *statement = parse(text);
    struct persistent_plan planned;
    struct topic_wishes wishes;

    switch (statement ? statement->kind : SQL_STATEMENT_KIND_COUNT) {
    case SQL_CREATE_SOURCE:
        return ksql_define_source(&planner, statement, &wishes, &err);
    case SQL_SELECT:
        return ksql_plan_push(&planner, statement->stream_query, &err);
    case SQL_INSERT_VALUES:
        return ksql_plan_row(&planner, statement, find_source(NULL, &statement->name, &err), &err);
    default:
        return statement && plan_persistent(statement, &planned);
    }
}

#define STREAM_OF "CREATE STREAM x AS SELECT "
#define TABLE_OF "CREATE TABLE x AS SELECT "

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"CREATE STREAM x (a INT) WITH (FORMAT='JSON')", "KAFKA_TOPIC"},
        {"CREATE STREAM x (a INT) WITH (KAFKA_TOPIC='t')", "VALUE_FORMAT"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", PARTITION=1)", "PARTITION"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", PARTITIONS=0)", "above 0"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", KEY_FORMAT='KAFKA')", "either FORMAT"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", VALUE_DELIMITER='|')", "does not apply"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", TIMESTAMP='a')", "should be a BIGINT"},
        {"CREATE STREAM x (a INT)" JSON_ON("t") ", TIMESTAMP='b')", "does not exist"},
        {"CREATE STREAM x (a INT KEY)" JSON_ON("t") ", WINDOW_TYPE='hopping')", "WINDOW_SIZE"},
        {"CREATE STREAM x (a INT KEY, b INT)" JSON_ON("t") ", KEY='b')", "cannot go with"},
        {"CREATE STREAM x (a INT KEY, a INT)" JSON_ON("t") ")", "Duplicate"},
        {"CREATE STREAM x (rowtime BIGINT)" JSON_ON("t") ")", "reserved"},
        {"CREATE STREAM x (a ARRAY<MAP<STRING, INT>> KEY)" JSON_ON("t") ")", "map"},
        {"CREATE STREAM x (a BYTES HEADER('h'), b BYTES HEADER('h'))" JSON_ON("t") ")", "already"},
        {"CREATE STREAM `a b` (a INT)" JSON_ON("t") ")", "cannot name"},
        {"CREATE STREAM x WITH (KAFKA_TOPIC='t', VALUE_FORMAT='AVRO')", "registry"},
        {"CREATE TABLE x (a INT)" JSON_ON("t") ")", "PRIMARY KEY"},
        {"CREATE TABLE x (a INT PRIMARY KEY)" JSON_ON("t") ", RETENTION_MS=5)", "retention"},
        {STREAM_OF "bike FROM rides", "key column RIDES.RIDER"},
        {STREAM_OF "rider FROM rides", "no value columns"},
        {STREAM_OF "rider, rider again, bike FROM rides", "more than once"},
        {STREAM_OF "rider, ROWTIME FROM rides", "Reserved column name"},
        {STREAM_OF "rider, bike, dock AS bike FROM rides", "Duplicate"},
        {STREAM_OF "rider, NULL FROM rides", "type of null"},
        {STREAM_OF "rider, bike->* FROM rides", "only a STRUCT"},
        {STREAM_OF "rider, TRANSFORM(stops, dock => dock) FROM rides", "column name"},
        {STREAM_OF "rider, EXPLODE(ARRAY[EXPLODE(stops)]) FROM rides", "nested"},
        {STREAM_OF "* FROM rides WHERE EXPLODE(stops) = 'a'", "WHERE does not support"},
        {STREAM_OF "* FROM rides LIMIT 3", "LIMIT"},
        {STREAM_OF "* FROM riders", "produces a TABLE"},
        {STREAM_OF "* FROM rides PARTITION BY bike, rides.bike", "Duplicate"},
        {STREAM_OF "* FROM rides JOIN repairs ON rider = repairs.bike", "WITHIN"},
        {STREAM_OF "* FROM rides JOIN repairs WITHIN 1 DAY ON bike = 1", "ambiguous"},
        {STREAM_OF "* FROM rides JOIN riders ON rider > id", "one equality"},
        {STREAM_OF "* FROM rides JOIN riders ON rider = age", "primary key"},
        {STREAM_OF "* FROM rides JOIN riders ON dock = id", "types don't match"},
        {STREAM_OF "* FROM rides RIGHT JOIN riders ON rider = id", "INNER or LEFT"},
        {STREAM_OF "* FROM rides a JOIN hourly b WITHIN 1 DAY ON a.dock = b.dock", "windowed"},
        {STREAM_OF "* FROM rides JOIN pings WITHIN 1 DAY ON dock = tag", "KEY="},
        {STREAM_OF "city FROM rides JOIN riders ON rider = id", "RIDES.RIDER or RIDERS.ID"},
        {TABLE_OF "* FROM riders JOIN rides ON rider = id", "join order"},
        {TABLE_OF "* FROM bikes b FULL JOIN riders r ON owner = r.id", "foreign-key"},
        {TABLE_OF "* FROM riders PARTITION BY city", "repartition"},
        {TABLE_OF "COUNT(*) FROM rides", "without a GROUP BY"},
        {TABLE_OF "dock, LEN(dock) FROM rides GROUP BY dock", "requires aggregate"},
        {TABLE_OF "dock, bike, COUNT(*) FROM rides GROUP BY dock", "not part of GROUP BY: BIKE"},
        {TABLE_OF "city, MAX(age) FROM riders GROUP BY city", "only to a stream"},
        {TABLE_OF "dock, COUNT(*) FROM rides GROUP BY dock EMIT FINAL", "windowed"},
        {TABLE_OF "dock, MIN(WINDOWEND) FROM rides WINDOW SESSION (1 DAY) GROUP BY dock", "bounds"},
        {TABLE_OF "dock, COUNT(*) FROM rides WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 1 DAY) "
                  "GROUP BY dock",
         "advance"},
        {"INSERT INTO fares SELECT rider, bike AS fare FROM rides", "Incompatible schema"},
        {"INSERT INTO repairs VALUES (1, 'bell')", "a value for each"},
        {"INSERT INTO repairs (bike, bike) VALUES (1, 2)", "twice"},
        {"INSERT INTO repairs (bike, ROWOFFSET) VALUES (1, 2)", "not allowed"},
        {"INSERT INTO repairs (bike) VALUES ('one')", "`BIKE`"},
        {"INSERT INTO pings (ROWKEY, tag) VALUES ('a', 'b')", "to match"},
        {"SELECT dock, COUNT(*) FROM rides GROUP BY dock", "Pull queries don't support GROUP BY"},
        {"SELECT * FROM rides ORDER BY bike", "ORDER BY"},
        {"DEFINE n = '1; DROP STREAM rides'; SELECT ${n} FROM rides", "one name or literal"},
        {"DEFINE n = '1'; UNDEFINE n; SELECT ${n} FROM rides", "not defined"},
    };

    (void)state;
    assert_true(is_accepted("INSERT INTO fares SELECT rider, fare FROM rides"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (is_accepted(cases[i][0]) || !strstr(err.message, cases[i][1])) {
            fail_msg("%s: %s", cases[i][0], err.message);
        }
    }
}

static void variables_stay_text_between_quotes(void **state)
{
    (void)state;
    assert_string_equal(parse("DEFINE Dock = 'St Mary''s'; DEFINE s = 'rides'; "
                              "SELECT '${dock}; ${other}' /* ${s} */ FROM ${S};")
                            ->text,
                        "SELECT 'St Mary''s; ${other}' /* ${s} */ FROM rides");
}

static void the_statement_picks_the_dialect(void **state)
{
    static const struct {
        const char *text;
        enum sql_statement_kind kind;
    } cases[] = {
        {"CREATE TABLE t (a INT PRIMARY KEY)", SQL_CREATE_TABLE},
        {"CREATE TABLE t (a INT[]) WITH (value_format='debezium_json')", SQL_CREATE_TABLE},
        {"CREATE TABLE t (a@b INT PRIMARY KEY) WITH (value_format='json')", SQL_CREATE_SOURCE},
        {"SHOW STREAMS; CREATE MATERIALIZED VIEW v AS SELECT a::text FROM t", SQL_CREATE_VIEW},
        {"SHOW VIEWS; CREATE TABLE t AS SELECT a->b FROM s", SQL_CREATE_AS},
        {"DESCRIBE tables.orders", SQL_DESCRIBE},
        {"DESCRIBE TABLES EXTENDED", SQL_SHOW_TABLES},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_non_null(parse(cases[i].text));
        assert_int_equal(parse(cases[i].text)->kind, cases[i].kind);
    }
}

static void a_stored_source_is_the_same_source(void **state)
{
    (void)state;
    for (size_t i = 0; i < source_count; i++) {
        json_t *record = records_of_source(sources[i]);
        const struct ksql_source *copy = records_read_source(record, &arena, &err);

        assert_non_null(copy);
        assert_true(ksql_check_upgrade(sources[i], copy, &arena, &err));
        assert_true(ksql_check_upgrade(copy, sources[i], &arena, &err));
        json_decref(record);
    }
    assert_false(ksql_check_upgrade(sources[0], sources[1], &arena, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_name_their_keys_and_values),
        cmocka_unit_test(joins_keep_only_the_columns_in_use),
        cmocka_unit_test(windows_take_their_defaults),
        cmocka_unit_test(only_state_shows_in_a_layout),
        cmocka_unit_test(pull_queries_pin_leading_keys),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(variables_stay_text_between_quotes),
        cmocka_unit_test(the_statement_picks_the_dialect),
        cmocka_unit_test(a_stored_source_is_the_same_source),
    };

    return cmocka_run_group_tests(tests, declare, free_arena);
}
