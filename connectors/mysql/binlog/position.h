/*
 * position.h - places in the log: a file and an offset, which hold on one server, and sets of
 * GTIDs, which hold on all its replicas.
 */
#pragma once

#include "base/buffer.h"

enum {
    MY_FILE_NAME_SIZE = 512,
    MY_FIRST_OFFSET = 4,
    MY_UUID_BYTES = 16,
    MY_UUID_LENGTH = 36,
    MY_LONGEST_TAG = 32,
    MY_GTID_SOURCE_SIZE = MY_UUID_LENGTH + 1 + MY_LONGEST_TAG + 1,
};

struct my_position {
    char file[MY_FILE_NAME_SIZE]; /* Empty if there is none. */
    uint64_t file_number;
    uint64_t offset;
};

/* The name is cut to fit. */
void my_position_set(struct my_position *position, struct slice file, uint64_t offset);

/* A number that grows through one server's log. */
static inline uint64_t my_position_rank(const struct my_position *position)
{
    return (position->file_number << 38) + position->offset;
}

/*
 * In MySQL, the numbers from `first` to `last` of a server's UUID, which may have a tag.
 * In MariaDB, the latest transaction of a domain: `first` is its server, and `last` its number.
 */
struct my_gtid {
    char source[MY_GTID_SOURCE_SIZE];
    uint64_t first;
    uint64_t last;
};

/* A zeroed set is empty and ready. */
struct my_gtids {
    struct my_gtid *items; /* In order. */
    size_t count;
};

/* Of one transaction, as its server spells it. */
void my_gtid_print(const struct my_gtid *gtid, struct buffer *out);

void my_gtids_add(struct my_gtids *set, const struct my_gtid *gtid);
/* Adds those of a text in either server's form. */
MUST_CHECK bool my_gtids_parse(struct my_gtids *set, const char *text);
void my_gtids_print(const struct my_gtids *set, struct buffer *out);
/* As MySQL's dump command takes them. */
void my_gtids_encode(const struct my_gtids *set, struct buffer *out);
bool my_gtids_contain(const struct my_gtids *set, const struct my_gtids *part);
void my_gtids_free(struct my_gtids *set);
