"""The JDBC source's and sink's tests of MariaDB, on real MySQL."""

import pytest
import test_jdbc_sink as sink
import test_jdbc_source as source
import test_polled_views as views
from kafka_server import unique
from mysql_server import MysqlServer
from sink_targets import MariadbTarget
from task_tools import Worker
from weir_server import WeirServer

CHECKS = [
    sink.test_random_changes_and_kills_end_with_the_latest_rows,
    sink.test_connects_types_arrive_whole,
    sink.test_db_timezone_shifts_only_columns_without_a_zone,
    sink.test_names_and_defaults_from_records_stay_text,
    sink.test_a_table_gains_only_columns_that_old_rows_can_have,
    sink.test_only_the_rows_that_are_refused_go_to_the_dead_letter_topic,
    sink.test_debeziums_envelopes_are_applied,
    sink.test_debeziums_types_arrive_whole,
    sink.test_points_and_decimals_of_no_scale,
    source.test_the_combined_mode_resumes_within_one_microsecond,
    source.test_columns_take_confluents_types,
    source.test_a_query_with_an_outer_join,
    source.test_a_zone_that_is_not_the_servers,
    views.test_bulk_mode_sees_every_kind_of_change,
    views.test_text_compares_in_its_collation,
    views.test_a_timestamp_upserts_and_sees_no_delete,
]


@pytest.fixture(scope="module")
def mysql():
    with MysqlServer({"default-time-zone": "+05:30"}) as server:
        server.execute("CREATE USER app IDENTIFIED BY 's3cret'", "GRANT ALL ON *.* TO app")
        yield server


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_on_mysql(check, mysql, tmp_path):
    target = MariadbTarget(mysql, unique("db").replace("-", "_"))
    target.url = f"jdbc:mysql://127.0.0.1:{mysql.port}/{target.name}?user=app&password=s3cret"
    with WeirServer() as weir:
        check(target, Worker(weir, tmp_path))
