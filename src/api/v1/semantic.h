/* semantic.h - requests of semantic views. */
#pragma once

#include "api/v1/view_read.h"
#include "catalog/semantic/answer.h"
#include "catalog/semantic/semantics.h"

struct semantic_read;

/* On a worker. It writes the answer, and sets the status. */
typedef void semantic_writer(struct semantic_read *read, const struct answer *answer);

/* It lives in the request's arena. Set the question, and the last three fields. */
struct semantic_read {
    struct view_read read;
    struct question question;
    struct route route;
    int retry_count;
    size_t header_count; /* Before a query was read. The later ones describe that query. */

    semantic_writer *write; /* NULL for a stream of events. */
    /* For what is wrong with the request itself. */
    void (*refuse)(struct http_request *request, unsigned status, const struct error *err);
    void *context;
};

/* Call it last, in a handler that is not on a worker. */
void semantic_read_begin(struct semantic_read *read, struct http_request *request);

http_handler v1_list_semantic_views;
http_handler v1_read_semantic_view;

/* semantic_parameters.c */

enum semantic_format {
    SEMANTIC_JSON,
    SEMANTIC_CSV,
    SEMANTIC_EVENTS,
    SEMANTIC_EXPLANATION
};

/* The question is wholly in `arena`. */
MUST_CHECK bool semantic_read_parameters(const struct http_request *request, struct arena *arena,
                                         struct question *out, enum semantic_format *format,
                                         struct error *err);

/* semantic_formats.c */

/* The fields of a JSON answer, but for its age, and without its braces. */
void semantic_append_fields(const struct route *route, const struct answer *answer,
                            struct buffer *out);
/* What follows those. */
void semantic_append_age(const struct route *route, const struct reading *reading,
                         struct buffer *out);
semantic_writer semantic_write_json, semantic_write_csv;

/* semantic_events.c. It answers the request. */
void semantic_open_events(struct http_request *request);
