/*
 * properties.h - the properties that a request or the server sets for queries.
 *
 * A set of them is an object of strings, under their shortest names.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Whether it names a property, of any spelling. */
bool properties_is_known(const char *name);
/*
 * Checks the value, and sets it. NULL removes it. A property that only tunes ksqlDB's JVM is left
 * out, and adds a string to `warnings`, which may be NULL.
 */
MUST_CHECK bool properties_set(json_t *properties, const char *name, const char *value,
                               json_t *warnings, struct error *err);
/* The same for each of an object of strings, numbers or booleans, which may be NULL. */
MUST_CHECK bool properties_set_all(json_t *properties, json_t *given, json_t *warnings,
                                   struct error *err);
/* A new object: every property that has an effect, with its value when nothing sets it. */
json_t *properties_defaults(void);
/* A new string for a string, number or boolean. NULL for anything else. */
json_t *properties_text(json_t *value);
