#include "api/cluster/forward.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "http/stream.h"

enum {
    RELAY_LOOK_MS = 1000,
    FULL_PAUSE_MICROSECONDS = 10 * 1000,
    /* An answer of unknown length is sent whole if it ends within these, and is relayed if not. */
    SHORT_ANSWER_MS = 20,
    SHORT_ANSWER_BYTES = 64 * 1024,
};

static const char last_id_header[] = "Last-Event-ID";
static const char reset_line[] = "event: reset\n";

struct relay {
    struct caller *caller;
    CURLM *link;
    struct call *calls[MOST_SLOTS];
    size_t count;
    bool merges_events;

    struct http_stream *stream;
    pthread_t thread;
    _Atomic bool is_released;
};

static struct relay *create_relay(struct caller *caller)
{
    struct relay *relay = memory_alloc(1, sizeof *relay);

    relay->caller = caller;
    relay->link = caller_take_link(caller);
    return relay;
}

static void destroy_relay(struct relay *relay)
{
    for (size_t i = 0; i < relay->count; i++) {
        call_end(relay->calls[i]);
    }
    caller_return_link(relay->caller, relay->link);
    free(relay);
}

/* How much of it is whole events. An event has no empty line but its last. */
static size_t whole_length(struct slice events)
{
    size_t length = events.length;

    while (length >= 2 && !(events.data[length - 1] == '\n' && events.data[length - 2] == '\n')) {
        length--;
    }
    return length >= 2 ? length : 0;
}

/* False if it must break off. One shard's reset would take the others' rows from the client too. */
static bool relay_received(struct relay *relay, struct call *call)
{
    struct buffer *received = &call->received;
    struct slice sent = buffer_slice(received);

    if (!sent.length) {
        return call_is_worth_waiting_for(call, false);
    }
    if (relay->merges_events) {
        sent.length = whole_length(sent);
    }
    if (relay->merges_events && memmem(sent.data, sent.length, reset_line, strlen(reset_line))) {
        return false;
    }
    http_stream_write(relay->stream, sent);
    received->length -= sent.length;
    memmove(received->data, received->data + sent.length, received->length);
    return true;
}

/* An answer that breaks off must not look whole. */
static void *run_relay(void *argument)
{
    struct relay *relay = argument;
    const struct call *ended = NULL;
    bool is_well = true;

    for (int wait_ms = 0; is_well && !ended && !relay->is_released; wait_ms = RELAY_LOOK_MS) {
        if (http_stream_is_full(relay->stream)) {
            usleep(FULL_PAUSE_MICROSECONDS);
            continue;
        }
        call_advance(relay->link, wait_ms);
        for (size_t i = 0; is_well && i < relay->count; i++) {
            is_well = relay_received(relay, relay->calls[i]);
            ended = relay->calls[i]->is_done ? relay->calls[i] : ended;
        }
        http_stream_flush(relay->stream);
    }
    if (ended && !ended->outcome) {
        http_stream_end(relay->stream, (struct slice){0});
    } else {
        http_stream_break(relay->stream);
    }
    return NULL;
}

static void release_relay(void *context)
{
    struct relay *relay = context;

    relay->is_released = true;
    curl_multi_wakeup(relay->link);
    pthread_join(relay->thread, NULL);
    destroy_relay(relay);
}

/* It takes the relay. */
static void start_relay(struct relay *relay, struct http_request *request)
{
    struct http_stream_spec spec = {.release = release_relay, .context = relay, .breaks = true};
    struct error err;

    relay->stream = http_stream_open(request, &spec, &err);
    if (relay->stream) {
        thread_start(&relay->thread, "relay", run_relay, relay);
        return;
    }
    request->content_type = NULL;
    http_fail(request, &err);
    destroy_relay(relay);
}

static bool is_chunked(const struct call *call)
{
    return call->head_ms && call_header(call, "Transfer-Encoding");
}

static bool needs_relay(const struct call *call)
{
    return is_chunked(call) && (call->received.length > SHORT_ANSWER_BYTES ||
                                clock_steady_ms() >= call->head_ms + SHORT_ANSWER_MS);
}

enum forward_result forward(struct caller *caller, struct http_request *request,
                            const struct call_spec *spec, struct error *err)
{
    struct relay *relay = create_relay(caller);
    struct call *call = call_repeat(caller, relay->link, spec, request, NULL);

    relay->calls[relay->count++] = call;
    if (!call_await(call, needs_relay, err)) {
        bool is_lost = call_is_lost(call);

        destroy_relay(relay);
        return is_lost ? FORWARD_LOST : FORWARD_NOT_TAKEN;
    }
    call_pass_on(call, request);
    request->sends_lines_apart = is_chunked(call) && strcmp(request->path, "/query") == 0;
    if (call->is_done) {
        destroy_relay(relay);
    } else {
        start_relay(relay, request);
    }
    return FORWARD_ANSWERED;
}

static bool has_begun_stream(const struct call *call)
{
    return call->head_ms && call_status(call) == MHD_HTTP_OK;
}

enum forward_result forward_to_shards(struct caller *caller, struct http_request *request,
                                      const struct call_spec *specs, size_t count,
                                      struct error *err)
{
    struct relay *relay = create_relay(caller);
    const char *last_id = http_header(request, last_id_header);

    relay->merges_events = true;
    while (relay->count < count) {
        struct call *call =
            call_repeat(caller, relay->link, &specs[relay->count], request, last_id_header);

        relay->calls[relay->count++] = call;
        bool is_taken = call_await(call, has_begun_stream, err);

        if (is_taken && !has_begun_stream(call)) {
            call_pass_on(call, request);
        }
        if (!is_taken || !has_begun_stream(call)) {
            destroy_relay(relay);
            return is_taken ? FORWARD_ANSWERED : FORWARD_NOT_TAKEN;
        }
    }
    if (last_id && *last_id) {
        buffer_printf(&request->answer, "%sid: 0\ndata: null\n\n", reset_line);
    }
    request->content_type = "text/event-stream";
    http_add_header(request, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    start_relay(relay, request);
    return FORWARD_ANSWERED;
}
