"""Windows and joins beside real Kafka Streams, record for record, on random disordered input."""

import itertools
import json
import random
import subprocess
import tempfile

import pytest
from stream_tools import declare, read, run, write
from weir_server import ROOT, WeirServer

PAIR = "CONCAT(IFNULL(a.v, 'null'), '|', IFNULL(b.v, 'null')) AS v"
ALL = "ARRAY_JOIN(COLLECT_LIST(v), '') AS v"
CASES = [
    *(
        {"kind": "window", "size": 1000, "advance": advance, "grace": grace, "final": final}
        for advance, grace, final in itertools.product([1000, 300], [0, 700], [False, True])
    ),
    *(
        {"kind": "session", "size": 300, "grace": grace, "final": final}
        for grace, final in itertools.product([0, 700], [False, True])
    ),
    *(
        {"kind": "streams", "join": join, "before": 300, "after": after, "grace": grace}
        for join in ["INNER", "LEFT", "FULL"]
        for after, grace in [(300, None), (300, 0), (300, 500), (0, 200)]
    ),
    *({"kind": "lookup", "join": join} for join in ["INNER", "LEFT"]),
    *({"kind": "tables", "join": join} for join in ["INNER", "LEFT", "FULL"]),
    *({"kind": "foreign", "join": join} for join in ["INNER", "LEFT"]),
    {"kind": "regroup"},
]


@pytest.fixture(scope="module")
def oracle():
    classpath = subprocess.check_output([ROOT / "tests/peers/run", "streams"], text=True).strip()
    program = [
        "-XX:TieredStopAtLevel=1",
        "-cp",
        classpath,
        ROOT / "tests/peers/streams/Oracle.java",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # It syncs its stores after every record.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as state,
        subprocess.Popen(["java", f"-Dstate={state}", *program], **pipes) as process,
    ):

        def ask(case):
            print(json.dumps(case), file=process.stdin, flush=True)
            written = json.loads(process.stdout.readline())
            return [(key and bytes.fromhex(key), value, time) for key, value, time in written]

        yield ask


def windowed_query(case):
    grace = f"GRACE PERIOD {case['grace']} MILLISECONDS"
    size = f"{case['size']} MILLISECONDS"
    if case["kind"] == "session":
        window = f"SESSION ({size}, {grace})"
    elif case["advance"] == case["size"]:
        window = f"TUMBLING (SIZE {size}, {grace})"
    else:
        window = f"HOPPING (SIZE {size}, ADVANCE BY {case['advance']} MILLISECONDS, {grace})"
    emit = "FINAL" if case["final"] else "CHANGES"
    return f"SELECT k, {ALL} FROM a WINDOW {window} GROUP BY k EMIT {emit}"


def describe(case):
    """The kinds of a, b and the result, and the query."""
    kind = case["kind"]
    if kind in ("window", "session"):
        return "STREAM", "STREAM", "TABLE", windowed_query(case)
    if kind == "regroup":
        query = "SELECT SUBSTRING(v, 1, 1) AS k, CAST(COUNT(*) AS STRING) AS v FROM a"
        return "TABLE", "TABLE", "TABLE", f"{query} GROUP BY SUBSTRING(v, 1, 1)"
    start = f"SELECT {'ROWKEY' if case['join'] == 'FULL' else 'a.k'}, {PAIR} FROM a"
    join = f"{start} {case['join']} JOIN b"
    if kind == "streams":
        within = f"WITHIN ({case['before']} MILLISECONDS, {case['after']} MILLISECONDS)"
        grace = "" if case["grace"] is None else f"GRACE PERIOD {case['grace']} MILLISECONDS"
        return "STREAM", "STREAM", "STREAM", f"{join} {within} {grace} ON a.k = b.k"
    if kind == "lookup":
        return "STREAM", "TABLE", "STREAM", f"{join} ON a.k = b.k"
    left = "SUBSTRING(a.v, 1, 1)" if kind == "foreign" else "a.k"
    return "TABLE", "TABLE", "TABLE", f"{join} ON {left} = b.k"


def waits_for_partners(case):
    """Kafka Streams may hold such results for longer than it must, so their order differs."""
    return case["kind"] == "streams" and case["join"] != "INNER" and case["grace"] is not None


def random_records(case, kinds, rng):
    topics = "a" if case["kind"] in ("window", "session", "regroup") else "ab"
    now = 5000
    most_late = case["grace"] if waits_for_partners(case) else 2500
    for number in range(150):
        topic = rng.choice(topics)
        now += rng.choice([0, 10, 50, 100, 400])
        time = now - min(most_late, rng.choice([0, 0, 0, 10, 300, 1000, 2500]))
        is_deletion = kinds["ab".index(topic)] == "TABLE" and rng.random() < 0.3
        yield (
            topic,
            rng.choice("pqrs"),
            None if is_deletion else f"{rng.choice('pqrt')}{number}",
            time,
        )
    if waits_for_partners(case):
        yield "a", "p", "p", now + 100_000


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case.values())))
def test_it_writes_what_kafka_streams_writes(oracle, case, seed):
    *kinds, result, query = describe(case)
    records = list(random_records(case, kinds, random.Random(seed)))
    with WeirServer({"data.dir": ":memory:"}) as weir:
        run(weir, declare(kinds[0], "a") + declare(kinds[1], "b"))
        run(
            weir, f"CREATE {result} result WITH (kafka_topic = 'out', format = 'KAFKA') AS {query};"
        )
        # With the second seed most records share an epoch, and with the first few do.
        if seed == 1:
            for record in records:
                write(weir, [record])
        else:
            run(weir, "PAUSE ALL;")
            write(weir, records[:-1], wait=False)
            run(weir, "RESUME ALL;")
            write(weir, records[-1:])
        arrange = sorted if waits_for_partners(case) else list
        assert arrange(read(weir, "out")) == arrange(oracle({**case, "records": records}))
