/* characters.h - counting in UTF-8 text. Invalid text gives wrong counts, but stays in bounds. */
#pragma once

#include "base/slice.h"

static inline bool characters_is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

static inline int64_t characters_count(struct slice text)
{
    int64_t count = 0;

    for (size_t i = 0; i < text.length; i++) {
        count += !characters_is_continuation(text.data[i]);
    }
    return count;
}

/* The first `count` characters, or as many as there are. */
static inline struct slice characters_first(struct slice text, int64_t count)
{
    size_t length = 0;

    for (; count > 0 && length < text.length; count--) {
        do {
            length++;
        } while (length < text.length && characters_is_continuation(text.data[length]));
    }
    return (struct slice){text.data, length};
}

/* What follows the first `count` characters. */
static inline struct slice characters_after(struct slice text, int64_t count)
{
    return slice_from(text, characters_first(text, count).length);
}
