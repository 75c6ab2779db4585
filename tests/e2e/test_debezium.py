"""PostgreSQL's changes in Debezium's format. tests/peers compares them with real Debezium's."""

import json
import time

import pytest
from debezium_tools import SCHEMALESS, Topics, debezium_config
from debezium_types import SETUP, TYPES, create_table, insert_rows
from harness import PASSWORD, ROLE, Cache, refusal
from weir_server import ROOT, wait_until

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'a');"
SIGNALS = "CREATE TABLE signals (id serial PRIMARY KEY, type text, data text);"
SIGNALLED = {"signal.data.collection": "public.signals", "snapshot.mode": "no_data"}


def signal(database, kind, data):
    text = data if isinstance(data, str) else json.dumps(data)
    database.execute("INSERT INTO signals (type, data) VALUES (%s, %s)", [kind, text])


def test_the_example_writes_topics_and_feeds_views(database, any_worker):
    database.execute("""
        CREATE TABLE customers (id int PRIMARY KEY, email text);
        CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(8, 2) DEFAULT 1);
        CREATE TABLE unrelated (a int);
        INSERT INTO customers VALUES (1, 'a@example.com');
        INSERT INTO orders VALUES (1, 1, NULL); INSERT INTO unrelated VALUES (1)""")
    example = json.loads((ROOT / "config/postgres-debezium.json").read_text())["config"]
    place = debezium_config(database, None)
    topics = Topics(any_worker, database, {key: example[key] for key in example.keys() - place})
    assert topics.events("customers", 1)[0]["value"]["after"] == {"id": 1, "email": "********"}

    def slots():
        query = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
        return database.value(query)

    assert slots() == 1
    cache = Cache(any_worker.weir, database)
    cache.create_view("totals", "SELECT customer_id, count(amount) AS n FROM orders GROUP BY 1")
    cache.check()
    assert "masks it" in refusal(cache.create_view, "leak", "SELECT id, email FROM customers")
    database.execute("INSERT INTO orders VALUES (2, 1, 5); UPDATE unrelated SET a = 2")
    database.execute("UPDATE orders SET id = 3 WHERE id = 2; DELETE FROM orders WHERE id = 1")
    assert topics.story("orders", 7) == ["r1", "c2", "d2", "-2", "c3", "d1", "-1"]
    database.execute("TRUNCATE orders")
    cache.check()
    assert any_worker.records(f"{topics.prefix}.message") == []
    assert len(topics.connector.tasks()) == 1
    cache.drop_view("totals")
    wait_until(lambda: slots() == 1, "the views' slot to go")
    cache.create_view("again", "SELECT id FROM customers")
    cache.check()
    assert len(topics.story("orders")) == 7
    assert PASSWORD not in any_worker.weir.log()


@pytest.mark.parametrize("mode", ["adaptive", "structured"])
def test_a_snapshot_and_the_stream_give_every_type_alike(database, worker, mode):
    database.admin(SETUP)
    create_table(database, "every", TYPES)
    count = insert_rows(database, "every", TYPES, 0)
    options = {"time.precision.mode": mode, "value.converter.schemas.enable": "true"}
    topics = Topics(worker, database, {**options, "include.unknown.datatypes": "true"})
    insert_rows(database, "every", TYPES, count)
    values = [event["value"] for event in topics.events("every", 2 * count)]
    rows = [{**value["payload"]["after"], "id": 0} for value in values]
    assert rows[:count] == rows[count:]
    assert values[0]["schema"] == values[-1]["schema"]
    assert (rows[0]["numeric(12,2)"], rows[0]["name"], rows[0]["numeric(5,-2)"]) == (
        "AeI6",
        "named",
        "MAw=",
    )
    marks = [value["payload"]["source"]["snapshot"] for value in values]
    assert marks == ["first", *["true"] * (count - 2), "last", *["false"] * count]


def test_old_events_keep_the_columns_of_their_time(database, worker):
    database.execute(f"CREATE TYPE mood AS ENUM ('ok'); {ITEMS} ALTER TABLE items ADD mood mood")
    topics = Topics(worker, database, {"value.converter.schemas.enable": "true"})
    database.execute("UPDATE items SET mood = 'ok'")
    topics.events("items", 2)
    database.execute("ALTER TYPE mood ADD VALUE 'new'")
    database.execute("UPDATE items SET mood = 'new'")
    schema = topics.events("items", 3)[2]["value"]["schema"]
    assert schema["fields"][1]["fields"][2]["parameters"] == {"allowed": "ok,new"}

    topics.stop()
    for statement in [
        "INSERT INTO items VALUES (2, NULL, 'ok')",
        "ALTER TABLE items DROP mood, ADD size int; DROP TYPE mood",
        "UPDATE items SET name = 'b', size = id WHERE id = 2",
        "DELETE FROM items WHERE id = 1",
        "ALTER TABLE items ALTER name SET NOT NULL",
        "ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (size)",
        "ALTER TABLE items RENAME name TO title; UPDATE items SET title = 'c'",
    ]:
        database.execute(statement)
    topics.resume()
    found = [
        (event["key"], event["value"] and event["value"]["payload"]["after"])
        for event in topics.events("items", 8)[3:]
    ]
    assert found == [
        ({"id": 2}, {"id": 2, "name": None, "mood": "ok"}),
        ({"id": 2}, {"id": 2, "name": "b", "size": 2}),
        ({"id": 1}, None),
        ({"id": 1}, None),
        ({"size": 2}, {"id": 2, "title": "c", "size": 2}),
    ]


def test_new_swapped_and_keyless_tables_are_followed_safely(database, worker):
    database.execute(ITEMS + "CREATE TABLE loose (id int); INSERT INTO loose VALUES (1)")
    named = debezium_config(database, "x", {"table.include.list": "public.loose"})
    assert "REPLICA IDENTITY FULL" in refusal(worker.create, named)
    topics = Topics(worker, database, {"table.exclude.list": "public.shadow,public.old"})
    database.execute("UPDATE loose SET id = 2")
    database.execute("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)")
    database.execute("ALTER TABLE loose ADD PRIMARY KEY (id)")
    assert (topics.story("fresh", 1), topics.story("loose", 1)) == (["r1"], ["r2"])

    database.execute(
        "CREATE TABLE shadow (LIKE items INCLUDING ALL); INSERT INTO shadow VALUES (1, 'b')"
    )
    database.execute("ALTER TABLE items RENAME TO old; ALTER TABLE shadow RENAME TO items")
    database.execute("ALTER TABLE fresh DROP CONSTRAINT fresh_pkey")
    published = "SELECT count(*) FROM pg_publication_tables WHERE tablename = 'fresh'"
    wait_until(lambda: database.value(published) == 0, "the keyless table to be unpublished")
    database.execute("UPDATE fresh SET id = 2; INSERT INTO items VALUES (2, 'c')")
    topics.await_equal("items")
    assert "would make every UPDATE and DELETE on it fail" in worker.weir.log()


def test_signalled_snapshots_converge_while_rows_change(database, worker):
    database.execute(f"""{SIGNALS}
        CREATE TABLE items (id int PRIMARY KEY, version int);
        INSERT INTO items SELECT n, 0 FROM generate_series(1, 400) n;
        CREATE TABLE loose (a int); ALTER TABLE loose REPLICA IDENTITY FULL;
        INSERT INTO loose VALUES (1), (2)""")
    options = {**SIGNALLED, "incremental.snapshot.chunk.size": "10"}
    topics = Topics(worker, database, {**options, "snapshot.max.rows.per.second": "300"})
    wrong = [{"data-collection": "public.items", "filter": "true); DELETE FROM items; --"}]
    signal(database, "execute-snapshot", "{not json")
    signal(
        database,
        "execute-snapshot",
        {"data-collections": ["public.items"], "additional-conditions": wrong},
    )
    signal(database, "execute-snapshot", {"data-collections": ["public.loose", "public.it.*"]})
    topics.events("items", 50)
    worker.weir.restart(kill=True)
    for number in range(1, 100):
        database.execute("UPDATE items SET version = %s WHERE id %% 9 = %s", [number, number % 7])
        database.execute("DELETE FROM items WHERE id = %s", [4 * number])
    topics.await_equal("items")
    versions = {}
    for event in topics.events("items"):
        if row := (event["value"] or {}).get("after"):
            assert row["version"] >= versions.get(row["id"], 0)
            versions[row["id"]] = row["version"]
    reads = [step for step in topics.story("items") if step[0] == "r"]
    assert len(reads) == len(set(reads))

    condition = {"data-collection": "public.loose", "filter": "SELECT a FROM loose WHERE a > 1;"}
    blocking = {"type": "BLOCKING", "data-collections": ["public.loose"]}
    signal(
        database,
        "execute-snapshot",
        {**blocking, "additional-conditions": [{**condition, "filter": "oops"}]},
    )
    signal(database, "execute-snapshot", {**blocking, "additional-conditions": [condition]})
    (event,) = topics.events("loose", 1)
    assert (event["key"], event["value"]["after"]) == (None, {"a": 2})
    assert "ignoring signal" in worker.weir.log() and "it has no key" in worker.weir.log()


def test_a_lost_slot_stops_the_task_or_takes_a_new_snapshot(database, worker):
    database.execute(ITEMS)
    topics = Topics(worker, database)
    topics.events("items", 1)
    topics.stop()
    assert topics.connector.offsets()[0]["partition"] == {"server": topics.prefix}
    database.execute("INSERT INTO items VALUES (2, 'b')")
    database.execute("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", [topics.slot])
    topics.resume()
    assert "ahead of the stored offset" in topics.connector.await_state("FAILED")["trace"]
    database.execute("SELECT pg_drop_replication_slot(%s)", [topics.slot])
    topics.connector.call("POST", "/tasks/0/restart")
    wait_until(lambda: "slot is gone" in str(topics.connector.tasks()), "the failure")
    topics.configure({"snapshot.mode": "when_needed"})
    assert topics.story("items", 3) == ["r1", "r1", "r2"]


def test_a_1x_config_and_an_offset_that_is_given_continue_a_slot(database, worker):
    database.execute(ITEMS + "CREATE PUBLICATION dbz_publication FOR TABLE items")
    config = debezium_config(database, None, SCHEMALESS)
    del config["topic.prefix"]
    config |= {
        "database.server.name": "old",
        "table.whitelist": "public.items",
        "column.blacklist": "public.items.name",
        "truncate.handling.mode": "include",
        "plugin.name": "wal2json",
        "converters": "",
    }
    database.execute(
        "SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [config["slot.name"]]
    )
    database.execute("INSERT INTO items VALUES (2, 'sent already')")
    lsn = int(database.value("SELECT pg_current_wal_lsn() - '0/0'"))
    database.execute("INSERT INTO items VALUES (3, 'c'); TRUNCATE items")
    client = worker.weir.connect_api
    client.post(
        "/connectors", {"name": "old", "config": config, "initial_state": "STOPPED"}
    ).checked()

    def alter(partition, offset):
        body = {"offsets": [{"partition": partition, "offset": offset}]}
        return client.request("PATCH", "/connectors/old/offsets", body)

    assert "pg_lsn" in alter({"server": "old"}, {"lsn": "0/1"}).json()["message"]
    assert alter({"server": "other"}, {"lsn": lsn}).status == 500
    alter({"server": "old"}, {"lsn": lsn, "snapshot": True, "last_snapshot_record": True}).checked()
    client.request("PUT", "/connectors/old/resume").checked()
    values = [json.loads(value) for value in worker.await_values(2, "old.public.items")]
    assert [(value["op"], value["after"]) for value in values] == [("c", {"id": 3}), ("t", None)]


@pytest.mark.thorough
def test_a_new_table_waits_for_its_early_writer_and_holds_up_no_other(database, worker):
    database.execute(ITEMS)
    topics = Topics(worker, database)
    topics.events("items", 1)
    topics.stop()
    database.execute("CREATE TABLE fresh (id int PRIMARY KEY, version int)")
    with database.connect() as early, early.transaction():
        early.execute("INSERT INTO fresh SELECT n, 0 FROM generate_series(1, 50) n")
        topics.resume()
        published = "SELECT count(*) FROM pg_publication_tables WHERE tablename = 'fresh'"
        wait_until(lambda: database.value(published), "the table to be published")
        for number in range(2, 6):
            database.execute("INSERT INTO items VALUES (%s)", [number])
            assert topics.story("items", number)[-1] == f"c{number}"
            time.sleep(0.3)
    while "r50" not in topics.story("fresh"):
        database.execute("UPDATE fresh SET version = version + 1 WHERE id = 1")
    topics.await_equal("fresh")
    rows = [event["value"]["after"] for event in topics.events("fresh")]
    versions = [row["version"] for row in rows if row["id"] == 1]
    assert versions == sorted(versions)


@pytest.mark.thorough
def test_snapshot_modes_and_overrides(database, worker):
    database.execute(
        ITEMS + "CREATE TABLE others (id int PRIMARY KEY); INSERT INTO others VALUES (1)"
    )
    database.execute("INSERT INTO items VALUES (2, 'b')")
    statement = "snapshot.select.statement.overrides"
    chosen = Topics(
        worker,
        database,
        {
            "snapshot.include.collection.list": "public.items",
            statement: "public.items",
            f"{statement}.public.items": "SELECT id FROM items WHERE id > 1",
        },
    )
    once = Topics(worker, database, {"snapshot.mode": "initial_only"})
    always = Topics(worker, database, {"snapshot.mode": "always"})
    never = Topics(worker, database, {"snapshot.mode": "never", "slot.drop.on.stop": "true"})
    assert (once.story("items", 2), once.slot_value("true")) == (["r1", "r2"], None)
    always.events("others", 1)
    always.stop()
    database.execute("DELETE FROM items WHERE id = 1; INSERT INTO others VALUES (2)")
    always.resume()
    assert always.story("items", 5) == ["r1", "r2", "d1", "-1", "r2"]
    assert chosen.events("items", 1)[0]["value"]["after"] == {"id": 2, "name": None}
    assert (chosen.story("others", 1), never.story("others", 1)) == (["c2"], ["c2"])
    never.stop()
    assert never.slot_value("true") is None
    worker.weir.restart()
    always.events("items", 6)
    assert once.story("items") == ["r1", "r2"]
    once.stop()
    once.connector.call("DELETE", "/offsets")
    once.resume()
    assert once.story("items", 3) == ["r1", "r2", "r2"]


@pytest.mark.thorough
@pytest.mark.parametrize("via_root", ["true", "false"])
def test_a_partitioned_table_has_one_topic(database, worker, via_root):
    database.execute("""
        CREATE TABLE items (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF items FOR VALUES FROM (0) TO (10);
        INSERT INTO items VALUES (1, 'a')""")
    options = {"table.include.list": "public.items", "publish.via.partition.root": via_root}
    topics = Topics(worker, database, options)
    database.execute("CREATE TABLE high PARTITION OF items FOR VALUES FROM (10) TO (20)")
    database.execute("UPDATE items SET id = 11")
    assert topics.story("items", 4) == ["r1", "d1", "-1", "c11"]


@pytest.mark.thorough
def test_heartbeats_idle_slots_and_replica_identities(database, worker):
    database.execute(ITEMS + "CREATE TABLE beats (id serial PRIMARY KEY, role text)")
    topics = Topics(
        worker,
        database,
        {
            "table.include.list": "public.items",
            "replica.identity.autoset.values": "public.it.*:full",
            "status.update.interval.ms": "200",
            "heartbeat.interval.ms": "200",
            "heartbeat.action.query": "INSERT INTO beats (role) SELECT current_setting('my.name')",
            "database.initial.statements": "SET my.name = 'a;;b'",
        },
    )
    database.execute("UPDATE items SET name = 'b'")
    assert topics.events("items", 2)[1]["value"]["before"] == {"id": 1, "name": "a"}
    worker.await_records(3, f"__debezium-heartbeat.{topics.prefix}")
    assert database.query("SELECT DISTINCT role FROM beats") == [("a;b",)]
    topics.configure({"heartbeat.interval.ms": "0"})
    database.execute("INSERT INTO beats (role) VALUES ('unpublished')")
    end = database.value("SELECT pg_current_wal_lsn()::text")
    wait_until(lambda: topics.slot_value(f"confirmed_flush_lsn >= '{end}'"), "the slot to move on")


@pytest.mark.thorough
def test_views_share_a_publication_that_the_role_does_not_own(database, worker):
    database.admin(ITEMS + f"GRANT SELECT ON items TO {ROLE}")
    config = debezium_config(database, "x", {"publication.autocreate.mode": "disabled"})
    missing = worker.create(config)
    assert "CREATE PUBLICATION" in missing.await_state("FAILED")["trace"]
    missing.call("DELETE")
    database.admin("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
    topics = Topics(
        worker,
        database,
        {
            "transforms": "fail",
            "transforms.fail.type": "org.apache.kafka.connect.transforms.ExtractField$Value",
            "transforms.fail.field": "absent",
            "snapshot.mode": "no_data",
        },
    )
    cache = Cache(worker.weir, database)
    cache.create_view("names", "SELECT id, name FROM items")
    database.admin("INSERT INTO items VALUES (2, 'b')")
    assert "absent" in topics.connector.await_state("FAILED")["trace"]
    database.admin("INSERT INTO items VALUES (3, 'c')")
    cache.check()
    worker.weir.restart()
    database.admin("DELETE FROM items WHERE id = 1")
    cache.check()
    assert database.query("SELECT pubname FROM pg_publication") == [("dbz_publication",)]


@pytest.mark.thorough
def test_a_wide_table_fits_the_logs_transactions(database, worker):
    columns = ", ".join(f"{'c' * 50}{number} timestamp" for number in range(500))
    database.execute(f"{SIGNALS} CREATE TABLE wide (id int PRIMARY KEY, {columns})")
    database.execute("INSERT INTO wide (id) SELECT generate_series(1, 400)")
    options = {"value.converter.schemas.enable": "true", "signal.data.collection": "public.signals"}
    topics = Topics(worker, database, options)
    database.execute("UPDATE wide SET id = id")
    signal(database, "execute-snapshot", {"data-collections": ["public.wide"]})
    wait_until(lambda: '"public.wide" is complete' in worker.weir.log(), "the signal", timeout=120)
    path = f"/v1/topics/{topics.prefix}.public.wide"
    wait_until(lambda: worker.weir.api.get(path).checked()["offsets"][0]["end"] == 1200, "all")


@pytest.mark.thorough
def test_values_that_events_cannot_hold(database, worker):
    database.execute("""
        CREATE TABLE items (id int PRIMARY KEY, amount numeric(4, 1), grid int[],
            span int4multirange, twice int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO items VALUES (1, 'NaN', '{{1},{2}}', '{}')""")
    topics = Topics(worker, database)
    assert topics.events("items", 1)[0]["value"]["after"] == {"id": 1, "amount": None, "grid": None}
    assert '"public.items.span" is left out' in worker.weir.log()
    assert 'could not convert a value of column "public.items.amount"' in worker.weir.log()
    strict = worker.create(
        debezium_config(database, "x", {"event.converting.failure.handling.mode": "fail"})
    )
    assert "public.items.amount" in strict.await_state("FAILED")["trace"]
    for options, cause in [
        ({"column.mask.hash.NOPE.with.salt.pepper": "a"}, "SHA-256"),
        ({"column.truncate.to.x.chars": "a"}, "to.N.chars"),
        ({"message.key.columns": "public.items"}, "namespace.table:column"),
        ({"signal.enabled.channels": "source,kafka"}, '"kafka"'),
        ({"replica.identity.autoset.values": "a:SOME"}, "NOTHING"),
        ({"converters": "mine"}, "Java classes"),
    ]:
        message = refusal(worker.create, debezium_config(database, "x", options))
        assert cause in message and "pepper" not in message
