"""The cases for Debezium's transforms: configs, and change events of random tables."""

import json

from . import cases, data
from .data import plain_schema

TRANSFORMS = "io.debezium.transforms."
CLASSES = [
    TRANSFORMS + name
    for name in (
        "ExtractNewRecordState",
        "outbox.EventRouter",
        "ByLogicalTableRouter",
        "ToLogicalTopicRouter",
    )
]
EXTRACT, OUTBOX, *ROUTERS = CLASSES
REFERENCES = """op table lsn ts_ms source.ts_ms source.table:t op:kind id total_order snapshot
    transaction.id missing source.op after.id before.a""".split()
TOPICS = ["shop.public.orders_1", "shop.eu.orders_2", "9-shöp_😀.a.orders_3", "other"]
TIMES = ["io.debezium.time." + name for name in ("Timestamp", "MicroTimestamp", "NanoTimestamp")]


def optional(kind, **changes):
    return plain_schema(kind, optional=True, **changes)


def struct(name, fields, **changes):
    return plain_schema("STRUCT", name=name, fields=[[*pair] for pair in fields.items()], **changes)


SOURCE = struct(
    "io.debezium.connector.postgresql.Source",
    {
        "connector": plain_schema("STRING"),
        "ts_ms": plain_schema("INT64"),
        "snapshot": optional("STRING", name="io.debezium.data.Enum", default=["STRING", "false"]),
        "table": plain_schema("STRING"),
        "lsn": optional("INT64"),
    },
)
TRANSACTION = struct(
    "event.block",
    {"id": plain_schema("STRING"), "total_order": plain_schema("INT64")},
    optional=True,
    version=1,
)


def some(rng, choices, most=4):
    return ",".join(rng.sample(choices, rng.randint(1, most))) if rng.random() < 0.6 else None


def seldom(rng, *choices):
    return rng.choice(choices) if rng.random() < 0.06 else None


def make_row(rng, schema):
    row = ["STRUCT", [data.make_value(rng, field) for _, field in schema["fields"]]]
    # Such a text could not name a topic.
    return make_row(rng, schema) if "\\u0000" in json.dumps(row) else row


def make_events(rng, topic, columns, make=make_row, operations="rcuddtTH"):
    """T is a tombstone, and H a record that is no change event."""
    row = struct(topic + ".Value", columns, optional=True)
    parts = {"before": row, "after": row, "source": SOURCE, "transaction": TRANSACTION}
    parts.update(op=plain_schema("STRING"), ts_ms=optional("INT64"))
    envelope = struct(topic + ".Envelope", parts, version=2)
    key = struct(topic + ".Key", {"id": plain_schema("INT32"), "a": optional("STRING")})
    for operation in rng.choices(operations, k=8):
        has_before = operation == "d" or (operation == "u" and rng.random() < 0.5)
        fields = [
            make(rng, row) if has_before else None,
            make(rng, row) if operation in "rcu" else None,
            data.make_value(rng, SOURCE),
            data.make_value(rng, TRANSACTION, 0.5),
            ["STRING", operation],
            rng.choice([None, ["INT64", rng.randrange(2**41)]]),
        ]
        others = {"T": [None, None], "H": [SOURCE, fields[2]]}
        yield {
            **cases.bare(others.get(operation, [envelope, ["STRUCT", fields]])),
            "topic": topic,
            "partition": rng.choice([-1, 3]),
            "key": [key, make_row(rng, key)] if rng.random() < 0.9 else [key, None],
        }


def make_columns(rng):
    columns = {name: data.make_schema(rng, 0) for name in rng.sample(data.NAMES, 4)}
    columns["a"] = optional("STRING", default=rng.choice([None, ["STRING", "unset"]]))
    return {**columns, "id": plain_schema("INT32")}


def step(name, config):
    return {**cases.plugin("", config), "class": name}


def extract(rng):
    modes = "tombstone delete-to-tombstone drop rewrite REWRITE rewrite-with-tombstone".split()
    config = {
        "delete.tombstone.handling.mode": seldom(rng, "none") or rng.choice([None, *modes]),
        "route.by.field": seldom(rng, "id", "missing") or rng.choice([None, None, "a"]),
        "add.fields": seldom(rng, "a:b:c", "op,op") or some(rng, REFERENCES),
        "add.fields.prefix": rng.choice([None, "x_"]),
        "add.headers": some(rng, REFERENCES),
        "add.headers.prefix": rng.choice([None, "", "h."]),
        "replace.null.with.default": rng.choice([None, "false"]),
        "drop.fields.header.name": rng.choice([None, "unchanged"]),
        "drop.fields.from.key": rng.choice([None, "true"]),
        "drop.fields.keep.schema.compatible": rng.choice([None, "false"]),
    }
    records = list(make_events(rng, TOPICS[0], make_columns(rng)))
    for record in records:
        names = [["STRING", name] for name in rng.sample(["a", "id", "b", "__op", "__deleted"], 2)]
        header = [plain_schema("ARRAY", values=plain_schema("STRING")), ["ARRAY", names]]
        # Debezium fails to drop fields from a delete that has lost its schema.
        if config["delete.tombstone.handling.mode"] != "delete-to-tombstone":
            record["headers"] = rng.choice([[], [["unchanged", header]]])
    return records, step(EXTRACT, config)


def route(rng):
    has_key_regex = rng.random() < 0.5
    config = {
        "topic.regex": seldom(rng, "(") or rng.choice([r"(.*)\.\w+\.orders_\d", "(shop.*)_(.)"]),
        "topic.replacement": seldom(rng, "$7") or rng.choice(["$1.all-orders", "$1", "one_topic"]),
        "key.enforce.uniqueness": rng.choice([None, None, "false"]),
        "key.field.name": seldom(rng, "id") or rng.choice([None, "shard"]),
        "key.field.regex": r"shop\.(\w+)\..*" if has_key_regex else None,
        "key.field.replacement": "in $1" if has_key_regex and rng.random() < 0.95 else None,
        "schema.name.adjustment.mode": rng.choice([None, "avro", "avro_unicode"]),
        "logical.destination.cache.size": rng.choice([None, "1"]),
    }
    topics = rng.sample(TOPICS, 2)
    records = [record for topic in topics for record in make_events(rng, topic, make_columns(rng))]
    return records, step(rng.choice(ROUTERS), config)


def make_json(rng, depth):
    choice = rng.random() if depth else 1
    if choice < 0.35:
        return {name: make_json(rng, depth - 1) for name in rng.sample("abcd", rng.randrange(4))}
    if choice < 0.5:
        # Debezium merges the schemas of objects that differ in an order that is left to chance.
        return [make_json(rng, depth - 1)] * rng.randrange(3)
    if choice < 0.6:
        return [make_json(rng, 0) for _ in range(2)]
    return rng.choice([None, True, 1, 2, 2**40, 1.5, "é", "text", seldom(rng, 2**70)])


def outbox(rng):
    placements = """type:header type:envelope:kind id:envelope at:HEADER:when version:partition
        version:envelope""".split()
    config = {
        "table.field.event.id": seldom(rng, "missing", "type"),
        "table.field.event.key": seldom(rng, "missing", "version"),
        "table.field.event.payload": seldom(rng, "missing", "version"),
        "table.field.event.timestamp": seldom(rng, "missing", "type") or rng.choice([None, "at"]),
        "table.field.event.schema.version": rng.choice([None, "version"]),
        "table.fields.additional.placement": seldom(rng, "x:header", "x:envelope", "type")
        or some(rng, placements, 3),
        "table.field.additional.missing": rng.choice([None, "ignore"]),
        "table.op.invalid.behavior": rng.choice([None, "error", "fatal"]),
        "table.expand.json.payload": rng.choice([None, "true", "true"]),
        "table.json.payload.null.behavior": rng.choice([None, "optional_bytes"]),
        "table.json.payload.empty.array.behavior": rng.choice([None, "optional_string"]),
        "route.by.field": seldom(rng, "missing", "version"),
        "route.topic.regex": rng.choice([None, "(?<routedByValue>o.*)r"]),
        "route.topic.replacement": rng.choice([None, "${routedByValue}.events"]),
        "route.tombstone.on.empty.payload": rng.choice([None, "true"]),
    }
    columns = {name: plain_schema("STRING") for name in ("id", "aggregatetype", "aggregateid")}
    columns.update(type=optional("STRING"), payload=optional("STRING"), version=optional("INT32"))
    columns["at"] = optional("INT64", name=rng.choice([*TIMES * 5, None, "other"]))
    kind = rng.choice(["order", "customer"])

    def make(rng, _):
        document = json.dumps({name: make_json(rng, 3) for name in rng.sample("abc", 2)})
        payload = rng.choice([None, " ", "[1]", "{", '{"a":1,"b":2,"a":"x"}', *[document] * 12])
        texts = [data.make_text(rng), kind, data.make_text(rng), rng.choice([None, "new"]), payload]
        numbers = [["INT32", rng.randrange(3)], rng.choice([None, ["INT64", rng.randrange(2**60)]])]
        return ["STRUCT", [None if text is None else ["STRING", text] for text in texts] + numbers]

    records = list(make_events(rng, "shop.public.outbox", columns, make, "cccccccccrudtTH"))
    # Debezium keeps the first envelope's schema for each version, whatever the payload.
    is_versioned = (
        config["table.field.event.schema.version"] and config["table.expand.json.payload"]
    )
    return records[:1] if is_versioned else records, step(OUTBOX, config)


def generate(rng):
    for generator, count in {extract: 400, route: 150, outbox: 500}.items():
        for _ in range(count):
            records, transform = generator(rng)
            yield cases.case(records, cases.plugin(cases.JSON, {}), [transform])
