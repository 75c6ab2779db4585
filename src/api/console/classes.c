/* GET /v1/connector-classes: each connector's option tables, as a form needs them. */
#include <microhttpd.h>

#include "api/api.h"
#include "api/console/console.h"
#include "base/options.h"
#include "connect/config/common_keys.h"

static const char *const type_names[] = {
    [WEIR_STRING] = "string", [WEIR_SECRET] = "secret",   [WEIR_URL] = "url",
    [WEIR_CHOICE] = "choice", [WEIR_INT] = "integer",     [WEIR_SIZE] = "size",
    [WEIR_LIST] = "list",     [WEIR_BOOLEAN] = "boolean", [WEIR_CLASS] = "class",
    [WEIR_PATH] = "path"};

static json_t *describe_option(const struct weir_option *option)
{
    json_t *choices = option->choices ? json_array() : NULL;

    for (size_t i = 0; choices && option->choices[i]; i++) {
        json_array_append_new(choices, json_string(option->choices[i]));
    }
    return json_pack("{ss ss sb sb ss* so* ss*}", "name", option->name, "type",
                     type_names[option->type], "required", option->required, "important",
                     option->importance == WEIR_IMPORTANCE_HIGH, "default",
                     option->type == WEIR_SECRET ? NULL : option->default_value, "choices", choices,
                     "doc", option->doc);
}

/* It leaves out the keys that `hidden` has too. */
static void add_options(json_t *list, const struct weir_option *options,
                        const struct weir_option *hidden)
{
    for (const struct weir_option *option = options; option && option->name; option++) {
        bool is_one_key = option->type != WEIR_REFUSED && option->type != WEIR_FAMILY;

        if (is_one_key && !options_find(hidden, option->name)) {
            json_array_append_new(list, describe_option(option));
        }
    }
}

static json_t *describe_class(const struct plugin *plugin)
{
    const struct weir_class *about = plugin->about;
    json_t *options = json_array();

    add_options(options, about->options, NULL);
    for (const struct common_table *table = common_tables; table->options; table++) {
        if (common_table_applies(table, plugin)) {
            add_options(options, table->options, about->options);
        }
    }
    return json_pack("{ss ss* ss so}", "class", about->name, "alias", about->alias, "type",
                     plugin_kind_name(plugin->kind), "options", options);
}

void console_list_connector_classes(struct http_request *request)
{
    const struct api *api = request->context;
    size_t count;
    const struct plugin *plugins = plugins_list(api->worker_config->plugins, &count);
    json_t *classes = json_array();

    for (const struct plugin *plugin = plugins; plugin < plugins + count; plugin++) {
        if (plugin->kind & PLUGIN_CONNECTOR) {
            json_array_append_new(classes, describe_class(plugin));
        }
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "classes", classes));
}
