"""The stack that Weir replaces: Debezium on Connect, Kafka, and a Kafka Streams application."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from connect_client import JSON, STRING, TRANSFORMS, Connector
from jvm import java_command
from kafka_server import DebeziumWorker, KafkaServer
from postgres_server import free_port
from processes import cpu_seconds, memory_mb
from shop import LONGEST_WAIT_SECONDS, VIEW, Shop, shows
from weir_server import Client, parse_json, wait_until

from connect import JAVA_OPTIONS, JAVA_TUNING

BROKER_OPTIONS = f"{JAVA_OPTIONS} -Xms1G -Xmx1G"  # The heap of Kafka's start script.
WORKER_SETTINGS = {
    **JAVA_TUNING,
    "producer.compression.type": "lz4",
    "offset.flush.interval.ms": "5000",
    # By default, a worker that comes back waits five minutes for its tasks.
    "scheduled.rebalance.max.delay.ms": "0",
}
CONNECTOR = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "database.hostname": "127.0.0.1",
    "database.user": "postgres",
    "plugin.name": "pgoutput",
    "publication.name": "bare",
    "topic.prefix": "shop",
    "table.include.list": "public.customers,public.orders",
    "decimal.handling.mode": "string",
    "extended.headers.enabled": "false",
    "max.batch.size": "8192",
    "max.queue.size": "32768",
    "poll.interval.ms": "10",
    "key.converter": STRING,
    "value.converter": JSON,
    "value.converter.schemas.enable": "false",
    "transforms": "row,key",
    "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.key.type": f"{TRANSFORMS}ExtractField$Key",
    "transforms.key.field": "id",
    "transforms.key.predicate": "table",
    "predicates": "table",
    "predicates.table.type": f"{TRANSFORMS}predicates.TopicNameMatches",
    "predicates.table.pattern": "shop.public.*",
}
SLOT = "debezium"
THROUGHPUT_COMMIT_MS = 5000
LATENCY_COMMIT_MS = 100


class Stack:
    def __init__(self, shop: Shop, kafka: KafkaServer, worker: DebeziumWorker) -> None:
        self.shop = shop
        self.kafka = kafka
        self.worker = worker
        self.api = Client(free_port())
        self.commit_ms = THROUGHPUT_COMMIT_MS
        self.application: subprocess.Popen[bytes] | None = None
        for table in ["customers", "orders"]:
            self.create_topic(f"shop.public.{table}")
        database = {"database.port": str(shop.postgres.port), "database.dbname": shop.name}
        self.connector = Connector(worker.connect_api, "shop", CONNECTOR | database)

    def create_topic(self, name: str) -> None:
        wait_until(lambda: b"partition 0" in self.kafka.kcat("-L", "-t", name), "a new topic")

    @property
    def pids(self) -> list[int]:
        assert self.application
        return [self.kafka.pid, self.worker.pid, self.application.pid]

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(pid) for pid in self.pids)

    def peak_mb(self) -> float:
        return sum(memory_mb(pid, "VmHWM") for pid in self.pids)

    def start_application(self) -> None:
        arguments = [self.kafka.address, self.kafka.directory / "streams", self.api.port]
        self.application = subprocess.Popen(java_command("Totals", *arguments, self.commit_ms))

    def favour_latency(self) -> None:
        self.stop_application()
        self.commit_ms = LATENCY_COMMIT_MS
        self.start_application()
        self.catch_up()

    def stop_application(self) -> None:
        if self.application:
            self.application.terminate()
            self.application.wait()
            self.application = None

    def stop(self) -> None:
        self.stop_application()
        self.worker.stop()
        self.kafka.stop()

    def start(self) -> None:
        """All three at once."""
        self.start_application()
        with ThreadPoolExecutor() as pool:
            for started in [pool.submit(peer.start) for peer in (self.kafka, self.worker)]:
                started.result()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Afterwards it reads what was written meanwhile. A paused task would fill its queue."""
        self.connector.stop()
        yield
        self.connector.call("PUT", "/resume")

    def catch_up(self) -> None:
        """Returns once a new order shows. One partition keeps the orders in their order."""
        self.await_row(self.shop.place_order())

    def await_row(self, expected: Any) -> None:
        def has_row() -> bool:
            if not self.application or self.application.poll() is not None:
                raise RuntimeError("the Kafka Streams application has exited")
            return shows(self.api, expected)

        wait_until(has_row, "the JVM stack", LONGEST_WAIT_SECONDS * self.shop.scale + 60)

    def rows(self) -> list[Any]:
        lines = self.api.get(f"/v1/views/{VIEW}/").body.splitlines()
        return sorted(map(parse_json, lines), key=itemgetter("id"))


@contextmanager
def open_stack(shop: Shop) -> Iterator[Stack]:
    """Once it has loaded the tables, which also warms it up."""
    kafka = KafkaServer()
    kafka.environment["PEER_JAVA_OPTIONS"] = BROKER_OPTIONS
    worker = DebeziumWorker(kafka, WORKER_SETTINGS)
    worker.environment["PEER_JAVA_OPTIONS"] = JAVA_OPTIONS
    with kafka, worker:
        stack = Stack(shop, kafka, worker)
        stack.start_application()
        try:
            wait_until(stack.connector.offsets, "Debezium's snapshot to begin", timeout=120)
            stack.catch_up()
            yield stack
        finally:
            stack.stop_application()
    shop.drop_slot(SLOT)
