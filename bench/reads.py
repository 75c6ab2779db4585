"""What a lookup costs beside PostgreSQL and Redis, and how long it takes while changes arrive."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from postgres_server import binary_directory
from processes import cpu_seconds, output_of, percentiles_ms, running
from redis_server import Redis, open_redis
from report import RUNS, Figure, combine
from shop import PROGRAMS, QUERY, Shop
from writes import INSERT, measure_large_transactions

CONNECTIONS = 32
SECONDS = 5
TRANSACTION_ROWS = 100


def requests_made(script: Path, url: str, seconds: int, *arguments: object) -> int:
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", script]
    output = output_of("wrk", *options, url, "--", *arguments)
    requests, failures = map(int, output.splitlines()[-1].split())
    if failures:
        raise RuntimeError(f"{failures} of {requests} lookups failed:\n{output}")
    return requests


def run_wrk(shop: Shop, seconds: int, spread: str = "uniform") -> int:
    script = Path(__file__).with_name("lookups.lua")
    return requests_made(script, shop.weir.api.url, seconds, shop.customers, spread)


def run_pgbench(shop: Shop, seconds: int) -> int:
    query = QUERY.format(where="WHERE c.id = :id")
    script = shop.script(f"\\set id random(1, {shop.customers})\n{query};\n")
    options = ["-n", "-Mprepared", f"-c{CONNECTIONS}", f"-T{seconds}", f"-f{script}"]
    output = shop.postgres.run("pgbench", *options, shop.url)
    time.sleep(0.5)  # So that no backend ends, and moves its time to its parent, during the count.
    return int(output.partition("actually processed:")[2].split()[0])


def run_redis_benchmark(redis: Redis, shop: Shop, seconds: int) -> int:
    requests = 80_000 * seconds
    options = ["-p", redis.port, "-c", CONNECTIONS, "-n", requests, "-r", shop.customers]
    output_of("redis-benchmark", *options, "-q", "GET", "__rand_int__")
    return requests


def fill_redis(redis: Redis, shop: Shop) -> None:
    """With the view's rows, under the keys that redis-benchmark makes."""
    rows = [json.dumps(row, default=float, separators=(",", ":")) for row in shop.weir_rows()]
    redis.fill({f"{number:012}": row for number, row in enumerate(rows)})


def per_cpu_second(shop: Shop, pid: int, run: Callable[[Shop, int], int]) -> float:
    before = cpu_seconds(pid)
    requests = run(shop, shop.scaled(SECONDS, at_least=2))
    return requests / (cpu_seconds(pid) - before)


def warm_up(shop: Shop) -> None:
    shop.await_quiet()
    run_wrk(shop, shop.scaled(max(SECONDS, shop.customers // 25_000), at_least=2))


def compare_lookups(shop: Shop, redis: Redis) -> list[Figure]:
    postmaster = int((shop.postgres.data_directory / "postmaster.pid").read_text().split()[0])
    query = per_cpu_second(shop, postmaster, run_pgbench)
    get = per_cpu_second(shop, redis.pid, partial(run_redis_benchmark, redis))
    weir = per_cpu_second(shop, shop.weir.pid, run_wrk)
    skewed = per_cpu_second(shop, shop.weir.pid, partial(run_wrk, spread="skewed"))
    name = f"Lookups per CPU-second, {shop.customers:,} keys"
    return [
        Figure(f"{name}, vs Redis GET", weir, get, at_least=0.6, is_headline=True),
        Figure(f"{name}, vs the query", weir, query, at_least=20, is_headline=True),
        Figure(f"{name}, skewed, vs uniform", skewed, weir),
    ]


@contextmanager
def covering_index(shop: Shop) -> Iterator[None]:
    """The query then reads no row of orders. It does not stay, since it makes updates dearer."""
    shop.database.execute("CREATE INDEX covering ON orders (customer_id) INCLUDE (amount)")
    shop.database.execute("VACUUM ANALYZE orders")
    yield
    shop.database.execute("DROP INDEX covering")


def measure_lookups(shop: Shop) -> list[Figure]:
    with open_redis() as redis, covering_index(shop):
        fill_redis(redis, shop)
        warm_up(shop)
        run_pgbench(shop, shop.scaled(SECONDS, at_least=2))
        return combine([compare_lookups(shop, redis) for _ in range(RUNS)])


def slowest_lookups_ms(shop: Shop) -> float:
    seconds = shop.scaled(SECONDS, at_least=2)
    return percentiles_ms(PROGRAMS / "lookups", shop.weir.api.port, seconds, shop.customers)["p99"]


def compare_under_changes(shop: Shop, rows_a_second: float) -> list[Figure]:
    shop.catch_up()
    shop.await_quiet()
    quiet = slowest_lookups_ms(shop)
    script = shop.script(INSERT.format(TRANSACTION_ROWS))
    options = ["-n", "-c2", f"-R{rows_a_second / TRANSACTION_ROWS}", "-T600", f"-f{script}"]
    newest = "SELECT last_value FROM orders_id_seq"
    with running(binary_directory() / "pgbench", *options, shop.url):
        time.sleep(1)
        start, first = time.monotonic(), shop.value(newest)
        busy = slowest_lookups_ms(shop)
        reached = (shop.value(newest) - first) / (time.monotonic() - start)
    name = "Lookup p99 ms at half the top rate of changes, vs none"
    return [
        Figure(name, busy, quiet, at_most=2, is_headline=True),
        Figure(
            "Inserts a second meanwhile, vs those offered", reached, rows_a_second, at_least=0.8
        ),
    ]


def measure_under_changes(shop: Shop) -> list[Figure]:
    [top] = measure_large_transactions(shop)
    warm_up(shop)
    return combine([compare_under_changes(shop, top.weir / 2) for _ in range(RUNS)])
