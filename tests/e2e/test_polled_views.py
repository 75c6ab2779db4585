"""Views over tables that the JDBC source polls."""

import random
import threading
import time

import pytest
from harness import Cache, refusal
from polled_sources import column, on, poll
from weir_server import wait_until

thorough = pytest.mark.thorough
BY_TIME = {"mode": "timestamp", "timestamp.column.name": "at"}


def connect(weir, target, config=None):
    """It polls only when a strong read asks, unless the config says otherwise."""
    cache = Cache(weir, getattr(target, "database", target))
    common = {"connector.class": "jdbc", "connection.url": target.url}
    cache.create_connector(common | {"poll.interval.ms": "3600000"} | (config or {}))
    return cache


def rows(weir, view):
    return [tuple(row.values()) for row in weir.rows(view)]


def view_error(weir, view):
    answer = weir.lookup(view, consistency="strong")
    assert answer.status == 409
    return answer.json()["message"]


@on("postgres", "mariadb", "sqlite", "odbc")
def test_bulk_mode_sees_every_kind_of_change(target, worker):
    target.run("CREATE TABLE items (id INTEGER PRIMARY KEY, kind VARCHAR(9), size INTEGER)")
    target.run("INSERT INTO items VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 5)")
    cache = connect(worker.weir, target)
    cache.create_view("sizes", "SELECT kind, sum(size) AS total FROM items GROUP BY kind")
    assert rows(worker.weir, "sizes") == [("a", 30), ("b", 5)]
    target.run("DELETE FROM items WHERE id = 3")
    target.run("UPDATE items SET size = 11 WHERE id = 1")
    target.run("INSERT INTO items VALUES (4, 'c', 1)")
    assert rows(worker.weir, "sizes") == [("a", 31), ("c", 1)]
    assert not worker.records("items")


@on("postgres", "mariadb", "sqlite")
def test_a_timestamp_upserts_and_sees_no_delete(target, worker):
    target.run("CREATE TABLE items (id INTEGER PRIMARY KEY, size INTEGER, at TIMESTAMP NULL)")
    target.run("INSERT INTO items VALUES (1, 10, '2020-01-01'), (2, 20, NULL), (3, 30, NULL)")
    cache = connect(worker.weir, target, BY_TIME | {"validate.non.null": "false"})
    cache.create_view("sizes", "SELECT id, size FROM items")
    assert rows(worker.weir, "sizes") == [(1, 10), (2, 20), (3, 30)]
    target.run("DELETE FROM items WHERE id = 3")
    for size in (21, 22):
        target.run(f"UPDATE items SET size = {size}, at = CURRENT_TIMESTAMP WHERE id = 2")
        assert rows(worker.weir, "sizes") == [(1, 10), (2, size), (3, 30)]
    worker.weir.restart()
    target.run("INSERT INTO items VALUES (4, 40, CURRENT_TIMESTAMP)")
    assert rows(worker.weir, "sizes") == [(1, 10), (2, 22), (3, 30), (4, 40)]


@on("postgres")
def test_postgres_keeps_its_types_and_a_table_needs_no_key(target, weir):
    target.run("""
        CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(6,2);
        CREATE TABLE items (n int, mood mood, cost price, tags text[], moods mood[], doc jsonb,
            at timestamptz, span interval, raw bytea, code char(3), host inet, wide float8);
        INSERT INTO items SELECT n / 2, 'glad', 1.5, '{a,"b c"}', '{sad}', '{"a": 1}', now(),
            '1 day 2 hours', '\\x00ff', 'a', '::1', 0.1 + n FROM generate_series(1, 3) n;
        INSERT INTO items (n, mood) VALUES (1, 'sad'), (1, 'sad')""")
    cache = connect(weir, target)
    cache.create_view("whole", "SELECT * FROM items WHERE wide > 0", key="wide")
    cache.create_view("moods", "SELECT n, min(mood), count(*), sum(cost) FROM items GROUP BY n")
    cache.check()


@thorough
@on("mariadb")
def test_mariadb_takes_the_nearest_types(target, weir):
    target.run("""CREATE TABLE items (id BIGINT UNSIGNED PRIMARY KEY, raw BLOB, span TIME,
        day DATE NOT NULL, at TIMESTAMP NULL, made YEAR, flag BIT(1))""")
    target.run(f"""INSERT INTO items VALUES ({2**64 - 1}, x'00ff', '-100:00:00', '0000-00-00',
        '2024-01-01 10:00:00', 2024, 1)""")
    connect(weir, target).create_view("whole", "SELECT * FROM items")
    at = "2024-01-01T10:00:00+00:00"
    assert rows(weir, "whole") == [(2**64 - 1, "\\x00ff", "-100:00:00", None, at, 2024, True)]


@on("mariadb")
def test_text_compares_in_its_collation(target, worker):
    target.run("""CREATE TABLE items (id INT PRIMARY KEY,
        loose VARCHAR(9) COLLATE utf8mb4_general_ci, exact VARCHAR(9) COLLATE utf8mb4_bin)""")
    target.run("INSERT INTO items VALUES (1, 'é', 'é'), (2, 'E', 'E'), (3, 'x', 'e')")
    cache = connect(worker.weir, target)
    for name, wanted in [("loose", [(1,), (2,)]), ("exact", [(3,)])]:
        query = f"SELECT id FROM items WHERE {name} = 'e'"
        cache.create_view(name, query)
        assert rows(worker.weir, name) == target.run(query) == wanted


@thorough
@on("postgres")
@pytest.mark.parametrize("config", [{}, {"mode": "incrementing"}], ids=["bulk", "incrementing"])
def test_schema_changes_are_followed(target, weir, config):
    create = "CREATE TABLE items (id serial PRIMARY KEY, size int); INSERT INTO items VALUES (1, 2)"
    target.run(f"{create}; CREATE TABLE others (id serial PRIMARY KEY)")
    cache = connect(weir, target, config)
    cache.create_view("sizes", "SELECT id, size FROM items")
    cache.create_view("counted", "SELECT count(*) FROM others")
    cache.check()
    target.run("ALTER TABLE items ALTER size TYPE numeric(5,1), ADD note text DEFAULT 'x'")
    cache.create_view("notes", "SELECT id, note FROM items")
    cache.check()
    target.run("ALTER TABLE items DROP size")
    assert "size" in view_error(weir, "sizes")
    target.run("DROP TABLE items; INSERT INTO others VALUES (1)")
    assert "items" in view_error(weir, "sizes")
    cache.check("counted")
    target.run(create)
    cache.check("sizes")


@thorough
@on("postgres")
def test_a_query_feeds_a_view(target, weir):
    target.run("CREATE TABLE log (id serial, name text, at timestamptz DEFAULT now())")
    target.run("INSERT INTO log (name) VALUES ('a'), ('b'), ('a')")
    config = BY_TIME | {"query": "SELECT name, id, at FROM log", "query.table.name": "latest"}
    assert "query.key.columns" in refusal(connect, weir, target, config)
    target.run("UPDATE log SET at = at - interval '1 hour' / id")
    cache = connect(weir, target, config | {"query.key.columns": "name"})
    cache.create_view("last", "SELECT name, id FROM latest")
    assert rows(weir, "last") == [("a", 3), ("b", 2)]
    target.run("INSERT INTO log (name) VALUES ('b')")
    assert rows(weir, "last") == [("a", 3), ("b", 4)]


@on("postgres")
def test_only_tables_that_views_read_are_polled_for_them(target, worker):
    sessions = """SELECT 1 FROM pg_stat_activity
        WHERE application_name = 'weir' AND datname = current_database()"""
    target.run("CREATE TABLE items AS SELECT 1 AS id; CREATE TABLE locked (id int)")
    cache = connect(worker.weir, target, {"poll.interval.ms": "10"})
    wait_until(lambda: not target.run(sessions), "no connection")
    with target.database.connect() as other, other.transaction():
        other.execute("LOCK locked")
        cache.create_view("counted", "SELECT count(*) FROM items")
        cache.check()
    cache.drop_view("counted")
    wait_until(lambda: not target.run(sessions), "no connection")
    worker.weir.sql("DROP CONNECTOR shop;")

    poll(worker, target, "bulk", {"table.whitelist": "items"})
    cache.create_view("counted", "SELECT count(*) FROM items")
    cache.check()
    assert column(worker, 1) == [1]


@thorough
@pytest.mark.randomised
@on("postgres")
@pytest.mark.parametrize("config", [{}, BY_TIME], ids=["bulk", "timestamp"])
def test_views_serve_whole_commits_through_endless_polls_and_kills(target, weir, config):
    for table in ("cash", "bank"):
        target.run(
            f"CREATE TABLE {table} (id int PRIMARY KEY, amount int, at timestamptz NOT NULL)"
        )
        target.run(f"INSERT INTO {table} SELECT n, 0, '2020-01-01' FROM generate_series(1, 5000) n")
    cache = connect(
        weir, target, config | {"poll.interval.ms": "0", "timestamp.delay.interval.ms": "5000"}
    )
    query = "SELECT sum(c.amount + b.amount) AS total, count(*) FROM cash c JOIN bank b USING (id)"
    cache.create_view("balance", query)
    cache.create_view("held", "SELECT sum(amount) FROM cash")
    cache.check()
    is_done = threading.Event()

    def move_money():
        generator = random.Random(3)
        move = "UPDATE {} SET amount = amount + {}, at = now() WHERE id = {};"
        with target.database.connect() as connection:
            while not is_done.wait(0.002):
                one, other = generator.randint(1, 5000), generator.randint(1, 5000)
                connection.execute(move.format("cash", 1, one) + move.format("bank", -1, other))

    writer = threading.Thread(target=move_money)
    writer.start()
    try:
        for _ in range(3):
            assert weir.rows("balance") == [{"total": 0, "count": 5000}]
            deadline = time.monotonic() + 1
            while time.monotonic() < deadline:
                assert weir.lookup("balance").checked()["rows"] == [{"total": 0, "count": 5000}]
            weir.restart(kill=True)
    finally:
        is_done.set()
        writer.join()
    cache.check()
