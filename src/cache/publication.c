#include "cache/publication.h"

#include <assert.h>
#include <stdlib.h>

struct publication *publication_create(struct feed *const *feeds, size_t feed_count)
{
    size_t size = sizeof(struct publication) + feed_count * sizeof(struct published_mark);
    size_t text_start = size;

    for (size_t i = 0; i < feed_count; i++) {
        size += feeds[i]->mark.position.length;
    }
    struct publication *publication = memory_alloc(1, size);
    char *text = (char *)publication + text_start;

    publication->references = 1;
    publication->mark_count = feed_count;
    for (size_t i = 0; i < feed_count; i++) {
        const struct feed_mark *mark = &feeds[i]->mark;

        publication->marks[i] = (struct published_mark){
            feeds[i]->id, {text, mark->position.length}, mark->as_of_ms, mark->ticket};
        if (mark->position.length) {
            text = mempcpy(text, mark->position.data, mark->position.length);
        }
    }
    return publication;
}

void publication_seal(struct publication *publication, const struct epoch *epoch)
{
    publication->snapshot = store_snapshot_create(epoch->state.store);
    publication->row_cache = row_cache_retain(epoch->row_cache);
    publication->epoch = epoch->number - 1;
}

struct publication *publication_retain(struct publication *publication)
{
    if (publication) {
        publication->references++;
    }
    return publication;
}

void publication_release(struct publication *publication)
{
    if (publication && --publication->references == 0) {
        if (publication->snapshot) {
            store_snapshot_destroy(publication->snapshot);
        }
        row_cache_release(publication->row_cache);
        free(publication);
    }
}

const struct published_mark *publication_mark(const struct publication *publication, uint32_t feed)
{
    size_t i = 0;

    while (publication->marks[i].feed != feed) {
        i++;
        assert(i < publication->mark_count);
    }
    return &publication->marks[i];
}
