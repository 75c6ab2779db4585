"""Stream queries beside Kafka Streams on one broker, and what pull and push queries cost."""

from __future__ import annotations

import json
import random
import resource
import socket
import time
from contextlib import ExitStack
from pathlib import Path

from jvm import open_jobs
from kafka_server import KafkaServer, unique
from processes import cpu_seconds, memory_mb
from reads import requests_made
from report import Figure
from weir_server import WeirServer

PINGS = 3_000_000
PROFILES = 10_000
PARTITIONS = 4
PUSH_QUERIES = 1000
SPEED_TARGET = 3
SOURCES = """
    CREATE STREAM pings (id STRING KEY, latitude DOUBLE, longitude DOUBLE, at_ms BIGINT)
        WITH (kafka_topic = 'pings', value_format = 'JSON', partitions = {0});
    CREATE STREAM timed (id STRING KEY, latitude DOUBLE, longitude DOUBLE, at_ms BIGINT)
        WITH (kafka_topic = 'pings', value_format = 'JSON', timestamp = 'at_ms');
    CREATE TABLE profiles (id STRING PRIMARY KEY, name STRING)
        WITH (kafka_topic = 'profiles', value_format = 'JSON', partitions = {0});"""
QUERIES = {
    "filter": ("STREAM", "SELECT * FROM pings WHERE latitude > 37.41"),
    "count": (
        "TABLE",
        """SELECT id, COUNT(*) AS pings FROM timed WINDOW TUMBLING (SIZE 1 HOUR)
        WHERE GEO_DISTANCE(latitude, longitude, 37.4133, -122.1162) <= 5 GROUP BY id""",
    ),
    "join": (
        "STREAM",
        "SELECT s.id, latitude, longitude, name FROM pings s JOIN profiles p ON s.id = p.id",
    ),
}


def fill(kafka: KafkaServer, count: int) -> None:
    """A ping comes every 5 ms. The profiles are written first, so that a join finds them."""
    generator = random.Random(1)
    profiles = "".join(f'p{n} {{"NAME":"Driver {n}"}}\n' for n in range(PROFILES))
    options = ["-P", "-K", " ", "-X", "partitioner=murmur2", "-t"]
    kafka.kcat(*options, "profiles", given=profiles.encode())
    for first in range(0, count, 500_000):
        lines = (
            f"p{generator.randrange(PROFILES)} "
            f'{{"LATITUDE":{generator.randrange(373600, 374600) / 1e4}'
            f',"LONGITUDE":{generator.randrange(-1221800, -1220500) / 1e4}'
            f',"AT_MS":{1_800_000_000_000 + 5 * n}}}\n'
            for n in range(first, min(count, first + 500_000))
        )
        kafka.kcat(*options, "pings", given="".join(lines).encode())


def records_of(kafka: KafkaServer, topic: str) -> list[tuple[bytes, bytes]]:
    records = kafka.kcat("-C", "-e", "-t", topic, "-f", "%k<=>%s<end>").split(b"<end>")[:-1]
    if not records:
        raise AssertionError(f"topic {topic} is empty")
    return [record.partition(b"<=>")[::2] for record in records]


def result_of(kafka: KafkaServer, job: str, topic: str) -> object:
    """A table's last value for each key, and a stream's records in any order."""
    records = records_of(kafka, topic)
    return sorted(records) if QUERIES[job][0] == "STREAM" else dict(records)


def settle(weir: WeirServer, topic: str = "pings") -> None:
    path = f"/v1/topics/{topic}/records?wait=true"
    while (response := weir.api.post(path, {"records": []})).status == 503:
        pass
    response.checked()


def run_weir(weir: WeirServer, job: str, topic: str, count: int) -> float:
    kind, query = QUERIES[job]
    before = cpu_seconds(weir.pid)
    weir.sql(f"""SET 'auto.offset.reset' = 'earliest';
        CREATE {kind} result WITH (kafka_topic = '{topic}') AS {query};""")
    settle(weir)
    seconds = cpu_seconds(weir.pid) - before
    weir.sql(f"DROP {kind} result;")
    return count / seconds


def compare(kafka: KafkaServer, weir: WeirServer, count: int) -> list[Figure]:
    figures = []
    with open_jobs(kafka) as java:
        for job in QUERIES:
            # Java's first run is for its compiler.
            topics = [unique(job) for _ in range(3)]
            for topic in topics[:2]:
                weir.api.request("PUT", f"/v1/topics/{topic}", {"partitions": PARTITIONS}).checked()
            theirs = [count / java.run(job, topic, count) for topic in topics[:2]][-1]
            ours = run_weir(weir, job, topics[2], count)
            if result_of(kafka, job, topics[1]) != result_of(kafka, job, topics[2]):
                raise AssertionError(f"{job}: the results differ")
            print(f"{job}: {ours:,.0f} vs {theirs:,.0f}", flush=True)
            name = f"Stream {job}, records per CPU-second"
            figures.append(Figure(name, ours, theirs, at_least=SPEED_TARGET))
        ours, theirs = (memory_mb(pid, "VmHWM") for pid in (weir.pid, java.pid))
    return [*figures, Figure("Peak memory, MB", ours, theirs)]


def read_cost(weir: WeirServer, way: str, seconds: int) -> float:
    """Microseconds of server CPU."""
    script = Path(__file__).with_name("pulls.lua")
    requests_made(script, weir.api.url, seconds, PROFILES, way)
    before = cpu_seconds(weir.pid)
    requests = requests_made(script, weir.api.url, seconds, PROFILES, way)
    return 1e6 * (cpu_seconds(weir.pid) - before) / requests


def measure_pulls(weir: WeirServer, seconds: int) -> Figure:
    weir.sql("CREATE TABLE named AS SELECT * FROM profiles;")
    settle(weir)
    pull, lookup = (read_cost(weir, way, seconds) for way in ["pull", "lookup"])
    weir.sql("DROP TABLE named;")
    return Figure("Pull query by key, CPU microseconds, vs a lookup", pull, lookup, at_most=2)


def idle_percent(weir: WeirServer, seconds: int) -> float:
    time.sleep(2)
    before = cpu_seconds(weir.pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(weir.pid) - before) / seconds


def measure_pushes(weir: WeirServer, seconds: int) -> list[Figure]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    figures = [Figure("Idle with no push query, % of a core", idle_percent(weir, seconds))]
    with ExitStack() as clients:
        for number in range(PUSH_QUERIES):
            body = json.dumps({"sql": f"SELECT * FROM pings WHERE id = 'p{number}' EMIT CHANGES;"})
            head = f"POST /query-stream HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}"
            client = clients.enter_context(socket.create_connection(("127.0.0.1", weir.api.port)))
            client.sendall(f"{head}\r\n\r\n{body}".encode())
            if not client.recv(4096).startswith(b"HTTP/1.1 200"):
                raise RuntimeError("a push query was refused")
        name = f"Idle with {PUSH_QUERIES:,} push queries, % of a core"
        figures.append(Figure(name, idle_percent(weir, seconds), at_most=1))
    return figures


def measure(scale: float) -> list[Figure]:
    count = max(1000, int(PINGS * scale))
    seconds = max(2, int(10 * scale))
    with KafkaServer() as kafka, WeirServer(kafka.weir_settings()) as weir:
        weir.sql(SOURCES.format(PARTITIONS))
        fill(kafka, count)
        figures = compare(kafka, weir, count)
        return [*figures, measure_pulls(weir, seconds), *measure_pushes(weir, seconds)]
