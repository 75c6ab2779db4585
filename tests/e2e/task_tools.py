"""A Weir that may touch the test's directory, and its topics as the test sees them."""

import base64
import subprocess

import pytest
from connect_client import Connector
from kafka_server import unique
from weir_server import ROOT, wait_until


def encode(data):
    data = data.encode() if isinstance(data, str) else data
    return None if data is None else base64.b64encode(data).decode()


def decode(text):
    return None if text is None else base64.b64decode(text)


def lines_of(path):
    """Those that have ended. A write may be under way, and in the middle of a character."""
    ended = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [line.decode() for line in ended]


def await_lines(path, count):
    wait_until(lambda: len(lines_of(path)) >= count, f"{count} lines in {path.name}", timeout=60)
    return lines_of(path)


def append(path, data):
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


class Worker:
    def __init__(self, weir, directory):
        self.weir = weir
        self.directory = directory
        self.topic = unique("topic")
        self.input = directory / "input.txt"
        self.output = directory / "output.txt"

    def create(self, config, name=None):
        return Connector(self.weir.connect_api, name or unique("connector"), config)

    def create_topic(self, topic, partitions):
        self.weir.api.request("PUT", f"/v1/topics/{topic}", {"partitions": partitions}).checked()

    def send(self, *records, topic=None):
        """Each is a value, or a dictionary as the route takes it. Keys and values are bytes."""
        records = [record if isinstance(record, dict) else {"value": record} for record in records]
        for record in records:
            for part in [record, *record.get("headers", [])]:
                part["value"] = encode(part["value"])
            record["key"] = encode(record.get("key"))
        topic = topic or self.topic
        if self.weir.api.get(f"/v1/topics/{topic}").status == 404:
            self.create_topic(topic, 1)
        path = f"/v1/topics/{topic}/records?format=base64"
        self.weir.api.post(path, {"records": records}).checked()

    def records(self, topic=None):
        path = f"/v1/topics/{topic or self.topic}/records"
        answer = self.weir.api.get(path, format="base64", limit=10_000)
        page = {"records": [], "more": False} if answer.status == 404 else answer.checked()
        records = page["records"]
        while page["more"] and len(records) < 10_000:
            cursor = page["next"]
            page = self.weir.api.get(path, format="base64", limit=10_000, cursor=cursor).checked()
            records += page["records"]
        for record in records:
            record["key"], record["value"] = decode(record["key"]), decode(record["value"])
            record["headers"] = [(h["key"], decode(h["value"])) for h in record["headers"]]
        return records

    def await_records(self, count, topic=None):
        wait_until(lambda: len(self.records(topic)) >= count, f"{count} records", timeout=60)
        return self.records(topic)

    def await_values(self, count, topic=None):
        return [record["value"].decode() for record in self.await_records(count, topic)]


@pytest.fixture(scope="session")
def plugin_path(tmp_path_factory):
    """The example plugin and the probes, built against the public header alone."""
    directory = tmp_path_factory.mktemp("plugins")
    for header in ["weir_connector.h", "weir_function.h"]:
        (directory / header).symlink_to(ROOT / "connectors" / header)
    for source in [*ROOT.glob("examples/plugin/*.c"), ROOT / "tests/e2e/plugins/probe.c"]:
        flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I", directory]
        subprocess.run(["gcc", *flags, source, "-o", directory / f"{source.stem}.so"], check=True)
    return directory


@pytest.fixture
def make_worker(make_weir, plugin_path, tmp_path):
    def make(settings=None):
        own = {"allowed.paths": str(tmp_path), "plugin.path": str(plugin_path)}
        return Worker(make_weir({**own, **(settings or {})}), tmp_path)

    return make


@pytest.fixture
def worker(make_worker):
    """On the embedded log."""
    return make_worker()


@pytest.fixture
def any_worker(make_worker, log_settings):
    """On each log."""
    return make_worker(log_settings)
