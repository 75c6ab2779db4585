"""The WAL that a slot holds: its metric, and its budget."""

import pytest
from capture_tools import await_idle_slots, cache_items, slots
from harness import Cache, Database
from operations_tools import Metrics, await_metric
from postgres_server import PostgresServer
from weir_server import wait_until

MEGABYTE = 1 << 20
OPTIONS = {"slot.wal.budget": "16MB", "slot.wal.check.interval.ms": 100}


@pytest.fixture(scope="module")
def server():
    """Its own, since a slot holds the WAL of every database."""
    with PostgresServer(password_auth=True) as server:
        yield server


@pytest.fixture
def database(server):
    database = Database(server, "shop")
    yield database
    database.drop()


def write_wal(database):
    database.execute("SELECT pg_logical_emit_message(true, 'x', repeat('x', 20000000))")


def pause(cache):
    cache.weir.connect_api.request("PUT", "/connectors/SHOP/pause").checked()
    await_metric(cache.weir, "weir_connector_state", "paused")
    await_idle_slots(cache.database)


def resume(cache):
    cache.weir.connect_api.request("PUT", "/connectors/SHOP/resume").checked()


def test_a_slot_past_its_budget_draws_a_warning_or_is_given_up(weir, database):
    cache = Cache(weir, database)
    cache.create_connector(OPTIONS)
    cache_items(cache)
    (slot,) = slots(database)
    pause(cache)
    database.execute("DELETE FROM items WHERE id = 1")
    write_wal(database)
    await_metric(weir, "weir_slot_wal_bytes", lambda held: held > 20_000_000, slot=slot)
    assert Metrics(weir).get("weir_slot_wal_budget_bytes", connector="SHOP") == 16 * MEGABYTE
    wait_until(lambda: "more than slot.wal.budget" in weir.log(), "the warning")
    assert slots(database) == [slot]

    config = weir.connect_api.get("/connectors/SHOP/config").checked()
    config["slot.wal.budget.action"] = "resnapshot"
    weir.connect_api.request("PUT", "/connectors/SHOP/config", config).checked()
    wait_until(lambda: not slots(database), "the slot to be given up")
    await_metric(weir, "weir_slot_wal_bytes", None)
    database.execute("DELETE FROM items WHERE id = 2")
    assert weir.lookup("v", 1).status == 200
    resume(cache)
    cache.check()
    await_metric(weir, "weir_slot_wal_bytes", lambda held: held < MEGABYTE)


@pytest.mark.thorough
def test_a_slot_is_given_up_while_it_streams(weir, database):
    cache = Cache(weir, database)
    cache.create_connector(OPTIONS | {"slot.wal.budget.action": "resnapshot"})
    cache_items(cache)
    with database.connect() as old, old.transaction():
        old.execute("DELETE FROM items WHERE id = 1")
        write_wal(database)
        wait_until(lambda: "gave up replication slot" in weir.log(), "the slot to be given up")
        database.execute("DELETE FROM items WHERE id = 2")
        assert weir.lookup("v", 3).status == 200
    cache.check()
    database.execute("DELETE FROM items WHERE id = 3")
    cache.check()
