"""/v1/openapi.json, and Schemathesis's requests from it."""

import os
import re
import subprocess

import pytest
from access_tools import OBJECTS, bearer, credential_settings, guarded, sign_in  # noqa: F401
from connect_client import Connector, file_source
from route_roles import ANYONE, expected_callers, routes_in_source
from weir_server import ROOT

SCHEMATHESIS = ROOT / "build/schemathesis/bin/schemathesis"
# So that half of the requests get past a name that does not exist.
KNOWN_NAMES = """
[dictionaries]
views.values = ["open", "payroll", "items", "sales"]
keys.values = ["1", "2"]
topics.values = ["clicks", "spare"]
connectors.values = ["lines"]
plugins.values = ["FileStreamSinkConnector"]
metrics.values = ["n"]
dimensions.values = ["id"]
statements.values = ["SHOW VIEWS;", "SELECT * FROM open;", "SELECT n FROM sales;"]

[parameters]
"path.view" = { dictionary = "views", probability = 0.7 }
"path.key" = { dictionary = "keys", probability = 0.5 }
"path.topic" = { dictionary = "topics", probability = 0.7 }
"path.connector" = { dictionary = "connectors", probability = 0.7 }
"path.plugin" = { dictionary = "plugins", probability = 0.7 }
"query.metrics" = { dictionary = "metrics", probability = 0.7 }
"query.by" = { dictionary = "dimensions", probability = 0.7 }
"body.ksql" = { dictionary = "statements", probability = 0.5 }
"body.sql" = { dictionary = "statements", probability = 0.5 }
"""


@pytest.mark.parametrize("listener", ["api", "connect_api"])
def test_the_document_describes_every_route(request, listener):
    client = getattr(request.getfixturevalue("guarded"), listener)
    answer = client.get("/v1/openapi.json")
    document = answer.checked()
    described = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            described[method.upper(), re.sub(r"\{\w+\}", "*", path)] = operation
            assert None not in operation["parameters"], f"parts.c lacks a parameter of {path}"
            in_path = [each["name"] for each in operation["parameters"] if each["in"] == "path"]
            assert in_path == re.findall(r"\{(\w*)\}", path)
    for (method, pattern), entry in routes_in_source(listener).items():
        callers = expected_callers(listener)[method, pattern]
        if ".summary" in entry and callers:
            operation = described[method, pattern.replace("**", "*")]
            assert (operation.get("security") == []) == (callers == ANYONE)
    named = set(re.findall(r"#/components/schemas/(\w+)", answer.body.decode()))
    assert named == document["components"]["schemas"].keys()


@pytest.mark.thorough
@pytest.mark.parametrize("listener", ["api", "connect_api"])
def test_schemathesis_finds_no_server_error(make_weir, embedded_only, tmp_path, listener):
    weir = sign_in(make_weir({"allowed.paths": str(tmp_path), **credential_settings()}), "admin")
    weir.sql(OBJECTS)
    assert all(weir.rows(view) for view in ("open", "Open", "payroll"))
    (tmp_path / "lines").write_text("one\n")
    Connector(weir.connect_api, "lines", file_source(tmp_path / "lines", "lines"))
    (tmp_path / "schemathesis.toml").write_text(KNOWN_NAMES)
    options = {
        "header": f"Authorization: {bearer('admin')['Authorization']}",
        "checks": "no_server_error,response_schema_conformance",
        "max-examples": os.environ.get("EXAMPLES", "100"),
        "max-redirects": "1",
        "seed": "1",
    }
    url = f"{getattr(weir, listener).url}/v1/openapi.json"
    command = [SCHEMATHESIS, "run", url, *(f"--{name}={value}" for name, value in options.items())]
    hooks = {"SCHEMATHESIS_HOOKS": str(ROOT / "tests/e2e/schemathesis_checks.py")}
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True, timeout=1800
    )
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert weir.api.get("/healthcheck").json()["isHealthy"]
