"""More rows and expressions for comparing with PostgreSQL: the functions beyond the basic ones."""

import json
import os
import random

from expression_cases import each, listed

chance = random.Random(int(os.environ.get("TEST_SEED", "6")))


def made(count, make):
    return [make() for _ in range(count)]


def text_of(alphabet, most):
    return "".join(chance.choices(alphabet, k=chance.randint(0, most)))


def document(depth=2):
    kind = chance.randint(0, 5 if depth else 1)
    if kind < 2:
        return chance.choice([None, True, False, 0, 1, 1.0, -2.5, 1e20, "a", "B", "", 'é"\n', "1"])
    items = made(chance.randint(0, 3), lambda: document(depth - 1))
    return items if kind < 4 else {chance.choice(["a", "b", "ab", "é", "0"]): x for x in items}


def pattern(depth=2):
    atoms = ["a", "b", "B", ".", "[ab]", "[^a]", r"\d", r"\w", r"\s", "é", "[[:upper:]]", r"[\W1]"]
    pieces = made(
        chance.randint(1, 3),
        lambda: chance.choice(["^", "$", r"\y", r"\m", "(?=a)", "(?<!b)"])
        if chance.random() < 0.1
        else (
            f"(?:{pattern(depth - 1)})" if depth and chance.random() < 0.2 else chance.choice(atoms)
        )
        + chance.choice(["", "", "", "*", "+", "?", "{1,2}", "{2}", "*?", "+?"]),
    )
    return "".join(pieces) + (f"|{pattern(0)}" if chance.random() < 0.2 else "")


def moment():
    year = chance.choice([1883, 1969, 1999, 2021, 2024, 2024, 2087])
    day = f"{year}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
    return f"{day} {chance.randint(0, 23)}:{chance.randint(0, 59)}:{chance.random() * 59:.4f}"


def span_of_seats():
    low, high = sorted(chance.choices(range(6), k=2))
    bounds = f"{chance.choice([low, low, ''])},{chance.choice([high, high, ''])}"
    return chance.choice("[(") + bounds + chance.choice("])")


ADDRESSES = (
    "10.1.2.3 10.1.2.3/24 10.0.0.0/8 10.200.0.1/9 0.0.0.0/0 ::1 ::ffff:1.2.3.4 2001:DB8:0::5/64"
)
PATHS = """$; $.a; $.*; $[*]; $[0]; $[last]; $[1 to last - 1]; $[*].a; $."é"[*]; lax $.*.b; $.size()
    $[*].type(); $ ? (@ > 0); $.* ? (@ == null); $[*] ? (@ != null); $.a == 1; $.* < "a"
    $ ? (exists (@.a) || @.b <> true); $[*] ? (!(@ >= 1.0) && @ <= 1e20); ($.* > 0) is unknown
    $.* starts with "a"; $[*] == $[last]; $ ? (@.size() > 1).a; $.* ? (@[*] ? (@ == -2.5) < 0)"""
CHANGES_OF_TIME = ["2024-03-10 02:30", "2024-11-03 01:30", "2024-10-27 00:30", "2024-10-27 01:30"]
ZONES = """America/New_York europe/paris Asia/Kolkata Australia/Lord_Howe Africa/Cairo UTC PST CET
    UTC+3 -05:30 Etc/GMT-14 America/Asuncion Europe/Dublin Nowhere/Land"""

COLUMNS = {
    "x numeric": made(
        40, lambda: f"{chance.uniform(-2, 9):.{chance.randint(0, 9)}f}e{chance.randint(-4, 3)}"
    ),
    "r float8": made(22, lambda: f"{chance.uniform(-1.5, 1.5) * 10 ** chance.randint(0, 2):.5f}"),
    "s text": made(52, lambda: text_of("aaabbB1 é\nÉ", 9)),
    "re text": made(58, pattern),
    "at timestamp": CHANGES_OF_TIME + made(42, moment),
    "address inet": ADDRESSES.split(),
    "network cidr": ["10.0.0.0/8", "10.1.2.0/24", "10.1.2.3", "0.0.0.0/0", "2001:db8::/32"],
    "written text": [*ADDRESSES.split(), "10.1/16", "010.1.2.3", "10.1", "1.2.3.4/33", "x", ""],
    "seats int4range": made(28, span_of_seats),
    "wanted text": [*made(22, span_of_seats), "[3,1]", "[1,2", ' ["1",2) ', "[1,2147483647]"],
    "during tstzrange": ["empty", "(,)", "[2024-01-01,infinity]", "(1999-01-01,2024-03-10 02:30]"],
    "zone text": ZONES.split(),
    "doc jsonb": made(58, lambda: json.dumps(document())),
    "part jsonb": made(18, lambda: json.dumps(document(1))),
    "raw json": made(36, lambda: json.dumps(document(), indent=chance.choice([None, 1]))),
    "path text[]": [
        "{a}",
        "{0}",
        "{}",
        "{-1}",
        "{a,b}",
        "{0,a}",
        "{b,-5}",
        "{7}",
        "{a,NULL}",
        "{ab,0}",
    ],
}

DATE_TEMPLATES = [
    "YYYY-MM-DD HH24:MI:SS.US",
    "FMDay, FMDDth FMMonth YY HH12 am",
    "DAY Dy dy MONTH Mon mon RM rm BC a.d. P.M.",
    'IYYY-"W"IW-ID IDDD IY I WW W D DDD Q CC J Y,YYY YYY Y',
    "SSSS MS FF1 FF5 TZ tz OF TZH:TZM DDTH FMHH24 FMMI yyyymmdd",
]
NUMBER_TEMPLATES = """999 FM999,999.00 9G999D99 0000 FM0.099 990.99 S999.9 999.9S 999MI FM999.99 .99
    $9,999.99 FM990.0% FM00"""
READ_TEMPLATES = [
    "YYYY-MM-DD HH24:MI:SS.US",
    "YYYYMMDD",
    "DD Mon YY HH12:MI AM",
    "FMMonth FMDDth, YYYY",
    'YYYY-DDD"T"HH24MISS.MS',
    "Dy MM/DD/YYYY SSSS",
]

EXPRESSIONS = {
    "strings": [
        *each("{}({}, k * 2{})", "lpad rpad", "t c", ",v ,'xé'"),
        *each(
            "{}({})", "initcap reverse md5 ascii quote_ident quote_literal bit_length", "t s icu"
        ),
        *each("{}(y)", "md5 sha224 sha256 sha384 sha512 quote_nullable"),
        *each("encode({}, '{}')", "y sha512(y)", "hex base64 escape"),
        *each("decode({}, '{}')", "t", "hex base64 escape"),
        *each("string_to_array({})", "t,v t,',','b' s,NULL s,''"),
        *listed("""
            lpad(t, k); repeat(v, k); translate(t, 'abÉ,', v); overlay(t PLACING v FROM k)
            chr(nullif(i2, 0))
            overlay(s PLACING 'é' FROM 2 FOR k); to_hex(i4); to_hex(i8); quote_ident('user')
            concat_ws(v, t, NULL, b, d, c); concat_ws(', ', k, m); quote_literal(m); t ^@ v
            format('%s: %5s|%-5s|%L %%', b, k, v, t); format('%2$s %1$I %s %*s', s, a, k, m)
            format(t, 1); array_to_string(a, v); array_to_string(ta, ',', v); num_nulls(b, t, NULL)
            num_nonnulls(k, j); convert_from(convert_to(t, 'UTF8'), 'utf-8'); initcap(t COLLATE "C")
            decode(encode(sha512(y), 'base64'), 'base64'); t ~~ v; t !~~* v
        """),
    ],
    "regexes": [
        *each("{} {} re", "s t 'abab1B'", "~ ~* !~"),
        *each("regexp_replace({}, re, '<\\&>', '{}')", "s 'aabab1_Bé'", "g i gn"),
        *each("{}(s || 'ab', re)", "substring regexp_match regexp_count regexp_split_to_array"),
        *each("{}(s, 'a+|b', k, 2)", "regexp_substr regexp_instr"),
        *each("s {} TO '{}'", "SIMILAR", "%a_ (a|b)+% [^b]*1? a.%"),
        *listed(r"""
            s COLLATE "C" ~* re; icu ~* '^\w+$'; c ~ ' $'; t !~* v; s ~ '(.)\1'; t ~ t
            regexp_match(s, '(a*)(b|bb)?(\d)?'); regexp_replace(s, '(\w)(.*?)(b)', '\3\2\1\\\x')
            regexp_replace(s, 'a', 'x', k, 0); regexp_replace(s, '.', '-', 2, k, 'n')
            regexp_like(s, '(?i) a \s b # c', 'x'); regexp_like(t, v, 'q'); regexp_count(s, '', k)
            substring(s FROM '%#"b+#"%' FOR '#'); t NOT SIMILAR TO '%!%%' ESCAPE '!'
            regexp_instr(s, '(a)(b)', 1, 1, 1, 'i', 2)
            repeat('a', 40) || s ~ '^(a+)+$'
        """),
    ],
    "mathematics": [
        *each("{}({})", "sqrt exp ln log", "x n f8 r k"),
        *each("{}({})", "cbrt degrees radians sin cos tan cot asin acos atan sinh acosh", "r f8"),
        *each("{} ^ {}", "x m n", "k 0.5 x"),
        *each("{}({})", "div log", "x,m n,x m,n"),
        *each("{}({})", "gcd lcm", "i4,k i8,i4"),
        *each("{} {} {}", "i2 i4 i8", "& | # << >>", "k"),
        *each("width_bucket({}, {}, k)", "x r n", "-1,50 m,0"),
        *each("{}({})", "scale trim_scale", "x n"),
        *listed("atan2(r, f8); pi() * r; ~i2; @ x; |/ r; pow(m, 2); log10(x)"),
    ],
    "moments": [
        *each(
            "{} AT TIME ZONE {}",
            "at at::timestamptz tt",
            "zone 'America/New_York' 'Europe/Paris' iv",
        ),
        *each("date_trunc('{}', at::timestamptz, zone)", "hour day month"),
        *each("justify_{}({})", "days hours interval", "iv iv*k-'100:00'"),
        *each("isfinite({})", "d ts iv"),
        *each("age({})", "at,at-iv at-iv,at at,'2024-01-31'"),
        *listed("""
            (at || ' America/New_York')::timestamptz
            timestamptz '2024-07-01 12:00 Europe/Paris'
            make_date(i2, k, 29); make_time(k, 5, r); make_timestamp(2024, k, 1, 2, 3, 4.5)
            make_timestamptz(2024, 3, 10, k, 30, 0, zone); make_interval(k, 1, 2, i2, 4, 5, r)
            make_interval(0, k); to_timestamp(f8); to_timestamp(i4); to_timestamp(r * 1e7)
            date_bin(iv, at, '2001-01-01'); date_bin('15 minutes', tt, at)
            (at, ts) OVERLAPS (ts, tt); (at, iv) OVERLAPS (ts, at); (tm, iv) OVERLAPS ('01:00', tm)
        """),
    ],
    "templates": [
        *(f"to_char({value}, '{text}')" for text in DATE_TEMPLATES for value in ["at", "ts", "tt"]),
        *each("to_char({}, '{}')", "x k r", NUMBER_TEMPLATES),
        *(f"to_timestamp(to_char(at, '{text}'), '{text}')" for text in READ_TEMPLATES),
        *each("to_date({}, '{}')", "at::text v i2::text", "YYYY-MM-DD YY/DD/MM YYYYMM"),
        *listed("""
            to_char(iv, 'YYYY MM DD HH24:MI:SS.MS HH12'); to_char(tm, 'HH12:MI PM')
            to_char(d, 'Mon')
            to_char(n, '9999.99'); to_char(f4, 'FM9.999999999'); to_char(f8, '999.9')
            to_timestamp(at::date || ' 1:02:03.456 -03:30', 'YYYY-MM-DD HH24:MI:SS.FF2 TZH:TZM')
        """),
    ],
    "array_edits": [
        *each("{} {} {}", "a", "|| @> <@ &&", "a ARRAY[k] '{1,2}'"),
        *each(
            "{}({})", "array_append array_remove array_position array_positions", "a,k ta,v a,NULL"
        ),
        *each("array_{}(a, k)", "lower upper"),
        *each("k {} {} (a)", "< >= <> =", "ANY ALL"),
        *listed("""
            a || k; k || a; a || m; ta || v; ta || ARRAY[v]; array_cat(a, NULL)
            array_prepend(t, ta)
            array_replace(a, 2, k); array_position(a, 2, k); array_ndims(a); array_dims(a); a[k:2]
            a[:k]; a[2:]; a[1:2][k:]; t LIKE ANY (ARRAY['a%', v]); t ILIKE ALL ('{A%,%c}')
            t NOT LIKE ALL (ta); s ~ ANY (ta); '2' > ANY (a); m < ALL ('{1,20}'); t < ANY (ta)
        """),
    ],
    "json": [
        *each("{} {} {}", "doc raw", "-> ->>", "'a' 'é' k -1"),
        *each("{} {} path", "doc raw", "#> #>>"),
        *each("doc {} part", "@> <@ || = < >="),
        *each("doc {} path", "?| ?& - #-"),
        *each("doc::{}", "int numeric float8 boolean"),
        *each("{}(doc, path, part{})", "jsonb_set jsonb_insert", ",true ,false"),
        *each("jsonb_{}(doc)", "typeof array_length strip_nulls pretty"),
        *each("json_{}(raw)::text", "typeof array_length strip_nulls"),
        *each("to_json{}({})::text", "b", "f8 n t tt a raw iv y e"),
        *each("{}_build_object('k', k, t, a, 1, raw)::text", "json jsonb"),
        *each("{}_build_array(b, 'x', NULL, d, doc, f4)::text", "json jsonb"),
        *listed("""
            doc ? 'a'; doc - 'a'; doc - k; doc['a']; doc[k]['a']; doc -> 'a' -> 0 ->> 'b'
            doc @> '{"a": 1}'; doc = '1.00'; doc IN ('[]', '{}', 'null'); jsonb_set(doc, '{a}', '1')
            jsonb_extract_path(doc, 'a', v); json_extract_path_text(raw, '0'); to_json(ta)::text
            json_build_object()::text; array_to_json(a)::text; json_build_object(b, 1, m, 2)::text
        """),
    ],
    "paths": [
        *(f"jsonb_path_query_array(doc, '{path}')" for path in listed(PATHS)),
        *listed("""
            doc @? '$.a'::jsonpath; doc @@ '$[*] > 0'; doc @@ '$.a'; jsonb_path_match(doc, '$.a')
            jsonb_path_query_first(doc, '$.*'); jsonb_path_exists(doc, '$[*] ? (@ == $a)', part)
            jsonb_path_exists(doc, '$.* ? (@ == $x)', jsonb_build_object('x', part))
        """),
    ],
    "addresses": [
        *each("address {} {}", "= < << <<= >> >>= &&", "network ip '10.1.2.3/24'"),
        *each("{}({})", "host family masklen network text", "address network"),
        *listed("""
            written::inet; network::inet; set_masklen(address, id - 2); set_masklen(network, 9)
            address IN ('10.1.2.3/32', '0::1'); network = '10/8'; coalesce(network, address)
            address = ANY (ARRAY[network]); address || '!'; network(address)::text::cidr
        """),
    ],
    "ranges": [
        *each("seats {} {}", "= < @> <@ && << >> *", "wanted::int4range '[2,4]' 'empty'"),
        *each(
            "{}({})", "lower upper isempty lower_inc upper_inc lower_inf upper_inf", "seats during"
        ),
        *listed("""
            seats @> k; k <@ seats; during @> tt; int8range(k, 2, '(]'); numrange(x, 3.50, '[]')
            daterange(at::date, NULL, '()'); during * tstzrange(at, NULL); tsrange(at, at, '[]')
            int4range(1, 2, CASE WHEN id > 3 THEN '[)' END); during::text::tstzrange
        """),
    ],
    "calls as casts": listed("""
        int4(x); float8(id); text(at); date(at); at + interval '1 month - 1 day'; '+ 2 h'::interval
    """),
    "records": listed("""
        ROW(k, t, a, NULL)::text; row_to_json(ROW(k, tt, ROW(b, doc)))::text; to_jsonb(ROW(m, t))
        ROW(k, b) IS NULL; ROW(k, b) IS NOT NULL; ARRAY[ROW(k, v)]::text; (ROW(k, t)).f2
        ARRAY[ROW(k, t)] < ARRAY[ROW(1, s)]; ROW(k, s)
    """),
    "collations": listed("""
        icu < t; icu BETWEEN 'a' AND 'Z'; greatest(icu, s); least(s COLLATE "sv-x-icu", t, 'z')
        s COLLATE "und-x-icu" >= v; ARRAY[icu] < ARRAY[s]; t < s
    """),
}

AGGREGATES = [
    *each("{}({})", "bool_and bool_or every", "b k>-2"),
    *each("bit_{}({})", "and or xor", "i2 i8"),
    *each("{}({})", "variance var_pop stddev stddev_pop", "k i8 x m n"),
    *each("round({}(r)::numeric, 6)", "var_samp var_pop stddev_samp"),
    *each("round(regr_{}(r, k)::numeric, 6)", "slope intercept r2 sxx syy sxy avgx avgy count"),
    *each("round({}(r, x)::numeric, 6)", "corr covar_pop covar_samp"),
    *each(
        "{}_agg({} ORDER BY s DESC, id)::text", "array json jsonb", "k t doc ROW(k,v) ARRAY[k,1]"
    ),
    *each("{}_agg(DISTINCT {})", "array jsonb", "k icu e"),
    *each("{}_object_agg(id % 9, m ORDER BY id)::text", "json jsonb"),
    *each(
        "percentile_{}({}) WITHIN GROUP (ORDER BY {})",
        "cont disc",
        "0.5 0 ARRAY[1,NULL,0.3]",
        "r k",
    ),
    *each("mode() WITHIN GROUP (ORDER BY {} {})", "k icu b", "ASC DESC"),
    *listed("""
        string_agg(t, v ORDER BY k NULLS FIRST, id DESC)
        string_agg(DISTINCT v, ',' ORDER BY v DESC)
        string_agg(y, 'x' ORDER BY id) FILTER (WHERE b); string_agg(DISTINCT s, '|'); min(icu)
        max(s COLLATE "und-x-icu"); count(DISTINCT doc); stddev(DISTINCT k)
        percentile_cont(0.37) WITHIN GROUP (ORDER BY tm DESC); array_agg(id ORDER BY doc, id)
        percentile_disc(0.9) WITHIN GROUP (ORDER BY icu); count(DISTINCT (b, k)); sum(k ORDER BY t)
    """),
]

# Each is a FROM item beside the table.
SETS = [
    "jsonb_path_query(doc, '$.*')",
    *each("jsonb_{}(doc)", "array_elements array_elements_text each each_text object_keys"),
    *each("json_{}(raw)", "array_elements array_elements_text each each_text object_keys"),
    *each("generate_series({})", "1,k k,-3,-2 1,4,k 0.5,k,0.75 at,at+'3day','20:00'"),
    *listed("""
        unnest(a); unnest(ta); generate_subscripts(a, 1); generate_subscripts(a, k, true)
        regexp_matches(s, '(a)(b)?', 'g'); regexp_matches(s, re); regexp_split_to_table(s, re)
        string_to_table(t, ',', 'b'); unnest(ARRAY[k, 1]) WITH ORDINALITY
    """),
]
