"""Schemathesis loads this. It allows only the 5xx answers that the API promises."""

import re

import schemathesis

# The caller set a bound, and it was not met.
BOUNDS = {"max_lag_ms", "timeout_ms"}
# Connect answers 500 to a body of the wrong shape, and its clients expect that.
BAD_BODY = re.compile(r"malformed JSON|invalid request|must be|is not an? |no connector type")


@schemathesis.check
def no_server_error(context, response, case):
    if response.status_code < 500:
        return
    message = response.json()["message"]
    if case.path.startswith(("/connector", "/admin")):
        assert response.status_code == 500 and BAD_BODY.search(message), message
    else:
        assert response.status_code == 503 and BOUNDS & set(case.query or {}), message
