"""Caches a query on a throwaway PostgreSQL, and shows a lookup following the writes."""

from __future__ import annotations

import argparse
import io
import os
import random
import signal
import socket
import statistics
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psycopg
from postgres_server import PostgresServer, binary_directory
from weir_server import ROOT, Client, WeirError, WeirServer, binary

Connection = psycopg.Connection[tuple[Any, ...]]

VIEW = "customer_totals"
QUERY = """\
SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
FROM customers c JOIN orders o ON o.customer_id = c.id
GROUP BY c.id, c.name"""
CUSTOMER = 42
ROUNDS = 6
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stop:
    """A signal is only noted, and acted on between steps, so that none is left half done."""

    def __init__(self) -> None:
        self.is_requested = False

    def request(self, *_: object) -> None:
        self.is_requested = True

    def check(self) -> None:
        if self.is_requested:
            raise KeyboardInterrupt


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def make_weir() -> WeirServer:
    """On Weir's usual ports, if nothing else has them."""
    weir = WeirServer()
    if is_free(8088) and is_free(8083):
        weir.api, weir.connect_api = Client(8088), Client(8083)
        weir.settings |= {"ksql.listeners": weir.api.url, "listeners": weir.connect_api.url}
    return weir


def write_once(database: Connection) -> None:
    """Places, changes or cancels an order, often for the customer on show."""
    customer = CUSTOMER if random.random() < 0.3 else random.randint(1, 100)
    latest = "(SELECT max(id) FROM orders WHERE customer_id = %s)"
    statements = [
        "INSERT INTO orders (customer_id, amount) VALUES (%s, 5 + random() * 95)",
        f"UPDATE orders SET amount = amount + 1 WHERE id = {latest}",
        f"DELETE FROM orders WHERE id = {latest}",
    ]
    database.execute(random.choices(statements, weights=(7, 2, 1))[0], [customer])


@contextmanager
def writer(database: Connection) -> Iterator[threading.Lock]:
    """Writes in the background, except while the lock that it gives is held."""
    pause = threading.Lock()
    stopping = threading.Event()

    def write() -> None:
        while not stopping.wait(0.02):
            with pause:
                try:
                    write_once(database)
                except psycopg.Error as error:
                    print(f"The writer stopped: {error}", file=sys.stderr)
                    return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield pause
    finally:
        stopping.set()
        thread.join()


def timed(ask: Callable[[], Any]) -> tuple[Any, float]:
    """The answer, and the median of several calls' times in milliseconds."""
    times = []
    for _ in range(9):
        start = time.perf_counter()
        answer = ask()
        times.append((time.perf_counter() - start) * 1000)
    return answer, statistics.median(times)


def cache_query(weir: WeirServer, url: str) -> None:
    statements = (
        "CREATE SOURCE CONNECTOR shop WITH (\n"
        f"  'connector.class' = 'postgres',\n  'connection.url'  = '{url}');\n\n"
        f"CREATE MATERIALIZED VIEW {VIEW} AS\n{textwrap.indent(QUERY, '  ')};"
    )
    print(f"\n{textwrap.indent(statements, '    ')}\n")
    start = time.monotonic()
    weir.sql(statements)
    first = weir.lookup(VIEW, CUSTOMER, consistency="strong")
    first.checked()
    print(f"The view is live after {time.monotonic() - start:.1f} s.\n")
    print(f"    $ curl {weir.api.url}/v1/views/{VIEW}/{CUSTOMER}")
    print(f"    {first.body.decode().strip()}\n")


def follow_writes(
    weir: WeirServer, database: Connection, pause: threading.Lock, stop: Stop
) -> None:
    query = f"SELECT orders, total FROM ({QUERY}) totals WHERE id = %s"
    print("The lookup follows the writer, which pauses for each comparison:\n")
    print(f"    {'Weir lookup':<36}PostgreSQL query, on an index")
    print(f"    {'orders       total      time':<36}orders       total      time")
    for _ in range(ROUNDS):
        time.sleep(0.7)
        stop.check()
        with pause:
            weir.lookup(VIEW, CUSTOMER, consistency="strong").checked()
            response, weir_ms = timed(lambda: weir.lookup(VIEW, CUSTOMER))
            expected, database_ms = timed(lambda: database.execute(query, [CUSTOMER]).fetchone())
        row = response.checked()
        found = (row["orders"], row["total"])
        cells = [
            f"{orders:>6}  {total:>10}  {ms:>5.2f} ms"
            for (orders, total), ms in ((found, weir_ms), (expected, database_ms))
        ]
        print(f"    {cells[0]:<36}{cells[1]}")
        if found != expected:
            raise RuntimeError("Weir's answer differs from the database's")
    print("\nEvery answer was equal. Each time is a median, and includes this Python client.")


def print_invitation(weir: WeirServer, url: str) -> None:
    views = f"{weir.api.url}/v1/views"
    insert = f"INSERT INTO orders (customer_id, amount) VALUES ({CUSTOMER}, 1000)"
    commands = [
        f"curl {views}/{VIEW}/{CUSTOMER}",
        f"curl '{views}/{VIEW}?orders=gt.2050&limit=3'",
        f"{binary_directory() / 'psql'} {url} -c '{insert}'",
        f"{os.path.relpath(binary())} sql {weir.api.url} -e 'SHOW VIEWS;'",
        f"curl {weir.connect_api.url}/connectors",
    ]
    print("\nPostgreSQL, the writer and Weir are still running. Try:\n")
    print(textwrap.indent("\n".join(commands), "    "))
    print(f"\nTo stop them and remove their files:\n\n    kill {os.getpid()}")


def let_caller_return(announcer: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.write(announcer, b"!")


def run(keep: bool, stop: Stop, announcer: int) -> None:
    with ExitStack() as stack:
        print("Starting a throwaway PostgreSQL with a shop of 200,000 orders, a writer, and Weir.")
        settings = {"max_slot_wal_keep_size": "2GB"}
        postgres = stack.enter_context(PostgresServer(settings))
        stop.check()
        with postgres.connect() as admin:
            admin.execute("CREATE DATABASE shop")
        with postgres.connect("shop") as admin:
            admin.execute((ROOT / "config/shop/postgres.sql").read_text())
        url = postgres.url("shop", "weir")
        database = stack.enter_context(postgres.connect("shop", "weir"))
        pause = stack.enter_context(writer(stack.enter_context(postgres.connect("shop", "weir"))))
        weir = stack.enter_context(make_weir())
        stop.check()

        cache_query(weir, url)
        follow_writes(weir, database, pause, stop)
        if keep:
            print_invitation(weir, url)
            let_caller_return(announcer)
            while not stop.is_requested:
                time.sleep(0.2)
    print("Cleaned up. `make demo KEEP=1` leaves it all running to play with.")


def run_and_report(keep: bool, stop: Stop, announcer: int) -> int:
    try:
        run(keep, stop, announcer)
    except KeyboardInterrupt:
        print("\nStopped, and cleaned up.")
        return 130
    except (RuntimeError, OSError, WeirError, psycopg.Error) as error:
        print(f"The demo failed: {error}", file=sys.stderr)
        return 1
    return 0


def main() -> int:
    """A child owns the servers, so that it can stay behind, and Ctrl-C reaches none of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave everything running")
    keep = parser.parse_args().keep
    stop = Stop()
    for number in STOP_SIGNALS:
        signal.signal(number, stop.request)
    reader, announcer = os.pipe()
    child = os.fork()
    if child == 0:
        os.setsid()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        return run_and_report(keep, stop, announcer)
    os.close(announcer)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: os.kill(child, received))
    if os.read(reader, 1):
        return 0
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    sys.exit(main())
