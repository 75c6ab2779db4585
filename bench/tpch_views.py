"""How soon a one-row change reaches each TPC-H view, beside PostgreSQL refreshing it."""

from __future__ import annotations

import random
import re
import statistics
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import psycopg
import tpch
from postgres_server import PostgresServer
from processes import memory_mb, output_of
from report import Figure
from shop import LONGEST_WAIT_SECONDS, POSTGRES_SETTINGS, PROGRAMS
from weir_server import WeirServer, parse_json, wait_until

ROWS_CHANGED = 40  # Of each table, three times each.
MEMORY_LIMIT_MB = 256
UPDATES = {
    "orders": "o_totalprice = o_totalprice + 1, o_orderdate = o_orderdate + 1",
    "lineitem": "l_quantity = l_quantity + 1, l_extendedprice = l_extendedprice + 1",
}


@dataclass(frozen=True)
class Timing:
    change: float  # The median, in seconds.
    refresh: float


@dataclass
class Run:
    url: str
    database: psycopg.Connection[tuple[Any, ...]]
    weir: WeirServer
    generator: random.Random

    def await_view(self, name: str) -> None:
        def is_current() -> bool:
            response = self.weir.lookup(name, consistency="strong", limit=1)
            return response.status != 503 and bool(response.checked())

        wait_until(is_current, f"view {name}", LONGEST_WAIT_SECONDS)

    def changes_to(self, table: str) -> list[str]:
        """A random row is deleted, inserted again and updated."""
        key = tpch.PRIMARY_KEYS[table]
        order_key = key.partition(",")[0]
        (last,) = self.database.execute(f"SELECT max({order_key}) FROM {table}").fetchall()[0]
        ((identity, row),) = self.database.execute(
            f"SELECT concat_ws(',', {key}), quote_literal(t) FROM {table} t "
            f"WHERE {order_key} >= {self.generator.randrange(last)} ORDER BY {key} LIMIT 1"
        )
        return [
            f"DELETE FROM {table} WHERE ({key}) = ({identity})",
            f"INSERT INTO {table} SELECT ({row}::{table}).*",
            f"UPDATE {table} SET {UPDATES[table]} WHERE ({key}) = ({identity})",
        ]

    def time_changes(self, view: str, tables: list[str]) -> float:
        with tempfile.NamedTemporaryFile("w", prefix="weir-changes-") as file:
            for table in tables * ROWS_CHANGED:
                for statement in self.changes_to(table):
                    print(statement, "RETURNING pg_current_wal_insert_lsn()", file=file, flush=True)
            output = output_of(PROGRAMS / "changes", self.url, self.weir.api.port, view, file.name)
        return statistics.median(map(float, output.split()))

    def time_query(self, view: str, query: str, tables: list[str]) -> Timing:
        start = time.monotonic()
        self.weir.sql(f"CREATE MATERIALIZED VIEW {view} AS {query};")
        self.await_view(view)
        built = time.monotonic() - start
        change = self.time_changes(view, tables)
        found = sorted(map(str, self.weir.rows(view)))
        self.weir.sql(f"DROP MATERIALIZED VIEW {view};")

        self.database.execute(f"CREATE MATERIALIZED VIEW {view} AS {query}")
        start = time.monotonic()
        self.database.execute(f"REFRESH MATERIALIZED VIEW {view}")
        refresh = time.monotonic() - start
        rows = self.database.execute(f"SELECT row_to_json(t)::text FROM {view} t")
        if found != sorted(str(parse_json(row)) for (row,) in rows):
            raise AssertionError(f"{view} differs from PostgreSQL's answer")
        times = f"{change * 1000:.2f} ms vs {refresh * 1000:,.0f} ms"
        peak = memory_mb(self.weir.pid, "VmHWM")
        print(f"{view}: {times}, built in {built:.1f} s (peak so far {peak:.0f} MB)", flush=True)
        return Timing(change, refresh)

    def time_queries(self) -> list[Timing]:
        """One view at a time, of those that read the tables that change."""
        timings = []
        for table in tpch.PRIMARY_KEYS:
            # It keeps the table's mirror from one query to the next.
            self.weir.sql(f"CREATE MATERIALIZED VIEW n_{table} AS SELECT count(*) FROM {table};")
            self.await_view(f"n_{table}")
        for number, query in tpch.queries().items():
            if tables := [table for table in UPDATES if re.search(rf"\b{table}\b", query)]:
                timings.append(self.time_query(f"q{number}", query, tables))
        return timings


def measure_at(scale: float) -> tuple[list[Timing], float]:
    """Also returns the peak memory."""
    with (
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as postgres,
        postgres.connect() as database,
        WeirServer({"memory.limit": f"{MEMORY_LIMIT_MB}MB"}) as weir,
    ):
        tpch.load(database, scale)
        database.execute("VACUUM")
        database.execute("CHECKPOINT")
        weir.sql(
            "CREATE SOURCE CONNECTOR tpch WITH "
            f"('connector.class' = 'postgres', 'connection.url' = '{postgres.url()}');"
        )
        timings = Run(postgres.url(), database, weir, random.Random(1)).time_queries()
        return timings, memory_mb(weir.pid, "VmHWM")


def measure(scale: float) -> list[Figure]:
    figures = []
    medians = []
    for size in (scale / 10, scale):
        timings, peak_mb = measure_at(size)
        gain = statistics.median(timing.refresh / timing.change for timing in timings)
        medians.append(1000 * statistics.median(timing.change for timing in timings))
        figures += [
            Figure(f"Scale {size:g}: times sooner than a refresh", gain, at_least=1000),
            Figure(f"Scale {size:g}: peak memory, MB", peak_mb, MEMORY_LIMIT_MB, at_most=1.25),
        ]
    name = "Change to view, ms, vs with a tenth of the data"
    return [*figures, Figure(name, medians[1], medians[0], at_most=2)]
