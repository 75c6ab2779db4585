"""A full disk, and a damaged store."""

import os
import random
import re
import shutil
from http.client import HTTPException

import pytest
from capture_tools import ITEMS, cache_items
from connect_client import Connector, file_source
from disk_tools import MEGABYTE, Disk, Fault
from harness import Cache
from operations_tools import Metrics, await_metric, await_problems
from stream_tools import read
from task_tools import append
from test_command_line import failure, run
from weir_server import WeirError, wait_until

RECORDS = {"records": [{"value": 1}]}


def await_reopenings(weir, count):
    def has_reopened():
        try:
            return Metrics(weir).get("weir_store_reopenings_total") >= count
        except (OSError, HTTPException):
            return False

    wait_until(has_reopened, "the store to be opened again", timeout=90)


def test_a_full_disk_stops_intake_but_not_reads(embedded_only, make_weir, database, tmp_path):
    disk = Disk(tmp_path)
    settings = {"allowed.paths": str(tmp_path), "disk.reserve": "16MB", **disk.settings}
    weir = make_weir(settings, environment=disk.environment)
    cache = Cache(weir, database)
    cache.create_connector()
    cache_items(cache)
    weir.sql("CREATE TABLE notes (n int PRIMARY KEY); INSERT INTO notes VALUES (1), (2);")
    weir.api.request("PUT", "/v1/topics/t", {}).checked()
    lines = tmp_path / "lines"
    lines.touch()
    Connector(weir.connect_api, "reader", file_source(lines, "t"))

    disk.leave(15 * MEGABYTE)
    await_problems(weir, "store full")
    assert Metrics(weir).state("weir_store_state") == "full"
    for path, body in [
        ("/v1/topics/t/records", RECORDS),
        ("/ksql", {"ksql": "INSERT INTO notes VALUES (3);"}),
    ]:
        refusal = weir.api.post(path, body)
        assert refusal.status == 503 and "the disk is full" in refusal.json()["message"]
    await_metric(weir, "weir_connector_state", "stalled", connector="reader")
    wait_until(lambda: weir.lookup("v", 1, max_lag_ms=500).status == 503, "the lag to grow")
    append(lines, "line\n")
    database.execute("UPDATE items SET amount = 0")
    assert weir.lookup("v", 1, consistency="strong", timeout_ms=200).status == 503
    assert weir.lookup("v", 1).json()["amount"] == 1
    weir.sql("DELETE FROM notes WHERE n = 1;")
    assert read(weir, "t") == []

    disk.leave(19 * MEGABYTE)
    await_problems(weir)
    cache.check()
    assert weir.rows("notes") == [{"n": 2}]
    assert [value for _, value, _ in wait_until(lambda: read(weir, "t"), "the line")] == ["line"]
    assert Metrics(weir).get("weir_store_reopenings_total") == 0

    disk.leave(0)
    assert weir.api.post("/v1/topics/t/records", RECORDS).status >= 500
    await_metric(weir, "weir_store_state", "failed")
    database.execute("UPDATE items SET amount = 7")
    assert weir.lookup("v", 1).json()["amount"] == 0
    disk.mend()
    await_reopenings(weir, 1)
    cache.check()

    weir.stop()
    disk.leave(0)
    assert "No space left on device" in failure(*weir.command()[1:], **disk.environment)


@pytest.mark.thorough
def test_a_node_on_kafka_outlives_a_failed_write(kafka, make_weir, database, tmp_path):
    disk = Disk(tmp_path)
    weir = make_weir(kafka.weir_settings() | disk.settings, environment=disk.environment)
    cache = Cache(weir, database)
    cache.create_connector()
    cache_items(cache)
    for count, fault in enumerate([Fault.TORN_WRITE, Fault.FAILED_WRITE], 1):
        disk.strike(fault)
        database.execute("UPDATE items SET amount = amount + 1")
        await_reopenings(weir, count)
        cache.check()


# Damage

VIEW = "SELECT id, md5(label) AS label, amount FROM items"


def flip_byte(path, generator):
    data = bytearray(path.read_bytes())
    data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
    path.write_bytes(data)


def cut_short(path, generator):
    size = path.stat().st_size
    os.truncate(path, max(size - generator.choice([1, 30, 300, size // 2, size]), 0))


def remove(path, _):
    path.unlink()


def stored_files(weir, pattern):
    found = (weir.data_directory / "store").glob(pattern)
    return sorted(path for path in found if path.stat().st_size)


def fill(make_weir, database):
    """Its store has sorted files, and a log of synced writes."""
    weir = make_weir()
    cache = Cache(weir, database)
    database.execute(ITEMS.replace("20", "3000"))
    cache.create_connector()
    cache.create_view("v", VIEW)
    cache.check()
    weir.sql("CREATE TABLE notes (n int PRIMARY KEY); INSERT INTO notes VALUES (1);")
    weir.restart()
    database.execute("UPDATE items SET amount = 0 WHERE id % 10 = 0")
    cache.check()
    weir.sql("INSERT INTO notes VALUES (2);")
    return cache


def is_served(cache):
    """Either every answer is right, or Weir exits and says why."""
    weir = cache.weir
    weir.log_path.write_text("")
    try:
        weir.start()
        cache.check()
        assert weir.rows("notes") == [{"n": 1}, {"n": 2}]
    except (RuntimeError, WeirError, OSError, HTTPException) as error:
        assert getattr(error, "status", 500) >= 500
        assert not weir.process or weir.process.wait(timeout=30) == 1
        assert "the store is damaged" in weir.log()
        return False
    finally:
        weir.kill()
    return True


@pytest.mark.thorough
def test_damage_is_found_when_it_is_read_and_remembered(embedded_only, make_weir, database):
    cache = fill(make_weir, database)
    weir = cache.weir
    weir.stop()
    assert "every checksum" in run("check", *weir.command()[2:]).stdout
    label = cache.database.value("SELECT md5(label) FROM items WHERE id = 1501").encode()
    # Compression leaves only parts of it as they are.
    parts = re.compile(b"|".join(label[start : start + 8] for start in range(len(label) - 7)))
    for path in stored_files(weir, "*.sst"):
        path.write_bytes(parts.sub(lambda found: found[0][::-1], path.read_bytes()))

    assert not is_served(cache)
    assert "serves views" in weir.log()
    assert not is_served(cache)
    assert "serves views" not in weir.log()
    checked = run("check", *weir.command()[2:])
    assert checked.returncode == 1 and "restore a backup" in checked.stdout


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("was_killed", [False, True])
def test_no_damage_gives_a_wrong_answer(embedded_only, make_weir, database, tmp_path, was_killed):
    generator = random.Random(1)
    cache = fill(make_weir, database)
    weir = cache.weir
    weir.kill() if was_killed else weir.stop()
    shutil.copytree(weir.data_directory, tmp_path / "sound")
    patterns = ["*.sst", "*.log", "MANIFEST-*", "CURRENT"]
    names = [[path.name for path in stored_files(weir, pattern)] for pattern in patterns]
    refusals = 0
    for _ in range(150 if os.environ.get("SOAK") else 15):
        name = generator.choice(generator.choice([some for some in names if some]))
        damage = generator.choice([flip_byte, flip_byte, cut_short, remove])
        print(damage.__name__, name)
        damage(weir.data_directory / "store" / name, generator)
        if not is_served(cache):
            refusals += 1
            assert not is_served(cache)
        shutil.rmtree(weir.data_directory)
        shutil.copytree(tmp_path / "sound", weir.data_directory)
    assert refusals
