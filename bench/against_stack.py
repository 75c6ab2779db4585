"""Weir beside the JVM stack, on the same database. Each runs while the other is stopped."""

from __future__ import annotations

import time
from collections.abc import Callable

from processes import cpu_seconds
from report import RUNS, Figure, combine
from shop import LONGEST_WAIT_SECONDS, Shop, shows
from stack import Stack, open_stack
from weir_server import wait_until
from writes import MIXED_CHANGES, latency_figures, latency_ms, mixed_transaction

TRANSACTIONS = 3000


def compare_cpu(shop: Shop, stack: Stack) -> list[Figure]:
    count = shop.scaled(TRANSACTIONS)
    shop.settle()
    shop.stop_weir()
    with stack.paused():
        shop.write_backlog(mixed_transaction(shop), count)
        shop.weir.start()
        shop.catch_up()
        shop.await_quiet()
        ours = cpu_seconds(shop.weir.pid)
        before = stack.cpu_seconds()
    stack.catch_up()
    theirs = stack.cpu_seconds() - before
    changes = count * MIXED_CHANGES
    name = "Changes per CPU-second, vs the JVM stack"
    return [Figure(name, changes / ours, changes / theirs, at_least=10, is_headline=True)]


def compare_latency(shop: Shop, stack: Stack) -> list[Figure]:
    shop.stop_weir()
    theirs = latency_ms(shop, stack.api.port)
    with stack.paused():
        shop.weir.start()
        shop.catch_up()
        ours = latency_ms(shop, shop.weir.api.port)
    stack.catch_up()
    return latency_figures(ours, theirs, "the JVM stack", at_most=0.1)


def compare_restart(shop: Shop, stack: Stack) -> list[Figure]:
    """The first correct answer shows an order that was placed while both were stopped."""
    shop.catch_up()
    shop.stop_weir()
    stack.stop()
    expected = shop.place_order()
    start = time.monotonic()
    shop.weir.launch()
    wait_until(lambda: shows(shop.weir.api, expected), "Weir", LONGEST_WAIT_SECONDS)
    ours = time.monotonic() - start
    start = time.monotonic()
    stack.start()
    stack.await_row(expected)
    name = "Restart to a correct answer, s, vs the JVM stack"
    return [Figure(name, ours, time.monotonic() - start, at_most=0.05, is_headline=True)]


def when_warm(
    compare: Callable[[Shop, Stack], list[Figure]], shop: Shop, stack: Stack
) -> list[Figure]:
    compare(shop, stack)  # For Java's compiler.
    return combine([compare(shop, stack) for _ in range(RUNS)])


def measure(shop: Shop) -> list[Figure]:
    shop.settle()
    with open_stack(shop) as stack:
        figures = when_warm(compare_cpu, shop, stack)
        name = "Peak memory, MB, vs the JVM stack"
        figures.append(Figure(name, shop.peak_mb(), stack.peak_mb(), at_most=0.1, is_headline=True))
        stack.favour_latency()
        figures += when_warm(compare_latency, shop, stack)
        figures += combine([compare_restart(shop, stack) for _ in range(RUNS)])
        if stack.rows() != shop.weir_rows():
            raise AssertionError("the JVM stack's rows differ from Weir's")
    return figures
