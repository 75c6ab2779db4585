"""The routes that read views."""

import contextlib
import itertools
import json
import socket
import threading

import pytest
from harness import refusal
from weir_server import wait_until

STOCK = """
    CREATE TABLE stock (shop text, item int, price numeric, seen date, PRIMARY KEY (shop, item));
    INSERT INTO stock SELECT shop, n, nullif(n % 5, 0) * 1.50, date '2024-01-01' + n
    FROM unnest(ARRAY['a', 'b', 'b/c', 'x,"y', 'é +%', '']) shop, generate_series(-3, 20) n
"""
QUERY = "SELECT * FROM stock"


@pytest.fixture
def stock(cache):
    cache.database.execute(STOCK)
    cache.create_view("stock", QUERY)
    cache.check()
    return cache


def message_of(response, status):
    assert response.status == status, response.body
    assert response.headers["Content-Type"] == "application/json"
    return response.json()["message"]


def test_a_lookup_gives_the_row_as_the_database_does(stock):
    rows = stock.database.query("SELECT shop, item, row_to_json(s)::text FROM stock s")
    for shop, item, text in rows:
        assert stock.weir.lookup("stock", shop, item).body.decode() == text
    assert stock.weir.lookup("STOCK", "a", 1).status == 200

    missing = stock.weir.lookup("stock", "a", 999)
    assert "no row" in message_of(missing, 404)
    assert "Weir-Position" in missing.headers
    assert 'Did you mean "stock"' in message_of(stock.weir.lookup("stok", "a", 1), 404)


def test_a_final_slash_is_an_empty_text_only_where_the_key_needs_one(stock):
    stock.create_view("shops", "SELECT shop, count(*) AS items FROM stock GROUP BY shop")
    assert stock.weir.lookup("shops", "", consistency="strong").json() == {"shop": "", "items": 24}
    assert stock.weir.api.get("/v1/views/stock/a/1/").json()["item"] == 1
    assert len(stock.weir.api.get("/v1/views/stock/").json()["rows"]) == 144


def test_filters_and_pages_agree_with_the_database(stock):
    cases = [
        ("shop=eq.b", "shop = 'b'"),
        ("shop=eq.b&item=gt.3&item=lte.9", "shop = 'b' AND item > 3 AND item <= 9"),
        ("shop=gte.b&shop=lt.x", "shop >= 'b' AND shop < 'x'"),
        ("shop=gt.b&item=in.(7,-2,7)", "shop > 'b' AND item IN (7, -2)"),
        ("shop=in.b,a&item=in.1,2", "shop IN ('a', 'b') AND item IN (1, 2)"),
        ("shop=in.(%22x,%5C%22y%22,a)", "shop IN ('x,\"y', 'a')"),
        ("shop=in.()", "false"),
        ("item=lt.0", "item < 0"),
        ("item=gt.5&item=lt.5", "false"),
        ("price=eq.3", "price = 3"),
        ("price=gte.4.5&SEEN=lt.2024-01-10", "price >= 4.5 AND seen < '2024-01-10'"),
        ("price=is.null", "price IS NULL"),
    ]
    for (filters, condition), limit in itertools.product(cases, [1, 7, 10_000]):
        rows, cursor = [], ""
        while cursor is not None:
            page = stock.weir.api.get(f"/v1/views/stock?{filters}&limit={limit}&cursor={cursor}")
            assert len(page.checked()["rows"]) == limit or page.json()["next"] is None
            rows += page.json()["rows"]
            cursor = page.json()["next"]
        assert rows == stock.database.answer(f"{QUERY} WHERE {condition} ORDER BY 1, 2"), filters


def test_a_time_pasted_into_a_filter_keeps_its_zone(cache):
    cache.database.execute("""
        CREATE TABLE visits (at timestamptz PRIMARY KEY);
        INSERT INTO visits VALUES ('2024-02-01 10:30Z')""")
    cache.create_view("times", "SELECT at FROM visits")
    # A + that is not escaped arrives as a space.
    for text in ["2024-02-01T12:30:00 02:00", "2024-02-01 10:30", "2024-02-01 16:00 +0530"]:
        assert cache.weir.rows("times", at=f"eq.{text}") == [{"at": "2024-02-01T10:30:00+00:00"}]


def test_bad_requests_name_the_cause(stock):
    cases = [
        ("/a/x", 'invalid key: column "item": invalid input syntax for type integer: "x"'),
        ("/a/99999999999", "out of range"),
        ("/a", "/v1/views/stock/{shop}/{item}"),
        ("/a/1/2", "has 2 columns, but the path gives 3"),
        ("/a/1?limit=5", 'unknown parameter "limit"'),
        ("/%ff/1", "UTF-8"),
        ("/%00/1", "UTF-8"),
        ("?limit=10001", "from 1 to 10000"),
        ("?limit=ten", "from 1 to 10000"),
        ("?cursor=zz", "invalid cursor"),
        ("?cursor=0005", "invalid cursor"),
        ("?prise=eq.1", 'Did you mean "price"'),
        ("?price=1", "Use eq.x"),
        ("?price=like.1", "Use eq.x"),
        ("?seen=gt.soon", 'column "seen"'),
        ("?shop=in.(%22a)", "malformed list"),
        ("?consistency=weak", '"consistency"'),
        ("?timeout_ms=-1", '"timeout_ms"'),
        ("?after=soon", '"after"'),
    ]
    for target, cause in cases:
        assert cause in message_of(stock.weir.api.get("/v1/views/stock" + target), 400), target
    assert "route" in message_of(stock.weir.api.get("/v1/nothing"), 404)
    assert "GET" in message_of(stock.weir.api.delete("/v1/views/stock"), 405)


def test_a_strong_read_sees_every_earlier_commit(stock):
    for price in range(60):
        stock.database.execute(f"SET synchronous_commit = {'on' if price % 2 else 'off'}")
        before = stock.database.value("SELECT pg_current_wal_insert_lsn()")
        stock.database.execute(f"UPDATE stock SET price = {price} WHERE shop = 'a' AND item = 1")
        response = stock.weir.lookup("stock", "a", 1, consistency="strong")
        assert response.json()["price"] == price
        position = response.headers["Weir-Position"]
        assert stock.database.value("SELECT %s::pg_lsn > %s::pg_lsn", [position, before])
        assert int(response.headers["Weir-Lag-Ms"]) >= 0
        assert stock.weir.lookup("stock", "a", 1).json()["price"] == price


def test_the_etag_follows_the_row(stock):
    path = "/v1/views/stock/a/1?consistency=strong"
    known = {"If-None-Match": stock.weir.api.get(path).headers["ETag"]}
    stock.database.execute("UPDATE stock SET price = 0 WHERE item = 2")
    unchanged = stock.weir.api.request("GET", path, headers=known)
    assert (unchanged.status, unchanged.body) == (304, b"")
    stock.database.execute("UPDATE stock SET price = 0 WHERE item = 1")
    assert stock.weir.api.request("GET", path, headers=known).status == 200


def test_a_view_that_is_loading_answers_503_while_others_serve(stock):
    weir = stock.weir
    stock.database.execute("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
    with stock.database.connect() as blocker, blocker.transaction():
        blocker.execute("INSERT INTO late VALUES (2)")  # A load's snapshot waits for writers.
        stock.create_view("late", "SELECT * FROM late")
        for response in (weir.lookup("late", 9), weir.lookup("late")):
            assert "backfilling" in message_of(response, 503)
            assert response.headers["Retry-After"]
            assert response.json()["progress"]["rows_done"] == 0
        assert weir.lookup("late", 1, consistency="strong", timeout_ms=50).status == 503
        assert weir.views()["late"]["state"] == "backfilling"

        stock.database.execute("DELETE FROM stock WHERE item > 10")
        stock.create_view("items", "SELECT item, count(*) AS shops FROM stock GROUP BY item")
        stock.check("stock", "items")
        wait_until(lambda: "must wait for the transactions" in weir.log(), "the cause in the log")
    stock.check()


def test_a_row_that_raises_an_error_fails_the_view_until_it_is_fixed(stock):
    stock.create_view("inverse", "SELECT shop, item, 1 / price AS inverse FROM stock")
    stock.create_view("by_day", "SELECT seen, item FROM stock WHERE shop = 'a'", key="seen")
    stock.database.execute("UPDATE stock SET price = 0, seen = '2024-01-03' WHERE item = 1")
    assert "division by zero" in refusal(stock.weir.rows, "inverse")
    assert "seen = 2024-01-03" in refusal(stock.weir.rows, "by_day")

    stock.weir.restart(kill=True)
    assert "division by zero" in refusal(stock.weir.rows, "inverse")
    assert stock.weir.lookup("inverse", "b", 5).status == 409
    assert stock.weir.views()["inverse"]["state"] == "failed"
    assert "division by zero" in stock.weir.views()["inverse"]["error"]

    stock.database.execute("DELETE FROM stock WHERE item = 1")
    stock.check()
    assert stock.weir.views()["inverse"]["error"] is None


@pytest.mark.concurrent
def test_waiting_readers_hold_up_neither_lookups_nor_a_stop(stock):
    weir = stock.weir
    stock.database.execute("CREATE TABLE late (id int PRIMARY KEY)")
    with stock.database.connect() as blocker, blocker.transaction():
        blocker.execute("INSERT INTO late VALUES (1)")
        stock.create_view("late", "SELECT * FROM late")
        waiting = [socket.create_connection(("127.0.0.1", weir.api.port)) for _ in range(50)]
        for client in waiting:
            client.sendall(b"GET /v1/views/late/1?consistency=strong HTTP/1.1\r\nHost: a\r\n\r\n")
        waiting.pop().close()
        stock.check("stock")
        weir.stop()
        for client in waiting:
            with client:
                assert client.recv(100).startswith(b"HTTP/1.1 503")


@pytest.mark.concurrent
def test_reads_go_on_while_a_view_is_replaced_and_dropped(stock):
    statuses = set()
    done = threading.Event()

    def read():
        while not done.is_set():
            statuses.add(stock.weir.lookup("stock", "a", 1).status)
            statuses.add(stock.weir.lookup("stock", consistency="strong").status)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for bound in range(5, 15):
            query = f"{QUERY} WHERE item < {bound}"
            stock.weir.sql(f"CREATE OR REPLACE MATERIALIZED VIEW stock AS {query}")
            stock.queries["stock"] = query
            stock.check()
        assert 200 in statuses and statuses <= {200, 503}
        stock.drop_view("stock")
        wait_until(lambda: 404 in statuses, "the view to be gone")
    finally:
        done.set()
        reader.join()


def test_a_body_over_the_limit_is_refused(weir):
    body = json.dumps({"ksql": " " * (5 << 20)}).encode()
    assert "larger than 4 MB" in message_of(weir.api.post("/ksql", body), 413)
    assert weir.api.get("/healthcheck").json()["isHealthy"] is True


def test_pages_shrink_while_large_ones_go_unread(cache):
    cache.database.execute("""
        CREATE TABLE wide (id int PRIMARY KEY, filler text);
        INSERT INTO wide SELECT n, repeat('x', 1000) FROM generate_series(1, 7000) n
    """)
    cache.create_view("wide", "SELECT * FROM wide")
    cache.check()
    alone = len(cache.weir.lookup("wide", limit=10_000).body)
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", cache.weir.api.port))
            client.sendall(b"GET /v1/views/wide?limit=10000 HTTP/1.1\r\nHost: a\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
        assert len(cache.weir.lookup("wide", limit=10_000).body) < alone * 0.8
        cache.check()
