"""Several Weirs with one group.id."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import IncompleteRead

import pytest
from capture_tools import Proxy
from connect_client import Connector, file_source
from harness import Cache
from kafka_server import unique
from task_tools import append
from test_command_line import failure
from test_events import Subscriber
from test_kafka import TOTALS, order, shop
from test_reads import message_of
from weir_cluster import WeirCluster, address_of
from weir_server import wait_until

WORD_COUNT = """
    SET 'auto.offset.reset' = 'earliest';
    CREATE STREAM lines (text STRING)
        WITH (kafka_topic = '{0}', value_format = 'JSON', partitions = 3);
    CREATE STREAM words WITH (kafka_topic = '{0}-words') AS
        SELECT EXPLODE(SPLIT(text, ' ')) AS word FROM lines;
    CREATE TABLE counts WITH (kafka_topic = '{0}-counts') AS
        SELECT word, COUNT(*) AS n FROM words GROUP BY word;"""


@pytest.fixture
def cluster(kafka, database, tmp_path):
    with WeirCluster(kafka.weir_settings() | {"allowed.paths": str(tmp_path)}) as cluster:
        yield cluster
        for node in cluster.nodes:
            print(address_of(node), node.log()[-8000:])


def pull(node, sql, **properties):
    headers = {"Accept": "application/json"}
    return node.api.request(
        "POST", "/query-stream", {"sql": sql, "properties": properties}, headers
    )


@contextmanager
def reading(node, *path, **parameters):
    """Gives the list of the statuses that a reader gets meanwhile."""
    statuses = []
    done = threading.Event()

    def read():
        while not done.wait(0.005):
            statuses.append(node.lookup(*path, **parameters).status)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield statuses
    finally:
        done.set()
        reader.join()


@pytest.mark.concurrent
def test_any_node_answers_and_a_standby_takes_over(cluster, database, tmp_path):
    owner, standby, spare = cluster.add(), cluster.add(), cluster.add()
    assert cluster.settle() == {"owner": [owner], "standby": [standby], "spare": [spare]}
    cache = shop(spare, database)
    expected = database.answer(f"{TOTALS} HAVING c.id = 7")
    for node in cluster.nodes:
        response = node.lookup("totals", 7)
        assert ([response.json()], response.headers["Weir-Node"]) == (expected, address_of(owner))
        where = node.api.get("/v1/cluster/locate/totals/7").checked()
        assert (where["owner"], where["standbys"]) == (address_of(owner), [address_of(standby)])
        hosts = node.api.get("/clusterStatus").checked()["clusterStatus"]
        assert [host["hostAlive"] for host in hosts.values()] == [True] * 3

    wait_until(lambda: [standby.lookup("totals", 7, local="true").json()] == expected, "the copy")
    assert standby.lookup("totals", 7, max_lag_ms=60_000).headers["Weir-Node"] == address_of(
        standby
    )
    assert "no copy" in message_of(spare.lookup("totals", 7, local="true"), 421)
    forwarded = spare.api.request("GET", "/v1/views/totals/7", headers={"Weir-Forwarded": "owner"})
    assert forwarded.status == 421

    topic, path = unique("lines"), tmp_path / "input"
    path.write_text("before\n")
    Connector(standby.connect_api, "source", file_source(path, topic)).await_state("RUNNING")
    assert "source" in spare.connect_api.get("/connectors").checked()

    with (
        reading(spare, "totals", 7) as tolerant,
        reading(standby, "totals", 7, consistency="strong") as strong,
    ):
        owner.stop()
        assert cluster.settle() == {"owner": [standby], "standby": [spare], "spare": []}
    assert set(tolerant) == set(strong) == {200}
    order(database, 10)
    cache.check()
    append(path, "after\n")
    records = f"/v1/topics/{topic}/records"
    wait_until(lambda: len(spare.api.get(records).json()["records"]) == 2, "the second line")
    status = spare.connect_api.get("/connectors/source/status").checked()
    assert status["connector"]["worker_id"] == f"127.0.0.1:{standby.connect_api.port}"


@pytest.mark.thorough
def test_a_standby_answers_within_bounds_while_the_owner_is_gone(cluster, database):
    cluster.settings["cluster.slots"] = "1"
    owner, standby, spare = cluster.add(), cluster.add(), cluster.add()
    cache = shop(owner, database)
    cache.create_view("best", "SELECT id, total FROM totals ORDER BY total DESC, id LIMIT 3")
    cache.create_view("broken", "SELECT id, 1 / (id - 1) FROM customers")
    spare.sql(WORD_COUNT.format(unique("lines")) + "INSERT INTO lines VALUES ('a b a');")
    spare.sql("CREATE INDEX ON totals (name); DROP MATERIALIZED VIEW best;")
    spare.sql(f"CREATE MATERIALIZED VIEW best AS {cache.queries['best']};")
    assert spare.rows("counts") == [{"WORD": "a", "N": 2}, {"WORD": "b", "N": 1}]
    assert len(spare.rows("best")) == 3
    paths = ["totals?name=eq.c3", "best?order=query", "counts/a", "broken/2", "totals/999"]
    answers = [owner.api.get(f"/v1/views/{path}").json() for path in paths]
    time.sleep(1)
    cluster.settle()

    owner.kill()
    for node in (standby, spare):
        responses = [node.api.get(f"/v1/views/{path}") for path in paths]
        assert [response.json() for response in responses] == answers
        assert {response.headers["Weir-Node"] for response in responses} == {address_of(standby)}
        assert pull(node, "SELECT n FROM counts WHERE word = 'a';").json()[1] == [2]
        assert pull(node, "SELECT name FROM totals WHERE id = 3;").json()[1] == ["c3"]
    refused = pull(
        spare, "SELECT * FROM counts;", **{"ksql.query.pull.enable.standby.reads": False}
    )
    assert "standby.reads is false" in message_of(refused, 503)
    time.sleep(1)
    for view in ("totals", "counts"):
        assert int(spare.lookup(view).headers["Weir-Lag-Ms"]) >= 1000
        assert "max_lag_ms" in message_of(spare.lookup(view, max_lag_ms=900), 503)
        pulled = spare.api.post("/query?max_lag_ms=900", {"ksql": f"SELECT * FROM {view};"})
        assert "max_lag_ms" in message_of(pulled, 503)
    assert "did not answer" in message_of(
        spare.lookup("totals", consistency="strong", timeout_ms=100), 503
    )

    spare.sql("INSERT INTO lines VALUES ('b');")  # It waits for the new owner.
    assert spare.lookup("counts", "b", consistency="strong").json()["N"] == 2


@pytest.mark.thorough
def test_a_read_that_waits_on_a_stopping_owner_goes_to_the_next(cluster, database):
    owner, standby = cluster.add(), cluster.add()
    cluster.settle()
    database.execute("CREATE TABLE t (id int PRIMARY KEY)")
    with Proxy(database) as proxy, ThreadPoolExecutor() as pool:
        cache = Cache(standby, database)
        cache.create_connector({"connection.url": proxy.url})
        cache.create_view("tally", "SELECT count(*) FROM t")
        cache.check()
        proxy.flowing.clear()
        database.execute("INSERT INTO t VALUES (1)")
        read = pool.submit(standby.rows, "tally")
        time.sleep(0.5)
        assert not read.done()
        owner.stop()
        proxy.flowing.set()
        assert read.result() == [{"count": 1}]
        standby.stop()


@pytest.mark.thorough
def test_two_standbys_cover_for_two_nodes(cluster, database):
    cluster.settings |= {"num.standby.replicas": "2", "cluster.slots": "3"}
    owner, first, second = cluster.add(), cluster.add(), cluster.add()
    assert cluster.settle() == {"owner": [owner], "standby": [first, second], "spare": []}
    cache = shop(owner, database)
    owner.sql(WORD_COUNT.format(unique("lines")) + "INSERT INTO lines VALUES ('a b c d e f');")
    counts, totals = second.rows("counts"), second.rows("totals")

    def copy_on(node, name):
        return node.lookup(name, local="true", limit=10_000).json().get("rows")

    def has_all(node):
        copies = [node.lookup("counts", row["WORD"], local="true").json() for row in counts]
        return copies == counts and copy_on(node, "totals") == totals

    wait_until(lambda: all(map(has_all, cluster.nodes)), "three copies of everything")
    owner.kill()
    first.kill()
    assert second.lookup("counts").checked()["rows"] == counts
    assert second.lookup("totals", limit=10_000).checked()["rows"] == totals
    assert cluster.settle()["owner"] == [second]
    second.sql("INSERT INTO lines VALUES ('f e d c b a');")
    assert second.rows("counts") == [row | {"N": 2} for row in counts]
    order(database, 10)
    cache.weir = second
    cache.check()


@pytest.mark.thorough
def test_a_frozen_owner_commits_nothing_and_joins_again(cluster, database, tmp_path):
    first, second = cluster.add(), cluster.add()
    topic, path = unique("lines"), tmp_path / "input"
    path.touch()
    Connector(first.connect_api, "source", file_source(path, topic)).await_state("RUNNING")
    first.sql("CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1);")
    cluster.settle()

    first.process.send_signal(signal.SIGSTOP)
    try:
        assert second.lookup("notes", 1).headers["Weir-Node"] == address_of(second)
        cluster.settle([second])
        second.sql("INSERT INTO notes VALUES (2);")
    finally:
        first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "a standby of" in first.log(), "the first to join again")
    wait_until(lambda: first.log().count("serves views") == 2, "the first to serve again")
    assert cluster.settle() == {"owner": [second], "standby": [first], "spare": []}
    assert first.rows("notes") == [{"id": 1}, {"id": 2}]
    path.write_text("once\n")
    records = f"/v1/topics/{topic}/records"
    found = wait_until(lambda: first.api.get(records).json().get("records"), "the line")
    assert [record["value"] for record in found] == ["once"]


def changelog_offsets(node):
    hosts = node.api.get("/clusterStatus").checked()["clusterStatus"]
    return [host["hostStoreLags"]["stateStoreLags"] for host in hosts.values()]


def check_lag_until_counted(node, name, written_at, wanted):
    """Every answer that lacks what was written says that it is older than that."""
    deadline = time.time() + 60
    while True:
        time.sleep(0.002)
        start = time.time()
        response = node.lookup(name, "a", local="true")
        assert start < deadline, response.body
        if response.status in (421, 503):
            continue
        lag = int(response.headers["Weir-Lag-Ms"]) / 1000
        if time.time() - lag > written_at and lag < 2:
            if wanted in response.json().values():
                return
            assert start - lag <= written_at + 0.001, (response.json(), lag)


@pytest.mark.thorough
def test_lags_over_topics_hold_after_a_freeze_and_a_restart(cluster, kafka):
    owner, standby = cluster.add(), cluster.add()
    topic = unique("lines")
    owner.sql(WORD_COUNT.format(topic) + "INSERT INTO lines VALUES ('a');")
    check_lag_until_counted(standby, "counts", time.time(), 1)
    time.sleep(2)
    offsets = changelog_offsets(owner)
    time.sleep(2)
    assert changelog_offsets(owner) == offsets, "idle tables commit nothing"
    owner.sql("CREATE MATERIALIZED VIEW tally AS SELECT text, count(*) FROM lines GROUP BY text;")
    total = 1

    def freeze():
        owner.process.send_signal(signal.SIGSTOP)
        return lambda: owner.process.send_signal(signal.SIGCONT)

    def kill():
        owner.kill()
        return owner.start

    for fault in (freeze, freeze, kill):
        recover = fault()
        kafka.kcat("-P", "-t", topic, given=b'{"text":"a"}\n' * 20_000)
        total += 20_000
        written_at = time.time()
        time.sleep(1.5)
        recover()
        with ThreadPoolExecutor(4) as pool:
            checks = [
                pool.submit(check_lag_until_counted, node, name, written_at, total)
                for node in (owner, standby)
                for name in ("counts", "tally")
            ]
        for check in checks:
            check.result()


@pytest.mark.thorough
def test_long_answers_are_relayed_and_break_with_their_owner(cluster, database):
    owner, other = cluster.add(), cluster.add()
    cache = Cache(other, database)
    database.execute("""CREATE TABLE items (id int PRIMARY KEY, note text);
        INSERT INTO items SELECT n, repeat('x', 100) FROM generate_series(1, 30000) n""")
    cache.create_connector()
    cache.create_view("items", "SELECT * FROM items")
    cache.check()
    assert len(pull(other, "SELECT * FROM items;").json()) == 30_001

    other.sql(WORD_COUNT.format(unique("lines")))
    lines = [{"target": "lines"}, *[{"text": "a"}] * 100]
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    assert other.api.post("/inserts-stream", body).body.count(b'"ok"') == 100
    pushed = pull(
        other, "SELECT * FROM words EMIT CHANGES LIMIT 100;", **{"auto.offset.reset": "earliest"}
    )
    assert pushed.json()[1:] == [["a"]] * 100

    subscriber = Subscriber(other, "items/1")
    assert subscriber.next().data["id"] == 1
    database.execute("UPDATE items SET note = 'new' WHERE id = 1")
    assert subscriber.next().data["note"] == "new"
    owner.kill()
    with pytest.raises((IncompleteRead, ConnectionError)):
        subscriber.response.read()
    database.execute("DELETE FROM items WHERE id = 1")
    subscriber.connect()
    while subscriber.next().data:
        pass
    subscriber.close()


@pytest.mark.thorough
def test_a_node_whose_address_is_taken_stops_and_says_why(cluster):
    first = cluster.add()
    first.sql("CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1);")
    cluster.settings["ksql.advertised.listener"] = first.api.url
    with suppress(RuntimeError):  # The first may win its address back, by joining again.
        cluster.add()

    def stopped():
        return [node for node in cluster.nodes if not node.process or node.process.poll() == 1]

    [loser] = wait_until(stopped, "a node to stop")
    loser.kill()
    assert "an application.server of its own" in loser.log()
    [winner] = cluster.running()
    assert winner.rows("notes") == [{"id": 1}]


@pytest.mark.thorough
def test_a_node_that_does_not_fit_refuses_to_join(kafka, tmp_path):
    settings = kafka.weir_settings() | {
        "data.dir": tmp_path,
        "listeners": "http://127.0.0.1:0",
        "ksql.listeners": "http://127.0.0.1:0",
    }
    words = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    topic = settings["group.id"] + "-weir-commands"
    kafka.kcat("-P", "-t", topic, "-K", " ", given=b'assignment {"format":2}\n')
    assert "cluster has format 2" in failure("serve", *words)
    kafka.kcat("-P", "-t", topic, "-K", " ", given=b'assignment {"format":1,"slots":[{},{}]}\n')
    assert "has 2 slots, and this node's cluster.slots is 8" in failure("serve", *words)
    assert "a host and a port" in failure("serve", *words, "--set", "application.server=weir-1")
