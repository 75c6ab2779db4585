"""A semantic view's requests beside PostgreSQL computing them, and what its changes cost."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg
from postgres_server import PostgresServer
from processes import cpu_seconds
from report import Figure
from shop import LONGEST_WAIT_SECONDS, POSTGRES_SETTINGS
from weir_server import WeirServer, parse_json, wait_until

ROWS = 5_000_000
CHANGES = 40_000  # In each round, 100 to a transaction.
ROUNDS = 5
TABLE = """
    CREATE TABLE {name} (
        id bigserial,
        region text NOT NULL DEFAULT 'region ' || floor(random() * 25),
        method text NOT NULL
            DEFAULT (ARRAY['card', 'cash', 'bank', 'gift'])[1 + floor(random() * 4)],
        amount numeric(10, 2) NOT NULL DEFAULT 1 + random() * 499);
    INSERT INTO {name} SELECT FROM generate_series(1, {rows});
    ALTER TABLE {name} ADD PRIMARY KEY (id);"""
INSERTS = "INSERT INTO {name} SELECT FROM generate_series(1, 100)"
UPDATES = """UPDATE {name} SET amount = amount + 1
    WHERE id = ANY (ARRAY(
        SELECT 1 + floor(random() * {rows})::bigint FROM generate_series(1, 100)))"""
METRICS = {"total": "sum(amount)", "mean": "avg(amount)", "payments": "count(*)"}
FINEST = "metrics=total,mean,payments&by=region,method"


def median_seconds(call: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@dataclass
class Run:
    database: psycopg.Connection[tuple[Any, ...]]
    weir: WeirServer
    sizes: dict[str, int]
    changes: int

    def ask(self, view: str, query: str) -> Any:
        path = f"/v1/semantic/{view}?{query}&consistency=strong"

        def answer() -> Any:
            response = self.weir.api.get(path)
            return response.status != 503 and response.checked()

        return wait_until(answer, f"an answer of {view}", LONGEST_WAIT_SECONDS)

    def define(self, name: str) -> None:
        metrics = ", ".join(f"{metric} AS {text}" for metric, text in METRICS.items())
        self.weir.sql(
            f"CREATE SEMANTIC VIEW {name} FROM {name} "
            f"DIMENSIONS (region, method) METRICS ({metrics});"
        )
        self.ask(name, FINEST)

    def time_request(self, label: str, by: str) -> Figure:
        """`by` is the dimensions, as both a URL and SQL spell them."""
        query = f"metrics={','.join(METRICS)}&by={by}"
        columns = ", ".join(f"{text} AS {metric}" for metric, text in METRICS.items())
        grouped = f"SELECT {by}, {columns} FROM large GROUP BY {by} ORDER BY {by}"
        text = f"SELECT row_to_json(t)::text FROM ({grouped}) t"
        expected = [parse_json(row) for (row,) in self.database.execute(text)]
        if self.ask("large", query)["rows"] != expected:
            raise AssertionError(f"{query} differs from PostgreSQL's answer")
        baseline = median_seconds(partial(self.database.execute, text), ROUNDS)
        weir = median_seconds(partial(self.weir.api.get, f"/v1/semantic/large?{query}"), 500)
        return Figure(
            f"{label} requests a second, vs the query", 1 / weir, 1 / baseline, at_least=100
        )

    def ask_equivalents(self, name: str) -> int:
        """Makes a hundred different requests, and returns how many queries then run."""
        spellings = itertools.product(
            range(25), ["total,mean", "MEAN,payments"], ["method", "Method,region"]
        )
        for region, metrics, by in spellings:
            self.ask(name, f"metrics={metrics}&by={by}&region=eq.region%20{region}")
        return len(self.weir.api.get(f"/v1/semantic/{name}").checked()["queries"])

    def await_quiet(self) -> None:
        """So that compacting the load is not counted as the work of a change."""
        for _ in range(60):
            before = cpu_seconds(self.weir.pid)
            time.sleep(0.5)
            if cpu_seconds(self.weir.pid) - before < 0.03:
                return

    def time_changes(self, names: list[str], statement: str) -> dict[str, float]:
        """Microseconds of Weir's CPU for each change. The tables take turns."""
        costs: dict[str, list[float]] = {name: [] for name in names}
        self.await_quiet()
        for _, name in itertools.product(range(ROUNDS), names):
            before = cpu_seconds(self.weir.pid)
            for _ in range(self.changes // 100):
                self.database.execute(statement.format(name=name, rows=self.sizes[name]))
            self.ask(name, FINEST)
            costs[name].append((cpu_seconds(self.weir.pid) - before) * 1e6 / self.changes)
        return {name: statistics.median(own) for name, own in costs.items()}

    def measure(self) -> list[Figure]:
        for name in self.sizes:
            self.define(name)
        running = self.ask_equivalents("shared")
        updates = self.time_changes(["small", "large"], UPDATES)
        inserts = self.time_changes(list(self.sizes), INSERTS)
        return [
            self.time_request("Direct", "region,method"),
            self.time_request("Rolled-up", "region"),
            Figure("Queries running after 100 equivalent requests", running, at_most=1),
            Figure(
                "CPU per insert after those, us, vs after one",
                inserts["shared"],
                inserts["small"],
                at_most=1.25,
            ),
            Figure(
                "CPU per insert, us, vs with a tenth of the history",
                inserts["large"],
                inserts["small"],
                at_most=1.25,
            ),
            Figure(
                "CPU per update of a random row, us, vs the same",
                updates["large"],
                updates["small"],
            ),
        ]


def measure(scale: float) -> list[Figure]:
    rows = max(round(ROWS * scale), 1000)
    sizes = {"large": rows, "small": rows // 10, "shared": rows // 10}
    with (
        PostgresServer({**POSTGRES_SETTINGS, "autovacuum": "off"}, fsync=True) as postgres,
        postgres.connect() as database,
        WeirServer() as weir,
    ):
        for name, size in sizes.items():
            database.execute(TABLE.format(name=name, rows=size))
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
        weir.sql(
            "CREATE SOURCE CONNECTOR shop WITH "
            f"('connector.class' = 'postgres', 'connection.url' = '{postgres.url()}');"
        )
        return Run(database, weir, sizes, max(round(CHANGES * scale), 20_000)).measure()
