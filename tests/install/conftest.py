"""One build serves every test: the Dockerfile's, of a fresh clone, which makes the package."""

import ctypes
import functools
import os
import shutil
import subprocess

import pytest
from postgres_server import PostgresServer
from roots import Image, Root
from weir_server import ROOT

CLONE_NEWNET = 0x40000000


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    assert os.geteuid() == 0, "these tests make Debian roots, so they must run as root"
    path = tmp_path_factory.mktemp("install")
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def bootstrap(workspace):
    """Gives the bare root of a suite. Clone it before changing it."""
    return functools.cache(lambda suite: Root.bootstrap(suite, workspace / suite))


@pytest.fixture(scope="session")
def project(workspace):
    subprocess.run(["git", "clone", "--quiet", ROOT, workspace / "project"], check=True)
    return workspace / "project"


@pytest.fixture(scope="session")
def image(project, bootstrap, workspace):
    return Image(project, bootstrap, workspace)


@pytest.fixture(scope="session")
def package(image):
    (path,) = image.stages["build"].file("build").glob("weir_*.deb")
    return path


@pytest.fixture(scope="session")
def installed(package, bootstrap, workspace):
    """A bare root with the package, and only what that depends on."""
    root = bootstrap("bookworm").clone(workspace / "installed")
    shutil.copy(package, root.file("/tmp"))
    root.run(
        "apt-get update && DEBIAN_FRONTEND=noninteractive"
        f" apt-get install -y --no-install-recommends /tmp/{package.name}"
    )
    return root


@pytest.fixture
def own_network():
    """Gives the test a loopback of its own, on which every default port is free."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outer:
        assert libc.unshare(CLONE_NEWNET) == 0
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield
        assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def shop(own_network, project):
    """A connection to the example shop, which is at PostgreSQL's usual port."""
    server = PostgresServer()
    server.port = 5432
    with server:
        with server.connect() as admin:
            admin.execute("CREATE DATABASE shop")
        with server.connect("shop") as database:
            database.execute((project / "config/shop/postgres.sql").read_text())
            yield database
