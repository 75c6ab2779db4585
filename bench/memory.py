"""Weir's resident memory: when idle, and at its peak."""

from __future__ import annotations

import time

from processes import memory_mb
from report import Figure
from shop import SIZE, Shop, open_shop

IDLE_TARGET_MB = 50
DEFAULT_MEMORY_LIMIT_MB = 256
SMALL_SCALE = 0.001


def idle_mb(shop: Shop) -> float:
    time.sleep(3)
    return memory_mb(shop.weir.pid, "VmRSS")


def measure_idle(shop: Shop) -> list[Figure]:
    with open_shop(shop.postgres, "small", SMALL_SCALE, SIZE) as small:
        small.create_view()
        fresh = idle_mb(small)
    shop.stop_weir()
    shop.weir.start()
    shop.catch_up()
    return [
        Figure("Idle with a view on small tables, MB", fresh, at_most=IDLE_TARGET_MB),
        Figure("Idle after a restart on the full state, MB", idle_mb(shop)),
    ]


def measure_huge_transaction(shop: Shop) -> list[Figure]:
    """What it does to memory shows in the peak."""
    rows = shop.database.execute("UPDATE orders SET amount = amount + 1").rowcount
    start = time.monotonic()
    shop.catch_up()
    return [Figure("One UPDATE of every order, rows/s", rows / (time.monotonic() - start))]


def measure_peak(shop: Shop) -> list[Figure]:
    return [Figure("Peak throughout, MB", shop.peak_mb(), at_most=DEFAULT_MEMORY_LIMIT_MB * 1.25)]
