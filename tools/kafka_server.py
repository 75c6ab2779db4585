"""A throwaway real Kafka broker and Connect worker, for the tests and the benchmarks."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path

from postgres_server import free_port
from throwaway import Throwaway
from weir_server import ROOT, Client, wait_until


def unique(prefix: str) -> str:
    """A name for a topic, group or connector that no other test on the broker has."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Peer(Throwaway):
    """One process of tests/peers/run. `with` starts it, and removes its files afterwards."""

    def __init__(self, arguments: list[str], settings: Mapping[str, str] | None) -> None:
        self.arguments = arguments
        self.settings = dict(settings or {})
        self.directory = Path(tempfile.mkdtemp(prefix="weir-peer-"))
        self.environment = {**os.environ, "PEER_DIRECTORY": str(self.directory)}
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.process, "the peer is not running"
        return self.process.pid

    def start(self) -> None:
        """Starts, with the data of any earlier run, and waits until it serves."""
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        with (self.directory / "peer.log").open("ab") as log:
            self.process = subprocess.Popen(
                [ROOT / "tests/peers/run", *self.arguments, *settings],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(self._is_ready, f"{self.arguments[0]} to start", timeout=300)

    def stop(self) -> None:
        """Sends SIGTERM, and waits."""
        if self.process:
            self.process.terminate()
            self.process.wait(timeout=120)
            self.process = None

    def kill(self) -> None:
        """Sends SIGKILL."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def log(self) -> str:
        return (self.directory / "peer.log").read_text(errors="replace")

    def serves(self) -> bool:
        raise NotImplementedError

    def _is_ready(self) -> bool:
        assert self.process
        if (status := self.process.poll()) is not None:
            raise RuntimeError(f"the peer exited with status {status}:\n{self.log()[-8000:]}")
        return self.serves()


class KafkaServer(Peer):
    """A single-node broker. In a setting, {controller_port} stands for that port."""

    def __init__(self, settings: Mapping[str, str] | None = None, port: int | None = None) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        super().__init__(["kafka", str(self.port)], settings)

    def serves(self) -> bool:
        command = ["kcat", "-b", self.address, "-L", "-m", "1"]
        listing = subprocess.run(command, capture_output=True, check=False)
        return b" 1 brokers" in listing.stdout

    def kcat(self, *arguments: str, given: bytes = b"") -> bytes:
        """What kcat prints, with `given` as its input."""
        command = ["kcat", "-b", self.address, "-q", *arguments]
        return subprocess.run(
            command, input=given, stdout=subprocess.PIPE, check=True, timeout=120
        ).stdout

    def weir_settings(self) -> dict[str, str]:
        """For a Weir on this broker that shares nothing with any other."""
        group = unique("weir")
        return {
            "bootstrap.servers": self.address,
            "group.id": group,
            "offset.storage.topic": f"{group}-offsets",
        }


class ConnectWorker(Peer):
    """The Java worker, in distributed mode. `connect_api` is its client."""

    def __init__(self, broker: KafkaServer, settings: Mapping[str, str] | None = None) -> None:
        self.connect_api = Client(free_port())
        super().__init__(["connect", str(self.connect_api.port), broker.address], settings)

    def serves(self) -> bool:
        try:
            return self.connect_api.get("/health").status == 200
        except (OSError, HTTPException):
            return False

    def close(self) -> None:
        self.connect_api.close()
        super().close()


class DebeziumWorker(ConnectWorker):
    """The Java worker with real Debezium's connectors and transforms."""

    def __init__(self, broker: KafkaServer, settings: Mapping[str, str] | None = None) -> None:
        path = subprocess.check_output([ROOT / "tests/peers/run", "debezium"], text=True).strip()
        super().__init__(broker, {"plugin.path": path, **(settings or {})})


class DebeziumServer(Peer):
    """Real Debezium Server. The settings are those of its application.properties."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__(["debezium-server", str(free_port())], settings)

    def serves(self) -> bool:
        return "Engine executor started" in self.log()
