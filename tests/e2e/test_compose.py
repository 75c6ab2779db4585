"""The Compose files fit Weir. No container is started."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from kafka_server import KafkaServer
from postgres_server import PostgresServer
from weir_server import ROOT


@pytest.fixture(scope="module")
def services():
    result = subprocess.run(["docker-compose", "config"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def mounted(service, prefix):
    """The file that the service sees under the prefix."""
    volumes = [volume.split(":") for volume in service["volumes"]]
    (source,) = (volume[0] for volume in volumes if volume[1].startswith(prefix))
    return Path(source)


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 2
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_the_mounted_files_cache_the_shop(services, make_weir, tmp_path, monkeypatch):
    settings = dict(word.split("=") for word in services["postgres"]["command"] if "=" in word)
    name = services["postgres"]["environment"]["POSTGRES_DB"]
    assert settings["wal_level"] == "logical"
    for variable, value in services["weir"]["environment"].items():
        monkeypatch.setenv(variable, value)

    with PostgresServer(settings, password_auth=True) as postgres:
        with postgres.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        with postgres.connect(name) as database:
            script = mounted(services["postgres"], "/docker-entrypoint-initdb.d/")
            database.execute(script.read_text())
            statements = mounted(services["weir"], services["weir"]["command"][-1]).read_text()
            assert "@postgres:5432/" in statements
            init = tmp_path / "init.sql"
            init.write_text(statements.replace("@postgres:5432/", f"@127.0.0.1:{postgres.port}/"))
            weir = make_weir(init=init)

            database.execute("INSERT INTO orders (customer_id, amount) VALUES (42, 10)")
            row = weir.lookup("customer_totals", 42, consistency="strong").checked()
            totals = "SELECT count(*), sum(amount) FROM orders WHERE customer_id = 42"
            assert (row["orders"], row["total"]) == database.execute(totals).fetchone()
            weir.stop()


@pytest.mark.thorough
def test_the_clusters_files_count_words(make_weir):
    command = ["docker-compose", "config"]
    listing = subprocess.check_output(command, cwd=ROOT / "config/cluster", text=True)
    nodes = [each for each in yaml.safe_load(listing)["services"].values() if "build" in each]
    assert [node["hostname"] for node in nodes] == ["weir-1", "weir-2", "weir-3"]
    with KafkaServer() as broker:
        settings = broker.weir_settings()
        weirs = [make_weir(settings, mounted(node, node["command"][-1])) for node in nodes]
        weirs[1].sql("INSERT INTO lines VALUES ('To be, or not to be');")
        for weir in weirs:
            assert weir.lookup("word_counts", "to", consistency="strong").json()["COUNT"] == 2
            weir.stop()


def test_the_files_that_the_image_copies_first_suffice_for_make(tmp_path):
    """`make test-install` runs all the steps, but is slow."""
    first, _, _ = (ROOT / "Dockerfile").read_text().partition("COPY . .")
    for source, target in re.findall(r"^COPY (\S+) (\S+)$", first, re.MULTILINE):
        (tmp_path / target).mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / source, tmp_path / target)
    [goals] = re.findall("^RUN make (.*)$", first, re.MULTILINE)
    trial = subprocess.run(["make", "-n", *goals.split()], cwd=tmp_path, capture_output=True)
    assert trial.returncode == 0, trial.stderr
