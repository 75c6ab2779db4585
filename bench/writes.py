"""How fast rows reach the view: the first load, a backlog, and a single insert."""

from __future__ import annotations

import os
import time

from processes import output_of, percentiles_ms
from report import Figure
from shop import PROGRAMS, VIEW, Shop

INSERT = "INSERT INTO orders SELECT FROM generate_series(1, {})"
# Zipf's law: each tenfold range of customers has as many orders as the next.
SKEWED_INSERT = """INSERT INTO orders (customer_id)
    SELECT floor(power({customers}, random())) FROM generate_series(1, {count})"""
RANDOM_ORDERS = """id = ANY (ARRAY(
    SELECT 1 + floor(random() * {orders})::bigint FROM generate_series(1, {count})))"""
MIXED_CHANGES = 100
PACED_INSERTS = 10_000


def measure_load(shop: Shop) -> list[Figure]:
    """Creates the view. Dropping one that was there releases its tables."""
    shop.weir.sql(f"DROP MATERIALIZED VIEW IF EXISTS {VIEW};")
    shop.await_quiet()
    rows = shop.customers + shop.orders
    copies = [f"--command=COPY {table} TO STDOUT" for table in ("customers", "orders")]
    start = time.monotonic()
    shop.postgres.run("psql", "--no-psqlrc", f"--output={os.devnull}", *copies, shop.url)
    baseline = rows / (time.monotonic() - start)
    start = time.monotonic()
    shop.create_view()
    weir = rows / (time.monotonic() - start)
    name = "Load and backfill, rows/s, vs COPY TO"
    return [Figure(name, weir, baseline, at_least=1 / 3, is_headline=True)]


def drain_backlog(shop: Shop, name: str, transaction: str, count: int) -> list[Figure]:
    """Both read the same WAL, one after the other. Weir's time includes its start."""
    shop.settle()
    shop.stop_weir()
    with shop.bare_slot():
        shop.write_backlog(transaction, count)
        changes, bare_seconds = map(float, output_of(PROGRAMS / "drain", shop.url, count).split())
    start = time.monotonic()
    shop.weir.start()
    shop.catch_up()
    weir = changes / (time.monotonic() - start)
    title = f"Backlog of {name}, rows/s, vs a bare client"
    return [Figure(title, weir, changes / bare_seconds, at_least=0.9, is_headline=True)]


def measure_large_transactions(shop: Shop) -> list[Figure]:
    return drain_backlog(shop, "1,000-row inserts", INSERT.format(1000), shop.scaled(1000))


def measure_skewed_transactions(shop: Shop) -> list[Figure]:
    insert = SKEWED_INSERT.format(customers=shop.customers, count=1000)
    return drain_backlog(shop, "skewed inserts", insert, shop.scaled(1000))


def measure_small_transactions(shop: Shop) -> list[Figure]:
    insert = "INSERT INTO orders DEFAULT VALUES"
    return drain_backlog(shop, "one-row inserts", insert, shop.scaled(500_000))


def mixed_transaction(shop: Shop) -> str:
    """Inserts 50 orders, and updates 40 and deletes 10 of the original ones."""
    updated, deleted = (RANDOM_ORDERS.format(orders=shop.orders, count=n) for n in (40, 10))
    return f"""{INSERT.format(50)};
        UPDATE orders SET amount = DEFAULT, status = 'paid' WHERE {updated};
        DELETE FROM orders WHERE {deleted}"""


def measure_mixed_transactions(shop: Shop) -> list[Figure]:
    return drain_backlog(shop, "mixed changes", mixed_transaction(shop), shop.scaled(5000))


def latency_ms(shop: Shop, *port: int) -> dict[str, float]:
    """With no port, it is that of a bare client."""
    inserts = min(shop.scaled(PACED_INSERTS, at_least=1000), shop.customers)
    return percentiles_ms(PROGRAMS / "latency", shop.url, inserts, shop.customers, *port)


def latency_figures(
    ours: dict[str, float], theirs: dict[str, float], peer: str, at_most: float
) -> list[Figure]:
    return [
        Figure(
            f"Insert to lookup, {rank} ms, vs {peer}",
            ours[rank],
            theirs[rank],
            at_most=at_most,
            is_headline=True,
        )
        for rank in ours
    ]


def measure_latency(shop: Shop) -> list[Figure]:
    """Each runs alone, so that neither pays for the other's decoding."""
    shop.stop_weir()
    with shop.bare_slot():
        baseline = latency_ms(shop)
    shop.weir.start()
    shop.catch_up()
    shop.await_quiet()
    return latency_figures(latency_ms(shop, shop.weir.api.port), baseline, "a bare client", 2)
