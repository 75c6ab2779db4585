/* record.h - what a topic holds. It points into memory that its maker owns. */
#pragma once

#include "base/slice.h"

/* A key or value whose `data` is NULL is null, which is not the same as empty. */
struct record_header {
    struct slice name;
    struct slice value;
};

enum {
    RECORD_NO_TIMESTAMP = -1, /* In a record that is sent to a topic: take the time of sending. */
    RECORD_ANY_PARTITION = -1 /* Java's choice for the key. Records with no key are spread. */
};

struct record {
    struct slice key;
    struct slice value;
    int64_t timestamp_ms;
    uint64_t offset; /* Set by reading. */
    const struct record_header *headers;
    size_t header_count;
};

/* A record and its place. */
struct topic_record {
    const char *topic;
    int32_t partition;
    struct record record;
};
