"""How fast rows reach the view: the first load, a backlog, and a single insert."""

from __future__ import annotations

import os
import statistics
import time

from processes import output_of
from report import Figure
from shop import PROGRAMS, Shop

INSERT = "INSERT INTO orders SELECT FROM generate_series(1, {})"
RANDOM_ORDERS = """id = ANY (ARRAY(
    SELECT 1 + floor(random() * {orders})::bigint FROM generate_series(1, {count})))"""


def measure_load(shop: Shop) -> list[Figure]:
    """Creates the view."""
    rows = shop.customers + shop.orders
    copies = [f"--command=COPY {table} TO STDOUT" for table in ("customers", "orders")]
    copy_seconds = []
    for _ in range(3):
        start = time.monotonic()
        shop.postgres.run("psql", "--no-psqlrc", f"--output={os.devnull}", *copies, shop.url)
        copy_seconds.append(time.monotonic() - start)
    start = time.monotonic()
    shop.create_view()
    weir = rows / (time.monotonic() - start)
    baseline = rows / statistics.median(copy_seconds)
    return [Figure("Load and backfill, rows/s, vs COPY TO", weir, baseline, at_least=0.1)]


def write_backlog(shop: Shop, transaction: str, count: int) -> None:
    shop.database.execute("SET synchronous_commit = off")
    shop.database.execute(
        f"DO $$ BEGIN FOR i IN 1..{count} LOOP {transaction}; COMMIT; END LOOP; END $$"
    )
    shop.database.execute("RESET synchronous_commit")
    shop.database.execute("CHECKPOINT")


def drain_backlog(shop: Shop, name: str, transaction: str, count: int) -> Figure:
    """Both read the same WAL, one after the other. Weir's time includes its start."""
    shop.settle()
    shop.stop_weir()
    with shop.bare_slot():
        write_backlog(shop, transaction, count)
        changes, bare_seconds = map(float, output_of(PROGRAMS / "drain", shop.url, count).split())
    start = time.monotonic()
    shop.weir.start()
    shop.catch_up()
    weir = changes / (time.monotonic() - start)
    title = f"Backlog of {name}, rows/s, vs a bare client"
    return Figure(title, weir, changes / bare_seconds, at_least=0.5)


def measure_large_transactions(shop: Shop) -> list[Figure]:
    return [drain_backlog(shop, "1,000-row inserts", INSERT.format(1000), shop.scaled(1000))]


def measure_small_transactions(shop: Shop) -> list[Figure]:
    insert = "INSERT INTO orders DEFAULT VALUES"
    return [drain_backlog(shop, "one-row inserts", insert, shop.scaled(500_000))]


def measure_mixed_transactions(shop: Shop) -> list[Figure]:
    """Each inserts 50 orders, and updates 40 and deletes 10 of the original ones."""
    updated, deleted = (RANDOM_ORDERS.format(orders=shop.orders, count=n) for n in (40, 10))
    transaction = f"""{INSERT.format(50)};
        UPDATE orders SET amount = DEFAULT, status = 'paid' WHERE {updated};
        DELETE FROM orders WHERE {deleted}"""
    return [drain_backlog(shop, "mixed changes", transaction, shop.scaled(5000))]


def median_latency_ms(shop: Shop, *weir_port: int) -> float:
    inserts = shop.scaled(1500, at_least=200)
    output = output_of(PROGRAMS / "latency", shop.url, inserts, shop.customers, *weir_port)
    return statistics.median(map(float, output.split())) * 1000


def measure_latency(shop: Shop) -> list[Figure]:
    """Each runs alone, so that neither pays for the other's decoding."""
    shop.settle()
    shop.stop_weir()
    with shop.bare_slot():
        baseline = median_latency_ms(shop)
    shop.weir.start()
    shop.catch_up()
    weir = median_latency_ms(shop, shop.weir.api.port)
    return [Figure("Insert to lookup, median ms, vs a bare client", weir, baseline, at_most=4)]
