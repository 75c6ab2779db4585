/* jdbc.h - the connectors that take a JDBC URL. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source jdbc_source;
extern const struct weir_sink jdbc_sink;
extern const struct weir_sink debezium_jdbc_sink;
