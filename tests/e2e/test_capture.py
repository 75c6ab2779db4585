"""Rows reach views exactly, whatever the table's identity, storage and partitions."""

import json

import pytest
from capture_tools import ITEMS, Proxy, cache_items, loads, published
from harness import PASSWORD, ROLE, Cache, Database, refusal
from weir_server import ROOT, wait_until

PARTITIONS = """
    CREATE TABLE parts (id int, zone int, label text, PRIMARY KEY (id, zone))
        PARTITION BY LIST (zone);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
    CREATE TABLE parts_2 (junk int, label text, zone int NOT NULL, id int NOT NULL);
    ALTER TABLE parts_2 DROP junk, REPLICA IDENTITY FULL;
    ALTER TABLE parts ATTACH PARTITION parts_2 FOR VALUES IN (2);
    CREATE TABLE parts_3 PARTITION OF parts FOR VALUES IN (3) PARTITION BY HASH (id);
    CREATE TABLE parts_3a PARTITION OF parts_3 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO parts SELECT n, 1 + n % 3, 'p' || n FROM generate_series(1, 30) n;
    CREATE TABLE spare (id int, zone int, label text, PRIMARY KEY (id, zone));
    INSERT INTO spare VALUES (100, 4, 'spare');
"""


def run_and_check(cache, *transactions):
    for statements in transactions:
        cache.database.execute(statements)
        cache.check()


def test_the_example_config_feeds_a_view(bare_cache, database):
    database.execute("CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE other (LIKE orders)")
    example = json.loads((ROOT / "config/postgres-connector.json").read_text())
    url = database.server.url(database.name, ROLE)
    example["config"] |= {"connection.url": url, "database.password": PASSWORD}
    bare_cache.weir.connect_api.post("/connectors", example).checked()
    bare_cache.create_view("v", "SELECT * FROM orders")
    run_and_check(bare_cache, "INSERT INTO orders VALUES (1)")
    assert "other" in refusal(bare_cache.create_view, "w", "SELECT * FROM other")


@pytest.mark.parametrize(
    "identity",
    [
        "ADD PRIMARY KEY (code, id)",
        "ADD PRIMARY KEY (id) INCLUDE (amount), REPLICA IDENTITY FULL",
        "ADD PRIMARY KEY (id) DEFERRABLE, REPLICA IDENTITY FULL",
        "ADD PRIMARY KEY (id), REPLICA IDENTITY USING INDEX by_code",
        "REPLICA IDENTITY USING INDEX by_code",
        "REPLICA IDENTITY FULL",
    ],
)
def test_key_changes_toast_and_truncate_stream_under_every_identity(cache, identity):
    cache.database.execute(f"""
        CREATE TABLE t (id int NOT NULL, body text, code text NOT NULL, amount int);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL, ALTER code SET STORAGE EXTERNAL;
        CREATE UNIQUE INDEX by_code ON t (code);
        ALTER TABLE t {identity};
        INSERT INTO t SELECT n, repeat(md5(n::text), 200), repeat(md5(n::text), 1 + n % 2 * 70), n
            FROM generate_series(1, 10) n;
    """)
    cache.create_view("v", "SELECT id, body, code, amount FROM t", key="id")
    cache.check()
    run_and_check(
        cache,
        "UPDATE t SET amount = amount + 1",
        "UPDATE t SET id = id + 100 WHERE id < 5",
        "UPDATE t SET code = code || 'x' WHERE id > 7; UPDATE t SET body = NULL WHERE id = 6",
        "DELETE FROM t WHERE id IN (5, 8, 101)",
        "INSERT INTO t VALUES (50, '', 'gone', 0); TRUNCATE t; INSERT INTO t VALUES (1, '', '', 1)",
    )
    assert loads(cache.weir) == 1


def test_a_keyless_table_is_a_multiset(cache):
    cache.database.execute("""
        CREATE TABLE t (kind int, note json);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT n % 2, NULL FROM generate_series(1, 10) n;
        ALTER TABLE t ADD weight int DEFAULT 7;
    """)
    cache.create_view("v", "SELECT kind, count(*) AS n, sum(weight) AS w FROM t GROUP BY kind")
    cache.check()
    run_and_check(
        cache,
        "DELETE FROM t WHERE ctid = '(0,1)'",
        "UPDATE t SET kind = NULL, note = '{}' WHERE ctid IN ('(0,2)', '(0,4)')",
        "DELETE FROM t WHERE kind IS NULL",
    )
    assert loads(cache.weir) == 1


def test_deferred_keys_may_be_swapped(cache):
    cache.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, label text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 'a'), (2, 'b');
    """)
    cache.create_view("v", "SELECT id, label FROM t")
    cache.check()
    run_and_check(cache, "UPDATE t SET id = 3 - id")


@pytest.mark.parametrize(
    "publication",
    [None, "FOR TABLE parts WITH (publish_via_partition_root)", "FOR ALL TABLES"],
)
def test_partitions_are_followed(bare_cache, publication):
    cache = bare_cache
    cache.database.execute(PARTITIONS)
    if publication:
        cache.database.admin(f"CREATE PUBLICATION theirs {publication}")
    cache.create_connector({"publication.name": publication and "theirs"})
    cache.create_view("v", "SELECT id, zone, label FROM parts")
    cache.check()
    run_and_check(
        cache,
        "UPDATE parts SET label = label || '!'; INSERT INTO parts_2 VALUES ('direct', 2, 77)",
        "UPDATE parts SET zone = 1 + zone % 3 WHERE id < 10; DELETE FROM parts WHERE id > 25",
    )
    assert loads(cache.weir) == 1
    attach = "ALTER TABLE parts ATTACH PARTITION spare FOR VALUES IN (4);"
    detach = "ALTER TABLE parts DETACH PARTITION spare;"
    run_and_check(
        cache,
        "TRUNCATE parts_1",
        attach,
        detach + "UPDATE spare SET label = 'unseen';" + attach,
        detach,
        attach + "INSERT INTO parts VALUES (101, 4, 'passing');" + detach,
        "DROP TABLE parts_3",
        "TRUNCATE parts; INSERT INTO parts VALUES (1, 1, 'last')",
    )


def test_a_partition_can_be_read_beside_its_table(cache):
    cache.database.execute(PARTITIONS)
    cache.create_view("whole", "SELECT id, zone, label FROM parts")
    cache.create_view("part", "SELECT id, zone, label FROM parts_2")
    cache.check()
    run_and_check(cache, "UPDATE parts SET label = 'both'")
    cache.drop_view("whole")
    wait_until(lambda: published(cache.database) == ["parts_2"], "the partition alone")
    run_and_check(cache, "UPDATE parts SET label = 'alone'")


def test_text_formats_do_not_depend_on_the_databases_defaults(bare_cache):
    database = bare_cache.database
    database.execute(r"""
        CREATE TYPE mood AS ENUM ('sad', 'a,"b');
        CREATE DOMAIN price AS numeric(8,2);
        CREATE DOMAIN moods AS mood[];
        CREATE TABLE "Odd ""T"" \" (id int PRIMARY KEY, "a b" text, at timestamptz, day date,
            span interval, raw bytea, ratio float8, p price, ps price[], m moods, spot point);
    """)
    for setting in (
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
        "extra_float_digits = -5",
        "statement_timeout = 1",
        "default_transaction_read_only = on",
        "quote_all_identifiers = on",
    ):
        database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    insert = r"""INSERT INTO "Odd ""T"" \" VALUES ({}, E'\t\n\r\b\f\013\\N \\ é',
        '2024-02-03 04:05+00', '2024-02-03', '-1 day 2 hours', '\x005c', 1 / 3.0, 1.5,
        '{{1,NULL}}', ARRAY['a,"b'::mood], '(1,2)')"""
    database.execute(insert.format(1))
    bare_cache.create_connector()
    bare_cache.create_view("v", r'SELECT * FROM "Odd ""T"" \"')
    bare_cache.check()
    run_and_check(bare_cache, insert.format(2))


def test_a_latin1_database_is_read_as_utf8(postgres, make_weir):
    database = Database(postgres, "latin", "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    cache = Cache(make_weir(), database)
    database.execute("CREATE TABLE é (ü text PRIMARY KEY); INSERT INTO é VALUES ('Ça')")
    cache.create_connector()
    cache.create_view("v", "SELECT ü, lower(ü) AS low FROM é")
    cache.check()
    run_and_check(cache, "INSERT INTO é VALUES ('Éß')")
    cache.weir.stop()
    database.drop()


def test_collations_are_carried(cache):
    cache.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, plain text, c text COLLATE "C",
            icu text COLLATE "tr-x-icu");
        INSERT INTO t VALUES (1, 'ÉI', 'ÉI', 'ÉI'), (2, 'a', 'a', 'a');
    """)
    cache.create_view("v", "SELECT id, lower(plain) a, lower(c) b, lower(icu) c FROM t")
    cache.create_view("w", "SELECT min(plain) AS a, min(c) AS b, min(icu) AS c FROM t")
    cache.check()


def test_include_and_exclude_lists(bare_cache):
    cache = bare_cache
    cache.database.execute("""
        CREATE SCHEMA hidden;
        CREATE TABLE hidden.t1 (id int PRIMARY KEY);
        CREATE TABLE t1 (id int PRIMARY KEY, secret text, label text);
        CREATE TABLE t22 (secret int PRIMARY KEY, label text);
        CREATE TABLE t1_more (id int PRIMARY KEY);
        INSERT INTO t1 VALUES (1, 'classified', 'a');
    """)
    cache.create_connector(
        {
            "schema.exclude.list": "hid.*",
            "table.include.list": r" other , \w+\.T\d{1\,2} ",
            "column.exclude.list": r".*\.secret",
        }
    )
    cache.create_view("v", "SELECT * FROM t1")
    assert cache.weir.rows("v") == [{"id": 1, "label": "a"}]
    cache.database.execute("INSERT INTO t1 VALUES (2, 'classified', 'b')")
    assert cache.weir.rows("v")[1] == {"id": 2, "label": "b"}
    assert "secret" in refusal(cache.create_view, "w", "SELECT id, secret FROM t1")
    assert "t1_more" in refusal(cache.create_view, "w", "SELECT id FROM t1_more")
    assert "t1" in refusal(cache.create_view, "w", "SELECT id FROM hidden.t1")
    assert "column list" in refusal(cache.create_view, "w", "SELECT count(label) FROM t22")
    cache.weir.stop()
    for path in cache.weir.data_directory.rglob("*"):
        assert not path.is_file() or b"classified" not in path.read_bytes()


def test_generated_columns_are_refused_and_the_rest_is_captured(cache):
    cache.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, n int);
        INSERT INTO t (id, n) VALUES (1, 1);
    """)
    assert "generated" in refusal(cache.create_view, "w", "SELECT id, twice FROM t")
    cache.create_view("v", "SELECT id, n FROM t")
    cache.check()
    run_and_check(cache, "INSERT INTO t (id, n) VALUES (2, 5); UPDATE t SET n = 9 WHERE id = 1")


def test_the_debezium_spelling_of_a_config_works(bare_cache):
    database = bare_cache.database
    bare_cache.create_connector(
        {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "connection.url": None,
            "database.hostname": "127.0.0.1",
            "database.port": database.server.port,
            "database.user": ROLE,
            "database.password": PASSWORD,
            "database.dbname": database.name,
            "database.sslmode": "disable",
            "plugin.name": "pgoutput",
            "tasks.max": 1,
        }
    )
    cache_items(bare_cache)
    assert PASSWORD not in str(bare_cache.weir.sql("DESCRIBE CONNECTOR shop; SHOW CONNECTORS;"))


def test_a_writer_from_before_the_table_was_published_is_not_missed(cache):
    cache.database.execute(ITEMS)
    with cache.database.connect() as writer, writer.transaction():
        writer.execute("INSERT INTO items VALUES (100, 'early', 1)")
        cache.create_view("v", "SELECT id, label FROM items")
        wait_until(lambda: published(cache.database), "the table to be published")
        writer.execute("INSERT INTO items VALUES (101, 'late', 1)")
        assert cache.weir.lookup("v", 1).status == 503
    cache.check()


@pytest.mark.parametrize(
    ("moment", "statements"),
    [
        (b"CREATE_REPLICATION_SLOT", "UPDATE items SET amount = amount + 1"),
        (b"COPY (SELECT", "UPDATE items SET id = id + 100; DELETE FROM items WHERE id = 103"),
        (b"LIMIT 0", "TRUNCATE items; INSERT INTO items VALUES (1, 'new', 1)"),
        (b"LIMIT 0", "ALTER TABLE items ALTER amount TYPE int USING amount * 2"),
        (b"LIMIT 0", "ALTER TABLE items DROP label"),
    ],
)
def test_writes_and_migrations_during_a_load(bare_cache, moment, statements):
    bare_cache.database.execute(ITEMS)
    with Proxy(bare_cache.database) as proxy:
        bare_cache.create_connector({"connection.url": proxy.url})
        proxy.hold(moment)
        bare_cache.create_view("v", "SELECT count(*) AS n, sum(amount + id) AS total FROM items")
        proxy.await_held()
        bare_cache.database.execute(statements)
        proxy.released.set()
        bare_cache.check()


def test_a_huge_transaction_that_is_cut_short_is_applied_once(bare_cache):
    with Proxy(bare_cache.database) as proxy:
        bare_cache.create_connector({"connection.url": proxy.url})
        bare_cache.database.execute("""
            CREATE TABLE t (n int, label text);
            ALTER TABLE t REPLICA IDENTITY FULL;
        """)
        bare_cache.create_view("v", "SELECT count(*) AS n, sum(n) AS total FROM t")
        bare_cache.check()
        proxy.cut_after = b"middle"
        run_and_check(
            bare_cache,
            """INSERT INTO t SELECT n, CASE n / 10 WHEN 2000 THEN 'middle' ELSE md5(n::text) END
               FROM generate_series(1, 30000) n""",
        )
        assert (proxy.cuts, loads(bare_cache.weir)) == (1, 1)


def test_a_strong_read_sees_an_asynchronous_commit(cache):
    cache_items(cache)
    cache.database.execute("SET synchronous_commit = off")
    for amount in range(30):
        cache.database.execute("UPDATE items SET amount = %s WHERE id = 1", [amount])
        assert cache.weir.lookup("v", 1, consistency="strong").json()["amount"] == amount


def test_the_lag_grows_while_the_connection_hangs(bare_cache):
    weir = bare_cache.weir
    with Proxy(bare_cache.database) as proxy:
        bare_cache.create_connector({"connection.url": proxy.url})
        cache_items(bare_cache)
        proxy.flowing.clear()
        wait_until(lambda: weir.lookup("v", 1, max_lag_ms=1200).status == 503, "the lag to grow")
        proxy.flowing.set()
        wait_until(lambda: weir.lookup("v", 1, max_lag_ms=1000).status == 200, "the lag to fall")
        proxy.flowing.clear()
        assert weir.lookup("v", 1, consistency="strong", timeout_ms=100).status == 503
        weir.stop()
