/* Sums and averages depend on the values present, and not on what came and went. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "expr/running.h"
#include "plan/typing.h"

enum {
    MOST_VALUES = 12
};

static struct arena arena;
static unsigned short seed[3] = {4, 5, 6};

struct accumulator {
    const struct aggregate_function *function;
    enum type_id argument;
    enum type_id result;
    void *state;
    int64_t count;
};

static struct accumulator start(const char *name, enum type_id argument)
{
    struct accumulator accumulator = {.argument = argument};

    accumulator.function = aggregate_find(name, argument, &accumulator.result);
    accumulator.state = arena_alloc(&arena, 1, accumulator.function->state_size);
    return accumulator;
}

static void add(struct accumulator *accumulator, const char *text, int64_t weight)
{
    struct value value;
    struct error err;

    assert_true(
        value_parse(type_simple(accumulator->argument), slice_of(text), &arena, &value, &err));
    accumulator->function->add(accumulator->state, &value, weight, &arena);
    accumulator->count += weight;
}

static void store_and_load(struct accumulator *accumulator)
{
    struct buffer bytes = {0};

    accumulator->function->encode(accumulator->state, &bytes);
    struct decoder decoder = {.rest = buffer_slice(&bytes)};

    accumulator->state = arena_alloc(&arena, 1, accumulator->function->state_size);
    accumulator->function->decode(accumulator->state, &decoder, &arena);
    assert_true(!decoder.failed && decoder.rest.length == 0);
    buffer_free(&bytes);
}

/* The result's text, or the error's. */
static const char *outcome(const struct accumulator *accumulator)
{
    struct buffer text = {0};
    struct value value;
    struct error err;

    if (!accumulator->function->result(accumulator->state, accumulator->count, &arena, &value,
                                       &err)) {
        return arena_string(&arena, err.message);
    }
    value_print(type_simple(accumulator->result), &value, &text);
    const char *copy = arena_text(&arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static const struct {
    enum type_id type;
    const char *values[MOST_VALUES + 1];
} pools[] = {
    {TYPE_INTEGER, {"1", "-7", "2147483647"}},
    {TYPE_BIGINT, {"3", "9223372036854775807", "-9223372036854775808"}},
    {TYPE_NUMERIC,
     {"1", "1.0", "0.00", "-2.50", "9e40", "1e-50", "-9223372036854775807", "NaN", "inf", "-inf"}},
    {TYPE_REAL, {"0.1", "-0", "3e38", "1e-45", "-16777217", "inf"}},
    {TYPE_DOUBLE, {"0.1", "1e16", "-1e16", "-0", "1.7e308", "5e-324", "3", "NaN", "-inf"}},
    {TYPE_INTERVAL, {"1 mon", "-3 days 00:00:00.000001", "2000000000 days", "infinity"}},
};

static void check_history(const char *name, enum type_id type, const char *const *values)
{
    struct accumulator incremental = start(name, type);
    int64_t weights[MOST_VALUES] = {0};
    long count = 1;

    while (values[count]) {
        count++;
    }
    for (int step = 0; step < 600; step++) {
        long chosen = nrand48(seed) % count;
        int64_t weight = weights[chosen] ? -weights[chosen] : (int64_t)1 << nrand48(seed) % 4 * 19;
        struct accumulator fresh = start(name, type);

        if (weight > 0 && nrand48(seed) % 2) {
            continue; /* So that few values are present at once, and NaN seldom hides the rest. */
        }
        add(&incremental, values[chosen], weight);
        weights[chosen] += weight;
        if (step % 3 == 0) {
            store_and_load(&incremental);
        }
        for (long i = 0; i < count; i++) {
            if (weights[i]) {
                add(&fresh, values[i], weights[i]);
            }
        }
        if (fresh.count) {
            assert_string_equal(outcome(&incremental), outcome(&fresh));
        }
    }
}

static void incremental_equals_recomputed(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        check_history("sum", pools[i].type, pools[i].values);
        check_history("avg", pools[i].type, pools[i].values);
    }
}

static void a_numeric_sum_has_the_largest_scale_present(void **state)
{
    struct accumulator sum = start("sum", TYPE_NUMERIC);

    (void)state;
    add(&sum, "0.000", 1);
    add(&sum, "1.5", 2);
    assert_string_equal(outcome(&sum), "3.000");
    add(&sum, "0.000", -1);
    assert_string_equal(outcome(&sum), "3.0");
}

static void an_overflow_heals(void **state)
{
    struct accumulator sum = start("sum", TYPE_INTEGER);

    (void)state;
    add(&sum, "5", 1);
    add(&sum, "2147483647", INT64_C(1) << 40);
    assert_string_equal(outcome(&sum), "bigint out of range");
    add(&sum, "2147483647", -(INT64_C(1) << 40));
    assert_string_equal(outcome(&sum), "5");
}

static void a_float_sum_is_rounded_once(void **state)
{
    struct accumulator sum = start("sum", TYPE_DOUBLE);

    (void)state;
    add(&sum, "9007199254740992", 1);
    add(&sum, "1", 1);
    assert_string_equal(outcome(&sum), "9.007199254740992e+15"); /* A tie goes to the even one. */
    add(&sum, "1e-300", 1);
    assert_string_equal(outcome(&sum), "9.007199254740994e+15");
    add(&sum, "-9007199254740992", 1);
    add(&sum, "-1", 1);
    assert_string_equal(outcome(&sum), "1e-300");
}

static struct value result_over(struct running_aggregate *running, const struct value *rows,
                                size_t count)
{
    struct value result;
    struct error err;

    for (size_t i = 0; i < count; i++) {
        assert_true(running_add(running, &rows[i], 1, &err));
    }
    assert_true(running_result(running, &result, &err));
    return result;
}

static void slide(const struct aggregate_call *call, const struct value *rows, size_t count)
{
    struct running_aggregate *sliding = running_start(call, &arena);
    struct error err;

    for (size_t first = 0, end = 0; first < count;) {
        bool grows = end < count && (first == end || nrand48(seed) % 2);

        assert_true(running_add(sliding, &rows[grows ? end++ : first++], grows ? 1 : -1, &err));
        struct value found = result_over(sliding, NULL, 0);
        struct value expected = result_over(running_start(call, &arena), rows + first, end - first);

        assert_true(value_identical(&found, &expected));
    }
}

static void resume(const struct aggregate_call *call, const struct value *rows, size_t count)
{
    struct running_aggregate *whole = running_start(call, &arena);
    struct buffer bytes = {0};

    result_over(whole, rows, count / 2);
    running_encode(whole, &bytes);
    struct decoder decoder = {.rest = buffer_slice(&bytes)};
    struct value found =
        result_over(running_decode(call, &decoder, &arena), rows + count / 2, count / 2);
    struct value expected = result_over(whole, rows + count / 2, count / 2);

    assert_true(!decoder.failed && !decoder.rest.length && value_identical(&found, &expected));
    buffer_free(&bytes);
}

static void a_running_aggregate_slides_and_resumes(void **state)
{
    static const char *const names[] = {"count",  "avg",     "min",      "max",
                                        "stddev", "bit_and", "array_agg"};
    const struct expr *column = expr_column(&arena, 0, type_simple(TYPE_INTEGER));
    struct value rows[200];
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = nrand48(seed) % 5 ? value_integer(nrand48(seed) % 9 - 3) : (struct value){0};
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct aggregate_call call = {0};

        assert_true(typing_aggregate(&(struct typing){.arena = &arena}, names[i], &column, 1, false,
                                     &call, &err));
        slide(&call, rows, COUNT_OF(rows));
        if (running_is_small(&call)) {
            resume(&call, rows, COUNT_OF(rows));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(incremental_equals_recomputed),
        cmocka_unit_test(a_numeric_sum_has_the_largest_scale_present),
        cmocka_unit_test(an_overflow_heals),
        cmocka_unit_test(a_running_aggregate_slides_and_resumes),
        cmocka_unit_test(a_float_sum_is_rounded_once),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    return failures;
}
