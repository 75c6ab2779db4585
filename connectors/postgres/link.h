/*
 * link.h - one connection to the server, on which nothing waits without limit.
 *
 * Every wait ends when the link's interrupt descriptor turns readable. A link holds
 * the result of its latest statement until the next. An error that may pass by
 * itself has the code ERROR_UNAVAILABLE.
 *
 * Threads: one at a time.
 */
#pragma once

#include <libpq-fe.h>

#include "postgres/settings.h"

enum pg_link_kind {
    PG_LINK_CATALOG,     /* For short statements. */
    PG_LINK_BULK,        /* For reading whole tables. */
    PG_LINK_REPLICATION, /* Takes no parameters, and waits for locks without limit. */
};

enum {
    PG_STATEMENT_TIMEOUT_MS = 20 * 1000,
    PG_MAX_PREPARED = 8,
    PG_LSN_TEXT_SIZE = 18,
    PG_NO_INTERRUPT = -1,
};

/* SQLSTATEs */
#define PG_DUPLICATE_OBJECT "42710"
#define PG_INSUFFICIENT_PRIVILEGE "42501"
#define PG_LOCK_NOT_AVAILABLE "55P03"
#define PG_OBJECT_IN_USE "55006"
#define PG_UNDEFINED_OBJECT "42704"

struct pg_link {
    const struct pg_settings *settings;
    int interrupt_fd;
    int timeout_ms; /* For each statement. */
    PGconn *connection;
    PGresult *result;
    char sqlstate[6]; /* Of the latest statement. Empty unless the server refused it. */
    bool busy;        /* The server may still be working on a statement. */
    bool awaits_copy;
    const char *prepared[PG_MAX_PREPARED];
    size_t prepared_count;
};

/* Text parameters, for $1 and so on. */
#define PG_PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A link that is not open yet. */
struct pg_link pg_link_make(const struct pg_settings *settings, int interrupt_fd);
/* Does nothing if it is open. The formats of values are pinned, whatever the server's defaults. */
MUST_CHECK bool pg_link_open(struct pg_link *link, enum pg_link_kind kind, struct error *err);
/* Cancels a statement that is still running. The link can be opened again. */
void pg_link_close(struct pg_link *link);

/* Without parameters, `sql` may be several statements, and the last one's result is kept. */
MUST_CHECK bool pg_link_run(struct pg_link *link, const char *sql, const char *const *parameters,
                            struct error *err);
/* The same for a static text, which is planned only once. */
MUST_CHECK bool pg_link_run_prepared(struct pg_link *link, const char *sql,
                                     const char *const *parameters, struct error *err);
MUST_CHECK PRINTF_LIKE(3, 4) bool pg_link_runf(struct pg_link *link, struct error *err,
                                               const char *format, ...);
bool pg_link_refused_with(const struct pg_link *link, const char *sqlstate);

int pg_link_rows(const struct pg_link *link);
/* NULL reads as empty, false or 0. */
const char *pg_link_text(const struct pg_link *link, int row, int column);
bool pg_link_flag(const struct pg_link *link, int row, int column);
int64_t pg_link_number(const struct pg_link *link, int row, int column);
uint64_t pg_link_lsn(const struct pg_link *link, int row, int column);

enum pg_copy_status {
    PG_COPY_DATA,
    PG_COPY_EMPTY, /* Nothing has arrived. */
    PG_COPY_DONE,
    PG_COPY_FAILED,
};

/* Sends a COPY TO. It does not wait: the server may scan for long before it says anything. */
MUST_CHECK bool pg_link_start_copy(struct pg_link *link, const char *sql, struct error *err);
/* After a statement that started a copy. It does not wait for data. Free that with PQfreemem. */
enum pg_copy_status pg_link_receive(struct pg_link *link, char **data, size_t *length,
                                    struct error *err);
MUST_CHECK bool pg_link_send(struct pg_link *link, struct slice data, struct error *err);
/* Waits until there is input, `other_fd` is readable or the time is up. False if interrupted. */
MUST_CHECK bool pg_link_await(struct pg_link *link, int other_fd, int timeout_ms,
                              struct error *err);
/* Waits for the time alone. False if interrupted. */
MUST_CHECK bool pg_link_pause(struct pg_link *link, int timeout_ms, struct error *err);

/* 0 if the text is no LSN. */
uint64_t pg_lsn_parse(const char *text);
const char *pg_lsn_print(uint64_t lsn, char text[PG_LSN_TEXT_SIZE]);
/* `text` between two of `quote`, with any inside it doubled. */
const char *pg_quote(const char *text, char quote, struct arena *arena);
