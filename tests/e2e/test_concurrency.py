"""Every kind of client at once, on one Weir. Under ThreadSanitizer, this is where threads meet."""

import contextlib
from collections import Counter

import pytest
from busy_scene import PASSING_VIEW, Scene, unless_weir_fails
from connect_client import Connector, file_sink
from ksql_tools import Push, rows
from task_tools import await_lines
from test_backup import back_up
from test_events import Subscriber
from test_recovery import Background
from weir_server import parse_json, wait_until

pytestmark = [pytest.mark.concurrent, pytest.mark.thorough]

ROUNDS = 3  # Of the slowest client.
STATUS_ROUTES = ["/metrics", "/v1/views", "/v1/topics", "/v1/cluster", "/info"]
LISTINGS = """SHOW CONNECTORS; SHOW VIEWS; SHOW QUERIES EXTENDED; DESCRIBE regions;
              DESCRIBE click_counts EXTENDED; DESCRIBE CONNECTOR shop;"""


def read_strongly(scene):
    assert scene.weir.rows("money") == [{"balance": 0}]


def look_up_together(scene):
    lookups = [{"view": "balances", "key": [number]} for number in range(1, 201)]
    found = scene.weir.api.post("/v1/lookup", {"lookups": lookups}).checked()["rows"]
    assert sum(row["balance"] for row in found) == 0


def look_up_one(scene):
    assert scene.weir.lookup("balances", 7).checked()["id"] == 7


def follow_events(scene):
    with contextlib.closing(Subscriber(scene.weir, "money", key="balance")) as subscriber:
        subscriber.follow([{"balance": 0}])
    with contextlib.closing(Subscriber(scene.weir, "balances")) as subscriber:
        for _ in range(250):
            subscriber.next()
        assert len(subscriber.rows) == 200


def push_and_pull(scene):
    with Push(scene.weir, "SELECT digit, n FROM click_counts EMIT CHANGES;") as push:
        digit, count = parse_json(push.line())
    query = f"SELECT n FROM click_counts WHERE digit = {digit};"
    wait_until(lambda: rows(scene.weir, query) >= [[count]], "the table to have the pushed row")


def watch(scene):
    for route in STATUS_ROUTES:
        assert scene.weir.api.get(route).status == 200, route
    assert "SHOP" in scene.weir.connect_api.get("/connectors", expand="status").checked()
    assert len(scene.weir.sql(LISTINGS)) == LISTINGS.count(";")


def turn_view(scene):
    scene.weir.sql(f"CREATE MATERIALIZED VIEW brief AS {PASSING_VIEW};")
    assert sum(row["extras"] for row in scene.weir.rows("brief")) == 2970
    scene.weir.sql("DROP MATERIALIZED VIEW brief;")


def turn_sink(scene):
    output = scene.output.with_name("brief.txt")
    sink = Connector(scene.weir.connect_api, "brief_sink", file_sink(output, scene.lines_topic))
    assert await_lines(output, 1)
    sink.call("PUT", "/pause")
    sink.await_state("PAUSED")
    sink.call("PUT", "/resume")
    sink.call("POST", "/tasks/0/restart")
    sink.await_state("RUNNING")
    sink.call("DELETE")


def take_backup(scene):
    path = scene.output.with_name("weir.backup")
    back_up(scene.weir, path)
    path.unlink()


READERS = [read_strongly, look_up_together, look_up_one, follow_events, push_and_pull, watch]


@contextlib.contextmanager
def repeating(scene, clients, guard=contextlib.nullcontext):
    """Each client has a thread. The block begins once all have done their ROUNDS."""
    rounds = Counter()

    def step(number):
        with guard():
            clients[number](scene)
        rounds[number] += 1

    with contextlib.ExitStack() as stack:
        threads = [
            stack.enter_context(Background(lambda number=number: step(number), 0.05))
            for number in range(len(clients))
        ]

        def are_done():
            return all(rounds[n] >= ROUNDS or each.failure for n, each in enumerate(threads))

        wait_until(are_done, "each client to do its rounds", timeout=240)
        yield


@pytest.fixture
def scene(make_weir, log_settings, database, mysql, tmp_path):
    weir = make_weir({"allowed.paths": str(tmp_path), **log_settings})
    scene = Scene(weir, database, mysql, tmp_path, seed=1)
    with scene.proxies[0], scene.proxies[1]:
        yield scene
        weir.stop()


def test_every_kind_of_client_is_served_at_once(scene, log_settings):
    changers = [turn_view, turn_sink] + ([] if log_settings else [take_backup])
    with scene.busy(), repeating(scene, 2 * READERS + changers):
        scene.await_progress()
    scene.check()


def test_a_stop_amid_clients_is_clean_and_loses_nothing(scene):
    with contextlib.ExitStack() as stack:
        stack.enter_context(scene.busy())
        stack.enter_context(contextlib.closing(Subscriber(scene.weir, "balances")))
        stack.enter_context(Push(scene.weir, "SELECT * FROM clicks EMIT CHANGES;"))
        clients = [read_strongly, look_up_together, look_up_one]
        with repeating(scene, 2 * clients, unless_weir_fails):
            scene.await_progress()
            scene.weir.stop()
    scene.weir.start()
    scene.check()
