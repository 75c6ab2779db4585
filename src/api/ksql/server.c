#include "api/ksql/server.h"

#include <microhttpd.h>

#include "api/api.h"
#include "api/ksql/rows.h"
#include "base/version.h"
#include "catalog/ksql/requests.h"
#include "catalog/ksql/settings.h"

/* Clients choose their requests by this, so it is the release whose API Weir serves. */
static const char ksql_version[] = "8.5.0";

static const struct api *api_of(const struct http_request *request)
{
    return request->context;
}

void ksql_redirect_to_info(struct http_request *request)
{
    http_add_header(request, MHD_HTTP_HEADER_LOCATION, "/info");
    request->status = MHD_HTTP_TEMPORARY_REDIRECT;
}

void ksql_get_info(struct http_request *request)
{
    const struct api *api = api_of(request);
    struct error err;
    bool is_healthy = !api->engine || (engine_is_healthy(api->engine, &err) &&
                                       streams_is_healthy(api->streams, &err));

    http_answer(request, MHD_HTTP_OK,
                json_pack("{s{ss ss ss ss ss}}", "KsqlServerInfo", "version", ksql_version,
                          "kafkaClusterId", log_cluster_id(api->log), "ksqlServiceId",
                          api->ksql_settings->service_id, "serverStatus",
                          is_healthy ? "RUNNING" : "ERROR", "weirVersion", VERSION_TEXT));
}

static json_t *describe_cluster(const struct api *api)
{
    return json_pack("{ss s{s[] s{ss ss}}}", "id", "", "scope", "path", "clusters", "kafka-cluster",
                     log_cluster_id(api->log), "ksql-cluster", api->ksql_settings->service_id);
}

void ksql_get_metadata(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK,
                json_pack("{ss so}", "version", ksql_version, "clusterId",
                          describe_cluster(api_of(request))));
}

void ksql_get_cluster_id(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK, describe_cluster(api_of(request)));
}

void ksql_answer_probe(struct http_request *request)
{
    http_answer(request, MHD_HTTP_OK, json_object());
}

void ksql_check_property(struct http_request *request)
{
    struct error err;

    if (catalog_check_property(request->segments[1], &err)) {
        buffer_append_text(&request->answer, "true");
        request->status = MHD_HTTP_OK;
    } else {
        query_fail(request, QUERY_BAD_REQUEST, &err);
    }
}

static void refuse(struct http_request *request, const char *message, const char *hint)
{
    struct error err;

    error_set(&err, ERROR_UNSUPPORTED, "%s", message);
    error_hint(&err, "%s", hint);
    query_fail(request, QUERY_NOT_SERVED, &err);
}

void ksql_refuse_websocket(struct http_request *request)
{
    refuse(request, "Weir does not serve queries over WebSocket",
           "POST the query to /query or /query-stream.");
}

void ksql_refuse_termination(struct http_request *request)
{
    refuse(request, "Weir does not shut down or delete its topics on request",
           "Run TERMINATE ALL and DROP ... DELETE TOPIC, and stop the server with SIGTERM.");
}

void ksql_refuse_internal(struct http_request *request)
{
    refuse(request, "this route is for ksqlDB's servers to call on each other",
           "Weir cannot be a member of a cluster of those.");
}
