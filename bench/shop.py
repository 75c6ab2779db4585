"""The database, the view and the Weir on which every measure runs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any

import psycopg
from postgres_server import PostgresServer
from processes import cpu_seconds, memory_mb
from weir_server import ROOT, Client, WeirServer, parse_json, wait_until


@dataclass(frozen=True)
class Size:
    customers: int
    orders: int


SIZE = Size(customers=100_000, orders=10_000_000)
PROGRAMS = ROOT / "build/bench"
VIEW = "customer_totals"
QUERY = """
    SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
    FROM customers c JOIN orders o ON o.customer_id = c.id {where}
    GROUP BY c.id, c.name"""
LONGEST_WAIT_SECONDS = 3600
POSTGRES_SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "8GB"}

# The defaults make a random order, so that every measure inserts the same kind of row.
SCHEMA = """
    CREATE TABLE customers (id integer PRIMARY KEY, name text NOT NULL, email text NOT NULL);
    CREATE TABLE orders (
        id bigserial,
        customer_id integer NOT NULL DEFAULT 1 + floor(random() * {customers}),
        amount numeric(10, 2) NOT NULL DEFAULT 1 + random() * 499,
        status text NOT NULL DEFAULT (ARRAY['new', 'paid', 'shipped'])[1 + floor(random() * 3)],
        created_at timestamptz NOT NULL DEFAULT now() - random() * interval '365 days');
    SELECT setseed(0.5);
    INSERT INTO customers
        SELECT n, 'Customer ' || n, 'customer' || n || '@example.com'
        FROM generate_series(1, {customers}) n;
    INSERT INTO orders SELECT FROM generate_series(1, {orders});
    ALTER TABLE orders ADD PRIMARY KEY (id);
    CREATE INDEX ON orders (customer_id);
    CREATE PUBLICATION bare FOR TABLE customers, orders;"""


@dataclass
class Shop:
    postgres: PostgresServer
    name: str
    database: psycopg.Connection[tuple[Any, ...]]
    weir: WeirServer
    scale: float
    size: Size
    earlier_peak_mb: float = 0

    @property
    def url(self) -> str:
        return self.postgres.url(self.name)

    @property
    def customers(self) -> int:
        return self.scaled(self.size.customers)

    @property
    def orders(self) -> int:
        """At the start."""
        return self.scaled(self.size.orders)

    def scaled(self, count: int, at_least: int = 1) -> int:
        return max(round(count * self.scale), at_least)

    def value(self, query: str) -> Any:
        return self.database.execute(query).fetchall()[0][0]

    def script(self, text: str) -> Path:
        """A file for pgbench, which replaces the last."""
        path = self.postgres.directory / "script.sql"
        path.write_text(text)
        path.chmod(0o644)
        return path

    def write_backlog(self, transaction: str, count: int) -> None:
        self.database.execute("SET synchronous_commit = off")
        self.database.execute(
            f"DO $$ BEGIN FOR i IN 1..{count} LOOP {transaction}; COMMIT; END LOOP; END $$"
        )
        self.database.execute("RESET synchronous_commit")
        self.database.execute("CHECKPOINT")

    def place_order(self) -> Any:
        """Returns its customer's new row."""
        customer = self.value("INSERT INTO orders DEFAULT VALUES RETURNING customer_id")
        query = QUERY.format(where=f"WHERE c.id = {customer}")
        return parse_json(self.value(f"SELECT row_to_json(t)::text FROM ({query}) t"))

    def await_quiet(self) -> None:
        """Returns once Weir has finished its flushes and compactions."""
        before = -1.0
        while (spent := cpu_seconds(self.weir.pid)) > before + 0.05:
            before = spent
            time.sleep(0.5)

    def create_view(self) -> None:
        self.weir.sql(f"CREATE MATERIALIZED VIEW {VIEW} AS {QUERY.format(where='')};")
        self.catch_up()

    def catch_up(self) -> None:
        """Returns once the view reflects every commit so far."""

        def is_current() -> bool:
            response = self.weir.lookup(VIEW, consistency="strong", limit=1)
            return response.status != 503 and bool(response.checked())

        wait_until(is_current, "the view to catch up", LONGEST_WAIT_SECONDS)

    def settle(self) -> None:
        """Lets Weir's slot pass the WAL of earlier measures, which it would otherwise reread."""
        passed = f"""
            SELECT bool_and(restart_lsn >= '{self.value("SELECT pg_current_wal_lsn()")}')
            FROM pg_replication_slots WHERE database = current_database()"""
        deadline = time.monotonic() + 30
        while not self.value(passed) and time.monotonic() < deadline:
            # A slot can restart only from a list of running transactions, which this logs.
            self.database.execute("CHECKPOINT")
            self.catch_up()
            time.sleep(0.5)

    def peak_mb(self) -> float:
        """Of every Weir process so far."""
        return max(self.earlier_peak_mb, memory_mb(self.weir.pid, "VmHWM"))

    def stop_weir(self) -> None:
        self.earlier_peak_mb = self.peak_mb()
        self.weir.stop()

    @contextmanager
    def bare_slot(self) -> Iterator[None]:
        """The slot that the baselines in C read."""
        self.database.execute("SELECT pg_create_logical_replication_slot('bare', 'pgoutput')")
        yield
        self.drop_slot("bare")

    def drop_slot(self, name: str) -> None:
        idle = f"SELECT NOT active FROM pg_replication_slots WHERE slot_name = '{name}'"
        wait_until(lambda: bool(self.value(idle)), "the slot's client to leave")
        self.database.execute(f"SELECT pg_drop_replication_slot('{name}')")

    def weir_rows(self) -> list[Any]:
        self.catch_up()
        return self.weir.rows(VIEW)

    def view_equals_database(self) -> bool:
        query = f"SELECT row_to_json(t)::text FROM ({QUERY.format(where='')}) t ORDER BY id"
        return self.weir_rows() == [parse_json(row) for (row,) in self.database.execute(query)]


def shows(server: Client, row: Any) -> bool:
    """Whether Weir or its peer is up, and has that row for its customer."""
    try:
        response = server.get(f"/v1/views/{VIEW}/{row['id']}")
    except (OSError, HTTPException):
        return False
    return response.status == 200 and bool(response.json() == row)


@contextmanager
def open_shop(postgres: PostgresServer, name: str, scale: float, size: Size) -> Iterator[Shop]:
    """A filled database, and a Weir with its default settings and a connector, but no view."""
    with postgres.connect() as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with postgres.connect(name) as database, WeirServer() as weir:
        shop = Shop(postgres, name, database, weir, scale, size)
        database.execute(SCHEMA.format(customers=shop.customers, orders=shop.orders))
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
        weir.sql(
            f"CREATE SOURCE CONNECTOR {name} WITH "
            f"('connector.class' = 'postgres', 'connection.url' = '{shop.url}');"
        )
        yield shop
        weir.sql(f"DROP CONNECTOR {name} CASCADE;")
