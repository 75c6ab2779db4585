"""TLS on the listeners, between nodes, and to the databases that views read."""

import os
import socket
import ssl
import subprocess
from http.client import HTTPException

import pytest
from access_tools import OBJECTS, credential_settings, run_weir, sign_in, tls_settings, token_of
from certificates import self_signed
from harness import Cache, Database, refusal
from kafka_server import unique
from ksql_tools import ask
from mysql_server import MariadbServer
from mysql_tools import ROLE, MysqlCache, MysqlDatabase
from postgres_server import PostgresServer
from test_cluster import WORD_COUNT
from test_cluster_shards import WORDS, count_words
from test_events import ACCEPT
from weir_cluster import WeirCluster
from weir_server import Client

HTTPS = "listeners.https.ssl."


def first_event(weir, path):
    connection = weir.api.connect()
    connection.request("GET", path, headers=ACCEPT | weir.api.headers)
    event = next(line for line in connection.getresponse() if line.startswith(b"data:"))
    connection.close()
    return event


@pytest.mark.concurrent
def test_listeners_speak_tls(make_weir, tmp_path):
    settings = tls_settings(tmp_path)
    weir = sign_in(make_weir(settings | credential_settings()), "admin")
    weir.sql(OBJECTS)
    assert weir.rows("open") == [{"id": 1}]
    assert first_event(weir, "/v1/views/open/1") == b'data: {"id":1}\n'
    assert weir.connect_api.get("/connectors").checked() == []
    rows = b'{"target": "clicks"}\n' + b'{"id": 1}\n' * 20_000
    assert weir.api.post("/inserts-stream", rows).body.count(b'"ok"') == 20_000
    with pytest.raises((OSError, HTTPException)):
        Client(weir.api.port).get("/healthcheck")

    old = ssl.create_default_context(cafile=settings[HTTPS + "truststore.location"])
    old.set_ciphers("ALL:@SECLEVEL=0")
    with pytest.warns(DeprecationWarning):
        old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with socket.create_connection(("127.0.0.1", weir.api.port)) as plain, pytest.raises(OSError):
        old.wrap_socket(plain, server_hostname="127.0.0.1")

    shell = ["sql", weir.api.url, "-e", "SHOW VIEWS;"]
    environment = os.environ | {"WEIR_TOKEN": token_of("reader")}
    trusting = ["--ca-file", settings[HTTPS + "truststore.location"]]
    assert "payroll" in run_weir(*shell, *trusting, env=environment).stdout
    assert "--ca-file" in run_weir(*shell, env=environment).stderr


def test_keys_and_certificates_are_checked_at_the_start(make_weir, tmp_path):
    settings = tls_settings(tmp_path)
    locked, both = tmp_path / "locked.key", tmp_path / "both.pem"
    encrypt = ["openssl", "pkcs8", "-topk8", "-passout", "pass:s3cret", "-out", locked]
    subprocess.run([*encrypt, "-in", tmp_path / "server.key"], check=True)
    for key, cause in [
        (self_signed(tmp_path, "other")[1], "do not match"),
        (tmp_path / "server.pem", "holds no PRIVATE KEY"),
        (locked, "ssl.key.password"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            make_weir(settings | {HTTPS + "key.location": str(key)})
    both.write_text(locked.read_text() + (tmp_path / "server.pem").read_text())
    store = {"keystore.location": both, "truststore.location": both, "key.password": "s3cret"}
    weir = make_weir({HTTPS + name: str(value) for name, value in store.items()})
    assert weir.api.url.startswith("https:") and "s3cret" not in weir.log()


@pytest.mark.thorough
def test_nodes_verify_each_other_and_pass_on_the_caller(kafka, tmp_path):
    settings = kafka.weir_settings() | tls_settings(tmp_path) | credential_settings()
    with WeirCluster(settings | {"num.standby.replicas": "0"}) as cluster:
        for _ in range(2):
            sign_in(cluster.add(), "admin")
        (spare,) = cluster.settle()["spare"]
        spare.sql(OBJECTS)
        assert spare.connect_api.get("/connectors").checked() == []
        assert sign_in(spare, "limited").rows("open") == [{"id": 1}]
        assert first_event(spare, "/v1/views/open/1") == b'data: {"id":1}\n'
        assert spare.lookup("payroll", 1).status == 403
        assert list(spare.views()) == ["open"]

        spare.stop()
        spare.settings[HTTPS + "truststore.location"] = str(self_signed(tmp_path, "other")[0])
        spare.start()
        sign_in(spare, "admin")
        cluster.settle()
        assert "certificate" in refusal(spare.rows, "open", timeout_ms=500)


@pytest.mark.thorough
def test_a_table_that_is_spread_keeps_to_its_readers(kafka, tmp_path):
    settings = kafka.weir_settings() | tls_settings(tmp_path) | credential_settings()
    with WeirCluster(settings) as cluster:
        nodes = [sign_in(cluster.add(), "admin") for _ in range(2)]
        cluster.settle()
        topic = unique("lines")
        hidden = f"""CREATE TABLE hidden WITH (kafka_topic = '{topic}-hidden') AS
            SELECT word, COUNT(*) AS n FROM words GROUP BY word;"""
        nodes[0].sql(WORD_COUNT.format(topic) + hidden)
        count_words(nodes[0], topic, WORDS)
        for node in nodes:
            sign_in(node, "limited")
            assert [row["WORD"] for row in node.rows("counts")] == WORDS
            assert len(node.rows("counts", local="true")) < len(WORDS)
            assert list(node.views()) == ["COUNTS"]
            for name, status in [("counts", 200), ("hidden", 403)]:
                lookups = [{"view": name, "key": [word]} for word in WORDS]
                answers = [node.lookup(name, word) for word in WORDS[:10]] + [
                    node.lookup(name),
                    node.api.post("/v1/lookup", {"lookups": lookups}),
                    ask(node, f"SELECT * FROM {name};"),
                ]
                assert {answer.status for answer in answers} == {status}
            assert first_event(node, "/v1/views/counts").startswith(b"data:")
            events = node.api.request("GET", "/v1/views/hidden", headers=ACCEPT)
            assert events.status == 403


@pytest.mark.thorough
def test_postgres_is_verified_in_full(make_weir, tmp_path):
    with PostgresServer() as server:
        certificate, key = self_signed(server.directory)
        stranger, _ = self_signed(tmp_path)
        server.settings |= {
            "ssl": "on",
            "ssl_cert_file": str(certificate),
            "ssl_key_file": str(key),
        }
        server.hba[1] = "hostssl all,replication all 127.0.0.1/32 scram-sha-256"
        server.restart()
        database = Database(server, "secure")
        database.execute("CREATE TABLE t AS SELECT generate_series(1, 3000) AS id")
        database.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
        cache = Cache(make_weir({"allowed.paths": f"{server.directory},{tmp_path}"}), database)
        by_name = database.url.replace("127.0.0.1", "localhost")
        for url, cause in [
            (f"{database.url}?sslmode=disable", "no encryption"),
            (f"{database.url}?sslmode=verify-full&sslrootcert={stranger}", "certificate verify"),
            (f"{by_name}?sslmode=verify-full&sslrootcert={certificate}", "does not match host"),
        ]:
            assert cause in refusal(cache.create_connector, {"connection.url": url})
        url = f"{database.url}?sslmode=verify-full&sslrootcert={certificate}"
        cache.create_connector({"connection.url": url})
        cache.create_view("ids", "SELECT id FROM t")
        cache.check()
        database.execute("INSERT INTO t SELECT generate_series(3001, 6000)")
        cache.check()
        senders = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)"
        assert set(database.admin(senders)) == {(True,)}
        cache.weir.stop()


@pytest.mark.thorough
def test_mariadb_is_verified_in_full(make_weir, tmp_path):
    certificate, key = self_signed(tmp_path)
    with MariadbServer({"ssl-cert": str(certificate), "ssl-key": str(key)}) as server:
        database = MysqlDatabase(server)
        database.execute("CREATE TABLE t (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_3000")
        database.execute(f"ALTER USER {ROLE} REQUIRE SSL")
        cache = MysqlCache(make_weir({"allowed.paths": str(tmp_path)}), database)
        verified = {"database.ssl.mode": "verify-full", "database.sslrootcert": certificate}
        for change in [
            {"database.sslrootcert": self_signed(tmp_path, "other")[0]},
            {"database.sslrootcert": None},
            {"connection.url": database.url.replace("127.0.0.1", "localhost")},
        ]:
            assert "TLS" in refusal(cache.create_connector, verified | change)
        cache.create_connector(verified)
        cache.create_view("ids", "SELECT id FROM t")
        cache.check()
        database.execute("INSERT INTO t SELECT seq FROM seq_3001_to_6000")
        cache.check()
        cache.weir.stop()
