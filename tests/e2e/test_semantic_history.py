"""Semantic views that start from a warehouse: with a stream's later events, or cached alone."""

import json
from datetime import datetime, timedelta

import pytest
from harness import PASSWORD, ROLE, refusal
from kafka_server import unique
from polled_sources import on
from semantic_tools import SHOP, Clock, ask, get, queries, same
from weir_server import wait_until

MEMBERS = """DIMENSIONS (shop, paid) METRICS (payments AS count(*), total AS sum(amount),
    mean AS avg(amount), most AS max(amount), spread AS most - min(amount))"""
METRICS = "payments,total,mean,most,spread"
COLUMNS = """count(*) AS payments, sum(amount) AS total, avg(amount) AS mean, max(amount) AS most,
    max(amount) - min(amount) AS spread"""
START = datetime(2024, 2, 27)


def login(database):
    url = f"jdbc:postgresql://127.0.0.1:{database.server.port}/{database.name}"
    return f"history_url = '{url}', history_user = '{ROLE}', history_password = '{PASSWORD}'"


def event(number):
    """Its id, shop, amount, time, partition and offset."""
    paid = START + timedelta(hours=number)
    return number, f"shop {number % 3}", number * 7 % 50, paid, number % 2, (number - 60) // 2


class Payments:
    """The warehouse has events 0 to 99, and the topic those from 60 on. `everything` has both."""

    def __init__(self, weir, database, broker):
        self.weir, self.database, self.broker = weir, database, broker
        self.topic = unique("payments")
        database.execute("""CREATE TABLE everything (id int PRIMARY KEY, shop text, amount int,
                paid timestamp, part int, place int);
            CREATE TABLE history (LIKE everything)""")
        weir.sql(f"""CREATE STREAM payments (shop STRING, amount INT, paid TIMESTAMP)
            WITH (kafka_topic = '{self.topic}', value_format = 'JSON', partitions = 2);""")
        self.insert("everything", range(60))
        self.insert("history", range(100))
        self.send(range(60, 140))

    def insert(self, table, numbers):
        for number in numbers:
            self.database.execute(
                f"INSERT INTO {table} VALUES (%s, %s, %s, %s, %s, %s)", event(number)
            )

    def send(self, numbers):
        self.insert("everything", numbers)
        for partition in (0, 1):
            values = [
                {
                    "shop": shop,
                    "amount": amount,
                    "paid": (paid - datetime(1970, 1, 1)) // timedelta(milliseconds=1),
                }
                for _, shop, amount, paid, own, _ in map(event, numbers)
                if own == partition
            ]
            if self.broker:
                lines = "".join(json.dumps(value) + "\n" for value in values)
                self.broker.kcat("-P", "-t", self.topic, "-p", str(partition), given=lines.encode())
            else:
                records = [{"value": value, "partition": partition} for value in values]
                self.weir.api.post(
                    f"/v1/topics/{self.topic}/records", {"records": records}
                ).checked()

    def check(self, view):
        for query, key, where in [
            ("by=shop", "shop,", "true"),
            ("", "", "true"),
            ("by=paid.day", "date_trunc('day', paid) AS paid,", "true"),
            (
                "by=paid.month&shop=eq.shop%201",
                "date_trunc('month', paid) AS paid,",
                "shop = 'shop 1'",
            ),
            (
                "by=paid.day&time_zone=Asia/Tokyo",
                "date_trunc('day', paid::timestamptz, 'Asia/Tokyo') AS paid,",
                "true",
            ),
        ]:
            grouping = "GROUP BY 1 ORDER BY 1" if key else ""
            expected = self.database.answer(
                f"SELECT {key} {COLUMNS} FROM everything WHERE {where} {grouping}"
            )
            same(ask(self.weir, f"metrics={METRICS}&{query}", view)["rows"], expected)


@pytest.mark.parametrize(
    "log_settings", ["embedded", pytest.param("kafka", marks=pytest.mark.thorough)], indirect=True
)
def test_history_and_an_overlapping_topic_count_each_event_once(
    request, make_weir, database, log_settings
):
    weir = make_weir(log_settings)
    payments = Payments(weir, database, request.getfixturevalue("kafka") if log_settings else None)
    (entity, _) = weir.sql(f"""
        CREATE SEMANTIC VIEW timed FROM payments {MEMBERS} WITH ({login(database)},
            history_table = 'history', cutover_column = 'paid',
            cutover_time = '2024-03-01 09:00+01');
        CREATE SEMANTIC VIEW placed FROM payments p {MEMBERS} WITH ({login(database)},
            history_query = 'SELECT * FROM history;', cutover_offsets = '0:15, 1:3',
            cutover_column = 'place', cutover_partition_column = 'part');""")
    payments.check("timed")
    # The history arrives as one row for each group.
    assert weir.views()[ask(weir, "metrics=total&by=shop", "timed")["served_by"]]["rows"] == 2 * 3

    # The warehouse goes on loading what the topic has, which later queries must leave out.
    payments.insert("history", range(100, 130))
    payments.send(range(140, 160))
    payments.check("placed")
    payments.check("timed")
    assert PASSWORD not in json.dumps([entity, weir.api.get("/v1/semantic").json()]) + weir.log()


@pytest.mark.thorough
def test_an_additive_view_restarts_without_its_warehouse_and_refuses_what_cannot_merge(
    weir, database
):
    payments = Payments(weir, database, None)
    history = f"{login(database)}, history_table = 'history'"
    cutover = "cutover_column = 'paid', cutover_time = '2024-03-01'"
    start = "CREATE SEMANTIC VIEW v FROM payments"
    for text, words in [
        (
            f"{start} METRICS (n AS count(DISTINCT shop)) WITH ({history}, {cutover})",
            'metric "n" cannot be merged',
        ),
        (f"{start} METRICS (n AS stddev(amount)) WITH ({history}, {cutover})", "cannot be merged"),
        (f"{start} {MEMBERS} WITH ({history})", "needs a cut-over"),
        (
            f"{start} {MEMBERS} WITH ({history}, cutover_time = '2024-03-01')",
            'needs "cutover_column"',
        ),
        (f"{start} {MEMBERS} WITH ({history}, cutover_offsets = '5')", "has 2 partitions"),
        (
            f"{start} {MEMBERS} WITH ({history}, cutover_offsets = '5,999')",
            "does not hold the cut-over",
        ),
        (
            f"{start} {MEMBERS} WITH ({history}, cutover_column = 'paid', cutover_time = 'x')",
            "in the cut-over",
        ),
        (f"{start} {MEMBERS} WITH ({login(database)}, {cutover})", '"payments" does not exist'),
        (f"{start}, payments p METRICS (n AS count(*)) WITH ({history}, {cutover})", "one stream"),
    ]:
        message = refusal(weir.sql, text + ";")
        assert words in message and PASSWORD not in message, text

    weir.sql(f"{start} {MEMBERS} WITH ({history}, {cutover});")
    payments.check("v")
    database.execute("ALTER TABLE history RENAME TO away")
    weir.restart(kill=True)
    payments.send(range(140, 150))
    payments.check("v")

    response = get(weir, "metrics=total&by=paid.hour", "v")
    assert response.status == 409 and "could not read the history" in response.json()["message"]
    database.execute("ALTER TABLE away RENAME TO history")
    assert len(get(weir, "metrics=total&by=paid.hour", "v").checked()["rows"]) == 150
    weir.sql("DROP SEMANTIC VIEW v; DROP STREAM payments;")


@pytest.mark.thorough
def test_a_batch_answer_is_kept_for_its_period_and_then_fetched_again(
    make_weir, database, tmp_path, embedded_only
):
    clock = Clock(tmp_path, "2024-03-30T23:30:00+01:00")
    weir = make_weir(environment=clock.environment)
    database.execute(SHOP)
    weir.sql(f"""CREATE SEMANTIC VIEW sales FROM orders o JOIN customers c ON c.id = o.customer_id
        DIMENSIONS (region)
        METRICS (buyers AS count(DISTINCT c.id), credit AS sum(credit), units AS avg(units))
        WITH ({login(database)}, refresh = '6 hours');""")
    query = "metrics=buyers,credit,units&by=region"
    oracle = """SELECT region, count(*) AS buyers, sum(credit) AS credit,
            sum(units) / sum(n) AS units
        FROM customers JOIN (SELECT customer_id AS id, sum(units) AS units, count(units) AS n
            FROM orders GROUP BY 1) o USING (id) GROUP BY 1 ORDER BY 1"""
    cached = database.answer(oracle)
    same(get(weir, query).checked()["rows"], cached)
    assert (
        "cannot be computed under these filters"
        in get(weir, "metrics=buyers&region=gt.a").json()["message"]
    )

    database.execute("DELETE FROM orders WHERE customer_id < 4")
    clock.advance(5 * 3600)
    weir.restart()
    answer = get(weir, query).checked()
    assert answer["rows"] == cached and answer["age_ms"] >= 5 * 3600 * 1000
    clock.advance(3600)
    wait_until(lambda: get(weir, query).json()["rows"] == database.answer(oracle), "a new fetch")
    assert get(weir, query).json()["age_ms"] < 60_000

    database.execute("DELETE FROM orders WHERE customer_id < 6")
    same(ask(weir, query)["rows"], database.answer(oracle))
    assert len(queries(weir)) == 1


@pytest.mark.thorough
@on("mariadb", "sqlite", "odbc")
def test_other_warehouses_cut_times_as_postgresql_does(target, make_weir, database, tmp_path):
    # PostgreSQL's ODBC driver leaks the description of a statement that is never run.
    (tmp_path / "leaks").write_text("leak:psqlodbcw.so\n")
    environment = {"LSAN_OPTIONS": f"suppressions={tmp_path / 'leaks'}"}
    weir = make_weir({"allowed.paths": str(tmp_path)}, environment=environment)
    values = ", ".join(f"('{START + timedelta(seconds=n * 1234567)}', {n})" for n in range(40))
    for run, table in (target.run, "sold"), (database.execute, "copied"):
        run(f"CREATE TABLE {table} (paid timestamp NULL, amount int)")
        run(f"INSERT INTO {table} VALUES {values}")
    weir.sql(f"""CREATE SEMANTIC VIEW sales FROM sold DIMENSIONS (paid)
        METRICS (total AS sum(amount), mean AS avg(amount)) WITH (history_url = '{target.url}');""")
    # The coarsest go first, so that none is rolled up.
    grains = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"]
    for grain in grains:
        expected = database.answer(f"""SELECT date_trunc('{grain}', paid) AS paid,
            sum(amount) AS total, avg(amount) AS mean FROM copied GROUP BY 1 ORDER BY 1""")
        rows = get(weir, f"metrics=total,mean&by=paid.{grain}").checked()["rows"]
        same([row | {"paid": row["paid"].removesuffix("+00:00")} for row in rows], expected)
        assert len(queries(weir)) == grains.index(grain) + 1
        if grain == "day":
            response = get(weir, "metrics=total&by=paid.day&tz=Asia/Tokyo")
            assert "only a PostgreSQL" in response.json()["message"]

    url = f"jdbc:sqlite:{tmp_path}-beside.db"
    text = f"CREATE SEMANTIC VIEW v FROM t METRICS (n AS count(*)) WITH (history_url = '{url}');"
    assert "allowed.paths" in refusal(weir.sql, text)


@pytest.mark.thorough
def test_a_topic_that_lost_events_is_refused_unless_they_were_copied(
    make_weir, database, embedded_only
):
    weir = make_weir({"log.retention.check.interval.ms": "50"})
    payments = Payments(weir, database, None)
    definition = f"""CREATE OR REPLACE SEMANTIC VIEW v FROM payments {MEMBERS}
        WITH ({login(database)}, history_table = 'history',
            cutover_column = 'paid', cutover_time = '2024-03-01');"""
    weir.sql(definition)
    first = ask(weir, "metrics=total", "v")["served_by"]
    topic = f"/v1/topics/{payments.topic}"
    weir.api.request("PUT", topic, {"config": {"retention.ms": 1}}).checked()
    wait_until(lambda: weir.api.get(topic).json()["offsets"][0]["start"], "records to be deleted")
    weir.sql(definition)
    payments.check("v")

    assert first in queries(weir, "v")
    for name in queries(weir, "v"):
        weir.sql(f'DROP MATERIALIZED VIEW "{name}";')
    response = get(weir, "metrics=total", "v")
    assert response.status == 409 and "does not hold the cut-over" in response.json()["message"]


@pytest.mark.thorough
def test_the_cut_over_holds_in_a_warehouse_of_another_zone_and_for_late_events(weir, database):
    database.admin(f"ALTER DATABASE {database.name} SET timezone = 'Asia/Kolkata'")
    database.execute("SET timezone = 'UTC'")
    payments = Payments(weir, database, None)
    start = f"""CREATE OR REPLACE SEMANTIC VIEW takings FROM payments {MEMBERS}
        WITH ({login(database)}, history_query = 'SELECT shop, amount, part, place,
            paid AT TIME ZONE ''UTC'' AS paid FROM history', """
    for time, warnings in [("2999-01-01", 1), ("2024-03-01 09:00", 0)]:
        (entity,) = weir.sql(f"{start} cutover_column = 'paid', cutover_time = '{time}');")
        assert len(entity["warnings"]) == warnings
    payments.check("takings")

    weir.sql(f"""{start} cutover_offsets = '15, 3', cutover_column = 'place',
        cutover_partition_column = 'part');""")
    payments.check("takings")
    payments.send(range(-10, 0))
    weir.restart(kill=True)
    payments.send(range(-20, -10))
    payments.check("takings")
