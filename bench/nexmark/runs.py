"""Runs Nexmark: stream queries beside Kafka Streams, and views that must equal PostgreSQL's."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from statistics import geometric_mean
from typing import Any

import psycopg
from jvm import Jobs, open_jobs
from kafka_server import KafkaServer, unique
from postgres_server import PostgresServer
from processes import cpu_seconds
from report import RUNS, Figure, combine
from streams import records_of, settle
from weir_server import WeirServer, parse_json

from nexmark.events import COLUMNS, COMMON_COLUMNS, generate
from nexmark.queries import STREAM_QUERIES, VIEW_QUERIES, StreamQuery

EVENTS = 1_000_000
STRETCH = 5  # Or starting a job would weigh on the queries that read no bids.
VIEW_EVENTS = 50_000
PARTITIONS = 4


def declare_streams(weir: WeirServer) -> None:
    for topic, columns in COLUMNS.items():
        weir.sql(f"""CREATE STREAM {topic} ({columns}, {COMMON_COLUMNS}) WITH (
            kafka_topic = '{topic}', value_format = 'JSON', timestamp = 'at_ms',
            partitions = {PARTITIONS});""")


def fill(kafka: KafkaServer, count: int, stretch: int = 1) -> Counter[str]:
    lines = defaultdict(list)
    for topic, event in generate(count, stretch):
        lines[topic].append(f"{event['ID']} {json.dumps(event, separators=(',', ':'))}\n")
    for topic, records in lines.items():
        kafka.kcat("-P", "-K", " ", "-t", topic, given="".join(records).encode())
    return Counter({topic: len(records) for topic, records in lines.items()})


def run_weir(weir: WeirServer, query: StreamQuery, output: str) -> float:
    """Returns the CPU-seconds. A step with no query reads the topic of the step before."""
    between = f"{output}-between"
    before = cpu_seconds(weir.pid)
    for kind, name, definition in query.steps:
        options = f"WITH (kafka_topic = '{output if name == 'result' else between}'"
        if definition.startswith("AS "):
            rest = f"{options}) {definition}"
        else:
            rest = f"{definition} {options}, value_format = 'JSON')"
        weir.sql(f"SET 'auto.offset.reset' = 'earliest'; CREATE {kind} {name} {rest};")
    for topic in query.inputs + [between] * (len(query.steps) > 1):
        settle(weir, topic)
    seconds = cpu_seconds(weir.pid) - before
    for kind, name, _ in reversed(query.steps):
        weir.sql(f"DROP {kind} {name};")
    return seconds


def result_of(kafka: KafkaServer, query: StreamQuery, topic: str) -> object:
    """A table's last value for each key, and a stream's values in any order."""
    records = records_of(kafka, topic)
    if query.steps[-1][0] == "TABLE":
        return dict(records)
    return sorted(value for _, value in records)


def compare(
    kafka: KafkaServer, weir: WeirServer, java: Jobs, name: str, sizes: Counter[str]
) -> Figure:
    query = STREAM_QUERIES[name]
    count = sum(sizes[topic] for topic in query.inputs)
    ours, theirs = unique(name), unique(name)
    weir.api.request("PUT", f"/v1/topics/{theirs}", {"partitions": PARTITIONS}).checked()
    their_rate = count / java.run(name, theirs, count)
    our_rate = count / run_weir(weir, query, ours)
    if result_of(kafka, query, ours) != result_of(kafka, query, theirs):
        raise AssertionError(f"{name}: the results differ")
    print(f"{name}: {our_rate:,.0f} vs {their_rate:,.0f}", flush=True)
    return Figure(f"Nexmark {name}, events per CPU-second", our_rate, their_rate, at_least=1)


def with_mean(figures: list[Figure]) -> list[Figure]:
    ours = geometric_mean(figure.weir for figure in figures)
    theirs = geometric_mean(figure.baseline or 0 for figure in figures)
    name = "Nexmark, events per CPU-second, vs Kafka Streams"
    return [*figures, Figure(name, ours, theirs, at_least=4, is_headline=True)]


def measure_streams(scale: float) -> list[Figure]:
    with (
        KafkaServer() as kafka,
        WeirServer(kafka.weir_settings()) as weir,
        open_jobs(kafka) as java,
    ):
        declare_streams(weir)
        sizes = fill(kafka, max(20_000, int(EVENTS * scale)), STRETCH)
        # The first round is for Java's compiler.
        rounds = [
            with_mean([compare(kafka, weir, java, name, sizes) for name in STREAM_QUERIES])
            for _ in range(1 + RUNS)
        ]
    return combine(rounds[1:])


def copy_events(database: psycopg.Connection[Any], count: int) -> None:
    for table, columns in COLUMNS.items():
        database.execute(f"CREATE TABLE {table} ({columns}, {COMMON_COLUMNS})")
        with database.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for topic, event in generate(count):
                if topic == table:
                    copy.write_row(list(event.values()))
    database.execute("ANALYZE")


def run_view(weir: WeirServer, database: psycopg.Connection[Any], name: str, count: int) -> Figure:
    query, key = VIEW_QUERIES[name]
    before = cpu_seconds(weir.pid)
    weir.sql(f"CREATE MATERIALIZED VIEW {name} AS {query} PRIMARY KEY ({key});")
    weir.rows(name, timeout_ms=100_000, limit=1, **{key.partition(",")[0]: "eq.0"})
    seconds = cpu_seconds(weir.pid) - before
    expected = database.execute(f"SELECT row_to_json(t)::text FROM ({query}) t ORDER BY {key}")
    if weir.rows(name) != [parse_json(row) for (row,) in expected]:
        raise AssertionError(f"{name} differs from PostgreSQL's answer")
    weir.sql(f"DROP MATERIALIZED VIEW {name};")
    return Figure(f"Nexmark {name} as a view, events per CPU-second", count / seconds)


def measure_views(scale: float) -> list[Figure]:
    count = max(20_000, int(VIEW_EVENTS * scale))
    with (
        KafkaServer() as kafka,
        WeirServer(kafka.weir_settings()) as weir,
        PostgresServer() as postgres,
        postgres.connect() as database,
    ):
        declare_streams(weir)
        fill(kafka, count)
        copy_events(database, count)
        return combine(
            [[run_view(weir, database, name, count) for name in VIEW_QUERIES] for _ in range(RUNS)]
        )
