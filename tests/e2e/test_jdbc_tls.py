"""The JDBC connectors' TLS, on servers that take nothing else."""

import shutil

import pytest
from certificates import self_signed
from harness import refusal
from mysql_server import MariadbServer
from postgres_server import PostgresServer

pytestmark = pytest.mark.thorough


def connect(worker, url, **keys):
    config = {"connector.class": "jdbc", "connection.url": url}
    worker.create(config | {f"connection.{key}": str(value) for key, value in keys.items()})


def test_postgres(worker):
    server = PostgresServer()
    certificate, key = self_signed(server.directory)
    server.settings |= {"ssl": "on", "ssl_cert_file": str(certificate), "ssl_key_file": str(key)}
    server.hba = ["hostssl all all 127.0.0.1/32 trust"]
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/postgres?user=postgres"
    stranger, _ = self_signed(worker.directory, "stranger")
    with server:
        connect(worker, url)
        connect(worker, f"{url}&ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory")
        connect(worker, f"{url}&ssl=true", sslrootcert=shutil.copy(certificate, worker.directory))
        assert "no encryption" in refusal(connect, worker, url, sslmode="disable")
        assert "verify failed" in refusal(connect, worker, f"{url}&ssl=true", sslrootcert=stranger)
        assert "allowed.paths" in refusal(connect, worker, url, sslrootcert=certificate)


def test_mariadb(worker):
    certificate, key = self_signed(worker.directory)
    stranger, _ = self_signed(worker.directory, "stranger")
    with MariadbServer() as server:
        server.execute("CREATE USER safe REQUIRE SSL")
        url = f"jdbc:mariadb://127.0.0.1:{server.port}/"
        connect(worker, url, user="root")
        assert "TLS" in refusal(connect, worker, url, user="root", useSSL="true")

        server.settings |= {"ssl-cert": str(certificate), "ssl-key": str(key)}
        server.restart()
        url += "?user=safe"
        connect(worker, url)
        connect(worker, url, sslMode="verify-full", serverSslCert=certificate)
        assert "denied" in refusal(connect, worker, url, sslMode="DISABLED")
        assert "certificate" in refusal(connect, worker, url, serverSslCert=stranger)
        assert "certificate" in refusal(connect, worker, url, sslMode="VERIFY_IDENTITY")
