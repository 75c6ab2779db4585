"""Manages connectors through Connect's REST API, on Weir or on the Java worker."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from weir_server import Client, wait_until

STRING = "org.apache.kafka.connect.storage.StringConverter"
JSON = "org.apache.kafka.connect.json.JsonConverter"
TRANSFORMS = "org.apache.kafka.connect.transforms."
AS_TEXT = {"key.converter": STRING, "value.converter": STRING}


def file_source(path: Path, topic: str) -> dict[str, str]:
    kind = "org.apache.kafka.connect.file.FileStreamSourceConnector"
    return {"connector.class": kind, "file": str(path), "topic": topic, **AS_TEXT}


def file_sink(path: Path, topic: str) -> dict[str, str]:
    kind = "org.apache.kafka.connect.file.FileStreamSinkConnector"
    return {"connector.class": kind, "file": str(path), "topics": topic, **AS_TEXT}


class Connector:
    """Creates the connector, or gives the one of that name this config."""

    def __init__(self, client: Client, name: str, config: Mapping[str, str]) -> None:
        self.client = client
        self.name = name
        self.call("PUT", "/config", config)

    def call(self, method: str, path: str = "", body: object = None) -> Any:
        return self.client.request(method, f"/connectors/{self.name}{path}", body).checked()

    def tasks(self) -> list[dict[str, Any]]:
        answer = self.client.get(f"/connectors/{self.name}/status")
        tasks: list[dict[str, Any]] = answer.json()["tasks"] if answer.status == 200 else []
        return tasks

    def await_state(self, state: str) -> dict[str, Any]:
        """Waits until it has tasks and all are in the state, and gives the first one's status."""

        def first_if_all() -> dict[str, Any]:
            tasks = self.tasks()
            return tasks[0] if {task["state"] for task in tasks} == {state} else {}

        return wait_until(first_if_all, f"the tasks of {self.name} to be {state}", timeout=60)

    def offsets(self) -> list[dict[str, Any]]:
        offsets: list[dict[str, Any]] = self.call("GET", "/offsets")["offsets"]
        return offsets

    def stop(self) -> None:
        self.call("PUT", "/stop")
        wait_until(lambda: not self.tasks(), f"{self.name} to stop")
