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
