"""One face for each database that the JDBC connectors reach."""

import sqlite3

from harness import PASSWORD, ROLE


class Target:
    """Statements quote names with double quotes, whatever the database."""

    def rows(self, table, order="1"):
        return self.run(f"SELECT * FROM {table} ORDER BY {order}")


class PostgresTarget(Target):
    kind = "postgres"

    def __init__(self, database):
        self.database = database
        self.url = f"jdbc:postgresql://127.0.0.1:{database.server.port}/{database.name}"
        self.url += f"?user={ROLE}&password={PASSWORD}"

    def run(self, statement):
        cursor = self.database.execute(statement)
        return cursor.fetchall() if cursor.description else None


class OdbcTarget(PostgresTarget):
    """PostgreSQL, through Debian's ODBC driver."""

    kind = "odbc"

    def __init__(self, database):
        self.database = database
        self.url = f"jdbc:PostgreSQL Unicode://127.0.0.1:{database.server.port}/{database.name}"
        self.url += f";user={ROLE};password={PASSWORD};BoolsAsChar=0"


class MariadbTarget(Target):
    kind = "mariadb"

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = f"jdbc:mariadb://127.0.0.1:{server.port}/{name}?user=root"
        with server.connect() as connection:
            connection.query(f"CREATE DATABASE {name}")

    def run(self, statement):
        with self.server.connect(self.name) as connection, connection.cursor() as cursor:
            cursor.execute("SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'")
            cursor.execute(statement)
            return list(cursor.fetchall())


class SqliteTarget(Target):
    kind = "sqlite"

    def __init__(self, path):
        self.path = path
        self.url = f"jdbc:sqlite:{path}"

    def run(self, statement):
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=30)
        try:
            return connection.execute(statement).fetchall()
        finally:
            connection.close()
