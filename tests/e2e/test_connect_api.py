"""Connect's API and the statements about connectors. tests/peers compares it with Java's."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PASSWORD, refusal
from kafka_server import KafkaServer
from weir_server import ROOT, binary, wait_until


@pytest.fixture
def weir(make_weir, tmp_path):
    return make_weir({"allowed.paths": str(tmp_path), "offset.flush.interval.ms": "50"})


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_text("one\ntwo\n")
    return {"connector.class": "FileStreamSource", "file": str(tmp_path / "in"), "topic": "lines"}


@pytest.fixture
def sink(tmp_path):
    return {"connector.class": "FileStreamSink", "file": str(tmp_path / "out"), "topics": "lines"}


def put(weir, path, body=None):
    return weir.connect_api.request("PUT", f"/connectors/{path}", body)


def states(weir, name):
    status = weir.connect_api.get(f"/connectors/{name}/status").checked()
    return [status["connector"]["state"], *(task["state"] for task in status["tasks"])]


def await_states(weir, name, *wanted):
    wait_until(lambda: states(weir, name) == list(wanted), f"{name} to be {wanted}")


def await_text(path, text):
    wait_until(lambda: path.exists() and path.read_text() == text, f"{path} to hold {text!r}")


def errors(weir, config):
    path = f"/connector-plugins/{config['connector.class']}/config/validate"
    result = weir.connect_api.request("PUT", path, {"name": "v", **config}).checked()
    values = [entry["value"] for entry in result["configs"]]
    assert result["error_count"] == sum(len(value["errors"]) for value in values)
    return {value["name"]: "\n".join(value["errors"]) for value in values if value["errors"]}


def create_statement(kind, name, config):
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in config.items())
    return f"CREATE {kind} CONNECTOR {name} WITH ({properties});"


def test_configs_and_states_survive_a_crash(weir, source, sink, tmp_path):
    api = weir.connect_api
    created = put(weir, "in/config", source)
    assert (created.status, created.headers["Location"]) == (201, f"{api.url}/connectors/in")
    assert put(weir, "out/config", sink).status == 201
    body = {"name": "idle", "config": sink, "initial_state": "stopped"}
    assert api.post("/connectors", body).status == 201
    assert put(weir, "gone/config", {**source, "topic": "other"}).status == 201
    await_text(tmp_path / "out", "one\ntwo\n")
    assert api.request("PATCH", "/connectors/out/config", {"tasks.max": 2}).status == 200
    assert put(weir, "in/pause").status == 202
    assert api.delete("/connectors/gone").status == 204

    weir.restart(kill=True)
    assert api.get("/connectors").json() == ["in", "out", "idle"]
    assert api.get("/connectors/out/config").json() == {**sink, "name": "out", "tasks.max": "2"}
    await_states(weir, "out", "RUNNING", "RUNNING", "RUNNING")
    await_states(weir, "idle", "STOPPED")
    wait_until(lambda: states(weir, "in")[0] == "PAUSED", "the source to show as paused")

    assert api.delete("/connectors/in/offsets").status == 400
    assert put(weir, "in/stop").status == 204
    offsets = {"offsets": [{"partition": {"filename": source["file"]}, "offset": {"position": 4}}]}
    assert api.request("PATCH", "/connectors/in/offsets", offsets).status == 200
    assert api.get("/connectors/in/offsets").json() == offsets
    assert put(weir, "in/resume").status == 202
    await_text(tmp_path / "out", "one\ntwo\ntwo\n")
    assert api.get("/connectors/in/topics").json() == {"in": {"topics": ["lines"]}}


def test_an_invalid_config_gets_each_keys_error_and_changes_nothing(weir, source):
    assert put(weir, "in/config", source).status == 201
    wrong = {
        **source,
        "file": "/outside/in",
        "tasks.max": "0",
        "transforms": "a,b",
        "transforms.a.type": "com.example.Missing",
        "transforms.b.type": "Filter",
        "transforms.b.predicate": "none",
        "topic.creation.default.partitions": "0",
        "value.converter": "JsonConverter",
        "value.converter.schemas.enable": "maybe",
    }
    found = errors(weir, wrong)
    assert sorted(found) == [
        "file",
        "tasks.max",
        "topic.creation.default.partitions",
        "topic.creation.default.replication.factor",
        "transforms.a.type",
        "transforms.b.predicate",
        "value.converter.schemas.enable",
    ]
    assert "allowed.paths" in found["file"]
    listed = weir.connect_api.get("/connector-plugins", connectorsOnly="false").json()
    transforms = [plugin["class"] for plugin in listed if plugin["type"] == "transformation"]
    assert ", ".join(transforms) in found["transforms.a.type"]

    refused = put(weir, "in/config", wrong)
    in_sql = refusal(weir.sql, create_statement("SOURCE", "other", wrong))
    assert refused.status == 400
    for key, error in found.items():
        assert error in refused.json()["message"]
        assert f"{key} - {error}" in in_sql
    assert weir.connect_api.get("/connectors/in/config").json() == {**source, "name": "in"}
    assert weir.connect_api.get("/connectors").json() == ["in"]
    assert errors(weir, {**source, "exactly.once.support": "required"}) == {}


def test_the_override_policy_and_topic_tracking_are_settings(make_weir):
    weir = make_weir(
        {"connector.client.config.override.policy": "None", "topic.tracking.allow.reset": "false"}
    )
    config = {"connector.class": "FileStreamSink", "topics": "t"}
    found = errors(weir, {**config, "consumer.override.max.poll.records": "5"})
    assert "The 'None' policy does not allow" in found["consumer.override.max.poll.records"]
    assert put(weir, "any/topics/reset").status == 403


def test_statements_act_on_the_same_connectors(weir, source, sink, tmp_path):
    extra = {"batch.siz": "5", "value.converter.schemas.enable": "false", "api.password": PASSWORD}
    (created,) = weir.sql(create_statement("SOURCE", "lines", {**source, **extra}))
    assert created["info"]["tasks"] == [{"connector": "LINES", "task": 0}]
    warnings = "\n".join(warning["message"] for warning in created["warnings"])
    for text in (warnings, weir.log()):
        assert 'Did you mean "batch.size"' in text
        assert 'unless the connector also sets "value.converter"' in text
    assert PASSWORD not in json.dumps(created) + weir.log()
    config = weir.connect_api.get("/connectors/lines/config").json()
    assert config == {**source, **extra, "name": "LINES"}
    assert put(weir, "lines/config", config).status == 200

    assert put(weir, "Out/config", sink).status == 201
    assert weir.connect_api.get("/connectors/out").status == 404
    await_text(tmp_path / "out", "one\ntwo\n")
    assert put(weir, "Out/pause").status == 202
    sources, sinks, plugins, described = weir.sql(
        "SHOW SOURCE CONNECTORS; SHOW SINK CONNECTORS; SHOW CONNECTOR PLUGINS;"
        "DESCRIBE CONNECTOR out"
    )
    assert [row["state"] for row in sources["connectors"]] == ["RUNNING (1/1 tasks RUNNING)"]
    assert sinks["connectors"] == [
        {"name": "Out", "type": "sink", "className": "FileStreamSink", "state": "PAUSED"}
    ]
    listed = weir.connect_api.get("/connector-plugins").json()
    assert {row["className"]: row["type"] for row in plugins["connectorsPlugins"]} == {
        row["class"]: row["type"] for row in listed
    }
    assert described["status"] == weir.connect_api.get("/connectors/Out/status").json()

    statements = "SHOW CONNECTOR PLUGINS; DESCRIBE CONNECTOR lines"
    shown = subprocess.check_output([binary(), "sql", weir.api.url, "-e", statements], text=True)
    assert "FileStreamSinkConnector" in shown and "State: RUNNING\nTopics: lines\n" in shown

    assert "already exists" in refusal(weir.sql, create_statement("SINK", "out", sink))
    assert put(weir, "out/config", sink).status == 201
    assert "not found" in refusal(weir.sql, "DROP CONNECTOR out")
    weir.sql('DROP CONNECTOR "out"; DROP CONNECTOR out; DROP CONNECTOR lines')
    assert weir.connect_api.get("/connectors").json() == []


def test_init_makes_and_changes_connectors_of_every_kind(make_weir, source, sink, tmp_path):
    script = tmp_path / "init.sql"
    lines = create_statement("SOURCE", "lines", source)
    script.write_text(lines + create_statement("SINK", "copy", sink))
    weir = make_weir({"allowed.paths": str(tmp_path)}, init=script)
    await_text(tmp_path / "out", "one\ntwo\n")
    assert put(weir, "copy/stop").status == 204
    script.write_text(lines + create_statement("SINK", "copy", {**sink, "tasks.max": "2"}))
    weir.restart()
    await_states(weir, "copy", "STOPPED")
    assert weir.connect_api.get("/connectors/copy/config").json()["tasks.max"] == "2"


def test_a_capture_connector_keeps_its_views_through_every_change(cache, sink):
    weir, database = cache.weir, cache.database
    database.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)")
    cache.create_view("v", "SELECT count(*) FROM t")
    config = weir.connect_api.get("/connectors/shop/config").json()
    assert config["connection.url"] == database.url

    for number, (action, state) in enumerate([("pause", "PAUSED"), ("stop", "STOPPED")]):
        assert put(weir, f"shop/{action}").status < 300
        database.execute(f"INSERT INTO t VALUES ({number})")
        weir.restart()
        wait_until(lambda state=state: states(weir, "shop")[0] == state, state)
        assert put(weir, "shop/resume").status == 202
        cache.check()

    for change, cause in [
        ({**config, "table.include.list": "public.u"}, "public.t"),
        ({**config, "transforms": "a"}, "acts on records"),
        ({**config, "topic.prefix": "shop", "skipped.operations": "x"}, "c, u, d and t"),
        ({"connector.class": "FileStreamSink", "topics": "t"}, "cannot change the class"),
    ]:
        response = put(weir, "shop/config", change)
        assert response.status == 400 and cause in response.json()["message"]
    assert put(weir, "shop/config", {**config, "table.include.list": "public.t"}).status == 200
    assert weir.connect_api.post("/connectors/shop/restart?includeTasks=true", None).status == 202
    database.execute("INSERT INTO t VALUES (9)")
    cache.check()
    assert list(errors(weir, {**config, "connection.url": "mysql://x"})) == ["connection.url"]
    assert list(errors(weir, {"connector.class": "postgres"})) == ["connection.url"]
    path = "/connector-plugins/PostgresConnector/config/validate"
    shown = weir.connect_api.request("PUT", path, {**config, "database.password": PASSWORD})
    assert shown.status == 200 and PASSWORD not in shown.body.decode() + weir.log()


def test_a_database_that_does_not_answer_holds_up_no_other_connector(weir, sink):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(8) as pool:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/x?connect_timeout=100"
        config = {"connector.class": "postgres", "connection.url": url}
        stuck = [pool.submit(put, weir, f"stuck{i % 6}/config", config) for i in range(8)]
        connections = [silent.accept()[0] for _ in range(6)]

        assert put(weir, "out/config", sink).status == 201
        assert put(weir, "out/stop").status == 204
        assert [row["name"] for row in weir.sql("SHOW CONNECTORS")[0]["connectors"]] == ["out"]
        weir.sql("SHOW VIEWS; DROP CONNECTOR out")
        assert not any(request.done() for request in stuck)

        silent.close()
        for connection in connections:
            connection.close()
        assert [request.result().status for request in stuck] == [400] * 8
    assert weir.connect_api.get("/connectors").json() == []


@pytest.mark.concurrent
def test_racing_changes_leave_one_connector(weir, sink):
    def churn(number):
        made = weir.connect_api.post("/connectors", {"name": "a", "config": sink}).status
        paused = put(weir, "a/pause").status
        weir.connect_api.get("/connectors?expand=status&expand=info").checked()
        dropped = weir.connect_api.delete("/connectors/a").status if number % 2 else None
        return made, paused, dropped

    with ThreadPoolExecutor(6) as pool:
        made, paused, dropped = zip(*pool.map(churn, range(36)), strict=True)
    assert set(made) <= {201, 409} and set(paused) <= {202, 404}
    left = weir.connect_api.get("/connectors").json()
    assert len(left) == made.count(201) - dropped.count(204)
    weir.restart()
    assert weir.connect_api.get("/connectors").json() == left


@pytest.mark.concurrent
def test_a_drop_that_races_with_a_new_view_never_takes_its_table(cache):
    weir = cache.weir
    cache.database.execute("CREATE TABLE t (id int PRIMARY KEY)")
    create = {"ksql": "CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t"}
    with ThreadPoolExecutor(2) as pool:
        for delay in range(8):
            view = pool.submit(weir.api.post, "/ksql", create)
            time.sleep(delay * 0.005)
            drop = pool.submit(weir.connect_api.delete, "/connectors/shop")
            has_view, is_dropped = view.result().status == 200, drop.result().status == 204
            assert not (has_view and is_dropped)
            if has_view:
                assert weir.rows("v") == [{"count": 0}]
                weir.sql("DROP MATERIALIZED VIEW v")
            if is_dropped:
                cache.create_connector()


@pytest.mark.thorough
def test_a_sinks_offsets_can_be_read_while_a_new_broker_sets_up_its_groups(make_weir):
    config = {"connector.class": "FileStreamSink", "topics": "t", "value.converter": "String"}
    with KafkaServer() as broker:
        broker.kcat("-P", "-t", "t", given=b"line\n")
        weir = make_weir({**broker.weir_settings(), "offset.flush.interval.ms": "50"})
        put(weir, "out/config", config).checked()
        path = "/connectors/out/offsets"
        (entry,) = wait_until(lambda: weir.connect_api.get(path).json().get("offsets"), "a commit")
        assert entry["offset"] == {"kafka_offset": 1}
        weir.stop()


@pytest.mark.thorough
def test_with_the_broker_down_reads_go_on_and_changes_do_not_pile_up(make_weir):
    config = {"connector.class": "FileStreamSink", "topics": "t"}
    with KafkaServer() as broker, ThreadPoolExecutor(1) as pool:
        weir = make_weir(broker.weir_settings())
        for name in ("a", "b"):
            body = {"name": name, "config": config, "initial_state": "STOPPED"}
            weir.connect_api.post("/connectors", body).checked()
        broker.kill()
        waiting = pool.submit(put, weir, "a/pause")
        refused = wait_until(lambda: put(weir, "b/stop").body, "a refusal")
        assert b"brokers" in refused
        assert states(weir, "a") == ["STOPPED"] and errors(weir, config) == {}
        assert len(weir.sql("SHOW CONNECTORS")[0]["connectors"]) == 2
        weir.stop()
        assert waiting.result().status == 500


def test_a_loggers_level_changes_what_is_logged(weir, sink):
    def set_level(name, level):
        return weir.connect_api.request("PUT", f"/admin/loggers/{name}", {"level": level}).json()

    weir.connect_api.get("/connectors/before")
    assert "org.apache.kafka.connect.runtime.rest" in set_level("org.apache.kafka.connect", "debug")
    weir.connect_api.get("/connectors/after")
    put(weir, "loud/config", sink)
    assert "weir.catalog" in set_level("root", "ERROR")
    put(weir, "quiet/config", sink)
    log = weir.log()
    assert "DEBUG GET /connectors/after" in log and "before" not in log
    assert '"loud"' in log and "quiet" not in log


def test_kafka_connect_py_manages_a_connector(weir, source):
    def client(*arguments):
        command = [ROOT / "build/connect-client/bin/kc", "--url", weir.connect_api.url, *arguments]
        output = subprocess.check_output(command, text=True)
        return json.loads(output) if output.strip() else None

    assert client("info")["kafka_cluster_id"]
    assert any("FileStreamSource" in plugin["class"] for plugin in client("list-plugins"))
    assert client("create", "-d", json.dumps({"name": "in", "config": source}))["type"] == "source"
    wait_until(lambda: client("list-topics", "in") == {"in": {"topics": ["lines"]}}, "its topic")
    client("update", "in", "-d", json.dumps({**source, "batch.size": "1"}))
    assert client("config", "in")["batch.size"] == "1"
    client("pause", "in")
    assert client("list", "--state", "PAUSED") == ["in"]
    client("resume", "in")
    assert client("restart", "in", "--include-tasks")["connector"]["state"] == "RUNNING"
    client("restart-task", "in", "0")
    wait_until(lambda: client("task-status", "in", "0")["state"] == "RUNNING", "its task")
    client("delete", "in")
    assert client("list") == []
