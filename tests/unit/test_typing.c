/* What the planner asks of typed expressions, and what typing refuses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "data/key.h"
#include "plan/typing.h"

static struct arena arena;
static struct error err;

static const struct collation english = {
    .name = "default", .locale = "en_US.UTF-8", .deterministic = true, .case_rule = CASE_SIMPLE};
static const struct collation caseless = {
    .name = "caseless", .locale = "und", .case_rule = CASE_ICU};
static const struct typing typing = {.arena = &arena, .collation = &english};

static const struct expr *column(size_t position, const char *type)
{
    return expr_column(&arena, position, typing_type(&typing, type, NULL, 0, &err));
}

static const struct expr *text_in(const struct collation *collation)
{
    struct type *type = arena_alloc(&arena, 1, sizeof *type);

    *type = (struct type){.id = TYPE_TEXT, .collation = collation};
    return expr_column(&arena, 0, type);
}

static const struct expr *literal(const char *text)
{
    return expr_constant(&arena, value_bytes(slice_of(text)), type_simple(TYPE_UNKNOWN));
}

static const struct expr *call(const char *name, const struct expr *left, const struct expr *right)
{
    return typing_call(&typing, name, (const struct expr *[]){left, right},
                       (left != NULL) + (right != NULL), &err);
}

static void assert_refused(const struct expr *expr, const char *message, const char *hint)
{
    assert_null(expr);
    assert_non_null(strstr(err.message, message));
    assert_non_null(strstr(err.hint, hint));
}

static struct slice key_of(const struct expr *expr, const struct value *row)
{
    struct buffer key = {0};
    struct value value;

    assert_true(expr_eval(expr, row, &arena, &value, &err));
    key_encode(expr->type, &value, &key);
    struct slice copy = arena_copy(&arena, buffer_slice(&key));

    buffer_free(&key);
    return copy;
}

static void equal_values_of_different_types_join_by_key(void **state)
{
    static const struct {
        const char *types[2];
        const char *texts[2];
        bool are_equal;
    } cases[] = {
        {{"int2", "int8"}, {"300", "300"}, true},
        {{"int4", "numeric"}, {"300", "300.00"}, true},
        {{"real", "float8"}, {"0.5", "0.5"}, true},
        {{"real", "int8"}, {"16777216", "16777217"}, false},
        {{"varchar", "bpchar"}, {"a ", "a  "}, true},
        {{"text", "bpchar"}, {"a ", "a "}, false},
        {{"date", "timestamptz"}, {"2024-01-05", "2024-01-05 02:00+02"}, true},
        {{"date", "timestamp"}, {"5874897-01-01", "infinity"}, false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct expr *sides[] = {column(0, cases[i].types[0]), column(1, cases[i].types[1])};
        const struct expr *equality = call("=", sides[0], sides[1]);
        struct value row[2];
        struct value result;

        for (size_t side = 0; side < 2; side++) {
            assert_true(value_parse(sides[side]->type, slice_of(cases[i].texts[side]), &arena,
                                    &row[side], &err));
        }
        assert_true(expr_is_key_equality(equality));
        assert_false(expr_can_fail(equality));
        assert_true(expr_eval(equality, row, &arena, &result, &err));
        assert_int_equal(value_is_true(&result), cases[i].are_equal);
        assert_int_equal(
            slice_equal(key_of(equality->arguments[0], row), key_of(equality->arguments[1], row)),
            cases[i].are_equal);
    }
    assert_int_equal(call("=", column(0, "int4"), column(1, "int8"))->arguments[0]->kind,
                     EXPR_COLUMN);
}

static void only_what_can_raise_an_error_can_fail(void **state)
{
    const struct expr *number = column(0, "int4");

    (void)state;
    assert_false(expr_can_fail(typing_cast(&typing, number, type_simple(TYPE_BIGINT), &err)));
    assert_true(expr_can_fail(typing_cast(&typing, number, type_simple(TYPE_SMALLINT), &err)));
    assert_false(expr_can_fail(call("%", number, literal("10"))));
    assert_true(expr_can_fail(call("/", number, literal("-1"))));
    assert_true(expr_can_fail(call("+", number, number)));
    assert_false(expr_can_fail(call("ilike", text_in(&english), literal("a%"))));
    assert_true(expr_can_fail(call("like", text_in(&english), literal("a\\"))));
}

static void constants_fold_unless_they_fail(void **state)
{
    const struct expr *six = typing_number(&typing, slice_of("6"), &err);

    (void)state;
    assert_true(expr_equal(call("/", six, literal("1")), six));
    assert_int_equal(call("/", six, literal("0"))->kind, EXPR_CALL);
}

static void collations_limit_what_text_can_do(void **state)
{
    const struct expr *by_bytes = typing_collate(&typing, literal("a"), "C", &err);

    (void)state;
    assert_non_null(call("=", text_in(&english), literal("a")));
    assert_refused(call("<", text_in(&english), literal("a")), "cannot order", "COLLATE \"C\"");
    assert_refused(call("least", text_in(&english), literal("a")), "cannot order", "COLLATE \"C\"");
    assert_non_null(call("<", text_in(&english), by_bytes));
    assert_non_null(call("<", text_in(&english), text_in(NULL)));
    assert_refused(call("=", text_in(&caseless), literal("a")), "nondeterministic", "COLLATE");
    assert_refused(call("=", call("lower", text_in(&caseless), NULL), literal("a")),
                   "nondeterministic", "COLLATE");
    assert_non_null(call("=", text_in(&caseless), by_bytes));
    assert_refused(call("lower", call("||", text_in(&caseless), text_in(NULL)), NULL),
                   "which collation", "COLLATE");
}

static void refusals_name_the_cause(void **state)
{
    (void)state;
    assert_refused(call("lenght", literal("a"), NULL), "lenght(unknown) does not exist",
                   "\"length\"");
    assert_refused(call("round", column(0, "float8"), column(1, "int4")),
                   "round(double precision, integer)", "(numeric, integer)");
    assert_refused(call("=", column(0, "text"), column(1, "int4")), "text = integer", "casts");
    assert_refused(call("+", column(0, "date"), literal("1")), "not unique", "cast");
    assert_refused(call("now", NULL, NULL), "depends on the clock", "when you read");
    assert_refused(call("=", column(0, "json"), literal("1")), "cannot compare", "text");
    assert_refused(call("date_trunc", literal("dya"), column(0, "date")), "not recognized", "day");
    assert_refused(call("timezone", literal("../../etc/passwd"), column(0, "timestamp")),
                   "not recognized", "Europe/Lisbon");
}

static void like_does_not_backtrack_without_bound(void **state)
{
    const char *text =
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
    const struct expr *match =
        call("like", literal(text), literal("%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%a%b"));

    (void)state;
    assert_int_equal(match->kind, EXPR_CONSTANT);
    assert_false(value_is_true(&match->constant));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_values_of_different_types_join_by_key),
        cmocka_unit_test(only_what_can_raise_an_error_can_fail),
        cmocka_unit_test(constants_fold_unless_they_fail),
        cmocka_unit_test(collations_limit_what_text_can_do),
        cmocka_unit_test(refusals_name_the_cause),
        cmocka_unit_test(like_does_not_backtrack_without_bound),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    return failures;
}
