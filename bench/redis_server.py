"""A throwaway Redis that stores nothing on disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import DEVNULL, run

from postgres_server import free_port
from processes import running
from weir_server import wait_until


@dataclass(frozen=True)
class Redis:
    pid: int
    port: int

    def send(self, commands: str) -> bool:
        """Returns whether all succeeded."""
        command = ["redis-cli", "-p", str(self.port), "--pipe"]
        sent = run(command, input=commands.encode(), stdout=DEVNULL, stderr=DEVNULL, check=False)
        return sent.returncode == 0

    def fill(self, values: Mapping[str, str]) -> None:
        if not self.send("".join(f"SET {key} '{value}'\n" for key, value in values.items())):
            raise RuntimeError("could not fill Redis")


@contextmanager
def open_redis() -> Iterator[Redis]:
    port = free_port()
    with running("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as process:
        redis = Redis(process.pid, port)
        wait_until(lambda: redis.send("PING\n"), "Redis to start")
        yield redis
