"""Server-Sent Events of a view's row, and of the rows that pass a filter."""

import random
from collections import namedtuple
from http.client import HTTPConnection

import pytest
from harness import exact
from test_reads import message_of
from weir_server import parse_json

Event = namedtuple("Event", "type id data")
ACCEPT = {"Accept": "text/event-stream"}
ITEMS = """
    CREATE TABLE items (id int PRIMARY KEY, shelf int, price numeric, note json);
    INSERT INTO items SELECT n, n % 3, n, E'{\\n"a": 1}' FROM generate_series(1, 9) n
"""


class Subscriber:
    """Does what a browser's EventSource does, and keeps the rows that the events describe."""

    def __init__(self, weir, path, key="id"):
        self.weir = weir
        self.key = key
        self.path = "/v1/views/" + path
        self.last_id = None
        self.rows = {}
        self.connection = None
        self.connect()

    def connect(self):
        self.close()
        self.connection = HTTPConnection("127.0.0.1", self.weir.api.port, timeout=30)
        resumed = {"Last-Event-ID": self.last_id} if self.last_id else {}
        self.connection.request("GET", self.path, headers=ACCEPT | resumed)
        self.response = self.connection.getresponse()
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == "text/event-stream"

    def close(self):
        if self.connection:
            self.connection.close()

    def next(self):
        fields = {}
        while (line := self.response.readline().decode()) != "\n" or "data" not in fields:
            assert line, "the stream has ended"
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
        self.last_id = fields["id"]
        event = Event(fields.get("event", "message"), fields["id"], parse_json(fields["data"]))
        if event.type == "reset":
            self.rows.clear()
        elif event.type == "delete":
            del self.rows[event.data[self.key]]
        elif event.type == "message" and event.data:
            self.rows[event.data[self.key]] = event.data
        return event

    def follow(self, expected):
        """Reads until it has those rows, and returns the events."""
        events = []
        while sorted(map(exact, self.rows.values())) != sorted(map(exact, expected)):
            events.append(self.next())
        return events


@pytest.fixture
def items(cache):
    cache.database.execute(ITEMS)
    cache.create_view("items", "SELECT * FROM items")
    cache.check()
    return cache


@pytest.fixture
def subscribe(items, request):
    def make(path):
        subscriber = Subscriber(items.weir, path)
        request.addfinalizer(subscriber.close)
        return subscriber

    return make


def test_a_key_gives_its_row_and_then_each_change(items, subscribe):
    database = items.database
    one, absent = subscribe("items/1"), subscribe("items/10")
    assert [one.next().data] == database.answer("SELECT * FROM items WHERE id = 1")
    assert absent.next().data is None

    database.execute("UPDATE items SET price = 0 WHERE id = 2")
    database.execute("UPDATE items SET price = 5 WHERE id = 1; UPDATE items SET price = price + 1")
    assert one.next().data["price"] == 6
    database.execute("UPDATE items SET id = 10 WHERE id = 1")
    assert (one.next().data, absent.next().data["price"]) == (None, 6)

    # A client that missed nothing hears nothing again, and one that did gets the row.
    database.execute("INSERT INTO items VALUES (1, 0, 8)")
    items.weir.restart()
    items.check()
    one.connect()
    absent.connect()
    database.execute("DELETE FROM items WHERE id = 10")
    assert (one.next().data["price"], absent.next().data) == (8, None)


def test_a_filter_resumes_with_only_what_was_missed(items, subscribe):
    database = items.database
    query = "SELECT * FROM items WHERE shelf = 1"
    shelf = subscribe("items?shelf=eq.1")
    assert len(shelf.follow(database.answer(query))) == 3

    shelf.close()
    database.execute("UPDATE items SET shelf = 3 - shelf WHERE id IN (1, 2)")
    items.check()
    shelf.connect()
    events = shelf.follow(database.answer(query))
    assert [(event.type, event.data["id"]) for event in events] == [("delete", 1), ("message", 2)]

    items.weir.stop()
    database.execute("DELETE FROM items WHERE id = 4")
    items.weir.start()
    items.check()
    shelf.connect()
    assert [event.type for event in shelf.follow(database.answer(query))][0] == "reset"


@pytest.mark.concurrent
def test_a_stream_tells_of_a_failure_a_replacement_and_a_drop(items, subscribe):
    weir, database = items.weir, items.database
    items.create_view("inverse", "SELECT id, 1 / price AS value FROM items")
    items.create_view("keyless", "SELECT shelf FROM items")
    stream = subscribe("inverse?id=lt.3&consistency=strong")
    stream.follow(database.answer("SELECT id, 1 / price AS value FROM items WHERE id < 3"))

    database.execute("UPDATE items SET price = 0 WHERE id = 5")
    failure = stream.next()
    assert failure.type == "failed" and "division by zero" in failure.data["message"]
    database.execute("DELETE FROM items WHERE id IN (1, 5)")
    assert stream.next().type == "live"
    stream.follow(database.answer("SELECT id, 1 / price AS value FROM items WHERE id < 3"))

    weir.sql("CREATE OR REPLACE MATERIALIZED VIEW inverse AS SELECT shelf, id FROM items")
    stream.follow(database.answer("SELECT shelf, id FROM items WHERE id < 3"))
    items.drop_view("inverse")
    assert stream.next().type == "end"

    for target, cause in [
        ("keyless?consistency=strong", "has no key"),
        ("items?limit=1", 'takes no "limit"'),
        ("items?shelve=eq.1", 'Did you mean "shelf"'),
        ("items/x", "invalid key"),
    ]:
        assert cause in message_of(
            weir.api.request("GET", "/v1/views/" + target, None, ACCEPT), 400
        )


@pytest.mark.thorough
def test_subscribers_end_up_with_the_databases_rows(items, subscribe):
    database = items.database
    chance = random.Random(1)
    filters = {"": "true", "id=gt.150": "id > 150", "shelf=in.(0,2)": "shelf IN (0, 2)"}
    subscribers = {condition: subscribe(f"items?{text}") for text, condition in filters.items()}
    for round_number in range(60):
        for _ in range(chance.randint(1, 5)):
            first = chance.randrange(300)
            last = first + chance.choice([0, 3, 100, 3000])
            database.execute(
                f"DELETE FROM items WHERE id BETWEEN {first} AND {last}"
                if chance.random() < 0.4
                else f"INSERT INTO items SELECT n, {chance.randrange(3)}, {round_number} "
                f"FROM generate_series({first}, {last}) n ON CONFLICT (id) "
                "DO UPDATE SET shelf = excluded.shelf, price = excluded.price"
            )
        for condition, subscriber in subscribers.items():
            if chance.random() < 0.3:
                subscriber.connect()
            if chance.random() < 0.7 or round_number == 59:
                expected = database.answer(f"SELECT * FROM items WHERE {condition}")
                while len(subscriber.rows) != len(expected):
                    subscriber.next()
                while subscriber.rows != {row["id"]: row for row in expected}:
                    subscriber.next()


@pytest.mark.thorough
def test_a_subscriber_that_does_not_read_holds_up_nothing(items, subscribe):
    slow = subscribe("items")
    items.database.execute("""
        INSERT INTO items SELECT n, 0, 0, to_json(repeat('x', 2000))
        FROM generate_series(10, 5000) n""")
    for _ in range(5):
        items.database.execute("UPDATE items SET price = price + 1")
        assert items.weir.lookup("items", 5000, consistency="strong").status == 200
    count = 1
    while slow.next().data["id"] != 5000 or slow.rows[5000]["price"] != 5:
        count += 1
    assert count < 4 * 5000
