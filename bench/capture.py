"""Weir beside real Debezium on one broker: a snapshot and a backlog, into Debezium's topics."""

from __future__ import annotations

import hashlib
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from connect_client import JSON, Connector
from kafka_server import ConnectWorker, DebeziumWorker, KafkaServer, unique
from mysql_server import MysqlServer
from postgres_server import PostgresServer
from processes import cpu_seconds, memory_mb
from report import Figure
from weir_server import WeirServer, wait_until

from connect import JAVA_OPTIONS, JAVA_TUNING

ROWS = 300_000
LARGE_ROWS = 10_000_000
TRANSACTION_ROWS = 100
SPEED_TARGET = 4
MEMORY_TARGET = 0.2
GROWTH_TARGET = 1.25
TABLE = """CREATE TABLE {} (id bigint PRIMARY KEY, customer_id int NOT NULL, status varchar(16),
    amount numeric(10, 2), quantity smallint, email varchar(80), placed_at {})"""
ROW = """n, n * 7919 % 100000, CASE n % 3 WHEN 0 THEN 'new' ELSE 'shipped' END, n % 99991 / 100.0,
    n % 9, concat('customer', n % 100000, '@example.com'), TIMESTAMP '2027-01-15 08:00:00'"""


@dataclass(frozen=True)
class Source:
    """A database with the table `numbers`, which holds 0 to 999."""

    name: str
    namespace: str
    time_type: str
    execute: Callable[[str], object]
    config: Callable[[str], dict[str, str]]

    def fill(self, table: str, count: int) -> None:
        self.execute(TABLE.format(table, self.time_type))
        for first in range(0, count, 100_000):
            size = min(100_000, count - first)
            self.execute(f"""INSERT INTO {table} SELECT {ROW} FROM
                (SELECT {first} + a.n * 1000 + b.n AS n FROM numbers a, numbers b
                 WHERE a.n < 100 AND a.n * 1000 + b.n < {size}) s ORDER BY n""")

    def write_backlog(self, table: str, count: int) -> None:
        """Transactions insert and update by turns."""
        for first in range(0, count, 2 * TRANSACTION_ROWS):
            self.execute(f"""INSERT INTO {table} SELECT {ROW} FROM
                (SELECT {count + first} + n AS n FROM numbers WHERE n < {TRANSACTION_ROWS}) s""")
            self.execute(f"""UPDATE {table} SET status = 'returned'
                WHERE id >= {first} AND id < {first + TRANSACTION_ROWS}""")


@contextmanager
def open_postgres() -> Iterator[Source]:
    with PostgresServer({"max_wal_size": "8GB"}) as server, server.connect() as connection:
        connection.execute(
            "CREATE TABLE numbers AS SELECT n::bigint FROM generate_series(0, 999) n"
        )
        connection.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")

        def config(name: str) -> dict[str, str]:
            return {
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.port": str(server.port),
                "database.user": "postgres",
                "database.dbname": "postgres",
                "plugin.name": "pgoutput",
                "slot.name": name.replace("-", "_"),
            }

        yield Source("PostgreSQL", "public", "timestamp", connection.execute, config)


@contextmanager
def open_mysql(kafka: KafkaServer) -> Iterator[Source]:
    with MysqlServer() as server:
        server.execute("CREATE DATABASE shop")
        with server.connect("shop") as connection:
            connection.query("CREATE TABLE numbers (n bigint PRIMARY KEY)")
            connection.query(
                "INSERT INTO numbers VALUES " + ",".join(f"({n})" for n in range(1000))
            )

            def config(name: str) -> dict[str, str]:
                return {
                    "connector.class": "io.debezium.connector.mysql.MySqlConnector",
                    "database.port": str(server.port),
                    "database.user": "root",
                    "database.server.id": "1000",
                    "include.schema.changes": "false",
                    "schema.history.internal.kafka.bootstrap.servers": kafka.address,
                    "schema.history.internal.kafka.topic": f"{name}-history",
                }

            yield Source("MySQL", "shop", "datetime(6)", connection.query, config)


class Run:
    """One connector, which is stopped between its snapshot and its backlog."""

    def __init__(
        self,
        kafka: KafkaServer,
        worker: WeirServer | ConnectWorker,
        source: Source,
        table: str,
        options: dict[str, str],
    ) -> None:
        self.kafka = kafka
        self.worker = worker
        self.name = unique("bench")
        self.topic = f"{self.name}.{source.namespace}.{table}"
        self.config = {
            **source.config(self.name),
            "database.hostname": "127.0.0.1",
            "topic.prefix": self.name,
            "table.include.list": f"{source.namespace}.{table}",
            **options,
        }
        wait_until(lambda: b"partition 0" in kafka.kcat("-L", "-t", self.topic), "a new topic")

    def end_offset(self) -> int:
        return int(self.kafka.kcat("-Q", "-t", f"{self.topic}:0:-1").split()[-1])

    def take(self, count: int) -> float:
        """Runs it for that many more events, and gives their number per CPU-second."""
        goal = self.end_offset() + count
        before = cpu_seconds(self.worker.pid)
        connector = Connector(self.worker.connect_api, self.name, self.config)
        connector.call("PUT", "/resume")
        deadline = time.monotonic() + 900
        while self.end_offset() < goal:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the connector did not finish: {connector.tasks()}")
            time.sleep(0.2)
        seconds = cpu_seconds(self.worker.pid) - before
        wait_until(connector.offsets, "an offset", timeout=120)
        connector.stop()
        return count / seconds

    def digest(self) -> str:
        """Of each key, schema, old row and new row."""
        digest = hashlib.sha256()
        command = ["kcat", "-b", self.kafka.address, "-q", "-C", "-e", "-t", self.topic, "-K", " "]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            for line in reader.stdout or []:
                digest.update(line.partition(b',"source":')[0].replace(self.name.encode(), b""))
        return digest.hexdigest()


def converters(has_schemas: bool) -> dict[str, str]:
    config = {}
    for role in ["key", "value"]:
        config[f"{role}.converter"] = JSON
        config[f"{role}.converter.schemas.enable"] = str(has_schemas).lower()
    return config


def compare(
    kafka: KafkaServer,
    source: Source,
    weir: WeirServer,
    java: ConnectWorker,
    has_schemas: bool,
    count: int,
) -> list[Figure]:
    table, label = ("framed", "schemas") if has_schemas else ("bare", "no schemas")
    source.fill(table, count)
    # Debezium's first run is for its compiler.
    workers: list[WeirServer | ConnectWorker] = [java, java, weir]
    runs = [Run(kafka, worker, source, table, converters(has_schemas)) for worker in workers]
    rates = {"snapshot": [run.take(count) for run in runs]}
    source.write_backlog(table, count)
    rates["stream"] = [run.take(count) for run in runs]
    if runs[1].digest() != runs[2].digest():
        raise AssertionError(f"{source.name}, {label}: the two connectors' events differ")
    print(f"{source.name}, {label}: {rates}", flush=True)
    return [
        Figure(
            f"{source.name} {phase}, {label}, rows per CPU-second",
            ours,
            theirs,
            at_least=SPEED_TARGET,
        )
        for phase, (_, theirs, ours) in rates.items()
    ]


def measure_speed(kafka: KafkaServer, source: Source, count: int) -> list[Figure]:
    java = DebeziumWorker(kafka, {**JAVA_TUNING, "offset.flush.interval.ms": "5000"})
    java.environment["PEER_JAVA_OPTIONS"] = JAVA_OPTIONS
    with java, WeirServer(kafka.weir_settings()) as weir:
        figures = compare(kafka, source, weir, java, False, count)
        figures += compare(kafka, source, weir, java, True, count)
        ours, theirs = (memory_mb(pid, "VmHWM") for pid in (weir.pid, java.pid))
    return [
        *figures,
        Figure(f"{source.name}, peak memory, MB", ours, theirs, at_most=MEMORY_TARGET),
    ]


def measure_growth(kafka: KafkaServer, source: Source, small: int, large: int) -> Figure:
    """Only the rows are sent, to spare the broker's disk."""
    unwrap = {
        "transforms": "row",
        "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
    }
    options = {**converters(False), **unwrap, "extended.headers.enabled": "false"}
    peaks = []
    for table, count in [("large", large), ("small", small)]:
        source.fill(table, count)
        with WeirServer(kafka.weir_settings()) as weir:
            Run(kafka, weir, source, table, options).take(count)
            peaks.append(memory_mb(weir.pid, "VmHWM"))
    name = f"{source.name}, peak MB for {large:,} rows and for {small:,}"
    return Figure(name, peaks[0], peaks[1], at_most=GROWTH_TARGET)


def measure(database: str, scale: float) -> list[Figure]:
    step = 2 * TRANSACTION_ROWS
    count = max(1, int(ROWS * scale) // step) * step
    with (
        KafkaServer() as kafka,
        open_postgres() if database == "postgres" else open_mysql(kafka) as source,
    ):
        figures = measure_speed(kafka, source, count)
        return [*figures, measure_growth(kafka, source, count, max(count, int(LARGE_ROWS * scale)))]
