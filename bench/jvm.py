"""The programs in java/, which are the benchmarks' jobs on Kafka Streams."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from kafka_server import KafkaServer
from processes import cpu_seconds
from weir_server import ROOT

from connect import JAVA_OPTIONS


def java_command(main_class: str, *arguments: object) -> list[str]:
    jars = subprocess.check_output([ROOT / "tests/peers/run", "streams"], text=True).strip()
    classpath = f"{jars}:{ROOT / 'build/bench/java'}"
    return ["java", *JAVA_OPTIONS.split(), "-cp", classpath, main_class, *map(str, arguments)]


class Jobs:
    """One JVM, so that each job finds its code compiled by those before."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = process.pid

    def ask(self, *words: object) -> float:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError("Kafka Streams has exited")
        return float(answer)

    def run(self, job: str, output: str, count: int) -> float:
        """Returns the CPU-seconds that it took. Its streams hold `count` records."""
        before = cpu_seconds(self.pid)
        self.ask("run", job, output, count)
        return cpu_seconds(self.pid) - before

    def restore(self, job: str, output: str) -> float:
        """Returns the seconds in which a job that has run gets its state back from Kafka."""
        return self.ask("restore", job, output, 0)


@contextmanager
def open_jobs(kafka: KafkaServer) -> Iterator[Jobs]:
    with (
        tempfile.TemporaryDirectory(prefix="weir-streams-") as directory,
        subprocess.Popen(
            java_command("Job", kafka.address, directory),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        yield Jobs(process)
