"""Servers that are set up wrongly, stop, lose their log or are replaced."""

import pytest
from certificates import self_signed
from harness import ROLE, refusal
from mysql_tools import MysqlCache, MysqlDatabase
from mysql_topics import MysqlTopics
from weir_server import wait_until

pytestmark = pytest.mark.thorough


@pytest.fixture
def server(binlog_server):
    """The test's own, of the same kind as the shared one."""
    with type(binlog_server)() as own:
        yield own


def start_both(worker, database, options=None):
    database.execute("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    topics = MysqlTopics(worker, database, options)
    cache = MysqlCache(worker.weir, database)
    cache.mirror("t")
    return topics, cache


def test_a_connector_that_could_not_work_is_refused_with_the_remedy(weir, server):
    database = MysqlDatabase(server)
    cache = MysqlCache(weir, database)
    for harm, repair, remedy in [
        (
            "SET GLOBAL binlog_format = MIXED",
            "SET GLOBAL binlog_format = ROW",
            "binlog_format = ROW",
        ),
        ("SET GLOBAL binlog_row_image = MINIMAL", "SET GLOBAL binlog_row_image = FULL", "= FULL"),
        *(
            (f"REVOKE {right} ON *.* FROM {ROLE}", f"GRANT {right} ON *.* TO {ROLE}", "Run GRANT")
            for right in ["REPLICATION SLAVE", "REPLICATION CLIENT"]
        ),
    ]:
        database.execute(harm)
        assert remedy in refusal(cache.create_connector)
        database.execute(repair)
    for url, cause in [
        (server.url(database.name, ROLE, "wrong-s3cret"), "Access denied"),
        (database.url + "_typo", "could not find database"),
        (database.url.replace("mysql:", "postgresql:"), "mysql://"),
        (database.url + "?useSSL=true", "ssl-mode"),
    ]:
        message = refusal(cache.create_connector, {"connection.url": url})
        assert cause in message and "s3cret" not in message


def test_a_connector_with_no_view_holds_no_connection(weir, server):
    database = MysqlDatabase(server)
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, hidden INT)", "CREATE VIEW v AS SELECT 1")
    cache = MysqlCache(weir, database)
    cache.create_connector({"column.exclude.list": r".*\.hidden"})
    assert "It is a view" in refusal(cache.create_view, "w", "SELECT * FROM v")
    assert "hidden" in refusal(cache.create_view, "w", "SELECT hidden FROM t")
    cache.create_view("ids", "SELECT id FROM t")
    cache.check()
    cache.drop_view("ids")
    sessions = f"SELECT id FROM information_schema.processlist WHERE user = '{ROLE}'"
    wait_until(lambda: not database.execute(sessions), "Weir's connections to close")
    database.execute("INSERT INTO t VALUES (1, 1)")
    cache.create_view("ids", "SELECT id FROM t")
    cache.check()


def test_the_lag_grows_while_the_server_is_down_and_nothing_is_read_again(worker, server):
    database = MysqlDatabase(server)
    topics, cache = start_both(worker, database)
    for key, crashes in [(2, False), (3, True)]:
        database.execute("FLUSH ENGINE LOGS")
        server.stop(crash=crashes)
        wait_until(lambda: worker.weir.lookup("all_t", 1, max_lag_ms=700).status == 503, "the lag")
        server.start()
        database.execute(f"INSERT INTO t VALUES ({key})")
        cache.check()
    wait_until(lambda: worker.weir.lookup("all_t", 1, max_lag_ms=700).status == 200, "a heartbeat")
    assert topics.story("t", 3) == ["r1", "c2", "c3"]
    assert cache.loads("t") == 1


@pytest.mark.parametrize("loss", ["purge", "reset"])
def test_a_lost_log_leads_to_a_new_load_or_a_clear_stop(worker, server, loss):
    database = MysqlDatabase(server)
    topics, cache = start_both(worker, database)
    worker.weir.stop()
    database.execute("INSERT INTO t VALUES (2)")
    server.restart()
    if loss == "purge":

        def purge():
            newest = database.execute("SHOW BINARY LOGS")[-1][0]
            return (
                len(database.execute(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")) == 1
            )

        wait_until(purge, "the old files to go")
    else:
        database.execute("RESET MASTER" if database.is_mariadb else "RESET BINARY LOGS AND GTIDS")
    database.execute("INSERT INTO t VALUES (3)")
    worker.weir.start()
    cache.check()
    assert "when_needed" in topics.failure()
    topics.configure({"snapshot.mode": "when_needed"})
    assert topics.story("t", 4) == ["r1", "r1", "r2", "r3"]


def test_after_a_failover_views_load_again_and_topics_go_on_by_gtid(worker, server):
    settings = {"server-id": "2", "log-slave-updates": "ON", "log-bin": "other"}
    with type(server)(settings) as replica:
        if replica.flavor == "mariadb":
            source = f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {server.port}, MASTER_USER = 'root'"
            replica.execute(f"CHANGE MASTER TO {source}", "START SLAVE")
        else:
            source = f"SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {server.port}, SOURCE_USER = 'root'"
            replica.execute(
                f"CHANGE REPLICATION SOURCE TO {source}, SOURCE_AUTO_POSITION = 1", "START REPLICA"
            )
        database = MysqlDatabase(server)
        topics, cache = start_both(worker, database)
        worker.weir.stop()
        database.execute("INSERT INTO t VALUES (2)", "CREATE TABLE last (id INT)")
        wait_until(
            lambda: replica.execute(
                "SELECT 1 FROM information_schema.tables WHERE table_name = 'last'"
            ),
            "the replica to catch up",
        )
        replica.execute("STOP REPLICA", "RESET REPLICA ALL")
        server.stop(crash=True)
        replica.port = server.port
        replica.restart()
        database.execute("INSERT INTO t VALUES (3)")
        worker.weir.start()
        cache.check()
        assert cache.loads("t") == 2
        assert topics.story("t", 3) == ["r1", "c2", "c3"]


def test_tls(worker, server):
    database = MysqlDatabase(server)
    cache = MysqlCache(worker.weir, database)
    if database.is_mariadb:
        assert "does not offer TLS" in refusal(
            cache.create_connector, {"database.ssl.mode": "required"}
        )
    certificate, key = self_signed(worker.directory)
    stranger, _ = self_signed(worker.directory, "stranger")
    server.settings |= {"ssl-cert": str(certificate), "ssl-key": str(key)}
    server.restart()
    database.execute(f"ALTER USER {ROLE} REQUIRE SSL")
    by_name = database.url.replace("127.0.0.1", "localhost")
    trusting = {"database.sslrootcert": certificate}
    for options, cause in [
        ({"database.ssl.mode": "disabled"}, "Access denied"),
        ({"database.ssl.mode": "verify_ca", "database.sslrootcert": stranger}, "TLS"),
        ({"connection.url": by_name + "?ssl-mode=verify_identity", **trusting}, "TLS"),
        ({"database.sslrootcert": "/etc/hostname"}, "allowed.paths"),
    ]:
        assert cause in refusal(cache.create_connector, options)
    cache.create_connector(
        {"connection.url": by_name, "database.ssl.mode": "verify_ca", **trusting}
    )
    worker.weir.sql("DROP CONNECTOR shop;")

    options = {"database.ssl.mode": "verify_identity", "database.sslrootcert": str(certificate)}
    topics, cache = start_both(worker, database, options)
    database.execute("INSERT INTO t VALUES (2)")
    cache.check()
    assert topics.story("t", 2) == ["r1", "c2"]
