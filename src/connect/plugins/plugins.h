/*
 * plugins.h - the classes that this server has: its own, and those in plugin.path.
 *
 * Threads: any, since it never changes once it is loaded.
 */
#pragma once

#include "base/error.h"
#include "connect/converter.h"

struct plugins;

enum plugin_kind {
    PLUGIN_SOURCE = 1,
    PLUGIN_SINK = 2,
    PLUGIN_CONVERTER = 4,
    PLUGIN_HEADER_CONVERTER = 8,
    PLUGIN_TRANSFORM = 16,
    PLUGIN_PREDICATE = 32,
    PLUGIN_CONNECTOR = PLUGIN_SOURCE | PLUGIN_SINK,
    PLUGIN_ANY = 63,
};

struct plugin {
    enum plugin_kind kind;
    union {
        const struct weir_class *about; /* Every descriptor begins with one. */
        const struct weir_source *source;
        const struct weir_sink *sink;
        const struct converter *converter;
        const struct weir_transform *transform;
        const struct weir_predicate *predicate;
    };
};

/* `directories` are those of plugin.path. */
struct plugins *plugins_load(struct weir_list directories, struct error *err);
void plugins_free(struct plugins *plugins);

/* Finds a class by any of its names. `kinds` is a mask. The error lists the classes of those kinds.
 */
const struct plugin *plugins_find(const struct plugins *plugins, unsigned kinds, const char *name,
                                  struct error *err);
/* Whether it is a source that captures tables, and so has a feed. */
static inline bool plugin_captures(const struct plugin *plugin)
{
    return plugin->kind == PLUGIN_SOURCE && plugin->source->capture;
}

/* Whether the name is the class's alias, and so not one that Java knows. */
bool plugin_is_alias(const struct plugin *plugin, const char *name);

/* All of them, by name and then kind. A converter may be there as both of its kinds. */
const struct plugin *plugins_list(const struct plugins *plugins, size_t *count);
/* Appends the full names of the classes of those kinds, with commas. */
void plugins_append_names(const struct plugins *plugins, unsigned kinds, struct buffer *out);
/* As Connect's API spells it, such as "header_converter". */
const char *plugin_kind_name(enum plugin_kind kind);
