"""With several engine.threads, views equal the database, and queries give the same records."""

import os
import random
import time

import pytest
from generated_queries import QueryGenerator
from generated_schema import filling, make_tables, transaction
from harness import Cache
from stream_tools import declare, read, run, settle, write
from test_ksql_recovery import preload, read_by_key, start_queries
from test_stacked_views import stack

pytestmark = pytest.mark.concurrent

THREADS = {"engine.threads": "3"}
JOIN = "FROM orders o JOIN customers c ON c.id = o.customer"
VIEWS = {
    "by_region": f"SELECT c.region, count(*), max(o.amount * c.rate) {JOIN} GROUP BY 1",
    "by_rate": f"SELECT c.rate, sum(o.amount + c.region) {JOIN} GROUP BY 1",
    "large": f"SELECT o.id, c.region {JOIN} WHERE o.amount * c.rate > 580",
    "regions": "SELECT count(*) AS regions, sum(count) AS orders FROM by_region",
}


@pytest.fixture
def threaded(make_weir, database):
    cache = Cache(make_weir({**THREADS, "memory.limit": "64MB"}), database)
    cache.create_connector()
    return cache


def test_views_share_mirrors_and_indexes_across_threads(threaded, database):
    database.execute("""
        CREATE TABLE customers (id int PRIMARY KEY, region int, rate int);
        CREATE TABLE orders (id int PRIMARY KEY, customer int, amount int);
        INSERT INTO customers SELECT n, n % 9, n % 7 FROM generate_series(1, 1500) n;
        INSERT INTO orders SELECT n, n % 1600, n % 100 FROM generate_series(1, 6000) n""")
    for name, query in VIEWS.items():
        stack(threaded, name, query)
    for turn in range(3):
        threaded.check()
        database.execute(f"""
            UPDATE orders SET customer = (customer * 7 + {turn}) % 1600 WHERE id % 3 = {turn};
            UPDATE customers SET rate = (rate + id) % 7, region = (region + 1) % 9;
            DELETE FROM orders WHERE id % 11 = {turn};
            UPDATE customers SET rate = 6 - rate WHERE id % 2 = 0""")
        if turn == 1:
            threaded.weir.settings["engine.threads"] = "2"
            threaded.weir.restart(kill=True)
    threaded.check()


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(10 if os.environ.get("SOAK") else 1))
def test_generated_queries_on_several_threads(threaded, database, seed):
    generator = random.Random(1000 + seed)
    tables = make_tables(generator)
    writer = QueryGenerator(generator, tables)
    database.execute("SET jit = off")
    database.execute(filling(generator, tables))
    for number in range(30):
        threaded.create_view(f"v{number}", writer.statement())
    for _ in range(4):
        for _ in range(generator.randint(2, 12)):
            database.execute(transaction(generator, tables))
        threaded.check()


def test_stream_queries_give_what_one_thread_does(make_weir, embedded_only):
    weir = make_weir(THREADS)
    sources = preload(weir, 4000)
    together = start_queries(weir, sources)
    run(weir, "RESUME ALL;")
    time.sleep(0.1)
    weir.restart(kill=True)
    settle(weir, sources[0])
    weir.settings["engine.threads"] = "1"
    weir.restart()
    alone = start_queries(weir, sources)
    run(weir, "RESUME ALL;")
    settle(weir, sources[0])
    for one, other in zip(together, alone, strict=True):
        records = read_by_key(weir, one)
        assert len(records) > 200
        assert records == read_by_key(weir, other)


def test_chained_and_replaced_queries_keep_their_state(make_weir, embedded_only):
    weir = make_weir(THREADS)
    counts = (
        "CREATE OR REPLACE TABLE counts AS SELECT k, COUNT(*) AS n FROM kept WHERE {} GROUP BY k;"
    )
    run(weir, declare("STREAM", "words") + "CREATE STREAM kept AS SELECT * FROM words;")
    for turn in range(1, 5):
        run(weir, counts.format(f"v <> 'not {turn}'"))
        write(weir, [("words", "a", "x", turn)])
        assert weir.lookup("counts", "a").checked() == {"K": "a", "N": turn}
    assert len(read(weir, "KEPT")) == 4
