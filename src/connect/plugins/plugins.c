#include "connect/plugins/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/logger.h"
#include "connect/ingest/ingest.h"
#include "connect/plugins/descriptor.h"
#include "connect/transforms/transforms.h"
#include "expr/extensions.h"
#include "file/file.h"
#include "http_sink/http_sink.h"
#include "jdbc/jdbc.h"
#include "mysql/mysql.h"
#include "postgres/postgres.h"
#include "redis/redis.h"

/* Shared objects stay loaded, since a stuck task may outlive this list. */
struct plugins {
    struct arena arena;
    struct plugin *all;
    size_t count;
};

static const struct weir_plugin builtin = {
    .abi_version = WEIR_ABI_VERSION,
    .sources =
        (const struct weir_source *const[]){&debezium_source, &file_source, &jdbc_source,
                                            &postgres_source, &mysql_source, &mariadb_source, NULL},
    .sinks = (const struct weir_sink *const[]){&file_sink, &jdbc_sink, &debezium_jdbc_sink,
                                               &http_sink, &redis_sink, NULL},
    .transforms = builtin_transforms,
    .predicates = builtin_predicates,
};

/* Java lets a class's name do without its `suffix`. */
static const struct kind_names {
    enum plugin_kind kind;
    const char *name;
    const char *suffix;
} kind_names[] = {
    {PLUGIN_SOURCE, "source", "Connector"},
    {PLUGIN_SINK, "sink", "Connector"},
    {PLUGIN_CONVERTER, "converter", "Converter"},
    {PLUGIN_HEADER_CONVERTER, "header_converter", "HeaderConverter"},
    {PLUGIN_TRANSFORM, "transformation", "Transformation"},
    {PLUGIN_PREDICATE, "predicate", "Predicate"},
};

static const struct kind_names *names_of(unsigned kinds)
{
    const struct kind_names *names = kind_names;

    while (!(names->kind & kinds)) {
        names++;
    }
    return names;
}

const char *plugin_kind_name(enum plugin_kind kind)
{
    return names_of(kind)->name;
}

static const char *simple_name(const struct plugin *plugin)
{
    const char *dot = strrchr(plugin->about->name, '.');

    return dot ? dot + 1 : plugin->about->name;
}

bool plugin_is_alias(const struct plugin *plugin, const char *name)
{
    return plugin->about->alias && strcasecmp(name, plugin->about->alias) == 0;
}

/* Java's names are case-sensitive, but a class with an alias is typed by hand in SQL. */
static bool is_same_name(const struct plugin *plugin, const char *name, const char *other)
{
    return (plugin->about->alias ? strcasecmp(name, other) : strcmp(name, other)) == 0;
}

static bool has_full_name(const struct plugin *plugin, const char *name)
{
    return is_same_name(plugin, name, plugin->about->name) || plugin_is_alias(plugin, name);
}

static bool has_short_name(const struct plugin *plugin, const char *name)
{
    const char *simple = simple_name(plugin);

    return is_same_name(plugin, name, simple) ||
           (name[0] && slice_starts_with(slice_of(simple), slice_of(name)) &&
            strcmp(simple + strlen(name), names_of(plugin->kind)->suffix) == 0);
}

static bool add_class(struct plugins *plugins, struct plugin plugin, struct error *err)
{
    const struct weir_class *about = plugin.about;
    size_t place = 0;

    if (!descriptor_check(&plugin, err)) {
        return false;
    }
    for (size_t i = 0; i < plugins->count; i++) {
        const struct plugin *other = &plugins->all[i];
        bool is_other_role = other->about == about && other->kind != plugin.kind;
        bool shares_alias = about->alias && has_full_name(other, about->alias);

        if (!is_other_role && (shares_alias || has_full_name(other, about->name))) {
            error_set(err, ERROR_CONFIG, "class \"%s\" is defined twice",
                      shares_alias ? about->alias : about->name);
            error_hint(err, "Keep one copy of the plugin in plugin.path, or rename its class.");
            return false;
        }
        place += strcmp(other->about->name, about->name) <= 0;
    }
    plugins->all = arena_extend(&plugins->arena, plugins->all, plugins->count, sizeof plugin);
    memmove(plugins->all + place + 1, plugins->all + place,
            (plugins->count++ - place) * sizeof plugin);
    plugins->all[place] = plugin;
    return true;
}

static bool add_classes(struct plugins *plugins, const struct weir_plugin *from, struct error *err)
{
    bool added = true;

    for (size_t i = 0; added && from->sources && from->sources[i]; i++) {
        added = add_class(plugins, (struct plugin){PLUGIN_SOURCE, .source = from->sources[i]}, err);
    }
    for (size_t i = 0; added && from->sinks && from->sinks[i]; i++) {
        added = add_class(plugins, (struct plugin){PLUGIN_SINK, .sink = from->sinks[i]}, err);
    }
    for (size_t i = 0; added && from->transforms && from->transforms[i]; i++) {
        struct plugin plugin = {PLUGIN_TRANSFORM, .transform = from->transforms[i]};

        added = add_class(plugins, plugin, err);
    }
    for (size_t i = 0; added && from->predicates && from->predicates[i]; i++) {
        struct plugin plugin = {PLUGIN_PREDICATE, .predicate = from->predicates[i]};

        added = add_class(plugins, plugin, err);
    }
    return added;
}

static bool add_converters(struct plugins *plugins, struct error *err)
{
    for (const struct converter *const *next = builtin_converters; *next; next++) {
        struct plugin for_records = {PLUGIN_CONVERTER, .converter = *next};
        struct plugin for_headers = {PLUGIN_HEADER_CONVERTER, .converter = *next};

        if ((!(*next)->is_for_headers_only && !add_class(plugins, for_records, err)) ||
            !add_class(plugins, for_headers, err)) {
            return false;
        }
    }
    return true;
}

static const struct weir_plugin *open_library(const char *path, struct error *err)
{
    static const struct weir_plugin no_classes = {.abi_version = WEIR_ABI_VERSION};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!library) {
        error_set(err, ERROR_CONFIG, "it is not a shared object that this machine can load");
        error_cause(err, "%s.", dlerror());
        return NULL;
    }
    const struct weir_plugin *plugin = dlsym(library, "weir_plugin");
    const struct weir_functions *functions = dlsym(library, "weir_functions");

    if (functions && !extensions_add(functions, err)) {
        return NULL;
    }
    if (functions && !plugin) {
        return &no_classes;
    }
    if (!plugin) {
        error_set(err, ERROR_CONFIG, "it does not define \"weir_plugin\" or \"weir_functions\"");
        error_hint(err, "Keep libraries that are not plugins in a directory outside plugin.path.");
        return NULL;
    }
    if (plugin->abi_version == 0 || plugin->abi_version > WEIR_ABI_VERSION) {
        error_set(err, ERROR_CONFIG, "it has ABI version %u, and this release has %d",
                  plugin->abi_version, WEIR_ABI_VERSION);
        error_hint(err, "Build it with this release's weir_connector.h, and set its abi_version "
                        "to WEIR_ABI_VERSION.");
        return NULL;
    }
    return plugin;
}

static bool load_library(struct plugins *plugins, const char *path, struct error *err)
{
    const struct weir_plugin *plugin = open_library(path, err);

    if (!plugin || !add_classes(plugins, plugin, err)) {
        error_context(err, "could not load plugin \"%s\"", path);
        return false;
    }
    logger_write(LOGGER_INFO, "loaded plugin \"%s\"", path);
    return true;
}

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');

    return dot && strcmp(dot, extension) == 0;
}

/* Like the Java worker, it goes on without a directory that it cannot read. */
static bool load_directory(struct plugins *plugins, const char *directory, bool descends,
                           struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, alphasort);
    bool has_jars = false;
    bool loaded = true;

    if (count < 0) {
        logger_write(LOGGER_WARNING, "could not read \"%s\" of plugin.path: %s", directory,
                     strerror(errno));
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path = arena_printf(&plugins->arena, "%s/%s", directory, name);
        bool is_wanted = loaded && name[0] != '.';
        struct stat facts;

        if (is_wanted && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
            loaded = !descends || load_directory(plugins, path, false, err);
        } else if (is_wanted && has_extension(name, ".so")) {
            loaded = load_library(plugins, path, err);
        }
        has_jars |= has_extension(name, ".jar");
        free(entries[i]);
    }
    if (has_jars) {
        logger_write(LOGGER_WARNING, "the jars in \"%s\" are not loaded: Weir runs no Java",
                     directory);
    }
    free((void *)entries);
    return loaded;
}

struct plugins *plugins_load(struct weir_list directories, struct error *err)
{
    struct plugins *plugins = memory_alloc(1, sizeof *plugins);
    bool loaded = add_classes(plugins, &builtin, err) && add_converters(plugins, err);

    for (size_t i = 0; loaded && i < directories.count; i++) {
        const char *directory = directories.items[i];

        loaded = !directory[0] || load_directory(plugins, directory, true, err);
    }
    if (!loaded) {
        plugins_free(plugins);
        return NULL;
    }
    return plugins;
}

void plugins_free(struct plugins *plugins)
{
    if (plugins) {
        arena_free(&plugins->arena);
        free(plugins);
    }
}

const struct plugin *plugins_list(const struct plugins *plugins, size_t *count)
{
    *count = plugins->count;
    return plugins->all;
}

static void append_names(const struct plugins *plugins, unsigned kinds, bool is_short,
                         struct buffer *out)
{
    const struct weir_class *last = NULL;

    for (size_t i = 0; i < plugins->count; i++) {
        const struct plugin *plugin = &plugins->all[i];

        if (!(plugin->kind & kinds) || plugin->about == last) {
            continue;
        }
        buffer_printf(out, "%s%s", last ? ", " : "",
                      is_short ? simple_name(plugin) : plugin->about->name);
        if (plugin->about->alias) {
            buffer_printf(out, " (or \"%s\")", plugin->about->alias);
        }
        last = plugin->about;
    }
}

void plugins_append_names(const struct plugins *plugins, unsigned kinds, struct buffer *out)
{
    append_names(plugins, kinds, false, out);
}

static void hint_at_classes(const struct plugins *plugins, unsigned kinds, struct error *err)
{
    static const char start[] = "Weir has these: ";
    struct buffer names = {0};

    append_names(plugins, kinds, false, &names);
    if (sizeof start + names.length >= ERROR_TEXT_SIZE) {
        names.length = 0;
        append_names(plugins, kinds, true, &names);
    }
    error_hint(err, "%s%s.", start, buffer_text(&names));
    buffer_free(&names);
}

const struct plugin *plugins_find(const struct plugins *plugins, unsigned kinds, const char *name,
                                  struct error *err)
{
    const struct plugin *found = NULL;
    bool is_ambiguous = false;

    for (size_t i = 0; i < plugins->count; i++) {
        const struct plugin *plugin = &plugins->all[i];

        if (plugin->kind & kinds && has_full_name(plugin, name)) {
            return plugin;
        }
        if (plugin->kind & kinds && has_short_name(plugin, name)) {
            is_ambiguous |= found && found->about != plugin->about;
            found = found ? found : plugin;
        }
    }
    if (found && !is_ambiguous) {
        return found;
    }
    error_set(err, ERROR_CONFIG, "%s %s class \"%s\"", found ? "ambiguous" : "unknown",
              kinds & PLUGIN_CONNECTOR ? "connector" : names_of(kinds)->name, name);
    hint_at_classes(plugins, kinds, err);
    return NULL;
}
