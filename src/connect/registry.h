/* registry.h - the connector classes that this build has. */
#pragma once

#include "base/error.h"
#include "weir_connector.h"

/* Finds a class by its full name, the last part of that, or its alias, in any letter case. */
const struct weir_source *registry_find(const char *name, bool *is_alias, struct error *err);
