"""ksqlDB's routes for queries and inserts, and clients that leave or lag."""

import json
import re
import resource
import socket
import time
from contextlib import ExitStack
from decimal import Decimal
from http.client import HTTPResponse
from pathlib import Path

import pytest
from ksql import KSQLAPI
from ksql_tools import (  # noqa: F401
    ELEMENTS,
    EVERY_CHANGE,
    LINES,
    Push,
    append,
    ask,
    push_queries,
    rows,
    run,
    server,
)
from weir_server import parse_json, wait_until

HEAD_A = '[{"header":{"queryId":"ID","schema":"`PIER` STRING%s, `TONS` INTEGER"}}'
HEAD_B = '{"queryId":"ID","columnNames":["PIER","TONS"],"columnTypes":["STRING","INTEGER"]}'


def create_stream(weir, name, columns, more=""):
    settings = f"kafka_topic='{name}', partitions=1, value_format='JSON'{more}"
    run(weir, f"CREATE STREAM {name} ({columns}) WITH ({settings});")


def without_id(response):
    return re.sub(r'"queryId":"[^"]+"', '"queryId":"ID"', response.body.decode())


@pytest.fixture(scope="module")
def port(server):  # noqa: F811
    """Three loads at two piers, their totals, and their totals in each second."""
    create_stream(server, "loads", "pier STRING KEY, tons INT")
    run(
        server,
        """CREATE TABLE totals AS SELECT pier, SUM(tons) AS tons FROM loads GROUP BY pier;
        CREATE TABLE ticks AS SELECT pier, SUM(tons) AS tons FROM loads
          WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY pier;""",
    )
    loads = [("east", 2, 500), ("west", 5, 1500), ("east", 4, 2500)]
    append(server, "loads", *[(pier, {"tons": tons}, at) for pier, tons, at in loads])
    return server


@pytest.mark.parametrize(
    ("route", "accept", "layout"),
    [
        ("/query", None, "A"),
        ("/query", "application/json", "A"),
        ("/query", "*/*", "B"),
        ("/query", f"text/html, {LINES};q=0.5, {ELEMENTS};q=0.9", "A"),
        ("/query-stream", None, "B"),
        ("/query-stream", ELEMENTS, "A"),
        ("/query-stream", "application/json", "C"),
    ],
)
def test_each_layout_has_its_line_breaks(port, route, accept, layout):
    east, west = '["east",%d]', '["west",5]'
    element = '{"row":{"columns":%s}}'
    pulled, pushed, content_type = {
        "A": (
            f"{HEAD_A % ' KEY'},\n{element % east},\n{element % west}]",
            f'{HEAD_A % ""},\n{element % east},\n{element % west},\n{{"finalMessage":'
            '"Limit Reached"}]',
            ELEMENTS,
        ),
        "B": (f"{HEAD_B}\n{east}\n{west}\n",) * 2 + (LINES,),
        "C": (f"[{HEAD_B},{east},{west}]",) * 2 + ("application/json",),
    }[layout]
    pull = ask(port, "SELECT * FROM totals;", accept, route)
    push = ask(port, "SELECT * FROM loads EMIT CHANGES LIMIT 2;", accept, route)
    assert (without_id(pull), without_id(push)) == (pulled % 6, pushed % 2)
    assert pull.headers["Content-Type"] == push.headers["Content-Type"] == content_type


def test_pull_queries_go_by_key_window_and_scan(port):
    first, last = ["east", 0, 1000, 2], ["east", 2000, 3000, 4]
    for condition, expected in [
        ("totals WHERE pier = 'west'", [["west", 5]]),
        ("totals WHERE pier = 'north'", []),
        ("totals WHERE pier IN ('west', 'east', 'west') AND tons > 5", [["east", 6]]),
        ("totals WHERE tons < 6 OR pier = 'north'", [["west", 5]]),
        ("totals LIMIT 1", [["east", 6]]),
        ("totals LIMIT 0", []),
        ("ticks WHERE pier = 'east'", [first, last]),
        ("ticks WHERE pier = 'east' AND WINDOWSTART = 2000", [last]),
        ("ticks WHERE pier = 'east' AND 0 < WINDOWSTART", [last]),
        ("ticks WHERE pier = 'east' AND WINDOWEND <= 1000", [first]),
        ("ticks WHERE pier = 'east' AND WINDOWEND >= '1970-01-01T00:00:03'", [last]),
        ("ticks WHERE pier = 'east' AND WINDOWSTART > 2500 AND WINDOWEND < 9", []),
        ("ticks WHERE WINDOWSTART = 1000", [["west", 1000, 2000, 5]]),
        ("loads WHERE tons > 2", [["west", 5], ["east", 4]]),
    ]:
        assert rows(port, f"SELECT * FROM {condition};") == expected, condition
    assert rows(port, "SELECT ROWTIME, tons / 0 FROM totals WHERE pier = 'east';") == [[2500, None]]
    assert ask(port, "SELECT * FROM loads;").json()[-1] == {"finalMessage": "Query Completed"}
    nothing = ask(port, "SELECT * FROM totals WHERE pier = '';")
    assert without_id(nothing) == HEAD_A % " KEY" + "]"


def test_v1_reads_tables(port):
    assert port.lookup("totals", "west").json() == {"PIER": "west", "TONS": 5}
    window = {"PIER": "east", "WINDOWSTART": 2000, "WINDOWEND": 3000, "TONS": 4}
    assert port.lookup("ticks", "east", 2000).json() == window
    assert port.rows("ticks", pier="eq.east", windowstart="gt.0") == [window]
    assert port.views()["TOTALS"]["rows"] == 2

    run(
        port,
        """CREATE TABLE berths (place STRUCT<x INT> PRIMARY KEY, depths MAP<STRING, DOUBLE>)
        WITH (kafka_topic='berths', partitions=1, format='JSON');
        CREATE TABLE deep AS SELECT * FROM berths;""",
    )
    append(port, "berths", ({"x": 1}, {"depths": {"low": 2.5}}, 0))
    expected = {"PLACE": {"X": 1}, "DEPTHS": {"low": Decimal("2.5")}}
    assert port.lookup("deep", '{"x":1}').json() == expected


def test_pull_and_push_queries_read_a_view(cache, weir, database):
    tag = "00000000-0000-4000-8000-00000000000a"
    database.execute(
        f"""CREATE TABLE cranes (tag uuid PRIMARY KEY, reach smallint, built timestamptz);
        INSERT INTO cranes VALUES ('{tag}', 40, '2001-02-03 05:05:06.789123+01')"""
    )
    weir.sql(
        """CREATE MATERIALIZED VIEW tall AS SELECT reach, tag, built FROM cranes;
        CREATE MATERIALIZED VIEW eras AS SELECT built, count(*) FROM cranes GROUP BY built;
        CREATE MATERIALIZED VIEW fleet AS SELECT count(*) FROM cranes;"""
    )
    assert weir.rows("tall") and weir.rows("eras")
    built = "2001-02-03T04:05:06.789"
    for condition in [
        f"WHERE tag IN ('{tag}', 'none')",
        "WHERE reach = 40",
        "EMIT CHANGES LIMIT 1",
    ]:
        assert rows(weir, f"SELECT * FROM tall {condition};") == [[tag, 40, built]]
    assert rows(weir, f"SELECT * FROM eras WHERE built = '{built}';") == [[built, 1]]

    with Push(weir, "SELECT * FROM fleet EMIT CHANGES LIMIT 2;") as keyless:
        assert json.loads(keyless.line()) == [1]
        database.execute("DELETE FROM cranes")
        assert keyless.rest() == [[0]]
    refused = weir.api.post("/ksql", {"ksql": "CREATE TABLE kept AS SELECT * FROM fleet;"})
    assert "has no key columns" in refused.json()["message"]


def test_a_legacy_table_gives_curl_elements(port):
    create_stream(port, "hails", "boat VARCHAR", ", key='boat'")
    run(port, "CREATE TABLE hailed AS SELECT boat, COUNT(*) AS n FROM hails GROUP BY boat;")
    port.api.request("POST", "/inserts-stream", b'{"target": "hails"}\n{"boat": "gull"}').checked()
    port.rows("hailed")
    schema = "`ROWKEY` STRING KEY, `BOAT` STRING, `N` BIGINT"
    assert ask(port, "SELECT * FROM hailed WHERE ROWKEY = 'gull';", "*/*").json() == [
        {"header": {"queryId": "PULL-query-HAILED", "schema": schema}},
        {"row": {"columns": ["gull", "gull", 1]}},
    ]


def test_a_deletion_shows_only_among_elements(port):
    settings = "kafka_topic='pilots', partitions=1, value_format='JSON'"
    run(port, f"CREATE TABLE pilots (name STRING PRIMARY KEY, age INT) WITH ({settings});")
    append(port, "pilots", ("ada", {"age": 40}, 0), ("ada", None, 1), ("bo", {"age": 9}, 2))
    query = "SELECT * FROM pilots EMIT CHANGES LIMIT 3;"
    assert ask(port, query).json()[2] == {"row": {"columns": ["ada", None], "tombstone": True}}
    assert rows(port, query) == [["ada", 40], ["bo", 9]]


def test_bad_requests_name_their_cause(port):
    for route, body, accept, code, cause in [
        ("/query", b"{", None, 40000, "invalid JSON"),
        ("/query", {"sql": "SELECT 1;"}, None, 40000, '"ksql" is missing'),
        ("/query-stream", {"sql": "x", "properties": 1}, None, 40000, "not an object"),
        ("/query", {"ksql": "SELECT *\nFROM nowhere;"}, None, 40001, "NOWHERE"),
        ("/query", {"ksql": "PRINT 'nowhere';"}, None, 40001, "nowhere"),
        (
            "/query",
            {"ksql": "SELECT * FROM totals;"},
            f"{ELEMENTS[:-4]}protobuf",
            40600,
            "protobuf",
        ),
        ("/query-stream", {"sql": "PRINT 'loads';"}, "application/json", 40600, "PRINT"),
        ("/close-query", {"queryId": "X"}, None, 40000, "No query with id X"),
        ("/inserts-stream", b"", None, 40000, '"target"'),
        ("/inserts-stream", b'{"target": "nowhere"}\n{}\n', None, 40001, "NOWHERE"),
        ("/ksql/terminate", {}, None, 50100, "SIGTERM"),
    ]:
        answer = port.api.request("POST", route, body, {"Accept": accept or "*/*"})
        assert (answer.status, answer.json()["error_code"]) == (code // 100, code), body
        assert cause in answer.json()["message"]
    assert "WebSocket" in port.api.get("/ws/query").json()["message"]


def test_the_server_describes_itself(port):
    info = port.api.get("/info").json()["KsqlServerInfo"]
    assert (info["serverStatus"], info["ksqlServiceId"]) == ("RUNNING", "default_")
    assert (port.api.get("/").status, port.api.get("/").headers["Location"]) == (307, "/info")
    cluster = port.api.get("/v1/metadata/id").json()
    assert cluster["scope"]["clusters"]["kafka-cluster"] == info["kafkaClusterId"]
    assert port.api.get("/v1/metadata").json() == {"version": info["version"], "clusterId": cluster}
    hosts = port.api.get("/clusterStatus").json()["clusterStatus"]
    assert hosts[f"127.0.0.1:{port.api.port}"]["hostAlive"]
    assert port.api.get("/chc/live").json() == port.api.get("/chc/ready").json() == {}
    assert port.api.get("/is_valid_property/auto.offset.reset").json() is True
    assert port.api.get("/is_valid_property/colour").json()["error_code"] == 40000


def test_a_push_query_gets_rows_as_they_come_until_it_is_closed_or_left(port):
    create_stream(port, "horns", "n INT")
    query = "SELECT * FROM horns EMIT CHANGES;"
    with Push(port, query) as closed, Push(port, query, accept=ELEMENTS) as left:
        append(port, "horns", (None, {"n": 1}, 0))
        assert (closed.line(), left.line()) == ("[1]\n", '{"row":{"columns":[1]}},\n')
        name = json.loads(closed.header)["queryId"]
        assert name in push_queries(port)
        assert port.api.post("/close-query", {"queryId": name}).status == 200
        assert closed.rest() == [] and len(push_queries(port)) == 1
        left.response.close()
    wait_until(lambda: not push_queries(port), "the query to end with its client")


def test_print_guesses_formats_and_follows_its_topic(port):
    printed = ask(port, "PRINT 'loads' FROM BEGINNING INTERVAL 2 LIMIT 2;").body.decode()
    assert printed == (
        "Key format: KAFKA_INT or KAFKA_STRING\nValue format: JSON or KAFKA_STRING\n"
        'rowtime: 1970/01/01 00:00:00.500 Z, key: 1700885364, value: {"tons": 2}, partition: 0\n'
        'rowtime: 1970/01/01 00:00:02.500 Z, key: 1700885364, value: {"tons": 4}, partition: 0\n'
    )
    create_stream(port, "bells", "n INT")
    append(port, "bells", (None, "earlier", 0))
    with Push(port, "PRINT 'bells';") as printing:
        append(port, "bells", (None, "later", 0))
        assert [printing.line() for _ in range(3)][2].endswith("value: later, partition: 0\n")


def test_inserts_land_as_they_arrive_and_are_acknowledged_at_the_end(port):
    columns = "id BIGINT KEY, came TIMESTAMP, fee DECIMAL(4, 2), seal BYTES, crew ARRAY<STRING>"
    create_stream(port, "calls", columns)
    first = {"id": 1, "CAME": "2031-01-27T15:05:00+01", "fee": 1.5, "seal": "/w==", "crew": ["é"]}
    with (
        Push(port, "SELECT * FROM calls EMIT CHANGES;") as watcher,
        socket.create_connection(("127.0.0.1", port.api.port)) as client,
    ):

        def send(*texts):
            client.sendall(b"".join(b"%x\r\n%s\r\n" % (len(t), t.encode()) for t in texts))

        client.sendall(b"POST /inserts-stream HTTP/1.1\r\nHost: x\r\n")
        client.sendall(b"Transfer-Encoding: chunked\r\n\r\n")
        send('{"target": "calls"}\r\n\n', json.dumps(first) + '\n{"id"')
        assert watcher.line() == '[1,"2031-01-27T14:05:00.000",1.50,"/w==",["é"]]\n'
        send(': 2, "ROWTIME": 7}\n', '{"id": 3, "fee": 1.234}\n', '{"id": 4}\n', "")
        response = HTTPResponse(client)
        response.begin()
        *accepted, refused = map(parse_json, response.read().splitlines())
    assert accepted == [{"seq": 0, "status": "ok"}, {"seq": 1, "status": "ok"}]
    assert (refused["seq"], refused["status"]) == (2, "error") and "`FEE`" in refused["message"]
    assert rows(port, "SELECT id, ROWTIME = 7 FROM calls;") == [[1, False], [2, True]]

    for row, cause in [("{}", "Key field"), ('{"id": 1.5}', "BIGINT"), ('{"id":1} {}', "one JSON")]:
        body = b'{"target": "calls"}\n{"id": 9}\n' + row.encode()
        answer = port.api.request("POST", "/inserts-stream", body, {"Accept": "application/json"})
        assert answer.json()[0]["status"] == "ok" and cause in answer.json()[1]["message"]


def test_a_slow_client_is_cut_off_but_one_that_reads_history_is_waited_for(port):
    count = 1600
    create_stream(port, "papers", "id INT KEY, text STRING")
    run(port, "CREATE TABLE files AS SELECT id, MAX(text) AS text FROM papers GROUP BY id;")
    query = "SELECT * FROM papers EMIT CHANGES"
    lines = [b'{"target": "papers"}'] + [
        b'{"id": %d, "text": "%s"}' % (number, b"x" * 10_000) for number in range(count)
    ]
    with Push(port, query + ";", narrow=True) as slow:
        inserted = port.api.request("POST", "/inserts-stream", b"\n".join(lines))
        assert inserted.body.count(b'"ok"') == count
        wait_until(lambda: not push_queries(port), "the slow client to be cut off")
        *received, error = slow.rest()
    assert [row[0] for row in received] == list(range(len(received)))
    assert "too slow" in error["message"] and "8192 KB" in error["message"]

    append(port, "papers", (None, None, 0))
    with (
        Push(port, f"{query} LIMIT {count};", EVERY_CHANGE, narrow=True) as history,
        Push(port, "SELECT * FROM files;", narrow=True) as scan,
    ):
        append(port, "papers", ((count - 1).to_bytes(4), {"text": "y"}, 0))
        assert rows(port, f"SELECT text FROM files WHERE id = {count - 1};") == [["y"]]
        expected = [[number, "x" * 10_000] for number in range(count)]
        assert history.rest() == expected and scan.rest() == expected


def test_a_client_from_pypi_works_unchanged(port):
    client = KSQLAPI(port.api.url)
    assert client.create_stream("tides", ["gauge STRING KEY", "cm INT"], "loads", "JSON")
    client.ksql("DROP STREAM tides")
    settings = "kafka_topic='tides', partitions=1, value_format='JSON'"
    client.ksql(f"CREATE STREAM tides (gauge STRING KEY, cm INT) WITH ({settings})")
    client.ksql("CREATE TABLE highs AS SELECT gauge, MAX(cm) AS cm FROM tides GROUP BY gauge")
    for gauge, height in [("bar", 310), ("quay", 280), ("bar", 330)]:
        client.ksql(f"INSERT INTO tides VALUES ('{gauge}', {height})")
    port.rows("highs")

    pulled = client.query("SELECT * FROM highs WHERE gauge IN ('bar', 'quay')", parse=True)
    assert list(pulled) == [{"GAUGE": "bar", "CM": 330}, {"GAUGE": "quay", "CM": 280}]
    pushed = client.query(
        "SELECT cm FROM tides EMIT CHANGES LIMIT 3", stream_properties=EVERY_CHANGE, parse=True
    )
    assert [row["CM"] for row in pushed] == [310, 280, 330]


@pytest.mark.concurrent
def test_streams_end_cleanly_when_the_server_stops(make_weir):
    weir = make_weir({"data.dir": ":memory:"})
    create_stream(weir, "quiet", "n INT")
    with (
        Push(weir, "SELECT * FROM quiet EMIT CHANGES;", accept=ELEMENTS) as push,
        Push(weir, "PRINT 'quiet';") as printing,
    ):
        weir.stop()
        assert "errorMessage" in json.loads(push.header + push.response.read())[1]
        assert printing.rest()[0]["error_code"] == 50303


@pytest.mark.thorough
def test_idle_push_queries_cost_nothing_up_to_their_limit(make_weir):
    def wake_ups():
        statuses = [path.read_text() for path in Path(f"/proc/{weir.pid}/task").glob("*/status")]
        return sum(int(n) for text in statuses for n in re.findall(r"switches:\s*(\d+)", text))

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    weir = make_weir({"data.dir": ":memory:"})
    create_stream(weir, "rare", "n INT")
    query = "SELECT * FROM rare EMIT CHANGES;"
    with ExitStack() as stack:
        clients = [stack.enter_context(Push(weir, query)) for _ in range(2500)]
        assert ask(weir, query).json()["error_code"] == 40003
        before = wake_ups()
        time.sleep(2)
        assert wake_ups() - before < len(clients) / 4
        append(weir, "rare", (None, {"n": 1}, 0))
        assert {client.line() for client in clients} == {"[1]\n"}
        for client in clients:
            client.response.close()
    wait_until(lambda: not push_queries(weir), "the queries to end")
