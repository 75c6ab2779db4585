"""weir serve and weir sql."""

import os
import re
import socket
import subprocess

import pytest
from harness import PASSWORD, assert_view_equals
from postgres_server import free_port
from weir_server import ROOT, binary

SCRIPT = """-- The shop.
CREATE SOURCE CONNECTOR shop WITH ('connector.class'='postgres', 'connection.url'='{url}'{more});
CREATE MATERIALIZED VIEW total AS {query};
"""
TABLE = "CREATE TABLE orders (id int PRIMARY KEY, amount int); INSERT INTO orders VALUES (1, 5)"


def run(*arguments, stdin="", **environment):
    return subprocess.run(
        [binary(), *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=60,
        env={**os.environ, **environment},
    )


def failure(*arguments, **environment):
    result = run(*arguments, **environment)
    assert result.returncode in (1, 2) and "Sanitizer" not in result.stderr, result.stderr
    return result.stderr


def test_init_leaves_what_exists_and_replaces_what_changed(make_weir, database, tmp_path):
    database.execute(TABLE)
    script = tmp_path / "init.sql"
    query = "SELECT sum(amount) FROM orders"
    script.write_text(SCRIPT.format(url=database.url, more="", query=query))
    weir = make_weir(init=script)
    assert_view_equals(weir, database, "total", query)

    relaid = SCRIPT.format(url=database.url, more="", query="select  SUM(amount)\nfrom orders")
    script.write_bytes(b"\xef\xbb\xbf" + relaid.replace("\n", "\r\n").encode())
    weir.restart()
    assert weir.lookup("total").json()["rows"] == [{"sum": 5}]
    assert "replaced" not in weir.log()

    query = "SELECT count(*) FROM orders"
    more = f", 'slot.name' = '{database.name}'"
    script.write_text(SCRIPT.format(url=database.url, more=more, query=query))
    weir.restart()
    database.execute("INSERT INTO orders VALUES (2, 6)")
    assert_view_equals(weir, database, "total", query)
    assert weir.connect_api.get("/connectors/SHOP/config").json()["slot.name"] == database.name
    assert "is no longer used" in weir.log()

    script.write_text(SCRIPT.format(url=database.url, more="", query="SELECT amont FROM orders"))
    with pytest.raises(RuntimeError, match=r'line 3, column 42: in file ".*init.sql": .*amont'):
        weir.restart()
    weir.init = None
    weir.start()
    assert_view_equals(weir, database, "total", query)


def test_sql_runs_statements_and_prints_tables(weir, database, tmp_path):
    database.execute(TABLE)
    script = tmp_path / "shop.sql"
    script.write_text(SCRIPT.format(url=database.url, more="", query="SELECT * FROM orders"))
    created = run("sql", weir.api.url, "-f", script)
    assert created.stdout == "Created connector SHOP\nView created\n"
    assert "max_slot_wal_keep_size" in created.stderr and PASSWORD not in created.stderr
    weir.rows("total")

    lines = run("sql", weir.api.url, "-e", "SHOW VIEWS").stdout.splitlines()
    assert lines[0].split()[:4] == ["View", "State", "Key", "Rows"]
    assert lines[2].split()[:4] == ["total", "live", "id", "1"]
    assert "amount  integer" in run("sql", weir.api.url + "/", stdin="DESCRIBE total;").stdout

    failed = run("sql", weir.api.url, "-e", "SHOW TABLES;\nDESCRIBE ordrs;")
    assert failed.returncode == 1 and "orders" in failed.stdout
    assert "line 2, column 10" in failed.stderr and "HINT" in failed.stderr
    assert "could not reach" in failure(
        "sql", f"http://127.0.0.1:{free_port()}", "-e", "SHOW VIEWS"
    )


def test_a_data_directory_takes_one_weir_and_no_newer_format(weir):
    ports = ["--set", "listeners=http://127.0.0.1:0", "--set", "ksql.listeners=http://127.0.0.1:0"]
    second = ["serve", "--set", f"data.dir={weir.data_directory}", *ports]
    assert "is in use" in failure(*second)
    assert "could not listen" in failure(*weir.command()[1:], "--set", "data.dir=:memory:")
    assert weir.api.get("/healthcheck").status == 200

    weir.stop()
    (weir.data_directory / "format").write_text("2\n")
    assert "has format 2" in failure(*second)


def test_memory_keeps_nothing(make_weir, database, embedded_only):
    weir = make_weir({"data.dir": ":memory:"})
    database.execute(TABLE)
    weir.sql(SCRIPT.format(url=database.url, more="", query="SELECT * FROM orders"))
    assert_view_equals(weir, database, "total", "SELECT * FROM orders")
    weir.restart()
    assert weir.views() == {} and not os.path.exists(":memory:")
    assert not database.query("SELECT FROM pg_replication_slots WHERE database = current_catalog")
    assert not database.query("SELECT FROM pg_publication")


def test_init_refuses_a_changed_connector_that_could_not_work(make_weir, database, tmp_path):
    database.execute(TABLE)
    script = tmp_path / "init.sql"
    query = "SELECT sum(amount) FROM orders"
    script.write_text(SCRIPT.format(url=database.url, more="", query=query))
    weir = make_weir(init=script)
    weir.rows("total")
    for url, more, cause in [
        (database.url.replace(PASSWORD, "wrong"), "", "password"),
        (database.url.replace(database.name, "postgres"), "", "no longer offer"),
        (database.url, ", 'table.exclude.list' = 'public.orders'", "no longer offer"),
    ]:
        script.write_text(SCRIPT.format(url=url, more=more, query=query))
        weir.stop()
        assert cause in failure(*weir.command()[1:])
    weir.init = None
    weir.start()
    database.execute("INSERT INTO orders VALUES (2, 6)")
    assert_view_equals(weir, database, "total", query)


def test_sigterm_ends_a_script_that_waits_for_its_database(weir, tmp_path):
    weir.stop()
    weir.init = tmp_path / "init.sql"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://app@127.0.0.1:{silent.getsockname()[1]}/shop"
        weir.init.write_text(SCRIPT.format(url=url, more="", query="SELECT * FROM orders"))
        silent.settimeout(30)
        with subprocess.Popen(weir.command()) as process, silent.accept()[0]:
            process.terminate()
            assert process.wait(timeout=30) == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("memory.limt=1GB", 'Did you mean "memory.limit"'),
        ("memory.limit=lots", "Give a whole size"),
        ("memory.limit=1MB", "from 64MB"),
        ("listeners=127.0.0.1:8083", "Write it as http://"),
        ("data.dir=/dev/null/data", "Not a directory"),
        ("memory.limit", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_and_creates_nothing(tmp_path, setting, cause):
    ports = ["--set", "listeners=http://127.0.0.1:0", "--set", "ksql.listeners=http://127.0.0.1:0"]
    assert cause in failure("serve", *ports, "--set", f"data.dir={tmp_path}/d", "--set", setting)
    assert not (tmp_path / "d").exists()


@pytest.mark.parametrize(
    "text",
    [
        b"memory.limit=1MB",
        b"\xef\xbb\xbf# A note\r\n\r\n  memory.limit : 1MB  \r\n",
        b"! A note \\\rmemory.limit 1MB\r",
        b"memory.limit=1GB\nmemory.\\\n    limit=\\u0031MB\n",
    ],
)
def test_properties_files_are_read_as_java_reads_them(tmp_path, text):
    (tmp_path / "weir.properties").write_bytes(text)
    assert 'invalid value "1MB" for "memory.limit"' in failure(
        "serve", tmp_path / "weir.properties"
    )


def test_a_settings_file_may_refer_to_a_provider(tmp_path):
    path = tmp_path / "weir.properties"
    path.write_text(
        "config.providers=env\nconfig.providers.env.class=EnvVarConfigProvider\n"
        "memory.limit=${env:LIMIT}\nlisteners=nowhere\n"
    )
    assert 'invalid listener "nowhere"' in failure("serve", path, LIMIT="128MB")


def test_the_environment_overrides_the_file_and_flags_override_both(tmp_path):
    defaults = ROOT / "config/weir.properties"
    assert '"2MB"' in failure("serve", defaults, WEIR_MEMORY_LIMIT="2MB")
    assert '"3MB"' in failure(
        "serve", defaults, "--set", "memory.limit=3MB", WEIR_MEMORY_LIMIT="2MB"
    )
    assert '"ksql.listeners": invalid listener "x"' in failure(
        "serve",
        KSQL_LISTENERS="x",
        CONNECT_LISTENERS="http://127.0.0.1:0",
        WEIR_DATA_DIR=":memory:",
    )
    (tmp_path / "wide.properties").write_text("memory.limit=1GB", encoding="utf-16")
    assert "not UTF-8" in failure("serve", tmp_path / "wide.properties")


def test_quotes_in_a_settings_file_draw_a_warning_without_the_value(tmp_path):
    path = tmp_path / "weir.properties"
    path.write_text('group.id="shop" \ndata.dir=\':memory:\'\nlisteners="nowhere\n')
    output = failure("serve", path, WEIR_DATA_DIR=":memory:")
    assert re.findall(r'quotes in setting "(.*)" are part', output) == ["group.id", "data.dir"]
    assert "shop" not in output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "a",\n}', "line 2, column 1: string or '}' expected"),
        ('// Mine\n{"name": "a"}', "JSON has no comments"),
        ("{“name”: “a”}", "no quotes but"),
        ('{"name": "\\u0000"}', "a string may not hold \\u0000"),
    ],
)
def test_a_connectors_json_as_people_mistype_it(tmp_path, text, cause):
    path = tmp_path / "connector.json"
    path.write_text(text)
    checked = subprocess.run([binary(), "check", path], capture_output=True, text=True)
    assert checked.returncode == 1
    assert cause in checked.stdout + checked.stderr
