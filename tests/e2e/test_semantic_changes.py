"""Semantic views stay exact at the edges of joins and filters, and as their tables change."""

import pytest
from harness import refusal
from semantic_tools import SHOP, ask, define_sales, events, get, same

pytestmark = pytest.mark.thorough

TIERS = """CREATE TABLE tiers (id int PRIMARY KEY, name text, since date);
    INSERT INTO tiers VALUES (1, 'one', '2024-03-31'), (2, 'two', '2024-04-01');"""


def test_a_row_that_an_outer_join_pads_only_at_times_counts_once(cache):
    weir, database = cache.weir, cache.database
    database.execute(SHOP + TIERS)
    buyers = "SELECT sum(credit) AS credit FROM customers WHERE id <= 11"
    for condition, rolls_up in [("o.units > 3", False), ("c.credit > 15", True)]:
        weir.sql(f"""CREATE OR REPLACE SEMANTIC VIEW sales
            FROM customers c JOIN orders o ON o.customer_id = c.id
                LEFT JOIN tiers t ON t.id = c.id AND {condition}
            DIMENSIONS (t.name) METRICS (credit AS sum(c.credit));""")
        finer = ask(weir, "metrics=credit&by=name")["served_by"]
        whole = ask(weir, "metrics=credit")
        same(whole["rows"], database.answer(buyers))
        assert (whole["served_by"] == finer) == rolls_up


def test_a_definition_follows_the_keys_and_types_of_its_tables(cache):
    weir, database = cache.weir, cache.database
    database.execute(SHOP + TIERS)
    weir.sql("""CREATE SEMANTIC VIEW sales FROM orders o JOIN tiers t ON t.id = o.customer_id
        DIMENSIONS (since) METRICS (revenue AS sum(amount));""")
    total = database.answer("SELECT sum(amount) AS revenue FROM orders WHERE customer_id <= 2")
    with events(weir, "metrics=revenue") as next_event:
        same(next_event()[1]["rows"], total)
        database.execute("""ALTER TABLE tiers DROP CONSTRAINT tiers_pkey,
                ADD PRIMARY KEY (id, name);
            INSERT INTO tiers VALUES (1, 'first', '2024-03-31')""")
        assert next_event()[0] == "end"
    same(ask(weir, "metrics=revenue")["rows"], total)

    ask(weir, "by=since.day")
    database.execute("""ALTER TABLE tiers ALTER since TYPE timestamptz;
        UPDATE tiers SET since = since + interval '1 hour'""")
    response = get(weir, "by=since.day&consistency=strong")
    days = "SELECT DISTINCT date_trunc('day', since) AS since FROM tiers ORDER BY 1"
    same(response.checked()["rows"], database.answer(days))
    assert len(response.headers.get_all("Weir-Position")) == 1
    weir.restart(kill=True)
    same(ask(weir, "metrics=revenue")["rows"], total)

    database.execute("ALTER TABLE tiers DROP since; UPDATE tiers SET name = name || '.'")
    response = get(weir, "metrics=revenue&consistency=strong")
    assert response.status == 409 and '"since" does not exist' in response.json()["message"]


def test_filters_guard_formulas_and_other_spellings_lead_to_the_right_ones(cache):
    weir, database = cache.weir, cache.database
    database.execute(SHOP)
    define_sales(weir)
    weir.sql("""CREATE SEMANTIC VIEW shares FROM orders DIMENSIONS (units, day AS placed::date)
        METRICS (sold AS sum(units), share AS 1000 / sold);""")
    same(
        ask(weir, "metrics=share&by=units&sold=neq.0", "shares")["rows"],
        database.answer("""SELECT units, 1000 / sum(units) AS share FROM orders
            GROUP BY 1 HAVING sum(units) <> 0 ORDER BY 1"""),
    )
    assert "time of day" in refusal(ask, weir, "metrics=sold&day=gte.2024-03-01T12:00", "shares")
    for query, words in [
        ("by=month(placed)", '"placed.month"'),
        ("by=placed_week", '"placed.week"'),
        ("by=placed.day&time_zone=%2B05:30", "is an offset"),
        ("by=placed.day&time_zone=UTC-3", "is an offset"),
    ]:
        assert words in refusal(ask, weir, query)
    for text, words in [
        ("DROP VIEW sales", "SEMANTIC VIEW"),
        ("CREATE MATERIALIZED VIEW v AS SELECT revenue FROM sales", "is a semantic view"),
        (
            "CREATE SEMANTIC VIEW v FROM orders METRICS (n AS count(*)) WITH (time_zone = '+02')",
            "is an offset",
        ),
        (
            "CREATE SEMANTIC VIEW v FROM orders METRICS (n AS count(*)) "
            "WITH (active_hours = '09:00-17:00 UTC+2')",
            "is an offset",
        ),
    ]:
        assert words in refusal(weir.sql, text + ";")
    assert weir.sql("DESCRIBE sales;")[0]["semanticView"]["name"] == "sales"
