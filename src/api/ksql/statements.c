#include "api/ksql/statements.h"

#include <microhttpd.h>

#include "api/access/rights.h"
#include "api/api.h"
#include "base/json.h"
#include "catalog/ksql/requests.h"

/* ksqlDB's codes for a request that fails before any statement. */
enum {
    BAD_REQUEST = 40000,
    NOT_FOUND = 40400,
};

static const struct api *api_of(const struct http_request *request)
{
    return request->context;
}

static void fail_request(struct http_request *request, int code, const struct error *err)
{
    http_answer(request, (unsigned)code / 100,
                json_pack("{ss si so}", "@type", "generic_error", "error_code", code, "message",
                          json_of_error(err)));
}

/* Text that did not parse is not repeated: nothing says which parts of it are secret. */
static void fail_statement(struct http_request *request, const struct script_outcome *outcome,
                           const struct error *err)
{
    struct slice long_message = buffer_slice(&outcome->long_message);

    rights_filter_entities(request, outcome->entities);
    json_t *body = json_pack(
        "{ss si so ss so}", "@type", "statement_error", "error_code", outcome->code, "message",
        long_message.length ? json_of_text(long_message) : json_of_error(err), "statementText",
        outcome->failed ? catalog_shown_text(outcome->failed, &request->arena) : "", "entities",
        outcome->entities);

    if (err->line) {
        json_object_update_new(body,
                               json_pack("{si si}", "line", err->line, "column", err->column));
    }
    http_answer(request, (unsigned)outcome->code / 100, body);
}

static bool read_object(json_t *body, const char *name, json_t **out, struct error *err)
{
    json_t *value = json_object_get(body, name);

    *out = json_is_object(value) ? value : NULL;
    if (value && !*out && !json_is_null(value)) {
        error_set(err, ERROR_INVALID, "field \"%s\" is not an object", name);
        return false;
    }
    return true;
}

static bool read_request(json_t *body, struct ksql_request *out, struct error *err)
{
    json_t *text = json_object_get(body, "ksql");

    if (!json_is_string(text)) {
        error_set(err, ERROR_INVALID, "field \"ksql\" %s", text ? "is not a string" : "is missing");
        error_hint(err, "Send {\"ksql\": \"SHOW VIEWS;\"}.");
        return false;
    }
    out->text = json_string_value(text);
    return read_object(body, "streamsProperties", &out->properties, err) &&
           read_object(body, "sessionVariables", &out->variables, err);
}

static void run(struct http_request *request)
{
    struct error err;
    json_t *body = json_parse_object(buffer_slice(&request->body), &err);
    struct script_outcome outcome = {0};
    struct ksql_request script = {0};

    if (!body || !read_request(body, &script, &err)) {
        fail_request(request, BAD_REQUEST, &err);
    } else if (!rights_check_statements(request, &script, &err)) {
        outcome.entities = json_array();
        outcome.code = err.code == ERROR_FORBIDDEN ? KSQL_FORBIDDEN : KSQL_BAD_STATEMENT;
        fail_statement(request, &outcome, &err);
    } else if (catalog_run(api_of(request)->catalog, &script, &request->arena, &outcome, &err)) {
        rights_filter_entities(request, outcome.entities);
        http_answer(request, MHD_HTTP_OK, outcome.entities);
    } else {
        fail_statement(request, &outcome, &err);
    }
    buffer_free(&outcome.long_message);
    json_decref(body);
}

void ksql_run_statements(struct http_request *request)
{
    http_offload(request, HTTP_STATEMENT_POOL, run);
}

void ksql_list_statuses(struct http_request *request)
{
    json_t *statuses = catalog_statuses(api_of(request)->catalog);
    const char *command;
    json_t *status;

    json_object_foreach (statuses, command, status) {
        json_object_set(statuses, command, json_object_get(status, "status"));
    }
    http_answer(request, MHD_HTTP_OK, json_pack("{so}", "commandStatuses", statuses));
}

void ksql_read_status(struct http_request *request)
{
    json_t *statuses = catalog_statuses(api_of(request)->catalog);
    const char *const *parts = request->segments;
    json_t *status = json_object_get(
        statuses, arena_printf(&request->arena, "%s/%s/%s", parts[1], parts[2], parts[3]));
    struct error err;

    if (status) {
        http_answer(request, MHD_HTTP_OK, json_incref(status));
    } else {
        error_set(&err, ERROR_NOT_FOUND, "Command not found");
        fail_request(request, NOT_FOUND, &err);
    }
    json_decref(statuses);
}

static json_t *describe_health(bool is_healthy, const struct error *err)
{
    return json_pack("{sb so*}", "isHealthy", is_healthy, "message",
                     is_healthy ? NULL : json_of_error(err));
}

/* Under ksqlDB's names, the catalog is as well as its store, and the log as its queries. */
void ksql_healthcheck(struct http_request *request)
{
    struct error errors[2];
    const struct api *api = api_of(request);
    bool has_engine = !api->engine || engine_is_healthy(api->engine, &errors[0]);
    bool has_streams = !api->streams || streams_is_healthy(api->streams, &errors[1]);

    http_answer(request, MHD_HTTP_OK,
                json_pack("{sb s{so so so so} ss}", "isHealthy", has_engine && has_streams,
                          "details", "engine", describe_health(has_engine, &errors[0]), "metastore",
                          describe_health(has_engine, &errors[0]), "kafka",
                          describe_health(has_streams, &errors[1]), "commandRunner",
                          describe_health(has_streams, &errors[1]), "serverState", "READY"));
}
