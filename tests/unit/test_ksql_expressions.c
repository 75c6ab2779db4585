/* ksqlDB's dialect: its grammar, operators, casts, constructors and aggregates. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "data/container.h"
#include "data/key.h"
#include "data/ksql_type.h"
#include "data/schema.h"
#include "format/json_writer.h"
#include "sql/ksql_expr.h"
#include "support/ksql_rig.h"

#define CHECK(examples) ksql_rig_check(examples, COUNT_OF(examples), NULL)

static void literals_and_precedence(void **state)
{
    static const struct ksql_example examples[] = {
        {"-2147483648", "-2147483648 :: INTEGER"},
        {"2147483648", "2147483648 :: BIGINT"},
        {"9223372036854775808", "refused: too large for a BIGINT"},
        {"12.50", "12.50 :: DECIMAL(4, 2)"},
        {".05", "0.05 :: DECIMAL(3, 2)"},
        {"25e-1", "2.5 :: DOUBLE"},
        {"1e999", "refused: too large for a DOUBLE"},
        {"'it''s \\n'", "'it's \\\\n' :: STRING"},
        {"2 + 3 * -4 - 1", "-11"},
        {"'a' || 'b' + 'c' = 'abc'", "true"},
        {"NOT 1 = 2 AND 3 > 4 OR TRUE", "true"},
        {"1 /* a /* b */ + 1 -- c", "2"},
        {"1 < 2 < 3", "refused: syntax error"},
        {"`ROWTIME` - \"ROWTIME\"", "0"},
        {"`rowtime`", "refused: no column rowtime"},
        {"order@2 + user", "refused: no column order@2"},
        {"size", "refused: syntax error"},
        {"${limit}", "refused: not defined"},
        {"1::INT", "refused: unexpected character"},
        {"DATE '2031-04-09'", "refused: not supported"},
        {"lenn('a')", "refused: Can't find any functions"},
        {"SUM(1)", "refused: aggregate function SUM cannot be used here"},
    };

    (void)state;
    CHECK(examples);
}

static void arithmetic_follows_java(void **state)
{
    static const struct ksql_example examples[] = {
        {"2147483647 + 1", "-2147483648 :: INTEGER"},
        {"2147483647 + 2147483648", "4294967295 :: BIGINT"},
        {"-9223372036854775808 / -1", "-9223372036854775808"},
        {"-(-2147483648)", "-2147483648"},
        {"ARRAY[-7 / 2, -7 % 2]", "[-3,-1]"},
        {"1 % 0", "failed: division by zero"},
        {"1e0 / 0", "'Infinity'"},
        {"7.5e0 % 2", "1.5 :: DOUBLE"},
        {"1.25 + 10.5", "11.75 :: DECIMAL(5, 2)"},
        {"1.25 * 3", "3.75 :: DECIMAL(14, 2)"},
        {"1.0 / 8.0", "0.125000 :: DECIMAL(8, 6)"},
        {"1.0 / 3.0", "failed: without rounding"},
        {"17.5 % 4.25", "0.50 :: DECIMAL(3, 2)"},
        {"99999999999999999999.5 + 0.5", "100000000000000000000.0"},
        {"0.1 + 1e0", "1.1 :: DOUBLE"},
        {"no_int + 1", "failed: is NULL"},
        {"'a' + no_string", "'anull'"},
        {"'a' || no_string", "'a'"},
        {"1 + 'a'", "refused: cannot take INTEGER and STRING"},
        {"1 + NULL", "refused: cannot take"},
    };

    (void)state;
    CHECK(examples);
}

static void predicates_have_two_values(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[no_int = 1, no_int <> 1, NOT no_int < 1]", "[false,false,true]"},
        {"ARRAY[no_int IS DISTINCT FROM 1, no_int IS NOT DISTINCT FROM no_int]", "[true,true]"},
        {"no_int = NULL", "refused: cannot take INTEGER and NULL"},
        {"no_boolean AND TRUE", "failed: is NULL"},
        {"FALSE AND no_boolean", "false"},
        {"NOT 1", "refused: needs a BOOLEAN"},
        {"ARRAY[2 = 2.00, 0.1 = 1e-1, 0.10000000000000000001 > 1e-1]", "[true,true,true]"},
        {"ARRAY[0e0 / 0 = 0e0 / 0, 0e0 / 0 <> 1, 0e0 = -0e0]", "[false,false,true]"},
        {"'\U0001F600' < '\uFF21'", "true"},
        {"TO_BYTES('80', 'hex') < TO_BYTES('01', 'hex')", "true"},
        {"TRUE < FALSE", "refused: cannot take"},
        {"1 = '1'", "refused: cannot take"},
        {"MAP('a' := 1, 'q' := 2) = MAP('q' := 2, 'a' := 1)", "true"},
        {"ARRAY[1] < ARRAY[2]", "refused: cannot take"},
        {"FROM_DAYS(1) = '1970-01-02' AND FROM_DAYS(1) < FROM_UNIXTIME(86400001)", "true"},
        {"ROWTIME BETWEEN '1970-01-02T01+0100' AND '1971'", "true"},
        {"'1970-01-02T00:00:00.001' > ROWTIME", "true"},
        {"ROWTIME > 'soon'", "refused: cannot be read as TIMESTAMP"},
        {"5 NOT BETWEEN 1 AND 4.5", "true"},
        {"ARRAY[3 IN (1, '3.0'), no_int IN (1, NULL), '4' IN (4), TRUE IN ('y')]",
         "[true,false,true,true]"},
        {"3 IN ('three')", "refused: invalid input syntax for type INTEGER"},
        {"3 IN (no_string)", "refused: INTEGER = STRING"},
        {"STRUCT(a := 1) IN (STRUCT(a := '1', b := no_int))", "true"},
        {"ARRAY['größe' LIKE 'gr__e', 'abcabd' LIKE '%ab_', 'a' LIKE 'a_', '' LIKE '%']",
         "[true,true,false,true]"},
        {"ARRAY['5%' LIKE '5#%' ESCAPE '#', '5x' LIKE '5#%' ESCAPE '#', 'a\nb' LIKE 'a%']",
         "[true,false,false]"},
        {"'a' LIKE 'b#' ESCAPE '#'", "failed: must not end with escape"},
        {"CASE WHEN no_int > 0 THEN 'up' WHEN TRUE THEN NULL ELSE 'down' END", "null :: STRING"},
        {"CASE 2 WHEN 1 THEN 10.5 WHEN 2 THEN 0.25 END", "0.25 :: DECIMAL(4, 2)"},
        {"CASE WHEN TRUE THEN 1 ELSE 'a' END", "refused: INTEGER and STRING"},
        {"CASE WHEN TRUE THEN NULL END", "refused: no type"},
    };

    (void)state;
    CHECK(examples);
}

static void casts_give_null_when_they_fail(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[CAST(4294967297 AS INT), CAST(1e20 AS INT), CAST(-2.9 AS INT)]",
         "[1,2147483647,-2]"},
        {"ARRAY[CAST(' 12 ' AS INT), CAST('1.0' AS INT), CAST(1 / 0 AS INT)]", "[12,null,null]"},
        {"ARRAY[CAST('Ye' AS BOOLEAN), CAST('1' AS BOOLEAN)]", "[true,false]"},
        {"ARRAY[CAST('1e3' AS DOUBLE), CAST('NaN' AS DOUBLE)]", "[1000.0,null]"},
        {"ARRAY[CAST(2.345 AS DECIMAL(3, 2)), CAST(10 AS DECIMAL(3, 2))]", "[2.35,null]"},
        {"ARRAY[CAST(1.005e0 AS DECIMAL(4, 2)), CAST(1.005e0 AS DECIMAL(20, 2))]", "[1.01,1.00]"},
        {"CAST('-1.5e1' AS DECIMAL(4, 1))", "-15.0"},
        {"CAST(1e7 AS STRING) + CAST(TRUE AS VARCHAR)", "'1.0E7true'"},
        {"CAST(STRUCT(a := ARRAY[1, NULL], b := no_int, `c` := MAP('k' := 1.0)) AS STRING)",
         "'Struct{A=[1, null],c={k=1.0}}'"},
        {"CAST(STRUCT(n := '2', up := 1) AS point)", "{'E':null,'N':2.0}"},
        {"CAST(ARRAY['1', 'b'] AS INT ARRAY)", "null :: ARRAY<INTEGER>"},
        {"CAST(MAP('1' := 2) AS MAP<INT,ARRAY<INT>>)", "refused: is not supported"},
        {"CAST('2031-04' AS TIMESTAMP)", "'2031-04-01T00:00:00.000'"},
        {"CAST('2031-04-09T17:45:08.25-02:30' AS TIMESTAMP)", "'2031-04-09T20:15:08.250'"},
        {"CAST(CAST('1969-12-31T23:15Z' AS TIMESTAMP) AS DATE)", "'1969-12-31'"},
        {"CAST(CAST('07:05:00.900' AS TIME) AS STRING)", "'07:05'"},
        {"CAST('2031-02-29' AS DATE)", "null"},
        {"LEN(CAST('AAEC' AS BYTES))", "3"},
        {"CAST(TRUE AS INT)", "refused: Cast of BOOLEAN to INTEGER"},
        {"CAST(NULL AS STRUCT<>)", "null :: STRUCT< >"},
        {"CAST(1 AS DECIMAL(2, 3))", "refused: a scale from 0"},
        {"CAST(1 AS DECIMAL(1001, 0))", "refused: up to 1000 digits"},
        {"CAST(1 AS money)", "refused: does not exist"},
    };

    (void)state;
    CHECK(examples);
}

static void containers_are_built_and_read(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[1, 2.5, '3.25', NULL]", "[1.00,2.50,3.25,null] :: ARRAY<DECIMAL(12, 2)>"},
        {"ARRAY[ARRAY[1], ARRAY[3000000000]]", "[[1],[3000000000]] :: ARRAY<ARRAY<BIGINT>>"},
        {"ARRAY[1, 1 / 0]", "[1,null]"},
        {"ARRAY[]", "refused: have no type"},
        {"ARRAY[1, TRUE]", "refused: INTEGER = BOOLEAN"},
        {"MAP('b' := 1, 'a' := 2, LCASE('B') := 3)", "{'a':2,'b':3}"},
        {"MAP('b' := 1, 'b' := 3)", "refused: written twice"},
        {"MAP('a' := NULL)", "refused: have no type"},
        {"STRUCT(a := 1, A := 2)", "refused: two fields named"},
        {"ARRAY[ARRAY[4, 5][1], ARRAY[4, 5][-1], ARRAY[4][0], ARRAY[4][2], ARRAY[4][-2]]",
         "[4,5,null,null,null]"},
        {"MAP(3000000000 := 'far', 1 := 'near')[1]", "'near'"},
        {"STRUCT(s := STRUCT(`t` := ARRAY[9]))->s->`t`[1]", "9"},
        {"CAST(NULL AS point)->e", "null :: DOUBLE"},
        {"STRUCT(a := 1)->b", "refused: no field \"B\""},
        {"STRUCT(a := 1)['A']", "refused: cannot take a subscript"},
        {"ARRAY[1]['1']", "refused: must be INTEGER"},
    };

    (void)state;
    CHECK(examples);
}

static void properties_change_how_nulls_arise(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[1, 1 / 0]", "failed: division by zero"},
        {"CAST('x' AS INT)", "failed: cannot be read as INTEGER"},
        {"CAST(no_int AS STRING)", "'null'"},
    };
    json_t *properties = json_pack("{ssss}", "ksql.nested.error.set.null", "false",
                                   "ksql.cast.strings.preserve.nulls", "FALSE");

    (void)state;
    ksql_rig_check(examples, COUNT_OF(examples), properties);
    json_decref(properties);
}

static const char *nested(struct ksql_rig *rig, const char *open, const char *core,
                          const char *close, int depth)
{
    struct buffer text = {0};

    for (int i = 0; i <= 2 * depth; i++) {
        buffer_append_text(&text, i < depth ? open : i == depth ? core : close);
    }
    const char *outcome = ksql_rig_run(rig, buffer_text(&text));

    buffer_free(&text);
    return outcome;
}

static void nesting_has_limits(void **state)
{
    static const char *const forms[][2] = {
        {"(", ")"},      {"NOT ", ""},    {"- ", ""},
        {"ABS(", ")"},   {"1 IN (", ")"}, {"", " + 1"},
        {"ARRAY[", "]"}, {"", "[1]"},     {"CASE WHEN ", " THEN 1 END"},
    };
    struct ksql_rig rig;

    (void)state;
    ksql_rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_string_equal(nested(&rig, forms[i][0], "1", forms[i][1], 20000),
                            "refused: too many levels of nesting");
    }
    assert_string_equal(nested(&rig, "ABS(", "-1", ")", 400), "1 :: INTEGER");
    assert_non_null(strstr(nested(&rig, "ARRAY[", "1", "]", 101), "up to 100 levels"));
    assert_non_null(
        strstr(nested(&rig, "TRANSFORM(", "ARRAY[1]", ", v => STRUCT(a := v, b := v))", 40),
               "10000 parts"));
    arena_free(&rig.arena);
}

static bool same_name(void *context, const struct sql_expr *left, const struct sql_expr *right)
{
    (void)context;
    return ksql_names_equal(&left->column->name, &right->column->name);
}

static void formatted_text_parses_to_the_same_tree(void **state)
{
    static const struct ksql_example examples[] = {
        {"a+b*- -1", "(A + (B * - -1))"},
        {"not t.a is null or `b c` like 'x''' escape '!'",
         "((NOT (T.A IS NULL)) OR (`b c` LIKE 'x''' ESCAPE '!'))"},
        {"a not between 1 and 2 and b in (1, null)",
         "((NOT (A BETWEEN 1 AND 2)) AND (B IN (1, null)))"},
        {"case a when 1 then s->f[2] end", "(CASE A WHEN 1 THEN S->F[2] END)"},
        {"cast(map(1 := struct(`END` := 2)) as map<int, struct<x decimal(3,1)>>)",
         "CAST(MAP(1:=STRUCT(`END`:=2)) AS MAP<INT, STRUCT<X DECIMAL(3, 1)>>)"},
        {"reduce(array[count(*)], 0, (s, v) => s + v)",
         "REDUCE(ARRAY[COUNT(*)], 0, (S, V) => (S + V))"},
        {"dateadd(day, 1, day)", "DATEADD(DAYS, 1, DAY)"},
    };
    struct ksql_rig rig;

    (void)state;
    ksql_rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct sql_expr *node = ksql_rig_parse(&rig, examples[i].text);

        assert_string_equal(ksql_expr_text(node, &rig.arena), examples[i].expected);
        for (size_t other = 0; other < COUNT_OF(examples); other++) {
            assert_int_equal(sql_expr_equal(node, ksql_rig_parse(&rig, examples[other].expected),
                                            same_name, NULL),
                             other == i);
        }
    }
    arena_free(&rig.arena);
}

static const struct expr *bind(struct ksql_rig *rig, const char *text)
{
    const struct expr *expr = ksql_bind(&rig->scope, ksql_rig_parse(rig, text), &rig->err);

    assert_non_null(expr);
    return expr;
}

static struct value evaluate(struct ksql_rig *rig, const struct expr *expr)
{
    struct value value;

    assert_true(expr_eval(expr, rig->row, &rig->arena, &value, &rig->err));
    return value;
}

static void inserted_values_lose_nothing(void **state)
{
    static const char *const examples[][3] = {
        {"7", "CAST(NULL AS DECIMAL(3, 2))", "7.00"},
        {"7.125", "CAST(NULL AS DECIMAL(3, 2))", "refused: without rounding"},
        {"7e0", "1", "refused: expected type INTEGER"},
        {"'7'", "1", "refused: expected type INTEGER"},
        {"ARRAY['2031-04-09']", "ARRAY[FROM_DAYS(0)]", "['2031-04-09'] :: ARRAY<DATE>"},
        {"STRUCT(n := 1)", "CAST(NULL AS point)", "{'E':null,'N':1.0}"},
        {"STRUCT(up := 1)", "CAST(NULL AS point)", "refused: expected type STRUCT"},
    };
    struct ksql_rig rig;

    (void)state;
    ksql_rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct expr *expr = ksql_coerce(&rig.scope, bind(&rig, examples[i][0]),
                                              bind(&rig, examples[i][1])->type, &rig.err);
        struct value value = expr ? evaluate(&rig, expr) : (struct value){0};

        assert_true(ksql_rig_matches(examples[i][0],
                                     expr
                                         ? ksql_rig_show(&rig, expr->type, &value)
                                         : arena_printf(&rig.arena, "refused: %s", rig.err.message),
                                     examples[i][2]));
    }
    arena_free(&rig.arena);
}

static void containers_serve_as_keys_and_columns(void **state)
{
    struct ksql_rig rig;
    struct buffer texts[2] = {0};

    (void)state;
    ksql_rig_start(&rig);
    const struct expr *rising =
        bind(&rig, "ARRAY[STRUCT(a := ARRAY['x'], b := MAP(1 := TRUE)),"
                   "STRUCT(a := ARRAY['x'], b := MAP(2 := TRUE)),"
                   "STRUCT(a := ARRAY['x', NULL]), STRUCT(a := ARRAY['y'])]");
    struct value all = evaluate(&rig, rising);
    struct value_list list = container_open(rising->type, &all, &rig.arena);
    struct column column = {.name = "K", .type = rising->type->element};

    for (size_t i = 0; i < list.count; i++) {
        texts[i % 2].length = 0;
        key_encode(column.type, &list.items[i], &texts[i % 2]);
        assert_true(
            !i || slice_compare(buffer_slice(&texts[1 - i % 2]), buffer_slice(&texts[i % 2])) < 0);
        assert_true(!i || value_compare(column.type, &list.items[i - 1], &list.items[i]) < 0);
    }
    texts[0].length = texts[1].length = 0;
    json_write_value(column.type, list.items, &texts[0]);
    assert_string_equal(buffer_text(&texts[0]), "{\"A\":[\"x\"],\"B\":{\"1\":true}}");
    schema_encode(&(struct table_schema){.columns = &column, .column_count = 1}, &texts[1]);
    assert_true(type_identical(
        schema_decode(buffer_slice(&texts[1]), &rig.arena, &rig.err)->columns[0].type,
        column.type));
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    arena_free(&rig.arena);
}

/* Every step is followed by a trip through the stored form. */
static void step(struct ksql_rig *rig, const struct aggregator_call *call, void *state,
                 struct value_list rows, size_t position, bool undoes)
{
    struct value *arguments = arena_alloc(&rig->arena, call->argument_count, sizeof *arguments);
    struct aggregator_input input = {.arguments = arguments, .sequence = (int64_t)position};
    struct buffer stored = {0};

    rig->row[KSQL_RIG_X] = rows.items[position];
    for (size_t i = 0; i < call->argument_count; i++) {
        arguments[i] = evaluate(rig, call->arguments[i]);
    }
    (undoes ? call->function->undo : call->function->add)(call, state, &input, &rig->arena);
    call->function->encode(call, state, &stored);
    struct decoder decoder = {.rest = arena_copy(&rig->arena, buffer_slice(&stored))};

    memset(state, 0, call->function->state_size);
    call->function->decode(call, state, &decoder, &rig->arena);
    assert_false(decoder.failed || decoder.rest.length);
    buffer_free(&stored);
}

/* The rows from `split` on go to a second state, which is merged. The last may come twice. */
static const char *aggregate(struct ksql_rig *rig, const struct aggregator_call *call,
                             struct value_list rows, size_t split, bool undoes)
{
    void *states[] = {arena_alloc(&rig->arena, 1, call->function->state_size),
                      arena_alloc(&rig->arena, 1, call->function->state_size)};
    struct value result;

    for (size_t i = 0; i < rows.count; i++) {
        step(rig, call, states[i >= split], rows, i, false);
    }
    call->function->merge(call, states[0], states[1], &rig->arena);
    for (int i = 0; i < 2 && undoes; i++) {
        step(rig, call, states[0], rows, rows.count - 1, i);
    }
    if (!call->function->result(call, states[0], &rig->arena, &result, &rig->err)) {
        return arena_printf(&rig->arena, "failed: %s", rig->err.message);
    }
    return ksql_rig_show(rig, call->type, &result);
}

static bool check_aggregate(struct ksql_rig *rig, const char *const example[3])
{
    const struct expr *array = bind(rig, example[1]);
    struct value all = evaluate(rig, array);
    struct value_list rows = container_open(array->type, &all, &rig->arena);
    struct aggregator_call call;
    bool matches = true;

    rig->x_type = array->type->element;
    if (!ksql_bind_aggregate(&rig->scope, ksql_rig_parse(rig, example[0]), &call, &rig->err)) {
        return ksql_rig_matches(
            example[0], arena_printf(&rig->arena, "refused: %s", rig->err.message), example[2]);
    }
    for (size_t split = 0; split <= rows.count && matches; split++) {
        matches = ksql_rig_matches(
            example[0], aggregate(rig, &call, rows, split, call.function->undo && split % 2),
            example[2]);
    }
    return matches;
}

static void aggregates_survive_storing_merging_and_undoing(void **state)
{
    static const char *const examples[][3] = {
        {"COUNT(*)", "ARRAY[4, NULL, 4]", "3 :: BIGINT"},
        {"COUNT(x)", "ARRAY[4, NULL, 4]", "2"},
        {"SUM(x)", "ARRAY[2147483647, NULL, 2]", "-2147483647 :: INTEGER"},
        {"SUM(x)", "ARRAY[1.25, -0.5]", "0.75 :: DECIMAL(3, 2)"},
        {"SUM(x)", "ARRAY[9.5, 0.5]", "failed: too large"},
        {"SUM(x)", "ARRAY[CAST(NULL AS DOUBLE)]", "0.0"},
        {"SUM(x)", "ARRAY['a']", "refused: does not accept parameters (STRING)"},
        {"SUM_LIST(x)", "ARRAY[ARRAY[1, NULL], NULL, ARRAY[2, 3]]", "6"},
        {"AVG(x)", "ARRAY[2147483647, NULL, 2147483646]", "2.1474836465E9"},
        {"AVG(x)", "ARRAY[0.5, 1.0]", "0.75"},
        {"STDDEV_SAMP(x)", "ARRAY[1, NULL, 3, 5]", "4.0"},
        {"STDDEV_SAMPLE(x)", "ARRAY[1, 3, 5]", "2.0"},
        {"CORRELATION(x, 10 - 2 * x)", "ARRAY[1, 2, 4]", "-1.0"},
        {"MAX(x)", "ARRAY['pear', NULL, 'fig']", "'pear'"},
        {"MIN(x)", "ARRAY[FROM_DAYS(3), FROM_DAYS(2)]", "'1970-01-03'"},
        {"MIN(x)", "ARRAY[no_int]", "null"},
        {"ATTR(x)", "ARRAY['same', 'same']", "'same'"},
        {"ATTR(x)", "ARRAY['one', NULL]", "null"},
        {"COLLECT_LIST(x)", "ARRAY[7, NULL, 7]", "[7,null,7]"},
        {"COLLECT_SET(x)", "ARRAY[7, NULL, 7, 8, 9]", "[7,null,8]"},
        {"HISTOGRAM(x)", "ARRAY['b', 'a', 'b']", "{'a':1,'b':2}"},
        {"COUNT_DISTINCT(x)", "ARRAY['b', 'a', NULL, 'b']", "2"},
        {"EARLIEST_BY_OFFSET(x)", "ARRAY[NULL, 1, 2]", "1"},
        {"EARLIEST_BY_OFFSET(x, 2, FALSE)", "ARRAY[NULL, 1, 2]", "[null,1]"},
        {"LATEST_BY_OFFSET(x, FALSE)", "ARRAY[1, NULL]", "null"},
        {"LATEST_BY_OFFSET(x, 2)", "ARRAY[1, 2, 3, NULL]", "[2,3]"},
        {"LATEST_BY_OFFSET(x, 0)", "ARRAY[1]", "refused: 1 or more"},
        {"LATEST_BY_OFFSET(x, x)", "ARRAY[1]", "refused: must be a literal"},
        {"TOPK(x, 3)", "ARRAY[5, 9, NULL, 1, 9, 6]", "[9,9,6]"},
        {"TOPK(LEN(x), x, 2)", "ARRAY['b', 'cc', 'a']",
         "[{'sort_col':2,'col0':'cc'},{'sort_col':1,'col0':'b'}]"},
        {"TOPKDISTINCT(x, 3)", "ARRAY[5, 9, 1, 9, 6]", "[9,6,5]"},
    };
    struct ksql_rig rig;
    size_t wrong = 0;

    (void)state;
    ksql_rig_start(&rig);
    rig.scope.properties = json_pack("{ss}", "ksql.functions.collect_set.limit", "3");
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        wrong += !check_aggregate(&rig, examples[i]);
    }
    json_decref(rig.scope.properties);
    arena_free(&rig.arena);
    assert_int_equal(wrong, 0);
}

static void distinct_counts_are_close(void **state)
{
    struct ksql_rig rig;
    struct aggregator_call call;
    struct value estimate;

    (void)state;
    ksql_rig_start(&rig);
    assert_true(ksql_bind_aggregate(&rig.scope, ksql_rig_parse(&rig, "COUNT_DISTINCT(ROWTIME)"),
                                    &call, &rig.err));
    void *sketch = arena_alloc(&rig.arena, 1, call.function->state_size);

    for (int64_t count = 1; count <= 200000; count++) {
        struct value number = value_integer(count);

        call.function->add(&call, sketch, &(struct aggregator_input){.arguments = &number},
                           &rig.arena);
        assert_true(call.function->result(&call, sketch, &rig.arena, &estimate, &rig.err));
        assert_true(llabs(estimate.integer - count) <= count / 25);
    }
    arena_free(&rig.arena);
}

static void table_functions_give_their_rows(void **state)
{
    static const struct ksql_example examples[] = {
        {"EXPLODE(ARRAY['a', NULL])", "['a',null]"},
        {"CUBE_EXPLODE(ARRAY[7, NULL, 8])",
         "[[null,null,null],[null,null,8],[7,null,null],[7,null,8]]"},
        {"CUBE_EXPLODE(GENERATE_SERIES(1, 17))", "failed: up to 16"},
    };
    struct ksql_rig rig;
    struct table_function_call call;
    struct value rows;

    (void)state;
    ksql_rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_true(ksql_bind_table_function(&rig.scope, ksql_rig_parse(&rig, examples[i].text),
                                             &call, &rig.err));
        assert_true(ksql_rig_matches(examples[i].text,
                                     expr_eval(call.array, rig.row, &rig.arena, &rows, &rig.err)
                                         ? ksql_rig_show(&rig, call.array->type, &rows)
                                         : arena_printf(&rig.arena, "failed: %s", rig.err.message),
                                     examples[i].expected));
    }
    arena_free(&rig.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_and_precedence),
        cmocka_unit_test(arithmetic_follows_java),
        cmocka_unit_test(predicates_have_two_values),
        cmocka_unit_test(casts_give_null_when_they_fail),
        cmocka_unit_test(containers_are_built_and_read),
        cmocka_unit_test(properties_change_how_nulls_arise),
        cmocka_unit_test(nesting_has_limits),
        cmocka_unit_test(formatted_text_parses_to_the_same_tree),
        cmocka_unit_test(inserted_values_lose_nothing),
        cmocka_unit_test(containers_serve_as_keys_and_columns),
        cmocka_unit_test(aggregates_survive_storing_merging_and_undoing),
        cmocka_unit_test(distinct_counts_are_close),
        cmocka_unit_test(table_functions_give_their_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
