/*
 * rows.h - a query's answer in each of ksqlDB's three layouts, and the errors of its routes.
 *
 * Clients split these answers at line breaks, so where those stand is part of each layout.
 */
#pragma once

#include "data/schema.h"
#include "data/value.h"
#include "http/request.h"

/* ksqlDB's codes. The HTTP status is a hundredth of each. */
enum query_error_code {
    QUERY_BAD_REQUEST = 40000,
    QUERY_BAD_STATEMENT = 40001,
    QUERY_TOO_MANY = 40003,
    QUERY_FORBIDDEN = 40300,
    QUERY_NOT_ACCEPTABLE = 40600,
    QUERY_SERVER_ERROR = 50000,
    QUERY_NOT_SERVED = 50100,
    QUERY_NOT_READY = 50302,
    QUERY_SHUTTING_DOWN = 50303,
};

enum row_layout {
    LAYOUT_ELEMENTS, /* An array of {"header"}, {"row"} and so on, with one on each line. */
    LAYOUT_LINES,    /* A line for the header, and one for each row's array. */
    LAYOUT_ARRAY,    /* The same things in one array. */
};

/* Each call appends to `out`. Zero all but the first four fields. */
struct row_writer {
    enum row_layout layout;
    bool is_push;
    const struct column *columns;
    size_t column_count;
    struct arena scratch;
};

/* Reads the Accept header. `any` is the layout for a client that takes any type. */
MUST_CHECK bool layout_negotiate(const struct http_request *request, bool is_query_stream,
                                 enum row_layout any, enum row_layout *out, struct error *err);
const char *layout_content_type(enum row_layout layout);

/* `is_key` may be NULL. */
void row_writer_begin(struct row_writer *writer, const char *query_id, const bool *is_key,
                      struct buffer *out);
void row_writer_add(struct row_writer *writer, const struct value *row, bool is_deletion,
                    struct buffer *out);
/* A push query has a message, and a pull query on a table has none. */
void row_writer_end(const struct row_writer *writer, const char *message, struct buffer *out);
void row_writer_end_in_error(const struct row_writer *writer, enum query_error_code code,
                             const struct error *err, struct buffer *out);

/* The code for an error of the catalog or the runtime. */
enum query_error_code query_error_code_of(const struct error *err);
/* A new object. */
json_t *query_error_json(enum query_error_code code, const struct error *err);
void query_fail(struct http_request *request, enum query_error_code code, const struct error *err);
