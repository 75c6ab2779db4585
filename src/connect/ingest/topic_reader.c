/* Reads the topic of a declared table. Its offsets are stored with the rows, so it has no group. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "connect/ingest/parts.h"
#include "log/topics.h"

enum {
    BATCH_BYTES = 2 * 1024 * 1024,
    BATCH_RECORDS = 10000,
    ROOM_WAIT_MS = 200,
    LONGEST_IDLE_SCAN_MS = 10000,
    /* A key change waits this long, with no other let go, for a delete that may never come. */
    LONGEST_HOLD_MS = 2000,
    HOLD_PAUSE_MICROSECONDS = 20 * 1000,
};

struct round {
    struct ingest *ingest;
    size_t uncommitted;
    size_t skipped;
    bool has_failed;
    struct error *err;

    /* A partition is held for the rest of a scan when its next record needs another's first. */
    int64_t *held_at; /* For each, that record's offset, or -1. */
    bool *is_held;
    int32_t partition_count;
    int32_t held_count;
    int64_t patience_end_ms; /* For those that were held in the last scan. */
    bool is_out_of_patience;
};

static struct slice old_key_of(const struct record *record)
{
    for (size_t i = 0; i < record->header_count; i++) {
        if (slice_equal(record->headers[i].name, slice_of("__debezium.oldkey"))) {
            return record->headers[i].value;
        }
    }
    return (struct slice){0};
}

static bool apply_record(struct ingest *ingest, const struct topic_record *given, bool may_wait,
                         struct error *err)
{
    const struct record *record = &given->record;
    struct batch *batch = &ingest->batch;
    struct event event = {.kind = EVENT_TOMBSTONE};

    arena_reset(&batch->scratch);
    if (record->value.length) {
        const struct json_node *root =
            json_read(&batch->reader, record->value, &batch->scratch, err);

        if (!root) {
            error_context(err, "it is not JSON");
        }
        if (!root || !event_read(root, &event, err)) {
            return false;
        }
    }
    if (event.kind == EVENT_TOMBSTONE) {
        return batch_apply_tombstone(ingest, ingest->tables, record->key,
                                     (int64_t)record->offset > ingest->offsets[given->partition],
                                     err);
    }
    struct event_origin origin = {(size_t)given->partition, old_key_of(record), may_wait};

    return event.kind == EVENT_OTHER || batch_apply(ingest, ingest->tables, &event, origin, err);
}

/* Returns whether to go on without what the round's error is about. */
static bool tolerate(struct round *round)
{
    struct error *err = round->err;

    if (err->code == ERROR_STORAGE) {
        return false;
    }
    err->code = ERROR_DATA;
    err->line = 0;
    if (round->ingest->declaration->tolerates_all && round->skipped++ == 0) {
        error_context(err, "table \"%s\" goes on without it",
                      round->ingest->declaration->schema.name);
        logger_report(LOGGER_WARNING, err);
    } else if (!err->hint[0]) {
        error_hint(err, "Correct the table with CREATE OR REPLACE TABLE. With 'errors.tolerance' = "
                        "'all', it skips what it cannot read.");
    }
    return round->ingest->declaration->tolerates_all;
}

static bool commit(struct round *round)
{
    struct error failure;

    if (round->uncommitted && !batch_commit(round->ingest, &failure)) {
        *round->err = failure;
        round->has_failed = true;
    }
    round->uncommitted = 0;
    return !round->has_failed;
}

static void know_partitions(struct ingest *ingest, int32_t count)
{
    if (count > ingest->offset_count) {
        ingest->offsets = memory_resize(ingest->offsets, (size_t)count, sizeof *ingest->offsets);
    }
    while (ingest->offset_count < count) {
        ingest->offsets[ingest->offset_count++] = 0;
    }
}

static void hold(struct round *round, const struct topic_record *record)
{
    if (round->held_at[record->partition] != (int64_t)record->record.offset) {
        round->held_at[record->partition] = (int64_t)record->record.offset;
        round->patience_end_ms = clock_steady_ms() + LONGEST_HOLD_MS;
    }
    round->is_held[record->partition] = true;
    round->held_count++;
}

static bool visit(void *context, const struct topic_record *record)
{
    struct round *round = context;
    struct ingest *ingest = round->ingest;
    bool is_known = record->partition < round->partition_count;

    if (is_known && round->is_held[record->partition]) {
        return round->held_count < round->partition_count;
    }
    bool may_wait = is_known && round->partition_count > 1 &&
                    !(round->is_out_of_patience &&
                      round->held_at[record->partition] == (int64_t)record->record.offset);

    while (!round->uncommitted && !ingest->is_stopping &&
           !ingest->interface->await_stream_room(ingest->interface, ROOM_WAIT_MS)) {
    }
    pthread_mutex_lock(&ingest->lock);
    know_partitions(ingest, record->partition + 1);
    bool is_applied = apply_record(ingest, record, may_wait, round->err);

    if (!is_applied && round->err->code == ERROR_UNAVAILABLE) {
        hold(round, record);
        pthread_mutex_unlock(&ingest->lock);
        return true;
    }
    if (!is_applied) {
        error_context(round->err,
                      "the record at offset %" PRIu64 " in partition %d of topic \"%s\"",
                      record->record.offset, record->partition, record->topic);
        round->has_failed = !tolerate(round);
    }
    if (!round->has_failed) {
        ingest->offsets[record->partition] = (int64_t)record->record.offset + 1;
        round->uncommitted++;
    }
    if (round->uncommitted == BATCH_RECORDS || ingest->batch.arena.size >= BATCH_BYTES) {
        commit(round);
    }
    pthread_mutex_unlock(&ingest->lock);
    return !round->has_failed && !ingest->is_stopping;
}

static void scan_topic(struct round *round)
{
    struct ingest *ingest = round->ingest;
    struct topic_scan *scan =
        ingest->scan ? ingest->scan : topic_scan_open(ingest->log, ingest->declaration->topic);
    struct error trouble;
    int32_t count;

    topic_scan_keep_connected(scan);
    topic_scan_seek(scan, ingest->offsets, ingest->offset_count);

    bool is_read = topic_scan_run(scan, visit, round, &trouble);
    const int64_t *positions = topic_scan_positions(scan, &count);

    pthread_mutex_lock(&ingest->lock);
    know_partitions(ingest, count);
    /* That passes transactions' markers too. */
    for (int32_t i = 0; is_read && !round->has_failed && !round->held_count && i < count; i++) {
        round->uncommitted += ingest->offsets[i] != positions[i];
        ingest->offsets[i] = positions[i];
    }
    if (commit(round) && !is_read) {
        *round->err = trouble;
        round->err->code = ERROR_UNAVAILABLE;
        round->has_failed = true;
    }
    pthread_mutex_unlock(&ingest->lock);
    ingest->scan = scan;
    ingest->scanned_ms = clock_steady_ms();
}

static void scan_until_none_is_held(struct round *round, int32_t count)
{
    round->partition_count = count;
    round->held_at = memory_alloc((size_t)count, sizeof *round->held_at);
    round->is_held = memory_alloc((size_t)count, sizeof *round->is_held);
    memset(round->held_at, -1, (size_t)count * sizeof *round->held_at);
    scan_topic(round);
    while (round->held_count && !round->has_failed && !round->ingest->is_stopping) {
        int64_t patience_end_ms = round->patience_end_ms;

        round->is_out_of_patience = clock_steady_ms() >= patience_end_ms;
        round->held_count = 0;
        memset(round->is_held, 0, (size_t)count * sizeof *round->is_held);
        scan_topic(round);
        if (round->held_count && round->patience_end_ms == patience_end_ms) {
            usleep(HOLD_PAUSE_MICROSECONDS);
        }
    }
    free(round->held_at);
    free(round->is_held);
}

void topic_stop_reading(struct ingest *ingest)
{
    if (ingest->scan) {
        topic_scan_close(ingest->scan);
        ingest->scan = NULL;
    }
}

/* Returns whether any partition has more. */
static bool check_ranges(struct round *round, const struct offset_range *ranges, int32_t count)
{
    struct ingest *ingest = round->ingest;
    bool has_more = false;

    for (int32_t i = 0; !round->has_failed && i < count; i++) {
        if (ingest->offsets[i] && ingest->offsets[i] < ranges[i].start) {
            error_set(round->err, ERROR_DATA,
                      "offsets %" PRId64 " to %" PRId64 " in partition %d of topic \"%s\" were "
                      "removed before they were read",
                      ingest->offsets[i], ranges[i].start - 1, i, ingest->declaration->topic);
            error_hint(round->err,
                       "Replace the table with one that has 'errors.tolerance' = 'all', "
                       "and have Debezium take a snapshot.");
            round->has_failed = !tolerate(round);
        }
        has_more |= ingest->offsets[i] != ranges[i].end;
    }
    return has_more && !round->has_failed;
}

bool topic_read_to_end(struct ingest *ingest, struct error *err)
{
    const char *topic = ingest->declaration->topic;
    struct round round = {.ingest = ingest, .err = err};
    int32_t count = 0;

    /* Debezium creates the topic with its table's first event. */
    if (!topics_count_partitions(ingest->log, topic, &count, err)) {
        topic_stop_reading(ingest);
        return err->code == ERROR_NOT_FOUND;
    }
    struct offset_range *ranges = memory_alloc((size_t)count + 1, sizeof *ranges);

    pthread_mutex_lock(&ingest->lock);
    know_partitions(ingest, count);
    pthread_mutex_unlock(&ingest->lock);
    round.has_failed = !topics_read_ranges(ingest->log, topic, ranges, count, err);
    if (check_ranges(&round, ranges, count)) {
        scan_until_none_is_held(&round, count);
    }
    if (round.has_failed || clock_steady_ms() - ingest->scanned_ms > LONGEST_IDLE_SCAN_MS) {
        topic_stop_reading(ingest);
    }
    if (round.skipped > 1) {
        logger_write(LOGGER_WARNING, "table \"%s\" has skipped %zu more records",
                     ingest->declaration->schema.name, round.skipped - 1);
    }
    free(ranges);
    return !round.has_failed;
}
