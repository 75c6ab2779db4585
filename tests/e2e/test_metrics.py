"""/metrics, /v1/ready, the example alerts and JSON logs."""

import json
import re

import pytest
from capture_tools import ITEMS, Proxy, cache_items
from connect_client import file_sink, file_source
from harness import PASSWORD, Cache
from kafka_server import KafkaServer
from operations_tools import Metrics, await_metric, await_problems, problems, promtool
from stream_tools import run
from task_tools import append, await_lines
from weir_server import ROOT


def test_tables_and_views_are_counted_until_they_are_dropped(cache):
    weir = cache.weir
    odd_name = 'a "b"\\\nc'
    cache_items(cache)
    weir.sql('CREATE MATERIALIZED VIEW "a ""b""\\\nc" AS SELECT count(*) FROM items;')
    assert weir.rows(odd_name) == [{"count": 20}]
    before = Metrics(weir)
    cache.database.execute(
        "UPDATE items SET amount = 0 WHERE id <= 3; DELETE FROM items WHERE id = 9"
    )
    assert weir.lookup("v", 1, consistency="strong").status == 200
    assert weir.lookup("v", 9).status == 404
    weir.views()

    metrics = Metrics(weir)
    promtool("check", "metrics", given=metrics.text)

    def growth(name, **labels):
        return metrics.get(name, **labels) - (before.get(name, **labels) or 0)

    table = {"connector": "SHOP", "table": "public.items"}
    assert metrics.state("weir_connector_state", connector="SHOP", type="source") == "running"
    assert metrics.get("weir_connector_changes_total", connector="SHOP") == 24
    assert metrics.get("weir_connector_lag_seconds", connector="SHOP") < 30
    assert metrics.state("weir_table_state", **table) == "live"
    assert metrics.get("weir_table_rows", **table) == 19
    assert growth("weir_table_changes_total", **table) == 4
    assert metrics.state("weir_view_state", view="v") == "live"
    assert metrics.get("weir_view_rows", view="v") == 19
    assert metrics.get("weir_view_rows", view=r"a \"b\"\\\nc") == 1
    assert growth("weir_view_changes_total", view="v") == 7
    assert growth("weir_view_reads_total", view="v") == 2
    assert growth("weir_http_requests_total", code="404") == 1
    assert metrics.get("weir_ready") == 1

    weir.sql("DROP CONNECTOR shop CASCADE;")
    assert not [
        labels for _, labels, _ in Metrics(weir).samples if {"view", "connector"} & {*labels}
    ]


@pytest.mark.concurrent
def test_a_load_shows_its_progress(bare_cache):
    weir = bare_cache.weir
    bare_cache.database.execute(ITEMS.replace("20", "3000") + "ANALYZE items")
    bare_cache.create_connector({"snapshot.max.rows.per.second": 200})
    bare_cache.create_view("v", "SELECT id FROM items")
    await_metric(weir, "weir_table_snapshot_rows", lambda rows: 0 < rows < 3000)
    metrics = Metrics(weir)
    assert metrics.state("weir_table_state") == "loading"
    assert metrics.get("weir_table_snapshot_expected_rows") == 3000
    assert metrics.get("weir_view_backfill_expected_rows", view="v") == 6000
    assert problems(weir) == []
    assert problems(weir, view="v") == ["view v backfilling"]
    assert problems(weir, view="w") == ["view w missing"]
    assert weir.api.get("/v1/ready", max_lag_ms="soon").status == 400


def test_tasks_and_stream_queries_are_counted(worker):
    weir = worker.weir
    source = worker.create(file_source(worker.input, worker.topic))
    sink = worker.create(file_sink(worker.output, worker.topic))
    append(worker.input, "one\ntwo\nthree\n")
    await_lines(worker.output, 3)
    await_metric(weir, "weir_connector_records_total", 3, connector=source.name)
    await_metric(weir, "weir_connector_records_total", 3, connector=sink.name)
    await_metric(weir, "weir_sink_lag_seconds", 0, connector=sink.name, task="0")
    sink.call("PUT", "/pause")
    await_metric(weir, "weir_connector_state", "paused", connector=sink.name, type="sink")

    run(
        weir,
        "CREATE STREAM s (n INT) WITH (kafka_topic='s', value_format='JSON', partitions=1);"
        "CREATE STREAM big AS SELECT n FROM s WHERE n > 1;",
    )
    records = [{"value": {"n": 1}}, {"value": {"n": 2}}, {"value": {"n": "x"}}]
    weir.api.post("/v1/topics/s/records?wait=true", {"records": records}).checked()
    await_metric(weir, "weir_query_lag_seconds", 0)
    metrics = Metrics(weir)
    promtool("check", "metrics", given=metrics.text)
    assert metrics.state("weir_query_state") == "running"
    assert metrics.get("weir_query_read_records_total") == 3
    assert metrics.get("weir_query_written_records_total") == 1
    assert metrics.get("weir_query_errors_total") == 1


def test_readiness_tells_a_stalled_source_from_an_idle_one(weir, database):
    cache = Cache(weir, database)
    with Proxy(database) as proxy:
        cache.create_connector({"connection.url": proxy.url})
        cache_items(cache)
        await_problems(weir, max_lag_ms=1000)

        proxy.flowing.clear()
        await_problems(weir, "connector SHOP lagging", max_lag_ms=1000)
        proxy.flowing.set()
        await_problems(weir, max_lag_ms=1000)
    await_problems(weir, "connector SHOP stalled")
    metrics = Metrics(weir)
    assert metrics.state("weir_connector_state") == "stalled"
    assert metrics.get("weir_ready") == 0
    assert weir.api.get("/healthcheck").status == 200


@pytest.mark.thorough
def test_readiness_notices_a_broker_outage(make_weir):
    with KafkaServer() as broker:
        weir = make_weir(broker.weir_settings())
        await_problems(weir)
        broker.kill()
        await_problems(weir, "broker unreachable")
        assert Metrics(weir).get("weir_broker_up") == 0
        broker.start()
        await_problems(weir)
        weir.stop()


def test_the_manual_lists_every_metric_and_the_alerts_use_no_other():
    def names(path):
        return set(
            re.findall(r"\b(?:weir|process)_[a-z_]+(?=[`\"{\[ \n])", (ROOT / path).read_text())
        )

    defined = names("src/base/metrics.def")
    assert defined <= names("docs/operations.md")
    assert names("config/alerts.yml") <= defined
    promtool("check", "rules", ROOT / "config/alerts.yml")


@pytest.mark.thorough
def test_each_alert_fires_on_its_trouble_and_none_on_a_healthy_server(cache, tmp_path):
    cache_items(cache)
    await_metric(cache.weir, "weir_slot_wal_bytes", lambda _: True)
    healthy = {
        name + "{" + ",".join(f'{k}="{v}"' for k, v in (labels | {"job": "weir"}).items()) + "}": (
            f"{value:f}x60"
        )
        for name, labels, value in Metrics(cache.weir).samples
    }
    troubles = {
        "WeirDown": ('up{job="weir"}', "0x60"),
        "WeirStoreTakesNoWrites": ('weir_store_state{state="full"', "1x60"),
        "WeirStoreReopened": ("weir_store_reopenings_total", "0x55 1x5"),
        "WeirDiskFillsSoon": ("weir_disk_free_bytes", "9000000000-100000000x60"),
        "WeirBrokerDown": ("weir_broker_up", "0x60"),
        "WeirConnectorDown": ('weir_connector_state{.*"stalled"', "1x60"),
        "WeirSlotNearBudget": ("weir_slot_wal_bytes", "5000000000x60"),
        "WeirViewFailed": ('weir_view_state{.*"failed"', "1x60"),
        "WeirViewLags": ("weir_view_lag_seconds", "0+60x60"),
        "WeirSinkLags": ('weir_sink_lag_seconds{connector="out"}', "0+60x60"),
        "WeirQueryStalled": ('weir_query_state{state="stalled"}', "1x60"),
        "WeirShortOfDescriptors": ("process_open_fds", "9000000000x60"),
    }
    rules = ROOT / "config/alerts.yml"
    assert re.findall(r"alert: (\w+)", rules.read_text()) == list(troubles)

    def case(series, *alerts):
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "60m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}

    cases = [case(healthy)]
    for alert, (pattern, values) in troubles.items():
        name = next((name for name in healthy if re.match(pattern, name)), pattern)
        cases.append(case(healthy | {name: values}, alert))
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_json_logs_have_one_object_a_line(make_weir, database):
    weir = make_weir({"logging.format": "json"}, environment={"WEIR_NO_SUCH": "1"})
    cache = Cache(weir, database)
    with Proxy(database) as proxy:
        cache.create_connector({"connection.url": proxy.url})
        cache_items(cache)
        weir.sql('CREATE MATERIALIZED VIEW "a\n""é" AS SELECT count(*) FROM items;')
    await_problems(weir, "connector SHOP stalled")
    weir.stop()
    weir.settings["data.dir"] = str(weir.log_path)
    with pytest.raises(RuntimeError):
        weir.start()

    lines = [json.loads(line) for line in weir.log().splitlines()]
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    assert any("WEIR_NO_SUCH" in line["message"] and line["level"] == "WARNING" for line in lines)
    assert any('"a\n"é"' in line["message"] for line in lines)
    assert lines[-1]["level"] == "FATAL" and "data.dir" in lines[-1]["hint"]
    assert PASSWORD not in weir.log()
