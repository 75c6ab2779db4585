"""Lifetime, the cap, active hours and refresh of semantic views, on a clock that the test sets."""

import random
import time
from datetime import UTC, datetime, timedelta

import ksql_tools
import pytest
from harness import Cache
from semantic_tools import SHOP, Clock, Request, ask, define_sales, events, get, queries
from test_semantic import random_request, random_write
from weir_cluster import WeirCluster
from weir_server import wait_until

MINUTE = 60
HOUR = 3600
LOOKS_SECONDS = 0.5  # In which Weir looks at the clock twice.


@pytest.fixture
def clock(tmp_path, embedded_only):
    return Clock(tmp_path, "2024-03-29T12:00:00+01:00")  # A Friday. Paris skips an hour on Sunday.


@pytest.fixture
def shop(make_weir, database, clock):
    cache = Cache(make_weir(environment=clock.environment), database)
    cache.create_connector()
    database.execute(SHOP)
    cache.create_view("witness", "SELECT count(*) FROM orders")
    return cache


def add_orders(shop, count=1):
    """Returns once the engine has had them."""
    shop.database.execute(f"""INSERT INTO orders (id, customer_id, amount)
        SELECT (SELECT max(id) FROM orders) + n, 1, 1 FROM generate_series(1, {count}) n""")
    shop.check("witness")


def orders(weir):
    return get(weir, "metrics=orders").checked()["rows"][0]["orders"]


def await_state(weir, state):
    wait_until(lambda: set(queries(weir).values()) == {state}, f"the queries to be {state}")


def test_hours_follow_the_local_clock_across_midnight_and_a_change_of_time(shop, clock):
    weir = shop.weir
    define_sales(
        weir, "active_hours = 'Fri 09:00-17:00, Sat 22:00-04:00 Europe/Paris', lifetime = '30 days'"
    )
    assert get(weir, "metrics=orders").checked().keys() == {"rows", "served_by"}

    clock.set("2024-03-29T17:00:00+01:00")
    await_state(weir, "suspended")
    add_orders(shop)
    clock.set("2024-03-30T21:59:00+01:00")
    weir.restart(kill=True)
    add_orders(shop)
    response = get(weir, "metrics=orders")
    answer = response.checked()
    assert answer["rows"] == [{"orders": 200}] and answer["suspended"]
    assert 28.9 * HOUR < answer["age_ms"] / 1000 < 34 * HOUR
    assert abs(int(response.headers["Weir-Lag-Ms"]) - answer["age_ms"]) < 5000
    assert (
        "outside its active hours"
        in get(weir, "metrics=orders&consistency=strong").json()["message"]
    )
    assert get(weir, "metrics=orders&max_lag_ms=60000").status == 503

    clock.set("2024-03-30T22:00:00+01:00")
    assert orders(weir) == 202
    # The night is an hour short: it ends at 02:00 in UTC, and not at 03:00.
    clock.set("2024-03-31T01:59:00+00:00")
    time.sleep(LOOKS_SECONDS)
    add_orders(shop)
    assert orders(weir) == 203
    clock.set("2024-03-31T02:00:00+00:00")
    await_state(weir, "suspended")

    # A query that starts outside the hours gives one exact answer, and then sleeps too.
    add_orders(shop)
    Request(["buyers"], ["status"]).check(shop)
    await_state(weir, "suspended")


def test_lifetime_and_the_cap_bound_the_queries(shop, clock):
    weir = shop.weir
    define_sales(weir, "lifetime = '2 hours', max_queries = 2")
    clock.set("2024-03-30T23:30:00+01:00")
    idle = ask(weir, "metrics=orders&by=region")["served_by"]
    busy = ask(weir, "metrics=orders&by=status")["served_by"]
    response = get(weir, "metrics=orders&by=big")
    assert response.status == 429 and "max_queries" in response.json()["message"]

    clock.advance(119 * MINUTE)
    assert ask(weir, "metrics=orders&status=eq.new")["served_by"] == busy
    weir.restart()
    assert queries(weir).keys() == {idle, busy}
    clock.advance(2 * MINUTE)
    wait_until(lambda: weir.views().keys() == {"witness", busy}, "the idle query to go")
    followed = ask(weir, "metrics=orders&by=big")["served_by"]

    # Paris's clocks have gone on by nearly three hours since it was asked for, but time has not.
    clock.set("2024-03-31T04:25:00+02:00")
    time.sleep(LOOKS_SECONDS)
    assert busy in queries(weir)
    with events(weir, "metrics=orders&by=big") as next_event:
        next_event()
        clock.advance(5 * HOUR)
        wait_until(lambda: weir.views().keys() == {"witness", followed}, "all but one to go")

    def has_released_customers():
        clock.advance(3 * HOUR)
        return shop.database.value("SELECT count(*) FROM pg_publication_rel") == 1

    wait_until(has_released_customers, "the last query to go, and its table")
    assert Request(["orders"], ["region"]).check(shop) == idle

    weir.stop()
    clock.advance(3 * HOUR)
    weir.start()
    assert weir.views().keys() == {"witness"}


def test_refresh_gathers_changes_for_a_time_or_up_to_a_number(shop, clock):
    weir = shop.weir
    define_sales(weir, "refresh = '3 hours or 5 changes'")
    clock.set("2024-03-30T23:30:00+01:00")
    assert orders(weir) == 200

    add_orders(shop)
    clock.set("2024-03-31T03:29:00+02:00")
    time.sleep(LOOKS_SECONDS)
    answer = get(weir, "metrics=orders").checked()
    assert answer["rows"] == [{"orders": 200}] and answer["age_ms"] / 1000 > 178 * MINUTE
    clock.advance(2 * MINUTE)
    wait_until(lambda: orders(weir) == 201, "the time to pass")

    add_orders(shop, 3)
    shop.database.execute("UPDATE orders SET amount = 2 WHERE id = 1")
    shop.check("witness")
    assert orders(weir) == 201
    add_orders(shop)
    assert orders(weir) == 205

    add_orders(shop)
    assert orders(weir) == 205
    assert ask(weir, "metrics=orders")["rows"] == [{"orders": 206}]
    add_orders(shop)
    weir.restart(kill=True)
    Request(["orders", "revenue"]).check(shop)
    add_orders(shop)
    assert orders(weir) == 207


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("refresh", ["immediate", "1 hour or 40 changes"])
def test_random_requests_are_exact_after_suspensions_and_restarts(shop, clock, refresh):
    weir = shop.weir
    define_sales(weir, f"active_hours = '08:00-20:00', lifetime = 'forever', refresh = '{refresh}'")
    chance = random.Random(refresh)
    requests = [random_request(chance) for _ in range(25)]
    for day in range(1, 6):
        clock.set(f"2024-04-0{day}T12:00:00+00:00")
        for request in requests:
            request.check(shop)
            shop.database.execute(random_write(chance))
        expected = [shop.database.answer(request.sql()) for request in requests]
        shop.check("witness")
        clock.set(f"2024-04-0{day}T21:00:00+00:00")
        await_state(weir, "suspended")
        for _ in range(10):
            shop.database.execute(random_write(chance))
        if day % 3:
            weir.restart(kill=day % 3 == 1)
        shop.check("witness")
        assert weir.sql("SHOW VIEWS;")
        assert [
            get(weir, request.parameters()).checked()["rows"] for request in requests
        ] == expected


@pytest.mark.thorough
def test_a_standby_forwards_requests_and_takes_the_queries_over(kafka, database):
    with WeirCluster(kafka.weir_settings()) as cluster:
        owner, standby = cluster.add(), cluster.add()
        cluster.settle()
        shop = Cache(standby, database)
        shop.create_connector()
        database.execute(SHOP)
        define_sales(standby, "refresh = '1000 changes'")
        another_day = (datetime.now(UTC) + timedelta(days=3)).strftime("%A")
        define_sales(standby, f"active_hours = '{another_day}'", name="later")
        request = Request(["orders", "buyers"], ["region"])
        served_by = request.check(shop)
        asleep = ask(standby, "metrics=orders", "later")["served_by"]
        wait_until(lambda: queries(standby, "later") == {asleep: "suspended"}, "it to sleep")
        assert ksql_tools.rows(standby, "SELECT orders FROM sales;") == [[200]]
        alone = standby.api.post("/query?local=true", {"ksql": "SELECT orders FROM Sales;"})
        assert alone.status == 503 and "Only the owner" in alone.json()["message"]

        database.execute("DELETE FROM orders WHERE id < 50")
        time.sleep(2)
        assert int(standby.lookup(asleep, local="true").headers["Weir-Lag-Ms"]) >= 2000
        owner.stop()
        cluster.settle()
        assert request.check(shop) == served_by
        answer = get(standby, "metrics=orders", "later").checked()
        assert (answer["rows"], answer["suspended"]) == ([{"orders": 200}], True)
