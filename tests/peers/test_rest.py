"""Weir on Kafka answers the requests of rest_script.py as the real Connect worker does.

Each gets a broker of its own, so that the requests are the same to the byte. What may differ
is in `comparable` and `EXCUSES`, and docs/connect.md lists the same.
"""

import json
import re
import shutil

import pytest
from kafka_server import ConnectWorker, KafkaServer
from rest_script import PARTS, Script
from weir_server import WeirServer

KAFKA = "org.apache.kafka."

PROVIDERS = "org.apache.kafka.common.config.provider."
SETTINGS = {
    "group.id": "peers",
    "offset.flush.interval.ms": "200",
    "config.providers": "file,env",
    "config.providers.file.class": f"{PROVIDERS}FileConfigProvider",
    "config.providers.env.class": f"{PROVIDERS}EnvVarConfigProvider",
}
OWN_WORDS = {"worker_id", "version", "commit", "trace", "last_modified", "documentation"}
OWN_ENDINGS = re.compile(
    r"\n(CAUSE|HINT): .*| Weir has these: .*|(?<=available connectors are: ).*"
    r"|(?<=Invalid regex: )[\s\S]*"
)


def run(client, directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    exchanges = {}
    for part in PARTS:
        script = Script(client, directory)
        part(script)
        exchanges[part.__name__] = script.exchanges
    return exchanges


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("rest") / "files"


@pytest.fixture(scope="module")
def java(directory):
    with KafkaServer() as broker, ConnectWorker(broker, SETTINGS) as worker:
        return run(worker.connect_api, directory)


@pytest.fixture(scope="module")
def weir(directory):
    with KafkaServer() as broker:
        own = {"bootstrap.servers": broker.address, "allowed.paths": str(directory)}
        with WeirServer({**SETTINGS, **own}) as server:
            return run(server.connect_api, directory)


def key_of(entry):
    return entry["value"]["name"]


def comparable(value, name=None):
    if name in OWN_WORDS:
        return value is not None
    if isinstance(value, str) and name in ("message", "errors"):
        text = OWN_ENDINGS.sub("", value)
        return re.sub(r"(?<=config {).*(?=})", lambda m: str(sorted(m[0].split(", "))), text)
    if isinstance(value, dict):
        if "definition" in value and ".override." in key_of(value):
            value = {**value, "definition": None}
        return {key: comparable(item, key) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if name == "configs":
        # Java keeps these in hash tables.
        hashed = [entry for entry in value if re.search(r"\.(converter|override)\.", key_of(entry))]
        value = [entry for entry in value if entry not in hashed]
        # It also gives a sink's overridden group.id twice, first with its errors.
        value += sorted({key_of(entry): entry for entry in reversed(hashed)}.values(), key=key_of)
    elif name in (None, "groups") and all(isinstance(item, str) for item in value):
        value = sorted(value)
    return [comparable(item, name) for item in value if not is_class_beyond_kafka(item)]


def is_class_beyond_kafka(item):
    if isinstance(item, str):
        return item.startswith("io.debezium.")
    return isinstance(item, dict) and not item.get("class", KAFKA).startswith(KAFKA)


def answer(response):
    location = response.headers["Location"]
    content_type = response.headers["Content-Type"]
    if content_type == "text/plain":
        body = sorted(response.body.decode().split(", "))
    else:
        body = comparable(json.loads(response.body)) if response.body else None
    return {
        "status": response.status,
        "type": content_type if response.body and response.status < 400 else None,
        "location": location and re.sub(r":\d+/", "/", location, count=1),
        "body": body,
    }


def errors_differ_in_words(expected, actual):
    return expected["status"] == actual["status"] == actual["body"]["error_code"]


def the_same_keys_are_refused(expected, actual):
    theirs, mine = (
        [key_of(entry) for entry in side["body"]["configs"] if entry["value"]["errors"]]
        for side in (expected, actual)
    )
    return theirs and theirs == mine


def weir_refuses_sooner(expected, actual):
    return expected["body"]["error_count"] == 0 < actual["body"]["error_count"]


def weir_shows_the_reference(expected, actual):
    pairs = zip(expected["body"]["configs"], actual["body"]["configs"], strict=True)
    return [mine["value"]["value"] for theirs, mine in pairs if theirs != mine] == ["${env:PATH}"]


def both_have_the_root_logger(expected, actual):
    return all(side["status"] == 200 and "root" in side["body"] for side in (expected, actual))


EXCUSES = {
    None: lambda expected, actual: expected == actual,
    "parser": errors_differ_in_words,
    "words": the_same_keys_are_refused,
    "sooner": weir_refuses_sooner,
    "secrets": weir_shows_the_reference,
    "loggers": both_have_the_root_logger,
}


def differences(expected, actual, path=""):
    """Where two answers part, for a readable failure."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in {**expected, **actual}:
            yield from differences(expected.get(key), actual.get(key), f"{path}/{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (theirs, mine) in enumerate(zip(expected, actual, strict=True)):
            yield from differences(theirs, mine, f"{path}/{index}")
    elif expected != actual:
        yield f"{path}:\n    Java {expected!r:.600}\n    Weir {actual!r:.600}"


def disagreements(java_exchanges, weir_exchanges):
    for (request, excuse, theirs), (sent, _, mine) in zip(
        java_exchanges, weir_exchanges, strict=True
    ):
        assert sent == request
        expected, actual = answer(theirs), answer(mine)
        if not EXCUSES[excuse](expected, actual):
            yield "\n  ".join([request, *differences(expected, actual)])


@pytest.mark.parametrize("part", [part.__name__ for part in PARTS])
def test_the_answers_agree(java, weir, part):
    found = list(disagreements(java[part], weir[part]))
    assert not found, "\n".join(found)


def test_the_script_is_long_and_mostly_needs_no_excuse(java):
    exchanges = [exchange for part in java.values() for exchange in part]
    assert sum(excuse is None for _, excuse, _ in exchanges) >= 250
    assert sum(response.status >= 400 for _, _, response in exchanges) >= 100
