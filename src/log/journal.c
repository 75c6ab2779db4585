/*
 * Journals are in the store's log family:
 *
 *     'j' name NUL 's'           the first offset kept
 *     'j' name NUL 'e'           the next offset
 *     'j' name NUL 'r' offset    an entry
 */
#include <inttypes.h>
#include <stdlib.h>

#include "log/backend.h"

enum {
    JOURNAL_TAG = 'j',
    START_TAG = 's',
    END_TAG = 'e',
    ENTRY_TAG = 'r'
};

struct journal {
    struct log *log;
    struct journal *next;
    char *name;
    _Atomic uint64_t start;
    _Atomic uint64_t end;
    uint64_t assigned; /* The end once the commit in progress succeeds. */
    void (*appended)(void *context);
    void *watch_context;
};

static struct slice journal_prefix(struct buffer *key, const struct journal *journal)
{
    key->length = 0;
    buffer_append_byte(key, JOURNAL_TAG);
    buffer_append(key, journal->name, strlen(journal->name) + 1);
    return buffer_slice(key);
}

static struct slice tagged_key(struct buffer *key, const struct journal *journal, uint8_t tag)
{
    journal_prefix(key, journal);
    buffer_append_byte(key, tag);
    return buffer_slice(key);
}

static struct slice entry_key(struct buffer *key, const struct journal *journal, uint64_t offset)
{
    tagged_key(key, journal, ENTRY_TAG);
    buffer_append_big_endian(key, offset, 8);
    return buffer_slice(key);
}

static void put_number(struct store_batch *batch, struct slice key, uint64_t number)
{
    struct buffer value = {0};

    buffer_append_varint(&value, number);
    store_batch_put(batch, STORE_LOG, key, buffer_slice(&value));
    buffer_free(&value);
}

/* A missing number is 0. */
static bool get_number(struct journal *journal, uint8_t tag, _Atomic uint64_t *out,
                       struct error *err)
{
    struct buffer key = {0};
    struct buffer value = {0};
    enum store_result result = store_get(journal->log->store, NULL, STORE_LOG,
                                         tagged_key(&key, journal, tag), &value, err);

    *out = decode_varint(&(struct decoder){.rest = buffer_slice(&value)});
    buffer_free(&key);
    buffer_free(&value);
    return result != STORE_FAILED;
}

static void free_journal(struct journal *journal)
{
    free(journal->name);
    free(journal);
}

static struct journal *find_or_load(struct log *log, const char *name, struct error *err)
{
    for (struct journal *journal = log->journals; journal; journal = journal->next) {
        if (strcmp(journal->name, name) == 0) {
            return journal;
        }
    }
    struct journal *journal = memory_alloc(1, sizeof *journal);

    journal->log = log;
    journal->name = memory_string(name);
    if (!get_number(journal, START_TAG, &journal->start, err) ||
        !get_number(journal, END_TAG, &journal->end, err)) {
        free_journal(journal);
        return NULL;
    }
    journal->assigned = journal->end;
    journal->next = log->journals;
    log->journals = journal;
    return journal;
}

struct journal *journal_open(struct log *log, const char *name, struct error *err)
{
    pthread_mutex_lock(&log->journals_lock);
    struct journal *journal = find_or_load(log, name, err);

    pthread_mutex_unlock(&log->journals_lock);
    return journal;
}

bool journal_drop(struct journal *journal, struct error *err)
{
    struct log *log = journal->log;
    struct store_batch *batch = store_batch_create(log->store);
    struct journal **link = &log->journals;
    struct buffer key = {0};

    store_batch_delete_prefix(batch, STORE_LOG, journal_prefix(&key, journal));
    bool dropped = log_commit(log, NULL, 0, batch, err);

    store_batch_destroy(batch);
    buffer_free(&key);
    pthread_mutex_lock(&log->journals_lock);
    while (*link != journal) {
        link = &(*link)->next;
    }
    *link = journal->next;
    pthread_mutex_unlock(&log->journals_lock);
    free_journal(journal);
    return dropped;
}

void journals_close(struct log *log)
{
    while (log->journals) {
        struct journal *journal = log->journals;

        log->journals = journal->next;
        free_journal(journal);
    }
}

void journals_stage(const struct log_append *appends, size_t count, struct store_batch *state)
{
    struct buffer key = {0};

    for (size_t i = 0; i < count; i++) {
        struct journal *journal = appends[i].journal;

        store_batch_put(state, STORE_LOG, entry_key(&key, journal, journal->assigned++),
                        appends[i].entry);
        put_number(state, tagged_key(&key, journal, END_TAG), journal->assigned);
    }
    buffer_free(&key);
}

static void announce(struct journal *journal)
{
    pthread_mutex_lock(&journal->log->journals_lock);
    if (journal->appended) {
        journal->appended(journal->watch_context);
    }
    pthread_mutex_unlock(&journal->log->journals_lock);
}

void journals_settle(const struct log_append *appends, size_t count, bool is_written)
{
    for (size_t i = 0; i < count; i++) {
        struct journal *journal = appends[i].journal;

        if (!is_written) {
            journal->assigned = journal->end;
        } else if (journal->end != journal->assigned) {
            journal->end = journal->assigned;
            announce(journal);
        }
    }
}

uint64_t journal_end(struct journal *journal)
{
    return journal->end;
}

uint64_t journal_start(struct journal *journal)
{
    return journal->start;
}

enum store_result journal_read(struct journal *journal, uint64_t offset, struct buffer *entry,
                               struct error *err)
{
    if (offset < journal->start || offset >= journal->end) {
        return STORE_MISSING;
    }
    struct buffer key = {0};
    enum store_result result = store_get(journal->log->store, NULL, STORE_LOG,
                                         entry_key(&key, journal, offset), entry, err);

    buffer_free(&key);
    if (result == STORE_MISSING) {
        error_set(err, ERROR_STORAGE, "entry %" PRIu64 " of journal \"%s\" is missing", offset,
                  journal->name);
        return STORE_FAILED;
    }
    return result;
}

void journal_trim(struct journal *journal, uint64_t offset, struct store_batch *state)
{
    struct buffer key = {0};

    if (offset <= journal->start) {
        return;
    }
    for (uint64_t next = journal->start; next < offset; next++) {
        store_batch_delete(state, STORE_LOG, entry_key(&key, journal, next));
    }
    put_number(state, tagged_key(&key, journal, START_TAG), offset);
    journal->start = offset;
    buffer_free(&key);
}

void journal_watch(struct journal *journal, void (*appended)(void *context), void *context)
{
    pthread_mutex_lock(&journal->log->journals_lock);
    journal->appended = appended;
    journal->watch_context = context;
    pthread_mutex_unlock(&journal->log->journals_lock);
}
