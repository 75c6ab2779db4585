/* parameters.h - what a URL asks of a view. Results live in the request's arena. */
#pragma once

#include "cache/reader.h"
#include "http/request.h"

enum {
    V1_NAME_SEGMENT = 2, /* Of a view's path. */
    V1_DEFAULT_LIMIT = 1000,
    V1_LARGEST_LIMIT = 10000,
    V1_LONGEST_TIMEOUT_MS = 3600 * 1000
};

/* How fresh the answer must be. */
struct freshness {
    bool is_strong;
    bool is_local;     /* No other node may answer. */
    const char *after; /* Or NULL. */
    int64_t timeout_ms;
    int64_t max_lag_ms; /* INT64_MAX if any will do. */
};

/* That of a request which gives none. */
struct freshness parameters_usual_freshness(void);
MUST_CHECK bool parameters_freshness(const struct http_request *request, struct freshness *out,
                                     struct error *err);

/* Whether the path goes on past the view's name. */
bool parameters_name_a_key(const struct http_request *request, const struct plan *plan);
/* A value for each key column. NULL on failure, as when there are parameters for a page. */
const struct value *parameters_key(struct http_request *request, const struct plan *plan,
                                   struct error *err);
/* Reads a value as a path or a filter spells it. */
MUST_CHECK bool parameters_value(struct http_request *request, const struct column *column,
                                 struct slice text, struct value *out, struct error *err);
/* Fails if there are any parameters but those of freshness. */
MUST_CHECK bool parameters_check_lookup(const struct http_request *request, struct error *err);
MUST_CHECK bool parameters_page(struct http_request *request, const struct plan *plan,
                                struct page_request *out, struct error *err);

/* The same where there are no pages: it takes filters alone. */
MUST_CHECK bool parameters_filters(struct http_request *request, const struct plan *plan,
                                   struct row_selection *out, struct error *err);
/* Reads one item of a list, up to its comma. In double quotes, a backslash escapes what follows. */
MUST_CHECK bool parameters_read_item(const char **next, const char *end, struct arena *arena,
                                     struct slice *out);
bool parameters_is_freshness(const struct http_field *parameter);
/* Appends a cursor in the form that parameters_page reads. */
void parameters_write_cursor(struct slice cursor, struct buffer *out);
