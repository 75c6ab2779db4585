"""The file source and sink."""

import json
import os
import random
import time

import pytest
from connect_client import file_sink, file_source
from task_tools import append, await_lines, lines_of
from weir_server import ROOT, WeirError, wait_until


def test_lines_go_from_a_growing_file_to_another(any_worker):
    worker = any_worker
    source = worker.create(file_source(worker.input, worker.topic))
    sink = worker.create(file_sink(worker.output, worker.topic))
    source.await_state("RUNNING")  # As in Connect, though the file is not there yet.

    append(worker.input, "one\ntwo\nthr")
    assert await_lines(worker.output, 2) == ["one", "two"]
    append(worker.input, "ee é😀\n\n")
    assert await_lines(worker.output, 4) == ["one", "two", "three é😀", ""]

    size = worker.input.stat().st_size
    place = {"partition": {"filename": str(worker.input)}, "offset": {"position": size}}
    wait_until(lambda: source.offsets() == [place], "the source's offset")
    partition = {"kafka_topic": worker.topic, "kafka_partition": 0}
    place = {"partition": partition, "offset": {"kafka_offset": 4}}
    wait_until(lambda: sink.offsets() == [place], "the sink's offset")
    for connector in (source, sink):
        assert connector.call("GET", "/topics") == {connector.name: {"topics": [worker.topic]}}


def test_the_example_configs_copy_a_file(worker):
    for name in ["file-source.json", "file-sink.json"]:
        text = (ROOT / "config" / name).read_text().replace("/tmp/lines", str(worker.directory))
        worker.weir.connect_api.post("/connectors", json.loads(text)).checked()
    append(worker.directory / "in.txt", "hello\n")
    assert await_lines(worker.directory / "out.txt", 1) == ["hello"]


@pytest.mark.parametrize(
    "saved", [b"a\r\nb\r\n\r\nc\r\n", b"\xef\xbb\xbfa\nb\n\nc\n", b"a\rb\r\rc\rd"]
)
def test_line_ends_and_a_byte_order_mark_make_no_difference(worker, saved):
    worker.input.write_bytes(saved)
    worker.create(file_source(worker.input, worker.topic))
    assert worker.await_values(4) == ["a", "b", "", "c"]


def test_a_last_line_with_no_end_is_named(worker):
    append(worker.input, "one\ntwo")
    worker.create(file_source(worker.input, worker.topic))
    wait_until(lambda: "in the middle of a line" in worker.weir.log(), "a warning")
    assert worker.await_values(1) == ["one"]


def test_lines_survive_every_split_between_reads(worker):
    generator = random.Random(1)
    lines = ["é\0x" * generator.choice([0, 1, 50, 70_000]) for _ in range(60)]
    worker.input.write_bytes("".join(line + "\r\n" for line in lines).encode())
    worker.create({**file_source(worker.input, worker.topic), "batch.size": "7"})
    worker.create(file_sink(worker.output, worker.topic))
    assert await_lines(worker.output, len(lines)) == lines


def test_other_encodings_are_named(worker):
    worker.input.write_bytes("café\n".encode("latin-1"))
    worker.create(file_source(worker.input, worker.topic))
    assert worker.await_values(1) == ["caf\ufffd"]
    assert "not UTF-8" in worker.weir.log()

    worker.output.write_bytes("café\n".encode("utf-16"))
    wide = worker.create(file_source(worker.output, "wide"))
    assert "UTF-16" in wide.await_state("FAILED")["trace"]
    assert worker.records("wide") == []


def test_a_file_that_was_cut_fails_its_task_with_the_remedy(worker):
    append(worker.input, "a long first line\n")
    source = worker.create(file_source(worker.input, worker.topic))
    worker.await_values(1)
    worker.input.write_text("new\n")
    assert "delete its offsets" in source.await_state("FAILED")["trace"]

    source.stop()
    source.call("DELETE", "/offsets")
    source.call("PUT", "/resume")
    assert worker.await_values(2) == ["a long first line", "new"]


def test_a_file_that_was_rotated_is_read_to_its_end_and_fails_its_task(worker):
    append(worker.input, "a\n")
    source = worker.create(file_source(worker.input, worker.topic))
    worker.await_values(1)
    old = worker.input.rename(worker.directory / "old.txt")
    worker.input.touch()
    append(old, "b\n")
    append(worker.input, "a long first line\n")
    assert "has been replaced" in source.await_state("FAILED")["trace"]

    source.stop()
    source.call("DELETE", "/offsets")
    source.call("PUT", "/resume")
    assert worker.await_values(3) == ["a", "b", "a long first line"]


def test_a_position_that_a_user_sets_counts_bytes(worker):
    append(worker.input, "ééé\nab\ncd\n")  # Seven UTF-16 units would end the second line.
    source = worker.create(file_source(worker.input, worker.topic))
    worker.await_values(3)
    source.stop()
    place = {"partition": {"filename": str(worker.input)}, "offset": {"position": 7}}
    source.call("PATCH", "/offsets", {"offsets": [place]})
    source.call("PUT", "/resume")
    assert worker.await_values(5)[3:] == ["ab", "cd"]


@pytest.mark.parametrize(
    ("position", "rest"), [(7, ["cd"]), (4, ["ab", "cd"]), (8, ["ab", "cd"])], ids=str
)
def test_a_position_from_java_counts_utf16_units(worker, position, rest):
    append(worker.input, "é😀\nab\ncd\n")
    key = f'["old",{{"filename":"{worker.input}"}}]'
    worker.send({"key": key, "value": f'{{"position":{position}}}'}, topic="connect-offsets")
    worker.create(file_source(worker.input, worker.topic), "old")
    assert worker.await_values(len(rest)) == rest


def test_a_line_too_large_for_the_topic_fails_the_task_or_is_skipped_aloud(any_worker):
    worker = any_worker
    append(worker.input, f"before\n{'x' * 2_000_000}\nafter\n")
    config = file_source(worker.input, worker.topic)
    source = worker.create(config)
    assert "KAFKA_PRODUCE" in source.await_state("FAILED")["trace"]
    assert worker.await_values(1) == ["before"]

    worker.create({**config, "errors.tolerance": "all"}, source.name)
    assert worker.await_values(2) == ["before", "after"]
    assert "has skipped 1 records" in worker.weir.log()


def test_files_outside_the_allowed_paths_are_refused(make_worker, tmp_path):
    inside, outside = tmp_path / "data", tmp_path / "data-other"
    inside.mkdir()
    outside.mkdir()
    (outside / "secret").write_text("secret\n")
    (inside / "link").symlink_to(outside)
    worker = make_worker({"allowed.paths": str(inside)})
    for path in ["../data-other/secret", "link/secret", "link/new", "none/../../data-other/new"]:
        for config in (file_source, file_sink):
            with pytest.raises(WeirError, match="allowed.paths"):
                worker.create(config(inside / path, worker.topic))

    (inside / "dangling").symlink_to(outside / "new")
    worker.create(file_sink(inside / "dangling", worker.topic)).await_state("FAILED")
    source = worker.create(file_source(inside / "later", worker.topic))
    (inside / "later").symlink_to(outside / "secret")
    assert "allowed.paths" in source.await_state("FAILED")["trace"]
    assert os.listdir(outside) == ["secret"]
    assert worker.records() == []


def test_a_sinks_file_that_was_deleted_is_made_again(worker):
    worker.send("one")
    worker.create(file_sink(worker.output, worker.topic))
    assert await_lines(worker.output, 1) == ["one"]
    worker.output.unlink()
    worker.send("two")
    assert await_lines(worker.output, 1) == ["two"]


def test_a_sink_says_that_nobody_reads_its_pipe_and_loses_nothing(worker):
    os.mkfifo(worker.output)
    values = [f"{number} {'x' * 1000}" for number in range(300)]
    worker.send(*values)
    sink = worker.create(file_sink(worker.output, worker.topic))
    assert "could not open" in sink.await_state("FAILED")["trace"]

    with worker.output.open() as pipe:
        wait_until(lambda: "not taking" in sink.tasks()[0].get("trace", ""), "a full pipe")
        assert [pipe.readline().rstrip("\n") for _ in values] == values
        sink.await_state("RUNNING")


@pytest.mark.parametrize("kept", [0, 4096, None], ids=["nothing", "a page", "all"])
def test_a_write_that_a_crash_cut_short_is_made_good(make_worker, kept):
    values = [f"line {number:04}" for number in range(450)]  # One batch, of 4,500 bytes.
    seconds = 1
    while seconds > 0.9:  # After a second's lull it would commit the batch.
        worker = make_worker()
        worker.output.write_text("")
        worker.send(*values)
        began = time.monotonic()
        worker.create(file_sink(worker.output, worker.topic))
        await_lines(worker.output, len(values))
        worker.weir.kill()
        seconds = time.monotonic() - began
    if kept is not None:
        os.truncate(worker.output, kept)
    worker.weir.start()
    worker.send("last")
    wait_until(lambda: lines_of(worker.output)[-1:] == ["last"], "the last line")
    assert lines_of(worker.output) == [*values, "last"]
