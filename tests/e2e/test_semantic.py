"""Semantic views: defining them, asking them, and which running query serves a request."""

import csv
import io
import itertools
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import ksql_tools
import pytest
from harness import refusal
from semantic_tools import METRICS, SHOP, Request, ask, define_sales, events, get, queries, same
from weir_server import binary, wait_until


@pytest.fixture
def shop(cache):
    cache.database.execute(SHOP)
    define_sales(cache.weir)
    return cache


def test_a_payment_of_70_moves_the_total_and_the_mean(cache):
    weir, database = cache.weir, cache.database
    database.execute("""
        CREATE TABLE payments (id serial PRIMARY KEY, payer text, amount numeric);
        INSERT INTO payments (payer, amount)
            SELECT 'payer ' || n % 2, n FROM unnest('{10,15,20,25,25,30,35,40}'::int[]) n""")
    weir.sql("""CREATE SEMANTIC VIEW sales FROM payments DIMENSIONS (payer AS payer)
        METRICS (total AS sum(amount), mean AS avg(amount));""")
    assert queries(weir) == {}

    first = get(weir, "metrics=total,mean").checked()
    assert first["rows"] == [{"total": 200, "mean": 25}]
    assert weir.views()[first["served_by"]]["state"] == "live"
    with events(weir, "metrics=total,mean") as next_event:
        assert next_event() == ("message", first)
        database.execute("UPDATE payments SET payer = 'payer 1'")
        database.execute("INSERT INTO payments (payer, amount) VALUES ('=1+1', 70)")
        assert next_event()[1] == first | {"rows": [{"total": 270, "mean": 30}]}
        assert ask(weir, "metrics=total,mean") == first | {"rows": [{"total": 270, "mean": 30}]}
        assert ksql_tools.rows(weir, "SELECT total, mean FROM sales;") == [[270, 30]]

        texts = ["+1", "-1", "@a", " =a", "\t=a", 'a,"b"\n', "a;=b", "", None, "x' OR 'x'='x"]
        database.execute(
            "INSERT INTO payments (payer, amount) SELECT unnest(%s::text[]), -1", [texts]
        )
        query = "metrics=total&by=payer&consistency=strong"
        response = get(weir, query, headers={"Accept": "text/csv"})
        assert response.headers["Content-Type"].startswith("text/csv")
        header, *rows = csv.reader(io.StringIO(response.body.decode(), newline=""))
        guarded = ["'" + text for text in texts[:5]] + [text or "" for text in texts[5:]]
        assert header == ["payer", "total"]
        assert sorted(rows) == sorted(
            [["'=1+1", "70"], ["payer 1", "200"], *([text, "-1"] for text in guarded)]
        )
        assert b'"a;=b"' in response.body
        assert get(weir, query + "&format=csv").body == response.body
        for text, total in [("x' OR 'x'='x", -1), ("'); DROP TABLE payments; --", None)]:
            answer = ask(weir, {"metrics": "total", "payer": "eq." + text})
            assert answer["rows"] == [{"total": total}]

        assert next_event()[1]["rows"][0]["total"] == 260
        weir.sql("DROP SEMANTIC VIEW sales;")
        assert next_event()[0] == "end"
    assert weir.views() == {}
    assert get(weir, "metrics=total").status == 404


def test_requests_share_queries_and_roll_up(shop):
    weir = shop.weir
    fine = Request(["revenue", "least", "buyers"], ["region", "status", "placed.day"]).check(shop)
    for spelling in [
        "metrics=BUYERS,%20least,revenue,revenue&by=placed:day,Status,region",
        "by=status&by=region,placed&grain=DAY&metrics=least&order=-least&limit=2",
        "metrics=buyers&by=placed__day,region&status=eq.paid",
        "metrics=buyers&by=placed.day,region&status=eq.new&time_zone=utc",
    ]:
        assert ask(weir, spelling)["served_by"] == fine
    for request in [
        Request(["revenue", "orders", "mean", "mean_units", "least"]),
        Request(["mean"], ["placed.month"], [("region", "in.(north,west)")]),
        Request(["least"], ["status"], [("placed", "gte.2024-03-01"), ("placed", "lt.2024-04-01")]),
        Request(["buyers"], ["placed.day"], [("region", "is.null"), ("status", "eq.none")]),
    ]:
        assert request.check(shop) == fine

    (entity,) = weir.sql("EXPLAIN SELECT region, mean FROM sales;")
    assert (entity["served_by"], entity["running"], entity["rolled_up"]) == (fine, True, True)
    assert "across status, placed.day" in entity["reason"]
    planned = get(weir, "metrics=buyers&by=region&explain=true").checked()
    assert not planned["running"] and list(queries(weir)) == [fine]

    # An exact distinct count is not rolled up, and a day does not divide another zone's.
    assert Request(["buyers"], ["region"]).check(shop) == planned["served_by"] != fine
    assert Request(["orders"], ["placed.month"], zone="America/New_York").check(shop) != fine
    ranges = [[("placed", f"gte.2024-03-{day}")] for day in (10, 20, 30)]
    hard = ["buyers", "median", "usual", "spread", "ids", "credit", "mean_credit", "per_buyer"]
    assert len({Request(hard, ["big"], filters).check(shop) for filters in ranges}) == 1

    text = """SELECT date_trunc('month', placed, 'America/New_York') AS m, MEASURE(orders), status
        FROM sales WHERE status IN ('new', 'paid') AND region IS NOT NULL GROUP BY 1, status
        HAVING orders > 4 ORDER BY orders DESC, m, 3 LIMIT 3 OFFSET 1;"""
    expected = shop.database.query("""
        SELECT date_trunc('month', placed, 'America/New_York'), count(*), status
        FROM orders o JOIN customers c ON c.id = o.customer_id
        WHERE status IN ('new', 'paid') AND region IS NOT NULL GROUP BY 1, 3 HAVING count(*) > 4
        ORDER BY 2 DESC, 1, 3 LIMIT 3 OFFSET 1""")
    assert [[row[0][:16], *row[1:]] for row in ksql_tools.rows(weir, text)] == [
        [month.isoformat()[:16], count, status] for month, count, status in expected
    ]

    running = queries(weir)
    for query, words in [
        ("metrics=revenu", 'no metric "revenu"\nHINT:  Did you mean "revenue"?'),
        ("metrics=mea", '"mean" or'),
        ("metrics=orders&by=regoin", 'Did you mean "region"?'),
        ("metrics=orders&by=zzzzzz", 'It has "region", "status", "big", "placed".'),
        ("metrics=orders&staus=eq.new", 'Did you mean "status"?'),
        ("metrics=orders&order=ordrs.desc", 'Did you mean "orders"?'),
        ("metrics=region", "That is a dimension"),
        ("metrics=orders&by=placed.fortnight", "not a grain"),
        ("metrics=orders&by=region.day", "Its type is text"),
        ("metrics=orders&by=placed.day&time_zone=Mars/Base", "is not known"),
        ("metrics=orders&by=placed.day&time_zone=UTC'", "is not known"),
        ("metrics=orders&grain=day", "no time dimension"),
        ("metrics=orders&big=eq.maybe", 'dimension "big"'),
        ("metrics=orders&status=new", "neither a parameter nor a filter"),
        ("metrics=orders&order=region", "which the answer does not have"),
        ("metrics=orders&limit=-1", "not negative"),
        ("status=eq.new", "names no metric"),
    ]:
        response = get(weir, query)
        assert response.status == 400 and words in response.json()["message"], query
    for text, words in [
        ("SELECT revenu FROM sales;", 'Did you mean "revenue"?'),
        ("SELECT sum(revenue) FROM sales;", "cannot have this expression"),
        ("SELECT revenue FROM sales WHERE big OR big;", "cannot have this condition"),
        ("SELECT revenue FROM sales GROUP BY region;", "cannot group by"),
        ("SELECT revenue FROM sales EMIT CHANGES;", "text/event-stream"),
    ]:
        assert words in refusal(ksql_tools.rows, weir, text)
    assert queries(weir) == running


def random_request(chance):
    grains = ["hour", "day", "week", "month", "quarter"]
    by = chance.sample(
        ["region", "status", "big", f"placed.{chance.choice(grains)}"], chance.randrange(4)
    )
    day = f"2024-{chance.choice(['03-10', '03-31', '04-01', '03-12 06:00', '03-20 10:15:30.5'])}"
    filters = [
        ("region", chance.choice(["eq.north", "in.(south,west)", "is.null", "neq.west", "gt.r"])),
        ("status", chance.choice(["eq.paid", "eq.lost", "in.(new,sent)"])),
        ("big", chance.choice(["eq.true", "eq.false"])),
        ("placed", f"{chance.choice(['gte', 'gte', 'lt', 'lte'])}.{day}"),
        ("placed.month", "eq.2024-03-01"),
    ]
    metrics = chance.sample(sorted(METRICS), chance.randint(1, 3))
    return Request(
        metrics,
        by,
        chance.sample(filters, chance.randrange(3)),
        chance.choice(["UTC", "UTC", "Europe/Paris", "America/New_York", "Asia/Kolkata"]),
        chance.choice([None, metrics[0]]),
        chance.choice([None, None, 3]),
    )


def random_write(chance):
    order, customer, part = chance.randint(1, 260), chance.randint(1, 14), chance.randrange(7)
    return chance.choice(
        [
            f"""INSERT INTO orders SELECT n, {customer}, 'paid', n / 8.0, n % 5,
                timestamptz '2024-03-09 12:00+00' + n * interval '2 hours'
                FROM generate_series({order}, {order + 5}) n ON CONFLICT DO NOTHING""",
            f"DELETE FROM orders WHERE id % 41 = {order % 41}",
            f"UPDATE orders SET amount = amount + 1.25, status = 'sent' WHERE id % 7 = {part}",
            f"UPDATE orders SET customer_id = {customer}, placed = NULL WHERE id = {order}",
            f"UPDATE customers SET region = 'north', credit = {order} WHERE id = {customer}",
            f"DELETE FROM customers WHERE id = {customer}",
            f"INSERT INTO customers VALUES ({customer}, 'west', 5) ON CONFLICT DO NOTHING",
        ]
    )


def check_random_requests(shop, seed, rounds, count):
    chance = random.Random(seed)
    requests = []
    ways = set()
    for _ in range(rounds):
        requests += [random_request(chance) for _ in range(count)]
        for request in chance.sample(requests, min(len(requests), 2 * count)):
            shop.database.execute(random_write(chance))
            request.check(shop)
            ways.add(
                get(shop.weir, [*request.parameters(), ("explain", "true")]).json()["rolled_up"]
            )
        running = queries(shop.weir)
        shop.weir.restart(kill=chance.random() < 0.5)
        assert queries(shop.weir).keys() == running.keys()
    for request in requests[:count]:
        request.check(shop)
    assert ways == {False, True}


def test_random_requests_equal_the_databases_answers(shop):
    check_random_requests(shop, 0, rounds=1, count=12)


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(1, 21 if os.environ.get("SOAK") else 3))
def test_many_random_requests_equal_the_databases_answers(shop, seed):
    check_random_requests(shop, seed, rounds=3, count=30)


@pytest.mark.thorough
def test_a_join_counts_no_row_twice(cache):
    weir, database = cache.weir, cache.database
    database.execute(SHOP)
    database.execute("""
        CREATE TABLE items (order_id int, line int, price int, PRIMARY KEY (order_id, line));
        INSERT INTO items SELECT id, line, id + line FROM orders, generate_series(1, units) line;
        CREATE TABLE visits (customer_id int, seconds int);
        ALTER TABLE visits REPLICA IDENTITY FULL;
        INSERT INTO visits SELECT n % 5, 30 FROM generate_series(1, 20) n""")
    weir.sql("""CREATE SEMANTIC VIEW sales
        FROM customers LEFT JOIN orders o ON o.customer_id = customers.id
            LEFT JOIN items i ON i.order_id = o.id
        DIMENSIONS (region, o.status)
        METRICS (credit AS sum(credit), orders AS count(o.id), revenue AS sum(amount),
            listed AS sum(price), lines AS count(*), top AS max(amount),
            active AS count(customers.id) FILTER (WHERE status <> 'new'));""")
    own_grain = {
        metric["name"]
        for metric in weir.api.get("/v1/semantic/sales").json()["metrics"]
        if metric["own_grain"]
    }
    assert own_grain == {"credit", "orders", "revenue", "active"}
    ask(weir, "metrics=credit,orders,revenue,listed,active&by=region,status")
    by_region = ask(weir, "metrics=credit,orders,revenue,listed,active&by=region")["served_by"]
    for change in [
        "DELETE FROM items WHERE line = 2",
        "UPDATE orders SET customer_id = 3 WHERE id < 30",
    ]:
        database.execute(change)
        answer = ask(weir, "metrics=credit,orders,revenue,listed,active")
        expected = database.answer("""SELECT (SELECT sum(credit) FROM customers) AS credit,
            count(*) AS orders, sum(amount) AS revenue, (SELECT sum(price) FROM items) AS listed,
            count(DISTINCT customer_id) FILTER (WHERE status <> 'new') AS active FROM orders""")
        same(answer["rows"], expected)
        assert answer["served_by"] == by_region

    weir.sql("""CREATE SEMANTIC VIEW stays FROM visits v JOIN customers c ON c.id = v.customer_id
        METRICS (seconds AS sum(seconds));""")
    assert ask(weir, "metrics=seconds", "stays")["rows"] == [{"seconds": 16 * 30}]
    message = refusal(
        weir.sql,
        """CREATE SEMANTIC VIEW v FROM visits JOIN orders USING (customer_id)
            METRICS (s AS sum(seconds));""",
    )
    assert "sum(seconds) would count a row more than once" in message
    assert 'A row of "visits" can join many of "orders"' in message


@pytest.mark.thorough
def test_approximate_counts_are_close_take_rows_back_and_stay_small(cache):
    weir, database = cache.weir, cache.database
    database.execute("""CREATE TABLE hits (id int PRIMARY KEY, site int, visitor text);
        INSERT INTO hits SELECT n, 1, 'v' || n % 50000 FROM generate_series(1, 60000) n;
        INSERT INTO hits SELECT -n, 2, 'w' || n % 10 FROM generate_series(1, 100) n""")
    weir.sql("""CREATE SEMANTIC VIEW sales FROM hits DIMENSIONS (site)
        METRICS (about AS approx_count_distinct(visitor), exactly AS count(DISTINCT visitor));""")
    assert weir.api.get("/v1/semantic/sales").json()["metrics"][0]["standard_error"] == "1%"
    for change in ["SELECT 1", "DELETE FROM hits WHERE id > 35000"]:
        database.execute(change)
        large, small = ask(weir, "metrics=about,exactly&by=site")["rows"]
        assert abs(large["about"] / large["exactly"] - 1) < 0.03
        assert small == {"site": 2, "about": 10, "exactly": 10}
        ranged = ask(weir, "metrics=about&site=gte.1")
        assert ranged["rows"] == ask(weir, "metrics=about")["rows"]
        assert weir.views()[ranged["served_by"]]["rows"] < 20_000
    assert ask(weir, "metrics=about&site=eq.3")["rows"] == [{"about": 0}]
    database.execute("TRUNCATE hits")
    assert ask(weir, "metrics=about")["rows"] == [{"about": 0}]


@pytest.mark.thorough
def test_a_large_answer_is_ranked_and_a_large_query_is_not_rolled_up(cache):
    weir, database = cache.weir, cache.database
    database.execute("""CREATE TABLE hits (id int PRIMARY KEY, size real, day date, at timestamp);
        INSERT INTO hits SELECT n, n * 7919 % 30011 / 8.0, date '2024-01-01' + n % 99,
            timestamp '2024-03-01' + n * interval '1 minute' FROM generate_series(1, 30000) n""")
    weir.sql("""CREATE SEMANTIC VIEW sales FROM hits WHERE id <> 7
        DIMENSIONS (id, day, at, wide AS repeat(id::text, 200))
        METRICS (mean AS avg(size), hits AS count(*)) WITH (time_zone = 'America/New_York');""")
    top = ask(weir, "metrics=mean&by=id&order=mean.desc&limit=3&offset=2")
    grouped = "FROM hits WHERE id <> 7 GROUP BY 1 ORDER BY"
    same(
        top["rows"],
        database.answer(f"SELECT id, avg(size) AS mean {grouped} 2 DESC LIMIT 3 OFFSET 2"),
    )
    assert ask(weir, "metrics=mean")["served_by"] != top["served_by"]
    assert "more than 32 MB" in refusal(ask, weir, "by=wide")
    assert ask(weir, "by=wide&limit=1")["rows"] == [
        {"wide": min(str(n) * 200 for n in range(1, 30001))}
    ]
    for term, key in [
        ("day", "day"),
        ("day.week", "date_trunc('week', day)::date AS day"),
        ("at.day", "date_trunc('day', at::timestamptz, 'America/New_York') AS at"),
        ("at.month", "date_trunc('month', at::timestamptz, 'America/New_York') AS at"),
    ]:
        expected = database.answer(f"SELECT {key}, avg(size) AS mean, count(*) AS hits {grouped} 1")
        same(ask(weir, f"metrics=mean,hits&by={term}")["rows"], expected)


@pytest.mark.thorough
def test_it_reads_views_streams_and_owned_tables(shop):
    weir = shop.weir
    shop.create_view("paid", "SELECT id, units FROM orders WHERE status = 'paid'")
    weir.sql("""
        CREATE TABLE rates (currency text PRIMARY KEY, rate numeric);
        INSERT INTO rates VALUES ('eur', 1), ('usd', 0.5);
        CREATE STREAM tips (currency STRING, cents INT)
            WITH (kafka_topic = 'tips', value_format = 'JSON', partitions = 1);
        CREATE SEMANTIC VIEW units FROM paid METRICS (units AS sum(units));
        CREATE SEMANTIC VIEW tipping FROM tips JOIN rates USING (currency)
            DIMENSIONS (currency) METRICS (worth AS sum(cents * rate));""")
    weir.sql("INSERT INTO tips VALUES ('usd', 10); INSERT INTO tips VALUES ('usd', 10);")
    assert ask(weir, "metrics=worth&by=currency", "tipping")["rows"] == [
        {"currency": "usd", "worth": Decimal("10.0")}
    ]
    for status in ["paid", "new"]:
        query = f"SELECT id, units FROM orders WHERE status = '{status}'"
        weir.sql(f"CREATE OR REPLACE MATERIALIZED VIEW paid AS {query};")
        expected = shop.database.answer(f"SELECT sum(units) AS units FROM ({query}) q")
        assert ask(weir, "metrics=units", "units")["rows"] == expected

    assert '"semantic:units:' in refusal(weir.sql, "DROP MATERIALIZED VIEW paid;")
    weir.sql("DROP MATERIALIZED VIEW paid CASCADE;")
    response = get(weir, "metrics=units", "units")
    assert response.status == 409 and '"paid" does not exist' in response.json()["message"]


@pytest.mark.thorough
def test_statements_define_list_replace_and_refuse(shop):
    weir = shop.weir
    served_by = Request(["revenue"], ["region"]).check(shop)
    (listed,), (described,) = (
        weir.sql("SHOW SEMANTIC VIEWS;"),
        weir.sql("DESCRIBE SEMANTIC VIEW Sales;"),
    )
    route = weir.api.get("/v1/semantic").checked()["semantic_views"]
    for view in [*listed["semanticViews"], described["semanticView"], *route]:
        assert [metric["name"] for metric in view["metrics"]] == list(METRICS)
        assert view["metrics"][1] == {
            "name": "revenue",
            "type": "numeric",
            "expression": "sum(o.amount)",
            "rolls_up": True,
            "own_grain": False,
        }
        assert view["dimensions"][3]["grains"][-1] == "year"
        assert [(query["name"], query["by"]) for query in view["queries"]] == [
            (served_by, ["region"])
        ]
    script = """SHOW SEMANTIC VIEWS; DESCRIBE SEMANTIC VIEW sales;
        EXPLAIN SELECT revenue FROM sales; SELECT region, orders FROM sales ORDER BY orders;"""
    shell = subprocess.run(
        [binary(), "sql", weir.api.url, "-e", script], capture_output=True, text=True, check=True
    )
    for words in ["sum(o.amount)", f"Served by: {served_by}", "north"]:
        assert words in shell.stdout

    define_sales(weir)
    assert list(queries(weir)) == [served_by]
    start = "CREATE SEMANTIC VIEW v FROM orders"
    for text, words in [
        ("CREATE SEMANTIC VIEW sales FROM orders METRICS (n AS count(*))", "already exists"),
        (
            "CREATE SEMANTIC VIEW v FROM order_ METRICS (n AS count(*))",
            'Did you mean "public.orders"',
        ),
        ("CREATE SEMANTIC VIEW v FROM METRICS (n AS count(*))", "Expected the tables"),
        (f"{start} o o METRICS (n AS count(*))", "Expected DIMENSIONS"),
        (f"{start} DIMENSIONS (status)", "Expected METRICS"),
        (f"{start} METRICS (sum(amount) AS n)", "The name comes first"),
        (f"{start} DIMENSIONS (units + 1) METRICS (n AS count(*))", "has no name"),
        (f"{start} DIMENSIONS (n AS status) METRICS (N AS count(*))", "given twice"),
        (f"{start} DIMENSIONS (d AS sum(units)) METRICS (n AS count(*))", "GROUP BY"),
        (f"{start}\nMETRICS (n AS sum(amont))", "line 2, column 19"),
        (f"{start} METRICS (n AS amount)", "outside an aggregate"),
        (f"{start} METRICS (n AS 1)", "has no aggregate"),
        (f"{start} METRICS (a AS b + 1, b AS a + count(*))", "defined by itself"),
        (f"{start} METRICS (n AS avg(status))", "avg(text)"),
        (f"{start} METRICS (n AS sum(units) OVER ())", "window function"),
        (f"{start} METRICS (n AS count(*) + (SELECT 1))", "subquery"),
        (f"{start} METRICS (n AS generate_series(1, count(*)))", "gives rows"),
        (f"{start} METRICS (n AS current_date - max(placed)::date)", "only inside an aggregate"),
        (f"{start} METRICS (n AS count(*)) WITH (lifetim = '1h')", 'Did you mean "lifetime"'),
        (f"{start} METRICS (n AS count(*)) WITH (lifetime = 'soon')", "'30 minutes'"),
        (f"{start} METRICS (n AS count(*)) WITH (refresh = 5)", "'1000 changes'"),
        (f"{start} METRICS (n AS count(*)) WITH (active_hours = '9-25')", '"9-25" is neither'),
        (f"{start} METRICS (n AS count(*)) WITH (max_queries = 0)", "from 1 to 1000"),
        (f"{start} METRICS (n AS count(*)) WITH (history_table = 't')", 'need "history_url"'),
        ('CREATE MATERIALIZED VIEW "semantic:x" AS SELECT id FROM orders', "cannot begin with"),
        (f'CREATE MATERIALIZED VIEW v AS SELECT * FROM "{served_by}"', "cannot read"),
        ("DROP SEMANTIC VIEW sale", 'Did you mean "sales"'),
    ]:
        assert words in refusal(weir.sql, text + ";"), text

    weir.sql("""CREATE OR REPLACE SEMANTIC VIEW sales FROM orders
        METRICS (revenue AS sum(units), ratio AS sum(amount / (units - 9)),
            odd AS 1 / (count(*) - 200));
        CREATE SEMANTIC VIEW IF NOT EXISTS sales FROM orders METRICS (n AS count(*));
        DROP SEMANTIC VIEW IF EXISTS nothing;""")
    assert weir.views() == {}
    broken = ask(weir, "metrics=ratio")["served_by"]
    shop.database.execute("UPDATE orders SET units = 9 WHERE id = 1")
    wait_until(lambda: queries(weir)[broken] == "failed", "the row to fail the query")
    for metric in ["ratio", "odd"]:
        response = get(weir, f"metrics={metric}")
        assert response.status == 409 and "division by zero" in response.json()["message"]
    same(
        ask(weir, "metrics=revenue")["rows"],
        shop.database.answer("SELECT sum(units) AS revenue FROM orders"),
    )


@pytest.mark.thorough
def test_dimensions_and_metrics_of_other_types(cache):
    weir, database = cache.weir, cache.database
    database.execute("""CREATE TYPE size AS ENUM ('small', 'medium', 'large');
        CREATE TABLE things (id int PRIMARY KEY, size size, name text COLLATE "en-x-icu",
            code char(3), price numeric, took interval, ok boolean, tags text[], "Odd ""x" jsonb);
        INSERT INTO things SELECT n, (enum_range(NULL::size))[1 + n % 3],
            (ARRAY['b', 'A', 'a', 'B', NULL])[1 + n % 5], 'c' || n % 2, n % 4 * 1.5,
            n * interval '1 day 7 minutes', n % 7 > 0, ARRAY['t' || n % 2], jsonb_build_array(n % 2)
        FROM generate_series(1, 60) n""")
    metrics = {
        "largest": "max(size)",
        "last": "max(name)",
        "wait": "avg(took)",
        "all_ok": "bool_and(ok)",
        "bits": "bit_xor(id)",
        "names": "string_agg(DISTINCT name, '/' ORDER BY name)",
        "prices": "avg(DISTINCT price)",
        "middle": "percentile_cont(ARRAY[0.25, 0.5]) WITHIN GROUP (ORDER BY id)",
        "listed": "json_agg(name ORDER BY id)",
        "label": "CASE WHEN count(*) > 9 THEN 'many' ELSE min(code) || '!' END",
        "ones": "sum(1)",
    }
    dimensions = ["size", "name", "code", "price", "tags", '"Odd ""x"']
    listed = ", ".join(f"{name} AS {text} -- A comment.\n" for name, text in metrics.items())
    weir.sql(f"""CREATE SEMANTIC VIEW sales FROM things DIMENSIONS ({", ".join(dimensions)})
        METRICS ({listed});""")
    columns = ", ".join(f"{text} AS {name}" for name, text in metrics.items())
    for key, filters, where in [
        ("size", {"name": "lt.B"}, "name < 'B'"),
        ("name", {"size": "gte.medium"}, "size >= 'medium'"),
        ("code", {"price": "not.in.(1.50,3)"}, "price NOT IN (1.5, 3)"),
        ("price", {"code": "eq.c1", "name": "not.is.null"}, "code = 'c1' AND name IS NOT NULL"),
        ("tags", {'odd "x': "eq.[1]"}, "id % 2 = 1"),
        ("size", {"tags": "eq.{t0}"}, "id % 2 = 0"),
    ]:
        rows = ask(weir, {"metrics": ",".join(metrics), "by": key, **filters})["rows"]
        query = f"SELECT {key}, {columns} FROM things WHERE {where} GROUP BY 1 ORDER BY 1"
        same(rows, database.answer(query))
    assert get(weir, "metrics=bits&size=eq.huge").status == 400
    kept = ask(weir, "metrics=bits&by=size&ones=gt.19.5&order=last,-size")["rows"]
    assert [row["size"] for row in kept] == ["large", "medium", "small"]


@pytest.mark.thorough
@pytest.mark.concurrent
def test_requests_race_with_writes_expiry_and_replacement(shop):
    weir = shop.weir
    deadline = time.monotonic() + 6
    unanswered = set()  # Since the last replacement. A request outlives only a few of those.

    def keep_asking(seed):
        """Transactions only move amounts between orders, so every answer has one total."""
        chance, totals = random.Random(seed), set()
        while time.monotonic() < deadline:
            by = chance.choice(["", "region", "status,big", "placed.day"])
            response = get(weir, f"metrics=revenue,buyers&by={by}")
            assert response.status == 200, response.body
            totals.add(sum(row["revenue"] or 0 for row in response.json()["rows"]))
            unanswered.discard(seed)
            time.sleep(chance.choice([0, 0, 0.3]))
        return totals

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(keep_asking, seed) for seed in range(4)]
        for turn in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            if turn % 40 == 0 and not unanswered:
                unanswered.update(range(len(readers)))
                define_sales(weir, f"lifetime = '{200 + turn} ms', refresh = '3 changes'")
            shop.database.execute("""UPDATE orders SET amount = amount - 1 WHERE id = 1;
                UPDATE orders SET amount = amount + 1 WHERE id = 2""")
            time.sleep(0.02)
        totals = set().union(*(reader.result() for reader in readers))
    assert totals == {shop.database.value("SELECT sum(amount) FROM orders")}
    wait_until(lambda: weir.views() == {}, "every query to expire")


@pytest.mark.thorough
def test_a_start_up_script_keeps_or_replaces_it(make_weir, tmp_path):
    script = tmp_path / "init.sql"
    text = """\ufeffCREATE TABLE t (id int PRIMARY KEY);\r
        CREATE SEMANTIC VIEW sales FROM t METRICS (n AS {});\r\n"""
    script.write_text(text.format("count(*)"))
    weir = make_weir(init=script)
    weir.sql("INSERT INTO t VALUES (5);")
    first = ask(weir, "metrics=n")
    weir.restart()
    assert list(queries(weir)) == [first["served_by"]] and first["rows"] == [{"n": 1}]
    script.write_text(text.format("sum(id)"))
    weir.restart()
    assert queries(weir) == {} and ask(weir, "metrics=n")["rows"] == [{"n": 5}]
