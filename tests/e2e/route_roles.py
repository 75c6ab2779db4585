"""Who may call each route. It is written out here, and not taken from the tables that it checks."""

import re

from weir_server import ROOT

NODES = set()  # And no user.
ADMINS = {"admin"}
INGESTERS = ADMINS | {"ingester"}
UNLIMITED_READERS = ADMINS | {"reader"}
READERS = UNLIMITED_READERS | {"limited"}
USERS = READERS | INGESTERS
ANYONE = USERS | {None}

KSQL_ROUTES = [
    (ANYONE, "GET", "/ /ui/** /healthcheck /chc/live /chc/ready /v1/ready"),
    (USERS, "GET", "/info /v1/metadata /v1/metadata/id /is_valid_property/* /ws/query"),
    (USERS, "GET", "/v1/openapi.json /v1/connector-classes"),
    (USERS, "POST", "/ksql"),
    (READERS, "GET", "/v1/views /v1/views/*/** /v1/semantic /v1/semantic/*"),
    (READERS, "POST", "/v1/lookup /query /query-stream /close-query"),
    (UNLIMITED_READERS, "GET", "/v1/topics /v1/topics/* /v1/topics/*/records /metrics"),
    (UNLIMITED_READERS, "GET", "/v1/cluster /v1/cluster/locate/*/** /clusterStatus /v1/flow"),
    (INGESTERS, "POST", "/v1/topics/*/records /v1/ingest/* /inserts-stream"),
    (ADMINS, "GET", "/status /status/*/*/* /v1/backup"),
    (ADMINS, "PUT DELETE", "/v1/topics/*"),
    (ADMINS, "POST", "/ksql/terminate /heartbeat /lag"),
    (NODES, "POST", "/v1/cluster/internal/extracts/*"),
]
CONNECT_ROUTES = [
    (ANYONE, "GET", "/health"),
    (USERS, "GET", "/ /v1/openapi.json"),
    (UNLIMITED_READERS, "GET", "/connectors/*/status /connectors/*/tasks/*/status"),
    (ADMINS, "GET POST", "/connectors /connectors/*/tasks"),
    (ADMINS, "GET DELETE", "/connectors/*"),
    (ADMINS, "GET PUT PATCH", "/connectors/*/config"),
    (ADMINS, "GET PATCH DELETE", "/connectors/*/offsets"),
    (ADMINS, "GET", "/connectors/*/topics /connector-plugins /connector-plugins/*/config"),
    (ADMINS, "GET", "/admin/loggers /admin/loggers/*"),
    (ADMINS, "PUT", "/connectors/*/pause /connectors/*/resume /connectors/*/stop"),
    (ADMINS, "PUT", "/connectors/*/fence /connectors/*/topics/reset /admin/loggers/*"),
    (ADMINS, "PUT", "/connector-plugins/*/config/validate"),
    (ADMINS, "POST", "/connectors/*/restart /connectors/*/tasks/*/restart"),
]


def expected_callers(listener):
    """By method and pattern. The listener is "api" or "connect_api"."""
    return {
        (method, pattern): callers
        for callers, methods, patterns in (KSQL_ROUTES if listener == "api" else CONNECT_ROUTES)
        for method in methods.split()
        for pattern in patterns.split()
    }


def routes_in_source(listener):
    """The text of each entry of the listener's table, by method and pattern."""
    source = ROOT / "src/api" / ("routes.c" if listener == "api" else "connect/routes.c")
    entries = re.finditer(r'\{"([A-Z]+)",\s*"([^"]+)",(.*?)\},\n', source.read_text(), re.DOTALL)
    return {(entry[1], entry[2]): entry[3] for entry in entries}
