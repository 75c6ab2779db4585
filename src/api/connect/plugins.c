/* The routes under /connector-plugins. */
#include <microhttpd.h>

#include "api/connect/answers.h"
#include "api/connect/bodies.h"
#include "api/connect/handlers.h"
#include "connect/config/common_keys.h"

void connect_list_plugins(struct http_request *request)
{
    static const enum plugin_kind kinds[] = {PLUGIN_SINK,      PLUGIN_SOURCE,
                                             PLUGIN_TRANSFORM, PLUGIN_PREDICATE,
                                             PLUGIN_CONVERTER, PLUGIN_HEADER_CONVERTER};
    unsigned wanted = connect_flag(request, "connectorsOnly", true) ? PLUGIN_CONNECTOR : PLUGIN_ANY;
    json_t *list = json_array();
    size_t count;
    const struct plugin *plugins = plugins_list(api_of(request)->worker_config->plugins, &count);

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (const struct plugin *plugin = plugins; plugin < plugins + count; plugin++) {
            if (plugin->kind & kinds[i] & wanted) {
                json_array_append_new(list, json_pack("{ss ss ss*}", "class", plugin->about->name,
                                                      "type", plugin_kind_name(plugin->kind),
                                                      "version", plugin->about->version));
            }
        }
    }
    http_answer(request, MHD_HTTP_OK, list);
}

void connect_get_plugin_config(struct http_request *request)
{
    const char *name = request->segments[1];
    struct error unused;
    const struct plugin *plugin =
        plugins_find(api_of(request)->worker_config->plugins, PLUGIN_ANY, name, &unused);

    if (plugin) {
        http_answer(request, MHD_HTTP_OK, common_keys_define(plugin));
    } else {
        connect_fail(request, MHD_HTTP_NOT_FOUND, "Unknown plugin %s.", name);
    }
}

static bool ends_with(struct slice text, struct slice end)
{
    return text.length >= end.length &&
           slice_equal(slice_from(text, text.length - end.length), end);
}

static struct slice without_suffix(const char *name)
{
    struct slice suffix = slice_of("Connector");
    struct slice text = slice_of(name);

    text.length -= text.length > suffix.length && ends_with(text, suffix) ? suffix.length : 0;
    return text;
}

/* Connect compares the texts. An alias, which it does not have, resembles no other name. */
static bool names_same_class(const struct plugins *plugins, const char *in_body, const char *in_url)
{
    struct error unused;
    const struct plugin *plugin = plugins_find(plugins, PLUGIN_CONNECTOR, in_body, &unused);

    return ends_with(without_suffix(in_body), without_suffix(in_url)) ||
           (plugin && plugin->about->alias &&
            plugin == plugins_find(plugins, PLUGIN_CONNECTOR, in_url, &unused));
}

/* Here Connect answers 500 to everything, with the name of its exception. */
static void fail_to_validate(struct http_request *request, const struct error *err)
{
    const char *exception = err->code == ERROR_INVALID
                                ? "connect.runtime.rest.errors.BadRequestException"
                            : err->code == ERROR_NOT_FOUND ? "connect.errors.ConnectException"
                                                           : "common.config.ConfigException";
    struct buffer message = {0};

    connector_config_explain(api_of(request)->worker_config, err, &message);
    connect_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "org.apache.kafka.%s: %s", exception,
                 buffer_text(&message));
    buffer_free(&message);
}

void connect_validate(struct http_request *request)
{
    const struct worker_config *worker = api_of(request)->worker_config;
    json_t *config = body_read_map(request);
    const char *class_name = json_string_value(json_object_get(config, "connector.class"));
    struct error err;

    if (class_name && !names_same_class(worker->plugins, class_name, request->segments[1])) {
        connect_fail(request, MHD_HTTP_BAD_REQUEST,
                     "Included connector type %s does not match request type %s", class_name,
                     request->segments[1]);
    } else if (config) {
        json_t *validation = connector_config_validate(worker, config, NULL, &err);

        if (validation) {
            http_answer(request, MHD_HTTP_OK, validation);
        } else {
            fail_to_validate(request, &err);
        }
    }
    json_decref(config);
}
