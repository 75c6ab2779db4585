"""Starts the JDBC source on a target, and reads what it wrote."""

import base64
import json
from decimal import Decimal

import pytest
from daemons import MariadbServer
from kafka_server import unique
from sink_targets import MariadbTarget, OdbcTarget, PostgresTarget, SqliteTarget
from weir_server import wait_until

SOURCE = "io.confluent.connect.jdbc.JdbcSourceConnector"


def on(*kinds):
    return pytest.mark.parametrize("target", kinds, indirect=True)


@pytest.fixture(scope="session")
def mariadb():
    with MariadbServer() as server:
        yield server


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def target(request, tmp_path, monkeypatch):
    """A test names it before its Weir, which must inherit the environment."""
    if request.param == "postgres":
        return PostgresTarget(request.getfixturevalue("database"))
    if request.param == "odbc":
        # Debian's own entry for the driver leaves a log behind for each process.
        (tmp_path / "odbcinst.ini").write_text("[PostgreSQL Unicode]\nDriver = psqlodbcw.so\n")
        monkeypatch.setenv("ODBCSYSINI", str(tmp_path))
        return OdbcTarget(request.getfixturevalue("database"))
    if request.param == "mariadb":
        return MariadbTarget(request.getfixturevalue("mariadb"), unique("db").replace("-", "_"))
    return SqliteTarget(tmp_path / "target.db")


def poll(worker, target, mode, config=None, name=None):
    """Its topics are named as its tables are."""
    common = {"connector.class": SOURCE, "connection.url": target.url, "mode": mode}
    pause = "3600000" if mode == "bulk" else "20"
    return worker.create({**common, "poll.interval.ms": pause, **(config or {})}, name)


def envelopes(worker, count, topic="items"):
    return [json.loads(value) for value in worker.await_values(count, topic)]


def column(worker, count, name="id", topic="items"):
    return [envelope["payload"][name] for envelope in envelopes(worker, count, topic)]


def typed_values(envelope):
    """Each field's type, by its logical name if it has one, and its value."""
    found = {}
    for field in envelope["schema"]["fields"]:
        kind = field.get("name", field["type"]).rpartition(".")[2]
        value = envelope["payload"][field["field"]]
        if field["type"] == "bytes" and value is not None:
            value = base64.b64decode(value)
        if kind == "Decimal":
            scale = int(field["parameters"]["scale"])
            kind += f"({field['parameters']['connect.decimal.precision']},{scale})"
            value = Decimal(f"{int.from_bytes(value, signed=True)}E{-scale}")
        found[field["field"]] = (kind, value)
    return found


def await_log(worker, words):
    wait_until(lambda: words in worker.weir.log(), f"the log to say: {words}")
