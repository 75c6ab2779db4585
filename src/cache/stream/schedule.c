#include "cache/stream/schedule.h"

#include <stdlib.h>

static bool heap_is_first(const struct schedule *schedule)
{
    return schedule->count &&
           (!schedule->first.length ||
            slice_compare(schedule->heap[0], buffer_slice(&schedule->first)) < 0);
}

static struct slice earliest(const struct schedule *schedule)
{
    return heap_is_first(schedule) ? schedule->heap[0] : buffer_slice(&schedule->first);
}

static void update_due(struct schedule *schedule)
{
    struct slice key = earliest(schedule);

    schedule->due_ms =
        key.length
            ? time_decode(&(struct decoder){.rest = slice_from(key, schedule->prefix.length)})
            : INT64_MAX;
}

static void read_first(struct schedule *schedule)
{
    struct state *state = &schedule->stage->epoch->state;
    struct slice key;
    struct slice value;
    bool is_found =
        state_found(state, store_iterator_next(schedule->iterator, &key, &value, &state->error));

    buffer_set(&schedule->first, is_found ? key : (struct slice){0});
}

/* Seeking from the first key, and not from the prefix, passes over the trail of deletions. */
static void seek(struct schedule *schedule, struct slice start)
{
    schedule->iterator =
        store_iterator_create(schedule->stage->epoch->state.store, NULL, STORE_STATE, true);
    store_iterator_seek_prefix(schedule->iterator, buffer_slice(&schedule->prefix), start);
    read_first(schedule);
}

static void rest(struct schedule *schedule)
{
    if (schedule->iterator) {
        store_iterator_destroy(schedule->iterator);
        schedule->iterator = NULL;
    }
}

void schedule_open(struct schedule *schedule, struct stage *stage, uint8_t part)
{
    schedule->stage = stage;
    buffer_set(&schedule->prefix, buffer_slice(stage_start_key(stage, part)));
    seek(schedule, buffer_slice(&schedule->prefix));
    rest(schedule);
    update_due(schedule);
}

void schedule_close(struct schedule *schedule)
{
    rest(schedule);
    buffer_free(&schedule->prefix);
    buffer_free(&schedule->first);
    arena_free(&schedule->arena);
    free(schedule->heap);
}

void schedule_add(struct schedule *schedule, int64_t time_ms, struct slice id)
{
    struct epoch *epoch = schedule->stage->epoch;
    size_t place = schedule->count++;

    buffer_set(&epoch->key, buffer_slice(&schedule->prefix));
    time_append(time_ms, &epoch->key);
    buffer_append_slice(&epoch->key, id);
    struct slice key = arena_copy(&schedule->arena, buffer_slice(&epoch->key));

    if (place == schedule->capacity) {
        schedule->capacity = 2 * place + 16;
        schedule->heap = memory_resize(schedule->heap, schedule->capacity, sizeof key);
    }
    for (; place > 0 && slice_compare(key, schedule->heap[(place - 1) / 2]) < 0;
         place = (place - 1) / 2) {
        schedule->heap[place] = schedule->heap[(place - 1) / 2];
    }
    schedule->heap[place] = key;
    schedule->due_ms = time_ms < schedule->due_ms ? time_ms : schedule->due_ms;
    epoch->held_bytes += key.length + sizeof key;
}

static void remove_heap_top(struct schedule *schedule)
{
    struct slice *heap = schedule->heap;
    struct slice last = heap[--schedule->count];
    size_t place = 0;

    for (size_t child = 1; child < schedule->count; child = 2 * place + 1) {
        child += child + 1 < schedule->count && slice_compare(heap[child + 1], heap[child]) < 0;
        if (slice_compare(last, heap[child]) <= 0) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = last;
}

bool schedule_take(struct schedule *schedule, int64_t until_ms, struct decoder *id)
{
    if (schedule->due_ms > until_ms || !earliest(schedule).length) {
        return false;
    }
    struct slice key = arena_copy(schedule->stage->arena, earliest(schedule));

    if (heap_is_first(schedule)) {
        remove_heap_top(schedule);
    } else {
        store_batch_delete(schedule->stage->epoch->batch, STORE_STATE, key);
        if (!schedule->iterator) {
            seek(schedule, key);
        }
        read_first(schedule);
    }
    update_due(schedule);
    *id = (struct decoder){.rest = slice_from(key, schedule->prefix.length + sizeof until_ms)};
    return true;
}

void schedule_flush(struct schedule *schedule)
{
    rest(schedule);
    if (heap_is_first(schedule)) {
        buffer_set(&schedule->first, schedule->heap[0]);
    }
    for (size_t i = 0; i < schedule->count; i++) {
        store_batch_put(schedule->stage->epoch->batch, STORE_STATE, schedule->heap[i],
                        slice_of(""));
    }
    free(schedule->heap);
    schedule->heap = NULL;
    schedule->count = 0;
    schedule->capacity = 0;
    arena_free(&schedule->arena);
}
