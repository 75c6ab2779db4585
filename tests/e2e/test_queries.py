"""Views equal PostgreSQL's answers, after the load and after random transactions."""

import os
import random

import nested_queries
import pytest
from harness import exact, literal, refusal

SOAK = bool(os.environ.get("SOAK"))

SCHEMA = """
    CREATE TYPE status AS ENUM ('new', 'paid', 'shipped');
    CREATE TABLE regions (code varchar(2) PRIMARY KEY, title text);
    CREATE TABLE customers (id bigint PRIMARY KEY, name text, region text, referrer int,
                            profile json, tags text[]);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(10, 2), units smallint,
                         status status, placed timestamptz, reference text);
    CREATE TABLE lines (order_id int, line int, price numeric(8, 3), PRIMARY KEY (order_id, line));
    CREATE TABLE events (customer_id int, kind text);
    ALTER TABLE events REPLICA IDENTITY FULL;
"""
CODES = ["n", "s", "e", "w"]
TIMES = ["2024-01-31 23:59:59+00", "2024-02-01 01:00+02", "2024-02-29 12:00+00", "2025-06-01"]

# The values of each column. They are few, so that rows often meet in joins and groups.
TABLES = {
    "regions": {"code": CODES, "title": ["North", "South", "", None]},
    "customers": {
        "id": range(10),
        "name": ["Ash", "ash", "Birch & Co", "Élm", "100%", None],
        "region": [*CODES, "x", None],
        "referrer": [*range(10), None],
        "profile": ['{"a": 1}', "[]", None],
        "tags": ["{}", "{a,b}", "{b,NULL}", None],
    },
    "orders": {
        "id": range(30),
        "customer_id": [*range(12), None],
        "amount": ["0", "0.01", "-5", "19.99", "20", "1234.5", "99999999.99", None],
        "units": [0, 1, 2, 3, None],
        "status": ["new", "paid", "shipped", None],
        "placed": [*TIMES, None],
        "reference": ["1", "2", "7", "none", None],
    },
    "lines": {"order_id": range(30), "line": range(3), "price": ["0.125", "3", "19.99", None]},
    "events": {"customer_id": [*range(4), None], "kind": ["view", "buy", None]},
}

CUSTOMER_ORDERS = "customers c JOIN orders o ON o.customer_id = c.id"

EXPRESSIONS = [
    "SELECT * FROM customers",
    "SELECT kind FROM events",
    "SELECT public.orders.id, ORDERS.Amount FROM public.orders WHERE amount > 0 OR units IS NULL",
    "SELECT o.a, b FROM orders o (a, b) WHERE b NOT IN (1, 2) AND a BETWEEN SYMMETRIC 25 AND 3",
    "SELECT id, amount * units - 1 AS a, -amount / 3 AS b, id % 4 AS c, 2 ^ units AS d FROM orders",
    "SELECT round(amount / 7, 3), coalesce(units, -1), nullif(units, 0), abs(amount) FROM orders",
    "SELECT amount::int, CAST(units AS text), (id + 1)::bigint, '1'::float(3), true FROM orders",
    "SELECT CASE status WHEN 'new' THEN 1 WHEN 'paid' THEN 2.5 END, id + 1 FROM orders",
    "SELECT CASE WHEN units = 0 THEN NULL WHEN units > 1 THEN 1.0 / units ELSE id END FROM orders",
    "SELECT length(name), lower(name), upper(name), name || '/' || id AS label FROM customers",
    "SELECT name LIKE 'A%' a, name NOT ILIKE 'a_H' b, name LIKE '%!%' ESCAPE '!' c FROM customers",
    "SELECT substring(name FROM 2 FOR 2), trim(LEADING 'A' FROM name), position('h' IN name), "
    "pg_catalog.left(name, 1), E'a\\tb' || $$'$$ FROM customers",
    "SELECT date_trunc('month', placed), extract(year FROM placed), placed::date, "
    "placed AT TIME ZONE 'UTC', placed + INTERVAL '1' DAY AS due, DATE '2024-01-01' FROM orders",
    "SELECT id FROM orders WHERE placed >= TIMESTAMP WITH TIME ZONE '2024-02-01' "
    "AND status > 'new'::status AND status = ANY (ARRAY['paid', 'new']::status[])",
    "SELECT tags[1], 'b' = ANY (tags) a, id <> ALL (ARRAY[]::int[]) b, ARRAY[id, 1] FROM customers",
    "SELECT (units > 1) IS UNKNOWN a, units IS DISTINCT FROM 1 b, (units > 1) IS NOT TRUE c, "
    "NOT units = 1 OR NULL d, CHAR 'abc' e, 'abc'::char f, NULL g, -2147483648 h FROM orders",
    "SELECT id FROM customers WHERE name COLLATE \"C\" < 'a'",
    "SELECT id FROM customers WHERE false",
]

JOINS = [
    f"SELECT o.id, c.name, o.amount FROM {CUSTOMER_ORDERS}",
    f"SELECT c.name FROM {CUSTOMER_ORDERS} WHERE o.units > 0 AND c.name <> 'ash'",
    "SELECT c.id, o.id AS o FROM customers c LEFT JOIN orders o ON o.customer_id = c.id",
    "SELECT c.*, o.id AS o FROM customers c RIGHT JOIN orders o ON o.customer_id = c.id",
    "SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.id IS NULL",
    "SELECT c.id, o.id AS o FROM customers c LEFT JOIN orders o "
    "ON o.customer_id = c.id AND o.units > 0 AND c.region = 'n' AND o.id > c.referrer",
    "SELECT c.id, r.name FROM customers c LEFT JOIN customers r ON r.id = c.referrer",
    "SELECT a.id, b.id AS b FROM orders a JOIN orders b ON a.amount = b.amount AND a.id < b.id",
    "SELECT l.*, c.name, r.title FROM regions r, lines l, customers c, orders o "
    "WHERE l.order_id = o.id AND o.customer_id = c.id AND c.region = r.code",
    "SELECT c.id, o.id AS o, l.line FROM customers c "
    "LEFT JOIN (orders o JOIN lines l ON l.order_id = o.id) ON o.customer_id = c.id",
    "SELECT * FROM orders JOIN customers USING (id)",
    "SELECT * FROM events RIGHT JOIN orders USING (customer_id)",
    "SELECT j.* FROM (events NATURAL LEFT JOIN orders) j",
    "SELECT a.kind, b.kind AS b FROM events a JOIN events b USING (customer_id)",
    "SELECT code, kind FROM regions CROSS JOIN events",
    "SELECT 1 AS one FROM regions, events",
    "SELECT c.id, code FROM customers c LEFT JOIN regions r ON r.code < c.region OR c.id = 1",
    "SELECT o.id, l.order_id, l.line FROM orders o JOIN lines l ON l.price = o.amount",
    "SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id + 1",
]

AGGREGATES = [
    f"SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total FROM {CUSTOMER_ORDERS} "
    "GROUP BY c.id, c.name",
    "SELECT count(*), sum(amount), avg(amount), min(placed), max(status) FROM orders",
    "SELECT count(*), sum(units) FROM orders WHERE id < 0",
    "SELECT count(*) FROM events HAVING count(*) % 2 = 0",
    "SELECT count(*) FROM events HAVING false",
    "SELECT status, count(units), count(DISTINCT units) AS kinds, avg(DISTINCT units), "
    "sum(DISTINCT amount) FROM orders GROUP BY status",
    "SELECT customer_id, count(*) FILTER (WHERE status = 'paid'), "
    "max(amount) FILTER (WHERE units > 1), min(DISTINCT reference) FROM orders GROUP BY 1",
    "SELECT date_trunc('month', placed) AS month, status, sum(amount) / count(*) AS mean "
    "FROM orders GROUP BY month, 2 HAVING count(*) > 1 AND status <> 'new'",
    "SELECT upper(lower(name)) || '!' AS shout, count(*) FROM customers GROUP BY lower(name)",
    "SELECT amount, amount * 2 AS twice, count(*) FROM orders GROUP BY amount",
    "SELECT count(*) FROM orders GROUP BY customer_id",
    "SELECT c.*, count(o.id), coalesce(sum(o.amount), 0) FROM customers c "
    "LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id",
    f"SELECT r.title, sum(l.price * o.units), count(DISTINCT c.id) FROM {CUSTOMER_ORDERS} "
    "JOIN lines l ON l.order_id = o.id LEFT JOIN regions r ON r.code = c.region GROUP BY r.title",
    "SELECT lower(code), count(*) FROM regions JOIN customers ON region = code GROUP BY code",
    "SELECT id, count(*) FROM orders JOIN customers USING (id) GROUP BY id",
    # The planner groups these before it joins them, or must see that it cannot.
    f"SELECT c.id, o.status, count(DISTINCT o.units), avg(o.amount) FROM {CUSTOMER_ORDERS} "
    "GROUP BY c.id, o.status HAVING count(*) > 1",
    f"SELECT c.id, c.profile, o.amount, max(o.placed) FROM {CUSTOMER_ORDERS} GROUP BY c.id, 3",
    "SELECT c.id, count(*) AS padded, count(o.units) FILTER (WHERE o.amount IS NULL), min(o.id) "
    "FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.id > 2 GROUP BY c.id",
    "SELECT c.id, count(*) FILTER (WHERE o.id IS NULL), sum(coalesce(o.units, 7)) "
    "FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id",
    "SELECT c.id, count(*) FROM orders o LEFT JOIN customers c ON o.customer_id = c.id "
    "GROUP BY c.id",
    "SELECT c.id, sum(c.referrer), count(*) FROM customers c JOIN events e "
    "ON e.customer_id = c.referrer GROUP BY c.id",
    "SELECT c.id, count(e.kind) FROM events e JOIN customers c ON e.customer_id = c.referrer "
    "GROUP BY c.id",
    f"SELECT c.id, sum(l.price) FROM {CUSTOMER_ORDERS} JOIN lines l ON l.order_id = o.id "
    "GROUP BY c.id",
    "SELECT DISTINCT kind FROM events",
    f"SELECT DISTINCT c.region, o.amount, 1 AS one FROM {CUSTOMER_ORDERS}",
    "SELECT DISTINCT count(*), max(amount) FROM orders GROUP BY customer_id",
]

# Each would raise an error if it were evaluated on rows that PostgreSQL keeps from it.
GUARDED = [
    "SELECT id FROM orders WHERE units <> 0 AND amount / units > 5",
    "SELECT id FROM orders WHERE amount / units > 5 AND units <> 0",
    "SELECT id FROM orders WHERE nullif(units, 0) > 0 AND amount / units + 1 + 1 > 5",
    "SELECT units, sum(amount / units) FROM orders GROUP BY units HAVING units > 0",
    "SELECT customer_id, 100 / sum(units) AS share FROM orders GROUP BY 1 HAVING sum(units) > 0",
    "SELECT sum(amount / units) FILTER (WHERE units > 0) FROM orders",
    "SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.reference::int "
    "WHERE length(o.reference) - 1 = 0",
    "SELECT o.id, c.name FROM orders o LEFT JOIN customers c "
    "ON c.id = o.customer_id AND c.referrer / o.units > 1 WHERE o.units + 0 > 0",
]

# A query, and the columns by which its rows are looked up.
DEFAULT_KEYS = [
    ("SELECT price, line, order_id FROM lines", ["order_id", "line"]),
    (f"SELECT c.id AS customer, o.id FROM {CUSTOMER_ORDERS}", ["id"]),
    ("SELECT o.id, code FROM orders o, regions", ["id", "code"]),
    ("SELECT o.id, c.name FROM orders o LEFT JOIN customers c ON c.id = customer_id", ["id"]),
    (f"SELECT c.name, c.id, count(*) FROM {CUSTOMER_ORDERS} GROUP BY c.name, c.id", ["id"]),
    (f"SELECT customer_id, name FROM {CUSTOMER_ORDERS} GROUP BY 1, 2", ["customer_id"]),
    ("SELECT units, status, count(*) FROM orders GROUP BY status, units", ["status", "units"]),
    ("SELECT DISTINCT kind, customer_id FROM events", ["kind", "customer_id"]),
]


def random_value(rng, values):
    value = rng.choice(values)
    return "NULL" if value is None else literal(value)


def random_insert(rng, table):
    values = ", ".join(random_value(rng, values) for values in TABLES[table].values())
    return f"INSERT INTO {table} VALUES ({values}) ON CONFLICT DO NOTHING"


def random_change(rng):
    table = rng.choice([*TABLES, "orders", "orders", "lines"])
    columns = TABLES[table]
    tested = rng.choice(list(columns)[:2])
    where = f"{tested} IS NOT DISTINCT FROM {random_value(rng, columns[tested])}"
    kind = rng.random()
    if kind < 0.5:
        return random_insert(rng, table)
    if kind < 0.65:
        return f"DELETE FROM {table} WHERE {where}"
    column = rng.choice(list(columns))
    update = f"UPDATE {table} SET {column} = {random_value(rng, columns[column])} WHERE {where}"
    return f"DO $$ BEGIN {update}; EXCEPTION WHEN unique_violation THEN END $$"


def fill(cache, rng):
    counts = {"regions": 4, "customers": 15, "orders": 40, "lines": 40, "events": 10}
    inserts = [random_insert(rng, table) for table in counts for _ in range(counts[table])]
    cache.database.execute(SCHEMA + ";".join(inserts))
    cache.create_connector()


def follow_changes(cache, rng, queries):
    fill(cache, rng)
    for number, query in enumerate(queries):
        cache.create_view(f"v{number}", query)
    cache.check()
    for _ in range(200 if SOAK else 5):
        for _ in range(8):
            cache.database.execute(";".join(random_change(rng) for _ in range(rng.randint(1, 8))))
        cache.check()
    cache.database.execute(";".join(f"DELETE FROM {table}" for table in TABLES))
    cache.check()


@pytest.mark.randomised
@pytest.mark.parametrize(
    "queries",
    [EXPRESSIONS, JOINS, AGGREGATES, GUARDED],
    ids=["expressions", "joins", "aggregates", "guarded"],
)
def test_views_follow_random_changes(bare_cache, queries):
    follow_changes(bare_cache, random.Random(len(queries)), queries)


@pytest.mark.randomised
@pytest.mark.parametrize(
    "kind", ["SUBQUERIES", "RELATIONS", "WINDOWS", "SETS_AND_RECORDS", "CLOCK"]
)
def test_nested_queries_follow_random_changes(bare_cache, kind):
    follow_changes(bare_cache, random.Random(kind), getattr(nested_queries, kind))


INTEGERS = {
    "customers": ["id", "referrer"],
    "orders": ["id", "customer_id", "units"],
    "lines": ["order_id", "line"],
    "events": ["customer_id"],
}


def random_condition(rng, left, right):
    one, other = rng.choice(left), rng.choice(right)
    either = rng.choice([one, other])
    forms = [f"{one} < {other}", f"{either} = 1", f"{either} IS NULL", f"{either} + 1 > 2"]
    return rng.choice([*forms, f"{one} = {other}", f"coalesce({one}, 0) = {other}"])


def random_from(rng, aliases):
    """A tree of joins, and its columns."""
    if len(aliases) == 1:
        table = rng.choice(list(INTEGERS))
        return f"{table} {aliases[0]}", [f"{aliases[0]}.{column}" for column in INTEGERS[table]]
    split = rng.randrange(1, len(aliases))
    left, left_columns = random_from(rng, aliases[:split])
    right, right_columns = random_from(rng, aliases[split:])
    on = f"{rng.choice(left_columns)} = {rng.choice(right_columns)}{rng.choice(['', '', ' + 1'])}"
    if rng.random() < 0.4:
        on += " AND " + random_condition(rng, left_columns, right_columns)
    kind = rng.choice(["INNER", "INNER", "LEFT", "RIGHT"])
    return f"({left} {kind} JOIN {right} ON {on})", left_columns + right_columns


def random_query(rng):
    tables, columns = random_from(rng, "abcd"[: rng.randint(2, 4)])
    shown = rng.sample(columns, rng.randint(1, len(columns)))
    items = ", ".join(f"{column} AS {column.replace('.', '_')}" for column in shown)
    where = f" WHERE {random_condition(rng, columns, columns)}" if rng.random() < 0.4 else ""
    if rng.random() < 0.4:
        keys = ", ".join([*shown, rng.choice(columns)])
        return f"SELECT {items}, count(*) FROM {tables}{where} GROUP BY {keys}"
    return f"SELECT {items} FROM {tables}{where}"


@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(20 if SOAK else 1))
def test_random_join_trees(bare_cache, seed):
    """A wrong default key shows too, since two rows under one key fail a view."""
    rng = random.Random(seed)
    follow_changes(bare_cache, rng, [random_query(rng) for _ in range(30)])


def test_rows_are_found_by_their_default_key(bare_cache):
    fill(bare_cache, random.Random(1))
    for number, (query, _) in enumerate(DEFAULT_KEYS):
        bare_cache.create_view(f"v{number}", query)
    for number, (query, key) in enumerate(DEFAULT_KEYS):
        rows = [row for row in bare_cache.database.answer(query) if None not in map(row.get, key)]
        assert rows
        for row in rows[:10]:
            found = bare_cache.weir.lookup(f"v{number}", *map(row.get, key), consistency="strong")
            assert exact(found.checked()) == exact(row), query


def test_a_group_shows_a_spelling_that_still_exists(cache):
    cache.database.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1.0), (2, 1.00)"
    )
    cache.create_view("groups", "SELECT n, count(*) FROM t GROUP BY n")
    assert [row["count"] for row in cache.weir.rows("groups")] == [2]
    cache.database.execute("DELETE FROM t WHERE id = 1")
    cache.check()
    cache.database.execute("UPDATE t SET n = 1.000")
    cache.check()


def test_a_condition_that_can_fail_skips_rows_with_no_partner(cache):
    cache.database.execute(SCHEMA)
    cache.database.execute("""
        INSERT INTO customers (id) VALUES (1);
        INSERT INTO orders (id, customer_id, units, reference) VALUES (1, 1, 2, '1'), (2, 9, 0, 'x')
    """)
    views = {
        "filtered": f"SELECT o.id FROM {CUSTOMER_ORDERS} WHERE 10 / o.units > 1",
        "polymorphic": "SELECT o.id FROM orders o LEFT JOIN customers c "
        "ON o.units > 0 AND c.id = o.reference::int WHERE c.id IS NOT NULL",
    }
    for name, query in views.items():
        cache.create_view(name, query)
        assert cache.weir.rows(name) == [{"id": 1}]


def test_a_subquery_fails_only_for_rows_that_use_it(cache):
    cache.database.execute(SCHEMA)
    cache.database.execute("""
        INSERT INTO customers (id) VALUES (1);
        INSERT INTO orders (id, customer_id, units) VALUES (1, 1, 2), (2, 9, 0), (3, 9, 0)
    """)
    of_c = "FROM orders WHERE customer_id = c.id"
    views = {
        "several": f"SELECT id AS customer, (SELECT id {of_c}) FROM customers c",
        "compared": f"SELECT id FROM customers c WHERE id <= (SELECT id {of_c})",
        "divided": f"SELECT id, (SELECT sum(6 / units) {of_c}) AS parts FROM customers c",
    }
    for name, query in views.items():
        cache.create_view(name, query)
    cache.check()
    cache.database.execute("INSERT INTO customers (id) VALUES (9)")
    for name in views:
        cause = "division by zero" if name == "divided" else "more than one row returned"
        assert cause in refusal(cache.weir.rows, name)
    cache.database.execute("DELETE FROM customers WHERE id = 9")
    cache.check()


def test_a_join_on_a_list_does_not_compare_all_pairs(cache):
    cache.database.execute("""
        CREATE TABLE posts (id int PRIMARY KEY, parent int, links int[]);
        INSERT INTO posts SELECT n, n / 2, ARRAY[n - 1, n - 1] FROM generate_series(1, 9) n""")
    for i, join in enumerate(["JOIN", "LEFT JOIN"]):
        condition = "a.id = ANY (b.links) OR a.id = b.parent"
        query = f"SELECT a.id, b.id b FROM posts a {join} posts b ON {condition}"
        cache.create_view(f"v{i}", query)
        assert "candidates(" in str(cache.weir.sql(f"EXPLAIN {query}"))
    cache.check()


def test_unquoted_names_match_in_any_case(cache):
    cache.database.execute("""
        CREATE TABLE "Items" ("ItemId" int PRIMARY KEY, "Size" int, size int);
        INSERT INTO "Items" VALUES (1, 2, 3)
    """)
    cache.create_view("sizes", 'SELECT items.ItemId, SIZE, "Size" FROM shop.public.ITEMS')
    assert cache.weir.rows("sizes") == [{"itemid": 1, "size": 3, "Size": 2}]
