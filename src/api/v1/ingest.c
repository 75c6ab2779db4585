#include "api/v1/ingest.h"

#include <microhttpd.h>

#include "api/api.h"
#include "catalog/roster.h"

static void ingest(struct http_request *request)
{
    const struct api *api = request->context;
    size_t count;
    struct error err;

    if (roster_ingest(api->catalog, request->segments[2], buffer_slice(&request->body), &count,
                      &err)) {
        http_answer(request, MHD_HTTP_OK, json_pack("{sI}", "events", (json_int_t)count));
        return;
    }
    if (err.code == ERROR_UNAVAILABLE) {
        http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    }
    http_fail(request, &err);
}

void v1_ingest(struct http_request *request)
{
    http_offload(request, HTTP_INGEST_POOL, ingest);
}
