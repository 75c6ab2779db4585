"""The requests that test_rest.py sends to each worker, in order."""

import time
from urllib.parse import quote

from weir_server import wait_until

SOURCE = "org.apache.kafka.connect.file.FileStreamSourceConnector"
SINK = "org.apache.kafka.connect.file.FileStreamSinkConnector"
TRANSFORMS = "org.apache.kafka.connect.transforms."
JSON = "org.apache.kafka.connect.json.JsonConverter"
STRING = "org.apache.kafka.connect.storage.StringConverter"
STEADY_POLLS = 10


class Script:
    """Sends requests to one worker, and keeps each with its answer."""

    def __init__(self, client, directory):
        self.client = client
        self.directory = directory
        self.exchanges = []
        self.source = {"connector.class": SOURCE, "file": str(directory / "in"), "topic": "lines"}
        self.sink = {"connector.class": SINK, "file": str(directory / "out"), "topics": "lines"}

    def ask(self, method, path, body=None, headers=None, differs=None):
        """`differs` names one of the differences that docs/connect.md lists."""

        def send():
            response = self.client.request(method, path, body, headers)
            is_rebalancing = response.status == 409 and b"Cannot complete request" in response.body
            return None if is_rebalancing else response

        response = wait_until(send, "a rebalance to end")
        self.exchanges.append((f"{method} {path} {body!r} {headers or ''}", differs, response))

    def validate(self, config, differs=None, **changes):
        """In a keyword, an underscore stands for a dot."""
        body = {"name": "v", **config, **{k.replace("_", "."): v for k, v in changes.items()}}
        plugin = body["connector.class"].split(".")[-1].strip()
        self.ask("PUT", f"/connector-plugins/{plugin}/config/validate", body, differs=differs)

    def wait(self, path, condition):
        """The Java worker passes through states on its way, so the answer must last a while."""

        def holds():
            response = self.client.get(path)
            return response.status == 200 and condition(response.json())

        def lasts():
            for _ in range(STEADY_POLLS):
                if not holds():
                    return False
                time.sleep(0.02)
            return True

        wait_until(lasts, f"{path} to change", timeout=60)

    def ask_once_steady(self, path):
        seen = [None]

        def is_unchanged(body):
            seen.append(body)
            return seen[-2] == body

        self.wait(path, is_unchanged)
        self.ask("GET", path)

    def settle(self, name, state, *task_states):
        """Waits for the states, and then asks for all that describes the connector."""
        path = f"/connectors/{quote(name, safe='')}"
        self.wait(f"{path}/tasks", lambda tasks: len(tasks) == len(task_states))
        self.wait(
            f"{path}/status",
            lambda status: status["connector"]["state"] == state
            and tuple(task["state"] for task in status["tasks"]) == task_states,
        )
        for suffix in ("", "/status", "/tasks"):
            self.ask("GET", path + suffix)

    def delete(self, name):
        path = f"/connectors/{quote(name, safe='')}"
        self.ask("DELETE", path)
        wait_until(lambda: self.client.get(f"{path}/status").status == 404, "the status to go")


def routes(script):
    ask = script.ask
    for path in ("/", "/health", "/connectors", "/connectors/", "/connectors?expand=status"):
        ask("GET", path)
    for path in ("/nothing", "/connectors/x/nothing", "/connectors/x/tasks-config", "/admin"):
        ask("GET", path)
    for path in ("/connector-plugins/x", "/connectors/x/tasks/0", "/Connectors", "/health/x"):
        ask("GET", path)
    for method, path in (
        ("POST", "/"),
        ("DELETE", "/connectors"),
        ("PUT", "/connectors"),
        ("POST", "/connectors/x"),
        ("DELETE", "/connectors/x/config"),
        ("GET", "/connectors/x/pause"),
        ("POST", "/connectors/x/pause"),
        ("GET", "/connectors/x/restart"),
        ("PUT", "/connectors/x/offsets"),
        ("GET", "/connectors/x/fence"),
        ("POST", "/connector-plugins"),
        ("GET", "/connector-plugins/x/config/validate"),
        ("DELETE", "/admin/loggers/root"),
        ("HEAD", "/connectors"),
        ("HEAD", "/connectors/x"),
    ):
        ask(method, path)
    for path in ("/connectors", "/connectors/x/config"):
        ask("OPTIONS", path)
    for accepted in ("text/plain", "application/*", "text/html, */*;q=0.8", "APPLICATION/JSON"):
        ask("GET", "/connectors", headers={"Accept": accepted})
    for kind in (
        "text/plain",
        "application/x-www-form-urlencoded",
        "application/json; charset=utf-8",
    ):
        ask("POST", "/connectors", {"name": "x", "config": {}}, {"Content-Type": kind})
        ask("PUT", "/connectors/x/pause", headers={"Content-Type": kind})
        ask("GET", "/connectors", headers={"Content-Type": kind})
        ask("DELETE", "/connectors/x", headers={"Content-Type": kind})
        ask("PUT", "/admin/loggers/x", {}, {"Content-Type": kind})
    ask("POST", "/connectors/x/tasks", [])
    ask("PUT", "/connectors/x/fence", {})


def missing_connector(script):
    ask = script.ask
    for suffix in ("", "/config", "/status", "/tasks", "/topics", "/offsets"):
        ask("GET", f"/connectors/none{suffix}")
    for suffix in ("/pause", "/resume", "/stop", "/topics/reset"):
        ask("PUT", f"/connectors/none{suffix}")
    for suffix in ("/restart", "/restart?includeTasks=true", "/restart?onlyFailed=true"):
        ask("POST", f"/connectors/none{suffix}")
    for task in ("0", "-1", "x", "99999999999", "+1"):
        ask("GET", f"/connectors/none/tasks/{task}/status")
        ask("POST", f"/connectors/none/tasks/{task}/restart")
    ask("DELETE", "/connectors/none")
    ask("DELETE", "/connectors/none/offsets")
    ask("PATCH", "/connectors/none/config", {"a": "b"})
    ask("PATCH", "/connectors/none/offsets", {"offsets": [{"partition": {}, "offset": {}}]})
    ask("PATCH", "/connectors/none/offsets", {"offsets": []})


def malformed_bodies(script):
    ask = script.ask
    for body in (
        b"",
        b"{",
        b"nonsense",
        b"[]",
        b'"text"',
        b"null",
        b"{'a': 1}",
        b'{"a": 1,}',
        b"{} x",
    ):
        ask("POST", "/connectors", body, differs="parser")
        ask("PUT", "/connectors/x/config", body, differs="parser")
    for body in (b"", b"{", b"[]"):
        ask("PATCH", "/connectors/x/offsets", body, differs="parser")
        ask("PUT", "/admin/loggers/x", body, differs="parser")
        ask("PUT", "/connector-plugins/FileStreamSink/config/validate", body, differs="parser")
    for body in (
        {},
        {"name": "x"},
        {"name": "x", "config": []},
        {"name": {}, "config": script.sink},
        {"name": "x", "config": {**script.sink, "topics": ["a"]}},
        {"name": "x", "config": script.sink, "extra": 1},
        {"name": "x", "config": script.sink, "initial_state": "ASLEEP"},
        {"name": "x", **script.sink},
    ):
        ask("POST", "/connectors", body, differs="parser")
    for body in ({"offsets": 1}, {"offsets": [1]}, {"other": []}, {"offsets": [{"partition": 1}]}):
        ask("PATCH", "/connectors/x/offsets", body, differs="parser")


def invalid_configs(script):
    ask, source, sink = script.ask, script.source, script.sink
    for config in (
        {},
        {"topics": "a"},
        {"connector.class": "com.example.Missing"},
        {"connector.class": "filestreamsink"},
        {"connector.class": JSON},
        {"connector.class": ""},
        {"connector.class": SOURCE},
        {"connector.class": SINK},
        {**sink, "name": "other"},
        {**sink, "tasks.max": "0"},
        {**sink, "tasks.max": "many", "errors.tolerance": "some", "topics.regex": "a"},
        {**sink, "tasks.max": 1.5},
        {**sink, "tasks.max": None, "header.converter": None},
        {**sink, "unknown": None},
        {**source, "topic": " "},
        {**source, "transforms": "a"},
        {**source, "key.converter": "com.example.Missing"},
        {**source, "topic": "${env:a:b}"},
        {**source, "topic": f"${{file:{script.directory}/missing:key}}"},
    ):
        ask("POST", "/connectors", {"name": "x", "config": config})
        ask("PUT", "/connectors/x/config", config)
    for name in ("", "  ", "a\tb", "a\x7f\x85b", None):
        ask("POST", "/connectors", {"name": name, "config": sink})
    ask("POST", "/connectors", {"config": sink})
    ask("PUT", "/connectors/%20/config", sink)
    ask("GET", "/connectors")


def plugins(script):
    ask = script.ask
    for query in ("", "/", "?connectorsOnly=false", "?connectorsOnly=TRUE", "?connectorsOnly=x"):
        ask("GET", f"/connector-plugins{query}")
    listed = script.client.get("/connector-plugins", connectorsOnly="false").json()
    for name in sorted({plugin["class"] for plugin in listed}):
        if name.startswith("org.apache.kafka.connect."):
            ask("GET", f"/connector-plugins/{name}/config")
    for name in ("FileStreamSource", "FileStreamSinkConnector", "Json", "Simple", "Value", "Gone"):
        ask("GET", f"/connector-plugins/{name}/config")
    for name in (SINK, "FileStreamSink", "SinkConnector", "FileStreamSource", "Connector"):
        ask("PUT", f"/connector-plugins/{name}/config/validate", script.sink)
    ask("PUT", "/connector-plugins/FileStreamSink/config/validate", {})
    ask("PUT", "/connector-plugins/Missing/config/validate", {"connector.class": "Missing"})


def validation(script):
    validate, source, sink = script.validate, script.source, script.sink
    validate(source)
    validate(sink)
    validate({"connector.class": "FileStreamSource"}, name="")
    validate(source, batch_size="x", tasks_max=" 007 ", tasks_max_enforce="TRUE", unknown="1")
    validate(source, batch_size="3000000000", tasks_max="3000000000", errors_log_enable="yes")
    validate(source, tasks_max="-5", errors_retry_timeout="-1", errors_retry_delay_max_ms="1e3")
    validate(source, errors_tolerance="ALL", config_action_reload="never")
    validate(source, exactly_once_support="REQUIRED", transaction_boundary="connector")
    validate(source, exactly_once_support="required", file="")
    validate(source, exactly_once_support="maybe", transaction_boundary="never")
    validate(source, transaction_boundary="Interval", transaction_boundary_interval_ms="-1")
    validate(source, transaction_boundary_interval_ms="x", offsets_storage_topic="")
    validate(source, topic_creation_groups="a,a")
    validate(
        source, topic_creation_default_partitions=2, topic_creation_default_replication_factor=1
    )
    validate(source, topic_creation_default_partitions="0", differs="sooner")
    validate(source, value_converter=JSON, value_converter_schemas_enable="false")
    validate(source, value_converter=JSON, value_converter_schemas_enable="no")
    validate(source, value_converter="JsonConverter", value_converter_decimal_format="octal")
    validate(source, key_converter=STRING, header_converter="SimpleHeaderConverter")
    validate(source, key_converter="org.apache.kafka.connect.storage.SimpleHeaderConverter")
    validate(source, key_converter="LongConverter", value_converter="ByteArrayConverter")
    validate(source, header_converter=SOURCE, value_converter="", key_converter_schemas_enable="x")
    validate(source, producer_override_acks="all", consumer_override_isolation_level="x")
    validate(source, topic="${env:PATH}", differs="secrets")
    validate(source, topic="${env:a:b}")
    validate(source, topic="${env:NO_SUCH_VARIABLE}", errors_tolerance="${other:a:b}")
    validate(sink, topics="a , b,,a", errors_deadletterqueue_topic_name="b")
    validate(sink, topics="", topics_regex="a.*", errors_deadletterqueue_topic_name="ab")
    validate(sink, topics="", topics_regex="a(")
    validate(sink, errors_deadletterqueue_topic_replication_factor="40000")
    validate(sink, consumer_override_group_id="peers")
    validate(sink, consumer_override_max_poll_records="10")


def transform_validation(script):
    def validate(kind, differs=None, **keys):
        keys = {f"transforms_t_{name}": value for name, value in keys.items()}
        config = {**script.source, "transforms": "t", "transforms.t.type": TRANSFORMS + kind}
        script.validate(config, differs, **keys)

    excuses = {
        **dict.fromkeys(["Cast$Value", "InsertHeader", "RegexRouter"], "words"),
        **dict.fromkeys(["InsertField$Value", "SetSchemaMetadata$Value"], "sooner"),
    }
    listed = script.client.get("/connector-plugins", connectorsOnly="false").json()
    for name in sorted(plugin["class"] for plugin in listed if plugin["type"] == "transformation"):
        kind = name.removeprefix(TRANSFORMS)
        if name.startswith(TRANSFORMS) and not kind.endswith("$Key"):
            validate(kind, excuses.get(kind))
    validate("Cast")
    validate("Missing")
    validate("predicates.HasHeaderKey")
    validate("Cast$Value", spec="a:int8, b:string")
    validate("Cast$Value", spec="a:int9", differs="words")
    validate("Cast$Value", spec="", differs="words")
    validate("ExtractField$Key", field="a", field_syntax_version="V3")
    validate("HeaderFrom$Value", fields="a", headers="a", operation="swap")
    validate("MaskField$Value", fields="a", replacement="")
    validate("RegexRouter", regex="(", replacement="a")
    validate("ReplaceField$Value", renames="a")
    validate("SetSchemaMetadata$Value", schema_version="x")
    validate("TimestampConverter$Value", target_type="unix", unix_precision="days")
    validate("TimestampConverter$Value", target_type="year")
    validate("Filter", negate="true")
    validate("Filter", predicate="p", differs="sooner")
    conditional = {
        **script.sink,
        "transforms": "t",
        "transforms.t.type": "Filter",
        "transforms.t.predicate": "p",
        "predicates": "p",
    }
    script.validate(conditional)
    script.validate(conditional, predicates_p_type="RecordIsTombstone", transforms_t_negate="x")
    script.validate(conditional, predicates_p_type="TopicNameMatches", predicates_p_pattern="a.*")
    script.validate(conditional, predicates_p_type="HasHeaderKey", predicates_p_name="")
    script.validate(conditional, predicates_p_type="Filter", transforms="t,t", predicates="p,p")


def loggers(script):
    ask = script.ask
    ask("PUT", "/admin/loggers/root", {"level": "error"}, differs="loggers")
    ask("GET", "/admin/loggers", differs="loggers")
    for name in ("root", "ROOT", "com.example"):
        ask("GET", f"/admin/loggers/{name}")
    for level in ("DEBUG", "debug", "Warn", "TRACE", "FATAL", "ALL", "OFF", "LOUD", "WARNING", ""):
        ask("PUT", "/admin/loggers/com.example.a", {"level": level})
        ask("GET", "/admin/loggers/com.example.a")
    ask("PUT", "/admin/loggers/com.example", {"level": "INFO"})
    ask("PUT", "/admin/loggers/com.example?scope=galaxy", {"level": "ERROR"})
    ask("PUT", "/admin/loggers/com.example?scope=CLUSTER", {"level": "WARN"})
    script.wait("/admin/loggers/com.example.a", lambda logger: logger["level"] == "WARN")
    ask("PUT", "/admin/loggers/com.example", {"other": "INFO"})
    ask("PUT", "/admin/loggers/com.example", {"level": None})


def offsets_of(partition, offset):
    return {"offsets": [{"partition": partition, "offset": offset}]}


def source_life(script):
    ask, settle, path = script.ask, script.settle, "/connectors/source"
    file = {"filename": script.source["file"]}
    (script.directory / "in").write_text("one\ntwo\nthree\n")
    ask("POST", "/connectors", {"name": " source ", "config": {**script.source, "batch.size": 10}})
    settle("source", "RUNNING", "RUNNING")
    ask("POST", "/connectors", {"name": "source", "config": script.source})
    ask("POST", "/connectors", {"name": "source", "config": {"connector.class": SOURCE}})
    script.wait(f"{path}/offsets", lambda body: body == offsets_of(file, {"position": 14}))
    for suffix in ("/config", "/offsets", "/topics", "/tasks/0/status", "/tasks/1/status"):
        ask("GET", path + suffix)
    ask("GET", "/connectors/SOURCE")
    ask("GET", "/connectors/sourc")
    for query in ("expand=status&expand=info", "expand=other", "expand", "other=1"):
        ask("GET", f"/connectors?{query}")
    ask("PATCH", f"{path}/offsets", offsets_of(file, {"position": 4}))
    ask("DELETE", f"{path}/offsets")
    for action in ("pause", "pause"):
        ask("PUT", f"{path}/{action}")
        settle("source", "PAUSED", "PAUSED")
    ask("PUT", f"{path}/resume")
    settle("source", "RUNNING", "RUNNING")
    for suffix in ("restart", "tasks/0/restart", "tasks/1/restart", "restart?onlyFailed=true"):
        ask("POST", f"{path}/{suffix}")
    settle("source", "RUNNING", "RUNNING")
    ask("PATCH", f"{path}/config", {"batch.size": None, "errors.log.enable": True, "extra": 1.50})
    ask("PATCH", f"{path}/config", {"topic": None})
    ask("PATCH", f"{path}/config", {"name": None})
    script.wait(f"{path}/tasks", lambda tasks: "extra" in tasks[0]["config"])
    settle("source", "RUNNING", "RUNNING")
    ask("PUT", f"{path}/topics/reset")
    script.wait(f"{path}/topics", lambda body: not body["source"]["topics"])
    for action in ("stop", "stop"):
        ask("PUT", f"{path}/{action}")
        settle("source", "STOPPED")
    for body in (
        {},
        {"offsets": None},
        offsets_of(file, {"position": -1}),
        offsets_of(file, {"position": "4"}),
        offsets_of(file, {"line": 4}),
        offsets_of({"name": "a"}, {"position": 4}),
        offsets_of(None, {"position": 4}),
        offsets_of(file, {"position": 4, "nested": {}}),
        offsets_of(file, None),
        offsets_of(file, {"position": 4}),
    ):
        ask("PATCH", f"{path}/offsets", body)
        script.ask_once_steady(f"{path}/offsets")
    ask("PUT", f"{path}/config", script.source)
    settle("source", "STOPPED")
    ask("DELETE", f"{path}/offsets")
    script.ask_once_steady(f"{path}/offsets")
    ask("PATCH", f"{path}/offsets", offsets_of(file, {"position": 14}))
    ask("PUT", f"{path}/resume")
    settle("source", "RUNNING", "RUNNING")
    ask("POST", f"{path}/restart?includeTasks=true")
    settle("source", "RUNNING", "RUNNING")
    script.delete("source")
    ask(
        "POST",
        "/connectors",
        {"name": "source", "config": script.source, "initial_state": "stopped"},
    )
    settle("source", "STOPPED")
    script.ask_once_steady(f"{path}/offsets")
    ask("GET", f"{path}/topics")
    script.delete("source")


def sink_life(script):
    ask, settle, path = script.ask, script.settle, "/connectors/sink"
    lines = {"kafka_topic": "lines", "kafka_partition": 0}
    ask("PUT", f"{path}/config", {**script.sink, "tasks.max": "2"})
    settle("sink", "RUNNING", "RUNNING", "RUNNING")
    script.wait(f"{path}/offsets", lambda body: body == offsets_of(lines, {"kafka_offset": 3}))
    script.ask_once_steady(f"{path}/offsets")
    ask("GET", f"{path}/topics")
    ask("PUT", f"{path}/config", {**script.sink, "name": "sink"})
    settle("sink", "RUNNING", "RUNNING")
    ask("PUT", f"{path}/stop")
    settle("sink", "STOPPED")
    for body in (
        offsets_of({"kafka_topic": "lines"}, {"kafka_offset": 1}),
        offsets_of({**lines, "kafka_partition": "x"}, {"kafka_offset": 1}),
        offsets_of(lines, {"offset": 1}),
        offsets_of(lines, {"kafka_offset": "x"}),
        offsets_of(None, {"kafka_offset": 1}),
        offsets_of(lines, None),
        offsets_of({**lines, "kafka_partition": "0"}, {"kafka_offset": "1"}),
    ):
        ask("PATCH", f"{path}/offsets", body)
        script.ask_once_steady(f"{path}/offsets")
    for _ in range(2):
        ask("DELETE", f"{path}/offsets")
        script.ask_once_steady(f"{path}/offsets")
    ask("PUT", f"{path}/pause")
    settle("sink", "PAUSED")
    ask("PUT", f"{path}/resume")
    settle("sink", "RUNNING", "RUNNING")
    ask("PUT", f"{path}/config", {**script.source, "file": str(script.directory / "none")})
    script.wait(f"{path}/tasks", lambda tasks: "topic" in tasks[0]["config"])
    ask("GET", path)
    script.delete("sink")


def failing_task(script):
    ask, settle, path = script.ask, script.settle, "/connectors/failing"
    config = {**script.sink, "value.converter": "IntegerConverter"}
    ask("POST", "/connectors", {"name": "failing", "config": config, "initial_state": "PAUSED"})
    settle("failing", "PAUSED")
    ask("PUT", f"{path}/resume")
    settle("failing", "RUNNING", "FAILED")
    ask("GET", f"{path}/tasks/0/status")
    ask("POST", f"{path}/restart?onlyFailed=true")
    ask("PUT", f"{path}/pause")
    settle("failing", "PAUSED", "FAILED")
    ask("POST", f"{path}/restart?includeTasks=true&onlyFailed=true")
    settle("failing", "PAUSED", "PAUSED")
    script.delete("failing")


def odd_names(script):
    for name in ("a b", "é+日本?#&", "a,b=c", "a.b:c@d~", "Twin", "x" * 300, 7):
        body = {"name": name, "config": script.sink, "initial_state": "STOPPED"}
        script.ask("POST", "/connectors", body)
        script.settle(str(name), "STOPPED")
        if name == "Twin":
            script.ask("POST", "/connectors", {**body, "name": "twin"})
            script.settle("twin", "STOPPED")
            script.ask("GET", "/connectors")
            script.delete("twin")
        script.delete(str(name))
    body = b"""{"name": "a", "name": "b", "initial_state": "STOPPED", "config": {"topics": 1e3,
        "connector.class": "FileStreamSink", "x": 1.10, "y": 123456789012345678901}}"""
    script.ask("POST", "/connectors", body)
    script.settle("b", "STOPPED")
    script.delete("b")


PARTS = (
    routes,
    missing_connector,
    malformed_bodies,
    invalid_configs,
    plugins,
    validation,
    transform_validation,
    source_life,
    sink_life,
    failing_task,
    odd_names,
    loggers,
)
