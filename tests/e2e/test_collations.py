"""Text sorts as the database sorts it, or the view is refused with the reason."""

import random
import shutil
import subprocess

import pytest
from harness import Cache, Database, refusal
from postgres_server import PostgresServer, make_directory

# Few letters make many ties, and glibc's keys and comparison break some of those differently.
TIES = "aAá9 -\u0301"
ALPHABET = "aAáÁäbBcßsSzZéEe  --_.'019ñÑøЖжΩ中😀\u00ad\u0301"
QUERIES = [
    "SELECT array_agg(id ORDER BY name, id) AS ids FROM words",
    "SELECT array_agg(id ORDER BY code DESC, id) AS ids FROM words",
    "SELECT id % 9 AS k, min(name), max(code), greatest(min(name), 'b') FROM words GROUP BY 1",
    "SELECT id, name < other AS a, name >= 'e' AS b FROM words",
    "SELECT id, ARRAY[name] > ARRAY[other::text] AS later FROM words",
    "SELECT array_agg(id ORDER BY to_jsonb(name), id) AS ids FROM words",
    "SELECT array_agg(id ORDER BY swedish, id) AS ids FROM words",
    "SELECT id, name FROM words ORDER BY name, id LIMIT 20",
    "SELECT id, rank() OVER (ORDER BY name DESC) FROM words",
]


@pytest.fixture(scope="module")
def locales():
    directory = make_directory("weir-locales-")
    subprocess.run(
        ["localedef", "-i", "en_US", "-f", "UTF-8", directory / "en_US.UTF-8"], check=True
    )
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(autouse=True)
def without_the_c_librarys_leak(monkeypatch, tmp_path):
    """newlocale never frees its copy of LOCPATH."""
    (tmp_path / "leaks").write_text("leak:__argz_add_sep\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={tmp_path / 'leaks'}")


@pytest.fixture(scope="module")
def english(locales):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCPATH", str(locales))
        server = PostgresServer(initdb_options=["--encoding=UTF8", "--locale=en_US.UTF-8"])
        server.start()
    yield server
    server.close()


def add_words(database, first, count):
    chance = random.Random(first)

    def word():
        return "".join(chance.choices(chance.choice([TIES, ALPHABET]), k=chance.randint(0, 6)))

    rows = [(first + i, word(), word()) for i in range(count)]
    database.execute(
        "INSERT INTO words SELECT id, a, b, b, a"
        " FROM unnest(%s::int[], %s::text[], %s::text[]) t(id, a, b)",
        list(map(list, zip(*rows, strict=True))),
    )


def cache_of_words(server, weir, name, options=""):
    cache = Cache(weir, Database(server, name, options))
    cache.database.execute("""
        CREATE TABLE words (id int PRIMARY KEY, name text, other varchar, code char(7),
                            swedish text COLLATE "sv-x-icu")""")
    add_words(cache.database, 0, 1500)
    cache.create_connector()
    return cache


@pytest.mark.thorough
@pytest.mark.parametrize("provider", ["libc", "icu"])
def test_text_sorts_as_in_the_database(english, locales, make_weir, monkeypatch, provider):
    monkeypatch.setenv("LOCPATH", str(locales))
    options = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'de'" if provider == "icu" else ""
    cache = cache_of_words(english, make_weir(), provider, options)
    for i, query in enumerate(QUERIES):
        cache.create_view(f"v{i}", query)
    cache.check()
    add_words(cache.database, 5000, 100)
    cache.database.execute("DELETE FROM words WHERE id % 3 = 0 OR name < '1'")
    cache.check()


@pytest.mark.thorough
def test_a_missing_locale_is_named(english, locales, make_weir, monkeypatch, tmp_path):
    monkeypatch.setenv("LOCPATH", str(locales))
    cache = cache_of_words(english, make_weir(), "missing")
    cache.create_view("first", "SELECT min(name) FROM words")
    cache.check()

    cache.weir.stop()
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    cache.weir.start()
    reason = 'The locale "en_US.UTF-8" is not installed'
    assert reason in refusal(cache.weir.rows, "first")
    assert reason in refusal(cache.create_view, "last", "SELECT max(name) FROM words")
    cache.create_view("by_bytes", 'SELECT max(name COLLATE "C") FROM words')
    cache.check("by_bytes")
