/* key_definition.h - an option as Connect's API describes it, for forms. */
#pragma once

#include <jansson.h>

#include "weir_connector.h"

/* The worker gives a converter this key. Connect shows it as required, though no user sets it. */
#define KEY_CONVERTER_TYPE "converter.type"

/* Whether an error's words give a key with its prefix, which in Connect they often do not. */
enum key_naming {
    NAMING_FULL,
    NAMING_BARE_IN_CHECKS, /* But in full where it is missing or malformed. */
    NAMING_BARE,
};

/* Where a table's options stand in a connector's config. */
struct section {
    const char *prefix; /* Of their keys, or NULL. */
    const char *group;  /* Takes the place of their own, or NULL. */
    int first_order;    /* With 0, each of their groups counts its own. */
    enum key_naming naming;
    bool is_unlisted; /* Validation shows them only if they are wrong, since Connect does not. */
};

/* "STRING", "INT" and so on. */
const char *key_type_name(const struct weir_option *option);
/* The place in its group of the table's option at `index`, or -1 if it has no group. */
int key_order(const struct weir_option *options, size_t index, const struct section *section);
/* A new object. */
json_t *key_definition(const struct weir_option *option, const struct section *section, int order);
