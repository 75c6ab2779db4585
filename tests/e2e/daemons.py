"""Throwaway PgBouncer, Redis and MariaDB servers."""

import shutil
import socket
import subprocess

import pymysql
from harness import PASSWORD, ROLE
from postgres_server import free_port, make_directory, unprivileged
from weir_server import wait_until


class Daemon:
    def __init__(self):
        self.port = free_port()
        self.directory = make_directory("weir-daemon-")
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.kill()
        shutil.rmtree(self.directory)

    def start(self):
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.directory, **unprivileged()
            )
        wait_until(self.listens, "the server to start", timeout=60)

    def listens(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class RedisServer(Daemon):
    def command(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.directory]
        return ["redis-server", *place, "--save", "", "--requirepass", PASSWORD]


class MariadbServer(Daemon):
    """Not in UTC, and not strict, so that a sink which relied on either would show."""

    def command(self):
        data = self.directory / "data"
        common = ["--no-defaults", f"--datadir={data}", f"--tmpdir={self.directory}"]
        common += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2"]
        if not data.exists():
            install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
            subprocess.run(
                [*install, "--skip-test-db"],
                check=True,
                capture_output=True,
                cwd=self.directory,
                **unprivileged(),
            )
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={data}/socket"]
        return ["/usr/sbin/mariadbd", *common, *place, "--default-time-zone=+05:30", "--sql-mode="]

    def connect(self, database=None):
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True
        )


class Pooler(Daemon):
    """In transaction mode. It passes over the `ignored` startup parameters."""

    def __init__(self, postgres, ignored=""):
        super().__init__()
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n"
            f"* = host=127.0.0.1 port={postgres.port} user={ROLE} password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\nignore_startup_parameters = {ignored}\n"
        )

    def command(self):
        return ["/usr/sbin/pgbouncer", "-q", self.directory / "pgbouncer.ini"]
