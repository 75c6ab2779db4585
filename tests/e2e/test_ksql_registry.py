"""AVRO and JSON_SR. confluent-kafka writes what they read, and reads what they write."""

import base64
import json
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from ksql_tools import append, ask, rows, run, shared_server
from schema_registry import SchemaRegistry
from weir_server import WeirError, wait_until


def record(name, **fields):
    members = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


PARCEL = record(
    "Parcel",
    label=["null", "string"],
    grams="int",
    girth="float",
    speed={"type": "enum", "name": "Speed", "symbols": ["slow", "fast"]},
    fee={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    sentOn={"type": "int", "logicalType": "date"},
    due={"type": "int", "logicalType": "time-millis"},
    seen={"type": "long", "logicalType": "timestamp-millis"},
    seal="bytes",
    stops={"type": "array", "items": record("Stop", town="string", open="boolean")},
    marks={"type": "map", "values": "long"},
)
SENT = {
    "label": None,
    "grams": 450,
    "girth": 0.5,
    "speed": "fast",
    "fee": Decimal("-12.30"),
    "sentOn": date(2031, 1, 27),
    "due": time(9, 30),
    "seen": datetime(2031, 1, 28, 8, 0, 1, 5000, UTC),
    "seal": b"\xff",
    "stops": [{"town": "Ely", "open": True}],
    "marks": {"m": 2**40},
}


@pytest.fixture(scope="module")
def registry():
    with SchemaRegistry() as server:
        server.client = SchemaRegistryClient({"url": server.url})
        yield server


@pytest.fixture(scope="module")
def depot(request, registry):
    with shared_server(request, {"ksql.schema.registry.url": registry.url}) as server:
        yield server


def avro(registry, topic, schema, value, part="value"):
    write = AvroSerializer(registry.client, json.dumps(schema))
    return write(value, SerializationContext(topic, part))


def records(weir, topic):
    found = weir.api.get(f"/v1/topics/{topic}/records", format="base64").json()["records"]
    return [
        [one[part] and base64.b64decode(one[part]) for part in ("key", "value")] for one in found
    ]


def decoded(registry, data):
    return AvroDeserializer(registry.client)(data, SerializationContext("any", "value"))


def column_types(weir, name):
    header = ask(weir, f"SELECT * FROM {name};", route="/query-stream").body.splitlines()[0]
    return dict(zip(*list(json.loads(header).values())[1:], strict=True))


def test_avro_columns_are_inferred_and_written_again(depot, registry):
    key, value = (
        avro(registry, "parcels", "long", 7, "key"),
        avro(registry, "parcels", PARCEL, SENT),
    )
    run(
        depot,
        """CREATE STREAM parcels WITH (kafka_topic='parcels', partitions=1, format='AVRO');
        CREATE STREAM copies WITH (VALUE_SCHEMA_FULL_NAME='post.Copy') AS SELECT * FROM parcels;""",
    )
    later = avro(
        registry, "other", record("Parcel", grams="int", extra="int"), {"grams": 1, "extra": 2}
    )
    wrong = avro(registry, "wrong", record("Parcel", grams="long"), {"grams": 1})
    unread = [b"plain", b"\0\0\0\0\x63", value[:-3], wrong]
    append(depot, "parcels", *[(key, one, 0) for one in [value, *unread, later]])
    assert list(column_types(depot, "parcels").values()) == [
        *("BIGINT", "STRING", "INTEGER", "DOUBLE", "STRING", "DECIMAL(6, 2)", "DATE", "TIME"),
        *("TIMESTAMP", "BYTES", "ARRAY<STRUCT<`TOWN` STRING, `OPEN` BOOLEAN>>"),
        "MAP<STRING, BIGINT>",
    ]
    first, second = ([decoded(registry, part) for part in one] for one in records(depot, "COPIES"))
    expected = {name.upper(): item for name, item in SENT.items()}
    expected["STOPS"] = [{"TOWN": "Ely", "OPEN": True}]
    expected["MARKS"] = [{"key": "m", "value": 2**40}]
    assert first == [7, expected] and second == [7, dict.fromkeys(expected) | {"GRAMS": 1}]
    schema = json.loads(registry.subjects["COPIES-value"][0]["schema"])
    assert (schema["namespace"], schema["name"]) == ("post", "Copy")
    assert schema["fields"][1] == {"name": "GRAMS", "type": ["null", "int"], "default": None}
    printed = ask(depot, "PRINT 'parcels' FROM BEGINNING LIMIT 1;").body.decode()
    assert "Value format: AVRO" in printed and 'key: 7, value: {"label":null,"grams":450' in printed


def test_a_schema_id_keeps_its_names_and_its_bytes(depot, registry):
    value = avro(registry, "exact", PARCEL, SENT)
    by_id = f"value_format='AVRO', value_schema_id={int.from_bytes(value[1:5])}"
    run(
        depot,
        f"""CREATE STREAM exact WITH (kafka_topic='exact', partitions=1, {by_id});
        CREATE STREAM same WITH ({by_id}) AS SELECT * FROM exact;""",
    )
    append(depot, "exact", (None, value, 0))
    assert "sentOn" in column_types(depot, "exact") and records(depot, "SAME") == [[None, value]]
    with pytest.raises(WeirError, match="grams|required"):
        run(depot, "INSERT INTO exact (`label`) VALUES ('no weight');")


def test_values_that_stand_alone(depot, registry):
    for name, kind, literal, expected in [
        ("lone_text", "STRING", "'é'", "é"),
        ("lone_bytes", "BYTES", "TO_BYTES('ab', 'utf8')", b"ab"),
        ("lone_list", "ARRAY<DOUBLE>", "ARRAY[1E0]", [1.0]),
    ]:
        settings = f"kafka_topic='{name}', partitions=1, value_format='AVRO'"
        run(depot, f"CREATE STREAM {name} (v {kind}) WITH ({settings}, wrap_single_value=false);")
        run(depot, f"INSERT INTO {name} VALUES ({literal});")
        data = records(depot, name)[0][1]
        assert (data[5:] if kind == "BYTES" else decoded(registry, data)) == expected
        assert rows(depot, f"SELECT v FROM {name};") == [["YWI=" if kind == "BYTES" else expected]]


def test_json_schemas_are_inferred_and_derived(depot, registry):
    point = {"type": "object", "properties": {"x": {"type": ["number", "null"]}}}
    schema = {
        "type": "object",
        "definitions": {"point": point},
        "properties": {
            "id": {"type": "integer"},
            "path": {"type": "array", "items": {"$ref": "#/definitions/point"}},
            "either": {"oneOf": [{"type": "string"}, {"type": "boolean"}]},
            "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        },
    }
    number = registry.client.register_schema("trips-value", Schema(json.dumps(schema), "JSON"))
    run(
        depot,
        """CREATE STREAM trips WITH (kafka_topic='trips', partitions=1, value_format='JSON_SR');
        CREATE STREAM fares AS SELECT *, CAST(id AS DECIMAL(5, 1)) AS fare, FROM_DAYS(1) AS d
          FROM trips;""",
    )
    trip = {"id": 3, "path": [{"x": 1}], "either": True, "counts": [{"key": "a", "value": 1}]}
    text = json.dumps(trip).encode()
    append(depot, "trips", (None, text, 0), (None, number.to_bytes(5) + text, 0))
    ((_, written),) = records(depot, "FARES")
    assert written[5:] == (
        b'{"ID":3,"PATH":[{"X":1.0}],"EITHER":"true","COUNTS":{"a":1},"FARE":3.0,"D":1}'
    )
    assert registry.client.get_schema(int.from_bytes(written[:5])).schema_type == "JSON"
    run(depot, "CREATE STREAM again WITH (kafka_topic='FARES', value_format='JSON_SR');")
    assert column_types(depot, "again") == column_types(depot, "fares")


def test_a_schema_that_does_not_serve_is_refused(depot, registry):
    avro(registry, "bare", "string", "")
    avro(registry, "twins", record("Twins", a="int", A="int"), {"a": 1, "A": 2})
    for topic, settings, cause in [
        ("missing", "value_format='AVRO'", 'subject "missing-value"'),
        ("bare", "value_format='AVRO'", "WRAP_SINGLE_VALUE"),
        ("bare", "value_format='JSON_SR'", "its type is AVRO"),
        ("twins", "value_format='AVRO'", "both be named `A`"),
    ]:
        with pytest.raises(WeirError, match=cause):
            run(depot, f"CREATE STREAM no WITH (kafka_topic='{topic}', partitions=1, {settings});")


def test_a_topics_subject_comes_and_goes_with_it(depot, registry):
    value = avro(registry, "pattern", record("Crate", slats="int"), {"slats": 1})
    number = int.from_bytes(value[1:5])
    settings = f"kafka_topic='crates', partitions=1, value_format='AVRO', value_schema_id={number}"
    run(depot, f"CREATE STREAM crates WITH ({settings});")
    run(depot, f"ASSERT SCHEMA SUBJECT 'crates-value' ID {number};")
    (dropped,) = run(depot, "DROP STREAM crates DELETE TOPIC;")
    assert not dropped["warnings"] and "crates-value" not in registry.subjects


@pytest.mark.thorough
def test_a_silent_registry_holds_up_only_the_queries_that_need_it(make_weir):
    answers = threading.Event()
    with SchemaRegistry() as registry:
        prefix = "ksql.schema.registry."
        weir = make_weir({prefix + "url": registry.url, prefix + "http.read.timeout.ms": "2000"})
        run(
            weir,
            """CREATE STREAM bells (k STRING KEY, n INT)
              WITH (kafka_topic='bells', partitions=1, value_format='JSON');
            CREATE TABLE plain AS SELECT k, COUNT(*) AS n FROM bells GROUP BY k;"""
            + "".join(
                f"CREATE STREAM copy{n} WITH (value_format='AVRO') AS SELECT * FROM bells;"
                for n in range(20)
            ),
        )
        registry.obstacle = lambda headers: answers.wait() and None
        try:
            weir.restart()
            run(weir, "INSERT INTO bells VALUES ('noon', 12);")
            assert weir.rows("plain", timeout_ms=15_000) == [{"K": "noon", "N": 1}]
            weir.restart()
        finally:
            answers.set()
        wait_until(lambda: len(records(weir, "COPY19")) == 1, "the query to go on")
