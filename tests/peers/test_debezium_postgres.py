"""Weir's events for PostgreSQL equal real Debezium's, and each takes over from the other."""

import re
import subprocess

import pytest
from connect_client import JSON, Connector
from debezium_events import (
    assert_same,
    await_events,
    payload_of,
    read_from_kafka,
    read_from_weir,
    steady,
)
from debezium_tools import SCHEMALESS, debezium_config
from debezium_types import (
    SETUP,
    TYPES,
    create_default_table,
    create_required_table,
    create_table,
    insert_rows,
)
from harness import ROLE, Database
from kafka_server import DebeziumWorker, KafkaServer, unique
from postgres_server import PostgresServer
from weir_server import WeirServer, wait_until

POSTGIS = {
    "geometry": ["SRID=4326;POINT(1 2)", "LINESTRING(0 0, 1 1)"],
    "geography": ["POINT(1 2)"],
    "geometry[]": ["{POINT(1 2)}"],
}
# The differences in docs/debezium.md.
DIFFERENT = {"name", "numeric(5,-2)"}
COMPARED = {kind: values for kind, values in (TYPES | POSTGIS).items() if kind not in DIFFERENT}

# In base64, Debezium has null for an unchanged value, and Weir the placeholder.
NO_TOASTED_BYTES = {"column.exclude.list": "public.toasted.raw"}
TRUE_NULLS = {"value.converter": JSON, "value.converter.replace.null.with.default": "false"}
MODES = {
    "default": {},
    "nulls": {**TRUE_NULLS, "provide.transaction.metadata": "true", "skipped.operations": "none"},
    "strings": {
        "decimal.handling.mode": "string",
        "time.precision.mode": "isostring",
        "interval.handling.mode": "string",
        "binary.handling.mode": "hex",
        "include.unknown.datatypes": "true",
    },
    "doubles": {
        "decimal.handling.mode": "double",
        "time.precision.mode": "connect",
        "binary.handling.mode": "base64",
        "hstore.handling.mode": "map",
        "tombstones.on.delete": "false",
        **NO_TOASTED_BYTES,
    },
    "adaptive": {
        "time.precision.mode": "adaptive_time_microseconds",
        "binary.handling.mode": "base64-url-safe",
        "money.fraction.digits": "3",
        **NO_TOASTED_BYTES,
        "unavailable.value.placeholder": "hex:6e6f6e65",
        "schema.name.adjustment.mode": "avro_unicode",
        "field.name.adjustment.mode": "avro_unicode",
    },
    "micros": {"time.precision.mode": "microseconds", "extended.headers.enabled": "false"},
    "nanos": {
        "time.precision.mode": "nanoseconds",
        "skipped.operations": "u,t",
        # Debezium itself fails on a delete from it in this mode.
        "table.exclude.list": "public.required",
    },
    "structured": {"time.precision.mode": "structured", "include.unknown.datatypes": "true"},
    # Debezium's length for a bare numeric differs between its snapshot and its stream.
    "typed": {"column.propagate.source.type": ".*", "column.exclude.list": r".*\.numeric"},
    "masks": {
        "table.include.list": "public.people,public.9 läns",
        "column.exclude.list": "public.people.secret",
        "column.mask.with.4.chars": "public.people.card,public.people.age",
        "column.truncate.to.3.chars": "public.people.(note|photo)",
        "column.mask.hash.SHA-256.with.salt.pepper": "public.people.mail",
        "column.mask.hash.v2.MD5.with.salt.pepper": "public.people.phone",
        "datatype.propagate.source.type": r".+\.numeric",
        "message.key.columns": "public.people:phone,id",
        "skip.messages.without.change": "true",
        "schema.name.adjustment.mode": "avro",
        "field.name.adjustment.mode": "avro",
    },
}
TOPICS = ["every", "whole", "required", "defaults", "people", "toasted", "keyless", "9_l_ns"]
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
OTHER_TABLES = f"""
CREATE TABLE people (id int PRIMARY KEY, card text, age int, note varchar(20), photo bytea,
    mail varchar(12), phone text NOT NULL, secret text, debt numeric(4, 1));
ALTER TABLE people REPLICA IDENTITY FULL;
INSERT INTO people VALUES (1, '4111', 30, 'héllo', 'abcdef', 'é😀@b.example', '555', 'x', 1),
    (2, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL);
CREATE TABLE toasted (id int PRIMARY KEY, small int, words text, raw bytea, doc jsonb, tags text[],
    numbers int[], longs bigint[], ids uuid[], pairs hstore);
CREATE TABLE keyless (a int, b text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
INSERT INTO keyless VALUES (1, {LARGE});
CREATE TABLE "9 läns" (b int, "1 ä_x" int, PRIMARY KEY ("1 ä_x", b));
INSERT INTO "9 läns" VALUES (1, 2);
"""
OTHER_CHANGES = [
    "INSERT INTO people SELECT id + 2, card, age, note, photo, mail, phone FROM people ORDER BY 1",
    "UPDATE people SET secret = 'y' WHERE id = 1; UPDATE people SET phone = '556' WHERE id = 1",
    "DELETE FROM people WHERE id = 2",
    f"""INSERT INTO toasted SELECT 1, 1, big, big::bytea, to_jsonb(big), ARRAY[big],
        array_agg(hashint4(n)), array_agg(hashint4(n)), array_agg(md5(n::text)::uuid),
        hstore('k', big)
        FROM {LARGE} large (big), generate_series(1, 3000) n GROUP BY big""",
    "UPDATE toasted SET small = 2",
    "UPDATE toasted SET id = 2",
    "UPDATE keyless SET a = 2; DELETE FROM keyless",
    "INSERT INTO defaults (id) VALUES (2); UPDATE defaults SET text = NULL; DELETE FROM defaults",
    "DELETE FROM required",
    "TRUNCATE toasted, keyless",
    "SELECT pg_logical_emit_message(false, 'audit', 'outside')",
]


@pytest.fixture(scope="module")
def broker():
    with KafkaServer() as server:
        yield server


@pytest.fixture(scope="module")
def java(broker):
    with DebeziumWorker(broker, {"offset.flush.interval.ms": "500"}) as worker:
        yield worker.connect_api


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer({"max_connections": "200"}) as server:
        yield server


def fill(database):
    database.admin(f"ALTER ROLE {ROLE} SUPERUSER")
    database.execute(SETUP + "CREATE EXTENSION postgis;" + OTHER_TABLES)
    create_table(database, "every", COMPARED)
    create_table(database, "whole", COMPARED)
    create_required_table(database, "required", COMPARED)
    create_default_table(database, "defaults")
    database.execute("ALTER TABLE whole REPLICA IDENTITY FULL; INSERT INTO defaults VALUES (1)")
    insert_rows(database, "every", COMPARED, 1)
    insert_rows(database, "whole", COMPARED, 1)
    insert_rows(database, "required", COMPARED, 1, count=1)
    database.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")


def change(database):
    insert_rows(database, "every", COMPARED, 101)
    for table in ["every", "whole"]:
        database.execute(f'UPDATE {table} SET "integer" = 7 WHERE id < 100')
        database.execute(f"UPDATE {table} SET id = 200 WHERE id = 1")
        database.execute(f"DELETE FROM {table} WHERE id IN (2, 200)")
    for statement in OTHER_CHANGES:
        database.execute(statement)
    database.execute('INSERT INTO "9 läns" VALUES (3, 4)')


def await_last_event(connector, read):
    def has_arrived():
        (task,) = connector.tasks()
        assert task["state"] == "RUNNING", f"{connector.name}: {task['trace'][-3000:]}"
        return len(read(f"{connector.name}.public.9_l_ns")) == 2

    wait_until(has_arrived, f"the last event of {connector.name}", timeout=120)


@pytest.fixture(scope="module")
def captured(broker, java, postgres):
    """Every mode has run on both, side by side. Gives a function from a topic to both's events."""
    database = Database(postgres, "types")
    fill(database)
    with WeirServer() as weir:
        readers = {
            java: lambda topic: read_from_kafka(broker, topic),
            weir.connect_api: lambda topic: read_from_weir(weir, topic),
        }
        connectors = [
            Connector(client, mode, debezium_config(database, mode, options))
            for mode, options in MODES.items()
            for client in readers
        ]
        active = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
        wait_until(lambda: database.value(active) == len(connectors), "all to stream", timeout=300)
        change(database)
        for connector in connectors:
            await_last_event(connector, readers[connector.client])
            connector.stop()
        yield lambda topic: [steady(read(topic)) for read in readers.values()]


def without_marks(events):
    """Debezium reads tables in no fixed order, so which row is the very first or last varies."""
    for event in events:
        source = (payload_of(event["value"]) or {}).get("source", {})
        if source.get("snapshot") not in (None, "false", "true"):
            source["snapshot"] = "edge"
    return events


@pytest.mark.parametrize("mode", MODES)
def test_events_are_equal(captured, mode):
    expected, found = {}, {}
    for table in TOPICS:
        expected[table], found[table] = map(without_marks, captured(f"{mode}.public.{table}"))
    assert len(expected["people"]) >= 5
    assert mode == "masks" or len(expected["every"]) >= 20
    assert_same(expected, found)


def test_transactions_are_equal(captured):
    expected, found = captured("nulls.transaction")
    for event in expected + found:
        counts = payload_of(event["value"])["data_collections"] or []
        counts.sort(key=lambda count: count["data_collection"])
    assert len(expected) > 40
    assert_same(expected, found)


@pytest.mark.parametrize("mode", ["default", "strings"])
def test_logical_messages_are_equal(captured, mode):
    expected, found = captured(f"{mode}.message")
    assert len(expected) == 1
    assert_same(expected, found)


def test_heartbeats_and_signalled_snapshots_are_equal(broker, java, postgres):
    database = Database(postgres, "signals")
    database.admin(f"ALTER ROLE {ROLE} SUPERUSER")
    database.execute("""
        CREATE TABLE items (id int PRIMARY KEY, name text);
        CREATE TABLE signals (id varchar(64) PRIMARY KEY, type varchar(32), data varchar(2048));
        CREATE PUBLICATION dbz_publication FOR ALL TABLES;
        INSERT INTO items SELECT n, 'item' FROM generate_series(1, 25) n""")
    options = {
        "snapshot.mode": "no_data",
        "heartbeat.interval.ms": "500",
        "signal.data.collection": "public.signals",
        "incremental.snapshot.chunk.size": "7",
    }
    with WeirServer() as weir:
        connectors = [
            Connector(client, "signals", debezium_config(database, "signals", options))
            for client in [java, weir.connect_api]
        ]
        active = "SELECT count(*) FROM pg_replication_slots WHERE active AND database = 'signals'"
        wait_until(lambda: database.value(active) == 2, "both to stream", timeout=120)
        database.execute("""INSERT INTO signals VALUES ('1', 'execute-snapshot',
            '{"data-collections": ["public.items"], "additional-conditions":
              [{"data-collection": "public.items", "filter": "id <> 3"}]}')""")
        for topic, count in [("signals.public.items", 24), ("__debezium-heartbeat.signals", 1)]:
            expected = await_events(lambda: read_from_kafka(broker, topic), count)  # noqa: B023
            found = await_events(lambda: read_from_weir(weir, topic), count)  # noqa: B023
            assert_same(steady(expected[:count]), steady(found[:count]))
        for connector in connectors:
            connector.stop()


def ids_in(broker, topic):
    if b"partition 0" not in broker.kcat("-L", "-t", topic):
        return []
    keys = broker.kcat("-C", "-e", "-t", topic, "-f", "%k\\n").decode()
    return [int(number) for number in re.findall(r"\d+", keys)]


def test_each_takes_over_the_others_slot_and_offset_in_the_middle_of_a_copy(broker, java, postgres):
    database = Database(postgres, "handover")
    database.admin(f"ALTER ROLE {ROLE} SUPERUSER")
    database.execute("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (0)")
    name, prefix = unique("handover"), unique("shop")
    topic = f"{prefix}.public.items"
    config = debezium_config(database, prefix, {**SCHEMALESS, "max.batch.size": "97"})
    settings = {**broker.weir_settings(), "offset.storage.topic": "connect-offsets"}
    total, stops = 1, []
    with WeirServer(settings) as weir:
        for client in [java, weir.connect_api, java, weir.connect_api]:
            connector = Connector(client, name, config)
            wait_until(lambda: len(ids_in(broker, topic)) >= total, "the backlog", timeout=120)  # noqa: B023
            with database.connect() as writer, writer.cursor().copy(
                "COPY items FROM STDIN"
            ) as copy:
                copy.write("".join(f"{number}\n" for number in range(total, total + 150_000)))
            subprocess.run(
                [
                    "kcat",
                    "-b",
                    broker.address,
                    "-q",
                    "-C",
                    "-t",
                    topic,
                    "-o",
                    str(total),
                    "-c",
                    "1",
                ],
                capture_output=True,
                check=True,
                timeout=120,
            )
            total += 150_000
            connector.stop()
            stops.append(connector.offsets()[0]["offset"])
            connector.call("DELETE")
        Connector(weir.connect_api, name, config)
        database.execute("INSERT INTO items VALUES (%s)", [total])
        wait_until(lambda: total in ids_in(broker, topic), "the last row", timeout=120)
    assert ids_in(broker, topic) == list(range(total + 1))
    assert stops[0]["messageType"] == "INSERT"
