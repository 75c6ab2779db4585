"""Reads that wait for a place in the log, and many lookups at one commit."""

import threading

import pytest
from test_reads import message_of

ACCOUNTS = """
    CREATE TABLE accounts (id int PRIMARY KEY, owner text, balance int);
    INSERT INTO accounts VALUES (1, 'a', 50), (2, NULL, 50)
"""


@pytest.fixture
def accounts(cache):
    cache.database.execute(ACCOUNTS)
    cache.create_view("accounts", "SELECT * FROM accounts")
    cache.create_view("owners", "SELECT owner, sum(balance) AS total FROM accounts GROUP BY 1")
    cache.check()
    return cache


def look_up(weir, *lookups, query=""):
    body = {"lookups": [{"view": view, "key": key} for view, *key in lookups]}
    return weir.api.post("/v1/lookup" + query, body)


def test_a_read_after_a_place_reflects_it(accounts):
    weir, database = accounts.weir, accounts.database
    database.execute("CREATE TABLE other (id int)")
    for balance in range(30):
        database.execute(f"SET synchronous_commit = {'on' if balance % 2 else 'off'}")
        database.execute(f"UPDATE accounts SET balance = {balance} WHERE id = 1")
        if balance % 3 == 0:
            database.execute("INSERT INTO other VALUES (1)")
        place = database.value("SELECT pg_current_wal_insert_lsn()::text")
        response = weir.lookup("accounts", 1, after=place.lower())
        assert response.json()["balance"] == balance
        reached = response.headers["Weir-Position"]
        assert weir.lookup("owners", "a", after=reached).json()["total"] == balance

    late = weir.lookup("accounts", 1, after="FF/0", timeout_ms=30)
    assert "did not catch up" in message_of(late, 503)
    assert weir.lookup("accounts", 1, after="FF/0", timeout_ms=0).status == 503
    assert weir.lookup("accounts", 1, after="0/1", timeout_ms=0).status == 200


def test_a_read_waits_for_a_place_that_is_still_to_come(accounts):
    place = accounts.database.value("SELECT (pg_current_wal_insert_lsn() + 20000000)::text")
    answers = []
    reader = threading.Thread(
        target=lambda: answers.append(accounts.weir.lookup("accounts", 1, after=place))
    )
    reader.start()
    reader.join(0.2)
    assert not answers
    accounts.database.execute("UPDATE accounts SET balance = 7")
    for _ in range(3):
        accounts.database.admin("SELECT txid_current(), pg_switch_wal()")
        accounts.database.execute("UPDATE accounts SET balance = 7")
    reader.join()
    assert answers[0].json()["balance"] == 7


@pytest.mark.concurrent
def test_lookups_come_from_one_commit(accounts):
    weir = accounts.weir
    done = threading.Event()

    def transfer():
        with accounts.database.connect() as connection:
            while not done.is_set():
                connection.execute("UPDATE accounts SET balance = balance + 2 * id - 3")

    writer = threading.Thread(target=transfer)
    writer.start()
    seen = set()
    try:
        while len(seen) < 50:
            asked = ("accounts", 1), ("owners", None), ("accounts", 3), ("ACCOUNTS", "2")
            first, unowned, missing, second = look_up(weir, *asked).checked()["rows"]
            assert (first["balance"] + unowned["total"], missing) == (100, None)
            assert second["balance"] == unowned["total"]
            seen.add(first["balance"])
    finally:
        done.set()
        writer.join()

    rows = look_up(weir, *[("accounts", 1)] * 10_000, query="?consistency=strong").json()["rows"]
    assert rows == accounts.database.answer("SELECT * FROM accounts WHERE id = 1") * 10_000
    assert look_up(weir).json() == {"rows": []}

    assert "at most 10000" in message_of(look_up(weir, *[("accounts", 1)] * 10_001), 400)
    assert "Did you mean" in message_of(look_up(weir, ("acounts", 1)), 404)
    assert "gives 2" in message_of(look_up(weir, ("accounts", 1, 2)), 400)
    assert "lookup 2" in message_of(look_up(weir, ("accounts", 1), ("accounts", "x")), 400)
    assert '"limit"' in message_of(look_up(weir, query="?limit=1"), 400)
    for body in (b"", b"[]", b"{", b'{"lookups":[7]}', b'{"lookups":[{"view":"accounts"}]}'):
        assert message_of(weir.api.post("/v1/lookup", body), 400)
