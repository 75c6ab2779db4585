"""A password shows only where Connect's API gives a config."""

import os
from contextlib import suppress

import pytest
from access_tools import run_weir
from harness import PASSWORD, ROLE, literal
from postgres_server import free_port
from route_roles import expected_callers
from test_command_line import failure
from weir_server import wait_until

# What they answer is the config, or all that is stored.
GIVE_CONFIGS = {"/connectors/*", "/connectors/*/config", "/connectors/*/tasks", "/v1/backup"}
REVEALING = (
    "SHOW CONNECTORS; SHOW TABLES EXTENDED; SHOW VIEWS; SHOW PROPERTIES; SHOW QUERIES EXTENDED; "
    "SHOW SEMANTIC VIEWS; SHOW ALL TOPICS EXTENDED;"
)


def configs(database, nowhere):
    """Some work, some fail to connect, and some are refused. Each has a password somewhere."""
    logins = [
        f"localhost:{text}@{nowhere}" for text in (PASSWORD, f"{PASSWORD}%z", f"a/{PASSWORD}")
    ]
    urls = [f"{login}/d" for login in logins] + [f"{nowhere}/d?user=u&password={PASSWORD}"]
    yield {"connector.class": "postgres", "connection.url": database.url}
    yield {"connector.class": "postgres", "connection.url": f"host=127.0.0.1 password={PASSWORD} x"}
    for rest in urls:
        sink = {"topics": "events"}
        for scheme, kind in [("postgresql", "postgres"), ("mysql", "mysql")]:
            yield {"connector.class": kind, "connection.url": f"{scheme}://{rest}"}
            jdbc = {"connection.url": f"jdbc:{scheme}://{rest}", "connection.attempts": "1"}
            yield {"connector.class": "jdbc-sink", **sink, **jdbc}
        http = {"connector.class": "HttpSinkConnector", "max.retries": "0", **sink}
        yield {**http, "http.api.url": f"http://{rest}"}
        yield {
            **http,
            "http.api.url": f"http://{nowhere}",
            "value.converter": "io.confluent.connect.avro.AvroConverter",
            "value.converter.schema.registry.url": f"http://{rest}",
        }
    yield {
        **http,
        "http.api.url": f"http://{nowhere}",
        "headers": f"Authorization:Bearer {PASSWORD}",
    }
    yield {"connector.class": "RedisSinkConnector", **sink, "redis.hosts": f"redis://{logins[0]}"}


def test_passwords_show_only_in_connect_s_configs(make_weir, database):
    nowhere = f"127.0.0.1:{free_port()}"
    weir = make_weir(
        {
            "ksql.schema.registry.url": f"http://u:{PASSWORD}@{nowhere}",
            "value.converter": "StringConverter",
        }
    )
    shown = {}

    def run(statement):
        shown[statement] = weir.api.post("/ksql", {"ksql": statement}).body.decode()

    weir.connect_api.request("PUT", "/admin/loggers/root", {"level": "TRACE"}).checked()
    database.execute("CREATE TABLE t (id int PRIMARY KEY)")
    weir.api.request("PUT", "/v1/topics/events").checked()
    weir.api.post("/v1/topics/events/records?format=base64", {"records": [{"value": "AAAAAAEA"}]})
    for number, config in enumerate(configs(database, nowhere)):
        pairs = ", ".join(f"'{key}' = {literal(value)}" for key, value in config.items())
        kind = "SINK" if "topics" in config else "SOURCE"
        run(f"CREATE {kind} CONNECTOR c{number} WITH ({pairs});")
    history = f"jdbc:postgresql://127.0.0.1:{database.server.port}/{database.name}"
    for name, options in [
        ("c0", f"'{history}?user={ROLE}&password={PASSWORD}'"),
        ("c1", f"'{history}', history_user = 'wrong', history_password = '{PASSWORD}'"),
    ]:
        definition = "FROM t METRICS (n AS count(*))"
        run(f"CREATE SEMANTIC VIEW {name} {definition} WITH (history_url = {options});")
        run(f"DESCRIBE SEMANTIC VIEW {name};")
    run("CREATE STREAM s WITH (kafka_topic = 'events', value_format = 'AVRO');")
    run(f"CREATE SINK CONNECTOR c WITH ('connection.password' = '{PASSWORD}' 'x');")
    with suppress(TimeoutError):
        wait_until(
            lambda: "RUNNING (1/1" not in str(weir.sql("SHOW SINK CONNECTORS;")), "faults", 1
        )
    run(REVEALING)
    assert "FAILED" in weir.connect_api.get("/connectors", expand="status").body.decode()

    names = weir.connect_api.get("/connectors").checked()
    for name in names:
        run(f"DESCRIBE CONNECTOR {name};")
    for listener in ("api", "connect_api"):
        for method, pattern in expected_callers(listener):
            if method == "GET" and pattern not in GIVE_CONFIGS:
                for name in names if "*" in pattern else [""]:
                    path = pattern.replace("*", name, 1).replace("**", "0").replace("*", "0")
                    shown[listener, path] = getattr(weir, listener).get(path).body.decode()
    assert weir.connect_api.get("/connectors/C0/config").json()["connection.url"] == database.url
    weir.stop()
    shown |= {line: line for line in weir.log().splitlines()}
    leaks = [f"{place}: {text}" for place, text in shown.items() if PASSWORD in text]
    assert not leaks, "\n".join(leaks)


@pytest.mark.parametrize("kind", ["postgres", "mysql", "jdbc-sink", "JdbcSourceConnector"])
def test_a_url_under_the_wrong_key_is_refused_without_its_password(weir, kind):
    def validate(config):
        path = f"/connector-plugins/{kind}/config/validate"
        return weir.connect_api.request(
            "PUT", path, {"connector.class": kind, "topics": "t"} | config
        )

    url = f"postgresql://u:{PASSWORD}@127.0.0.1:{free_port()}/d?password={PASSWORD}"
    for key in [entry["value"]["name"] for entry in validate({}).checked()["configs"]]:
        assert PASSWORD not in validate({key: url}).body.decode(), key
    for key in ["tasks.max", "key.converter", "connector.class"]:
        pairs = ", ".join(f"'{k}' = '{v}'" for k, v in {"connector.class": kind, key: url}.items())
        refusal = weir.api.post("/ksql", {"ksql": f"CREATE SOURCE CONNECTOR c WITH ({pairs});"})
        assert refusal.status == 400 and PASSWORD not in refusal.body.decode()
    assert "postgresql://u:********@127.0.0.1" in refusal.json()["message"]


def test_no_command_prints_a_password(tmp_path):
    login = f"localhost:{PASSWORD}@127.0.0.1:{free_port()}"
    script = tmp_path / "init.sql"
    script.write_text(f"""CREATE SOURCE CONNECTOR c WITH (
        'connector.class' = 'postgres', 'connection.url' = 'postgresql://{login}/d');""")
    own = {"WEIR_DATA_DIR": str(tmp_path / "data"), "WEIR_LISTENERS": "http://127.0.0.1:0"}
    environment = os.environ | own | {"WEIR_KSQL_LISTENERS": "http://127.0.0.1:0"}
    for arguments in [
        ["serve", "--init", script],
        ["check", "--init", script],
        ["check", f"mysql://{login}/d"],
        ["check", f"oracle://{login}/d"],
        ["cache", f"postgresql://{login}/d", "SELECT 1"],
        ["cache", f"oracle://{login}/d", "SELECT 1"],
        ["sql", f"http://{login}", "-e", "SHOW VIEWS;"],
        ["backup", f"http://{login}", tmp_path / "backup"],
        ["serve", "--set", f"ksql.schema.registry.url=ftp://{login}"],
        ["serve", "--set", f"application.server=http://{login}"],
        ["serve", "--set", f"listeners=http://{login}"],
        ["serve", "--set", f"listeners.https.ssl.keystore.password={PASSWORD}"],
        ["serve", "--set", f"ssl.key.pasword={PASSWORD}", "--set", "memory.limit=1"],
    ]:
        result = run_weir(*arguments, env=environment)
        assert result.returncode and PASSWORD not in result.stdout + result.stderr, result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{url}"], 'unknown command "postgresql:..."'),
        (["serve", "{url}"], 'there is no settings file "postgresql:..."'),
        (["serve", "sasl.password={password}"], 'there is no settings file "sasl.password=..."'),
        (["serve", "weir.properties", "{url}"], 'unexpected argument "postgresql:..."'),
        (["serve", "--set=sasl.password={password}"], 'unexpected argument "--set=..."'),
        (["check", "host=db password={password}"], 'there is no settings file "host=..."'),
        (["sql", "--password={password}"], 'unexpected argument "--password=..."'),
        (["credential", "ada", "--password={password}"], 'unexpected argument "--password=..."'),
        (["restore", "{url}"], 'there is no file "postgresql:..."'),
    ],
)
def test_a_misplaced_argument_is_named_without_its_password(arguments, message):
    url = f"postgresql://weir:{PASSWORD}@127.0.0.1/shop"
    printed = failure(*(each.format(url=url, password=PASSWORD) for each in arguments))
    assert message in printed and PASSWORD not in printed
