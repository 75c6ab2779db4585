"""Views of MariaDB's tables: types, collations and streaming. tests/peers runs these on MySQL."""

import random

import pytest
from harness import refusal
from mysql_columns import columns_for, create_statement, insert_statement, sample_rows
from mysql_tools import in_background, run

CUSTOMER_TOTALS = """
    SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
    FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name"""


def make_shop(mysql):
    mysql.execute(
        "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL)",
        "CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, amount DECIMAL(10,2))",
        "INSERT INTO customers VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy')",
        "INSERT INTO orders VALUES (1, 1, 10), (2, 1, 2.5), (3, 2, 7)",
    )


def test_a_view_follows_its_tables_across_a_restart(mysql_cache, mysql):
    make_shop(mysql)
    mysql_cache.create_view("totals", CUSTOMER_TOTALS)
    mysql_cache.create_view("named", f"SELECT id FROM {mysql.name}.orders")
    mysql_cache.weir.sql(f"CREATE MATERIALIZED VIEW v AS SELECT id FROM shop.{mysql.name}.orders;")
    mysql_cache.check()
    for statement in [
        "INSERT INTO orders VALUES (4, 3, 1), (5, 3, NULL)",
        "UPDATE orders SET id = id + 10, customer_id = 2 WHERE id < 3",
        "DELETE FROM customers WHERE id = 3",
        "FLUSH BINARY LOGS",
        "TRUNCATE orders",
        "INSERT INTO orders VALUES (1, 1, 3)",
    ]:
        mysql.execute(statement)
        mysql_cache.check()

    mysql_cache.weir.kill()
    mysql.execute("FLUSH BINARY LOGS", "UPDATE customers SET name = 'Al' WHERE id = 1")
    mysql_cache.weir.start()
    mysql_cache.check()
    assert mysql_cache.loads("orders") == mysql_cache.loads("customers") == 1
    gtids = mysql.execute(f"SELECT @@{'gtid_binlog_pos' if mysql.is_mariadb else 'gtid_executed'}")
    position = mysql_cache.weir.lookup("totals", 1).headers["Weir-Position"]
    assert position.rpartition("@")[0] == gtids[0][0].replace("\n", "")


def test_every_type_is_the_same_when_loaded_and_when_streamed(mysql_cache, mysql):
    columns = columns_for(mysql)
    mysql.execute(create_statement("t", columns), insert_statement("t", columns, 0))
    # With no key, a row is found by all of its values, so the two forms must be identical.
    mysql.execute("CREATE TABLE bag SELECT * FROM t")
    mysql_cache.create_view("every", "SELECT * FROM t")
    mysql_cache.create_view("left_over", "SELECT count(*) AS n FROM bag")
    mysql_cache.weir.rows("every")
    mysql_cache.check("left_over")
    mysql.execute(insert_statement("t", columns, 100), "DELETE FROM bag")

    found = mysql_cache.weir.rows("every")
    for row, samples in zip(found, sample_rows(columns) * 2, strict=True):
        for kind, value, (_, shown) in zip(columns, list(row.values())[1:], samples, strict=True):
            assert (kind, row["id"], value) == (kind, row["id"], shown)
    mysql_cache.check("left_over")
    assert mysql_cache.loads("t") == mysql_cache.loads("bag") == 1


WORDS = "a|A|a |á|Ä|ä|b|ß|s|ss|Å|ü|y|é|E|é |Straße|STRASSE|x_y|"


@pytest.mark.parametrize(
    "collation", ["", "latin1_swedish_ci", "utf8mb4_bin", "utf8mb4_unicode_ci"]
)
def test_text_is_equal_where_the_database_says_so(mysql_cache, mysql, collation):
    kind = f"VARCHAR(20) {collation and 'COLLATE ' + collation}"
    words = ", ".join(f"({number}, '{word}')" for number, word in enumerate(WORDS.split("|")))
    mysql.execute(
        f"CREATE TABLE words (id INT PRIMARY KEY, word {kind})",
        f"CREATE TABLE names (name {kind} PRIMARY KEY, n INT)",
        f"INSERT INTO words VALUES {words}",
        "INSERT INTO names VALUES ('A', 1), ('strasse', 2), ('e', 3)",
    )
    queries = {
        "joined": "SELECT id, n FROM words JOIN names ON name = word",
        "distinct_words": "SELECT count(DISTINCT word) AS n FROM words",
        "filtered": "SELECT id FROM words WHERE word = 'a' OR word IN ('SS', 'e') OR 'Y' = word",
        "others": "SELECT id FROM words WHERE word <> 'A'",
        "matched": "SELECT id FROM words WHERE word LIKE 'str_%E' OR word LIKE 'a'",
    }
    for name, query in queries.items():
        mysql_cache.create_view(name, query)
    grouped = "SELECT word, min(id) AS first, count(*) AS n FROM words GROUP BY word"
    mysql_cache.weir.sql(f"CREATE MATERIALIZED VIEW grouped AS {grouped};")

    for statement in [
        "DO 0",
        "UPDATE names SET name = 'a' WHERE n = 1",
        "DELETE FROM words LIMIT 1",
    ]:
        mysql.execute(statement)
        mysql_cache.check()
        found = sorted((row["first"], row["n"]) for row in mysql_cache.weir.rows("grouped"))
        assert found == sorted(row[1:] for row in mysql.execute(grouped))
    ((count,),) = mysql.execute("SELECT count(*) FROM words WHERE word = 'A '")
    answer = mysql_cache.weir.lookup("grouped", "A ")
    assert (answer.json()["n"] if answer.status == 200 else 0) == count


@pytest.mark.thorough
def test_collations_that_cannot_be_followed_are_refused(mysql_cache, mysql):
    mysql.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9) COLLATE utf8mb4_czech_ci)",
        "INSERT INTO t VALUES (1, 'a', 'a'), (2, 'A', 'a')",
    )
    for query, reason in [
        ("SELECT max(a) FROM t", "cannot order text"),
        ("SELECT b FROM t GROUP BY b", "utf8mb4_czech_ci"),
        ("SELECT id FROM t WHERE a = b", "which collation"),
    ]:
        assert reason in refusal(mysql_cache.create_view, "v", query)
    mysql_cache.create_view("v", 'SELECT id FROM t WHERE a = b COLLATE "C"')
    assert mysql_cache.weir.rows("v") == [{"id": 1}]


@pytest.mark.thorough
@pytest.mark.parametrize("collation", ["utf8mb4_general_ci", "latin1_swedish_ci"])
def test_each_character_has_the_databases_equals(mysql_cache, mysql, collation):
    points = [*range(1, 0xD800), *range(0xE000, 0x10010)]
    mysql.execute(f"CREATE TABLE t (id INT PRIMARY KEY, c VARCHAR(1) COLLATE {collation})")
    with mysql.connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(each, chr(each)) for each in points])
    grouped = "SELECT c, min(id) AS first, count(*) AS n FROM t GROUP BY c"
    mysql_cache.create_view("v", grouped)
    found = {(row["first"], row["n"]) for row in mysql_cache.weir.rows("v")}
    assert found == {row[1:] for row in mysql.execute(grouped)}


@pytest.mark.thorough
def test_a_date_that_is_not_on_the_calendar_fails_the_view_until_it_goes(mysql_cache, mysql):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, born DATE)")
    mysql_cache.mirror("t")
    mysql.execute("INSERT INTO t VALUES (1, '2023-00-15')")
    message = mysql_cache.failure("all_t")
    assert '"born"' in message and "2023-00-15" in message
    mysql.execute("UPDATE t SET born = '2023-01-15'")
    mysql_cache.await_recovery("all_t")


@pytest.mark.thorough
@pytest.mark.randomised
def test_loads_and_kills_under_writes_never_show_half_a_transfer(mysql_cache, mysql):
    chance = random.Random(4)
    accounts = ", ".join(f"({number}, 100)" for number in range(20_000))
    mysql.execute(
        "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)",
        "CREATE TABLE fees (id INT AUTO_INCREMENT PRIMARY KEY, amount INT)",
        f"INSERT INTO accounts VALUES {accounts}",
        "INSERT INTO fees VALUES (NULL, 0)",
    )

    def transfer(connection):
        payer, payee = sorted(chance.sample(range(20_000), 2))
        run(
            connection,
            "BEGIN",
            f"UPDATE accounts SET balance = balance - 3 WHERE id = {payer}",
            f"UPDATE accounts SET balance = balance + 3 WHERE id = {payee}",
            "INSERT INTO fees VALUES (NULL, 1)",
            chance.choice(["COMMIT"] * 9 + ["ROLLBACK"]),
        )

    with in_background(mysql, transfer), in_background(mysql, transfer):
        mysql_cache.create_view("total", "SELECT sum(balance) AS total FROM accounts")
        mysql_cache.create_view("paid", "SELECT count(*) AS n FROM fees")
        for turn in range(6):
            for _ in range(20):
                ((before,),) = mysql.execute("SELECT count(*) FROM fees")
                assert mysql_cache.weir.rows("paid")[0]["n"] >= before
                assert mysql_cache.weir.rows("total") == [{"total": 2_000_000}]
            mysql.execute(f"ALTER TABLE accounts ADD c{turn} INT DEFAULT {turn}")
            if turn % 2:
                mysql_cache.weir.restart(kill=True)
    mysql_cache.mirror("accounts", "fees")


def test_a_read_after_a_gtid_reflects_it(mysql_cache, mysql):
    weir = mysql_cache.weir
    mysql.execute("CREATE TABLE counter (id int PRIMARY KEY, n int)", "INSERT counter SELECT 1, 0")
    mysql_cache.mirror("counter")
    variable = "@@last_gtid" if mysql.is_mariadb else "@@gtid_executed"
    for count in range(1, 10):
        ((gtid,),) = mysql.execute("UPDATE counter SET n = n + 1", f"SELECT {variable}")
        response = weir.lookup("all_counter", 1, after=gtid.upper())
        assert response.json()["n"] == count
    reached = response.headers["Weir-Position"]
    for place in (reached, gtid, reached.partition("@")[2]):
        assert weir.lookup("all_counter", 1, after=place, timeout_ms=0).status == 200
    for place in (gtid + "000", reached.partition("@")[2] + "000"):
        assert weir.lookup("all_counter", 1, after=place, timeout_ms=50).status == 503
