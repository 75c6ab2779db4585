"""The Avro converter. confluent-kafka and fastavro read what it writes, and write what it reads."""

import base64
import io
import json
import random
import ssl
import subprocess
import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest
from certificates import self_signed
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from connect_client import JSON, STRING, file_sink, file_source
from connect_records import LOGICAL, await_consumed, enveloped, struct, typed
from kafka_server import unique
from polled_sources import on
from schema_registry import SchemaRegistry, failure
from task_tools import append, await_lines
from weir_server import ROOT, binary, wait_until

AVRO = "io.confluent.connect.avro.AvroConverter"
BY_RECORD = {"value.subject.name.strategy": "RecordNameStrategy"}
VALUE = SerializationContext("topic", "value")
AS_JSON = {"class": JSON, "config": {"replace.null.with.default": "false"}}


@pytest.fixture
def registry():
    with SchemaRegistry() as server:
        yield server


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro(registry, config=None):
    return {"class": AVRO, "config": {"schema.registry.url": registry.url, **(config or {})}}


def convert(reader, writer, values):
    """For each value, the bytes that it becomes, None for a null, or the text of its failure."""
    place = {"topic": "topic", "partition": 0, "offset": 0, "timestamp": 0, "headers": []}
    values = [value.encode() if isinstance(value, str) else value for value in values]
    records = [{**place, "key": [None, None], "value": value.hex()} for value in values]
    reader, writer = reader | {"role": "value"}, writer | {"role": "value"}
    case = json.dumps({"reader": reader, "writer": writer, "steps": [], "records": records})
    driver = binary().parent / "peers/records_driver"
    output = subprocess.run([driver], input=case, stdout=subprocess.PIPE, text=True, check=True)
    results = json.loads(output.stdout.splitlines()[1])
    results = [result[3][0] if result[0] == "kept" else result for result in results]
    return [bytes.fromhex(one) if isinstance(one, str) else one and one[3] for one in results]


def write(registry, schema, *payloads, config=None):
    return convert(AS_JSON, avro(registry, config), [enveloped(schema, one) for one in payloads])


def read(registry, *values, config=None):
    found = convert(avro(registry, config), AS_JSON, values)
    return [json.loads(one) if isinstance(one, bytes) else one for one in found]


def schema_of(registry, data):
    return json.loads(client_of(registry).get_schema(int.from_bytes(data[:5])).schema_str)


def deserialize(registry, data):
    return AvroDeserializer(client_of(registry))(data, VALUE)


def register(registry, schema, subject=None, references=()):
    """The five bytes that begin its records."""
    entry = Schema(json.dumps(schema), "AVRO", list(references))
    return client_of(registry).register_schema(subject or unique("subject"), entry).to_bytes(5)


def encode(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, fastavro.parse_schema(schema), value)
    return out.getvalue()


def record(name, **fields):
    """A field is its type, or its type and its default."""
    members = [
        {"name": field, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": field, "type": kind}
        for field, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": members}


def required(schema):
    return {**schema, "optional": False}


def b64(data):
    return base64.b64encode(data).decode()


def test_connects_types_go_out_and_come_back(registry):
    def logical(kind, name, **more):
        return typed(kind, LOGICAL + name, version=1, **more)

    text = typed("string", None, False)
    price = logical("bytes", "Decimal", parameters={"scale": "2"})
    columns = {
        "flag": (typed("boolean", None, False), True, True),
        "tiny": (typed("int8", default=7), -128, -128),
        "big": (typed("int64", doc="Large."), -(2**63), -(2**63)),
        "single": (typed("float"), 1.5, 1.5),
        "wide": (typed("double"), -1e300, -1e300),
        "words": (typed("string", "my.Words", parameters={"a": "b"}), "é😀", "é😀"),
        "raw": (typed("bytes", default=b64(b"\0\xff")), b64(b"\x80"), b"\x80"),
        "price": (price, b64(b"\xff\x00"), Decimal("-2.56")),
        "day": (logical("int32", "Date", default=1), -1, date(1969, 12, 31)),
        "clock": (logical("int32", "Time"), 1001, time(0, 0, 1, 1000)),
        "moment": (logical("int64", "Timestamp"), 0, datetime(1970, 1, 1, tzinfo=UTC)),
        "list": (typed("array", items=typed("int16")), [1, None], [1, None]),
        "names": (typed("map", keys=text, values=text), {"a": "b"}, {"a": "b"}),
        "pairs": (
            typed("map", keys=typed("int32", None, False), values=text),
            [[1, "a"]],
            [{"key": 1, "value": "a"}],
        ),
        "one": (struct({"a": "int32"}), {"a": 1}, {"a": 1}),
        "other": (struct({"b": "string"}), None, None),
    }
    schema = required(struct({name: kind for name, (kind, _, _) in columns.items()}, "shop.All"))
    schema["version"] = 3
    payload = {name: given for name, (_, given, _) in columns.items()}
    (data,) = write(registry, schema, payload, config=BY_RECORD)
    assert deserialize(registry, data) == {name: seen for name, (_, _, seen) in columns.items()}
    assert read(registry, data, config=BY_RECORD) == [{"schema": schema, "payload": payload}]
    fields = {field.pop("name"): field for field in schema_of(registry, data)["fields"]}
    tiny = {"type": "int", "connect.default": 7, "connect.type": "int8"}
    assert fields["tiny"] == {"type": [tiny, "null"], "default": 7}
    assert fields["price"]["type"][1] == {
        "type": "bytes",
        "scale": 2,
        "precision": 64,
        "connect.version": 1,
        "connect.parameters": {"scale": "2"},
        "connect.name": LOGICAL + "Decimal",
        "logicalType": "decimal",
    }
    assert [fields[name]["type"][1]["name"] for name in ("one", "other")] == [
        "ConnectDefault",
        "ConnectDefault2",
    ]


def test_an_envelope_defines_its_row_once(registry):
    row = struct({"id": typed("int32", None, False)}, "shop.items.Value")
    schema = required(struct({"before": row, "after": row}, "shop.items.Envelope"))
    payload = {"before": None, "after": {"id": 1}}
    (data,) = write(registry, schema, payload, config=BY_RECORD)
    assert deserialize(registry, data) == payload
    identity = {"name": "id", "type": "int"}
    value = {"type": "record", "name": "Value", "fields": [identity], "connect.name": row["name"]}
    assert schema_of(registry, data) == {
        "type": "record",
        "name": "Envelope",
        "namespace": "shop.items",
        "fields": [
            {"name": "before", "type": ["null", value], "default": None},
            {"name": "after", "type": ["null", "Value"], "default": None},
        ],
        "connect.name": "shop.items.Envelope",
    }


def test_avros_own_types_come_in_and_go_back(registry):
    colour = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}
    money = {"type": "fixed", "name": "Money", "size": 4, "logicalType": "decimal"}
    schema = record(
        "paint.Tin",
        colour=(colour, "BLUE"),
        code={"type": "fixed", "name": "Code", "size": 2},
        cost=money | {"precision": 9, "scale": 1},
        either=["null", "long", "string", "Colour", record("Box", inner="Code")],
        sizes={"type": "map", "values": {"type": "array", "items": "float"}},
    )
    common = {"colour": "RED", "code": b"ab", "cost": Decimal("-0.1"), "sizes": {"a": [0.5]}}
    tins = [common | {"either": either} for either in (None, 5, "x", {"inner": b"cd"})]
    serialize = AvroSerializer(client_of(registry), json.dumps(schema))
    values = [serialize(tin, SerializationContext(unique("topic"), "value")) for tin in tins]
    found = read(registry, *values)
    empty = dict.fromkeys(["long", "string", "Colour", "Box"])
    assert [one["payload"].pop("either") for one in found] == [
        None,
        empty | {"long": 5},
        empty | {"string": "x"},
        empty | {"Box": {"inner": b64(b"cd")}},
    ]
    assert found[0]["payload"] == common | {"code": b64(b"ab"), "cost": b64(b"\xff")}
    assert found[0]["schema"]["fields"][0]["default"] == "BLUE"

    enhanced = avro(registry, BY_RECORD | {"enhanced.avro.schema.support": "true"})
    again = convert(enhanced, enhanced, values)
    assert [deserialize(registry, data) for data in again] == tins
    assert schema_of(registry, again[0])["fields"][0]["type"]["symbols"] == ["RED", "BLUE"]
    same = {"auto.register.schemas": "false", "use.schema.id": str(int.from_bytes(values[0][:5]))}
    assert convert(avro(registry), avro(registry, same), values) == values


def test_each_record_is_read_by_its_own_schema(registry):
    old = register(registry, record("kit.Whole", a="int"), "topic-value")
    new = register(registry, record("kit.Whole", a="long", b=("string", "")), "topic-value")
    found = read(registry, old + b"\2", new + b"\4\2x", old + b"\6")
    assert [one["payload"] for one in found] == [{"a": 1}, {"a": 2, "b": "x"}, {"a": 3}]
    assert [one["schema"]["version"] for one in found] == [1, 2, 1]


def test_a_schema_may_refer_to_others(registry):
    register(registry, record("kit.Part", n="int"), "a part")
    part = SchemaReference("kit.Part", "a part", 1)
    register(registry, record("kit.Box", inner="Part"), "box", [part])
    both = [SchemaReference("kit.Box", "box", 1), part]
    outer = register(registry, record("kit.Outer", box="Box", part="Part"), None, both)
    (found,) = read(registry, outer + b"\2\4")
    assert found["payload"] == {"box": {"inner": {"n": 1}}, "part": {"n": 2}}


def test_writing_by_a_schema_that_is_registered(registry):
    own = required(struct({"a": typed("int32", None, False), "extra": "string"}, "fixed.Row"))
    config = BY_RECORD | {"auto.register.schemas": "false"}
    assert 'subject "fixed.Row"' in write(registry, own, {"a": 1}, config=config)[0]
    register(registry, record("fixed.Row", b=("string", "x"), a=["null", "double"]), "fixed.Row")
    (data,) = write(registry, own, {"a": 1}, config=config | {"use.latest.version": "true"})
    assert deserialize(registry, data) == {"a": 1.0, "b": "x"}
    for fields, reason in [({"a": "string"}, "does not fit"), ({"c": "int"}, "no default")]:
        number = int.from_bytes(register(registry, record("fixed.Row", **fields)))
        chosen = config | {"use.schema.id": str(number)}
        assert reason in write(registry, own, {"a": 1}, config=chosen)[0]


def test_a_schema_evolves_until_it_is_incompatible(registry):
    fields = [{"a": "int32"}, {"a": "int32", "b": "string"}, {"c": typed("int32", None, False)}]
    values = [enveloped(required(struct(each, "grows.Row")), {"a": 1, "c": 2}) for each in fields]
    first, second, third = convert(AS_JSON, avro(registry, BY_RECORD), values)
    assert [deserialize(registry, data) for data in (first, second)] == [
        {"a": 1},
        {"a": 1, "b": None},
    ]
    assert 'subject "grows.Row": the schema is incompatible' in third


def test_names_nulls_bytes_and_values_with_no_schema(registry):
    schema = required(struct({"1 a$": typed("int32", default=5)}, "my-shop.Row"))
    assert 'not allow the name "1 a$"' in write(registry, schema, {})[0]
    for keeps, value in [("false", 5), ("true", None)]:
        config = BY_RECORD | {"scrub.invalid.names": "true", "ignore.default.for.nullables": keeps}
        (data,) = write(registry, schema, {}, config=config)
        assert deserialize(registry, data) == {"x1_a_24": value}
    assert "my_shop.Row" in registry.subjects

    (data,) = write(registry, typed("bytes", None, False), b64(b"raw"))
    assert (data[5:], read(registry, data)[0]["payload"]) == (b"raw", b64(b"raw"))

    loose = {"a": [1, 0.5, None, True, []], "b": "é"}
    (data,) = write(registry, None, loose, config=BY_RECORD)
    assert deserialize(registry, data)["map"][1]["value"]["string"] == "é"
    assert read(registry, data) == [{"schema": None, "payload": loose}]


def test_damaged_bytes_and_endless_schemas_are_refused(registry):
    doubling = record("n0", a="null")
    for level in range(1, 40):
        doubling = record(f"n{level}", a=doubling, b=f"n{level - 1}")
    deep = "int"
    for _ in range(200):
        deep = {"type": "array", "items": deep}
    nulls = register(registry, {"type": "array", "items": "null"})
    cases = {
        b"": "magic byte",
        b'{"a": 1}': "magic byte",
        b"\0\0\0\1\0": "schema 256",
        register(registry, "string") + b"\x7e": "ends too soon",
        register(registry, "string") + b"\x01": "ends too soon",
        register(registry, "int") + encode("long", 2**31): "out of range",
        register(registry, ["null", "int"]) + b"\x04": "out of range",
        nulls + encode("long", 2**40): "more values",
        nulls + encode("long", -(2**63)) + b"\0": "more values",
        register(registry, record("Loop", next=["null", "Loop"])): "contains itself",
        register(registry, doubling): "too large",
        register(registry, deep): "types deep",
        register(registry, record("Odd", a="Absent")): "not defined",
    }
    for message, reason in zip(read(registry, *cases), cases.values(), strict=True):
        assert reason in message


@pytest.mark.randomised
def test_random_damage_gives_a_value_or_an_error(registry):
    generator = random.Random(7)
    items = ["null", "double", "bytes", {"type": "enum", "name": "E", "symbols": ["A"]}]
    schema = record("R", a={"type": "map", "values": {"type": "array", "items": items}}, b="string")
    sound = register(registry, schema) + encode(schema, {"a": {"k": [1.0, b"x", "A"]}, "b": "é"})
    (loose,) = write(registry, None, {"a": [1, "x", [None]]})
    values = []
    for _ in range(3000):
        data = bytearray(generator.choice([sound, loose]))
        for _ in range(generator.randint(1, 3)):
            data[generator.randrange(5, len(data))] = generator.choice([0, 1, 2, 3, 0x80, 0xFF])
        values.append(bytes(data))
    results = convert(avro(registry), {"class": STRING, "config": {}}, values)
    assert {type(result) for result in results} - {type(None)} == {bytes, str}
    assert len(registry.requests) < 10


def converter(url, **config):
    settings = {"schema.registry.url": url} | config
    return {"value.converter": AVRO} | {f"value.converter.{k}": v for k, v in settings.items()}


def test_a_registry_that_is_down_or_refuses_the_login_costs_no_record(registry, worker):
    login = "Basic " + b64(b"ann:s3cret")
    registry.obstacle = lambda headers: failure(50001, "Error in the backend")
    append(worker.input, "one\ntwo\n")
    config = converter(registry.url.replace("//", "//ann:wr0ng@")) | {"errors.tolerance": "all"}
    source = worker.create(file_source(worker.input, worker.topic) | config)
    assert "keeps trying" in source.await_state("FAILED")["trace"]
    registry.obstacle = lambda headers: headers["Authorization"] != login and failure(401, "No")
    wait_until(lambda: "refused the login" in str(source.tasks()), "the refusal")
    assert "wr0ng" not in str(source.tasks()) + worker.weir.log()
    right = {"basic.auth.credentials.source": "USER_INFO", "basic.auth.user.info": "ann:s3cret"}
    source.call("PATCH", "/config", converter(registry.url, **right))
    assert [one["value"][5:] for one in worker.await_records(2)] == [b"\6one", b"\6two"]

    registry.obstacle = lambda headers: (404, "a proxy's page")
    config = converter(registry.url, **{"bearer.auth.token": "t0ken"}) | {"errors.tolerance": "all"}
    sink = worker.create(file_sink(worker.output, worker.topic) | config)
    assert "status 404" in sink.await_state("FAILED")["trace"]
    registry.obstacle = lambda headers: headers["Authorization"] != "Bearer t0ken" and (401, "")
    assert await_lines(worker.output, 2) == ["one", "two"]


def test_it_goes_on_to_the_next_url_and_checks_certificates(registry, tmp_path):
    certificate, key = self_signed(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.load_verify_locations(certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    registry.socket = context.wrap_socket(registry.socket, server_side=True)
    (tmp_path / "both.pem").write_text(certificate.read_text() + key.read_text())
    is_done = threading.Event()
    with SchemaRegistry() as hung:
        hung.obstacle = lambda headers: is_done.wait() and (500, "")
        registry.url = f"{hung.url},{registry.url.replace('http:', 'https:')}/"
        config = {"schema.registry.ssl.keystore.location": str(tmp_path / "both.pem")}
        config |= {"http.read.timeout.ms": "700"}
        assert "no answer" in write(registry, typed("int32"), 1, config=config)[0]
        config |= {"schema.registry.ssl.truststore.location": str(certificate)}
        assert write(registry, typed("int32"), 1, config=config) == [b"\0\0\0\0\1\2\2"]
        is_done.set()


@on("postgres")
def test_the_example_copies_a_table_as_it_gains_a_column(registry, target, worker):
    example = json.loads((ROOT / "config/avro-source.json").read_text())["config"]
    place = {"connection.url": target.url, **converter(registry.url)}
    target.run("CREATE TABLE orders (id serial, total numeric(9,2), loose numeric)")
    target.run("INSERT INTO orders VALUES (1, 12.5, 0.25)")
    worker.create(example | place | {"poll.interval.ms": "20"})
    worker.await_records(1, "orders")
    target.run("ALTER TABLE orders ADD day date; INSERT INTO orders VALUES (2, 0, 0, '2024-02-29')")
    sink = {"connector.class": "jdbc-sink", "topics": "orders", "table.name.format": "copied"}
    await_consumed(worker.create(sink | place | {"auto.create": "true", "auto.evolve": "true"}), 2)
    assert target.rows("copied") == target.rows("orders")
    assert client_of(registry).get_latest_version("orders-value").version == 2
