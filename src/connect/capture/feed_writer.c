#include "connect/capture/feed_writer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

/* Each record under construction starts with the byte for its kind. */
enum {
    HEADER_BYTES = 1
};

struct feed_writer {
    struct store *store;
    struct log *log;
    struct journal *journal;
    uint32_t connector_id;

    /* What is not yet written of the open transaction. Its thread uses it without the lock. */
    struct buffer transaction;

    pthread_mutex_t lock;
    struct buffer whole; /* The next FEED_WHOLE record. */
    bool whole_has_load_rows;
    struct store_batch *facts;
    bool facts_changed;
    struct buffer position;
    bool position_changed;
    struct buffer key;
    bool has_parts; /* Of the open transaction. Only its thread sets this. */
    uint64_t first_part_offset;
    /* The feed may end in parts that were cut short. Only writing on lets them be trimmed. */
    bool must_write_on;
    uint64_t load_ends[FEED_LOAD_RECORD_LIMIT]; /* A ring: the offsets after the latest loads. */
    size_t oldest_load;
    bool failed;
    struct error failure;
};

static void start_record(struct buffer *record, enum feed_record_kind kind)
{
    buffer_reset(record);
    buffer_append_byte(record, kind);
}

static struct slice fact_key(struct feed_writer *writer, const char *fact)
{
    writer->key.length = 0;
    buffer_printf(&writer->key, "connector/%" PRIu32 "/%s", writer->connector_id, fact);
    return buffer_slice(&writer->key);
}

struct feed_writer *feed_writer_open(uint32_t connector_id, struct store *store, struct log *log,
                                     struct error *err)
{
    char name[32];

    snprintf(name, sizeof name, "feed-%" PRIu32, connector_id);

    struct journal *journal = journal_open(log, name, err);

    if (!journal) {
        return NULL;
    }
    struct feed_writer *writer = memory_alloc(1, sizeof *writer);

    writer->store = store;
    writer->log = log;
    writer->journal = journal;
    writer->connector_id = connector_id;
    writer->facts = store_batch_create(store);
    writer->must_write_on = true;
    pthread_mutex_init(&writer->lock, NULL);
    start_record(&writer->whole, FEED_WHOLE);
    return writer;
}

bool feed_writer_drop(struct feed_writer *writer, struct error *err)
{
    store_batch_delete_prefix(writer->facts, STORE_META, fact_key(writer, ""));
    return log_commit(writer->log, NULL, 0, writer->facts, err) &&
           journal_drop(writer->journal, err);
}

void feed_writer_close(struct feed_writer *writer)
{
    pthread_mutex_destroy(&writer->lock);
    store_batch_destroy(writer->facts);
    buffer_free(&writer->transaction);
    buffer_free(&writer->whole);
    buffer_free(&writer->position);
    buffer_free(&writer->key);
    free(writer);
}

struct journal *feed_writer_journal(struct feed_writer *writer)
{
    return writer->journal;
}

static struct log_append append_of(const struct feed_writer *writer, const struct buffer *record)
{
    return (struct log_append){writer->journal, buffer_slice(record)};
}

/* Commits what has gathered, and then `part` if there is one. The caller holds the lock. */
static void write_out(struct feed_writer *writer, const struct buffer *part)
{
    struct log_append appends[2];
    size_t count = 0;

    if (writer->whole.length > HEADER_BYTES) {
        appends[count++] = append_of(writer, &writer->whole);
    }
    if (part) {
        appends[count++] = append_of(writer, part);
    }
    if (writer->position_changed) {
        store_batch_put(writer->facts, STORE_META, fact_key(writer, FEED_POSITION_FACT),
                        buffer_slice(&writer->position));
    }
    if (!writer->failed && (count || writer->facts_changed)) {
        writer->failed = !log_commit(writer->log, appends, count, writer->facts, &writer->failure);
    }
    if (writer->whole_has_load_rows) {
        writer->load_ends[writer->oldest_load] = journal_end(writer->journal) - (part ? 1 : 0);
        writer->oldest_load = (writer->oldest_load + 1) % FEED_LOAD_RECORD_LIMIT;
    }
    writer->whole_has_load_rows = false;
    writer->position_changed = false;
    writer->facts_changed = false;
    start_record(&writer->whole, FEED_WHOLE);
}

static void write_out_if_full(struct feed_writer *writer)
{
    if (writer->whole.length >= FEED_RECORD_BYTES) {
        write_out(writer, NULL);
    }
}

/* Releases the lock, and says whether all is well. */
static bool unlock_and_report(struct feed_writer *writer, struct error *err)
{
    bool failed = writer->failed;

    if (failed) {
        *err = writer->failure;
    }
    pthread_mutex_unlock(&writer->lock);
    return !failed;
}

static void set_position(struct feed_writer *writer, const char *position)
{
    buffer_set(&writer->position, slice_of(position));
    writer->position_changed = true;
    writer->must_write_on = false;
}

void feed_writer_begin(struct feed_writer *writer, uint64_t order)
{
    if (writer->has_parts) {
        pthread_mutex_lock(&writer->lock);
        writer->has_parts = false;
        writer->must_write_on = true;
        pthread_mutex_unlock(&writer->lock);
    }
    start_record(&writer->transaction, FEED_FIRST_PART);
    feed_encode(&(struct feed_entry){.kind = FEED_BEGIN, .number = order}, &writer->transaction);
}

void feed_writer_change(struct feed_writer *writer, const struct feed_entry *change)
{
    feed_encode(change, &writer->transaction);
    if (writer->transaction.length < FEED_RECORD_BYTES) {
        return;
    }
    pthread_mutex_lock(&writer->lock);
    write_out(writer, &writer->transaction);
    if (!writer->has_parts) {
        writer->has_parts = true;
        writer->must_write_on = false;
        writer->first_part_offset = journal_end(writer->journal) - 1;
    }
    pthread_mutex_unlock(&writer->lock);
    start_record(&writer->transaction, FEED_PART);
}

/* The caller holds the lock. */
static void take_state(struct feed_writer *writer, struct store_batch *state)
{
    struct store_change change;

    for (size_t place = 0; store_batch_next(state, &place, &change);) {
        store_batch_add(writer->facts, &change);
    }
    store_batch_clear(state);
}

bool feed_writer_commit_with(struct feed_writer *writer, const char *position, int64_t as_of_ms,
                             struct store_batch *state, struct error *err)
{
    struct buffer *transaction = &writer->transaction;
    struct feed_entry commit = {
        .kind = FEED_COMMIT, .data = slice_of(position), .as_of_ms = as_of_ms};

    feed_encode(&commit, transaction);
    pthread_mutex_lock(&writer->lock);
    set_position(writer, position);
    if (state) {
        take_state(writer, state);
    }
    if (writer->has_parts) {
        transaction->data[0] = FEED_LAST_PART;
        write_out(writer, transaction);
        writer->has_parts = false;
    } else {
        buffer_append_slice(&writer->whole, slice_from(buffer_slice(transaction), HEADER_BYTES));
        if (state || writer->whole.length >= FEED_RECORD_BYTES) {
            write_out(writer, NULL);
        }
    }
    return unlock_and_report(writer, err);
}

bool feed_writer_commit(struct feed_writer *writer, const char *position, int64_t as_of_ms,
                        struct error *err)
{
    return feed_writer_commit_with(writer, position, as_of_ms, NULL, err);
}

void feed_writer_progress(struct feed_writer *writer, const char *position, int64_t as_of_ms,
                          uint64_t ticket)
{
    struct feed_entry progress = {
        .kind = FEED_PROGRESS, .data = slice_of(position), .as_of_ms = as_of_ms, .number = ticket};

    pthread_mutex_lock(&writer->lock);
    writer->has_parts = false;
    feed_encode(&progress, &writer->whole);
    set_position(writer, position);
    write_out_if_full(writer);
    pthread_mutex_unlock(&writer->lock);
}

void feed_writer_load_rows(struct feed_writer *writer, struct slice entries)
{
    pthread_mutex_lock(&writer->lock);
    buffer_append_slice(&writer->whole, entries);
    writer->whole_has_load_rows = true;
    write_out_if_full(writer);
    pthread_mutex_unlock(&writer->lock);
}

/* The caller holds the lock. */
static void put_fact(struct feed_writer *writer, const char *fact, struct slice value,
                     struct store_batch *batch)
{
    if (value.data) {
        store_batch_put(batch, STORE_META, fact_key(writer, fact), value);
    } else {
        store_batch_delete(batch, STORE_META, fact_key(writer, fact));
    }
}

void feed_writer_stage_fact(struct feed_writer *writer, const char *fact, struct slice value,
                            struct store_batch *state)
{
    pthread_mutex_lock(&writer->lock);
    put_fact(writer, fact, value, state);
    pthread_mutex_unlock(&writer->lock);
}

void feed_writer_mark(struct feed_writer *writer, const struct feed_entry *entry, const char *fact,
                      struct slice value)
{
    pthread_mutex_lock(&writer->lock);
    if (entry) {
        feed_encode(entry, &writer->whole);
    }
    put_fact(writer, fact, value, writer->facts);
    writer->facts_changed = true;
    write_out_if_full(writer);
    pthread_mutex_unlock(&writer->lock);
}

bool feed_writer_recall(struct feed_writer *writer, const char *fact, struct buffer *value)
{
    enum store_result result = STORE_FAILED;

    pthread_mutex_lock(&writer->lock);
    write_out(writer, NULL);
    if (!writer->failed) {
        result = store_get(writer->store, NULL, STORE_META, fact_key(writer, fact), value,
                           &writer->failure);
    }
    writer->failed = result == STORE_FAILED;
    pthread_mutex_unlock(&writer->lock);
    return result == STORE_FOUND;
}

bool feed_writer_flush(struct feed_writer *writer, struct error *err)
{
    pthread_mutex_lock(&writer->lock);
    write_out(writer, NULL);
    return unlock_and_report(writer, err);
}

bool feed_writer_sync(struct feed_writer *writer, struct error *err)
{
    if (!feed_writer_flush(writer, err)) {
        return false;
    }
    if (log_sync(writer->log, err)) {
        return true;
    }
    pthread_mutex_lock(&writer->lock);
    writer->failed = true;
    writer->failure = *err;
    pthread_mutex_unlock(&writer->lock);
    return false;
}

static bool has_disk_room(const struct feed_writer *writer)
{
    struct error logged;

    return store_check_room(writer->store, &logged);
}

bool feed_writer_has_stream_room(struct feed_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t end = writer->has_parts ? writer->first_part_offset : journal_end(writer->journal);
    bool must_write_on = writer->must_write_on;
    pthread_mutex_unlock(&writer->lock);

    return (must_write_on || end < journal_start(writer->journal) + FEED_STREAM_RECORD_LIMIT) &&
           has_disk_room(writer);
}

bool feed_writer_has_load_room(struct feed_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t oldest_end = writer->load_ends[writer->oldest_load];
    pthread_mutex_unlock(&writer->lock);

    return oldest_end <= journal_start(writer->journal) && has_disk_room(writer);
}
