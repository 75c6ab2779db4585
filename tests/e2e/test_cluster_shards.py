"""Stream queries and connector tasks that are spread over a cluster's slots."""

import json
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest
import task_tools
from connect_client import Connector, file_source
from kafka_server import unique
from test_cluster import WORD_COUNT, cluster, pull, reading  # noqa: F401
from test_events import Subscriber
from test_reads import message_of
from weir_server import WeirError, WeirServer, wait_until

# ruff: noqa: F811

WORDS = [f"w{n:03}" for n in range(300)]


def append(node, topic, records):
    node.api.post(f"/v1/topics/{topic}/records?wait=true", {"records": records}).checked()


def count_words(node, topic, words):
    lines = [" ".join(words[start : start + 10]) for start in range(0, len(words), 10)]
    append(
        node, topic, [{"value": {"text": line}, "partition": n % 3} for n, line in enumerate(lines)]
    )


def owners(node):
    return [slot["owner"] for slot in node.api.get("/v1/cluster").checked()["slots"]]


@pytest.mark.concurrent
def test_every_node_reads_a_table_that_each_holds_a_part_of(cluster):
    nodes = [cluster.add() for _ in range(3)]
    cluster.settle()
    assert len(set(owners(nodes[0])[:3])) == 3
    topic = unique("lines")
    nodes[1].sql(WORD_COUNT.format(topic))
    count_words(nodes[2], topic, WORDS + WORDS[:50])
    expected = [{"WORD": word, "N": 1 + (n < 50)} for n, word in enumerate(WORDS)]
    lookups = {"lookups": [{"view": "counts", "key": [word]} for word in [*WORDS, "none"]]}

    for node in nodes:
        assert node.rows("counts", limit=70) == expected
        assert node.rows("counts", N="eq.2", WORD="gt.w040") == expected[41:50]
        assert node.api.post("/v1/lookup", lookups).checked()["rows"] == [*expected, None]
        assert pull(node, "SELECT * FROM counts;").json()[1:] == [
            list(r.values()) for r in expected
        ]
        some = pull(node, "SELECT n FROM counts WHERE word IN ('w001', 'w002', 'w200', 'x');")
        assert some.json()[1:] == [[2], [2], [1]]
        assert node.lookup("counts", "none").status == 404
        for row in expected[::30]:
            response = node.lookup("counts", row["WORD"])
            owner = node.api.get(f"/v1/cluster/locate/counts/{row['WORD']}").checked()["owner"]
            assert (response.json(), response.headers["Weir-Node"]) == (row, owner)
            assert pull(node, f"SELECT n FROM counts WHERE word = '{row['WORD']}';").json()[1:] == [
                [row["N"]]
            ]
    assert nodes[2].views()["COUNTS"]["rows"] == len(WORDS)

    shares = [node.rows("counts", local="true") for node in nodes]
    assert all(shares)
    assert sorted(sum(shares, []), key=lambda row: row["WORD"]) == expected
    refused = nodes[0].api.post("/v1/cluster/internal/extracts/COUNTS", b"")
    assert "only the cluster's nodes" in message_of(refused, 403)

    nodes[2].sql("DROP TABLE counts;")
    assert [node.lookup("counts", "w001").status for node in nodes] == [404] * 3


SOURCES = """
    SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM clicks (id INT KEY, who STRING, page INT, at_ms BIGINT) WITH (
        kafka_topic = '{0}-clicks', value_format = 'JSON', key_format = 'JSON',
        timestamp = 'at_ms', partitions = 5);
    CREATE STREAM buys (id INT KEY, who STRING, cents INT, at_ms BIGINT) WITH (
        kafka_topic = '{0}-buys', value_format = 'JSON', key_format = 'JSON',
        timestamp = 'at_ms', partitions = 5);
    CREATE TABLE people (who STRING PRIMARY KEY, town STRING, at_ms BIGINT) WITH (
        kafka_topic = '{0}-people', value_format = 'JSON', key_format = 'JSON',
        timestamp = 'at_ms', partitions = 5);
    CREATE TABLE towns (town STRING PRIMARY KEY, area INT) WITH (
        kafka_topic = '{0}-towns', value_format = 'JSON', key_format = 'JSON', partitions = 5);"""
TABLES = {
    "by_page": "SELECT page, COUNT(*) AS n, MAX(id) AS last FROM clicks GROUP BY page",
    "by_pair": "SELECT who, page, SUM(id) AS total FROM clicks GROUP BY who, page",
    "latest": "SELECT who, LATEST_BY_OFFSET(page) AS page FROM clicks GROUP BY who",
    "windows": "SELECT who, COUNT(*) AS n FROM clicks "
    "WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY who",
    "visits": "SELECT who, COUNT(*) AS n FROM clicks "
    "WINDOW SESSION (1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY who",
    "dwellers": "SELECT town, COUNT(*) AS n FROM people GROUP BY town",
    "locals": "SELECT * FROM people WHERE town <> 't0'",
    "spending": "SELECT p.town, SUM(b.cents) AS cents FROM buys b "
    "JOIN people p ON b.who = p.who GROUP BY p.town",
    "pairs": "SELECT c.who, COUNT(*) AS n FROM clicks c "
    "JOIN buys b WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON c.who = b.who GROUP BY c.who",
    "both_sides": "SELECT p.who, p.town, l.page FROM people p LEFT JOIN latest l ON p.who = l.who",
    "sizes": "SELECT p.who, t.area FROM people p JOIN towns t ON p.town = t.town",
}


def random_records(chance):
    """By topic, in order of their times, which all differ."""
    records = []
    for n in range(1500):
        at, who = 10**12 + 20 * n, f"p{chance.randrange(25)}"
        topic, key, value = chance.choice(
            [("clicks", n, {"who": who, "page": chance.randrange(9)})] * 5
            + [("buys", n, {"who": who, "cents": chance.randrange(100)})] * 2
            + [("people", who, {"town": f"t{chance.randrange(4)}"})]
        )
        records.append((topic, {"key": key, "value": value | {"at_ms": at}, "timestamp": at}))
    return records + [("towns", {"key": f"t{n}", "value": {"area": n}}) for n in range(3)]


def run_tables(node, records):
    prefix = unique("shop")
    node.sql(SOURCES.format(prefix))
    for topic, record in records:
        node.api.post(f"/v1/topics/{prefix}-{topic}/records", {"records": [record]}).checked()
    for name, query in TABLES.items():
        node.sql(
            f"SET 'auto.offset.reset' = 'earliest'; CREATE TABLE {name} "
            f"WITH (kafka_topic = '{prefix}-{name}', key_format = 'JSON') AS {query};"
        )


def without_empty_groups(rows):
    return [row for row in rows if row.get("N") != 0]


@pytest.mark.thorough
def test_shards_give_what_one_query_gives(cluster):
    records = random_records(random.Random(1))
    nodes = [cluster.add() for _ in range(2)]
    cluster.settle()
    run_tables(nodes[1], records)
    with WeirServer() as alone:
        run_tables(alone, records)
        expected = {name: without_empty_groups(alone.rows(name)) for name in TABLES}
    assert all(expected.values())
    for name, rows in expected.items():
        assert without_empty_groups(nodes[0].rows(name)) == rows, name

    window = expected["windows"][7]
    assert nodes[1].lookup("windows", window["WHO"], window["WINDOWSTART"]).json() == window
    found = pull(nodes[1], f"SELECT n FROM windows WHERE who = '{window['WHO']}';").json()[1:]
    assert found == [[row["N"]] for row in expected["windows"] if row["WHO"] == window["WHO"]]


def test_a_standby_sees_rows_that_came_only_from_other_shards(cluster):
    nodes = [cluster.add() for _ in range(2)]
    cluster.settle()
    topic = unique("pages")
    nodes[0].sql(f"""SET 'auto.offset.reset' = 'earliest';
        CREATE STREAM pages (page STRING)
            WITH (kafka_topic = '{topic}', value_format = 'JSON', partitions = 4);
        CREATE TABLE hits WITH (kafka_topic = '{topic}-hits') AS
            SELECT page, COUNT(*) AS n FROM pages GROUP BY page;""")

    def count_on(node):
        response = node.lookup("hits", "p", local="true")
        return response.status == 200 and response.json()["N"]

    for count in range(1, 9):
        append(nodes[0], topic, [{"value": {"page": "p"}, "partition": count % 4}])
        wait_until(lambda count=count: {*map(count_on, nodes)} == {count}, "both copies")


@pytest.mark.thorough
def test_a_key_that_changes_partition_is_counted_once(cluster):
    node, prefix = cluster.add(), unique("shop")
    node.sql(SOURCES.format(prefix))
    node.sql(
        f"CREATE TABLE dwellers WITH (kafka_topic = '{prefix}-dwellers') AS {TABLES['dwellers']};"
    )
    for partition in range(3):
        value = {"town": f"t{partition}", "at_ms": 10**12}
        append(node, f"{prefix}-people", [{"key": "p", "value": value, "partition": partition}])
        assert without_empty_groups(node.rows("dwellers")) == [{"TOWN": value["town"], "N": 1}]


@pytest.mark.thorough
def test_a_strong_read_waits_for_another_shards_backlog(cluster, kafka):
    """One record closes more windows than an epoch has the memory for."""
    cluster.settings["memory.limit"] = "64MB"
    node, prefix, count = cluster.add(), unique("shop"), 40_000
    node.sql(
        SOURCES.format(prefix).replace("partitions = 5", "partitions = 2")
        + f"""CREATE TABLE idle WITH (kafka_topic = '{prefix}-idle') AS
            SELECT c.page, COUNT(c.who) AS n FROM clicks c
            LEFT JOIN buys b WITHIN 1 SECOND GRACE PERIOD 0 SECONDS ON c.id = b.id
            GROUP BY c.page;"""
    )
    key, page = 1, 2
    assert cluster.slot_of("idle", key) != cluster.slot_of("idle", page)
    click = json.dumps({"who": "x" * 200, "page": page, "at_ms": 10**12})
    kafka.kcat("-P", "-t", f"{prefix}-clicks", "-K", " ", given=f"{key} {click}\n".encode() * count)
    assert node.rows("idle", timeout_ms=100_000) == []
    closing = {"key": key, "value": {"at_ms": 10**12 + 50_000}}
    node.api.post(f"/v1/topics/{prefix}-buys/records", {"records": [closing]}).checked()
    assert node.lookup("idle", page, consistency="strong").checked()["N"] == count


@pytest.mark.thorough
def test_a_pull_query_keeps_to_its_bounds(cluster):
    cluster.settings["num.standby.replicas"] = "0"
    first, second = cluster.add(), cluster.add()
    cluster.settle()
    topic = unique("lines")
    first.sql(WORD_COUNT.format(topic))
    first.sql("CREATE MATERIALIZED VIEW tally AS SELECT count(*) FROM lines;")
    count_words(first, topic, WORDS)
    first.rows("tally")
    own = next(word for word in WORDS if cluster.slot_of("counts", word) == 0)

    def ask(source, parameters):
        return first.api.post(f"/query?{parameters}", {"ksql": f"SELECT * FROM {source};"})

    for source in ("counts", f"counts WHERE word = '{own}'", "tally"):
        wait_until(lambda source=source: ask(source, "max_lag_ms=60000").status == 200, source)
        wait_until(lambda source=source: ask(source, "max_lag_ms=0").status == 503, "a refusal")
        assert 'invalid value "x"' in message_of(ask(source, "max_lag_ms=x"), 400)
        assert 'take "consistency"' in message_of(ask(source, "consistency=strong"), 400)
        assert 'take "after"' in message_of(ask(source, "after=1"), 400)
    negative = {"ksql.query.pull.max.allowed.offset.lag": "-1"}
    body = {"ksql": "SELECT * FROM counts;", "streamsProperties": negative}
    assert "offset.lag" in message_of(first.api.post("/query", body), 400)
    second.kill()
    assert ask("counts", "timeout_ms=0").status == 503
    # Its own shards are read at once, and have aged by the time that it takes over the others.
    page = first.lookup("counts", max_lag_ms=3000)
    assert page.status == 503 or int(page.headers["Weir-Lag-Ms"]) <= 3000


@pytest.mark.thorough
def test_only_the_slots_that_must_move_do_and_reads_go_on(cluster):
    cluster.settings["cluster.slots"] = "4"
    first = cluster.add()
    topic = unique("lines")
    first.sql(WORD_COUNT.format(topic).replace("partitions = 3", "partitions = 4"))
    count_words(first, topic, WORDS)
    watched = next(word for word in WORDS if cluster.slot_of("counts", word) == 1)
    before = owners(first)

    with reading(first, "counts", watched) as statuses, reading(first, "counts") as page_statuses:
        for change in (cluster.add, cluster.add, cluster.add, lambda: cluster.nodes[1].stop()):
            change()
            count_words(first, topic, WORDS)
            cluster.settle()
            after, count = owners(first), len(cluster.running())
            loads = Counter(after)
            assert len(loads) == count and max(loads.values()) - min(loads.values()) <= 1
            moved = sum(old != new for old, new in zip(before, after, strict=True))
            assert moved == (2 if count == 2 else 1)
            before = after
    assert set(statuses) == set(page_statuses) == {200}
    assert first.rows("counts") == [{"WORD": word, "N": 5} for word in WORDS]


@pytest.mark.thorough
def test_statements_reach_every_shard(cluster):
    first, second = cluster.add(), cluster.add()
    cluster.settle()
    topic = unique("lines")
    second.sql(WORD_COUNT.format(topic))
    count_words(first, topic, WORDS)
    name = next(q["id"] for q in first.sql("SHOW QUERIES;")[0]["queries"] if "COUNTS" in q["id"])

    second.sql(f"PAUSE {name};")
    count_words(first, topic, WORDS)
    assert {row["N"] for row in second.lookup("counts").checked()["rows"]} == {1}
    second.sql(f"RESUME {name};")
    assert {row["N"] for row in second.rows("counts")} == {2}

    second.sql(
        f"CREATE OR REPLACE TABLE counts WITH (kafka_topic = '{topic}-counts') AS "
        "SELECT word, COUNT(*) AS n FROM words WHERE word < 'w100' GROUP BY word;"
    )
    count_words(first, topic, WORDS)
    assert [row["N"] for row in first.rows("counts")] == [3] * 100 + [2] * 200


@pytest.mark.thorough
def test_events_come_from_every_shard(cluster):
    first, second = cluster.add(), cluster.add()
    cluster.settle()
    topic = unique("lines")
    first.sql(WORD_COUNT.format(topic))
    count_words(first, topic, WORDS[:20])
    everything = Subscriber(second, "counts", key="WORD")
    one = Subscriber(first, f"counts/{WORDS[5]}", key="WORD")
    assert {everything.next().data["WORD"] for _ in range(20)} == set(WORDS[:20])
    assert one.next().data["N"] == 1
    count_words(first, topic, WORDS[:20])
    assert [everything.next().data["N"] for _ in range(20)] == [2] * 20
    assert one.next().data["N"] == 2

    everything.close()
    everything.connect()
    assert everything.next().type == "reset"
    assert {everything.next().data["WORD"] for _ in range(20)} == set(WORDS[:20])
    everything.close()
    one.close()


@pytest.mark.thorough
def test_state_in_memory_comes_back_from_its_changelog(cluster):
    node = cluster.add()
    topic = unique("lines")
    in_memory = "SET 'default.dsl.store' = 'in_memory';"
    node.sql(in_memory + WORD_COUNT.format(topic))
    count_words(node, topic, WORDS)
    node.restart(kill=True)
    count_words(node, topic, WORDS)
    assert node.rows("counts") == [{"WORD": word, "N": 2} for word in WORDS]
    assert not list(node.data_directory.glob("slot-*"))
    with WeirServer() as embedded, pytest.raises(WeirError, match="in memory only on Kafka"):
        embedded.sql(in_memory + WORD_COUNT.format(topic))


@pytest.mark.thorough
def test_a_restore_that_is_killed_goes_on_to_the_same_table(cluster, kafka):
    """There is enough state for several sorted files."""
    cluster.settings |= {"cluster.slots": "2", "memory.limit": "64MB"}
    node, topic = cluster.add(), unique("lines")
    node.sql(WORD_COUNT.format(topic))
    words = [f"{n:06}" + "x" * 100 for n in range(60_000)]
    for some in (words, words[::3]):
        lines = (json.dumps({"text": " ".join(some[n : n + 10])}) for n in range(0, len(some), 10))
        kafka.kcat("-P", "-t", topic, given="\n".join(lines).encode())
        node.lookup("counts", limit=1, consistency="strong").checked()
    node.kill()
    shutil.rmtree(node.data_directory)
    node.launch()
    wait_until(lambda: list(node.data_directory.glob("slot-*/store/*.sst")), "a file", timeout=60)
    node.restart(kill=True)
    assert node.rows("counts") == [
        {"WORD": word, "N": 1 + (n % 3 == 0)} for n, word in enumerate(words)
    ]


def workers(node, name):
    tasks = node.connect_api.get(f"/connectors/{name}/status").checked()["tasks"]
    return [task["worker_id"] for task in tasks if task["state"] == "RUNNING"]


def worker_id(node):
    return f"127.0.0.1:{node.connect_api.port}"


@pytest.mark.thorough
def test_tasks_spread_and_move_when_their_node_dies(cluster, kafka, tmp_path):
    nodes = [cluster.add() for _ in range(3)]
    cluster.settle()
    topic, given, written = unique("lines"), tmp_path / "input", tmp_path / "output"
    nodes[0].api.request("PUT", f"/v1/topics/{topic}", {"partitions": 6}).checked()
    given.write_text("one\n")
    config = {"connector.class": "FileStreamSink", "tasks.max": "6", "topics": topic}
    config["value.converter"] = "StringConverter"
    Connector(nodes[1].connect_api, "sink", config | {"file": str(written)})
    Connector(nodes[1].connect_api, "source", file_source(given, topic))
    wait_until(lambda: written.exists() and written.read_text() == "one\n", "the first line")
    assert set(workers(nodes[2], "sink")) == {worker_id(node) for node in nodes}
    used = nodes[2].connect_api.get("/connectors/source/topics").checked()
    assert used == {"source": {"topics": [topic]}}

    nodes[2].connect_api.request("PUT", "/connectors/sink/pause").checked()
    tasks = nodes[0].connect_api.get("/connectors/sink/status").checked()["tasks"]
    assert {task["state"] for task in tasks} == {"PAUSED"}
    nodes[0].connect_api.request("PUT", "/connectors/sink/resume").checked()

    time.sleep(2)  # For the offsets, so that nothing is repeated.
    [dead] = [node for node in nodes if [worker_id(node)] == workers(node, "source")]
    dead.kill()
    survivor = cluster.running()[0]
    cluster.settle()
    wait_until(lambda: workers(survivor, "source"), "the source to move")
    wait_until(lambda: len(workers(survivor, "sink")) == 6, "the sink's tasks to move")
    task_tools.append(given, "two\n")
    wait_until(lambda: written.read_text() == "one\ntwo\n", "the second line", timeout=90)

    survivor.connect_api.delete("/connectors/source").checked()
    task_tools.append(given, "three\n")
    time.sleep(2)
    assert len(kafka.kcat("-C", "-e", "-t", topic).splitlines()) == 2


def task_threads(node):
    threads = Path(f"/proc/{node.pid}/task").iterdir()
    return [each.name for each in threads if (each / "comm").read_text().endswith("task\n")]


@pytest.mark.thorough
def test_tasks_elsewhere_run_on_while_slot_0_moves(cluster, tmp_path):
    home, other = cluster.add(), cluster.add()
    cluster.settle()
    for number in range(4):
        name, path = f"source{number}", tmp_path / f"input{number}"
        path.touch()
        Connector(home.connect_api, name, file_source(path, unique("lines")))
        if workers(home, name) == [worker_id(other)]:
            break
    [thread] = task_threads(other)
    home.stop()
    assert cluster.settle()["owner"] == [other]
    assert workers(other, name) == [worker_id(other)]
    assert thread in task_threads(other)
