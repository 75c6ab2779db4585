/*
 * requests.h - what the routes that stream rows need of the catalog.
 *
 * Threads: any.
 */
#pragma once

#include "cache/stream/streams.h"
#include "catalog/catalog.h"

/* What a query may read. With no `check`, that is anything. */
struct read_limit {
    /* `found` is the true name of a stream, table or view. If there is none, the check fails. */
    bool (*check)(const void *context, const char *asked, const char *found, bool is_topic,
                  struct error *err);
    const void *context;
};

/* A request's text and settings. The objects hold strings, numbers or booleans, or are NULL. */
struct ksql_request {
    const char *text;
    json_t *properties;
    json_t *variables;
    struct read_limit limit; /* For catalog_prepare_query. */
};

enum prepared_kind {
    PREPARED_PULL,
    PREPARED_PUSH, /* Or a pull query on a stream. */
    PREPARED_PRINT,
};

struct print_plan {
    const char *topic;
    bool from_beginning;
    int64_t interval; /* Every so many records. */
    int64_t limit;    /* Negative for none. */
};

/* It is wholly in the arena, but for what `hold` keeps alive. */
struct prepared_query {
    enum prepared_kind kind;
    const char *id;   /* As clients are told it. */
    const char *text; /* Of the statement. */
    bool is_legacy;
    /* How many offsets a standby may lack, to answer a pull query. Negative if none may. */
    int64_t most_standby_lag;
    union {
        const struct pull_plan *pull;
        const struct stream_plan *push;
        struct print_plan print;
    };
    void *hold;
};

/*
 * Parses and plans one SELECT or PRINT. If it may not wait, it takes no lock that is held for
 * long and does no I/O, and fails with ERROR_UNAVAILABLE for a query that needs that. Only a push
 * query is listed by SHOW QUERIES, and keeps its views from being dropped, until it is released.
 */
MUST_CHECK bool catalog_prepare_query(struct catalog *catalog, const struct ksql_request *request,
                                      bool may_wait, struct arena *arena,
                                      struct prepared_query *out, struct error *err);
/* It may wait, unless the query was prepared without. */
void catalog_release_query(struct catalog *catalog, struct prepared_query *query);

/* The name that a pull query reads, as the dialect folds it, in `arena`. NULL for anything else. */
const char *catalog_find_pulled_name(const struct ksql_request *request, struct arena *arena);

/* The stream or table that rows may be inserted into, in `arena`. The name is an identifier. */
const struct ksql_source *catalog_find_target(struct catalog *catalog, const char *name,
                                              struct arena *arena, struct error *err);
/*
 * Appends rows of the source, and returns once they are durable. Of the pseudocolumns it reads
 * only ROWTIME, where NULL means now. If one is unfit it appends none.
 */
MUST_CHECK bool catalog_insert_rows(struct catalog *catalog, const struct ksql_source *target,
                                    const struct value *const *rows, size_t count,
                                    struct error *err);

/* Whether a request may set the property. */
MUST_CHECK bool catalog_check_property(const char *name, struct error *err);
