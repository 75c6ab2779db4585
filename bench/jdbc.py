"""The JDBC sink's upserts, beside psql sending the same rows in multi-row statements."""

from __future__ import annotations

import tempfile
import time
from itertools import islice
from pathlib import Path

from connect_client import JSON, Connector, file_source
from report import Figure
from shop import Shop
from weir_server import WeirServer, wait_until

from connect import ORDER_TYPES, orders, write_orders

ROWS_PER_STATEMENT = 1000
COLUMNS = """(id bigint PRIMARY KEY, customer_id int, status text, amount float8, paid boolean,
              email text, placed_at bigint)"""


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
        "connection.url": f"jdbc:postgresql://127.0.0.1:{shop.postgres.port}/shop?user=postgres",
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
    count = shop.orders // 5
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
