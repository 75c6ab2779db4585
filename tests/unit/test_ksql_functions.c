/* ksqlDB's scalar functions, family by family. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "support/ksql_rig.h"

#define CHECK(examples) ksql_rig_check(examples, COUNT_OF(examples), NULL)
#define WIDE "\U0001F600" /* It takes two UTF-16 units. */

static void of_numbers(void **state)
{
    static const struct ksql_example examples[] = {
        {"ABS(-2147483648)", "-2147483648 :: INTEGER"},
        {"ABS(-4.20)", "4.20 :: DECIMAL(3, 2)"},
        {"ARRAY[CEIL(-1.25), FLOOR(-1.25)]", "[-1.00,-2.00]"},
        {"CEIL(1.25e0)", "2.0 :: DOUBLE"},
        {"ARRAY[ROUND(2.5e0), ROUND(-2.5e0), ROUND(7), TRUNC(-2.9e0)]",
         "[3,-2,7,-2] :: ARRAY<BIGINT>"},
        {"ROUND(-12.5)", "-12 :: DECIMAL(2, 0)"},
        {"ARRAY[ROUND(146.255, 2), ROUND(146.255, -1), TRUNC(146.255, 1), ROUND(146.255, -99999)]",
         "[146.260,150.000,146.200,0.000]"},
        {"ARRAY[ROUND(1.005e0, 2), ROUND(-1.005e0, 2), TRUNC(1999e0, -3)]", "[1.01,-1.0,1000.0]"},
        {"ARRAY[SIGN(-0.5), SIGN(0), SIGN(no_int)]", "[-1,0,null]"},
        {"ARRAY[SQRT(16), CBRT(-27), POWER(2, 10), EXP(0), LN(1), LOG(2, 8)]",
         "[4.0,-3.0,1024.0,1.0,0.0,3.0]"},
        {"ARRAY[SQRT(-1), LOG(1, 5), LN(0), COT(0)]", "['NaN','NaN','-Infinity','Infinity']"},
        {"ARRAY[SIN(0), COS(0), TAN(0), SINH(0), COSH(0), TANH(0), ACOS(1)]",
         "[0.0,1.0,0.0,0.0,1.0,0.0,0.0]"},
        {"ARRAY[DEGREES(ASIN(1)), DEGREES(ATAN(1)), DEGREES(ATAN2(0, -1)), RADIANS(180) / PI()]",
         "[90.0,45.0,180.0,1.0]"},
        {"RANDOM() BETWEEN 0 AND 1 AND RANDOM() <> RANDOM()", "true"},
        {"GREATEST(3, NULL, 8, no_int)", "8"},
        {"LEAST(10.5, 0.25)", "0.25 :: DECIMAL(4, 2)"},
        {"LEAST(1, 0.5e0)", "0.5"},
        {"GREATEST(1.5, ARRAY[2.25, 0.5])", "2.25"},
        {"GREATEST(1, 3000000000)", "refused: ambiguous"},
        {"ARRAY[ROUND(GEO_DISTANCE(0, 0, 0, 90)), ROUND(GEO_DISTANCE(0, 0, 90, 0, 'Miles'))]",
         "[10008,6219]"},
        {"GEO_DISTANCE(91, 0, 0, 0)", "failed: latitude"},
        {"GEO_DISTANCE(0, 0, 0, 0, 'leagues')", "failed: KM or MI"},
    };

    (void)state;
    CHECK(examples);
}

static void of_nulls(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[COALESCE(NULL, no_int, 4), IFNULL(no_int, 5), NULLIF(6, 6), AS_VALUE(7)]",
         "[4,5,null,7]"},
        {"IFNULL(PARSE_DATE('never', 'yyyy'), FROM_DAYS(0))", "'1970-01-01'"},
        {"IFNULL(no_int + 1, 0)", "failed: is NULL"},
        {"COALESCE(1, 'a')", "refused: does not accept parameters (INTEGER, STRING)"},
        {"COALESCE(NULL)", "refused: cannot tell a type"},
    };

    (void)state;
    CHECK(examples);
}

static void of_strings(void **state)
{
    static const struct ksql_example examples[] = {
        {"CONCAT('a', no_string, 'b') + CONCAT_WS('-', '', NULL, 'c', 'd')", "'ab-c-d'"},
        {"CONCAT_WS(no_string, 'a')", "null"},
        {"CONCAT_WS('/', ARRAY['a', NULL, 'b']) + CONCAT(ARRAY['c']) + ELT(2, ARRAY['d', 'e'])",
         "'a/bce'"},
        {"INSTR(LPAD('', 90000, 'a'), LPAD('', 9000, 'a'), -1)", "failed: too many steps"},
        {"ARRAY[ELT(2, 'a', 'b'), ELT(3, 'a', 'b')]", "['b',null]"},
        {"ARRAY[FIELD('b', 'a', NULL, 'b'), FIELD(no_string, NULL)]", "[3,0]"},
        {"INITCAP(' éCOLE  du-NORD ')", "'École  Du-nord '"},
        {"UCASE('straße') + LCASE('ÅB') + TRIM('\t x ')", "'STRASSEåbx'"},
        {"ARRAY[LEN('é" WIDE "'), LEN(TO_BYTES('é', 'utf8'))]", "[3,2]"},
        {"ARRAY[SUBSTRING('harbour', 2, 3), SUBSTRING('harbour', -3), SUBSTRING('ab', 9), "
         "SUBSTRING('ab', 0, -1)]",
         "['arb','our','','']"},
        {"ARRAY[SUBSTRING('é" WIDE "z', 2, 2), SUBSTRING('é" WIDE "z', 3)]", "['" WIDE "','?z']"},
        {"ARRAY[INSTR('éaaa', 'aa'), INSTR('éaaa', 'aa', 1, 2), INSTR('éaaa', 'aa', -2), "
         "INSTR('a', 'b'), INSTR(no_string, 'b')]",
         "[2,3,2,0,0]"},
        {"ARRAY[LPAD('7', 4, 'ab'), RPAD('7', 3, 'é'), LPAD('long', 2, ' '), LPAD('a', 2, '')]",
         "['aba7','7éé','lo',null]"},
        {"LPAD('a', 2000000000, 'b')", "failed: longer than 32 MB"},
        {"REPLACE('a.b..', '.', '+') + REPLACE('xé', '', '_')", "'a+b++_x_é_'"},
        {"REPLACE(LPAD('', 9000, 'a'), 'a', LPAD('', 9000, 'a'))", "failed: longer than 32 MB"},
        {"ARRAY[SPLIT('a||b||', '||'), SPLIT('aé', ''), SPLIT('', '')]",
         "[['a','b',''],['a','é'],['']]"},
        {"SPLIT_TO_MAP('a=1;;b;c=2=3;a=', ';', '=')", "{'a':'','c':'2'}"},
        {"ARRAY[MASK('Ké-7'), MASK('Ké-7', '*', NULL, '#', NULL)]", "['Xx-n','*é-#']"},
        {"ARRAY[MASK_LEFT('abc', 1), MASK_RIGHT('abc', 1), MASK_KEEP_LEFT('abc', 1), "
         "MASK_KEEP_RIGHT('abc', 9)]",
         "['xbc','abx','axx','abc']"},
        {"MASK_LEFT('a', -1)", "failed: negative"},
    };

    (void)state;
    CHECK(examples);
}

static void of_encodings(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[CHR(233), CHR(-1), CHR('\\ud83d\\ude00'), CHR('41')]",
         "['é',null,'" WIDE "',null]"},
        {"ARRAY[ENCODE('é', 'utf8', 'HEX'), ENCODE('0x141', 'hex', 'base64'), "
         "ENCODE('X''4869''', 'hex', 'ascii'), ENCODE('w6k', 'base64', 'utf8'), "
         "ENCODE('é', 'ascii', 'utf8')]",
         "['c3a9','AUE=','Hi','é','?']"},
        {"ENCODE('abc', 'hex', 'utf8')", "failed: pairs"},
        {"FROM_BYTES(CONCAT(TO_BYTES('fe', 'hex'), TO_BYTES('AQ==', 'base64')), 'hex')", "'FE01'"},
        {"INSTR(FROM_BYTES(TO_BYTES(LPAD('', 60, 'a'), 'ascii'), 'base64'), CHR(13))", "77"},
        {"TO_BYTES('a', 'latin1')", "failed: the encoding must be"},
        {"INT_FROM_BYTES(TO_BYTES('FEFFFFFF', 'hex'), 'little_endian')", "-2"},
        {"BIGINT_FROM_BYTES(TO_BYTES('0000000100000000', 'hex'))", "4294967296"},
        {"DOUBLE_FROM_BYTES(TO_BYTES('3FF8000000000000', 'hex'))", "1.5"},
        {"INT_FROM_BYTES(TO_BYTES('00', 'hex'))", "failed: needs 4 bytes"},
        {"MD5('')", "'d41d8cd98f00b204e9800998ecf8427e'"},
        {"UUID() LIKE '________-____-4___-____-____________'", "true"},
        {"UUID(TO_BYTES('0123456789abcdef', 'ascii'))", "'30313233-3435-3637-3839-616263646566'"},
    };

    (void)state;
    CHECK(examples);
}

static void of_regular_expressions(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY[REGEXP_EXTRACT('(\\d+)(x)?', 'a 42 7'), REGEXP_EXTRACT('(\\d+)(x)?', '4', 2), "
         "REGEXP_EXTRACT('z', 'a')]",
         "['42',null,null]"},
        {"REGEXP_EXTRACT_ALL('(.)=', 'a=é=', 1)", "['a','é']"},
        {"REGEXP_REPLACE('ab éb', '(.)b', '<$1\\$>') + REGEXP_REPLACE('éa', 'x*', '-')",
         "'<a$> <é$>-é-a-'"},
        {"ARRAY[REGEXP_SPLIT_TO_ARRAY(',a,,', ','), REGEXP_SPLIT_TO_ARRAY('a,b,,', ',*')]",
         "[['','a','',''],['a','','b']]"},
        {"REGEXP_EXTRACT('(', 'a')", "failed: invalid regular expression"},
        {"REGEXP_EXTRACT('(a+)+$', LPAD('!', 60, 'a'))", "failed: too many steps"},
        {"ARRAY_LENGTH(TRANSFORM(GENERATE_SERIES(1, 600), n => REGEXP_EXTRACT(CAST(n AS STRING), "
         "'1')))",
         "600"},
    };

    (void)state;
    CHECK(examples);
}

static void of_arrays_and_maps(void **state)
{
    static const struct ksql_example examples[] = {
        {"ARRAY_CONCAT(NULL, ARRAY_CONCAT(ARRAY[1], ARRAY[1, 2]))", "[1,1,2]"},
        {"ARRAY[ARRAY_CONTAINS(ARRAY[1, NULL], NULL), ARRAY_CONTAINS(NULL, 1)]", "[true,false]"},
        {"ARRAY_DISTINCT(ARRAY[3, NULL, 1, 3, NULL])", "[3,null,1]"},
        {"ARRAY[ARRAY_EXCEPT(ARRAY[3, 1, 3, 2], ARRAY[1]), ARRAY_INTERSECT(ARRAY[3, 1, 3], "
         "ARRAY[1, 3]), ARRAY_UNION(ARRAY[2, 2], ARRAY[1, 2])]",
         "[[3,2],[3,1],[2,1]]"},
        {"ARRAY_UNION(ARRAY[1], ARRAY['a'])", "refused: does not accept"},
        {"ARRAY_JOIN(ARRAY[1e0, NULL]) + ARRAY_JOIN(ARRAY['a', 'b'], NULL)", "'1.0,nullab'"},
        {"ARRAY[ARRAY_MAX(ARRAY[2, NULL, 5]), ARRAY_MIN(ARRAY[2, 5]), ARRAY_LENGTH(ARRAY[0])]",
         "[5,2,1]"},
        {"ARRAY_REMOVE(ARRAY[1, NULL, 1, 2], 1)", "[null,2]"},
        {"ARRAY[ARRAY_SORT(ARRAY[2, NULL, 1]), ARRAY_SORT(ARRAY[1, NULL, 2], 'desc'), "
         "ARRAY_SORT(ARRAY[1], 'up')]",
         "[[1,2,null],[2,1,null],null]"},
        {"ARRAY[SLICE(ARRAY[7, 8, 9], 2, NULL), SLICE(ARRAY[7], 1, 2)]", "[[8,9],null]"},
        {"ARRAY[GENERATE_SERIES(3, 1), GENERATE_SERIES(0, 7, 3)]", "[[3,2,1],[0,3,6]]"},
        {"GENERATE_SERIES(1, 3, -1)", "failed: must lead"},
        {"GENERATE_SERIES(-9223372036854775808, 9223372036854775807)", "failed: 1000000 elements"},
        {"AS_MAP(ARRAY['a', 'b', 'c'], ARRAY[1, 2])", "{'a':1,'b':2}"},
        {"ENTRIES(MAP('p' := 1, 'a' := 2), TRUE)", "[{'K':'a','V':2},{'K':'p','V':1}]"},
        {"MAP_KEYS(MAP('p' := 1, 'a' := 2))", "['p','a']"},
        {"MAP_VALUES(MAP_UNION(MAP('a' := 1, 'b' := 2), MAP('a' := 3)))", "[3,2]"},
    };

    (void)state;
    CHECK(examples);
}

static void with_lambdas(void **state)
{
    static const struct ksql_example examples[] = {
        {"FILTER(ARRAY[1, NULL, 5], v => v > 2)", "[5]"},
        {"FILTER(MAP('a' := 1, 'b' := 2), (k, v) => k = 'b' OR no_int IS NOT NULL)", "{'b':2}"},
        {"TRANSFORM(ARRAY[1, 2], a => TRANSFORM(ARRAY[10], b => a * b + ROWTIME))",
         "[[86400010],[86400020]]"},
        {"TRANSFORM(ARRAY['x'], rowtime => rowtime + '!')", "['x!']"},
        {"TRANSFORM(MAP('a' := 1), (k, v) => UCASE(k), (k, v) => v > 0)",
         "{'A':true} :: MAP<STRING, BOOLEAN>"},
        {"TRANSFORM(MAP('a' := 1, 'b' := 2), (k, v) => 'z', (k, v) => v)", "failed: a key twice"},
        {"REDUCE(MAP('a' := 1, 'bb' := 2), 10, (s, k, v) => s + LEN(k) * v)", "15"},
        {"REDUCE(CAST(NULL AS ARRAY<INT>), 4, (s, v) => s + v)", "4"},
        {"REDUCE(ARRAY[1], 0, (s, v) => s + 0.5)", "refused: must give INTEGER"},
        {"FILTER(ARRAY[1], (k, v) => TRUE)", "refused: does not accept"},
        {"TRANSFORM(ARRAY[1], a => FILTER(ARRAY[1], a => TRUE))", "refused: name of another"},
        {"REDUCE(GENERATE_SERIES(1, 99), '', (s, v) => LPAD('', 9000000, LPAD('', 9000, 'a')))",
         "failed: more than 128 MB"},
    };

    (void)state;
    CHECK(examples);
}

static void of_json(void **state)
{
    static const struct ksql_example examples[] = {
        {"TRANSFORM(ARRAY['$.a[1]', '$[\"b.c\"]', '$.a', '$.a[3]', '$.a[2]'], p => "
         "EXTRACTJSONFIELD('{\"a\": [1, 2.50, null], \"b.c\": \"d\"}', p))",
         "['2.50','d','[1,2.50,null]',null,'null']"},
        {"EXTRACTJSONFIELD('{}', 'a')", "failed: JSON path"},
        {"TRANSFORM(ARRAY['[1]', '{', '', NULL, 'null'], t => IS_JSON_STRING(t))",
         "[true,false,false,false,true]"},
        {"ARRAY[JSON_ARRAY_CONTAINS('[1, [2]]', 2), JSON_ARRAY_CONTAINS('[1, 2]', 2), "
         "JSON_ARRAY_CONTAINS('[\"2\"]', 2), JSON_ARRAY_CONTAINS('[null]', NULL)]",
         "[false,true,false,true]"},
        {"ARRAY[JSON_ARRAY_LENGTH('[[], {}]'), JSON_ARRAY_LENGTH('{}')]", "[2,null]"},
        {"JSON_CONCAT('{\"a\": 1, \"b\": 2}', '{}', '{\"a\": 3}') = '{\"a\":3,\"b\":2}'", "true"},
        {"JSON_CONCAT('[1, [2]]', '[]', '3', '{}')", "'[1,[2],3,{}]'"},
        {"JSON_ITEMS('[1, [true, 2]]')", "['1','[true,2]']"},
        {"JSON_KEYS('{\"z\": 1, \"a\": {\"b\": 2}, \"z\": 3}')", "['z','a']"},
        {"JSON_RECORDS('{\"a\": \"b\", \"c\": [1]}')", "{'a':'b','c':'[1]'}"},
        {"TO_JSON_STRING(STRUCT(z := MAP(2 := FROM_DAYS(0)), a := ARRAY[1.50, NULL])) = "
         "'{\"A\":[1.50,null],\"Z\":{\"2\":\"1970-01-01\"}}'",
         "true"},
        {"TO_JSON_STRING(NULL)", "'null'"},
    };

    (void)state;
    CHECK(examples);
}

static void of_urls(void **state)
{
    static const struct ksql_example examples[] = {
        {"TRANSFORM(ARRAY['ftp://me@files.example:21/a%20b?k=1&e&k=2#top', 'mailto:me@x.example', "
         "'//bad_host/'], u => ARRAY_JOIN(ARRAY[URL_EXTRACT_PROTOCOL(u), URL_EXTRACT_HOST(u), "
         "CAST(URL_EXTRACT_PORT(u) AS STRING), URL_EXTRACT_PATH(u), URL_EXTRACT_QUERY(u), "
         "URL_EXTRACT_FRAGMENT(u), URL_EXTRACT_PARAMETER(u, 'k'), URL_EXTRACT_PARAMETER(u, 'e')]))",
         "['ftp,files.example,21,/a "
         "b,k=1&e&k=2,top,1,','mailto,null,null,null,null,null,null,null',"
         "'null,null,null,/,null,null,null,null']"},
        {"URL_EXTRACT_HOST('http://[::1]:80')", "'[::1]'"},
        {"URL_EXTRACT_HOST('http://a b')", "failed: not a valid URL"},
        {"URL_ENCODE_PARAM('é ~*')", "'%C3%A9+%7E*'"},
        {"URL_DECODE_PARAM('%C3%a9+%2B')", "'é +'"},
        {"URL_DECODE_PARAM('5%')", "failed: two hexadecimal digits"},
    };

    (void)state;
    CHECK(examples);
}

static void of_times(void **state)
{
    static const struct ksql_example examples[] = {
        {"FORMAT_TIMESTAMP('2031-07-04T18:05:09.120', 'EEE, d MMMM yy h:mm a ''o''''c'' SS XXX z', "
         "'America/Chicago')",
         "'Fri, 4 July 31 1:05 PM o'c 12 -05:00 CDT'"},
        {"TIMESTAMPTOSTRING(-1, 'uuuu-DDD kk:mm:ss.SSSSSS Z VV', '+5')",
         "'1970-001 04:59:59.999000 +0500 +05:00'"},
        {"FORMAT_DATE('2030-12-30', 'YYYY-ww QQQ[ HH] ppd')", "'2031-01 Q4 30'"},
        {"FORMAT_DATE('2030-12-30', 'HH')", "failed: the value lacks"},
        {"FORMAT_TIME('07:05', 'H.m') + DATETOSTRING(31, ' MMM')", "'7.5 Feb'"},
        {"FORMAT_TIME('07:05', 'HH:ii')", "failed: its character 4"},
        {"PARSE_TIMESTAMP('20310409174508250', 'yyyyMMddHHmmssSSS')", "'2031-04-09T17:45:08.250'"},
        {"PARSE_TIMESTAMP('31 feb 31 12:00 am', 'dd MMM yy hh:mm a', '-01:00')",
         "'2031-02-28T01:00:00.000'"},
        {"TRANSFORM(ARRAY['2031-03-30 02:30', '2031-10-26 02:30', '2031-01-01 24:00 PST', "
         "'2031-01-01 00:00+0230'], t => PARSE_TIMESTAMP(t, 'yyyy-MM-dd HH:mm[ z][X]', "
         "'Europe/Rome'))",
         "['2031-03-30T01:30:00.000','2031-10-26T00:30:00.000','2031-01-02T08:00:00.000',"
         "'2030-12-31T21:30:00.000']"},
        {"STRINGTOTIMESTAMP('02', 'HH')", "7200000 :: BIGINT"},
        {"PARSE_TIMESTAMP('Mon 2031-04-09', 'EEE yyyy-MM-dd')", "failed: does not exist"},
        {"PARSE_TIMESTAMP('2031-04-09 ', 'yyyy-MM-dd')", "failed: character 11"},
        {"PARSE_TIME('9:07 pm', 'h:mm a')", "'21:07'"},
        {"PARSE_TIME('9:07', 'h:mm')", "failed: must give the hour"},
        {"PARSE_DATE('4/2031', 'MM/yyyy')", "'2031-04-01'"},
        {"STRINGTODATE('1971.002', 'yyyy.DDD')", "366"},
        {"CONVERT_TZ('2031-01-01T12:00', 'Asia/Tokyo', 'UTC-3')", "'2031-01-01T00:00:00.000'"},
        {"CONVERT_TZ('2031', 'PST', 'UTC')", "failed: no such time zone"},
        {"ARRAY[DATEADD(HOURS, 47, '2031-12-31'), DATESUB(DAY, 1, '2032-03-01')]",
         "['2032-01-01','2032-02-29']"},
        {"ARRAY[TIMEADD(MINUTES, 90, '23:00'), TIMESUB(SECONDS, 1, '00:00')]",
         "['00:30','23:59:59']"},
        {"UNIX_TIMESTAMP(TIMESTAMPSUB(MILLISECONDS, 5, TIMESTAMPADD(SECOND, 1, '1970')))", "995"},
        {"TIMESTAMPADD(1, 1, '1970')", "refused: does not accept"},
        {"ABS(DAYS)", "refused: does not accept parameters (UNIT)"},
        {"UNIX_DATE(FROM_DAYS(-3))", "-3"},
        {"UNIX_DATE() > 19000 AND UNIX_TIMESTAMP() / 86400000 > 19000", "true"},
        {"FROM_UNIXTIME(9223372036854775807)", "failed: out of the range"},
    };

    (void)state;
    CHECK(examples);
}

static void every_function_is_described(void **state)
{
    json_t *list = ksql_list_functions();
    const char *previous = "";
    json_t *entry;
    size_t i;

    (void)state;
    json_array_foreach (list, i, entry) {
        const char *name = json_string_value(json_object_get(entry, "name"));
        json_t *description = ksql_describe_function(name);

        assert_true(strcmp(previous, name) < 0);
        assert_true(json_string_length(json_object_get(description, "description")) > 0);
        assert_true(json_array_size(json_object_get(description, "functions")) > 0);
        json_decref(description);
        previous = name;
    }
    assert_int_equal(i, 149);
    assert_null(ksql_describe_function("missing"));
    json_decref(list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_numbers),
        cmocka_unit_test(of_nulls),
        cmocka_unit_test(of_strings),
        cmocka_unit_test(of_encodings),
        cmocka_unit_test(of_regular_expressions),
        cmocka_unit_test(of_arrays_and_maps),
        cmocka_unit_test(with_lambdas),
        cmocka_unit_test(of_json),
        cmocka_unit_test(of_urls),
        cmocka_unit_test(of_times),
        cmocka_unit_test(every_function_is_described),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
