"""Tables that are copied by Weir's own Debezium events and the JDBC sink."""

import random
import time

import pytest
from harness import PASSWORD, ROLE
from kafka_server import unique
from polled_sources import on
from weir_server import wait_until

pytestmark = [pytest.mark.thorough, pytest.mark.randomised]

UPSERT = {"insert.mode": "upsert", "delete.enabled": "true", "table.name.format": "copied"}
SINKS = {
    "debezium": {
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "primary.key.mode": "record_key",
        "schema.evolution": "basic",
    },
    "confluent": {
        "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector",
        "pk.mode": "record_key",
        "auto.create": "true",
        "transforms": "row",
        "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.row.delete.tombstone.handling.mode": "tombstone",
    },
}
ESSAY = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
# A column's type and value, and how PostgreSQL and MariaDB then spell it alike.
COLUMNS = {
    "turn": ("int", "0", "{}::text", "{}"),
    "flag": ("boolean", "true", "{}::int::text", "{}"),
    "price": ("numeric(9,2)", "-12.5", "{}::text", "{}"),
    "loose": ("numeric", "1.25", "({} * 100)::int::text", "FLOOR({} * 100)"),
    "bits": ("bit(10)", "B'1000000001'", "{}::text", "BIN({})"),
    "doc": ("jsonb", "'{\"a\": [1]}'", "{}::text", "{}"),
    "code": ("uuid", "gen_random_uuid()", "{}::text", "{}"),
    "mood": ("mood", "'glad'", "{}::text", "{}"),
    "day": ("date", "'1500-02-03'", "{}::text", "{}"),
    "clock": ("time", "'23:59:59.000001'", "{}::text", "{}"),
    "moment": ("timestamp", "'1969-12-31 23:59:59.999999'", "{}::text", "{}"),
    "zoned": ("timestamptz", "'2024-01-01 00:00:00.000001+02'", "{}::timestamp::text", "{}"),
    "place": ("point", "'(1.5,2)'", "({})[0]::text", "ST_X({})"),
    "raw": ("bytea", f"{ESSAY}::bytea", "md5({})", "MD5({})"),
    "essay": ("text", ESSAY, "md5({})", "MD5({})"),
}


def contents(run, table, is_postgres):
    spelt = [
        own.format(name) if is_postgres else f"CAST({other.format(name)} AS CHAR)"
        for name, (_, _, own, other) in COLUMNS.items()
    ]
    return run(f"SELECT id, {', '.join(spelt)} FROM {table} ORDER BY id")


@on("postgres", "mariadb")
@pytest.mark.parametrize("sink", SINKS)
def test_postgres_is_copied_through_random_writes_and_kills(database, target, worker, sink):
    generator = random.Random(6)
    columns = ", ".join(f"{name} {kind}" for name, (kind, *_) in COLUMNS.items())
    values = ", ".join(value for _, value, *_ in COLUMNS.values())
    insert = f"INSERT INTO items VALUES ({{}}, {values.replace('{', '{{').replace('}', '}}')})"
    database.execute("CREATE TYPE mood AS ENUM ('glad')")
    database.execute(f"CREATE TABLE items (id int PRIMARY KEY, {columns})")
    database.execute(insert.format(0))
    source = worker.create(
        {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": str(database.server.port),
            "database.dbname": database.name,
            "database.user": ROLE,
            "database.password": PASSWORD,
            "plugin.name": "pgoutput",
            "slot.name": unique("slot").replace("-", "_"),
            "publication.autocreate.mode": "filtered",
            "table.include.list": "public.items",
            "topic.prefix": "shop",
        }
    )
    worker.await_records(1, "shop.public.items")
    place = {"connection.url": target.url, "topics": "shop.public.items"}
    copier = worker.create(SINKS[sink] | UPSERT | place)
    for turn in range(300):
        key = generator.randrange(20)
        statements = [
            f"{insert.format(key)} ON CONFLICT DO NOTHING",
            f"UPDATE items SET turn = {turn} WHERE id = {key}",
            f"UPDATE items SET turn = {turn}, doc = NULL, loose = NULL WHERE id = {key}",
            f"DELETE FROM items WHERE id = {key}",
        ]
        database.execute(generator.choice(statements))
        if turn % 100 == 50:
            time.sleep(generator.random() / 4)
            worker.weir.restart(kill=True)
    wanted = contents(database.query, "items", True)

    def is_equal():
        assert "Tolerance" not in str(copier.tasks())
        return (
            copier.offsets() and contents(target.run, "copied", target.kind == "postgres") == wanted
        )

    wait_until(is_equal, "the copy to equal the table", timeout=60)
    source.call("DELETE")
