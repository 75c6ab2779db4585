"""A throwaway Weir server and a client for it, for the tests, the demo and the benchmarks.

with WeirServer() as weir:
    weir.sql("CREATE MATERIALIZED VIEW totals AS ...")
    print(weir.rows("totals"))
"""

from __future__ import annotations

import json
import os
import select
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from postgres_server import free_port
from throwaway import Throwaway

ROOT = Path(__file__).resolve().parent.parent
PAGE_ROWS = 10_000
Result = TypeVar("Result")


def binary() -> Path:
    return ROOT / os.environ.get("WEIR_BINARY", "build/weir")


def parse_json(text: str | bytes) -> Any:
    """Keeps every digit: a number with a fraction or an exponent becomes a Decimal."""
    return json.loads(text, parse_float=Decimal)


def wait_until(condition: Callable[[], Result], what: str, timeout: float = 30) -> Result:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self) -> Any:
        return parse_json(self.body)

    def checked(self) -> Any:
        """The JSON of a success. Anything else raises WeirError."""
        if self.status >= 300:
            raise WeirError(self)
        return self.json() if self.body else None


class WeirError(Exception):
    """An answer with an error status. `message` holds the message, CAUSE and HINT lines."""

    def __init__(self, response: Response) -> None:
        self.response = response
        self.status = response.status
        self.message: str = response.json()["message"]
        super().__init__(f"{self.status}: {self.message}")


class Client:
    """HTTP on one port, with a keep-alive connection for each thread that calls.

    With `authority`, a PEM file, it is HTTPS. Each request has the `headers`.
    """

    def __init__(self, port: int, authority: str | None = None) -> None:
        self.port = port
        self.tls = ssl.create_default_context(cafile=authority) if authority else None
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{port}"
        self.headers: dict[str, str] = {}
        self._connections: dict[int, HTTPConnection] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """A body of bytes is sent as it is, and any other as JSON."""
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        content = {} if payload is None else {"Content-Type": "application/json"}
        connection = self._connection()
        try:
            connection.request(
                method, path, payload, {**content, **self.headers, **(headers or {})}
            )
            answer = connection.getresponse()
            return Response(answer.status, answer.headers, answer.read())
        except BaseException:
            connection.close()
            raise

    def get(self, path: str, **parameters: object) -> Response:
        return self.request("GET", f"{path}?{urlencode(parameters)}" if parameters else path)

    def post(self, path: str, body: object) -> Response:
        return self.request("POST", path, body)

    def delete(self, path: str) -> Response:
        return self.request("DELETE", path)

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def connect(self) -> HTTPConnection:
        """A connection that is the caller's own."""
        if self.tls:
            return HTTPSConnection("127.0.0.1", self.port, timeout=120, context=self.tls)
        return HTTPConnection("127.0.0.1", self.port, timeout=120)

    def _connection(self) -> HTTPConnection:
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = self.connect()
        connection = self._connections[thread]
        # Between requests, a connection turns readable only when the server has closed it.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection


class WeirServer(Throwaway):
    """`weir serve` in a temporary directory. `with` starts it, and removes it afterwards.

    `api` is the client for /ksql and /v1, and `connect_api` the one for /connectors. Both
    listeners have TLS if the settings give them a trust store.
    """

    def __init__(
        self,
        settings: Mapping[str, str] | None = None,
        init: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="weir-"))
        self.data_directory = self.directory / "data"
        self.log_path = self.directory / "weir.log"
        authority = (settings or {}).get("listeners.https.ssl.truststore.location")
        self.api = Client(free_port(), authority)
        self.connect_api = Client(free_port(), authority)
        while self.connect_api.port == self.api.port:
            self.connect_api = Client(free_port(), authority)
        self.settings = {
            "data.dir": str(self.data_directory),
            "listeners": self.connect_api.url,
            "ksql.listeners": self.api.url,
            **(settings or {}),
        }
        self.init = init
        self.environment = environment or {}
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.process, "Weir is not running"
        return self.process.pid

    def command(self) -> list[str]:
        words = [str(binary()), "serve"]
        for name, value in self.settings.items():
            words += ["--set", f"{name}={value}"]
        return words + (["--init", str(self.init)] if self.init else [])

    def start(self) -> None:
        """Launches it, and waits until requests are served."""
        self.launch()
        wait_until(self._is_healthy, "Weir to start", timeout=60)

    def launch(self) -> None:
        """With the current `settings` and `init`."""
        assert not self.process, "Weir is already running"
        with self.log_path.open("ab") as log:
            # In its own session, so that Ctrl-C reaches only the caller, who then stops it.
            self.process = subprocess.Popen(
                self.command(),
                env={**os.environ, **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self) -> None:
        """Sends SIGTERM. Any exit status but 0, as after a sanitizer's report, raises."""
        if not self.process:
            return
        self.process.terminate()
        try:
            status = self.process.wait(timeout=30)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"Weir exited with status {status}:\n{self.log()[-8000:]}")

    def kill(self) -> None:
        """Sends SIGKILL."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self, kill: bool = False) -> None:
        if kill:
            self.kill()
        self.stop()
        self.start()

    def close(self) -> None:
        """Stops the server and removes its files. A race in any of its runs raises."""
        try:
            self.stop()
            self._check_for_races()
        finally:
            self.api.close()
            self.connect_api.close()
            shutil.rmtree(self.directory, ignore_errors=True)

    def abandon(self) -> None:
        self.kill()
        self.close()

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def sql(self, statements: str) -> list[dict[str, Any]]:
        """Runs the statements and returns an entity for each, or raises WeirError."""
        entities: list[dict[str, Any]] = self.api.post("/ksql", {"ksql": statements}).checked()
        return entities

    def lookup(self, view: str, *key: object, **parameters: object) -> Response:
        parts = [quote(str(part), safe="") for part in (view, *key)]
        return self.api.get("/v1/views/" + "/".join(parts), **parameters)

    def rows(self, view: str, **parameters: object) -> list[dict[str, Any]]:
        """Every row in key order, read with consistency=strong, or raises WeirError."""
        parameters = {"consistency": "strong", "limit": PAGE_ROWS, **parameters}
        rows: list[dict[str, Any]] = []
        while True:
            page = self.lookup(view, **parameters).checked()
            rows += page["rows"]
            if page["next"] is None:
                return rows
            parameters["cursor"] = page["next"]

    def views(self) -> dict[str, dict[str, Any]]:
        """What GET /v1/views says of each view, by name."""
        return {view["name"]: view for view in self.api.get("/v1/views").checked()["views"]}

    def _check_for_races(self) -> None:
        """The exit status would miss one in a run that was killed, or that was meant to fail."""
        log = self.log()
        if (start := log.find("ThreadSanitizer")) >= 0:
            raise RuntimeError(log[start : start + 16_000])

    def _is_healthy(self) -> bool:
        assert self.process
        if (status := self.process.poll()) is not None:
            self.process = None
            raise RuntimeError(f"Weir exited with status {status}:\n{self.log()[-8000:]}")
        try:
            return self.api.get("/healthcheck").status == 200
        except (OSError, HTTPException):
            return False
