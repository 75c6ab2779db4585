"""A Debezium config for a test's database, and its topics as parsed events."""

import json
from decimal import Decimal

from connect_client import JSON
from harness import PASSWORD, ROLE
from kafka_server import unique
from weir_server import wait_until

POSTGRES = "io.debezium.connector.postgresql.PostgresConnector"
SCHEMALESS = {
    "key.converter": JSON,
    "value.converter": JSON,
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
}


def debezium_config(database, prefix, options=None):
    """Slots belong to the whole server, so each config names its own."""
    return {
        "connector.class": POSTGRES,
        "database.hostname": "127.0.0.1",
        "database.port": str(database.server.port),
        "database.user": ROLE,
        "database.password": PASSWORD,
        "database.dbname": database.name,
        "plugin.name": "pgoutput",
        "topic.prefix": prefix,
        "slot.name": unique("slot").replace("-", "_"),
        **(options or {}),
    }


class Topics:
    """A running connector with schemaless JSON."""

    def __init__(self, worker, database, options=None):
        self.worker = worker
        self.database = database
        self.prefix = unique("shop")
        self.config = debezium_config(database, self.prefix, {**SCHEMALESS, **(options or {})})
        self.slot = self.config["slot.name"]
        self.connector = worker.create(self.config)
        self.connector.await_state("RUNNING")

    def configure(self, options):
        self.config.update(options)
        self.connector.call("PUT", "/config", self.config)

    def events(self, table, count=0):
        """Each has a key and a value. `table` may also be the last part of another topic's name."""
        topic = (
            f"{self.prefix}.{table if table in ('transaction', 'message') else 'public.' + table}"
        )
        return [
            {
                part: record[part] and json.loads(record[part], parse_float=Decimal)
                for part in ("key", "value")
            }
            for record in self.worker.await_records(count, topic)
        ]

    def story(self, table, count=0):
        """Each event as its operation and id, with "-" for a tombstone."""
        return [
            (event["value"]["op"] if event["value"] else "-")
            + str((event["key"] or {}).get("id", ""))
            for event in self.events(table, count)
        ]

    def replay(self, table):
        """The rows that a consumer would hold, by id."""
        rows = {}
        for event in self.events(table):
            if event["value"] and event["value"]["after"]:
                rows[event["key"]["id"]] = event["value"]["after"]
            else:
                rows.pop(event["key"]["id"], None)
        return rows

    def await_equal(self, table):
        expected = {row["id"]: row for row in self.database.answer(f"SELECT * FROM {table}")}
        wait_until(
            lambda: self.replay(table) == expected, f"the topic of {table} to equal it", timeout=60
        )

    def slot_value(self, expression):
        query = f"SELECT {expression} FROM pg_replication_slots WHERE slot_name = %s"
        rows = self.database.query(query, [self.slot])
        return rows[0][0] if rows else None

    def stop(self):
        self.connector.stop()
        wait_until(lambda: not self.slot_value("active"), "the slot to be idle")

    def resume(self):
        self.connector.call("PUT", "/resume")
