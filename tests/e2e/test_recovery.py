"""Random transactions on a real database, while Weir is killed and PostgreSQL restarted.

Each kill waits for its phase to be visibly under way, and the test fails if a phase is missed.
"""

import contextlib
import os
import random
import threading
import time
from http.client import HTTPException

import psycopg
import pytest
from harness import Cache, Database
from postgres_server import PostgresServer
from weir_server import wait_until

SEEDS = range(1, 11) if os.environ.get("SOAK") else [1]
CUSTOMERS = 6000
ACCOUNTS = 40
ORDERS = 120_000
MONEY = 1000 * ACCOUNTS

SCHEMA = f"""
    CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, region text, notes text);
    ALTER TABLE customers ALTER notes SET STORAGE EXTERNAL;
    CREATE TABLE orders (id bigserial PRIMARY KEY, customer_id int, amount numeric(10,2), tag text);
    CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL);
    CREATE TABLE books (id int PRIMARY KEY, reserve int NOT NULL);
    CREATE TABLE events (kind int, weight int);
    ALTER TABLE events REPLICA IDENTITY FULL;
    INSERT INTO customers SELECT n, 'c' || n, 'r' || n % 7, repeat(md5(n::text), 100 * (n % 3))
        FROM generate_series(1, {CUSTOMERS}) n;
    INSERT INTO orders (customer_id, amount, tag)
        SELECT n % {CUSTOMERS + 20}, n % 977 / 4.0, 't' || n % 5
        FROM generate_series(1, {ORDERS}) n;
    INSERT INTO accounts SELECT n, 1000 FROM generate_series(1, {ACCOUNTS}) n;
    INSERT INTO books VALUES (1, 0);
"""

# Every transaction keeps the two columns of each of these equal, but no single change does.
INVARIANTS = {
    "money": f"""SELECT sum(a.balance) + b.reserve AS found, {MONEY} AS expected, b.id
                 FROM accounts a CROSS JOIN books b GROUP BY b.id""",
    "tally": """SELECT count(*) FILTER (WHERE tag = 'debit') AS found,
                    count(*) FILTER (WHERE tag = 'credit') AS expected FROM orders""",
}
VIEWS = {
    "totals": """SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
                 FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name""",
    "regions": """SELECT c.region, count(DISTINCT o.tag) AS tags, min(o.amount) AS low,
                      max(o.id) AS newest, avg(o.amount) FILTER (WHERE o.tag = 't1') AS mean
                  FROM orders o LEFT JOIN customers c ON c.id = o.customer_id GROUP BY c.region""",
    "notes": "SELECT id, name, length(notes) AS size FROM customers",
    "kinds": "SELECT kind, count(*) AS events, sum(weight) AS weight FROM events GROUP BY kind",
}


def random_statements(generator):
    """One transaction's statements."""
    customer = generator.randint(1, CUSTOMERS + 20)
    order = generator.randint(1, ORDERS)
    amount = generator.randint(1, 50)
    first, second = generator.sample(range(1, ACCOUNTS + 1), 2)
    pairs = generator.choice([1, 1, 1, 1, 5, 2500]) if generator.random() < 0.2 else 1
    unpaired = "tag NOT IN ('debit', 'credit')"
    choices = [
        f"""UPDATE accounts SET balance = balance - {amount} WHERE id = {first};
            UPDATE accounts SET balance = balance + {amount} WHERE id = {second}""",
        f"""UPDATE accounts SET balance = balance - {amount} WHERE id = {first};
            UPDATE books SET reserve = reserve + {amount}""",
        f"""INSERT INTO orders (customer_id, amount, tag)
                SELECT {customer}, {amount}, 'debit' FROM generate_series(1, {pairs});
            INSERT INTO orders (customer_id, amount, tag)
                SELECT NULL, NULL, 'credit' FROM generate_series(1, {pairs})""",
        f"UPDATE orders SET amount = {amount}, customer_id = {customer} WHERE id = {order}",
        f"UPDATE orders SET id = -id WHERE id = {order}",
        f"DELETE FROM orders WHERE id BETWEEN {order} AND {order + 5} AND {unpaired}",
        f"UPDATE customers SET name = 'n{amount}', region = 'r{amount % 9}' WHERE id = {customer}",
        f"DELETE FROM customers WHERE id = {customer}",
        f"INSERT INTO customers VALUES ({customer}, 'new', NULL) ON CONFLICT DO NOTHING",
        f"INSERT INTO events SELECT {amount % 4}, {amount % 3} FROM generate_series(1, 3)",
        f"UPDATE events SET weight = weight + 1 WHERE kind = {amount % 4} AND weight < 2",
        "TRUNCATE events" if amount == 1 else f"DELETE FROM events WHERE weight = {amount % 9}",
        f"SAVEPOINT undone; DELETE FROM accounts WHERE id = {first}; ROLLBACK TO undone",
    ]
    return generator.sample(choices, generator.randint(1, 4))


class Background(threading.Thread):
    """Repeats `step` until it is stopped, and passes on what that raised."""

    def __init__(self, step, pause_seconds=0.004):
        super().__init__(daemon=True)
        self.step = step
        self.pause_seconds = pause_seconds
        self.stopping = threading.Event()
        self.failure = None

    def run(self):
        try:
            while not self.stopping.wait(self.pause_seconds):
                self.step()
        except BaseException as failure:
            self.failure = failure

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.join()
        if self.failure:
            raise self.failure


class Writer:
    def __init__(self, database, seed, reader):
        self.reader = reader
        self.database = database
        self.generator = random.Random(seed)
        self.connection = None
        self.commits = 0

    def step(self):
        if self.reader.lag_ms > 1000:  # On a slow machine, Weir would otherwise never catch up.
            time.sleep(0.05)
        ending = "ROLLBACK" if self.generator.random() < 0.1 else "COMMIT"
        statements = ["BEGIN", *random_statements(self.generator), ending]
        try:
            self.connection = self.connection or self.database.connect()
            self.connection.execute(";".join(statements))
            self.commits += 1
        except psycopg.OperationalError:  # The server is restarting, or chose a deadlock's victim.
            self.close()

    def close(self):
        if self.connection:
            self.connection.close()
        self.connection = None


class Reader:
    def __init__(self, weir):
        self.weir = weir
        self.lag_ms = 0
        self.answers = {name: set() for name in INVARIANTS}

    def step(self):
        for name, positions in self.answers.items():
            try:
                response = self.weir.lookup(name)
            except (OSError, HTTPException):  # Weir has been killed.
                return
            assert response.status in (200, 503), response.body
            if response.status == 200:
                (row,) = response.json()["rows"]
                assert row["found"] == row["expected"], f"{name} shows part of a transaction: {row}"
                self.lag_ms = int(response.headers["Weir-Lag-Ms"])
                positions.add(response.headers["Weir-Position"])


def kill_when(weir, view, is_due, what):
    """Kills Weir as soon as the share of the view's rows that are done is_due."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        status = weir.views()[view]
        assert status["state"] == "backfilling", f"the view became {status['state']} before {what}"
        progress = status["progress"]
        if progress["rows_expected"] and is_due(progress["rows_done"] / progress["rows_expected"]):
            weir.restart(kill=True)
            return
    raise TimeoutError(what)


@pytest.mark.randomised
@pytest.mark.parametrize("seed", SEEDS)
def test_views_equal_the_database_after_kills_and_restarts(make_weir, seed):
    generator = random.Random(seed)
    with PostgresServer(password_auth=True) as server, contextlib.ExitStack() as stack:
        database = Database(server, "shop")
        stack.callback(database.disconnect)
        database.execute(SCHEMA)
        database.execute("ANALYZE")
        weir = make_weir({"memory.limit": "64MB"})
        cache = Cache(weir, database)
        cache.create_connector({"snapshot.max.rows.per.second": ORDERS // 2})  # Time to kill it.
        reader = Reader(weir)
        writer = Writer(database, seed, reader)
        stack.callback(writer.close)

        with Background(writer.step):
            cache.create_view("money", INVARIANTS["money"])
            cache.create_view("tally", INVARIANTS["tally"])
            with Background(reader.step):
                kill_when(weir, "tally", lambda done: 0 < done < 0.45, "the snapshot")
                weir.rows("tally", timeout_ms=120_000)
                for name, query in VIEWS.items():
                    cache.create_view(name, query)
                kill_when(weir, "regions", lambda done: done > 0.52, "the backfill")
                for name in VIEWS:
                    weir.rows(name, timeout_ms=120_000)

                disruptions = ["kill", "kill", "kill", "fast", "immediate"]
                for disruption in generator.sample(disruptions, len(disruptions)):
                    target = writer.commits + generator.randint(30, 150)
                    wait_until(lambda target=target: writer.commits > target, "more writes")
                    if disruption == "kill":
                        weir.restart(kill=True)
                    else:
                        server.restart(disruption)
                weir.rows("money", timeout_ms=120_000)

        database.disconnect()
        cache.check()
        assert all(len(positions) > 5 for positions in reader.answers.values())
        weir.restart()
        cache.check()
        weir.stop()


@pytest.mark.thorough
@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_backfill_of_more_groups_than_fit_in_memory(make_weir, database, threads):
    groups, rows = 60_000, 600_000
    generator = random.Random(1)
    database.execute(f"""
        CREATE TABLE visits (id int PRIMARY KEY, page int, seconds int);
        INSERT INTO visits SELECT n, abs(hashint4(n) % {groups}), n % 100
            FROM generate_series(1, {rows}) n""")
    weir = make_weir({"memory.limit": "64MB", "engine.threads": threads})
    cache = Cache(weir, database)
    cache.create_connector()
    cache.create_view("total", "SELECT sum(seconds) AS seconds FROM visits")
    weir.rows("total", timeout_ms=120_000)

    def change():
        connection.execute(f"""
            UPDATE visits SET page = page + 1 WHERE id = {generator.randint(1, rows)};
            DELETE FROM visits WHERE id = {generator.randint(1, rows)}""")

    with database.connect() as connection, Background(change):
        cache.create_view("pages", "SELECT page, count(*), sum(seconds) FROM visits GROUP BY page")
        for count, kill in (1, False), (2, True):
            wait_until(lambda n=count: weir.log().count("sorts them on disk") >= n, "a spill", 120)
            weir.restart(kill=kill)
        weir.rows("pages", timeout_ms=120_000)
    cache.check()


def interrupt_connector(weir, generator, config):
    def call(method, path, body=None):
        weir.connect_api.request(method, f"/connectors/shop{path}", body).checked()

    action = generator.choice(["pause", "stop", "restart", "config"])
    if action == "restart":
        call("POST", "/tasks/0/restart")
    elif action == "config":
        call("PUT", "/config", {**config, "tasks.max": str(generator.randint(1, 1000))})
    else:
        call("PUT", f"/{action}")
        time.sleep(generator.random() / 20)
        call("PUT", "/resume")


@pytest.mark.randomised
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_views_equal_the_database_after_pauses_stops_and_new_configs(cache, seed):
    generator = random.Random(seed)
    weir = cache.weir
    cache.database.execute(SCHEMA)
    config = weir.connect_api.get("/connectors/shop/config").checked()
    reader = Reader(weir)
    writer = Writer(cache.database, seed, reader)
    with contextlib.closing(writer), Background(writer.step):
        for name, query in INVARIANTS.items():
            cache.create_view(name, query)
        with Background(reader.step):
            for name in [*VIEWS, None, None]:  # The first ones come during loads.
                if name:
                    cache.create_view(name, VIEWS[name])
                else:
                    weir.rows("tally", timeout_ms=120_000)
                for _ in range(3):
                    time.sleep(generator.random() / 5)
                    interrupt_connector(weir, generator, config)
    cache.check()
