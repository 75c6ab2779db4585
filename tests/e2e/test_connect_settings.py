"""A Connect worker's settings, config providers and plugin.path."""

import json
import subprocess

import pytest
from weir_server import ROOT, WeirServer, wait_until

PROVIDERS = "org.apache.kafka.common.config.provider."
JAVA_SETTINGS = {
    "key.converter": "org.apache.kafka.connect.storage.StringConverter",
    "key.converter.schemas.enable": "true",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": "false",
    "offset.storage.topic": "connect-offsets",
    "offset.storage.replication.factor": "1",
    "offset.storage.file.filename": "/tmp/connect.offsets",
    "config.storage.topic": "connect-configs",
    "status.storage.replication.factor": "1",
    "offset.flush.interval.ms": "10000",
    "plugin.discovery": "hybrid_warn",
    "scheduled.rebalance.max.delay.ms": "0",
    "rest.extension.classes": "",
    "rest.advertised.host.name": "weir.example",
    "rest.advertised.port": "80",
}
PLUGIN = """
#include "weir_connector.h"
static bool test(void *self, const struct weir_record *record) { return self && record; }
static const struct weir_option options[] = {{.name = "size", .type = WEIR_INT, .max = 9}, {0}};
static const struct weir_predicate predicate = {
    .about = {.name = "com.example.Always", .options = options, .config_size = 8}, .test = test};
static const struct weir_predicate *const predicates[] = {&predicate, NULL};
const struct weir_plugin weir_plugin = {.abi_version = WEIR_ABI_VERSION, .predicates = predicates};
"""


def providers(**classes):
    settings = {
        f"config.providers.{name}.class": PROVIDERS + kind for name, kind in classes.items()
    }
    return {"config.providers": ",".join(classes), **settings}


def start_failure(settings):
    with pytest.raises(RuntimeError, match="exited with status 1") as caught, WeirServer(settings):
        pass
    assert "Sanitizer" not in str(caught.value)
    return str(caught.value)


def build_plugin(path, text=PLUGIN):
    path.parent.mkdir(exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-I{ROOT}/connectors", "-xc", "-", "-o", path]
    subprocess.run(command, input=text, text=True, check=True)


def test_a_java_workers_settings_are_honoured_or_warned_of(make_weir, tmp_path):
    paths = {"allowed.paths": str(tmp_path), "plugin.path": f"{tmp_path}/missing"}
    weir = make_weir({**JAVA_SETTINGS, **paths})
    warned = [name for name in JAVA_SETTINGS if f'"{name}" has no effect' in weir.log()]
    assert warned == [
        "key.converter.schemas.enable",
        "offset.storage.file.filename",
        "config.storage.topic",
        "status.storage.replication.factor",
        "plugin.discovery",
        "scheduled.rebalance.max.delay.ms",
    ]
    assert weir.log().count('" has no effect') == len(warned)

    (tmp_path / "in").write_text("one\n")
    source = {"connector.class": "FileStreamSource", "file": f"{tmp_path}/in", "topic": "t"}
    sink = {"connector.class": "FileStreamSink", "file": f"{tmp_path}/out", "topics": "t"}
    for name, config in [("in", source), ("out", {**sink, "value.converter": "StringConverter"})]:
        weir.connect_api.post("/connectors", {"name": name, "config": config}).checked()
    out = tmp_path / "out"
    wait_until(lambda: out.exists() and out.read_text() == '"one"\n', "JSON with no schema")
    status = weir.connect_api.get("/connectors/in/status").json()
    assert status["connector"]["worker_id"] == "weir.example:80"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("rest.extension.classes", "com.example.Auth", "runs no Java"),
        ("listeners.https.ssl.keystore.password", "hunter2", "PEM file has no password"),
        ("value.converter", "io.confluent.connect.protobuf.ProtobufConverter", "JsonConverter"),
        ("value.converter.schemas.enable", "no", "true or false"),
        ("offset.storage.partitions", "0", "positive"),
        ("connector.client.config.override.policy", "Some", "Principal"),
        ("config.providers", "vault", "config.providers.vault.class"),
        ("config.providers.file.class", "FileConfigProvider", "List the provider"),
    ],
)
def test_a_setting_that_cannot_be_honoured_stops_the_start(name, value, cause):
    message = start_failure({name: value})
    assert name in message and cause in message and "hunter2" not in message


def test_providers_fill_in_values_that_are_never_shown(make_weir, tmp_path, monkeypatch):
    secrets = tmp_path / "secrets"
    secrets.mkdir()
    (secrets / "app.properties").write_bytes(b"\xef\xbb\xbf# A note\r\nmark = s3cret-one\r\n")
    (secrets / "folder").write_text(f"{tmp_path}/s3cret-two")
    (tmp_path / "other.properties").write_text("mark=outside")
    (tmp_path / "in").write_text("line\n")
    monkeypatch.setenv("TEST_MARK", "s3cret-three")
    monkeypatch.setenv("TEST_FLAG", "false")
    monkeypatch.setenv("OTHER_MARK", "not allowed")
    weir = make_weir(
        {
            **providers(
                file="FileConfigProvider", dir="DirectoryConfigProvider", env="EnvVarConfigProvider"
            ),
            "allowed.paths": str(tmp_path),
            "config.providers.file.param.allowed.paths": str(secrets),
            "config.providers.env.param.allowlist.pattern": "TEST_.*",
            "value.converter.schemas.enable": "${env:TEST_FLAG}",
        }
    )
    shown = []

    def ask(method, path, body=None):
        response = weir.connect_api.request(method, path, body)
        shown.append(response.body.decode())
        return response

    mark = f"${{file:{secrets}/app.properties:mark}}"
    source = {
        "connector.class": "FileStreamSource",
        "file": f"{tmp_path}/in",
        "topic": "t",
        "transforms": "a",
        "transforms.a.type": "HoistField$Value",
        "transforms.a.field": f"{mark} ${{env:TEST_MARK}} ${{env:OTHER_MARK}}",
    }
    sink = {
        "connector.class": "FileStreamSink",
        "topics": "t",
        "value.converter": "StringConverter",
    }
    ask("PUT", "/connectors/in/config", source).checked()
    ask("PUT", "/connectors/out/config", {**sink, "file": f"{tmp_path}/out"}).checked()
    out = tmp_path / "out"
    written = wait_until(lambda: out.exists() and out.read_text(), "the record")
    assert json.loads(written) == {"s3cret-one s3cret-three ${env:OTHER_MARK}": "line"}
    assert "is left as it is" in weir.log()

    lost = f"${{dir:{secrets}:folder}}"
    ask("PUT", "/connectors/lost/config", {**sink, "file": f"{lost}/out"}).checked()
    wait_until(lambda: lost in ask("GET", "/connectors/lost/status").body.decode(), "a trace")
    ask("GET", "/connectors/in/tasks").checked()
    wrong = {**source, "name": "in", "tasks.max": mark, "errors.tolerance": mark}
    ask("PUT", "/connector-plugins/FileStreamSource/config/validate", wrong).checked()
    assert mark in ask("PUT", "/connectors/in/config", wrong).json()["message"]
    for reference in (f"${{file:{tmp_path}/other.properties:mark}}", "${dir:/outside:name}"):
        refused = ask("PUT", "/connectors/in/config", {**source, "topic": reference})
        assert refused.status == 500 and "allowed.paths" in refused.json()["message"]
    assert "s3cret" not in "".join(shown) + weir.log()

    (secrets / "app.properties").unlink()
    weir.restart()
    status = "/connectors/in/status"
    wait_until(lambda: "Could not read" in ask("GET", status).body.decode(), "the failure")
    (secrets / "app.properties").write_text("mark=again")
    ask("POST", "/connectors/in/restart?includeTasks=true").checked()
    wait_until(lambda: ask("GET", status).body.count(b"RUNNING") == 2, "the restart")


def test_plugins_load_from_each_directory_and_one_level_below(make_weir, tmp_path):
    build_plugin(tmp_path / "a.so")
    build_plugin(tmp_path / "b/b.so", PLUGIN.replace("Always", "Often"))
    build_plugin(tmp_path / "b/c/c.so", PLUGIN.replace("Always", "Never"))
    api = make_weir({"plugin.path": str(tmp_path)}).connect_api
    listed = [plugin["class"] for plugin in api.get("/connector-plugins?connectorsOnly=no").json()]
    assert [name for name in listed if "example" in name] == [
        "com.example.Always",
        "com.example.Often",
    ]
    (key,) = api.get("/connector-plugins/Often/config").json()
    assert (key["name"], key["type"]) == ("size", "SHORT")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("= WEIR_ABI_VERSION", "= 99", "ABI version 99"),
        ("weir_plugin =", "other =", 'does not define "weir_plugin"'),
        (".test = test", "", "A predicate needs test"),
        (".config_size = 8", ".config_size = 4", '"size" lies outside'),
        (".max = 9", '.max = 9, .default_value = "10"', "invalid default"),
        ("com.example.Always", "org.apache.kafka.connect.json.JsonConverter", "defined twice"),
        ("self && record", "missing()", "undefined symbol: missing"),
    ],
)
def test_a_bad_plugin_stops_the_start(tmp_path, old, new, cause):
    build_plugin(tmp_path / "bad.so", "int missing(void);" + PLUGIN.replace(old, new))
    message = start_failure({"plugin.path": str(tmp_path)})
    assert "bad.so" in message and cause in message
