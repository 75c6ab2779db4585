#include "api/cluster/call.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "http/server.h"

enum {
    CONNECT_MS = 2000,
    LOOK_MS = 100,
    BODY_LOOK_MS = 20,
    MOST_IDLE_LINKS = 32,
};

struct caller {
    struct node *node;
    _Atomic bool is_interrupted;
    pthread_mutex_t lock;
    CURLM *idle_links[MOST_IDLE_LINKS];
    size_t idle_count;
};

struct caller *caller_create(struct node *node)
{
    struct caller *caller = memory_alloc(1, sizeof *caller);

    caller->node = node;
    pthread_mutex_init(&caller->lock, NULL);
    return caller;
}

void caller_interrupt(struct caller *caller)
{
    caller->is_interrupted = true;
}

bool caller_is_interrupted(const struct caller *caller)
{
    return caller->is_interrupted;
}

void caller_destroy(struct caller *caller)
{
    while (caller->idle_count) {
        curl_multi_cleanup(caller->idle_links[--caller->idle_count]);
    }
    free(caller);
}

CURLM *caller_take_link(struct caller *caller)
{
    pthread_mutex_lock(&caller->lock);
    CURLM *link = caller->idle_count ? caller->idle_links[--caller->idle_count] : NULL;

    pthread_mutex_unlock(&caller->lock);
    if (!link) {
        link = curl_multi_init();
        curl_multi_setopt(link, CURLMOPT_MAXCONNECTS, (long)MOST_SLOTS);
    }
    return link;
}

void caller_return_link(struct caller *caller, CURLM *link)
{
    pthread_mutex_lock(&caller->lock);
    bool is_kept = caller->idle_count < MOST_IDLE_LINKS;

    if (is_kept) {
        caller->idle_links[caller->idle_count++] = link;
    }
    pthread_mutex_unlock(&caller->lock);
    if (!is_kept) {
        curl_multi_cleanup(link);
    }
}

/* The request */

static bool is_for_one_hop(const char *name)
{
    static const char *const names[] = {"Connection", "Content-Length",    "Date",    "Expect",
                                        "Keep-Alive", "Transfer-Encoding", "Upgrade", "TE",
                                        "Origin",     "Sec-Fetch-Site",    "Vary",    BAY_HEADER};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* With no value, it keeps libcurl from adding its own. */
static void add_header(struct call *call, const char *name, const char *value)
{
    call->headers =
        curl_slist_append(call->headers, arena_printf(&call->arena, "%s: %s", name, value));
}

struct copying {
    struct call *call;
    const char *omitted;
};

static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    const struct copying *copying = context;

    (void)kind;
    if (!is_for_one_hop(name) && !(copying->omitted && strcasecmp(name, copying->omitted) == 0)) {
        add_header(copying->call, strcasecmp(name, "Host") == 0 ? FORWARDED_HOST_HEADER : name,
                   value ? value : "");
    }
    return MHD_YES;
}

static void copy_headers(struct copying copying, const struct http_request *request)
{
    static const char *const defaults[] = {"Accept", "Content-Type"};

    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, copy_header, &copying);
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        if (!http_header(request, defaults[i])) {
            add_header(copying.call, defaults[i], "");
        }
    }
}

void call_append_escaped(const char *before, const char *text, struct buffer *out)
{
    char *escaped = curl_easy_escape(NULL, text, 0);

    buffer_printf(out, "%s%s", before, escaped);
    curl_free(escaped);
}

static const char *target_of(const struct http_request *request, struct buffer *path)
{
    for (size_t i = 0; i < request->segment_count; i++) {
        call_append_escaped("/", request->segments[i], path);
    }
    buffer_append_text(path, request->ends_in_slash ? "/" : "");
    for (size_t i = 0; i < request->parameter_count; i++) {
        call_append_escaped(i ? "&" : "?", request->parameters[i].name, path);
        call_append_escaped("=", request->parameters[i].value, path);
    }
    return buffer_text(path);
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct call *call = context;

    if (line[0] == '\r') {
        call->head_ms = clock_steady_ms();
    }
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    buffer_append(&((struct call *)context)->received, bytes, size * count);
    return size * count;
}

static struct call *create(struct caller *caller, CURLM *link, const struct call_spec *spec)
{
    struct call *call = memory_alloc(1, sizeof *call);
    const struct member *target = spec->target;

    call->caller = caller;
    call->spec = *spec;
    call->spec.target = NULL;
    call->address = arena_string(
        &call->arena, spec->listener == PEER_CONNECT ? target->connect_address : target->address);
    call->session = arena_string(&call->arena, target->session);
    call->duty = member_duty(target, spec->slot);
    call->link = link;
    call->transfer = curl_easy_init();
    add_header(call, "Expect", "");
    add_header(call, FORWARDED_HEADER, duty_name(call->duty));
    if (spec->bay != HOME_BAY) {
        add_header(call, BAY_HEADER, arena_printf(&call->arena, "%u", spec->bay));
    }
    return call;
}

static void set_body(struct call *call, const char *method, struct slice body)
{
    curl_easy_setopt(call->transfer, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(call->transfer, CURLOPT_POSTFIELDSIZE, (long)body.length);
    curl_easy_setopt(call->transfer, CURLOPT_POSTFIELDS, body.data ? body.data : "");
}

static void start(struct call *call, const char *path)
{
    CURL *transfer = call->transfer;
    const char *scheme = peer_tls_apply(call->spec.listener, transfer);

    curl_easy_setopt(transfer, CURLOPT_URL,
                     arena_printf(&call->arena, "%s://%s%s", scheme, call->address, path));
    curl_easy_setopt(transfer, CURLOPT_PATH_AS_IS, 1L);
    /* libcurl sends a request again if a connection that it has reused breaks. */
    curl_easy_setopt(transfer, CURLOPT_FRESH_CONNECT, (long)!call->spec.is_repeatable);
    curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE, (long)!call->spec.is_repeatable);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
    curl_multi_add_handle(call->link, transfer);
}

struct call *call_repeat(struct caller *caller, CURLM *link, const struct call_spec *spec,
                         const struct http_request *request, const char *omitted_header)
{
    struct call *call = create(caller, link, spec);
    struct buffer path = {0};

    copy_headers((struct copying){call, omitted_header}, request);
    if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0) {
        set_body(call, request->method, buffer_slice(&request->body));
    }
    start(call, target_of(request, &path));
    buffer_free(&path);
    return call;
}

struct call *call_post(struct caller *caller, CURLM *link, const struct call_spec *spec,
                       const char *path, struct slice body)
{
    struct call *call = create(caller, link, spec);

    add_header(call, "Authorization",
               arena_printf(&call->arena, "Bearer %s", node_session(caller->node)));
    add_header(call, "Content-Type", "application/octet-stream");
    set_body(call, "POST", body);
    start(call, path);
    return call;
}

void call_end(struct call *call)
{
    curl_multi_remove_handle(call->link, call->transfer);
    curl_easy_cleanup(call->transfer);
    curl_slist_free_all(call->headers);
    buffer_free(&call->received);
    arena_free(&call->arena);
    free(call);
}

/* The answer */

void call_advance(CURLM *link, int wait_ms)
{
    const CURLMsg *message;
    int count;

    curl_multi_poll(link, NULL, 0, wait_ms, NULL);
    curl_multi_perform(link, &count);
    while ((message = curl_multi_info_read(link, &count))) {
        void *context;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        struct call *call = context;

        call->is_done = true;
        call->outcome = message->data.result;
    }
}

bool call_is_worth_waiting_for(const struct call *call, bool has_alternative)
{
    struct arena arena = {0};
    struct census census = node_census(call->caller->node, &arena);
    const struct member *member = census_find(&census, call->session);
    bool is_worth = member && member_duty(member, call->spec.slot) >= call->duty &&
                    !(has_alternative && member->is_silent);

    arena_free(&arena);
    return is_worth;
}

/* Returns why there is no answer, or NULL. */
static const char *await_answer(struct call *call, bool (*suffices)(const struct call *call))
{
    int64_t look_ms = clock_steady_ms() + LOOK_MS;

    while (!call->is_done && !(suffices && suffices(call))) {
        int64_t now_ms = clock_steady_ms();

        if (now_ms >= call->spec.deadline_ms || call->caller->is_interrupted) {
            return now_ms >= call->spec.deadline_ms ? "The time ran out" : "This node is stopping";
        }
        if (now_ms >= look_ms && !call_is_worth_waiting_for(call, call->spec.has_alternative)) {
            return "It has fallen silent";
        }
        look_ms = now_ms >= look_ms ? now_ms + LOOK_MS : look_ms;
        call_advance(call->link, call->head_ms ? BODY_LOOK_MS : LOOK_MS);
    }
    return call->outcome ? curl_easy_strerror(call->outcome) : NULL;
}

bool call_await(struct call *call, bool (*suffices)(const struct call *call), struct error *err)
{
    const char *trouble = await_answer(call, suffices);
    bool is_cut_short = call->spec.is_repeatable && call_header(call, HTTP_STOPPING_HEADER);

    if (!trouble && call_header(call, NODE_HEADER) && !is_cut_short) {
        return true;
    }
    error_set(err, ERROR_UNAVAILABLE, "node %s did not answer", call->address);
    error_cause(err, "%s.", trouble ? trouble : "It is starting, stopping, or short of room");
    return false;
}

bool call_is_lost(const struct call *call)
{
    long sent_bytes = 0;

    curl_easy_getinfo(call->transfer, CURLINFO_REQUEST_SIZE, &sent_bytes);
    return sent_bytes && (!call->is_done || call->outcome);
}

unsigned call_status(const struct call *call)
{
    long status = 0;

    curl_easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &status);
    return (unsigned)status;
}

const char *call_header(const struct call *call, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(call->transfer, name, 0, CURLH_HEADER, -1, &header) ? NULL
                                                                                : header->value;
}

void call_pass_on(struct call *call, struct http_request *request)
{
    struct curl_header *header = NULL;

    while ((header = curl_easy_nextheader(call->transfer, CURLH_HEADER, -1, header))) {
        const char *value = arena_string(&request->arena, header->value);

        if (strcasecmp(header->name, "Content-Type") == 0) {
            request->content_type = value;
        } else if (!is_for_one_hop(header->name)) {
            http_add_header(request, arena_string(&request->arena, header->name), value);
        }
    }
    request->status = call_status(call);
    buffer_free(&request->answer);
    request->answer = call->received;
    call->received = (struct buffer){0};
}
