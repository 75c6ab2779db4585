#include "http/stream.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "http/workers.h"

enum {
    BLOCK_BYTES = 32 * 1024,
    FULL_BYTES = 256 * 1024,
    PROBE_AFTER_SECONDS = 60, /* TCP then asks whether an idle client's machine is still there. */
    PROBE_EVERY_SECONDS = 10,
    EVENTS_AT_ONCE = 64,
};

/* It holds whole writes. */
struct block {
    struct buffer bytes;
    struct block *next;
};

struct http_stream {
    struct job job;
    struct http_streams *streams;
    struct http_stream_spec spec;
    struct buffer parting;
    struct http_stream *next; /* These two are under the lock of `streams`. */
    struct http_stream **link;
    _Atomic int references; /* The request's and the owner's. */
    _Atomic size_t backlog;

    pthread_mutex_t lock;
    struct MHD_Connection *connection;
    int socket;
    struct block *first;
    struct block *last;
    size_t sent; /* Of the first block. */
    bool sends_lines_apart;
    bool is_corked;
    bool is_suspended;
    bool is_started; /* The handler has returned. */
    bool is_busy;    /* Its job is queued or running. */
    bool wants_fill;
    bool wants_room;
    bool is_ended;
    bool is_abandoned;
    bool is_released;
};

struct http_streams {
    struct workers *const *pools;
    _Atomic size_t backlog;
    _Atomic size_t count;
    _Atomic size_t unreleased;

    pthread_mutex_t lock; /* It is taken before a stream's. */
    struct http_stream *first;
    bool is_closing;
    int hang_ups; /* An epoll set of the streams' sockets. */
    int stop;
    pthread_t watcher;
};

/* These need the stream's lock. */

static void add_backlog(struct http_stream *stream, size_t bytes)
{
    stream->backlog += bytes;
    stream->streams->backlog += bytes;
}

static void append(struct http_stream *stream, struct slice bytes)
{
    if (!bytes.length) {
        return;
    }
    if (!stream->first || stream->last->bytes.length + bytes.length > BLOCK_BYTES) {
        struct block *block = memory_alloc(1, sizeof *block);

        *(stream->first ? &stream->last->next : &stream->first) = block;
        stream->last = block;
    }
    buffer_append_slice(&stream->last->bytes, bytes);
    add_backlog(stream, bytes.length);
}

static void drop_block(struct http_stream *stream, struct block **link)
{
    struct block *block = *link;

    add_backlog(stream, -block->bytes.length);
    *link = block->next;
    buffer_free(&block->bytes);
    free(block);
}

static void resume(struct http_stream *stream)
{
    if (stream->is_suspended) {
        stream->is_suspended = false;
        MHD_resume_connection(stream->connection);
    }
}

static size_t fair_share(const struct http_stream *stream)
{
    size_t count = stream->streams->count;

    return HTTP_SHARED_BACKLOG / (count ? count : 1);
}

static size_t full_backlog(const struct http_stream *stream)
{
    size_t half_share = fair_share(stream) / 2;

    return half_share < FULL_BYTES ? half_share : FULL_BYTES;
}

static bool has_room(const struct http_stream *stream)
{
    return stream->backlog <= full_backlog(stream) / 2;
}

static void schedule(struct http_stream *stream)
{
    bool should_fill = stream->wants_fill && has_room(stream);

    if (stream->is_started && !stream->is_busy && !stream->is_released &&
        (stream->is_ended || should_fill)) {
        stream->is_busy = true;
        workers_submit(
            stream->streams->pools[stream->is_ended ? HTTP_CLOSING_POOL : stream->spec.pool],
            &stream->job);
    }
}

static void abandon(struct http_stream *stream)
{
    stream->is_ended = true;
    stream->is_abandoned = true;
    resume(stream);
    schedule(stream);
}

/* Jobs */

static void drop_reference(struct http_stream *stream)
{
    if (--stream->references == 0) {
        while (stream->first) {
            drop_block(stream, &stream->first);
        }
        buffer_free(&stream->parting);
        pthread_mutex_destroy(&stream->lock);
        free(stream);
    }
}

static void release_owner(struct http_stream *stream)
{
    struct http_streams *streams = stream->streams;

    stream->spec.release(stream->spec.context);
    pthread_mutex_lock(&stream->lock);
    stream->is_released = true;
    append(stream, buffer_slice(&stream->parting));
    resume(stream);
    pthread_mutex_unlock(&stream->lock);
    drop_reference(stream);
    streams->unreleased--;
}

static void run_job(struct job *job)
{
    struct http_stream *stream = (struct http_stream *)job;

    pthread_mutex_lock(&stream->lock);
    bool is_ended = stream->is_ended;

    stream->wants_fill = false;
    pthread_mutex_unlock(&stream->lock);
    if (is_ended) {
        release_owner(stream);
        return;
    }
    bool has_more = stream->spec.fill(stream->spec.context);

    pthread_mutex_lock(&stream->lock);
    stream->wants_fill |= has_more;
    stream->is_busy = false;
    if (stream->first) {
        resume(stream);
    }
    schedule(stream);
    pthread_mutex_unlock(&stream->lock);
}

/* For owners */

static void enlist(struct http_streams *streams, struct http_stream *stream)
{
    struct epoll_event hang_up = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.ptr = stream};

    stream->link = &streams->first;
    stream->next = streams->first;
    if (stream->next) {
        stream->next->link = &stream->next;
    }
    streams->first = stream;
    streams->count++;
    streams->unreleased++;
    epoll_ctl(streams->hang_ups, EPOLL_CTL_ADD, stream->socket, &hang_up);
}

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

static struct http_stream *create(struct http_request *request, const struct http_stream_spec *spec)
{
    struct http_stream *stream = memory_alloc(1, sizeof *stream);

    stream->job.run = run_job;
    stream->streams = request->streams;
    stream->spec = *spec;
    stream->references = 2;
    stream->connection = request->connection;
    stream->socket = http_socket(request);
    stream->sends_lines_apart = request->sends_lines_apart;
    stream->wants_fill = spec->fill != NULL;
    pthread_mutex_init(&stream->lock, NULL);
    buffer_set(&stream->parting, spec->parting);
    append(stream, buffer_slice(&request->answer));
    buffer_free(&request->answer);
    set_option(stream->socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(stream->socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_SECONDS);
    set_option(stream->socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_SECONDS);
    return stream;
}

struct http_stream *http_stream_open(struct http_request *request,
                                     const struct http_stream_spec *spec, struct error *err)
{
    struct http_streams *streams = request->streams;

    pthread_mutex_lock(&streams->lock);
    if (streams->is_closing) {
        error_set(err, ERROR_UNAVAILABLE, "the server is shutting down");
    } else if (streams->count >= HTTP_MOST_STREAMS) {
        error_set(err, ERROR_UNAVAILABLE, "%d answers are being streamed, which is the limit",
                  HTTP_MOST_STREAMS);
    } else {
        request->stream = create(request, spec);
        request->status = MHD_HTTP_OK;
        enlist(streams, request->stream);
    }
    pthread_mutex_unlock(&streams->lock);
    return request->stream;
}

void http_stream_write(struct http_stream *stream, struct slice bytes)
{
    pthread_mutex_lock(&stream->lock);
    if (!stream->is_ended) {
        append(stream, bytes);
    }
    if (stream->first && stream->first->next) {
        resume(stream);
    }
    pthread_mutex_unlock(&stream->lock);
}

void http_stream_flush(struct http_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    if (stream->first) {
        resume(stream);
    }
    pthread_mutex_unlock(&stream->lock);
}

bool http_stream_is_full(struct http_stream *stream)
{
    if (stream->backlog < full_backlog(stream)) {
        return false;
    }
    pthread_mutex_lock(&stream->lock);
    bool is_full = stream->backlog >= full_backlog(stream);

    stream->wants_room |= is_full;
    resume(stream);
    pthread_mutex_unlock(&stream->lock);
    return is_full;
}

size_t http_stream_shed(struct http_stream *stream)
{
    bool is_crowded =
        stream->streams->backlog > HTTP_SHARED_BACKLOG && fair_share(stream) < HTTP_LARGEST_BACKLOG;
    size_t limit = is_crowded ? fair_share(stream) : HTTP_LARGEST_BACKLOG;

    if (stream->backlog <= limit) {
        return 0;
    }
    pthread_mutex_lock(&stream->lock);
    while (stream->first && stream->first->next) {
        drop_block(stream, &stream->first->next);
    }
    stream->last = stream->first;
    pthread_mutex_unlock(&stream->lock);
    return limit;
}

void http_stream_wake(struct http_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    stream->wants_fill = true;
    schedule(stream);
    pthread_mutex_unlock(&stream->lock);
}

/* With no bytes given, those of the spec are the last. */
static void end_with(struct http_stream *stream, const struct slice *last_bytes)
{
    pthread_mutex_lock(&stream->lock);
    if (!stream->is_ended && last_bytes) {
        buffer_set(&stream->parting, *last_bytes);
    }
    stream->is_ended = true;
    schedule(stream);
    pthread_mutex_unlock(&stream->lock);
}

void http_stream_end(struct http_stream *stream, struct slice last_bytes)
{
    end_with(stream, &last_bytes);
}

/* After an error, libmicrohttpd leaves the socket open until something else wakes its thread. */
void http_stream_break(struct http_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    if (!stream->is_abandoned) {
        shutdown(stream->socket, SHUT_RDWR);
    }
    abandon(stream);
    pthread_mutex_unlock(&stream->lock);
}

/* The connection's side */

static size_t take_bytes(struct http_stream *stream, char *out, size_t room)
{
    size_t length = 0;

    while (stream->first && length < room) {
        struct slice rest = slice_from(buffer_slice(&stream->first->bytes), stream->sent);
        size_t part = rest.length < room - length ? rest.length : room - length;
        const char *line_end = stream->sends_lines_apart ? memchr(rest.data, '\n', part) : NULL;

        if (line_end) {
            part = (size_t)(line_end + 1 - rest.data);
            room = length + part;
        }
        memcpy(out + length, rest.data, part);
        length += part;
        stream->sent += part;
        if (part == rest.length) {
            drop_block(stream, &stream->first);
            stream->sent = 0;
        }
    }
    return length;
}

static ssize_t read_content(void *context, uint64_t position, char *out, size_t room)
{
    struct http_stream *stream = context;

    (void)position;
    pthread_mutex_lock(&stream->lock);
    ssize_t result = stream->is_abandoned ? MHD_CONTENT_READER_END_WITH_ERROR
                                          : (ssize_t)take_bytes(stream, out, room);

    if (stream->sends_lines_apart && stream->is_corked != (stream->first != NULL)) {
        stream->is_corked = !stream->is_corked;
        http_cork(stream->socket, stream->is_corked);
    }
    if (result == 0 && stream->is_released) {
        result = MHD_CONTENT_READER_END_OF_STREAM;
    } else if (result == 0) {
        stream->is_suspended = true;
        MHD_suspend_connection(stream->connection);
    }
    /* The owner is not released before the end, so under the lock it can still be called. */
    if (stream->wants_room && has_room(stream) && !stream->is_ended && stream->spec.on_room) {
        stream->wants_room = false;
        stream->spec.on_room(stream->spec.context);
    }
    schedule(stream);
    pthread_mutex_unlock(&stream->lock);
    return result;
}

struct MHD_Response *http_stream_respond(struct http_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    stream->is_started = true;
    schedule(stream);
    pthread_mutex_unlock(&stream->lock);
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, HTTP_BLOCK_WITHOUT_CHUNKS,
                                             read_content, stream, NULL);
}

void http_stream_detach(struct http_stream *stream)
{
    struct http_streams *streams = stream->streams;

    pthread_mutex_lock(&streams->lock);
    epoll_ctl(streams->hang_ups, EPOLL_CTL_DEL, stream->socket, NULL);
    *stream->link = stream->next;
    if (stream->next) {
        stream->next->link = stream->link;
    }
    streams->count--;
    pthread_mutex_unlock(&streams->lock);

    pthread_mutex_lock(&stream->lock);
    stream->is_started = true;
    stream->is_suspended = false;
    abandon(stream);
    pthread_mutex_unlock(&stream->lock);
    drop_reference(stream);
}

/* Events are taken under the lock, so that none is of a stream that has been detached. */
static void *watch_for_hang_ups(void *argument)
{
    struct http_streams *streams = argument;
    struct pollfd waits[] = {{streams->hang_ups, POLLIN, 0}, {streams->stop, POLLIN, 0}};
    struct epoll_event events[EVENTS_AT_ONCE];

    while (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[1].revents) {
        pthread_mutex_lock(&streams->lock);
        int count = epoll_wait(streams->hang_ups, events, EVENTS_AT_ONCE, 0);

        for (int i = 0; i < count; i++) {
            struct http_stream *stream = events[i].data.ptr;

            pthread_mutex_lock(&stream->lock);
            abandon(stream);
            pthread_mutex_unlock(&stream->lock);
        }
        pthread_mutex_unlock(&streams->lock);
    }
    return NULL;
}

struct http_streams *http_streams_create(struct workers *const *pools)
{
    struct http_streams *streams = memory_alloc(1, sizeof *streams);

    streams->pools = pools;
    streams->hang_ups = epoll_create1(EPOLL_CLOEXEC);
    streams->stop = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&streams->lock, NULL);
    thread_start(&streams->watcher, "http hang-ups", watch_for_hang_ups, streams);
    return streams;
}

void http_streams_end(struct http_streams *streams)
{
    pthread_mutex_lock(&streams->lock);
    streams->is_closing = true;
    for (struct http_stream *stream = streams->first; stream; stream = stream->next) {
        if (stream->spec.breaks) {
            http_stream_break(stream);
        } else {
            end_with(stream, NULL);
        }
    }
    pthread_mutex_unlock(&streams->lock);
    while (streams->unreleased) {
        usleep(1000);
    }
}

void http_streams_destroy(struct http_streams *streams)
{
    eventfd_write(streams->stop, 1);
    pthread_join(streams->watcher, NULL);
    close(streams->hang_ups);
    close(streams->stop);
    free(streams);
}
