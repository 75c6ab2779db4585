"""One table read by other keys: what a huge key prefix, and then a million deletes, cost."""

from __future__ import annotations

import random
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from report import Figure
from weir_server import WeirServer

LARGE_ROWS = 1_000_000
SMALL_COMPANIES = 20
SMALL_ROWS = 500  # Of each.
ROWS_IN_A_STATEMENT = 10_000
ROWS_IN_A_WRITE = 50
PAGE_ROWS = 100
READS = 1_000
WRITES = 400
MOST_SLOWDOWN = 1.25
LONGEST_WAIT_MS = 600_000
LONGEST_SWEEP_SECONDS = 60
VIEWS = ("user", "user_by_email", "user_by_company")
SCHEMA = """
    CREATE TABLE user (
        username text, password text, email text, company text, PRIMARY KEY (username));
    CREATE MATERIALIZED VIEW user_by_email AS
        SELECT * FROM user WHERE email IS NOT NULL PRIMARY KEY (email, username);
    CREATE MATERIALIZED VIEW user_by_company AS
        SELECT company, username, email FROM user WHERE company IS NOT NULL AND email IS NOT NULL
        PRIMARY KEY (company, username);"""

User = tuple[str, str]  # A username and a company.


def email_of(username: str) -> str:
    """Reversed, so that the two orders have nothing in common."""
    return f"{username[::-1]}@example.com"


def small_company(number: int) -> str:
    return f"small-{number % SMALL_COMPANIES:02}"


def make_users(large_rows: int) -> list[User]:
    """In order of name, with the small companies' users scattered among the large one's."""
    companies = ["large"] * large_rows
    companies += [small_company(number) for number in range(SMALL_COMPANIES * SMALL_ROWS)]
    random.Random(1).shuffle(companies)
    return [(f"u{number:08}", company) for number, company in enumerate(companies)]


def insert(weir: WeirServer, users: Sequence[User]) -> None:
    rows = (f"('{name}', 'secret', '{email_of(name)}', '{company}')" for name, company in users)
    weir.sql(f"INSERT INTO user VALUES {', '.join(rows)};")


def catch_up(weir: WeirServer) -> None:
    for view in VIEWS:
        weir.lookup(view, consistency="strong", timeout_ms=LONGEST_WAIT_MS, limit=1).checked()


def read_page(weir: WeirServer, view: str, **parameters: object) -> None:
    response = weir.lookup(view, limit=PAGE_ROWS, **parameters)
    if response.body.count(b'"username"') != PAGE_ROWS:
        raise RuntimeError(f"a page of {view} is not full: {response.body[:200]!r}")


def take_turns(count: int, *actions: Callable[[], object]) -> list[list[float]]:
    """Each action's times in milliseconds. They alternate, so the machine's noise falls on all."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(count):
        for action, own in zip(actions, times, strict=True):
            started = time.perf_counter()
            action()
            own.append((time.perf_counter() - started) * 1000)
    return times


def compare(name: str, times: list[float], baseline: list[float]) -> Figure:
    medians = statistics.median(times), statistics.median(baseline)
    return Figure(f"{name}, median ms", *medians, at_most=MOST_SLOWDOWN)


def measure_paging(weir: WeirServer, users: list[User]) -> list[Figure]:
    def page_at(company: str, share: float) -> Callable[[], None]:
        names = [name for name, its_company in users if its_company == company]
        start = round((len(names) - PAGE_ROWS) * share)
        parameters: dict[str, Any] = {"company": f"eq.{company}"}
        if start:
            after = f"gte.{names[start - 1]}"
            before = weir.lookup("user_by_company", username=after, limit=1, **parameters)
            parameters["cursor"] = before.checked()["next"]
        return partial(read_page, weir, "user_by_company", **parameters)

    return [
        compare(
            f"{place} page of the large prefix, vs a small one's",
            *take_turns(READS, page_at("large", share), page_at(small_company(0), share)),
        )
        for place, share in (("First", 0), ("Middle", 0.5), ("Last", 1))
    ]


def measure_writes(weir: WeirServer, users: list[User]) -> list[Figure]:
    """The new users' names fall at random among the others. They are added to `users`."""
    generator = random.Random(2)
    first_count = len(users)

    def write(company_of: Callable[[int], str]) -> None:
        company = company_of(generator.randrange(SMALL_COMPANIES))
        names = [
            f"u{generator.randrange(first_count):08}-{len(users) + number}"
            for number in range(ROWS_IN_A_WRITE)
        ]
        users.extend((name, company) for name in names)
        insert(weir, users[-ROWS_IN_A_WRITE:])
        weir.lookup("user_by_company", company, names[0], consistency="strong").checked()

    times = take_turns(WRITES, partial(write, lambda _: "large"), partial(write, small_company))
    return [compare("Insert into the large prefix, vs small ones", *times)]


def pages_of(view: str, *servers: WeirServer) -> list[Callable[[], None]]:
    return [partial(read_page, server, view) for server in servers]


def look_up_next(weir: WeirServer, names: Iterator[str]) -> None:
    name = next(names)
    weir.lookup("user_by_email", email_of(name), name).checked()


def measure_sweep(weir: WeirServer, twin: WeirServer) -> list[Figure]:
    """Pages step over the deleted keys until the store has compacted them away."""
    started = time.monotonic()
    slowest = 0.0
    unswept = set(VIEWS)
    while unswept and time.monotonic() < started + LONGEST_SWEEP_SECONDS:
        for view in sorted(unswept):
            (after,), (before,) = take_turns(1, *pages_of(view, weir, twin))
            slowest = max(slowest, after)
            if after < 2 * before:
                unswept.remove(view)
        time.sleep(0.1)
    return [
        Figure("Seconds until the deleted keys are swept", time.monotonic() - started),
        Figure("Slowest page meanwhile, ms", slowest),
    ]


def measure_deletes(weir: WeirServer, twin: WeirServer, kept: list[User]) -> list[Figure]:
    """The twin has the same data, and deletes none."""
    names = random.Random(3).sample([name for name, _ in kept], READS)
    weir.sql("DELETE FROM user WHERE company = 'large';")
    catch_up(weir)
    catch_up(twin)
    for view in VIEWS:
        read_page(twin, view)  # A cold page would pass for as slow as an unswept one.
    figures = measure_sweep(weir, twin)
    for view in VIEWS:
        times = take_turns(READS, *pages_of(view, weir, twin))
        figures.append(compare(f"First page of {view} after the deletes, vs before", *times))
    lookups = [partial(look_up_next, server, iter(names)) for server in (weir, twin)]
    return [*figures, compare("Lookup after the deletes, vs before", *take_turns(READS, *lookups))]


def measure(scale: float) -> list[Figure]:
    users = make_users(max(round(LARGE_ROWS * scale), SMALL_ROWS))
    with WeirServer() as weir, WeirServer() as twin:
        weir.sql(SCHEMA)
        for start in range(0, len(users), ROWS_IN_A_STATEMENT):
            insert(weir, users[start : start + ROWS_IN_A_STATEMENT])
        catch_up(weir)
        figures = measure_paging(weir, users) + measure_writes(weir, users)

        weir.stop()
        twin.stop()
        shutil.rmtree(twin.data_directory)
        shutil.copytree(weir.data_directory, twin.data_directory)
        weir.start()
        twin.start()
        kept = sorted(user for user in users if user[1] != "large")
        figures += measure_deletes(weir, twin, kept)
        for view in VIEWS:
            if sorted((row["username"], row["company"]) for row in weir.rows(view)) != kept:
                raise RuntimeError(f"{view} does not hold exactly the rows that were kept")
    return figures
