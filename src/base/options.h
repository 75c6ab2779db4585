/*
 * options.h - fills a struct from text settings, as an option table describes.
 *
 * The server's settings and every connector's config go through here.
 */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/error.h"
#include "weir_connector.h"

/* NULL if the table has no such option. */
const struct weir_option *options_find(const struct weir_option *options, const char *name);

/*
 * `values` is a JSON object of strings. Each must be an option of the table and
 * hold a valid value. Options that it leaves out take their defaults. Strings are
 * copied to `arena`.
 */
MUST_CHECK bool options_apply(const struct weir_option *options, json_t *values, void *target,
                              struct arena *arena, struct error *err);
