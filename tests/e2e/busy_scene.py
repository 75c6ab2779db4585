"""A Weir that takes in data by every way that it has, and the check that it has lost none."""

import contextlib
import itertools
import random
from collections import Counter
from http.client import HTTPException

from capture_tools import Proxy
from connect_client import Connector, file_sink, file_source
from harness import Cache
from kafka_server import unique
from mysql_tools import MysqlCache
from mysql_tools import run as run_on_mysql
from stream_tools import read, run, settle
from task_tools import append, lines_of
from test_recovery import Background
from weir_server import WeirError, wait_until

ACCOUNTS = 200
PATIENCE_MS = 200_000  # A connection is given up after 90 s of silence.

POSTGRES_SCHEMA = f"""
    CREATE TABLE accounts (id int PRIMARY KEY, region int, balance int);
    CREATE TABLE payments (id serial PRIMARY KEY, account_id int, amount int, note text);
    CREATE TABLE extras (id int PRIMARY KEY, n int);
    INSERT INTO accounts SELECT n, n % 7, 0 FROM generate_series(1, {ACCOUNTS}) n;
    INSERT INTO extras SELECT n, n FROM generate_series(1, 3000) n;
"""
POSTGRES_VIEWS = {
    "money": "SELECT sum(balance) AS balance FROM accounts",
    "regions": """SELECT a.region, count(*) AS payments, sum(p.amount) AS paid, max(p.id) AS newest
                  FROM accounts a JOIN payments p ON p.account_id = a.id GROUP BY a.region""",
    "balances": "SELECT id, region, balance FROM accounts",
}
# It comes and goes, so that faults also meet statements, loads and backfills.
PASSING_VIEW = """SELECT a.region, sum(e.n) AS n, count(*) AS extras
                  FROM extras e JOIN accounts a ON a.id = e.id % 100 GROUP BY a.region"""
MYSQL_VIEW = "SELECT kind, count(*) AS parts, sum(stock) AS stock FROM parts GROUP BY kind"
OWN_OBJECTS = """
    CREATE TABLE notes (n int, PRIMARY KEY (n));
    CREATE MATERIALIZED VIEW note_count AS SELECT count(*) AS n FROM notes;
    CREATE STREAM clicks (n INT) WITH (kafka_topic='{clicks}', value_format='JSON', partitions=2);
    CREATE TABLE click_counts WITH (kafka_topic='{clicks}-counts') AS
        SELECT n % 10 AS digit, count(*) AS n FROM clicks GROUP BY n % 10;
"""


@contextlib.contextmanager
def unless_weir_fails():
    try:
        yield
    except (OSError, HTTPException):
        pass
    except WeirError as error:
        if error.status < 500:
            raise


class Scene:
    def __init__(self, weir, database, mysql, directory, seed):
        self.weir = weir
        self.seed = seed
        self.generator = random.Random(seed)  # For whoever brings the faults.
        self.postgres = Cache(weir, database)
        self.mysql = MysqlCache(weir, mysql)
        self.proxies = [Proxy(database), Proxy(mysql)]
        self.input = directory / "input.txt"
        self.output = directory / "output.txt"
        self.clicks_topic = unique("clicks")
        self.lines_topic = unique("lines")
        self.numbers = itertools.count(1)
        self.acknowledged = {"clicks": set(), "notes": set(), "events": set()}
        self.has_passing_view = False  # None while the outcome of a statement is unknown.
        self.answer_count = 0
        self._create_objects()

    def _create_objects(self):
        self.postgres.database.execute(POSTGRES_SCHEMA)
        self.postgres.create_connector({"connection.url": self.proxies[0].url})
        for name, query in POSTGRES_VIEWS.items():
            self.postgres.create_view(name, query)
        self.mysql.database.execute("CREATE TABLE parts (id int PRIMARY KEY, kind int, stock int)")
        self.mysql.create_connector({"connection.url": self.proxies[1].url}, "depot")
        self.mysql.create_view("stock", MYSQL_VIEW)
        run(self.weir, OWN_OBJECTS.format(clicks=self.clicks_topic))

        self.input.touch()
        api = self.weir.connect_api
        self.weir.api.request("PUT", f"/v1/topics/{self.lines_topic}", {}).checked()
        Connector(api, "reader", file_source(self.input, self.lines_topic))
        Connector(api, "writer", file_sink(self.output, self.clicks_topic))
        Connector(api, "posts", {"connector.class": "debezium", "message.key.columns": ".*:n"})
        self._post_event(next(self.numbers))
        self.weir.sql("CREATE MATERIALIZED VIEW all_events AS SELECT n FROM events;")
        self.await_views()

    @contextlib.contextmanager
    def busy(self):
        """Everything is written to, and read, until the block ends."""
        steps = [self._write_databases, self._write_weir, self._read, self._turn_view]
        with contextlib.ExitStack() as stack:
            self.connections = [
                stack.enter_context(cache.database.connect())
                for cache in (self.postgres, self.mysql)
            ]
            for number, step in enumerate(steps):
                generator = random.Random(f"{self.seed} {number} {next(self.numbers)}")
                pause = 0.25 if step == self._turn_view else 0.01
                stack.enter_context(Background(lambda s=step, g=generator: s(g), pause))
            yield

    def _write_databases(self, generator):
        payer, payee = generator.sample(range(1, ACCOUNTS + 1), 2)
        amount = generator.randint(1, 99)
        count = 1500 if generator.random() < 0.005 else 1  # So many take several writes.
        self.connections[0].execute(f"""
            UPDATE accounts SET balance = balance - {amount} WHERE id = {payer};
            INSERT INTO payments (account_id, amount, note)
                SELECT {payer}, {amount}, repeat(md5(n::text), 8)
                FROM generate_series(1, {count}) n;
            DELETE FROM payments WHERE id < currval('payments_id_seq') - 3000;
            UPDATE extras SET n = n + 1 WHERE id = {payer};
            UPDATE accounts SET balance = balance + {amount}, region = {amount % 7}
                WHERE id = {payee}""")
        run_on_mysql(
            self.connections[1],
            f"INSERT INTO parts VALUES ({payer}, {payee % 5}, 1)"
            f" ON DUPLICATE KEY UPDATE stock = stock + {amount}",
        )
        append(self.input, f"{next(self.numbers)}\n")

    def _post_event(self, number):
        source = {"connector": "postgresql", "db": "d", "schema": "s", "table": "events"}
        event = {"op": "c", "after": {"n": number}, "source": source | {"lsn": number}}
        self.weir.api.post("/v1/ingest/posts", event).checked()

    def _write_weir(self, generator):
        kind = generator.choice(list(self.acknowledged))
        number = next(self.numbers)
        with unless_weir_fails():
            if kind == "clicks":
                records = {"records": [{"value": {"n": number}}]}
                self.weir.api.post(f"/v1/topics/{self.clicks_topic}/records", records).checked()
            elif kind == "notes":
                self.weir.sql(f"INSERT INTO notes VALUES ({number});")
            else:
                self._post_event(number)
            self.acknowledged[kind].add(number)

    def _read(self, _):
        with unless_weir_fails():
            assert self.weir.lookup("money").checked()["rows"] == [{"balance": 0}]
            self.answer_count += 1

    def _turn_view(self, _):
        with unless_weir_fails():
            exists = "passing" in self.weir.views()
            assert self.has_passing_view in (exists, None), "an acknowledged statement is undone"
            self.has_passing_view = None
            if exists:
                self.weir.sql("DROP MATERIALIZED VIEW IF EXISTS passing;")
            else:
                self._create_passing_view()
            self.has_passing_view = not exists

    def _create_passing_view(self):
        self.weir.sql(f"CREATE MATERIALIZED VIEW IF NOT EXISTS passing AS {PASSING_VIEW};")

    def await_progress(self):
        wait_until(lambda: self.answer_count and all(self.acknowledged.values()), "some writes")

    def await_views(self):
        def are_current():
            assert self.weir.process.poll() is None, "Weir has exited"
            with unless_weir_fails():
                for name in ["money", "regions", "stock", "note_count", "all_events"]:
                    self.weir.rows(name, timeout_ms=5000)
                return self.weir.api.get("/v1/ready").status == 200

        wait_until(are_current, "the views to be current", PATIENCE_MS / 1000)

    def check(self):
        """With nothing being written."""
        self.check_tables()
        self._check_topics()
        # A reload would hide a change that the slot was told of too early.
        assert "reloading every table" not in self.weir.log()

    def check_tables(self):
        self.await_views()
        self._create_passing_view()
        self.has_passing_view = True
        self.postgres.queries["passing"] = PASSING_VIEW
        self.postgres.check()
        self.mysql.check()
        notes = {row["n"] for row in self.weir.rows("notes")}
        assert not self.acknowledged["notes"] - notes
        assert self.weir.rows("note_count") == [{"n": len(notes)}]
        assert not self.acknowledged["events"] - {row["n"] for row in self.weir.rows("all_events")}

    def _values(self, topic):
        return [value for _, value, _ in read(self.weir, topic)]

    def _check_topics(self):
        settle(self.weir, self.clicks_topic)
        values = self._values(self.clicks_topic)
        clicks = [int(value.removeprefix('{"n":').removesuffix("}")) for value in values]
        assert len(clicks) == len(set(clicks))
        assert not self.acknowledged["clicks"] - set(clicks)
        counts = {row["DIGIT"]: row["N"] for row in self.weir.rows("click_counts")}
        assert counts == Counter(click % 10 for click in clicks)

        wait_until(lambda: set(lines_of(self.output)) >= set(values), "the sink to catch up")
        assert not set(lines_of(self.output)) - set(values), "the sink has what the topic has lost"
        lines = lines_of(self.input)
        wait_until(lambda: len(self._values(self.lines_topic)) >= len(lines), "the file's lines")
        assert self._values(self.lines_topic) == lines
