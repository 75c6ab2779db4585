"""The cases: for each class, configs and the records that they are given."""

import struct
import time

from . import data

CONNECT = "org.apache.kafka.connect."
JSON = "json.JsonConverter"
STRING = "storage.StringConverter"
HEADER = "storage.SimpleHeaderConverter"
PRIMITIVES = {
    "converters.BooleanConverter": ("BOOLEAN", "?"),
    "converters.ShortConverter": ("INT16", "h"),
    "converters.IntegerConverter": ("INT32", "i"),
    "converters.LongConverter": ("INT64", "q"),
    "converters.FloatConverter": ("FLOAT32", "f"),
    "converters.DoubleConverter": ("FLOAT64", "d"),
    "converters.ByteArrayConverter": ("BYTES", "q"),
}
ENCODINGS = "UTF-8 utf8 UTF-16 UTF-16LE UTF-16BE UTF-32 ISO-8859-1 US-ASCII windows-1251".split()
TOPICS = ["orders", "db.public.orders", "ORDERS-2", "a_b-c", "ab", "x${timestamp}", "t1.t2"]
HEADER_NAMES = ["h", "trace", "H"]
REGEXES = r"""(.*) .* (.*?) db\.(\w+)\.(.*) (?<t>[a-z]+)(-\d)? [\w-.]+ (?i)orders.* a|ab (a)|(ab)
    [a-z&&[^o]]+ [^a-z[0-9]]+-2 ([a-c[x-z]_-]+) \p{Lower}+ \P{Lower}+ [\p{Upper}\d-]+ [[:alpha:]]+
    \Qdb.\E(.+) [\Q.\E\w]+ \u0061\x62 \0141b (t\d)\.t(\d) (.)(.)(.)(.)(.)(.)(.)(.)(.)(.)(.*) []a]b
    \p{L}++ \p{IsAlphabetic}+ (?U)(\w+)(.*) ^(o|O).{5}$ (?x)a\x20?b (?<!x)(?=a).+ (?>a|ab) (.).*\1.*
    ( [a a{ a{,2} *a \y (?P<n>a) (?<a_b>a) [b-a] a\ (*ANY)a \E \p{Nope} (?#c)a a\Kb""".split()
REPLACEMENTS = r"$0 x $1 new-$1-$2 ${t}! $11$12 \$1\\ ${none} $9 $ $x a\ ${t".split() + [""]
DATE_FORMATS = [
    *"yyyy-MM-dd yyyyMMdd yyyyMMddHHmmssSSS yy/M/d YYYY-MM-dd YYYY-'W'ww-u yyyy.DDD".split(),
    "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
    "yyyy-MM-dd HH:mm:ss.SSSSSSZ",
    "EEE, dd MMM yyyy HH:mm:ss z",
    "EEEE MMMM d G y h:mm a",
    "''yy 'o''clock' K k LLL é",
    "yyyy MM W E, F",
    "yyyy w HHX zzzz",
    "yyyy-MM F E XX",
    "yyyy ww u",
    "HH:mm",
]
BAD_DATE_FORMATS = ["yyyy-bb", "'open", "XXXX"]
ZONES = "utc EST EDT CST CDT MST MDT PST PDT WET WEST CET CEST EET EEST JST BST".split()
STRFTIME = {
    "yyyy-MM-dd": ["%Y-%m-%d", "%Y-%d-%m and more", " %y- %m-%j", "-%Y-%m-%d"],
    "yyyyMMdd": ["%Y%m%d", "%y%m%d", "%Y %m%d"],
    "yy/M/d": ["%y/%m/%d", "%Y/%m/%d", "7/%m/0"],
    "YYYY-MM-dd": ["%Y-%m-%d"],
    "yyyy-MM-dd'T'HH:mm:ss.SSSXXX": ["%Y-%m-%dT%H:%M:%S.5" + z for z in ("+05:30", "-0800", "z")],
    "yyyy-MM-dd HH:mm:ss.SSSSSSZ": ["%Y-%m-%d %H:%M:%S.123456" + z for z in ("-0130", "GMT+1:00")],
    "EEE, dd MMM yyyy HH:mm:ss z": ["%A, %d %B %Y %H:%M:%S " + z for z in ("gmt", "+0200", "?")],
    "EEEE MMMM d G y h:mm a": ["%a %b %d ad %Y %I:%M %p", "%a %b %d BC 44 %H:%M pm"],
    "yyyy w HHX zzzz": ["2021 %U %H-03 " + z for z in ZONES],
    "yyyy MM W E, F": ["%Y %m 0 %a, 2", "%Y 14 3 %A, -1"],
    "YYYY-'W'ww-u": ["%Y-W%U-%u", "%Y-W60-%w", "%Y-W%U-%d"],
    "yyyy ww u": ["%Y %U %w", "%Y %U %d"],
    "HH:mm": ["%H:%M", "99:99", "%H.%M"],
}


def plugin(name, config, role="value"):
    config = {key: value for key, value in config.items() if value is not None}
    return {"class": CONNECT + name, "config": config, "role": role}


def flag(rng):
    return rng.choice([None, "true", "false", "FALSE"]) if rng.random() < 0.995 else "no"


def json_converter(rng, has_schemas):
    config = {
        "schemas.enable": rng.choice([None, "true"]) if has_schemas else "false",
        "schemas.cache.size": rng.choice([None, "0", "1"]),
        "decimal.format": rng.choice([None, "BASE64", "numeric"] * 50 + ["text"]),
        "replace.null.with.default": flag(rng),
    }
    return plugin(JSON, config, rng.choice(["key", "value", "header"]))


def any_writer(rng):
    others = [plugin(STRING, {}), plugin(HEADER, {}, "header")]
    return rng.choice([json_converter(rng, True), json_converter(rng, False), *others])


def bare(value):
    record = {"topic": "t", "partition": -1, "offset": -1, "timestamp": -1, "headers": []}
    return {**record, "key": [None, None], "value": value}


def case(records, writer, steps=(), reader=None, shows=True):
    made = {"writer": writer, "steps": list(steps), "records": records, "shows": shows}
    return {**made, "reader": reader} if reader else made


def reading(reader, texts, writer, **options):
    records = [bare(None if text is None else text.hex()) for text in texts]
    return case(records, writer, reader=reader, **options)


def typed_values(rng, count, kind=None):
    """Pairs of a schema and a value. They share two schemas, and some have none."""
    schemas = [data.make_schema(rng, kind=kind) for _ in range(2)] + [None]
    loose_kind = {"STRUCT": "MAP", "Timestamp": "INSTANT"}.get(kind, kind)
    for schema in rng.choices(schemas, k=count):
        if rng.random() < 0.05:
            yield [schema, None]
        elif schema:
            yield [schema, data.make_value(rng, schema, 0.05)]
        else:
            yield [None, data.make_schemaless(rng, kind=loose_kind)]


# Converters


def write_anything(rng):
    records = [bare(pair) for pair in typed_values(rng, 6, rng.choice([None, "STRUCT"]))]
    records.append(bare([data.make_schema(rng, 0), data.make_scalar(rng, "INT32")]))
    return case(records, any_writer(rng))


def write_reals(rng):
    kinds = rng.choices(["FLOAT32", "FLOAT64"], k=60)
    value = ["ARRAY", [data.make_scalar(rng, kind) for kind in kinds]]
    return case([bare([None, value])], plugin(STRING, {}))


def read_envelopes(rng):
    schemas = [data.make_schema(rng, kind=rng.choice([None, "STRUCT"])) for _ in range(2)]
    trees = [(schema, data.schema_tree(rng, schema)) for schema in [*schemas, None]]
    space = rng.choice(["", "", " \n\t\r"])
    texts = [None]
    for schema, tree in rng.choices(trees, k=10):
        value = data.make_value(rng, schema) if schema else data.make_schemaless(rng)
        payload = data.value_tree(rng, schema, value)
        choice = rng.random()
        payload = data.damage_tree(rng, payload) if choice < 0.3 else payload
        tree = data.damage_tree(rng, tree) if 0.3 < choice < 0.5 else tree
        envelope = data.Members([("schema", tree), ("payload", payload)])
        envelope = data.damage_tree(rng, envelope) if 0.5 < choice < 0.6 else envelope
        text = data.spell(envelope, space).encode()
        texts.append(data.damage_bytes(rng, text) if 0.6 < choice < 0.7 else text)
    return reading(json_converter(rng, True), texts, any_writer(rng))


def read_plain_json(rng):
    texts = []
    for _ in range(8):
        tree = data.value_tree(rng, None, data.make_schemaless(rng, 3, rng.choice([None, "MAP"])))
        tree = data.damage_tree(rng, tree) if rng.random() < 0.3 else tree
        text = data.spell(tree, rng.choice(["", " "]))
        wide = rng.choice(["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be"])
        damaged = data.damage_bytes(rng, text.encode())
        texts.append(rng.choices([text.encode(), damaged, text.encode(wide)], [5, 5, 1])[0])
    texts.append(
        (rng.choice(data.NUMBERS + data.WORDS) + rng.choice(["", " x", "]", "x"])).encode()
    )
    return reading(json_converter(rng, False), texts, any_writer(rng))


def read_at_limits(_rng):
    plain = plugin(JSON, {"schemas.enable": "false"})
    texts = [b"[" * depth + b"]" * depth for depth in (999, 1000, 1001, 100_000)]
    texts += [b"[-000" + b"7" * digits + b"]" for digits in (1000, 1001)]
    texts += [b"[1." + b"7" * digits + b"e-5]" for digits in (998, 999)]
    texts += [b'{"' + b"n" * length + b'":1}' for length in (50_000, 50_001)]
    texts += [b"\0\0\0\0\7\2", b"\xef\xbb\xbf", b'"\xc0\xaf"', b'"\xed\xa0\xbd\xed\xb8\x80"']
    halves = [rb'"\ud83d"', rb'"\ude00\ud83d\ude00"', rb'"\ud83d\n"']
    yield reading(plain, texts, plain, shows=False)
    yield reading(plain, texts[:2], plugin(JSON, {}), shows=False)
    yield reading(plain, halves, plugin(STRING, {}))


def convert_strings(rng):
    encoding = rng.choice([*ENCODINGS, "nonesuch", "a b"])
    converter = plugin(STRING, {"converter.encoding": encoding}, rng.choice(["key", "header"]))
    python_name = encoding if encoding in ENCODINGS else "utf-8"
    texts = [data.make_text(rng).encode(python_name, "replace") for _ in range(5)]
    if encoding in ("UTF-8", "ISO-8859-1", "US-ASCII"):
        texts += [
            bytes(rng.choices(b"a\x80\xa0\xbf\xc0\xc3\xe0\xed\xf0\xf4\xf5", k=6)) for _ in texts
        ]
    writer = plugin(STRING, {"converter.encoding": rng.choice(ENCODINGS)})
    return reading(converter, [None, *texts], writer)


def convert_primitives(rng):
    name, (kind, layout) = rng.choice(list(PRIMITIVES.items()))
    converter = plugin(name, {}, rng.choice(["key", "value", "header"]))
    if rng.random() < 0.5:
        pairs = [*typed_values(rng, 4, kind), *typed_values(rng, 3)]
        return case([bare(pair) for pair in pairs], converter)
    number = data.make_real(rng, kind) if "FLOAT" in kind else data.make_integer(rng, 16)
    texts = [None, struct.pack(">" + layout, number), rng.randbytes(rng.choice([0, 1, 2, 3, 8]))]
    return reading(converter, texts, converter)


def read_headers(rng):
    texts = [data.make_literal(rng).encode() for _ in range(12)]
    texts = [data.damage_bytes(rng, text) if rng.random() < 0.25 else text for text in texts]
    return reading(plugin(HEADER, {}, "header"), [None, *texts], any_writer(rng))


# Transforms


def field(rng):
    return rng.choice(data.NAMES[:3] * 12 + data.NAMES + [""])


def fields(rng, most=3):
    return ", ".join(field(rng) for _ in range(rng.randint(1, most)))


def maybe(rng, value, rate=0.5):
    return value if rng.random() < rate else None


def cast_config(rng):
    def kind():
        kinds = "int8 int16 int32 INT64 float32 float64 boolean string string".split()
        return rng.choice(kinds * 10 + ["bytes", "text", "int8:x:y"])

    pairs = [f"{field(rng) or 'z'}:{kind()}" for _ in range(rng.randint(1, 3))]
    return {"spec": rng.choices([",".join(pairs), kind(), "", "int8,a:int8"], [30, 20, 1, 1])[0]}


def extract_config(rng):
    paths = ["a.b", "`a.b`", "b.`a`", "`a.b`.c", "a.b.c", "a.", "`a", "`a\\`.b`", "`a\\`", "``"]
    return {
        "field": maybe(rng, rng.choice([field(rng), rng.choice(paths)]), 0.98),
        "field.syntax.version": rng.choice([None, "V1", "V2", "v2"] * 10 + ["V3"]),
    }


def header_from_config(rng):
    names = fields(rng, 2)
    count = names.count(",") + 1 + (rng.random() < 0.03)
    operation = rng.choice(["move", "copy"] * 20 + ["MOVE"])
    headers = ",".join(rng.choices(HEADER_NAMES, k=count))
    return {"fields": names, "headers": headers, "operation": operation}


def insert_config(rng):
    config = {"static.value": maybe(rng, rng.choice(["fixed", ""]), 0.9)}
    for kind in ("topic", "partition", "offset", "timestamp", "static"):
        name = rng.choice([kind] * 15 + [field(rng)]) + rng.choice(["", "!", "?"])
        config[f"{kind}.field"] = maybe(rng, name, 0.4)
    return config


def replace_config(rng):
    renames = [f"{field(rng)}:{rng.choice([field(rng), 'new', 'other'])}" for _ in range(3)]
    return {
        "exclude": maybe(rng, fields(rng)),
        "include": maybe(rng, fields(rng), 0.3),
        "renames": maybe(rng, ",".join(renames[: rng.randrange(4)]), 0.8),
    }


def timestamp_config(rng):
    return {
        "field": maybe(rng, field(rng)),
        "target.type": rng.choice(["string", "unix", "Date", "Time", "Timestamp"] * 9 + ["date"]),
        "format": maybe(rng, rng.choice(DATE_FORMATS * 3 + BAD_DATE_FORMATS), 0.9),
        "unix.precision": maybe(rng, rng.choice(["", "milli", "micro", "nano", "x"]) + "seconds"),
    }


CONFIGS = {
    "Cast$": cast_config,
    "DropHeaders": lambda rng: {"headers": rng.choice(["h", "trace,H", "other", ""])},
    "ExtractField$": extract_config,
    "Filter": lambda rng: {},
    "Flatten$": lambda rng: {"delimiter": rng.choice([None, "_", "", "::"])},
    "HeaderFrom$": header_from_config,
    "HoistField$": lambda rng: {"field": maybe(rng, field(rng), 0.95)},
    "InsertField$": insert_config,
    "InsertHeader": lambda rng: {
        "header": maybe(rng, "h", 0.95),
        "value.literal": data.make_literal(rng).replace("\0", "").strip("\b\x1f"),
    },
    "MaskField$": lambda rng: {
        "fields": fields(rng),
        "replacement": maybe(rng, rng.choice([*data.NUMBERS, "***", ""])),
    },
    "RegexRouter": lambda rng: {
        "regex": rng.choice(REGEXES),
        "replacement": rng.choice(REPLACEMENTS),
    },
    "ReplaceField$": replace_config,
    "SetSchemaMetadata$": lambda rng: {
        "schema.name": maybe(rng, rng.choice(["com.example.Renamed", "", data.LOGICAL + "Date"])),
        "schema.version": rng.choice([None, "0", "3", "-1", "x"]),
    },
    "TimestampConverter$": timestamp_config,
    "TimestampRouter": lambda rng: {
        "topic.format": rng.choice([None, "${timestamp}.${topic}.${timestamp}", "$${topic}\\"]),
        "timestamp.format": maybe(rng, rng.choice(DATE_FORMATS + BAD_DATE_FORMATS), 0.9),
    },
    "ValueToKey": lambda rng: {"fields": fields(rng)},
    "predicates.HasHeaderKey": lambda rng: {"name": rng.choice([*HEADER_NAMES, ""])},
    "predicates.RecordIsTombstone": lambda rng: {},
    "predicates.TopicNameMatches": lambda rng: {"pattern": rng.choice([*REGEXES, ""])},
}
TAKE_DEFAULTS = ("Cast", "Extract", "HeaderFrom", "InsertField", "Mask", "Replace", "Set", "Value")


def step(rng, name):
    config = CONFIGS[name](rng)
    if name.startswith((*TAKE_DEFAULTS, "TimestampConverter")):
        config["replace.null.with.default"] = flag(rng)
    side = rng.choice(["Key", "Value"]) if name.endswith("$") else ""
    return plugin(f"transforms.{name}{side}", config)


def make_records(rng, kind):
    records = []
    for key, value in zip(typed_values(rng, 6, kind), typed_values(rng, 6, kind), strict=True):
        headers = [[rng.choice(HEADER_NAMES), [None, data.make_schemaless(rng, 0)]] for _ in "12"]
        is_sink = rng.random() < 0.7
        record = {
            "topic": rng.choice(TOPICS),
            "partition": rng.randrange(0 if is_sink else -1, 3),
            "offset": rng.getrandbits(40) if is_sink else -1,
            "timestamp": abs(data.make_millis(rng)) if rng.random() < 0.8 else -1,
            "headers": headers[: rng.randrange(3)],
        }
        records.append({**record, "key": key, "value": value})
    return records


def transform_once(rng):
    name = rng.choice(list(CONFIGS))
    steps = [step(rng, name)]
    config = steps[0]["config"]
    kind = "STRUCT" if rng.random() < 0.9 else None
    if name in ("HoistField$", "SetSchemaMetadata$") and rng.random() < 0.3:
        kind = None
    if name == "Cast$" and ":" not in config["spec"]:
        kind = rng.choice([None, None, "STRING"])
    if name == "TimestampConverter$" and "field" not in config:
        kind = rng.choice([None, "INT64", "Timestamp"])
    return case(make_records(rng, kind), any_writer(rng), steps)


def transform_in_chain(rng):
    names = rng.choices([name for name in CONFIGS if name.endswith("$")], k=3)
    return case(make_records(rng, "STRUCT"), any_writer(rng), [step(rng, name) for name in names])


def transform_what_was_read(rng):
    """As in a sink. The maps are then in a HashMap's order, and structs may hold defaults."""
    names = rng.choices([name for name in CONFIGS if name.endswith("$")], k=2)
    steps = [step(rng, name) for name in names]
    steps = [{**each, "class": each["class"].replace("$Key", "$Value")} for each in steps]
    return {**rng.choice([read_envelopes, read_plain_json])(rng), "steps": steps}


def cast_texts(rng):
    kind = rng.choice("int8 int16 int32 int64 float32 float64 boolean".split())
    values = [["STRING", rng.choice(data.NUMBERS + data.WORDS)] for _ in range(10)]
    values += [["STRING", repr(data.make_real(rng, "FLOAT64"))] for _ in range(5)]
    values += [data.make_scalar(rng, source) for source in ("INT64", "FLOAT32", "FLOAT64") * 3]
    steps = [plugin("transforms.Cast$Value", {"spec": kind})]
    return case([bare([None, value]) for value in values], plugin(STRING, {}), steps)


def route_topics(rng):
    records = [{**bare([None, None]), "topic": topic} for topic in TOPICS * 2]
    name = rng.choice(["RegexRouter", "predicates.TopicNameMatches"])
    return case(records, plugin(STRING, {}), [step(rng, name)])


def convert_times(rng):
    """Texts are read as users spell them, or as the format itself wrote them."""
    pattern = rng.choice(DATE_FORMATS)
    name = "transforms.TimestampConverter$Value"
    steps = [plugin(name, {"target.type": kind, "format": pattern}) for kind in ("string", "unix")]
    if pattern not in STRFTIME or rng.random() < 0.5:
        values = [["INT64", data.make_millis(rng)] for _ in range(12)]
        steps = steps[: rng.randint(1, 2)]
    else:
        times = [time.gmtime(rng.randrange(2**32)) for _ in range(12)]
        values = [["STRING", time.strftime(rng.choice(STRFTIME[pattern]), at)] for at in times]
        steps = steps[1:]
    return case([bare([None, value]) for value in values], plugin(STRING, {}), steps)


GENERATORS = {
    write_anything: 400,
    write_reals: 300,
    read_envelopes: 500,
    read_plain_json: 300,
    convert_strings: 150,
    convert_primitives: 200,
    read_headers: 400,
    transform_once: 1800,
    transform_in_chain: 300,
    transform_what_was_read: 300,
    cast_texts: 100,
    route_topics: 500,
    convert_times: 300,
}


def generate(rng):
    yield from read_at_limits(rng)
    for generator, count in GENERATORS.items():
        for _ in range(count):
            yield generator(rng)
