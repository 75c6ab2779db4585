"""Change events from real Debezium and from Weir, in one form, and their differences."""

import base64
import json
import re
from decimal import Decimal

from weir_server import wait_until

# Clocks, positions and names of one run. Only whether each is null is compared.
VOLATILE = {"ts_ms", "ts_us", "ts_ns", "version", "lsn", "txId", "sequence"}
VOLATILE_HEADERS = {"__debezium.context.runId"}


def parse(data):
    return None if data is None else json.loads(data, parse_float=Decimal)


def event(key, value, headers):
    """Keys, values and headers are bytes or text."""
    kept = [(name, None if name in VOLATILE_HEADERS else text) for name, text in headers]
    return {"key": parse(key), "value": parse(value), "headers": kept}


def read_from_kafka(broker, topic):
    if b"partition 0" not in broker.kcat("-L", "-t", topic):
        return []
    lines = broker.kcat("-C", "-e", "-J", "-t", topic).decode().split("\n")[:-1]
    records = [json.loads(line) for line in lines]
    return [
        event(record["key"], record["payload"], zip(flat[::2], flat[1::2], strict=True))
        for record in records
        for flat in [record.get("headers", [])]
    ]


def read_from_weir(weir, topic):
    def decode(text):
        return None if text is None else base64.b64decode(text).decode()

    answer = weir.api.get(f"/v1/topics/{topic}/records", format="base64", limit=10_000)
    return [
        event(
            decode(record["key"]),
            decode(record["value"]),
            [(header["key"], decode(header["value"])) for header in record["headers"]],
        )
        for record in ([] if answer.status == 404 else answer.checked()["records"])
    ]


def await_events(read, count, timeout=120):
    """Waits until `read` gives at least that many."""
    wait_until(lambda: len(read()) >= count, f"{count} events", timeout=timeout)
    return read()


def payload_of(part):
    is_wrapped = isinstance(part, dict) and set(part) == {"schema", "payload"}
    return part["payload"] if is_wrapped else part


def steady(events, volatile=VOLATILE):
    """The events, with the volatile fields of each envelope and its source blanked."""
    for each in events:
        envelope = payload_of(each["value"]) or {}
        for block in [envelope, envelope.get("source") or {}]:
            for name in volatile & set(block):
                block[name] = block[name] is not None
    return events


def differences(expected, found, path=""):
    """Yields a line for each place where they differ. The order of keys counts."""
    if isinstance(expected, dict) and isinstance(found, dict) and list(expected) == list(found):
        for name in expected:
            yield from differences(expected[name], found[name], f"{path}.{name}")
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for index, (left, right) in enumerate(zip(expected, found, strict=True)):
            name = left.get("field", index) if isinstance(left, dict) else index
            yield from differences(left, right, f"{path}[{name}]")
    elif repr(expected) != repr(found):
        yield f"{path}: Debezium has {str(expected)[:300]}, and Weir {str(found)[:300]}"


def assert_same(expected, found):
    lines = list(differences(expected, found))
    places = {re.sub(r"\[\d+\]|before|after", "", line.split(": ")[0]): line for line in lines}
    assert not lines, f"{len(lines)} differences:\n" + "\n".join(list(places.values())[:40])
