"""The package, the image's steps and `make install`, each in a Debian root of its own."""

import configparser
import contextlib
import copy
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import yaml
from weir_server import Client, wait_until


def is_up():
    with contextlib.suppress(OSError), contextlib.closing(Client(8088)) as client:
        return client.get("/healthcheck").status == 200


@contextlib.contextmanager
def serving(root, words):
    """Runs Weir in the root, and gives its user's id. It must stop cleanly on SIGTERM."""
    process = subprocess.Popen(root.command(words), stdin=subprocess.DEVNULL)
    try:
        wait_until(lambda: process.poll() is not None or is_up(), "Weir to start")
        assert process.poll() is None
        weir = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        try:
            yield int(re.search(r"Uid:\s+(\d+)", Path(f"/proc/{weir}/status").read_text())[1])
        finally:
            os.kill(weir, signal.SIGTERM)
        assert process.wait(timeout=30) == 0
    finally:
        process.kill()
        process.wait()


def readme_statements(project):
    return re.search(r'weir sql -e "(.*?)"', (project / "README.md").read_text(), re.S)[1]


def assert_follows(shop):
    shop.execute("INSERT INTO orders (customer_id, amount) VALUES (42, 10)")
    totals = "SELECT count(*), sum(amount) FROM orders WHERE customer_id = 42"
    with contextlib.closing(Client(8088)) as client:
        row = client.get("/v1/views/customer_totals/42", consistency="strong").checked()
        assert (row["orders"], row["total"]) == shop.execute(totals).fetchone()
        assert client.get("/ui/").status == 200


def as_service(root):
    """The root as the unit's user sees it, and the unit's command."""
    unit = configparser.ConfigParser()
    assert unit.read(root.file("/lib/systemd/system/weir.service"))
    service = copy.copy(root)
    service.user = unit["Service"]["User"]
    service.directory = unit["Service"]["WorkingDirectory"]
    return service, shlex.split(unit["Service"]["ExecStart"])


def test_the_package_runs_the_main_job(installed, project, shop):
    service, command = as_service(installed)
    with serving(service, command) as user_id:
        assert 100 <= user_id < 1000
        installed.run(shlex.join(["weir", "sql", "-e", readme_statements(project)]))
        assert_follows(shop)
    with serving(service, command):
        assert_follows(shop)


def test_the_packages_files(installed):
    private = "/etc/weir/weir.properties /etc/weir/init.sql /var/lib/weir"
    modes = installed.run(f"stat -c '%U:%G %a' {private}").splitlines()
    assert modes == ["root:weir 640", "root:weir 640", "weir:weir 700"]
    assert installed.file("/usr/share/man/man1/weir.1.gz").is_file()
    assert installed.file("/etc/systemd/system/multi-user.target.wants/weir.service").is_symlink()


def test_an_upgrade_keeps_settings_and_a_purge_keeps_data(installed, package, workspace):
    root = installed.clone(workspace / "purged")
    root.run("echo '# mine' >>/etc/weir/weir.properties && touch /var/lib/weir/kept")
    root.run(f"dpkg --install /tmp/{package.name} && grep mine /etc/weir/weir.properties")
    assert "/var/lib/weir" in root.run("dpkg --purge weir")
    assert not root.file("/etc/weir").exists()
    assert not root.file("/usr/bin/weir").exists()
    assert root.file("/var/lib/weir/kept").exists()


def test_lintian_finds_no_error(package):
    subprocess.run(["lintian", "--allow-root", "--fail-on=error", package], check=True)


def test_the_image_runs_the_main_job_without_root(image, project, shop):
    health_check = image.root.command(image.health_check)
    assert subprocess.run(health_check).returncode != 0
    with serving(image.root, image.entry_point + image.arguments) as user_id:
        assert user_id == 10001
        assert subprocess.run(health_check).returncode == 0
        image.root.run(shlex.join(["weir", "sql", "-e", readme_statements(project)]))
        assert_follows(shop)


def test_the_image_runs_as_the_kubernetes_sidecar(image, project, shop):
    manifests = yaml.safe_load_all((project / "config/kubernetes/sidecar.yaml").read_text())
    kinds = {manifest["kind"]: manifest for manifest in manifests}
    _, sidecar = kinds["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    pod = copy.deepcopy(image.root)
    assert int(pod.user) == sidecar["securityContext"]["runAsUser"]
    pod.environment["WEIR_DATA_DIR"] += "-of-sidecar"
    for variable in sidecar["env"]:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        value = kinds["Secret"]["stringData"][secret["key"]] if secret else variable["value"]
        pod.environment[variable["name"]] = value
    for name, text in kinds["ConfigMap"]["data"].items():
        pod.file(f"/etc/weir/{name}").write_text(text)

    with serving(pod, image.entry_point + sidecar["args"]):
        assert_follows(shop)
        for probe in "startupProbe", "livenessProbe":
            pod.run(f"curl -fsS http://127.0.0.1:8088{sidecar[probe]['httpGet']['path']}")


def test_a_plugin_builds_against_what_make_install_leaves(image, project):
    build = image.stages["build"]
    build.file("/tmp/example.c").write_text((project / "examples/plugin/example.c").read_text())
    build.run("make install DESTDIR='/tmp/a stage' PREFIX=/opt/weir")
    build.run("cd '/tmp/a stage/opt/weir' && gcc -shared -fPIC -Iinclude /tmp/example.c")
    assert build.run("'/tmp/a stage/opt/weir/bin/weir' --version").startswith("weir ")
