"""Generated queries over generated tables equal PostgreSQL, as generated transactions commit."""

import os
import random

import pytest
from generated_queries import QueryGenerator
from generated_schema import filling, make_tables, transaction
from weir_server import WeirError

QUERIES_FOR_A_SCHEMA = 50
SCHEMAS = 200 if os.environ.get("SOAK") else 1


def failures(step, names):
    """Tries every view, since one difference says less than all of them."""
    found = []
    for name in names:
        try:
            step(name)
        except (AssertionError, WeirError) as error:
            found.append(f"{name}: {error}")
    return found


@pytest.mark.randomised
@pytest.mark.parametrize("seed", range(SCHEMAS))
def test_generated_queries(cache, seed):
    generator = random.Random(seed)
    tables = make_tables(generator)
    writer = QueryGenerator(generator, tables)
    queries = {f"v{number}": writer.statement() for number in range(QUERIES_FOR_A_SCHEMA)}
    cache.database.execute("SET jit = off")
    cache.database.execute(filling(generator, tables))

    found = failures(lambda name: cache.create_view(name, queries[name]), queries)
    for _ in range(4):
        if found := found + failures(cache.check, cache.queries):
            break
        for _ in range(generator.randint(2, 12)):
            cache.database.execute(transaction(generator, tables))
        if generator.random() < 0.1:
            cache.weir.restart(kill=True)
    found = found or failures(cache.check, cache.queries)
    assert not found, "\n\n".join(f"{text}\n{queries[text.split(':')[0]]}" for text in found)
