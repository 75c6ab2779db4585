#include "log/kafka/shipper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/memory.h"
#include "log/identity.h"

enum {
    WHOLE_TAG = 's',
    PIECE_TAG = 'p',
    PIECE_BYTES = 512 * 1024, /* Well under a broker's usual limit. */
    HASH_BYTES = sizeof(XXH128_canonical_t)
};

/* Its keys end in a hash. Its values are the count of pieces, the family and the key. */
static const char index_prefix[] = LOG_LOCAL_PREFIX "large/";

struct large_entry {
    struct map_item item;
    XXH128_canonical_t hash;
    uint64_t pieces;
    uint64_t most_pieces; /* That Kafka may hold, whatever became of the transaction under way. */
    bool is_changed;
    struct buffer name; /* The family and key, while it is changed. */
    struct large_entry *next_changed;
};

/* One batch on its way. */
struct sending {
    struct shipper *shipper;
    entry_sender *send;
    void *context;
    struct error *err;
};

static struct slice index_key(struct buffer *key, struct slice hash)
{
    buffer_set(key, slice_of(index_prefix));
    buffer_append_slice(key, hash);
    return buffer_slice(key);
}

static struct large_entry *add_large(struct shipper *shipper, const void *hash)
{
    struct large_entry *large = memory_alloc(1, sizeof *large);

    memcpy(&large->hash, hash, HASH_BYTES);
    large->item.key = (struct slice){(const char *)&large->hash, HASH_BYTES};
    map_insert(&shipper->large, &large->item, map_hash(large->item.key));
    return large;
}

static void forget_large(struct shipper *shipper)
{
    for (size_t i = 0; i < shipper->large.capacity; i++) {
        struct large_entry *large = (struct large_entry *)shipper->large.slots[i].item;

        if (large) {
            buffer_free(&large->name);
            free(large);
        }
    }
    map_free(&shipper->large);
    shipper->changed = NULL;
}

bool shipper_load(struct shipper *shipper, struct error *err)
{
    struct store_iterator *iterator = store_iterator_create(shipper->store, NULL, STORE_META, true);
    struct slice prefix = slice_of(index_prefix);
    enum store_result result;
    struct slice key;
    struct slice value;

    forget_large(shipper);
    buffer_free(&shipper->assembly);
    shipper->next_piece = 0;
    store_iterator_seek_prefix(iterator, prefix, prefix);
    while ((result = store_iterator_next(iterator, &key, &value, err)) == STORE_FOUND) {
        struct large_entry *large = add_large(shipper, key.data + prefix.length);

        large->pieces = decode_varint(&(struct decoder){.rest = value});
        large->most_pieces = large->pieces;
    }
    store_iterator_destroy(iterator);
    return result != STORE_FAILED;
}

void shipper_free(struct shipper *shipper)
{
    forget_large(shipper);
    buffer_free(&shipper->key);
    buffer_free(&shipper->piece);
    buffer_free(&shipper->assembly);
}

/* `name` is the family and the key. NULL if it has no pieces and `will_have` is false. */
static struct large_entry *touch_large(struct shipper *shipper, struct slice name, bool will_have)
{
    XXH128_canonical_t hash;

    if (!will_have && shipper->large.count == 0) {
        return NULL;
    }
    XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(name.data, name.length, shipper->seed));
    struct slice key = {(const char *)&hash, HASH_BYTES};
    struct large_entry *large = map_find(&shipper->large, key, map_hash(key));

    if (!large && will_have) {
        large = add_large(shipper, &hash);
    }
    if (large && !large->is_changed) {
        large->is_changed = true;
        buffer_set(&large->name, name);
        large->next_changed = shipper->changed;
        shipper->changed = large;
    }
    return large;
}

static bool send_piece(struct sending *sending, const struct large_entry *large, uint64_t number,
                       struct slice value)
{
    struct buffer key = {0};

    buffer_append_byte(&key, PIECE_TAG);
    buffer_append_slice(&key, large->item.key);
    buffer_append_varint(&key, number);
    bool is_sent = sending->send(sending->context, buffer_slice(&key), value, sending->err);

    buffer_free(&key);
    return is_sent;
}

static bool remove_pieces(struct sending *sending, struct large_entry *large, uint64_t kept)
{
    large->pieces = kept;
    large->most_pieces = kept > large->most_pieces ? kept : large->most_pieces;
    for (uint64_t i = kept; i < large->most_pieces; i++) {
        if (!send_piece(sending, large, i, (struct slice){0})) {
            return false;
        }
    }
    return true;
}

/* Moves bytes from the front of `source` until the piece has `size`. */
static void fill_piece(struct buffer *piece, size_t size, struct slice *source)
{
    size_t length = size - piece->length < source->length ? size - piece->length : source->length;

    buffer_append(piece, source->data, length);
    *source = slice_from(*source, length);
}

static bool send_pieces(struct sending *sending, struct large_entry *large, struct slice value)
{
    struct buffer *piece = &sending->shipper->piece;
    struct buffer head = {0};

    buffer_append_sized(&head, buffer_slice(&large->name));
    struct slice rest_of_head = buffer_slice(&head);
    uint64_t count = (head.length + value.length + PIECE_BYTES - 1) / PIECE_BYTES;
    bool is_sent = remove_pieces(sending, large, count);

    for (uint64_t i = 0; is_sent && i < count; i++) {
        piece->length = 0;
        buffer_append_varint(piece, count);
        size_t size = piece->length + PIECE_BYTES;

        fill_piece(piece, size, &rest_of_head);
        fill_piece(piece, size, &value);
        is_sent = send_piece(sending, large, i, buffer_slice(piece));
    }
    buffer_free(&head);
    return is_sent;
}

/* The form that the entry no longer has is removed first, so that replay ends with the other. */
static bool send_entry(struct sending *sending, enum store_family family, struct slice key,
                       struct slice value)
{
    struct buffer *whole_key = &sending->shipper->key;
    bool is_large = value.data && key.length + value.length > PIECE_BYTES;

    buffer_reset(whole_key);
    buffer_append_byte(whole_key, WHOLE_TAG);
    buffer_append_byte(whole_key, (uint8_t)family);
    buffer_append_slice(whole_key, key);
    struct large_entry *large =
        touch_large(sending->shipper, slice_from(buffer_slice(whole_key), 1), is_large);

    if (large && !is_large && !remove_pieces(sending, large, 0)) {
        return false;
    }
    if (key.length <= PIECE_BYTES &&
        !sending->send(sending->context, buffer_slice(whole_key),
                       is_large ? (struct slice){0} : value, sending->err)) {
        return false;
    }
    return !is_large || send_pieces(sending, large, value);
}

/* The keys are in the store, or among the batch's changes before `end`. */
static bool send_prefix_deletion(struct sending *sending, const struct store_batch *batch,
                                 size_t end, const struct store_change *deletion)
{
    struct store_iterator *iterator =
        store_iterator_create(sending->shipper->store, NULL, deletion->family, true);
    struct store_change earlier;
    enum store_result result;

    store_iterator_seek_prefix(iterator, deletion->key, deletion->key);
    do {
        result = store_iterator_next(iterator, &earlier.key, &earlier.value, sending->err);
    } while (result == STORE_FOUND &&
             send_entry(sending, deletion->family, earlier.key, (struct slice){0}));
    store_iterator_destroy(iterator);
    bool is_sent = result == STORE_MISSING;

    for (size_t place = 0; is_sent && place < end && store_batch_next(batch, &place, &earlier);) {
        if (earlier.kind == STORE_PUT && earlier.family == deletion->family &&
            slice_starts_with(earlier.key, deletion->key)) {
            is_sent = send_entry(sending, earlier.family, earlier.key, (struct slice){0});
        }
    }
    return is_sent;
}

bool shipper_send(struct shipper *shipper, const struct store_batch *batch, entry_sender *send,
                  void *context, struct error *err)
{
    struct sending sending = {shipper, send, context, err};
    struct store_change change;
    bool is_sent = true;

    for (size_t place = 0; is_sent && store_batch_next(batch, &place, &change);) {
        is_sent = change.kind == STORE_DELETE_PREFIX
                      ? send_prefix_deletion(&sending, batch, place, &change)
                      : send_entry(&sending, change.family, change.key, change.value);
    }
    return is_sent;
}

static void put_index(struct store_batch *batch, struct slice key, uint64_t pieces,
                      struct slice name)
{
    struct buffer value = {0};

    buffer_append_varint(&value, pieces);
    buffer_append_slice(&value, name);
    store_batch_put(batch, STORE_META, key, buffer_slice(&value));
    buffer_free(&value);
}

void shipper_settle(struct shipper *shipper, struct store_batch *batch)
{
    while (shipper->changed) {
        struct large_entry *large = shipper->changed;
        struct slice key = index_key(&shipper->key, large->item.key);

        shipper->changed = large->next_changed;
        large->is_changed = false;
        large->most_pieces = large->pieces;
        if (large->pieces) {
            put_index(batch, key, large->pieces, buffer_slice(&large->name));
            buffer_free(&large->name);
        } else {
            store_batch_delete(batch, STORE_META, key);
            map_remove(&shipper->large, &large->item, map_hash(large->item.key));
            buffer_free(&large->name);
            free(large);
        }
    }
}

static bool apply(struct store_batch *batch, struct slice name, struct slice value,
                  struct error *err)
{
    if (name.length == 0 || (uint8_t)name.data[0] >= STORE_FAMILY_COUNT) {
        error_set(err, ERROR_STORAGE, "it holds a record that no Weir wrote");
        return false;
    }
    if (value.data) {
        store_batch_put(batch, (uint8_t)name.data[0], slice_from(name, 1), value);
    } else {
        store_batch_delete(batch, (uint8_t)name.data[0], slice_from(name, 1));
    }
    return true;
}

static bool replay_removal(struct shipper *shipper, struct slice hash, struct store_batch *batch,
                           struct error *err)
{
    struct slice key = index_key(&shipper->key, hash);
    struct buffer *value = &shipper->piece;
    enum store_result result = store_get(shipper->store, NULL, STORE_META, key, value, err);
    struct decoder decoder = {.rest = buffer_slice(value)};

    if (result != STORE_FOUND) {
        return result == STORE_MISSING;
    }
    decode_varint(&decoder);
    store_batch_delete(batch, STORE_META, key);
    return apply(batch, decoder.rest, (struct slice){0}, err) &&
           store_write(shipper->store, batch, err);
}

/* Compaction may have taken some pieces of an old value. A later one then follows. */
static bool replay_piece(struct shipper *shipper, const struct record *record,
                         struct store_batch *batch, struct error *err)
{
    struct decoder key = {.rest = slice_from(record->key, 1)};
    struct decoder piece = {.rest = record->value};
    struct slice hash = decode_bytes(&key, HASH_BYTES);
    uint64_t number = decode_varint(&key);
    uint64_t count = decode_varint(&piece);
    bool follows = number == shipper->next_piece && record->offset == shipper->next_piece_offset;

    shipper->next_piece = 0;
    if (!record->value.data) {
        return number > 0 || replay_removal(shipper, hash, batch, err);
    }
    if (number > 0 && !follows) {
        return true;
    }
    shipper->assembly.length = number ? shipper->assembly.length : 0;
    buffer_append_slice(&shipper->assembly, piece.rest);
    if (number + 1 < count) {
        shipper->next_piece = number + 1;
        shipper->next_piece_offset = record->offset + 1;
        return true;
    }
    struct decoder whole = {.rest = buffer_slice(&shipper->assembly)};
    struct slice name = decode_sized(&whole);

    /* The write keeps the index in the store current, for replay_removal. */
    put_index(batch, index_key(&shipper->key, hash), count, name);
    return apply(batch, name, whole.rest, err) && store_write(shipper->store, batch, err);
}

bool shipper_replay(struct shipper *shipper, const struct record *record, struct store_batch *batch,
                    struct error *err)
{
    int tag = record->key.length ? record->key.data[0] : 0;

    if (tag == PIECE_TAG) {
        return replay_piece(shipper, record, batch, err);
    }
    shipper->next_piece = 0;
    return tag != WHOLE_TAG || apply(batch, slice_from(record->key, 1), record->value, err);
}

bool shipper_is_midway(const struct shipper *shipper)
{
    return shipper->next_piece > 0;
}
