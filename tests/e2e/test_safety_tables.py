"""Weir publishes only what is safe, with the least privilege, and gets out of the way."""

from capture_tools import (
    ITEMS,
    Proxy,
    cache_items,
    make_role,
    publications,
    published,
    remedy,
    slots,
    trouble,
)
from harness import refusal
from weir_server import wait_until

UNSAFE = {
    "keyless": ("CREATE TABLE keyless (id int)", "no primary key"),
    "deferred": ("CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)", "deferrable"),
    "mute": (
        "CREATE TABLE mute (id int PRIMARY KEY); ALTER TABLE mute REPLICA IDENTITY NOTHING",
        "NOTHING",
    ),
    "lost": (
        """CREATE TABLE lost (id int NOT NULL); CREATE UNIQUE INDEX gone ON lost (id);
           ALTER TABLE lost REPLICA IDENTITY USING INDEX gone; DROP INDEX gone""",
        "index",
    ),
    "derived": (
        "CREATE TABLE derived (id int, k int GENERATED ALWAYS AS (id) STORED PRIMARY KEY)",
        "generated",
    ),
    "fleeting": ("CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY)", "unlogged"),
    "split": (
        """CREATE TABLE split (id int) PARTITION BY HASH (id);
           ALTER TABLE split REPLICA IDENTITY FULL;
           CREATE TABLE leaf PARTITION OF split FOR VALUES WITH (MODULUS 1, REMAINDER 0)""",
        "public.leaf has no primary key",
    ),
    "local": (
        """CREATE TABLE local (id int) PARTITION BY HASH (id);
           CREATE TABLE keyed PARTITION OF local (PRIMARY KEY (id))
               FOR VALUES WITH (MODULUS 1, REMAINDER 0)""",
        "not a key of the whole table",
    ),
    "parent": (
        "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)",
        "inherits",
    ),
}


def test_an_unsafe_table_is_refused_with_a_fix_that_works(cache):
    database = cache.database
    for table, (definition, cause) in UNSAFE.items():
        query = f"SELECT count(*) AS n, sum(id) AS total FROM {table}"
        write = f"INSERT INTO {table} SELECT count(*) + 1 FROM {table}; UPDATE {table} SET id = -id"
        database.execute(definition)
        message = refusal(cache.create_view, f"{table}_view", query)
        assert cause in message
        assert table not in published(database)
        database.execute(write)
        database.execute(remedy(message))
        cache.create_view(f"{table}_view", query)
        cache.check(f"{table}_view")
        database.execute(write)
        cache.check(f"{table}_view")


def test_what_is_not_a_table_is_refused(cache):
    cache.database.admin("""
        CREATE VIEW plain AS SELECT 1 AS id;
        CREATE MATERIALIZED VIEW stored AS SELECT 1 AS id;
        CREATE FOREIGN DATA WRAPPER nowhere;
        CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
        CREATE FOREIGN TABLE remote (id int) SERVER far;
    """)
    for name, cause in ("plain", "a view"), ("stored", "materialized"), ("remote", "foreign"):
        assert cause in refusal(cache.create_view, "v", f"SELECT count(*) FROM {name}")
    assert cache.weir.views() == {}


def test_a_role_that_owns_nothing_is_led_through_each_step(bare_cache):
    cache, database = bare_cache, bare_cache.database
    role, url = make_role(database, "reader")
    database.execute(f"CREATE SCHEMA sales; SET search_path = sales; {ITEMS}")
    database.execute(remedy(refusal(cache.create_connector, {"connection.url": url})))
    cache.create_connector({"connection.url": url})

    query = "SELECT id, amount FROM sales.items"
    for expected in (
        f"GRANT USAGE ON SCHEMA sales TO {role};",
        f"GRANT SELECT ON sales.items TO {role};",
        "ALTER PUBLICATION weir_shop ADD TABLE sales.items;",
    ):
        assert remedy(refusal(cache.create_view, "v", query)) == expected
        database.execute(expected)
    database.execute("ALTER TABLE items ENABLE ROW LEVEL SECURITY")
    message = refusal(cache.create_view, "v", query)
    assert "Row-level security" in message
    database.admin(remedy(message))
    cache.create_view("v", query)
    cache.check()

    cache.weir.restart()
    database.execute("SET synchronous_commit = off; UPDATE items SET amount = 0")
    cache.check()
    cache.drop_view("v")
    cache.weir.sql("DROP CONNECTOR shop;")
    assert (slots(database), published(database)) == ([], ["items"])


def test_privileges_on_the_captured_columns_are_enough(bare_cache):
    role, url = make_role(bare_cache.database, "narrow")
    bare_cache.database.execute(f"""{ITEMS}
        GRANT SELECT (id, amount) ON items TO {role};
        CREATE PUBLICATION theirs FOR TABLE items;
    """)
    bare_cache.create_connector(
        {
            "connection.url": url,
            "publication.name": "theirs",
            "column.include.list": r"public\.items\.(id|amount)",
        }
    )
    bare_cache.create_view("v", "SELECT id, amount FROM items")
    bare_cache.check()


def test_a_publication_that_hides_changes_is_refused(bare_cache):
    database = bare_cache.database
    database.execute(ITEMS + "CREATE PUBLICATION theirs WITH (publish = 'insert')")
    bare_cache.create_connector(
        {"publication.name": "theirs", "publication.autocreate.mode": "disabled"}
    )
    for statement, cause in (
        ("SELECT", "leaves out"),
        ("SELECT", "publication.autocreate.mode"),
        ("ALTER PUBLICATION theirs SET TABLE items WHERE (id > 5)", "row filter"),
        ("ALTER PUBLICATION theirs SET TABLE items (id, label)", "column list"),
    ):
        database.execute(statement)
        message = refusal(bare_cache.create_view, "v", "SELECT id FROM items")
        assert cause in message
        database.execute(remedy(message))
    bare_cache.create_view("v", "SELECT id FROM items")
    bare_cache.check()


def test_only_the_tables_that_weir_added_are_taken_out(bare_cache):
    cache, database = bare_cache, bare_cache.database
    for table in "abcd":
        database.execute(f"CREATE TABLE {table} (id int PRIMARY KEY)")
    database.execute("CREATE PUBLICATION theirs FOR TABLE a")
    cache.create_connector({"publication.name": "theirs"})
    for table in "abcd":
        cache.create_view(f"v{table}", f"SELECT id FROM {table}")
    cache.check()
    cache.drop_view("va")
    cache.drop_view("vb")
    wait_until(lambda: published(database) == ["a", "c", "d"], "b to be released")

    with database.connect() as migration, migration.transaction():
        migration.execute("LOCK c")
        cache.drop_view("vc")
        cache.weir.kill()
    cache.weir.start()
    wait_until(lambda: published(database) == ["a", "d"], "c to be released after the crash")

    cache.drop_view("vd")
    cache.weir.sql("DROP CONNECTOR shop;")
    assert (publications(database), published(database)) == (["theirs"], ["a"])


def test_a_load_yields_to_a_migration_and_tries_again(bare_cache):
    bare_cache.database.execute(
        ITEMS + "INSERT INTO items SELECT n, md5(n::text), n FROM generate_series(21, 5000) n"
    )
    with Proxy(bare_cache.database) as proxy:
        bare_cache.create_connector({"connection.url": proxy.url})
        proxy.hold(b"item 7\t")
        bare_cache.create_view("v", "SELECT count(*) AS n, sum(amount) AS total FROM items")
        proxy.await_held()
        bare_cache.database.execute("SET lock_timeout = '20s'; ALTER TABLE items ADD extra int")
        bare_cache.check()
        wait_until(lambda: "read 5000 rows" in bare_cache.weir.log(), "the second attempt")


def test_publishing_waits_for_a_migration_without_holding_up_other_views(cache):
    cache_items(cache)
    cache.database.execute("CREATE TABLE busy (id int PRIMARY KEY); INSERT INTO busy VALUES (1)")
    with cache.database.connect() as migration, migration.transaction():
        migration.execute("LOCK busy")
        cache.create_view("w", "SELECT id FROM busy")
        cache.database.execute("UPDATE items SET amount = 0")
        cache.check("v")
        assert "lock timeout" in trouble(cache.weir)
    cache.check()
