#include "cache/feed.h"

#include <stdlib.h>

const char feed_record_kind[] = "feed";

void feed_save(struct feed *feed)
{
    struct epoch *epoch = feed->epoch;
    struct buffer *record = &epoch->value;

    record->length = 0;
    buffer_append_sized(record, buffer_slice(&feed->mark.position));
    buffer_append_signed(record, feed->mark.as_of_ms);
    buffer_append_byte(record, feed->in_transaction);
    buffer_append_varint(record, feed->order);
    buffer_append_varint(record, feed->offset);
    buffer_append_varint(record, feed->consumed);
    buffer_append_byte(record, feed->has_parts);
    buffer_append_varint(record, feed->first_part);
    buffer_append_byte(record, feed->is_reading_parts);
    epoch_put_record(epoch, feed_record_kind, feed->id, buffer_slice(record));
    journal_trim(feed->journal, feed->has_parts ? feed->first_part : feed->offset, epoch->batch);
}

static void restore(struct feed *feed, struct slice saved)
{
    struct decoder record = {.rest = saved};

    buffer_set(&feed->mark.position, decode_sized(&record));
    feed->mark.as_of_ms = decode_signed(&record);
    feed->in_transaction = decode_byte(&record);
    feed->order = decode_varint(&record);
    feed->offset = decode_varint(&record);
    feed->consumed = decode_varint(&record);
    feed->has_parts = decode_byte(&record);
    feed->first_part = decode_varint(&record);
    feed->is_reading_parts = decode_byte(&record);
    if (record.failed) {
        state_damaged(&feed->epoch->state, "a feed's progress");
    }
}

struct feed *feed_open(struct epoch *epoch, uint32_t id, struct journal *journal,
                       struct barrier_source barriers)
{
    struct feed *feed = memory_alloc(1, sizeof *feed);

    *feed = (struct feed){.id = id,
                          .journal = journal,
                          .barriers = barriers,
                          .epoch = epoch,
                          .offset = journal_start(journal),
                          .run_start = journal_end(journal)};
    if (epoch_get_record(epoch, feed_record_kind, id, &epoch->value)) {
        restore(feed, buffer_slice(&epoch->value));
    }
    return feed;
}

void feed_close(struct feed *feed)
{
    buffer_free(&feed->mark.position);
    buffer_free(&feed->storage);
    free(feed);
}

bool feed_has_more(const struct feed *feed)
{
    return feed->offset < journal_end(feed->journal);
}

static enum feed_record_kind record_kind(const struct feed *feed)
{
    return (enum feed_record_kind)feed->record.data[0];
}

static void go_to(struct feed *feed, uint64_t offset)
{
    feed->offset = offset;
    feed->consumed = 0;
    feed->record.length = 0;
}

static void leave_record(struct feed *feed)
{
    if (record_kind(feed) == FEED_LAST_PART) {
        feed->is_reading_parts = false;
    }
    go_to(feed, feed->offset + 1);
}

/* Keeps the record that was just read if its entries are due, and otherwise moves on. */
static void enter_record(struct feed *feed)
{
    enum feed_record_kind kind = record_kind(feed);

    if (feed->is_reading_parts == (kind != FEED_WHOLE)) {
        feed->consumed = feed->consumed ? feed->consumed : 1;
        if (feed->consumed >= feed->record.length) {
            leave_record(feed);
        }
    } else if (kind == FEED_LAST_PART && feed->has_parts) {
        feed->has_parts = false;
        feed->is_reading_parts = true;
        go_to(feed, feed->first_part);
    } else {
        if (kind == FEED_FIRST_PART) {
            feed->has_parts = true;
            feed->first_part = feed->offset;
        }
        go_to(feed, feed->offset + 1);
    }
}

static bool read_record(struct feed *feed)
{
    struct state *state = &feed->epoch->state;

    buffer_reset(&feed->storage);
    if (!state_found(state,
                     journal_read(feed->journal, feed->offset, &feed->storage, &state->error))) {
        return false;
    }
    if (feed->storage.length == 0) {
        state_damaged(state, "a feed's record");
        return false;
    }
    feed->record = buffer_slice(&feed->storage);
    enter_record(feed);
    return true;
}

bool feed_peek(struct feed *feed, struct feed_entry *entry)
{
    while (feed->record.length == 0) {
        if (!read_record(feed)) {
            return false;
        }
    }
    struct decoder decoder = {.rest = slice_from(feed->record, feed->consumed)};

    feed_decode(&decoder, entry);
    if (decoder.failed) {
        state_damaged(&feed->epoch->state, "a feed's record");
        return false;
    }
    feed->entry_length = feed->record.length - feed->consumed - decoder.rest.length;
    return true;
}

struct look {
    size_t remaining;
    void (*visit)(void *context, const struct feed_entry *change);
    void *context;
};

static void look_through(struct look *look, struct slice entries)
{
    struct decoder decoder = {.rest = entries};
    struct feed_entry entry;

    while (decoder.rest.length) {
        feed_decode(&decoder, &entry);
        if (decoder.failed || entry.kind == FEED_LOAD_BEGIN || entry.kind == FEED_TRUNCATE) {
            look->remaining = 0;
            return;
        }
        look->remaining -= look->remaining > 0;
        look->visit(look->context, &entry);
    }
}

uint64_t feed_look_ahead(struct feed *feed, size_t most_changes,
                         void (*visit)(void *context, const struct feed_entry *change),
                         void *context)
{
    struct state *state = &feed->epoch->state;
    struct look look = {most_changes, visit, context};
    struct buffer storage = {0};
    uint64_t offset = feed->offset + 1;
    bool is_last = record_kind(feed) == FEED_LAST_PART;

    look_through(&look, slice_from(feed->record, feed->consumed));
    while (look.remaining && !is_last &&
           state_found(state, journal_read(feed->journal, offset, &storage, &state->error))) {
        enum feed_record_kind kind = storage.length ? storage.data[0] : FEED_LAST_PART;

        if (storage.length == 0 || feed->is_reading_parts != (kind != FEED_WHOLE)) {
            break;
        }
        look_through(&look, slice_from(buffer_slice(&storage), 1));
        is_last = kind == FEED_LAST_PART;
        offset++;
    }
    buffer_free(&storage);
    return offset;
}

static void note_position(struct feed *feed, const struct feed_entry *entry)
{
    buffer_set(&feed->mark.position, entry->data);
    if (entry->as_of_ms > 0) {
        feed->mark.as_of_ms = entry->as_of_ms;
    }
}

void feed_advance(struct feed *feed, const struct feed_entry *entry)
{
    if (entry->kind == FEED_BEGIN) {
        feed->in_transaction = true;
        feed->order = entry->number;
        feed->has_parts = false;
    } else if (entry->kind == FEED_COMMIT) {
        feed->in_transaction = false;
        note_position(feed, entry);
    } else if (entry->kind == FEED_PROGRESS) {
        feed->has_parts = false;
        note_position(feed, entry);
        if (feed->offset >= feed->run_start && entry->number > feed->mark.ticket) {
            feed->mark.ticket = entry->number;
        }
    }
    feed->consumed += feed->entry_length;
    if (feed->consumed == feed->record.length) {
        leave_record(feed);
    }
}
