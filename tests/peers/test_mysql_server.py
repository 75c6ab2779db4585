"""The tests on MariaDB, run on MySQL, and those of what only MySQL has."""

import random

import pytest
from harness import Database
from mysql_server import MysqlServer
from mysql_tools import MysqlCache, MysqlDatabase, mysql, mysql_cache  # noqa: F401
from postgres_server import PostgresServer
from task_tools import make_worker, plugin_path, worker  # noqa: F401
from test_mysql_recovery import *  # noqa: F403
from test_mysql_schema import *  # noqa: F403
from test_mysql_topics import *  # noqa: F403
from test_mysql_views import *  # noqa: F403
from weir_server import WeirServer


@pytest.fixture(scope="module")
def binlog_server():
    # With these keys, as before version 9.6, the log lacks what they do.
    with MysqlServer({"innodb-native-foreign-keys": "ON"}) as server:
        yield server


@pytest.fixture
def database():
    with PostgresServer(password_auth=True) as postgres:
        yield Database(postgres, "copy")


@pytest.fixture
def make_weir(request):
    def make(*arguments):
        server = WeirServer(*arguments)
        request.addfinalizer(server.close)
        request.addfinalizer(lambda: print(server.log()[-8000:]))
        server.start()
        return server

    return make


@pytest.fixture
def weir(make_weir):
    return make_weir()


def test_json_is_printed_as_the_server_prints_it(mysql_cache):  # noqa: F811
    chance = random.Random(1)
    doubles = [f"{chance.uniform(-9, 9):.{n % 17}f}e{n - 30}" for n in range(60)] + ["0e0", "1e15"]
    documents = [
        f"JSON_ARRAY({', '.join(doubles)})",
        "JSON_ARRAY(-32768, 65535, -2147483648, 4294967295, 18446744073709551615, 1.50, -0.001)",
        "JSON_ARRAY(DATE '2024-02-29', TIME '-10:00:00.5', TIMESTAMP '2024-01-05 10:00:00')",
        "JSON_ARRAY(CAST(REPEAT('ab', 60) AS BINARY), b'1')",
        "JSON_OBJECT('long', REPEAT('x', 70000), 'n', 70000, 'o', JSON_OBJECT(), '', JSON_ARRAY())",
        "JSON_QUOTE(CONCAT('q\"\\\\/é😀', CHAR(1, 8, 9, 10, 12, 13, 31, 127 USING utf8mb4)))",
        "'null'",
        "'true'",
    ]
    database = mysql_cache.database
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, j JSON NOT NULL)")
    mysql_cache.create_view("v", "SELECT id, CAST(j AS text) AS j FROM t")
    mysql_cache.queries["v"] = "SELECT id, j FROM t"
    mysql_cache.check()
    database.execute(*(f"INSERT INTO t VALUES ({n}, {text})" for n, text in enumerate(documents)))
    database.execute("INSERT IGNORE INTO t (id) VALUES (100)")
    mysql_cache.check()
    assert mysql_cache.loads("t") == 1

    database.execute(
        "SET binlog_row_value_options = PARTIAL_JSON",
        "UPDATE t SET j = JSON_SET(j, '$.n', 1) WHERE id = 4",
    )
    mysql_cache.check()


def test_a_gtid_may_have_a_tag(mysql_cache):  # noqa: F811
    database = mysql_cache.database
    database.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    mysql_cache.mirror("t")
    database.execute("SET gtid_next = 'AUTOMATIC:batch_7'", "INSERT INTO t VALUES (1)")
    mysql_cache.check()
    position = mysql_cache.weir.lookup("all_t", 1).headers["Weir-Position"]
    assert position.split("@")[0] == database.execute("SELECT @@gtid_executed")[0][0]


def test_a_server_with_no_gtids_that_logs_its_cascades(weir):
    with MysqlServer({"gtid-mode": "OFF", "binlog-checksum": "NONE"}) as server:
        database = MysqlDatabase(server)
        database.execute(
            "CREATE TABLE t (id INT PRIMARY KEY, up INT)",
            "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
            "INSERT INTO t VALUES (1, 0), (2, 0)",
            "INSERT INTO child VALUES (1), (2), (2)",
            "REVOKE LOCK TABLES ON *.* FROM app",
        )
        cache = MysqlCache(weir, database)
        cache.create_connector()
        cache.mirror("child")
        server.restart()
        database.execute("DELETE FROM t WHERE id = 2")
        cache.check()
        assert cache.loads("child") == 1
