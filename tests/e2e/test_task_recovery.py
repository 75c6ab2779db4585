"""Lines go from a file to a topic to a file, while Weir is killed or its broker is down."""

import os
import random
import signal
import threading
import time

import pytest
from connect_client import file_sink, file_source
from kafka_server import KafkaServer
from task_tools import append, lines_of
from weir_server import wait_until

IS_SOAK = bool(os.environ.get("SOAK"))
SEEDS = range(1, 4) if IS_SOAK else [1]
KILLS = 12 if IS_SOAK else 4


class Writer(threading.Thread):
    """Appends numbered lines, in pieces that end anywhere."""

    def __init__(self, path, seed):
        super().__init__()
        self.path = path
        self.generator = random.Random(seed)
        self.count = 0
        self.is_done = threading.Event()

    def run(self):
        while not self.is_done.wait(0.01):
            numbers = range(self.count, self.count + self.generator.randrange(1, 120))
            text = "".join(f"{number} é{'x' * (number % 90)}\n" for number in numbers).encode()
            cut = self.generator.randrange(len(text))
            append(self.path, text[:cut])
            append(self.path, text[cut:])
            self.count = numbers.stop

    def finish(self):
        self.is_done.set()
        self.join()
        append(self.path, "end\n")


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def await_end(path):
    wait_until(lambda: path.exists() and path.read_bytes().endswith(b"end\n"), "the end", 180)


@pytest.mark.randomised
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", ["embedded", "exactly-once", "at-least-once"])
def test_kills_lose_no_line_and_repeat_none_where_promised(request, make_worker, mode, seed):
    settings = {"offset.flush.interval.ms": "300"}
    if mode != "embedded":
        kafka = request.getfixturevalue("kafka")
        settings |= kafka.weir_settings()
        settings |= {"consumer.session.timeout.ms": "2000", "consumer.heartbeat.interval.ms": "300"}
    if mode == "exactly-once":
        settings["exactly.once.source.support"] = "enabled"
    worker = make_worker(settings)
    generator = random.Random(seed)
    worker.create(file_source(worker.input, worker.topic))
    worker.create(file_sink(worker.output, worker.topic))
    writer = Writer(worker.input, seed)
    writer.start()
    try:
        for _ in range(KILLS * (3 if mode == "embedded" else 1)):
            size = size_of(worker.output)
            if generator.random() < 0.75:  # The rest come while it is starting.
                wait_until(lambda size=size: size_of(worker.output) > size, "progress", 60)
            time.sleep(generator.choice([0.01, 0.1, 0.5]) * generator.random())
            worker.weir.restart(kill=True)
    finally:
        writer.finish()
    await_end(worker.output)

    written, delivered = lines_of(worker.input), lines_of(worker.output)
    assert (list(dict.fromkeys(delivered)) if mode == "at-least-once" else delivered) == written
    if mode != "embedded":
        assert kafka.kcat("-C", "-e", "-t", worker.topic).decode().splitlines() == delivered


@pytest.mark.randomised
@pytest.mark.parametrize("exactly_once", ["disabled", "enabled"] if IS_SOAK else ["enabled"])
@pytest.mark.thorough
def test_a_source_waits_for_the_broker_reading_little_and_losing_nothing(make_worker, exactly_once):
    with KafkaServer() as kafka:
        settings = {**kafka.weir_settings(), "exactly.once.source.support": exactly_once}
        worker = make_worker(settings)
        append(worker.input, "first\n")
        source = worker.create(file_source(worker.input, worker.topic))
        worker.await_values(1)
        wait_until(source.offsets, "an offset")

        kafka.kill()
        append(worker.input, "".join(f"{number:0999}\n" for number in range(40_000)) + "end\n")
        assert "keeps trying" in source.await_state("FAILED")["trace"]
        assert bytes_read_of(worker.weir.pid, worker.input) < 20_000_000

        kafka.start()
        place = {"position": size_of(worker.input)}
        wait_until(lambda: source.tasks()[0]["state"] == "RUNNING", "the task to go on", 120)
        wait_until(lambda: source.offsets()[0]["offset"] == place, "the last offset", 120)
        assert kafka.kcat("-C", "-e", "-t", worker.topic) == worker.input.read_bytes()
        worker.weir.stop()


@pytest.mark.thorough
def test_a_transaction_that_an_outage_outlasts_is_made_again(make_worker):
    kafka = KafkaServer({"transaction.abort.timed.out.transaction.cleanup.interval.ms": "200"})
    kafka.environment["PEER_LOG_LEVEL"] = "INFO"
    with kafka:
        settings = {"exactly.once.source.support": "enabled"}
        worker = make_worker({**kafka.weir_settings(), **settings})
        append(worker.input, "first\n")
        config = {"transaction.boundary": "interval", "transaction.boundary.interval.ms": "2000"}
        config["producer.override.transaction.timeout.ms"] = "4000"
        source = worker.create({**file_source(worker.input, worker.topic), **config})
        worker.await_values(1)
        append(worker.input, "second\n")
        uncommitted = ["-C", "-e", "-t", worker.topic, "-X", "isolation.level=read_uncommitted"]
        wait_until(lambda: b"second" in kafka.kcat(*uncommitted), "an open transaction")

        kafka.process.send_signal(signal.SIGSTOP)
        append(worker.input, "third\n")
        source.await_state("FAILED")
        worker.weir.process.send_signal(signal.SIGSTOP)  # So that the broker's timer comes first.
        kafka.process.send_signal(signal.SIGCONT)
        wait_until(lambda: "Completed rollback" in kafka.log(), "the broker to undo it")
        worker.weir.process.send_signal(signal.SIGCONT)
        wait_until(lambda: source.tasks()[0]["state"] == "RUNNING", "the task to go on", 60)
        assert worker.await_values(3) == ["first", "second", "third"]
        assert "starts again from its last commit" in worker.weir.log()
        worker.weir.stop()


def bytes_read_of(pid, path):
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        if os.path.realpath(f"/proc/{pid}/fd/{descriptor}") == str(path):
            with open(f"/proc/{pid}/fdinfo/{descriptor}") as facts:
                return int(facts.readline().split()[1])
    raise AssertionError(f"{path} is not open")
