/* stream_settings.h - reads the server's settings for ksqlDB's streams, tables and queries. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "catalog/ksql/settings.h"
#include "weir_connector.h"

bool stream_settings_takes(const char *name);
/*
 * `values` is an object of strings, with only names that it takes. The caller releases the
 * result's properties, even after a failure, and sets its address.
 */
MUST_CHECK bool stream_settings_read(json_t *values, struct arena *arena, struct ksql_settings *out,
                                     json_t *warnings, struct error *err);

/* For the reference. */
extern const struct weir_option *const stream_settings_table;
