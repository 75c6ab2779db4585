"""Random schemas and values, and the texts that converters read."""

import base64
import json
import struct
from decimal import Decimal

DAY = 86_400_000
LOGICAL = "org.apache.kafka.connect.data."
INTEGERS = {"INT8": 8, "INT16": 16, "INT32": 32, "INT64": 64}
SCALARS = [*INTEGERS, "FLOAT32", "FLOAT64", "BOOLEAN", "STRING", "STRING", "BYTES"]
LOGICAL_TYPES = {"Decimal": "BYTES", "Date": "INT32", "Time": "INT32", "Timestamp": "INT64"}
NAMES = ["a", "b", "c", "id", "name", "at", "a.b", "Aa", "BB", "größe", "price", "x_1", "😀"]
NUMBERS = """0 -0 1 -1 007 +5 127 128 -129 32768 2147483648 9223372036854775807
    9223372036854775808 -9223372036854775808 -9223372036854775809 10000000000000000000
    123456789012345678901234567890 1.0 1.10 -0.0 0.1 .5 5. 1e3 1E-3 1e19 1.5e+2 1e39 1e400 -1e-400
    0e5 100e-2 12345678901234567890.123456789 3.4028235e38 16777217 0.000001234 1e 1.2.3 - 0x10
    0x1.8p1 1f 2.5D NaN -Infinity Infinity inf 1_000 1e99999999999""".split()
WORDS = ["", " ", "true", "TRUE", "false", "null", "text", " 12 ", "2024-02-29", "12:30:00.000Z"]
CHARACTERS = 'abcXYZ019 ,:"\\/{}[]\t\n\r\b\f\0\x1f\x7f\x80éß€\u2028中\ufffd\uffff😀'
REALS = [0.0, -0.0, 0.1, 1e7, 9999999.0, 1e-3, 9.99e-4, 2e23, 1e23, 5e-324, 2.0**63, 2.0**31, 1e300]


def bits(real):
    return struct.unpack("q", struct.pack("d", real))[0]


def real_of(number):
    return struct.unpack("d", struct.pack("q", number))[0]


def make_integer(rng, width):
    limit = 2 ** (width - 1)
    edge = rng.choice([0, 1, -1, limit - 1, -limit])
    return rng.choice([edge, rng.randrange(-100, 100), rng.randrange(-limit, limit)])


def make_real(rng, kind):
    real = rng.choice(
        [
            rng.choice([*REALS, float("nan"), float("inf"), float("-inf")]),
            real_of(rng.getrandbits(63) % (0x7FF << 52)),
            round(rng.uniform(-1000, 1000), rng.randrange(4)),
            rng.random() * 10.0 ** rng.randrange(-45, 38),
            float(rng.getrandbits(rng.randrange(1, 70))),
            2.0 ** rng.randrange(-160, 130),
            float(f"{rng.randrange(1, 1000)}e{rng.randrange(-30, 30)}"),
        ]
    )
    if kind == "FLOAT32" and abs(real) > 3.4e38:
        return float("inf")
    return struct.unpack("f", struct.pack("f", real))[0] if kind == "FLOAT32" else real


def make_text(rng):
    noise = "".join(rng.choices(CHARACTERS, k=rng.randrange(24)))
    return rng.choice([rng.choice(WORDS), rng.choice(NUMBERS), str(rng.randrange(200)), noise])


def make_millis(rng):
    return rng.choice(
        [
            rng.randrange(DAY),
            rng.randrange(1_500_000_000_000, 1_900_000_000_000),
            rng.randrange(1_500_000_000_000, 1_900_000_000_000),
            rng.randrange(-5_000_000_000_000, 5_000_000_000_000),
            rng.randrange(-(10**14), 10**15),
            (rng.randrange(60) * 1461 // 4 + rng.randrange(-7, 7)) * DAY,
        ]
    )


def make_decimal(rng, scale):
    unscaled = rng.choice([1, -1]) * rng.getrandbits(rng.choice([1, 7, 8, 20, 63, 64, 130]))
    length = (unscaled if unscaled >= 0 else ~unscaled).bit_length() // 8 + 1
    return ["DECIMAL", unscaled.to_bytes(length, "big", signed=True).hex(), scale]


def make_scalar(rng, kind):
    if kind in INTEGERS:
        return [kind, make_integer(rng, INTEGERS[kind])]
    if kind.startswith("FLOAT"):
        return [kind, bits(make_real(rng, kind))]
    if kind == "BYTES":
        return [kind, rng.randbytes(rng.randrange(8)).hex()]
    return [kind, rng.random() < 0.5 if kind == "BOOLEAN" else make_text(rng)]


def plain_schema(kind, **changes):
    schema = dict.fromkeys(["name", "version", "doc", "default", "keys", "values"])
    return {**schema, "type": kind, "optional": False, "parameters": [], "fields": [], **changes}


def logical_schema(rng, name):
    scale = [["scale", str(rng.choice([0, 2, 2, 9, -3]))]] if name == "Decimal" else []
    return plain_schema(LOGICAL_TYPES[name], name=LOGICAL + name, version=1, parameters=scale)


def make_names(rng):
    if rng.random() < 0.03:
        return [f"k{rng.getrandbits(24)}_{index}" for index in range(rng.randrange(10, 70))]
    common = rng.sample(NAMES[:3], rng.choice([1, 2, 3, 3, 3]))
    names = common + rng.sample(NAMES[3:], rng.randrange(5))
    return rng.sample(names, len(names)) if rng.random() < 0.97 else []


def make_schema(rng, depth=2, kind=None):
    containers = ["ARRAY", "MAP", "STRUCT", "STRUCT"] if depth else []
    kind = kind or rng.choice([*SCALARS, *LOGICAL_TYPES, *containers])
    if kind in LOGICAL_TYPES:
        schema = logical_schema(rng, kind)
    else:
        schema = plain_schema(kind)
        if rng.random() < 0.2:
            schema.update(name=rng.choice(["com.example.T", "ü"]), version=rng.choice([None, 0, 7]))
        if rng.random() < 0.1:
            schema.update(doc='a "doc"\n', parameters=[["z", "1"], ["a", "é"]])
    schema["optional"] = rng.random() < 0.4
    if kind == "MAP":
        schema["keys"] = make_schema(rng, depth - 1, rng.choice([None, "STRING"]))
    if kind in ("ARRAY", "MAP"):
        schema["values"] = make_schema(rng, depth - 1)
    if kind == "STRUCT":
        schema["fields"] = [[name, make_schema(rng, depth - 1)] for name in make_names(rng)]
    elif rng.random() < 0.25:
        schema["default"] = make_value(rng, schema)
    return schema


def make_logical(rng, schema):
    name = schema["name"].removeprefix(LOGICAL)
    if name == "Decimal":
        return make_decimal(rng, int(schema["parameters"][0][1]) + (rng.random() < 0.01))
    millis = make_millis(rng)
    if rng.random() < 0.99:
        millis = {"Date": millis // DAY * DAY, "Time": millis % DAY}.get(name, millis)
    return ["INSTANT", millis]


def is_hashed_by_address(schema):
    """Then Java's order for a map with such keys changes from run to run."""
    inner = filter(None, [schema["keys"], schema["values"]])
    return schema["type"] in ("BYTES", "STRUCT", "MAP") or any(map(is_hashed_by_address, inner))


def make_entries(rng, schema):
    keys = schema["keys"]
    is_decimal = keys["name"] == LOGICAL + "Decimal"
    count = rng.randrange(2 if is_hashed_by_address(keys) and not is_decimal else 6)
    # A null key would be written as another might be: as "null", or as the default.
    unique = {json.dumps(key): key for key in (make_value(rng, keys, 0) for _ in range(count))}
    return [[key, make_value(rng, schema["values"])] for key in unique.values()]


def make_value(rng, schema, null_rate=0.25):
    if schema["optional"] and rng.random() < null_rate:
        return None
    kind = schema["type"]
    if (schema["name"] or "").startswith(LOGICAL):
        return make_logical(rng, schema)
    if kind == "ARRAY":
        return [kind, [make_value(rng, schema["values"]) for _ in range(rng.randrange(4))]]
    if kind == "MAP":
        return [kind, make_entries(rng, schema)]
    if kind == "STRUCT":
        return [kind, [make_field(rng, field) for _, field in schema["fields"]]]
    return make_scalar(rng, kind)


def make_field(rng, schema):
    return None if schema["default"] and rng.random() < 0.3 else make_value(rng, schema)


def make_schemaless(rng, depth=2, kind=None):
    rare = ["DECIMAL", "INSTANT", "PAIRS"] if rng.random() < 0.1 else []
    containers = ["ARRAY", "MAP", "MAP"] if depth else []
    kind = kind or rng.choice([*SCALARS, "INT64", "NULL", *rare, *containers])
    if kind == "ARRAY":
        return [kind, [make_schemaless(rng, depth - 1) for _ in range(rng.randrange(4))]]
    if kind == "MAP":
        names = make_names(rng)
        return [kind, [[["STRING", name], make_schemaless(rng, depth - 1)] for name in names]]
    if kind == "PAIRS":
        return ["MAP", [[["INT32", key], ["BOOLEAN", True]] for key in rng.sample(range(99), 3)]]
    if kind == "DECIMAL":
        return make_decimal(rng, rng.randrange(-9, 30))
    if kind == "INSTANT":
        return [kind, make_millis(rng)]
    return None if kind == "NULL" else make_scalar(rng, kind)


# JSON texts. A tree holds lists, Members, and leaves that are spelt already.


class Members(list):
    """An object's pairs, which may repeat a name."""


def quote(rng, text):
    return json.dumps(text, ensure_ascii=rng.random() < 0.3)


def decimal_tree(rng, value):
    unscaled = bytes.fromhex(value[1])
    if rng.random() < 0.5:
        return quote(rng, base64.b64encode(unscaled).decode())
    return str(Decimal(f"{int.from_bytes(unscaled, 'big', signed=True)}e{-value[2]}"))


def value_tree(rng, schema, value):
    if value is None:
        return "null"
    schema = schema or plain_schema(None)
    kind, body = value[:2]
    if kind == "STRUCT":
        pairs = zip(schema["fields"], body, strict=True)
        return Members((name, value_tree(rng, field, item)) for (name, field), item in pairs)
    if kind == "ARRAY":
        return [value_tree(rng, schema["values"], item) for item in body]
    if kind == "MAP":
        items = [(key, value_tree(rng, schema["values"], item)) for key, item in body]
        if not schema["keys"] or schema["keys"]["type"] == "STRING":
            return Members((str(key[1]), item) for key, item in items)
        return [[value_tree(rng, schema["keys"], key), item] for key, item in items]
    if kind == "DECIMAL":
        return decimal_tree(rng, value)
    if kind.startswith("FLOAT"):
        text = repr(real_of(body))
        return f'"{text}"' if "n" in text else text
    if kind == "BYTES":
        return quote(rng, base64.b64encode(bytes.fromhex(body)).decode())
    return quote(rng, body // DAY if schema["name"] == LOGICAL + "Date" else body)


def schema_tree(rng, schema):
    if schema is None:
        return "null"
    kind = {"FLOAT32": "float", "FLOAT64": "double"}.get(schema["type"], schema["type"].lower())
    tree = Members([("type", quote(rng, kind))])
    for key in ("optional", "name", "version", "doc"):
        if schema[key] is not None:
            tree.append((key, quote(rng, schema[key])))
    if schema["keys"]:
        tree.append(("keys", schema_tree(rng, schema["keys"])))
    if schema["values"]:
        tree.append(("values" if kind == "map" else "items", schema_tree(rng, schema["values"])))
    if kind == "struct":
        fields = [[("field", quote(rng, n)), *schema_tree(rng, s)] for n, s in schema["fields"]]
        tree.append(("fields", [Members(field) for field in fields]))
    if schema["parameters"]:
        tree.append(("parameters", Members((k, quote(rng, v)) for k, v in schema["parameters"])))
    if schema["default"]:
        tree.append(("default", value_tree(rng, schema, schema["default"])))
    return tree


def stray_tree(rng):
    texts = ['"AA=="', '" QUJD RA== "', '"QQ"', '"Q=Q="', '""', '"a"', '"struct"', '"int8"']
    others = ["null", "null", "true", "false", [], [["1", "2"]], Members(), Members([("a", "1")])]
    return rng.choice([rng.choice(NUMBERS[:30]), rng.choice(texts), rng.choice(others)])


def damage_tree(rng, tree):
    """Returns a copy with one part replaced, removed, repeated or moved."""
    if isinstance(tree, str) or not tree or rng.random() < 0.1:
        return stray_tree(rng)
    copy = type(tree)(tree)
    index = rng.randrange(len(copy))
    choice = rng.random()
    if choice < 0.12:
        del copy[index]
    elif choice < 0.2:
        copy.insert(index, (copy[index][0], stray_tree(rng)) if type(copy) is Members else copy[0])
    elif choice < 0.28:
        # Java would answer with the order in which it first saw these parameters.
        if ("z", '"1"') not in copy:
            rng.shuffle(copy)
    elif type(copy) is Members:
        copy[index] = (copy[index][0], damage_tree(rng, copy[index][1]))
    else:
        copy[index] = damage_tree(rng, copy[index])
    return copy


def spell(tree, space=""):
    if isinstance(tree, str):
        return tree
    if type(tree) is not Members:
        return f"[{space}" + f"{space},".join(spell(item, space) for item in tree) + "]"
    members = (f"{json.dumps(k, ensure_ascii=False)}{space}:{spell(v, space)}" for k, v in tree)
    return "{" + f",{space}".join(members) + f"{space}}}"


def damage_bytes(rng, data):
    place = rng.randrange(len(data) + 1)
    noise = rng.choice([*(bytes([byte]) for byte in b'{}[]",:\\ 0-.eu\n\x80\xc3\xfe/'), b""])
    return rng.choice(
        [data[:place], data[:place] + noise + data[place + rng.randrange(2) :], data + noise * 2]
    )


def make_literal(rng, depth=2):
    """A header's text, often one that nearly parses."""
    times = [
        "2024-02-30",
        "1-2-3     ",
        "23:59:59.999Z",
        "2024-01-02T03:04:05.678Z",
        "25\\:00\\:00.000Z",
    ]
    space = rng.choice(["", "", " "])
    leaves = rng.choice([NUMBERS, NUMBERS[:12], times, WORDS, ['"x"', '"a,b"', '" "', '"a\\"b"']])
    choice = rng.random() if depth else 1
    if choice < 0.5:
        items = [
            make_literal(rng, depth - 1) if rng.random() < 0.3 else rng.choice(leaves)
            for _ in range(rng.randrange(4))
        ]
        if choice < 0.25:
            return "[" + f",{space}".join(items) + "]"
        keys = rng.choice(
            [['"a"', '"b"', '"2024-01-01"'], ["1", "300", "1.5", "1e30"], ["1", '"a"']]
        )
        return "{" + ",".join(f"{rng.choice(keys)}:{space}{item}" for item in items) + "}"
    return space + rng.choice([rng.choice(leaves), f'"{rng.choice(leaves)}"', make_text(rng)])
