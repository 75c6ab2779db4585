"""Three nodes and their broker go through seeded faults. Results and staleness are checked."""

import bisect
import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from http.client import HTTPConnection, HTTPException

import pytest
from kafka_server import KafkaServer
from test_cluster import WORD_COUNT
from test_kafka import order, shop
from test_recovery import Background
from weir_cluster import WeirCluster, address_of
from weir_server import WeirError, wait_until

SEEDS = range(2) if os.environ.get("SOAK") else [0]
# A killed broker waits this long to come back.
BROKER = {"broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500"}
JOIN = """
    SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM asks (id STRING KEY, at_ms BIGINT)
        WITH (kafka_topic = 'asks', value_format = 'JSON', timestamp = 'at_ms', partitions = 3);
    CREATE STREAM replies (id STRING KEY, at_ms BIGINT)
        WITH (kafka_topic = 'replies', value_format = 'JSON', timestamp = 'at_ms', partitions = 3);
    CREATE STREAM prompt WITH (kafka_topic = 'prompt') AS
        SELECT a.id, r.at_ms - a.at_ms AS took FROM asks a
        JOIN replies r WITHIN 5 SECONDS GRACE PERIOD 1 DAY ON a.id = r.id;"""
BOUND_MS = 4000
WATCHED = "w1"


class Inputs:
    """Writes to the topics, and knows what should come of that."""

    def __init__(self, broker, seed):
        self.broker = broker
        self.chance = random.Random(seed)
        self.words = Counter()
        self.prompt = []
        self.count = 0
        self.history = [(0, 0)]  # By each time, WATCHED had been written so often.

    def send(self, topic, lines, *options):
        text = "".join(line + "\n" for line in lines)
        self.broker.kcat(
            "-P", "-t", topic, "-X", "enable.idempotence=true", *options, given=text.encode()
        )

    def step(self):
        lines = [[f"w{self.chance.randrange(40)}" for _ in range(5)] for _ in range(50)]
        self.send("lines", [json.dumps({"text": " ".join(line)}) for line in lines])
        self.words.update(word for line in lines for word in line)
        self.history.append((time.time(), self.words[WATCHED]))
        waits = {n: self.chance.randrange(10_000) for n in range(self.count, self.count + 20)}
        self.count += len(waits)
        for topic, factor in (("asks", 0), ("replies", 1)):
            times = {n: 10**12 + 100 * n + factor * wait for n, wait in waits.items()}
            self.send(topic, [f'k{n} {{"at_ms":{at}}}' for n, at in times.items()], "-K", " ")
        self.prompt += [f'k{n} {{"TOOK":{wait}}}' for n, wait in waits.items() if wait <= 5000]
        time.sleep(0.3)

    def count_by(self, moment):
        return max(count for at, count in self.history if at <= max(moment, 0))


class Ticks:
    """Counts in the database."""

    def __init__(self, database):
        self.connection = database.connect()
        self.times = []  # By which each count had been committed.

    def write(self):
        self.connection.execute("UPDATE ticks SET n = n + 1")
        self.times.append(time.time())
        time.sleep(0.05)

    def count_by(self, moment):
        return bisect.bisect(self.times, moment)


class Reader:
    """Reads a count from any node. It must hold all that was written before its lag began."""

    def __init__(self, cluster, path, column, writer):
        self.cluster = cluster
        self.path = path
        self.column = column
        self.writer = writer
        self.answers = Counter()

    def read(self):
        node = random.choice(self.cluster.nodes)
        is_strong = random.random() < 0.2
        query = "consistency=strong&timeout_ms=500" if is_strong else f"max_lag_ms={BOUND_MS}"
        connection = HTTPConnection("127.0.0.1", node.api.port, timeout=1)
        start = time.time()
        try:
            connection.request("GET", f"/v1/views/{self.path}?{query}")
            response = connection.getresponse()
            body = response.read()
        except (OSError, HTTPException):
            return
        finally:
            connection.close()
            time.sleep(0.02)
        assert response.status in (200, 503), body
        if response.status == 200:
            lag_ms = 0 if is_strong else int(response.headers["Weir-Lag-Ms"])
            assert is_strong or lag_ms <= BOUND_MS
            least = self.writer.count_by(start - (lag_ms + 1) / 1000)
            assert json.loads(body)[self.column] >= least, (query, response.headers.items())
            self.answers[response.headers["Weir-Node"]] += 1


def kill(cluster, node, chance):
    node.kill()
    time.sleep(chance.choice([0, 8]))
    node.start()


def wipe(cluster, node, chance):
    node.kill()
    shutil.rmtree(node.data_directory)
    node.start()


def freeze(cluster, node, chance):
    node.process.send_signal(signal.SIGSTOP)
    time.sleep(chance.choice([3, 10, 10]))
    node.process.send_signal(signal.SIGCONT)


def replace(cluster, node, chance):
    cluster.add()
    node.stop()


def await_settled(cluster, slot):
    """A node that was replaced closes its ports for a moment."""

    def settled():
        try:
            return cluster.settle(slot=slot)
        except (OSError, HTTPException, WeirError):
            return None

    return wait_until(settled, "the cluster", timeout=90)


def committed(broker, topic):
    return broker.kcat("-C", "-e", "-t", topic, "-f", "%k %s\n").decode().splitlines()


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_exact_and_no_read_breaks_its_bound(database, seed):
    chance = random.Random(seed)
    with KafkaServer(BROKER) as broker, WeirCluster(broker.weir_settings()) as cluster:
        try:
            run_faults(chance, broker, cluster, database)
        finally:
            for node in cluster.nodes:
                print(address_of(node), node.log()[-8000:])


def run_faults(chance, broker, cluster, database):
    cache = shop([cluster.add() for _ in range(3)][-1], database)
    database.execute(
        "CREATE TABLE ticks (id int PRIMARY KEY, n int); INSERT INTO ticks VALUES (1, 0)"
    )
    cache.create_view("tick", "SELECT * FROM ticks")
    cache.weir.sql(WORD_COUNT.format("lines") + JOIN)
    cache.check()
    inputs, ticks = Inputs(broker, chance.random()), Ticks(database)
    inputs.step()
    assert cache.weir.lookup("counts", WATCHED, consistency="strong").status == 200
    cluster.settle()
    readers = (
        Reader(cluster, "tick/1", "n", ticks),
        Reader(cluster, f"counts/{WATCHED}", "N", inputs),
    )
    # The view's slot, that of the word which is read, and that word's standby.
    targets = [("owner", 0), ("owner", cluster.slot_of("counts", WATCHED))]
    targets += [("standby", targets[1][1])]
    assert targets[1][1] != 0
    faults = [(fault, *target) for fault in (kill, wipe, freeze, replace) for target in targets]
    faults += [None]

    with ticks.connection, Background(ticks.write), Background(readers[0].read), Background(
        readers[1].read
    ):
        for fault in chance.sample(faults, len(faults)):
            roles = await_settled(cluster, fault[2] if fault else 0)
            order(database, 200)
            if not fault:
                inputs.step()
                broker.kill()
                broker.start()
                inputs.step()
                continue
            with Background(inputs.step):
                time.sleep(chance.random())
                fault[0](cluster, roles[fault[1]][0], chance)
                time.sleep(1)
        await_settled(cluster, 0)

    assert all(len(reader.answers) >= 3 for reader in readers)
    for cache.weir in cluster.running():
        cache.check()
        assert {row["WORD"]: row["N"] for row in cache.weir.rows("counts")} == inputs.words
    words = Counter(json.loads(line)["WORD"] for line in committed(broker, "lines-words"))
    assert words == inputs.words
    counts = committed(broker, "lines-counts")
    assert len(set(counts)) == len(counts)
    assert sorted(committed(broker, "prompt")) == sorted(inputs.prompt)
