/*
 * link.h - one connection to the server. Its session is in UTC.
 *
 * Every wait ends, with ERROR_UNAVAILABLE, once the link's interrupt is readable.
 * Threads: one at a time.
 */
#pragma once

#include <mariadb/mysql.h>

#include "mysql/settings.h"

struct my_link {
    const struct my_settings *settings;
    int interrupt_fd; /* Or -1. */
    int silence_ms;   /* How long the server may take to answer. */
    MYSQL *connection;
    bool is_mariadb;
    unsigned error_number; /* The server's, of the last failure. */

    MYSQL_RES *result;
    MYSQL_ROW row;
    unsigned long *lengths;
    bool is_streaming; /* The server has more rows to send. */
};

/* A closed link. */
struct my_link my_link_make(const struct my_settings *settings, int interrupt_fd);
/* Does nothing if it is open. */
MUST_CHECK bool my_link_open(struct my_link *link, struct error *err);
/* The same, but it replaces a connection that the server has closed. */
MUST_CHECK bool my_link_revive(struct my_link *link, struct error *err);
void my_link_close(struct my_link *link);

/* Runs a statement. Its rows last until the next one. */
MUST_CHECK bool my_link_run(struct my_link *link, const char *statement, struct error *err);
MUST_CHECK PRINTF_LIKE(3, 4) bool my_link_runf(struct my_link *link, struct error *err,
                                               const char *format, ...);
/* Moves to the next row, which after a statement is the first. */
bool my_link_next(struct my_link *link);
/* Of that row. NULL, and a column that is not there, are empty. */
const char *my_link_text(const struct my_link *link, size_t column);
uint64_t my_link_number(const struct my_link *link, size_t column);

/* Starts a SELECT whose rows are read as they come. `row` is NULL after the last. */
MUST_CHECK bool my_link_stream(struct my_link *link, const char *statement, struct error *err);
MUST_CHECK bool my_link_fetch(struct my_link *link, struct error *err);

/* Sends a command whose answer is a stream of packets. Each lasts until the next is read. */
MUST_CHECK bool my_link_command(struct my_link *link, uint8_t command, struct slice argument,
                                struct error *err);
MUST_CHECK bool my_link_packet(struct my_link *link, struct slice *out, struct error *err);

/* Whether the last failure was for want of a privilege. */
bool my_link_was_denied(const struct my_link *link);
/* Whether it was a wait for a lock that took too long. */
bool my_link_was_blocked(const struct my_link *link);
/* `database`.`table`, for a statement. */
const char *my_quoted_name(struct my_name name, struct arena *arena);
/* Appends the text as a string, which means the same under any sql_mode. */
void my_append_literal(const char *text, struct buffer *out);
