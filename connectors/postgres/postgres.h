/* postgres.h - the connector that captures PostgreSQL's changes, by logical replication. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source postgres_source;
