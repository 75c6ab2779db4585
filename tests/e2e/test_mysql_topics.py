"""Debezium's topics for MariaDB. tests/peers runs these on MySQL."""

import json
import random
import time

import pytest
from harness import PASSWORD, ROLE, refusal
from kafka_server import unique
from mysql_tools import MysqlCache, in_background, run
from mysql_topics import MysqlTopics
from weir_server import ROOT, wait_until


@pytest.fixture
def shop(mysql):
    mysql.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(20))",
        "INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two')",
    )
    return mysql


def test_the_example_config_writes_topics_and_feeds_views(worker, shop):
    example = json.loads((ROOT / "config/mysql-connector.json").read_text())["config"]
    place = {key: value for key, value in shop.keys().items() if key != "connector.class"}
    assert set(place) <= set(example)
    topics = MysqlTopics(worker, shop, example | place | {"topic.prefix": "example"})
    topics.prefix = "example"
    cache = MysqlCache(worker.weir, shop)
    cache.mirror("t")
    shop.execute(
        "INSERT INTO t VALUES (3, 30, 'three')",
        "UPDATE t SET a = 0 WHERE id = 1",
        "UPDATE t SET id = 4 WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
    )
    assert topics.story("t", 9) == ["r1", "r2", "c3", "u1", "d2", "-2", "c4", "d3", "-3"]
    cache.check()


@pytest.mark.thorough
def test_debeziums_converter_makes_booleans_of_tiny_integers(worker, mysql):
    mysql.execute(
        "CREATE TABLE t (id INT KEY, a TINYINT(1) DEFAULT 1, b TINYINT UNSIGNED, c TINYINT)",
        "INSERT INTO t VALUES (1, 2, 0, 1), (2, -1, NULL, 0)",
    )
    kind = "io.debezium.connector.{}.converters.TinyIntOneToBooleanConverter"
    options = {
        "converters": "narrow, wide",
        "narrow.type": kind.format("binlog"),
        "wide.type": kind.format("mysql"),
        "wide.selector": f"other.*, {mysql.name}.t.b",
        "wide.length.checker": "false",
    }
    topics = MysqlTopics(worker, mysql, options)
    mysql.execute("INSERT INTO t VALUES (3, 0, 200, 1), (4, NULL, 1, 1)")
    assert json.dumps([list(row.values()) for row in topics.rows("t", 4)]) == (
        "[[1, true, false, 1], [2, false, null, 0], [3, false, true, 1], [4, true, true, 1]]"
    )
    assert "narrow" not in worker.weir.log()
    assert "wide.type" in refusal(worker.create, topics.config | {"wide.type": "com.example.Mine"})


def test_rows_keep_the_layout_of_their_time_while_weir_is_stopped(worker, shop):
    topics = MysqlTopics(worker, shop)
    worker.weir.stop()
    shop.execute(
        "INSERT INTO t VALUES (3, -1, 'é')",
        "ALTER TABLE t CHANGE a b INT UNSIGNED, CHANGE b a VARCHAR(9) CHARSET latin1 FIRST",
        "INSERT INTO t VALUES ('é', 4, 4294967295)",
        "CREATE TABLE _t_gho LIKE t",
        "ALTER TABLE _t_gho DROP b, ADD c ENUM('x', 'y') AFTER a",
        "RENAME TABLE t TO _t_del, _t_gho TO t",
        "INSERT INTO t VALUES ('a', 'y', 5)",
        "DROP TABLE t",
        "CREATE TABLE t SELECT 6 AS id",
    )
    worker.weir.start()
    assert topics.rows("t", 6)[2:] == [
        {"id": 3, "a": -1, "b": "é"},
        {"a": "é", "id": 4, "b": 4294967295},
        {"a": "a", "c": "y", "id": 5},
        {"id": 6},
    ]
    changes = [event["value"] for event in topics.events(None)]
    assert [change["tableChanges"][0]["type"] for change in changes[-3:]] == [
        "ALTER",
        "DROP",
        "CREATE",
    ]


@pytest.mark.thorough
def test_an_offset_from_before_an_unseen_change_stops_it_or_leads_to_a_snapshot(worker, shop):
    topics = MysqlTopics(worker, shop)
    topics.stop()
    (stored,) = topics.connector.offsets()
    stored["offset"] = {key: value for key, value in stored["offset"].items() if "weir" not in key}
    topics.connector.call("PATCH", "/offsets", {"offsets": [stored]})
    shop.execute("UPDATE t SET a = 0 WHERE id = 1", "ALTER TABLE t CHANGE a renamed INT")
    topics.resume()
    assert "Its definition has changed since" in topics.failure()
    assert topics.story("t") == ["r1", "r2"]
    topics.configure({"snapshot.mode": "when_needed"})
    assert topics.rows("t", 4)[2] == {"id": 1, "renamed": 0, "b": "one"}


@pytest.mark.thorough
def test_a_table_from_another_database_is_learnt_when_it_arrives(worker, shop):
    shop.execute(f"CREATE DATABASE {shop.name}_old", f"CREATE TABLE {shop.name}_old.u (id SERIAL)")
    topics = MysqlTopics(worker, shop)
    shop.execute(f"RENAME TABLE {shop.name}_old.u TO u", "INSERT INTO u VALUES (7)")
    assert topics.story("u", 1) == ["c7"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("binlog_format = STATEMENT", "in place of rows"),
        ("binlog_row_image = MINIMAL", "part of a row"),
    ],
)
def test_a_change_that_the_log_does_not_give_is_never_passed_over(worker, shop, setting, reason):
    topics = MysqlTopics(worker, shop)
    with shop.connect() as connection:
        run(connection, f"SET {setting}", "UPDATE t SET a = 0")
    shop.execute("INSERT INTO t (id) VALUES (3)")
    assert reason in topics.failure()
    topics.configure({"inconsistent.schema.handling.mode": "warn"})
    assert topics.story("t", 3) == ["r1", "r2", "c3"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "story"),
    [
        ({"snapshot.mode": "no_data"}, ["c3"]),
        ({"snapshot.mode": "schema_only", "database.history.kafka.topic": "unused"}, ["c3"]),
        ({"snapshot.mode": "never"}, ["c1", "c2", "c3"]),
        ({"snapshot.mode": "always"}, ["r1", "r2", "r1", "r2", "r3"]),
        ({"snapshot.locking.mode": "extended"}, ["r1", "r2", "c3"]),
        ({"snapshot.locking.mode": "none"}, ["r1", "r2", "c3"]),
        ({"snapshot.mode": "initial_only"}, ["r1", "r2"]),
    ],
)
def test_snapshot_modes_across_a_restart(worker, shop, options, story):
    topics = MysqlTopics(worker, shop, options)
    worker.weir.stop()
    shop.execute("INSERT INTO t (id) VALUES (3)")
    worker.weir.start()
    topics.connector.await_state("RUNNING")
    assert topics.story("t", len(story)) == story


@pytest.mark.thorough
def test_a_snapshot_may_have_its_own_statement(worker, shop):
    key = "snapshot.select.statement.overrides"
    options = {
        key: f"{shop.name}.t",
        f"{key}.{shop.name}.t": f"SELECT b, id FROM {shop.name}.t LIMIT 1",
    }
    assert MysqlTopics(worker, shop, options).rows("t", 1) == [{"id": 1, "a": None, "b": "one"}]


@pytest.mark.thorough
def test_xa_rows_go_out_when_they_commit_even_after_a_restart(worker, shop):
    topics = MysqlTopics(worker, shop)
    with shop.connect() as kept, shop.connect() as undone:
        for connection, key in [(kept, 3), (undone, 4)]:
            insert = f"INSERT INTO t (id) VALUES ({key})"
            run(connection, f"XA START '{key}'", insert, f"XA END '{key}'", f"XA PREPARE '{key}'")
        shop.execute("INSERT INTO t (id) VALUES (5)")
        topics.events("t", 3)
        worker.weir.restart()
        run(undone, "XA ROLLBACK '4'")
        run(kept, "XA COMMIT '3'")
    shop.execute("INSERT INTO t (id) VALUES (6)")
    assert topics.story("t", 5) == ["r1", "r2", "c5", "c3", "c6"]


@pytest.mark.thorough
def test_signalled_snapshots_under_writes(worker, mysql):
    rows = ", ".join(f"({n}, '{'ba'[n % 2]}', x'00{n % 7:02x}ff', 0)" for n in range(300))
    mysql.execute(
        "CREATE TABLE t (id INT, kind ENUM('b', 'a'), code BINARY(3), n INT, "
        "PRIMARY KEY (kind, code, id))",
        f"INSERT INTO t VALUES {rows}",
        "CREATE TABLE signals (id VARCHAR(42) PRIMARY KEY, type VARCHAR(32), data TEXT)",
    )
    options = {
        "snapshot.mode": "no_data",
        "signal.data.collection": f"{mysql.name}.signals",
        "incremental.snapshot.chunk.size": "16",
    }
    topics = MysqlTopics(worker, mysql, options)
    chance = random.Random(1)

    def signal(kind):
        data = json.dumps({"data-collections": [f"{mysql.name}.t"], "type": kind})
        mysql.execute(f"INSERT INTO signals VALUES ('{kind}', 'execute-snapshot', '{data}')")

    def write(connection):
        run(connection, f"UPDATE t SET n = n + 1 WHERE id = {chance.randrange(50)}")

    def counts():
        return {key: row["n"] for key, row in topics.replay("t").items()}

    with in_background(mysql, write):
        signal("incremental")
        wait_until(lambda: len(counts()) == 300, "every row")
    expected = dict(mysql.execute("SELECT id, n FROM t"))
    wait_until(lambda: counts() == expected, "the last changes")
    before = len(topics.events("t"))
    signal("blocking")
    assert {event["value"]["op"] for event in topics.events("t", before + 300)[before:]} == {"r"}


@pytest.mark.thorough
def test_a_large_transaction_is_sent_once_through_kills_and_lost_connections(worker, shop):
    topics = MysqlTopics(
        worker, shop, {"max.batch.size": "7", "provide.transaction.metadata": "true"}
    )
    worker.weir.stop()
    shop.execute(f"INSERT INTO t (id) VALUES {', '.join(f'({n})' for n in range(3, 9000))}")
    for _ in range(4):
        worker.weir.start()
        worker.weir.kill()
    worker.weir.start()
    dumps = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
    (newest,) = max(wait_until(lambda: shop.execute(dumps), "a dump"))
    shop.execute(f"KILL {newest}", "INSERT INTO t (id) VALUES (9000)")
    events = topics.events("t", 9000)
    assert [event["key"]["id"] for event in events] == list(range(1, 9001))
    assert events[-2]["value"]["transaction"]["total_order"] == 8997


@pytest.mark.thorough
def test_heartbeats_run_their_statement(worker, shop):
    shop.execute(f"GRANT UPDATE ON t TO {ROLE}")
    query = f"UPDATE {shop.name}.t SET a = a + 1 WHERE id = 1"
    topics = MysqlTopics(
        worker, shop, {"heartbeat.interval.ms": "50", "heartbeat.action.query": query}
    )
    assert topics.story("t", 4)[2:4] == ["u1", "u1"]
    assert worker.await_records(2, f"__debezium-heartbeat.{topics.prefix}")


@pytest.mark.thorough
@pytest.mark.randomised
def test_a_copy_in_postgres_ends_equal_under_writes_and_kills(worker, mysql, database):
    chance = random.Random(2)
    rows = ", ".join(f"({n}, 'n{n}', {n} / 8, '2020-01-01', NULL)" for n in range(1, 20_000))
    mysql.execute(
        "CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20), "
        "amount DECIMAL(10,2), at DATETIME(6), raw BLOB)",
        f"INSERT INTO items VALUES {rows}",
    )

    def write(connection):
        key = chance.randrange(20_000)
        statements = [
            f"UPDATE items SET amount = id / 3, at = now(6) WHERE id BETWEEN {key} AND {key + 9}",
            f"UPDATE items SET name = NULL, raw = x'00ff' WHERE id = {key}",
            f"DELETE FROM items WHERE id BETWEEN {key} AND {key + 2}",
            f"UPDATE items SET id = -id WHERE id = {key}",
            "INSERT INTO items (name) VALUES ('é'), ('😀')",
        ]
        run(connection, "BEGIN", *chance.sample(statements, 3), "COMMIT")

    prefix = unique("shop")
    sink = {
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "connection.url": f"jdbc:postgresql://127.0.0.1:{database.server.port}/{database.name}",
        "connection.username": ROLE,
        "connection.password": PASSWORD,
        "topics": f"{prefix}.{mysql.name}.items",
        "collection.name.format": "items",
        "primary.key.mode": "record_key",
        "schema.evolution": "basic",
        "insert.mode": "upsert",
        "delete.enabled": "true",
    }
    with in_background(mysql, write):
        worker.create(mysql.keys(topic_prefix=prefix, snapshot_max_rows_per_second="10000"))
        worker.create(sink)
        wait_until(lambda: worker.records(sink["topics"]), "the snapshot to begin")
        for pause in [0, 5, *(chance.uniform(0.2, 2) for _ in range(4))]:
            time.sleep(pause)
            worker.weir.restart(kill=True)
    query = "SELECT id, name, amount, at, raw FROM items ORDER BY id"
    expected = mysql.execute(query)
    wait_until(lambda: database.query(query) == expected, "the copy to be equal", timeout=120)
