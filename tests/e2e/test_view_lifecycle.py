"""Indexing, replacing, dropping, explaining and describing views."""

import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from capture_tools import Proxy, loads, published, slots
from harness import Cache, refusal
from ksql_tools import Push, rows
from weir_server import parse_json, wait_until

SHOP = """
    CREATE TABLE orders (id int PRIMARY KEY, customer int, amount int, label text);
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    INSERT INTO orders
        SELECT n, nullif(n % 7, 6), n * 37 % 101, md5(n::text) FROM generate_series(1, 300) n;
    INSERT INTO customers SELECT n, 'name ' || n FROM generate_series(0, 5) n;
"""


def described(weir, name):
    return weir.sql(f"DESCRIBE {name};")[0]["sourceDescription"]


def index_states(weir, view):
    return {index["name"]: index["state"] for index in described(weir, view)["indexes"]}


def await_indexes(weir, view):
    wait_until(lambda: "building" not in index_states(weir, view).values(), "the indexes", 120)


def replace(weir, name, query):
    weir.sql(f"CREATE OR REPLACE MATERIALIZED VIEW {name} AS {query};")


def await_retirement(weir, count):
    wait_until(lambda: weir.log().count("what was replaced") == count, "the old views to go")


# Indexes

FILTERS = [
    ({"customer": "eq.3"}, "customer = 3"),
    ({"customer": "is.null"}, "customer IS NULL"),
    ({"customer": "in.(5,1,9)"}, "customer IN (5, 1, 9)"),
    ({"customer": "gte.4"}, "customer >= 4"),
    ({"customer": "eq.2", "id": "gt.100"}, "customer = 2 AND id > 100"),
    ({"customer": "eq.2", "amount": "lt.50"}, "customer = 2 AND amount < 50"),
    ({"amount": "eq.37"}, "amount = 37"),
    ({"amount": "lte.3", "label": "gt.5"}, "amount <= 3 AND label > '5'"),
    ({"amount": "gt.200"}, "amount > 200"),
]


def check_filters(weir, database, view, limit=17):
    for filters, condition in FILTERS:
        expected = database.answer(f"SELECT * FROM orders WHERE {condition} ORDER BY id")
        assert weir.rows(view, limit=limit, **filters) == expected, condition


def test_indexed_filters_give_what_the_database_does(cache, weir, database):
    database.execute(SHOP)
    cache.create_view("listed", "SELECT * FROM orders")
    weir.sql("CREATE INDEX by_customer ON listed (customer);")
    cache.check()
    weir.sql("CREATE INDEX ON listed (amount, label);")
    await_indexes(weir, "listed")
    assert index_states(weir, "listed") == {
        "by_customer": "live",
        "listed_amount_label_idx": "live",
    }
    check_filters(weir, database, "listed")
    database.execute(
        """UPDATE orders SET customer = nullif(amount % 6, 0) WHERE id % 3 = 0;
        UPDATE orders SET id = -id WHERE id % 11 = 0; DELETE FROM orders WHERE id % 5 = 0"""
    )
    weir.restart(kill=True)
    check_filters(weir, database, "listed")

    assert "already exists" in refusal(weir.sql, "CREATE INDEX by_customer ON listed (amount);")
    assert 'no column "price"' in refusal(weir.sql, "CREATE INDEX ON listed (price);")
    assert "UNIQUE" in refusal(weir.sql, "CREATE UNIQUE INDEX ON listed (label);")
    weir.sql("DROP INDEX by_customer; DROP INDEX IF EXISTS by_customer;")
    assert "does not exist" in refusal(weir.sql, "DROP INDEX by_customer;")
    check_filters(weir, database, "listed")

    for columns, state in [("id", "unusable"), ("id, amount, to_json(label) AS label", "unusable")]:
        replace(weir, "listed", f"SELECT {columns} FROM orders")
        assert weir.rows("listed")
        assert index_states(weir, "listed") == {"listed_amount_label_idx": state}
    replace(weir, "listed", "SELECT * FROM orders")
    check_filters(weir, database, "listed")
    assert index_states(weir, "listed") == {"listed_amount_label_idx": "live"}


@pytest.mark.thorough
def test_an_index_is_built_under_writes_and_across_a_crash(cache, weir, database):
    generator = random.Random(1)
    database.execute(SHOP)
    database.execute(
        "INSERT INTO orders SELECT n, n % 6, n % 997, n FROM generate_series(301, 120000) n"
    )
    cache.create_view("listed", "SELECT * FROM orders")
    weir.lookup("listed", 1, consistency="strong", timeout_ms=120_000).checked()
    weir.sql("CREATE INDEX ON listed (customer); CREATE INDEX ON listed (amount);")
    for turn in range(60):
        database.execute(
            f"UPDATE orders SET customer = {turn % 4}, amount = 37 "
            f"WHERE id = {generator.randrange(120_000)}"
        )
        if turn == 30:
            weir.restart(kill=True)
    await_indexes(weir, "listed")
    check_filters(weir, database, "listed", limit=5000)


# Replacing


@contextmanager
def hammering(read):
    """Reads without a pause, on two threads. It gives the list of their answers."""
    answers = []
    stopping = threading.Event()

    def hammer():
        while not stopping.is_set():
            answers.append(read())

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(hammer) for _ in range(2)]
        try:
            yield answers
        finally:
            stopping.set()
    for reader in readers:
        reader.result()


def create_layers(cache):
    cache.database.execute(SHOP)
    cache.weir.sql(
        """CREATE MATERIALIZED VIEW base AS SELECT id, 0 AS version FROM orders;
        CREATE MATERIALIZED VIEW middle AS SELECT * FROM base WHERE id <= 10;
        CREATE MATERIALIZED VIEW peak AS SELECT 1 AS id, max(version) AS version FROM middle
        PRIMARY KEY (id);"""
    )
    assert cache.weir.rows("peak") == [{"id": 1, "version": 0}]


def version(weir):
    """That of all three layers, which must agree."""
    lookups = [{"view": view, "key": [1]} for view in ("base", "middle", "peak")]
    found = weir.api.post("/v1/lookup", {"lookups": lookups}).checked()["rows"]
    (only,) = {row["version"] for row in found}
    return only


@pytest.mark.concurrent
def test_a_replacement_fails_no_read(cache, weir, database):
    create_layers(cache)

    def read():
        weir.lookup("middle", 2, consistency="strong").checked()
        return version(weir)

    with hammering(read) as strong, hammering(lambda: version(weir)) as plain:
        for number in range(1, 5):
            table = "customers" if number % 2 else "orders"
            replace(weir, "base", f"SELECT id, {number} AS version FROM {table}")
            database.execute("UPDATE orders SET amount = amount + 1")
            assert weir.rows("peak") == [{"id": 1, "version": number}]
            wait_until(lambda number=number: number in plain and number in strong, "the readers")
    await_retirement(weir, 12)
    wait_until(lambda: published(database) == ["orders"], "the other table to be released")


def test_a_replacement_that_fails_leaves_the_view_serving(cache, weir, database):
    create_layers(cache)
    assert 'which view "peak" reads' in refusal(replace, weir, "base", "SELECT id FROM orders")
    assert "itself" in refusal(replace, weir, "base", "SELECT * FROM peak")
    assert "itself" in refusal(replace, weir, "base", "SELECT * FROM base")

    for divisor in ("id - 300", "300 - id"):
        replace(weir, "base", f"SELECT id, 1 + 0 / ({divisor}) AS version FROM orders")
        assert weir.rows("peak") == [{"id": 1, "version": 0}]
    await_retirement(weir, 3)
    weir.restart(kill=True)
    database.execute("DELETE FROM orders WHERE id = 2")
    assert len(weir.rows("middle")) == 9
    assert version(weir) == 0
    status = weir.views()["base"]
    assert (status["state"], status["replacement"]["state"]) == ("live", "failed")
    assert "division by zero" in status["replacement"]["error"]

    database.execute("DELETE FROM orders WHERE id = 300")
    assert weir.rows("peak") == [{"id": 1, "version": 1}]
    assert "replacement" not in weir.views()["base"]
    await_retirement(weir, 6)

    database.execute("INSERT INTO orders (id) VALUES (300)")
    assert weir.lookup("peak", consistency="strong").status == 409
    replace(weir, "base", "SELECT id, 2 AS version FROM orders")
    assert weir.rows("peak") == [{"id": 1, "version": 2}]


@pytest.mark.thorough
@pytest.mark.parametrize("kill", [False, True])
def test_a_replacement_goes_on_after_a_restart(make_weir, log_settings, database, kill):
    weir = make_weir(log_settings)
    with Proxy(database) as proxy:
        cache = Cache(weir, database)
        cache.create_connector({"connection.url": proxy.url + "?sslmode=disable"})
        create_layers(cache)
        proxy.hold(b"name 3")
        replace(weir, "base", "SELECT id, 1 AS version FROM customers")
        proxy.await_held()
        database.execute("DELETE FROM orders WHERE id = 2")
        assert len(weir.rows("middle", timeout_ms=2000)) == 9
        assert weir.views()["peak"]["replacement"]["state"] == "backfilling"
        weir.kill() if kill else weir.stop()
        proxy.released.set()
        proxy.hold(b"name 3")
        weir.start()
        proxy.await_held()
        assert version(weir) == 0
        proxy.released.set()
        assert weir.rows("peak") == [{"id": 1, "version": 1}]
        weir.restart(kill=kill)
        assert version(weir) == 1
        wait_until(lambda: published(database) == ["customers"], "the old views to go")
        weir.stop()


def test_queries_of_a_view_follow_its_replacement(weir):
    weir.sql(
        """CREATE TABLE prices (id int PRIMARY KEY, price int);
        INSERT INTO prices VALUES (1, 10), (2, 20);
        CREATE MATERIALIZED VIEW shown AS SELECT id, price FROM prices;"""
    )
    assert weir.rows("shown")
    with Push(weir, "SELECT id, price FROM shown EMIT CHANGES;") as push:
        assert [parse_json(push.line()) for _ in range(2)] == [[1, 10], [2, 20]]
        replace(weir, "shown", "SELECT 'x' AS extra, id, least(price, 15) AS price FROM prices")
        assert weir.rows("shown")
        assert rows(weir, "SELECT * FROM shown WHERE id = 2;") == [[2, "x", 15]]
        weir.sql("INSERT INTO prices VALUES (3, 30);")
        seen = []
        while [3, 15] not in seen:
            seen.append(parse_json(push.line()))
        assert seen == [[2, 15], [3, 15]]

        replace(weir, "shown", "SELECT id FROM prices")
        assert "no longer has column" in push.rest()[-1]["message"]


# Dropping


@pytest.mark.thorough
def test_cascade_takes_the_dependent_views(cache, weir, database):
    create_layers(cache)
    weir.sql("CREATE INDEX by_version ON middle (version);")
    cache.create_view("names", "SELECT * FROM customers")
    cache.create_view("counted", "SELECT count(*) FROM names")
    cache.queries["counted"] = "SELECT count(*) FROM customers"
    replace(weir, "middle", "SELECT id, 1 / version AS version FROM base")
    for statement in ("DROP MATERIALIZED VIEW base", "DROP MATERIALIZED VIEW base RESTRICT"):
        assert '"middle", "peak"' in refusal(weir.sql, statement)

    (dropped,) = weir.sql("DROP MATERIALIZED VIEW base CASCADE;")
    assert '"middle", "peak"' in dropped["warnings"][0]["message"]
    assert "does not exist" in refusal(weir.sql, "DROP INDEX by_version;")
    cache.check()
    wait_until(lambda: published(database) == ["customers"], "the table to be released")
    weir.restart(kill=True)
    assert set(weir.views()) == {"names", "counted"}

    assert "CASCADE" in refusal(weir.sql, "DROP CONNECTOR shop;")
    weir.sql("DROP CONNECTOR shop CASCADE;")
    assert weir.views() == {}
    assert slots(database) == []


# Explaining and describing

JOINED = "SELECT o.id, o.label, c.name FROM orders o JOIN customers c ON c.id = o.customer"


def explain(weir, subject):
    return weir.sql(f"EXPLAIN {subject};")[0]["queryDescription"]


def test_explain_builds_nothing(cache, weir, database):
    database.execute(SHOP + "ANALYZE orders, customers")
    before = explain(weir, f"CREATE MATERIALIZED VIEW joined AS {JOINED}")
    assert before["sources"] == ["public.orders", "public.customers"]
    assert [field["name"] for field in before["fields"]] == ["id", "label", "name"]
    assert re.search(
        r"join on .*scan orders .*rows 300.*state: \d+ kB", before["executionPlan"], re.S
    )
    assert explain(weir, JOINED)["executionPlan"] == before["executionPlan"]
    assert "line 1, column 16" in refusal(explain, weir, "SELECT random() FROM orders")
    assert (weir.views(), published(database), loads(weir)) == ({}, [], 0)

    cache.create_view("joined", JOINED)
    cache.check()
    for subject in ("joined", "MATERIALIZED VIEW joined"):
        assert explain(weir, subject)["executionPlan"] == before["executionPlan"]
    over = explain(weir, "SELECT count(*) FROM joined")["executionPlan"]
    assert f"[rows {len(database.query(JOINED))}]" in over


@pytest.mark.thorough
def test_describe_counts_indexes_and_shares_those_of_joins(cache, weir, database):
    database.execute(SHOP)
    database.execute(
        "INSERT INTO orders SELECT n, 9, n, md5(n::text) FROM generate_series(301, 5000) n"
    )
    cache.create_view("first", JOINED)
    cache.check()
    alone = described(weir, "first")["size_bytes"]
    assert alone > 5000 * 32  # Its join's index has each label, though few orders are shown.
    cache.create_view("second", JOINED)
    cache.check()
    shared = described(weir, "first")["size_bytes"]
    assert 0.4 * alone < shared < 0.7 * alone

    cache.create_view("listed", "SELECT * FROM orders")
    cache.check("listed")
    bare = described(weir, "listed")["size_bytes"]
    weir.sql("CREATE INDEX ON listed (label);")
    await_indexes(weir, "listed")
    indexed = described(weir, "listed")
    assert indexed["size_bytes"] - bare == pytest.approx(indexed["indexes"][0]["size_bytes"], 0.2)
    assert indexed["indexes"][0]["size_bytes"] > 5000 * 16
