/* The pages that are made from option tables. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/reference/pages.h"
#include "cli/settings.h"
#include "cli/stream_settings.h"
#include "connect/config/common_keys.h"
#include "connect/config/worker_config.h"

#define TABLE_HEAD "| Key | Takes | Default | Meaning |\n|---|---|---|---|"

static void print_heading(const char *title)
{
    printf("\n## %s\n\n" TABLE_HEAD "\n", title);
}

/* A bound that is only that of a C type would tell the reader nothing. */
static void print_range(const struct weir_option *option)
{
    if (option->min > INT32_MIN) {
        printf(" from %" PRId64, option->min);
    }
    if (option->max < INT32_MAX) {
        printf(" to %" PRId64, option->max);
    }
}

static void print_type(const struct weir_option *option)
{
    static const char *const names[] = {
        [WEIR_STRING] = "text", [WEIR_SECRET] = "secret",   [WEIR_URL] = "URL",
        [WEIR_CHOICE] = "",     [WEIR_INT] = "integer",     [WEIR_SIZE] = "size",
        [WEIR_LIST] = "list",   [WEIR_BOOLEAN] = "boolean", [WEIR_CLASS] = "class",
        [WEIR_PATH] = "path",   [WEIR_FAMILY] = "prefix",   [WEIR_REFUSED] = "refused"};

    fputs(names[option->type], stdout);
    if (option->type == WEIR_INT) {
        print_range(option);
    }
    for (size_t i = 0; option->choices && option->choices[i]; i++) {
        fputs(i ? ", " : option->type == WEIR_CHOICE ? "" : ": ", stdout);
        markdown_print_code(option->choices[i]);
    }
}

static void print_options(const struct weir_option *options)
{
    for (const struct weir_option *option = options; option && option->name; option++) {
        fputs("| ", stdout);
        markdown_print_code(option->name);
        fputs(" | ", stdout);
        print_type(option);
        fputs(option->required ? " | Required" : " | ", stdout);
        if (option->default_value && option->default_value[0]) {
            markdown_print_code(option->default_value);
        }
        fputs(" | ", stdout);
        markdown_print_text(option->doc ? option->doc : "");
        puts(" |");
    }
}

void reference_print_settings(struct arena *arena)
{
    (void)arena;
    puts("[server.md](../server.md#settings) says how to set them. Those of the log are in\n"
         "[topics.md](../topics.md#retention-and-compaction-on-the-embedded-log) and\n"
         "[kafka.md](../kafka.md#settings), and credentials in [security.md](../security.md).");
    print_heading("The server");
    print_options(settings_table);
    print_heading("Listeners");
    print_options(access_settings_table);
    print_heading("The Connect worker");
    print_options(worker_config_table);
    print_heading("Streams");
    print_options(stream_settings_table);
}

static bool has_options(const struct weir_class *about)
{
    return about->options && about->options->name;
}

/* Classes that share a table, as a transform's two for keys and values do, share a section. */
static bool shares_section(const struct weir_class *one, const struct weir_class *other)
{
    return one == other || (has_options(one) && one->options == other->options);
}

static void print_section(const struct plugin *first, const struct plugin *end)
{
    struct buffer names = {0};

    for (const struct plugin *plugin = first; plugin < end; plugin++) {
        bool is_repeated = plugin > first && plugin->about == plugin[-1].about;

        if (!is_repeated && shares_section(first->about, plugin->about)) {
            const struct weir_class *about = plugin->about;

            fputs(plugin > first ? ", " : "\n## ", stdout);
            markdown_print_text(strrchr(about->name, '.') + 1);
            buffer_printf(&names, "- `%s`", about->name);
            buffer_printf(&names, about->alias ? ", or `%s`\n" : "\n", about->alias);
        }
    }
    printf("\n\n%s\n%s\n", buffer_text(&names),
           has_options(first->about) ? TABLE_HEAD : "It has no keys.");
    print_options(first->about->options);
    buffer_free(&names);
}

static void print_classes(unsigned kinds)
{
    struct error err;
    struct plugins *plugins = plugins_load((struct weir_list){0}, &err);
    size_t count;

    assert(plugins); /* Only a directory of plugins can fail. */
    const struct plugin *all = plugins_list(plugins, &count);

    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (!shares_section(all[first].about, all[i].about)) {
            first++;
        }
        if (first == i && (all[i].kind & kinds)) {
            print_section(&all[i], all + count);
        }
    }
    plugins_free(plugins);
}

static void print_common_keys(const char *title, unsigned kinds, bool is_for_captures)
{
    print_heading(title);
    for (const struct common_table *table = common_tables; table->options; table++) {
        if (table->kinds == kinds && table->is_for_captures == is_for_captures) {
            print_options(table->options);
        }
    }
}

void reference_print_connectors(struct arena *arena)
{
    (void)arena;
    puts(
        "[connect.md](../connect.md#connector-keys) says how they fit together. A `prefix` stands\n"
        "for the keys that begin with it.");
    print_common_keys("Every connector", PLUGIN_CONNECTOR, false);
    print_common_keys("Every source", PLUGIN_SOURCE, false);
    print_common_keys("Every source that feeds views", PLUGIN_SOURCE, true);
    print_common_keys("Every sink", PLUGIN_SINK, false);
    print_classes(PLUGIN_CONNECTOR);
}

void reference_print_transforms(struct arena *arena)
{
    (void)arena;
    puts("[records.md](../records.md) says what each does. In a config, a key comes after\n"
         "`value.converter.`, `transforms.NAME.` or the like.");
    print_classes(PLUGIN_ANY & ~PLUGIN_CONNECTOR);
}
