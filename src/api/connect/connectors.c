#include "api/connect/connectors.h"

#include <curl/curl.h>
#include <microhttpd.h>
#include <strings.h>

#include "api/api.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"

static struct catalog *catalog_of(const struct http_request *request)
{
    return ((const struct api *)request->context)->catalog;
}

static const char *name_in(const struct http_request *request)
{
    return request->segments[1];
}

static void answer_or_fail(struct http_request *request, json_t *body, const struct error *err)
{
    if (body) {
        http_answer(request, MHD_HTTP_OK, body);
    } else {
        http_fail(request, err);
    }
}

void connect_get_root(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK,
                json_pack("{ss ss sn}", "version", VERSION_TEXT, "commit", "", "kafka_cluster_id"));
}

/* Connect passes over an `expand` that it does not know. */
static json_t *expand_connector(const struct http_request *request, const char *name)
{
    json_t *expanded = json_object();
    struct error unused;

    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];

        if (strcmp(parameter->name, "expand") != 0) {
            continue;
        }
        if (strcmp(parameter->value, "status") == 0) {
            json_object_set_new(expanded, "status",
                                catalog_connector_status(catalog_of(request), name, &unused));
        } else if (strcmp(parameter->value, "info") == 0) {
            json_object_set_new(expanded, "info",
                                catalog_connector_info(catalog_of(request), name, &unused));
        }
    }
    return expanded;
}

static bool wants_expansion(const struct http_request *request)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (strcmp(request->parameters[i].name, "expand") == 0) {
            return true;
        }
    }
    return false;
}

void connect_list_connectors(struct http_request *request)
{
    json_t *names = catalog_connector_names(catalog_of(request));
    json_t *name;
    size_t index;

    if (!wants_expansion(request)) {
        http_answer(request, MHD_HTTP_OK, names);
        return;
    }
    json_t *connectors = json_object();

    json_array_foreach (names, index, name) {
        json_object_set_new(connectors, json_string_value(name),
                            expand_connector(request, json_string_value(name)));
    }
    json_decref(names);
    http_answer(request, MHD_HTTP_OK, connectors);
}

/* Connect takes numbers and booleans as their text, and a null as no value. */
static bool make_values_text(json_t *config, struct error *err)
{
    const char *key;
    json_t *value;
    void *cursor;

    json_object_foreach_safe (config, cursor, key, value) {
        if (json_is_object(value) || json_is_array(value)) {
            error_set(err, ERROR_INVALID, "the value of \"%s\" must be a string", key);
            return false;
        }
        if (json_is_null(value)) {
            json_object_del(config, key);
        } else if (!json_is_string(value)) {
            char *text = json_dumps(value, JSON_ENCODE_ANY);

            json_object_set_new(config, key, json_string(text));
            free(text);
        }
    }
    return true;
}

static bool read_creation(struct http_request *request, json_t *body, const char **name,
                          json_t **config, struct error *err)
{
    const char *state = "RUNNING";
    json_error_t problem;

    if (json_unpack_ex(body, &problem, JSON_STRICT, "{ss so s?s}", "name", name, "config", config,
                       "initial_state", &state) != 0 ||
        !json_is_object(*config)) {
        error_set(err, ERROR_INVALID, "invalid request: %s",
                  problem.text[0] ? problem.text : "\"config\" is not an object");
        error_hint(err, "Send {\"name\": \"...\", \"config\": {\"connector.class\": ...}}.");
        return false;
    }
    if (strcasecmp(state, "RUNNING") != 0) {
        error_set(err, ERROR_UNSUPPORTED, "\"initial_state\" can only be RUNNING");
        return false;
    }
    *name = arena_text(&request->arena, text_trim(slice_of(*name)));
    const char *inner_name = json_string_value(json_object_get(*config, "name"));

    if (inner_name && strcmp(inner_name, *name) != 0) {
        error_set(err, ERROR_INVALID, "the name in \"config\" differs from \"%s\"", *name);
        return false;
    }
    return make_values_text(*config, err);
}

static void answer_created(struct http_request *request, const char *name, json_t *info)
{
    char *escaped = curl_easy_escape(NULL, name, 0);

    http_add_header(request, MHD_HTTP_HEADER_LOCATION,
                    arena_printf(&request->arena, "/connectors/%s", escaped));
    curl_free(escaped);
    http_answer(request, MHD_HTTP_CREATED, info);
}

/* Connect's bodies have no place for warnings, which are in the log too. */
static void create(struct http_request *request)
{
    struct error err;
    json_t *body = json_parse_object(buffer_slice(&request->body), &err);
    json_t *warnings = json_array();
    json_t *info = NULL;
    json_t *config;
    const char *name;

    if (body && read_creation(request, body, &name, &config, &err) &&
        catalog_create_connector(catalog_of(request), name, config, warnings, &err)) {
        info = catalog_connector_info(catalog_of(request), name, &err);
    }
    if (info) {
        answer_created(request, name, info);
    } else if (err.code == ERROR_CONFLICT || err.code == ERROR_STORAGE) {
        http_fail(request, &err);
    } else {
        http_fail_with(request, MHD_HTTP_BAD_REQUEST, &err);
    }
    json_decref(warnings);
    json_decref(body);
}

void connect_create_connector(struct http_request *request)
{
    http_offload(request, HTTP_STATEMENT_POOL, create);
}

static void drop(struct http_request *request)
{
    json_t *warnings = json_array();
    struct error err;

    if (catalog_drop_connector(catalog_of(request), name_in(request), warnings, &err)) {
        request->status = MHD_HTTP_NO_CONTENT;
    } else {
        http_fail(request, &err);
    }
    json_decref(warnings);
}

void connect_delete_connector(struct http_request *request)
{
    http_offload(request, HTTP_STATEMENT_POOL, drop);
}

void connect_get_connector(struct http_request *request)
{
    struct error err;

    answer_or_fail(request, catalog_connector_info(catalog_of(request), name_in(request), &err),
                   &err);
}

void connect_get_config(struct http_request *request)
{
    struct error err;
    json_t *info = catalog_connector_info(catalog_of(request), name_in(request), &err);

    answer_or_fail(request, json_incref(json_object_get(info, "config")), &err);
    json_decref(info);
}

void connect_get_status(struct http_request *request)
{
    struct error err;
    json_t *status = catalog_connector_status(catalog_of(request), name_in(request), &err);

    if (!status) {
        error_set(&err, ERROR_NOT_FOUND, "No status found for connector %s", name_in(request));
    }
    answer_or_fail(request, status, &err);
}
