/*
 * providers.h - config providers, which put secrets in the place of ${name:path:key}.
 *
 * Threads: any, since it never changes once it is made.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

struct providers;

/* It reads "allowed.paths", "config.providers" and what begins with that, from the settings. */
struct providers *providers_create(json_t *settings, struct error *err);
void providers_destroy(struct providers *providers);

/*
 * A new object: `values` with their references resolved. One that names no provider or key
 * stays as it is, with a string in `warnings`. What was read is passed to secrets_add.
 */
json_t *providers_resolve(const struct providers *providers, json_t *values, json_t *warnings,
                          struct error *err);
