/* Values: their text, their JSON, their stored encodings and their order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "data/floating.h"
#include "data/json_text.h"
#include "data/key.h"
#include "data/row.h"
#include "format/json_writer.h"

enum {
    SAMPLES = 120
};

static struct arena arena;
static struct buffer text;
static unsigned short seed[3] = {1, 2, 3};

static const char *const moods[] = {"sad", "ok", "happy"};
static const struct type mood = {
    .id = TYPE_ENUM, .name = "mood", .labels = moods, .label_count = 3};
static const struct type numeric = {.id = TYPE_NUMERIC};
static const struct type string = {.id = TYPE_TEXT};
static const struct type numerics = {.id = TYPE_ARRAY, .element = &numeric, .delimiter = ','};
static const struct type strings = {.id = TYPE_ARRAY, .element = &string, .delimiter = ','};

static const struct type *type_of(enum type_id id)
{
    return id == TYPE_ENUM ? &mood : id == TYPE_ARRAY ? &numerics : type_simple(id);
}

static int pick(int count)
{
    return (int)(nrand48(seed) % count);
}

static int64_t pick_integer(void)
{
    return (int64_t)((uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed)) >> pick(64);
}

static struct value parsed(const struct type *type, const char *input)
{
    struct value value = {0};
    struct error err;

    if (!value_parse(type, slice_of(input), &arena, &value, &err)) {
        fail_msg("%s", err.message);
    }
    return value;
}

static const char *printed(const struct type *type, struct value value)
{
    text.length = 0;
    value_print(type, &value, &text);
    return arena_text(&arena, buffer_slice(&text));
}

static struct slice key_of(const struct type *type, struct value value)
{
    text.length = 0;
    key_encode(type, &value, &text);
    return arena_copy(&arena, buffer_slice(&text));
}

static const struct {
    enum type_id id;
    const char *input;
    const char *output;
    const char *json;
} spellings[] = {
    {TYPE_BOOLEAN, " Yes ", "t", "true"},
    {TYPE_BIGINT, "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"},
    {TYPE_REAL, "1000000", "1e+06", "1e+06"},
    {TYPE_DOUBLE, "1e23", "9.999999999999999e+22", "9.999999999999999e+22"},
    {TYPE_DOUBLE, "-inf", "-Infinity", "\"-Infinity\""},
    {TYPE_NUMERIC, "-.50e-1", "-0.050", "-0.050"},
    {TYPE_NUMERIC, "12e20", "1200000000000000000000", "1200000000000000000000"},
    {TYPE_NUMERIC, "nan", "NaN", "\"NaN\""},
    {TYPE_TEXT, "a\"\\\n\x01", "a\"\\\n\x01", "\"a\\\"\\\\\\n\\u0001\""},
    {TYPE_BYTEA, "a\\000", "\\x6100", "\"\\\\x6100\""},
    {TYPE_DATE, "March 15, 0044 BC", "0044-03-15 BC", "\"0044-03-15 BC\""},
    {TYPE_TIME, "24:00", "24:00:00", "\"24:00:00\""},
    {TYPE_TIMETZ, "05:00:00-109", "05:00:00-01:09", "\"05:00:00-01:09\""},
    {TYPE_TIMETZ, "1:02:03.40-05:30:15", "01:02:03.4-05:30:15", "\"01:02:03.4-05:30:15\""},
    {TYPE_TIMESTAMPTZ, "2024-01-01T01:00+02", "2023-12-31 23:00:00+00",
     "\"2023-12-31T23:00:00+00:00\""},
    {TYPE_INTERVAL, "P-1M1DT-2H", "-1 mons +1 day -02:00:00", "\"-1 mons +1 day -02:00:00\""},
    {TYPE_INTERVAL, "-Infinity", "-infinity", "\"-infinity\""},
    {TYPE_ARRAY, "[0:1][1:1]={{ 1.0 },{null}}", "[0:1][1:1]={{1.0},{NULL}}", "[[1.0],[null]]"},
};

static void spellings_print_as_in_postgresql(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const struct type *type = type_of(spellings[i].id);
        struct value value = parsed(type, spellings[i].input);

        assert_string_equal(printed(type, value), spellings[i].output);
        text.length = 0;
        json_write_value(type, &value, &text);
        assert_string_equal(buffer_text(&text), spellings[i].json);
    }
}

static void bad_text_is_refused_with_its_cause(void **state)
{
    static const struct {
        enum type_id id;
        const char *input;
        const char *message;
    } cases[] = {
        {TYPE_BOOLEAN, "o", "invalid input syntax for type boolean"},
        {TYPE_SMALLINT, "32768", "out of range for type smallint"},
        {TYPE_INTEGER, "1.0", "invalid input syntax for type integer"},
        {TYPE_REAL, "1e39", "out of range for type real"},
        {TYPE_NUMERIC, "1e131072", "overflows numeric format"},
        {TYPE_NUMERIC, "1e-16384", "overflows numeric format"},
        {TYPE_DATE, "01/02/2024", "invalid input syntax for type date"},
        {TYPE_DATE, "2023-02-29", "field value out of range"},
        {TYPE_DATE, "today", "depends on the clock"},
        {TYPE_TIMESTAMP, "294277-01-01", "timestamp out of range"},
        {TYPE_TIMESTAMPTZ, "2024-01-05 10:00 QQT", "invalid input syntax"},
        {TYPE_INTERVAL, "1 day 2 days", "invalid input syntax for type interval"},
        {TYPE_INTERVAL, "2147483648 days", "out of range"},
        {TYPE_UUID, "a0eebc99", "invalid input syntax for type uuid"},
        {TYPE_ENUM, "glad", "invalid input value for enum mood"},
        {TYPE_ARRAY, "{{1},{1,2}}", "malformed array literal"},
        {TYPE_ARRAY, "{{{{{{{1}}}}}}}", "malformed array literal"},
        {TYPE_ARRAY, "[1:3]={1}", "malformed array literal"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value;
        struct error err;

        assert_false(
            value_parse(type_of(cases[i].id), slice_of(cases[i].input), &arena, &value, &err));
        assert_non_null(strstr(err.message, cases[i].message));
    }
}

static const char *random_word(const char *alphabet, int longest)
{
    char *word = arena_alloc(&arena, (size_t)longest + 1, 1);

    for (int i = pick(longest + 1); i > 0; i--) {
        word[i - 1] = alphabet[pick((int)strlen(alphabet))];
    }
    return word;
}

static const char *random_numeric(void)
{
    static const char *const specials[] = {"NaN", "Infinity", "-Infinity"};
    int longest = pick(2) ? 2 : 40;

    return pick(10) ? arena_printf(&arena, "%s0%s.%s", pick(2) ? "-" : "",
                                   random_word("0019", longest), random_word("0019", longest))
                    : specials[pick(3)];
}

static const char *random_text(enum type_id id)
{
    switch (id) {
    case TYPE_NUMERIC:
        return random_numeric();
    case TYPE_TIMETZ:
        return arena_printf(&arena, "%d:00:00.%d%+d", pick(24), pick(2), pick(31) - 15);
    case TYPE_TIMESTAMPTZ:
        return arena_printf(&arena, "%04d-%d-%d 1:2:3.%d %s", 1 + pick(4000), 1 + pick(12),
                            1 + pick(28), pick(1000000), pick(2) ? "BC" : "AD");
    case TYPE_INTERVAL:
        return arena_printf(&arena, "%d mon %d d %d h", pick(3) - 1, 15 * pick(5) - 30,
                            360 * pick(5) - 720);
    case TYPE_ENUM:
        return moods[pick(3)];
    case TYPE_ARRAY: {
        static const char *const shapes[] = {"{}",      "{1}",       "{1,NULL}",   "{1,1.0}",
                                             "{{1,1}}", "{{1},{1}}", "[0:1]={1,1}"};

        return pick(2) ? shapes[pick(COUNT_OF(shapes))]
                       : arena_printf(&arena, "{1,%s}", random_numeric());
    }
    default:
        return random_word("a \x01\x02\xfe\xff", pick(10) ? 3 : 200);
    }
}

static struct value random_value(enum type_id id)
{
    if (id == TYPE_BIGINT) {
        return value_integer(pick_integer());
    }
    if (id == TYPE_DOUBLE) {
        return floating_value(pick(10) ? value_integer(pick_integer()).real : -0.0);
    }
    return parsed(type_of(id), random_text(id));
}

static const enum type_id random_types[] = {
    TYPE_BIGINT, TYPE_DOUBLE,      TYPE_NUMERIC,  TYPE_TEXT, TYPE_CHAR,  TYPE_BYTEA,
    TYPE_TIMETZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL, TYPE_ENUM, TYPE_ARRAY,
};

static int sign_of(int order)
{
    return (order > 0) - (order < 0);
}

static void keys_sort_as_values_do(void **state)
{
    (void)state;
    for (size_t t = 0; t < COUNT_OF(random_types); t++) {
        const struct type *type = type_of(random_types[t]);
        struct value values[SAMPLES];
        struct slice keys[SAMPLES];

        for (size_t i = 0; i < SAMPLES; i++) {
            values[i] = random_value(type->id);
            keys[i] = key_of(type, values[i]);
            assert_true(keys[i].data[0] != key_of(type, (struct value){0}).data[0]);
            assert_true(slice_compare(keys[i], key_of(type, (struct value){0})) < 0);
            for (size_t j = 0; j <= i; j++) {
                int order = sign_of(value_compare(type, &values[i], &values[j]));

                assert_int_equal(sign_of(slice_compare(keys[i], keys[j])), order);
                assert_int_equal(slice_starts_with(keys[i], keys[j]), order == 0);
            }
        }
    }
}

static void rows_and_text_read_back_identically(void **state)
{
    (void)state;
    for (int round = 0; round < 500; round++) {
        struct value row[COUNT_OF(random_types) + 2] = {
            [COUNT_OF(random_types)] = {.kind = VALUE_UNCHANGED}};
        struct value decoded[COUNT_OF(row)];

        for (size_t i = 0; i < COUNT_OF(random_types); i++) {
            const struct type *type = type_of(random_types[i]);

            row[i] = random_value(type->id);
            decoded[i] = parsed(type, printed(type, row[i]));
            assert_true(value_identical(&row[i], &decoded[i]));
        }
        text.length = 0;
        row_encode(row, COUNT_OF(row), &text);
        assert_true(row_decode(buffer_slice(&text), decoded, COUNT_OF(row)));
        assert_true(row_identical(row, decoded, COUNT_OF(row)));
        assert_false(row_decode(buffer_slice(&text), decoded, COUNT_OF(row) - 1));
        text.length = (size_t)pick((int)text.length);
        assert_false(row_decode(buffer_slice(&text), decoded, COUNT_OF(row)));
    }
}

/* Data directories hold these bytes, so they may never change. */
static void stored_encodings_are_fixed(void **state)
{
    static const struct {
        enum type_id id;
        const char *input;
        const char *row;
        const char *key;
    } cases[] = {
        {TYPE_INTEGER, "42", "\\x5a", "\\x4a"},
        {TYPE_BIGINT, "-300", "\\x090257", "\\x1efed4"},
        {TYPE_DOUBLE, "1", "\\x023ff0000000000000", "\\x01bff0000000000000"},
        {TYPE_NUMERIC, "12.50", "\\x12c413", "\\x03220d3300"},
        {TYPE_CHAR, "a ", "\\x826120", "\\x6100"},
        {TYPE_DATE, "2000-01-02", "\\x31", "\\x21"},
        {TYPE_INTERVAL, "1 mon", "\\x83020000", "\\x3e20"},
        {TYPE_ENUM, "ok", "\\x826f6b", "\\x21"},
        {TYPE_ARRAY, "{NULL}", "\\x8401010200", "\\x01ff00212121"},
    };
    const struct type *bytea = type_simple(TYPE_BYTEA);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value = parsed(type_of(cases[i].id), cases[i].input);

        text.length = 0;
        value_encode(&value, &text);
        assert_string_equal(printed(bytea, value_bytes(arena_copy(&arena, buffer_slice(&text)))),
                            cases[i].row);
        assert_string_equal(printed(bytea, value_bytes(key_of(type_of(cases[i].id), value))),
                            cases[i].key);
    }
}

/* In a block of exactly its size, so that the sanitizer sees a read past the end. */
static struct slice damaged(struct slice bytes)
{
    static const char replacements[] = "\0\x01\x7f\x80\xff 09-+.:,\"\\{}[]eTP";
    size_t length = pick(3) ? bytes.length : 1 + (size_t)pick((int)bytes.length);
    char *copy = memcpy(memory_alloc(length, 1), bytes.data, length);

    for (int i = pick(3); i >= 0; i--) {
        copy[pick((int)length)] = replacements[pick(sizeof replacements)];
    }
    return (struct slice){copy, length};
}

static void damaged_text_and_bytes_are_survived(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t sample = (size_t)pick(COUNT_OF(spellings));
        const struct type *type = pick(10) ? type_of(spellings[sample].id) : &strings;
        struct slice input = damaged(slice_of(spellings[sample].input));
        struct value value = parsed(type_of(spellings[sample].id), spellings[sample].input);
        struct value other;
        struct error err;

        text.length = 0;
        value_encode(&value, &text);
        struct slice bytes = damaged(buffer_slice(&text));

        if (value_parse(type, input, &arena, &other, &err)) {
            assert_int_equal(value_compare(type, &other, &other), 0);
        }
        if (json_text_parse(type_simple(TYPE_JSONB), input, &arena, &other, &err)) {
            assert_true(other.length > 0);
        }
        if (row_decode(bytes, &other, 1)) {
            json_write_value(type, &other, &text);
            assert_true(key_of(type, other).length > 0);
        }
        free((void *)input.data);
        free((void *)bytes.data);
    }
}

static void schemas_read_back_or_are_refused(void **state)
{
    static const struct collation icu = {.name = "de-x-icu", .locale = "de", .case_rule = CASE_ICU};
    static const struct type code = {
        .id = TYPE_CHAR, .has_modifier = true, .precision = 3, .collation = &icu};
    static const struct type inet = {.id = TYPE_OTHER, .name = "inet"};
    static const struct column columns[] = {
        {.name = "code", .type = &code, .not_null = true},
        {.name = "mood", .type = &mood},
        {.name = "prices", .type = &numerics, .unavailable = "It is generated."},
        {.name = "address", .type = &inet},
    };
    static const size_t key[] = {3, 0};
    struct table_schema schema = {"shop", "public", "t", columns, 4, {key, 2}, {key, 1}, &icu};
    struct error err;

    (void)state;
    text.length = 0;
    schema_encode(&schema, &text);
    struct slice bytes = arena_copy(&arena, buffer_slice(&text));
    const struct table_schema *decoded = schema_decode(bytes, &arena, &err);

    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        assert_true(type_identical(decoded->columns[i].type, columns[i].type));
    }
    text.length = 0;
    schema_encode(decoded, &text);
    assert_true(slice_equal(buffer_slice(&text), bytes));
    for (size_t length = 0; length < bytes.length; length++) {
        struct slice garbled = damaged(bytes);

        assert_null(schema_decode((struct slice){bytes.data, length}, &arena, &err));
        decoded = schema_decode(garbled, &arena, &err);
        assert_true(decoded || err.code == ERROR_STORAGE);
        free((void *)garbled.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_print_as_in_postgresql),
        cmocka_unit_test(bad_text_is_refused_with_its_cause),
        cmocka_unit_test(keys_sort_as_values_do),
        cmocka_unit_test(rows_and_text_read_back_identically),
        cmocka_unit_test(stored_encodings_are_fixed),
        cmocka_unit_test(damaged_text_and_bytes_are_survived),
        cmocka_unit_test(schemas_read_back_or_are_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    buffer_free(&text);
    return failures;
}
