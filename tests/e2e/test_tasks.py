"""Tasks: their states, their share of the work, their offsets, and plugins."""

import json
from collections import Counter

import pytest
from connect_client import AS_TEXT, JSON, TRANSFORMS, file_sink, file_source
from task_tools import append, await_lines, lines_of
from weir_server import wait_until


def gated_sink(worker, **more):
    config = {"connector.class": "GatedSink", "file": str(worker.output), **AS_TEXT, **more}
    return config if "topics.regex" in more else {"topics": worker.topic, **config}


def reports(worker, count):
    return [tuple(line.split(" ", 4)) for line in await_lines(worker.output, count)]


def test_the_example_plugin_counts_in_each_task_and_resumes(any_worker):
    worker = any_worker
    config = {
        "connector.class": "CounterSource",
        "topic": worker.topic,
        "tasks.max": "3",
        "limit": "2",
        "transforms": "loud",
        "transforms.loud.type": "example.Capitals",
        "key.converter": JSON,
        "key.converter.schemas.enable": "false",
    }
    source = worker.create(config)
    first = json.loads(worker.await_values(6)[0])
    assert first["payload"] == {"number": 0, "label": "TICK"}
    assert first["schema"]["name"] == "example.Count"

    worker.weir.restart()
    worker.create({**config, "limit": "4"}, source.name)
    counted = [
        (int(record["key"]), json.loads(record["value"])["payload"]["number"])
        for record in worker.await_records(12)
    ]
    assert sorted(counted) == [(task, number) for task in range(3) for number in range(4)]


@pytest.mark.concurrent
def test_sink_tasks_share_the_partitions(any_worker):
    worker = any_worker
    worker.create_topic(worker.topic, 4)
    sink = worker.create(gated_sink(worker, **{"tasks.max": "2"}))
    sent = []

    def both_tasks_have_two():
        values = [f"{len(sent)}-{partition}" for partition in range(4)]
        worker.send(*({"value": value, "partition": i} for i, value in enumerate(values)))
        sent.extend(values)
        latest = reports(worker, len(sent))[-4:]
        return Counter(task for task, *_ in latest) == {"0": 2, "1": 2}

    wait_until(both_tasks_have_two, "the group to settle")
    sink.stop()
    assert {value for *_, value in reports(worker, 0)} == set(sent)
    assert sum(place["offset"]["kafka_offset"] for place in sink.offsets()) == len(sent)


def test_a_pattern_takes_whole_names_and_later_topics(any_worker):
    worker = any_worker
    worker.send("early", topic=f"{worker.topic}-1")
    worker.send("other", topic=f"{worker.topic}-1x")
    config = {
        "topics.regex": rf"{worker.topic}-\d+",
        "consumer.override.metadata.max.age.ms": "500",
    }
    worker.create(gated_sink(worker, **config))
    reports(worker, 1)
    worker.send("late", topic=f"{worker.topic}-22")
    assert [(topic, value) for _, topic, _, _, value in reports(worker, 2)] == [
        (f"{worker.topic}-1", "early"),
        (f"{worker.topic}-22", "late"),
    ]


def test_headers_pass_through_transforms_both_ways(any_worker):
    worker = any_worker
    append(worker.input, "kept\n")
    stamp = {
        "transforms": "stamp",
        "transforms.stamp.type": TRANSFORMS + "InsertHeader",
        "transforms.stamp.header": "origin",
        "transforms.stamp.value.literal": "42",
    }
    worker.create({**file_source(worker.input, worker.topic), **stamp})
    assert worker.await_records(1)[0]["headers"] == [("origin", b"42")]

    worker.send("dropped", {"value": "last", "headers": [{"key": "origin", "value": None}]})
    only_stamped = {
        "transforms": "drop",
        "transforms.drop.type": TRANSFORMS + "Filter",
        "transforms.drop.predicate": "stamped",
        "transforms.drop.negate": "true",
        "predicates": "stamped",
        "predicates.stamped.type": TRANSFORMS + "predicates.HasHeaderKey",
        "predicates.stamped.name": "origin",
    }
    worker.create({**file_sink(worker.output, worker.topic), **only_stamped})
    assert await_lines(worker.output, 2) == ["kept", "last"]


def test_a_pause_holds_records_back_and_skips_none(any_worker):
    worker = any_worker
    append(worker.input, "one\n")
    source = worker.create(file_source(worker.input, worker.topic))
    sink = worker.create(file_sink(worker.output, worker.topic))
    await_lines(worker.output, 1)
    for connector in (source, sink):
        connector.call("PUT", "/pause")
        connector.await_state("PAUSED")
    append(worker.input, "three\n")
    worker.send("two")

    worker.weir.restart()
    source.await_state("PAUSED")
    source.call("PUT", "/resume")
    assert worker.await_values(3) == ["one", "two", "three"]
    assert sink.await_state("PAUSED") and lines_of(worker.output) == ["one"]
    sink.call("PUT", "/resume")
    assert await_lines(worker.output, 3) == ["one", "two", "three"]


def test_a_sinks_offsets_can_be_moved_and_outlive_it(any_worker):
    worker = any_worker
    worker.send("a", "b", "c")
    config = file_sink(worker.output, worker.topic)
    sink = worker.create(config)
    await_lines(worker.output, 3)
    sink.stop()
    partition = {"kafka_topic": worker.topic, "kafka_partition": 0}
    place = {"partition": partition, "offset": {"kafka_offset": 2}}
    sink.call("PATCH", "/offsets", {"offsets": [place]})
    sink.call("DELETE")
    worker.create(config, sink.name)
    assert await_lines(worker.output, 4) == list("abcc")

    sink.stop()
    sink.call("DELETE", "/offsets")
    assert sink.offsets() == []
    sink.call("PUT", "/resume")
    assert await_lines(worker.output, 7) == list("abccabc")


def test_a_sources_own_offsets_topic_takes_over_from_the_workers(any_worker):
    worker = any_worker
    append(worker.input, "one\n")
    config = file_source(worker.input, worker.topic)
    source = worker.create(config)
    worker.await_values(1)
    worker.create({**config, "offsets.storage.topic": f"{worker.topic}-offsets"}, source.name)
    append(worker.input, "two\n")
    assert worker.await_values(2) == ["one", "two"]
    assert worker.await_values(1, f"{worker.topic}-offsets") == ['{"position":8}']


def test_an_offset_is_written_back_under_the_key_that_java_spelt(worker):
    key = '[ "counter", {"task" : 0} ]'
    worker.send({"key": key, "value": '{"next":8}'}, topic="connect-offsets")
    worker.create({"connector.class": "CounterSource", "topic": worker.topic}, "counter")
    assert len(worker.await_records(2)) == 2
    latest = worker.await_records(2, "connect-offsets")[-1]
    assert (latest["key"], latest["value"]) == (key.encode(), b'{"next":10}')


def test_the_offsets_topic_cannot_be_deleted_and_should_be_compacted(worker):
    append(worker.input, "one\n")
    worker.create_topic("own-offsets", 1)
    config = {**file_source(worker.input, worker.topic), "offsets.storage.topic": "own-offsets"}
    source = worker.create(config)
    worker.await_values(1)
    assert 'topic "own-offsets" has cleanup.policy "delete"' in worker.weir.log()
    assert 'topic "connect-offsets" has' not in worker.weir.log()
    assert worker.weir.api.request("DELETE", "/v1/topics/connect-offsets").status == 409
    assert source.offsets()[0]["offset"] == {"position": 4}


def test_topics_are_created_as_their_group_says(any_worker):
    worker = any_worker
    append(worker.input, "one\n")
    groups = {
        "topic.creation.default.partitions": "2",
        "topic.creation.default.replication.factor": "1",
        "topic.creation.groups": "wide",
        "topic.creation.wide.include": ".*-wide.*",
        "topic.creation.wide.exclude": ".*-not",
        "topic.creation.wide.partitions": "5",
    }
    for ending, partitions in [("-wide", 5), ("-wide-not", 2), ("", 2)]:
        topic = worker.topic + ending
        worker.create({**file_source(worker.input, topic), **groups})
        worker.await_records(1, topic)
        assert worker.weir.api.get(f"/v1/topics/{topic}").json()["partitions"] == partitions


def test_a_source_may_end_its_own_transactions(make_worker, log_settings):
    worker = make_worker({**log_settings, "exactly.once.source.support": "enabled"})
    gate = worker.directory / "gate"
    worker.create_topic(worker.topic, 1)
    config = {"connector.class": "GatedSource", "topic": worker.topic, "gate": str(gate)}
    config |= {"file": str(worker.output), "transaction.boundary": "connector", **AS_TEXT}
    source = worker.create(config)
    await_lines(worker.output, 1)
    source.call("POST", "/tasks/0/restart")  # That undoes the open transaction.
    assert await_lines(worker.output, 2) == ["emitted", "emitted"]
    gate.touch()
    assert await_lines(worker.output, 3)[2] == "committed"
    assert worker.await_values(1) == ["7"]


def test_a_backlog_fits_in_transactions_that_end_at_intervals(worker):
    append(worker.input, f"{'x' * 999}\n" * 12_000)
    config = {"transaction.boundary": "interval", "producer.override.buffer.memory": "8000000"}
    source = worker.create({**file_source(worker.input, worker.topic), **config})
    wait_until(
        lambda: any(place["offset"]["position"] > 8_000_000 for place in source.offsets()),
        "two transactions",
    )
    source.await_state("RUNNING")


def test_a_stuck_task_says_so_and_holds_up_nothing(make_worker):
    settings = {"task.stall.timeout.ms": "300", "task.shutdown.graceful.timeout.ms": "500"}
    worker = make_worker(settings)
    gate = worker.directory / "gate"
    worker.send("one")
    stuck = worker.create(gated_sink(worker, gate=str(gate), blocks="true"))
    assert "stuck in put" in stuck.await_state("FAILED")["trace"]

    other = worker.directory / "other.txt"
    worker.create(file_sink(other, worker.topic))
    assert await_lines(other, 1) == ["one"]
    stuck.call("POST", "/tasks/0/restart")
    wait_until(lambda: "abandoned" in worker.weir.log(), "the task to be abandoned")

    worker.weir.restart()  # It stops cleanly though the task has not.
    stuck.await_state("FAILED")
    gate.touch()
    stuck.await_state("RUNNING")
    assert [value for *_, value in reports(worker, 1)] == ["one"]


def test_a_connector_whose_plugin_has_gone_fails_alone_and_comes_back(worker):
    source = worker.create({"connector.class": "CounterSource", "topic": worker.topic})
    worker.await_records(10)
    plugins = worker.weir.settings.pop("plugin.path")
    worker.weir.restart()
    wait_until(lambda: source.call("GET", "/status")["connector"]["state"] == "FAILED", "FAILED")
    assert "CounterSource" in source.call("GET", "/status")["connector"]["trace"]

    worker.weir.settings["plugin.path"] = plugins
    worker.weir.restart()
    source.await_state("RUNNING")
    assert len(worker.records()) == 10
