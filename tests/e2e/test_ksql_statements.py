"""ksqlDB's statements: what they answer, what they refuse, and what a restart keeps."""

import json

import pytest
from harness import refusal
from ksql_tools import Push
from schema_registry import SchemaRegistry
from weir_server import WeirServer, wait_until

EARLIEST = "SET 'auto.offset.reset' = 'earliest';"


@pytest.fixture(scope="module")
def server():
    with WeirServer({"data.dir": ":memory:"}) as started:
        yield started


def loans(name, more=""):
    return (
        f"CREATE STREAM {name} (reader STRING KEY, title STRING, pages INT) "
        f"WITH (kafka_topic = '{name}', value_format = 'JSON', partitions = 2{more});"
    )


def totals(name, source, rest=""):
    return (
        f"CREATE OR REPLACE TABLE {name} AS SELECT reader, SUM(pages) AS pages "
        f"FROM {source} {rest} GROUP BY reader;"
    )


def query_id(entities):
    return entities[-1]["commandStatus"]["queryId"]


def post(weir, text, **fields):
    return weir.api.post("/ksql", {"ksql": text, **fields})


def pull(weir, text):
    answer = weir.api.request("POST", "/query", {"ksql": text}, {"Accept": "application/json"})
    return [item["row"]["columns"] for item in answer.checked() if "row" in item]


def values(weir, topic):
    records = weir.api.get(f"/v1/topics/{topic}/records").checked()["records"]
    return [record["value"] for record in records]


def names(weir, what):
    return [item["name"] for item in weir.sql(f"SHOW {what};")[0][what]]


def queries(weir):
    return {item["id"]: item for item in weir.sql("SHOW QUERIES;")[0]["queries"]}


def test_a_script_sees_its_own_effects(server):
    stream, table = server.sql(
        loans("a")
        + totals("a_pages", "a")
        + "INSERT INTO a VALUES ('ida', 'Emma', 400);"
        + "INSERT INTO a (pages, reader) VALUES (20, 'ida');"
    )
    assert (stream["commandId"], stream["commandStatus"]["message"]) == (
        "stream/`A`/create",
        "Stream created",
    )
    assert table["commandStatus"]["queryId"].startswith("CTAS_A_PAGES_")
    assert pull(server, "SELECT * FROM a_pages WHERE reader = 'ida';") == [["ida", 420]]
    assert server.api.get("/status/table/%60A_PAGES%60/create").checked() == table["commandStatus"]
    assert server.api.get("/status").checked()["commandStatuses"][stream["commandId"]] == "SUCCESS"
    assert server.api.get("/status/table/x/create").json()["error_code"] == 40400

    described = server.sql("DESCRIBE a_pages EXTENDED;")[0]["sourceDescription"]
    assert [(field["name"], field.get("type")) for field in described["fields"]] == [
        ("READER", "KEY"),
        ("PAGES", None),
    ]
    assert (described["partitions"], described["replication"]) == (2, 1)
    assert [query["id"] for query in described["writeQueries"]] == [query_id([table])]
    explained = server.sql(f"EXPLAIN {query_id([table])};")[0]["queryDescription"]
    assert (explained["sources"], explained["counts"]["records_read"]) == (["A"], 2)
    assert "A_PAGES" in names(server, "tables")
    assert {"name": "a", "replicaInfo": [1, 1]} in server.sql("SHOW TOPICS;")[0]["topics"]


def test_a_later_mistake_stops_the_whole_request(server):
    answer = post(server, loans("b") + "INSERT INTO b VALUES ('ida', 'a secret', 'many');").json()
    assert (answer["error_code"], answer["entities"]) == (40001, [])
    assert "secret" not in answer["statementText"]
    assert "B" not in names(server, "streams")
    assert "b" not in [topic["name"] for topic in server.sql("SHOW TOPICS;")[0]["topics"]]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("SELECT * FROM x;", 40002, "/query"),
        ("DROP STREAM nothing;", 40001, "Stream NOTHING does not exist."),
        ("DESCRIBE nothing;", 40001, "Could not find STREAM/TABLE 'NOTHING'"),
        ("TERMINATE nothing;", 40001, "Unknown queryId: NOTHING"),
        ("SET 'auto.offset.rest' = 'earliest';", 40001, "Did you mean 'auto.offset.reset'"),
        ("SET 'auto.offset.reset' = 'soon';", 40001, "earliest latest"),
        ("ALTER SYSTEM 'auto.offset.reset' = 'earliest';", 40001, "server's settings"),
        ("ASSERT TOPIC nothing TIMEOUT 1 MILLISECOND;", 41700, "does not exist"),
        ("ASSERT SCHEMA ID 1;", 42801, "ksql.schema.registry.url"),
        ("CREATE STREAM x (a INT) WITH (kafka_topic='no', format='JSON');", 40001, "PARTITIONS"),
    ],
)
def test_refusals_have_ksqldbs_codes(server, text, code, words):
    answer = post(server, text)
    assert (answer.status, answer.json()["error_code"]) == (code // 100, code)
    assert words in answer.json()["message"]


def test_properties_and_variables_last_for_the_request(server):
    server.sql(loans("c") + "INSERT INTO c VALUES ('ida', 'Emma', 1);")
    late, early, listed = post(
        server,
        "CREATE STREAM c_late AS SELECT * FROM ${source}; DEFINE to = 'c_early';"
        + EARLIEST
        + "CREATE STREAM ${to} WITH (kafka_topic = '${to}.v1') AS SELECT * FROM c; SHOW VARIABLES;",
        sessionVariables={"source": "c"},
        streamsProperties={"ksql.streams.num.stream.threads": 4},
    ).checked()
    assert "num.stream.threads" in late["warnings"][0]["message"]
    assert [variable["name"] for variable in listed["variables"]] == ["source", "to"]
    assert values(server, "C_LATE") == []
    assert values(server, "c_early.v1") == [{"TITLE": "Emma", "PAGES": 1}]
    assert "c_early" in early["statementText"]
    assert server.sql("SHOW PROPERTIES;")[0]["overwrittenProperties"] == []
    assert post(server, "SHOW STREAMS;", streamsProperties={"made.up": 1}).status == 400


def test_what_is_in_use_stays(server):
    server.sql(loans("d") + "CREATE STREAM d_all AS SELECT * FROM d;" + loans("d_more"))
    insert = query_id(server.sql("INSERT INTO d_all SELECT * FROM d_more;"))
    assert "[D_ALL]" in refusal(server.sql, "DROP STREAM d;")
    assert f"[{insert}]" in refusal(server.sql, "DROP STREAM d_all;")
    assert "Incompatible" in refusal(server.sql, "DROP TABLE d_all;")
    server.sql(f"TERMINATE {insert}; DROP STREAM d_all DELETE TOPIC; DROP STREAM d;")
    server.sql("ASSERT NOT EXISTS TOPIC D_ALL; ASSERT TOPIC d WITH (partitions = 2, replicas = 1);")
    assert not [name for name in queries(server) if "D_ALL" in name]


def test_a_push_query_does_not_keep_its_source(server):
    server.sql(loans("watched") + loans("ended"))
    with Push(server, "SELECT * FROM ended EMIT CHANGES;") as push:
        server.sql(f"TERMINATE {json.loads(push.header)['queryId']}; DROP STREAM ended;")
        assert push.rest() == []
    with Push(server, "SELECT * FROM watched EMIT CHANGES;") as push:
        server.sql("DROP STREAM watched DELETE TOPIC;")
        assert "does not exist" in push.rest()[-1]["message"]


def test_a_replacement_keeps_its_state(server):
    server.sql(loans("e"))
    first = query_id(server.sql(totals("e_pages", "e") + "INSERT INTO e VALUES ('ida', 'a', 5);"))
    assert query_id(server.sql(totals("e_pages", "e", "WHERE pages < 100"))) == first
    server.sql("INSERT INTO e VALUES ('ida', 'b', 500); INSERT INTO e VALUES ('ida', 'c', 2);")
    assert pull(server, "SELECT pages FROM e_pages;") == [[7]]
    changed = totals("e_pages", "e").replace("SUM", "MAX")
    assert "Cannot upgrade query" in refusal(server.sql, changed)
    narrowed = loans("e").replace("CREATE", "CREATE OR REPLACE").replace("title STRING,", "")
    assert "`TITLE` STRING is changed" in refusal(server.sql, narrowed)
    assert "already exists" in refusal(server.sql, loans("e"))


def test_a_paused_table_can_be_read_after_it_gains_a_column(server):
    server.sql(loans("wide"))
    query = query_id(
        server.sql(totals("wide_pages", "wide") + "INSERT INTO wide VALUES ('ida', 'a', 5);")
    )
    wider = totals("wide_pages", "wide").replace("AS pages", "AS pages, UCASE(reader) AS loud")
    server.sql(f"PAUSE {query}; {wider}")
    wait_until(lambda: server.lookup("wide_pages").status == 200, "the table", timeout=10)
    assert pull(server, "SELECT * FROM wide_pages;") == [["ida", 5, None]]


def test_a_paused_query_reads_a_topic_made_again_from_its_start(server):
    server.sql(loans("anew"))
    insert = "INSERT INTO anew VALUES ('ida', 'a', {});".format
    query = query_id(server.sql(totals("anew_pages", "anew") + insert(1)))
    server.sql(f"PAUSE {query};")
    server.api.delete("/v1/topics/anew").checked()
    server.api.request("PUT", "/v1/topics/anew", {"partitions": 2}).checked()
    server.sql(f"{insert(10)} {insert(100)} RESUME {query};")
    assert server.rows("anew_pages") == [{"READER": "ida", "PAGES": 111}]


def test_a_bad_record_is_counted_and_logged(server):
    server.sql(loans("f") + totals("f_pages", "f"))
    bad = {"records": [{"key": "aWRh", "value": "e29vcHM=", "partition": 1}]}
    server.api.post("/v1/topics/f/records?format=base64&wait=true", bad).checked()
    described = server.sql("DESCRIBE f EXTENDED;")[0]["sourceDescription"]
    assert "consumer-failed-messages: 1" in described["errorStats"]
    place = "message->deserializationError->"
    assert pull(
        server,
        f"SELECT {place}partition, {place}offset FROM ksql_processing_log "
        f"WHERE {place}`topic` = 'f';",
    ) == [[1, 0]]


def test_the_first_request_may_read_the_processing_log(make_weir):
    weir = make_weir({"data.dir": ":memory:"})
    weir.sql(loans("first") + "CREATE STREAM troubles AS SELECT * FROM ksql_processing_log;")
    assert "TROUBLES" in names(weir, "streams")


def test_a_source_with_a_key_property_works_as_in_2020(server):
    server.sql(
        "CREATE STREAM g (Shelf VARCHAR, floor INT, timestamp BIGINT) WITH (kafka_topic='g', "
        "key='Shelf', value_format='json', partitions=1, timestamp='timestamp');"
        "CREATE TABLE g_visits AS SELECT shelf, floor, count(*) AS visits FROM g "
        "WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY shelf, floor EMIT CHANGES;"
        "INSERT INTO g (shelf, floor, timestamp) VALUES ('maps', 2, 61000);"
        "INSERT INTO g (rowkey, floor, timestamp) VALUES ('maps', 2, 62000);"
    )
    header, row = server.api.request(
        "POST",
        "/query",
        {"ksql": "SELECT * FROM g_visits WHERE ROWKEY = 'maps|+|2';"},
        {"Accept": "*/*"},
    ).checked()
    assert header["header"] == {
        "queryId": "PULL-query-G_VISITS",
        "schema": "`ROWKEY` STRING KEY, `WINDOWSTART` BIGINT KEY, `SHELF` STRING, "
        "`FLOOR` INTEGER, `VISITS` BIGINT",
    }
    assert row["row"]["columns"] == ["maps|+|2", 60000, "maps", 2, 2]


def test_a_restart_brings_back_the_same_queries(make_weir):
    with SchemaRegistry() as registry:
        weir = make_weir({"ksql.schema.registry.url": registry.url})
        weir.sql(
            "CREATE TYPE amount AS DECIMAL(6, 1);"
            + loans("loans").replace("JSON", "AVRO")
            + "CREATE STREAM found (reader STRING KEY) "
            "WITH (kafka_topic = 'loans', value_format = 'AVRO');"
            "CREATE SOURCE TABLE latest (reader STRING PRIMARY KEY) "
            "WITH (kafka_topic = 'loans', value_format = 'AVRO');"
            "CREATE STREAM copies WITH (value_format = 'JSON') AS "
            "SELECT *, CAST(pages AS amount) AS exact FROM found;"
            "DROP TYPE amount; ALTER STREAM found ADD COLUMN due DATE;"
        )
        paused = query_id(weir.sql(totals("pages", "loans")))
        weir.sql(f"PAUSE {paused}; INSERT INTO loans VALUES ('ida', 'Emma', 4);")
        before = queries(weir)
        registry.subjects.clear()  # The columns must not be inferred again.
        weir.restart(kill=True)

        assert queries(weir) == before
        assert before[paused]["statusCount"] == {"PAUSED": 1}
        weir.sql("INSERT INTO loans VALUES ('ida', 'Kim', 3);")
        assert [list(value) for value in values(weir, "COPIES")] == [
            ["TITLE", "PAGES", "EXACT"]
        ] * 2
        assert pull(weir, "SELECT title FROM latest WHERE reader = 'ida';") == [["Kim"]]
        assert pull(weir, "SELECT * FROM pages;") == []
        weir.sql("RESUME ALL;")
        assert pull(weir, "SELECT * FROM pages;") == [["ida", 7]]


def test_a_start_up_script_repeats_nothing(make_weir, tmp_path):
    script = tmp_path / "init.sql"
    text = (
        "CREATE TYPE label AS STRING;"
        + loans("loans")
        + loans("gifts")
        + "INSERT INTO gifts VALUES ('ida', 'Emma', 4);"
        + EARLIEST
        + "INSERT INTO loans SELECT * FROM gifts; ALTER STREAM loans ADD due label;"
        + totals("pages", "loans")
    )
    script.write_text(text)
    settings = {"ksql.logging.processing.topic.auto.create": "false"}
    weir = make_weir(settings, init=script)
    wait_until(lambda: pull(weir, "SELECT * FROM pages;") == [["ida", 4]], "the first row")
    before = set(queries(weir))

    script.write_text(text.replace("FROM loans", "FROM loans WHERE pages < 9"))
    weir.restart()
    weir.sql(
        "INSERT INTO gifts VALUES ('ida', 'Kim', 50); INSERT INTO gifts VALUES ('ida', '', 1);"
    )
    assert pull(weir, "SELECT * FROM pages;") == [["ida", 5]]
    assert set(queries(weir)) == before
    assert names(weir, "streams") == ["GIFTS", "LOANS"]


def test_a_stream_joins_a_view_and_a_captured_table(cache):
    weir = cache.weir
    cache.database.execute(
        "CREATE TABLE readers (name text PRIMARY KEY, branch text, age smallint, fax text);"
        "INSERT INTO readers VALUES ('ida', 'north', 31), ('max', 'north', 9)"
    )
    weir.sql(
        "CREATE MATERIALIZED VIEW branches AS SELECT count(*) AS members, branch FROM readers "
        "GROUP BY branch;"
        + loans("loans")
        + "CREATE STREAM placed AS SELECT b.branch, age, members "
        "FROM loans JOIN readers r ON reader = r.name JOIN branches b ON r.branch = b.branch;"
        "INSERT INTO loans VALUES ('ida', 'Emma', 4);"
    )
    assert wait_until(lambda: values(weir, "PLACED"), "the join") == [{"AGE": 31, "MEMBERS": 2}]
    assert list(weir.views()) == names(weir, "views") == ["branches"]
    assert pull(weir, "SELECT * FROM branches WHERE branch = 'north';") == [["north", 2]]
    assert "Query CSAS_PLACED" in refusal(weir.sql, "DROP MATERIALIZED VIEW branches;")

    cache.database.execute("ALTER TABLE readers DROP fax; UPDATE readers SET age = age + 1")
    weir.rows("branches")
    weir.restart()
    weir.sql("INSERT INTO loans VALUES ('max', 'Kim', 4);")
    wait_until(lambda: {"AGE": 10, "MEMBERS": 2} in values(weir, "PLACED"), "the second join")

    cache.database.execute("ALTER TABLE readers DROP age; UPDATE readers SET branch = 'south'")
    cause = 'table "public.readers" has another key, or no longer has column "AGE"'

    def is_noticed():
        """The join reads the table as it was until that has been loaded again."""
        weir.sql("INSERT INTO loans VALUES ('max', 'Kim', 4);")
        return cause in weir.log()

    wait_until(is_noticed, "the query to wait for its column")
    weir.sql("DROP STREAM placed; DROP MATERIALIZED VIEW branches; DROP CONNECTOR shop;")
