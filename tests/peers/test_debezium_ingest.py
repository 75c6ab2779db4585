"""Events from real Debezium, on Kafka and over HTTP, give views equal to the database.

The topics are Debezium 3.7.1's. Over HTTP come Debezium Server 2.7.3's own requests, and the
topics' events in batches, which only later versions of its sink send.
"""

import json
import random
import re
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from connect_client import JSON, Connector
from harness import PASSWORD, ROLE, Database, exact, literal
from kafka_server import DebeziumServer, DebeziumWorker, KafkaServer
from mysql_server import MariadbServer
from postgres_server import PostgresServer
from weir_server import ROOT, WeirError, WeirServer, wait_until

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
# A column's type, and some of its values. Debezium's encoding loses nothing of these.
KINDS = {
    "boolean": ["t", "f"],
    "smallint": ["-32768"],
    "bigint": ["9223372036854775807"],
    "real": ["1.5", "3.4028235e38", "NaN"],
    "float8": ["0.1", "1e23", "-Infinity"],
    "numeric(12,3)": ["-123456789.012", "0", "0.001"],
    "numeric": ["1.5", "-123456789012345678901234567890.5"],
    "text": ["é€😀\n", ""],
    "varchar(5)": ["abc"],
    "char(4)": ["é"],
    "bytea": ["\\x00ff10", "\\xfbff", ""],
    "date": ["2024-02-29", "0044-03-15 BC", "1969-12-31"],
    "time(3)": ["23:59:59.999", "00:00:01"],
    "time(6)": ["01:02:03.004", "00:00:00.001"],
    "timetz": ["12:00:00.5+00"],
    "timestamp(3)": ["2024-01-02 03:04:05.678", "1960-01-01"],
    "timestamp(6)": ["2024-01-02 03:04:05.678", "1970-01-02"],
    "timestamptz": ["2024-03-31 02:30:00.123456+05:45", "infinity"],
    "interval": ["02:03:04.5", "-00:00:01"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1.0, "a": [null]}'],
    "jsonb": ['{"b": 1.0, "a": [null]}', '"text"'],
    "int[]": ["{1,NULL,3}", "{}"],
    "text[]": ['{"a,b",c}'],
    "numeric(5,2)[]": ["{1.5,-2}"],
    "date[]": ["{2024-01-01}"],
    "uuid[]": ["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"],
}
# Large enough that an update which leaves them as they are gets placeholders.
LARGE_VALUES = {
    f"c{list(KINDS).index(kind)}": expression
    for kind, expression in {
        "text": LARGE,
        "bytea": f"{LARGE}::bytea",
        "jsonb": f"to_jsonb({LARGE})",
        "int[]": "array_agg((random() * 1e9)::int)",
        "text[]": "array_agg(random()::text)",
        "uuid[]": "array_agg(gen_random_uuid())",
    }.items()
}
# Those that only some modes carry.
FINE = {
    "time(6)": ["24:00", "00:00:00.000001"],
    "timestamp(6)": ["1999-12-31 23:59:59.999999", "infinity", "-infinity"],
    "date": ["infinity", "-infinity"],
}
EXACT_TEXT = {"numeric": ["NaN", "1234"], "interval": ["-1 year 2 mon -3 day 04:05:06.7"]}
MODES = {
    "plain": {},
    "strings": {
        "decimal.handling.mode": "string",
        "time.precision.mode": "isostring",
        "binary.handling.mode": "hex",
        "interval.handling.mode": "string",
    },
    "connect": {"time.precision.mode": "connect", "binary.handling.mode": "base64-url-safe"},
}
SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(10,2), note text);
"""
ORDERS = "id INT PRIMARY KEY, customer_id INT, amount DECIMAL(10,2), note STRING"
TOTALS = """SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
    FROM {0}customers c JOIN {0}orders o ON o.customer_id = c.id GROUP BY c.id, c.name"""
KEYS = json.loads((ROOT / "config/debezium-http.json").read_text())["config"]


@pytest.fixture(scope="module")
def broker():
    with KafkaServer({"num.partitions": "3"}) as server:
        yield server


@pytest.fixture(scope="module")
def worker(broker):
    with DebeziumWorker(broker) as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer(password_auth=True) as server:
        yield server


@pytest.fixture
def weir(broker):
    with WeirServer(broker.weir_settings()) as server:
        yield server


class Postgres:
    def __init__(self, server, name):
        self.database = Database(server, name)
        self.database.admin("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
        self.database.execute(SHOP + "SET TimeZone = 'UTC'")
        self.execute, self.answer = self.database.execute, self.database.answer
        self.schema = "public"
        self.config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.port": str(server.port),
            "database.user": ROLE,
            "database.password": PASSWORD,
            "database.dbname": name,
            "plugin.name": "pgoutput",
            "slot.name": name,
        }


class Mariadb:
    def __init__(self, server, name):
        self.server, self.schema = server, name
        server.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        self.execute(SHOP)
        self.config = {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.port": str(server.port),
            "database.user": "root",
            "database.server.id": "77",
            "database.ssl.mode": "disabled",
            "database.include.list": name,
        }

    def execute(self, statements):
        parts = [part for part in statements.split(";") if part.strip()]
        self.server.execute("BEGIN", *parts, "COMMIT", database=self.schema)

    def answer(self, query):
        with self.server.connect(self.schema) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


@pytest.fixture(params=["postgres", "mariadb"])
def source(request, postgres):
    name = f"{request.param}_{random.getrandbits(32):x}"
    if request.param == "postgres":
        yield Postgres(postgres, name)
    else:
        with MariadbServer({"binlog-format": "ROW"}) as server:
            yield Mariadb(server, name)


def common(source, prefix):
    return {"database.hostname": "127.0.0.1", **source.config, "topic.prefix": prefix}


def start_debezium(worker, broker, source, prefix, has_schemas, **more):
    config = {
        **common(source, prefix),
        "skipped.operations": "none",
        "provide.transaction.metadata": "true",
        "poll.interval.ms": "50",
        "value.converter": JSON,
        "value.converter.schemas.enable": str(has_schemas),
        "schema.history.internal.kafka.bootstrap.servers": broker.address,
        "schema.history.internal.kafka.topic": f"{prefix}-history",
    }
    if isinstance(source, Mariadb):
        config["database.ssl.mode"] = "disable"  # Debezium 3 spells it so.
    return Connector(worker.connect_api, prefix, {**config, **more})


def declare(weir, name, columns, topic, options=""):
    weir.sql(f"""CREATE TABLE {name} ({columns})
        WITH (kafka_topic = '{topic}', value_format = 'DEBEZIUM_JSON'{options});""")


def await_equal(weir, view, source, query):
    expected = Counter(map(exact, source.answer(query)))
    deadline = time.monotonic() + 40
    while (found := Counter(map(exact, weir.rows(view)))) != expected:
        differences = [
            re.sub(r',"\w+":null', "", row) for row in (found - expected) + (expected - found)
        ]
        assert time.monotonic() < deadline, differences
        time.sleep(0.1)


def create_view(weir, name, query):
    """A posted table can be named once it has had an event."""

    def is_created():
        try:
            return weir.sql(f"CREATE MATERIALIZED VIEW {name} AS {query};")
        except WeirError as refused:
            assert "does not exist" in refused.message

    wait_until(is_created, f"the tables of {name}", timeout=40)


def read_topic(broker, topic):
    lines = broker.kcat("-C", "-e", "-t", topic, "-f", "%s\\n").splitlines()
    return [line for line in lines if line]


def post_topic(weir, broker, connector, topic):
    events = read_topic(broker, topic)
    for start in range(0, len(events), 200):
        body = b"[" + b",".join(events[start : start + 200]) + b"]"
        weir.api.post(f"/v1/ingest/{connector}", body).checked()


def write_at_random(source, rng, count):
    for _ in range(count):
        key, other = rng.randrange(60), rng.randrange(10)
        statements = [
            f"DELETE FROM orders WHERE id = {key}",
            f"UPDATE orders SET amount = amount + 0.25 WHERE id > {key}",
            f"UPDATE customers SET name = 'n{key}' WHERE id = {other}",
            f"""DELETE FROM orders WHERE id = {key + 1};
                UPDATE orders SET id = id + 1 WHERE id = {key}""",
            *[
                f"""DELETE FROM orders WHERE id = {key};
                INSERT INTO orders (id, customer_id, amount)
                VALUES ({key}, {other}, {rng.randrange(-999, 99999) / 100})"""
            ]
            * 3,
        ]
        source.execute(";".join(rng.sample(statements, 2)))


def fill(source):
    source.execute("INSERT INTO customers VALUES " + ",".join(f"({n}, 'c')" for n in range(10)))
    source.execute("INSERT INTO orders VALUES " + ",".join(f"({n}, 1, 2, '')" for n in range(30)))


@pytest.mark.parametrize("mode", MODES)
def test_every_type_in_each_mode(mode, postgres, broker, worker, weir):
    source = Postgres(postgres, f"types_{mode}")
    extra = {"plain": FINE, "strings": EXACT_TEXT}.get(mode, {})
    columns = "id int PRIMARY KEY, " + ", ".join(f"c{n} {kind}" for n, kind in enumerate(KINDS))
    source.execute(f"CREATE TABLE t ({columns})")

    def insert(start):
        for n, kind in enumerate(KINDS):
            for offset, text in enumerate(KINDS[kind] + extra.get(kind, [])):
                key = start + 10 * n + offset
                source.execute(f"INSERT INTO t (id, c{n}) VALUES ({key}, {literal(text)})")

    insert(0)
    large = ", ".join(LARGE_VALUES.values()) + " FROM generate_series(1, 900)"
    said = "".join(f", '{k}' = '{v}'" for k, v in MODES[mode].items() if "interval" not in k)
    with ExitStack() as stack:
        for name, has_schemas in ("typed", True), ("bare", False):
            settings = {**MODES[mode], "slot.name": f"{name}_{mode}"}
            debezium = start_debezium(worker, broker, source, name + mode, has_schemas, **settings)
            stack.callback(debezium.call, "DELETE")
            declare(weir, name, columns, f"{name}{mode}.public.t", "" if has_schemas else said)
            create_view(weir, name, f"SELECT * FROM {name}")
            await_equal(weir, name, source, "SELECT * FROM t")
        insert(1000)
        source.execute(f"INSERT INTO t (id, {', '.join(LARGE_VALUES)}) SELECT -1, {large}")
        # For bytes in base64, Debezium sends NULL and no placeholder.
        if mode != "connect":
            source.execute("UPDATE t SET c0 = true WHERE id = -1")
        for name in "typed", "bare":
            await_equal(weir, name, source, "SELECT * FROM t")
    if mode == "plain":
        Connector(weir.connect_api, "posted", KEYS)
        post_topic(weir, broker, "posted", f"typed{mode}.public.t")
        create_view(weir, "inferred", "SELECT * FROM public.t")
        await_equal(weir, "inferred", source, "SELECT * FROM t")


def test_topics_under_random_writes_kills_and_a_fresh_snapshot(source, broker, worker, weir):
    rng, prefix = random.Random(1), source.config.get("database.dbname", source.schema)
    fill(source)
    debezium = start_debezium(worker, broker, source, prefix, isinstance(source, Mariadb))
    topics = {name: f"{prefix}.{source.schema}.{name}" for name in ("customers", "orders")}
    declare(weir, "customers", "id INT PRIMARY KEY, name STRING", topics["customers"])
    declare(weir, "orders", ORDERS, topics["orders"], ", 'decimal.handling.mode' = 'precise'")
    queries = {"totals": TOTALS.format(""), "copy": "SELECT * FROM orders"}

    def check():
        for name, query in queries.items():
            await_equal(weir, name, source, query)

    for name, query in queries.items():
        create_view(weir, name, query)
    check()
    if isinstance(source, Postgres):
        source.execute(f"UPDATE orders SET note = {LARGE}")
    for _ in range(3):
        write_at_random(source, rng, 40)
        weir.restart(kill=True)
    check()
    source.execute("TRUNCATE orders")
    write_at_random(source, rng, 60)
    check()

    # It loses its place, so that only a snapshot can tell of the deletes meanwhile.
    debezium.stop()
    debezium.call("DELETE", "/offsets")
    source.execute("DELETE FROM orders WHERE id % 3 = 0")
    if isinstance(source, Postgres):
        source.database.admin("SELECT pg_drop_replication_slot(%s)", [prefix])
    debezium.call("PUT", "/resume")
    check()
    write_at_random(source, rng, 30)
    check()
    debezium.call("DELETE")

    for topic in topics.values():
        old = read_topic(broker, topic)
        broker.kcat("-P", "-t", topic, given=b"\n".join(rng.sample(old, len(old))))
    for name, query in queries.items():
        assert Counter(map(exact, weir.rows(name))) == Counter(map(exact, source.answer(query)))


def test_debezium_server_posts_through_kills_and_schema_changes(source):
    rng = random.Random(2)
    fill(source)
    lines = (ROOT / "config/debezium-server.properties").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    own = {"heartbeat.interval.ms": "200", "provide.transaction.metadata": "true"}
    own |= {**common(source, "shop"), "offset.flush.interval.ms": "3000", "poll.interval.ms": "50"}
    settings |= {f"debezium.source.{key}": value for key, value in own.items()}
    queries = {"totals": TOTALS.format(""), "copy": "SELECT * FROM orders"}
    with WeirServer() as weir:
        Connector(weir.connect_api, "shop", KEYS)
        settings["debezium.sink.http.url"] = f"{weir.api.url}/v1/ingest/shop"

        def check():
            for name, query in queries.items():
                await_equal(weir, name, source, query)

        with DebeziumServer(settings) as debezium:
            for name, query in queries.items():
                create_view(weir, name, query)
            check()
            if isinstance(source, Postgres):
                source.execute(f"UPDATE orders SET note = {LARGE}")
            write_at_random(source, rng, 30)
            check()
            write_at_random(source, rng, 30)
            debezium.kill()
            weir.restart(kill=True)
            debezium.start()
            # On MariaDB, Debezium fails if a table changes during a snapshot that it repeats.
            source.execute("INSERT INTO orders (id, customer_id, amount) VALUES (1000, 1, 1)")
            check()
            source.execute("DELETE FROM orders WHERE id = 1000")
            check()
            for change in (
                "ALTER TABLE orders ADD rank_of int DEFAULT 5",
                "ALTER TABLE orders DROP note",
                "TRUNCATE orders",
            ):
                source.execute(change)
                write_at_random(source, rng, 15)
                check()
            source.execute("UPDATE orders SET rank_of = NULL")
            check()
