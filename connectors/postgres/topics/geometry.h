/* geometry.h - PostgreSQL's and PostGIS's shapes, as Debezium's structs and well-known binary. */
#pragma once

#include "debezium/types.h"

/* For point, line, lseg, box, path, polygon, circle, geometry or geography. */
struct debezium_type pg_shape_type(const char *name);
