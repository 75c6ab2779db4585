#include "api/ksql/statements.h"

#include <microhttpd.h>

#include "api/api.h"
#include "base/json.h"

/* ksqlDB's codes. The HTTP status is a hundredth of each. */
enum {
    BAD_REQUEST = 40000,
    BAD_STATEMENT = 40001,
    ALREADY_EXISTS = 40900,
    SERVER_ERROR = 50000,
};

static void fail_request(struct http_request *request, const struct error *err)
{
    http_answer(request, MHD_HTTP_BAD_REQUEST,
                json_pack("{ss si so}", "@type", "generic_error", "error_code", BAD_REQUEST,
                          "message", json_of_error(err)));
}

static int code_of(const struct sql_statement *statement, const struct error *err)
{
    if (err->code == ERROR_STORAGE) {
        return SERVER_ERROR;
    }
    return statement && statement->kind == SQL_CREATE_CONNECTOR && err->code == ERROR_CONFLICT
               ? ALREADY_EXISTS
               : BAD_STATEMENT;
}

/* Text that did not parse is not repeated: nothing says which parts of it are secret. */
static void fail_statement(struct http_request *request, const struct sql_statement *statement,
                           json_t *entities, struct slice long_message, const struct error *err)
{
    int code = code_of(statement, err);
    json_t *body = json_pack(
        "{ss si so ss so}", "@type", "statement_error", "error_code", code, "message",
        long_message.length ? json_of_text(long_message) : json_of_error(err), "statementText",
        statement ? catalog_shown_text(statement, &request->arena) : "", "entities", entities);

    if (err->line) {
        json_object_update_new(body,
                               json_pack("{si si}", "line", err->line, "column", err->column));
    }
    http_answer(request, (unsigned)code / 100, body);
}

/* Clients send their query settings with every request, so those draw a warning and no error. */
static void warn_of_properties(json_t *body, json_t *entity)
{
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(body, "streamsProperties"), name, value) {
        json_array_append_new(
            json_object_get(entity, "warnings"),
            json_pack("{so}", "message",
                      json_sprintf("Property \"%s\" has no effect on this statement.", name)));
    }
}

static void run_script(struct http_request *request, json_t *body, const struct sql_script *script)
{
    struct catalog *catalog = ((const struct api *)request->context)->catalog;
    json_t *entities = json_array();
    struct buffer long_message = {0};
    struct error err;

    for (size_t i = 0; i < script->count; i++) {
        json_t *entity = catalog_execute(catalog, &script->statements[i], &long_message, &err);

        if (!entity) {
            fail_statement(request, &script->statements[i], entities, buffer_slice(&long_message),
                           &err);
            buffer_free(&long_message);
            return;
        }
        warn_of_properties(body, entity);
        json_array_append_new(entities, entity);
    }
    http_answer(request, MHD_HTTP_OK, entities);
}

static const char *statements_in(json_t *body, struct error *err)
{
    json_t *text = json_object_get(body, "ksql");

    if (!json_is_string(text)) {
        error_set(err, ERROR_INVALID, "field \"ksql\" %s", text ? "is not a string" : "is missing");
        error_hint(err, "Send {\"ksql\": \"SHOW VIEWS;\"}.");
        return NULL;
    }
    if (json_object_size(json_object_get(body, "sessionVariables"))) {
        error_set(err, ERROR_UNSUPPORTED, "\"sessionVariables\" are not supported");
        error_hint(err, "Write the values into the statements.");
        return NULL;
    }
    return json_string_value(text);
}

static void run(struct http_request *request)
{
    struct error err;
    json_t *body = json_parse_object(buffer_slice(&request->body), &err);
    const char *text = body ? statements_in(body, &err) : NULL;
    struct sql_script script;

    if (!text) {
        fail_request(request, &err);
    } else if (sql_parse(slice_of(text), &request->arena, &script, &err)) {
        run_script(request, body, &script);
    } else {
        fail_statement(request, NULL, json_array(), (struct slice){0}, &err);
    }
    json_decref(body);
}

void ksql_run_statements(struct http_request *request)
{
    http_offload(request, HTTP_STATEMENT_POOL, run);
}

void ksql_healthcheck(struct http_request *request)
{
    struct error err;
    bool is_healthy = engine_is_healthy(((const struct api *)request->context)->engine, &err);

    http_answer(request, MHD_HTTP_OK,
                json_pack("{sb s{s{sb so*}} ss}", "isHealthy", is_healthy, "details", "engine",
                          "isHealthy", is_healthy, "message",
                          is_healthy ? NULL : json_of_error(&err), "serverState", "READY"));
}
