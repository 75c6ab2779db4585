/*
 * charsets.h - the server's character sets, and turning their text into UTF-8.
 *
 * Threads: one at a time for each `my_charsets`.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum {
    MY_MOST_CHARSETS = 48
};

struct my_charset;

/* The converters that one thread has needed so far. A zeroed one is ready. */
struct my_charsets {
    struct charset *converters[MY_MOST_CHARSETS];
    struct buffer scratch;
};

/* NULL if Weir cannot read it, or if the name is NULL. */
const struct my_charset *my_charset_find(const char *name);
/* The result may be the bytes themselves. With no charset they are taken for UTF-8. */
struct slice my_charsets_decode(struct my_charsets *charsets, const struct my_charset *charset,
                                struct slice bytes, struct arena *arena);
void my_charsets_free(struct my_charsets *charsets);
