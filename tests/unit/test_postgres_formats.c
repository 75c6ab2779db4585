/* The PostgreSQL connector's pure functions: what it reads from the wire, and its name lists. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "postgres/copy_text.h"
#include "postgres/pgoutput.h"
#include "postgres/survey.h"

#define BYTES(literal) ((struct slice){literal, sizeof(literal) - 1})
#define ZERO "\0\0\0\0\0\0\0\0"
#define DATA "w" ZERO ZERO ZERO
#define UPDATE DATA "U\0\0\0\7K\0\2t\0\0\0\1xnN\0\2t\0\0\0\2yzu"
#define RELATION DATA "R\0\0\0\7public\0t\0d\0\1\1id\0\0\0\0\27\377\377\377\377"
#define TRUNCATE DATA "T\0\0\0\2\0\0\0\0\7\0\0\0\10"
#define BEGIN DATA "B\0\0\0\1\0\0\0\2\0\0\0\0\0\0\3\350\0\0\0\11"

static void assert_text(struct weir_value value, const char *expected)
{
    assert_int_equal(value.kind, WEIR_VALUE_TEXT);
    assert_true(slice_equal((struct slice){value.data, value.length}, slice_of(expected)));
}

static void messages_are_decoded(void **state)
{
    struct arena arena = {0};
    struct pgoutput_message message;

    (void)state;
    assert_true(pgoutput_decode(BYTES(UPDATE), &arena, &message));
    assert_int_equal(message.relation, 7);
    assert_text(message.old_row.values[0], "x");
    assert_int_equal(message.old_row.values[1].kind, WEIR_VALUE_NULL);
    assert_text(message.new_row.values[0], "yz");
    assert_int_equal(message.new_row.values[1].kind, WEIR_VALUE_UNCHANGED);

    assert_true(pgoutput_decode(BYTES(RELATION), &arena, &message));
    assert_true(message.columns[0].is_identity);
    assert_int_equal(message.columns[0].type, 23);
    assert_int_equal(message.columns[0].modifier, -1);

    assert_true(pgoutput_decode(BYTES(TRUNCATE), &arena, &message));
    assert_int_equal(message.truncated[1], 8);

    assert_true(pgoutput_decode(BYTES(BEGIN), &arena, &message));
    assert_int_equal(message.lsn, pg_lsn_parse("1/2"));
    assert_int_equal(message.committed_ms, INT64_C(946684800001));
    assert_int_equal(message.xid, 9);
    arena_free(&arena);
}

/* Each copy has its exact size, so that the sanitizer sees any read past the end. */
static void damaged_messages_are_refused_or_stay_in_bounds(void **state)
{
    const struct slice samples[] = {BYTES(UPDATE), BYTES(RELATION), BYTES(TRUNCATE), BYTES(BEGIN)};
    struct pgoutput_message message;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        for (size_t place = 0; place < samples[i].length; place++) {
            struct arena arena = {0};
            char *copy =
                memcpy(memory_alloc(samples[i].length, 1), samples[i].data, samples[i].length);

            assert_false(pgoutput_decode((struct slice){copy, place}, &arena, &message));
            copy[place] = (char)0xff;
            if (!pgoutput_decode((struct slice){copy, samples[i].length}, &arena, &message)) {
                assert_true(arena.size < 16 * 1024);
            }
            arena_free(&arena);
            free(copy);
        }
    }
}

static void copy_lines_are_split_and_unescaped(void **state)
{
    char line[] = "a\\tb\\\\\t\\N\t\t\\\\N\n";
    char short_line[] = "a\tb\n";
    char empty_line[] = "\n";
    struct weir_value values[4];

    (void)state;
    assert_true(pg_copy_split(line, strlen(line), values, 4));
    assert_text(values[0], "a\tb\\");
    assert_int_equal(values[1].kind, WEIR_VALUE_NULL);
    assert_text(values[2], "");
    assert_text(values[3], "\\N");
    assert_false(pg_copy_split(short_line, 4, values, 3));
    assert_false(pg_copy_split(short_line, 4, values, 1));
    assert_false(pg_copy_split(short_line, 3, values, 2));
    assert_true(pg_copy_split(empty_line, 1, values, 0));
}

static void snapshots_show_ended_transactions_across_wraparound(void **state)
{
    (void)state;
    assert_true(pg_snapshot_shows("10:20:10,15", 14));
    assert_false(pg_snapshot_shows("10:20:10,15", 15));
    assert_false(pg_snapshot_shows("20:20:", 20));
    assert_true(pg_snapshot_shows("4294967300:4294967300:", UINT32_MAX));
    assert_false(pg_snapshot_shows("4294967295:4294967295:", 3));
    assert_false(pg_snapshot_shows("", 3));
}

static void patterns_match_whole_names(void **state)
{
    struct name_filter filter = {0};
    struct error err;

    (void)state;
    assert_true(name_filter_compile(&filter, "table", "a|ab, ,x\\d{1\\,2},", NULL, &err));
    assert_true(name_filter_accepts(&filter, "AB"));
    assert_true(name_filter_accepts(&filter, "x12"));
    assert_false(name_filter_accepts(&filter, "abc"));
    assert_false(name_filter_accepts(&filter, "x123"));
    name_filter_free(&filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_decoded),
        cmocka_unit_test(damaged_messages_are_refused_or_stay_in_bounds),
        cmocka_unit_test(copy_lines_are_split_and_unescaped),
        cmocka_unit_test(snapshots_show_ended_transactions_across_wraparound),
        cmocka_unit_test(patterns_match_whole_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
