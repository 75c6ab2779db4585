"""A bad statement gives its line, its column and a hint, and leaves nothing behind."""

from harness import PASSWORD, refusal

SCHEMA = """
    CREATE TABLE customers (id int PRIMARY KEY, name text, profile json,
                            city text COLLATE "und-x-icu");
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric, placed date);
"""
VIEW = "CREATE MATERIALIZED VIEW bad AS\r\n"

# "^" marks the place that the error must give, and is not sent.
CASES = [
    ("^CRATE MATERIALIZED VIEW bad AS SELECT id FROM orders", "Expected CREATE"),
    ("^SELECT * FROM orders", "/query"),
    ("CREATE INDEX bad ON ^orders (id)", 'view "orders" does not exist'),
    (VIEW + "SELECT id,\n  ^FROM orders", "Expected an expression"),
    (VIEW + "SELECT 'é€' AS sign, ^'open FROM orders", "unterminated string"),
    (VIEW + "SELECT id FROM orders\n/* two\nlines */ ^FOR UPDATE", "locking clauses"),
    (VIEW + "SELECT id FROM ^ordres", "orders"),
    (VIEW + "SELECT o.id FROM orders o JOIN ^nowhere n ON true", "nowhere"),
    (VIEW + "SELECT o.^amuont FROM orders o", 'Did you mean "amount"'),
    (VIEW + "SELECT ^id FROM orders, customers", "ambiguous"),
    (VIEW + "SELECT ^placed, sum(amount) FROM orders GROUP BY customer_id", "GROUP BY"),
    (VIEW + "SELECT id FROM orders WHERE ^sum(amount) > 1", "HAVING"),
    (VIEW + "SELECT ^lenght(name) FROM customers", "length"),
    (VIEW + "SELECT ^sum(name) FROM customers", "sum(text)"),
    (VIEW + "SELECT id FROM customers WHERE name ^= 1", "text = integer"),
    (VIEW + "SELECT id FROM orders WHERE placed ^> 'last week'", "last week"),
    (VIEW + "SELECT ^CASE WHEN id > 1 THEN id ELSE placed END FROM orders", "cannot be matched"),
    (VIEW + "SELECT count(*) FROM customers GROUP BY ^profile", "json"),
    (VIEW + "SELECT id FROM orders WHERE id = ^%s", "parameters are not supported"),
    (VIEW + "SELECT id FROM orders WHERE id = ^:id", "parameters are not supported"),
    (VIEW + "SELECT ^now() - placed FROM orders", "every tick"),
    (VIEW + "SELECT id FROM orders PRIMARY KEY (^amount)", "select list"),
    (VIEW + "SELECT " + "(" * 499 + "^" + "(" * 50_000, "nesting"),
]


def test_errors_give_the_place_and_a_hint(bare_cache):
    weir, database = bare_cache.weir, bare_cache.database
    database.execute(SCHEMA)
    bare_cache.create_connector()
    for marked, words in CASES:
        before, after = marked.split("^")
        lines = before.split("\n")
        message = refusal(weir.sql, before + after)
        assert f"line {len(lines)}, column {len(lines[-1]) + 1}:" in message, marked[:200]
        assert "\nHINT:" in message
        assert words in message

    assert weir.views() == {}
    assert database.query("SELECT * FROM pg_publication_tables") == []
    bare_cache.create_view("bad", "SELECT id FROM orders")
    bare_cache.check()


def test_a_syntax_error_stops_the_statements_before_it(cache):
    cache.database.execute(SCHEMA)
    message = refusal(cache.weir.sql, "CREATE MATERIALIZED VIEW good AS SELECT id FROM orders;\nx;")
    assert "line 2, column 1:" in message
    assert cache.weir.views() == {}


def test_a_replacement_with_an_error_keeps_the_view(cache):
    cache.database.execute(SCHEMA + "INSERT INTO orders VALUES (1, 2, 3)")
    cache.create_view("kept", "SELECT id, amount FROM orders")
    replace = "SHOW VIEWS;\nCREATE OR REPLACE MATERIALIZED VIEW kept AS\nSELECT total FROM orders;"
    assert "line 3, column 8:" in refusal(cache.weir.sql, replace)
    cache.check()


def test_a_mistyped_connector_does_not_echo_its_password(weir):
    start = "CREATE SOURCE CONNECTOR shop WITH ('connector.class' = 'postgres', "
    for rest in (
        f"'database.password' = \"{PASSWORD}\");",
        f"'database.password' '{PASSWORD}');",
        f"'database.password' = '{PASSWORD}",
        f"'database.password' = '{PASSWORD}', 'database.password' = '{PASSWORD}');",
    ):
        response = weir.api.post("/ksql", {"ksql": start + rest})
        assert response.status == 400
        assert "line 1, column" in response.json()["message"]
        assert PASSWORD not in response.body.decode() + weir.log()
    assert weir.connect_api.get("/connectors").checked() == []


def test_the_deepest_expression_is_maintained(cache):
    cache.database.execute(SCHEMA + "INSERT INTO orders VALUES (1, 2, 3)")
    cache.create_view("deep", "SELECT id, amount" + " + id" * 495 + " AS total FROM orders")
    cache.create_view("nested", "SELECT " + "abs(" * 495 + "id" + ")" * 495 + " FROM orders")
    cache.check()
