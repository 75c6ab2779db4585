"""Persistent queries give the same records with and without crashes."""

import os
import random
import shutil
import time

import pytest
from kafka_server import unique
from stream_tools import EVERY_UPDATE, declare, read, run, settle, write

PAIR = "CONCAT(IFNULL(a.v, '-'), IFNULL(b.v, '-')) AS v"
QUERIES = [
    """TABLE {} AS SELECT k, CAST(COUNT(*) AS STRING) AS v FROM {} a
        WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY k""",
    """TABLE {} AS SELECT k, LATEST_BY_OFFSET(v) AS v FROM {} a
        WINDOW SESSION (300 MILLISECONDS, GRACE PERIOD 1 SECOND) GROUP BY k EMIT FINAL""",
    f"""STREAM {{}} AS SELECT ROWKEY, {PAIR} FROM {{}} a
        FULL JOIN {{}} b WITHIN 200 MILLISECONDS GRACE PERIOD 1 SECOND ON a.k = b.k""",
]


def preload(weir, count):
    rng = random.Random(1)
    names = [unique(name).replace("-", "_") for name in "ab"]
    run(weir, "".join(declare("STREAM", name, partitions=3) for name in names))
    for first in range(0, count, 500):
        records = [
            (
                rng.choice(names),
                f"k{rng.randrange(50)}",
                f"v{n}",
                5000 + 10 * n - rng.randrange(1500),
            )
            for n in range(first, first + 500)
        ]
        write(weir, sorted(records, key=lambda record: record[0]), wait=False)
    return names


def start_queries(weir, sources):
    """They are paused before they have read much, so that crashes find them at work."""
    topics = [unique("out").replace("-", "_").upper() for _ in QUERIES]
    for topic, query in zip(topics, QUERIES, strict=True):
        # Made here, so that it is not compacted.
        weir.api.request("PUT", f"/v1/topics/{topic}", {"partitions": 1}).checked()
        run(weir, f"CREATE {query.format(topic, *sources)}; PAUSE ALL;", EVERY_UPDATE)
    return topics


def read_by_key(weir, topic):
    """On Kafka, keys of different shards come in any order."""
    records = read(weir, topic)
    is_sharded = "bootstrap.servers" in weir.settings
    return sorted(records, key=lambda record: record[0]) if is_sharded else records


def check_crashes(weir, count, kills, before_start=lambda: None):
    rng = random.Random(2)
    sources = preload(weir, count)
    crashed = start_queries(weir, sources)
    run(weir, "RESUME ALL;")
    for _ in range(kills):
        time.sleep(rng.random() * 0.5)
        weir.kill()
        before_start()
        weir.start()
    calm = start_queries(weir, sources)
    run(weir, "RESUME ALL;")
    settle(weir, sources[0], tries=1 + count // 50_000)
    for one, other in zip(crashed, calm, strict=True):
        records = read_by_key(weir, one)
        assert len(records) > count / 20
        assert records == read_by_key(weir, other)
    assert weir.rows(crashed[0]) == weir.rows(calm[0])


def test_a_crash_loses_and_repeats_nothing(make_weir, log_settings):
    check_crashes(make_weir(log_settings), 6000, 2)


@pytest.mark.randomised
@pytest.mark.thorough
def test_many_crashes_in_a_long_backlog(make_weir, log_settings):
    weir = make_weir({**log_settings, "memory.limit": "64MB"})
    rng = random.Random(3)

    def lose_the_disk():
        if log_settings and rng.random() < 0.2:
            shutil.rmtree(weir.data_directory)

    check_crashes(weir, 200_000 if os.environ.get("SOAK") else 20_000, 15, lose_the_disk)
