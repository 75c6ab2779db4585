#include "api/openapi/document.h"

#include <ctype.h>
#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/api.h"
#include "api/connect/handlers.h"
#include "api/openapi/parts.h"
#include "base/version.h"

struct document {
    json_t *paths;
    json_t *schemas;
    struct arena *arena;
};

static json_t *content_of(struct document *document, const char *schema)
{
    json_object_set_new(document->schemas, schema, openapi_schema(schema));
    return json_pack("{s{s{s s+}}}", "application/json", "schema", "$ref", "#/components/schemas/",
                     schema);
}

static json_t *describe_answers(struct document *document, const struct http_route *route)
{
    return json_pack("{s{ss so*} s{ss so}}", "2XX", "description", "Success", "content",
                     route->answer ? content_of(document, route->answer) : NULL, "default",
                     "description", "A refusal. After a 503, trying again may work.", "content",
                     content_of(document, "Error"));
}

/* A name that parts.c lacks leaves a null, which no reader of the document accepts. */
static void add_parameter(json_t *list, const char *name, bool is_in_path)
{
    json_t *parameter = name ? openapi_parameter(name) : NULL;

    json_object_update_new(parameter, json_pack("{ss sb}", "in", is_in_path ? "path" : "query",
                                                "required", is_in_path));
    json_array_append_new(list, parameter ? parameter : json_null());
}

/* With `has_rest`, a last "**" stands for one segment, and otherwise for none. */
static json_t *describe_parameters(const struct http_route *route, bool has_rest,
                                   struct arena *arena, struct buffer *path)
{
    char *names = arena_string(arena, route->parameters);
    char *segments = arena_string(arena, route->pattern + 1);
    json_t *list = json_array();

    for (const char *segment; (segment = strsep(&segments, "/"));) {
        const char *name = segment[0] == '*' ? strsep(&names, " ") : NULL;

        if (segment[0] != '*') {
            buffer_printf(path, "/%s", segment);
        } else if (!segment[1] || has_rest) {
            buffer_printf(path, "/{%s}", name ? name : "");
            add_parameter(list, name, true);
        }
    }
    while (names) {
        add_parameter(list, strsep(&names, " "), false);
    }
    return list;
}

static void add_operation(struct document *document, const struct http_route *route, bool has_rest)
{
    struct buffer path = {0};
    char *method = arena_string(document->arena, route->method);
    json_t *operation = json_pack(
        "{ss so so so}", "summary", route->summary, "description",
        json_sprintf("With authentication on, it needs %s.", rights_needed_for(route->access)),
        "parameters", describe_parameters(route, has_rest, document->arena, &path), "responses",
        describe_answers(document, route));

    if (route->body) {
        json_object_set_new(
            operation, "requestBody",
            json_pack("{sb so}", "required", true, "content", content_of(document, route->body)));
    }
    if (route->access == FOR_ANYONE) {
        json_object_set_new(operation, "security", json_array());
    }
    for (char *next = method; *next; next++) {
        *next = (char)tolower((uint8_t)*next);
    }
    if (!json_object_get(document->paths, buffer_text(&path))) {
        json_object_set_new(document->paths, path.data, json_object());
    }
    json_object_set_new(json_object_get(document->paths, path.data), method, operation);
    buffer_free(&path);
}

/* With no `caller`'s name, authentication is off. */
static json_t *describe_security(const struct http_request *request)
{
    return request->caller->name[0] ? json_pack("[{s[]} {s[]}]", "bearer", "basic") : json_array();
}

static void describe(struct http_request *request, const char *title,
                     const struct http_route *routes)
{
    struct document document = {json_object(), json_object(), &request->arena};

    for (const struct http_route *route = routes; route->method; route++) {
        if (route->summary && route->access != FOR_NODES) {
            add_operation(&document, route, false);
            if (strstr(route->pattern, "**")) {
                add_operation(&document, route, true);
            }
        }
    }
    json_t *schemes = json_pack("{s{ss ss} s{ss ss}}", "bearer", "type", "http", "scheme", "bearer",
                                "basic", "type", "http", "scheme", "basic");

    http_answer(request, MHD_HTTP_OK,
                json_pack("{ss s{ss ss} so so s{so so}}", "openapi", "3.1.0", "info", "title",
                          title, "version", VERSION_TEXT, "security", describe_security(request),
                          "paths", document.paths, "components", "schemas", document.schemas,
                          "securitySchemes", schemes));
}

void openapi_describe_ksql_routes(struct http_request *request)
{
    describe(request, "Weir", api_ksql_routes);
}

void openapi_describe_connect_routes(struct http_request *request)
{
    describe(request, "Weir's Connect API", connect_routes);
}
