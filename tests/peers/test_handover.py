"""Weir and the Java worker take over each other's connectors, and fail records alike."""

import pytest
from connect_client import JSON, TRANSFORMS, Connector, file_sink, file_source
from kafka_server import ConnectWorker, KafkaServer, unique
from task_tools import append, await_lines
from weir_server import WeirServer, wait_until


@pytest.fixture(scope="module")
def broker():
    with KafkaServer() as server:
        yield server


@pytest.fixture(scope="module", params=["disabled", "enabled"], ids=["plain", "exactly-once"])
def workers(request, broker, tmp_path_factory):
    """The clients of a Java worker and a Weir that share the topic of offsets."""
    shared = {
        "exactly.once.source.support": request.param,
        "offset.storage.topic": unique("offsets"),
    }
    own = {"allowed.paths": str(tmp_path_factory.getbasetemp())}
    with (
        ConnectWorker(broker, shared) as java,
        WeirServer({**broker.weir_settings(), **shared, **own}) as weir,
    ):
        yield java.connect_api, weir.connect_api


def read_topic(broker, topic, count, layout="%s\\n"):
    def read():
        if b"partition 0" not in broker.kcat("-L", "-t", topic):
            return []
        return broker.kcat("-C", "-e", "-t", topic, "-f", layout).decode().split("\n")[:-1]

    wait_until(lambda: len(read()) >= count, f"{count} records", timeout=60)
    return read()


@pytest.mark.parametrize("word", ["line", "zeile é😀"], ids=["ascii", "unicode"])
def test_a_file_begun_on_java_and_finished_by_weir_gives_each_line_once(
    broker, workers, tmp_path, word
):
    java, weir = workers
    path, name, topic = tmp_path / "input.txt", unique("source"), unique("lines")
    lines = []
    for turn, client in enumerate([java, weir, java]):
        new_lines = [f"{word} {turn} {number}" for number in range(3000)]
        append(path, "".join(line + "\r\n" for line in new_lines))
        lines += new_lines
        source = Connector(client, name, file_source(path, topic))
        read_topic(broker, topic, len(lines))
        source.stop()
        wait_until(source.offsets, "offsets")
        source.call("DELETE")
        assert read_topic(broker, topic, len(lines)) == lines


def test_a_sink_goes_on_where_the_other_worker_stopped(broker, workers, tmp_path):
    java, weir = workers
    path, name, topic = tmp_path / "output.txt", unique("sink"), unique("lines")
    lines = []
    for turn, client in enumerate([java, weir, java]):
        new_lines = [f"{turn} {number}" for number in range(1000)]
        broker.kcat("-P", "-t", topic, given="\n".join(new_lines).encode())
        lines += new_lines
        sink = Connector(client, name, file_sink(path, topic))
        await_lines(path, len(lines))
        sink.stop()
        sink.call("DELETE")
        assert await_lines(path, len(lines)) == lines


def test_dead_letters_have_the_same_contents_and_context(broker, workers, tmp_path):
    topic, name = unique("orders"), unique("sink")
    records = b'k1|{"a":1}\nk2|{broken\nk3|[2]\nk4|{"a":4}\n'
    broker.kcat("-P", "-t", topic, "-K", "|", "-H", "origin=shop", given=records)
    results = []
    for client in workers:
        path, dead = tmp_path / unique("output"), unique("dead")
        config = {
            **file_sink(path, topic),
            "consumer.override.group.id": unique("group"),
            "value.converter": JSON,
            "value.converter.schemas.enable": "false",
            "transforms": "a",
            "transforms.a.type": TRANSFORMS + "ExtractField$Value",
            "transforms.a.field": "a",
            "errors.tolerance": "all",
            "errors.deadletterqueue.topic.name": dead,
            "errors.deadletterqueue.topic.replication.factor": "1",
            "errors.deadletterqueue.context.headers.enable": "true",
        }
        sink = Connector(client, name, config)
        delivered = await_lines(path, 2)
        sink.stop()
        sink.call("DELETE")
        letters = broker.kcat("-C", "-e", "-t", dead, "-f", "%k %s %T %h<end>").split(b"<end>")[:-1]
        cut = b",__connect.errors.exception.stacktrace="
        results.append((delivered, [letter.partition(cut)[0] for letter in letters]))
    (their_lines, theirs), (our_lines, ours) = results
    assert our_lines == their_lines
    assert len(ours) == len(theirs) == 2
    # The message comes last, and Weir's may go on to say what is wrong with the JSON.
    assert [own[: len(other)] for own, other in zip(ours, theirs, strict=True)] == theirs
