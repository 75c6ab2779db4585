"""Weir beside the Java Connect worker on one broker: JSON and three transforms, both ways."""

from __future__ import annotations

import hashlib
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from connect_client import JSON, TRANSFORMS, Connector, file_sink, file_source
from kafka_server import ConnectWorker, KafkaServer, unique
from processes import cpu_seconds, memory_mb
from report import Figure
from weir_server import WeirServer, wait_until

RECORDS = 1_500_000
SPEED_TARGET = 3
MEMORY_TARGET = 0.2
# Those of Kafka's own start script.
JAVA_OPTIONS = (
    "-Xms256M -Xmx2G -server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 "
    "-XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15"
)
JAVA_TUNING = {
    "producer.batch.size": "262144",
    "producer.linger.ms": "20",
    "consumer.max.poll.records": "2000",
}
ORDER_TYPES = {
    "id": "int64",
    "customer_id": "int32",
    "status": "string",
    "amount": "double",
    "paid": "boolean",
    "email": "string",
    "placed_at": "int64",
}


def transforms(*steps: tuple[str, dict[str, str]]) -> dict[str, str]:
    config = {"transforms": ",".join(f"step{number}" for number in range(len(steps)))}
    for number, (kind, keys) in enumerate(steps):
        for key, value in {"type": TRANSFORMS + kind, **keys}.items():
            config[f"transforms.step{number}.{key}"] = value
    return config


SOURCE_TRANSFORMS = transforms(
    ("HoistField$Value", {"field": "line"}),
    ("InsertField$Value", {"static.field": "origin", "static.value": "shop"}),
    ("ReplaceField$Value", {"renames": "line:text"}),
)
SINK_TRANSFORMS = transforms(
    ("MaskField$Value", {"fields": "email"}),
    ("Cast$Value", {"spec": "customer_id:string"}),
    ("ReplaceField$Value", {"exclude": "paid", "renames": "status:state"}),
)


def orders(count: int) -> Iterator[dict[str, object]]:
    generator = random.Random(1)
    for number in range(count):
        customer = generator.randrange(100_000)
        yield {
            "id": number,
            "customer_id": customer,
            "status": generator.choice(["new", "shipped", "returned"]),
            "amount": generator.randrange(100_000) / 100,
            "paid": number % 3 == 0,
            "email": f"customer{customer}@example.com",
            "placed_at": 1_800_000_000_000 + number * 37,
        }


def write_orders(path: Path, count: int, has_schemas: bool) -> None:
    fields = [
        {"type": kind, "optional": False, "field": name} for name, kind in ORDER_TYPES.items()
    ]
    encode = json.JSONEncoder(separators=(",", ":")).encode
    schema = encode({"type": "struct", "fields": fields, "optional": False, "name": "shop.Order"})
    before, after = ('{"schema":' + schema + ',"payload":', "}") if has_schemas else ("", "")
    with path.open("w") as file:
        file.writelines(f"{before}{encode(order)}{after}\n" for order in orders(count))


@dataclass(frozen=True)
class Result:
    rate: float
    digest: str


@dataclass(frozen=True)
class Job:
    kafka: KafkaServer
    directory: Path
    count: int
    converter: dict[str, str]
    orders_topic: str

    def time(
        self, worker: WeirServer | ConnectWorker, config: dict[str, str], done: Callable[[], int]
    ) -> float:
        """Records per CPU-second, from creating the connector to its last record."""
        before = cpu_seconds(worker.pid)
        connector = Connector(worker.connect_api, unique("bench"), {**config, **self.converter})
        deadline = time.monotonic() + 600
        while done() < self.count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the connector did not finish: {connector.tasks()}")
            time.sleep(0.2)
        seconds = cpu_seconds(worker.pid) - before
        connector.call("DELETE")
        return self.count / seconds

    def run_source(self, worker: WeirServer | ConnectWorker) -> Result:
        topic = unique("lines")
        wait_until(lambda: b"partition 0" in self.kafka.kcat("-L", "-t", topic), "a new topic")
        config = {**file_source(self.directory / "plain.json", topic), **SOURCE_TRANSFORMS}

        def end_offset() -> int:
            return int(self.kafka.kcat("-Q", "-t", f"{topic}:0:-1").split()[-1])

        rate = self.time(worker, config, end_offset)
        return Result(rate, hashlib.sha256(self.kafka.kcat("-C", "-e", "-t", topic)).hexdigest())

    def run_sink(self, worker: WeirServer | ConnectWorker) -> Result:
        path = self.directory / "output.txt"
        path.write_bytes(b"")
        digest = hashlib.sha256()
        line_count = 0
        with path.open("rb") as output:

            def count_lines() -> int:
                nonlocal line_count
                while data := output.read(1 << 20):
                    digest.update(data)
                    line_count += data.count(b"\n")
                return line_count

            config = {**file_sink(path, self.orders_topic), **SINK_TRANSFORMS}
            rate = self.time(worker, config, count_lines)
        return Result(rate, digest.hexdigest())


def prepare(kafka: KafkaServer, directory: Path, count: int, has_schemas: bool) -> Job:
    path = directory / ("envelopes.json" if has_schemas else "plain.json")
    topic = unique("orders")
    write_orders(path, count, has_schemas)
    kafka.kcat("-P", "-t", topic, "-l", str(path))
    converter = {
        "value.converter": JSON,
        "value.converter.schemas.enable": str(has_schemas).lower(),
    }
    return Job(kafka, directory, count, converter, topic)


def compare(
    name: str,
    run: Callable[[WeirServer | ConnectWorker], Result],
    weir: WeirServer,
    java: ConnectWorker,
) -> Figure:
    run(java)  # For its compiler.
    theirs, ours = run(java), run(weir)
    if ours.digest != theirs.digest:
        raise AssertionError(f"{name}: the two workers' output differs")
    print(f"{name}: {ours.rate:,.0f} vs {theirs.rate:,.0f}", flush=True)
    return Figure(f"{name}, records per CPU-second", ours.rate, theirs.rate, at_least=SPEED_TARGET)


def measure(scale: float) -> list[Figure]:
    count = max(1, int(RECORDS * scale))
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as name, KafkaServer() as kafka:
        jobs = {
            "no schemas": prepare(kafka, Path(name), count, has_schemas=False),
            "schemas": prepare(kafka, Path(name), count, has_schemas=True),
        }
        java = ConnectWorker(kafka, JAVA_TUNING)
        java.environment["PEER_JAVA_OPTIONS"] = JAVA_OPTIONS
        with java, WeirServer({**kafka.weir_settings(), "allowed.paths": name}) as weir:
            figures = [
                compare(f"{kind}, {label}", partial(run, job), weir, java)
                for label, job in jobs.items()
                for kind, run in [("Source", Job.run_source), ("Sink", Job.run_sink)]
            ]
            peaks = [memory_mb(pid, "VmHWM") for pid in (weir.pid, java.pid)]
    return [
        *figures,
        Figure("Peak memory as a worker, MB", peaks[0], peaks[1], at_most=MEMORY_TARGET),
    ]
