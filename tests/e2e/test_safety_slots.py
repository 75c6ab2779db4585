"""A slot belongs to one data directory, keeps no more WAL than it must, and may be lost."""

import time

import pytest
from capture_tools import (
    await_idle_slots,
    cache_items,
    loads,
    publications,
    remedy,
    slots,
    task,
    trouble,
)
from harness import Cache, Database, refusal
from postgres_server import PostgresServer
from weir_server import wait_until


def drop_connector(cache):
    for view in list(cache.queries):
        cache.drop_view(view)
    (entity,) = cache.weir.sql("DROP CONNECTOR shop;")
    return [warning["message"] for warning in entity["warnings"]]


def test_dropping_the_connector_removes_what_it_made(cache):
    cache_items(cache)
    assert len(slots(cache.database)) == len(publications(cache.database)) == 1
    assert drop_connector(cache) == []
    assert slots(cache.database) == publications(cache.database) == []


def test_a_debezium_config_keeps_the_slot_that_it_named(bare_cache):
    name = f"named_{bare_cache.database.name}"
    bare_cache.create_connector({"connector.class": "PostgresConnector", "slot.name": name})
    (warning,) = drop_connector(bare_cache)
    assert slots(bare_cache.database) == [name]
    await_idle_slots(bare_cache.database)
    bare_cache.database.execute(remedy(warning))
    assert slots(bare_cache.database) == []


def test_the_slot_advances_while_the_captured_tables_are_idle(cache):
    cache_items(cache)
    cache.database.execute("CREATE TABLE noise AS SELECT generate_series(1, 10000)")
    end = cache.database.value("SELECT pg_current_wal_flush_lsn()")
    query = "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots WHERE database = %s"
    wait_until(lambda: cache.database.value(query, [end, cache.database.name]), "the slot to move")


def test_a_slot_in_use_is_never_taken_over(bare_cache, make_weir):
    options = {"slot.name": f"shared_{bare_cache.database.name}"}
    bare_cache.create_connector(options)
    cache_items(bare_cache)
    second = Cache(make_weir(), bare_cache.database)
    assert "is in use" in refusal(second.create_connector, options)
    assert len(publications(bare_cache.database)) == 1
    bare_cache.database.execute("UPDATE items SET amount = 0")
    bare_cache.check()
    assert loads(bare_cache.weir) == 1


def test_a_slot_of_another_kind_is_left_alone(bare_cache):
    name = f"other_{bare_cache.database.name}"
    bare_cache.database.execute(
        "SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", [name]
    )
    assert "another purpose" in refusal(bare_cache.create_connector, {"slot.name": name})
    assert (slots(bare_cache.database), publications(bare_cache.database)) == ([name], [])


@pytest.mark.parametrize("named", [False, True])
def test_an_empty_directory_beside_an_old_slot_loads_afresh(bare_cache, make_weir, named):
    database = bare_cache.database
    options = {"slot.name": f"old_{database.name}" if named else None}
    bare_cache.create_connector(options)
    cache_items(bare_cache)
    bare_cache.weir.stop()
    await_idle_slots(database)
    (old,) = slots(database)
    database.execute("UPDATE items SET amount = 0 WHERE id < 5")

    fresh = Cache(make_weir(), database)
    warnings = "\n".join(fresh.create_connector(options))
    assert (f"pg_drop_replication_slot('{old}')" in warnings) == (not named)
    fresh.create_view("v", "SELECT id, amount FROM items")
    fresh.check()
    assert old in slots(database)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("pg_drop_replication_slot(%s)", "the slot is gone"),
        ("pg_replication_slot_advance(%s, pg_current_wal_lsn())", "moved the slot ahead"),
    ],
)
def test_a_slot_that_was_dropped_or_moved_causes_a_reload(cache, action, reason):
    cache_items(cache)
    cache.weir.stop()
    await_idle_slots(cache.database)
    cache.database.execute("UPDATE items SET amount = 0; DELETE FROM items WHERE id = 3")
    cache.database.execute(f"SELECT {action}", slots(cache.database))
    cache.weir.start()
    cache.check()
    assert reason in cache.weir.log()
    cache.database.execute("UPDATE items SET amount = 1")
    cache.check()


def test_an_open_transaction_delays_the_slot_but_not_the_statements(bare_cache):
    database = bare_cache.database
    with database.connect() as writer, writer.transaction():
        writer.execute("SELECT pg_current_xact_id()")
        assert any("will start" in warning for warning in bare_cache.create_connector())
        drop_connector(bare_cache)
        assert slots(database) == publications(database) == []
        bare_cache.create_connector()
    cache_items(bare_cache)


def test_the_life_of_a_slot_through_outages(make_weir):
    settings = {"max_slot_wal_keep_size": "32MB", "autovacuum": "off"}
    with PostgresServer(settings) as server:
        database = Database(server, "shop")
        cache = Cache(make_weir(), database)
        weir = cache.weir
        assert cache.create_connector() == []
        cache_items(cache)

        # Heartbeats take no transaction id, so they commit nothing.
        snapshot = database.value("SELECT pg_current_snapshot()::text")
        time.sleep(1.2)
        assert database.value("SELECT pg_current_snapshot()::text") == snapshot

        database.disconnect()
        server.stop()
        assert "database" in trouble(weir)
        assert weir.lookup("v", 1).status == 200
        server.start()
        database.execute("UPDATE items SET amount = 1")
        cache.check()
        assert (task(weir)["state"], loads(weir)) == ("RUNNING", 1)

        weir.stop()
        for _ in range(5):
            database.admin("UPDATE items SET amount = amount + 1; SELECT pg_switch_wal()")
        database.admin("CHECKPOINT")
        assert database.value("SELECT wal_status FROM pg_replication_slots") == "lost"
        weir.start()
        cache.check()
        assert "removed WAL" in weir.log()

        database.disconnect()
        server.stop()
        (server.data_directory / "standby.signal").touch()
        weir.stop()
        server.start()
        weir.start()
        second = Cache(make_weir(), database)
        assert "standby" in refusal(second.create_connector)
        database.admin("SELECT pg_promote()")
        database.execute("UPDATE items SET amount = -1")
        cache.check()
        assert "timeline" in weir.log()

        database.disconnect()
        server.stop()
        (warning,) = drop_connector(cache)
        server.start()
        database.execute(remedy(warning))
        assert slots(database) == publications(database) == []
        database.disconnect()
