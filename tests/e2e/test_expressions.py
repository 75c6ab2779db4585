"""Expressions and aggregates give PostgreSQL's values, and fail on the rows that it fails on."""

import expression_cases
import function_cases
import pytest
from expression_cases import ROW_COUNT, create_table
from harness import exact, refusal

EXPRESSIONS = expression_cases.EXPRESSIONS | function_cases.EXPRESSIONS
AGGREGATES = expression_cases.AGGREGATES + function_cases.AGGREGATES

# The rows on which an expression raises an error, each with the message.
FAILURES = """
CREATE FUNCTION failures(expression text) RETURNS TABLE (row_id integer, message text)
LANGUAGE plpgsql AS $$
BEGIN
    FOR row_id IN SELECT id FROM cases ORDER BY id LOOP
        BEGIN
            EXECUTE 'SELECT ' || expression || ' FROM cases WHERE id = $1' USING row_id;
        EXCEPTION WHEN data_exception OR feature_not_supported OR undefined_object THEN
            message := SQLERRM;
            RETURN NEXT;
        END;
    END LOOP;
END $$
"""


@pytest.fixture
def cases(cache):
    cache.database.execute(create_table(function_cases.COLUMNS))
    cache.database.execute(FAILURES)
    return cache


def select_list(expressions):
    return ", ".join(f"{expression} AS x{i}" for i, expression in enumerate(expressions))


def assert_columns_equal(cache, view, expressions):
    """As Cache.check, but it names the expressions that differ."""
    found = {row["id"]: row for row in cache.weir.rows(view)}
    expected = {row["id"]: row for row in cache.database.answer(cache.queries[view])}
    assert found.keys() == expected.keys()
    differences = {
        expression: f"row {key}: {found[key][f'x{i}']!r} is not {row[f'x{i}']!r}"
        for key, row in expected.items()
        for i, expression in enumerate(expressions)
        if exact(found[key][f"x{i}"]) != exact(row[f"x{i}"])
    }
    assert not differences


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_expressions_equal_the_database(cases, family):
    guarded = []
    examples = {}
    for expression in EXPRESSIONS[family]:
        failures = cases.database.query("SELECT * FROM failures(%s)", [expression])
        assert len(failures) < ROW_COUNT
        for row, message in failures:
            examples.setdefault(message.split('"')[0], (expression, row, message))
        rows = ", ".join(str(row) for row, _ in failures)
        guarded.append(
            f"CASE WHEN id NOT IN ({rows}) THEN {expression} END" if rows else expression
        )

    cases.create_view("results", f"SELECT id, {select_list(guarded)} FROM cases")
    assert_columns_equal(cases, "results", EXPRESSIONS[family])

    for i, (expression, row, message) in enumerate(examples.values()):
        cases.create_view(
            f"failing_{i}", f"SELECT id, {expression} AS x FROM cases WHERE id = {row}"
        )
        assert message in refusal(cases.weir.rows, f"failing_{i}"), expression


def test_aggregates_equal_the_database_as_rows_come_and_go(cases):
    query = f"SELECT id % 7 AS id, {select_list(AGGREGATES)} FROM cases GROUP BY 1"
    cases.create_view("totals", query)
    assert_columns_equal(cases, "totals", AGGREGATES)
    for change in [
        "DELETE FROM cases WHERE n IN ('NaN', 'Infinity') OR m = 'NaN'",
        "UPDATE cases SET id = id + 100 WHERE id % 3 = 0",
        "UPDATE cases SET n = round(n, 1), iv = -iv WHERE id % 2 = 0",
        "DELETE FROM cases WHERE id % 11 > 1",
    ]:
        cases.database.execute(change)
        assert_columns_equal(cases, "totals", AGGREGATES)


def test_functions_that_give_rows_equal_the_database(cases):
    for i, call in enumerate(function_cases.SETS):
        failures = cases.database.query(
            "SELECT row_id FROM failures(%s)", [f"(SELECT count(*) FROM {call})"]
        )
        rows = [-1, *(row for (row,) in failures)]
        assert len(rows) < ROW_COUNT
        cases.create_view(
            f"rows_{i}",
            f"SELECT id, f.* FROM (SELECT * FROM cases WHERE id <> ALL (ARRAY{rows}) OFFSET 0) c,"
            f" {call} f",
        )
    cases.check()
    cases.create_view("long", "SELECT g FROM cases, generate_series(id, 2000000) g WHERE id = 1")
    assert "more than 1000000 rows" in refusal(cases.weir.rows, "long")


def test_very_deep_json_is_carried_and_not_walked(cache):
    cache.database.execute("""
        CREATE TABLE deep (id int PRIMARY KEY, doc jsonb);
        INSERT INTO deep SELECT n, (repeat('[', 9000) || repeat(']', 9000))::jsonb
        FROM generate_series(1, 2) n""")
    cache.create_view("kinds", "SELECT count(DISTINCT doc), min(jsonb_typeof(doc -> 0)) FROM deep")
    cache.check()
    for i, call in enumerate(["doc @> doc", "jsonb_pretty(doc)", "jsonb_strip_nulls(doc)"]):
        cache.create_view(f"v{i}", f"SELECT id, {call} AS x FROM deep")
        assert "200 levels" in refusal(cache.weir.rows, f"v{i}")


def test_what_cannot_be_kept_exact_is_refused(cases):
    for expression, cause in {
        "d = 'today'": "depends on the clock",
        "random()": "is volatile",
        "d = '01/02/2024'": "year first",
        "j = '{}'": "cannot compare values of type json",
        "t::money": 'type "money" does not exist',
        "ip = '::1/200'": "invalid input syntax for type inet",
        "doc @? 'strict $.a'": "cannot read the JSON path",
        f"doc @? '{'(' * 5000}$'": "up to 200",
        "doc @? t": "must be a constant",
        "t ~ 'a(b'": "parentheses () not balanced",
        "t ~ '[[.space.]]'": "not supported",
        r"substring(t FROM '(.)\1')": "back reference",
        "e = 'glad'": "invalid input value for enum",
        "t = i4": "operator does not exist: text = integer",
        "lenght(t)": 'Did you mean "length"',
    }.items():
        message = refusal(cases.create_view, "v", f"SELECT id, {expression} AS x FROM cases")
        assert cause in message
        assert "line 1" in message.lower()
    assert not cases.weir.views()
