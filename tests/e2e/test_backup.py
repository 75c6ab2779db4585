"""weir backup and weir restore."""

import shutil
import stat
import subprocess

import pytest
from busy_scene import Scene
from capture_tools import cache_items, loads
from stream_tools import read, run
from test_command_line import failure
from test_command_line import run as run_command
from weir_server import binary, wait_until


def back_up(weir, path):
    done = run_command("backup", weir.api.url, path)
    assert done.returncode == 0, done.stderr


def restore(weir, path):
    weir.stop()
    shutil.rmtree(weir.data_directory)
    done = run_command("restore", path, "--set", f"data.dir={weir.data_directory}")
    assert done.returncode == 0, done.stderr
    weir.start()


def await_confirmation(database):
    query = """SELECT bool_and(confirmed_flush_lsn >= %s) FROM pg_replication_slots
               WHERE database = current_database()"""
    position = database.value("SELECT pg_current_wal_lsn()")
    wait_until(lambda: database.value(query, [position]), "the slot to move on")


def test_a_backup_from_behind_the_slot_ends_equal_to_the_database(embedded_only, cache, tmp_path):
    weir, database = cache.weir, cache.database
    cache_items(cache)
    database.execute("CREATE TABLE others (id int PRIMARY KEY); INSERT INTO others VALUES (1)")
    cache.create_view("w", "SELECT id FROM others")
    run(
        weir,
        """CREATE TABLE notes (n int PRIMARY KEY); INSERT INTO notes VALUES (1);
        CREATE STREAM s (n INT) WITH (kafka_topic='s', value_format='JSON', partitions=1);
        CREATE TABLE tally AS SELECT n, count(*) AS c FROM s GROUP BY n;
        INSERT INTO s VALUES (5);""",
    )
    cache.check()
    path = tmp_path / "weir.backup"
    back_up(weir, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    weir.sql("INSERT INTO notes VALUES (2); INSERT INTO s VALUES (6); DROP MATERIALIZED VIEW w;")
    database.execute("DELETE FROM items WHERE id < 5; INSERT INTO others VALUES (2)")
    await_confirmation(database)
    restore(weir, path)
    cache.check()
    assert "reloading every table" in weir.log()
    assert weir.rows("notes") == [{"n": 1}]
    assert len(read(weir, "s")) == 1
    weir.sql("INSERT INTO s VALUES (5);")
    assert weir.rows("tally") == [{"N": 5, "C": 2}]
    database.execute("UPDATE items SET amount = 0; INSERT INTO others VALUES (3)")
    cache.check()

    weir.sql("DROP CONNECTOR shop CASCADE;")
    database.execute("DELETE FROM items WHERE id < 9")
    restore(weir, path)
    cache.check()


@pytest.mark.thorough
def test_a_backup_of_mysql_views_goes_on_from_the_log(embedded_only, mysql_cache, tmp_path):
    weir, database = mysql_cache.weir, mysql_cache.database
    database.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    mysql_cache.mirror("t")
    back_up(weir, tmp_path / "backup")
    database.execute("INSERT INTO t VALUES (2)")
    mysql_cache.check()
    restore(weir, tmp_path / "backup")
    mysql_cache.check()
    assert loads(weir) == 1


@pytest.mark.thorough
def test_what_is_no_whole_backup_is_never_served(embedded_only, weir, tmp_path):
    rows = ", ".join(f"({n}, md5('{n}'))" for n in range(9000))
    weir.sql(f"CREATE TABLE t (n int PRIMARY KEY, v text); INSERT INTO t VALUES {rows};")
    piped = subprocess.run([binary(), "backup", weir.api.url, "-"], capture_output=True, check=True)
    whole = piped.stdout
    expected = weir.rows("t")
    path = tmp_path / "backup"
    path.write_bytes(whole)
    place = ["--set", f"data.dir={weir.data_directory}"]
    assert "in use" in failure("restore", path, *place)
    on_kafka = ["--set", f"data.dir={tmp_path / 'data'}", "--set", "bootstrap.servers=127.0.0.1:0"]
    assert "with bootstrap.servers set" in failure("restore", path, *on_kafka)
    assert "No such file" in failure("backup", weir.api.url, tmp_path / "absent/backup")
    weir.stop()
    assert "already has a store" in failure("restore", path, *place)
    assert "could not reach" in failure("backup", weir.api.url, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == whole

    shutil.rmtree(weir.data_directory)
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in [b"", b"-- SQL", whole[:-1], flipped, whole[:middle]]:
        path.write_bytes(damaged)
        assert "not a whole backup" in failure("restore", path, *place)
    assert "part of a backup" in failure(*weir.command()[1:])
    subprocess.run([binary(), "restore", "-", *place], input=whole, check=True)
    weir.start()
    assert weir.rows("t") == expected


@pytest.mark.thorough
def test_backups_under_load_hold_one_moment(embedded_only, make_weir, database, mysql, tmp_path):
    weir = make_weir({"allowed.paths": str(tmp_path)})
    scene = Scene(weir, database, mysql, tmp_path, 1)
    with scene.proxies[0], scene.proxies[1]:
        acknowledged = []
        with scene.busy():
            for number in range(5):
                target = scene.answer_count + 40
                wait_until(lambda target=target: scene.answer_count > target, "more writes")
                acknowledged.append({kind: {*all_} for kind, all_ in scene.acknowledged.items()})
                back_up(weir, tmp_path / f"{number}.backup")
        for number, scene.acknowledged in enumerate(acknowledged):
            restore(weir, tmp_path / f"{number}.backup")
            scene.check_tables()
        weir.stop()


@pytest.mark.thorough
def test_a_weir_on_kafka_says_why_it_takes_no_backup(kafka, make_weir, tmp_path):
    weir = make_weir(kafka.weir_settings())
    assert "changelog" in failure("backup", weir.api.url, tmp_path / "backup")
    assert not list(tmp_path.iterdir())
