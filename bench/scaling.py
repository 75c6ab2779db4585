"""What a record costs on 1, 2 and 4 nodes, and how fast a node with no disk gets its state back."""

from __future__ import annotations

import random
import shutil
import time

from jvm import open_jobs
from kafka_server import KafkaServer, unique
from processes import cpu_seconds
from report import RUNS, Figure, combine
from streams import settle
from weir_cluster import WeirCluster
from weir_server import WeirServer, wait_until

LINES = 500_000
WORDS_IN_A_LINE = 5
VOCABULARY = 50_000
KEYS = 3_000_000
PARTITIONS = 8
NODE_COUNTS = (1, 2, 4)
LINE_STREAM = f"""CREATE STREAM lines (text STRING)
    WITH (kafka_topic = 'lines', value_format = 'JSON', partitions = {PARTITIONS});"""
WORD_COUNT = """SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM words WITH (kafka_topic = '{0}-words') AS
        SELECT EXPLODE(SPLIT(text, ' ')) AS word FROM lines;
    CREATE TABLE counts WITH (kafka_topic = '{0}-counts') AS
        SELECT word, COUNT(*) AS n FROM words GROUP BY word;"""
KEY_STREAM = """CREATE STREAM words (word STRING KEY, unused INT)
    WITH (kafka_topic = 'words', value_format = 'JSON', partitions = 4);"""
TALLY = """SET 'auto.offset.reset' = 'earliest';
    CREATE TABLE counts AS SELECT word, COUNT(*) AS n FROM words GROUP BY word;"""


def write_lines(kafka: KafkaServer, count: int) -> None:
    generator = random.Random(1)
    for partition in range(PARTITIONS):
        lines = (
            " ".join(f"w{generator.randrange(VOCABULARY)}" for _ in range(WORDS_IN_A_LINE))
            for _ in range(count // PARTITIONS)
        )
        text = "".join(f'{{"TEXT":"{line}"}}\n' for line in lines)
        kafka.kcat("-P", "-t", "lines", "-p", str(partition), given=text.encode())


def count_words(kafka: KafkaServer, node_count: int, standbys: int, lines: int) -> list[float]:
    """The CPU-seconds of each node."""
    settings = kafka.weir_settings() | {"num.standby.replicas": str(standbys)}
    with WeirCluster(settings) as cluster:
        nodes = [cluster.add() for _ in range(node_count)]
        cluster.settle()
        nodes[0].sql(LINE_STREAM)
        before = [cpu_seconds(node.pid) for node in nodes]
        nodes[0].sql(WORD_COUNT.format(unique("count")))
        settle(nodes[0], "lines")
        cluster.settle()
        spent = [cpu_seconds(node.pid) - start for node, start in zip(nodes, before, strict=True)]
        if sum(row["N"] for row in nodes[-1].rows("counts")) != lines * WORDS_IN_A_LINE:
            raise AssertionError(f"{node_count} nodes have miscounted")
    return spent


def compare_sizes(kafka: KafkaServer, lines: int) -> list[Figure]:
    spent = {count: count_words(kafka, count, 0, lines) for count in NODE_COUNTS}
    alone = 1e6 * sum(spent[1]) / lines
    figures = []
    for count in NODE_COUNTS[1:]:
        cost = 1e6 * sum(spent[count]) / lines
        name = f"CPU microseconds for a line on {count} nodes, vs on one"
        figures.append(Figure(name, cost, alone, at_most=1.25))
        name = f"CPU-seconds of the busiest of {count} nodes, vs their mean"
        figures.append(Figure(name, max(spent[count]), sum(spent[count]) / count, at_most=1.25))
    with_copies = 1e6 * sum(count_words(kafka, NODE_COUNTS[-1], 1, lines)) / lines
    return [*figures, Figure("The same on 4 nodes with a standby of each slot", with_copies, alone)]


def measure_sizes(scale: float) -> list[Figure]:
    lines = max(1, int(LINES * scale) // PARTITIONS) * PARTITIONS
    with KafkaServer() as kafka:
        with WeirServer(kafka.weir_settings()) as creator:
            creator.sql(LINE_STREAM)
        write_lines(kafka, lines)
        return combine([compare_sizes(kafka, lines) for _ in range(RUNS)])


def restore_weir(weir: WeirServer, count: int) -> float:
    """From the start of its process, until every shard answers."""
    weir.stop()
    shutil.rmtree(weir.data_directory)
    start = time.monotonic()
    weir.start()
    wait_until(lambda: weir.lookup("counts", limit=1).status == 200, "the restore", timeout=600)
    seconds = time.monotonic() - start
    weir.lookup("counts", limit=1, consistency="strong").checked()
    if weir.views()["COUNTS"]["rows"] != count or weir.lookup("counts", "w0").json()["N"] != 1:
        raise AssertionError("the restored table differs")
    return seconds


def measure_restore(scale: float) -> list[Figure]:
    count = max(1000, int(KEYS * scale))
    keys = [f"w{n} {{}}\n" for n in range(count)]
    random.Random(1).shuffle(keys)
    with KafkaServer() as kafka, WeirServer(kafka.weir_settings()) as weir, open_jobs(
        kafka
    ) as java:
        weir.sql(KEY_STREAM)
        options = ["-P", "-K", " ", "-X", "partitioner=murmur2", "-t", "words"]
        kafka.kcat(*options, given="".join(keys).encode())
        weir.sql(TALLY)
        settle(weir, "words")
        java.run("tally", "tallies", count)
        java.restore("tally", "tallies")  # For its compiler.
        rates = [
            (count / restore_weir(weir, count), count / java.restore("tally", "tallies"))
            for _ in range(RUNS)
        ]
    name = "Restore from the changelog, keys/s, vs Kafka Streams"
    return combine([[Figure(name, ours, theirs, at_least=2)] for ours, theirs in rates])
