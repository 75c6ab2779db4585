"""Tokens and passwords, the checks on web pages, and what stays private."""

import os
import stat

import pytest
from access_tools import basic, bearer, credential_settings, run_weir, sign_in
from ksql_tools import server  # noqa: F401
from test_reads import message_of

PASSWORD = "côrrect: horse"
APP = "https://app.example.com"


def status(weir, headers, method="GET", path="/v1/views"):
    return weir.api.request(method, path, headers=headers).status


@pytest.mark.concurrent
def test_what_weir_credential_makes_signs_in(make_weir):
    made = run_weir("credential", "app", "--view", "open")
    token = made.stderr.split()[-1]
    lines = (
        made.stdout
        + run_weir(
            "credential", "ada", "--role", "admin", "--password", input=PASSWORD + "\r\n"
        ).stdout
    )
    assert token not in lines and "horse" not in lines
    weir = make_weir(dict(line.split("=", 1) for line in lines.split()))

    refused = weir.api.get("/v1/views")
    assert [each.split()[0] for each in refused.headers.get_all("WWW-Authenticate")] == [
        "Basic",
        "Bearer",
    ]
    for headers, expected in [
        ({"Authorization": f"bearer  {token}"}, 200),
        (basic("app", token), 200),
        (basic("ada", "wrong"), 401),
        (basic("ada", PASSWORD), 200),
        (basic("ada", token), 401),
        (basic("app", PASSWORD), 401),
        (basic("nobody", PASSWORD), 401),
        ({"Authorization": f"Bearer {lines.split()[0].split('=')[1]}"}, 401),
        *[({"Authorization": odd}, 401) for odd in ("Basic", "Basic !", "Basic YWRh", "Bearer ")],
    ]:
        assert status(weir, headers) == expected, headers

    def shell(*arguments, **secrets):
        statement = ["-e", "SHOW VIEWS;"]
        return run_weir("sql", weir.api.url, *statement, *arguments, env=os.environ | secrets)

    assert shell(WEIR_TOKEN=token).returncode == 0
    assert shell("--user", "ada", WEIR_PASSWORD=PASSWORD).returncode == 0
    assert "needs credentials" in shell().stderr
    assert "did not accept" in shell(WEIR_TOKEN="other").stderr

    guesses = [status(weir, basic("ada", f"guess {number}")) for number in range(30)]
    assert guesses[0] == 401 and guesses.count(429) > 10
    assert status(weir, basic("app", token)) == 200
    assert token not in weir.log() and "horse" not in weir.log()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["credential.a.roles=read", "credential.a.token=s3cret"], "not given as a hash"),
        (["credential.a.roles=read", "credential.a.password=s3cret"], "not given as a hash"),
        (["credential.a.roles=root"], 'unknown role "root"'),
        (["credential.a.roles=read", "credential.a.views="], "list of views is empty"),
        (["credential.a.roles=admin", "credential.a.views=v"], "cannot limit an admin"),
        (["credential.a.roles=read", "credential.a.view=v"], 'Did you mean "views"'),
        (["authentication.method=BASIC"], "no credential"),
        (["access.control.allow.origin=app.example.com"], "whole origins"),
        (["ksql.listeners=https://127.0.0.1:0"], "needs one certificate"),
    ],
)
def test_a_setting_that_would_not_protect_stops_the_start(settings, cause):
    usual = [
        "data.dir=:memory:",
        "listeners=http://127.0.0.1:0",
        "ksql.listeners=http://127.0.0.1:0",
    ]
    result = run_weir("serve", *(word for each in usual + settings for word in ("--set", each)))
    assert result.returncode == 1 and cause in result.stderr and "s3cret" not in result.stderr


def test_a_web_page_cannot_drive_a_local_weir(request):
    weir = request.getfixturevalue("server")
    own = f"127.0.0.1:{weir.api.port}"
    create = {"ksql": "CREATE TABLE planted (id int PRIMARY KEY);"}
    for headers in [
        {"Origin": APP, "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://{own}", "Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Host": "rebound.example.com", "Origin": "http://rebound.example.com"},
        {"Host": "127.0.0.1.example.com"},
        {"Host": "localhost.example.com"},
    ]:
        answer = weir.api.request("POST", "/ksql", create, headers)
        assert answer.status == 403 and "Access-Control-Allow-Origin" not in answer.headers, headers
        assert weir.connect_api.request("GET", "/connectors", headers=headers).status == 403
    assert "planted" not in weir.views()
    for headers in [{"Origin": f"http://{own}"}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}]:
        assert status(weir, headers) == 200, headers
    assert "NO AUTHENTICATION" not in weir.log()


def test_listed_origins_and_hosts_are_let_in(make_weir):
    lists = {"access.control.allow.origin": APP, "allowed.hosts": ".example.org"}
    weir = make_weir({"data.dir": ":memory:", **lists, **credential_settings()})
    asking = {"Origin": APP, "Access-Control-Request-Method": "POST"}
    preflight = weir.api.request("OPTIONS", "/v1/lookup", headers=asking)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (204, APP)
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    assert status(weir, asking | {"Access-Control-Request-Method": "DELETE"}, "OPTIONS") == 403
    assert status(weir, {"Origin": APP}) == 401

    answer = weir.api.request("GET", "/v1/views", headers={"Origin": APP, **bearer("reader")})
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, APP)
    assert answer.headers["Vary"] == "Origin"
    sign_in(weir, "admin")
    assert status(weir, {"Origin": APP + ".example.net"}) == 403
    assert status(weir, {"Host": "weir.example.org:8088"}) == 200
    refused = weir.api.request("GET", "/v1/views", headers={"Host": "badexample.org"})
    assert "allowed.hosts" in message_of(refused, 403)


def test_a_listener_beyond_loopback_warns(make_weir):
    settings = {"data.dir": ":memory:", "listeners": "http://0.0.0.0:0"}
    assert "NO AUTHENTICATION on http://0.0.0.0" in make_weir(settings).log()
    log = make_weir(settings | credential_settings()).log()
    assert "NO AUTHENTICATION" not in log and "unencrypted" in log


def test_the_data_directory_is_made_private(make_weir, tmp_path):
    tmp_path.chmod(0o755)
    for directory in (tmp_path, tmp_path / "new" / "data"):
        make_weir({"data.dir": str(directory)}).stop()
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        assert stat.S_IMODE((directory / "store").stat().st_mode) == 0o700
