"""weir check."""

import json
import re
import socket

import pytest
from capture_tools import ITEMS, make_role, publications, slots
from harness import PASSWORD, Cache, Database
from mysql_server import MariadbServer
from postgres_server import PostgresServer, free_port
from test_command_line import run

ANY_PORTS = {"WEIR_LISTENERS": "http://127.0.0.1:0", "WEIR_KSQL_LISTENERS": "http://127.0.0.1:0"}
CONNECTOR = """CREATE SOURCE CONNECTOR shop WITH
    ('connector.class' = 'postgres', 'connection.url' = '{url}');"""


@pytest.fixture
def check(tmp_path):
    def call(*arguments, script=None):
        """Gives the problems, and all that was printed."""
        if script:
            (tmp_path / "init.sql").write_text(script)
            arguments += ("--init", tmp_path / "init.sql")
        done = run("check", *arguments, WEIR_DATA_DIR=str(tmp_path / "data"), **ANY_PORTS)
        problems = re.findall(r"^PROBLEM +(.*(?:\n .*)*)", done.stdout, re.MULTILINE)
        assert (done.returncode, done.stderr) == (1 if problems else 0, ""), done.stdout
        assert PASSWORD not in done.stdout
        assert not (tmp_path / "data").exists()
        print(done.stdout)
        return problems, done.stdout

    return call


def test_a_sound_config_passes_and_changes_nothing(check, database):
    database.execute(ITEMS + "CREATE TABLE keyless (n int)")
    script = CONNECTOR.format(url=database.url) + (
        "CREATE MATERIALIZED VIEW v AS SELECT sum(amount) AS total FROM items;"
        "CREATE MATERIALIZED VIEW w AS SELECT total + 1 AS more FROM v;"
    )
    problems, output = check(script=script)
    assert not problems and re.search(r"^ok +view w$", output, re.MULTILINE)
    problems, output = check(database.url)
    assert not problems and "1 of the 2 tables" in output and "REPLICA IDENTITY FULL" in output
    assert slots(database) == publications(database) == []


@pytest.mark.thorough
def test_the_printed_fixes_make_the_config_work(check, database, make_weir, tmp_path):
    database.execute(ITEMS + "CREATE TABLE keyless (n int)")
    _, url = make_role(database, "reader")
    script = CONNECTOR.format(url=url) + (
        "CREATE MATERIALIZED VIEW v AS SELECT id FROM items;"
        "CREATE MATERIALIZED VIEW w AS SELECT count(*) FROM keyless;"
    )
    problems, _ = check(script=script)
    assert len(problems) == 3
    for _ in range(4):
        for problem in problems:
            database.admin(re.split("[Rr]un: ", problem)[1])
        problems, _ = check(script=script)
    assert not problems
    cache = Cache(make_weir(init=tmp_path / "init.sql"), database)
    cache.queries = {"v": "SELECT id FROM items", "w": "SELECT count(*) FROM keyless"}
    cache.check()


def test_each_mistake_is_named(check, database, tmp_path):
    database.execute(ITEMS)
    (problem,), _ = check("--set", "memory.limt=1GB")
    assert 'Did you mean "memory.limit"' in problem
    (problem,), _ = check("--set", "listeners=ftp://127.0.0.1")
    assert "ftp" in problem

    path = tmp_path / "sink.json"
    config = {"connector.class": "FileStreamSink", "tasks.max": 0}
    path.write_text(json.dumps({"name": "out", "config": config}))
    script = (
        CONNECTOR.format(url=database.url) + "CREATE MATERIALIZED VIEW v AS SELECT x FROM items;"
    )
    absent = f"postgresql://app:{PASSWORD}@127.0.0.1:{free_port()}/x"
    problems, _ = check(path, absent, script=script)
    for problem, cause in zip(problems, ["tasks.max", "refused", 'column "x"'], strict=True):
        assert cause in problem


@pytest.mark.thorough
def test_every_fault_of_a_server_is_listed_at_once(check):
    settings = {"wal_level": "replica", "max_replication_slots": "1"}
    with PostgresServer(settings, password_auth=True) as server:
        database = Database(server, "shop")
        _, output = check(make_role(database, "plain", "")[1])
    for fix in ["wal_level = logical", "max_replication_slots = 2", "REPLICATION"]:
        assert fix in output

    with MariadbServer({"binlog_format": "MIXED", "binlog_row_image": "MINIMAL"}) as server:
        server.execute(f"CREATE USER app IDENTIFIED BY '{PASSWORD}'")
        _, output = check(server.url("", "app", PASSWORD))
    for fix in ["binlog_format = ROW", "binlog_row_image = FULL", "GRANT"]:
        assert fix in output


@pytest.mark.thorough
def test_kafka_is_reached_and_left_as_it_was(check, kafka):
    topics = kafka.kcat("-L")
    settings = [f"{name}={value}" for name, value in kafka.weir_settings().items()]
    problems, output = check(*(word for setting in settings for word in ("--set", setting)))
    assert not problems and "Kafka cluster" in output
    assert kafka.kcat("-L") == topics
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (problem,), _ = check("--set", f"bootstrap.servers=127.0.0.1:{closed.getsockname()[1]}")
    assert "refused" in problem and "bootstrap.servers" in problem


@pytest.mark.thorough
def test_mysql_tables_are_checked(check, mysql):
    mysql.execute("CREATE TABLE t (id int PRIMARY KEY)")
    problems, output = check(mysql.url)
    assert not problems and "1 of the 1 tables" in output


@pytest.mark.parametrize("path", ["", "~/weir"])
def test_a_data_directory_that_is_not_what_was_meant(check, path):
    (problem,), _ = check("--set", f"data.dir={path}")
    assert f'invalid value "{path}" for "data.dir"' in problem


def test_a_settings_file_may_be_named_like_a_setting(check, tmp_path):
    path = tmp_path / "zone=a:1.properties"
    path.write_text("memory.limit=128MB")
    assert check(path)[0] == []


def test_a_database_with_no_fit_table_draws_a_warning(check, database):
    database.execute("CREATE TABLE keyless (n int)")
    _, output = check(database.url)
    assert re.search(r"^warning .* can capture no table$", output, re.MULTILINE)
