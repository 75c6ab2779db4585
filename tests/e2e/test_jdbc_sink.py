"""The JDBC sink, on PostgreSQL, MariaDB, SQLite and ODBC."""

import base64
import hashlib
import json
import random
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from connect_records import LOGICAL, await_consumed, enveloped, keyed, struct, typed
from daemons import MariadbServer, Pooler
from harness import PASSWORD
from polled_sources import on
from sink_targets import MariadbTarget, SqliteTarget
from weir_server import ROOT, WeirError

CONFLUENT = "io.confluent.connect.jdbc.JdbcSinkConnector"
DEBEZIUM = "io.debezium.connector.jdbc.JdbcSinkConnector"
UPSERT = {"insert.mode": "upsert", "pk.mode": "record_key", "delete.enabled": "true"}
NAME = {"name": "string"}
on_servers = on("postgres", "mariadb")
on_postgres = on("postgres")


def start(worker, target, kind=CONFLUENT, **config):
    common = {"connector.class": kind, "connection.url": target.url, "topics": worker.topic}
    creates = {"auto.create": "true"} if kind == CONFLUENT else {"schema.evolution": "basic"}
    return worker.create({**common, "table.name.format": "items", **creates, **config})


def write(worker, target, records, kind=CONFLUENT, **config):
    worker.send(*records)
    sink = start(worker, target, kind, **config)
    await_consumed(sink, len(records))
    return sink


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.randomised
@on("postgres", "mariadb", "sqlite", pytest.param("odbc", marks=pytest.mark.thorough))
def test_random_changes_and_kills_end_with_the_latest_rows(target, worker):
    generator = random.Random(4)
    latest = {}
    sink = start(worker, target, **UPSERT, **{"batch.size": "40"})
    for turn in range(5):
        records = []
        for number in range(600):
            key = 2**62 + generator.randrange(150)  # Too close together for a double.
            latest[key] = None if generator.random() < 0.2 else f"{turn} {number}"
            records.append(keyed(key, NAME, name=latest[key]) if latest[key] else keyed(key))
        worker.send(*records)
        time.sleep(generator.random() / 20)
        worker.weir.restart(kill=True)
    await_consumed(sink, 3000)
    assert target.rows("items", "id") == [(latest[k], k) for k in sorted(latest) if latest[k]]


def test_connects_types_arrive_whole(target, worker):
    moment = datetime(2024, 2, 29, 23, 59, 58, 123000)
    millis = int(moment.replace(tzinfo=UTC).timestamp() * 1000)
    price = typed("bytes", LOGICAL + "Decimal", parameters={"scale": "9"})
    columns = {
        "flag": ("boolean", True, 1),
        "tiny": ("int8", -128, -128),
        "big": ("int64", -(2**63), -(2**63)),
        "single": ("float", 1.5, 1.5),
        "wide": ("double", 1.25e300, 1.25e300),
        "words": ("string", "é😀 '\"\\", "é😀 '\"\\"),
        "raw": ("bytes", encoded(b"\0\xff\\"), b"\0\xff\\"),
        "price": (price, encoded(b"\xfb"), Decimal("-0.000000005")),
        "day": (typed("int32", LOGICAL + "Date"), 19782, date(2024, 2, 29)),
        "moment": (typed("int64", LOGICAL + "Timestamp"), millis, moment),
        "nothing": ("string", None, None),
    }
    fields = {name: schema for name, (schema, _, _) in columns.items()}
    row = {name: given for name, (_, given, _) in columns.items()}
    wanted = {name: stored for name, (_, _, stored) in columns.items()}
    if target.kind == "sqlite":
        wanted |= {"price": -5e-9, "day": 19782 * 86_400_000, "moment": millis}
    write(worker, target, [enveloped(struct(fields), row)])
    assert dict(zip(columns, target.rows("items")[0], strict=True)) == wanted


@on_servers
def test_db_timezone_shifts_only_columns_without_a_zone(target, worker):
    zoned = "TIMESTAMPTZ" if target.kind == "postgres" else "TIMESTAMP(3) NULL"
    plain = "TIMESTAMP" if target.kind == "postgres" else "DATETIME(3)"
    target.run(f"CREATE TABLE items (plain {plain}, zoned {zoned})")
    timestamp = typed("int64", LOGICAL + "Timestamp")
    millis = int(datetime(2024, 7, 1, 23, tzinfo=UTC).timestamp() * 1000)
    schema = struct({"plain": timestamp, "zoned": timestamp})
    record = enveloped(schema, {"plain": millis, "zoned": millis})
    write(worker, target, [record], **{"db.timezone": "Europe/Paris"})
    plain, zoned = target.rows("items")[0]
    assert (plain, zoned.replace(tzinfo=None)) == (
        datetime(2024, 7, 2, 1),
        datetime(2024, 7, 1, 23),
    )


def test_names_and_defaults_from_records_stay_text(target, worker):
    name, default = 'a"`; DROP TABLE x --', "'); DROP TABLE x --\\"
    fields = {name: typed("string", default=default), "Select": "int32"}
    records = [keyed(key, fields, Select=1) for key in ["k", "K"]]
    write(worker, target, records, **UPSERT, **{"table.name.format": 'odd ` " name'})
    target.run('INSERT INTO "odd ` "" name" ("Select", id) VALUES (2, \'z\')')
    rows = target.run('SELECT * FROM "odd ` "" name"')
    assert sorted(rows) == [(default, 1, "K"), (default, 1, "k"), (default, 2, "z")]


def test_a_table_gains_only_columns_that_old_rows_can_have(target, worker):
    target.run("CREATE TABLE items (ID BIGINT PRIMARY KEY, NAME VARCHAR(10))")
    wider = {**NAME, "size": typed("int32", None, False, default=7), "note": "string"}
    records = [keyed(1, NAME, name="a"), keyed(2, wider, name="b", size=3, note="n")]
    sink = write(worker, target, records, **UPSERT, **{"auto.evolve": "true"})
    assert target.rows("items") == [(1, "a", 7, None), (2, "b", 3, "n")]

    worker.send(keyed(3, {"must": typed("int32", None, False)}, must=1))
    assert "required and has no default" in sink.await_state("FAILED")["trace"]


def test_only_the_rows_that_are_refused_go_to_the_dead_letter_topic(target, worker):
    target.run("CREATE TABLE items (id BIGINT PRIMARY KEY, name VARCHAR(9) CHECK (name <> 'bad'))")
    records = [keyed(key, NAME, name="bad" if key % 37 == 5 else "good") for key in range(100)]
    records += [keyed(0, NAME, name="twice"), keyed(200), {"value": enveloped(None, {"a": 1})}]
    records += [keyed(100, NAME, name="good")]
    worker.send(*records)
    sink = start(worker, target, **{"pk.mode": "record_key"})
    assert "offset=5" in sink.await_state("FAILED")["trace"]
    assert [key for key, _ in target.rows("items")] == [0, 1, 2, 3, 4]

    tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}
    sink.call("PATCH", "/config", tolerant)
    await_consumed(sink, len(records))
    assert target.rows("items") == [(key, "good") for key in range(101) if key % 37 != 5]
    assert len(worker.records("dead")) == 6


@on("mariadb")
def test_mariadb_cuts_no_value_short_in_silence(target, worker):
    target.run("CREATE TABLE items (name VARCHAR(2))")
    worker.send(enveloped(struct(NAME), {"name": "long"}))
    assert "too long" in start(worker, target).await_state("FAILED")["trace"]


def test_the_other_modes_and_keys(target, worker):
    fields = {"a": "int32", "b": "string", "c": "string"}
    records = [enveloped(struct(fields), {"a": n, "b": "old", "c": "x"}) for n in (1, 2)]
    write(worker, target, records, **{"pk.mode": "kafka", "fields.whitelist": "a,b"})
    assert target.rows("items", "a") == [(worker.topic, 0, n - 1, n, "old") for n in (1, 2)]

    worker.topic += "-updates"
    records = [enveloped(struct(fields), {"a": n, "b": "new"}) for n in (2, 3)]
    update = {"insert.mode": "update", "pk.mode": "record_value", "pk.fields": "a"}
    write(worker, target, records, **update, **{"fields.whitelist": "b"})
    assert target.run("SELECT a, b FROM items ORDER BY a") == [(1, "old"), (2, "new")]

    failed = start(worker, target, **{"insert.mode": "update"}).await_state("FAILED")
    assert "needs a key" in failed["trace"]


def envelope(key, operation, fields, **after):
    row = struct({"id": "int64", **fields})
    source = struct({"table": "string"})
    schema = struct({"before": row, "after": row, "source": source, "op": "string"}, "a.Envelope")
    payload = {"after": {"id": key, **after} if after else None, "op": operation}
    return {**keyed(key), "value": enveloped(schema, {**payload, "source": {"table": "Items"}})}


DEBEZIUM_UPSERT = {"insert.mode": "upsert", "primary.key.mode": "record_key"}


def test_debeziums_envelopes_are_applied(target, worker):
    fields = {"name": "string", "essay": typed("string", None, False)}
    records = [
        envelope(9, "r", fields, name="gone", essay=""),
        {**envelope(0, "t", fields), "key": None},
        *(envelope(key, "c", fields, name="old", essay="long") for key in (1, 2)),
        envelope(1, "u", fields, name="new", essay="__debezium_unavailable_value"),
        envelope(2, "d", fields),
        keyed(2),
    ]
    config = {"delete.enabled": "true", "truncate.enabled": "true", **DEBEZIUM_UPSERT}
    write(worker, target, records, DEBEZIUM, **config, **{"table.name.format": "${source.table}"})
    assert target.rows("Items") == [(1, "new", "long")]


@on_servers
def test_debeziums_types_arrive_whole(target, worker):
    scaled = struct({"scale": "int32", "value": "bytes"}, "io.debezium.data.VariableScaleDecimal")
    columns = {
        "day": (debezium("int32", "time.Date"), -1),
        "clock": (debezium("int64", "time.MicroTime"), 3_723_000_004),
        "moment": (debezium("int64", "time.MicroTimestamp"), -1),
        "zoned": (debezium("string", "time.ZonedTimestamp"), "2018-06-20T13:37:03.5Z"),
        "amount": (scaled, {"scale": 3, "value": encoded(b"\x30\x39")}),
        "doc": (debezium("string", "data.Json"), '{"a": 1}'),
        "bits": (debezium("bytes", "data.Bits", parameters={"length": "10"}), encoded(b"\x01\x02")),
    }
    fields = {name: schema for name, (schema, _) in columns.items()}
    record = envelope(1, "c", fields, **{name: given for name, (_, given) in columns.items()})
    write(worker, target, [record], DEBEZIUM, **DEBEZIUM_UPSERT)
    _, day, clock, moment, zoned, amount, document, bits = target.rows("items")[0]
    assert (day, moment) == (date(1969, 12, 31), datetime(1970, 1, 1) - timedelta(microseconds=1))
    assert str(clock).zfill(15) == "01:02:03.000004"
    assert zoned.replace(tzinfo=None) == datetime(2018, 6, 20, 13, 37, 3, 500000)
    assert amount == Decimal("12.345")
    assert document in ({"a": 1}, '{"a": 1}')
    assert bits in ("1000000001", (513).to_bytes(8, "big"))


def debezium(kind, name, **more):
    return typed(kind, f"io.debezium.{name}", **more)


@on_postgres
def test_no_form_of_the_placeholder_overwrites_a_column(target, worker):
    mark = "__debezium_unavailable_value"
    named = str(uuid.UUID(bytes=hashlib.md5(mark.encode()).digest(), version=3))
    identifier = str(uuid.UUID(int=1))
    columns = {
        "raw": ("bytes", encoded(b"x"), encoded(mark.encode())),
        "texts": (typed("array", items=typed("string")), ["x"], [mark]),
        "numbers": (typed("array", items=typed("int32")), [1], list(mark.encode())),
        "ids": (typed("array", items=debezium("string", "data.Uuid")), [identifier], [named]),
        "hstore": (debezium("string", "data.Json"), "{}", f'{{"{mark}":"{mark}"}}'),
    }
    fields = NAME | {name: schema for name, (schema, _, _) in columns.items()}
    known, unknown = ({name: column[i] for name, column in columns.items()} for i in (1, 2))
    records = [keyed(1, fields, name="old", **known)]
    records += [keyed(key, fields, name="new", **unknown) for key in (1, 1, 2)]
    write(worker, target, records, **UPSERT)
    assert target.rows("items", "id") == [
        ("new", b"x", ["x"], [1], [uuid.UUID(identifier)], {}, 1),
        ("new", None, None, None, None, None, 2),
    ]


@on_postgres
def test_postgres_gets_back_its_unusual_times(target, worker):
    columns = {
        "infinity": (debezium("int32", "time.Date"), 2146033979),
        "-infinity": (debezium("int64", "time.MicroTimestamp"), -(2**63)),
        "0044-03-15 12:00:00+00 BC": (
            debezium("string", "time.ZonedTimestamp"),
            "-0043-03-15T12:00:00Z",
        ),
        "12345-01-02": (debezium("string", "time.IsoDate"), "+12345-01-02Z"),
        "24:00:00": (debezium("int64", "time.MicroTime"), 86_400_000_000),
        "1 year -00:00:01.5": (debezium("string", "time.Interval"), "P1Y0M0DT0H0M-1.5S"),
    }
    fields = {f"c{n}": schema for n, (schema, _) in enumerate(columns.values())}
    row = {f"c{n}": given for n, (_, given) in enumerate(columns.values())}
    write(worker, target, [enveloped(struct(fields), row)])
    casts = ", ".join(f"{name}::text" for name in fields)
    assert target.run(f"SELECT {casts} FROM items") == [tuple(columns)]


@on_servers
def test_points_and_decimals_of_no_scale(target, worker):
    members = {"x": "double", "y": "double", "wkb": "bytes", "srid": "int32"}
    binary = bytes.fromhex("0101000000000000000000f83f0000000000000040")
    loose = typed("bytes", LOGICAL + "Decimal", parameters={"scale": "127"})
    fields = {"place": struct(members, "io.debezium.data.geometry.Point"), "loose": loose}
    place = {"x": 1.5, "y": 2, "wkb": encoded(binary)}
    rows = [{"place": place, "loose": encoded((n * 10**126).to_bytes(54))} for n in (0, 15)]
    write(worker, target, [enveloped(struct(fields), row) for row in rows])
    x = "place[0]" if target.kind == "postgres" else "ST_X(place)"
    assert target.run(f"SELECT {x}, loose FROM items") == [(1.5, 0), (1.5, Decimal("1.5"))]


@on("odbc")
def test_standard_sql_creates_widens_upserts_and_deletes(target, worker):
    price = typed("bytes", LOGICAL + "Decimal", parameters={"scale": "2"})
    wider = NAME | {"price": price, "day": typed("int32", LOGICAL + "Date")}
    records = [keyed(key, NAME, name="old") for key in (1, 2, 3)]
    records += [keyed(1, wider, name="it's", price=encoded(b"\5"), day=1), keyed(2)]
    records += [keyed(4, NAME, name="x" * 4001)]
    config = {"auto.evolve": "true", "errors.tolerance": "all"}
    write(worker, target, records, **UPSERT, **config)
    assert target.rows("items", "id") == [
        ("it's", 1, Decimal("0.05"), date(1970, 1, 2)),
        ("old", 3, None, None),
    ]


@on_postgres
def test_connection_keys_reach_the_driver_or_are_refused(target, worker):
    target.run("CREATE SCHEMA other")
    write(worker, target, [keyed(1, NAME, name="a")], **{"connection.currentSchema": "other"})
    assert target.rows("other.items") == [("a",)]
    sink = start(worker, target, **{"connection.socketFactory": "com.example.Tunnel"})
    assert '"connection.socketFactory" is not supported' in sink.await_state("FAILED")["trace"]


@on_postgres
def test_postgres_takes_arrays_and_keys_of_any_type(target, worker):
    target.run("CREATE SCHEMA other; CREATE TABLE other.items (id uuid PRIMARY KEY, tags text[])")
    target.url += "&currentSchema=other"
    tags = {"tags": typed("array", items=typed("string"))}
    kept, gone = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12")
    records = [keyed(key, tags, tags=['a"\\,', None, "NULL"]) for key in (kept, gone)]
    write(worker, target, [*records, keyed(gone)], **UPSERT)
    assert target.run("SELECT id::text, tags FROM other.items") == [(kept, ['a"\\,', None, "NULL"])]


@on_postgres
def test_it_works_through_a_pooler_and_leaves_its_sessions_alone(target, worker):
    server = target.database.server
    target.run("CREATE SCHEMA other")
    with Pooler(server) as pooler:
        target.url = target.url.replace(f":{server.port}/", f":{pooler.port}/")
        with psycopg.connect(target.url.removeprefix("jdbc:"), autocommit=True) as application:
            target.url += "&currentSchema=other&socketTimeout=9"
            write(worker, target, [keyed(1, NAME, name="a")], **UPSERT)
            assert application.execute("SELECT * FROM other.items").fetchall() == [("a", 1)]
            assert application.execute("SHOW statement_timeout").fetchall() == [("0",)]


@on_postgres
def test_a_dropped_table_is_created_again(target, worker):
    sink = write(worker, target, [keyed(1, NAME, name="a")], **UPSERT)
    target.run("DROP TABLE items")
    worker.send(keyed(2, NAME, name="b"))
    await_consumed(sink, 2)
    assert target.rows("items") == [("b", 2)]


@on_postgres
def test_a_wrong_password_shows_in_the_status_and_the_password_nowhere(target, worker):
    target.url = target.url.replace(PASSWORD, "wr0ng")
    worker.send(keyed(1, NAME, name="a"))
    sink = start(worker, target, **{"max.retries": "0", "connection.attempts": "1"})
    trace = sink.await_state("FAILED")["trace"]
    assert "password authentication failed" in trace and "keeps trying" not in trace
    assert "wr0ng" not in trace + worker.weir.log()


def test_a_database_that_is_down_is_waited_for(worker):
    with MariadbServer() as server:
        target = MariadbTarget(server, "shop")
        sink = write(worker, target, [keyed(1, NAME, name="a")], **{"pk.mode": "record_key"})
        server.kill()
        worker.send(keyed(2, NAME, name="b"))
        assert "keeps trying" in sink.await_state("FAILED")["trace"]
        server.start()
        await_consumed(sink, 2)
        assert target.rows("items") == [("a", 1), ("b", 2)]


def test_bad_urls_are_refused_with_the_reason(worker, tmp_path_factory):
    outside = SqliteTarget(tmp_path_factory.mktemp("outside") / "target.db")
    worker.send(keyed(1, NAME, name="a"))
    assert "allowed.paths" in start(worker, outside).await_state("FAILED")["trace"]
    assert not outside.path.exists()
    for outside.url, reason in [("db2://h/d", "must begin"), ("jdbc:mysql://h:x/d", "port")]:
        with pytest.raises(WeirError, match=reason):
            start(worker, outside)


@on_postgres
def test_the_example_config_runs(target, worker):
    example = json.loads((ROOT / "config/jdbc-sink.json").read_text())
    example["config"]["connection.url"] = target.url
    worker.send(keyed(1, NAME, name="a"), topic="customers")
    await_consumed(worker.create(example["config"]), 1)
    assert target.rows("customers") == [("a", 1)]
