"""After a schema change a view is right, or has failed with the reason. It is never wrong."""

import pytest
from capture_tools import ITEMS, cache_items, failure, loads, published, remedy
from weir_server import wait_until

FOLLOWED = [
    "ALTER TABLE items ADD extra int DEFAULT 5; UPDATE items SET amount = 0 WHERE id = 1",
    "ALTER TABLE items ALTER amount TYPE int USING amount * 10",
    "ALTER TABLE items ALTER amount TYPE numeric(12,2); INSERT INTO items VALUES (50, 'x', 1.5)",
    "ALTER TABLE items DROP amount; ALTER TABLE items ADD amount numeric(12,2) DEFAULT 3",
    """ALTER TABLE items RENAME label TO other; ALTER TABLE items ADD label text DEFAULT 'new';
       DELETE FROM items WHERE id = 2""",
    """ALTER TABLE items ADD passing int; UPDATE items SET passing = 1, amount = 4;
       ALTER TABLE items DROP passing""",
    """ALTER TABLE items DROP CONSTRAINT items_pkey;
       INSERT INTO items (id, amount) VALUES (1, -99);
       ALTER TABLE items REPLICA IDENTITY FULL; DELETE FROM items WHERE amount = -99;
       ALTER TABLE items ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT""",
    """CREATE TABLE fresh (id int PRIMARY KEY, amount int, label text);
       INSERT INTO fresh VALUES (7, 7, 'swapped');
       ALTER TABLE items RENAME TO retired; ALTER TABLE fresh RENAME TO items""",
]


@pytest.mark.parametrize("while_stopped", [False, True])
def test_views_that_stay_valid_follow_the_change(cache, while_stopped):
    cache_items(cache)
    for statements in FOLLOWED:
        if while_stopped:
            cache.weir.stop()
        cache.database.execute(statements)
        if while_stopped:
            cache.weir.start()
        cache.check()
        cache.database.execute("UPDATE items SET label = label || '+'")
        cache.check()
    wait_until(lambda: published(cache.database) == ["items"], "the old table to be released")


def test_maintenance_and_restarts_cause_no_reload(cache):
    cache_items(cache)
    for statement in (
        "VACUUM FULL items",
        "ANALYZE items",
        "CREATE INDEX ON items (amount)",
        "REINDEX TABLE CONCURRENTLY items",
        "CLUSTER items USING items_pkey",
        "GRANT SELECT ON items TO PUBLIC",
        "COMMENT ON COLUMN items.label IS 'words'",
        "VACUUM FREEZE",
        "TRUNCATE items",
    ):
        cache.database.execute(statement)
        cache.database.execute("INSERT INTO items SELECT coalesce(max(id), 0) + 1 FROM items")
        cache.check()
    cache.weir.restart()
    cache.check()
    assert loads(cache.weir) == 1


def test_a_silent_change_is_found_without_a_strong_read(cache):
    cache_items(cache)
    cache.database.execute("ALTER TABLE items ALTER amount TYPE int USING -1")
    wait_until(lambda: cache.weir.lookup("v", 1).json().get("amount") == -1, "the rewrite to show")


def test_a_new_view_can_use_a_column_that_was_just_added(cache):
    cache_items(cache)
    cache.database.execute("ALTER TABLE items ADD extra int DEFAULT 5")
    cache.create_view("w", "SELECT id, extra FROM items")
    cache.check()


def test_changes_to_types_are_followed(cache):
    cache.database.execute("""
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TYPE span AS RANGE (subtype = mood);
        CREATE TABLE t (id int PRIMARY KEY, m mood);
        CREATE TABLE u (id int PRIMARY KEY, s span);
        INSERT INTO t VALUES (1, 'sad'), (2, 'glad');
        INSERT INTO u VALUES (1, '[sad,glad]');
    """)
    cache.create_view("v", "SELECT min(m) AS low, max(m) AS high FROM t")
    cache.create_view("w", "SELECT id, s FROM u")
    cache.check()
    cache.database.execute("ALTER TYPE mood ADD VALUE 'worse' BEFORE 'sad'")
    cache.database.execute("INSERT INTO t VALUES (3, 'worse')")
    cache.check()
    cache.database.execute("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
    cache.check()


@pytest.mark.parametrize(
    ("change", "cause", "repair"),
    [
        ("DROP TABLE items", "does not exist", ITEMS),
        ("ALTER TABLE items RENAME TO moved", "renamed", "ALTER TABLE moved RENAME TO items"),
        ("ALTER TABLE items DROP label", "label", "ALTER TABLE items ADD label text"),
        ("CREATE TABLE child () INHERITS (items)", "inherits", "DROP TABLE child"),
        (
            "ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "Row-level security",
            "ALTER TABLE items DISABLE ROW LEVEL SECURITY",
        ),
    ],
)
def test_a_view_fails_with_the_cause_and_heals(cache, change, cause, repair):
    cache.database.execute("CREATE TABLE other (id int PRIMARY KEY)")
    cache.create_view("bystander", "SELECT id FROM other")
    cache_items(cache)
    cache.database.execute(change)
    assert cause in failure(cache.weir, "v")
    cache.database.execute("INSERT INTO other VALUES (1)")
    cache.check("bystander")
    cache.database.execute(repair + "; UPDATE items SET amount = 0")
    wait_until(lambda: cache.weir.views()["v"]["state"] == "live", "the view to heal")
    cache.check()


def test_a_table_that_loses_its_identity_is_unpublished(cache):
    cache_items(cache)
    cache.database.execute("ALTER TABLE items REPLICA IDENTITY NOTHING")
    wait_until(lambda: not published(cache.database), "the table to be unpublished")
    cache.database.execute("UPDATE items SET amount = 0")
    cache.database.execute(remedy(failure(cache.weir, "v")))
    wait_until(lambda: cache.weir.views()["v"]["state"] == "live", "the view to heal")
    cache.check()


def test_a_table_that_gains_a_keyless_partition_is_unpublished(cache):
    cache.database.execute("""
        CREATE TABLE t (zone int) PARTITION BY LIST (zone);
        CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
        ALTER TABLE t1 REPLICA IDENTITY FULL;
    """)
    cache.create_view("v", "SELECT count(*) AS n FROM t")
    cache.check()
    cache.database.execute("CREATE TABLE t2 PARTITION OF t DEFAULT; INSERT INTO t VALUES (2), (3)")
    wait_until(lambda: not published(cache.database), "the table to be unpublished")
    cache.database.execute("DELETE FROM t WHERE zone = 2")
    assert "ALTER TABLE public.t2 REPLICA IDENTITY FULL" in failure(cache.weir, "v")


def test_changes_hidden_by_altering_the_publication_are_not_lost(bare_cache):
    bare_cache.create_connector({"publication.name": "p"})
    cache_items(bare_cache)
    write = "UPDATE items SET amount = amount + 1;"
    for statements in (
        "ALTER PUBLICATION p DROP TABLE items;" + write,
        "ALTER PUBLICATION p DROP TABLE items;" + write + "ALTER PUBLICATION p ADD TABLE items",
        "ALTER PUBLICATION p SET (publish = 'insert');"
        + write
        + "ALTER PUBLICATION p SET (publish = 'insert, update, delete, truncate')",
        "DROP PUBLICATION p;" + write + "CREATE PUBLICATION p FOR TABLE items",
        "DROP PUBLICATION p;" + write,
    ):
        bare_cache.database.execute(statements)
        bare_cache.check()


def test_a_spell_as_an_unlogged_table_is_noticed(bare_cache):
    bare_cache.database.admin("CREATE PUBLICATION everything FOR ALL TABLES")
    bare_cache.create_connector({"publication.name": "everything"})
    cache_items(bare_cache)
    bare_cache.database.execute("""
        ALTER TABLE items SET UNLOGGED; UPDATE items SET amount = 0; ALTER TABLE items SET LOGGED
    """)
    bare_cache.check()
    bare_cache.database.execute("ALTER TABLE items SET UNLOGGED")
    assert "SET LOGGED" in failure(bare_cache.weir, "v")
