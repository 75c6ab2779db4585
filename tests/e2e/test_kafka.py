"""Weir on a real broker: the log's contract, and views through kills, lost disks and outages."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from connect_client import Connector, file_sink, file_source
from harness import Cache
from kafka_server import KafkaServer
from postgres_server import free_port
from weir_server import WeirServer, binary, wait_until

TOTALS = """SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
            FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name"""


@pytest.mark.parametrize("suite", ["contract", "journal", "changelog"])
@pytest.mark.concurrent
def test_the_unit_suite_passes_on_kafka(kafka, suite):
    program = binary().parent / "tests" / f"test_log_{suite}"
    environment = {**os.environ, "TEST_BROKER": kafka.address}
    run = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr


def shop(weir, database):
    database.execute("""
        CREATE TABLE customers (id int PRIMARY KEY, name text);
        CREATE TABLE orders (id serial PRIMARY KEY, customer_id int, amount numeric(10,2));
        INSERT INTO customers SELECT n, 'c' || n FROM generate_series(1, 50) n""")
    order(database, 2000)
    cache = Cache(weir, database)
    cache.create_connector()
    cache.create_view("totals", TOTALS)
    cache.check()
    return cache


def order(database, count):
    database.execute(f"""INSERT INTO orders (customer_id, amount)
                         SELECT n % 50, n / 4.0 FROM generate_series(1, {count}) n""")


def test_views_outlast_a_kill_and_an_emptied_directory(make_weir, kafka, database):
    weir = make_weir(kafka.weir_settings())
    cache = shop(weir, database)
    database.execute("""UPDATE customers SET name = (
        SELECT string_agg(md5(n::text), '') FROM generate_series(1, 100000) n) WHERE id = 7""")
    cache.check()
    order(database, 5000)
    weir.restart(kill=True)
    cache.check()

    order(database, 100)
    weir.kill()
    shutil.rmtree(weir.data_directory)
    database.execute("DELETE FROM orders WHERE id % 3 = 0")
    weir.start()
    cache.check()
    assert weir.log().count('rows of table "public.orders"') == 1  # It was not loaded again.


def test_with_no_disk_a_clean_stop_keeps_the_slot(make_weir, kafka, database):
    weir = make_weir(kafka.weir_settings() | {"data.dir": ":memory:"})
    cache = shop(weir, database)
    weir.stop()
    slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
    assert database.value(slots) == 1
    order(database, 10)
    weir.start()
    cache.check()


def test_no_connector_may_write_to_the_changelog(make_weir, kafka, tmp_path):
    settings = kafka.weir_settings()
    weir = make_weir({**settings, "allowed.paths": str(tmp_path)})
    (tmp_path / "in.txt").write_text("line\n")
    config = file_source(tmp_path / "in.txt", f"{settings['group.id']}-weir-changelog")
    source = Connector(weir.connect_api, "source", config)
    assert "is internal" in source.await_state("FAILED")["trace"]


@pytest.mark.thorough
def test_an_outage_holds_up_commits_but_not_reads_or_a_stop(make_weir, database, tmp_path):
    settings = {
        "broker.session.timeout.ms": "3000",  # A killed broker waits this long to come back.
        "broker.heartbeat.interval.ms": "500",
    }
    with KafkaServer(settings) as broker:
        own = {"producer.transaction.timeout.ms": "3000", "allowed.paths": str(tmp_path)}
        weir = make_weir(broker.weir_settings() | own)
        output = tmp_path / "output"
        sink = Connector(weir.connect_api, "sink", file_sink(output, "lines"))
        broker.kcat("-P", "-t", "lines", given=b"before\n")
        wait_until(lambda: output.exists() and output.read_text(), "the sink to write")
        cache = shop(weir, database)
        before = weir.lookup("totals", 1).checked()
        broker.kill()
        order(database, 500)
        assert weir.lookup("totals", 1, consistency="strong", timeout_ms=300).status == 503
        assert weir.lookup("totals", 1).checked() == before
        answer = weir.api.request("PUT", "/v1/topics/t", {})
        assert (answer.status, broker.address in answer.json()["message"]) == (503, True)
        wait_until(lambda: broker.address in str(sink.tasks()), "the sink to say why it waits")
        broker.start()
        cache.check()
        broker.kcat("-P", "-t", "lines", given=b"after\n")
        wait_until(lambda: output.read_text() == "before\nafter\n", "the sink to go on", 60)
        assert weir.log().count("Connection refused") < 10

        broker.kill()
        order(database, 500)
        time.sleep(0.5)
        weir.stop()


@pytest.mark.thorough
def test_asking_for_a_sinks_offsets_in_an_outage_does_no_harm(make_weir, tmp_path):
    with KafkaServer() as kafka:
        weir = make_weir({**kafka.weir_settings(), "allowed.paths": str(tmp_path)})
        sink = Connector(weir.connect_api, "sink", file_sink(tmp_path / "out.txt", "lines"))
        os.kill(kafka.pid, signal.SIGSTOP)
        try:
            assert weir.connect_api.get("/connectors/sink/offsets").status == 500
        finally:
            os.kill(kafka.pid, signal.SIGCONT)
        assert sink.offsets() == []
        weir.stop()


def test_a_signal_ends_the_wait_for_a_first_broker():
    weir = WeirServer({"bootstrap.servers": f"127.0.0.1:{free_port()}"})
    with subprocess.Popen(weir.command(), stderr=subprocess.PIPE) as process:
        assert any(b"Connection refused" in line for line in process.stderr)
        process.terminate()
        assert process.wait(timeout=30) == 0
    weir.close()


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("log.retention.hours", "1", "is for the embedded log"),
        ("producer.linger.sm", "1", 'Did you mean "linger.ms"'),
        ("producer.acks", "most", '"acks"'),
        ("consumer.enable.auto.commit", "true", "once the sink has its record"),
        ("producer.plugin.library.paths", "x.so", "no such setting"),
        ("sasl.jaas.config", 'x.PlainLoginModule required password="s3cret', "a username and"),
        ("group.id", "a b", "not a valid name"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_at_once(name, value, words):
    with pytest.raises(RuntimeError) as caught:
        WeirServer({"bootstrap.servers": f"127.0.0.1:{free_port()}", name: value}).__enter__()
    assert words in str(caught.value)
    assert "s3cret" not in str(caught.value)
