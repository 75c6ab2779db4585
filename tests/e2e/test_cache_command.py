"""weir cache."""

import re
import subprocess
from contextlib import contextmanager
from urllib.request import urlopen

import pytest
from harness import PASSWORD
from test_command_line import failure, run
from weir_server import binary, parse_json

TABLE = """
    CREATE TABLE orders (id int PRIMARY KEY, shop varchar(9), amount int);
    INSERT INTO orders VALUES (1, 'a/b c', 5), (2, 'a/b c', 6)
"""
QUERY = "SELECT shop, sum(amount) AS total FROM orders GROUP BY shop"


def settings(directory):
    free = "http://127.0.0.1:0"
    pairs = [f"data.dir={directory}", f"listeners={free}", f"ksql.listeners={free}"]
    return [word for pair in pairs for word in ("--set", pair)]


@contextmanager
def caching(directory, *arguments):
    """Gives the URLs that it prints."""
    command = [binary(), "cache", *arguments, *settings(directory)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output = ""
            while "weir sql" not in output:
                line = process.stdout.readline()
                assert line, output
                output += line
            yield re.findall(r"(?:curl|weir sql) (\S+)", output)
        finally:
            process.terminate()
            output += process.communicate(timeout=30)[0]
    assert process.returncode == 0 and PASSWORD not in output, output


def fetch(url):
    with urlopen(url) as response:
        return parse_json(response.read())


def slot_count(database):
    return database.value(
        "SELECT count(*) FROM pg_replication_slots WHERE database = %s", [database.name]
    )


def test_it_prints_urls_that_work_and_carries_on_when_run_again(database, tmp_path):
    database.execute(TABLE)
    with caching(tmp_path, database.url, QUERY + ";") as (rows, first, _):
        assert fetch(rows)["rows"] == [fetch(first)] == database.answer(QUERY)

    database.execute("INSERT INTO orders VALUES (3, 'd', 1)")
    changed = "SELECT count(*) FROM orders"
    with caching(tmp_path, database.url, changed) as (rows, server):
        assert fetch(rows + "?consistency=strong")["rows"] == [{"count": 3}]
        assert run("sql", server, "-e", "DROP CONNECTOR source CASCADE").returncode == 0
    assert slot_count(database) == 0


def test_a_mistake_is_named_and_leaves_nothing_in_the_database(database, tmp_path):
    database.execute(TABLE)
    for arguments, cause in [
        ([database.url], "a query in quotes"),
        ([QUERY, database.url], "not a database's URL"),
        ([database.url, "SELECT", "1"], "argument 3"),
        ([database.url, "SELECT 1; SHOW VIEWS"], "more than one statement"),
        ([database.url, "SELECT id,\n amont FROM orders"], "line 2, column 2"),
        ([database.url + "x", QUERY], "does not exist"),
    ]:
        message = failure("cache", *arguments, *settings(tmp_path))
        assert cause in message and PASSWORD not in message
    assert slot_count(database) == 0


@pytest.mark.thorough
def test_it_caches_a_query_of_mysql(mysql, tmp_path):
    mysql.execute(*TABLE.split(";"))
    with caching(tmp_path, mysql.url, QUERY, "--name", "Shop totals") as (_, first, _):
        assert fetch(first) == {"shop": "a/b c", "total": 11}
