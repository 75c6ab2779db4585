"""Loads keep to their rate, show their progress, and leave live views serving."""

import time

import pytest
from capture_tools import failure
from weir_server import wait_until

ROWS, RATE = 1500, 1000


@pytest.fixture
def slow(bare_cache):
    bare_cache.database.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, a int, b text);
        INSERT INTO t SELECT n, n, 'x' FROM generate_series(1, {ROWS}) n; ANALYZE t""")
    bare_cache.create_connector({"snapshot.max.rows.per.second": RATE})
    return bare_cache


def table_progress(weir):
    return weir.sql("SHOW TABLES;")[0]["tables"][0]["progress"]


def test_a_load_keeps_to_its_rate_and_shows_how_far_it_is(slow):
    began = time.monotonic()
    slow.create_view("v", "SELECT id, a FROM t")
    shown = []
    while (answer := slow.weir.lookup("v", 1)).status == 503:
        shown += [answer.json()["progress"], table_progress(slow.weir)]
        time.sleep(0.02)
    # A limit is a least time, which no slow machine can break.
    assert time.monotonic() - began > 0.8 * ROWS / RATE
    for source in shown[::2], shown[1::2]:
        loading = [each for each in source if each and each["phase"] == "loading"]
        assert {each["rows_to_load"] for each in loading} == {ROWS}
        assert any(0 < each["rows_loaded"] < ROWS for each in loading)
    assert table_progress(slow.weir) is None
    slow.check()


@pytest.mark.thorough
@pytest.mark.concurrent
def test_valid_views_serve_all_through_a_reload_that_changes_the_columns(slow):
    weir = slow.weir
    for name, columns in {"v": "id, a", "star": "*", "doomed": "id, b"}.items():
        slow.create_view(name, f"SELECT {columns} FROM t")
    slow.check()
    slow.database.execute(
        "ALTER TABLE t DROP b, ADD c int DEFAULT 7, ALTER a TYPE bigint USING a * 2"
    )
    before = {"v": {"id": 5, "a": 5}, "star": {"id": 5, "a": 5, "b": "x"}}
    after = {"v": {"id": 5, "a": 10}, "star": {"id": 5, "a": 10, "c": 7}}
    phases, lags, rows = set(), [], before
    while rows != after:
        answers = {name: weir.lookup(name, 5) for name in before}
        assert {answer.status for answer in answers.values()} == {200}
        rows = {name: answer.json() for name, answer in answers.items()}
        assert all(rows[name] in (before[name], after[name]) for name in rows)
        lags.append(int(answers["v"].headers["Weir-Lag-Ms"]))
        status = weir.views()["v"]
        phases.add((status["state"], (status["progress"] or {}).get("phase")))
        slow.database.execute("UPDATE t SET id = id, a = a + 1 WHERE id = 6")
    assert ("live", "reloading") in phases
    assert max(lags) > 800 * ROWS / RATE
    slow.check("v", "star")
    assert 'column "b" does not exist' in failure(weir, "doomed")
    slow.database.execute("ALTER TABLE t ADD b text DEFAULT 'back'")
    wait_until(lambda: weir.lookup("doomed", 5).status == 200, "the view to heal")
    slow.check()
