"""Whether a change or a lookup costs more with more data, more views or less memory."""

from __future__ import annotations

from collections.abc import Callable

import reads
import writes
from postgres_server import PostgresServer
from processes import cpu_seconds, memory_mb, size_mb
from report import RUNS, Figure, combine, summary
from shop import POSTGRES_SETTINGS, Shop, Size, open_shop

NARROW = Size(customers=100_000, orders=2_400_000)
WIDE = Size(customers=1_000_000, orders=24_000_000)  # Compressed, ten times the small limit.
BESIDE_VIEWS = Size(customers=100_000, orders=1_000_000)
TRANSACTIONS = 3000
OTHER_VIEWS = 99
SMALL_LIMIT_MB = 64
# A customer with no order has no row in the view. The changes delete only original orders.
LASTING_ORDERS = """INSERT INTO orders (customer_id) SELECT c.id FROM customers c
    LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id HAVING count(o.id) < 4"""
Cost = Callable[[Shop], float]


def change_cost(shop: Shop) -> float:
    """Microseconds of CPU in a backlog of mixed changes, with the compactions that follow."""
    count = shop.scaled(TRANSACTIONS)
    shop.settle()
    shop.stop_weir()
    shop.write_backlog(writes.mixed_transaction(shop), count)
    shop.weir.start()
    shop.catch_up()
    shop.await_quiet()
    return 1e6 * cpu_seconds(shop.weir.pid) / (count * writes.MIXED_CHANGES)


def lookup_cost(shop: Shop) -> float:
    return 1e6 / reads.per_cpu_second(shop, shop.weir.pid, reads.run_wrk)


def paced_change_cost(shop: Shop) -> float:
    """Of one-row transactions that come one at a time."""
    count = shop.scaled(4000, at_least=1000)
    script = shop.script("INSERT INTO orders DEFAULT VALUES")
    before = cpu_seconds(shop.weir.pid)
    shop.postgres.run("pgbench", "-n", "-R1000", f"-t{count}", f"-f{script}", shop.url)
    return 1e6 * (cpu_seconds(shop.weir.pid) - before) / count


def compare(name: str, cost: Cost, shop: Shop, baseline: Shop, at_most: float) -> list[Figure]:
    return combine(
        [
            [Figure(name, cost(shop), cost(baseline), at_most=at_most, is_headline=True)]
            for _ in range(RUNS)
        ]
    )


def compare_sizes(wide: Shop, narrow: Shop) -> list[Figure]:
    reads.warm_up(narrow)
    figures = compare("CPU µs a lookup, ten times the data", lookup_cost, wide, narrow, 1.5)
    return figures + compare("CPU µs a change, ten times the data", change_cost, wide, narrow, 1.5)


def costs_with(shop: Shop, limit: dict[str, str]) -> tuple[float, float]:
    """Of a change and of a lookup, in a new process."""
    shop.weir.settings.pop("memory.limit", None)
    shop.weir.settings |= limit
    change = change_cost(shop)
    reads.run_wrk(shop, reads.SECONDS)
    return change, lookup_cost(shop)


def compare_limits(shop: Shop) -> list[Figure]:
    ample = costs_with(shop, {})
    small = costs_with(shop, {"memory.limit": f"{SMALL_LIMIT_MB}MB"})
    name = f"at memory.limit={SMALL_LIMIT_MB}MB, vs the default"
    peak_mb = memory_mb(shop.weir.pid, "VmHWM")
    stored_mb = size_mb(shop.weir.data_directory, "*.sst")
    return [
        Figure(f"CPU µs a change {name}", small[0], ample[0]),
        Figure(f"CPU µs a lookup {name}", small[1], ample[1]),
        Figure("Compressed state there, MB, vs the limit", stored_mb, SMALL_LIMIT_MB, at_least=10),
        Figure("Peak memory there, MB, vs the limit", peak_mb, SMALL_LIMIT_MB, at_most=1.25),
    ]


def check(*shops: Shop) -> None:
    if not all(shop.view_equals_database() for shop in shops):
        raise AssertionError("a view differs from PostgreSQL's answer")


def measure_data(scale: float) -> list[Figure]:
    """Each has a server of its own, or it would decode the other's changes too."""
    with (
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as first,
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as second,
        open_shop(first, "wide", scale, WIDE) as wide,
        open_shop(second, "narrow", scale, NARROW) as narrow,
    ):
        for shop in wide, narrow:
            shop.database.execute(LASTING_ORDERS)
        [load] = writes.measure_load(wide)
        narrow.create_view()
        stages: list[Callable[[], list[Figure]]] = [
            lambda: reads.measure_lookups(wide),
            lambda: compare_sizes(wide, narrow),
            lambda: combine([compare_limits(wide) for _ in range(RUNS)]),
        ]
        figures = [Figure("Load of a million groups, rows/s, vs COPY TO", load.weir, load.baseline)]
        for measure in stages:
            measured = measure()
            print(summary(measured), flush=True)
            figures += measured
        check(wide, narrow)
    return figures


def add_views(shop: Shop) -> None:
    for number in range(OTHER_VIEWS):
        shop.database.execute(f"""
            CREATE TABLE other_{number} (id integer PRIMARY KEY, kind integer);
            INSERT INTO other_{number} SELECT n, n % 10 FROM generate_series(1, 1000) n""")
    for number in range(OTHER_VIEWS):
        shop.weir.sql(f"""CREATE MATERIALIZED VIEW kinds_{number} AS
            SELECT kind, count(*) FROM other_{number} GROUP BY kind;""")
    for number in range(OTHER_VIEWS):
        shop.weir.rows(f"kinds_{number}", timeout_ms=100_000)


def measure_views(scale: float) -> list[Figure]:
    with (
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as first,
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as second,
        open_shop(first, "many", scale, BESIDE_VIEWS) as many,
        open_shop(second, "one", scale, BESIDE_VIEWS) as one,
    ):
        many.create_view()
        one.create_view()
        add_views(many)
        many.await_quiet()
        name = f"with {OTHER_VIEWS + 1} views, vs one"
        figures = compare(f"CPU µs a lone change {name}", paced_change_cost, many, one, 1.2)
        figures += compare(f"CPU µs a change in a backlog {name}", change_cost, many, one, 1.2)
        check(many, one)
    return figures
