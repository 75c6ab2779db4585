"""The Redis sink."""

import json

import pytest
import redis
from connect_client import AS_TEXT
from connect_records import await_consumed, enveloped, keyed, struct
from daemons import RedisServer
from harness import PASSWORD
from weir_server import ROOT, WeirError


@pytest.fixture
def server():
    with RedisServer() as server:
        yield server


def start(worker, server, **config):
    place = {"redis.hosts": f"127.0.0.1:{server.port}", "redis.password": PASSWORD}
    return worker.create({"connector.class": "redis", "topics": worker.topic, **place, **config})


def contents(server, database=1):
    with redis.Redis("127.0.0.1", server.port, database, PASSWORD) as client:
        return {key.decode(): client.get(key).decode() for key in client.scan_iter()}


def test_it_keeps_the_latest_value_of_each_key_and_rejects_those_with_none(server, worker):
    pairs = [("a", "1"), ("b\r\nFLUSHALL", "2"), ("c", "3"), (None, "4"), ("a", "é\0"), ("c", None)]
    worker.send(*({"key": key, "value": value} for key, value in pairs))
    tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}
    await_consumed(start(worker, server, **AS_TEXT, **tolerant), len(pairs))
    assert contents(server) == {"a": "é\0", "b\r\nFLUSHALL": "2"}
    assert worker.await_values(1, "dead") == ["4"]


def test_the_example_config_stores_rows_as_json_under_distinct_keys(server, worker):
    example = json.loads((ROOT / "config/redis-sink.json").read_text())["config"]
    worker.topic = example["topics"]
    pair, row = struct({"x": "string", "y": "string"}), keyed(7, {"n": "int32"}, n=1)
    keys = [{"x": "a:b", "y": "c"}, {"x": "a", "y": "b:c"}]
    worker.send(*({**row, "key": enveloped(pair, key)} for key in keys), row)
    del example["redis.hosts"]
    await_consumed(start(worker, server, **example), 3)
    names = ["customers:7", "customers:a\\:b:c", "customers:a:b\\:c"]
    assert contents(server, 0) == dict.fromkeys(names, '{"n":1}')


def test_a_server_that_is_down_or_full_is_waited_for(server, worker):
    server.kill()
    worker.send({"key": "a", "value": "1"})
    sink = start(worker, server, **AS_TEXT)
    assert "refused" in sink.await_state("FAILED")["trace"]
    server.start()
    await_consumed(sink, 1)

    with redis.Redis("127.0.0.1", server.port, password=PASSWORD) as client:
        client.config_set("maxmemory", 1)
        worker.send({"key": "b", "value": "2"})
        assert "OOM" in sink.await_state("FAILED")["trace"]
        client.config_set("maxmemory", 0)
    await_consumed(sink, 2)
    assert contents(server) == {"a": "1", "b": "2"}


def test_a_wrong_password_fails_the_task_and_tls_is_refused(server, worker):
    worker.send({"key": "a", "value": "1"})
    sink = start(worker, server, **AS_TEXT, **{"redis.password": "wr0ng"})
    trace = sink.await_state("FAILED")["trace"]
    assert "WRONGPASS" in trace and "wr0ng" not in trace + worker.weir.log()
    for config in [{"redis.ssl.enabled": "true"}, {"redis.hosts": "rediss://127.0.0.1:1"}]:
        with pytest.raises(WeirError, match="has no TLS"):
            start(worker, server, **config)
