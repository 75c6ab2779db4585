"""Every carried type reaches a view exactly, by the load and by the stream."""

import random
import struct
from itertools import zip_longest

from harness import literal


def random_floats(layout, count):
    generator = random.Random(layout)
    size = struct.calcsize(layout)
    return [repr(struct.unpack(layout, generator.randbytes(size))[0]) for _ in range(count)]


VALUES = {
    "boolean": ["t", "f"],
    "smallint": ["-32768", "32767", "0"],
    "integer": ["-2147483648", "2147483647", "79", "80", "199", "200"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "real": [*"NaN -Infinity -0 1e-45 3.4028235e38 999999 1e6".split(), *random_floats("f", 20)],
    "float8": [*"Infinity -0 5e-324 1e23 1e15 0.0001 0.00001".split(), *random_floats("d", 20)],
    "numeric": [
        *"NaN Infinity -Infinity 0.000 -1.50 1e131071 1e-16383 9223372036854775807".split(),
        *"-9223372036854775808 922337203685477580.8".split(),
    ],
    "numeric(10,2)": ["-99999999.99", "0", "NaN"],
    "numeric(3,-2)": ["99900", "-149"],
    "text": ["", " ", "\\N", "null", '"\\/\b\f\n\r\t\x01\x1f\x7f', "é€😀\u2028", "x" * 100_000],
    "varchar(5)": ["abcde", "é "],
    "char(4)": ["", "é", "abcd"],
    "bytea": ["", "\\x0001feff", "\\x" + "5c" * 200],
    "date": ["4714-11-24 BC", "0001-12-31 BC", "5874897-12-31", "infinity", "-infinity"],
    "time": ["00:00", "24:00", "23:59:59.999999", "01:02:03.04"],
    "timetz": ["24:00-15:59:59", "00:00+15:59", "12:00:00.5+00"],
    "timestamp": ["4714-11-24 BC", "294276-12-31 23:59:59.999999", "1999-12-31 23:59:59.1"],
    "timestamptz": ["0001-01-01 00:00+01", "2024-03-31 02:30+05:45", "infinity", "-infinity"],
    "interval": [
        *["0", "1 year 1 mon 1 day 1 sec", "-1 mon +1 day -0.000001 sec", "178000000 years"],
        *["-2147483648 days", "2562047788:00:54.775807", "-2562047788:00:54.775807"],
    ],
    "uuid": ["ffffffff-ffff-ffff-ffff-ffffffffffff", "A0EEBC999C0B4EF8BB6D6BB9BD380A11"],
    "json": [' { "a" :1.0e1,\n"a": "\\u0000" } ', "null", '"\\ud83d\\ude00"'],
    "jsonb": ['{"bb": 1.0e1, "a": [null, {}], "c": "\\t"}', "1e400"],
    "mood": ["sad", 'so "so", {really}', "NULL"],
    "price": ["1.5"],
    "inet": ["10.0.0.1", "::1/64"],
    "bit(3)": ["101"],
    "money": ["-1234.5"],
    "oid": ["4294967295"],
    "point": ["(1.5,-2)"],
    "box": ["((0,0),(1,1))"],
    "tstzrange": ["[2024-01-01 00:00+02,)", "empty"],
    "tsvector": ["a:1 'b c'"],
}
SHAPES = ["{}", "{{1,2},{NULL,4}}", "[0:1]={1,2}", "[-2:-2][5:6]={{1,2}}", "{{{{{{1}}}}}}"]
TYPES = """
CREATE TYPE mood AS ENUM ('sad', 'so "so", {really}', 'NULL');
CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0);
"""
# Their order in a list is not the database's, or they cannot be a key.
UNORDERED = {"json", "jsonb", "inet", "bit(3)", "money", "oid", "point", "box"}
UNORDERED |= {"tstzrange", "tsvector"}


def columns():
    """Each type, an array of it, and arrays of every shape: pairs of a type and its values."""
    for name, texts in VALUES.items():
        values = [f"{literal(text)}::{name}" for text in texts]
        yield name, values
        yield f"{name}[]", [f"ARRAY[{', '.join(values)}, NULL]::{name}[]"]
    yield "integer[]", [literal(shape) for shape in SHAPES]


def insert_rows(database, first_id):
    cells = zip_longest(*(values for _, values in columns()), fillvalue="NULL")
    rows = [f"({key}, {', '.join(row)})" for key, row in enumerate(cells, first_id)]
    database.execute(f"INSERT INTO things VALUES {', '.join(rows)}")


def assert_same_bytes(cache, view):
    query = f"SELECT id, row_to_json(answer)::text FROM ({cache.queries[view]}) answer"
    for key, expected in cache.database.query(query):
        response = cache.weir.lookup(view, key, consistency="strong")
        assert response.body.removesuffix(b"\n").split(b',"c') == expected.encode().split(b',"c')


def test_values_equal_row_to_json_byte_for_byte(cache):
    definitions = [f"c{i} {name}" for i, (name, _) in enumerate(columns())]
    cache.database.execute(TYPES)
    cache.database.execute(
        f"CREATE TABLE things (id integer PRIMARY KEY, {', '.join(definitions)})"
    )
    insert_rows(cache.database, 0)
    texts = [f"c{i}::text AS c{i}" for i in range(len(definitions))]
    cache.create_view("carried", "SELECT * FROM things")
    cache.create_view("printed", f"SELECT id, {', '.join(texts)} FROM things")
    assert_same_bytes(cache, "carried")

    insert_rows(cache.database, 1000)
    assert_same_bytes(cache, "carried")
    assert_same_bytes(cache, "printed")


def test_keys_are_found_by_their_text_and_listed_in_order(cache):
    keys = {
        name: [
            text
            for text in texts
            if len(text) < 100 and "e131071" not in text and "e-16383" not in text
        ]
        for name, texts in VALUES.items()
        if name not in UNORDERED
    }
    rows = [
        f"INSERT INTO things (c{i}) VALUES ({literal(text)})"
        for i, texts in enumerate(keys.values())
        for text in texts
    ]
    definitions = [f"c{i} {name}" for i, name in enumerate(keys)]
    cache.database.execute(TYPES)
    cache.database.execute(f"CREATE TABLE things (id serial PRIMARY KEY, {', '.join(definitions)})")
    cache.database.execute(";".join(rows))

    for i, name in enumerate(keys):
        query = f"SELECT c{i} AS key, min(id) AS first FROM things GROUP BY c{i}"
        cache.create_view(f"by_{i}", query)
        ordered = cache.database.query(f"SELECT first, key::text FROM ({query}) q ORDER BY q.key")
        listed = [row["first"] for row in cache.weir.rows(f"by_{i}")]
        assert listed == [first for first, _ in ordered], name
        for first, text in ordered:
            if text:
                assert cache.weir.lookup(f"by_{i}", text).checked()["first"] == first, name
