"""Lookups for each second of server CPU, beside PostgreSQL running the query on an index."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from processes import cpu_seconds, output_of
from report import Figure
from shop import QUERY, Shop

CONNECTIONS = 32


def requests_made(script: Path, url: str, seconds: int, *arguments: object) -> int:
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", script]
    output = output_of("wrk", *options, url, "--", *arguments)
    requests, failures = map(int, output.splitlines()[-1].split())
    if failures:
        raise RuntimeError(f"{failures} of {requests} lookups failed:\n{output}")
    return requests


def run_wrk(shop: Shop, seconds: int) -> int:
    script = Path(__file__).with_name("lookups.lua")
    return requests_made(script, shop.weir.api.url, seconds, shop.customers)


def run_pgbench(shop: Shop, seconds: int) -> int:
    script = shop.postgres.directory / "lookup.sql"
    query = QUERY.format(where="WHERE c.id = :id")
    script.write_text(f"\\set id random(1, {shop.customers})\n{query};\n")
    script.chmod(0o644)
    options = ["-n", "-Mprepared", f"-c{CONNECTIONS}", f"-T{seconds}", f"-f{script}"]
    output = shop.postgres.run("pgbench", *options, shop.url)
    time.sleep(0.5)  # So that no backend ends, and moves its time to its parent, during the count.
    return int(output.partition("actually processed:")[2].split()[0])


def per_cpu_second(shop: Shop, pid: int, run: Callable[[Shop, int], int]) -> float:
    seconds = shop.scaled(10, at_least=2)
    run(shop, seconds)  # Warms the caches.
    before = cpu_seconds(pid)
    requests = run(shop, seconds)
    return requests / (cpu_seconds(pid) - before)


def measure_lookups(shop: Shop) -> list[Figure]:
    postmaster = int((shop.postgres.data_directory / "postmaster.pid").read_text().split()[0])
    baseline = per_cpu_second(shop, postmaster, run_pgbench)
    weir = per_cpu_second(shop, shop.weir.pid, run_wrk)
    return [Figure("Lookups per server CPU-second, vs the query", weir, baseline, at_least=10)]
