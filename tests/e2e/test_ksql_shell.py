"""weir sql: scripts, its output formats, and the prompt on a terminal."""

import csv
import fcntl
import io
import json
import os
import pty
import select
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from ksql_tools import append, push_queries, run, server  # noqa: F401
from weir_server import binary, wait_until

SETUP = """
CREATE STREAM notes (who STRING KEY, said STRING, debt DECIMAL(4, 2), more STRUCT<tags ARRAY<INT>>)
  WITH (kafka_topic='notes', partitions=1, value_format='JSON');
CREATE TABLE debts AS SELECT who, SUM(debt) AS debt FROM notes GROUP BY who;
CREATE TYPE spot AS STRUCT<x DECIMAL(4, 2), near MAP<STRING, INT>>;
"""


@pytest.fixture(scope="module")
def office(server):  # noqa: F811
    run(server, SETUP)
    append(
        server,
        "notes",
        ("ann", {"said": '=1+1, "or"', "debt": -1.5, "more": {"tags": [1, None]}}, 0),
        ("日本", {"said": "a\x1b[2J" + "b" * 30}, 1),
    )
    return server


def shell(weir, *arguments, status=0):
    command = [binary(), "sql", weir.api.url, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == status and "Sanitizer" not in result.stderr, result.stderr
    return result


class Terminal:
    def __init__(self, weir, home, columns):
        self.keyboard, screen = pty.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", binary(), "sql", weir.api.url],
            stdin=screen,
            stdout=screen,
            stderr=screen,
            env={**os.environ, "HOME": str(home), "TERM": "vt100"},
        )
        os.close(screen)

    def __enter__(self):
        self.type("", "weir> ")
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def type(self, keys, *expected):
        """Returns what the screen got, once that holds the texts in order."""
        # A signal that came between a prompt and its read would wait for the next key.
        state = Path(f"/proc/{self.process.pid}/stat")
        wait_until(lambda: ") S " in state.read_text(), "the shell to wait for keys")
        os.write(self.keyboard, keys.encode())
        seen, place = b"", 0
        for text in expected:
            while text.encode() not in seen[place:]:
                assert select.select([self.keyboard], [], [], 30)[0], seen
                seen += os.read(self.keyboard, 65536)
            place = seen.index(text.encode(), place) + len(text.encode())
        return seen.decode().replace("\r", "")


def test_rows_come_as_a_table_as_json_or_as_csv(office):
    assert shell(office, "-e", "SET CLI COLUMN-WIDTH 6; SELECT * FROM debts").stdout == (
        "+------+------+\n|WHO   |DEBT  |\n+------+------+\n"
        "|ann   |-1.50 |\n|日本  |0.00  |\nQuery terminated\n"
    )
    table = shell(office, "-e", "SELECT * FROM notes;").stdout
    assert "|{TAGS=[1, null]}" in table and "a [2J" + "b" * 30 in table
    cut = shell(office, "-e", "SET CLI WRAP OFF; SET CLI COLUMN-WIDTH 8; SELECT said FROM notes;")
    assert "|=1+1,...|\n|a [2J...|\nQuery Completed\n" in cut.stdout

    lines = shell(office, "--output", "json", "-e", "SELECT * FROM notes; SHOW STREAMS").stdout
    first, _, streams = lines.splitlines()
    assert first.endswith('"DEBT":-1.50,"MORE":{"TAGS":[1,null]}}')
    assert json.loads(streams)["@type"] == "streams"

    text = shell(office, "-e", "OUTPUT CSV; SELECT who AS `=w`, said, debt, more FROM notes").stdout
    assert list(csv.reader(io.StringIO(text)))[:2] == [
        ["'=w", "SAID", "DEBT", "MORE"],
        ["ann", '\'=1+1, "or"', "-1.50", '{"TAGS":[1,null]}'],
    ]


def test_a_script_keeps_its_settings_and_stops_at_its_first_failure(office, tmp_path):
    inner, outer = tmp_path / "inner.sql", tmp_path / "outer.sql"
    inner.write_bytes(
        b"\xef\xbb\xbf-- It's; a note\r\nSET 'auto.offset.reset' = 'earliest';\r\n"
        b"/* ; */ DEFINE Who = 'a;''${letter}';;\r\n"
    )
    outer.write_text(
        f"RUN SCRIPT '{inner}';\nSELECT who, LEN('${{letter}}') FROM notes EMIT CHANGES LIMIT 1;\n"
        "SHOW VARIABLES; UNDEFINE who; SHOW VARIABLES;\n"
        "PRINT 'notes' FROM BEGINNING LIMIT 1; SELECT FROM;\nSHOW TOPICS;"
    )
    result = shell(office, "--define", "letter=zz", "--output", "csv", "-f", outer, status=1)
    assert "ann,2\n" in result.stdout and result.stdout.count("a;'zz") == 1
    assert "key: ann, value: {" in result.stdout and "Partitions" not in result.stdout
    assert "ERROR: line 4, column 46: " in result.stderr

    inner.write_text(f"RUN SCRIPT '{inner}';")
    assert "more than 16 deep" in shell(office, "-f", inner, status=1).stderr
    assert "colour" in shell(office, "-e", "SET 'colour' = 'red';", status=1).stderr


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("SHOW STREAMS", "NOTES notes KAFKA JSON false"),
        ("SHOW TABLES", "DEBTS DEBTS KAFKA JSON false"),
        ("SHOW QUERIES", "PERSISTENT RUNNING: 1 DEBTS"),
        ("SHOW QUERIES EXTENDED", "Reads: NOTES Writes: DEBTS"),
        ("SHOW TOPICS EXTENDED", "notes 1 1"),
        ("SHOW TYPES", "SPOT STRUCT<X DECIMAL(4, 2), NEAR MAP<STRING, INTEGER>>"),
        ("SHOW FUNCTIONS", "SUM AGGREGATE"),
        ("SHOW PROPERTIES", "Property Scope Value"),
        ("DESCRIBE notes EXTENDED", "WHO STRING KEY"),
        ("DESCRIBE TABLES", "DEBT DECIMAL(4, 2)"),
        ("DESCRIBE FUNCTION len", "Function: LEN Type: SCALAR"),
        ("EXPLAIN SELECT said FROM notes EMIT CHANGES", "SAID STRING"),
        ("ASSERT TOPIC 'notes'", "notes true"),
    ],
)
def test_entities_are_laid_out(office, statement, words):
    printed = shell(office, "-e", statement + ";").stdout
    assert words in " ".join(printed.split()) and "@type" not in printed


def test_the_prompt_edits_completes_and_survives_an_interrupt(office, tmp_path):
    with Terminal(office, tmp_path, columns=31) as terminal:
        terminal.type("sel\t", "SELECT")
        terminal.type(" who, said\n", "   -> ")
        terminal.type("FROM note\t", "NOTES")
        table = terminal.type(";\n", "Query terminated", "weir> ")
        assert "|日本          |a [2Jbbbbbbbbb|\n|              |bbbbbbbbbbbbbb|\n" in table
        terminal.type("\x1b[A\n", "|ann", "weir> ")
        listed = terminal.type("SHOW STREAMS;\n", "Stre", "weir> ")
        assert max(map(len, listed.splitlines())) <= 31

        terminal.type("SELECT who FROM notes EMIT CHANGES;\n", "|WHO")
        append(office, "notes", ("live", {}, 2))
        terminal.type("", "|live")
        terminal.type("\x03", "Query terminated", "weir> ")
        wait_until(lambda: not push_queries(office), "the query to end")
        terminal.type("SELECT 'unfinished\n", "   -> ")
        terminal.type("\x03", "weir> ")

        terminal.type("CREATE SINK CONNECTOR c WITH ('x'='hunter2');\n", "ERROR", "weir> ")
        terminal.type("DEFINE p = 'hunter2';\nhelp\n", "RUN SCRIPT", "weir> ")
        terminal.type("\x04")
        assert terminal.process.wait(timeout=30) == 0
    saved = tmp_path / ".weir_history"
    assert "hunter2" not in saved.read_text() and saved.stat().st_mode & 0o077 == 0

    with Terminal(office, tmp_path, columns=200) as terminal:
        terminal.type("\x1b[A\x1b[A", "SELECT who FROM notes EMIT CHANGES;")
        terminal.type("\x15exit\n")
        assert terminal.process.wait(timeout=30) == 0
