"""Tables from Debezium's events, on a topic or posted. tests/peers feeds them from a real one."""

import base64
import hashlib
import itertools
import json
import os
import random
import uuid
from decimal import Decimal

import pytest
from connect_client import Connector
from connect_records import struct, typed
from harness import refusal
from task_tools import unique
from weir_server import ROOT, WeirError, wait_until

UNAVAILABLE = "__debezium_unavailable_value"
DECIMAL = "org.apache.kafka.connect.data.Decimal"


def event(op, lsn, before=None, after=None, commit=None, fields=None, table="t", **source):
    """As PostgreSQL's connector writes it. `fields` adds the schema."""
    sequence = json.dumps([commit and str(commit), str(lsn)])
    origin = {"connector": "postgresql", "db": "shop", "schema": "public", "table": table}
    source = {**origin, "lsn": lsn, "sequence": sequence, **source}
    payload = {"before": before, "after": after, "source": source, "op": op}
    if not fields:
        return payload
    return {
        "schema": struct({"before": struct(fields), "after": struct(fields)}),
        "payload": payload,
    }


def put(lsn, key, value, op="u", **more):
    return event(op, lsn, after={"id": key, "v": value}, **more)


def delete(lsn, key, **more):
    return event("d", lsn, before={"id": key, "v": None}, **more)


def snapshot(lsn, rows, ends=True):
    marks = ["first", *["true"] * (len(rows) - 2), "last" if ends else "true"][-len(rows) :]
    pairs = zip(rows.items(), marks, strict=True)
    return [put(lsn, key, value, "r", snapshot=mark) for (key, value), mark in pairs]


class Table:
    """Table t, with the key id, and the view v of all of it."""

    def __init__(self, weir):
        self.weir = weir

    def rows(self):
        self.weir.sql("CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT * FROM t;")
        return self.weir.rows("v")

    def pairs(self):
        return {row["id"]: row["v"] for row in self.rows()}


class Posted(Table):
    def __init__(self, weir):
        super().__init__(weir)
        example = json.loads((ROOT / "config/debezium-http.json").read_text())
        self.connector = Connector(weir.connect_api, example["name"], example["config"])

    def post(self, body):
        return self.weir.api.post("/v1/ingest/shop", body)

    def send(self, *events):
        self.post(events[0] if len(events) == 1 else events).checked()


class OnTopic(Table):
    PARTITIONS = 3

    def __init__(self, weir, columns="v text", options=""):
        super().__init__(weir)
        self.topic = unique("shop.t")
        self.declare(columns, f", partitions = {self.PARTITIONS}{options}")

    def declare(self, columns, options=""):
        self.weir.sql(f"""CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, {columns})
            WITH (kafka_topic = '{self.topic}', value_format = 'DEBEZIUM_JSON'{options});""")

    def append(self, *records):
        self.weir.api.post(f"/v1/topics/{self.topic}/records", {"records": records}).checked()

    def send(self, *events):
        """With Debezium's keys and tombstones."""
        records = []
        for each in events:
            payload = each.get("payload", each)
            row = payload["after"] or payload["before"] or {}
            place = {"key": {"id": row.get("id")}, "partition": row.get("id", 0) % self.PARTITIONS}
            values = [each, None] if payload["op"] == "d" else [each]
            records += [{**place, "value": value} for value in values]
        self.append(*records)


@pytest.fixture(params=[Posted, OnTopic])
def table(request, weir):
    return request.param(weir)


def test_replays_change_nothing_even_after_a_kill(table):
    def binlog(file, pos, row, value):
        place = {"lsn": None, "sequence": None, "file": f"log.{file}", "pos": pos, "row": row}
        return {**put(0, 6, value), "source": put(0, 6, value)["source"] | place}

    history = [
        *snapshot(100, {1: "a", 2: "b", 3: "c"}),
        put(90, 1, "open during the snapshot"),
        delete(120, 2, commit=110),
        put(105, 4, "logged early, committed late", "c", commit=130),
        put(140, 5, "one of a COPY", "c", commit=135),
        put(140, 7, "another", "c", commit=135),
        event("u", 150, {"id": 7}, {"id": 8, "v": UNAVAILABLE}, commit=145),
        put(160, 5, UNAVAILABLE, commit=155),
        *(binlog(*place) for place in [(999999, 9, 0, "x"), (1000000, 4, 0, "y")]),
        binlog(1000000, 4, 1, "z"),
    ]
    expected = {1: "open during the snapshot", 3: "c", 4: "logged early, committed late"}
    expected |= {5: "one of a COPY", 6: "z", 8: "another"}
    table.send(*history)
    assert table.pairs() == expected
    table.weir.restart(kill=True)
    for old in history:
        table.send(old)
        assert table.pairs() == expected


def test_a_truncate_and_a_fresh_snapshot_remove_the_older_rows(table):
    first = snapshot(100, {1: "a", 2: "gone meanwhile", 3: "c"}, ends=False)
    table.send(*first)
    assert len(table.pairs()) == 3
    second = snapshot(200, {1: "A", 3: "C", 4: "D"})
    table.send(*second, put(190, 6, "open meanwhile", "c"), put(210, 7, "new", "c", commit=205))
    expected = {1: "A", 3: "C", 4: "D", 6: "open meanwhile", 7: "new"}
    assert table.pairs() == expected
    table.send(*first)
    assert table.pairs() == expected
    truncate = event("t", 300, commit=220)
    table.send(truncate, put(310, 4, "after", "c", commit=305))
    assert table.pairs() == {4: "after"}
    table.send(*second, truncate, put(210, 7, "new", "c", commit=205))
    assert table.pairs() == {4: "after"}


def test_a_truncate_spares_later_rows_that_were_read_before_it(weir):
    table = OnTopic(weir)
    table.send(put(10, 1, "before"), put(30, 2, "after", commit=25))
    assert len(table.pairs()) == 2
    table.send(event("t", 20, commit=15))
    assert table.pairs() == {2: "after"}
    table.append({"key": {"schema": None, "payload": {"ID": 2}}, "value": None})
    assert table.pairs() == {}


def test_the_example_script_joins_two_topics_and_survives_restarts(make_weir, tmp_path):
    prefix, script = unique("shop"), tmp_path / "init.sql"
    script.write_text((ROOT / "config/debezium-topics.sql").read_text().replace("shop", prefix))
    weir = make_weir(init=script)
    assert weir.rows("customer_totals") == []
    money = {"amount": typed("bytes", DECIMAL, parameters={"scale": "2"})}
    for name, row, fields in (
        ("customers", {"ID": 1, "Name": "Example Ltd"}, None),
        ("orders", {"id": 1, "customer_id": 1, "amount": "BNI="}, None),
        ("orders", {"id": 2, "customer_id": 1, "amount": "/w=="}, money),
    ):
        path = f"/v1/topics/{prefix}.public.{name}"
        weir.api.request("PUT", path, {"partitions": 2}).checked()
        record = {"value": event("c", 5, after=row, fields=fields)}
        weir.api.post(path + "/records", {"records": [record]}).checked()
    totals = [{"id": 1, "name": "Example Ltd", "orders": 2, "total": Decimal("12.33")}]
    assert weir.rows("customer_totals") == totals
    script.write_text(script.read_text().replace("name STRING", "name STRING, note STRING"))
    weir.restart()
    assert weir.rows("customer_totals") == totals

    assert weir.connect_api.get("/connectors").json() == []
    shown = {table["name"]: table for table in weir.sql("SHOW TABLES;")[0]["tables"]}
    assert (shown["orders"]["topic"], shown["orders"]["rows"]) == (f"{prefix}.public.orders", 2)
    fields = weir.sql("DESCRIBE Customers;")[0]["sourceDescription"]["fields"]
    assert [(field["name"], field.get("type")) for field in fields] == [
        ("id", "KEY"),
        ("name", None),
        ("note", None),
    ]
    assert '"customer_totals"' in refusal(weir.sql, "DROP TABLE orders;")
    weir.sql("DROP MATERIALIZED VIEW customer_totals; DROP TABLE orders DELETE TOPIC;")
    assert [table["name"] for table in weir.sql("SHOW TABLES;")[0]["tables"]] == ["customers"]
    wait_until(lambda: weir.api.get(path).status == 404, "the topic to go")


def test_bits_fill_a_column_of_numbers(weir):
    table = OnTopic(weir, "v numeric")
    fields = {"id": typed("int32"), "v": typed("bytes", name="io.debezium.data.Bits")}
    # The second is digits in base64 too.
    numbers = {"BQ==": 5, "1234": 0xF86DD7, "//////////8=": 2**64 - 1}
    table.send(*(put(key, key, text, fields=fields) for key, text in enumerate(numbers, 1)))
    assert list(table.pairs().values()) == list(numbers.values())


def test_a_table_shares_no_name_with_one_of_ksqldbs(weir):
    def create(value_format, start="CREATE TABLE"):
        return f"""{start} t (id INT PRIMARY KEY, v STRING)
            WITH (kafka_topic = '{topic}', partitions = 1, value_format = '{value_format}');"""

    topic = unique("t")
    for held, other in itertools.permutations(["JSON", "DEBEZIUM_JSON"]):
        weir.sql("DROP TABLE IF EXISTS t;" + create(held))
        for start in ("CREATE TABLE", "CREATE OR REPLACE TABLE"):
            assert "name" in refusal(weir.sql, create(other, start))
        weir.sql(create(other, "CREATE TABLE IF NOT EXISTS"))
        (listed,) = weir.sql("SHOW TABLES;")[0]["tables"]
        assert listed["valueFormat"] == held


def test_what_a_table_cannot_be_is_refused(weir):
    on_topic = "WITH (kafka_topic = 'a', value_format = 'DEBEZIUM_JSON'"
    for statement, cause in {
        f"CREATE TABLE t (id INT) {on_topic})": "Tables require a PRIMARY KEY",
        f"CREATE TABLE t (id INT, PRIMARY KEY (di)) {on_topic})": '"di" is in the key',
        f"CREATE TABLE t (id INT PRIMARY KEY, ID text) {on_topic})": "named twice",
        f"CREATE TABLE t (id INT PRIMARY KEY, m MAP<STRING, INT>) {on_topic})": "JSON",
        f"CREATE TABLE t (id mood PRIMARY KEY) {on_topic})": 'type "mood"',
        f"CREATE TABLE t (id INT PRIMARY KEY) {on_topic}, window_size = 1)": "window_size",
        "CREATE TABLE t (id INT PRIMARY KEY) WITH (value_format = 'DEBEZIUM_JSON')": "kafka_topic",
        "CREATE TABLE t (id INT PRIMARY KEY) WITH (value_format = 'JSON')": "KAFKA_TOPIC",
        "CREATE TABLE t AS SELECT 1": "FROM",
        "DROP TABLE t": "does not exist",
        "CREATE SOURCE CONNECTOR c WITH ('connector.class' = 'debezium', "
        "'table.statement' = 'x')": "Only CREATE TABLE",
    }.items():
        assert cause in refusal(weir.sql, statement), statement


@pytest.mark.parametrize(
    ("kind", "value", "cause", "remedy", "expected"),
    [
        ("timestamp", 86_400_000, "milliseconds or", ("timestamp(3)", ""), "1970-01-02T00:00:00"),
        ("numeric", "BNI=", "its scale", ("DECIMAL(6, 1)", ""), Decimal("123.4")),
        ("int", "1234", "base64", ("int", ", 'decimal.handling.mode' = 'string'"), 1234),
        ("BYTES", "abcd", "hexadecimal", ("BYTES", ", 'binary.handling.mode' = 'hex'"), "\\xabcd"),
        ("ARRAY<INT>", [2**40], "out of range", ("ARRAY<BIGINT>", ""), [2**40]),
    ],
)
def test_a_value_in_doubt_fails_the_view_until_the_table_says(
    weir, kind, value, cause, remedy, expected
):
    table = OnTopic(weir, f"v {kind}")
    table.send(put(1, 1, value))
    with pytest.raises(WeirError) as caught:
        table.pairs()
    assert caught.value.status == 409
    assert cause in caught.value.message
    assert "offset 0 in partition 1" in caught.value.message
    table.declare(f"v {remedy[0]}", remedy[1])
    assert table.pairs() == {1: expected}


def test_a_record_that_is_no_event_stops_the_table_unless_it_is_tolerated(weir):
    table = OnTopic(weir)
    table.send(put(1, 3, "first"))
    table.append({"value": {"id": 1}, "partition": 0}, {"value": {"ts_ms": 5}})
    table.send(put(2, 6, "second"))
    assert "ExtractNewRecordState" in refusal(table.pairs)
    assert "ExtractNewRecordState" in weir.sql("SHOW TABLES;")[0]["tables"][0]["error"]
    table.declare("v text", ", 'errors.tolerance' = 'all'")
    assert table.pairs() == {3: "first", 6: "second"}


def test_posted_tables_follow_their_columns(weir):
    table = Posted(weir)
    lsns = itertools.count(1)

    def write(fields, **row):
        sent = event("u", next(lsns), after=row, fields=fields and {"id": "int32", **fields})
        table.send(sent)
        return sent

    oldest = write({"a": "int32", "b": "string", "c": "string"}, id=1, a=1, b="x", c="c")
    assert table.rows() == [{"id": 1, "a": 1, "b": "x", "c": "c"}]
    weir.sql("CREATE MATERIALIZED VIEW w AS SELECT id, c FROM t;")
    day = typed("int32", "io.debezium.time.Date", default=1)
    write({"renamed": "string", "b": "string", "day": day}, id=2, renamed="r", b="y", day=None)
    table.send(oldest)
    assert table.rows() == [
        {"id": 1, "renamed": "1", "b": "x", "day": "1970-01-02"},
        {"id": 2, "renamed": "r", "b": "y", "day": None},
    ]
    assert 'column "c" does not exist' in refusal(weir.rows, "w")
    write({"b": "int64", "c": "string"}, id=2, b=7, c="back")
    assert "which an older row does not fit" in refusal(table.rows)
    write({"b": "int64", "c": "string"}, id=1, b=8, c=None)
    wait_until(lambda: weir.lookup("v", 1).json().get("b") == 8, "the view to heal")

    for key, value in enumerate([None, 1, 2.5]):
        table.send(event("c", 50, after={"id": key, "n": value}, table="loose"))
    weir.sql("CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM shop.public.loose;")
    assert weir.rows("total") == [{"sum": Decimal("3.5")}]


def test_a_bad_body_is_refused_whole(weir):
    table = Posted(weir)
    asides = [{"ts_ms": 1}, {"status": "BEGIN", "id": "1:2"}, {"databaseName": "shop", "ddl": ""}]
    assert table.post([*asides, None, event("m", 1), put(1, 1, "kept")]).json() == {"events": 6}
    good = [event("u", 9, after={"id": 1, "v": "lost", "new": 1}), put(9, 1, "x", table="other")]
    for bad, cause in (
        ({"id": 1}, 'no "op"'),
        (7, "not a JSON object"),
        (event("x", 9), "none of"),
        (event("c", 9), 'no "after"'),
        (event("c", 9, after="{}"), "not an object"),
        (event("c", 9, after={"v": 1}), '"id"'),
        (event("c", 9, after={"id": 2, "": 1}), "name of column 2"),
        (put(9, 5, UNAVAILABLE), "placeholder"),
        (put(9, 5, "x", table=""), "does not name a table"),
        (put(9, 5, "x", table="order_lines"), '"order_id"'),
        (put(9, 5, "x", fields={"id": "int32", "v": "int32"}), 'column "v"'),
    ):
        answer = table.post([*good, bad])
        assert answer.status == 400
        assert "event 3" in answer.json()["message"]
        assert cause in answer.json()["message"]
    for body in b"", b"\xff", b"[" * 5000, json.dumps(good).encode() + b" {":
        assert table.post(body).status == 400
    assert table.post(put(9, 5, "x", db="another")).status == 409
    assert table.post(b" " * (5 << 20)).status == 413
    assert weir.api.post("/v1/ingest/nobody", good).status == 404
    assert [each["name"] for each in weir.sql("SHOW TABLES;")[0]["tables"]] == ["t"]
    assert table.rows() == [{"id": 1, "v": "kept"}]

    lines = "\ufeff" + "\r\n".join(json.dumps(put(20, key, "line")) for key in (2, 3))
    assert table.post(lines.encode()).json() == {"events": 2}
    table.connector.call("PATCH", "/config", {"message.key.columns": "t:v"})
    assert "message.key.columns" in table.post(put(21, 1, "x", table="u")).json()["message"]
    assert table.post(put(21, 1, "x")).status == 409
    table.connector.call("PUT", "/pause")
    assert table.post(put(21, 1, "x")).status == 503


def test_the_placeholder_as_a_uuid_keeps_an_array(weir):
    named = uuid.UUID(bytes=hashlib.md5(UNAVAILABLE.encode()).digest(), version=3)
    old, new = [str(uuid.UUID(int=1))], [str(uuid.UUID(int=2))]
    table = OnTopic(weir, "v uuid[]")
    table.send(put(1, 1, old, "c"), put(2, 2, old, "c"), put(3, 1, [str(named)]), put(4, 2, new))
    assert table.pairs() == {1: old, 2: new}


def test_a_key_change_keeps_a_large_value(table):
    large = base64.b64encode(random.Random(1).randbytes(3000)).decode()
    table.send(put(1, 1, large, "c"))
    moved = put(2, 2, UNAVAILABLE, "c")
    if isinstance(table, Posted):
        table.send(delete(2, 1))
        table.send(moved)
    else:
        headers = [{"key": "__debezium.oldkey", "value": '{"id":1}'}]
        table.append({"value": moved, "partition": 2, "headers": headers})
        table.send(delete(2, 1))
    assert table.pairs() == {2: large}


@pytest.mark.parametrize("old_partition_is", ["behind", "ahead"])
def test_a_key_change_takes_the_value_as_it_then_was(weir, old_partition_is):
    table = OnTopic(weir)
    first, second, third = (letter * 3000 for letter in "abc")
    table.send(put(1, 1, first, "c"))
    assert table.pairs() == {1: first}
    headers = [{"key": "__debezium.oldkey", "value": '{"id":1}'}]
    new = [put(3, 2, UNAVAILABLE, "c"), put(6, 2, UNAVAILABLE)]
    old = [put(2, 1, second), delete(3, 1), put(4, 1, third, "c"), put(5, 1, UNAVAILABLE)]
    records = [{"value": new[0], "partition": 2, "headers": headers}]
    records += [{"value": new[1], "partition": 2}]
    others = [{"value": value, "partition": 1} for value in old]
    table.append(*(records + others if old_partition_is == "behind" else others + records))
    assert table.pairs() == {1: third, 2: second}


@pytest.mark.thorough
def test_a_key_change_whose_delete_never_comes_takes_the_old_keys_value(weir):
    table = OnTopic(weir)
    table.send(put(1, 1, "a" * 3000, "c"))
    headers = [{"key": "__debezium.oldkey", "value": '{"id":1}'}]
    table.append({"value": put(2, 2, UNAVAILABLE, "c"), "partition": 2, "headers": headers})
    assert table.pairs()[2] == "a" * 3000


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("kind", [Posted, OnTopic])
def test_random_histories_with_replays_and_kills_end_right(make_weir, log_settings, kind):
    table = kind(make_weir(log_settings))
    rng, model, history = random.Random(3), {0: "a", 1: "b"}, snapshot(1, {0: "a", 1: "b"})
    table.send(*history)
    for lsn in range(1000, 1000 * (400 if os.environ.get("SOAK") else 60), 1000):
        choice, events = rng.random(), []
        if choice < 0.05:
            model.clear()
            events = [event("t", lsn, commit=lsn - 1)]
        elif choice < 0.15:
            model = {key: f"s{lsn}" for key in rng.sample(range(300), 150)}
            events = snapshot(lsn, model)
        for place in range(lsn + 1, lsn + rng.randrange(2, 400)):
            key = rng.randrange(300)
            if key in model and rng.random() < 0.4:
                events.append(delete(place, key, commit=lsn))
                del model[key]
            else:
                model[key] = f"v{place}"
                events.append(put(place, key, model[key], commit=lsn))
        start = rng.randrange(len(history))
        table.send(*history[start : start + 300], *events)
        history += events
        if rng.random() < 0.1:
            table.weir.restart(kill=True)
        if rng.random() < 0.1:
            table.weir.sql("DROP MATERIALIZED VIEW IF EXISTS v;")
        if rng.random() < 0.5:
            assert table.pairs() == model
    assert table.pairs() == model
