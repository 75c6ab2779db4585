"""Writes a fuzz target's first inputs: seeds.py TARGET DIRECTORY."""

import json
import struct
import sys
import zlib
from pathlib import Path

SQL = r"""
CREATE SOURCE CONNECTOR IF NOT EXISTS shop WITH ('connector.class' = 'postgres', n = 1, b = true)
CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT c.id, count(*) FILTER (WHERE o.a > 1.5e3) AS n
 FROM c LEFT JOIN o USING (id) GROUP BY ROLLUP (c.id) HAVING sum(DISTINCT a) > 0 PRIMARY KEY (id)
CREATE MATERIALIZED VIEW v AS WITH w (a) AS (VALUES (1), (2)) SELECT DISTINCT ON (a) * FROM w,
 LATERAL unnest(ARRAY[1]) WITH ORDINALITY u UNION ALL (TABLE t) ORDER BY 1 DESC NULLS LAST LIMIT 3
CREATE MATERIALIZED VIEW v AS SELECT rank() OVER (PARTITION BY a ORDER BY b ROWS BETWEEN 1
 PRECEDING AND CURRENT ROW), a::numeric(4,2)[], j->>'k', b[1:2], E'\n\u00e9', $x$y$x$ FROM "T"
CREATE MATERIALIZED VIEW v AS SELECT CASE a WHEN 1 THEN extract(year FROM b AT TIME ZONE 'UTC')
 END, substring(c FROM 1 FOR 2) COLLATE "C", interval '1' day FROM t WHERE a NOT BETWEEN 1 AND 2
 AND EXISTS (SELECT 1) OR c ILIKE 'x' ESCAPE '!' AND a = ANY (SELECT 1) AND b IS DISTINCT FROM c
CREATE FUNCTION f(a int, b text DEFAULT 'x') RETURNS int LANGUAGE sql IMMUTABLE RETURN a + 1
CREATE TABLE t (a int NOT NULL DEFAULT 1, b timestamp(3) with time zone, PRIMARY KEY (a))
INSERT INTO t (a) VALUES (1), (DEFAULT) ON CONFLICT (a) DO UPDATE SET b = excluded.b; TRUNCATE t
UPDATE t SET a = -a WHERE b IN (1, 2); DELETE FROM t; ALTER TABLE t ADD c int, RENAME a TO d
CREATE INDEX i ON v (a, b); DROP MATERIALIZED VIEW IF EXISTS v CASCADE; VERIFY MATERIALIZED VIEW v
CREATE SEMANTIC VIEW s FROM o JOIN c ON c.id = o.c DIMENSIONS (r AS c.r) METRICS (m AS sum(o.a))
 WITH (lifetime = '2 hours'); SELECT r, m FROM s WHERE r = 'x'
SELECT region, date_trunc('month', placed) AS month FROM sales HAVING revenue > 100 LIMIT 10
CREATE STREAM s (k INT KEY, `v` STRUCT<a ARRAY<MAP<STRING, DECIMAL(4, 2)>>>, h BYTES HEADER('h'))
 WITH (kafka_topic = 's', value_format = 'JSON', partitions = 1)
CREATE TABLE t AS SELECT k, COUNT(*) FROM s WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 1 MINUTE,
 GRACE PERIOD 2 SECONDS) WHERE v->a[1]['x'] > 1 GROUP BY k HAVING COUNT(*) > 1 EMIT FINAL
INSERT INTO o SELECT TRANSFORM(a, x => x + 1), STRUCT(b := MAP('k' := 1)), CAST(c AS STRING) FROM s
 FULL OUTER JOIN u WITHIN (1 DAY, 2 DAYS) ON s.k = u.k PARTITION BY b EMIT CHANGES
DEFINE t = 'x'; SET 'a' = '${name}'; SELECT * FROM ${t} WHERE k = ${n}; /* a */ -- b
PRINT 'a-b' FROM BEGINNING INTERVAL 2 LIMIT 3; SHOW ALL TOPICS EXTENDED; DESCRIBE a.b.c EXTENDED
ASSERT NOT EXISTS SCHEMA SUBJECT 's' ID 3 TIMEOUT 1 SECOND; TERMINATE ALL; EXPLAIN SELECT 1 FROM s
CREATE TYPE p AS STRUCT<x DOUBLE>; ALTER STREAM s ADD COLUMN c p; DROP STREAM s DELETE TOPIC
"""

MYSQL_TEXT = r"""
CREATE TABLE IF NOT EXISTS `shop`.t (a INT(3) UNSIGNED AUTO_INCREMENT PRIMARY KEY, b ENUM('x','y')
 COLLATE latin1_bin DEFAULT 'x' COMMENT 'c', c DECIMAL(4,2) AS (a + 1), UNIQUE k (b(1), c),
 FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE) ENGINE=InnoDB WITH SYSTEM VERSIONING;
 ALTER TABLE t ADD d SET('a') DEFAULT b'1' AFTER a, DROP b, CHANGE a h BIGINT, RENAME KEY k TO l
CREATE TABLE t (a TEXT, b TIMESTAMP(3) ON UPDATE NOW()) CHARSET latin1; CREATE UNIQUE INDEX i ON
 t (b); ALTER TABLE t CONVERT TO CHARACTER SET binary, MODIFY a BLOB FIRST; DROP INDEX i ON t
RENAME TABLE a TO o.b; DROP /*!40005 TEMPORARY */ TABLE a; SET STATEMENT x=1 FOR TRUNCATE a # c
3e11fa47-71ca-11e1-9e33-c80aa9429562:1-3:7:tag:2;1-2-30,0-1-5
"""

SETTINGS = rf"""
data.dir=:memory:
 memory.limit : 1GB
 listeners=http://127.0.0.1:0,\
   https://[::1]:0
# note
 application.server=https://node:8088
 group.id \u0041\tb
credential.app.token=sha256:{"ab" * 32}
 credential.app.roles=read,ingest
 credential.app.views=a,b
 credential.b.password=pbkdf2-sha256:1:{"0" * 32}:{"1" * 64}
 credential.b.roles=admin
access.control.allow.origin=https://a.example,*
 allowed.hosts=.example.com
 ksql.listeners=https://:0
 ssl.keystore.location=a.pem
 authentication.method=NONE
ksql.service.id=s
 ksql.streams.auto.offset.reset=earliest
 ksql.schema.registry.url=http://u:p@r/?password=x
 key.converter=JsonConverter
 bootstrap.servers=${{env:X}}
 log.retention.ms=1
"""

# In the order of fuzz_values.c.
VALUES = [
    "true",
    " -12 ",
    "9223372036854775807",
    "1.5e-3",
    "-Infinity",
    "123456789012345678901234.50e2",
    'a "b" \\',
    "\\x00ff",
    "0044-03-15 BC",
    "23:59:59.5",
    "04:05:06+05:30",
    "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}",
    "January 8, 1999 4:05 PM",
    "2031-01-27T14:05:00.123 Europe/Paris",
    "1 year -2.5 mons 3 days 04:05:06.7 ago",
]

# The number is a place in fuzz_patterns.c's list.
PATTERNS = [
    (0, r"(?xi)^(a|\mb+?){2,3}[[:alpha:]\d-](?<=c)\1\u00e9\x41$ # note", ""),
    (0, r"%\"(a|_)+\"[^b-d]{2}", ""),
    (1, r"(?<db>\w+)\.(?i:[a-z&&[^x]]++)\Q.\E?\p{Alpha}*\0101?\x{e9}?", r"${db}_$1\$"),
    (2, 'lax $.a[*][0 to last - 1] ? (@."b" >= 1.5 && !(exists($v))).size()', '{"a":[1e2,"\\n"]}'),
    (
        3,
        "EEE, d MMM yyyy G 'at' hh:mm:ss.SSS a z XXX",
        "Mon, 27 Jan 2031 AD at 02:05:00.1 PM UTC Z",
    ),
    (3, "YYYY-ww-u DDD kK Z", "2031-05-1 27 11 +0100"),
    (4, "yyyy-MM-dd['T'HH:mm:ss.SSS][XXX][ VV]", "2031-01-27T14:05:00.123+01:00 Europe/Paris"),
    (4, "EEE, ppd MMMM yy QQQ h a O z n", "Mon, 27 January 31 Q1 2 PM GMT+8 UTC 5"),
]


def paragraphs(text):
    """A line that begins with a space goes with the one before."""
    return [each.replace("\0", "\n ") for each in text.strip().replace("\n ", "\0").split("\n")]


def values():
    seeds = [(14, "P1Y2M3W4DT5H6M7.5S"), (7, "a\\001\\\\"), (16, "[0:1][1:1]={{1},{NULL}}")]
    seeds += enumerate(VALUES)
    seeds += [(len(VALUES) + i, f"{{{json.dumps(text)},NULL}}") for i, text in enumerate(VALUES)]
    return [chr(choice) + text for choice, text in seeds]


def pgoutput():
    row = b"\0\3t\0\0\0\x0242nu"
    table, number = struct.pack(">I", 16384), struct.pack(">Q", 1000)
    payloads = [
        b"B" + number * 2 + table,
        b"C\0" + number * 3,
        b"R" + table + b"public\0t\0d\0\1\1id\0" + struct.pack(">Ii", 23, -1),
        b"I" + table + b"N" + row,
        b"U" + table + b"K" + row + b"N" + row,
        b"D" + table + b"O" + row,
        b"T\0\0\0\1\0" + table,
        b"O" + number + b"origin\0",
        b"M\1" + number + b"prefix\0\0\0\0\2hi",
    ]
    messages = [b"w" + number * 3 + payload for payload in payloads]
    return [*messages, b"k" + number * 2 + b"\1", b"1\t\\N\ta\\tb\\\\\\101\\x41\n"]


def binlog():
    def event(kind, body):
        return struct.pack("<IBIIIH", 1, kind, 1, 19 + len(body), 0, 0) + body

    def packed(data):
        return b"\x81" + bytes([len(data)]) + zlib.compress(data)

    def script(definition, *events):
        return definition.encode() + b"\n" + b"".join(len(e).to_bytes(2, "big") + e for e in events)

    table = b"\1" + bytes(7)
    document = b"\0\2\0\x14\0\x12\0\1\0\x13\0\1\0\x05\xff\xff\x0c\x14\0ab\1z"
    # A column's definition, its type's number and details, and a cell.
    columns = [
        ("INT", 3, b"", b"\1\0\0\0"),
        ("BIGINT UNSIGNED", 8, b"", b"\xff" * 8),
        ("DOUBLE", 5, b"\x08", struct.pack("<d", 1.5)),
        ("DECIMAL(14,4)", 246, b"\x0e\4", b"\x7e\xf2\x04\xc7\x2d\xfb\x2d"),
        ("BIT(9)", 16, b"\1\1", b"\1\2"),
        ("DATE", 10, b"", b"\x21\xde\x0f"),
        ("TIME(2)", 19, b"\2", b"\x80\x10\x83\x05"),
        ("DATETIME(3)", 18, b"\3", b"\x99\xb2\x4a\0\0\0\0"),
        ("TIMESTAMP", 17, b"\0", b"\x60\0\0\0"),
        ("VARCHAR(9) CHARSET utf16", 15, b"\x24\0", b"\2\0z"),
        ("TEXT CHARSET latin1", 140, b"\2", b"\2\0\0\xe9"),
        ("ENUM('x')", 254, b"\xf7\1", b"\1"),
        ("SET('x','y')", 254, b"\xf8\1", b"\3"),
        ("INET6", 254, b"\xfe\x10", b"\1\1"),
        ("JSON", 245, b"\4", struct.pack("<I", len(document)) + document),
        ("JSON", 245, b"\4", b"\x0b\0\0\0\x0f\x0c\x08\0\0\0\0\0\x4a\xb2\x19"),
    ]
    seeds = []
    for definition, kind, details, cell in columns:
        described = bytes([1, kind, len(details)]) + details + b"\1\4\2\1a"
        mapping = event(19, table + b"\4shop\0\1t\0" + described)
        image = b"\0" + cell
        update = event(31, table + b"\2\0\1\1\1" + image * 2)
        insert = event(166, table + b"\1\1" + packed(image))
        seeds.append(script(f"(a {definition}) CHARSET utf8mb4", mapping, update, insert))
    session = bytes(8) + b"\4\0\0\x10\0\1" + bytes(8) + b"\4\x21\0\x21\0\x08\0shop\0"
    query = event(2, session + b"BEGIN")
    frame = b"\x28\xb5\x2f\xfd\x20" + bytes([len(query)])
    frame += (len(query) << 3 | 1).to_bytes(3, "little") + query
    events = [
        event(165, session + packed(b"DROP TABLE t")),
        event(33, b"\1" + bytes(range(16)) + b"\7" + bytes(31)),
        event(42, b"\2" * 26 + b"t"),
        event(162, bytes(12) + b"\2" + bytes(9)),
        event(40, b"\2\3\xfc\xff\0\0" + query),
        event(40, b"\2\1\0\3\1" + bytes([len(query)]) + b"\0" + frame),
    ]
    return seeds + [script("(a INT)", each) for each in events]


def connect_json():
    def named(kind, name, **rest):
        return {"type": kind, "name": f"org.apache.kafka.connect.data.{name}", **rest}

    fields = [
        ({"type": "int8", "optional": True, "default": 1}, None),
        (named("bytes", "Decimal", parameters={"scale": "2"}), "BNI="),
        (named("int64", "Timestamp", version=1), 1927000000000),
        (named("int32", "Date"), 22000),
        ({"type": "array", "items": {"type": "float"}}, [1.5, -2e30]),
        ({"type": "map", "keys": {"type": "int32"}, "values": {"type": "string"}}, [[1, "é"]]),
    ]
    envelopes = [
        {"schema": {"type": "struct", "fields": [{"field": "a", **kind}]}, "payload": {"a": value}}
        for kind, value in fields
    ]
    plain = '{"a": [1, 2.50, -3e400, true, null], "b": {"c": "\\ud83d\\ude00\\n"}}'
    headers = ["2031-01-27T14:05:00.000Z", "[1, {2: 14:05:00.000Z}]"]
    return [*map(json.dumps, envelopes), plain, plain.encode("utf-16"), *headers]


def serde():
    row = dict(zip("abcdefghij", ["x", 1, "2", 1.5, "AQI=", True, 3, 4, 5, 12.5], strict=True))
    row |= {"k": [1, None], "l": {"x": "1e2"}, "m": {"x": 1, "y": [{"z": 1.0}]}}
    return ["\0" + json.dumps(row), '\1"a,""b",1,2,1.5,AQI=,true,3,4,5,12.50\r\n', "\2a\t", "\3key"]


def avro():
    decimal = {"logicalType": "decimal", "precision": 4, "scale": 2}
    cases = [
        ({"type": ["null", "string", "long"], "default": None}, b"\2\4hi"),
        ({"type": {"type": "bytes", **decimal}, "default": "\u0001"}, b"\4\4\xd2"),
        ({"type": {"type": "fixed", "name": "F", "size": 2, **decimal}}, b"\4\xd2"),
        ({"type": {"type": "long", "logicalType": "timestamp-millis"}}, b"\x80\1"),
        ({"type": {"type": "int", "connect.type": "int8", "connect.default": 1}}, b"\2"),
        ({"type": {"type": "enum", "name": "E", "symbols": ["A", "B"]}, "default": "B"}, b"\2"),
        ({"type": {"type": "array", "items": "float"}, "default": [1.5]}, b"\1\x08\0\0\0\0\0"),
        ({"type": {"type": "map", "values": "boolean"}, "default": {"k": True}}, b"\2\2k\1\0"),
        ({"type": ["null", "n.R"], "doc": "itself"}, b"\2\0"),
    ]
    record = {"type": "record", "name": "R", "namespace": "n"}
    return [
        json.dumps({**record, "fields": [{"name": "a", **field}]}).encode() + b"\n" + data
        for field, data in cases
    ]


SEEDS = {
    "avro": avro(),
    "binlog": binlog(),
    "json": connect_json(),
    "mysql_text": paragraphs(MYSQL_TEXT),
    "patterns": [f"{chr(choice)}{pattern}\n{text}" for choice, pattern, text in PATTERNS],
    "pgoutput": pgoutput(),
    "serde": serde(),
    "settings": paragraphs(SETTINGS),
    "sql": paragraphs(SQL),
    "values": values(),
}

if __name__ == "__main__":
    directory = Path(sys.argv[2])
    directory.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[sys.argv[1]]):
        (directory / f"seed-{index}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
