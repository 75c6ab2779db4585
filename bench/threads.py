"""What a second thread does for four independent queries, with nothing else on the machine."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable
from functools import cache

from report import RUNS, Figure, combine
from streams import settle
from weir_server import WeirServer

ROWS = 400_000
ROWS_IN_A_REQUEST = 5000
GROUP_COUNTS = [1000, 2000, 3000, 4000]
GROUPS = [f"customer % {groups}" for groups in GROUP_COUNTS]
AGGREGATES = "count(*) AS orders, sum(amount) AS total, avg(amount * amount) AS spread"


@cache
def orders(count: int) -> list[dict[str, int]]:
    generator = random.Random(1)
    return [
        {"id": number, "customer": generator.randrange(10**6), "amount": number % 500}
        for number in range(count)
    ]


def check(weir: WeirServer, count: int, prefix: str, increase: int) -> None:
    """Each query's totals must be those of the orders, whose amounts have all grown by so much."""
    for number, groups in enumerate(GROUP_COUNTS):
        expected: Counter[int] = Counter()
        for order in orders(count):
            expected[order["customer"] % groups] += order["amount"] + increase
        rows = [list(row.values()) for row in weir.rows(f"{prefix}{number}")]
        if {kind: total for kind, _, total, _ in rows} != dict(expected):
            raise AssertionError(f"{prefix}{number} has wrong totals")


def fill(weir: WeirServer, count: int) -> None:
    weir.sql("""CREATE TABLE orders (id int, customer int, amount int, PRIMARY KEY (id));
        CREATE STREAM events (id INT, customer INT, amount INT)
        WITH (kafka_topic = 'events', value_format = 'JSON', partitions = 1);""")
    for first in range(0, count, ROWS_IN_A_REQUEST):
        rows = orders(count)[first : first + ROWS_IN_A_REQUEST]
        values = ", ".join(str(tuple(row.values())) for row in rows)
        weir.sql(f"INSERT INTO orders VALUES {values};")
        records = [{"value": row} for row in rows]
        weir.api.post("/v1/topics/events/records", {"records": records}).checked()
    for number, group in enumerate(GROUPS):
        weir.sql(f"""CREATE MATERIALIZED VIEW v{number} AS
            SELECT {group} AS kind, {AGGREGATES} FROM orders GROUP BY 1;""")


def await_views(weir: WeirServer) -> None:
    for number in range(len(GROUPS)):
        weir.lookup(f"v{number}", 0, consistency="strong", timeout_ms=100_000).checked()


def time_views(weir: WeirServer, count: int) -> float:
    await_views(weir)
    start = time.monotonic()
    weir.sql("UPDATE orders SET amount = amount + 1;")
    await_views(weir)
    seconds = time.monotonic() - start
    check(weir, count, "v", weir.lookup("orders", 0).checked()["amount"])
    return seconds


def time_streams(weir: WeirServer, count: int) -> float:
    start = time.monotonic()
    for number, group in enumerate(GROUPS):
        weir.sql(f"""SET 'auto.offset.reset' = 'earliest'; CREATE TABLE t{number} AS
            SELECT {group} AS kind, {AGGREGATES} FROM events GROUP BY {group};""")
    settle(weir, "events")
    seconds = time.monotonic() - start
    check(weir, count, "t", 0)
    weir.sql("".join(f"DROP TABLE t{number} DELETE TOPIC;" for number in range(len(GROUPS))))
    return seconds


def rate_with(
    weir: WeirServer, threads: int, count: int, job: Callable[[WeirServer, int], float]
) -> float:
    weir.settings["engine.threads"] = str(threads)
    weir.restart()
    return count / job(weir, count)


def measure(scale: float) -> list[Figure]:
    count = max(1, round(ROWS * scale / ROWS_IN_A_REQUEST)) * ROWS_IN_A_REQUEST
    jobs = {"views, changes": time_views, "stream queries, records": time_streams}
    with WeirServer() as weir:
        fill(weir, count)
        return combine(
            [
                [
                    Figure(
                        f"Four {name} a second, two threads vs one",
                        rate_with(weir, 2, count, job),
                        rate_with(weir, 1, count, job),
                        at_least=1,
                    )
                    for name, job in jobs.items()
                ]
                for _ in range(RUNS)
            ]
        )
