"""A running connector's topics for a test's database on MariaDB or MySQL."""

from debezium_tools import SCHEMALESS, Topics
from kafka_server import unique
from weir_server import parse_json, wait_until


class MysqlTopics(Topics):
    def __init__(self, worker, database, options=None):
        self.worker = worker
        self.database = database
        self.prefix = unique("shop")
        self.config = database.keys(topic_prefix=self.prefix) | SCHEMALESS | (options or {})
        self.connector = worker.create(self.config)
        wait_until(self.is_streaming, "the snapshot to end")

    def is_streaming(self):
        assert "FAILED" not in str(self.connector.tasks()), self.connector.tasks()
        return any("snapshot" not in each["offset"] for each in self.connector.offsets())

    def events(self, table, count=0):
        """With no table, the schema changes."""
        topic = f"{self.prefix}.{self.database.name}.{table}" if table else self.prefix
        return [
            {part: record[part] and parse_json(record[part]) for part in ("key", "value")}
            for record in self.worker.await_records(count, topic)
        ]

    def rows(self, table, count):
        return [event["value"]["after"] for event in self.events(table, count)]

    def stop(self):
        self.connector.stop()

    def failure(self):
        return self.connector.await_state("FAILED")["trace"]
