"""A test's own database on MariaDB or MySQL, and the comparison of a view with its answer."""

import datetime
import itertools
import json
import threading
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

import pymysql
import pytest
from harness import PASSWORD, ROLE, Cache
from weir_server import WeirError, wait_until

# What Debezium's own instructions grant, and the lock that a load on MySQL takes.
PRIVILEGES = "SELECT, LOCK TABLES, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT"
numbers = itertools.count(1)


class MysqlDatabase:
    """A new database. Weir connects as ROLE, and the test as the superuser."""

    def __init__(self, server, name=None):
        self.server = server
        self.name = name or f"shop{next(numbers)}"
        self.is_mariadb = server.flavor == "mariadb"
        self.url = server.url(self.name, ROLE, PASSWORD)
        server.execute(
            f"CREATE USER IF NOT EXISTS {ROLE} IDENTIFIED BY '{PASSWORD}'",
            f"GRANT {PRIVILEGES} ON *.* TO {ROLE}",
            f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4",
        )
        self.connection = self.connect()

    def connect(self):
        """Its session takes zero dates, and is in UTC."""
        return self.server.connect(self.name, sql_mode="", init_command="SET time_zone = '+00:00'")

    def execute(self, *statements):
        """Returns the rows of the last."""
        self.connection.ping()
        return run(self.connection, *statements)

    def answer(self, query):
        self.connection.ping()
        with self.connection.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(query)
            return cursor.fetchall()

    def close(self):
        self.connection.close()

    def keys(self, **options):
        """Debezium's keys for this database."""
        kind = "mariadb.MariaDb" if self.is_mariadb else "mysql.MySql"
        return {
            "connector.class": f"io.debezium.connector.{kind}Connector",
            "database.hostname": "127.0.0.1",
            "database.port": str(self.server.port),
            "database.user": ROLE,
            "database.password": PASSWORD,
            "database.server.id": str(1000 + next(numbers)),
            "database.include.list": self.name,
        } | {key.replace("_", "."): value for key, value in options.items()}


def run(connection, *statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


def plain(value):
    """One text for a value as PyMySQL gives it, and as a view's JSON has it."""
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format(Decimal(str(value)), "f")
    return value if isinstance(value, str) else json.dumps(value, default=str)


def tally(rows):
    return Counter(tuple((name.lower(), plain(row[name])) for name in row) for row in rows)


class MysqlCache(Cache):
    def create_connector(self, options=None, name="shop"):
        return super().create_connector({"connector.class": "mysql"} | (options or {}), name)

    def check(self, *names):
        assert names or self.queries
        for name in names or self.queries:
            assert tally(self.weir.rows(name)) == tally(self.database.answer(self.queries[name]))

    def mirror(self, *tables):
        """Makes a view of each table, called all_TABLE, and waits until they are right."""
        for table in tables:
            self.create_view(f"all_{table}", f"SELECT * FROM {table}")
        self.check()

    def failure(self, view):
        """Why a strong read of the view fails."""
        with pytest.raises(WeirError) as caught:
            self.weir.rows(view)
        assert caught.value.status == 409
        return caught.value.message

    def await_recovery(self, view):
        wait_until(lambda: self.weir.views()[view]["state"] == "live", "the view to recover")
        self.check()

    def loads(self, table):
        """How often Weir has read the table."""
        return self.weir.log().count(f'rows of table "{self.database.name}.{table}"')


@contextmanager
def in_background(database, step):
    """Calls `step` with a connection, again and again, until the block ends."""
    stopping = threading.Event()
    failures = []

    def work():
        try:
            with database.connect() as connection:
                while not stopping.wait(0.002):
                    step(connection)
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
    assert not failures


@pytest.fixture
def mysql(binlog_server):
    database = MysqlDatabase(binlog_server)
    yield database
    database.close()


@pytest.fixture
def mysql_cache(weir, mysql):
    """A Weir with a connector called shop, to an empty database."""
    cache = MysqlCache(weir, mysql)
    cache.create_connector()
    return cache
