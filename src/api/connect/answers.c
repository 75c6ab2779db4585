#include "api/connect/answers.h"

#include <microhttpd.h>
#include <strings.h>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"

const char *connect_parameter(const struct http_request *request, const char *name)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (strcmp(request->parameters[i].name, name) == 0) {
            return request->parameters[i].value;
        }
    }
    return NULL;
}

bool connect_flag(const struct http_request *request, const char *name, bool fallback)
{
    const char *value = connect_parameter(request, name);

    return value ? strcasecmp(value, "true") == 0 : fallback;
}

bool connect_read_task(struct http_request *request, int *task)
{
    int64_t number;

    if (!text_to_integer(slice_of(request->segments[3]), &number) || number < INT32_MIN ||
        number > INT32_MAX) {
        connect_fail_plainly(request, MHD_HTTP_NOT_FOUND);
        return false;
    }
    *task = (int)number;
    return true;
}

void connect_fail(struct http_request *request, unsigned status, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    secrets_conceal(&message, 0);
    http_answer(request, status,
                json_pack("{si so}", "error_code", (int)status, "message",
                          json_of_text(buffer_slice(&message))));
    buffer_free(&message);
}

void connect_fail_plainly(struct http_request *request, unsigned status)
{
    connect_fail(request, status, "HTTP %u %s", status, MHD_get_reason_phrase_for(status));
}

void connect_fail_for(struct http_request *request, const struct error *err)
{
    bool is_classified =
        err->code == ERROR_NOT_FOUND || err->code == ERROR_CONFLICT || err->code == ERROR_INVALID;

    http_fail_with(request, is_classified ? http_status_of(err) : MHD_HTTP_INTERNAL_SERVER_ERROR,
                   err);
}
