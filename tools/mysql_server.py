"""Throwaway MariaDB and MySQL servers with a binary log, for the tests and the benchmarks.

with MariadbServer() as server, server.connect() as connection:
    connection.cursor().execute("SELECT 1")

MariaDB is Debian's. MySQL is conda-forge's, which `make build/mysql/bin/mysqld` installs.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pymysql  # type: ignore[import]
from postgres_server import free_port
from throwaway import Throwaway

SUPERUSER = "root"
START_SECONDS = 120
MYSQL_HOME = Path(os.environ.get("MYSQL_HOME", Path(__file__).parent.parent / "build" / "mysql"))


class BinlogServer(Throwaway):
    """A server in a temporary directory. `with` starts it, and removes it afterwards.

    `settings` are its options, without their dashes. One set to None is left out. The
    superuser has no password.
    """

    flavor: str
    program: Path
    default_settings: Mapping[str, str]

    def __init__(self, settings: Mapping[str, str | None] | None = None) -> None:
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix=f"weir-{self.flavor}-"))
        self.data_directory = self.directory / "data"
        self.log_path = self.directory / "server.log"
        self.settings: dict[str, str | None] = {
            "server-id": "1",
            "log-bin": "binlog",
            "sync-binlog": "0",
            "innodb-flush-log-at-trx-commit": "2",
            **self.default_settings,
            **(settings or {}),
        }
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Starts with the current `settings`, and makes the data directory if there is none."""
        options = [f"--{key}={value}" for key, value in self.settings.items() if value is not None]
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"]
        with self.log_path.open("ab") as log:
            if not self.data_directory.exists():
                subprocess.run(self._install_command(), stdout=log, stderr=log, check=True)
            self.process = subprocess.Popen(
                [self.program, *self._common_options(), *place, *options], stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.flavor} did not start:\n{self.log()[-2000:]}")
            time.sleep(0.05)

    def stop(self, *, crash: bool = False) -> None:
        if self.process:
            if crash:
                self.process.kill()
            else:
                self.process.terminate()
            self.process.wait()
            self.process = None

    def restart(self, *, crash: bool = False) -> None:
        self.stop(crash=crash)
        self.start()

    def close(self) -> None:
        """Stops the server and removes its files."""
        self.stop(crash=True)
        shutil.rmtree(self.directory, ignore_errors=True)

    def url(self, database: str = "", user: str = SUPERUSER, password: str | None = None) -> str:
        login = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
        return f"mysql://{login}@127.0.0.1:{self.port}/{quote(database, safe='')}"

    def connect(self, database: str | None = None, **keywords: Any) -> Any:
        """A PyMySQL connection of the superuser, in autocommit mode."""
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=SUPERUSER,
            database=database,
            charset="utf8mb4",
            autocommit=True,
            **keywords,
        )

    def execute(self, *statements: str, database: str | None = None) -> list[tuple[Any, ...]]:
        """Runs the statements on a new connection, and returns the rows of the last."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def _answers(self) -> bool:
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def _common_options(self) -> list[str]:
        # Unless it is told to, neither server runs as root.
        user = ["--user=root"] if os.geteuid() == 0 else []
        # A server that starts deletes the temporary files that it finds, even another's.
        places = [f"--datadir={self.data_directory}", f"--tmpdir={self.directory}"]
        return ["--no-defaults", *places, *user]

    def _install_command(self) -> list[str]:
        raise NotImplementedError


class MariadbServer(BinlogServer):
    flavor = "mariadb"
    program = Path("/usr/sbin/mariadbd")
    default_settings = {
        "binlog-format": "ROW",
        "innodb-log-file-size": "16M",
        "skip-name-resolve": "ON",
    }

    def _install_command(self) -> list[str]:
        return [
            "mariadb-install-db",
            *self._common_options(),
            "--auth-root-authentication-method=normal",
            "--innodb-log-file-size=16M",
            "--innodb-flush-log-at-trx-commit=2",
            "--skip-test-db",
        ]


class MysqlServer(BinlogServer):
    """It has GTIDs, unless `gtid-mode` is "OFF"."""

    flavor = "mysql"
    program = MYSQL_HOME / "bin" / "mysqld"
    default_settings = {"gtid-mode": "ON", "enforce-gtid-consistency": "ON", "mysqlx": "OFF"}

    def _install_command(self) -> list[str]:
        if not self.program.exists():
            raise RuntimeError("MySQL is not installed: run `make build/mysql/bin/mysqld`")
        return [str(self.program), *self._common_options(), "--initialize-insecure"]
