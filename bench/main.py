"""Weir's speed and memory as a cache and as a Connect worker, beside baselines from the same run.

It fails if a target is missed or the view differs from the database.
"""

from __future__ import annotations

import argparse
import json
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import against_stack
import capture
import chart
import failover
import growth
import jdbc
import lookup_tables
import memory
import reads
import scaling
import semantic
import streams
import threads
import tpch_views
import writes
from nexmark import runs as nexmark
from postgres_server import PostgresServer
from report import RUNS, Figure, combine, summary, table
from shop import POSTGRES_SETTINGS, SIZE, Shop, open_shop
from weir_server import ROOT

import connect

FIGURES = ROOT / "build/bench/figures"
CHART = ROOT / "build/bench/speed.svg"
Measure = Callable[[Shop], list[Figure]]


def repeated(measure: Measure) -> Measure:
    return lambda shop: combine([measure(shop) for _ in range(RUNS)])


MEASURES: dict[str, Measure] = {
    "load": repeated(writes.measure_load),
    "lookups": reads.measure_lookups,
    "stack": against_stack.measure,  # Before the backlogs double the orders.
    "lookups-under-changes": reads.measure_under_changes,
    "latency": repeated(writes.measure_latency),
    "backlog-large": repeated(writes.measure_large_transactions),
    "backlog-skewed": repeated(writes.measure_skewed_transactions),
    "backlog-small": repeated(writes.measure_small_transactions),
    "backlog-mixed": repeated(writes.measure_mixed_transactions),
    "update-all": memory.measure_huge_transaction,
    "idle": memory.measure_idle,
    "jdbc-source": jdbc.measure_source,
    "jdbc-sink": jdbc.measure_sink,
}
# Each of these starts its own servers.
SEPARATE_MEASURES: dict[str, Callable[[float], list[Figure]]] = {
    "data": growth.measure_data,
    "views": growth.measure_views,
    "threads": threads.measure,
    "nexmark": nexmark.measure_streams,
    "nexmark-views": nexmark.measure_views,
    "connect": connect.measure,
    "debezium-postgres": partial(capture.measure, "postgres"),
    "debezium-mysql": partial(capture.measure, "mysql"),
    "streams": streams.measure,
    "failover": failover.measure,
    "nodes": scaling.measure_sizes,
    "restore": scaling.measure_restore,
    "tpch": tpch_views.measure,
    "semantic": semantic.measure,
    "lookup-tables": lookup_tables.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="a factor for the rows and backlogs, such as 0.01 for a trial; the targets are for 1",
    )
    parser.add_argument(
        "--only",
        action="append",
        choices=[*MEASURES, *SEPARATE_MEASURES],
        help="run this measure, and not all; may be repeated",
    )
    arguments = parser.parse_args()
    if not arguments.scale > 0:
        parser.error("--scale must be above 0")
    return arguments


def keep(name: str, figures: list[Figure], scale: float) -> None:
    """For the chart, which has every measure's latest figures at full scale."""
    if scale == 1:
        FIGURES.mkdir(parents=True, exist_ok=True)
        (FIGURES / f"{name}.json").write_text(json.dumps([asdict(figure) for figure in figures]))


def write_chart() -> None:
    paths = [FIGURES / f"{name}.json" for name in [*MEASURES, *SEPARATE_MEASURES]]
    kept = [fields for path in paths if path.exists() for fields in json.loads(path.read_text())]
    CHART.write_text(chart.draw([Figure(**fields) for fields in kept if fields["is_headline"]]))
    print(f"The chart is {CHART.relative_to(ROOT)}.")


def run_measures(shop: Shop, names: list[str]) -> list[Figure]:
    figures = []
    for name in names:
        print(f"{name}: ", end="", flush=True)
        measured = MEASURES[name](shop)
        keep(name, measured, shop.scale)
        print(f"{summary(measured)} (peak so far {shop.peak_mb():.0f} MB)", flush=True)
        figures += measured
    return figures


def measure_cache(chosen: list[str], scale: float) -> bool:
    """Returns whether all is well."""
    print("Filling a throwaway PostgreSQL.", flush=True)
    with (
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as postgres,
        open_shop(postgres, "shop", scale, SIZE) as shop,
    ):
        if "load" not in chosen:
            shop.create_view()
        figures = run_measures(shop, [name for name in MEASURES if name in chosen])
        is_equal = shop.view_equals_database()
        figures += memory.measure_peak(shop)
        print(f"\n{shop.customers:,} customers, {shop.orders:,} orders at the start\n")
        print(f"{table(figures)}\n")
        print(f"The view {'equals' if is_equal else 'DIFFERS FROM'} PostgreSQL's answer.")
    return is_equal and not any(figure.missed for figure in figures)


def measure_separately(name: str, scale: float) -> bool:
    print(f"{name}:", flush=True)
    figures = SEPARATE_MEASURES[name](scale)
    keep(name, figures, scale)
    print(f"\n{table(figures)}\n\nWeir's results equal its baseline's.")
    return not any(figure.missed for figure in figures)


def main() -> int:
    arguments = parse_arguments()
    chosen = arguments.only or [*MEASURES, *SEPARATE_MEASURES]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_cache_well = not MEASURES.keys() & chosen or measure_cache(chosen, arguments.scale)
    verdicts = [
        measure_separately(name, arguments.scale) for name in SEPARATE_MEASURES if name in chosen
    ]
    write_chart()
    return 0 if is_cache_well and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
