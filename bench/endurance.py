"""Mixed load on 1,000 connections. Memory, descriptors and disk must stay flat, and being watched
by Prometheus and the console must cost under 3% of the reads.

It fails if a target is missed, a request fails, or the view ends unlike the database.
"""

from __future__ import annotations

import argparse
import random
import resource
import selectors
import signal
import socket
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from postgres_server import PostgresServer, binary_directory
from processes import memory_mb, running, size_mb
from report import Figure, table
from shop import POSTGRES_SETTINGS, VIEW, Shop, Size, open_shop

SIZE = Size(customers=10_000, orders=500_000)
# The store grows between compactions. With the least memory, those come many times in a run.
MEMORY_LIMIT = "64MB"
READERS = 800
SUBSCRIBERS = 200
TRANSACTIONS_PER_SECOND = 500
WINDOW_SECONDS = 1
# In each watched window. Prometheus usually asks every 15 s, and the console every 2 s.
WATCHED_PATHS = ["/metrics", "/v1/ready", "/v1/flow", "/v1/views"]

# Tables and topics keep their size, so that any growth is Weir's.
TRANSACTION = """\\set changed random(1, {orders})
\\set replaced random(1, {orders})
BEGIN;
UPDATE orders SET amount = 1 + random() * 499 WHERE id = :changed;
WITH gone AS (DELETE FROM orders WHERE id = :replaced RETURNING id, customer_id)
    INSERT INTO orders (id, customer_id) SELECT id, customer_id FROM gone;
COMMIT;
"""
CLICKS_TOPIC = {"config": {"retention.bytes": "4000000"}}
COUNTS_TOPIC = {"config": {"cleanup.policy": "compact"}}
STREAMS = """
    CREATE STREAM clicks (page INT) WITH (kafka_topic = 'clicks', value_format = 'JSON');
    CREATE TABLE counts WITH (kafka_topic = 'counts') AS
        SELECT page, count(*) AS clicks FROM clicks GROUP BY page;"""


@dataclass(frozen=True)
class Window:
    is_watched: bool
    reads_per_second: float
    memory_mb: float
    descriptors: int
    disk_mb: float


@contextmanager
def repeating(step: Callable[[], None]) -> Iterator[None]:
    """Ten times a second, on another thread."""
    stopping = threading.Event()

    def repeat() -> None:
        while not stopping.wait(0.1):
            step()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            stopping.set()
        outcome.result()


class Subscribers:
    """Each follows one row. They come and go."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.selector = selectors.DefaultSelector()
        self.sockets = [self._subscribe() for _ in range(SUBSCRIBERS)]

    def _subscribe(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.shop.weir.api.port))
        request = f"GET /v1/views/{VIEW}/{random.randint(1, self.shop.customers)} HTTP/1.1"
        headers = "Host: 127.0.0.1\r\nAccept: text/event-stream"
        connection.sendall(f"{request}\r\n{headers}\r\n\r\n".encode())
        if b" 200 " not in (answer := connection.recv(1 << 16)):
            raise RuntimeError(f"a subscription was refused: {answer!r}")
        self.selector.register(connection, selectors.EVENT_READ)
        return connection

    def step(self) -> None:
        for key, _ in self.selector.select(0):
            assert isinstance(key.fileobj, socket.socket)
            if not key.fileobj.recv(1 << 16):
                raise RuntimeError("Weir has ended a subscription")
        leaving = self.sockets.pop(random.randrange(SUBSCRIBERS))
        self.selector.unregister(leaving)
        leaving.close()
        self.sockets.append(self._subscribe())

    def close(self) -> None:
        for connection in self.sockets:
            connection.close()


def append_clicks(shop: Shop) -> None:
    records = [{"value": {"page": random.randrange(1000)}} for _ in range(100)]
    shop.weir.api.post("/v1/topics/clicks/records", {"records": records}).checked()


def requests_sent(wrk: int) -> int:
    """It makes one write for each. Asking Weir would be watching it."""
    return int(Path(f"/proc/{wrk}/io").read_text().partition("syscw:")[2].split()[0])


def run_window(shop: Shop, wrk: int, is_watched: bool) -> Window:
    weir = shop.weir
    start, sent = time.monotonic(), requests_sent(wrk)
    for path in WATCHED_PATHS if is_watched else []:
        if (response := weir.api.get(path)).status != 200:
            raise RuntimeError(f"{path} gave {response.status}: {response.body!r}")
    time.sleep(max(start + WINDOW_SECONDS - time.monotonic(), 0))
    return Window(
        is_watched,
        (requests_sent(wrk) - sent) / (time.monotonic() - start),
        memory_mb(weir.pid, "VmRSS"),
        len(list(Path(f"/proc/{weir.pid}/fd").iterdir())),
        size_mb(weir.data_directory),
    )


def run_windows(shop: Shop, wrk: int, seconds: float) -> list[Window]:
    """They come in pairs, in random order, so that no rhythm of Weir's favours either kind."""
    windows: list[Window] = []
    start = time.monotonic()
    while time.monotonic() < start + seconds:
        windows += [run_window(shop, wrk, choice) for choice in random.sample([False, True], 2)]
        if len(windows) % 60 == 0:
            last = windows[-1]
            print(
                f"{time.monotonic() - start:5.0f} s: {last.reads_per_second:,.0f} reads/s, "
                f"{last.memory_mb:.0f} MB resident, {last.descriptors} descriptors, "
                f"{last.disk_mb:.0f} MB on disk",
                flush=True,
            )
    return windows


def run_load(shop: Shop, seconds: float) -> list[Window]:
    script = shop.script(TRANSACTION.format(orders=shop.orders))
    ample = round(seconds) + 600
    writing = ["-n", "-Mprepared", f"-R{TRANSACTIONS_PER_SECOND}", f"-T{ample}", f"-f{script}"]
    reading = ["-t1", f"-c{READERS}", f"-d{ample}", "--timeout=60"]
    reading += ["-s", str(Path(__file__).resolve().with_name("mixed.lua"))]
    with ExitStack() as stack:
        subscribers = Subscribers(shop)
        stack.callback(subscribers.close)
        pgbench = stack.enter_context(running(binary_directory() / "pgbench", *writing, shop.url))
        wrk = stack.enter_context(running("wrk", *reading, shop.weir.api.url, "--", shop.customers))
        stack.enter_context(repeating(subscribers.step))
        stack.enter_context(repeating(lambda: append_clicks(shop)))
        time.sleep(3)  # For the connections to be made.
        windows = run_windows(shop, wrk.pid, seconds)
        wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
        if int(output.split()[-1]) or pgbench.poll() is not None:
            raise RuntimeError(f"reads or writes have failed:\n{output}")
    return windows


def judge_growth(windows: list[Window]) -> list[Figure]:
    """Caches and topics fill in the first third."""
    third = len(windows) // 3

    def growth(name: str, measure: Callable[[Window], float], at_most: float) -> Figure:
        middle = max(map(measure, windows[third : 2 * third]))
        last = max(map(measure, windows[-third:]))
        return Figure(
            f"{name}, peak of the last third vs the middle", last, middle, at_most=at_most
        )

    return [
        growth("Resident MB", lambda window: window.memory_mb, 1.1),
        growth("Descriptors", lambda window: window.descriptors, 1.02),
        growth("MB on disk", lambda window: window.disk_mb, 1.15),
        Figure(
            "Fewest descriptors",
            min(window.descriptors for window in windows),
            at_least=READERS + SUBSCRIBERS,
        ),
    ]


def judge_watching(windows: list[Window]) -> list[Figure]:
    watched = [window.reads_per_second for window in windows if window.is_watched]
    alone = [window.reads_per_second for window in windows if not window.is_watched]
    differences = [one - other for one, other in zip(watched, alone, strict=True)]
    error = statistics.stdev(differences) / len(differences) ** 0.5 / statistics.mean(alone)
    means = statistics.mean(watched), statistics.mean(alone)
    return [
        Figure("Reads per second, watched vs not", *means, at_least=0.97),
        Figure("The standard error of that ratio", error),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="the targets are for 30")
    minutes = parser.parse_args().minutes
    if not minutes >= 0.2:
        parser.error("--minutes must be at least 0.2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        PostgresServer(POSTGRES_SETTINGS, fsync=True) as postgres,
        open_shop(postgres, "shop", 1, SIZE) as shop,
    ):
        shop.weir.settings["memory.limit"] = MEMORY_LIMIT
        shop.weir.restart()
        shop.create_view()
        shop.weir.api.request("PUT", "/v1/topics/clicks", CLICKS_TOPIC).checked()
        shop.weir.api.request("PUT", "/v1/topics/counts", COUNTS_TOPIC).checked()
        shop.weir.sql(STREAMS)
        windows = run_load(shop, minutes * 60)
        is_equal = shop.view_equals_database()
    figures = judge_growth(windows) + judge_watching(windows)
    print(f"\n{table(figures)}\n")
    print(f"The view {'equals' if is_equal else 'DIFFERS FROM'} PostgreSQL's answer.")
    return 0 if is_equal and not any(figure.missed for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
