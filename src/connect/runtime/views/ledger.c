#include "connect/runtime/views/ledger.h"

#include <xxhash.h>

#include "log/log.h"

enum {
    HASH_BYTES = 8
};

static void append_hash(const char *name, struct buffer *key)
{
    buffer_append_big_endian(key, XXH3_64bits(name, strlen(name)), HASH_BYTES);
}

static struct slice start_key(const char *connector, const char *part, struct buffer *key)
{
    key->length = 0;
    buffer_append_big_endian(key, 0, 4);
    buffer_append_byte(key, 's');
    append_hash(connector, key);
    buffer_append_text(key, part);
    return buffer_slice(key);
}

static struct slice view_key(struct ledger *ledger, char part)
{
    ledger->key.length = ledger->view_prefix_length;
    buffer_append_byte(&ledger->key, (uint8_t)part);
    return buffer_slice(&ledger->key);
}

static bool read_round(struct store *store, struct slice key, uint64_t *round, struct error *err)
{
    struct buffer stored = {0};
    enum store_result result = store_get(store, NULL, STORE_TABLES, key, &stored, err);

    *round = decode_varint(&(struct decoder){.rest = buffer_slice(&stored)});
    buffer_free(&stored);
    return result != STORE_FAILED;
}

bool ledger_open(struct ledger *ledger, struct worker *worker, const char *connector,
                 const char *view, struct error *err)
{
    *ledger = (struct ledger){.store = worker_store(worker), .log = worker_log(worker)};
    ledger->batch = store_batch_create(ledger->store);
    if (!read_round(ledger->store, start_key(connector, "r", &ledger->key), &ledger->round, err)) {
        return false;
    }
    start_key(connector, "v", &ledger->key);
    append_hash(view, &ledger->key);
    ledger->view_prefix_length = ledger->key.length;

    enum store_result result =
        store_get(ledger->store, NULL, STORE_TABLES, view_key(ledger, 'h'), &ledger->value, err);
    struct decoder head = {.rest = buffer_slice(&ledger->value)};

    ledger->exists = result == STORE_FOUND;
    if (ledger->exists) {
        ledger->next_offset = decode_varint(&head);
        buffer_set(&ledger->key_columns, head.rest);
    }
    return result != STORE_FAILED;
}

void ledger_close(struct ledger *ledger)
{
    store_batch_destroy(ledger->batch);
    buffer_free(&ledger->key);
    buffer_free(&ledger->value);
    buffer_free(&ledger->key_columns);
}

struct slice ledger_key(struct ledger *ledger, struct slice id)
{
    view_key(ledger, 'k');
    buffer_append_slice(&ledger->key, id);
    return buffer_slice(&ledger->key);
}

struct ledger_entry ledger_decode(struct slice stored)
{
    struct decoder decoder = {.rest = stored};
    uint64_t digest = decode_big_endian(&decoder, sizeof digest);

    return (struct ledger_entry){digest, decoder.rest};
}

void ledger_put(struct ledger *ledger, struct slice id, struct ledger_entry entry)
{
    if (!entry.keys.length) {
        store_batch_delete(ledger->batch, STORE_TABLES, ledger_key(ledger, id));
        return;
    }
    ledger->value.length = 0;
    buffer_append_big_endian(&ledger->value, entry.digest, sizeof entry.digest);
    buffer_append_slice(&ledger->value, entry.keys);
    store_batch_put(ledger->batch, STORE_TABLES, ledger_key(ledger, id),
                    buffer_slice(&ledger->value));
}

bool ledger_commit(struct ledger *ledger, struct error *err)
{
    ledger->value.length = 0;
    buffer_append_varint(&ledger->value, ledger->next_offset);
    buffer_append_slice(&ledger->value, buffer_slice(&ledger->key_columns));
    store_batch_put(ledger->batch, STORE_TABLES, view_key(ledger, 'h'),
                    buffer_slice(&ledger->value));
    ledger->exists = true;
    return log_commit(ledger->log, NULL, 0, ledger->batch, err);
}

/* A connector's ledgers */

static bool commit_and_destroy(struct worker *worker, struct store_batch *batch, struct error *err)
{
    bool is_done =
        store_batch_is_empty(batch) || log_commit(worker_log(worker), NULL, 0, batch, err);

    store_batch_destroy(batch);
    return is_done;
}

/* Finds the first key that has the prefix, from `place` on, and cuts it to `length`. */
static enum store_result find_next(struct worker *worker, struct slice prefix, size_t length,
                                   struct buffer *place, struct error *err)
{
    struct store_iterator *iterator =
        store_iterator_create(worker_store(worker), NULL, STORE_TABLES, true);
    struct slice key;
    struct slice value;

    store_iterator_seek_prefix(iterator, prefix, place->length ? buffer_slice(place) : prefix);

    enum store_result result = store_iterator_next(iterator, &key, &value, err);

    if (result == STORE_FOUND) {
        buffer_set(place, (struct slice){key.data, length < key.length ? length : key.length});
    }
    store_iterator_destroy(iterator);
    return result;
}

static bool is_among(struct slice view_prefix, const char *connector, struct weir_list views)
{
    struct buffer key = {0};
    bool is_found = false;

    for (size_t i = 0; !is_found && i < views.count; i++) {
        start_key(connector, "v", &key);
        append_hash(views.items[i], &key);
        is_found = slice_equal(buffer_slice(&key), view_prefix);
    }
    buffer_free(&key);
    return is_found;
}

bool ledgers_keep_only(struct worker *worker, const char *connector, struct weir_list views,
                       struct error *err)
{
    struct store_batch *batch = store_batch_create(worker_store(worker));
    struct buffer key = {0};
    struct buffer place = {0};
    struct slice prefix = start_key(connector, "v", &key);
    enum store_result result;

    while ((result = find_next(worker, prefix, prefix.length + HASH_BYTES, &place, err)) ==
           STORE_FOUND) {
        if (!is_among(buffer_slice(&place), connector, views)) {
            store_batch_delete_prefix(batch, STORE_TABLES, buffer_slice(&place));
        }
        store_prefix_end(&place);
    }
    buffer_free(&key);
    buffer_free(&place);
    return commit_and_destroy(worker, batch, err) && result == STORE_MISSING;
}

/* A connector that never took a view has nothing stored, and gets nothing. */
static bool reset_or_drop(struct worker *worker, const char *connector, bool drops,
                          struct error *err)
{
    struct store_batch *batch = store_batch_create(worker_store(worker));
    struct buffer key = {0};
    struct buffer scratch = {0};
    uint64_t round = 0;
    enum store_result result = find_next(worker, start_key(connector, "", &key), 0, &scratch, err);

    if (result == STORE_FOUND && drops) {
        store_batch_delete_prefix(batch, STORE_TABLES, buffer_slice(&key));
    } else if (result == STORE_FOUND) {
        bool is_read =
            read_round(worker_store(worker), start_key(connector, "r", &key), &round, err);

        result = is_read ? STORE_FOUND : STORE_FAILED;
        buffer_append_varint(&scratch, round + 1);
        store_batch_put(batch, STORE_TABLES, buffer_slice(&key), buffer_slice(&scratch));
    }
    buffer_free(&key);
    buffer_free(&scratch);
    return commit_and_destroy(worker, batch, err) && result != STORE_FAILED;
}

bool ledgers_reset(struct worker *worker, const char *connector, struct error *err)
{
    return reset_or_drop(worker, connector, false, err);
}

bool ledgers_drop(struct worker *worker, const char *connector, struct error *err)
{
    return reset_or_drop(worker, connector, true, err);
}
