"""Debezium's topics while Weir is killed, and PostgreSQL restarted or replaced."""

import contextlib
import os
import random
import shutil
import subprocess
import threading
import time

import pytest
from daemons import MariadbServer
from debezium_tools import Topics, debezium_config
from harness import Cache, Database, refusal
from kafka_server import unique
from postgres_server import PostgresServer, unprivileged
from sink_targets import MariadbTarget
from weir_server import wait_until

pytestmark = pytest.mark.thorough
SEEDS = range(1, 4) if os.environ.get("SOAK") else [1]
ROWS = 30_000
SINKS = {
    "debezium": {
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "primary.key.mode": "record_key",
        "schema.evolution": "basic",
        "collection.name.format": "items",
    },
    "confluent": {
        "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector",
        "pk.mode": "record_key",
        "auto.create": "true",
        "table.name.format": "items",
        "transforms": "unwrap",
        "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    },
}


def random_statement(generator):
    key = generator.randrange(ROWS)
    return generator.choice(
        [
            f"UPDATE items SET amount = amount + 0.01, at = now() "
            f"WHERE id BETWEEN {key} AND {key + 20}",
            f"UPDATE items SET name = NULL WHERE id = {key}",
            f"DELETE FROM items WHERE id BETWEEN {key} AND {key + 5}",
            f"UPDATE items SET id = nextval('ids') WHERE id = {key} AND notes IS NULL",
            f"INSERT INTO items SELECT nextval('ids'), 'é' FROM generate_series(1, {key % 30})",
        ]
    )


@contextlib.contextmanager
def random_writes(database, seed):
    is_done = threading.Event()

    def write():
        generator = random.Random(seed)
        with database.connect() as connection:
            while not is_done.wait(0.005):
                connection.execute("; ".join(random_statement(generator) for _ in range(3)))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
        assert writer.is_alive()
    finally:
        is_done.set()
        writer.join()


@pytest.mark.randomised
@pytest.mark.parametrize("seed", SEEDS)
def test_postgres_to_mariadb_ends_equal_under_writes_and_kills(database, any_worker, seed):
    database.execute(f"""
        CREATE SEQUENCE ids START {ROWS + 1};
        CREATE TABLE items (id int PRIMARY KEY, name text, amount numeric(10, 2), at timestamp,
            notes text);
        ALTER TABLE items ALTER notes SET STORAGE EXTERNAL;
        INSERT INTO items SELECT n, 'n' || n, n / 8.0, '2020-01-01',
            CASE WHEN n % 50 = 0 THEN repeat(md5(n::text), 100) END
            FROM generate_series(1, {ROWS}) n""")
    generator, prefix = random.Random(seed), unique("shop")
    with MariadbServer() as mariadb:
        targets = {name: MariadbTarget(mariadb, name) for name in SINKS}
        with random_writes(database, seed):
            any_worker.create(
                debezium_config(database, prefix, {"snapshot.max.rows.per.second": "10000"})
            )
            for name, target in targets.items():
                own = {"topics": f"{prefix}.public.items", "connection.url": target.url}
                any_worker.create(
                    {**SINKS[name], **own, "insert.mode": "upsert", "delete.enabled": "true"}
                )
            for pause in [1.5, 2, 6, *[generator.uniform(0.2, 3) for _ in range(4)]]:
                time.sleep(pause)
                any_worker.weir.restart(kill=True)
        assert (
            any_worker.weir.log().count('reading table "public.items"') > 1
        ), "no kill met the snapshot"
        query = "SELECT id, name, amount, at, notes FROM items ORDER BY id"
        expected = database.query(query)
        for name, target in targets.items():
            wait_until(lambda: target.run("SHOW TABLES"), "the sink's table", timeout=120)  # noqa: B023
            wait_until(lambda: target.run(query) == expected, f"{name}'s table", timeout=240)  # noqa: B023


def test_a_large_transaction_is_sent_once_through_kills_and_restarts(worker):
    with PostgresServer() as server:
        database = Database(server, "large")
        database.execute("CREATE TABLE items (id int PRIMARY KEY)")
        options = {"max.batch.size": "3", "provide.transaction.metadata": "true"}
        topics = Topics(worker, database, options)
        with database.connect() as writer, writer.cursor().copy("COPY items FROM STDIN") as copy:
            copy.write("".join(f"{number}\n" for number in range(9000)))
        topic = f"{topics.prefix}.public.items"
        wait_until(
            lambda: worker.weir.api.get(f"/v1/topics/{topic}").status == 200, "the first row"
        )
        worker.weir.restart(kill=True)
        server.restart("immediate")
        topics.events("transaction", 2)
        began = time.monotonic()
        server.restart("fast")
        assert time.monotonic() - began < 30, "the slot's reader held up the shutdown"
        database.disconnect()
        database.execute("INSERT INTO items VALUES (9000)")
        assert topics.story("items", 9001) == [f"c{number}" for number in range(9001)]
        orders = [event["value"]["transaction"]["total_order"] for event in topics.events("items")]
        assert orders == [*range(1, 9001), 1]
        counts = [event["value"]["event_count"] for event in topics.events("transaction", 4)]
        assert counts == [None, 9000, None, 1]
        topics.connector.call("PUT", "/pause")
        wait_until(lambda: not topics.slot_value("active"), "a paused task to hang up")
        database.execute("INSERT INTO items VALUES (9001)")
        topics.resume()
        assert topics.story("items", 9002)[-2:] == ["c9000", "c9001"]
        database.disconnect()


def promote_copy(server, copy):
    """Replaces the server's data with a copy, slots and all, on a new timeline."""
    server.stop()
    shutil.rmtree(server.data_directory)
    copy.rename(server.data_directory)
    (server.data_directory / "standby.signal").touch()
    server.start()
    server.run("pg_ctl", "promote", "-D", str(server.data_directory), "-w")


@pytest.mark.parametrize("is_behind", [False, True])
def test_a_failover_is_followed_only_if_the_new_server_has_what_was_sent(worker, is_behind):
    with PostgresServer() as server:
        database = Database(server, "failover")
        database.execute("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
        topics = Topics(worker, database)
        topics.events("items", 1)
        topics.stop()
        database.disconnect()
        server.stop()
        copy = server.directory / "copy"
        subprocess.run(["cp", "-a", server.data_directory, copy], check=True, **unprivileged())
        server.start()
        if is_behind:
            topics.resume()
            database.execute("INSERT INTO items VALUES (2)")
            topics.events("items", 2)
            topics.stop()
            database.disconnect()
        promote_copy(server, copy)
        database.execute("INSERT INTO items SELECT generate_series(3, 1000)")
        topics.resume()
        if is_behind:
            assert "lacks part of its history" in topics.connector.await_state("FAILED")["trace"]
        else:
            topics.await_equal("items")
        database.disconnect()


def test_an_offset_beyond_the_log_is_never_confirmed_to_the_new_slot(database, worker):
    database.execute("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
    topics = Topics(worker, database, {"snapshot.mode": "when_needed"})
    topics.events("items", 1)
    topics.stop()
    offset = {"partition": {"server": topics.prefix}, "offset": {"lsn": 1 << 50}}
    topics.connector.call("PATCH", "/offsets", {"offsets": [offset]})
    topics.resume()
    topics.events("items", 2)
    database.execute("INSERT INTO items VALUES (2)")
    topics.events("items", 3)
    assert topics.slot_value("confirmed_flush_lsn <= pg_current_wal_lsn()")
    topics.stop()
    topics.resume()
    database.execute("INSERT INTO items VALUES (3)")
    assert topics.story("items", 4) == ["r1", "r1", "c2", "c3"]


def test_topics_and_views_over_tls(worker):
    def make_certificate(name):
        key, certificate = worker.directory / f"{name}.key", worker.directory / f"{name}.crt"
        subject = ["-subj", "/CN=database", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = ["openssl", "req", "-x509", "-nodes", "-keyout", key, "-out", certificate]
        subprocess.run([*command, *subject], check=True, capture_output=True)
        return key, certificate

    key, certificate = make_certificate("server")
    with PostgresServer() as server:
        for path in (key, certificate):
            placed = shutil.copy(path, server.data_directory)
            os.chown(placed, server.data_directory.stat().st_uid, -1)
        server.settings["ssl"] = "on"
        server.hba[1] = "hostssl all,replication all 127.0.0.1/32 trust"
        server.restart()
        database = Database(server, "secure")
        database.execute("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
        verified = {"database.sslmode": "verify-full", "database.sslrootcert": str(certificate)}
        for options, cause in [
            ({"database.sslmode": "disable"}, "pg_hba.conf"),
            (
                {**verified, "database.sslrootcert": str(make_certificate("other")[1])},
                "certificate",
            ),
        ]:
            assert cause in refusal(worker.create, debezium_config(database, "x", options))
        topics = Topics(worker, database, verified)
        cache = Cache(worker.weir, database)
        cache.create_view("ids", "SELECT id FROM items")
        database.execute("INSERT INTO items SELECT generate_series(2, 3000)")
        topics.await_equal("items")
        cache.check()
        database.disconnect()
