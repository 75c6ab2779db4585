"""Credentials, and a server that asks for them."""

import base64
import hashlib
import subprocess

import pytest
from certificates import self_signed
from weir_server import WeirServer, binary

GRANTS = {
    "limited": {"roles": "read", "views": "open,sales,CLICKS,COUNTS,later"},
    "reader": {"roles": "read"},
    "ingester": {"roles": "ingest"},
    "admin": {"roles": "admin"},
}
OBJECTS = """
    CREATE TABLE items (id int PRIMARY KEY, note text);
    INSERT INTO items VALUES (1, 'classified');
    CREATE MATERIALIZED VIEW open AS SELECT id FROM items;
    CREATE MATERIALIZED VIEW "Open" AS SELECT id, note FROM items;
    CREATE MATERIALIZED VIEW payroll AS SELECT id, note FROM items;
    CREATE SEMANTIC VIEW sales FROM items DIMENSIONS (id) METRICS (n AS count(*));
    CREATE SEMANTIC VIEW wages FROM items DIMENSIONS (note) METRICS (n AS count(*));
    CREATE STREAM clicks (id INT) WITH (kafka_topic='clicks', format='JSON', partitions=1);
    CREATE STREAM audits (id INT) WITH (kafka_topic='audits', format='JSON', partitions=1);"""


def token_of(name):
    return f"token-of-{name}"


def bearer(name):
    return {"Authorization": f"Bearer {token_of(name)}"} if name else {}


def basic(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def credential_settings():
    settings = {}
    for name, grant in GRANTS.items():
        digest = hashlib.sha256(token_of(name).encode()).hexdigest()
        given = {**grant, "token": f"sha256:{digest}"}
        settings |= {f"credential.{name}.{key}": value for key, value in given.items()}
    return settings


def tls_settings(directory):
    certificate, key = map(str, self_signed(directory))
    files = {"certificate": certificate, "key": key, "truststore": certificate}
    return {f"listeners.https.ssl.{name}.location": path for name, path in files.items()}


def sign_in(weir, name):
    weir.api.headers = weir.connect_api.headers = bearer(name)
    return weir


def run_weir(*arguments, **keywords):
    command = [binary(), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **keywords)


@pytest.fixture(scope="module")
def guarded():
    """It has the GRANTS and the OBJECTS."""
    with WeirServer({"data.dir": ":memory:", **credential_settings()}) as weir:
        sign_in(weir, "admin").sql(OBJECTS)
        assert all(weir.rows(view) for view in ("open", "Open", "payroll"))
        yield weir
