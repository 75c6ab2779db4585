"""The manual: its examples work, its links lead somewhere, and its references are current."""

import re
import subprocess

import pytest
from daemons import RedisServer
from harness import PASSWORD
from manual import Reader, examples, pages
from postgres_server import PostgresServer, binary_directory
from task_tools import append
from weir_server import ROOT, binary

# The shop of which the pages speak.
SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, name text, region text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(10,2), status text,
        placed_at timestamptz DEFAULT '2024-02-01');
    CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
    CREATE TABLE payments_archive (shop text, paid timestamp, amount numeric);
    CREATE TABLE games (id int PRIMARY KEY, email text, score int, minutes int, won bool,
        day date);
    INSERT INTO customers VALUES (42, 'Example Ltd', 'south'), (43, 'Mill', 'north');
    INSERT INTO orders SELECT n, 42, CASE n WHEN 7 THEN 19.90 WHEN 8 THEN 14.60 ELSE 80 END, 'sent'
        FROM generate_series(1, 17) n;
    INSERT INTO orders SELECT n, 43, 30, 'paid' FROM generate_series(1001, 1009) n;
"""
OWNER = """CREATE ROLE weir LOGIN REPLICATION; GRANT CREATE ON DATABASE shop TO weir;
    GRANT CREATE ON SCHEMA public TO weir; SET ROLE weir;"""
CONNECTOR = """CREATE SOURCE CONNECTOR shop WITH (
    'connector.class' = 'postgres', 'connection.url' = 'postgresql://weir@localhost/shop');"""
TOTALS = """CREATE MATERIALIZED VIEW customer_totals AS
    SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
    FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id;"""
LOADS = """CREATE STREAM loads (pier STRING, tons INT)
        WITH (kafka_topic = 'loads', value_format = 'JSON', partitions = 1);
    CREATE TABLE totals AS SELECT pier, SUM(tons) AS tons FROM loads GROUP BY pier;
    INSERT INTO loads VALUES ('east', 6);"""
PAYMENTS = """CREATE STREAM payments (shop STRING, paid TIMESTAMP, amount DECIMAL(10,2))
    WITH (kafka_topic = 'payments', value_format = 'JSON', partitions = 1);"""
ORDERS_BY_ID = (
    "CREATE MATERIALIZED VIEW orders_by_id AS SELECT id, customer_id, amount FROM orders;"
)

# What a page takes for granted in a Weir that is running. Other pages start their own.
SCENES = {
    "avro": "",
    "functions": CONNECTOR,
    "http": CONNECTOR + TOTALS + ORDERS_BY_ID,
    "ingest": "",
    "jdbc-source": "",
    "ksql-api": LOADS,
    "operations": CONNECTOR + TOTALS,
    "records": "",
    "semantic": CONNECTOR + PAYMENTS,
    "sql": "",
    "streams": "",
    "tables": "",
    "topics": "",
    "verify": CONNECTOR + TOTALS,
}
# These have a test of their own, below.
SPECIAL = {
    "debezium",
    "kafka",
    "migrating",
    "mysql",
    "plugins",
    "postgres",
    "tutorial",
    "view-sinks",
}
# `make test-install`, the cluster's tests and `make bench` run what these describe.
ELSEWHERE = {"install", "cluster", "performance"}


def name_of(page):
    return page.removeprefix("docs/").removesuffix(".md")


@pytest.fixture(scope="module")
def own_postgres():
    """The pages make roles and change settings, which other tests should not meet."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def reader(own_postgres, tmp_path):
    """With an empty database called shop, which psql reaches."""
    with own_postgres.connect() as admin:
        admin.execute("CREATE DATABASE shop")
    login = {"PGHOST": "127.0.0.1", "PGPORT": str(own_postgres.port), "PGDATABASE": "shop"}
    reader = Reader(tmp_path, login | {"PGUSER": "postgres", "PGPASSWORD": "unchecked"})
    (tmp_path / "build/psql").symlink_to(binary_directory() / "psql")
    reader.databases["postgres"] = "psql --set ON_ERROR_STOP=1"
    reader.places |= {
        "localhost/shop": f"127.0.0.1:{own_postgres.port}/shop",
        "warehouse/finance": f"127.0.0.1:{own_postgres.port}/shop",
        "localhost:8081": f"127.0.0.1:{reader.api.port}",  # A registry that is never asked.
    }
    for path in "/tmp/lines", "/var/log/app", "/etc/weir/secrets":
        reader.places[path] = str(tmp_path / path.rpartition("/")[2])
        (tmp_path / path.rpartition("/")[2]).mkdir()
    yield reader
    reader.close()
    with own_postgres.connect() as admin:
        admin.execute("DROP DATABASE shop WITH (FORCE)")
        admin.execute("DROP ROLE IF EXISTS weir")


def set_scene(reader, statements):
    reader.sh("weir serve")
    if statements:
        reader.sql(statements)
    for view in re.findall(r"MATERIALIZED VIEW (\w+)", statements):
        reader.api.get(f"/v1/views/{view}", consistency="strong").checked()


def follow(reader, name):
    for block in examples("README.md" if name == "README" else f"docs/{name}.md"):
        reader.follow(block)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name == "README" else [pytest.mark.thorough])
        for name in (name_of(page) for page in pages() if examples(page))
        if name not in SPECIAL | ELSEWHERE
    ],
)
def test_a_pages_examples(reader, name):
    reader.sql(OWNER + SHOP, "postgres")
    if name in SCENES:
        set_scene(reader, SCENES[name])
    follow(reader, name)


@pytest.mark.thorough
def test_a_wrong_example_fails(reader):
    set_scene(reader, "")
    with pytest.raises(AssertionError, match="404"):
        reader.sh("curl localhost:8088/v1/views/missing\ntrue")
    with pytest.raises(AssertionError, match="The page has"):
        reader.console("$ echo 1234.5\n1234.50\n")


def test_the_tutorial(reader):
    follow(reader, "tutorial")


@pytest.mark.thorough
def test_postgres_setup_is_enough_for_a_view(reader):
    reader.sql(SHOP, "postgres")
    set_scene(reader, "")
    follow(reader, "postgres")
    reader.sql(TOTALS)
    reader.expect("curl 'localhost:8088/v1/views/customer_totals/42?consistency=strong'", "…17…")


@pytest.mark.thorough
def test_mysql_setup_is_enough_for_a_view(reader, binlog_server):
    reader.places["localhost/shop"] = f"127.0.0.1:{binlog_server.port}/shop"
    reader.databases["mysql"] = (
        f"mariadb --no-defaults -h 127.0.0.1 -P {binlog_server.port} -u root"
    )
    reader.sql("CREATE DATABASE shop; CREATE TABLE shop.orders AS SELECT 7 AS id;", "mysql")
    set_scene(reader, "")
    follow(reader, "mysql")
    reader.sql("CREATE MATERIALIZED VIEW ids AS SELECT id FROM orders;")
    reader.expect("curl 'localhost:8088/v1/views/ids?consistency=strong'", '…[{"id":7}]…')
    reader.sql("DROP USER weir; DROP DATABASE shop;", "mysql")


@pytest.mark.thorough
def test_debeziums_signal(reader):
    keys = """, 'topic.prefix' = 'shop', 'snapshot.mode' = 'no_data',
        'signal.data.collection' = 'public.signals');"""
    reader.sql(OWNER + SHOP, "postgres")
    set_scene(reader, CONNECTOR.replace(");", keys))
    reader.expect("cat <(psql -Atc 'SELECT active FROM pg_replication_slots')", "t")
    follow(reader, "debezium")
    reader.expect("curl localhost:8088/v1/topics/shop.public.orders/records", '…{"id":1009}…')


@pytest.mark.thorough
def test_a_view_in_redis(reader):
    with RedisServer() as redis:
        reader.run(f"redis-cli -p {redis.port} -a {PASSWORD} config set requirepass ''")
        reader.places["localhost:6379"] = f"127.0.0.1:{redis.port}"
        reader.places["redis-cli"] = f"redis-cli -p {redis.port}"
        reader.sql(OWNER + SHOP, "postgres")
        set_scene(reader, CONNECTOR + TOTALS)
        follow(reader, "view-sinks")


@pytest.mark.thorough
def test_plugins(reader):
    reader.sql(OWNER + SHOP, "postgres")
    *before, view = examples("docs/plugins.md")
    for block in before:
        reader.follow(block)
    reader.sql(CONNECTOR)
    reader.follow(view)


@pytest.mark.thorough
def test_starting_on_kafka(reader, kafka):
    reader.places["broker:9092"] = kafka.address
    follow(reader, "kafka")
    assert b"shop-weir-changelog" in kafka.kcat("-L")


@pytest.mark.thorough
def test_moving_a_connector_repeats_no_record(reader, make_weir, tmp_path):
    """A Weir stands in for the Java worker here. tests/peers hands over from the real one."""
    lines = tmp_path / "lines/in.txt"
    lines.write_text("before\n")
    old = make_weir({"allowed.paths": str(tmp_path)})
    config = {"connector.class": "FileStreamSource", "file": str(lines), "topic": "lines"}
    old.connect_api.post("/connectors", {"name": "lines", "config": config}).checked()
    reader.places["old-worker:8083"] = f"127.0.0.1:{old.connect_api.port}"
    reader.expect("curl old-worker:8083/connectors/lines/offsets", '…"position":7…')
    reader.write("worker.properties", f"allowed.paths={tmp_path}\n")

    *connect, statements, query = examples("docs/migrating.md")
    for block in connect:
        reader.follow(block)
    append(lines, "after\n")
    reader.expect("curl localhost:8088/v1/topics/lines/records", '…"after"…')
    assert len(reader.api.get("/v1/topics/lines/records").checked()["records"]) == 1

    loan = {"key": "ida", "value": '{"title": "Emma", "pages": 474}'}
    reader.api.request("PUT", "/v1/topics/loans").checked()
    reader.api.post("/v1/topics/loans/records?format=text", {"records": [loan]}).checked()
    reader.follow(statements)
    reader.api.get("/v1/views/pages_read", consistency="strong").checked()
    reader.follow(query)
    reader.api.get("/v1/topics/weir-PAGES_READ").checked()


def prose(path):
    return re.sub(r"^```.*?^```$", "", path.read_text(), flags=re.M | re.S)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\(([^):\s]+)\)", prose(ROOT / page))
    for name, _, anchor in (link.partition("#") for link in found):
        yield ((ROOT / page).parent / name).resolve() if name else ROOT / page, anchor


def test_links_lead_somewhere_and_the_readme_to_every_page():
    broken = [
        f"{page}: {path.name}#{anchor}"
        for page in pages()
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []
    listed = {path for path, _ in links("README.md")}
    assert [page for page in pages()[1:] if ROOT / page not in listed] == []


def test_the_references_are_current():
    for path in (ROOT / "docs/reference").iterdir():
        printed = subprocess.check_output([binary(), "reference", path.stem], text=True)
        assert printed == path.read_text(), "run `make docs`"


def test_the_man_page_has_every_command_and_option():
    usage = subprocess.check_output([binary(), "--help"], text=True)
    page = (ROOT / "packaging/weir.1").read_text().replace("\\-", "-")
    assert [word for word in re.findall(r"weir \w+|--[\w-]+", usage) if word not in page] == []
