/* key_definition.h - an option as Connect's API describes it, for forms. */
#pragma once

#include <jansson.h>

#include "weir_connector.h"

/* Where a table's options stand in a connector's config. */
struct section {
    const char *prefix; /* Of their keys, or NULL. */
    const char *group;  /* Takes the place of their own, or NULL. */
    int first_order;
    bool is_unlisted; /* Validation shows them only if they are wrong, since Connect does not. */
};

/* "STRING", "INT" and so on. */
const char *key_type_name(const struct weir_option *option);
/* A new object, for the option at `index` of the section. */
json_t *key_definition(const struct weir_option *option, const struct section *section,
                       size_t index);
