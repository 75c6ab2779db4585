"""The console, in Chromium, and the routes that only it needs."""

import os
import re
import subprocess

import pytest
from browser import Browser
from selenium.webdriver.common.keys import Keys
from weir_server import ROOT, binary, parse_json, wait_until

SHOP = """
    CREATE TABLE customers (id int PRIMARY KEY, name text, region text);
    CREATE TABLE orders (id serial PRIMARY KEY, customer_id int, amount numeric);
    INSERT INTO customers SELECT n, 'Customer ' || n, CASE WHEN n < 3 THEN 'north' ELSE 'south' END
        FROM generate_series(1, 60) n;
    INSERT INTO orders (customer_id, amount) SELECT n, n + 0.50 FROM generate_series(1, 60) n;
    UPDATE orders SET amount = 9007199254740993.10 WHERE id = 2;
"""
TOTALS = """SELECT c.id, c.name, sum(o.amount) AS total
    FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id"""
SALES = """CREATE SEMANTIC VIEW sales FROM orders o JOIN customers c ON c.id = o.customer_id
    DIMENSIONS (region AS c.region) METRICS (revenue AS sum(o.amount), orders AS count(*));"""
NOTES = """CREATE TABLE notes (id text, body text, PRIMARY KEY (id));
    INSERT INTO notes VALUES ('a', 'b');"""
MARKUP = "<img src=x onerror=alert(1)>'\"$(exit 3)`&#;/?"
PAGES = {
    "flow": "totals",
    "views": "Customer 1",
    "sql": "Run",
    "metrics": "revenue",
    "connectors": "connection.url",
}


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    chromium.emulate(1280, 800)
    yield chromium
    faults = chromium.faults()
    chromium.driver.get("about:blank")
    assert not faults


@pytest.fixture
def shop(cache):
    cache.database.execute(SHOP)
    cache.create_view("totals", TOTALS)
    cache.weir.sql(SALES)
    cache.check()
    return cache


def as_texts(database, query):
    return [[str(value) for value in row] for row in database.query(query)]


def run_shown_command(browser, **variables):
    command = browser.text("[aria-label='curl command'] pre")
    shell = ["sh", "-c", command]
    return parse_json(subprocess.check_output(shell, env=os.environ | variables, timeout=30))


def node_text(browser, name):
    return browser.evaluate("arguments[0].innerText", browser.find(name, ".node"))


def test_the_files_are_built_in_and_name_no_other_server(weir):
    for path in (ROOT / "src/api/console/web").iterdir():
        answer = weir.api.get(f"/ui/{path.name}")
        assert answer.body == path.read_bytes()
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert set(re.findall(r"https?://[^\"]*", path.read_text())) <= {
            "http://www.w3.org/2000/svg"
        }
    assert weir.api.get("/ui").headers["Location"] == "ui/"
    for path in "/ui/missing.js", "/ui/web/main.js", "/ui/..%2Fflow.c":
        assert weir.api.get(path).status == 404


def test_the_flow_says_what_feeds_what(make_weir, database, tmp_path):
    weir = make_weir({"allowed.paths": str(tmp_path)})
    database.execute(SHOP)
    weir.sql(f"""
        CREATE SOURCE CONNECTOR shop WITH ('connector.class' = 'postgres',
            'connection.url' = '{database.url}');
        CREATE MATERIALIZED VIEW totals AS {TOTALS};
        {NOTES}
        CREATE MATERIALIZED VIEW noted AS SELECT t.id FROM totals t JOIN notes n ON n.id = t.name;
        CREATE STREAM clicks (page STRING)
            WITH (kafka_topic = 'in', value_format = 'JSON', partitions = 1);
        CREATE TABLE hits AS SELECT page, count(*) AS hits FROM clicks GROUP BY page;
        CREATE SINK CONNECTOR export WITH ('connector.class' = 'FileStreamSink',
            'topics' = 'totals', 'file' = '{tmp_path}/out');""")
    weir.rows("noted")
    answer = weir.api.get("/v1/flow")
    nodes = {node["id"]: node for node in answer.checked()["nodes"]}
    (query,) = (name for name in nodes if name.startswith("query:"))
    inputs = {name: set(node["inputs"]) for name, node in nodes.items() if "LOG" not in name}

    assert {name: sources for name, sources in inputs.items() if sources} == {
        "table:SHOP/public.customers": {"connector:SHOP"},
        "table:SHOP/public.orders": {"connector:SHOP"},
        "view:totals": {"table:SHOP/public.customers", "table:SHOP/public.orders"},
        "view:noted": {"view:totals", "view:notes"},
        "connector:EXPORT": {"view:totals"},
        "stream:CLICKS": {"topic:in"},
        query: {"stream:CLICKS"},
        "stream:HITS": {query},
    }
    assert (nodes["view:totals"]["state"], nodes["view:totals"]["rows"]) == ("live", 60)
    assert database.url.encode() not in answer.body


def test_from_the_form_to_a_row(browser, weir, database):
    database.execute(SHOP)
    browser.open(weir)
    browser.click("Connect a database.")
    browser.type("Name", "shop")
    browser.type("connection.url", database.url.replace("s3cret", "wrong"))
    browser.click("Create")
    browser.wait_for("password authentication failed")
    browser.type("connection.url", database.url)
    browser.press(Keys.ENTER)
    browser.wait_for("Created shop.")
    assert "s3cret" not in browser.text()

    browser.click("SQL")
    browser.run_sql(f"CREATE MATERIALIZED VIEW totals AS {TOTALS};")
    wait_until(lambda: "totals" in weir.views(), "the view")
    weir.rows("totals")
    browser.click("Views")
    browser.wait_for_rows(as_texts(database, f"{TOTALS} ORDER BY id LIMIT 50"))
    browser.type("id", "2" + Keys.ENTER)
    browser.wait_for_rows([["2", "Customer 2", "9007199254740993.10"]])
    assert [run_shown_command(browser)] == database.answer(f"{TOTALS} HAVING c.id = 2")


@pytest.mark.thorough
def test_the_flow_shows_rates_loads_and_failures(browser, shop):
    browser.open(shop.weir)
    wait_until(lambda: "60 rows · 0/s" in node_text(browser, "totals"), "a rate of nothing")

    def is_moving():
        shop.database.execute("INSERT INTO orders (customer_id, amount) VALUES (1, 1)")
        return browser.evaluate("document.querySelectorAll('.edge.moving').length") == 2

    wait_until(is_moving, "the edges to and from orders to move")
    assert re.search(r"Changes in\n[1-9].*/s", browser.text(".charts"))
    assert re.search(r"Greatest lag\n[\d.]+ m?s", browser.text(".charts"))

    shop.create_view("broken", "SELECT id, 1 / (id - 3) AS share FROM customers")
    browser.wait_for("1 failed")
    browser.click("broken")
    browser.wait_for("division by zero")

    shop.database.execute("""CREATE TABLE visits (id int PRIMARY KEY);
        INSERT INTO visits SELECT generate_series(1, 90000); ANALYZE visits""")
    shop.create_connector({"snapshot.max.rows.per.second": 1000}, "slow")
    shop.create_view("visitors", "SELECT count(*) FROM slow.public.visits")
    browser.wait_for("of about 90,000 rows")
    browser.wait_for(" left")
    assert float(browser.find("Progress of public.visits", "progress").get_attribute("value")) > 0

    browser.type("Find a name or a state", "visitors")
    titles = "[...document.querySelectorAll('.node')].map((node) => node.title)"
    assert browser.evaluate(titles) == ["SLOW", "public.visits", "visitors"]

    shop.weir.stop()
    browser.wait_for("Weir is out of reach.")
    shop.weir.start()
    wait_until(lambda: "out of reach" not in browser.text(), "the console to find Weir again")


@pytest.mark.thorough
def test_pages_filters_and_metrics_equal_the_database(browser, shop):
    browser.open(shop.weir, "views/totals")
    browser.wait_for("Page 1 · 50 rows")
    browser.click("Next")
    browser.wait_for_rows(as_texts(shop.database, f"{TOTALS} ORDER BY id OFFSET 50"))
    browser.click("Add filter")
    browser.choose("Filter on", "total")
    browser.choose("Comparison", ">")
    browser.type("Value", "59.5" + Keys.ENTER)
    shop.database.execute("UPDATE orders SET amount = 70 WHERE id = 5")
    large = f"{TOTALS} HAVING sum(amount) > 59.5 ORDER BY id"
    browser.wait_for_rows(as_texts(shop.database, large))
    assert run_shown_command(browser)["rows"] == shop.database.answer(large)
    browser.click("Definition")
    browser.wait_for("GROUP BY c.id")

    sales = """SELECT region, sum(amount) AS revenue, count(*) AS orders
        FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY 1 ORDER BY 2 DESC"""
    for control in "Metrics", "orders", "region", "Show":
        browser.click(control)
    browser.wait_for_rows(as_texts(shop.database, sales), "Answer")
    shop.database.execute("DELETE FROM orders WHERE id = 2")
    browser.wait_for_rows(as_texts(shop.database, sales), "Answer")
    assert run_shown_command(browser)["rows"] == shop.database.answer(sales)


@pytest.mark.thorough
def test_the_editor_follows_a_query_and_points_at_an_error(browser, weir):
    browser.open(weir, "sql")
    browser.run_sql(f"""{NOTES} DEFINE wanted = 'a;b'; -- A comment; no statement.
        SELECT * FROM notes WHERE id = '${{wanted}}' EMIT CHANGES""")
    browser.wait_for("running")
    weir.sql("INSERT INTO notes VALUES ('other', 'no'), ('a;b', 'first');")
    browser.wait_for_rows([["a;b", "first"]])
    weir.sql("UPDATE notes SET body = NULL;")
    browser.wait_for_rows([["a;b", "NULL"], ["a;b", "first"]])
    browser.press(Keys.ESCAPE)
    wait_until(lambda: not weir.sql("SHOW QUERIES;")[0]["queries"], "the query to end")

    script = "SELECT * FROM notes;\nCREATE MATERIALIZED VIEW v AS SELECT 'é', missing FROM notes;"
    browser.run_sql(script)
    browser.wait_for('column "missing" does not exist')
    assert browser.evaluate("document.activeElement.selectionStart") == script.index("missing")


@pytest.mark.thorough
def test_users_text_stays_text(browser, make_weir, tmp_path):
    weir = make_weir({"allowed.paths": str(tmp_path)})
    name = '"' + MARKUP.replace('"', '""') + '"'
    value = "'" + MARKUP.replace("'", "''") + "'"
    weir.sql(f"""{NOTES} UPDATE notes SET id = {value}, body = {value};
        CREATE MATERIALIZED VIEW {name} AS SELECT id, body AS {name} FROM notes;
        CREATE MATERIALIZED VIEW failing AS SELECT id, body::int FROM notes;
        CREATE SEMANTIC VIEW counts FROM notes DIMENSIONS (body) METRICS (n AS count(*));""")

    def assert_shown_as_text(text=MARKUP):
        browser.wait_for(text)
        assert browser.evaluate("document.querySelectorAll('main img').length") == 0

    browser.open(weir)
    browser.click("failing")
    assert_shown_as_text(f'integer: "{MARKUP}"')
    browser.click(MARKUP)
    browser.click("Browse")
    browser.type("id", MARKUP + Keys.ENTER)
    browser.wait_for_rows([[MARKUP, MARKUP]])
    assert run_shown_command(browser) == {"id": MARKUP, MARKUP: MARKUP}
    browser.click("Definition")
    assert_shown_as_text("CREATE MATERIALIZED VIEW")
    for control in "Metrics", "body", "Show":
        browser.click(control)
    assert_shown_as_text()
    browser.click("SQL")
    browser.run_sql(f"SELECT body FROM notes WHERE id = {value}; SHOW VIEWS;")
    browser.wait_for_rows([[MARKUP]])
    assert_shown_as_text()

    path = f"{tmp_path}/it's ${{topic}}', 'a' = 'b"
    browser.click("Connectors")
    browser.choose("Class", "FileStreamSink")
    browser.type("Name", MARKUP)
    browser.type("file", path)
    browser.type("topics", "notes" + Keys.ENTER)
    assert_shown_as_text(f"Created {MARKUP}.")
    created = weir.connect_api.get("/connectors", expand="info").checked()
    assert created[MARKUP]["info"]["config"]["file"] == path


@pytest.mark.thorough
def test_the_form_offers_each_class_with_its_options(browser, weir):
    browser.open(weir, "connectors")
    browser.click("More options")
    labels = "[...document.querySelectorAll('.field label')].map((label) => label.textContent)"
    classes = weir.api.get("/v1/connector-classes").checked()["classes"]
    plugins = weir.connect_api.get("/connector-plugins").checked()
    assert {each["class"] for each in classes} == {each["class"] for each in plugins}
    for place, each in enumerate(classes):
        browser.find("Class", "select").send_keys(Keys.HOME, *[Keys.DOWN] * place)
        keys = weir.connect_api.get(f"/connector-plugins/{each['class']}/config").checked()
        options = {option["name"] for option in each["options"]}
        shown = {label.removesuffix(" (required)") for label in browser.evaluate(labels)}
        assert options <= {key["name"] for key in keys}
        assert options ^ shown == {"name", "connector.class", "Class", "Name", "Other keys"}


@pytest.mark.thorough
def test_the_keyboard_alone_reaches_a_row(browser, shop):
    browser.open(shop.weir)
    browser.tab_to("totals")
    browser.press(Keys.ENTER)
    browser.tab_to("Browse")
    browser.press(Keys.ENTER)
    browser.tab_to("id")
    browser.press("7", Keys.ENTER)
    browser.wait_for_rows([["7", "Customer 7", "7.50"]])
    browser.tab_to("SQL", "a")
    browser.press(Keys.ENTER)
    browser.find("SQL", "textarea")
    browser.press("SELECT name FROM totals WHERE id = 8")
    browser.tab_to("Run")
    browser.press(Keys.SPACE)
    browser.wait_for_rows([["Customer 8"]])


@pytest.mark.thorough
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_page_fits_a_phone_and_can_be_read(browser, shop, scheme):
    browser.emulate(340, 640, scheme)
    for page, text in PAGES.items():
        browser.open(shop.weir, page)
        browser.wait_for(text)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), page
        assert browser.is_dark() == (scheme == "dark")
        assert browser.faint_texts() == []
        assert browser.unnamed_controls() == []
    browser.choose("Theme", "Light" if scheme == "dark" else "Dark")
    browser.driver.refresh()
    assert browser.is_dark() == (scheme == "light")


def make_credential(*arguments, password=None):
    """Gives its settings, and its token if it has no password."""
    command = [binary(), "credential", *arguments, *(["--password"] if password else [])]
    made = subprocess.run(command, input=password, capture_output=True, text=True, check=True)
    return dict(line.split("=", 1) for line in made.stdout.split()), made.stderr.split(": ")[-1]


@pytest.mark.thorough
def test_signing_in(browser, make_weir, tmp_path):
    password = "pässword: 1"
    admin, _ = make_credential("ann", "--role", "admin", password=password)
    reader, token = make_credential("app", "--view", "notes")
    script = tmp_path / "init.sql"
    script.write_text(f"{NOTES} CREATE MATERIALIZED VIEW private AS SELECT id FROM notes;")
    weir = make_weir(admin | reader, script)

    browser.open(weir)
    browser.type("User", "ann")
    browser.type("Password or token", "wrong" + Keys.ENTER)
    browser.wait_for("did not accept")
    browser.type("User", "ann")
    browser.type("Password or token", password + Keys.ENTER)
    browser.click("private")
    browser.click("Browse")
    browser.wait_for_rows([["a"]])
    assert run_shown_command(browser, WEIR_USER=f"ann:{password}")["rows"] == [{"id": "a"}]
    browser.click("SQL")
    browser.run_sql("INSERT INTO notes VALUES ('c', 'd'); SELECT id FROM private;")
    browser.wait_for_rows([["a"], ["c"]])

    browser.click("Flow")
    browser.click("Sign out")
    browser.type("Password or token", token.strip() + Keys.ENTER)
    browser.click("Browse the views.")
    browser.wait_for_rows([["a", "b"], ["c", "d"]])
    assert "private" not in browser.text()
    assert token.strip() not in browser.driver.page_source
    assert len(run_shown_command(browser, WEIR_TOKEN=token.strip())["rows"]) == 2
