"""Kills, failing disks, power cuts and broken connections, while everything is being written.

KILLS sets the number of kills, and FAULT_SEED the seed.
"""

import os
import random
import time

import pytest
from busy_scene import Scene
from disk_tools import MEGABYTE, Disk, Fault
from harness import Cache
from weir_server import wait_until

IS_SOAK = bool(os.environ.get("SOAK"))
SEED = int(os.environ.get("FAULT_SEED", 1))
KILLS = int(os.environ.get("KILLS", 1000 if IS_SOAK else 20))
ROUNDS = 60 if IS_SOAK else 5


@pytest.fixture
def disk(tmp_path, request):
    return Disk(tmp_path, can_lose_power=hasattr(request, "param"))


@pytest.fixture
def scene(embedded_only, make_weir, database, mysql, disk, tmp_path):
    settings = {"memory.limit": "64MB", "allowed.paths": str(tmp_path), **disk.settings}
    weir = make_weir(settings, environment=disk.environment)
    scene = Scene(weir, database, mysql, tmp_path, SEED)
    with scene.proxies[0], scene.proxies[1]:
        yield scene
        disk.mend()
        weir.stop()


def nap(scene, longest_seconds):
    time.sleep(scene.generator.random() * longest_seconds)


def start_perhaps_twice(scene, between=lambda: None):
    """One start in four is itself cut short."""
    if scene.generator.random() < 0.25:
        scene.weir.launch()
        nap(scene, 0.12)
        scene.weir.kill()
        between()
    scene.weir.start()


def kill(scene, _):
    nap(scene, 1.5 if scene.generator.random() < 0.05 else 0.2)
    scene.weir.kill()
    start_perhaps_twice(scene)


def cut_power(scene, disk):
    nap(scene, scene.generator.choice([0.3, 1.5]))  # The slot is told of progress once a second.
    scene.weir.kill()
    disk.lose_power(scene.generator)
    start_perhaps_twice(scene, lambda: disk.lose_power(scene.generator))


def fail_calls(scene, disk, fault=None):
    """Several in a row also strike the store as it opens again."""
    generator = scene.generator
    fault = generator.choice(list(Fault)) if fault is None else fault
    calls = 500 if fault == Fault.SHORT_WRITE else generator.choice([1, 1, 2, 20])
    disk.strike(
        fault, after=0 if fault == Fault.FAILED_READ else generator.randint(0, 40), calls=calls
    )
    if fault != Fault.FAILED_READ:  # All that is read may be in memory.
        disk.await_strike()
    nap(scene, 0.5)
    disk.mend()
    scene.await_views()


def fill_disk(scene, disk):
    """Either Weir sees it coming, or the last of the space goes at once."""
    disk.leave(scene.generator.choice([0, 20_000, 10 * MEGABYTE]))
    nap(scene, 1)
    assert scene.weir.lookup("money").status == 200
    disk.mend()
    scene.await_views()


def break_connections(scene, _):
    proxy = scene.generator.choice(scene.proxies)
    nap(scene, 0.5)
    if scene.generator.random() < 0.7:
        proxy.flowing.clear()
        nap(scene, 1)
    if scene.generator.random() < 0.7:
        proxy.drop_connections()
    proxy.flowing.set()


def endure(scene, disk, faults, check_every=50):
    for first in range(0, len(faults), check_every):
        with scene.busy():
            scene.await_progress()
            for fault in faults[first : first + check_every]:
                fault(scene, disk)
        scene.check()


@pytest.mark.parametrize("disk", ["mortal"], indirect=True)
def test_nothing_is_lost_to_one_fault_of_each_kind(scene, disk):
    def tear_write(*arguments):
        fail_calls(*arguments, Fault.TORN_WRITE)

    endure(scene, disk, [cut_power, tear_write, break_connections, kill])


@pytest.mark.thorough
@pytest.mark.randomised
def test_nothing_is_lost_to_kills(scene, disk):
    endure(scene, disk, [kill] * KILLS)


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("fault", [fail_calls, fill_disk, break_connections])
def test_nothing_is_lost_and_weir_mends_itself(scene, disk, fault):
    process = scene.weir.process
    endure(scene, disk, [fault] * (ROUNDS // 3 + 1), check_every=10)
    assert process.poll() is None


@pytest.mark.thorough
@pytest.mark.randomised
@pytest.mark.parametrize("disk", ["mortal"], indirect=True)
def test_nothing_is_lost_to_power_cuts(scene, disk):
    """A sync that has failed must not count as one, so some cuts follow that."""

    def cut_power_after_failure(*arguments):
        disk.strike(Fault.FAILED_SYNC, after=scene.generator.randint(0, 20))
        disk.await_strike()
        cut_power(*arguments)

    faults = [kill, cut_power, cut_power, cut_power, cut_power_after_failure]
    endure(scene, disk, scene.generator.choices(faults, k=2 * ROUNDS), check_every=20)
    assert disk.lost_bytes > 0


@pytest.mark.thorough
@pytest.mark.randomised
def test_connections_that_fall_silent_for_good_are_replaced(scene):
    with scene.busy():
        scene.await_progress()
        for proxy in scene.proxies:
            proxy.silence_connections()
        time.sleep(2)
        for view in "money", "stock":
            assert scene.weir.lookup(view).status == 200
            assert scene.weir.lookup(view, max_lag_ms=1000).status == 503
    scene.check()


@pytest.mark.thorough
@pytest.mark.parametrize("disk", ["mortal"], indirect=True)
def test_a_load_in_sorted_files_outlasts_power_cuts(embedded_only, make_weir, database, disk):
    weir = make_weir({"memory.limit": "64MB", **disk.settings}, environment=disk.environment)
    cache, generator = Cache(weir, database), random.Random(SEED)
    database.execute("""CREATE TABLE t (id int PRIMARY KEY, kind int, filler text);
        INSERT INTO t SELECT n, n % 100, repeat(md5(n::text), 8)
        FROM generate_series(1, 150000) n ORDER BY md5(n::text)""")
    cache.create_connector()
    cache.create_view("v", "SELECT kind, count(*), sum(id), max(filler) FROM t GROUP BY kind")
    incoming = weir.data_directory / "store/incoming"
    for cut in range(4):
        wait_until(lambda: incoming.exists() or weir.lookup("v", 1).status == 200, "a sorted file")
        time.sleep(generator.random() * 0.2 * cut)
        weir.kill()
        disk.lose_power(generator)
        database.execute(f"DELETE FROM t WHERE id % 1000 = {cut}")
        incoming.unlink(missing_ok=True)
        weir.start()
    cache.check()
