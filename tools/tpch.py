"""TPC-H's tables and queries, taken from DuckDB's extension, which the Makefile installs.

load(connection, scale=0.01)
for number, query in queries().items(): ...
"""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import psycopg

PACKAGES = Path(__file__).resolve().parent.parent / "build" / "tpch"

PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
# On the foreign keys and the dates, as the benchmark's rules allow.
INDEXES = [
    "nation (n_regionkey)",
    "supplier (s_nationkey)",
    "customer (c_nationkey)",
    "partsupp (ps_suppkey)",
    "orders (o_custkey)",
    "orders (o_orderdate)",
    "lineitem (l_partkey, l_suppkey)",
    "lineitem (l_suppkey)",
    "lineitem (l_shipdate)",
]


def _generator() -> Any:
    """A DuckDB in memory, with the extension loaded from its package and not from the network."""
    extension = next(PACKAGES.glob("duckdb_extension_tpch/**/tpch.duckdb_extension"), None)
    if not extension:
        raise RuntimeError("DuckDB's TPC-H extension is not installed: run make build/tpch/duckdb")
    if str(PACKAGES) not in sys.path:
        sys.path.append(str(PACKAGES))
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    duck = importlib.import_module("duckdb").connect(config=settings)
    duck.load_extension(str(extension))
    return duck


def queries() -> dict[int, str]:
    """The 22 queries by number, without their final semicolons."""
    with _generator() as duck:
        rows = duck.execute("SELECT query_nr, query FROM tpch_queries()").fetchall()
    return {number: text.strip().removesuffix(";") for number, text in rows}


def load(connection: psycopg.Connection[Any], scale: float) -> None:
    """Creates and fills the tables, with their primary keys, indexes and statistics."""
    with _generator() as duck, tempfile.TemporaryDirectory(prefix="weir-tpch-") as directory:
        duck.execute(f"CALL dbgen(sf = {float(scale)})")
        for table, key in PRIMARY_KEYS.items():
            described = duck.execute(f"DESCRIBE {table}").fetchall()
            columns = ", ".join(f"{name} {kind} NOT NULL" for name, kind, *_ in described)
            connection.execute(f"CREATE TABLE {table} ({columns})")
            path = Path(directory) / "rows.csv"
            duck.table(table).write_csv(str(path), header=False)
            with (
                path.open("rb") as rows,
                connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy,
            ):
                while block := rows.read(1 << 20):
                    copy.write(block)
            connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
    for index in INDEXES:
        connection.execute(f"CREATE INDEX ON {index}")
    connection.execute(f"ANALYZE {', '.join(PRIMARY_KEYS)}")
