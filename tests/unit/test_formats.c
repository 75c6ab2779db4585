/* ksqlDB's formats that need no registry. Rows are compared as the JSON that a client would get. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "data/ksql_type.h"
#include "format/record/java_real.h"
#include "format/serde/guess.h"
#include "format/serde/json_values.h"
#include "format/serde/scalar.h"
#include "format/serde/serde.h"

#define BYTES(text)                                                                                \
    {                                                                                              \
        (text), sizeof(text) - 1                                                                   \
    }

/* `columns` is like "A:i B:[s", where a type is spelt as type_of reads it. */
struct example {
    const char *columns;
    struct slice input;
    const char *row;     /* NULL for no row. After a '!', part of the error. */
    const char *written; /* NULL for the input again. */
};

static struct arena arena;

static const struct type *type_of(const char *spelling)
{
    static const char letters[] = "?ildsbDTS";
    static const enum type_id ids[] = {TYPE_BOOLEAN, TYPE_INTEGER, TYPE_BIGINT,
                                       TYPE_DOUBLE,  TYPE_TEXT,    TYPE_BYTEA,
                                       TYPE_DATE,    TYPE_TIME,    TYPE_TIMESTAMP};
    struct type_field *field = arena_alloc(&arena, 1, sizeof *field);

    switch (spelling[0]) {
    case '[':
        return ksql_type_array(type_of(spelling + 1), &arena);
    case '{':
        return ksql_type_map(type_of(spelling + 1), type_of(spelling + 2), &arena);
    case '(':
        *field = (struct type_field){"IN", type_of(spelling + 1)};
        return ksql_type_struct(field, 1, &arena);
    case 'n':
        return ksql_type_decimal(5, 2, &arena);
    case 'N':
        return ksql_type_decimal(30, 4, &arena);
    default:
        return type_simple(ids[strchr(letters, spelling[0]) - letters]);
    }
}

/* A column with no name stands alone. */
static struct serde_spec spec_of(enum serde_format format, const char *spelling)
{
    struct column *columns = arena_alloc(&arena, strlen(spelling), sizeof *columns);
    struct serde_spec spec = {.format = format, .topic = "t", .columns = columns, .delimiter = ','};

    spec.is_unwrapped = spelling[0] == ':';
    for (char *rest = arena_string(&arena, spelling); rest && *rest; spec.column_count++) {
        columns[spec.column_count].name = strsep(&rest, ":");
        columns[spec.column_count].type = type_of(strsep(&rest, " "));
    }
    return spec;
}

static void check_example(enum serde_format format, const struct example *example)
{
    struct serde_spec spec = spec_of(format, example->columns);
    struct serde *serde = serde_open(&spec, NULL);
    struct value *values = arena_alloc(&arena, spec.column_count, sizeof *values);
    struct buffer text = {0};
    struct error err;
    bool is_null;

    assert_true(serde_check(&spec, &err));
    if (!serde_read(serde, example->input, &arena, values, &is_null, &err)) {
        if (!example->row || example->row[0] != '!' || !strstr(err.message, example->row + 1)) {
            fail_msg("%s: %s", example->input.data, err.message);
        }
    } else if (is_null) {
        assert_null(example->row);
    } else {
        for (size_t i = 0; i < spec.column_count; i++) {
            buffer_append_text(&text, i ? " " : "");
            json_from_value(spec.columns[i].type, &values[i], JSON_FOR_CLIENTS, &arena, &text);
        }
        assert_string_equal(buffer_text(&text), example->row);
        text.length = 0;
        assert_true(serde_write(serde, values, &text, &is_null, &err));
        buffer_append_text(&text, is_null ? "no bytes" : "");
        struct slice expected = example->written ? slice_of(example->written) : example->input;

        assert_string_equal(buffer_text(&text), expected.data);
        assert_true(slice_equal(buffer_slice(&text), expected));
    }
    buffer_free(&text);
    serde_close(serde);
}

static void json_takes_and_coerces_what_ksqldb_does(void **state)
{
    static const struct example examples[] = {
        {"A:i B:s", BYTES("{\"A\":1,\"B\":\"x\\n\"}"), "1 \"x\\n\"", NULL},
        {"A:i B:s", BYTES("{\"z\":[{}],\"b\":\"x\"}"), "null \"x\"", "{\"A\":null,\"B\":\"x\"}"},
        {"AB:i", BYTES("{\"AB\":1,\"ab\":2}"), "1", "{\"AB\":1}"},
        {"AB:i", BYTES("{\"aB\":\"no\",\"ab\":2}"), "2", "{\"AB\":2}"},
        {"ab:i", BYTES("{\"AB\":1}"), "null", "{\"ab\":null}"},
        {"a:i A:i", BYTES("{\"a\":1}"), "1 1", "{\"a\":1,\"A\":1}"},
        {"A:i", BYTES("null"), NULL, NULL},
        {"A:i", BYTES("7"), "!a number cannot be read as STRUCT", NULL},
        {"A:i", BYTES(" "), "!blank", NULL},
        {"A:i", BYTES("{\"A\":"), "!invalid JSON at byte 5", NULL},
        {":i", BYTES("null"), "null", "no bytes"},
        {":i", BYTES("-7.9"), "-7", "-7"},
        {":i", BYTES("4294967301"), "5", "5"},
        {":i", BYTES("\"+12\""), "12", "12"},
        {":i", BYTES("\"4294967301\""), "!cannot be read as INTEGER", NULL},
        {":i", BYTES("true"), "!a boolean cannot", NULL},
        {":l", BYTES("2e3"), "2000", "2000"},
        {":?", BYTES("\"true\""), "!a string cannot be read as BOOLEAN", NULL},
        {":d", BYTES("12"), "12.0", "12.0"},
        {":d", BYTES("\"NaN\""), "\"NaN\"", NULL},
        {":d", BYTES("125000000"), "1.25E8", "1.25E8"},
        {":n", BYTES("\"1.5\""), "1.50", "1.50"},
        {":n", BYTES("-0.000"), "0.00", "0.00"},
        {":n", BYTES("9.9900e2"), "999.00", "999.00"},
        {":n", BYTES("1000"), "!before its point", NULL},
        {":n", BYTES("1e-999999999"), "!after its point", NULL},
        {":N", BYTES("-12345678901234567890123456.7890"), "-12345678901234567890123456.7890", NULL},
        {":s", BYTES("1.50e3"), "\"1.50E+3\"", "\"1.50E+3\""},
        {":s", BYTES("{ \"b\": 1, \"a\": [2] }"), "\"{\\\"b\\\":1,\\\"a\\\":[2]}\"",
         "\"{\\\"b\\\":1,\\\"a\\\":[2]}\""},
        {":s", BYTES("[\"a\",null,[true]]"), "\"[a, null, [true]]\"", "\"[a, null, [true]]\""},
        {":b", BYTES("\"/wA=\""), "\"/wA=\"", NULL},
        {":b", BYTES("\"#\""), "!base64", NULL},
        {":D", BYTES("-1"), "\"1969-12-31\"", NULL},
        {":T", BYTES("\"3660500\""), "\"01:01\"", "3660500"},
        {":T", BYTES("-1"), "!out of the range of a TIME", NULL},
        {":S", BYTES("-1"), "\"1969-12-31T23:59:59.999\"", NULL},
        {":[(l", BYTES("[{\"in\":\"3\"},null]"), "[{\"IN\":3},null]", "[{\"IN\":3},null]"},
        {"A:[(l", BYTES("{\"A\":[null,{\"IN\":{}}]}"), "!field `A`: element 2: field `IN`", NULL},
        {":{si", BYTES("{\"b\":1,\"a\":null,\"b\":3}"), "{\"a\":null,\"b\":3}",
         "{\"a\":null,\"b\":3}"},
        {":{si", BYTES("[]"), "!an array cannot be read as MAP", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(SERDE_JSON, &examples[i]);
    }
}

static void delimited_reads_and_quotes_as_ksqldb_does(void **state)
{
    static const struct example examples[] = {
        {"A:s B:i C:?", BYTES("oak,-3,true"), "\"oak\" -3 true", NULL},
        {"A:i B:s", BYTES("-3,\"\"\r\nignored"), "-3 null", "\"-3\","},
        {"A:s B:s", BYTES("\n\"a,\"\"b\"\"\n\" ,x\"y"), "\"a,\\\"b\\\"\\n\" \"x\\\"y\"",
         "\"a,\"\"b\"\"\n\",\"x\"\"y\""},
        {"A:s B:s C:s", BYTES("é,é,end "), "\"é\" \"é\" \"end \"", "\"é\",é,\"end \""},
        {"A:? B:?", BYTES("TRUE,False"), "true false", "true,false"},
        {"A:n B:d C:b D:D", BYTES("1,2,/wA=,3"), "1.00 2.0 \"/wA=\" \"1970-01-04\"",
         "1.00,2.0,/wA=,3"},
        {":s", BYTES("a\xff"), "\"a\uFFFD\"", "a\uFFFD"},
        {"A:i B:i", BYTES("1,2,3"), "!number of fields is 3", NULL},
        {"A:i", BYTES(""), "!number of fields is 0", NULL},
        {"A:i B:i", BYTES("1,two"), "!column `B`", NULL},
        {"A:s", BYTES("\"open"), "!does not end", NULL},
        {"A:s", BYTES("\"a\"b"), "!after its closing quote", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(SERDE_DELIMITED, &examples[i]);
    }
}

static void delimited_reads_what_spreadsheets_write_or_says_why_not(void **state)
{
    static const struct example examples[] = {
        {"A:s B:i", BYTES("\uFEFFoak,1\r"), "\"oak\" 1", "oak,1"},
        {"A:i B:n C:s D:l", BYTES("1 , 2.5, x, "), "1 2.50 \" x\" null", "1,2.50,\" x\","},
        {"A:? B:? C:? D:?", BYTES("yes, true,1,N"), "true true true false", "true,true,true,false"},
        {"A:?", BYTES("maybe"), "!cannot be read as BOOLEAN", NULL},
        {"A:D B:D", BYTES("1970-01-04,4 Jan 1970"), "\"1970-01-04\" \"1970-01-04\"", "3,3"},
        {"A:S B:T", BYTES("1970-01-01 02:00:01.2349+02,00:01"),
         "\"1970-01-01T00:00:01.234\" \"00:01\"", "1234,60000"},
        {"A:D", BYTES("01/02/2024"), "!in ISO 8601", NULL},
        {"A:S", BYTES("infinity"), "!in ISO 8601", NULL},
        {"A:i B:n", BYTES("1,\"2,5\""), "!column `B`", NULL},
        {"A:i B:n C:s", BYTES("1;2,5;\"a;b\""), "!the delimiter seems to be ';'", NULL},
        {"A:s B:s", BYTES("\"a\"\tb"), "!the delimiter seems to be 'TAB'", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(SERDE_DELIMITED, &examples[i]);
    }
}

static void kafka_holds_one_primitive(void **state)
{
    static const struct example examples[] = {
        {":i", BYTES("\xff\xff\xff\xfe"), "-2", NULL},
        {":l", BYTES("\0\0\0\1\0\0\0\0"), "4294967296", NULL},
        {":d", BYTES("\xc0\x04\0\0\0\0\0\0"), "-2.5", NULL},
        {":s", BYTES(""), "\"\"", NULL},
        {":b", BYTES("\xff\0"), "\"/wA=\"", NULL},
        {":l", BYTES("four"), "!it has 4 bytes, and BIGINT", NULL},
        {"", BYTES("anything"), NULL, NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(SERDE_KAFKA, &examples[i]);
    }
}

static void formats_refuse_what_they_cannot_hold(void **state)
{
    static const struct {
        enum serde_format format;
        const char *columns;
        const char *message;
    } refusals[] = {
        {SERDE_KAFKA, "A:i B:i", "single field"},
        {SERDE_KAFKA, "A:?", "type 'BOOLEAN'"},
        {SERDE_KAFKA, "A:S", "type 'TIMESTAMP'"},
        {SERDE_DELIMITED, "A:i B:[i", "type 'ARRAY', column: `B`"},
        {SERDE_NONE, "A:i", "no columns"},
        {SERDE_JSON, "A:[({is", "STRING keys"},
        {SERDE_JSON_SR, "A:{is", "STRING keys"},
        {SERDE_AVRO, "A:{is", "STRING keys"},
        {SERDE_AVRO, "1st:i", "not compatible with Avro"},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct serde_spec spec = spec_of(refusals[i].format, refusals[i].columns);

        assert_false(serde_check(&spec, &err));
        assert_non_null(strstr(err.message, refusals[i].message));
    }
}

static void the_quick_way_to_print_a_double_agrees_with_the_slow(void **state)
{
    struct buffer quick = {0};
    struct buffer slow = {0};
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        double real = (double)((int64_t)seed >> (24 + i % 37)) / pow(10, i % 13);

        quick.length = slow.length = 0;
        scalar_print_double(real, &quick);
        java_real_print(real, false, &slow);
        assert_string_equal(buffer_text(&quick), buffer_text(&slow));
    }
    buffer_free(&quick);
    buffer_free(&slow);
}

static void print_rules_formats_out(void **state)
{
    static const struct {
        bool is_key;
        struct slice records[2];
        const char *shown;
    } topics[] = {
        {false, {BYTES("{\"a\": 10}"), BYTES("1")}, "{\"a\": 10};1;JSON or KAFKA_STRING"},
        {false, {BYTES("wren"), BYTES("robin")}, "2003985774;robin;KAFKA_STRING"},
        {false, {{0}, BYTES("\xff\\a")}, "<null>;\\xFF\\x5Ca;does not match any supported format"},
        {true,
         {BYTES("owl\0\0\0\0\0\0\0\xc8"), {0}},
         "[owl@200/-];<null>;HOPPING(KAFKA_STRING) or TUMBLING(KAFKA_STRING)"},
        {true,
         {BYTES("owl\0\0\0\0\0\0\0\xc9\0\0\0\0\0\0\0\xc8"), {0}},
         "[owl@200/201];<null>;SESSION(KAFKA_STRING)"},
    };
    struct buffer text = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        struct guess *guess = guess_open(topics[i].is_key, NULL);

        text.length = 0;
        for (size_t j = 0; j < COUNT_OF(topics[i].records); j++) {
            guess_show(guess, topics[i].records[j], &text);
            buffer_append_byte(&text, ';');
        }
        guess_name_formats(guess, &text);
        assert_string_equal(buffer_text(&text), topics[i].shown);
        guess_close(guess);
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_takes_and_coerces_what_ksqldb_does),
        cmocka_unit_test(delimited_reads_and_quotes_as_ksqldb_does),
        cmocka_unit_test(delimited_reads_what_spreadsheets_write_or_says_why_not),
        cmocka_unit_test(kafka_holds_one_primitive),
        cmocka_unit_test(formats_refuse_what_they_cannot_hold),
        cmocka_unit_test(the_quick_way_to_print_a_double_agrees_with_the_slow),
        cmocka_unit_test(print_rules_formats_out),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    return failures;
}
