"""The /v1/topics routes on both logs, and retention and compaction on the embedded one."""

import base64
import random
import time

import pytest
from connect_client import Connector, file_sink
from harness import exact
from kafka_server import unique
from weir_server import wait_until


class Topic:
    def __init__(self, weir, **spec):
        self.weir = weir
        self.name = unique("topic")
        self.path = f"/v1/topics/{self.name}"
        self.put(**spec).checked()

    def put(self, **spec):
        return self.weir.api.request("PUT", self.path, spec)

    def post(self, *records, query=""):
        return self.weir.api.post(f"{self.path}/records{query}", {"records": records})

    def page(self, **parameters):
        return self.weir.api.get(f"{self.path}/records", **parameters).checked()

    def column(self, name, **parameters):
        return [record[name] for record in self.page(**parameters)["records"]]

    def pairs(self):
        return [(record["key"], record["value"]) for record in self.page()["records"]]

    def describe(self):
        return self.weir.api.get(self.path).checked()


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def any_weir(make_weir, log_settings):
    return make_weir(log_settings)


@pytest.fixture
def tidy_weir(make_weir, embedded_only, tmp_path):
    """Its table of keys is tiny, so that compaction takes several passes."""
    settings = {"log.retention.check.interval.ms": "20", "log.cleaner.dedupe.buffer.size": "1024"}
    return make_weir(settings | {"allowed.paths": str(tmp_path)})


def test_records_keep_every_digit_and_byte_through_a_kill(any_weir):
    topic = Topic(any_weir, partitions=1)
    value = '{"z":12345678901234567890.123456789010,"a":[1.10,true,null,"\\u00e9\\n"]}'
    body = f'{{"records": [{{"key": 7, "value": {value}, "timestamp": 5}}]}}'
    any_weir.api.post(f"{topic.path}/records?wait=true", body.encode()).checked()
    headers = [{"key": "h", "value": encoded(b"\xff")}, {"key": "h", "value": None}]
    raw = {"key": "", "value": encoded(b"\0\xfe"), "headers": headers}
    topic.post(raw, {"key": encoded(b"007")}, query="?format=base64").checked()
    topic.post({"value": "a b", "headers": [{"key": "n", "value": "1"}]}, query="?format=text")
    any_weir.restart(kill=True)

    first, second, third, fourth = topic.page()["records"]
    assert exact(first["value"]) == value
    assert (first["key"], first["timestamp"], first["offset"], first["partition"]) == (7, 5, 0, 0)
    assert (second["value"], second["value_format"]) == (raw["value"], "base64")
    assert (third["key"], third["key_format"], third["value"]) == ("007", "text", None)
    assert (fourth["value"], fourth["headers"]) == ("a b", [{"key": "n", "value": "1"}])
    assert abs(fourth["timestamp"] / 1000 - time.time()) < 600
    assert topic.page(format="base64")["records"][1].items() >= raw.items()


def test_topics_are_listed_described_paged_and_deleted(any_weir):
    topic = Topic(any_weir, partitions=3, config={"retention.ms": 86400000})
    assert topic.put(partitions=3).status == 200
    assert topic.put(partitions=2).status == 409
    assert {"name": topic.name} in any_weir.api.get("/v1/topics").checked()["topics"]
    topic.post(*({"value": n, "partition": n % 2} for n in range(7))).checked()
    described = topic.describe()
    assert [(p["start"], p["end"]) for p in described["offsets"]] == [(0, 4), (0, 3), (0, 0)]
    assert described["config"]["retention.ms"] == "86400000"
    topic.put(config={"retention.bytes": "999999"}).checked()
    default = "-1" if "bootstrap.servers" in any_weir.settings else "604800000"
    wait_until(lambda: topic.describe()["config"]["retention.ms"] == default, "the default")

    values, page = [], {"more": True, "next": "0"}
    while page["more"]:
        page = topic.page(limit=3, cursor=page["next"])
        values += [record["value"] for record in page["records"]]
    assert sorted(values) == list(range(7))
    topic.post({"value": "late"}).checked()
    assert topic.column("value", cursor=page["next"]) == ["late"]

    any_weir.api.delete(topic.path).checked()
    for answer in (any_weir.api.get(topic.path), any_weir.api.delete(topic.path), topic.post({})):
        assert answer.status == 404
    topic.put(partitions=1).checked()
    topic.post({"value": "anew"}).checked()
    assert topic.column("offset") == [0]


def test_a_bad_request_says_why_and_appends_nothing(any_weir):
    topic = Topic(any_weir, config={"cleanup.policy": "compact", "max.message.bytes": 2000})
    for record, query, words in [
        ({"value": 1}, "", "records[1]: a record for compacted topic"),
        ({"key": 1, "value": "x" * 2000}, "", "too large"),
        ({"key": 1, "partition": 1}, "", "no partition 1"),
        ({"key": 1, "timestamp": -2}, "", '"timestamp" must be'),
        ({"key": 1, "vaule": 2}, "", 'unknown member "vaule"'),
        ({"key": 1, "headers": [{"value": "x"}]}, "", "headers[0]"),
        ({"key": "*"}, "?format=base64", "base64"),
        ({"key": 1}, "?format=avro", "json, text or base64"),
        ({"key": 1}, "?limit=1", 'unknown parameter "limit"'),
        (7, "", "JSON object"),
    ]:
        answer = topic.post({"key": "AAAA"}, record, query=query)
        assert (answer.status, words in answer.json()["message"]) == (400, True), answer.body
    for body in (b"", b"[]", b'{"records": [{"key": 01}]}', b'{"records": []} x', b"[" * 100_000):
        assert any_weir.api.post(f"{topic.path}/records", body).status == 400
    for spec in ({"partitions": 0}, {"config": {"retention.ms": "x"}}, {"config": {"no": "1"}}):
        assert any_weir.api.request("PUT", f"/v1/topics/{unique('bad')}", spec).status == 400
    assert any_weir.api.request("PUT", "/v1/topics/a%20b", {}).status == 400
    assert topic.pairs() == []

    # Together they are over the topic's limit, which Kafka applies to a batch.
    topic.post(*({"key": n, "value": "x" * 900} for n in range(6))).checked()
    assert topic.column("key") == list(range(6))


def test_keys_go_where_kcat_s_murmur2_puts_them(any_weir, make_weir, kafka):
    keys = [random.Random(n).randbytes(9).hex()[: n % 13 + 1] for n in range(200)]
    topic = Topic(any_weir, partitions=7)
    topic.post(*({"key": key, "value": key} for key in keys), query="?format=text").checked()
    found = {r["key"]: r["partition"] for r in topic.page(format="text")["records"]}

    oracle = Topic(make_weir(kafka.weir_settings()), partitions=7).name
    lines = "".join(f"{key}:v\n" for key in keys).encode()
    kafka.kcat("-P", "-t", oracle, "-K:", "-X", "partitioner=murmur2_random", given=lines)
    placed = kafka.kcat("-C", "-e", "-t", oracle, "-f", "%k:%p\n").decode().split()
    expected = {key: int(partition) for key, partition in (line.split(":") for line in placed)}
    assert found == expected


def test_the_embedded_log_keeps_the_order_written_across_partitions(make_weir, embedded_only):
    topic = Topic(make_weir(), partitions=5)
    for start in range(0, 3000, 1000):
        topic.post(*({"key": n, "value": "x" * 500} for n in range(start, start + 1000))).checked()
    assert topic.column("key") == list(range(3000))


def test_retention_by_size_keeps_the_newest(tidy_weir):
    topic = Topic(tidy_weir, config={"retention.bytes": 5000})
    for n in range(20):
        topic.post({"key": n, "value": "x" * 1000}).checked()
    wait_until(lambda: topic.column("key") == list(range(15, 20)), "the oldest to go")
    tidy_weir.restart(kill=True)
    assert topic.describe()["offsets"] == [{"partition": 0, "start": 15, "end": 20}]


def test_a_sink_that_retention_overtakes_is_logged(tidy_weir, tmp_path):
    topic = Topic(tidy_weir, config={"retention.bytes": 1})
    output = tmp_path / "output"
    sink = Connector(tidy_weir.connect_api, "sink", file_sink(output, topic.name))
    sink.await_state("RUNNING")
    topic.post({"value": 0}).checked()
    wait_until(lambda: output.exists() and output.read_text(), "the sink to write")
    sink.call("PUT", "/pause")
    sink.await_state("PAUSED")
    for n in range(1, 5):
        topic.post({"value": n}).checked()
    wait_until(lambda: topic.column("value") == [4], "the oldest to go")
    sink.call("PUT", "/resume")
    wait_until(lambda: output.read_text() == "0\n4\n", "the sink to go on")
    assert 'group "connect-sink" skips offsets 1 to 3' in tidy_weir.log()


def test_retention_by_time_counts_from_writing(tidy_weir):
    kept = Topic(tidy_weir, config={"retention.ms": 3600000})
    kept.post({"value": "old", "timestamp": 1}).checked()
    brief = Topic(tidy_weir, config={"retention.ms": 200})
    brief.post({"value": "gone"}).checked()
    wait_until(lambda: brief.pairs() == [], "the record to expire")
    assert kept.column("value") == ["old"]
    brief.put(config={}).checked()
    brief.post({"value": "next"}).checked()
    assert brief.column("offset") == [1]


@pytest.mark.randomised
def test_compaction_keeps_each_key_s_latest_and_then_drops_tombstones(tidy_weir):
    generator = random.Random(1)
    config = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}
    topic = Topic(tidy_weir, partitions=2, config=config)
    latest = {}
    for round_number in range(30):
        pairs = [(generator.randrange(300), generator.choice([None, n, n])) for n in range(100)]
        topic.post(*({"key": key, "value": value} for key, value in pairs)).checked()
        for key, value in pairs:
            latest.pop(key, None)
            latest[key] = value
        assert dict(topic.pairs()) == latest
        if round_number == 15:
            tidy_weir.restart(kill=True)
    wait_until(lambda: topic.pairs() == list(latest.items()), "one record a key")
    topic.put(config=config | {"delete.retention.ms": 1}).checked()
    live = [(key, value) for key, value in latest.items() if value is not None]
    wait_until(lambda: topic.pairs() == live, "the tombstones to go")
