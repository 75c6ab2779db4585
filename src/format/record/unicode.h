/* unicode.h - UTF-8 text, handled as Java's strings would handle it. */
#pragma once

#include "base/buffer.h"
#include "weir_connector.h"

enum {
    UNICODE_MALFORMED = -1,
    UNICODE_REPLACEMENT = 0xfffd,
    UNICODE_LONGEST = 4, /* Bytes of one character. */
};

/* Consumes a character, or as many bytes as Java would replace by one U+FFFD. */
int32_t unicode_next(struct slice *text);
/* Returns the length. */
size_t unicode_encode(int32_t character, char out[UNICODE_LONGEST]);
/* The bytes themselves if they are UTF-8, or else a copy for the batch with U+FFFD in it. */
struct slice unicode_repair(struct slice bytes, struct weir_workspace *workspace);
/* Without spaces or control characters at either end. */
struct slice unicode_trim(struct slice text);
/* In UTF-16 code units. */
size_t unicode_length(struct slice text);
