"""A connector that cannot work is refused with the remedy, and leaves nothing behind."""

import psycopg
import pytest
from capture_tools import cache_items, make_role, publications, remedy, slots
from daemons import Pooler
from harness import PASSWORD, ROLE, Cache, Database, refusal
from postgres_server import PostgresServer, free_port


def refused(cache, options=None):
    message = refusal(cache.create_connector, options)
    assert cache.weir.connect_api.get("/connectors").json() == []
    assert slots(cache.database) == publications(cache.database) == []
    assert "s3cret" not in message + cache.weir.log()
    return message


def test_bad_settings_name_the_cause(bare_cache):
    server, name = bare_cache.database.server, bare_cache.database.name
    address = f"127.0.0.1:{server.port}/{name}"
    for options, cause in (
        ({"connection.url": server.url(name, ROLE, "wrong-s3cret")}, "password authentication"),
        ({"connection.url": server.url(name, ROLE)}, "database.password"),
        ({"connection.url": f"{server.url(name, ROLE)}?passfile=passwords"}, "allowed.paths"),
        ({"database.sslkey": "client.key"}, "allowed.paths"),
        ({"connection.url": server.url("absent", ROLE, PASSWORD)}, '"absent" does not exist'),
        ({"connection.url": f"postgresql://app:s3cret@127.0.0.1:{free_port()}/x"}, "refused"),
        ({"connection.url": f"postgresql://app:a@s3cret@{address}"}, "%40"),
        ({"connection.url": f"postgresql://app:s3cret/a@{address}"}, "%2F"),
        ({"connection.url": f"postgresql://app:s3cret%zz@{address}"}, "%-escape"),
        ({"connection.url": f"postgresql://app:s3cret@{address}?sslmode=x"}, "sslmode"),
        ({"connection.url": f"jdbc:postgresql://{address}?password=s3cret"}, "postgresql://"),
        ({"connection.url": None}, '"connection.url" is missing'),
        ({"database.password": "other-s3cret"}, "contradicts"),
        ({"connector.class": "oracle"}, "PostgresConnector"),
        ({"slot.nam": "x"}, 'Did you mean "slot.name"'),
        ({"slot.name": "Has Space"}, "lower-case"),
        ({"plugin.name": "decoderbufs"}, "pgoutput"),
        ({"topic.prefix": "my shop"}, "only ASCII letters"),
        ({"snapshot.mode": "never"}, 'set "topic.prefix"'),
        ({"publication.autocreate.mode": "all_tables"}, "no primary key"),
        ({"publication.autocreate.mode": "disabled"}, "CREATE PUBLICATION weir_shop;"),
        ({"table.include.list": "public.(a"}, "table.include.list"),
        ({"table.include.list": "a", "table.exclude.list": "b"}, "both set"),
    ):
        assert cause in refused(bare_cache, options), options


def test_no_statement_shows_a_password_in_the_url(bare_cache):
    database = bare_cache.database
    url = f"{database.url}?application_name=mine&password={PASSWORD}"
    (created,) = bare_cache.weir.sql(
        "CREATE SOURCE CONNECTOR shop WITH ('connector.class' = 'postgres', "
        f"'connection.url' = '{url}')"
    )
    assert created["info"]["config"]["connection.url"] == url.replace(PASSWORD, "********")
    assert PASSWORD not in str([created, bare_cache.weir.sql("DESCRIBE CONNECTOR shop;")])
    bare_cache.weir.sql("DROP CONNECTOR shop")


def test_missing_privileges_come_with_the_sql(bare_cache):
    database = bare_cache.database
    role, url = make_role(database, "plain", attributes="")
    database.admin(f"""
        REVOKE CONNECT ON DATABASE {database.name} FROM PUBLIC;
        GRANT CREATE ON DATABASE {database.name} TO {role};
        REVOKE EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text) FROM PUBLIC;
    """)
    for word in "GRANT CONNECT", "GRANT EXECUTE", "REPLICATION":
        fix = remedy(refused(bare_cache, {"connection.url": url}))
        assert word in fix
        database.admin(fix)
    bare_cache.create_connector({"connection.url": url})


def test_server_settings_come_with_the_remedy(weir):
    with PostgresServer({"wal_level": "replica"}) as server:
        cache = Cache(weir, Database(server, "shop"))

        def restart_with(**settings):
            cache.database.disconnect()
            server.settings.update(settings)
            server.restart()

        assert "wal_level = logical" in refused(cache)
        restart_with(wal_level="logical", max_replication_slots="1", max_wal_senders="1")
        assert "max_replication_slots = 2" in refused(cache)
        restart_with(max_replication_slots="2")
        assert "Raise max_wal_senders" in refused(cache)

        server.hba[1] = f"host postgres {ROLE} 127.0.0.1/32 trust"
        restart_with(max_wal_senders="2")
        assert f'host "shop" "{ROLE}"' in refusal(cache.create_connector)

        server.hba[1] = f"host shop {ROLE} 127.0.0.1/32 trust"
        restart_with()
        (warning,) = cache.create_connector()
        assert "max_slot_wal_keep_size" in warning
        cache_items(cache)
        cache.database.disconnect()


@pytest.mark.parametrize("ignored", ["", "options,replication"])
def test_a_pooler_is_recognised_and_its_sessions_are_left_alone(bare_cache, request, ignored):
    database = bare_cache.database
    pooler = Pooler(database.server, ignored)
    request.addfinalizer(pooler.close)
    pooler.start()
    url = f"postgresql://{ROLE}:{PASSWORD}@127.0.0.1:{pooler.port}/{database.name}"
    message = refused(bare_cache, {"connection.url": url})
    assert "pooler" in message and "Connect directly" in message
    with psycopg.connect(url) as application:
        assert "public" in application.execute("SHOW search_path").fetchone()[0]
