/* common_keys.h - the keys that every connector, every source or every sink has. */
#pragma once

#include "connect/config/connector_config.h"
#include "connect/config/key_definition.h"

/* What their tables fill: the config itself, and what has yet to be worked into it. */
struct common_fields {
    struct connector_config config;
    const char *class_name;
    const char *converters[3];
    struct weir_list transforms;
    struct weir_list predicates;
    struct weir_list topic_groups;
    const char *reload_action;
    const char *tolerance;
    const char *support;
    const char *boundary;
};

struct common_table {
    unsigned kinds;
    const struct weir_option *options;
    struct section section;
    bool is_for_captures; /* Only sources that capture tables have its keys. */
};

/* In Connect's order. It ends with a zeroed entry. */
extern const struct common_table common_tables[];

static inline bool common_table_applies(const struct common_table *table,
                                        const struct plugin *plugin)
{
    return (table->kinds & plugin->kind) && (!table->is_for_captures || plugin_captures(plugin));
}

const struct weir_option *common_keys_find(const char *key);
/* A new array with the definitions of a class's keys, and for a connector then the common ones. */
json_t *common_keys_define(const struct plugin *plugin);
