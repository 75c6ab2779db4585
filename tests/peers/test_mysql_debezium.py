"""Weir's events for MySQL and MariaDB equal real Debezium's, and each takes over from the other."""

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
from kafka_server import DebeziumWorker, KafkaServer, unique
from mysql_scenario import TABLES, comparable_columns, first_statements, later_statements
from mysql_server import MariadbServer, MysqlServer
from mysql_tools import MysqlDatabase
from weir_server import WeirServer, wait_until

COMMON = {
    "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
    "schema.history.internal.store.only.captured.databases.ddl": "true",
    "key.converter": JSON,
    "value.converter": JSON,
}
CLOCKS = {"ts_ms", "ts_us", "ts_ns"}
MODES = {
    "default": {},
    "nulls": {
        "value.converter.replace.null.with.default": "false",
        "provide.transaction.metadata": "true",
        "skipped.operations": "none",
        "include.query": "true",
        "include.schema.comments": "true",
    },
    "precise": {
        "bigint.unsigned.handling.mode": "precise",
        "binary.handling.mode": "base64-url-safe",
        "enable.time.adjuster": "false",
        "column.propagate.source.type": ".*",
    },
    "micros": {
        "time.precision.mode": "microseconds",
        "decimal.handling.mode": "string",
        "binary.handling.mode": "hex",
        "column.mask.with.3.chars": r".*\.keyless\.b",
        "message.key.columns": r".*\.keyless:a",
    },
    # These cannot hold a TIME outside one day, or a date centuries away.
    "connect": {
        "time.precision.mode": "connect",
        "decimal.handling.mode": "double",
        "binary.handling.mode": "base64",
    },
    "isostring": {"time.precision.mode": "isostring"},
    "nanos": {"time.precision.mode": "nanoseconds"},
    # Debezium itself fails on a default in this mode.
    "structured": {"time.precision.mode": "structured", "table.exclude.list": r".*\.defaults.*"},
}
NARROW = ["connect", "isostring", "nanos", "structured"]


@pytest.fixture(scope="module")
def broker():
    with KafkaServer() as server:
        yield server


@pytest.fixture(scope="module")
def java(broker):
    settings = {"offset.storage.topic": "offsets", "offset.flush.interval.ms": "500"}
    with DebeziumWorker(broker, settings) as worker:
        yield worker.connect_api


@pytest.fixture(scope="module", params=["mysql", "mariadb"])
def server(request):
    if request.param == "mariadb":
        server = MariadbServer()
    else:
        server = MysqlServer({"binlog-rows-query-log-events": "ON"})
    with server:
        yield server


def run_both(broker, java, server, modes):
    """For each mode and topic, Debezium's events and Weir's. All read the same changes."""
    database = MysqlDatabase(server, unique("shop").replace("-", "_"))
    columns = comparable_columns(database, modes == NARROW)
    database.execute(*first_statements(columns))
    prefixes = {mode: unique(mode) for mode in modes}

    with WeirServer() as weir:

        def await_table(table, count):
            for prefix in prefixes.values():
                topic = f"{prefix}.{database.name}.{table}"
                await_events(lambda topic=topic: read_from_weir(weir, topic), count, 20)
                await_events(lambda topic=topic: read_from_kafka(broker, topic), count, 60)

        connectors = [
            Connector(client, prefix, database.keys(topic_prefix=prefix) | COMMON | MODES[mode])
            for mode, prefix in prefixes.items()
            for client in [java, weir.connect_api]
        ]
        try:
            await_table("pair", 1)
            database.execute(*later_statements(columns))
            await_table("twin", 1)
        finally:
            for connector in connectors:
                print(connector.tasks())
                connector.call("DELETE")
        endings = {table: f".{database.name}.{table}" for table in TABLES}
        endings |= {"schema changes": "", "transactions": ".transaction"}
        return {
            mode: {
                name: (read_from_kafka(broker, prefix + end), read_from_weir(weir, prefix + end))
                for name, end in endings.items()
            }
            for mode, prefix in prefixes.items()
        }


@pytest.fixture(scope="module")
def events(broker, java, server):
    wide = [mode for mode in MODES if mode not in NARROW]
    return run_both(broker, java, server, wide) | run_both(broker, java, server, NARROW)


def comparable(events):
    """Positions are compared too. Of a default's expression, only whether there is one."""
    for each in steady(events, CLOCKS):
        value = payload_of(each["value"]) or {}
        (value.get("data_collections") or []).sort(key=str)
        if "ddl" in value:
            del value["source"]["row"]  # Debezium leaves that of the last row event.
        for change in value.get("tableChanges", []):
            for column in (change["table"] or {}).get("columns", []):
                column["defaultValueExpression"] = column["defaultValueExpression"] is not None
                if column["name"] == "changed":
                    del column["autoIncremented"], column["generated"]
    return events


@pytest.mark.parametrize("mode", MODES)
def test_events_equal_debeziums(events, mode):
    assert len(events[mode]["every"][0]) > 15
    expected, found = (
        {name: comparable(pair[side]) for name, pair in events[mode].items()} for side in (0, 1)
    )
    assert_same(expected, found)


def test_each_takes_over_from_the_other_without_repeating_an_event(broker, java, server):
    database = MysqlDatabase(server, unique("shop").replace("-", "_"))
    database.execute("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (0)")
    name = unique("handover")
    config = database.keys(topic_prefix=name) | COMMON
    written = [0]

    def read():
        return read_from_kafka(broker, f"{name}.{database.name}.t")

    def write():
        database.execute("BEGIN")
        for _ in range(3):
            ids = range(len(written), len(written) + 3)
            database.execute(f"INSERT INTO t (id) VALUES {', '.join(f'({n})' for n in ids)}")
            written.extend(ids)
        database.execute("COMMIT")

    def take_turn(client, options):
        connector = Connector(client, name, config | options)
        await_events(read, len(written))
        write()
        await_events(read, len(written))
        connector.stop()
        wait_until(connector.offsets, "the offset")
        connector.call("DELETE")

    with WeirServer(broker.weir_settings() | {"offset.storage.topic": "offsets"}) as weir:
        take_turn(java, {})
        database.execute("CREATE TABLE later (id INT)")
        write()
        take_turn(weir.connect_api, {})
        write()
        take_turn(java, {"snapshot.mode": "recovery"})
        database.execute("ALTER TABLE t ADD note TEXT")
        take_turn(weir.connect_api, {})
    assert [payload_of(each["key"])["id"] for each in read()] == written
