/* fuzz.h - what libFuzzer's targets share. The sanitizers and assert() are their judges. */
#pragma once

#include <assert.h>

#include "base/arena.h"
#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

/* Takes what comes before the separator, or all. It is a copy, so that reading past it is caught.
 */
static inline struct slice fuzz_take_until(struct slice *input, char separator, struct arena *arena)
{
    const char *end = memchr(input->data, separator, input->length);
    struct slice part = {input->data, end ? (size_t)(end - input->data) : input->length};

    *input = slice_from(*input, part.length + (end != NULL));
    return arena_copy(arena, part);
}

/* Takes the first byte, to choose among `count` things. */
static inline size_t fuzz_take_choice(struct slice *input, size_t count)
{
    size_t choice = input->length ? (uint8_t)input->data[0] % count : 0;

    *input = slice_from(*input, input->length > 0);
    return choice;
}
