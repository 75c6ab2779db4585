/* file.h - Kafka's file connectors: a record for each line, and a line for each record. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source file_source;
extern const struct weir_sink file_sink;
