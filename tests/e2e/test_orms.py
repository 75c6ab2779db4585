"""What real Django and SQLAlchemy send for a small forum's pages runs unedited."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROWS = """
    INSERT INTO forum_author (name, active, settings) SELECT chr(65 + n) || 'uthor', n % 3 > 0,
        CASE WHEN n > 1 THEN jsonb_build_object('theme', 'dark', 'size', n) END
        FROM generate_series(0, 7) n;
    INSERT INTO forum_tag (name) SELECT 'tag' || n FROM generate_series(0, 4) n;
    INSERT INTO forum_post (author_id, editor_id, title, score, tip, created)
        SELECT n % 6 + 1, nullif(n % 4, 0), 'Post ' || n, n * 7 % 41, nullif(n % 5, 0) * 1.25,
               now() - n * interval '49 hours' FROM generate_series(1, 40) n;
    INSERT INTO forum_post_tags (post_id, tag_id) SELECT p.id, t.id FROM forum_post p, forum_tag t
        WHERE (p.id + t.id) % 3 = 0;
    INSERT INTO forum_comment (post_id, author_id, body)
        SELECT n * n % 37 + 1, n % 8 + 1, 'Reply ' || n FROM generate_series(1, 60) n
"""
CHANGES = [
    "UPDATE forum_post SET score = 50 - score, author_id = id % 7 + 1 WHERE id % 3 = 0",
    "UPDATE forum_post SET created = created + interval '40 days', editor_id = 5 WHERE id % 7 = 0",
    "DELETE FROM forum_comment WHERE id % 2 = 0; DELETE FROM forum_post_tags WHERE id % 4 = 0",
    "UPDATE forum_author SET name = 'B' || name, active = NOT active WHERE id < 4",
]


def generate(script, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent.parent / "build" / "orms")}
    command = [sys.executable, HERE / "orms" / script, *arguments]
    return json.loads(subprocess.check_output(command, env=environment))


def with_view_names(database, query):
    """The query under the names that a view gives to columns which share one."""
    seen = Counter()
    names = []
    for column in database.execute(query).description:
        seen[column.name] += 1
        names.append(column.name + (f"_{seen[column.name]}" if seen[column.name] > 1 else ""))
    return "SELECT * FROM ({}) named ({})".format(query, ", ".join(f'"{name}"' for name in names))


@pytest.mark.thorough
def test_generated_queries_run_unedited(bare_cache):
    database = bare_cache.database
    queries = generate("django_pages.py", database.url, ROWS)
    queries += generate("sqlalchemy_pages.py", database.url)
    assert len(queries) > 50
    bare_cache.create_connector()
    for number, query in enumerate(queries):
        bare_cache.create_view(f"page{number}", query)
        bare_cache.queries[f"page{number}"] = with_view_names(database, query)
    bare_cache.check()
    for change in CHANGES:
        database.execute(change)
        bare_cache.check()
