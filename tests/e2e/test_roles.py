"""What each role may do, on every route and in statements."""

import pytest
from access_tools import GRANTS, basic, credential_settings, guarded, sign_in  # noqa: F401
from harness import Cache
from ksql_tools import ask
from route_roles import (
    ADMINS,
    INGESTERS,
    READERS,
    UNLIMITED_READERS,
    USERS,
    expected_callers,
    routes_in_source,
)

pytestmark = pytest.mark.usefixtures("guarded")
EVENTS = {"Accept": "text/event-stream"}


@pytest.fixture
def limited(request):
    return sign_in(request.getfixturevalue("guarded"), "limited")


@pytest.mark.parametrize("listener", ["api", "connect_api"])
def test_every_route_with_each_role_and_with_none(limited, listener):
    routes = expected_callers(listener)
    assert routes.keys() == routes_in_source(listener).keys(), "say in route_roles.py who may call"
    client = getattr(limited, listener)
    for (method, pattern), callers in routes.items():
        path = pattern.replace("**", "1").replace("*", "later")
        for role in [None, *GRANTS]:
            sign_in(limited, role)
            for verb in [method, "HEAD"] if method == "GET" else [method]:
                status = client.request(verb, path, None if method == "GET" else {}).status
                refusal = None if role in callers else 403 if role or not callers else 401
                assert (status if status in (401, 403) else None) == refusal, (verb, path, role)


def test_no_spelling_of_a_path_gets_around_its_role(limited):
    for path in ["/v1/topics/", "/v1/%74opics", "//v1/topics", "/healthcheck/../v1/topics"]:
        assert limited.api.get(path).status in (403, 404), path
        assert sign_in(limited, None).api.get(path).status == 401, path
        sign_in(limited, "limited")
    for role in [None, *GRANTS]:
        assert sign_in(limited, role).api.get("/v1/cluster/internal/any").status == 403


def test_a_connection_keeps_no_rights_for_the_next_request(limited):
    assert sign_in(limited, "admin").api.get("/status").status == 200
    assert limited.api.request("GET", "/status", None, {"Authorization": "Bearer x"}).status == 401
    assert (
        limited.api.request("GET", "/status", None, basic("admin", "token-of-reader")).status == 401
    )
    assert sign_in(limited, None).api.get("/status").status == 401
    assert sign_in(limited, "reader").api.get("/status").status == 403


@pytest.mark.parametrize(
    ("statement", "callers"),
    [
        ("SET 'auto.offset.reset' = 'earliest'; DEFINE a = 'b'; SHOW VARIABLES", USERS),
        ("SHOW VIEWS; SHOW SEMANTIC VIEWS", READERS),
        ("SHOW TABLES; SHOW STREAMS; SHOW TOPICS; DESCRIBE payroll", UNLIMITED_READERS),
        ("INSERT INTO items VALUES (2, ''); UPDATE items SET id = 3 WHERE id = 2", INGESTERS),
        ("DELETE FROM items WHERE id > 1; INSERT INTO clicks (id) VALUES (1)", INGESTERS),
        ("INSERT INTO clicks SELECT * FROM audits EMIT CHANGES", ADMINS),
        ("SHOW VIEWS; CREATE MATERIALIZED VIEW copy AS SELECT id FROM items", ADMINS),
        ("DEFINE v = 'copy'; DROP MATERIALIZED VIEW IF EXISTS ${v}", ADMINS),
        ("EXPLAIN SELECT * FROM payroll", ADMINS),
        ("SHOW CONNECTORS; SHOW PROPERTIES; SHOW QUERIES", ADMINS),
        ("CREATE TABLE spare (id int PRIMARY KEY); TRUNCATE spare; DROP TABLE spare", ADMINS),
    ],
)
def test_each_statement_needs_its_role(limited, statement, callers):
    for role in sorted(GRANTS, key=lambda role: role in callers):
        answer = sign_in(limited, role).api.post("/ksql", {"ksql": statement + ";"})
        if role not in callers:
            assert (answer.status, answer.json()["entities"]) == (403, []), role
        elif role == max(callers):
            assert answer.status == 200, answer.body


def reads_of(weir, view):
    lookups = [{"view": "open", "key": [1]}, {"view": view, "key": [1]}]
    yield weir.lookup(view)
    yield weir.lookup(view, 1, consistency="strong")
    yield weir.api.post("/v1/lookup", {"lookups": lookups})
    for route in ("/query", "/query-stream"):
        yield ask(weir, f"SELECT * FROM `{view}` WHERE id = 1;", route=route)


def test_a_limited_reader_reads_its_views_and_learns_nothing_of_others(limited):
    assert {answer.status for answer in reads_of(limited, "open")} == {200}
    unknown = [answer.body for answer in reads_of(limited, "absent")]
    for view in ("payroll", "Open", "items"):
        for answer, usual in zip(reads_of(limited, view), unknown, strict=True):
            assert (answer.status, answer.body) == (403, usual.replace(b"absent", view.encode()))
    assert limited.lookup("later").status == 404
    assert limited.lookup("PAYROLL").status == 403
    for path in ("/v1/views/payroll", "/v1/views/payroll/1", "/v1/semantic/wages?metrics=n"):
        assert limited.api.request("GET", path, headers=EVENTS).status == 403


def test_a_limited_reader_s_queries_name_only_its_views(limited):
    assert ask(limited, "SELECT * FROM clicks;").status == 200
    assert ask(limited, "SELECT id, n FROM sales;").status == 200
    for query in [
        "SELECT * FROM audits;",
        "SELECT * FROM audits EMIT CHANGES;",
        "SELECT * FROM payroll EMIT CHANGES;",
        "SELECT * FROM clicks c JOIN payroll p ON p.id = c.id EMIT CHANGES;",
        "SELECT * FROM clicks c JOIN audits a WITHIN 1 HOUR ON a.id = c.id EMIT CHANGES;",
        "DEFINE v = 'payroll'; SELECT * FROM ${v};",
        "PRINT clicks FROM BEGINNING LIMIT 1;",
        "SELECT note, n FROM wages;",
    ]:
        assert ask(limited, query).status == 403, query
    for query in [
        "SELECT n FROM sales WHERE id IN (SELECT id FROM payroll);",
        "SELECT note FROM sales;",
        "SELECT note FROM sales, payroll;",
    ]:
        answer = ask(limited, query)
        assert answer.status in (400, 403) and b"classified" not in answer.body, query


def test_a_limited_reader_s_lists_and_semantic_views(limited):
    served_by = sign_in(limited, "reader").api.get("/v1/semantic/wages", metrics="n", by="note")
    sign_in(limited, "limited")
    assert limited.lookup(served_by.checked()["served_by"]).status == 403
    assert limited.api.get("/v1/semantic/SALES", metrics="n").checked()["rows"] == [{"n": 1}]
    for parameters in ({}, {"metrics": "n"}, {"metrics": "n", "explain": "true"}):
        assert limited.api.get("/v1/semantic/wages", **parameters).status == 403

    views, semantic = limited.sql("SHOW VIEWS; SHOW SEMANTIC VIEWS;")
    listed = limited.api.get("/v1/semantic").checked()["semantic_views"]
    assert list(limited.views()) == [view["name"] for view in views["views"]] == ["open"]
    assert [view["name"] for view in listed + semantic["semanticViews"]] == ["sales", "sales"]
    failed = limited.api.post("/ksql", {"ksql": "SHOW VIEWS; SELECT * FROM open;"})
    assert failed.status == 400 and b"payroll" not in failed.body


def test_only_an_admin_moves_a_source_or_reaches_a_table_of_the_database(make_weir, database):
    weir = sign_in(make_weir(credential_settings()), "admin")
    database.execute("CREATE TABLE people (id int PRIMARY KEY)")
    Cache(weir, database).create_connector()
    for name in ("people", "public.people"):
        assert ask(sign_in(weir, "reader"), f"SELECT * FROM {name} EMIT CHANGES;").status == 400
    assert not database.query("SELECT * FROM pg_publication_tables")
    topic = weir.settings.get("offset.storage.topic", "connect-offsets")
    answer = sign_in(weir, "ingester").api.post(f"/v1/topics/{topic}/records", {"records": [{}]})
    assert answer.status == 403
