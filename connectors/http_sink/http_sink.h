/* http_sink.h - the sink that sends records to an HTTP API. */
#pragma once

#include "weir_connector.h"

extern const struct weir_sink http_sink;
