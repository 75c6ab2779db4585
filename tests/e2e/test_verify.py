"""VERIFY MATERIALIZED VIEW."""

import json
import random
import threading
from contextlib import contextmanager

import pytest
from harness import refusal
from test_command_line import run

SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, name varchar(20));
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(10, 2))
"""
TOTALS = (
    "SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total, avg(o.amount) AS mean "
    "FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name"
)


SIDES = ("database", "view")


def fill(database):
    for statement in SHOP.split(";"):
        database.execute(statement)
    customers = ", ".join(f"({n}, 'name {n}')" for n in range(20))
    orders = ", ".join(f"({n}, {n % 20}, {n})" for n in range(200))
    database.execute(f"INSERT INTO customers VALUES {customers}")
    database.execute(f"INSERT INTO orders VALUES {orders}")


def verify(weir, view):
    (result,) = weir.sql(f"VERIFY MATERIALIZED VIEW {view};")
    return result


@contextmanager
def writing(database):
    done = threading.Event()

    def write(seed):
        chance = random.Random(seed)
        with database.connect() as connection, connection.cursor() as cursor:
            while not done.wait(0.001):
                cursor.execute(
                    f"UPDATE orders SET amount = amount + 1, customer_id = {chance.randrange(22)} "
                    f"WHERE id = {chance.randrange(20, 200)}"
                )

    writers = [threading.Thread(target=write, args=[seed]) for seed in range(2)]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        done.set()
        for writer in writers:
            writer.join()


def check_under_load(cache):
    fill(cache.database)
    cache.create_view("totals", TOTALS)
    with writing(cache.database):
        results = [verify(cache.weir, "totals") for _ in range(4)]
    assert [result["differences"] for result in results] == [[]] * 4
    assert all(result["equal"] and result["rows"] == 20 for result in results)
    assert len({result["position"] for result in results}) > 1


def test_it_passes_under_load_and_names_corrupted_rows(cache):
    check_under_load(cache)

    # pg_surgery revives and destroys rows behind the log's back.
    with cache.database.connect() as connection, connection.transaction(force_rollback=True):
        ((aborted,),) = connection.execute(
            "INSERT INTO customers VALUES (30, 'new') RETURNING ctid"
        )
    cache.database.execute("INSERT INTO orders VALUES (500, 30, 1), (501, 3, 1)")
    cache.database.admin(f"""
        CREATE EXTENSION pg_surgery;
        SELECT heap_force_freeze('customers', ARRAY['{aborted}'::tid]);
        SELECT heap_force_kill('customers', ARRAY(SELECT ctid FROM customers WHERE id = 4));
        SELECT heap_force_kill('orders', ARRAY(SELECT ctid FROM orders WHERE id = 501))""")
    result = verify(cache.weir, "totals")
    assert (result["equal"], result["difference_count"]) == (False, 3)
    counts = {
        json.loads(row["key"])["id"]: [
            json.loads(row[side] or "{}").get("orders") for side in SIDES
        ]
        for row in result["differences"]
    }
    third = cache.database.value("SELECT count(*) FROM orders WHERE customer_id = 3")
    fourth = cache.database.value("SELECT count(*) FROM orders WHERE customer_id = 4")
    assert counts == {3: [third, third + 1], 4: [None, fourth], 30: [1, None]}

    shell = run("sql", cache.weir.api.url, "-e", "VERIFY MATERIALIZED VIEW totals")
    assert shell.returncode == 1 and "in 3 rows" in shell.stdout and "name 4" in shell.stdout


def test_it_passes_under_load_on_mysql(mysql_cache):
    check_under_load(mysql_cache)


@pytest.mark.thorough
def test_it_runs_any_query_of_one_database(cache):
    weir, database = cache.weir, cache.database
    fill(database)
    database.execute("""
        ALTER TABLE orders ADD placed timestamptz DEFAULT now(), ADD weight float8 DEFAULT 0.1;
        UPDATE orders SET placed = now() - interval '1 hour' + id * interval '100 ms'""")
    function = "CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql IMMUTABLE RETURN 2 * x"
    weir.sql(function)
    cache.create_view("totals", TOTALS)
    queries = [
        "SELECT count(*) FROM shop.public.orders WHERE placed > now() - interval '1 hour'",
        "SELECT customer_id FROM orders",
        "SELECT id, customer_id FROM orders ORDER BY customer_id LIMIT 15",
        "SELECT customer_id, sum(weight), json_agg(o ORDER BY id) FROM orders o GROUP BY 1",
        "SELECT c, c.id, c.id FROM customers c -- a comment",
        "WITH orders AS (SELECT id FROM customers) SELECT * FROM orders",
        "SELECT t.id, t.total, rank() OVER (ORDER BY t.total) FROM totals t, Totals WHERE "
        "totals.id = t.id",
        "SELECT id, twice(id) FROM `orders` WITH DATA",
    ]
    for number, query in enumerate(queries):
        weir.sql(f"CREATE MATERIALIZED VIEW v{number} AS {query}")
    assert "on the database" in refusal(verify, weir, "v7")
    database.execute(function)
    with writing(database):
        for number, query in enumerate(queries):
            result = verify(weir, f"v{number}")
            assert result["equal"] and result["rows"], (query, result)

    weir.sql("CREATE TABLE own (id int PRIMARY KEY)")
    cache.create_view("mixed", "SELECT id FROM own JOIN orders USING (id)")
    cache.create_view("broken", "SELECT id, 1 / id FROM orders")
    assert 'Only Weir has "own"' in refusal(verify, weir, "mixed")
    assert "division by zero" in refusal(verify, weir, "broken")
    assert 'Did you mean "totals"' in refusal(verify, weir, "total")
    assert database.value("SELECT count(*) FROM pg_replication_slots WHERE temporary") == 0
