"""Views over views, and over ksqlDB's streams and tables."""

import os
import random
import re
from decimal import Decimal

import pytest
from capture_tools import failure
from generated_queries import QueryGenerator
from generated_schema import filling, make_tables, transaction
from harness import refusal
from ksql_tools import append, run
from test_types import TYPES, assert_same_bytes, columns, insert_rows
from weir_server import wait_until

SHOP = """
    CREATE TABLE orders (id int PRIMARY KEY, customer int, amount int);
    INSERT INTO orders SELECT n, n % 5, n FROM generate_series(1, 30) n;
"""
TOTALS = "SELECT customer, sum(amount) AS total FROM orders GROUP BY customer"


def stack(cache, name, query, key=None):
    """The database gets a plain view, so that it too can read the name."""
    cache.database.execute(f"CREATE VIEW {name} AS {query}")
    cache.create_view(name, query, key)


def test_views_follow_the_views_that_they_read(cache, weir, database):
    half = "CREATE FUNCTION half(n bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN n / 2"
    database.execute(SHOP + half)
    weir.sql(half)
    stack(cache, "totals", TOTALS)
    stack(cache, "halves", "SELECT customer, half(total) FROM totals")
    stack(cache, "best", "SELECT * FROM halves ORDER BY half DESC, customer LIMIT 2")
    stack(cache, "amounts", "SELECT amount % 3 AS rest FROM orders")
    stack(cache, "rests", "SELECT rest, count(*) FROM amounts GROUP BY rest")
    cache.create_view("packed", "SELECT id, ROW(id, customer) AS pair, ARRAY[amount] FROM orders")
    cache.create_view("repacked", "SELECT * FROM packed")
    cache.queries["repacked"] = cache.queries["packed"]
    stack(cache, "constant", "SELECT 7 AS seven")
    joined = "orders JOIN totals USING (customer), constant"
    stack(cache, "shares", f"SELECT id, seven * amount / total AS share FROM {joined}")
    cache.check()
    assert weir.views()["halves"]["key"] == ["customer"]
    for change in [
        "UPDATE orders SET customer = 9, amount = 500 WHERE id < 4",
        "DELETE FROM orders WHERE customer = 2; INSERT INTO orders VALUES (99, NULL, 1)",
        "ALTER TABLE orders ADD note text; INSERT INTO orders VALUES (100, 1, 1)",
    ]:
        database.execute(change)
        cache.check(*reversed(cache.queries))
    weir.kill()
    database.execute("UPDATE orders SET amount = amount + 1")
    weir.start()
    cache.check()

    described = weir.sql("DESCRIBE halves;")[0]["sourceDescription"]
    assert (described["tables"], described["views"]) == (["totals"], ["best"])


@pytest.mark.thorough
def test_a_failure_passes_up_and_heals(cache, weir, database):
    database.execute(SHOP)
    stack(cache, "by_amount", "SELECT amount, 1000 / amount AS part FROM orders", key="amount")
    stack(cache, "parts", "SELECT count(*), sum(part) FROM by_amount")
    cache.check()
    database.execute("UPDATE orders SET amount = 0 WHERE id = 1")
    assert re.search('reads view "by_amount".*division by zero', failure(weir, "parts"), re.S)
    database.execute("UPDATE orders SET amount = 2 WHERE id = 1")
    stack(cache, "late", "SELECT * FROM by_amount")
    assert "duplicate key" in failure(weir, "parts")
    assert "duplicate key" in failure(weir, "late")
    database.execute("DELETE FROM orders WHERE id = 2")
    cache.check()


@pytest.mark.parametrize(
    "log_settings", ["embedded", pytest.param("kafka", marks=pytest.mark.thorough)], indirect=True
)
def test_views_read_streams_and_tables(make_weir, log_settings):
    weir = make_weir(log_settings)
    clicks, pages = (f"{name}_{weir.api.port}" for name in ("clicks", "pages"))
    run(
        weir,
        f"""CREATE STREAM clicks (page STRING KEY, ms INT, via STRUCT<site STRING>)
        WITH (kafka_topic='{clicks}', partitions=2, value_format='JSON');
        CREATE TABLE pages (page STRING PRIMARY KEY, weight DECIMAL(4,1))
        WITH (kafka_topic='{pages}', partitions=2, value_format='JSON');
        CREATE TABLE hits WITH (kafka_topic='hits_{clicks}')
        AS SELECT page, COUNT(*) AS hits FROM clicks GROUP BY page;""",
    )
    first = ("a", {"ms": 5, "via": {"site": "x"}}, 1)
    append(weir, clicks, first, first, ("b", "{broken", 2), ("a", None, 3))
    append(weir, pages, ("a", {"weight": 1}, 1), ("a", {"weight": 1.5}, 2), ("gone", None, 3))
    weir.sql(
        """CREATE MATERIALIZED VIEW weighed AS
        SELECT page, sum(ms * weight) AS total, max(via ->> 'SITE') AS site
        FROM clicks JOIN pages USING (page) GROUP BY page;
        CREATE MATERIALIZED VIEW all_hits AS SELECT sum(hits) FROM hits;"""
    )
    assert weir.rows("weighed") == [{"page": "a", "total": Decimal("15.0"), "site": "x"}]
    assert weir.rows("all_hits") == [{"sum": 2}]

    weir.sql(
        """INSERT INTO clicks (page, ms) VALUES ('b', 7);
        INSERT INTO pages (page, weight) VALUES ('b', 2);"""
    )
    append(weir, pages, ("a", None, 4))
    assert weir.rows("all_hits") == [{"sum": 3}]
    assert weir.rows("weighed") == [{"page": "b", "total": Decimal("14.0"), "site": None}]

    assert '"weighed"' in refusal(weir.sql, "DROP TABLE pages;")
    weir.sql("ALTER TABLE pages ADD COLUMN title STRING;")
    (dropped,) = weir.sql("DROP TABLE pages CASCADE;")
    assert '"weighed"' in dropped["warnings"][0]["message"]
    assert "weighed" not in weir.views()


@pytest.mark.thorough
def test_a_hundred_levels_are_maintained_and_replaced(weir):
    def level(number):
        source = f"level{number - 1}"
        return f"CREATE MATERIALIZED VIEW level{number} AS SELECT id, n + 1 AS n FROM {source};"

    weir.sql("CREATE TABLE level0 (id int PRIMARY KEY, n int);")
    weir.sql("".join(map(level, range(1, 101))) + "INSERT INTO level0 VALUES (1, 0);")
    assert weir.rows("level100") == [{"id": 1, "n": 100}]
    assert "at most 100 levels" in refusal(weir.sql, level(101))
    weir.sql(
        """CREATE INDEX ON level100 (n);
        CREATE OR REPLACE MATERIALIZED VIEW level1 AS SELECT id, n + 1001 AS n FROM level0;"""
    )
    assert weir.rows("level100", n="gt.0") == [{"id": 1, "n": 1100}]


@pytest.mark.thorough
def test_a_stream_is_counted_once_across_crashes(make_weir, log_settings):
    weir = make_weir(log_settings)
    topic = f"numbers_{weir.api.port}"
    weir.sql(
        f"""CREATE STREAM numbers (n BIGINT)
        WITH (kafka_topic='{topic}', partitions=3, value_format='JSON');
        CREATE TABLE latest (id STRING PRIMARY KEY, n BIGINT)
        WITH (kafka_topic='{topic}', value_format='JSON');"""
    )
    count = 0
    for turn in range(4):
        records = [(f"k{n % 100}", {"n": n}, n) for n in range(count, count + 15_000)]
        append(weir, topic, *records)
        count += len(records)
        if turn == 0:
            weir.sql(
                """CREATE MATERIALIZED VIEW tens AS SELECT n % 10 AS digit, count(*), sum(n)
                FROM numbers GROUP BY 1;
                CREATE MATERIALIZED VIEW whole AS SELECT sum(count) AS count, sum(sum) FROM tens;
                CREATE MATERIALIZED VIEW oldest AS SELECT count(*), min(n) FROM latest;"""
            )
        weir.restart(kill=turn != 2)
        assert weir.rows("whole") == [{"count": count, "sum": count * (count - 1) // 2}]
        assert weir.rows("oldest") == [{"count": 100, "min": count - 100}]


@pytest.mark.thorough
def test_every_type_passes_through_a_view(cache, database):
    database.execute(TYPES)
    definitions = ", ".join(f"c{number} {kind}" for number, (kind, _) in enumerate(columns()))
    database.execute(f"CREATE TABLE things (id int PRIMARY KEY, {definitions})")
    insert_rows(database, 0)
    stack(cache, "lower_layer", "SELECT * FROM things")
    stack(cache, "upper_layer", "SELECT * FROM lower_layer")
    assert_same_bytes(cache, "upper_layer")
    database.execute("UPDATE things SET id = id + 1000")
    assert_same_bytes(cache, "upper_layer")


@pytest.mark.thorough
def test_no_layer_shows_part_of_a_large_transaction(make_weir, log_settings, database):
    weir = make_weir(log_settings | {"memory.limit": "64MB"})
    database.execute(
        """CREATE TABLE accounts (id int PRIMARY KEY, balance int, note text);
        INSERT INTO accounts SELECT n, 0, repeat('x', 100) FROM generate_series(1, 30000) n"""
    )
    weir.sql(
        f"""CREATE SOURCE CONNECTOR bank WITH
        ('connector.class' = 'postgres', 'connection.url' = '{database.url}');
        CREATE MATERIALIZED VIEW copied AS SELECT * FROM accounts;
        CREATE MATERIALIZED VIEW gaps AS SELECT id, a.balance - c.balance AS gap, c.balance
        FROM accounts a JOIN copied c USING (id);
        CREATE MATERIALIZED VIEW summary AS
        SELECT count(*), sum(abs(gap)) AS gap, sum(balance), max(balance) FROM gaps;"""
    )
    for turn in range(1, 5):

        def has_caught_up(turn=turn):
            response = weir.lookup("summary")
            if response.status == 503:
                return False
            (row,) = response.checked()["rows"]
            assert (row["count"], row["gap"], row["sum"]) == (30000, 0, 0)
            return row["max"] == turn

        database.execute(f"UPDATE accounts SET balance = {turn} * (id % 2 * 2 - 1)")
        if turn % 2:
            weir.lookup("summary", consistency="strong", timeout_ms=400 * turn)
            weir.restart(kill=True)
        wait_until(has_caught_up, "the transaction", timeout=120)


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(20 if os.environ.get("SOAK") else 1))
def test_generated_queries_in_layers(cache, weir, database, seed):
    """Each query reads views of the tables, and is itself read by a view."""
    generator = random.Random(seed)
    tables = make_tables(generator)
    writer = QueryGenerator(generator, tables)
    database.execute("SET jit = off")
    database.execute(filling(generator, tables))
    for table in tables:
        stack(cache, f"over_{table.name}", f"SELECT * FROM {table.name}")

    def layered(name):
        return f"over_{name[0]}" if generator.random() < 0.7 else name[0]

    for number in range(30):
        stack(cache, f"v{number}", re.sub(r"\bt\d\b", layered, writer.statement()))
        stack(cache, f"top{number}", f"SELECT * FROM v{number}")
    for _ in range(4):
        for _ in range(generator.randint(2, 12)):
            database.execute(transaction(generator, tables))
        if generator.random() < 0.3:
            weir.restart(kill=True)
        cache.check()
