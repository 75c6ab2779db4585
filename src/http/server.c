#include "http/server.h"

#include <limits.h>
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
    LARGEST_DISCARDED = 16 * HTTP_LARGEST_BODY, /* Of a body that has been refused. */
    LARGEST_PIECE = 256 * 1024,
    SURELY_BODY_BYTES = 1024, /* So many on a socket are more than the frame of a chunk. */
    CLOSING_GRACE_MS = 1000,
    MOST_SURPLUS_CONNECTIONS = 256, /* They get a 503. Any more are closed unread. */
    MOST_BUFFERED_BYTES = 24 * 1024 * 1024,
    ALWAYS_ALLOWED_BYTES = 16 * 1024 /* For each request, however much is buffered. */
};

static const size_t most_workers[HTTP_POOL_COUNT] = {
    [HTTP_READ_POOL] = MOST_READ_WORKERS,      [HTTP_STATEMENT_POOL] = MOST_WAITING_WORKERS,
    [HTTP_INGEST_POOL] = MOST_WAITING_WORKERS, [HTTP_GATHER_POOL] = MOST_WAITING_WORKERS,
    [HTTP_CLOSING_POOL] = MOST_READ_WORKERS,   [HTTP_PASSWORD_POOL] = 1,
};

static const char tls_versions[] = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";

struct port {
    struct http_server *server;
    const struct listener *listener;
    struct MHD_Daemon *daemon;
    _Atomic size_t client_count;
    _Atomic size_t surplus_count;
};

struct http_server {
    struct http_spec spec;
    struct arena arena;
    struct listener *listeners;
    struct port *ports; /* One for each listener, once started. */
    size_t listener_count;
    const struct http_route *routes;
    void *context;
    struct workers *pools[HTTP_POOL_COUNT];
    struct http_streams *streams;
    struct watchdog *watchdog;

    _Atomic size_t buffered_bytes; /* Of requests' bodies and answers. */
    _Atomic size_t request_count;
    _Atomic size_t suspended_count;
    _Atomic bool is_stopping;
    _Atomic bool is_closing;
};

static void refuse_while_closing(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "the server is shutting down");
    http_fail(request, &err);
}

bool http_is_closing(const struct http_request *request)
{
    return request->server->is_closing;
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

/* libmicrohttpd would send a last chunk even for HEAD, and spoil the connection's next answer. */
static struct MHD_Response *make_response(struct http_request *request)
{
    bool may_be_chunked =
        request->status == MHD_HTTP_OK && strcmp(request->method, MHD_HTTP_METHOD_HEAD) != 0;

    if (may_be_chunked && request->stream) {
        return http_stream_respond(request->stream);
    }
    if (may_be_chunked && request->sends_lines_apart) {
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
    if (request->status != MHD_HTTP_OK || !request->stream) {
        watch_start(&request->client->watch);
    }
    struct MHD_Response *response = make_response(request);

    if (!response) {
        return MHD_NO;
    }
    if (request->stream || request->answer.length) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                request->content_type ? request->content_type : "application/json");
    }
    if (request->status == MHD_HTTP_SERVICE_UNAVAILABLE && request->server->is_stopping) {
        MHD_add_response_header(response, HTTP_STOPPING_HEADER, "true");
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

static void refuse_surplus(struct http_request *request)
{
    struct error err;

    error_set(&err, ERROR_UNAVAILABLE, "this listener has %d connections, which is the limit",
              HTTP_MOST_CONNECTIONS);
    http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    http_add_header(request, MHD_HTTP_HEADER_CONNECTION, "close");
    http_fail(request, &err);
}

static struct http_request *begin_request(struct http_server *server,
                                          struct MHD_Connection *connection, const char *method,
                                          const char *path)
{
    struct http_request *request = memory_alloc(1, sizeof *request);

    request->method = method;
    request->path = path;
    request->client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    request->guard = server->spec.guard;
    request->server = server;
    request->connection = connection;
    request->context = server->context;
    request->streams = server->streams;
    server->request_count++;
    if (strcmp(method, MHD_HTTP_METHOD_POST) == 0) {
        request->take_piece = router_find_piecewise(server->routes, path);
    }
    return request;
}

static bool declares_more_than(const struct http_request *request, int64_t bytes)
{
    const char *declared = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    int64_t length;

    return declared && text_to_integer(text_trim(slice_of(declared)), &length) && length > bytes;
}

static void check_head(struct http_request *request)
{
    struct error err;

    watch_stop(&request->client->watch);
    if (request->client->is_surplus) {
        refuse_surplus(request);
    } else if (!http_parse_target(request)) {
        error_set(&err, ERROR_INVALID, "the URL does not decode to UTF-8 text");
        http_fail(request, &err);
    } else if (!request->take_piece && declares_more_than(request, HTTP_LARGEST_BODY)) {
        refuse_large_body(request);
    } else {
        request->server->spec.check(request);
    }
}

/* A body that is taken in pieces may go on for as long as it is not idle. */
static enum MHD_Result finish_head(struct http_request *request)
{
    request->is_past_head = true;
    request->is_suspended = false;
    request->next = NULL;
    if (request->status || !request->take_piece) {
        watch_start(&request->client->watch);
    }
    bool skips_body = request->status && (http_header(request, MHD_HTTP_HEADER_EXPECT) ||
                                          declares_more_than(request, LARGEST_DISCARDED));

    return skips_body ? send_answer(request) : MHD_YES;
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
    return request->received <= LARGEST_DISCARDED ? MHD_YES : MHD_NO;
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
    if (request->server->is_closing) {
        refuse_while_closing(request);
    } else {
        router_dispatch(request->server->routes, request);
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
        check_head(request);
        return request->is_suspended ? MHD_YES : finish_head(request);
    }
    if (!request->is_past_head) {
        return finish_head(request);
    }
    if (*size) {
        return (request->take_piece ? take_piece : take_body)(request, data, size);
    }
    watch_stop(&request->client->watch);
    request->is_suspended = false;
    if (!request->status && request->next) {
        request->next(request);
    } else if (!request->status) {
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
        watch_start(&request->client->watch);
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

/* At its own limit libmicrohttpd would stop accepting, and leave clients to wait for nothing. */
static enum MHD_Result on_accept(void *context, const struct sockaddr *address, socklen_t length)
{
    const struct port *port = context;

    (void)address;
    (void)length;
    return port->client_count < HTTP_MOST_CONNECTIONS ||
                   port->surplus_count < MOST_SURPLUS_CONNECTIONS
               ? MHD_YES
               : MHD_NO;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode code)
{
    struct port *port = context;
    struct http_client *client = *state;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        --*(client->is_surplus ? &port->surplus_count : &port->client_count);
        watch_remove(&client->watch);
        buffer_free(&client->authorization);
        free(client);
        return;
    }
    *state = client = memory_alloc(1, sizeof *client);
    client->listener = port->listener;
    client->is_surplus = port->client_count >= HTTP_MOST_CONNECTIONS;
    ++*(client->is_surplus ? &port->surplus_count : &port->client_count);
    watch_add(&client->watch, port->server->watchdog,
              MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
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

struct http_server *http_server_open(const struct http_spec *spec, struct error *err)
{
    struct http_server *server = memory_alloc(1, sizeof *server);
    const char *next = spec->urls;

    server->spec = *spec;
    server->watchdog = watchdog_create(spec->idle_seconds);
    for (size_t i = 0; i < HTTP_POOL_COUNT; i++) {
        server->pools[i] = workers_create(most_workers[i]);
    }
    server->streams = http_streams_create(server->pools);
    do {
        struct slice url = {next, strcspn(next, ",")};

        if (!add_listener(server, text_trim(url), err)) {
            error_context(err, "setting \"%s\"", spec->setting);
            http_server_close(server);
            return NULL;
        }
        next += url.length;
    } while (*next++);
    return server;
}

const struct listener *http_server_listeners(const struct http_server *server, size_t *count)
{
    *count = server->listener_count;
    return server->listeners;
}

const char *http_server_url(const struct http_server *server)
{
    return server->listeners[0].url;
}

const char *http_server_address(const struct http_server *server)
{
    return server->listeners[0].address;
}

static struct MHD_Daemon *start_daemon(struct port *port)
{
    struct http_server *server = port->server;
    const struct http_identity *identity = &server->spec.identity;
    bool has_tls = port->listener->has_tls;
    /* The other half of the machine is for the engine and the database. */
    int threads = (get_nprocs() + 1) / 2;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, port->listener->socket, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, threads < MOST_THREADS ? threads : MOST_THREADS, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, server->spec.idle_seconds, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTP_LARGEST_HEAD, NULL},
        {has_tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, (void *)tls_versions},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)identity->chain},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)identity->key},
        {MHD_OPTION_HTTPS_KEY_PASSWORD, 0, (void *)identity->key_password},
        {MHD_OPTION_END, 0, NULL},
    };

    return MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME |
                                MHD_USE_TURBO | (has_tls ? MHD_USE_TLS : 0),
                            0, on_accept, port, on_request, server, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, port,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                            MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL, MHD_OPTION_END);
}

bool http_server_start(struct http_server *server, const struct http_route *routes, void *context,
                       struct error *err)
{
    server->routes = routes;
    server->context = context;
    server->ports = arena_alloc(&server->arena, server->listener_count, sizeof *server->ports);
    for (size_t i = 0; i < server->listener_count; i++) {
        server->ports[i] = (struct port){.server = server, .listener = &server->listeners[i]};
        server->ports[i].daemon = start_daemon(&server->ports[i]);
        if (!server->ports[i].daemon) {
            error_set(err, ERROR_UNAVAILABLE, "could not serve on %s",
                      server->listeners[i].address);
            return false;
        }
    }
    return true;
}

void http_server_announce_stop(struct http_server *server)
{
    server->is_stopping = true;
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
        if (server->ports && server->ports[i].daemon) {
            MHD_stop_daemon(server->ports[i].daemon);
        } else {
            close(server->listeners[i].socket);
        }
    }
    for (size_t i = 0; i < HTTP_POOL_COUNT; i++) {
        workers_destroy(server->pools[i]);
    }
    http_streams_destroy(server->streams);
    watchdog_destroy(server->watchdog);
    arena_free(&server->arena);
    free(server);
}
