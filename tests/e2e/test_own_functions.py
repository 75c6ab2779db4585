"""Functions from CREATE FUNCTION and from plugins."""

import pytest
from harness import Cache, assert_view_equals, refusal

TABLES = """
CREATE TABLE games (id int PRIMARY KEY, email text, score int, minutes int, won boolean);
INSERT INTO games SELECT n, chr(232 + n % 3) || 'da@example.com', nullif(n * 7 % 11, 3), n % 4,
    n % 5 > 0 FROM generate_series(1, 40) n
"""
FUNCTIONS = [
    "with_tax(amount numeric, rate numeric DEFAULT 0.2) RETURNS numeric"
    " LANGUAGE sql RETURN amount * (1 + rate)",
    "kind(integer) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT 'whole ' || $1; $$",
    "kind(double precision) RETURNS text AS 'SELECT ''real''' LANGUAGE SQL",
    "kind(text) RETURNS varchar(2) LANGUAGE sql RETURN 'text'",
    "public.or_zero(n int) RETURNS int LANGUAGE sql STRICT RETURN coalesce(n, 0)",
    "halved(score bigint) RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT halved.score / 2.0; END",
    "round(x float8, digits int) RETURNS numeric LANGUAGE sql RETURN round(x::numeric, digits)",
    "taxed(int[]) RETURNS numeric LANGUAGE sql RETURN with_tax($1[1]) + with_tax($1[2], 1)",
    """best(email text) RETURNS int LANGUAGE sql STABLE
       AS $f$ SELECT id FROM games WHERE email = $1 ORDER BY score DESC NULLS LAST, id $f$""",
]
CALLS = """
SELECT id, with_tax(score), with_tax(rate => 0.5, amount => id) AS named, kind(id) AS a,
    kind(id * 1.5) AS b, kind('x') AS c, or_zero(score), public.halved(id),
    round(id / 7::float8, 2), round(id / 7.0, 1) AS built_in,
    taxed(ARRAY[id, minutes]), best(email)
FROM games"""


@pytest.fixture
def games(cache):
    cache.database.execute(TABLES)
    for function in FUNCTIONS:
        cache.database.execute(f"CREATE FUNCTION {function}")
        cache.weir.sql(f"CREATE FUNCTION {function};")
    return cache


def own_functions(weir):
    listed = weir.sql("SHOW FUNCTIONS;")[0]["functions"]
    return sorted(function["name"] for function in listed if function["category"] == "SQL")


def test_functions_in_sql_equal_the_database_and_outlast_a_restart(games):
    games.create_view("calls", CALLS)
    games.create_view("totals", "SELECT kind(minutes), halved(sum(score)) FROM games GROUP BY 1")
    games.check()
    games.weir.stop()
    games.database.execute("UPDATE games SET score = score + 20 WHERE id % 7 = 0")
    games.weir.start()
    games.create_view("later", "SELECT id, or_zero(minutes) FROM games")
    games.check()

    run = games.weir.sql
    assert 'View "calls"' in refusal(run, "DROP FUNCTION with_tax;")
    assert 'View "calls"' in refusal(
        run, "CREATE OR REPLACE FUNCTION best(text) RETURNS int RETURN 1;"
    )
    assert "not unique" in refusal(run, "DROP FUNCTION kind;")
    run(
        "DROP FUNCTION kind(int4) CASCADE; DROP FUNCTION IF EXISTS kind(date); DROP FUNCTION taxed;"
    )
    run("CREATE OR REPLACE FUNCTION best(text) RETURNS int RETURN 1;")
    assert list(games.weir.views()) == ["later"]
    assert own_functions(games.weir) == [
        "best(text)",
        "halved(bigint)",
        "kind(double precision)",
        "kind(text)",
        "or_zero(integer)",
        "round(double precision, integer)",
        "with_tax(numeric, numeric)",
    ]

    for definition, cause in {
        "kind(text) RETURNS int RETURN 1": "already exists",
        "f(n int) RETURNS int RETURN f(n - 1)": "calls itself",
        "f(n int) RETURNS int RETURN m": '"m" does not exist',
        "f(n int) RETURNS int RETURN $2": "$2",
        "f(n int) RETURNS date RETURN n": "return type mismatch",
        "f() RETURNS float8 RETURN random()": "volatile",
        "f() RETURNS int LANGUAGE plpgsql AS $$ BEGIN END $$": "language other than SQL",
        "f() RETURNS int AS $$ SELECT 1; SELECT 2 $$": "one SELECT",
        "f() RETURNS SETOF int RETURN 1": "returns rows",
        "f(n int, n int) RETURNS int RETURN 1": "more than once",
        "lower(text) RETURNS text RETURN $1": "built in",
    }.items():
        assert cause in refusal(run, f"CREATE FUNCTION {definition};"), definition
    assert "does not exist" in refusal(games.create_view, "v", "SELECT halved(email) FROM games")


def test_functions_that_multiply_are_refused_quickly(weir):
    weir.sql("CREATE FUNCTION f0(n int) RETURNS int RETURN n + n;")
    script = "".join(
        f"CREATE FUNCTION f{i + 1}(n int) RETURNS int RETURN f{i}(f{i}(n));" for i in range(40)
    )
    assert "too large" in refusal(weir.sql, script)


PLUGIN_CALLS = """
SELECT mask_email(email) AS player, weighted_avg(score, minutes) AS mean,
    longest_streak(won ORDER BY id) AS streak
FROM games GROUP BY email"""
SAME_IN_SQL = """
SELECT regexp_replace(email, '(?<=.).*@', '***@') AS player,
    sum(score * minutes)::float8 / sum(minutes) FILTER (WHERE score IS NOT NULL) AS mean,
    (SELECT max(length(run))
     FROM string_to_table(string_agg(won::int::text, '' ORDER BY id), '0') run) AS streak
FROM games GROUP BY email"""


def test_a_plugins_functions_follow_changes_and_are_missed(make_weir, plugin_path, database):
    cache = Cache(make_weir({"plugin.path": str(plugin_path)}), database)
    weir = cache.weir
    database.execute(TABLES)
    cache.create_connector()
    cache.create_view("players", PLUGIN_CALLS)
    assert_view_equals(weir, database, "players", SAME_IN_SQL)
    assert "(integer, integer)" in refusal(
        cache.create_view, "v", "SELECT weighted_avg(id) FROM games"
    )

    database.execute("UPDATE games SET email = 'nobody' WHERE id = 1")
    assert "no address" in refusal(weir.rows, "players")
    database.execute("DELETE FROM games WHERE id % 5 = 0 OR id = 1")
    assert_view_equals(weir, database, "players", SAME_IN_SQL)

    weir.stop()
    del weir.settings["plugin.path"]
    weir.start()
    assert "no plugin in plugin.path" in refusal(weir.rows, "players")
    database.execute("UPDATE games SET score = 1, won = false WHERE id % 6 = 0")
    weir.stop()
    weir.settings["plugin.path"] = str(plugin_path)
    weir.start()
    assert_view_equals(weir, database, "players", SAME_IN_SQL)
