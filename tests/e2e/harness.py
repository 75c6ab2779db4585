"""A test's own database, and the comparison of a view with the database's answer."""

import json
from collections import Counter
from decimal import Decimal
from functools import cached_property

import psycopg
import pytest
from weir_server import WeirError, parse_json, wait_until

# Owns the test's database and tables, and may replicate. It is no superuser.
ROLE = "app"
PASSWORD = "app-s3cret"


def literal(text):
    return "'" + str(text).replace("'", "''") + "'"


def exact(value):
    """Text that is equal only for the same JSON: 1.0 is not 1.00, and the order of keys counts."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{exact(value[key])}" for key in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(exact(item) for item in value) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


class Database:
    """A new database that ROLE owns."""

    def __init__(self, server, name, options=""):
        self.server = server
        self.name = name
        self.url = server.url(name, ROLE, PASSWORD)
        with server.connect() as admin:
            if not admin.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [ROLE]).fetchone():
                admin.execute(f"CREATE ROLE {ROLE} LOGIN REPLICATION PASSWORD '{PASSWORD}'")
            admin.execute(f"CREATE DATABASE {name} OWNER {ROLE} {options}")

    def connect(self):
        """Another autocommit connection as ROLE. The caller closes it."""
        return self.server.connect(self.name, ROLE, PASSWORD)

    @cached_property
    def _connection(self):
        return self.connect()

    def execute(self, statements, parameters=None):
        """Runs as ROLE. Several statements in one call make one transaction."""
        return self._connection.execute(statements, parameters)

    def query(self, statement, parameters=None):
        return self.execute(statement, parameters).fetchall()

    def value(self, statement, parameters=None):
        return self.query(statement, parameters)[0][0]

    def admin(self, statements, parameters=None):
        """Runs as the superuser, and returns the rows if there are any."""
        with self.server.connect(self.name) as connection:
            cursor = connection.execute(statements, parameters)
            return cursor.fetchall() if cursor.description else None

    def answer(self, query):
        """The query's rows, as row_to_json gives them."""
        rows = self.query(f"SELECT row_to_json(answer)::text FROM ({query}) answer")
        return [parse_json(text) for (text,) in rows]

    def disconnect(self):
        """The next statement connects again, as it must after a server restart."""
        if connection := self.__dict__.pop("_connection", None):
            connection.close()

    def drop(self):
        self.disconnect()
        with self.server.connect() as admin:
            wait_until(lambda: self._try_to_drop(admin), "the database's slots to be idle")

    def _try_to_drop(self, admin):
        try:
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
        except psycopg.errors.ObjectInUse:
            return False
        return True


class Cache:
    """A Weir and the database that it caches."""

    def __init__(self, weir, database):
        self.weir = weir
        self.database = database
        self.queries = {}

    def create_connector(self, options=None, name="shop"):
        """An option set to None is left out. Returns the warnings."""
        config = {"connector.class": "postgres", "connection.url": self.database.url}
        config.update(options or {})
        pairs = [
            f"'{key}' = {literal(value)}" for key, value in config.items() if value is not None
        ]
        (entity,) = self.weir.sql(f"CREATE SOURCE CONNECTOR {name} WITH ({', '.join(pairs)});")
        return [warning["message"] for warning in entity["warnings"]]

    def create_view(self, name, query, key=None):
        """`key` is the list of columns for a PRIMARY KEY clause, as text."""
        clause = f" PRIMARY KEY ({key})" if key else ""
        self.weir.sql(f"CREATE MATERIALIZED VIEW {name} AS {query}{clause};")
        self.queries[name] = query

    def drop_view(self, name):
        self.weir.sql(f"DROP MATERIALIZED VIEW {name};")
        del self.queries[name]

    def check(self, *names):
        """Asserts that the named views, or else all that were made here, equal the database."""
        assert names or self.queries
        for name in names or self.queries:
            assert_view_equals(self.weir, self.database, name, self.queries[name])


def assert_view_equals(weir, database, view, query):
    """A strong read of the view gives exactly the rows that the database gives for the query."""
    found = Counter(exact(row) for row in weir.rows(view))
    expected = Counter(exact(row) for row in database.answer(query))
    missing = sorted((expected - found).elements())
    extra = sorted((found - expected).elements())
    assert not missing and not extra, (
        f"view {view} differs from: {query}\n"
        f"{len(missing)} missing, such as {[row[:300] for row in missing[:5]]}\n"
        f"{len(extra)} extra, such as {[row[:300] for row in extra[:5]]}"
    )


def refusal(call, *arguments, **keywords):
    """The message with which Weir refuses the call."""
    with pytest.raises(WeirError) as caught:
        call(*arguments, **keywords)
    return caught.value.message
