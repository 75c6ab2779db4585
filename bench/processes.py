"""What /proc says of a process, what its files take, and running the programs that make load."""

from __future__ import annotations

import os
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """User and system time of the process and its children, living or ended."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            # After the name come the state and the parent, and later the four times.
            fields = path.read_text().rpartition(")")[2].split()
            if pid in (int(path.parent.name), int(fields[1])):
                ticks += sum(int(field) for field in fields[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str) -> float:
    """VmRSS is the resident size now, and VmHWM its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def size_mb(directory: Path, pattern: str = "*") -> float:
    size = 0
    for path in directory.rglob(pattern):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / (1 << 20)


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def percentiles_ms(*command: object) -> dict[str, float]:
    """Of the seconds that a program prints, a line each."""
    cuts = statistics.quantiles(map(float, output_of(*command).split()), n=100)
    return {"median": 1000 * cuts[49], "p99": 1000 * cuts[98]}


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[str]]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
