#include "http/request.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/json.h"
#include "base/text.h"

/* NULL if the result is not text. */
static const char *decode(struct http_request *request, struct slice escaped)
{
    char *text = arena_text(&request->arena, escaped);

    if (!memchr(escaped.data, '%', escaped.length)) {
        return text_is_utf8(escaped) ? text : NULL;
    }
    size_t length = MHD_http_unescape(text);

    return length == strlen(text) && text_is_utf8(slice_of(text)) ? text : NULL;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    struct http_request *request = context;

    (void)kind;
    if (name[0] || value) {
        request->parameters = arena_extend(&request->arena, request->parameters,
                                           request->parameter_count, sizeof *request->parameters);
        request->parameters[request->parameter_count++] = (struct http_field){
            decode(request, slice_of(name)), decode(request, slice_of(value ? value : ""))};
    }
    return MHD_YES;
}

/* The path is split before it is decoded, so that a key can hold a slash. */
bool http_parse_target(struct http_request *request)
{
    for (const char *slash = strchr(request->path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (!slash[1]) {
            request->ends_in_slash = true;
            break;
        }
        const char *segment = decode(request, (struct slice){slash + 1, strcspn(slash + 1, "/")});

        if (!segment) {
            return false;
        }
        request->segments = arena_extend(&request->arena, request->segments, request->segment_count,
                                         sizeof *request->segments);
        request->segments[request->segment_count++] = segment;
    }
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, request);
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (!request->parameters[i].name || !request->parameters[i].value) {
            return false;
        }
    }
    return true;
}

int http_socket(const struct http_request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

void http_cork(int socket, bool is_corked)
{
    int value = is_corked;

    setsockopt(socket, IPPROTO_TCP, TCP_CORK, &value, sizeof value);
}

const char *http_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    request->headers = arena_extend(&request->arena, request->headers, request->header_count,
                                    sizeof *request->headers);
    request->headers[request->header_count++] = (struct http_field){name, value};
}

void http_answer(struct http_request *request, unsigned status, json_t *body)
{
    request->status = status;
    request->answer.length = 0;
    json_append(body, &request->answer);
    json_decref(body);
}

json_t *http_error_body(unsigned status, const struct error *err)
{
    return json_pack("{si so}", "error_code", (int)status, "message", json_of_error(err));
}

void http_fail_with(struct http_request *request, unsigned status, const struct error *err)
{
    http_answer(request, status, http_error_body(status, err));
}

unsigned http_status_of(const struct error *err)
{
    switch (err->code) {
    case ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case ERROR_CONFLICT:
        return MHD_HTTP_CONFLICT;
    case ERROR_UNAVAILABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case ERROR_FORBIDDEN:
        return MHD_HTTP_FORBIDDEN;
    case ERROR_STORAGE:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    default:
        return MHD_HTTP_BAD_REQUEST;
    }
}

void http_fail(struct http_request *request, const struct error *err)
{
    http_fail_with(request, http_status_of(err), err);
}
