"""How soon a cluster reads and works again, after a key's owner is killed or stopped."""

from __future__ import annotations

import threading
import time

from kafka_server import KafkaServer
from report import Figure
from weir_cluster import WeirCluster
from weir_server import WeirServer, wait_until

KEYS = 100_000
STATEMENTS = """
    SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM words (word STRING KEY, n INT)
        WITH (kafka_topic = 'words', value_format = 'JSON', partitions = 4);
    CREATE TABLE counts AS SELECT word, COUNT(*) AS n FROM words GROUP BY word;"""


def count_on(node: WeirServer) -> int | None:
    response = node.lookup("counts", "w0")
    return int(response.json()["N"]) if response.status == 200 else None


def measure_kill(kafka: KafkaServer, cluster: WeirCluster) -> list[Figure]:
    roles = cluster.settle(slot=cluster.slot_of("counts", "w0"))
    reader = roles["spare"][0]
    start = time.monotonic()
    roles["owner"][0].kill()
    wait_until(lambda: count_on(reader), "a read")
    read_seconds = time.monotonic() - start
    kafka.kcat("-P", "-K", " ", "-t", "words", given=b"w0 {}\n")
    wait_until(lambda: count_on(reader) == 2, "the new record's count", timeout=120)
    return [
        Figure("SIGKILL of the owner to a read, s", read_seconds, at_most=1),
        Figure("SIGKILL of the owner to a new result, s", time.monotonic() - start, at_most=10),
    ]


def measure_stop(cluster: WeirCluster) -> Figure:
    roles = cluster.settle(slot=cluster.slot_of("counts", "w0"))
    stopping = threading.Thread(target=roles["owner"][0].stop)
    end = time.monotonic() + 5
    failures = 0
    stopping.start()
    while time.monotonic() < end:
        failures += count_on(roles["spare"][0]) is None
    stopping.join()
    return Figure("Reads that fail around a clean stop", failures, at_most=0)


def measure(scale: float) -> list[Figure]:
    records = "".join(f"w{n} {{}}\n" for n in range(max(1, int(KEYS * scale))))
    with KafkaServer() as kafka, WeirCluster(kafka.weir_settings()) as cluster:
        first, *_ = (cluster.add() for _ in range(3))
        first.sql(STATEMENTS)
        kafka.kcat("-P", "-K", " ", "-t", "words", given=records.encode())
        first.lookup("counts", "w0", consistency="strong").checked()
        figures = measure_kill(kafka, cluster)
        cluster.add()
        return [*figures, measure_stop(cluster)]
