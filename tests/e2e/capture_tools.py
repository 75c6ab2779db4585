"""What the tests of the PostgreSQL connector share."""

import contextlib
import re
import socket
import threading

from harness import PASSWORD, refusal
from weir_server import wait_until

ITEMS = """
    CREATE TABLE items (id int PRIMARY KEY, label text, amount int);
    INSERT INTO items SELECT n, 'item ' || n, n FROM generate_series(1, 20) n;
"""


def cache_items(cache):
    cache.database.execute(ITEMS)
    cache.create_view("v", "SELECT id, label, amount FROM items")
    cache.check()


def loads(weir):
    """How many times a table has been read whole."""
    return len(re.findall(r"read \d+ rows of table", weir.log()))


def remedy(message):
    """The SQL with which a hint or a warning ends."""
    return re.split("[Rr]un: ", message)[1]


def failure(weir, view):
    """The cause that a strong read of a failed view gives."""
    assert weir.lookup(view, consistency="strong").status == 409
    return refusal(weir.rows, view)


def task(weir, connector="SHOP"):
    return weir.connect_api.get(f"/connectors/{connector}/status").checked()["tasks"][0]


def trouble(weir):
    return wait_until(lambda: task(weir).get("trace"), "the connector to report trouble")


def slots(database):
    query = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    return sorted(name for (name,) in database.query(query + " AND NOT temporary"))


def publications(database):
    return sorted(name for (name,) in database.query("SELECT pubname FROM pg_publication"))


def published(database):
    return sorted(
        name for (name,) in database.query("SELECT prrelid::regclass FROM pg_publication_rel")
    )


def await_idle_slots(database):
    query = "SELECT count(*) FROM pg_replication_slots WHERE active AND database = %s"
    wait_until(lambda: database.value(query, [database.name]) == 0, "the slots to be idle")


def make_role(database, purpose, attributes="REPLICATION"):
    """A role that owns nothing. Returns its name and a URL for it."""
    role = f"{purpose}_{database.name}"
    database.admin(f"CREATE ROLE {role} LOGIN {attributes} PASSWORD '{PASSWORD}'")
    return role, database.server.url(database.name, role, PASSWORD)


class Proxy:
    """Carries connections to the test's database, and can hold up what the server sends."""

    def __init__(self, database):
        self.target = ("127.0.0.1", database.server.port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        port = self.listener.getsockname()[1]
        self.url = database.url.replace(f":{database.server.port}/", f":{port}/")
        self.flowing = threading.Event()
        self.flowing.set()
        self.trigger = None
        self.held = threading.Event()
        self.released = threading.Event()
        self.cut_after = None
        self.cuts = 0
        self.sockets = set()
        self.silenced = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.flowing.set()
        self.released.set()
        self._close(self.listener, *self.sockets)

    def hold(self, text):
        """Holds up the next connection to carry these bytes, either way, until `released`."""
        self.held.clear()
        self.released.clear()
        self.trigger = text

    def await_held(self):
        assert self.held.wait(30)

    def drop_connections(self):
        self._close(*self.sockets)

    def silence_connections(self):
        """Weir hears nothing more on those that it has, not even that the server has left."""
        self.silenced |= self.sockets

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(self.target)
                self.sockets |= {client, server}
                for each in client, server:
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for pair in (client, server, True), (server, client, False):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink, from_client):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if source in self.silenced:
                    break
                if self.trigger and self.trigger in data:
                    self.trigger = None
                    self.held.set()
                    self.released.wait()
                if not from_client and self.cut_after and self.cut_after in data:
                    self.cut_after = None
                    self.cuts += 1
                    break
                sink.sendall(data)
        if source not in self.silenced:
            self._close(source, sink)
        elif not from_client:
            self._close(source)

    def _close(self, *sockets):
        for each in sockets:
            self.sockets.discard(each)
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
