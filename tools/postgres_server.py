"""A throwaway PostgreSQL cluster, for the tests, the demo and the benchmarks.

with PostgresServer() as server, server.connect() as connection:
    connection.execute("SELECT 1")
"""

from __future__ import annotations

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psycopg
from throwaway import Throwaway

SUPERUSER = "postgres"
DEFAULT_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": "32",
    "max_wal_senders": "32",
    "timezone": "UTC",
}


def free_port() -> int:
    """A loopback port on which nothing listens just now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


def binary_directory() -> Path:
    """The programs of the newest PostgreSQL server that is installed."""
    found = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        raise RuntimeError("PostgreSQL's server is not installed: install the package postgresql")
    return max(found, key=lambda path: float(path.parts[-3])).parent


def make_directory(prefix: str) -> Path:
    """A temporary directory in which the programs started with unprivileged() may write."""
    directory = Path(tempfile.mkdtemp(prefix=prefix))
    if os.geteuid() == 0:
        shutil.chown(directory, SUPERUSER)
    return directory


def unprivileged() -> dict[str, Any]:
    """Arguments for subprocess that give up root, as which PostgreSQL's programs will not run."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam(SUPERUSER)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


class PostgresServer(Throwaway):
    """A cluster in a temporary directory. `with` starts it, and removes it afterwards.

    The superuser never needs a password. With `password_auth`, every other role does.
    """

    def __init__(
        self,
        settings: Mapping[str, str] | None = None,
        *,
        initdb_options: Sequence[str] = ("--encoding=UTF8", "--locale=C.UTF-8"),
        password_auth: bool = False,
        fsync: bool = False,
    ) -> None:
        self.port = free_port()
        self.directory = make_directory("weir-postgres-")
        self.data_directory = self.directory / "data"
        self.log_path = self.directory / "postgres.log"
        self.settings = {**DEFAULT_SETTINGS, "fsync": "on" if fsync else "off", **(settings or {})}
        method = "scram-sha-256" if password_auth else "trust"
        self.hba = [
            f"host all,replication {SUPERUSER} 127.0.0.1/32 trust",
            f"host all,replication all 127.0.0.1/32 {method}",
        ]
        self._initdb_options = initdb_options

    @property
    def running(self) -> bool:
        return (self.data_directory / "postmaster.pid").exists()

    def run(self, program: str, *arguments: str) -> str:
        """Runs one of PostgreSQL's programs as the cluster's owner, and returns its output."""
        result = subprocess.run(
            [binary_directory() / program, *arguments],
            cwd=self.directory,
            env={name: value for name, value in os.environ.items() if not name.startswith("PG")},
            capture_output=True,
            text=True,
            **unprivileged(),
        )
        if result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stderr}{self.log()[-2000:]}")
        return str(result.stdout)

    def start(self) -> None:
        """Starts with the current `settings` and `hba`, and makes the cluster if there is none."""
        data = str(self.data_directory)
        if not self.data_directory.exists():
            self.run("initdb", "-D", data, "-U", SUPERUSER, "--no-sync", *self._initdb_options)
        self._write_configuration()
        self.run("pg_ctl", "start", "-D", data, "-l", str(self.log_path), "-w")

    def reload(self) -> None:
        """Tells the running server to take up the current `settings` and `hba`."""
        self._write_configuration()
        self.run("pg_ctl", "reload", "-D", str(self.data_directory))

    def stop(self, mode: str = "fast") -> None:
        """The mode "immediate" acts as a crash does."""
        if self.running:
            self.run("pg_ctl", "stop", "-D", str(self.data_directory), "-m", mode, "-w")

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def close(self) -> None:
        """Stops the server and removes its files."""
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self.directory, ignore_errors=True)

    def url(
        self, database: str = "postgres", user: str = SUPERUSER, password: str | None = None
    ) -> str:
        login = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "")
        return f"postgresql://{login}@127.0.0.1:{self.port}/{quote(database, safe='')}"

    def connect(
        self, database: str = "postgres", user: str = SUPERUSER, password: str | None = None
    ) -> psycopg.Connection[tuple[Any, ...]]:
        """A connection in autocommit mode. It prepares nothing, so it outlives schema changes."""
        return psycopg.connect(
            self.url(database, user, password),
            autocommit=True,
            prepare_threshold=None,
            client_encoding="UTF8",
        )

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def _write_configuration(self) -> None:
        settings = {**self.settings, "port": str(self.port)}
        lines = ["{} = '{}'\n".format(name, settings[name].replace("'", "''")) for name in settings]
        (self.data_directory / "postgresql.auto.conf").write_text("".join(lines))
        (self.data_directory / "pg_hba.conf").write_text("\n".join(self.hba) + "\n")
