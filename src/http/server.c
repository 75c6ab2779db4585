#include "http/server.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/metrics.h"
#include "base/text.h"
#include "http/listener.h"
#include "http/router.h"
#include "http/stream.h"

enum {
    MOST_THREADS = 8,
    MOST_READ_WORKERS = 4,
    /* These mostly wait, and those that wait for one connector must leave plenty for the rest. */
    MOST_WAITING_WORKERS = 256,
    LARGEST_PIECE = 256 * 1024,
    SURELY_BODY_BYTES = 1024, /* So many on a socket are more than the frame of a chunk. */
    CLOSING_GRACE_MS = 1000,
    MOST_BUFFERED_BYTES = 24 * 1024 * 1024,
    ALWAYS_ALLOWED_BYTES = 16 * 1024 /* For each request, however much is buffered. */
};

struct http_server {
    struct arena arena;
    struct listener *listeners;
    struct MHD_Daemon **daemons; /* One for each listener, once started. */
    size_t listener_count;
    const struct http_route *routes;
    void *context;
    struct workers *pools[HTTP_POOL_COUNT];
    struct http_streams *streams;

    _Atomic size_t buffered_bytes; /* Of requests' bodies and answers. */
    _Atomic size_t request_count;
    _Atomic size_t suspended_count;
    _Atomic bool is_closing;
};

static void refuse_while_closing(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "the server is shutting down");
    http_fail(request, &err);
}

bool http_suspend(struct http_request *request, http_handler *next)
{
    struct http_server *server = request->server;

    /* Counted first, so that a server that is closing either sees it or is seen by it. */
    server->suspended_count++;
    if (server->is_closing) {
        server->suspended_count--;
        refuse_while_closing(request);
        return false;
    }
    request->next = next;
    request->is_suspended = true;
    MHD_suspend_connection(request->connection);
    return true;
}

void http_resume(struct http_request *request)
{
    struct http_server *server = request->server;

    MHD_resume_connection(request->connection);
    server->suspended_count--;
}

static void run_offloaded(struct job *job)
{
    struct http_request *request =
        (struct http_request *)((char *)job - offsetof(struct http_request, job));

    request->next(request);
    http_resume(request);
}

bool http_offload(struct http_request *request, enum http_pool pool, http_handler *next)
{
    if (!http_suspend(request, next)) {
        return false;
    }
    request->job.run = run_offloaded;
    workers_submit(request->server->pools[pool], &request->job);
    return true;
}

static void charge(struct http_request *request)
{
    size_t bytes = request->body.length + request->answer.length;

    request->server->buffered_bytes += bytes - request->charged;
    request->charged = bytes;
}

static size_t unbuffered_bytes(const struct http_server *server)
{
    size_t buffered = server->buffered_bytes;

    return buffered < MOST_BUFFERED_BYTES ? MOST_BUFFERED_BYTES - buffered : 0;
}

size_t http_answer_room(const struct http_request *request)
{
    return ALWAYS_ALLOWED_BYTES + unbuffered_bytes(request->server) / 4;
}

static ssize_t read_line(void *context, uint64_t position, char *out, size_t room)
{
    const struct http_request *request = context;
    struct slice rest = slice_from(buffer_slice(&request->answer), position);
    size_t length = rest.length < room ? rest.length : room;
    char *end = length ? memccpy(out, rest.data, '\n', length) : NULL;

    return end ? end - out : length ? (ssize_t)length : MHD_CONTENT_READER_END_OF_STREAM;
}

static struct MHD_Response *make_response(struct http_request *request)
{
    if (request->status == MHD_HTTP_OK && request->stream) {
        return http_stream_respond(request->stream);
    }
    if (request->status == MHD_HTTP_OK && request->sends_lines_apart) {
        http_cork(http_socket(request), true);
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, HTTP_BLOCK_WITHOUT_CHUNKS,
                                                 read_line, request, NULL);
    }
    return MHD_create_response_from_buffer(request->answer.length, request->answer.data,
                                           MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_answer(struct http_request *request)
{
    charge(request);
    metrics_count_answer(request->status);
    struct MHD_Response *response = make_response(request);

    if (!response) {
        return MHD_NO;
    }
    if (request->stream || request->answer.length) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                request->content_type ? request->content_type : "application/json");
    }
    for (size_t i = 0; i < request->header_count; i++) {
        MHD_add_response_header(response, request->headers[i].name, request->headers[i].value);
    }
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);

    MHD_destroy_response(response);
    return result;
}

static void refuse_large_body(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_INVALID, "the request's body is larger than %d MB",
              HTTP_LARGEST_BODY >> 20);
    http_fail_with(request, MHD_HTTP_CONTENT_TOO_LARGE, &err);
}

static struct http_request *begin_request(struct http_server *server,
                                          struct MHD_Connection *connection, const char *method,
                                          const char *path)
{
    struct http_request *request = memory_alloc(1, sizeof *request);
    int64_t length;

    request->server = server;
    request->connection = connection;
    request->context = server->context;
    request->streams = server->streams;
    server->request_count++;
    if (strcmp(method, MHD_HTTP_METHOD_POST) == 0) {
        request->take_piece = router_find_piecewise(server->routes, path);
    }
    const char *declared = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

    if (declared && !request->take_piece && text_to_integer(slice_of(declared), &length) &&
        length > HTTP_LARGEST_BODY) {
        refuse_large_body(request);
    }
    return request;
}

static void refuse_for_room(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "too many large requests are under way");
    http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_fail(request, &err);
}

/* A client that is still sending could miss a refusal, so its body is read, up to a point. */
static enum MHD_Result take_body(struct http_request *request, const char *data, size_t *size)
{
    request->received += *size;
    if (request->status) {
        buffer_free(&request->body);
    } else if (request->received > HTTP_LARGEST_BODY) {
        refuse_large_body(request);
    } else if (request->received > ALWAYS_ALLOWED_BYTES && !unbuffered_bytes(request->server)) {
        refuse_for_room(request);
    } else {
        buffer_append(&request->body, data, *size);
    }
    charge(request);
    *size = 0;
    return request->received <= (size_t)HTTP_LARGEST_BODY * 16 ? MHD_YES : MHD_NO;
}

/* Small pieces are joined while more is at hand, as each may cost its handler a commit. */
static bool is_piece_ready(const struct http_request *request)
{
    int waiting = 0;

    ioctl(http_socket(request), FIONREAD, &waiting);
    return waiting < SURELY_BODY_BYTES || request->body.length >= LARGEST_PIECE;
}

/* libmicrohttpd would go on with the next chunk, suspended or not, if this one were all taken. */
static enum MHD_Result take_piece(struct http_request *request, const char *data, size_t *size)
{
    size_t offered = *size;
    size_t fresh = offered - request->taken_ahead;

    request->next = NULL;
    request->is_suspended = false;
    request->received = request->status ? request->received : request->body.length;
    enum MHD_Result result = take_body(request, data + request->taken_ahead, &fresh);

    if (!request->status && offered > request->taken_ahead && is_piece_ready(request)) {
        request->take_piece(request);
    }
    request->taken_ahead = request->is_suspended;
    *size = request->taken_ahead;
    return result;
}

static void dispatch(struct http_request *request)
{
    struct error err;

    if (request->server->is_closing) {
        refuse_while_closing(request);
    } else if (http_parse_target(request)) {
        router_dispatch(request->server->routes, request);
    } else {
        error_set(&err, ERROR_INVALID, "the URL does not decode to UTF-8 text");
        http_fail(request, &err);
    }
}

/* Called when the head has come, for each piece of the body, at its end, and on each resumption. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state)
{
    struct http_request *request = *state;

    (void)version;
    if (!request) {
        request = begin_request(context, connection, method, path);
        *state = request;
        return request->status && http_header(request, MHD_HTTP_HEADER_EXPECT)
                   ? send_answer(request)
                   : MHD_YES;
    }
    if (*size) {
        return (request->take_piece ? take_piece : take_body)(request, data, size);
    }
    request->is_suspended = false;
    if (!request->status && request->next) {
        request->next(request);
    } else if (!request->status) {
        request->method = method;
        request->path = path;
        dispatch(request);
    }
    return request->is_suspended ? MHD_YES : send_answer(request);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    struct http_request *request = *state;

    (void)connection;
    (void)code;
    if (request) {
        ((struct http_server *)context)->request_count--;
        if (request->sends_lines_apart) {
            http_cork(http_socket(request), false);
        }
        if (request->stream) {
            http_stream_detach(request->stream);
        }
        buffer_free(&request->body);
        buffer_free(&request->answer);
        charge(request);
        arena_free(&request->arena);
        free(request);
    }
}

static size_t leave_escaped(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static bool add_listener(struct http_server *server, struct slice url, struct error *err)
{
    server->listeners = arena_extend(&server->arena, server->listeners, server->listener_count,
                                     sizeof *server->listeners);
    if (!listener_open(url, &server->arena, &server->listeners[server->listener_count], err)) {
        return false;
    }
    server->listener_count++;
    return true;
}

struct http_server *http_server_open(const char *setting, const char *listeners, struct error *err)
{
    struct http_server *server = memory_alloc(1, sizeof *server);
    const char *next = listeners;

    for (size_t i = 0; i < HTTP_POOL_COUNT; i++) {
        bool is_small = i == HTTP_READ_POOL || i == HTTP_CLOSING_POOL;

        server->pools[i] = workers_create(is_small ? MOST_READ_WORKERS : MOST_WAITING_WORKERS);
    }
    server->streams = http_streams_create(server->pools);
    do {
        struct slice url = {next, strcspn(next, ",")};

        if (!add_listener(server, text_trim(url), err)) {
            error_context(err, "setting \"%s\"", setting);
            http_server_close(server);
            return NULL;
        }
        next += url.length;
    } while (*next++);
    return server;
}

const char *http_server_address(const struct http_server *server)
{
    return server->listeners[0].address;
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int socket)
{
    /* The other half of the machine is for the engine and the database. */
    int threads = (get_nprocs() + 1) / 2;

    return MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO, 0, NULL, NULL,
        on_request, server, MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_THREAD_POOL_SIZE,
        (unsigned)(threads < MOST_THREADS ? threads : MOST_THREADS), MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)HTTP_MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_LARGEST_HEAD, MHD_OPTION_NOTIFY_COMPLETED,
        on_completed, server, MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL, MHD_OPTION_END);
}

bool http_server_start(struct http_server *server, const struct http_route *routes, void *context,
                       struct error *err)
{
    server->routes = routes;
    server->context = context;
    server->daemons = arena_alloc(&server->arena, server->listener_count, sizeof *server->daemons);
    for (size_t i = 0; i < server->listener_count; i++) {
        server->daemons[i] = start_daemon(server, server->listeners[i].socket);
        if (!server->daemons[i]) {
            error_set(err, ERROR_UNAVAILABLE, "could not serve on %s",
                      server->listeners[i].address);
            return false;
        }
    }
    return true;
}

void http_server_close(struct http_server *server)
{
    server->is_closing = true;
    http_streams_end(server->streams);
    /* libmicrohttpd cannot stop while a connection is suspended. */
    while (server->suspended_count) {
        usleep(1000);
    }
    int64_t deadline_ms = clock_steady_ms() + CLOSING_GRACE_MS;

    while (server->suspended_count || (server->request_count && clock_steady_ms() < deadline_ms)) {
        usleep(1000);
    }
    for (size_t i = 0; i < server->listener_count; i++) {
        if (server->daemons && server->daemons[i]) {
            MHD_stop_daemon(server->daemons[i]);
        } else {
            close(server->listeners[i].socket);
        }
    }
    for (size_t i = 0; i < HTTP_POOL_COUNT; i++) {
        workers_destroy(server->pools[i]);
    }
    http_streams_destroy(server->streams);
    arena_free(&server->arena);
    free(server);
}
