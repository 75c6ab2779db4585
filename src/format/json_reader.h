/*
 * json_reader.h - reads the JSON of records, quickly and with every digit.
 *
 * It takes what Kafka Connect's reader takes: numbers may have leading zeros, a byte
 * order mark or UTF-16 or UTF-32 is recognised, and what follows the value is ignored.
 *
 * Ownership: nodes last until the reader's next call. Their texts are in the input or
 * in the arena.
 * Threads: one at a time.
 */
#pragma once

#include <endian.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    JSON_READER_MAX_DEPTH = 1000,
    JSON_READER_MAX_DIGITS = 1000,
    JSON_READER_MAX_NAME = 50000,      /* Bytes. */
    JSON_READER_MAX_STRING = 20000000, /* UTF-16 code units. */
};

enum json_kind {
    JSON_KIND_NULL,
    JSON_KIND_FALSE,
    JSON_KIND_TRUE,
    JSON_KIND_INTEGER,
    JSON_KIND_FRACTION, /* It has a point or an exponent. */
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

/* An array's items follow it, and so do an object's names and values, in turn. */
struct json_node {
    enum json_kind kind;
    uint32_t count;    /* Of items or members. A repeated name counts each time. */
    size_t size;       /* In nodes, with those inside it. */
    struct slice text; /* A string's contents, in UTF-8. Anything else as it was spelt. */
};

/* A zeroed one is ready. */
struct json_reader {
    struct buffer nodes;
};

void json_reader_free(struct json_reader *reader);

/* NULL on failure, with an error that quotes nothing. A blank text reads as null. */
const struct json_node *json_read(struct json_reader *reader, struct slice text,
                                  struct arena *arena, struct error *err);
/* Consumes one value of a UTF-8 text, inside `depth` arrays and objects. NULL if it is wrong. */
const struct json_node *json_read_inner(struct json_reader *reader, struct slice *rest, int depth,
                                        struct arena *arena);
/* Consumes any white space, and then the token if it is next. */
bool json_read_token(struct slice *rest, struct slice token);

static inline const struct json_node *json_node_next(const struct json_node *node)
{
    return node + node->size;
}

/* The value of the last member with that name. NULL if there is none, or no object. */
const struct json_node *json_node_member(const struct json_node *object, const char *name);

/* How many bytes at the start are ASCII that a JSON string holds with no escape. */
static inline size_t json_plain_length(const char *data, size_t length)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t done = 0;

    for (uint64_t word; length - done >= sizeof word; done += sizeof word) {
        memcpy(&word, data + done, sizeof word);
        word = le64toh(word);
        /* Each subtraction sets the high bit of the first byte that is too small for it. */
        uint64_t stops = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                         ((word ^ ones * '\\') - ones);

        if (stops & ones * 0x80) {
            return done + (size_t)__builtin_ctzll(stops & ones * 0x80) / 8;
        }
    }
    while (done < length && (int8_t)data[done] >= ' ' && data[done] != '"' && data[done] != '\\') {
        done++;
    }
    return done;
}
