/* GET /ui/: the console's files. */
#include "api/console/files.h"

#include <microhttpd.h>

#include "api/console/console.h"

/* The page may reach only its own origin, and no string may become markup, style or script. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                             "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                             "form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *content_type_of(const char *name)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0) {
            return types[i][1];
        }
    }
    return "application/octet-stream";
}

static void send_file(struct http_request *request, const struct console_file *file)
{
    http_add_header(request, MHD_HTTP_HEADER_CONTENT_SECURITY_POLICY, policy);
    http_add_header(request, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    /* So that the modules of two releases never meet. */
    http_add_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    buffer_append_slice(&request->answer, (struct slice){file->bytes, file->size});
    request->content_type = content_type_of(file->name);
    request->status = MHD_HTTP_OK;
}

void console_serve_file(struct http_request *request)
{
    bool is_index = request->segment_count == 1;
    const char *name = is_index ? "index.html" : request->segments[1];
    struct error err;

    /* The page's own addresses are relative. So is this one, for a proxy that adds a prefix. */
    if (is_index && !request->ends_in_slash) {
        http_add_header(request, MHD_HTTP_HEADER_LOCATION, "ui/");
        request->status = MHD_HTTP_TEMPORARY_REDIRECT;
        return;
    }
    for (const struct console_file *file = console_files; file->name; file++) {
        if (request->segment_count <= 2 && strcmp(file->name, name) == 0) {
            send_file(request, file);
            return;
        }
    }
    error_set(&err, ERROR_NOT_FOUND, "the console has no such file");
    error_hint(&err, "It begins at /ui/.");
    http_fail(request, &err);
}
