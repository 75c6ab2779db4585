#include "cache/notices/herald.h"

#include <stdlib.h>

#include "base/memory.h"

/* One that the store has a description of. */
struct described {
    struct map_item item; /* The id. */
    struct described *next;
    uint32_t id;
    struct shape *shape;
    uint64_t hash; /* 0 if an earlier run wrote it. */
    bool is_listed;
};

struct herald {
    struct epoch *epoch;
    enum notice_source source;
    struct map by_id;
    struct described *described;
    struct buffer written; /* The board, as it was last stored. */

    /* Of the board under way. */
    const struct feed **feeds;
    size_t feed_count;
    struct buffer notices;
    struct buffer scratch;
};

static struct described *find_or_add(struct herald *herald, uint32_t id)
{
    struct slice key = {(const char *)&id, sizeof id};
    struct described *found = map_find(&herald->by_id, key, map_hash(key));

    if (!found) {
        found = memory_alloc(1, sizeof *found);
        found->id = id;
        found->item.key = (struct slice){(const char *)&found->id, sizeof id};
        found->next = herald->described;
        herald->described = found;
        map_insert(&herald->by_id, &found->item, map_hash(key));
    }
    return found;
}

static void forget(struct herald *herald, struct described **link)
{
    struct described *described = *link;

    *link = described->next;
    map_remove(&herald->by_id, &described->item, map_hash(described->item.key));
    shape_release(described->shape);
    free(described);
}

struct herald *herald_open(struct epoch *epoch, enum notice_source source)
{
    if (!log_outlives_store(epoch->log)) {
        return NULL;
    }
    struct herald *herald = memory_alloc(1, sizeof *herald);

    herald->epoch = epoch;
    herald->source = source;
    epoch_get_record(epoch, notice_board_kind, source, &herald->written);
    epoch_list_records(epoch, notice_description_kind(source), &herald->scratch);
    for (struct decoder ids = {.rest = buffer_slice(&herald->scratch)}; ids.rest.length;) {
        find_or_add(herald, (uint32_t)decode_big_endian(&ids, sizeof(uint32_t)));
    }
    return herald;
}

void herald_close(struct herald *herald)
{
    if (!herald) {
        return;
    }
    while (herald->described) {
        forget(herald, &herald->described);
    }
    map_free(&herald->by_id);
    buffer_free(&herald->written);
    buffer_free(&herald->notices);
    buffer_free(&herald->scratch);
    free(herald->feeds);
    free(herald);
}

static void describe(struct herald *herald, struct described *described,
                     const struct notice *notice)
{
    struct buffer *record = &herald->scratch;

    record->length = 0;
    buffer_append_sized(record, slice_of(notice->name));
    buffer_append_varint(record, notice->feed_count);
    for (size_t i = 0; i < notice->feed_count; i++) {
        buffer_append_varint(record, notice->feeds[i]->id);
    }
    buffer_append_varint(record, notice->shape != NULL);
    if (notice->shape) {
        notice_encode_shape(notice->shape, notice->spec, record);
    }
    epoch_put_record(herald->epoch, notice_description_kind(herald->source), notice->id,
                     buffer_slice(record));
    shape_release(described->shape);
    described->shape = shape_retain(notice->shape);
    described->hash = map_hash(buffer_slice(record)) | 1;
}

static void note_feed(struct herald *herald, const struct feed *feed)
{
    for (size_t i = 0; i < herald->feed_count; i++) {
        if (herald->feeds[i] == feed) {
            return;
        }
    }
    herald->feeds = memory_resize(herald->feeds, herald->feed_count + 1, sizeof *herald->feeds);
    herald->feeds[herald->feed_count++] = feed;
}

void herald_add(struct herald *herald, const struct notice *notice)
{
    if (!herald) {
        return;
    }
    struct described *described = find_or_add(herald, notice->id);
    enum notice_state state = !notice->is_at_rest ? NOTICE_MIDWAY
                              : notice->error     ? NOTICE_FAILED
                                                  : NOTICE_LIVE;

    if (!described->hash || described->shape != notice->shape) {
        describe(herald, described, notice);
    }
    described->is_listed = true;
    for (size_t i = 0; i < notice->feed_count; i++) {
        note_feed(herald, notice->feeds[i]);
    }
    buffer_append_varint(&herald->notices, notice->id);
    buffer_append_varint(&herald->notices, described->hash);
    buffer_append_varint(&herald->notices, state);
    if (state == NOTICE_FAILED) {
        error_encode(notice->error, &herald->notices);
    } else if (state == NOTICE_LIVE) {
        buffer_append_signed(&herald->notices, notice->row_count);
    }
}

static void remove_unlisted(struct herald *herald)
{
    for (struct described **link = &herald->described; *link;) {
        if ((*link)->is_listed) {
            (*link)->is_listed = false;
            link = &(*link)->next;
        } else {
            epoch_delete_record(herald->epoch, notice_description_kind(herald->source),
                                (*link)->id);
            forget(herald, link);
        }
    }
}

void herald_finish(struct herald *herald)
{
    if (!herald) {
        return;
    }
    struct buffer *board = &herald->scratch;

    remove_unlisted(herald);
    board->length = 0;
    if (herald->notices.length) {
        buffer_append_varint(board, herald->feed_count);
    }
    for (size_t i = 0; i < herald->feed_count; i++) {
        const struct feed *feed = herald->feeds[i];

        buffer_append_varint(board, feed->id);
        buffer_append_varint(board, feed->barriers.is_hidden);
        buffer_append_sized(board, buffer_slice(&feed->mark.position));
        buffer_append_signed(board, feed->mark.as_of_ms);
    }
    buffer_append_slice(board, buffer_slice(&herald->notices));
    if (!slice_equal(buffer_slice(board), buffer_slice(&herald->written))) {
        buffer_set(&herald->written, buffer_slice(board));
        epoch_put_record(herald->epoch, notice_board_kind, herald->source, buffer_slice(board));
    }
    herald->feed_count = 0;
    herald->notices.length = 0;
}
