"""Weir's converters, transforms and predicates against Connect's own, on generated records.

records/Oracle.java and records/driver.c each read one case a line. A case has an optional
converter that reads the values, a chain of steps, a converter that writes, and records.
A value is null or [TYPE, body], with bytes in hexadecimal and reals as their bits.

Each program first prints its classes' options, and then a line for each case, with one of
these for each record:

    ["kept", topic, key, value, [[name, header], ...], partition, timestamp]
                                                         each part as [schema, value, bytes]
    ["dropped", step]
    ["failed", stage, exception, message]                also in place of bytes

RECORDS_SEED chooses other cases.
"""

import json
import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from records import cases, envelopes

ROOT = Path(__file__).parents[2]
DRIVERS = ["build/peers/records_driver", "build/sanitize/peers/records_driver"]
# Java prints a byte array as "[B@" and its address.
ADDRESS = re.compile(rb"\[B@[0-9a-f]+")
NEVER_FAIL = re.compile("Filter|RecordIsTombstone|SimpleHeaderConverter")
NEVER_FAIL_A_RECORD = re.compile("DropHeaders|InsertHeader|StringConverter|predicates")


def run(command, case_file):
    with case_file.open() as lines:
        done = subprocess.run(command, stdin=lines, capture_output=True, cwd=ROOT, check=False)
    assert done.returncode == 0, done.stderr.decode()[-4000:]
    classes, *results = map(json.loads, done.stdout.splitlines())
    return classes, results


@pytest.fixture(scope="module")
def tests():
    return list(cases.generate(random.Random(int(os.environ.get("RECORDS_SEED", "1")))))


@pytest.fixture(scope="module")
def case_file(tests, tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "cases.jsonl"
    path.write_text("".join(json.dumps(test) + "\n" for test in tests))
    return path


def run_java(case_file, more_classes=""):
    class_path = subprocess.check_output([ROOT / "tests/peers/run", "classpath"], text=True)
    options = ["-Duser.timezone=UTC", "-Duser.language=en", "-Duser.country=US", "-Xss8m"]
    options.append("-Dlog4j2.level=OFF")
    program = "tests/peers/records/Oracle.java"
    return run(["java", *options, "-cp", class_path.strip() + more_classes, program], case_file)


@pytest.fixture(scope="module")
def java(case_file):
    return run_java(case_file)


@pytest.fixture(scope="module", params=DRIVERS)
def weir(request, case_file):
    return run([ROOT / request.param], case_file)


def is_failure(result):
    return isinstance(result, list) and result[0] == "failed"


def comparable_part(part):
    *shown, written = part
    if is_failure(written):
        return [*shown, written[:3]]
    return [*shown, written and ADDRESS.sub(b"[B@", bytes.fromhex(written))]


def comparable(result):
    if result[0] != "kept":
        return result[:3]
    _, topic, key, value, headers, *place = result
    headers = [[name, comparable_part(header)] for name, header in headers]
    return [topic, comparable_part(key), comparable_part(value), headers, *place]


def differences(tests, expected, found):
    for test, theirs, ours in zip(tests, expected, found, strict=True):
        for record, their, our in zip(test["records"], theirs, ours, strict=False):
            if comparable(their) != comparable(our) or len(theirs) != len(ours):
                yield {**test, "records": [record]}, their, our


def assert_no_differences(tests, expected, results):
    found = list(differences(tests, expected, results))
    shortest = sorted(found, key=lambda difference: len(str(difference)))[:5]
    report = "\n\n".join("case: {}\nJava: {}\nWeir: {}".format(*each) for each in shortest)
    assert not found, f"{len(found)} records differ\n{report}"


def test_records_give_the_same_bytes_or_the_same_failure(tests, java, weir):
    assert_no_differences(tests, java[1], weir[1])


def test_classes_have_the_same_options(java, weir):
    assert {name: keys for name, keys in weir[0].items() if name.startswith("org.")} == java[0]


@pytest.fixture(scope="module")
def debezium(tmp_path_factory):
    tests = list(envelopes.generate(random.Random(int(os.environ.get("RECORDS_SEED", "1")))))
    path = tmp_path_factory.mktemp("records") / "envelopes.jsonl"
    path.write_text("".join(json.dumps(test) + "\n" for test in tests))
    plugins = subprocess.check_output([ROOT / "tests/peers/run", "debezium"], text=True)
    return tests, path, *run_java(path, f":{plugins.strip()}/debezium/*")


@pytest.mark.parametrize("driver", DRIVERS)
def test_debeziums_transforms_give_the_same_records(debezium, driver):
    tests, path, their_classes, expected = debezium
    classes, results = run([ROOT / driver], path)
    # Debezium refuses a config with an exception of its own.
    for result in (*expected, *results):
        if result[0][:2] == ["failed", "open"]:
            result[0][2] = None
    assert_no_differences(tests, expected, results)
    for name in envelopes.CLASSES:
        ours = {key[0]: key[1:4] for key in classes[name]}
        for key, kind, _, default, *_ in their_classes[name]:
            assert ours[key][0] == kind
            assert ours[key][2] == default or key == "delete.tombstone.handling.mode"
        kinds = Counter(
            result[0]
            for test, case_results in zip(tests, expected, strict=True)
            for result in case_results
            if test["steps"][0]["class"] == name
        )
        assert kinds["kept"] > 2 * kinds["failed"] > 0


def outcomes(test, result):
    """Yields each class that the record reached, with what came of it."""
    steps = test["steps"]
    stage = result[1] if result[0] != "kept" else None
    if stage == "open":
        yield (steps[0] if len(steps) == 1 else test.get("reader", test["writer"])), "refused"
        return
    if "reader" in test:
        yield test["reader"], "failed" if stage == "read" else "passed"
    if stage == "read":
        return
    for index, step in enumerate(steps):
        yield step, result[0] if index == stage else "passed"
        if index == stage:
            return
    yield test["writer"], "failed" if is_failure(result[3][-1]) else "passed"


def test_cases_exercise_every_class_and_option(tests, java):
    classes, results = java
    seen = defaultdict(set)
    for test, case_results in zip(tests, results, strict=True):
        for result in case_results:
            for plugin, outcome in outcomes(test, result):
                seen[plugin["class"]].add(outcome)
                if outcome == "passed":
                    seen[plugin["class"]].update(plugin["config"])
    for name, keys in classes.items():
        wanted = {key[0] for key in keys} - {"converter.type"}
        wanted.add("dropped" if name.endswith("Filter") else "passed")
        if "predicates" in name:
            wanted.add("dropped")
        if not NEVER_FAIL.search(name):
            wanted.add("refused" if NEVER_FAIL_A_RECORD.search(name) else "failed")
        assert wanted <= seen[name], name
