"""The HTTP sink, against a server that the test scripts."""

import base64
import json
import ssl
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from certificates import self_signed
from connect_client import AS_TEXT
from connect_records import await_consumed, keyed
from weir_server import ROOT, WeirError, wait_until

Request = namedtuple("Request", "method path body headers")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request = Request(self.command, self.path, body, self.headers)
        status, answer = self.server.answer(request)
        if status == 200:
            self.server.accepted.append(request)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.accepted = []
        server.answer = lambda request: (200, "")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def start(worker, url, **config):
    common = {"connector.class": "http", "topics": worker.topic, "http.api.url": url}
    return worker.create({**common, **AS_TEXT, **config})


def bodies(server):
    return [request.body for request in server.accepted]


def test_the_example_config_sends_batches_of_json(server, worker):
    example = json.loads((ROOT / "config/http-sink.json").read_text())["config"]
    worker.send(*(keyed(n, {"n": "int32"}, n=n) for n in range(150)), topic=example["topics"])
    await_consumed(worker.create({**example, "http.api.url": server.url + "/in"}), 150)
    assert [json.loads(body) for body in bodies(server)] == [
        [{"n": n} for n in numbers] for numbers in (range(100), range(100, 150))
    ]
    assert server.accepted[0].headers["Content-Type"] == "application/json"


def test_a_key_in_the_url_stays_one_part_of_it(server, worker):
    pairs = [("a/b?c#", "1"), ("a/b?c#", "2"), ("..", "3"), ("é", "4"), ("é", None)]
    worker.send(*({"key": key, "value": value} for key, value in pairs))
    config = {"request.method": "PUT", "behavior.on.null.values": "delete", "batch.max.size": "9"}
    config |= {"batch.separator": "\\n", "errors.tolerance": "all"}
    await_consumed(start(worker, server.url + "/items/${key}", **config), len(pairs))
    assert [request[:3] for request in server.accepted] == [
        ("PUT", "/items/a%2Fb%3Fc%23", "1\n2"),
        ("PUT", "/items/%C3%A9", "4"),
        ("DELETE", "/items/%C3%A9", ""),
    ]
    with pytest.raises(WeirError, match="only after the host"):
        start(worker, server.url + "${key}/")


def test_an_outage_is_retried_and_repeats_nothing_that_was_accepted(server, worker):
    server.answer = lambda request: (503 if request.body == "2" else 200, "")
    worker.send("1", "2", "3")
    sink = start(worker, server.url)
    assert "status 503" in sink.await_state("FAILED")["trace"]
    worker.weir.restart()
    sink.await_state("FAILED")
    server.answer = lambda request: (200, "")
    await_consumed(sink, 3)
    assert bodies(server) == ["1", "2", "3"]


def test_only_the_record_to_blame_is_rejected(server, worker):
    server.answer = lambda request: (422 if "bad" in request.body else 200, "")
    worker.send("1", "bad", "3", "4", "5")
    sink = start(worker, server.url, **{"batch.max.size": "3"})
    assert "status 422" in sink.await_state("FAILED")["trace"]
    tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}
    sink.call("PATCH", "/config", tolerant)
    await_consumed(sink, 5)
    assert ",".join(bodies(server)) == "1,3,4,5"
    assert worker.await_values(1, "dead") == ["bad"]


def test_a_refused_login_costs_no_record_and_shows_no_secret(server, worker):
    right = "Basic " + base64.b64encode(b"ann:s3cret").decode()
    server.answer = lambda request: (200 if request.headers["Authorization"] == right else 401, "")
    worker.send("1")
    login = {"auth.type": "BASIC", "connection.user": "ann", "connection.password": "wr0ng"}
    login |= {"errors.tolerance": "all", "headers": "X-Team: a | X-Key:wr0ng"}
    sink = start(worker, server.url + "/?token=wr0ng", **login)
    trace = sink.await_state("FAILED")["trace"]
    assert "status 401" in trace and "wr0ng" not in trace + worker.weir.log()
    sink.call("PATCH", "/config", {"connection.password": "s3cret"})
    await_consumed(sink, 1)
    assert [request.headers["X-Team"] for request in server.accepted] == ["a"]


def test_an_oauth_token_is_fetched_again_when_it_has_expired(server, worker):
    valid = ["first"]

    def answer(request):
        if request.path == "/token":
            return 200, json.dumps({"access_token": valid[0]})
        return (200 if request.headers["Authorization"] == f"Bearer {valid[0]}" else 401), ""

    server.answer = answer
    login = {"auth.type": "OAUTH2", "oauth2.token.url": server.url + "/token"}
    login |= {"oauth2.client.id": "weir", "oauth2.client.secret": "a&b"}
    start(worker, server.url, **login, **{"oauth2.client.auth.mode": "url"})
    worker.send("1", "2")
    wait_until(lambda: "2" in bodies(server), "two records")
    valid[0] = "second"
    worker.send("3")
    wait_until(lambda: "3" in bodies(server), "the third")
    form = "grant_type=client_credentials&client_id=weir&client_secret=a%26b"
    assert bodies(server) == [form, "1", "2", form, "3"]


def test_a_wrong_address_costs_no_record(server, worker):
    server.answer = lambda request: (404, "")
    worker.send("1")
    sink = start(worker, server.url, **{"errors.tolerance": "all"})
    assert "status 404" in sink.await_state("FAILED")["trace"]


@pytest.mark.thorough
def test_a_task_stops_while_the_server_hangs_and_loses_nothing(server, worker):
    has_arrived, may_answer = threading.Event(), threading.Event()
    server.answer = lambda request: has_arrived.set() or (may_answer.wait(30) and (503, ""))
    worker.send("1")
    sink = start(worker, server.url, **{"max.retries": "0"})
    assert has_arrived.wait(30)
    sink.stop()
    may_answer.set()
    server.answer = lambda request: (200, "")
    sink.call("PUT", "/resume")
    await_consumed(sink, 1)
    assert bodies(server) == ["1"] and "abandoned" not in worker.weir.log()


def test_a_certificate_is_checked(server, worker):
    certificate, key = self_signed(worker.directory)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    worker.send("1")
    sink = start(worker, server.url.replace("http:", "https:"))
    assert "certificate" in sink.await_state("FAILED")["trace"]
    sink.call("PATCH", "/config", {"https.ssl.truststore.location": str(certificate)})
    await_consumed(sink, 1)
    assert bodies(server) == ["1"]
