"""What is past a limit of docs/limits.md is refused, and the server goes on."""

import json
import resource
import select
import socket
import time
from contextlib import ExitStack, suppress

import pytest
from harness import assert_view_equals, literal, refusal
from ksql_tools import ask, rows, server  # noqa: F401
from stream_tools import read, run, write
from test_reads import message_of
from weir_server import Client, wait_until

MEGABYTE = 1 << 20
DEEP = 100_000
EVENTS = b"GET /v1/views/items/1 HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n"
OBJECTS = """
    CREATE TABLE items (id int PRIMARY KEY, note text);
    INSERT INTO items VALUES (1, 'one');
    CREATE STREAM notes (note STRING) WITH (kafka_topic='notes', format='JSON', partitions=1);"""


@pytest.fixture(scope="module")
def small(request):
    weir = request.getfixturevalue("server")
    weir.sql(OBJECTS)
    yield weir
    assert weir.rows("items") == [{"id": 1, "note": "one"}]


def connect(weir, first_bytes=b""):
    client = socket.create_connection(("127.0.0.1", weir.api.port), timeout=30)
    client.sendall(first_bytes)
    return client


def status_on(client):
    return int(client.recv(4096).split()[1])


def test_the_size_of_a_request(small):
    post = b"POST /ksql HTTP/1.1\r\nHost: localhost\r\n"
    chunks = (b"100000\r\n" + b" " * MEGABYTE + b"\r\n") * 5 + b"0\r\n\r\n"
    for request, status in [
        (post + b"Content-Length: 999999999999\r\nExpect: 100-continue\r\n\r\n", 413),
        (post + b"Content-Length: 999999999999\r\n\r\n", 413),
        (post + b"Transfer-Encoding: chunked\r\n\r\n" + chunks, 413),
        (post + b"Cookie: " + b"x" * 17_000, 431),
        (b"GET /" + b"x" * 17_000, 414),
    ]:
        with connect(small, request) as client:
            assert status_on(client) == status
    largest = b'{"ksql": "SHOW VIEWS;"}'.ljust(4 * MEGABYTE)
    assert small.api.post("/ksql", largest).status == 200
    assert small.api.post("/ksql", largest + b" ").status == 413
    line = b'{"target": "notes"}\n' + b" " * 5 * MEGABYTE
    assert small.api.post("/inserts-stream", line).status == 413


def test_head_of_a_stream_leaves_the_connection_fit(small):
    then = b"GET /chc/live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    small.rows("items")
    with connect(small, EVENTS.replace(b"GET", b"HEAD") + then) as client:
        first, second, body = client.makefile("rb").read().split(b"\r\n\r\n")
    assert (first[:12], second[:12], body) == (b"HTTP/1.1 200", b"HTTP/1.1 200", b"{}")


def test_the_size_and_number_of_records(small):
    for records, cause in [([{"value": "x" * 2 * MEGABYTE}], "limit"), ([{}] * 100_001, "100000")]:
        answer = small.api.post("/v1/topics/notes/records", {"records": records})
        assert cause in message_of(answer, 400)
    lookups = [{"view": "items", "key": [1]}] * 10_001
    assert "at most 10000" in message_of(small.api.post("/v1/lookup", {"lookups": lookups}), 400)


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_the_nesting_of_json(small, opening):
    body = b'{"a":' + opening * DEEP
    for path in ("/ksql", "/query", "/v1/lookup", "/v1/topics/notes/records", "/inserts-stream"):
        message = message_of(small.api.post(path, body), 400)
        assert "deep" in message or "depth" in message, path
    assert "depth" in small.connect_api.post("/connectors", body).json()["message"].lower()
    value = f"'{(opening * DEEP).decode()}'::jsonb"
    assert "nested" in refusal(small.sql, f"UPDATE items SET note = {value};")


@pytest.mark.parametrize(
    "expression",
    [
        "(" * DEEP,
        "- " * DEEP,
        "NOT " * DEEP,
        "abs(" * DEEP,
        "ARRAY[" * DEEP,
        "CASE WHEN " * DEEP,
        "1 + " * DEEP,
        "note" + "[1]" * DEEP,
    ],
    ids=lambda text: text[:6],
)
def test_the_nesting_of_expressions(small, expression):
    statement = f"SELECT {expression} 1 FROM notes;"
    assert "500" in refusal(small.sql, f"CREATE MATERIALIZED VIEW v AS {statement}")
    assert "500" in message_of(ask(small, statement), 400)


def test_the_size_of_statements(small):
    view = "CREATE MATERIALIZED VIEW v AS "
    for statement, limit in [
        (view + "SELECT * FROM (" * DEEP, "500"),
        (view + "WITH w AS (" * DEEP, "500"),
        (view + "SELECT 1 UNION " * DEEP, "500"),
        (view + "SELECT 1 FROM items" + " CROSS JOIN items" * DEEP, "500"),
        (view + "SELECT 1 WHERE 1 IN (" + "1," * 200_000, "100000"),
        ("CREATE TYPE t AS " + "ARRAY<" * DEEP, "500"),
        ("EXPLAIN " * DEEP, "syntax"),
        ("SHOW VIEWS;" * 10_001, "10000"),
    ]:
        assert limit in refusal(small.sql, statement).replace(",", ""), statement[:60]


@pytest.mark.parametrize(
    ("pattern", "piece", "count"),
    [
        ("^(a+)+(b|c)", "a", 5000),  # At one place.
        ("(a|aa){1,14}(b|c)", "a", 400_000),  # A little less at each of many.
        # And for each of many matches.
        pytest.param("(a|aa){1,14}(b|c)|a", "a", 400_000, marks=pytest.mark.thorough),
        pytest.param("x?([a-z]+)(1|2)", "a", 400_000, marks=pytest.mark.thorough),
    ],
)
def test_the_work_of_a_regular_expression(small, pattern, piece, count):
    text = piece * count
    edit = f"UPDATE items SET note = regexp_replace('{text}', '{pattern}', '', 'g');"
    assert "too much work" in refusal(small.sql, edit)
    assert rows(small, f"SELECT REGEXP_REPLACE('{text}', '{pattern}', '') FROM items;") == [[None]]


def test_a_long_text_is_no_work_for_a_plain_regular_expression(small):
    text = "ab " * 200_000 + "<" + "xy" * 20_000 + ">"
    for pattern, length in [(r"\w+ ", 40_002), ("<(x|y)*>", 600_000), (".*[<]z", len(text))]:
        replaced = f"regexp_replace('{text}', '{pattern}', ''"
        assert rows(small, f"SELECT LEN({replaced})) FROM items;") == [[length]], pattern
    small.sql(
        f"UPDATE items SET note = 'wrong' WHERE '{text}' !~ '<(x|y)*>' OR '{text}' ~ '.*[<]z';"
    )


def test_counting_steps_changes_no_match(small, database):
    """A long text takes the path that counts them."""
    text = "Ab, café  x=1.50; <i>it's</i> a@b.example aab\n" * 500
    calls = [
        f"regexp_replace(note, '{pattern}', '[\\1]', 'g')"
        for pattern in (r"(\w+)\s+", "<(.*?)>", r"(a|ab|aab)\M", r"(\d+(?:\.\d+)?)(?=;)", "(b*)")
    ] + [r"(note ~* '^(?:.|\n)*(a)\1B\s$')::text", "regexp_count(note, '^ab', 1, 'in')::text"]
    small.sql("CREATE TABLE texts (id int PRIMARY KEY, note text);")
    small.sql(f"INSERT INTO texts VALUES (1, {literal(text)});")
    database.execute('CREATE TABLE texts AS SELECT 1 AS id, %s::text COLLATE "C" AS note', [text])
    query = f"SELECT id, ARRAY[{', '.join(calls)}] AS results FROM texts"
    small.sql(f"CREATE MATERIALIZED VIEW results AS {query};")
    assert_view_equals(small, database, "results", query)


def is_closed(client, wait_ms=0):
    waiter = select.poll()
    waiter.register(client, select.POLLIN)
    with suppress(ConnectionError):
        return bool(waiter.poll(wait_ms)) and not client.recv(MEGABYTE)
    return True


@pytest.mark.parametrize(
    "query",
    [
        "STREAM exploded AS SELECT k, text, EXPLODE(GENERATE_SERIES(1, copies)) AS n FROM wide",
        pytest.param(
            "TABLE hopped AS SELECT k, LATEST_BY_OFFSET(text) AS text FROM wide "
            "WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 1 SECOND) GROUP BY k",
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            "STREAM joined AS SELECT w.k AS k, w.text AS text FROM wide w "
            "JOIN narrow n WITHIN 1 HOUR ON w.k = n.k",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_the_results_of_one_record(make_weir, query):
    weir = make_weir()
    result = query.split()[1].upper()
    wide, narrow = f"{result}-wide", f"{result}-narrow"
    for name, topic in ("wide", wide), ("narrow", narrow):
        weir.sql(f"""CREATE STREAM {name} (k STRING KEY, text STRING, copies INT)
            WITH (kafka_topic='{topic}', value_format='JSON', partitions=1);""")
    run(weir, f"CREATE {query};")
    hour_ms = 3_600_000
    write(weir, [(narrow, key, "{}", hour_ms) for key in ["big"] * 3600 + ["small"]])
    big = json.dumps({"text": "x" * (MEGABYTE // 2), "copies": 3600})
    write(weir, [(wide, "big", big, hour_ms)])
    write(weir, [(wide, "small", '{"text": "next", "copies": 1}', hour_ms)])
    lines = [json.loads(value) for _, value, _ in read(weir, "default_ksql_processing_log")]
    [cut] = [line["message"]["recordProcessingError"] for line in lines if result in line["logger"]]
    assert "more than 256 MB" in cut["errorMessage"]
    assert (cut["topic"], cut["offset"]) == (wide, 0)
    assert rows(weir, f"SELECT text FROM {result} WHERE k = 'small' LIMIT 1;") == [["next"]]


@pytest.fixture
def outer_join(embedded_only, make_weir):
    """Takes the columns of the stream `pairs`, and returns its Weir."""

    def create(columns):
        weir = make_weir()
        for name in "a", "b":
            weir.sql(f"""CREATE STREAM {name} (k STRING KEY, n INT, text STRING)
                WITH (kafka_topic='{name}', value_format='JSON', partitions=1);""")
        join = "a LEFT JOIN b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.k = b.k"
        run(weir, f"CREATE STREAM pairs AS SELECT a.k AS k, {columns} FROM {join};")
        return weir

    return create


def numbered(topic, key, numbers, text="", time_ms=1):
    return [(topic, key, json.dumps({"n": n, "text": text}), time_ms) for n in numbers]


def close_windows(weir):
    write(weir, numbered("b", "later", [0], time_ms=60_000))


def count_cuts(weir):
    return weir.log().count("the rest are skipped")


@pytest.mark.thorough
def test_a_pair_that_was_skipped_gives_no_outer_result(outer_join):
    weir = outer_join("b.n AS partner, b.text AS text")
    write(weir, numbered("a", "k", range(700)) + numbered("b", "k", [7], "x" * (MEGABYTE // 2)))
    close_windows(weir)
    assert count_cuts(weir) == 1
    assert rows(weir, "SELECT k FROM pairs WHERE partner IS NULL;") == []


@pytest.mark.thorough
def test_large_partners_are_not_counted_as_results(outer_join):
    weir = outer_join("b.n AS partner, SUBSTRING(b.text, 1, 1) AS initial")
    for number in range(600):
        write(weir, numbered("b", "k", [number], "x" * (MEGABYTE // 2)), wait=False)
    write(weir, numbered("a", "k", [0]))
    assert rows(weir, "SELECT partner FROM pairs;") == [[number] for number in range(600)]


@pytest.mark.thorough
def test_results_of_closed_windows_are_not_counted_against_the_record_that_closes_them(outer_join):
    weir = outer_join("a.n AS n, a.text AS text, EXPLODE(GENERATE_SERIES(1, 60)) AS copy")
    for number in range(10):
        write(weir, numbered("a", "k", [number], "x" * (MEGABYTE // 2)))
    close_windows(weir)
    assert rows(weir, "SELECT n FROM pairs WHERE copy = 60;") == [[n] for n in range(10)]
    assert count_cuts(weir) == 0


def test_idle_and_slow_clients_are_cut_off(make_weir):
    weir = make_weir({"data.dir": ":memory:", "ksql.idle.connection.timeout.seconds": "1"})
    weir.sql(OBJECTS)
    weir.rows("items")
    head = b"POST /ksql HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as stack:
        starts = [EVENTS, b"", head + b"Cookie: ", head + b"Content-Length: 99999\r\n\r\n"]
        subscriber, idle, *trickling = (stack.enter_context(connect(weir, s)) for s in starts)

        def are_all_closed():
            for client in trickling:
                with suppress(ConnectionError):
                    client.sendall(b"x")
            return all(map(is_closed, [idle, *trickling]))

        assert not are_all_closed()
        wait_until(are_all_closed, "the server to hang up")
        weir.sql("UPDATE items SET note = 'still there';")
        assert any(b"still there" in line for line in subscriber.makefile("rb"))


@pytest.mark.thorough
def test_clients_that_do_not_read_are_cut_off(make_weir):
    weir = make_weir({"data.dir": ":memory:", "ksql.idle.connection.timeout.seconds": "1"})
    weir.sql("CREATE TABLE items (id int PRIMARY KEY, note text);")
    weir.sql("INSERT INTO items VALUES (1, repeat('x', 12000000));")
    weir.rows("items")
    for request in (EVENTS, EVENTS.replace(b"text/event-stream", b"*/*")):
        with connect(weir, request) as client:
            assert status_on(client) == 200
            time.sleep(4)
            assert len(client.makefile("rb").read()) < 11_000_000


@pytest.mark.thorough
def test_subscribers_and_connections(make_weir):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    weir = make_weir({"data.dir": ":memory:"})
    weir.sql(OBJECTS)
    weir.rows("items")
    with ExitStack() as stack:

        def join(first_bytes):
            return status_on(stack.enter_context(connect(weir, first_bytes)))

        probe = b"GET /chc/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
        assert {join(EVENTS) for _ in range(3000)} == {200}
        assert join(EVENTS) == 503
        statuses = [join(probe) for _ in range(1100)]
        assert statuses == [200] * (4096 - 3002) + [503] * 6
        assert "4096 connections" in message_of(Client(weir.api.port).get("/v1/views"), 503)
        assert json.loads(weir.lookup("items", 1).body)["note"] == "one"
        for _ in range(256):
            stack.enter_context(connect(weir))
        wait_until(lambda: is_closed_soon(weir), "a further connection to be closed")
    wait_until(lambda: is_served(weir), "room")


def is_closed_soon(weir):
    with connect(weir) as client:
        return is_closed(client, 1000)


def is_served(weir):
    with suppress(ConnectionError, IndexError), connect(weir, EVENTS) as client:
        return status_on(client) == 200
