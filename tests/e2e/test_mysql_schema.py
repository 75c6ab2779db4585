"""Views follow schema changes, and what the log does not say. tests/peers runs these on MySQL."""

import pytest
from harness import refusal
from mysql_tools import MysqlCache, in_background, run
from weir_server import wait_until


@pytest.fixture
def cache(mysql_cache, mysql):
    """With a table t, and a view of all of it."""
    mysql.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(20), big BLOB)",
        "INSERT INTO t VALUES (1, 10, 'one', 'x'), (2, 20, 'two', NULL)",
    )
    mysql_cache.mirror("t")
    return mysql_cache


def test_columns_may_be_added_moved_renamed_retyped_and_dropped(cache, mysql):
    cache.create_view("sums", "SELECT count(*) AS n, sum(a) AS total FROM t")
    for change in [
        "ADD c INT UNSIGNED NOT NULL DEFAULT 4294967295 AFTER id",
        "CHANGE b name VARCHAR(30) CHARSET latin1 FIRST",
        "MODIFY a DECIMAL(8,2)",
        "DROP c, DROP PRIMARY KEY",
    ]:
        mysql.execute(f"/* a tool's note */ ALTER TABLE `t` {change}", "UPDATE t SET a = a + 1")
        cache.check()
    mysql.execute("ALTER TABLE t DROP a")
    assert '"a"' in cache.failure("sums")
    mysql.execute("ALTER TABLE t ADD a INT DEFAULT 5")
    cache.check()


@pytest.mark.thorough
def test_changes_that_keep_the_rows_need_no_load(cache, mysql):
    mysql.execute(
        "CREATE INDEX by_a ON t (a)",
        "ALTER TABLE t ADD INDEX by_b (b), ALTER a SET DEFAULT 1, COMMENT 'DROP a'",
        "DROP INDEX by_a ON t",
        "OPTIMIZE TABLE t",
        "CREATE TABLE IF NOT EXISTS t (id INT)",
        "CREATE TABLE other SELECT * FROM t",
        "ALTER TABLE other ADD t INT",
        "CREATE TEMPORARY TABLE t (id INT)",
        "DROP TEMPORARY TABLE t",
        "UPDATE t SET a = 0",
    )
    cache.check()
    assert cache.loads("t") == 1


@pytest.mark.thorough
def test_a_table_may_be_swapped_dropped_and_made_again(cache, mysql):
    mysql.execute(
        "CREATE TABLE _t_gho (id INT PRIMARY KEY, b TEXT)",
        "INSERT INTO _t_gho VALUES (7, 'new')",
        "RENAME TABLE t TO _t_del, _t_gho TO t",
        "UPDATE _t_del SET a = 0",
        "INSERT INTO t VALUES (8, 'newer')",
    )
    cache.check()
    for removal, restoration in [
        ("DROP TABLE t", "ALTER TABLE _t_del RENAME TO t"),
        (f"DROP DATABASE {mysql.name}", f"CREATE DATABASE {mysql.name}"),
    ]:
        mysql.execute(removal)
        assert "does not exist" in cache.failure("all_t")
        mysql.execute(restoration, f"USE {mysql.name}", "CREATE TABLE IF NOT EXISTS t SELECT 1 id")
        cache.check()


@pytest.mark.thorough
def test_old_rows_are_never_read_with_a_newer_layout(cache, mysql):
    cache.weir.stop()
    mysql.execute(
        "UPDATE t SET a = -1",
        "ALTER TABLE t MODIFY a INT AFTER big",
        "INSERT INTO t VALUES (3, 'three', NULL, 30)",
        "ALTER TABLE t MODIFY a INT AFTER id",
        "INSERT INTO t VALUES (4, 40, 'four', NULL)",
    )
    cache.weir.start()
    cache.check()


@pytest.mark.thorough
def test_partitions_may_be_emptied_and_exchanged(mysql_cache, mysql):
    mysql.execute(
        "CREATE TABLE p (id INT PRIMARY KEY) PARTITION BY RANGE (id) "
        "(PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE)",
        "CREATE TABLE spare (id INT PRIMARY KEY)",
        "INSERT INTO p VALUES (1), (11)",
    )
    mysql_cache.mirror("p", "spare")
    for statement in [
        "UPDATE p SET id = id + 20 WHERE id = 1",
        "ALTER TABLE p EXCHANGE PARTITION high WITH TABLE spare",
        "INSERT INTO p VALUES (2)",
        "ALTER TABLE p TRUNCATE PARTITION low",
    ]:
        mysql.execute(statement)
        mysql_cache.check()


@pytest.mark.thorough
def test_a_session_that_logs_statements_makes_the_table_load_again(cache, mysql):
    mysql.execute("CREATE VIEW through AS SELECT id, a FROM t", "SET binlog_format = STATEMENT")
    for statement in ["UPDATE t SET a = a + 1", "DELETE FROM through WHERE id = 1"]:
        mysql.execute(statement)
        cache.check()
    assert "logged a statement in place of rows" in cache.weir.log()


@pytest.mark.thorough
@pytest.mark.parametrize("image", ["MINIMAL", "NOBLOB"])
def test_a_session_may_log_parts_of_rows(cache, mysql, image):
    mysql.execute(
        f"SET binlog_row_image = {image}",
        "UPDATE t SET a = 11 WHERE id = 1",
        "UPDATE t SET id = 5 WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
    )
    cache.check()
    assert cache.loads("t") == 1
    mysql.execute("INSERT INTO t (id) VALUES (3)")
    cache.check()


def test_what_foreign_keys_do_is_followed(cache, mysql):
    mysql.execute(
        "CREATE TABLE child (id INT PRIMARY KEY, t_id INT, "
        "FOREIGN KEY (t_id) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "CREATE TABLE grandchild (id INT PRIMARY KEY, child_id INT, "
        "FOREIGN KEY (child_id) REFERENCES child (id) ON DELETE SET NULL)",
        "INSERT INTO child VALUES (1, 1), (2, 2)",
        "INSERT INTO grandchild VALUES (1, 1), (2, 2)",
    )
    cache.mirror("child", "grandchild")
    mysql.execute("UPDATE t SET a = 0", "INSERT INTO t (id) VALUES (3)")
    cache.check()
    assert cache.loads("child") == 1
    mysql.execute("UPDATE t SET id = 9 WHERE id = 1")
    cache.check()
    assert cache.loads("grandchild") == 1
    mysql.execute("DELETE FROM t WHERE id = 2")
    cache.check()


@pytest.mark.thorough
def test_strong_reads_are_answered_under_constant_cascades(mysql_cache, mysql):
    mysql.execute(
        "CREATE TABLE parent (id INT PRIMARY KEY)",
        "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
        f"INSERT INTO parent VALUES {', '.join(f'({n})' for n in range(30_000))}",
        "INSERT INTO child SELECT id FROM parent",
    )
    mysql_cache.create_view("v", "SELECT count(*) AS n FROM child")
    with in_background(mysql, lambda connection: run(connection, "DELETE FROM parent LIMIT 1")):
        for _ in range(3):
            ((before,),) = mysql.execute("SELECT count(*) FROM child")
            assert mysql_cache.weir.rows("v", timeout_ms=15_000)[0]["n"] <= before
    mysql_cache.check()


@pytest.mark.thorough
def test_xa_rows_show_only_once_they_commit(cache, mysql):
    def prepare(xid, statement):
        connection = mysql.connect()
        run(connection, f"XA START '{xid}'", statement, f"XA END '{xid}'", f"XA PREPARE '{xid}'")
        return connection

    with (
        prepare("undone", "UPDATE t SET a = 0 WHERE id = 1") as undone,
        prepare(
            "large",
            "INSERT INTO t VALUES (3, 3, '', REPEAT('x', 65000)), "
            + ", ".join(f"({n}, 0, '', REPEAT('y', 65000))" for n in range(10, 20)),
        ) as large,
        prepare("old", "DELETE FROM t WHERE id = 2") as old,
    ):
        cache.check()
        run(undone, "XA ROLLBACK 'undone'")
        run(large, "XA COMMIT 'large'")
        mysql.execute("FLUSH BINARY LOGS", "UPDATE t SET a = 4 WHERE id = 3")
        cache.check()
        cache.weir.restart()
        run(old, "XA COMMIT 'old'")
    mysql.execute("XA START 'a'", "UPDATE t SET b = ''", "XA END 'a'", "XA COMMIT 'a' ONE PHASE")
    cache.check()
    assert cache.loads("t") == 1


@pytest.mark.thorough
def test_rows_that_are_logged_and_then_rolled_back_do_not_show(cache, mysql):
    mysql.execute(
        "CREATE TABLE notes (id INT) ENGINE = MyISAM",
        "BEGIN",
        "UPDATE t SET a = 1",
        "SAVEPOINT early",
        "DELETE FROM t",
        "INSERT INTO notes VALUES (1)" if mysql.is_mariadb else "DO 0",
        "ROLLBACK TO early",
        "COMMIT",
    )
    cache.check()
    assert "ENGINE = InnoDB" in refusal(cache.create_view, "v", "SELECT * FROM notes")


@pytest.mark.thorough
def test_generated_and_hidden_columns(mysql_cache, mysql):
    hidden = "UNIQUE (body)) WITH SYSTEM VERSIONING" if mysql.is_mariadb else "KEY ((id + 1)))"
    mysql.execute(
        "CREATE TABLE h (id INT PRIMARY KEY, twice INT AS (id * 2) VIRTUAL, secret INT INVISIBLE, "
        f"body TEXT, size INT AS (length(body)) STORED, {hidden}",
        "INSERT INTO h (id, secret, body) VALUES (1, 7, 'a'), (2, 8, 'bb')",
        "UPDATE h SET secret = 9",
    )
    mysql_cache.create_view("v", "SELECT id, twice, secret, body, size FROM h")
    for statement in [
        "DO 0",
        "INSERT INTO h (id, body) VALUES (3, 'ccc')",
        "UPDATE h SET id = 5, body = 'dddd' WHERE id = 1",
        "DELETE FROM h WHERE id = 2",
        "DELETE HISTORY FROM h" if mysql.is_mariadb else "DO 0",
    ]:
        mysql.execute(statement)
        mysql_cache.check()
    assert mysql_cache.loads("h") == 1


@pytest.mark.thorough
def test_compressed_events_are_read(cache, mysql):
    if mysql.is_mariadb:
        mysql.execute("SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10")
    else:
        mysql.execute("SET binlog_transaction_compression = ON")
    try:
        mysql.execute(
            "INSERT INTO t VALUES (3, 3, 'three', REPEAT('z', 60000))",
            "BEGIN",
            "UPDATE t SET big = REPEAT('y', 50000)",
            "DELETE FROM t WHERE id = 1",
            "COMMIT",
        )
        cache.check()
        mysql.execute(f"TRUNCATE TABLE t /* {'long ' * 50} */")
        cache.check()
    finally:
        mysql.execute("SET GLOBAL log_bin_compress = OFF" if mysql.is_mariadb else "DO 0")
    assert cache.loads("t") == 1


@pytest.mark.thorough
def test_a_load_gives_way_to_a_migration(make_weir, mysql):
    mysql.execute("CREATE TABLE big (id INT AUTO_INCREMENT PRIMARY KEY, filler TEXT)")
    mysql.execute("INSERT INTO big VALUES (NULL, REPEAT('x', 500))")
    mysql.execute(*["INSERT INTO big SELECT NULL, filler FROM big"] * 16)
    cache = MysqlCache(make_weir(), mysql)
    cache.create_connector({"snapshot.max.rows.per.second": "20000"})
    cache.create_view("v", "SELECT count(*) AS n FROM big")
    reading = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT `id`, %'"
    wait_until(lambda: mysql.execute(reading), "the load to start")
    mysql.execute("SET lock_wait_timeout = 2", "ALTER TABLE big ADD n INT")
    cache.check()
