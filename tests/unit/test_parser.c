#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "sql/syntax.h"

#define VIEW "CREATE MATERIALIZED VIEW v AS\n"

static struct arena arena;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static const struct sql_statement *parse(const char *text)
{
    struct sql_script script = {0};
    struct error err;

    if (!sql_parse(slice_of(text), &arena, &script, &err)) {
        fail_msg("%.200s: %d:%d %s (%s)", text, err.line, err.column, err.message, err.hint);
    }
    assert_int_equal(script.count, 1);
    return script.statements;
}

static const struct error *reject_bytes(struct slice text)
{
    static struct error err;
    struct sql_script script;

    if (sql_parse(text, &arena, &script, &err)) {
        fail_msg("accepted: %.200s", text.data);
    }
    assert_true(err.line > 0 && err.column > 0 && err.hint[0]);
    return &err;
}

/* The text holds one "^", just before the place that the error must point at. */
static void assert_rejected(const char *marked, enum error_code code, const char *words)
{
    int before = (int)strcspn(marked, "^");
    const struct error *err =
        reject_bytes(slice_of(arena_printf(&arena, "%.*s%s", before, marked, marked + before + 1)));
    struct sql_position place = {1, 1};

    for (int i = 0; i < before; i++) {
        place = marked[i] == '\n' ? (struct sql_position){place.line + 1, 1}
                                  : (struct sql_position){place.line, place.column + 1};
    }
    if (err->code != code || err->line != place.line || err->column != place.column ||
        (!strstr(err->message, words) && !strstr(err->hint, words))) {
        fail_msg("%s: %d:%d %s (%s)", marked, err->line, err->column, err->message, err->hint);
    }
}

static const char *render_path(const struct sql_path *path)
{
    const char *text = "";

    for (size_t i = 0; i < path->count; i++) {
        text = arena_printf(&arena, "%s%s%s", text, i ? "." : "",
                            sql_name_lower(&path->parts[i], &arena));
    }
    return text;
}

static const char *render_head(const struct sql_expr *expr)
{
    static const char *const names[] = {
        [SQL_NULL] = "null",       [SQL_AND] = "and",       [SQL_OR] = "or",
        [SQL_BETWEEN] = "between", [SQL_CASE] = "case",     [SQL_SIMPLE_CASE] = "switch",
        [SQL_ARRAY] = "array",     [SQL_SUBSCRIPT] = "at",  [SQL_COLLATE] = "collate",
        [SQL_STAR] = "*",          [SQL_SLICE] = "slice",   [SQL_ROW] = "row",
        [SQL_NAMED] = "named",     [SQL_FIELD] = "field",   [SQL_SUBQUERY] = "query",
        [SQL_QUERY_ROWS] = "rows", [SQL_EXISTS] = "exists", [SQL_ARRAY_QUERY] = "gather",
    };

    switch (expr->kind) {
    case SQL_BOOLEAN:
        return expr->boolean ? "true" : "false";
    case SQL_NUMBER:
    case SQL_OPERATOR:
        return expr->text;
    case SQL_STRING:
        return arena_printf(&arena, "'%s'", expr->text);
    case SQL_ANY:
    case SQL_ALL:
        return arena_printf(&arena, "%s%s", expr->text, expr->kind == SQL_ANY ? "any" : "all");
    case SQL_COLUMN:
        return arena_printf(&arena, "%s%s%s", render_path(&expr->column->table),
                            expr->column->table.count ? "." : "",
                            sql_name_lower(&expr->column->name, &arena));
    case SQL_FUNCTION:
        return arena_printf(
            &arena, "%s%s%s%s", render_path(&expr->function->name), expr->function->star ? "*" : "",
            expr->function->distinct ? "-distinct" : "", expr->function->filter ? "-filter" : "");
    case SQL_CAST:
    case SQL_LITERAL:
        return arena_printf(&arena, "%s/%zu%s%s", render_path(&expr->type->name),
                            expr->type->modifier_count, expr->type->is_array ? "[]" : "",
                            expr->type->unit ? expr->type->unit : "");
    default:
        return names[expr->kind];
    }
}

static const char *render(const struct sql_expr *expr)
{
    const char *text = render_head(expr);

    for (size_t i = 0; i < expr->arguments.count; i++) {
        text = arena_printf(&arena, "%s %s", text, render(expr->arguments.items[i]));
    }
    return expr->arguments.count ? arena_printf(&arena, "(%s)", text) : text;
}

static void expressions_follow_postgresql(void **state)
{
    static const char *const cases[][2] = {
        {"a or b and not c = d", "(or a (and b (not (= c d))))"},
        {"a and b and c", "(and a b c)"},
        {"a - b - c * d ^ e ^ f", "(- (- a b) (* c (^ (^ d e) f)))"},
        {"-a ^ 2", "(^ (- a) 2)"},
        {"-2147483648", "-2147483648"},
        {"- -1.5e3", "1.5e3"},
        {"-1::text", "(- (text/0 1))"},
        {"a<-1", "(< a -1)"},
        {"a != b is null", "(is null (<> a b))"},
        {"a isnull = b notnull", "(is not null (= (is null a) b))"},
        {"a || b + c like d || e", "(like (|| a (+ b c)) (|| d e))"},
        {"a not ilike b escape '!' = c", "(= (not (ilike a b '!')) c)"},
        {"a !~~* b", "(not (ilike a b))"},
        {"a not between 1 + 1 and 3 and b", "(and (not (between a (+ 1 1) 3)) b)"},
        {"a is not distinct from b = c", "(is not distinct from a (= b c))"},
        {"a not in (1, null)", "(not (in a 1 null))"},
        {"a = some (b) or a <> all (array[[1], []])",
         "(or (=any a b) (<>all a (array (array 1) array)))"},
        {"a[1:2][:b][c:]", "(slice (slice (slice a 1 2) -2147483648 b) c 2147483647)"},
        {"(a, b) in ((1, 2), row(3, 4))", "(in (row a b) (row 1 2) (row 3 4))"},
        {"a not in ((select 1) union select 2)", "(not (=any a rows))"},
        {"a in ((select 1), 2) or a > all ((values (1)))", "(or (in a query 2) (>all a rows))"},
        {"((select 1) + 2) * ((select 1) limit 1)", "(* (+ query 2) query)"},
        {"not exists (select from t) and array(table t) = a", "(and (not exists) (= gather a))"},
        {"a not like any (b)", "(not (likeall a b))"},
        {"a not similar to b escape c", "(not (similar to a b c))"},
        {"a ->> 'b' operator(pg_catalog.||) (c).d", "(|| (->> a 'b') (field c))"},
        {"(a, b) overlaps (c, d)", "(overlaps a b c d)"},
        {"overlay(a placing b from 1 for 2)", "(overlay a b 1 2)"},
        {"substring(a similar b escape c)", "(substring a b c)"},
        {"f(a => 1, b := current_date)", "(f (named 1) (named current_date))"},
        {"a[1][2]::int", "(int/0 (at (at a 1) 2))"},
        {"a + b at time zone 'UTC'", "(+ a (timezone 'UTC' b))"},
        {"a < b collate \"C\"", "(< a (collate b))"},
        {"case when a then 1 end", "(case a 1 null)"},
        {"case a when 1 then true else false end", "(switch a 1 true false)"},
        {"cast(a as Timestamp(3) with time zone[])", "(timestamp with time zone/1[] a)"},
        {"a::character varying(3) array[2]", "(character varying/1[] a)"},
        {"a::numeric(5, -2)", "(numeric/2 a)"},
        {"double precision '1' + date '2024-01-01'",
         "(+ (double precision/0 '1') (date/0 '2024-01-01'))"},
        {"interval '1' day", "(interval/0day '1')"},
        {"timestamp + time + interval + key", "(+ (+ (+ timestamp time) interval) key)"},
        {"extract(YEAR from a)", "(extract 'year' a)"},
        {"substring(a for 2)", "(substring a 1 2)"},
        {"substring(a from 2 for 3)", "(substring a 2 3)"},
        {"trim(leading 'x' from a)", "(ltrim a 'x')"},
        {"trim(from a) || trim(a, 'x')", "(|| (btrim a) (btrim a 'x'))"},
        {"position('x' in a)", "(position a 'x')"},
        {"pg_catalog.lower(left(a, 1))", "(pg_catalog.lower (left a 1))"},
        {"count(*) + sum(distinct a) filter (where b)", "(+ count* (sum-distinct-filter a))"},
        {"Shop.public.\"Or\"\"der\".select + `Key`", "(+ shop.public.Or\"der.select Key)"},
        {"1 /* a /* nested */ one */ +--\r\n.5", "(+ 1 .5)"},
        {"'it''s' \n -- on\n ' \\n'", "'it's \\n'"},
        {"E'\\t\\x41\\101\\u00e9\\ud83d\\ude00\\'\\q'", "'\tAA\u00e9\U0001F600'q'"},
        {"$a$it's $$ $a$ || $$$$", "(|| 'it's $$ ' '')"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = arena_printf(&arena, VIEW "SELECT %s FROM t", cases[i][0]);
        const struct sql_item *item = parse(text)->query->select.items;

        assert_string_equal(render(item->expr), cases[i][1]);
        assert_null(item->alias.text);
    }
}

static const char *render_from(const struct sql_from *from)
{
    static const char *const kinds[] = {"x", "left", "right"};

    if (from->kind == SQL_FROM_TABLE) {
        return from->alias.text ? from->alias.text : render_path(&from->table);
    }
    return arena_printf(&arena, "(%s %s %s)", render_from(from->join.sides[0]),
                        kinds[from->join.kind], render_from(from->join.sides[1]));
}

static void joins_nest_as_written(void **state)
{
    static const char *const cases[][2] = {
        {"a, b LEFT OUTER JOIN c USING (k), s.d", "((a x (b left c)) x s.d)"},
        {"a CROSS JOIN b AS source RIGHT JOIN c value (k) ON p", "((a x source) right value)"},
        {"a LEFT JOIN b JOIN c ON p ON q", "(a left (b x c))"},
        {"((a NATURAL LEFT JOIN (b INNER JOIN c ON p)))", "(a left (b x c))"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = arena_printf(&arena, VIEW "SELECT * FROM %s", cases[i][0]);

        assert_string_equal(render_from(parse(text)->query->select.from), cases[i][1]);
    }
}

static void statements_are_told_apart(void **state)
{
    const char *text = "\xef\xbb\xbf;drop connector if exists `a-b`;\r\n  LIST sink CONNECTORS ;;"
                       "describe connector c; describe connector; DESCRIBE TABLE a.b.c EXTENDED;"
                       "show materialized views; show tables; drop materialized view v -- end";
    const enum sql_statement_kind kinds[] = {
        SQL_DROP_CONNECTOR, SQL_SHOW_CONNECTORS, SQL_DESCRIBE_CONNECTOR, SQL_DESCRIBE,
        SQL_DESCRIBE,       SQL_SHOW_VIEWS,      SQL_SHOW_TABLES,        SQL_DROP_VIEW};
    struct sql_script script;
    struct error err;

    (void)state;
    assert_true(sql_parse(slice_of(text), &arena, &script, &err));
    assert_int_equal(script.count, COUNT_OF(kinds));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_int_equal(script.statements[i].kind, kinds[i]);
    }
    assert_true(script.statements[0].if_exists);
    assert_string_equal(sql_name_upper(script.statements[0].name.parts, &arena), "a-b");
    assert_string_equal(script.statements[1].text, "LIST sink CONNECTORS");
    assert_int_equal(script.statements[1].connector_kind, SQL_SINK_CONNECTOR);
    assert_int_equal(script.statements[1].position.line, 2);
    assert_int_equal(script.statements[1].position.column, 3);
    assert_int_equal(script.statements[4].relation_kind, SQL_TABLE_RELATION);
    assert_int_equal(script.statements[4].name.count, 3);
    assert_true(sql_parse((struct slice){0}, &arena, &script, &err));
    assert_int_equal(script.count, 0);
}

static void a_definition_ignores_layout(void **state)
{
    const struct sql_statement *view =
        parse("create or replace materialized view if not exists V as\n"
              "SELECT  A,'Mixed' \"B\" /* why */ FROM T\r\nPRIMARY KEY(a) WITH DATA;");

    (void)state;
    assert_true(view->or_replace && view->if_not_exists);
    assert_int_equal(view->primary_key_count, 1);
    assert_string_equal(view->definition, "select a , 'Mixed' \"B\" from t primary key ( a )");
}

static void properties_become_text(void **state)
{
    const struct sql_statement *connector = parse("CREATE SOURCE CONNECTOR c WITH ('a.b' = 'x''y', "
                                                  "\"Key\" = -1.5, topics = TRUE, 'topics' = 2)");

    (void)state;
    assert_int_equal(connector->property_count, 4);
    assert_string_equal(connector->properties[0].value, "x'y");
    assert_string_equal(connector->properties[1].value, "-1.5");
    assert_string_equal(connector->properties[2].value, "true");
    assert_string_equal(sql_name_upper(&connector->properties[0].key, &arena), "a.b");
    assert_string_equal(sql_name_upper(&connector->properties[2].key, &arena), "TOPICS");
}

static void errors_keep_secrets(void **state)
{
    static const char *const lists[] = {
        "'p' = \"hunter2\")",  "'p' = hunter2)",
        "'p' 'hunter2')",      "'p' = 'a'hunter2')",
        "'p' = 'hunter2",      "'p' = 1hunter2",
        "'p' = 'a')hunter2')", "'hunter2' = 1, 'hunter2' = 2)",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct error *err = reject_bytes(
            slice_of(arena_printf(&arena, "CREATE SINK CONNECTOR c WITH (%s", lists[i])));

        assert_null(
            strstr(arena_printf(&arena, "%s%s%s", err->message, err->cause, err->hint), "hunter2"));
    }
}

static void only_a_statements_own_text_picks_its_dialect(void **state)
{
    static const struct {
        const char *text;
        enum sql_statement_kind kind;
    } cases[] = {
        {"CREATE TABLE t /* /* */ AS */ (a int PRIMARY KEY)", SQL_CREATE_TABLE},
        {"CREATE TABLE t /* /* */ WITH (kafka_topic = 't')", SQL_CREATE_SOURCE},
        {"CREATE TABLE `t` WITH (kafka_topic = 't')", SQL_CREATE_SOURCE},
        {"CREATE TABLE `t` AS SELECT a FROM s", SQL_CREATE_AS},
        {"DESCRIBE FUNCTION `abs`", SQL_DESCRIBE_FUNCTION},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *after = arena_printf(&arena, "SHOW STREAMS; %s", cases[i].text);
        struct sql_script script;
        struct error err;

        assert_int_equal(parse(cases[i].text)->kind, cases[i].kind);
        assert_true(sql_parse(slice_of(after), &arena, &script, &err));
        assert_int_equal(script.statements[1].kind, cases[i].kind);
    }
    assert_rejected("CREATE TABLE t ^/* /* */", ERROR_INVALID, "unterminated comment");
    assert_rejected("CREATE TABLE t (a int PRIMARY KEY) ^/* /* */", ERROR_INVALID,
                    "unterminated comment");
}

static void syntax_errors_point_at_the_place(void **state)
{
    static const char *const cases[][2] = {
        {"^CRATE MATERIALIZED VIEW v", "Expected CREATE."},
        {"SHOW TABLES\n^SHOW VIEWS", "semicolon"},
        {"DROP CONNECTOR a^-b", "double quotes"},
        {"CREATE SOURCE CONNECTOR ^'a' WITH (a = 1)", "connector name"},
        {"CREATE SOURCE CONNECTOR a WITH (a = 1, ^'A' = 2)", "twice"},
        {"CREATE SOURCE CONNECTOR a WITH (a^.b = 1)", "single quotes"},
        {VIEW "SELECT a, ^FROM t", "an expression"},
        {VIEW "SELECT a b ^c FROM t", "a comma or FROM"},
        {VIEW "SELECT a FROM ^order", "reserved word"},
        {VIEW "SELECT a FROM t JOIN u ^WHERE a", "ON or USING"},
        {VIEW "SELECT a FROM t GROUP BY a ^WHERE a", "order"},
        {VIEW "SELECT a < b ^< c FROM t", "chain"},
        {VIEW "SELECT f(a ^b) FROM t", "comma"},
        {VIEW "SELECT (a + 1^", "\")\""},
        {VIEW "SELECT ^'a FROM t", "unterminated string"},
        {VIEW "SELECT a ^/* /* */", "unterminated comment"},
        {VIEW "SELECT ^\"\" FROM t", "empty"},
        {VIEW "SELECT ^1a FROM t", "junk"},
        {VIEW "SELECT ^E'\\xff' FROM t", "escape"},
        {VIEW "SELECT ^E'\\0' FROM t", "escape"},
        {VIEW "SELECT ^E'\\ud83d' FROM t", "escape"},
        {VIEW "SELECT ^\u2018a\u2019 FROM t", "typographic"},
        {VIEW "SELECT ^\xe9 FROM t", "UTF-8"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_rejected(cases[i][0], ERROR_INVALID, cases[i][1]);
    }
    assert_non_null(strstr(reject_bytes((struct slice){"SHOW\0", 5})->message, "NUL"));
    assert_int_equal(reject_bytes(slice_of("/*\u00e9\u20ac*/ x"))->column, 8);
}

static void valid_sql_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"^VALUES (1)", "SELECT"},
        {"CREATE ^VIEW v AS SELECT 1", "MATERIALIZED"},
        {VIEW "WITH a AS (^DELETE FROM t) SELECT * FROM a", "change rows"},
        {VIEW "SELECT a FROM t ^EMIT CHANGES", "EMIT"},
        {VIEW "SELECT a FROM (SELECT a FROM t ^FOR UPDATE) t", "locking"},
        {VIEW "SELECT a FROM t ^TABLESAMPLE system (1)", "TABLESAMPLE"},
        {VIEW "SELECT sum(a) OVER (ROWS 1 PRECEDING ^EXCLUDE TIES) FROM t", "EXCLUDE"},
        {VIEW "SELECT a FROM t WHERE a = ^$1", "parameters"},
        {VIEW "SELECT a FROM t WHERE a = ^?", "parameters"},
        {VIEW "SELECT ^current_user FROM t", "current_user"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_rejected(cases[i][0], ERROR_UNSUPPORTED, cases[i][1]);
    }
}

/* A view whose query is `start`, `open` many times, `middle`, `close` as many times, and `end`. */
static const char *repeat(const char *const parts[5], size_t count)
{
    struct buffer text = {0};

    buffer_printf(&text, VIEW "%s", parts[0]);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < count; i++) {
            buffer_append_text(&text, parts[1 + 2 * side]);
        }
        buffer_append_text(&text, parts[2 + 2 * side]);
    }
    const char *result = arena_text(&arena, buffer_slice(&text));

    buffer_free(&text);
    return result;
}

static void limits_are_enforced(void **state)
{
    static const struct {
        const char *parts[5];
        size_t allowed;
        size_t refused;
        const char *words;
    } cases[] = {
        {{"SELECT ", "(", "a", ")", " FROM t"}, 490, 100000, "nesting"},
        {{"SELECT ", "f(", "a", ")", " FROM t"}, 490, 100000, "nesting"},
        {{"SELECT ", "NOT ", "a", "", " FROM t"}, 490, 100000, "nesting"},
        {{"SELECT ", "", "a", " + a", " FROM t"}, 490, 510, "nesting"},
        {{"SELECT ", "", "a", "::int", " FROM t"}, 490, 510, "nesting"},
        {{"SELECT ARRAY", "[", "a", "]", " FROM t"}, 490, 100000, "nesting"},
        {{"", "(", "SELECT a FROM t", ")", ""}, 490, 100000, "nesting"},
        {{"SELECT a FROM ", "(", "t CROSS JOIN u", ")", ""}, 490, 100000, "nesting"},
        {{"SELECT a FROM t", " JOIN t", "", " ON a", ""}, 490, 100000, "tables"},
        {{"SELECT a", ", a", "", "", " FROM t"}, 1599, 1600, "columns"},
        {{"SELECT ", "", "a", " OR a", " FROM t"}, 5000, 100000, "terms"},
        {{"SELECT ", "(", "a", " BETWEEN a AND a)", " FROM t"}, 10, 60, "terms"},
        {{"SELECT ", "(", "a", ", a) < (a, a)", " FROM t"}, 10, 60, "terms"},
        {{"SELECT a FROM ", "(SELECT a FROM ", "t", ") t", ""}, 240, 100000, "nesting"},
        {{"SELECT ", "(SELECT ", "a", ")", ""}, 240, 100000, "nesting"},
        {{"SELECT a", "", "", " UNION SELECT a", ""}, 490, 100000, "SELECTs"},
        {{"SELECT ", "CASE ", "a", " WHEN a THEN a WHEN a THEN a END", " FROM t"}, 10, 60, "terms"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        parse(repeat(cases[i].parts, cases[i].allowed));
        const struct error *err = reject_bytes(slice_of(repeat(cases[i].parts, cases[i].refused)));

        assert_non_null(strstr(err->message, cases[i].words));
        arena_reset(&arena);
    }
}

/* On the heap, so that the sanitizer sees a read past the end. */
static void every_prefix_parses_or_fails_cleanly(void **state)
{
    const char *text =
        VIEW "SELECT DISTINCT E'\\u00e9\\x4' || $t$\u00e9$t$, CASE a WHEN 1.e+3 THEN trim(both 'x' "
             "from b) END, count(*) FILTER (WHERE c::numeric(3,1)[] = ANY (ARRAY[1])) \"n\" FROM "
             "(s.t x (y) LEFT JOIN u USING (k)) /* c */ WHERE time with time zone '1' NOT BETWEEN "
             "SYMMETRIC -1 AND substring(a FOR 2) GROUP BY 1 HAVING a IS NOT NULL PRIMARY KEY (n)";

    (void)state;
    parse(text);
    for (size_t length = 1; length < strlen(text); length++) {
        char *copy = memcpy(memory_alloc(length, 1), text, length);
        struct sql_script script;
        struct error err;
        bool is_parsed = sql_parse((struct slice){copy, length}, &arena, &script, &err);

        free(copy);
        assert_true(is_parsed || (err.line > 0 && err.column > 0 && err.hint[0]));
    }
}

static void a_definition_of_no_tokens_is_empty(void **state)
{
    (void)state;
    assert_string_equal(parse("CREATE STREAM s  ; ")->definition, "");
    assert_string_equal(parse("CREATE SOURCE STREAM s /* 'a */ ")->definition, "");
    reject_bytes(slice_of("CREATE STREAM s  x 'y"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_follow_postgresql),
        cmocka_unit_test(joins_nest_as_written),
        cmocka_unit_test(statements_are_told_apart),
        cmocka_unit_test(only_a_statements_own_text_picks_its_dialect),
        cmocka_unit_test(a_definition_ignores_layout),
        cmocka_unit_test(a_definition_of_no_tokens_is_empty),
        cmocka_unit_test(properties_become_text),
        cmocka_unit_test(errors_keep_secrets),
        cmocka_unit_test(syntax_errors_point_at_the_place),
        cmocka_unit_test(valid_sql_is_refused_by_name),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(every_prefix_parses_or_fails_cleanly),
    };

    return cmocka_run_group_tests(tests, NULL, free_arena);
}
