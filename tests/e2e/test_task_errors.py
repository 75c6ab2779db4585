"""Records and calls that fail: retries, errors.tolerance and dead letters."""

import time

from connect_client import AS_TEXT, JSON, TRANSFORMS, file_sink, file_source
from task_tools import append, await_lines, lines_of
from weir_server import wait_until

SCHEMALESS = {"value.converter": JSON, "value.converter.schemas.enable": "false"}


def dead_letters(worker):
    return {
        "errors.deadletterqueue.topic.name": f"{worker.topic}-dead",
        "errors.deadletterqueue.topic.replication.factor": "1",
        "errors.deadletterqueue.context.headers.enable": "true",
    }


def context_of(letter):
    prefix = "__connect.errors."
    return {
        name.removeprefix(prefix): value.decode()
        for name, value in letter["headers"]
        if name.startswith(prefix)
    }


def gated_transform(gate):
    return {"transforms": "g", "transforms.g.type": "probe.Gated", "transforms.g.gate": str(gate)}


def test_a_bad_record_fails_a_sink_after_those_before_it(any_worker):
    worker = any_worker
    worker.send("1", "{broken", "3")
    config = {**file_sink(worker.output, worker.topic), **SCHEMALESS, **dead_letters(worker)}
    sink = worker.create(config)
    trace = sink.await_state("FAILED")["trace"]
    assert "Tolerance exceeded in error handler" in trace
    assert "VALUE_CONVERTER" in trace and "offset=1" in trace
    assert lines_of(worker.output) == ["1"]
    assert worker.await_values(1, f"{worker.topic}-dead") == ["{broken"]

    sink.call("POST", "/tasks/0/restart")
    assert worker.await_values(2, f"{worker.topic}-dead") == ["{broken"] * 2
    sink.await_state("FAILED")
    worker.create({**config, **AS_TEXT}, sink.name)
    assert await_lines(worker.output, 3) == ["1", "{broken", "3"]


def test_a_tolerated_record_goes_whole_to_the_dead_letter_topic(any_worker):
    worker = any_worker
    headers = [{"key": "origin", "value": "x"}]
    hour_ago = int(time.time() - 3600) * 1000
    bad = {"key": "k", "value": b"\xff{", "timestamp": hour_ago, "headers": headers}
    worker.send('{"a":1}', bad, "[2]", '{"a":4}')
    extract = {
        "transforms": "a",
        "transforms.a.type": TRANSFORMS + "ExtractField$Value",
        "transforms.a.field": "a",
    }
    config = {**file_sink(worker.output, worker.topic), **SCHEMALESS, **dead_letters(worker)}
    sink = worker.create({**config, **extract, "errors.tolerance": "all"})
    assert await_lines(worker.output, 2) == ["1", "4"]

    first, second = worker.await_records(2, f"{worker.topic}-dead")
    assert (first["key"], first["value"], first["timestamp"]) == (b"k", b"\xff{", hour_ago)
    assert first["headers"][0] == ("origin", b"x")
    assert list(context_of(first).items())[:8] == [
        ("topic", worker.topic),
        ("partition", "0"),
        ("offset", "1"),
        ("connector.name", sink.name),
        ("task.id", "0"),
        ("stage", "VALUE_CONVERTER"),
        ("class.name", JSON),
        ("exception.class.name", "org.apache.kafka.connect.errors.DataException"),
    ]
    assert context_of(second)["stage"] == "TRANSFORMATION"
    assert context_of(second)["class.name"] == TRANSFORMS + "ExtractField$Value"
    sink.await_state("RUNNING")


def test_a_sink_may_reject_a_record(worker):
    worker.send("one", None, "three")
    config = {"connector.class": "GatedSink", "file": str(worker.output), "topics": worker.topic}
    config |= AS_TEXT | dead_letters(worker)
    sink = worker.create(config)
    assert "nulls are not welcome" in sink.await_state("FAILED")["trace"]

    worker.create({**config, "errors.tolerance": "all"}, sink.name)
    assert [line.split()[-1] for line in await_lines(worker.output, 2)] == ["one", "three"]
    letter = worker.await_records(2, f"{worker.topic}-dead")[1]
    assert (letter["value"], context_of(letter)["stage"]) == (None, "TASK_PUT")


def test_a_source_stops_at_a_bad_record_or_skips_it_aloud(any_worker):
    worker = any_worker
    append(worker.input, "1\nprivate\n3\n")
    cast = {
        "transforms": "c",
        "transforms.c.type": TRANSFORMS + "Cast$Value",
        "transforms.c.spec": "int32",
    }
    config = {**file_source(worker.input, worker.topic), **cast}
    source = worker.create(config)
    assert "TRANSFORMATION" in source.await_state("FAILED")["trace"]
    assert worker.await_values(1) == ["1"]
    assert "value=private" not in worker.weir.log()

    logs = {"errors.log.enable": "true", "errors.log.include.messages": "true"}
    worker.create({**config, **logs, "errors.tolerance": "all"}, source.name)
    assert worker.await_values(2) == ["1", "3"]
    assert "has skipped 1 records" in worker.weir.log()
    assert "value=private" in worker.weir.log()


def test_a_sink_that_cannot_put_says_so_and_retries_without_loss(any_worker):
    worker = any_worker
    gate = worker.directory / "gate"
    worker.send("one", "two")
    config = {"connector.class": "GatedSink", "file": str(worker.output), "gate": str(gate)}
    sink = worker.create({**config, "topics": worker.topic, **AS_TEXT})
    assert "the gate is shut" in sink.await_state("FAILED")["trace"]
    sink.call("PUT", "/pause")
    sink.await_state("PAUSED")
    sink.stop()
    assert sink.offsets() == []

    sink.call("PUT", "/resume")
    sink.await_state("FAILED")
    gate.touch()
    sink.await_state("RUNNING")
    assert [line.split()[-1] for line in await_lines(worker.output, 2)] == ["one", "two"]


def test_a_transform_is_retried_for_as_long_as_the_config_says(worker):
    gate = worker.directory / "gate"
    append(worker.input, "one\n")
    config = {**file_source(worker.input, worker.topic), **gated_transform(gate)}
    source = worker.create({**config, "errors.retry.timeout": "200"})
    wait_until(lambda: "Tolerance exceeded" in source.tasks()[0].get("trace", ""), "it to give up")

    forever = {"errors.retry.timeout": "-1", "errors.retry.delay.max.ms": "50"}
    worker.create({**config, **forever, "errors.tolerance": "all"}, source.name)
    wait_until(lambda: "keeps trying" in source.tasks()[0].get("trace", ""), "it to retry")
    worker.weir.restart()  # A retry that a stop cuts short is not a tolerated failure.
    source.await_state("FAILED")
    gate.touch()
    assert worker.await_values(1) == ["one"]
    source.await_state("RUNNING")
