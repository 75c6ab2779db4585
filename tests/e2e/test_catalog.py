"""Statements and the Connect API: what exists, how it is shown, and what is left behind."""

import pytest
from harness import PASSWORD, Cache, Database, refusal

TABLES = """
    CREATE TABLE orders (id int PRIMARY KEY, note text);
    INSERT INTO orders SELECT n, md5(n::text) FROM generate_series(1, 3000) n;
    CREATE SCHEMA archive;
    CREATE TABLE archive.orders (id int PRIMARY KEY);
    CREATE TABLE archive."Old Items" (id int PRIMARY KEY);
    CREATE TABLE archive."Mixed" (id int PRIMARY KEY);
    INSERT INTO archive.orders VALUES (7)
"""


@pytest.fixture
def shop(bare_cache):
    bare_cache.database.execute(TABLES)
    bare_cache.create_connector()
    return bare_cache


def one(weir, statement):
    (entity,) = weir.sql(statement)
    return entity


def tables(weir):
    return {f"{row['schema']}.{row['name']}": row for row in one(weir, "SHOW TABLES")["tables"]}


def test_show_and_describe_give_states_and_sizes(shop):
    weir = shop.weir
    assert {table["state"] for table in tables(weir).values()} == {"unused"}
    shop.create_view("notes", "SELECT id, upper(note) AS note FROM orders")
    shop.check()

    orders = tables(weir)["public.orders"]
    assert (orders["state"], orders["rows"], orders["connector"]) == ("live", 3000, "SHOP")
    assert 3000 * 16 < orders["size_bytes"] < 3000 * 200
    assert tables(weir)["archive.orders"]["size_bytes"] == 0
    (view,) = one(weir, "SHOW MATERIALIZED VIEWS")["views"]
    assert (view["name"], view["state"], view["rows"], view["key"]) == (
        "notes",
        "live",
        3000,
        ["id"],
    )
    assert 3000 * 16 < view["size_bytes"] < 3000 * 200

    fields = [
        {"name": "id", "schema": {"type": "integer"}, "type": "KEY"},
        {"name": "note", "schema": {"type": "text"}},
    ]
    view = one(weir, "DESCRIBE notes")["sourceDescription"]
    assert (view["fields"], view["tables"]) == (fields, ["public.orders"])
    table = one(weir, "DESCRIBE orders")["sourceDescription"]
    assert (table["fields"], table["views"]) == (fields, ["notes"])
    connector = one(weir, "DESCRIBE CONNECTOR shop")
    assert connector["status"]["tasks"][0]["state"] == "RUNNING"
    assert connector["tables"][0]["size_bytes"] > 0
    (listed,) = one(weir, "SHOW CONNECTORS")["connectors"]
    assert listed["state"] == "RUNNING (1/1 tasks RUNNING)"


def test_a_table_has_three_names_and_one_mirror(shop):
    weir = shop.weir
    names = ["ORDERS", "public.orders", "shop.public.orders", f"{shop.database.name}.public.orders"]
    for number, name in enumerate(names):
        weir.sql(f"CREATE MATERIALIZED VIEW v{number} AS SELECT count(*) FROM {name}")
        assert weir.rows(f"v{number}") == [{"count": 3000}]
    assert len(one(weir, "DESCRIBE CONNECTOR shop")["tables"]) == 1

    for number, name in enumerate(["archive.orders", '"Old Items"', "mixed"]):
        weir.sql(f"CREATE MATERIALIZED VIEW w{number} AS SELECT count(*) FROM {name}")
        assert weir.rows(f"w{number}") == [{"count": int(number == 0)}]
    assert "does not exist" in refusal(shop.create_view, "x", 'SELECT * FROM "mixed"')


def test_a_table_is_released_after_its_last_view(shop):
    shop.create_view("first", "SELECT count(*) FROM orders")
    shop.create_view("second", "SELECT max(note) FROM orders")
    assert '"first", "second"' in refusal(shop.weir.sql, "DROP CONNECTOR shop")
    shop.drop_view("first")
    shop.database.execute("DELETE FROM orders WHERE id > 100")
    shop.check()
    shop.drop_view("second")
    assert tables(shop.weir)["public.orders"]["state"] == "unused"

    shop.database.execute("DELETE FROM orders WHERE id > 10")
    shop.weir.restart()
    assert shop.weir.views() == {}
    shop.create_view("first", "SELECT count(*) FROM orders")
    shop.check()


def test_a_view_joins_two_databases(shop, postgres):
    other = Database(postgres, f"{shop.database.name}_other")
    try:
        other.execute("CREATE TABLE orders (id int PRIMARY KEY, paid int)")
        Cache(shop.weir, other).create_connector(name="bank")
        assert "ambiguous" in refusal(shop.create_view, "v", "SELECT * FROM orders")
        shop.create_view(
            "paid",
            "SELECT sum(b.paid) FROM shop.public.orders s JOIN bank.public.orders b USING (id)",
        )
        other.execute("INSERT INTO orders VALUES (1, 10), (2, 20), (5000, 40)")
        assert shop.weir.rows("paid") == [{"sum": 30}]
        shop.database.execute("UPDATE orders SET id = 5000 WHERE id = 1")
        assert shop.weir.rows("paid") == [{"sum": 60}]
        shop.drop_view("paid")
        shop.weir.sql("DROP CONNECTOR bank")
    finally:
        shop.weir.stop()
        other.drop()


def test_if_exists_and_if_not_exists(shop):
    weir = shop.weir
    shop.create_view("v", "SELECT count(*) FROM orders")
    assert "already exists" in refusal(shop.create_view, "v", "SELECT max(id) FROM orders")
    assert "already exists" in refusal(shop.create_connector)
    assert "does not exist" in refusal(weir.sql, "DROP MATERIALIZED VIEW w")
    assert "not found" in refusal(weir.sql, "DROP CONNECTOR other")
    entities = weir.sql("""
        CREATE MATERIALIZED VIEW IF NOT EXISTS v AS SELECT max(id) FROM orders;
        CREATE SOURCE CONNECTOR IF NOT EXISTS shop WITH ('connector.class' = 'postgres');
        DROP MATERIALIZED VIEW IF EXISTS w;
        DROP CONNECTOR IF EXISTS other;
    """)
    assert [entity["@type"] for entity in entities] == ["warning_entity"] * 4
    shop.check()


def test_the_connect_api_manages_the_same_connectors(bare_cache):
    api = bare_cache.weir.connect_api
    bare_cache.database.execute(TABLES)
    config = {"connector.class": "postgres", "connection.url": bare_cache.database.url}
    created = api.post("/connectors", {"name": "my shop", "config": {**config, "tasks.max": 1}})
    assert (created.status, created.headers["Location"]) == (201, f"{api.url}/connectors/my%20shop")
    assert api.post("/connectors", {"name": "my shop", "config": config}).status == 409
    bare_cache.create_view("v", "SELECT count(*) FROM orders")
    bare_cache.weir.restart()
    bare_cache.check()

    info = api.get("/connectors/my%20shop").json()
    assert info == {**created.json(), "tasks": [{"connector": "my shop", "task": 0}]}
    assert api.get("/connectors/my%20shop/config").json() == info["config"]
    assert PASSWORD not in bare_cache.weir.log()
    status = api.get("/connectors/my%20shop/status").json()
    assert status["connector"] == {"state": "RUNNING", "worker_id": f"127.0.0.1:{api.port}"}
    assert api.get("/connectors").json() == ["my shop"]
    expanded = api.get("/connectors?expand=status&expand=info").json()
    assert expanded == {"my shop": {"status": status, "info": info}}

    assert api.delete("/connectors/my%20shop").status == 409
    bare_cache.drop_view("v")
    assert api.delete("/connectors/my%20shop").status == 204
    assert api.get("/connectors/my%20shop").json() == {
        "error_code": 404,
        "message": "Connector my shop not found",
    }
    assert bare_cache.weir.sql("SHOW CONNECTORS")[0]["connectors"] == []


def test_bad_bodies_name_the_cause_and_create_nothing(weir):
    postgres = {"connector.class": "postgres", "connection.url": "postgresql://127.0.0.1:1/x"}
    for body, status, cause in [
        (b'{"name": "a",\n "config": {"database.password": hunter2}}', 500, "JSON at line 2"),
        (b"", 500, "empty"),
        (b"[]", 500, "must be an object"),
        ({"config": postgres}, 400, "name"),
        ({"name": "a", "config": []}, 500, "is not an object"),
        ({"name": " ", "config": postgres}, 400, "name: String may not be empty"),
        ({"name": "a", "config": {**postgres, "slot.name": ["x"]}}, 500, "must be a string"),
        ({"name": "a", "config": {**postgres, "slot.nam": "x"}}, 400, 'Did you mean "slot.name"'),
        ({"name": "a", "config": {"connector.class": "oracle"}}, 500, "postgres"),
        ({"name": "a", "config": {"database.password": "hunter2"}}, 400, "connector.class"),
    ]:
        response = weir.connect_api.post("/connectors", body)
        assert (response.status, response.json()["error_code"]) == (status, status)
        assert cause in response.json()["message"]
        assert b"hunter2" not in response.body
    for body, cause in [(b"{", "malformed JSON"), ({}, "missing"), ({"ksql": 1}, "not a string")]:
        response = weir.api.post("/ksql", body)
        assert (response.status, response.json()["error_code"]) == (400, 40000)
        assert cause in response.json()["message"]
    weir.restart()
    assert weir.connect_api.get("/connectors").json() == []
