"""Rows full of edge cases, and expressions over them, for comparing with PostgreSQL."""

from itertools import product

from harness import literal

# Each column's values repeat with their own period, so the rows pair them up in many ways.
COLUMNS = {
    "b boolean": ["t", "f"],
    "i2 smallint": ["0", "1", "-1", "2", "32767", "-32768", "7"],
    "i4 integer": ["3", "0", "-1", "-7", "2147483647", "-2147483648", "100", "2", "1", "-2"],
    "i8 bigint": ["1", "-1", "0", "9223372036854775807", "-9223372036854775808", "10", "16777217"],
    "k integer": ["1", "2", "-1", "0", "3", "-2", "5", "20"],
    "f4 real": ["1.1", "0", "-0", "NaN", "Infinity", "3.4e38", "1e-45", "2.5", "-3.5", "16777216"],
    "f8 float8": "1.1 2.5 -0 NaN -Infinity 1e308 5e-324 -0.5 0.1 1e23 3 0.333".split(),
    "n numeric": [
        *"1.1 0 -2.5 NaN Infinity -Infinity 1.00 0.00001234 9999.5 10000 1e-30 3".split(),
        *"9223372036854775807 -9223372036854775808 123456789012345678901234567890.123".split(),
        "-0.99999999999999999999999",
    ],
    "m numeric(10,2)": ["12.34", "0", "-0.05", "99999999.99", "1", "3", "NaN", "2.50"],
    "t text": ["abc", "", " a b ", "ÀÉîß İıǅΣ", "a,b,,c", "50%_\\", "12", "abcabc", "ab", "😀x"],
    "v varchar(8)": ["ab", "ab ", "", "a%", "_b%", ",", "ABC", "b"],
    "c char(4)": ["ab", "", "abcd", "é", "12"],
    'icu text COLLATE "und-x-icu"': ["Straße", "ΟΔΟΣ", "İi", ""],
    "y bytea": ["\\x", "\\x00ff01", "\\x6162"],
    "d date": [
        *"2024-02-29 2021-01-03 1999-12-31 infinity -infinity 5874897-12-31 2000-01-31".split(),
        *["0001-01-01", "0044-03-15 BC", "2024-12-30", "4714-11-24 BC"],
    ],
    "tm time": ["00:00", "24:00", "12:34:56.789012", "23:59:59.999999", "01:02:03.5"],
    "tz timetz": ["12:00+02", "10:00+00", "23:30:00.5-03:30", "00:00+15:59:59"],
    "ts timestamp": [
        *["2024-02-29", "2024-01-31 23:59:59.999999", "1969-07-20 20:17:40.5", "infinity"],
        *["0001-12-31 12:00 BC", "2001-01-01", "0101-06-01 01:02:03 BC", "-infinity"],
        *["1999-12-31 23:59:59.5", "20000-01-01"],
    ],
    "tt timestamptz": [
        *["2024-02-29 00:00Z", "2023-10-29 01:30:00.123+02", "1900-01-01Z", "infinity"],
        *["2000-12-31 23:59:59.9995Z", "0010-01-01Z BC"],
    ],
    "iv interval": [
        *["1 mon", "30 days", "0", "-1 year -2 mons +3 days -04:05:06.789", "36:00:00.5"],
        *["1234 years 11 mons 29 days 23:59:59.999999", "-1 day", "0.000001 sec"],
    ],
    "u uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"],
    "e mood": ["sad", "happy", "ok"],
    "a integer[]": ["{1,2,3}", "{}", "{3,NULL}", "[0:1]={1,2}", "{{1,2},{3,4}}", "{1,2}"],
    "ta text[]": ['{abc,"a b",NULL}', "{}", '{"",ab}'],
    "j json": ['{"b": 1.50e1, "aa":[ ], "b":"\\u00e9\\n"}', "null"],
    "jb jsonb": ['{"a": [1.0, true]}', '"x"'],
    "ip inet": ["10.0.0.1", "10.0.0.0/8", "::1"],
}
ROW_COUNT = 60
PREPARE = "CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy')"


def cell(values, row):
    return [*map(literal, values), "NULL"][row % (len(values) + 1)]


def create_table(more_columns):
    columns = COLUMNS | more_columns
    rows = [
        f"({row}, {', '.join(cell(values, row) for values in columns.values())})"
        for row in range(ROW_COUNT)
    ]
    return (
        f"{PREPARE}; CREATE TABLE cases (id integer PRIMARY KEY, {', '.join(columns)});"
        f"INSERT INTO cases VALUES {', '.join(rows)}"
    )


def each(template, *choices):
    """The template with every combination of the choices, each a list of words in one string."""
    return [template.format(*words) for words in product(*(text.split() for text in choices))]


def listed(text):
    return [part.strip() for part in text.replace("\n", ";").split(";") if part.strip()]


CLOCK_UNITS = "microseconds milliseconds second minute hour"
DATE_UNITS = "day week month quarter year decade century millennium"

EXPRESSIONS = {
    "arithmetic": [
        *each("{} {} {}", "i2 i8 f4 n", "+ - * /", "i4 f8 m"),
        *each("{} % {}", "i2 i4 i8 n m", "i2 k m"),
        *each("{0} {1} {0}", "i2 f4 n", "+ * /"),
        *each("{}({})", "- abs sign round trunc ceil floor", "i4 f4 f8 n"),
        *each("{}({}, k)", "round trunc mod", "n m i8"),
        *listed("""
            k ^ 2; f8 ^ k; 1 / 3.0; m / 7; 1e3; -2147483648; 9223372036854775808; +m; m * 1.10
            i4 + '1'; f4 * '2'; m / '3'; round('2.5')
        """),
    ],
    "comparisons": [
        *each("{} {} {}", "i2 f4 n", "= <", "i8 f8 m 1.1 '1'"),
        *each("{} = {}", "t v c", "t v c 'ab' 'ab'::char(3)"),
        *each("{} {} {}", "d ts", "= <> <= >", "ts tt '2024-02-29'"),
        *each("{} IS {}", "b", "TRUE FALSE NULL UNKNOWN"),
        *each("{} IS NOT {}", "b", "TRUE FALSE NULL"),
        *each("{} IS NULL", "j ip a f8 t"),
        *listed("""
            t COLLATE "C" < v; c >= 'ab' COLLATE "C"; icu = 'Straße'; tm < tz; tz > '10:00Z'
            iv = '1 mon'; iv < tm; e > 'sad'; e = 'ok'::mood; u < 'b0eebc999c0b4ef8bb6d6bb9bd380a11'
            y > '\\x00'; a = '{1,2}'; a < ARRAY[1, 2, 3]; b < true; ip = ip; b = 'yes'
            i4 IS DISTINCT FROM k; n IS NOT DISTINCT FROM m; NOT b; b AND k > 0; b OR k > 0
            k BETWEEN 0 AND m; k IN (1, 2.0, NULL); k NOT IN (i2, 3, 5); f4 IN (1.1, 2.5)
            f4 IN (1.1); c IN ('ab', 'é'); v IN ('ab', 'b'); e IN ('ok', 'sad'); k = ANY (a)
            k <> ALL (a); m = ANY (a); t = ANY (ta); c = ANY (ta); k = ANY ('{1,5}')
            d IN ('2024-02-29', '2021-01-03')
        """),
    ],
    "conditionals": listed("""
        CASE WHEN k = 0 THEN NULL ELSE 10 / k END; CASE k WHEN 1 THEN m WHEN 2 THEN 1 END
        CASE WHEN b THEN c ELSE v END; CASE WHEN b THEN v ELSE c END; CASE WHEN b THEN 'x' END
        CASE WHEN b THEN d ELSE tt END; coalesce(m, 0); coalesce(i2, f4, n); coalesce(c, 'none')
        coalesce(e, 'ok'); coalesce(a, '{}'); coalesce(jb, '{"z":1,"a":1e2}'); nullif(k, 0)
        nullif(i4, m); nullif(c, 'ab'); nullif(v, ''); nullif(d, ts); greatest(i2, m, NULL)
        least(f4, n); greatest(ts, tt); least(t COLLATE "C", v); greatest(e, 'ok'); least(iv, '1 d')
    """),
    "casts": [
        *each("{}::{}", "i8 f4 f8 n", "int2 int4 int8 real float8 numeric numeric(6,2) text"),
        *each("{}::{}", "b m t c y d tz tt iv u e a ta j jb ip", "text varchar(3) char(5)"),
        *each("{}::{}", "ts tt", "date time time(0) timestamp(0) timestamptz(3)"),
        *listed("""
            n::numeric(3,-2); n::numeric(2,5); b::int; k::boolean; d::timestamp; tt::timetz
            tm::interval; tm::timetz(1); tz::time; iv::time; iv::interval(0); t::int; c::numeric
            t::bytea; a::text[]; a::numeric(4,1)[]; j::jsonb; jb::json; c::char; f8::float(10)
            tt::text::timestamptz; iv::text::interval; e::text::mood; ta::text::text[]; date(tt)
        """),
    ],
    "literals": [
        *(
            f"{literal(text)}::{name}"
            for name, texts in {
                "boolean": "yes; OFF; tr; 0",
                "numeric": "+.5; 1.; 1.5E+3; -0.00; 12e-20; -inf; nan; 00012",
                "date": "2024-1-5; 20240105; Jan 5, 2024; 5 January 2024; 2024/01/05; epoch",
                "timestamptz": "2024-01-05T10:00:00Z; 2024-01-05 10:00 -0330; 2024-01-05 24:00;"
                "2024-01-05 1:02 PM UTC; 2016-12-31 23:59:60; 2024-01-05 10:00:00.1234565+05:30",
                "timestamp": "2024-01-05T10:00:00+02:00",
                "time": "12:00 am; 4:05:06.7",
                "interval": "1 day 2 hours; P1D; P1Y2M3W4DT5H6M7.5S; 1.5 months; 1.55 years; 90;"
                "@ 2 hours ago; -1 2:03:04; 1-6; 1h30m; 0.7 weeks; -0:30; 1 year, 2 ms",
                "bytea": "a\\\\b\\001; \\xAB cd",
                "uuid": "{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}",
                "text[]": '{ a b , "c\\"" , null, "null", \\, }; [2:2][-1:0]={{a,b}}',
                "jsonb": '{"bb":{"y":[],"x":{}},"c":-0.10,"c":"\\ud83d\\ude00\\/\\u0001"}',
            }.items()
            for text in listed(texts)
        ),
    ],
    "text": [
        *each("{}({})", "length char_length octet_length lower upper btrim", "t c icu"),
        *each("{}(t, {})", "substr substring left right", "k i2"),
        *each("{}(t, v)", "btrim ltrim rtrim strpos starts_with concat"),
        *each("{} || {}", "t c 'x'", "v c b m d y"),
        *each("{} {} {}", "t c", "LIKE ILIKE", "v 'a%c' '%b_' '_' '%\\%\\_%' '%É%' 'ab'"),
        *listed("""
            substring(t FROM k FOR i2); substring(t FOR 2); substring(y FROM k FOR 2); length(y)
            y || y; trim(LEADING 'a' FROM t); trim(t); position(v IN t); replace(t, v, '<>')
            split_part(t, ',', k); split_part(t, v, k); concat(b, c, NULL, a, ip, 'x', tt)
            t LIKE '50!%%' ESCAPE '!'; t LIKE '%\\' ESCAPE ''; t NOT LIKE '%a%a%'; icu ILIKE '%SS%'
            lower(t COLLATE "C"); upper(t || icu); upper(icu COLLATE "tr-x-icu")
        """),
    ],
    "times": [
        *each("date_trunc('{}', {})", f"{CLOCK_UNITS} {DATE_UNITS}", "ts"),
        *each("date_trunc('{}', {})", "second day quarter century", "d tt iv"),
        *each("extract({} FROM {})", f"{DATE_UNITS} dow isodow doy isoyear julian epoch", "d ts"),
        *each("extract({} FROM {})", f"{CLOCK_UNITS} epoch", "tt tm tz iv"),
        *each("extract({} FROM iv)", "day month quarter year decade"),
        *each("extract({} FROM tz)", "timezone timezone_hour timezone_minute"),
        *each("date_part('{}', {})", "second milliseconds epoch", "d tt tz iv"),
        *each("{} {} iv", "d ts tt tm tz iv", "+ -"),
        *each("{} - {}", "d ts tt", "d tt '2024-01-01'"),
        *each("iv {} {}", "* /", "k m 0.37"),
        *listed("""
            d + k; k + d; d - k; d + tm; tz + d; iv + ts; tm - '01:00'; -iv; 1.5 * iv
            tt + '1 day'; tt AT TIME ZONE 'UTC'; timezone('utc', ts)
        """),
    ],
    "arrays": listed("""
        a[k]; a[2][k]; ta[1]; cardinality(a); array_length(a, k); ARRAY[k, m]; ARRAY[a, a]
        ARRAY[t, NULL]; ARRAY[]::date[]; ARRAY[e]; ARRAY[tt]; ARRAY['1', '2']::int[]
    """),
}

# Float sums have exactly representable terms here, since PostgreSQL's depend on the row order.
AGGREGATES = [
    *each("{}({})", "sum avg", "i2 i4 i8 m iv tm k::real k*0.25::float8 n"),
    *each("{}({})", "min max", "i8 f8 m d tm tz ts tt e a"),
    *each("count({})", "* j ip t"),
    *each("count(DISTINCT {})", "n f4 c iv a ip"),
    *listed("""
        sum(n) FILTER (WHERE abs(n) < 'Infinity'); avg(n) FILTER (WHERE abs(n) < 'Infinity')
        sum(f8) FILTER (WHERE f8 IN ('NaN', '-Infinity', 0)); sum(DISTINCT k); avg(DISTINCT i8)
        min(t COLLATE "C"); max(v COLLATE "C"); max(c COLLATE "C")
    """),
]
