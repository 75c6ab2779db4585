/*
 * stream.h - an answer that is sent in chunks, for as long as it takes.
 *
 * While there is nothing to send, its connection is suspended: it takes no thread and no CPU, and
 * no timeout applies. One thread for the whole server sleeps until a client hangs up. A client
 * that takes no byte of a backlog for the server's idle time is disconnected.
 *
 * The owner either writes when it has something, or gives a `fill` that is called when the client
 * is ready for more.
 *
 * Ownership: the owner may use the stream until its `release` returns.
 * Threads: any. No call blocks.
 */
#pragma once

#include "http/request.h"

struct http_stream;

enum {
    HTTP_MOST_STREAMS = 3000, /* This leaves connections for other requests. */
    HTTP_LARGEST_BACKLOG = 8 * 1024 * 1024,
    /* While all backlogs come to more, each may have only an equal share of this. */
    HTTP_SHARED_BACKLOG = 16 * 1024 * 1024,
};

struct http_stream_spec {
    /* Optional. On a worker of `pool`, it writes a little, and returns whether it has more. */
    bool (*fill)(void *context);
    enum http_pool pool;
    /* Optional. Called when a stream that was found full has room. It must not block. */
    void (*on_room)(void *context);
    /*
     * The last call, on a worker, once the stream has ended or its client has left. The client
     * sees the end only afterwards.
     */
    void (*release)(void *context);
    void *context;
    bool breaks;          /* Should the server close first, it ends as http_stream_break does. */
    struct slice parting; /* The last bytes, should the server close first. They are copied. */
};

/*
 * Answers 200 with what `request->answer` holds, and then with what is written. Until its handler
 * returns nothing is called, and the handler may still give another answer, which releases the
 * owner. NULL, with no call of `release`, and ERROR_UNAVAILABLE, if the server is closing or
 * there are too many streams.
 */
struct http_stream *http_stream_open(struct http_request *request,
                                     const struct http_stream_spec *spec, struct error *err);

/* The bytes may wait for a flush. They are dropped if the stream has ended. */
void http_stream_write(struct http_stream *stream, struct slice bytes);
void http_stream_flush(struct http_stream *stream);
/* Whether a writer who can wait should, until `on_room` or the next `fill`. */
bool http_stream_is_full(struct http_stream *stream);
/*
 * For a writer who cannot wait. If the backlog is past its limit, this drops most of it, leaving
 * whole writes, and returns that limit. The caller must then end the stream. Otherwise it gives 0.
 */
MUST_CHECK size_t http_stream_shed(struct http_stream *stream);
/* Has `fill` called again after it returned false. */
void http_stream_wake(struct http_stream *stream);
/* Only the first call counts. */
void http_stream_end(struct http_stream *stream, struct slice last_bytes);

/* Ends it so that its client can tell that it is not whole. */
void http_stream_break(struct http_stream *stream);

/* For the server */

enum {
    HTTP_BLOCK_WITHOUT_CHUNKS = 1024 /* What libmicrohttpd asks for at once, for HTTP/1.0. */
};

struct http_streams;
struct MHD_Response;
struct workers;

/* `pools` has HTTP_POOL_COUNT of them, and outlives the result. */
struct http_streams *http_streams_create(struct workers *const *pools);
/* Ends every stream, and waits until their owners are released. */
void http_streams_end(struct http_streams *streams);
void http_streams_destroy(struct http_streams *streams);

/* On the connection's thread, once the handler has returned. */
struct MHD_Response *http_stream_respond(struct http_stream *stream);
/* The request is over. */
void http_stream_detach(struct http_stream *stream);
