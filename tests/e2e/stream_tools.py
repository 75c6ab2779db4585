"""Writing and reading topics, for the tests of stream queries."""

import base64
import itertools

EVERY_UPDATE = {"auto.offset.reset": "earliest", "cache.max.bytes.buffering": "0"}


def run(weir, statements, properties=EVERY_UPDATE):
    return weir.api.post("/ksql", {"ksql": statements, "streamsProperties": properties}).checked()


def encode(text):
    return None if text is None else base64.b64encode(text.encode()).decode()


def write(weir, records, wait=True):
    """Each is a topic, a key, a value and a time. They are written in that order."""
    for topic, same in itertools.groupby(records, key=lambda record: record[0]):
        rows = [
            {"key": encode(key), "value": encode(value), "timestamp": time}
            for _, key, value, time in same
        ]
        path = f"/v1/topics/{topic}/records?format=base64&wait={str(wait).lower()}"
        weir.api.post(path, {"records": rows}).checked()


def settle(weir, topic, tries=1):
    """Each try waits for 30 seconds."""
    for _ in range(tries):
        response = weir.api.post(f"/v1/topics/{topic}/records?wait=true", {"records": []})
        if response.status != 503:
            break
    response.checked()


def read(weir, topic):
    """Each record's key as bytes, its value as text, and its time."""
    found, parameters = [], {"format": "base64", "limit": 10_000}
    while True:
        page = weir.api.get(f"/v1/topics/{topic}/records", **parameters).checked()
        found += [
            (
                record["key"] and base64.b64decode(record["key"]),
                record["value"] and base64.b64decode(record["value"]).decode(),
                record["timestamp"],
            )
            for record in page["records"]
        ]
        if not page["more"]:
            return found
        parameters["cursor"] = page["next"]


def declare(kind, name, partitions=1):
    """A stream or table of string keys K and string values V."""
    key = "KEY" if kind == "STREAM" else "PRIMARY KEY"
    return f"""CREATE {kind} {name} (k STRING {key}, v STRING)
        WITH (kafka_topic = '{name}', format = 'KAFKA', partitions = {partitions});"""
