#include "log/embedded/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/logger.h"

struct cursor *reader_add(struct reader *reader, struct topic *topic, int32_t partition)
{
    reader->cursors = memory_resize(reader->cursors, reader->count + 1, sizeof *reader->cursors);
    reader->heap = memory_resize(reader->heap, reader->count + 1, sizeof *reader->heap);
    reader->cursors[reader->count] =
        (struct cursor){.topic = topic_hold(topic), .partition = partition};
    return &reader->cursors[reader->count++];
}

void reader_clear(struct reader *reader)
{
    reader_rest(reader);
    for (size_t i = 0; i < reader->count; i++) {
        topic_release(reader->cursors[i].topic);
        buffer_free(&reader->cursors[i].storage);
    }
    free(reader->cursors);
    free(reader->heap);
    *reader = (struct reader){.broker = reader->broker, .group = reader->group};
}

bool reader_has(const struct reader *reader, const struct topic *topic)
{
    for (size_t i = 0; i < reader->count; i++) {
        if (reader->cursors[i].topic == topic) {
            return true;
        }
    }
    return false;
}

void reader_rest(struct reader *reader)
{
    if (reader->iterator) {
        store_iterator_destroy(reader->iterator);
        reader->iterator = NULL;
    }
}

/* Compaction leaves gaps too, but only retention moves a partition's start. */
static void skip_gap(const struct reader *reader, struct cursor *cursor, int64_t next)
{
    pthread_mutex_lock(&reader->broker->lock);
    int64_t start = cursor->topic->partitions[cursor->partition].start;

    pthread_mutex_unlock(&reader->broker->lock);
    if (reader->group && cursor->position < start) {
        logger_write(LOGGER_WARNING,
                     "group \"%s\" skips offsets %" PRId64 " to %" PRId64 " of topic \"%s\", "
                     "partition %" PRId32 ", which retention removed before they were read",
                     reader->group, cursor->position, next - 1, cursor->topic->name,
                     cursor->partition);
    }
    cursor->position = next;
}

static void look_at_store(struct reader *reader)
{
    if (!reader->iterator) {
        reader->iterator = store_iterator_create(reader->broker->log.store, NULL, STORE_LOG, true);
    }
}

static enum store_result load_batch(struct reader *reader, struct cursor *cursor, struct error *err)
{
    struct slice key;
    struct slice value;

    look_at_store(reader);
    topic_seek(reader->iterator, cursor->topic, cursor->partition, cursor->position, cursor->end);
    enum store_result result = store_iterator_next(reader->iterator, &key, &value, err);

    if (result == STORE_FAILED) {
        return result;
    }
    buffer_reset(&cursor->storage);
    cursor->batch = (struct batch){.first_offset = cursor->end};
    if (result == STORE_FOUND) {
        buffer_set(&cursor->storage, value);
        cursor->batch = batch_open(buffer_slice(&cursor->storage));
    }
    if (cursor->batch.first_offset > cursor->position) {
        skip_gap(reader, cursor, cursor->batch.first_offset);
    }
    cursor->batch_end = result == STORE_FOUND ? topic_batch_end(key) : cursor->end;
    return result;
}

/* Finds the cursor's next record of this round. */
static enum store_result advance(struct reader *reader, struct cursor *cursor, struct error *err)
{
    while (cursor->position < cursor->end) {
        if (batch_next(&cursor->batch, &cursor->next)) {
            if ((int64_t)cursor->next.record.offset >= cursor->position) {
                return STORE_FOUND;
            }
        } else if (cursor->batch.records.failed) {
            topic_refuse_damaged(cursor->topic, err);
            return STORE_FAILED;
        } else if (cursor->position < cursor->batch_end) {
            cursor->position = cursor->batch_end; /* Compaction took the batch's last records. */
        } else if (load_batch(reader, cursor, err) == STORE_FAILED) {
            return STORE_FAILED;
        }
    }
    cursor->batch = (struct batch){0};
    buffer_free(&cursor->storage);
    return STORE_MISSING;
}

static void sift_down(struct reader *reader, size_t index)
{
    struct cursor **heap = reader->heap;

    for (size_t child = 2 * index + 1; child < reader->heap_count; child = 2 * index + 1) {
        if (child + 1 < reader->heap_count &&
            heap[child + 1]->next.sequence < heap[child]->next.sequence) {
            child++;
        }
        struct cursor *parent = heap[index];

        if (parent->next.sequence < heap[child]->next.sequence) {
            return;
        }
        heap[index] = heap[child];
        heap[child] = parent;
        index = child;
    }
}

/* Returns the sequence up to which the round needs the log durable, or 0. */
static uint64_t fix_ends(struct reader *reader)
{
    struct broker *broker = reader->broker;
    uint64_t needed = 0;

    pthread_mutex_lock(&broker->lock);
    for (struct cursor *cursor = reader->cursors; cursor < reader->cursors + reader->count;
         cursor++) {
        cursor->end = cursor->topic->partitions[cursor->partition].end;
        if (cursor->position < cursor->end && needed <= cursor->topic->last_sequence) {
            needed = cursor->topic->last_sequence;
            look_at_store(reader);
        }
    }
    pthread_mutex_unlock(&broker->lock);
    return needed;
}

bool reader_start_round(struct reader *reader, struct error *err)
{
    reader_rest(reader);
    reader->heap_count = 0;
    if (reader->count == 0) {
        return true;
    }
    uint64_t needed = fix_ends(reader);

    if (needed && !broker_sync_to(reader->broker, needed, err)) {
        return false;
    }
    for (size_t i = 0; i < reader->count; i++) {
        enum store_result result = advance(reader, &reader->cursors[i], err);

        if (result == STORE_FAILED) {
            return false;
        }
        if (result == STORE_FOUND) {
            reader->heap[reader->heap_count++] = &reader->cursors[i];
        }
    }
    for (size_t i = reader->heap_count / 2; i-- > 0;) {
        sift_down(reader, i);
    }
    return true;
}

enum store_result reader_next(struct reader *reader, struct arena *arena, struct topic_record *out,
                              struct error *err)
{
    if (reader->heap_count == 0) {
        return STORE_MISSING;
    }
    struct cursor *cursor = reader->heap[0];

    out->topic = cursor->topic->name;
    out->partition = cursor->partition;
    out->record = batch_copy_record(&cursor->next, arena);
    cursor->position = (int64_t)out->record.offset + 1;
    enum store_result result = advance(reader, cursor, err);

    if (result == STORE_MISSING) {
        reader->heap[0] = reader->heap[--reader->heap_count];
    }
    sift_down(reader, 0);
    return result == STORE_FAILED ? STORE_FAILED : STORE_FOUND;
}
