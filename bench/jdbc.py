"""The JDBC source's reads and the sink's upserts, beside psql doing the same."""

from __future__ import annotations

import tempfile
import time
from itertools import islice
from pathlib import Path

from connect_client import JSON, Connector, file_source
from processes import memory_mb
from report import Figure
from shop import Shop
from weir_server import WeirServer, wait_until

from connect import ORDER_TYPES, orders, write_orders

ROWS_PER_STATEMENT = 1000
COLUMNS = """(id bigint PRIMARY KEY, customer_id int, status text, amount float8, paid boolean,
              email text, placed_at bigint)"""


def jdbc_url(shop: Shop) -> str:
    return f"jdbc:postgresql://127.0.0.1:{shop.postgres.port}/{shop.name}?user=postgres"


def run_source(shop: Shop, query: str) -> tuple[float, float]:
    """The rows a second and the peak memory of a new Weir that writes the query to a topic."""
    count = shop.value(f"SELECT count(*) FROM ({query}) AS q")
    config = {
        "connector.class": "jdbc",
        "connection.url": jdbc_url(shop),
        "query": query,
        "topic.prefix": "orders",
        "poll.interval.ms": "3600000",
        "value.converter": JSON,
        "value.converter.schemas.enable": "false",
    }
    with WeirServer() as weir:

        def has_all() -> bool:
            answer = weir.api.get("/v1/topics/orders")
            return answer.status == 200 and answer.json()["offsets"][0]["end"] == count

        start = time.monotonic()
        Connector(weir.connect_api, "poll", config)
        wait_until(has_all, "the last row", 600)
        return count / (time.monotonic() - start), memory_mb(weir.pid, "VmHWM")


def measure_source(shop: Shop) -> list[Figure]:
    query = "SELECT * FROM orders"
    count = shop.value(f"SELECT count(*) FROM ({query}) AS q")
    start = time.monotonic()
    copy = f"--command=COPY ({query}) TO STDOUT"
    shop.postgres.run("psql", "--no-psqlrc", "--output=/dev/null", copy, shop.url)
    baseline = count / (time.monotonic() - start)
    rate, peak = run_source(shop, query)
    _, small_peak = run_source(shop, f"{query} LIMIT {count // 10}")
    return [
        Figure("JDBC source, rows/s, vs COPY TO", rate, baseline, at_least=0.5),
        Figure("JDBC source, peak MB, vs a tenth of the rows", peak, small_peak, at_most=1.25),
    ]


def write_script(path: Path, count: int) -> None:
    updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in ORDER_TYPES if name != "id")
    rows = (repr(tuple(order.values())) for order in orders(count))
    with path.open("w") as file:
        while values := ",".join(islice(rows, ROWS_PER_STATEMENT)):
            file.write(f"INSERT INTO by_psql VALUES {values} ON CONFLICT (id) DO UPDATE ")
            file.write(f"SET {updates};\n")


def time_sink(shop: Shop, directory: Path, count: int) -> float:
    path = directory / "orders.json"
    write_orders(path, count, has_schemas=True)
    config = {
        "connector.class": "jdbc-sink",
        "connection.url": jdbc_url(shop),
        "topics": "by_weir",
        "value.converter": JSON,
        "insert.mode": "upsert",
        "pk.mode": "record_value",
        "pk.fields": "id",
    }
    last = f"SELECT FROM by_weir WHERE id = {count - 1}"
    with WeirServer({"allowed.paths": str(directory)}) as weir:
        source = Connector(weir.connect_api, "orders", file_source(path, "by_weir"))
        end = {"position": path.stat().st_size}
        wait_until(lambda: end in [place["offset"] for place in source.offsets()], "the topic", 600)
        start = time.monotonic()
        Connector(weir.connect_api, "copy", config)
        wait_until(lambda: shop.database.execute(last).rowcount, "the last row", 600)
        return time.monotonic() - start


def measure_sink(shop: Shop) -> list[Figure]:
    count = shop.orders // 10
    shop.database.execute(f"CREATE TABLE by_psql {COLUMNS}; CREATE TABLE by_weir {COLUMNS}")
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as name:
        script = Path(name) / "orders.sql"
        Path(name).chmod(0o755)
        write_script(script, count)
        start = time.monotonic()
        shop.postgres.run("psql", "--no-psqlrc", "--quiet", f"--file={script}", shop.url)
        baseline = count / (time.monotonic() - start)
        weir = count / time_sink(shop, Path(name), count)
    if shop.database.execute("TABLE by_psql EXCEPT TABLE by_weir").rowcount:
        raise AssertionError("the sink's table differs from psql's")
    return [Figure("JDBC sink, upserts/s, vs psql", weir, baseline, at_least=0.5)]
