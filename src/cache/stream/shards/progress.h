/*
 * progress.h - an offset in each partition of a query's topics.
 *
 * A partition's place in it is its number times the count of topics, plus its topic's index. So it
 * grows at the end when a topic gains partitions. What it lacks is 0. A shard has FOLLOWER_UNREAD,
 * which is past any offset, for the partitions of other shards.
 *
 * A zeroed one is empty and ready.
 */
#pragma once

#include <jansson.h>

#include "log/follower.h"

struct progress {
    int64_t *offsets;
    size_t count;
};

void progress_free(struct progress *progress);
void progress_copy(struct progress *progress, const struct progress *from);
void progress_set(struct progress *progress, size_t place, int64_t offset);
int64_t progress_get(const struct progress *progress, size_t place);

/* Lowers each offset to the other's. */
void progress_lower(struct progress *progress, const struct progress *other);
bool progress_covers(const struct progress *done, const struct progress *due);
bool progress_equal(const struct progress *left, const struct progress *right);

/* Each of these replaces the contents. */
void progress_of_topics(struct progress *out, const struct followed_topic *topics, size_t count);
/* Of the topics, it reads only the names and the counts of partitions. It does I/O. */
MUST_CHECK bool progress_read_ends(struct progress *out, struct log *log,
                                   const struct followed_topic *topics, size_t count,
                                   struct error *err);
void progress_decode(struct decoder *decoder, struct progress *out);
void progress_of_json(json_t *array, struct progress *out);

void progress_encode(const struct progress *progress, struct buffer *out);
json_t *progress_json(const struct progress *progress);
