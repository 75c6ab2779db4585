#include "api/cluster/forward.h"

#include <curl/curl.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "http/stream.h"

enum {
    CONNECT_MS = 2000,
    LOOK_MS = 100,
    RELAY_LOOK_MS = 1000,
    FULL_PAUSE_MICROSECONDS = 10 * 1000,
    MOST_IDLE_LINKS = 32,
    /* An answer of unknown length is sent whole if it ends within these, and is relayed if not. */
    SHORT_ANSWER_MS = 20,
    SHORT_ANSWER_BYTES = 64 * 1024,
};

struct forwarder {
    struct node *node;
    _Atomic bool is_interrupted;
    pthread_mutex_t lock;
    CURLM *idle_links[MOST_IDLE_LINKS]; /* Each keeps its connections. */
    size_t idle_count;
};

struct exchange {
    struct forwarder *forwarder;
    struct arena arena;
    const char *session; /* These two are of the node that was asked. */
    enum duty duty;
    CURLM *link;
    CURL *transfer;
    struct curl_slist *headers;
    struct buffer received;
    int64_t head_ms; /* When the answer's headers had all come, or 0. */
    bool is_done;
    CURLcode outcome;

    struct http_stream *stream;
    pthread_t relay;
    _Atomic bool is_released;
};

struct forwarder *forwarder_create(struct node *node)
{
    struct forwarder *forwarder = memory_alloc(1, sizeof *forwarder);

    forwarder->node = node;
    pthread_mutex_init(&forwarder->lock, NULL);
    return forwarder;
}

void forwarder_interrupt(struct forwarder *forwarder)
{
    forwarder->is_interrupted = true;
}

void forwarder_destroy(struct forwarder *forwarder)
{
    while (forwarder->idle_count) {
        curl_multi_cleanup(forwarder->idle_links[--forwarder->idle_count]);
    }
    free(forwarder);
}

static CURLM *take_link(struct forwarder *forwarder)
{
    pthread_mutex_lock(&forwarder->lock);
    CURLM *link = forwarder->idle_count ? forwarder->idle_links[--forwarder->idle_count] : NULL;

    pthread_mutex_unlock(&forwarder->lock);
    return link ? link : curl_multi_init();
}

static void return_link(struct forwarder *forwarder, CURLM *link)
{
    pthread_mutex_lock(&forwarder->lock);
    bool is_kept = forwarder->idle_count < MOST_IDLE_LINKS;

    if (is_kept) {
        forwarder->idle_links[forwarder->idle_count++] = link;
    }
    pthread_mutex_unlock(&forwarder->lock);
    if (!is_kept) {
        curl_multi_cleanup(link);
    }
}

/* The request */

static bool is_for_one_hop(const char *name)
{
    static const char *const names[] = {"Connection", "Content-Length",    "Date",    "Expect",
                                        "Keep-Alive", "Transfer-Encoding", "Upgrade", "TE",
                                        "Origin",     "Sec-Fetch-Site",    "Vary"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* With no value, it keeps libcurl from adding its own. */
static void add_header(struct exchange *exchange, const char *name, const char *value)
{
    exchange->headers =
        curl_slist_append(exchange->headers, arena_printf(&exchange->arena, "%s: %s", name, value));
}

static enum MHD_Result copy_header(void *exchange, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    if (!is_for_one_hop(name)) {
        add_header(exchange, strcasecmp(name, "Host") == 0 ? FORWARDED_HOST_HEADER : name,
                   value ? value : "");
    }
    return MHD_YES;
}

static void copy_headers(struct exchange *exchange, const struct http_request *request)
{
    static const char *const defaults[] = {"Accept", "Content-Type"};

    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, copy_header, exchange);
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (!http_header(request, defaults[i])) {
            add_header(exchange, defaults[i], "");
        }
    }
    add_header(exchange, "Expect", "");
    add_header(exchange, FORWARDED_HEADER, duty_name(exchange->duty));
}

static void append_escaped(const char *before, const char *text, struct buffer *out)
{
    char *escaped = curl_easy_escape(NULL, text, 0);

    buffer_printf(out, "%s%s", before, escaped);
    curl_free(escaped);
}

static void set_url(CURL *transfer, const struct http_request *request,
                    const struct forward_spec *spec)
{
    struct buffer url = {0};

    buffer_printf(&url, "%s://%s", peer_tls_apply(spec->listener, transfer), spec->address);
    for (size_t i = 0; i < request->segment_count; i++) {
        append_escaped("/", request->segments[i], &url);
    }
    buffer_append_text(&url, request->ends_in_slash ? "/" : "");
    for (size_t i = 0; i < request->parameter_count; i++) {
        append_escaped(i ? "&" : "?", request->parameters[i].name, &url);
        append_escaped("=", request->parameters[i].value, &url);
    }
    curl_easy_setopt(transfer, CURLOPT_URL, buffer_text(&url));
    curl_easy_setopt(transfer, CURLOPT_PATH_AS_IS, 1L);
    buffer_free(&url);
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;

    if (line[0] == '\r') {
        exchange->head_ms = clock_steady_ms();
    }
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    buffer_append(&((struct exchange *)context)->received, bytes, size * count);
    return size * count;
}

static struct exchange *begin(struct forwarder *forwarder, const struct http_request *request,
                              const struct forward_spec *spec)
{
    struct exchange *exchange = memory_alloc(1, sizeof *exchange);
    bool is_get = strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
    CURL *transfer = curl_easy_init();

    exchange->forwarder = forwarder;
    exchange->session = arena_string(&exchange->arena, spec->target->session);
    exchange->duty = spec->target->duty;
    exchange->link = take_link(forwarder);
    exchange->transfer = transfer;
    copy_headers(exchange, request);
    set_url(transfer, request, spec);
    if (!is_get) {
        curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, request->method);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE, (long)request->body.length);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS,
                         request->body.data ? request->body.data : "");
    }
    /* libcurl sends a request again if a connection that it has reused breaks. */
    curl_easy_setopt(transfer, CURLOPT_FRESH_CONNECT, (long)!spec->is_repeatable);
    curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE, (long)!spec->is_repeatable);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, exchange);
    curl_multi_add_handle(exchange->link, transfer);
    return exchange;
}

static void end(struct exchange *exchange)
{
    curl_multi_remove_handle(exchange->link, exchange->transfer);
    curl_easy_cleanup(exchange->transfer);
    return_link(exchange->forwarder, exchange->link);
    curl_slist_free_all(exchange->headers);
    buffer_free(&exchange->received);
    arena_free(&exchange->arena);
    free(exchange);
}

/* The answer */

static void advance(struct exchange *exchange, int wait_ms)
{
    int count;

    curl_multi_poll(exchange->link, NULL, 0, wait_ms, NULL);
    curl_multi_perform(exchange->link, &count);
    const CURLMsg *message = curl_multi_info_read(exchange->link, &count);

    if (message) {
        exchange->is_done = true;
        exchange->outcome = message->data.result;
    }
}

static bool is_worth_waiting_for(const struct exchange *exchange, bool has_alternative)
{
    struct arena arena = {0};
    struct census census = node_census(exchange->forwarder->node, &arena);
    bool is_worth = false;

    for (const struct member *member = census.members; member < census.members + census.count;
         member++) {
        is_worth |= strcmp(member->session, exchange->session) == 0 &&
                    member->duty >= exchange->duty && !(has_alternative && member->is_silent);
    }
    arena_free(&arena);
    return is_worth;
}

static const char *header_of(const struct exchange *exchange, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(exchange->transfer, name, 0, CURLH_HEADER, -1, &header) ? NULL
                                                                                    : header->value;
}

static bool is_chunked(const struct exchange *exchange)
{
    return exchange->head_ms && header_of(exchange, "Transfer-Encoding");
}

static bool needs_relay(const struct exchange *exchange)
{
    return !exchange->is_done && is_chunked(exchange) &&
           (exchange->received.length > SHORT_ANSWER_BYTES ||
            clock_steady_ms() >= exchange->head_ms + SHORT_ANSWER_MS);
}

/* Returns why there is no answer, or NULL. */
static const char *await_answer(struct exchange *exchange, const struct forward_spec *spec)
{
    int64_t look_ms = clock_steady_ms() + LOOK_MS;

    while (!exchange->is_done && !needs_relay(exchange)) {
        int64_t now_ms = clock_steady_ms();

        if (now_ms >= spec->deadline_ms || exchange->forwarder->is_interrupted) {
            return now_ms >= spec->deadline_ms ? "The time ran out" : "This node is stopping";
        }
        if (now_ms >= look_ms && !is_worth_waiting_for(exchange, spec->has_alternative)) {
            return "It has fallen silent";
        }
        look_ms = now_ms >= look_ms ? now_ms + LOOK_MS : look_ms;
        advance(exchange, exchange->head_ms ? SHORT_ANSWER_MS : LOOK_MS);
    }
    return exchange->outcome ? curl_easy_strerror(exchange->outcome) : NULL;
}

/* An answer that breaks off must not look whole. */
static void *relay(void *argument)
{
    struct exchange *exchange = argument;
    bool is_well = true;

    while (is_well && !exchange->is_done && !exchange->is_released) {
        if (http_stream_is_full(exchange->stream)) {
            usleep(FULL_PAUSE_MICROSECONDS);
            continue;
        }
        advance(exchange, RELAY_LOOK_MS);
        is_well = exchange->received.length || is_worth_waiting_for(exchange, false);
        http_stream_write(exchange->stream, buffer_slice(&exchange->received));
        http_stream_flush(exchange->stream);
        buffer_reset(&exchange->received);
    }
    if (exchange->is_done && !exchange->outcome) {
        http_stream_end(exchange->stream, (struct slice){0});
    } else {
        http_stream_break(exchange->stream);
    }
    return NULL;
}

static void release_relay(void *context)
{
    struct exchange *exchange = context;

    exchange->is_released = true;
    curl_multi_wakeup(exchange->link);
    pthread_join(exchange->relay, NULL);
    end(exchange);
}

static void copy_answer(struct exchange *exchange, struct http_request *request)
{
    struct curl_header *header = NULL;
    long status;

    while ((header = curl_easy_nextheader(exchange->transfer, CURLH_HEADER, -1, header))) {
        const char *value = arena_string(&request->arena, header->value);

        if (strcasecmp(header->name, "Content-Type") == 0) {
            request->content_type = value;
        } else if (!is_for_one_hop(header->name)) {
            http_add_header(request, arena_string(&request->arena, header->name), value);
        }
    }
    curl_easy_getinfo(exchange->transfer, CURLINFO_RESPONSE_CODE, &status);
    request->status = (unsigned)status;
    request->sends_lines_apart = is_chunked(exchange) && strcmp(request->path, "/query") == 0;
    request->answer = exchange->received;
    exchange->received = (struct buffer){0};
}

/* It takes the exchange. */
static void pass_on(struct exchange *exchange, struct http_request *request)
{
    struct http_stream_spec spec = {.release = release_relay, .context = exchange, .breaks = true};
    struct error err;

    copy_answer(exchange, request);
    exchange->stream = exchange->is_done ? NULL : http_stream_open(request, &spec, &err);
    if (exchange->stream) {
        thread_start(&exchange->relay, "relay", relay, exchange);
        return;
    }
    if (!exchange->is_done) {
        request->content_type = NULL;
        http_fail(request, &err);
    }
    end(exchange);
}

enum forward_result forward(struct forwarder *forwarder, struct http_request *request,
                            const struct forward_spec *spec, struct error *err)
{
    struct exchange *exchange = begin(forwarder, request, spec);
    const char *trouble = await_answer(exchange, spec);
    long sent_bytes = 0;

    if (!trouble && header_of(exchange, NODE_HEADER)) {
        pass_on(exchange, request);
        return FORWARD_ANSWERED;
    }
    error_set(err, ERROR_UNAVAILABLE, "node %s did not answer", spec->target->address);
    error_cause(err, "%s.", trouble ? trouble : "It is starting, stopping, or short of room");
    curl_easy_getinfo(exchange->transfer, CURLINFO_REQUEST_SIZE, &sent_bytes);
    end(exchange);
    return trouble && sent_bytes ? FORWARD_LOST : FORWARD_NOT_TAKEN;
}
