"""Fixtures: one PostgreSQL for each worker, and a database and a Weir for each test."""

import itertools
import os
import re

import pytest
from kafka_server import KafkaServer
from mysql_server import MariadbServer
from postgres_server import PostgresServer
from weir_server import WeirServer

pytest.register_assert_rewrite("harness", "mysql_tools", "semantic_tools", "task_tools")

from harness import Cache, Database  # noqa: E402
from mysql_tools import mysql, mysql_cache  # noqa: E402, F401
from polled_sources import mariadb, target  # noqa: E402, F401
from task_tools import any_worker, make_worker, plugin_path, worker  # noqa: E402, F401

database_numbers = itertools.count(1)
servers_key = pytest.StashKey[list]()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed:
        for server in item.stash.get(servers_key, []):
            report.sections.append(("Weir's log", server.log()[-20_000:]))


@pytest.fixture(scope="session")
def postgres():
    """Shared by the worker's tests. One that stops or reconfigures a server makes its own."""
    with PostgresServer(password_auth=True) as server:
        yield server


@pytest.fixture(scope="session")
def binlog_server():
    """MariaDB, shared as `postgres` is. tests/peers runs the same tests on MySQL."""
    with MariadbServer() as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    """A broker, shared as `postgres` is. Each test uses topics and groups of its own."""
    # It looks often for transactions that have timed out.
    settings = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500"}
    with KafkaServer(settings) as server:
        yield server


@pytest.fixture(scope="session")
def janitor(kafka):
    with WeirServer(kafka.weir_settings()) as server:
        yield server


@pytest.fixture
def clean_kafka(request, kafka, janitor):
    """For a test that was written for a log of its own, and so may name a topic as others do."""
    if hasattr(request.module, "server"):  # Its tests share that, and its topics.
        return kafka
    for topic in janitor.api.get("/v1/topics").checked()["topics"]:
        if not re.search("[-_][0-9a-f]{8}|^_|processing_log", topic["name"]):
            janitor.api.delete(f"/v1/topics/{topic['name']}").checked()
    return kafka


@pytest.fixture(params=["embedded", "kafka"])
def log_settings(request):
    """Runs the test on each log: the settings that choose it."""
    return request.getfixturevalue("kafka").weir_settings() if request.param == "kafka" else {}


@pytest.fixture
def embedded_only():
    """Keeps the test on the embedded log, whatever TEST_LOG says."""


@pytest.fixture
def database(postgres):
    database = Database(postgres, f"test_{next(database_numbers)}")
    yield database
    database.drop()


@pytest.fixture
def make_weir(request):
    """Takes WeirServer's arguments and starts one, which must stop cleanly after the test.

    With TEST_LOG=kafka it runs on Kafka, unless the test has chosen its log.
    """
    choosers = {"log_settings", "embedded_only"} & set(request.fixturenames)
    on_kafka = os.environ.get("TEST_LOG") == "kafka" and not choosers
    broker = request.getfixturevalue("clean_kafka") if on_kafka else None
    if "database" in request.fixturenames:
        request.getfixturevalue("database")  # Set up first, so that it is dropped last.

    def make(*arguments, **keywords):
        server = WeirServer(*arguments, **keywords)
        if broker and "bootstrap.servers" not in server.settings:
            server.settings = broker.weir_settings() | server.settings
        request.node.stash.setdefault(servers_key, []).append(server)
        request.addfinalizer(server.close)
        server.start()
        return server

    return make


@pytest.fixture
def weir(make_weir):
    return make_weir()


@pytest.fixture
def bare_cache(weir, database):
    """A Weir and an empty database, with no connector between them."""
    return Cache(weir, database)


@pytest.fixture
def cache(bare_cache):
    """The same with a connector called shop."""
    bare_cache.create_connector()
    return bare_cache
