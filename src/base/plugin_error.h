/* plugin_error.h - carries errors across the plugin interface, in both directions. */
#pragma once

#include "base/error.h"
#include "weir_connector.h"

/* Only ERROR_UNAVAILABLE is retriable. */
void plugin_error_export(const struct error *err, struct weir_error *out);
/* An error that is not retriable gets `code`. */
void plugin_error_import(const struct weir_error *err, enum error_code code, struct error *out);
/* Returns the result of a plugin's call, and imports its error if it failed. */
bool plugin_error_unless(bool succeeded, const struct weir_error *err, enum error_code code,
                         struct error *out);
