"""Records as JsonConverter writes them with schemas."""

import json

from weir_server import wait_until

LOGICAL = "org.apache.kafka.connect.data."


def typed(kind, name=None, optional=True, **more):
    return {"type": kind, "optional": optional, **({"name": name} if name else {}), **more}


def struct(fields, name=None):
    """`fields` gives each name its schema, or its type's name."""
    members = [
        {**(typed(schema) if isinstance(schema, str) else schema), "field": field}
        for field, schema in fields.items()
    ]
    return typed("struct", name, fields=members)


def enveloped(schema, payload):
    return json.dumps({"schema": schema, "payload": payload})


def keyed(key, fields=None, **row):
    """A record with the key {id}. With no fields it is a tombstone."""
    key_schema = struct({"id": typed("string" if isinstance(key, str) else "int64", None, False)})
    return {
        "key": enveloped(key_schema, {"id": key}),
        "value": enveloped(struct(fields), row) if fields else None,
    }


def await_consumed(sink, count):
    def has_committed():
        assert "Tolerance" not in str(sink.tasks())
        return sum(place["offset"]["kafka_offset"] for place in sink.offsets()) >= count

    wait_until(has_committed, f"{count} records to be committed", timeout=60)
