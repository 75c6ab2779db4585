"""Clients of ksqlDB's routes for queries, and a server that a module's tests share."""

import base64
import json
import os
import socket
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from weir_server import WeirServer, parse_json

ELEMENTS = "application/vnd.ksql.v1+json"
LINES = "application/vnd.ksqlapi.delimited.v1"
EVERY_CHANGE = {"auto.offset.reset": "earliest", "cache.max.bytes.buffering": "0"}


@contextmanager
def shared_server(request, settings=None):
    """In memory, or on Kafka with TEST_LOG=kafka."""
    on_kafka = os.environ.get("TEST_LOG") == "kafka"
    log = request.getfixturevalue("kafka").weir_settings() if on_kafka else {}
    with WeirServer({"data.dir": ":memory:", **log, **(settings or {})}) as server:
        yield server


@pytest.fixture(scope="module")
def server(request):
    with shared_server(request) as started:
        yield started


def run(weir, statements):
    return weir.api.post("/ksql", {"ksql": statements, "streamsProperties": EVERY_CHANGE}).checked()


def append(weir, topic, *records):
    """Each record is a key, a value and a time. It returns once the queries have seen them."""

    def encoded(part):
        if part is None:
            return None
        part = part if isinstance(part, bytes | str) else json.dumps(part)
        return base64.b64encode(part if isinstance(part, bytes) else part.encode()).decode()

    body = [{"key": encoded(k), "value": encoded(v), "timestamp": time} for k, v, time in records]
    path = f"/v1/topics/{topic}/records?format=base64&wait=true"
    weir.api.post(path, {"records": body}).checked()


def ask(weir, text, accept=None, route="/query"):
    names = ("ksql", "streamsProperties") if route == "/query" else ("sql", "properties")
    body = dict(zip(names, (text, EVERY_CHANGE), strict=True))
    return weir.api.request("POST", route, body, {"Accept": accept} if accept else None)


def rows(weir, text):
    return ask(weir, text, "application/json", "/query-stream").checked()[1:]


class Push:
    """A query on /query-stream whose header has come. `narrow` makes its socket hold little."""

    def __init__(self, weir, text, properties=None, accept=LINES, narrow=False):
        self.connection = HTTPConnection("127.0.0.1", weir.api.port, timeout=60)
        self.connection.sock = socket.socket()
        self.connection.sock.settimeout(60)
        if narrow:
            self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        self.connection.sock.connect(("127.0.0.1", weir.api.port))
        body = json.dumps({"sql": text, "properties": properties or {}})
        self.connection.request("POST", "/query-stream", body, {"Accept": accept})
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        self.header = None if text.startswith("PRINT") else self.response.readline()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connection.close()

    def line(self):
        return self.response.readline().decode()

    def rest(self):
        return [parse_json(line) for line in self.response.read().splitlines()]


def push_queries(weir):
    queries = run(weir, "SHOW QUERIES;")[0]["queries"]
    return [query["id"] for query in queries if query["queryType"] == "PUSH"]
