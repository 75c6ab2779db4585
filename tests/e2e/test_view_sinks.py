"""Sinks that take a materialized view, with PostgreSQL as the oracle."""

import json
import os
import random
import time
from collections import Counter

import psycopg
import pytest
import redis
from connect_client import AS_TEXT, TRANSFORMS, Connector, file_sink
from daemons import RedisServer
from harness import PASSWORD, Cache, exact, literal
from sink_targets import PostgresTarget
from task_tools import await_lines, lines_of, unique
from test_types import TYPES, VALUES
from weir_server import ROOT, parse_json, wait_until

SHOP = """
    CREATE TABLE orders (id int PRIMARY KEY, customer int NOT NULL, amount numeric(8,2));
    INSERT INTO orders SELECT n, n % 7, n * 1.25 FROM generate_series(1, 40) n;
"""
TOTALS = "SELECT customer, count(*) AS orders, sum(amount) AS total FROM orders GROUP BY customer"


class Shop(Cache):
    """Its sinks write to tables of the same database, which no view reads."""

    def __init__(self, worker, database):
        super().__init__(worker.weir, database)
        self.worker = worker
        database.execute(SHOP)
        self.create_connector()

    def sink(self, example, config):
        example = json.loads((ROOT / "config" / example).read_text())["config"]
        return Connector(self.weir.connect_api, unique("sink"), {**example, **config})

    def to_table(self, topics="customer_totals", **config):
        place = {"connection.url": PostgresTarget(self.database).url, "topics": topics}
        return self.sink("view-to-table.json", {**place, **config})

    def to_redis(self, server, **config):
        place = {"redis.hosts": f"127.0.0.1:{server.port}", "redis.password": PASSWORD}
        return self.sink("view-to-redis.json", {**place, **config})

    def replace_view(self, query, name="customer_totals"):
        self.weir.sql(f"CREATE OR REPLACE MATERIALIZED VIEW {name} AS {query};")

    def await_equal(self, read, query):
        expected = Counter(exact(row) for row in self.database.answer(query))
        deadline = time.monotonic() + 60
        while (found := Counter(map(exact, read()))) != expected and time.monotonic() < deadline:
            time.sleep(0.03)
        assert found == expected

    def await_table(self, query, table="customer_totals"):
        def read():
            try:
                return self.database.answer(f"SELECT * FROM {table}")
            except psycopg.errors.UndefinedTable:
                return []

        self.await_equal(read, query)

    def await_redis(self, server, query):
        self.await_equal(lambda: contents(server).values(), query)


def contents(server):
    with redis.Redis("127.0.0.1", server.port, 0, PASSWORD) as client:
        keys = client.keys()
        pairs = zip(keys, client.mget(keys) if keys else [], strict=True)
        return {key.decode(): parse_json(value) for key, value in pairs if value}


def await_trace(sink, text):
    wait_until(lambda: text in sink.tasks()[0].get("trace", ""), f"a trace with {text}")


@pytest.fixture
def shop(database, worker):
    return Shop(worker, database)


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


def test_the_examples_keep_a_view_in_a_table_and_in_redis(
    database, make_worker, log_settings, server
):
    shop = Shop(make_worker({**log_settings, "value.converter.schemas.enable": "false"}), database)
    shop.to_redis(server, **AS_TEXT)
    shop.create_view("customer_totals", TOTALS)
    shop.to_table()
    for change in (
        "SELECT",
        "DELETE FROM orders WHERE customer = 3; UPDATE orders SET customer = 9 WHERE id < 9",
        "TRUNCATE orders; INSERT INTO orders VALUES (1, 3, NULL)",
    ):
        database.execute(change)
        shop.await_table(TOTALS)
        shop.await_redis(server, TOTALS)
    assert contents(server) == {"totals:3": {"customer": 3, "orders": 1, "total": None}}


@pytest.mark.concurrent
def test_the_target_follows_a_view_that_is_replaced_fails_and_is_dropped(shop, server):
    shop.create_view("customer_totals", TOTALS)
    sink = shop.to_redis(server)
    shop.await_redis(server, TOTALS)
    shares = "SELECT id, 100 / (customer + 1) AS share FROM orders WHERE id > 3"
    as_text = "SELECT id::text, customer FROM orders WHERE id < 6"
    for query, key in (as_text, " PRIMARY KEY (id)"), (shares, ""):
        shop.replace_view(query + key)
        shop.await_redis(server, query)

    before = contents(server)
    shop.database.execute("UPDATE orders SET customer = -1 WHERE id = 9")
    await_trace(sink, "division by zero")
    shop.database.execute("DELETE FROM orders WHERE id > 20")
    shop.weir.lookup("customer_totals", consistency="strong")
    assert contents(server) == before
    shop.database.execute("UPDATE orders SET customer = 1 WHERE id = 9")
    shop.await_redis(server, shares)
    sink.await_state("RUNNING")

    shop.weir.sql("DROP MATERIALIZED VIEW customer_totals;")
    await_trace(sink, 'view "customer_totals" does not exist')
    shop.weir.restart()
    await_trace(sink, 'view "customer_totals" does not exist')
    shop.await_redis(server, shares)
    shop.replace_view("SELECT customer FROM orders")
    await_trace(sink, "has no key")
    shop.replace_view("SELECT count(*) FROM orders")
    wait_until(lambda: contents(server) == {"totals:customer_totals": {"count": 20}}, "one row")


@pytest.mark.thorough
def test_a_sink_follows_the_replacement_of_a_view_below_its_own(shop):
    query = "SELECT * FROM orders WHERE {}"
    shop.create_view("chosen", query.format("true"))
    shop.create_view("customer_totals", TOTALS.replace("FROM orders", "FROM chosen"))
    shop.to_table()
    shop.await_table(TOTALS)

    failing = "customer < 3 + 0 / (id - 40)"
    shop.replace_view(query.format(failing), "chosen")
    shop.database.execute("DELETE FROM orders WHERE id = 1")
    shop.await_table(TOTALS)
    shop.database.execute("DELETE FROM orders WHERE id = 40")
    shop.await_table(TOTALS + " HAVING customer < 3")


def test_each_commit_sends_only_the_rows_that_it_changed(shop):
    shop.create_view("v", "SELECT id, customer FROM orders WHERE id < 4")
    output = shop.worker.output
    steps = {"transforms": "t", "transforms.t.type": TRANSFORMS + "ReplaceField$Value"}
    sink = shop.worker.create({**file_sink(output, "V"), **steps, "transforms.t.exclude": "id"})
    assert await_lines(output, 3) == [f"Struct{{customer={n}}}" for n in (1, 2, 3)]
    shop.weir.restart()
    shop.database.execute(
        """UPDATE orders SET amount = 0; UPDATE orders SET customer = customer + 10 WHERE id < 3;
        UPDATE orders SET customer = 1 WHERE id = 1; DELETE FROM orders WHERE id = 3;
        INSERT INTO orders VALUES (0, 0, 0); DELETE FROM orders WHERE id = 0"""
    )
    assert await_lines(output, 5)[3:] == ["Struct{customer=12}", "null"]
    sink.stop()
    sink.call("DELETE", "/offsets")
    sink.call("PUT", "/resume")
    assert await_lines(output, 7)[5:] == ["Struct{customer=1}", "Struct{customer=12}"]


def test_a_topic_that_has_records_keeps_its_name(shop):
    name, worker = unique("both").replace("-", "_"), shop.worker
    shop.create_view(name, "SELECT id FROM orders WHERE id = 1")
    worker.send("first", topic=name)
    worker.create(file_sink(worker.output, name))
    worker.create({**file_sink(worker.input, f"view:{name}, {name}"), "tasks.max": "2"})
    worker.send("second", topic=name)
    assert await_lines(worker.output, 2) == ["first", "second"]
    assert set(await_lines(worker.input, 3)) == {"Struct{id=1}", "first", "second"}
    wait_until(lambda: f"write topics=view:{name}" in shop.weir.log(), "the warning")
    assert len(lines_of(worker.output)) == 2


@pytest.mark.thorough
def test_every_type_reaches_a_table_exactly_or_fails_its_record(shop):
    unfit = {"NaN", "Infinity", "-Infinity", "infinity", "-infinity", VALUES["timestamp"][1]}
    unfit.add("1e131071")  # Python does not read so many digits.
    kinds = [kind for kind in VALUES if kind != "money"]
    shop.database.execute(TYPES)
    for index, kind in enumerate(kinds):
        is_picky = kind.startswith(("numeric", "date", "timestamp")) and kind != "timestamptz"
        texts = [text for text in VALUES[kind] if not (is_picky and text in unfit)]
        rows = ", ".join(f"({n}, {literal(text)})" for n, text in enumerate(texts))
        shop.database.execute(
            f"""CREATE TABLE t{index} (id int PRIMARY KEY, one {kind}, many {kind}[]);
            INSERT INTO t{index} VALUES {rows}, (-1, NULL);
            UPDATE t{index} SET many = ARRAY[one, NULL] WHERE {literal(kind)} <> 'box';
            CREATE TABLE v{index} (LIKE t{index} INCLUDING ALL)"""
        )
        shop.create_view(f"v{index}", f"SELECT * FROM t{index}")
    sink = shop.to_table(",".join(f"v{index}" for index in range(len(kinds))), **{"tasks.max": "2"})
    for index in range(len(kinds)):
        shop.await_table(f"SELECT * FROM t{index}", f"v{index}")

    index = kinds.index("numeric")
    shop.database.execute(f"INSERT INTO t{index} VALUES (50, 1), (51, 'NaN'), (52, 2)")
    wait_until(lambda: "numeric that is not finite" in str(sink.tasks()), "the task to fail")
    tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": shop.worker.topic}
    tolerant["errors.deadletterqueue.topic.replication.factor"] = "1"
    sink.call("PATCH", "/config", tolerant)
    shop.await_table(f"SELECT * FROM t{index} WHERE id <> 51", f"v{index}")
    assert shop.worker.await_records(1)[0]["key"] == b'{"id":51}'


@pytest.mark.thorough
def test_a_key_that_is_spelt_anew_leaves_no_twin_and_new_columns_arrive(shop, server):
    shop.database.execute("CREATE TABLE t (k numeric PRIMARY KEY); INSERT INTO t VALUES (1.0), (2)")
    shop.create_view("customer_totals", "SELECT * FROM t")
    shop.to_redis(server)
    shop.to_table()
    for change in (
        "SELECT",
        "UPDATE t SET k = 1.00 WHERE k = 1",
        "ALTER TABLE t ADD note text DEFAULT 'new'; DELETE FROM t WHERE k = 2",
        "ALTER TABLE t ALTER note TYPE text USING note || '!'",
    ):
        shop.database.execute(change)
        shop.weir.rows("customer_totals")
        shop.await_redis(server, "SELECT * FROM t")
        shop.await_table("SELECT * FROM t")


def write_at_random(database, rng):
    low, customer = rng.randrange(30_000), rng.randrange(3000)
    some = f"id BETWEEN {low} AND {low + rng.choice([0, 20, 3000])}"
    database.execute(
        rng.choice(
            [
                f"DELETE FROM orders WHERE {some}",
                f"UPDATE orders SET customer = {customer} + id % 500 WHERE {some}",
                f"UPDATE orders SET amount = amount + 1 WHERE {some}",
                f"""INSERT INTO orders SELECT id, id % 4000, 1 FROM generate_series(0, 33000) id
                WHERE {some} ON CONFLICT DO NOTHING""",
            ]
        )
    )


@pytest.mark.thorough
@pytest.mark.randomised
def test_targets_end_equal_after_random_writes_and_kills(
    database, make_worker, log_settings, server
):
    shop = Shop(make_worker(log_settings), database)
    rng = random.Random(7)
    database.execute("INSERT INTO orders SELECT n, n % 4000, 2 FROM generate_series(41, 30000) n")
    shop.create_view("customer_totals", TOTALS)
    shop.create_view("copy", "SELECT * FROM orders")
    shop.to_table("customer_totals,copy")
    shop.to_redis(server, topics="copy")
    for _ in range(40 if os.environ.get("SOAK") else 8):
        for _ in range(rng.randrange(1, 25)):
            write_at_random(database, rng)
        time.sleep(rng.random() * 0.3)
        shop.weir.kill()
        write_at_random(database, rng)
        shop.weir.start()
    shop.await_table(TOTALS)
    shop.await_table("SELECT * FROM orders", "copy")
    shop.await_redis(server, "SELECT * FROM orders")


@pytest.mark.thorough
def test_a_sink_that_was_down_gets_only_the_latest_rows(shop):
    shop.database.execute("INSERT INTO orders SELECT n, 1, 2 FROM generate_series(41, 50000) n")
    shop.create_view("copy", "SELECT * FROM orders")
    sink = shop.worker.create(file_sink(shop.worker.output, "copy"))
    await_lines(shop.worker.output, 50_000)
    sink.call("PUT", "/pause")
    sink.await_state("PAUSED")
    # These name more keys than are kept for a sink that is behind.
    for step in 1, 1, 1, 1, 1, 1, -6:
        shop.database.execute(f"UPDATE orders SET customer = customer + {step}")
        shop.weir.rows("copy", id="eq.1")
    shop.database.execute("DELETE FROM orders WHERE id = 49999")
    shop.weir.rows("copy", id="eq.1")
    sink.call("PUT", "/resume")
    assert await_lines(shop.worker.output, 50_001)[50_000:] == ["null"]
