"""Windows and joins, with results worked out by hand. tests/peers has them beside Kafka Streams."""

import itertools
import json
import random
import struct

import pytest
from stream_tools import declare, read, run, settle, write
from weir_server import WeirServer, wait_until

PAIR = "CONCAT(IFNULL(a.v, '-'), IFNULL(b.v, '-')) AS v"
ALL = "k, ARRAY_JOIN(COLLECT_LIST(v), '') AS v"
numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    with WeirServer({"data.dir": ":memory:"}) as weir:
        yield weir


class Query:
    """Over two new sources, which it calls a and b. `kinds` are theirs and the result's."""

    def __init__(self, weir, kinds, query, **properties):
        self.weir = weir
        self.names = {name: f"{name}{next(numbers)}" for name in ("a", "b", "result")}
        a, b, result = self.names.values()
        kinds = [{"s": "STREAM", "t": "TABLE"}[kind] for kind in kinds]
        query = query.replace("FROM a", f"FROM {a} a").replace("JOIN b", f"JOIN {b} b")
        creation = f"CREATE {kinds[2]} {result} WITH (kafka_topic = '{result}') AS SELECT {query};"
        run(weir, declare(kinds[0], a) + declare(kinds[1], b))
        run(weir, creation, **properties)
        self.seen = 0

    def feed(self, text):
        """Takes records such as "a:key:value:time", and gives what follows from them."""
        parts = (word.split(":") for word in text.split())
        write(self.weir, [(self.names[t], k or None, v or None, int(at)) for t, k, v, at in parts])
        results = read(self.weir, self.names["result"])[self.seen :]
        self.seen += len(results)
        return " ".join(f"{spell(key)}:{value or ''}:{time}" for key, value, time in results)

    def rows(self):
        return [tuple(row.values()) for row in self.weir.rows(self.names["result"])]


def spell(key):
    """A key of one letter, with its window's start, and before that a session's end."""
    times = struct.unpack(f">{len(key) // 8}q", key[1:]) if key else ()
    return "@".join([(key or b"")[:1].decode(), *map(str, reversed(times))])


def count_keys(kafka, weir):
    """Kafka's changelog shows every key that the store holds."""
    topic = weir.settings["group.id"] + "-weir-changelog"
    entries = kafka.kcat("-C", "-e", "-t", topic, "-f", "%k<=>%S<end>").split(b"<end>")[:-1]
    sizes = dict(entry.split(b"<=>") for entry in entries)
    return sum(size != b"-1" for size in sizes.values())


def window(kind, **durations):
    clauses = [f"{name.replace('_', ' ')} {ms} MILLISECONDS" for name, ms in durations.items()]
    return f"{ALL} FROM a WINDOW {kind} ({', '.join(clauses).replace('gap ', '')}) GROUP BY k"


def test_tumbling_windows_take_late_rows_until_their_grace_ends(server):
    query = Query(server, "sst", window("TUMBLING", size=10, grace_period=5))
    assert query.feed("a:p:x:3 a:p:y:14 a:p:z:9") == "p@0:x:3 p@10:y:14 p@0:xz:9"
    assert query.feed("a:q:w:15 a:p:late:9 a::nokey:15") == "q@10:w:15"
    assert query.rows() == [("p", 0, 10, "xz"), ("p", 10, 20, "y"), ("q", 10, 20, "w")]


def test_a_row_is_in_every_hopping_window_that_covers_it(server):
    query = Query(server, "sst", window("HOPPING", size=10, advance_by=4))
    assert query.feed("a:p:x:1 a:p:y:9") == "p@0:x:1 p@0:xy:9 p@4:y:9 p@8:y:9"


def test_a_row_between_two_sessions_joins_them(server):
    query = Query(server, "sst", window("SESSION", gap=10))
    assert query.feed("a:p:x:100 a:p:z:120") == "p@100@100:x:100 p@120@120:z:120"
    assert query.feed("a:p:y:110") == "p@100@100::100 p@120@120::120 p@100@120:xzy:120"
    assert query.rows() == [("p", 100, 120, "xzy")]


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        (window("TUMBLING", size=10), "p@0:xy:4 q@0:z:5"),
        (window("SESSION", gap=10), "p@1@4:xy:4 q@5@5:z:5"),
    ],
)
def test_emit_final_gives_each_window_once(server, clause, expected):
    query = Query(server, "sst", f"{clause} EMIT FINAL")
    assert query.feed("a:p:x:1 a:p:y:4 a:q:z:5") == ""
    assert query.feed("a:r:w:30") == expected
    assert query.feed("a:p:late:2") == ""


def test_updates_within_a_batch_are_merged_in_the_order_of_the_last(server):
    query = Query(server, "sst", f"{ALL} FROM a GROUP BY k", properties={})
    assert query.feed("a:p:x:1 a:q:y:2 a:p:z:3") == "q:y:2 p:xz:3"


def test_having_deletes_only_what_it_has_let_through(server):
    query = Query(server, "sst", f"{ALL} FROM a GROUP BY k HAVING COUNT(*) = 2")
    assert query.feed("a:p:w:1 a:p:x:2 a:p:y:3 a:p:z:4") == "p:wx:2 p::3"


def test_a_tables_rows_move_between_groups(server):
    query = Query(server, "ttt", "v AS k, CAST(COUNT(*) AS STRING) AS v FROM a GROUP BY v")
    assert query.feed("a:1:p:1 a:2:p:2 a:1:q:3 a:2::4") == "p:1:1 p:2:2 p:1:3 q:1:3 p:0:4"


@pytest.mark.parametrize(
    ("join", "grace", "expected"),
    [
        ("INNER", "", "p:xy:15"),
        ("LEFT", "", "p:x-:10 p:xy:15 q:z-:16 s:u-:100"),
        ("LEFT", "GRACE PERIOD 0 SECONDS", "p:xy:15 q:z-:16"),
        ("RIGHT", "GRACE PERIOD 0 SECONDS", "p:xy:15 q:-w:30"),
        ("FULL", "GRACE PERIOD 0 SECONDS", "p:xy:15 q:z-:16 q:-w:30"),
    ],
)
def test_streams_pair_within_their_window(server, join, grace, expected):
    key = {"FULL": "ROWKEY", "RIGHT": "b.k"}.get(join, "a.k")
    within = f"WITHIN 10 MILLISECONDS {grace} ON a.k = b.k"
    query = Query(server, "sss", f"{key}, {PAIR} FROM a {join} JOIN b {within}")
    assert query.feed("a:p:x:10 b:p:y:15 a:q:z:16 b:q:w:30 a:s:u:100") == expected


def test_a_record_that_the_filter_refuses_still_moves_a_joins_time_on(server):
    join = "JOIN b WITHIN 5 MILLISECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k"
    query = Query(server, "sss", f"a.k, {PAIR} FROM a {join} WHERE a.v <> 'n' AND b.v IN ('y')")
    assert query.feed("a:p:x:10 a:p:n:11 b:p:y:12 b:p:n:13") == "p:xy:12"
    assert query.feed("a:q:n:100 b:p:y:14") == ""


@pytest.mark.parametrize("join", ["INNER", "LEFT"])
@pytest.mark.parametrize(
    "where",
    [
        "a.v = 'x' AND b.v IN ('x', 'y')",
        "a.v < b.v AND b.v IS NOT NULL AND (a.v = 'x' OR a.k = 'p')",
        "(a.v = 'x' AND b.v = 'y') OR (a.v = 'x' AND b.k = 'q')",
        "b.v IS NULL OR b.ROWTIME > 300",
    ],
)
def test_filtering_a_joins_sides_early_changes_no_result(server, join, where):
    """A first condition that could fail keeps the others from being tried early."""
    chance = random.Random(1)
    records = " ".join(
        ":".join([*map(chance.choice, ["ab", "pq", "xyz"]), str(2 * at + chance.randrange(40))])
        for at in range(300)
    )
    source = f"a {join} JOIN b WITHIN 9 MILLISECONDS GRACE PERIOD 5 MILLISECONDS ON a.k = b.k"
    early, late = (
        Query(server, "sss", f"a.k, {PAIR} FROM {source} WHERE {first} ({where})").feed(records)
        for first in ["", "LEN(a.k) = 1 AND"]
    )
    assert early
    assert early == late


def test_a_stream_sees_a_table_as_it_was_when_the_record_came(server):
    query = Query(server, "sts", f"a.k, {PAIR} FROM a LEFT JOIN b ON a.k = b.k")
    records = "a:p:x:1 b:p:1:2 a:p:y:3 b:p::4 a:p:z:5"
    assert query.feed(records) == "p:x-:1 p:y1:3 p:z-:5"


def test_two_tables_join_whichever_changes(server):
    query = Query(server, "ttt", f"ROWKEY, {PAIR} FROM a FULL JOIN b ON a.k = b.k")
    assert query.feed("a:p:x:1 b:p:y:2 a:p::3 b:p::4") == "p:x-:1 p:xy:2 p:-y:3 p::4"


def test_a_change_reaches_every_row_whose_foreign_key_names_it(server):
    query = Query(server, "ttt", f"a.k, {PAIR} FROM a JOIN b ON a.v = b.k")
    assert query.feed("b:f:1:1 a:p:f:2 a:p:g:3 b:g:2:4") == "p:f1:2 p::3 p:g2:4"
    keys = [f"k{number:03}" for number in range(300)]
    write(server, [(query.names["a"], key, "f", 5) for key in keys])
    write(server, [(query.names["b"], "f", "3", 6)])
    assert query.rows() == [*((key, "f3") for key in keys), ("p", "g2")]


def test_three_sources_join_in_turn(server):
    run(server, declare("TABLE", "third"))
    write(server, [("third", "p", "3", 1)])
    joins = "JOIN b WITHIN 1 SECOND ON a.k = b.k JOIN third c ON a.k = c.k"
    query = Query(server, "sss", f"a.k, a.v + b.v + c.v AS v FROM a {joins}")
    assert query.feed("a:p:1:2 b:p:2:3 a:q:1:4 b:q:2:5") == "p:123:3"


@pytest.mark.parametrize(
    ("kinds", "clause"),
    [
        ("sst", window("TUMBLING", size=10, retention=20, grace_period=0)),
        ("sst", window("SESSION", gap=10, retention=20, grace_period=0)),
        (
            "sss",
            f"a.k, {PAIR} FROM a LEFT JOIN b"
            " WITHIN 5 MILLISECONDS GRACE PERIOD 0 SECONDS ON a.k = b.k",
        ),
    ],
)
def test_what_has_expired_leaves_the_store(kafka, make_weir, kinds, clause):
    weir = make_weir(kafka.weir_settings())
    query = Query(weir, kinds, clause)
    before = count_keys(kafka, weir)
    write(weir, [(query.names["a"], f"k{number}", "x", 100) for number in range(200)])
    assert count_keys(kafka, weir) >= before + 400
    write(weir, [(query.names["a"], "last", "x", 1000)])
    assert count_keys(kafka, weir) <= before + 6


def test_a_join_keeps_no_record_that_its_filter_refuses(kafka, make_weir):
    weir = make_weir(kafka.weir_settings())
    join = "JOIN b WITHIN 1 HOUR ON a.k = b.k"
    query = Query(weir, "sss", f"a.k, {PAIR} FROM a {join} WHERE a.v = 'x' AND b.v = 'y'")
    before = count_keys(kafka, weir)
    write(weir, [(query.names[side], f"k{n}", "n", 100) for n in range(200) for side in "ab"])
    assert count_keys(kafka, weir) <= before + 6
    assert query.feed("a:p:x:101 b:p:y:102") == "p:xy:102"


def test_an_unreadable_record_is_skipped_counted_and_logged(server):
    run(
        server,
        """CREATE STREAM readings (n INT)
            WITH (kafka_topic = 'readings', value_format = 'JSON', partitions = 1);
        CREATE STREAM tenths WITH (kafka_topic = 'tenths') AS SELECT 10 / n AS t FROM readings;""",
    )
    values = ['{"n": 5}', '{"n": ', '{"n": 0}', '{"n": 2}']
    write(server, [("readings", None, value, 1) for value in values])
    assert [json.loads(value)["T"] for _, value, _ in read(server, "tenths")] == [2, None, 5]
    lines = [json.loads(value) for _, value, _ in read(server, "default_ksql_processing_log")]
    unread, failed = (line["message"] for line in lines if "TENTHS" in line["logger"])
    details = unread["deserializationError"]
    assert (details["topic"], details["offset"], details["recordB64"]) == ("readings", 1, None)
    assert failed["recordProcessingError"]["offset"] == 2


def test_streams_read_captured_tables_and_views(cache):
    weir = cache.weir
    cache.database.execute("""
        CREATE TABLE drivers (id int PRIMARY KEY, city text);
        INSERT INTO drivers VALUES (1, 'Oslo'), (2, 'Lima'), (3, 'Oslo')""")
    weir.sql("CREATE MATERIALIZED VIEW cities AS SELECT city, count(*) n FROM drivers GROUP BY 1")
    weir.rows("cities")
    run(
        weir,
        declare("STREAM", "rides")
        + """CREATE STREAM placed WITH (kafka_topic = 'placed', key_format = 'KAFKA') AS
            SELECT city, CAST(n AS STRING) AS v FROM rides r
            JOIN drivers d ON CAST(r.v AS INT) = d.id JOIN cities c ON d.city = c.city
            PARTITION BY c.city;
        CREATE TABLE busy AS SELECT * FROM cities WHERE n > 1;""".replace(
            "SELECT city", "SELECT c.city"
        ),
    )
    write(weir, [("rides", "r", "1", 1), ("rides", "r", "9", 2)])
    wait_until(lambda: read(weir, "placed"), "the table's load")
    assert weir.rows("busy") == [{"CITY": "Oslo", "N": 2}]

    cache.database.execute("UPDATE drivers SET city = 'Lima'")
    weir.rows("cities")
    weir.restart(kill=True)
    weir.rows("cities")
    write(weir, [("rides", "r", "1", 3)])
    settle(weir, "rides")
    assert read(weir, "placed") == [(b"Oslo", "2", 1), (b"Lima", "3", 3)]
    assert weir.rows("busy") == [{"CITY": "Lima", "N": 3}]
