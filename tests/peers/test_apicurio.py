"""The Avro converter's tests, on Apicurio's real registry through its Confluent API."""

from http.client import HTTPException

import pytest
from kafka_server import Peer
from postgres_server import free_port
from test_avro import (  # noqa: F401
    test_a_schema_evolves_until_it_is_incompatible,
    test_an_envelope_defines_its_row_once,
    test_avros_own_types_come_in_and_go_back,
    test_connects_types_go_out_and_come_back,
    test_each_record_is_read_by_its_own_schema,
    test_writing_by_a_schema_that_is_registered,
)
from weir_server import Client

API = "/apis/ccompat/v6"


class Apicurio(Peer):
    def __init__(self):
        self.client = Client(free_port())
        self.url = self.client.url + API
        rules = {"registry.rules.global.compatibility": "BACKWARD"}
        super().__init__(["registry", str(self.client.port)], rules)

    def serves(self):
        try:
            return self.client.get(f"{API}/subjects").status == 200
        except (OSError, HTTPException):
            return False


@pytest.fixture(scope="module")
def registry():
    with Apicurio() as server:
        yield server
