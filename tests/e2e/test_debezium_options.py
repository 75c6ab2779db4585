"""Debezium's less common options, and the ways in which they meet."""

import json

import pytest
from debezium_tools import Topics, debezium_config
from harness import ROLE, refusal
from test_debezium import ITEMS, SIGNALLED, SIGNALS, signal
from weir_server import wait_until

pytestmark = pytest.mark.thorough


def test_the_default_naming_strategy_leaves_out_the_schema(database, worker):
    database.execute(ITEMS)
    for strategy, ending in [("Default", "items"), ("Schema", "public.items")]:
        options = {"topic.naming.strategy": f"io.debezium.schema.{strategy}TopicNamingStrategy"}
        topics = Topics(worker, database, options)
        assert len(worker.await_records(1, f"{topics.prefix}.{ending}")) == 1


@pytest.mark.parametrize("name", ['"public"."Items"', 'public."Items"'])
def test_a_quoted_name_keeps_its_filter(database, worker, name):
    database.execute(SIGNALS + 'CREATE TABLE "Items" (id int PRIMARY KEY)')
    database.execute('INSERT INTO "Items" VALUES (1), (2), (3)')
    options = {
        "signal.data.collection": '"public"."signals"',
        "snapshot.select.statement.overrides": name,
        f"snapshot.select.statement.overrides.{name}": 'SELECT * FROM "Items" WHERE id = 2',
    }
    topics = Topics(worker, database, options)
    conditions = [{"data-collection": name, "filter": "id = 3"}]
    request = {"data-collections": [name], "additional-conditions": conditions}
    signal(database, "execute-snapshot", request)
    assert topics.story("Items", 2) == ["r2", "r3"]


@pytest.mark.parametrize(
    ("identity", "options", "story"),
    [
        ("FULL", {"skip.messages.without.change": "true", "column.exclude.list": ".*hits"}, []),
        ("FULL", {"skipped.operations": "u"}, []),
        ("DEFAULT", {}, ["u1"]),
    ],
)
def test_an_update_that_lacks_the_row_does_not_replace_its_read(
    database, worker, identity, options, story
):
    database.execute(f"""{SIGNALS}
        CREATE TABLE items (id int PRIMARY KEY, hits int, notes text);
        ALTER TABLE items ALTER notes SET STORAGE EXTERNAL, REPLICA IDENTITY {identity};
        INSERT INTO items VALUES (1, 0, repeat('x', 9000)), (2, 0, '')""")
    # With batches of one, the chunk is read before the update is streamed.
    topics = Topics(worker, database, {**SIGNALLED, **options, "max.batch.size": "1"})
    wait_until(lambda: topics.slot_value("active"), "the stream")
    topics.stop()
    signal(database, "execute-snapshot", {"data-collections": ["public.items"]})
    database.execute("UPDATE items SET hits = 1 WHERE id = 1")
    topics.resume()
    wait_until(lambda: "r2" in topics.story("items"), "the snapshot")
    assert topics.story("items") == [*story, "r1", "r2"]
    row = topics.replay("items")[1]
    assert (row["notes"], row.get("hits", 1)) == ("x" * 9000, 1)


def test_identity_rules_that_overlap_or_are_refused(database, worker):
    database.execute(ITEMS)
    rules = "public.items:DEFAULT,public.*:FULL"
    topics = Topics(worker, database, {"replica.identity.autoset.values": rules})
    topics.events("items", 1)
    assert database.value("SELECT relreplident FROM pg_class WHERE relname = 'items'") == "d"
    database.admin(f"CREATE TABLE theirs (id int PRIMARY KEY); GRANT SELECT ON theirs TO {ROLE}")
    wait_until(lambda: 'to table "public.theirs"' in worker.weir.log(), "the warning")
    database.execute("INSERT INTO items VALUES (2, 'b')")
    assert topics.story("items", 2) == ["r1", "c2"]


def test_a_table_that_is_no_longer_captured_can_lose_its_key(database, worker):
    database.execute(ITEMS)
    Topics(worker, database, {"table.include.list": "public.items"}).events("items", 1)
    database.execute("ALTER TABLE items RENAME TO old; ALTER TABLE old DROP CONSTRAINT items_pkey")
    published = "SELECT count(*) FROM pg_publication_tables WHERE tablename = 'old'"
    wait_until(lambda: database.value(published) == 0, "it to be unpublished", timeout=5)
    database.execute("DELETE FROM old")


def test_an_update_of_an_identity_that_is_not_the_key_deletes_no_other_row(database, worker):
    database.execute("""
        CREATE TABLE items (id int PRIMARY KEY, code text NOT NULL UNIQUE);
        ALTER TABLE items REPLICA IDENTITY USING INDEX items_code_key;
        INSERT INTO items VALUES (0, 'z'), (1, 'a')""")
    topics = Topics(worker, database)
    database.execute("UPDATE items SET code = 'b' WHERE id = 1")
    assert topics.story("items", 3) == ["r0", "r1", "u1"]
    assert "will have a wrong key" in worker.weir.log()


@pytest.mark.parametrize("options", [{"driver.sslmode": "require"}, {"database.ssl": "true"}])
def test_the_java_drivers_keys_for_tls_are_honoured(database, worker, options):
    assert "SSL" in refusal(worker.create, debezium_config(database, "x", options))


def test_a_pause_ends_with_its_snapshot(database, worker):
    database.execute(SIGNALS + ITEMS)
    topics = Topics(worker, database, SIGNALLED)
    request = {"data-collections": ["public.items"]}
    with database.connect() as connection, connection.transaction():
        for kind in ("execute", "pause", "stop"):
            statement = "INSERT INTO signals (type, data) VALUES (%s, %s)"
            connection.execute(statement, [f"{kind}-snapshot", json.dumps(request)])
    signal(database, "execute-snapshot", request)
    assert topics.story("items", 1) == ["r1"]


def test_a_replaced_table_that_the_role_may_not_read_is_still_streamed(database, worker):
    database.admin(ITEMS + "CREATE PUBLICATION dbz_publication FOR ALL TABLES")
    topics = Topics(worker, database, {"snapshot.mode": "no_data"})
    database.admin("DROP TABLE items;" + ITEMS)
    wait_until(lambda: "permission denied" in worker.weir.log(), "the warning")
    database.admin("INSERT INTO items VALUES (2, 'b')")
    assert topics.story("items", 2) == ["c1", "c2"]
