#include "cache/stream/shards/progress.h"

#include <stdlib.h>

#include "log/topics.h"

void progress_free(struct progress *progress)
{
    free(progress->offsets);
    *progress = (struct progress){0};
}

static void resize(struct progress *progress, size_t count)
{
    if (count > progress->count) {
        progress->offsets = memory_resize(progress->offsets, count, sizeof *progress->offsets);
    }
    for (size_t i = progress->count; i < count; i++) {
        progress->offsets[i] = 0;
    }
    progress->count = count;
}

void progress_copy(struct progress *progress, const struct progress *from)
{
    resize(progress, from->count);
    for (size_t i = 0; i < from->count; i++) {
        progress->offsets[i] = from->offsets[i];
    }
}

void progress_set(struct progress *progress, size_t place, int64_t offset)
{
    if (place >= progress->count) {
        resize(progress, place + 1);
    }
    progress->offsets[place] = offset;
}

int64_t progress_get(const struct progress *progress, size_t place)
{
    return place < progress->count ? progress->offsets[place] : 0;
}

void progress_lower(struct progress *progress, const struct progress *other)
{
    for (size_t i = 0; i < progress->count; i++) {
        int64_t offset = progress_get(other, i);

        progress->offsets[i] = offset < progress->offsets[i] ? offset : progress->offsets[i];
    }
}

bool progress_covers(const struct progress *done, const struct progress *due)
{
    for (size_t i = 0; i < due->count; i++) {
        if (progress_get(done, i) < due->offsets[i]) {
            return false;
        }
    }
    return true;
}

bool progress_equal(const struct progress *left, const struct progress *right)
{
    return left->count == right->count && progress_covers(left, right) &&
           progress_covers(right, left);
}

void progress_of_topics(struct progress *out, const struct followed_topic *topics, size_t count)
{
    out->count = 0;
    for (size_t topic = 0; topic < count; topic++) {
        for (int32_t i = topics[topic].partition_count; i-- > 0;) {
            progress_set(out, (size_t)i * count + topic, topics[topic].positions[i]);
        }
    }
}

bool progress_read_ends(struct progress *out, struct log *log, const struct followed_topic *topics,
                        size_t count, struct error *err)
{
    struct progress ends = {0};
    bool is_read = true;

    for (size_t topic = 0; is_read && topic < count; topic++) {
        int32_t partitions = topics[topic].partition_count;
        struct offset_range *ranges = memory_alloc((size_t)partitions + 1, sizeof *ranges);

        is_read =
            !partitions || topics_read_ranges(log, topics[topic].name, ranges, partitions, err);
        for (int32_t i = partitions; i-- > 0;) {
            progress_set(&ends, (size_t)i * count + topic, ranges[i].end);
        }
        free(ranges);
    }
    if (is_read) {
        progress_copy(out, &ends);
    }
    progress_free(&ends);
    return is_read;
}

/* Most offsets of a shard are FOLLOWER_UNREAD, so that is written as -1. */
static int64_t shorten(int64_t offset)
{
    return offset == FOLLOWER_UNREAD ? -1 : offset;
}

static int64_t lengthen(int64_t written)
{
    return written < 0 ? FOLLOWER_UNREAD : written;
}

void progress_encode(const struct progress *progress, struct buffer *out)
{
    buffer_append_varint(out, progress->count);
    for (size_t i = 0; i < progress->count; i++) {
        buffer_append_signed(out, shorten(progress->offsets[i]));
    }
}

void progress_decode(struct decoder *decoder, struct progress *out)
{
    uint64_t count = decode_varint(decoder);

    decoder->failed |= count > decoder->rest.length;
    resize(out, decoder->failed ? 0 : count);
    for (size_t i = 0; i < out->count; i++) {
        out->offsets[i] = lengthen(decode_signed(decoder));
    }
}

json_t *progress_json(const struct progress *progress)
{
    json_t *array = json_array();

    for (size_t i = 0; i < progress->count; i++) {
        json_array_append_new(array, json_integer(shorten(progress->offsets[i])));
    }
    return array;
}

void progress_of_json(json_t *array, struct progress *out)
{
    resize(out, json_array_size(array));
    for (size_t i = 0; i < out->count; i++) {
        out->offsets[i] = lengthen(json_integer_value(json_array_get(array, i)));
    }
}
