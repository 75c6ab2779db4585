"""The JDBC source's records, from PostgreSQL, MariaDB, SQLite and ODBC."""

import json
import random
import socket
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from daemons import MariadbServer, Pooler
from harness import PASSWORD, refusal
from polled_sources import SOURCE, await_log, column, envelopes, on, poll, typed_values
from sink_targets import MariadbTarget, SqliteTarget
from weir_server import ROOT, wait_until

thorough = pytest.mark.thorough
everywhere = on("postgres", "mariadb", "sqlite", "odbc")
BY_ID = {"incrementing.column.name": "id"}
BY_TIME = {"timestamp.column.name": "at"}
MOMENT = "2024-02-29 23:59:58.123456"
MILLIS = 1709251198123


def create_items(target, *rows):
    moment = "DATETIME(6)" if target.kind == "mariadb" else "TIMESTAMP"
    target.run(f"CREATE TABLE items (id BIGINT NOT NULL PRIMARY KEY, at {moment} NOT NULL)")
    insert(target, *rows)


def insert(target, *rows):
    """Each is an id, or an id and a time."""
    pairs = [row if isinstance(row, tuple) else (row, MOMENT) for row in rows]
    if pairs:
        target.run(f"INSERT INTO items VALUES {', '.join(map(repr, pairs))}")


def await_offset(source, **offset):
    wait_until(lambda: [place["offset"] for place in source.offsets()] == [offset], str(offset))
    return source.offsets()[0]["partition"]


def failure(source):
    trace = source.await_state("FAILED")["trace"]
    assert "keeps trying" not in trace
    return trace


@everywhere
def test_the_combined_mode_resumes_within_one_microsecond(target, worker):
    create_items(target, 3, 1, (2, "2024-01-01 00:00:00"))
    source = poll(worker, target, "timestamp+incrementing", BY_ID | BY_TIME)
    partition = await_offset(source, incrementing=3, timestamp=MILLIS, timestamp_nanos=123456000)
    home = {"sqlite": "", "mariadb": f"{getattr(target, 'name', '')}."}.get(target.kind, "public.")
    assert partition == {"protocol": "1", "table": f"{home}items"}
    source.stop()
    insert(target, 4, (0, "2024-02-29 23:59:58.123457"))
    target.run("UPDATE items SET at = '2025-01-01 00:00:00' WHERE id = 2")
    source.call("PUT", "/resume")
    assert column(worker, 6) == [2, 1, 3, 4, 0, 2]
    record = worker.records("items")[1]
    assert record["key"] is None
    envelope = json.loads(record["value"])
    assert (envelope["schema"]["name"], envelope["payload"]) == ("items", {"id": 1, "at": MILLIS})


@thorough
@pytest.mark.randomised
@everywhere
def test_kills_neither_lose_nor_repeat_a_row(target, worker):
    generator = random.Random(5)
    create_items(target)
    poll(worker, target, "incrementing", BY_ID | {"batch.max.rows": "7"})
    for turn in range(5):
        insert(target, *range(turn * 1000, turn * 1000 + 1000))
        time.sleep(generator.random() / 10)
        worker.weir.restart(kill=True)
    assert column(worker, 5000) == list(range(5000))


@on("postgres")
def test_an_offset_passes_a_time_only_with_its_last_row(target, worker):
    target.run("CREATE TABLE items (id int, at timestamp NOT NULL, amount numeric(3))")
    target.run(f"INSERT INTO items VALUES (1, '2024-01-01', 0), (2, '{MOMENT}', 0)")
    target.run(f"INSERT INTO items VALUES (3, '{MOMENT}', 'NaN')")
    config = BY_TIME | {"batch.max.rows": "1", "query.suffix": ", id"}
    source = poll(worker, target, "timestamp", config)
    assert 'column "amount" does not fit' in failure(source)
    await_offset(source, timestamp=1704067200000, timestamp_nanos=0)
    target.run("UPDATE items SET amount = 0")
    source.call("POST", "/tasks/0/restart")
    assert column(worker, 4) == [1, 2, 2, 3]
    await_log(worker, "mode=timestamp+incrementing loses none")


TYPES = {
    "postgres": {
        "boolean": ("true", "boolean", True),
        "smallint": ("-32768", "int16", -32768),
        "bigint": (str(-(2**63)), "int64", -(2**63)),
        "oid": ("4294967295", "int64", 2**32 - 1),
        "real": ("1.5", "float", 1.5),
        "float8": ("0.1234567890123456", "double", 0.1234567890123456),
        "money": ("'-1234.5'", "double", -1234.5),
        "numeric(30,2)": ("-1e25", "Decimal(30,2)", Decimal("-1e25")),
        "numeric(3,-2)": ("12345", "Decimal(3,-2)", Decimal(12300)),
        "numeric": ("1.5", "Decimal(0,127)", Decimal("1.5")),
        "text": (r"E'é\t\\N\n'", "string", "é\t\\N\n"),
        "char(3)": ("'a'", "string", "a  "),
        "mood": ("'glad'", "string", "glad"),
        "jsonb": ("'[1,2]'", "string", "[1, 2]"),
        "uuid": (f"'{'a' * 32}'", "string", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        "bytea": (r"'\x00ff9a'", "bytes", b"\0\xff\x9a"),
        "bit(1)": ("B'1'", "boolean", True),
        "bit(3)": ("B'101'", "int8", 5),
        "bit(9)": ("B'100000010'", "bytes", b"\1\2"),
        "date": ("'1500-03-01'", "Date", -171595),
        "time": ("'01:02:03.0049'", "Time", 3723004),
        "timetz": ("'01:00+02'", "Time", 23 * 3600000),
        "timestamp": ("'1969-12-31 23:59:59.9995'", "Timestamp", -1),
        "timestamp(0)": ("'infinity'", "Timestamp", 9223372036825200000),
        "timestamptz": ("'2024-03-01 05:29:58.123+05:30'", "Timestamp", MILLIS),
        "int": ("NULL", "int32", None),
        "int[]": ("'{1}'", None, None),
        "interval": ("'1 day'", None, None),
    },
    "mariadb": {
        "BOOLEAN": ("true", "int8", 1),
        "BIT(1)": ("1", "int8", 1),
        "BIT(9)": ("258", "bytes", b"\1\2"),
        "TINYINT UNSIGNED": ("255", "int16", 255),
        "MEDIUMINT": ("-5", "int32", -5),
        "INT UNSIGNED": ("4294967295", "int64", 2**32 - 1),
        "BIGINT UNSIGNED": (str(2**63 - 1), "int64", 2**63 - 1),
        "FLOAT": ("1.5", "float", 1.5),
        "DOUBLE": ("1e300", "double", 1e300),
        "DECIMAL(30,2)": ("-12.5", "Decimal(30,2)", Decimal("-12.5")),
        "DECIMAL(5) UNSIGNED": ("7", "Decimal(5,0)", Decimal(7)),
        "TEXT CHARSET latin1": ("'é'", "string", "é"),
        "VARCHAR(9) COLLATE utf8mb4_bin": ("'😀'", "string", "😀"),
        "SET('a','b')": ("'a,b'", "string", "a,b"),
        "JSON": ("'[1]'", "string", "[1]"),
        "BLOB": ("x'00ff'", "bytes", b"\0\xff"),
        "YEAR": ("1971", "Date", 365),
        "DATE NOT NULL": ("'0000-00-00'", "Date", None),
        "TIME(3)": ("'01:02:03.004'", "Time", 3723004),
        "DATETIME(6)": (f"'{MOMENT}'", "Timestamp", MILLIS),
        "TIMESTAMP(6) NULL": (f"'{MOMENT}'", "Timestamp", MILLIS),
    },
    "sqlite": {
        "INTEGER": (str(2**40), "int64", 2**40),
        "INT": ("1", "int64", 1),
        "BOOLEAN": ("0", "boolean", False),
        "REAL": ("0.1234567890123456", "double", 0.1234567890123456),
        "DECIMAL(10,2)": ("-1.255", "Decimal(10,2)", Decimal("-1.26")),
        "VARCHAR(3)": ("12345", "string", "12345"),
        "BLOB": ("x'00ff'", "bytes", b"\0\xff"),
        "DATE": ("'1970-01-03'", "Date", 2),
        "TIMESTAMP": (str(MILLIS), "Timestamp", MILLIS),
        "DATETIME": ("'2024-03-01T01:59:58.123+02:00'", "Timestamp", MILLIS),
    },
    "odbc": {
        "boolean": ("true", "boolean", True),
        "bigint": (str(-(2**63)), "int64", -(2**63)),
        "float8": ("0.1234567890123456", "double", 0.1234567890123456),
        "numeric(30,2)": ("-12.5", "Decimal(30,2)", Decimal("-12.5")),
        "text": ("repeat('é😀', 999)", "string", "é😀" * 999),
        "bytea": (r"decode(repeat('00ff', 256), 'hex')", "bytes", b"\0\xff" * 256),
        "date": ("'1970-01-03'", "Date", 2),
        "timestamp": (f"'{MOMENT}'", "Timestamp", MILLIS),
        "int": ("NULL", "int32", None),
    },
}


@everywhere
def test_columns_take_confluents_types(target, worker):
    types = TYPES[target.kind]
    if target.kind == "postgres":
        target.run("CREATE TYPE mood AS ENUM ('glad')")
        target.run(f"ALTER DATABASE {target.database.name} SET DateStyle = German")
        target.run(f"ALTER DATABASE {target.database.name} SET bytea_output = 'escape'")
    columns = ", ".join(f'"{kind}" {kind}' for kind in types)
    target.run(f"CREATE TABLE items ({columns})")
    target.run(f"INSERT INTO items VALUES ({', '.join(given for given, _, _ in types.values())})")
    poll(worker, target, "bulk")
    wanted = {name: (kind, value) for name, (_, kind, value) in types.items() if kind}
    assert typed_values(envelopes(worker, 1)[0]) == wanted
    assert ('leave out column "int[]"' in worker.weir.log()) == (target.kind == "postgres")


@on("postgres")
def test_the_mappings_of_numbers_and_times(target, worker):
    target.run("CREATE TABLE items (a numeric(4), b numeric(9,2), c numeric(20,2), d numeric)")
    target.run("ALTER TABLE items ADD at timestamp")
    target.run(f"INSERT INTO items VALUES (1, 2.5, 3.5, 300, '{MOMENT}')")
    cases = {
        "precision_only": (
            "nanos_long",
            "int16 Decimal(9,2) Decimal(20,2)",
            MILLIS * 10**6 + 456000,
        ),
        "best_fit": ("micros_string", "int16 double Decimal(20,2)", f"{MILLIS}456"),
        "best_fit_eager_double": (
            "nanos_iso_datetime_string",
            "int16 double double",
            "2024-02-29T23:59:58.123456000",
        ),
    }
    for mapping, (granularity, kinds, moment) in cases.items():
        config = {"numeric.mapping": mapping, "timestamp.granularity": granularity}
        poll(worker, target, "bulk", config | {"topic.prefix": mapping})
        found = typed_values(envelopes(worker, 1, f"{mapping}items")[0])
        assert found.pop("at")[1] == moment
        assert found.pop("d") == ("Decimal(0,127)", 300)
        assert list(found.values()) == list(zip(kinds.split(), [1, 2.5, 3.5], strict=True))


@pytest.fixture
def leaky_driver(tmp_path, monkeypatch):
    """PostgreSQL's ODBC driver loses the result of a statement that it fails to prepare."""
    (tmp_path / "leaks").write_text("leak:psqlodbcw.so\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={tmp_path / 'leaks'}")


@thorough
@everywhere
@pytest.mark.usefixtures("leaky_driver")
def test_a_query_with_an_outer_join(target, worker):
    create_items(target, 1, 2)
    target.run("CREATE TABLE notes (item BIGINT NOT NULL, note VARCHAR(9) NOT NULL)")
    target.run("INSERT INTO notes VALUES (1, 'first')")
    query = "SELECT i.id, note FROM items i LEFT JOIN notes ON item = i.id -- all of them"
    config = {"query": query, "topic.prefix": "joined", "incrementing.column.name": "i.id"}
    source = poll(worker, target, "incrementing", config | {"query.suffix": "LIMIT 1"})
    assert column(worker, 2, "note", "joined") == ["first", None]
    assert "name" not in envelopes(worker, 2, "joined")[0]["schema"]
    assert await_offset(source, incrementing=2) == {"query": "query"}

    source.call("PATCH", "/config", {"query": "SELECT id FROM items i WHERE id > 0"})
    assert "SELECT * FROM (...)" in failure(source)


@thorough
def test_a_zone_that_is_not_the_servers(target, worker):
    """MariaDB's is +05:30. Without db.timezone the row would be in the future."""
    local = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=5)
    create_items(target, (1, (local + timedelta(hours=9)).strftime("%F %T")))
    insert(target, (2, (local + timedelta(hours=10)).strftime("%F %T")))
    source = poll(worker, target, "timestamp", BY_TIME | {"db.timezone": "Asia/Tokyo"})
    await_offset(source, timestamp=int(local.timestamp()) * 1000, timestamp_nanos=0)
    await_log(worker, "stamped in the future")
    assert column(worker, 1, "at") == [local.timestamp() * 1000]


@on("postgres")
def test_rows_of_the_hour_that_repeats_wait_for_its_second_time(target, worker):
    def as_if_at(*utc):
        delay = datetime.now(UTC) - datetime(2024, 10, 27, *utc, tzinfo=UTC)
        return {"timestamp.delay.interval.ms": str(int(delay.total_seconds() * 1000))}

    create_items(target, (1, "2024-10-27 01:50:00"), (2, "2024-10-27 02:40:00"))
    config = BY_TIME | {"db.timezone": "Europe/Paris"}
    source = poll(worker, target, "timestamp", config | as_if_at(0, 50))
    assert column(worker, 1) == [1]
    insert(target, (3, "2024-10-27 02:10:00"))
    source.call("PATCH", "/config", as_if_at(1, 50))
    assert column(worker, 3) == [1, 3, 2]


@on("sqlite")
def test_sqlite_orders_times_however_they_are_held(target, worker):
    create_items(target, (1, "2024-03-01T00:00:01"), (2, "2024-03-01 00:00:02"), (0, MILLIS))
    insert(target, (3, MILLIS + 9000), (9, "1960-01-01"))
    poll(worker, target, "timestamp", BY_TIME)
    assert column(worker, 4) == [0, 1, 2, 3]
    await_log(worker, '1 rows of "items" will never be read')


@thorough
@on("postgres")
def test_a_delay_waits_for_a_late_commit(target, worker):
    create_items(target)
    poll(worker, target, "timestamp", BY_TIME | {"timestamp.delay.interval.ms": "3000"})
    with target.database.connect() as slow, slow.transaction():
        slow.execute("INSERT INTO items VALUES (1, now())")
        target.run("INSERT INTO items VALUES (2, now())")
        time.sleep(0.5)
    assert column(worker, 2) == [1, 2]


@thorough
@on("postgres")
def test_where_it_starts(target, worker):
    create_items(target, (1, "2020-01-01"), 2, 3)
    poll(worker, target, "timestamp", BY_TIME | {"timestamp.initial": "1600000000000"})
    assert sorted(column(worker, 2)) == [2, 3]

    now = poll(
        worker, target, "timestamp", BY_TIME | {"timestamp.initial": "-1", "topic.prefix": "a"}
    )
    wait_until(now.offsets, "the start to be stored")
    now.stop()
    target.run("INSERT INTO items VALUES (4, now())")
    now.call("PUT", "/resume")
    assert column(worker, 1, topic="aitems") == [4]

    older = poll(
        worker, target, "incrementing", BY_ID | {"topic.prefix": "b", "table.whitelist": "x"}
    )
    older.stop()
    place = {"partition": {"table": "items"}, "offset": {"incrementing": "2"}}
    assert "whole numbers" in refusal(older.call, "PATCH", "/offsets", {"offsets": [place]})
    older.call("PATCH", "/offsets", {"offsets": [place | {"offset": {"incrementing": 2}}]})
    older.call("PATCH", "/config", {"table.whitelist": "items"})
    older.call("PUT", "/resume")
    assert column(worker, 2, topic="bitems") == [3, 4]


@thorough
@on("postgres")
def test_tables_come_change_and_go(target, worker):
    target.run('CREATE TABLE "Odd ""one" (n serial); CREATE TABLE items (n serial, old int)')
    target.run("INSERT INTO items (n) VALUES (1), (-1)")
    config = {
        "table.poll.interval.ms": "100",
        "table.blacklist": 'public.Odd "one',
        "tasks.max": "3",
    }
    source = poll(worker, target, "incrementing", config)
    await_log(worker, "their id is NULL or negative")
    envelopes(worker, 1)
    target.run("ALTER TABLE items DROP old, ADD new text; INSERT INTO items VALUES (2, 'x')")
    rows = [envelope["payload"] for envelope in envelopes(worker, 2)]
    assert rows == [{"n": 1, "old": None}, {"n": 2, "new": "x"}]
    target.run("DROP TABLE items")
    for number in range(6):
        target.run(f"CREATE TABLE t{number} (n serial); INSERT INTO t{number} VALUES (7)")
    assert [column(worker, 1, "n", f"t{number}") for number in range(6)] == [[7]] * 6
    await_log(worker, '"public.items" has gone')
    source.await_state("RUNNING")


@thorough
@on("postgres")
def test_which_tables_a_config_selects(target, worker):
    target.run("CREATE SCHEMA other; CREATE TABLE other.items AS SELECT 9 AS id")
    create_items(target, 1)
    target.run("CREATE TABLE root (id int) PARTITION BY LIST (id); CREATE VIEW seen AS TABLE items")
    target.run("CREATE TABLE leaf PARTITION OF root DEFAULT; INSERT INTO root VALUES (5)")
    assert "would share a topic" in failure(poll(worker, target, "bulk"))
    mapped = {"mode": "incrementing", "incrementing.column.mapping": ".*:id"}
    cases = [
        ({"schema.pattern": "pu_l%"}, {"items": 1, "leaf": 5}),
        ({"table.whitelist": '"other"."items",root,absent'}, {"items": 9, "root": 5}),
        ({"table.types": "VIEW"}, {"seen": 1}),
        (
            {"table.include.list": r"public\..*", "table.exclude.list": ".*items"}
            | mapped
            | {"validate.non.null": "false"},
            {"leaf": 5},
        ),
    ]
    for number, (config, wanted) in enumerate(cases):
        source = poll(worker, target, "bulk", config | {"topic.prefix": f"{number}-"})
        for table, value in wanted.items():
            assert column(worker, 1, topic=f"{number}-{table}") == [value]
        topics = source.call("GET", "/topics")[source.name]["topics"]
        assert set(topics) <= {f"{number}-{table}" for table in wanted}
    await_log(worker, '"absent" of table.whitelist names nothing')
    nullable = poll(worker, target, "bulk", {"table.include.list": ".*leaf"} | mapped)
    assert '"id" is nullable' in failure(nullable)


@on("sqlite")
def test_configs_that_cannot_work_are_refused(target, worker, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "other.db"
    sqlite = f"jdbc:odbc:Driver=SQLite3;Database={target.path}"
    cases = [
        ({"mode": "timestamp"}, "timestamp.column.name"),
        ({"query": "SELECT 1", "topic.prefix": "t", "table.whitelist": "a"}, "cannot be combined"),
        ({"query": "SELECT 1"}, "topic.prefix"),
        ({"query.masked": f"VACUUM INTO '{outside}'", "topic.prefix": "t"}, "one SELECT"),
        ({"table.include.list": "a", "incrementing.column.name": "id"}, "cannot be combined"),
        ({"table.include.list": "("}, "table.include.list"),
        ({"connection.cipher": "x"}, '"connection.cipher" is not supported'),
        ({"connection.url": "jdbc:mysql://127.0.0.1:1/d?trustStore=x"}, "is not supported"),
        ({"connection.url": f"jdbc:sqlite:{outside}"}, "allowed.paths"),
        ({"connection.url": f"jdbc:odbc:Driver=SQLite3;Database={outside}"}, "allowed.paths"),
        ({"connection.url": "jdbc:odbc:Driver=SQLite3;Server=x;Database=other"}, "whole path"),
        ({"connection.url": f"jdbc:odbc:Driver={outside}"}, "cannot have that value"),
        ({"connection.url": "jdbc:odbc:Driver=libsqlite3odbc.so"}, "not installed"),
        ({"connection.url": "jdbc:odbc:absent"}, "not in odbc.ini"),
        ({"connection.url": f"{sqlite};LoadExt=x"}, "is not supported"),
        ({"connection.url": sqlite, "connection.password": "a;LoadExt=x"}, "cannot have"),
    ]
    for config, reason in cases:
        assert reason in refusal(poll, worker, target, "bulk", config)
    assert not outside.exists()


@on("odbc")
@pytest.mark.usefixtures("leaky_driver")
def test_passwords_and_a_masked_query_are_not_shown(target, worker):
    source = poll(worker, target, "bulk", {"query.masked": "SELECT hush", "topic.prefix": "t"})
    shown = failure(source) + str(worker.weir.sql(f'DESCRIBE CONNECTOR "{source.name}";'))
    path = f"/connector-plugins/{SOURCE}/config/validate"
    config = {"connector.class": SOURCE, "connection.url": f"{target.url};PWD={PASSWORD}"}
    shown += str(worker.weir.connect_api.request("PUT", path, config).checked())
    assert "42703" in shown and "BoolsAsChar" in shown
    assert "hush" not in shown + worker.weir.log() and PASSWORD not in shown + worker.weir.log()


@thorough
def test_an_odbc_data_source(make_worker, monkeypatch, tmp_path):
    target = SqliteTarget(tmp_path / "target.db")
    create_items(target, 1, 2)
    (tmp_path / "odbc.ini").write_text(f"[shop]\nDriver = SQLite3\nDatabase = {target.path}\n")
    monkeypatch.setenv("ODBCINI", str(tmp_path / "odbc.ini"))
    worker = make_worker()
    target.url = "jdbc:odbc:shop"
    poll(worker, target, "incrementing", BY_ID | {"validate.non.null": "false"})
    assert column(worker, 2) == [1, 2]


@on("postgres")
def test_it_works_through_a_pooler_and_leaves_its_sessions_alone(target, worker):
    server = target.database.server
    target.run("CREATE SCHEMA other; CREATE TABLE other.items AS SELECT 1 AS id")
    target.run(f"ALTER DATABASE {target.database.name} SET IntervalStyle = iso_8601")
    with Pooler(server) as pooler:
        target.url = target.url.replace(f":{server.port}/", f":{pooler.port}/")
        config = {
            "connection.currentSchema": "other",
            "query": "TABLE items",
            "topic.prefix": "items",
        }
        source = poll(worker, target, "bulk", config | {"poll.interval.ms": "1"})
        with psycopg.connect(target.url.removeprefix("jdbc:"), autocommit=True) as application:
            for _ in range(50):
                assert application.execute("SHOW IntervalStyle", prepare=False).fetchall() == [
                    ("iso_8601",)
                ]
        assert column(worker, 10)[:10] == [1] * 10
        assert "retrying" not in worker.weir.log()
        source.stop()


@thorough
@on("postgres", "mariadb", "sqlite", "odbc")
def test_a_task_stops_while_its_query_hangs(target, worker):
    endless = "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n FROM r) SELECT max(n) FROM r"
    query = {"sqlite": endless, "mariadb": "SELECT sleep(60)"}.get(
        target.kind, "SELECT pg_sleep(60)"
    )
    source = poll(worker, target, "bulk", {"query": query, "topic.prefix": "t"})
    running = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    if target.kind == "postgres":
        wait_until(lambda: target.run(running), "the query")
    time.sleep(0.5)
    source.stop()
    if target.kind == "postgres":
        wait_until(lambda: not target.run(running), "the query to be cancelled")
    source.call("DELETE")
    assert "abandoned" not in worker.weir.log()


@thorough
def test_a_server_that_never_answers(worker):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for scheme in ("postgresql", "mysql"):
            url = f"jdbc:{scheme}://127.0.0.1:{silent.getsockname()[1]}/shop?password={PASSWORD}"
            source = worker.create(
                {"connector.class": SOURCE, "connection.url": url, "mode": "bulk"}
            )
            with silent.accept()[0]:
                source.stop()
    assert "abandoned" not in worker.weir.log()
    assert PASSWORD not in worker.weir.log()


@thorough
def test_a_database_that_is_down_is_waited_for(worker):
    with MariadbServer() as server:
        target = MariadbTarget(server, "shop")
        create_items(target, 1)
        source = poll(worker, target, "incrementing", BY_ID)
        limited = poll(
            worker,
            target,
            "incrementing",
            BY_ID | {"topic.prefix": "x", "query.retry.attempts": "1", "connection.attempts": "1"},
        )
        envelopes(worker, 1)
        server.kill()
        assert "keeps trying" in source.await_state("FAILED")["trace"]
        wait_until(lambda: "keeps" not in limited.await_state("FAILED")["trace"], "it to give up")
        server.start()
        insert(target, 2)
        assert column(worker, 2) == [1, 2]


@on("postgres")
def test_the_example_config_runs(target, worker):
    example = json.loads((ROOT / "config/jdbc-source.json").read_text())
    example["config"]["connection.url"] = target.url
    target.run("CREATE TABLE orders (id serial, updated_at timestamptz NOT NULL)")
    target.run("INSERT INTO orders VALUES (1, '2024-01-01')")
    worker.create(example["config"])
    assert column(worker, 1, topic="shop.orders") == [1]
