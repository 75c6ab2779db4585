/*
 * error.h - what failed, why, and what to do about it.
 *
 * The message is one lower-case line that quotes the object. The cause and the
 * hint are sentences. None of them holds a secret. The callee sets the error,
 * each caller adds what only it knows, and the top reports it once.
 */
#pragma once

#include "base/buffer.h"

enum error_code {
    ERROR_INVALID,     /* A request, statement or name is wrong. */
    ERROR_CONFIG,      /* A setting is wrong, here or on the database. */
    ERROR_UNSUPPORTED, /* It is valid, but Weir cannot do it. */
    ERROR_DATA,        /* A value is wrong: division by zero, overflow, bad text. */
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,    /* The object exists, or is in use. */
    ERROR_UNAVAILABLE, /* Trying later may work. */
    ERROR_STORAGE,
    ERROR_FORBIDDEN, /* The caller's credentials do not allow it. */
};

enum {
    ERROR_TEXT_SIZE = 1024
};

/* Longer texts are cut, at a whole character. */
struct error {
    enum error_code code;
    int line; /* Counted from 1 in the text that was submitted; 0 if there is no position. */
    int column;
    char message[ERROR_TEXT_SIZE];
    char cause[ERROR_TEXT_SIZE];
    char hint[ERROR_TEXT_SIZE];
};

/* Starts a new error, with no position, cause or hint. */
PRINTF_LIKE(3, 4) void error_set(struct error *err, enum error_code code, const char *format, ...);
PRINTF_LIKE(2, 3) void error_cause(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) void error_hint(struct error *err, const char *format, ...);
/* Puts "context: " before the message. */
PRINTF_LIKE(2, 3) void error_context(struct error *err, const char *format, ...);

/* Appends the position and message, then "CAUSE:" and "HINT:" lines for those that are set. */
void error_format(const struct error *err, struct buffer *out);

void error_encode(const struct error *err, struct buffer *out);
void error_decode(struct decoder *decoder, struct error *err);
