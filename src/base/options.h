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

enum option_fault {
    OPTION_VALID,
    OPTION_MALFORMED, /* It is not of the option's type, or not one of its choices. */
    OPTION_TOO_SMALL,
    OPTION_TOO_LARGE,
    OPTION_REJECTED, /* By the option's `check`. */
    OPTION_REFUSED,
};

/* Fills the option's field of `target`, and leaves the wording of a fault to the caller. */
enum option_fault option_read(const struct weir_option *option, const char *value, void *target,
                              struct arena *arena);
/* What the option's `check` holds against the value, trimmed, or NULL. */
const char *option_objection(const struct weir_option *option, const char *value,
                             struct arena *arena);
/* Splits at commas, and trims each item. Blank text gives no items. */
struct weir_list option_split_list(const char *value, struct arena *arena);

/* `options` may be NULL. NULL if the table has no such option. */
const struct weir_option *options_find(const struct weir_option *options, const char *name);

/*
 * `values` is a JSON object of strings. Each must be an option of the table and
 * hold a valid value. Options that it leaves out take their defaults. Strings are
 * copied to `arena`.
 */
MUST_CHECK bool options_apply(const struct weir_option *options, json_t *values, void *target,
                              struct arena *arena, struct error *err);

/* Moves the values whose names have the prefix to a new object, where they lack it. */
json_t *options_take(json_t *values, const char *prefix);
