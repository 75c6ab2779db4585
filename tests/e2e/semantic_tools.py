"""A shop with a semantic view, PostgreSQL's answers to its requests, and a clock to control."""

import os
import struct
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from harness import exact, literal
from weir_server import parse_json

SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, region text, credit numeric(8, 2));
    CREATE TABLE orders (
        id int PRIMARY KEY, customer_id int, status text, amount numeric(8, 2), units int,
        placed timestamptz);
    INSERT INTO customers
        SELECT n, (ARRAY['north', 'south', 'west', NULL])[1 + n % 4], n * 10.5
        FROM generate_series(1, 12) n;
    INSERT INTO orders
        SELECT n, 1 + n * 7 % 11, (ARRAY['new', 'paid', 'sent'])[1 + n % 3],
            nullif(n * 37 % 101, 0) / 4.0, n % 7,
            timestamptz '2024-02-20 00:00+00' + n * interval '7 hours 13 minutes'
        FROM generate_series(1, 200) n;
"""
JOINED = "orders o JOIN customers c ON c.id = o.customer_id"
DIMENSIONS = {
    "region": "c.region",
    "status": "o.status",
    "big": "o.units > 3",
    "placed": "o.placed",
}
# Each metric's definition, and where that differs, what PostgreSQL must be asked for it.
# `first` is true for one row of each customer in a group.
METRICS = {
    "orders": ("count(*)", None),
    "revenue": ("sum(o.amount)", None),
    "mean": ("avg(o.amount)", None),
    "mean_units": ("AVG(units)", None),
    "paid": ("sum(o.units) FILTER (WHERE o.status = 'paid')", None),
    "least": ("min(o.amount)", None),
    "latest": ("max(o.placed)", None),
    "buyers": ("count(DISTINCT o.customer_id)", None),
    "median": ("percentile_disc(0.5) WITHIN GROUP (ORDER BY o.units)", None),
    "usual": ("mode() WITHIN GROUP (ORDER BY o.units DESC)", None),
    "spread": ("var_samp(o.units)", None),
    "ids": ("array_agg(o.id ORDER BY o.id DESC) FILTER (WHERE o.units = 0)", None),
    "per_buyer": (
        "round(revenue / nullif(buyers, 0), 2)",
        "round(sum(o.amount) / nullif(count(DISTINCT o.customer_id), 0), 2)",
    ),
    "credit": ("sum(c.credit)", "sum(c.credit) FILTER (WHERE first)"),
    "mean_credit": ("avg(c.credit)", "avg(c.credit) FILTER (WHERE first)"),
}
OPERATORS = {"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


def define_sales(weir, options="", name="sales"):
    dimensions = ", ".join(f"{name} AS {text}" for name, text in DIMENSIONS.items())
    metrics = ", ".join(f"{name} AS {text}" for name, (text, _) in METRICS.items())
    weir.sql(f"""CREATE OR REPLACE SEMANTIC VIEW {name} FROM {JOINED}
        DIMENSIONS ({dimensions}) METRICS ({metrics}) {options and f"WITH ({options})"};""")


def get(weir, query, view="sales", headers=None):
    """`query` is a URL's query string, or pairs for one."""
    text = query if isinstance(query, str) else urlencode(query)
    return weir.api.request("GET", f"/v1/semantic/{view}?{text}", None, headers)


def ask(weir, query, view="sales"):
    """The answer as of every commit so far."""
    text = query if isinstance(query, str) else urlencode(query)
    return get(weir, text + "&consistency=strong", view).checked()


def queries(weir, view="sales"):
    """The state of each running query, by name."""
    described = weir.api.get(f"/v1/semantic/{view}").checked()
    return {query["name"]: query["state"] for query in described["queries"]}


def same(found, expected):
    assert [exact(row) for row in found] == [exact(row) for row in expected]


def sliced(term, zone):
    name, _, grain = term.partition(".")
    return f"date_trunc('{grain}', {DIMENSIONS[name]}, '{zone}')" if grain else DIMENSIONS[name]


def condition(term, text, zone):
    operator, _, value = text.partition(".")

    def constant(item):
        is_time = term.startswith("placed")
        return f"timestamp {literal(item)} AT TIME ZONE '{zone}'" if is_time else literal(item)

    if operator == "is":
        return f"({sliced(term, zone)}) IS NULL"
    if operator == "in":
        return f"({sliced(term, zone)}) IN ({', '.join(map(constant, value[1:-1].split(',')))})"
    return f"({sliced(term, zone)}) {OPERATORS[operator]} ({constant(value)})"


class Request:
    """Of the sales view. `filters` are pairs, such as ("status", "eq.paid")."""

    def __init__(self, metrics, by=(), filters=(), zone="UTC", descending=None, limit=None):
        self.metrics, self.by, self.filters = metrics, by, filters
        self.zone, self.descending, self.limit = zone, descending, limit

    def parameters(self):
        pairs = [("metrics", ",".join(self.metrics)), ("by", ",".join(self.by)), *self.filters]
        pairs += [("time_zone", self.zone)]
        pairs += [("order", f"{self.descending}.desc")] if self.descending else []
        return pairs + ([("limit", self.limit)] if self.limit else [])

    def sql(self):
        keys = [sliced(term, self.zone) for term in self.by]
        names = [term.partition(".")[0] for term in self.by]
        where = " AND ".join([condition(*pair, self.zone) for pair in self.filters] or ["true"])
        items = [f"{key} AS {name}" for key, name in zip(keys, names, strict=True)]
        items += [f'{METRICS[name][1] or METRICS[name][0]} AS "{name}"' for name in self.metrics]
        places = [str(place + 1) for place in range(len(keys))]
        order = ([f'"{self.descending}" DESC'] if self.descending else []) + places
        return f"""
            SELECT {", ".join(items)} FROM {JOINED} JOIN (
                SELECT o.id AS kept,
                    row_number() OVER (PARTITION BY {", ".join([*keys, "c.id"])}) = 1 AS first
                FROM {JOINED} WHERE {where}) passed ON kept = o.id
            GROUP BY {", ".join(places) or "()"}
            {"ORDER BY " + ", ".join(order) if order else ""} LIMIT {self.limit or "ALL"}"""

    def check(self, cache):
        """Asserts that Weir gives PostgreSQL's rows, in their order. Returns what served them."""
        answer = ask(cache.weir, self.parameters())
        expected = cache.database.answer(self.sql())
        assert [exact(row) for row in answer["rows"]] == [
            exact(row) for row in expected
        ], urlencode(self.parameters())
        return answer["served_by"]


@contextmanager
def events(weir, query, view="sales"):
    """Gives a function that waits for the next event, and returns its type and its data."""

    def next_event():
        kind = "message"
        while not (line := response.readline().decode()).startswith("data: "):
            assert line, "the stream ended"
            kind = line[7:].strip() if line.startswith("event: ") else kind
        return kind, parse_json(line[6:])

    with closing(HTTPConnection("127.0.0.1", weir.api.port, timeout=30)) as connection:
        path = f"/v1/semantic/{view}?{query}"
        connection.request("GET", path, headers={"Accept": "text/event-stream"})
        with connection.getresponse() as response:
            assert response.headers["Content-Type"] == "text/event-stream"
            yield next_event


class Clock:
    """The wall clock of a Weir that has its `environment`. It runs on from where it is set."""

    def __init__(self, directory, start):
        self.path = directory / "clock"
        self.path.touch()
        self.shift = 0
        self.set(start)
        library = directory / "shifted_clock.so"
        source = Path(__file__).with_name("shifted_clock.c")
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
        self.environment = {
            "LD_PRELOAD": str(library),
            "SHIFTED_CLOCK_FILE": str(self.path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def set(self, moment):
        """`moment` is ISO 8601, with an offset."""
        self.advance(datetime.fromisoformat(moment).timestamp() - time.time() - self.shift)

    def advance(self, seconds):
        self.shift += seconds
        with self.path.open("r+b") as file:
            file.write(struct.pack("q", round(self.shift * 1e9)))
