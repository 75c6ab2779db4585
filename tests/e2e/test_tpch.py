"""All 22 TPC-H queries equal PostgreSQL's answers, after the load and after random changes."""

import random

import pytest
import tpch
from weir_server import wait_until

# `n` chooses the rows that each one changes.
CHANGES = [
    "UPDATE lineitem SET l_quantity = l_quantity * 7 % 50 + 1, l_discount = {n} % 11 / 100.0 "
    "WHERE l_orderkey % 199 = {n}",
    "UPDATE lineitem SET l_quantity = 50 WHERE l_orderkey % 997 = {n}",
    "UPDATE lineitem SET l_receiptdate = l_commitdate + {n} % 5 - 2, l_shipdate = l_shipdate - 90 "
    "WHERE l_partkey % 101 = {n}",
    "DELETE FROM lineitem WHERE (l_orderkey + l_linenumber) % 307 = {n}",
    "INSERT INTO lineitem SELECT l_orderkey, l_partkey, l_suppkey, l_linenumber + 10 + {n}, "
    "l_quantity, l_extendedprice, l_discount, l_tax, 'R', l_linestatus, l_shipdate, l_commitdate, "
    "l_receiptdate, l_shipinstruct, 'AIR', l_comment FROM lineitem WHERE l_orderkey % 211 = {n} "
    "ON CONFLICT DO NOTHING",
    "UPDATE orders SET o_orderdate = o_orderdate + 200, o_orderstatus = 'F', "
    "o_custkey = o_custkey % 1499 + 1 WHERE o_orderkey % 149 = {n}",
    "DELETE FROM orders WHERE o_custkey % 251 = {n}",
    "UPDATE customer SET c_nationkey = {n} % 25, c_acctbal = 9000 - c_acctbal, "
    "c_mktsegment = 'BUILDING' WHERE c_custkey % 101 = {n}",
    "UPDATE supplier SET s_nationkey = (ARRAY[3, 6, 7, 20])[{n} % 4 + 1] WHERE s_suppkey = {n}",
    "UPDATE supplier SET s_comment = 'Customer Complaints' WHERE s_suppkey = {n}",
    "UPDATE part SET p_brand = 'Brand#23', p_container = 'MED BOX', p_size = 15, "
    "p_name = 'forest green', p_type = 'SMALL PLATED BRASS' WHERE p_partkey % 199 = {n}",
    "UPDATE partsupp SET ps_supplycost = 1000 - ps_supplycost, ps_availqty = {n} * 90 "
    "WHERE ps_partkey % 103 = {n}",
]


@pytest.mark.thorough
def test_tpch_equals_postgresql(bare_cache):
    weir, database = bare_cache.weir, bare_cache.database
    rng = random.Random(22)
    with database.connect() as connection:
        tpch.load(connection, 0.01)
    bare_cache.create_connector()
    queries = tpch.queries()
    assert len(queries) == 22
    for number, query in queries.items():
        bare_cache.create_view(f"q{number}", query)
    wait_until(
        lambda: all(view["state"] != "backfilling" for view in weir.views().values()),
        "the views to load",
        timeout=600,
    )
    bare_cache.check()
    answered = set()
    for _ in range(3):
        for change in rng.sample(CHANGES, len(CHANGES)):
            database.execute(change.format(n=rng.randrange(1, 100)))
        bare_cache.check()
        answered |= {name for name in bare_cache.queries if weir.rows(name)}
    assert answered == set(bare_cache.queries)
