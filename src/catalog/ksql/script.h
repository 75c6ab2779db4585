/* script.h - reading the text and settings of a request. */
#pragma once

#include "catalog/ksql/requests.h"

/* With its variables. */
MUST_CHECK bool script_parse(const struct ksql_request *request, struct arena *arena,
                             struct sql_script *out, struct error *err);
