"""Tables that Weir owns. PostgreSQL runs the same statements, and must end with the same rows."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import psycopg
import pytest
from harness import Cache, assert_view_equals, refusal
from ksql_tools import rows, shared_server
from weir_server import WeirError, wait_until

USERS = """
CREATE TABLE user (
    username text,
    password text,
    email text,
    company text,
    PRIMARY KEY (username)
);

CREATE MATERIALIZED VIEW user_by_email AS
SELECT * FROM user
WHERE email IS NOT NULL
PRIMARY KEY (email, username);

CREATE MATERIALIZED VIEW user_by_company AS
SELECT company, username, email FROM user
WHERE company IS NOT NULL AND email IS NOT NULL
PRIMARY KEY (company, username);
"""


@pytest.fixture(scope="module")
def server(request):
    with shared_server(request) as started:
        yield started


class Twins(Cache):
    """A Weir and a database that are given the same statements, with no connector between them."""

    def both(self, statement):
        """Returns whether they ran it. They must agree on that, and on how many rows it changed."""
        try:
            expected = self.database.execute(statement).rowcount
        except psycopg.Error as error:
            with pytest.raises(WeirError) as caught:
                self.weir.sql(statement)
                pytest.fail(f"{statement}\nPostgreSQL says: {error}")
            assert caught.value.status == 400
            return False
        try:
            (entity,) = self.weir.sql(statement)
        except WeirError as error:
            pytest.fail(f"{statement}\nWeir says: {error}")
        assert expected < 0 or entity["rows"] == expected, statement
        return True

    def create_table(self, name, columns):
        assert self.both(f"CREATE TABLE {name} ({columns})")
        self.queries[name] = f"SELECT * FROM {name}"


def names(found):
    return [row["username"] for row in found]


def test_a_table_is_read_by_other_keys(server):
    server.sql(USERS)
    server.sql(
        """INSERT INTO user (username, password, email, company) VALUES ('ann', 'a', 'a@x', 'x');
        INSERT INTO user VALUES ('bob', 'b', 'b@x', 'x'), ('cy', 'c', NULL, 'x');
        INSERT INTO user (username, email) VALUES ('di', 'a@x');"""
    )
    ann = {"username": "ann", "password": "a", "email": "a@x", "company": "x"}
    assert server.lookup("user", "ann").json() == ann
    assert server.lookup("user_by_email", "a@x", "ann", consistency="strong").json() == ann
    assert names(server.rows("user_by_email", email="eq.a@x")) == ["ann", "di"]
    assert names(server.rows("user_by_company", company="eq.x")) == ["ann", "bob"]
    assert rows(server, "SELECT username FROM user_by_company WHERE company = 'x';") == [
        ["ann"],
        ["bob"],
    ]
    assert rows(server, "SELECT email FROM user WHERE username = 'bob';") == [["b@x"]]

    server.sql("UPDATE user SET email = 'c@y', company = 'y' WHERE username IN ('ann', 'cy');")
    (deleted,) = server.sql("DELETE FROM user WHERE username = 'bob';")
    assert server.lookup("user_by_email", "b@x", "bob", after=deleted["position"]).status == 404
    assert names(server.rows("user_by_email")) == ["di", "ann", "cy"]
    assert server.rows("user_by_company", company="eq.x") == []

    server.sql("ALTER TABLE user ADD phone text; UPDATE user SET phone = '1' WHERE company = 'y';")
    assert [row["phone"] for row in server.rows("user_by_email")] == [None, "1", "1"]
    assert list(server.rows("user_by_company")[0]) == ["company", "username", "email"]
    assert "user" in [table["name"] for table in server.sql("SHOW TABLES;")[0]["tables"]]
    assert "user" not in [view["name"] for view in server.sql("SHOW VIEWS;")[0]["views"]]

    assert '"user_by_company", "user_by_email"' in refusal(server.sql, "DROP TABLE user;")
    server.sql("DROP TABLE user CASCADE;")
    assert not [name for name in server.views() if name.startswith("user")]
    server.sql(USERS)
    assert server.rows("user") == server.rows("user_by_email") == []


KINDS = """id int PRIMARY KEY, small smallint, exact numeric(6,2) DEFAULT 1 + 0.5, rough float8,
    short varchar(3), padded char(3), words text NOT NULL DEFAULT 'it''s', flag boolean, day date,
    moment timestamptz, span interval, tag uuid, document jsonb, raw bytea, list int[]"""
STATEMENTS = r"""
    INSERT INTO kinds (id) VALUES (1)
    INSERT INTO kinds VALUES (2, 3.5, 1.005, 1e300, 'ab    ', 'a', E'é\n', 'yes', '2024-02-29')
    INSERT INTO kinds (id, exact, words) VALUES (3, DEFAULT, DEFAULT), ('4', '2', 5),
        (5, NULL, true)
    INSERT INTO kinds (id, moment, span) VALUES (6, '2024-01-01 12:00+02', '1 day 2 hours')
    INSERT INTO kinds (id, tag) VALUES (7, 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11')
    INSERT INTO kinds (id, document, raw, list) VALUES (8, '{"b":1, "a":[1.50]}', '\x00ff', '{1,2}')
    INSERT INTO kinds (id, list, day) VALUES (4 + 5, ARRAY[1.5, NULL], timestamp '2024-01-01 23:00')
    INSERT INTO kinds (id, words) VALUES (-2147483648, $$a;'b$$)
    INSERT INTO kinds (id, list) VALUES (10, ARRAY['1'])
    INSERT INTO kinds (id) VALUES (10), (1)
    INSERT INTO kinds (id) VALUES (10), (10)
    INSERT INTO kinds (id) VALUES (NULL)
    INSERT INTO kinds DEFAULT VALUES
    INSERT INTO kinds (id, words) VALUES (10, NULL)
    INSERT INTO kinds (id, short) VALUES (10, 'abcd')
    INSERT INTO kinds (id, padded) VALUES (10, 1234)
    INSERT INTO kinds (id, small) VALUES (10, 32768)
    INSERT INTO kinds (id, exact) VALUES (10, 10000)
    INSERT INTO kinds (id, flag) VALUES (10, 1)
    INSERT INTO kinds (id, small) VALUES (10, '1'::text)
    INSERT INTO kinds (id, day) VALUES (10, '2023-02-29')
    INSERT INTO kinds (id, document) VALUES (10, '{')
    INSERT INTO kinds (id, small) VALUES (10, id)
    INSERT INTO kinds (id, id) VALUES (10, 11)
    INSERT INTO kinds (id, small) VALUES (10)
    INSERT INTO kinds (id) VALUES (10), (11, 1)
    INSERT INTO kinds (id) VALUES (1), (10), (10) ON CONFLICT DO NOTHING
    INSERT INTO kinds (id) VALUES (1), (1) ON CONFLICT (id) DO UPDATE SET small = 1
    INSERT INTO kinds (id) VALUES (1) ON CONFLICT (small) DO NOTHING
    INSERT INTO kinds AS k (id, small) VALUES (2, 5), (11, 6) ON CONFLICT (id) DO UPDATE SET
        small = k.small + excluded.small
    INSERT INTO kinds (id) VALUES (1), (2) ON CONFLICT (id) DO UPDATE SET exact = DEFAULT,
        words = excluded.words || kinds.words WHERE kinds.flag
    INSERT INTO kinds (id) VALUES (11), (11) ON CONFLICT (id) DO UPDATE SET id = 12
    UPDATE kinds SET small = id, rough = small, short = upper(short) WHERE id > 0
    UPDATE kinds k SET words = CASE WHEN k.flag THEN 'y' ELSE padded END || '.' WHERE k.id = 2
    UPDATE kinds SET document = document || '{"c":2}', list = list || 3 WHERE document ? 'a'
    UPDATE kinds SET small = 100 / (id - 7)
    UPDATE kinds SET short = words
    UPDATE kinds SET words = NULL WHERE id = 9
    UPDATE kinds SET words = NULL WHERE id = 99
    UPDATE kinds SET id = 2 WHERE id = 1
    UPDATE kinds SET id = 50 WHERE id < 3
    UPDATE kinds SET id = id + 100 WHERE id BETWEEN 3 AND 4
    UPDATE kinds SET small = 1, small = 2
    UPDATE kinds SET small = sum(id)
    UPDATE kinds SET small = 0 WHERE id
    UPDATE kinds SET small = 0 WHERE id = 1.5 OR NULL
    UPDATE kinds SET flag = true WHERE id < 5.4 AND 1.5 < id
    UPDATE kinds SET flag = false WHERE id >= 6.5 AND id < 5000000000
    UPDATE kinds SET flag = moment < now() AND day IS DISTINCT FROM current_date WHERE id = '6'
    DELETE FROM kinds WHERE id = NULL
    DELETE FROM kinds WHERE id > 7 AND id < 3
    DELETE FROM kinds WHERE id = 5 AND id = 6
    DELETE FROM kinds WHERE id = 'five'
    DELETE FROM kinds WHERE id IN (5, 5, NULL, 9.0, 8.5)
    DELETE FROM kinds WHERE id = small AND id NOT IN (1, 2, 6, 7, 8)
    DELETE FROM kinds WHERE id BETWEEN SYMMETRIC 104 AND 50 + 53
    ALTER TABLE kinds ADD COLUMN extra int NOT NULL
    ALTER TABLE kinds ADD COLUMN extra int NOT NULL DEFAULT 7, DROP COLUMN rough
    ALTER TABLE kinds ADD extra text
    ALTER TABLE kinds ADD IF NOT EXISTS extra text, DROP IF EXISTS nothing
    ALTER TABLE kinds ALTER extra SET DEFAULT 8, ALTER COLUMN exact DROP DEFAULT
    INSERT INTO kinds (id) VALUES (20)
    ALTER TABLE kinds RENAME COLUMN id TO number
    ALTER TABLE kinds RENAME small TO words
    ALTER TABLE kinds DROP extra, ADD extra int
    UPDATE kinds SET extra = number WHERE number = 2
    ALTER TABLE IF EXISTS absent ADD extra int
    DELETE FROM kinds
    INSERT INTO kinds (number) VALUES (1)
    TRUNCATE TABLE kinds
    ALTER TABLE kinds ADD COLUMN required int NOT NULL
    INSERT INTO kinds (number, required) VALUES (1, 2)"""


def test_statements_mean_what_they_do_in_postgresql(server, database):
    twins = Twins(server, database)
    twins.create_table("kinds", KINDS)
    outcomes = set()
    for statement in STATEMENTS.replace("\n        ", " ").strip().splitlines():
        outcomes.add(twins.both(statement.strip()))
        twins.check()
    assert outcomes == {True, False}


def random_edit(generator):
    """It moves no row onto a key that another leaves, where PostgreSQL depends on their order."""
    choose = generator.choice

    def shelf():
        return choose(["'a'", "'ab'", "'b'", "''", "'é'"])

    def place():
        return generator.randint(-3, 6)

    def amount():
        return choose(["NULL", "DEFAULT", "0", "1.255", "-7", "99.5"])

    def condition():
        order = choose(["<", "<=", ">", ">=", "=", "<>"])
        on_shelf = [f"shelf = {shelf()}", f"shelf IN ({shelf()}, {shelf()})", f"shelf {order} 'ab'"]
        on_place = [
            f"place {order} {place() + choose([0, 0, 0.5])}",
            f"{place()} - 1 {order} place",
            f"place BETWEEN {place()} AND {place()}",
            f"place IN ({place()}, {place()})",
            f"amount {order} 1",
        ]
        return choose(on_shelf) + choose([" AND "] * 5 + [" OR "]) + choose(on_place)

    values = ", ".join(f"({shelf()}, {place()}, {amount()})" for _ in range(choose([1, 2, 6])))
    insert = f"INSERT INTO stock VALUES {values}"
    return choose(
        [
            insert,
            f"{insert} ON CONFLICT DO NOTHING",
            f"{insert} ON CONFLICT DO NOTHING",
            f"{insert} ON CONFLICT (shelf, place) DO UPDATE SET "
            "amount = stock.amount + excluded.amount",
            f"UPDATE stock SET amount = {choose([amount(), 'amount * 3'])} WHERE {condition()}",
            f"UPDATE stock SET shelf = 'b' WHERE shelf <> 'b' AND ({condition()})",
            f"DELETE FROM stock WHERE {condition()}",
        ]
        if generator.random() > 0.01
        else ["TRUNCATE stock"]
    )


@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(30 if os.environ.get("SOAK") else 1))
def test_random_edits_equal_postgresql(weir, database, seed):
    generator = random.Random(seed)
    twins = Twins(weir, database)
    columns = "shelf text{}, place int, amount numeric(5,2) DEFAULT 2, PRIMARY KEY (shelf, place)"
    weir.sql(f"CREATE TABLE stock ({columns.format('')})")
    database.execute(f"""CREATE TABLE stock ({columns.format(' COLLATE "C"')})""")
    twins.queries["stock"] = "SELECT * FROM stock"
    twins.create_view("by_amount", "SELECT * FROM stock", key="amount, place, shelf")
    twins.create_view("shelves", "SELECT shelf, count(*), sum(amount) FROM stock GROUP BY shelf")
    for number in range(200):
        twins.both(random_edit(generator))
        if number == 100:
            weir.restart(kill=True)
        if number % 20 == 19:
            twins.check()


REFUSALS = [
    ("CREATE TABLE ^bad (id int)", "no primary key"),
    ("CREATE TABLE bad (id ^serial PRIMARY KEY)", "Use bigint"),
    ("CREATE TABLE bad (id int PRIMARY KEY, ^id text)", "already exists"),
    ("CREATE TABLE bad (id int, PRIMARY KEY (^di))", "does not exist"),
    ("CREATE TABLE bad (^id json PRIMARY KEY)", "json"),
    ("CREATE TABLE bad (id int PRIMARY KEY, tags ^varchar(3)[])", "text[]"),
    ("CREATE TABLE bad (id int PRIMARY KEY, code text ^UNIQUE)", "only constraints"),
    ("CREATE TABLE bad (^id uuid PRIMARY KEY DEFAULT gen_random_uuid())", "gen_random_uuid"),
    ("CREATE TABLE ^notes (id int PRIMARY KEY)", "already exists"),
    ("CREATE OR REPLACE TABLE ^notes (id int PRIMARY KEY)", "ALTER TABLE"),
    ("CREATE TABLE ^lengths (id int PRIMARY KEY)", "is named"),
    ("CREATE OR REPLACE MATERIALIZED VIEW ^notes AS SELECT 1", "a table is named"),
    ("DROP MATERIALIZED VIEW ^notes", "DROP TABLE"),
    ("INSERT INTO notes (id, ^bdoy) VALUES (2, '')", 'Did you mean "body"'),
    ("INSERT INTO notes VALUES (2, '') ^RETURNING id", "RETURNING"),
    ("INSERT INTO notes ^SELECT * FROM notes", "VALUES"),
    (
        "INSERT INTO notes VALUES (1) ON CONFLICT (id) DO UPDATE SET body = to_json(^notes)",
        "whole row",
    ),
    ("CREATE MATERIALIZED VIEW bad AS SELECT * FROM ^ntoes", 'Did you mean "notes"'),
    ("UPDATE ^lengths SET size = 1", "owns no table"),
    ("UPDATE ^public.notes SET body = ''", "its name alone"),
    ("UPDATE notes SET body = ^(SELECT max(body) FROM notes)", "subqueries"),
    ("DELETE FROM notes ^USING lengths", "only the table"),
    ("ALTER TABLE notes DROP ^id", "primary key"),
    ("ALTER TABLE notes ALTER body ^TYPE int", "adds, drops or renames"),
    ("ALTER TABLE ^notes DROP body", '"lengths", "longest"'),
    ("ALTER TABLE ^notes RENAME body TO words", "CASCADE"),
]


def test_refusals_change_nothing(server):
    server.sql(
        """CREATE TABLE notes (id int PRIMARY KEY, body text);
        INSERT INTO notes VALUES (1, 'one');
        CREATE MATERIALIZED VIEW ids AS SELECT id FROM notes;
        CREATE MATERIALIZED VIEW lengths AS SELECT id, length(body) AS size FROM notes;
        CREATE MATERIALIZED VIEW longest AS SELECT max(size) FROM lengths;"""
    )
    for marked, words in REFUSALS:
        message = refusal(server.sql, marked.replace("^", ""))
        assert f"line 1, column {marked.index('^') + 1}:" in message, marked
        assert words in message, marked
    assert "bad" not in server.views()
    assert server.rows("notes") == [{"id": 1, "body": "one"}]
    assert server.rows("longest") == [{"max": 3}]

    (altered,) = server.sql("ALTER TABLE notes DROP body CASCADE;")
    assert '"lengths", "longest"' in altered["warnings"][0]["message"]
    assert server.rows("ids") == server.rows("notes") == [{"id": 1}]
    assert not {"lengths", "longest"} & set(server.views())


@pytest.mark.thorough
def test_a_view_joins_an_owned_table_with_a_captured_one(cache, weir, database):
    query = """SELECT o.id, o.amount * r.rate AS euros
        FROM orders o JOIN rates r ON r.currency = o.currency"""
    twins = Twins(weir, database)
    database.execute(
        """CREATE TABLE orders (id int PRIMARY KEY, currency text, amount int);
        INSERT INTO orders VALUES (1, 'USD', 10), (2, 'GBP', 20), (3, 'USD', 30)"""
    )
    twins.create_table("rates", "currency text PRIMARY KEY, rate numeric")
    twins.both("INSERT INTO rates VALUES ('USD', 0.9)")
    twins.create_view("converted", query)
    twins.check()
    twins.both("INSERT INTO rates VALUES ('GBP', 1.2)")
    database.execute("UPDATE orders SET currency = 'GBP' WHERE id = 1")
    twins.check()


@pytest.mark.thorough
def test_a_start_up_script_runs_each_change_once(make_weir, tmp_path):
    script = tmp_path / "init.sql"
    first = """
        CREATE TABLE plans (name text PRIMARY KEY, price int);
        INSERT INTO plans VALUES ('free', 0), ('team', 10);
        UPDATE plans SET price = price + 1;
        ALTER TABLE plans ADD seats int DEFAULT 1;
        CREATE MATERIALIZED VIEW paid AS SELECT * FROM plans WHERE price > 1;
        CREATE MATERIALIZED VIEW paid_count AS SELECT count(*) FROM paid;
        CREATE INDEX ON paid (price);"""
    script.write_text(first)
    weir = make_weir(init=script)
    weir.sql("INSERT INTO plans VALUES ('large', 50, 9);")
    weir.restart(kill=True)
    assert weir.rows("paid", price="lt.20") == [{"name": "team", "price": 11, "seats": 1}]
    assert weir.log().count("created") == 3
    assert "replacing" not in weir.log()

    again = "ALTER TABLE plans DROP seats; ALTER TABLE plans ADD seats int DEFAULT 1;"
    script.write_text(first.replace("price > 1", "price > 20") + again)
    weir.restart()
    assert weir.rows("paid") == [{"name": "large", "price": 50, "seats": 1}]
    assert weir.rows("paid_count") == [{"count": 1}]

    script.write_text(
        """CREATE TABLE plans (name text PRIMARY KEY, price int, seats int DEFAULT 1);
        CREATE INDEX ON plans (seats);"""
    )
    weir.restart()
    weir.sql("ALTER TABLE plans DROP seats; ALTER TABLE plans ADD seats int DEFAULT 1;")
    weir.restart()
    assert len(weir.rows("plans", seats="eq.1")) == 3
    script.write_text("CREATE TABLE plans (name text PRIMARY KEY)")
    with pytest.raises(RuntimeError, match="with other columns"):
        weir.restart()


@pytest.mark.thorough
def test_a_table_can_follow_one_that_the_start_up_script_dropped(make_weir, tmp_path):
    script = tmp_path / "init.sql"
    script.write_text("CREATE TABLE brief (id int PRIMARY KEY); DROP TABLE brief;")
    weir = make_weir(init=script)
    weir.sql("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1);")
    assert weir.rows("later", timeout_ms=5000) == [{"id": 1}]


@pytest.mark.thorough
def test_acknowledged_statements_survive_whole(make_weir, log_settings):
    weir = make_weir(log_settings)
    weir.sql(
        """CREATE TABLE pairs (id int PRIMARY KEY, amount int);
        CREATE MATERIALIZED VIEW balance AS SELECT count(*), sum(amount) FROM pairs;"""
    )
    acknowledged = []
    killed = threading.Event()

    def write(first):
        for number in range(first, first + 100_000):
            try:
                weir.sql(f"INSERT INTO pairs VALUES ({number}, 5), ({-number}, -5);")
            except (OSError, HTTPException):
                assert killed.is_set()
                return
            acknowledged.append(number)

    for turn in range(1, 4):
        killed.clear()
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, turn * 1_000_000 + n * 100_000) for n in range(3)]
            wait_until(lambda goal=30 * turn: len(acknowledged) > goal, "some writes")
            weir.sql(f"ALTER TABLE pairs ADD extra_{turn} int DEFAULT {turn};")
            killed.set()
            weir.kill()
        for writer in writers:
            writer.result()
        if log_settings and turn == 2:
            weir.settings["data.dir"] += "-new"  # The changelog alone has the rows.
        weir.start()
        stored = weir.rows("pairs")
        assert {row["id"] for row in stored} >= set(acknowledged)
        assert {row[f"extra_{turn}"] for row in stored} == {turn}
        assert weir.rows("balance") == [{"count": len(stored), "sum": 0}]
        assert weir.sql("UPDATE pairs SET amount = -amount;")[0]["rows"] == len(stored)
    weir.sql("TRUNCATE pairs; INSERT INTO pairs VALUES (1, 1);")
    weir.restart(kill=True)
    assert weir.sql("UPDATE pairs SET amount = 2;")[0]["rows"] == 1
    assert weir.rows("balance") == [{"count": 1, "sum": 2}]


@pytest.mark.thorough
def test_a_large_statement_is_whole_or_refused(make_weir, log_settings, database):
    weir = make_weir(log_settings)
    twins = Twins(weir, database)
    twins.create_table("wide", "id int PRIMARY KEY, body text")
    query = "SELECT count(*), sum(length(body)) FROM wide"
    twins.create_view("sizes", query)
    twins.both("INSERT INTO wide VALUES " + ", ".join(f"({n}, 'x')" for n in range(20_000)))
    assert not twins.both("UPDATE wide SET body = repeat('y', 200 + 1 / (19999 - id))")
    assert_view_equals(weir, database, "sizes", query)
    assert "at most 64 MB" in refusal(weir.sql, "UPDATE wide SET body = repeat('y', 4000);")
    twins.both("UPDATE wide SET body = repeat('z', 500), id = id + 20000")
    twins.both(f"DELETE FROM wide WHERE id IN ({', '.join(map(str, range(20_000, 23_000)))})")
    weir.restart(kill=True)
    twins.check()
