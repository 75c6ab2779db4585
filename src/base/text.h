/* text.h - small operations on UTF-8 text. */
#pragma once

#include "base/buffer.h"

bool text_is_utf8(struct slice text);
/* Appends the text with U+FFFD for whatever is not UTF-8. */
void text_append_repaired(struct slice text, struct buffer *out);
/* At most `limit` bytes, ending at a whole character. */
struct slice text_truncate(struct slice text, size_t limit);
/* Without ASCII white space at either end. */
struct slice text_trim(struct slice text);
/* Without a leading byte order mark. */
struct slice text_skip_bom(struct slice text);
/* Reads a whole decimal integer, with an optional sign. */
bool text_to_integer(struct slice text, int64_t *out);

/* Finds the name that a mistyped one probably meant. Set `wanted`, then offer each candidate. */
struct suggestion {
    const char *wanted;
    const char *best; /* NULL until a candidate is close enough. */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
