"""A small schema registry, written from the documentation of Confluent's API.

Its one rule of compatibility is that a record's new field needs a default.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


def failure(code, message):
    return int(str(code)[:3]), {"error_code": code, "message": message}


def fields_of(entry):
    schema = json.loads(entry["schema"])
    return schema.get("fields", []) if isinstance(schema, dict) else []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        self.server.requests.append(self.path)
        act = self.server.delete if self.command == "DELETE" else self.server.answer
        status, answer = self.server.obstacle(self.headers) or act(self.path, body)
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_DELETE = do_GET = do_POST = serve

    def log_message(self, *arguments):
        pass


class SchemaRegistry(ThreadingHTTPServer):
    """`obstacle` takes a request's headers, and may give the answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.subjects = {}
        self.requests = []
        self.obstacle = lambda headers: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, path, body):
        path = path.partition("?")[0]
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if not 0 < int(found[1]) <= len(self.schemas):
                return failure(40403, "Schema not found")
            return 200, self.schemas[int(found[1]) - 1]
        subject, rest = re.fullmatch(r"/subjects/([^/]*)(.*)", path).groups()
        entry = {"schema": body.get("schema"), "references": body.get("references") or []}
        if body.get("schemaType") not in (None, "AVRO"):
            entry["schemaType"] = body["schemaType"]
        if rest == "/versions":
            return self.register(unquote(subject), entry)
        for version, known in reversed(list(enumerate(self.subjects.get(unquote(subject), []), 1))):
            if rest in ("/versions/latest", f"/versions/{version}") or known == entry:
                place = {"id": self.schemas.index(known) + 1, "version": version}
                return 200, {"subject": unquote(subject), **place, **known}
        return failure(40401, "Subject not found")

    def delete(self, path, body):
        versions = self.subjects.pop(unquote(path.removeprefix("/subjects/")), None)
        if not versions:
            return failure(40401, "Subject not found")
        return 200, list(range(1, len(versions) + 1))

    def register(self, subject, entry):
        versions = self.subjects.setdefault(subject, [])
        if versions and entry not in versions:
            old = {field["name"] for field in fields_of(versions[-1])}
            if any(new["name"] not in old and "default" not in new for new in fields_of(entry)):
                return failure(409, "Schema being registered is incompatible with an earlier one")
        for known in (versions, self.schemas):
            if entry not in known:
                known.append(entry)
        return 200, {"id": self.schemas.index(entry) + 1}
