#include "connect/runtime/sink_positions.h"

#include <inttypes.h>
#include <stdlib.h>

#define ANNOUNCEMENT_PREFIX "weir "

struct sink_position {
    struct map_item item;
    struct sink_position *next;
    const char *topic;
    int32_t partition;
    int64_t done;  /* The sink has every record before this one. */
    int64_t taken; /* The same, once it has the batch under way. */
    bool is_uncommitted;
};

static struct sink_position *find_or_add(struct sink_positions *positions, const char *topic,
                                         int32_t partition, int64_t offset)
{
    buffer_set(&positions->name, slice_of(topic));
    buffer_append_big_endian(&positions->name, (uint32_t)partition, sizeof partition);
    struct slice name = buffer_slice(&positions->name);
    uint64_t hash = map_hash(name);
    struct sink_position *position = map_find(&positions->by_name, name, hash);

    if (!position) {
        position = arena_alloc(&positions->arena, 1, sizeof *position);
        *position = (struct sink_position){.item.key = arena_copy(&positions->arena, name),
                                           .next = positions->first,
                                           .topic = arena_string(&positions->arena, topic),
                                           .partition = partition,
                                           .done = offset,
                                           .taken = offset};
        positions->first = position;
        map_insert(&positions->by_name, &position->item, hash);
    }
    return position;
}

void sink_positions_take(struct sink_positions *positions, const struct topic_record *record)
{
    const struct sink_position *latest = positions->latest;
    int64_t offset = (int64_t)record->record.offset;

    if (!latest || latest->partition != record->partition ||
        strcmp(latest->topic, record->topic) != 0) {
        positions->latest = find_or_add(positions, record->topic, record->partition, offset);
    }
    positions->latest->taken = offset + 1;
}

void sink_positions_undo_batch(struct sink_positions *positions)
{
    for (struct sink_position *position = positions->first; position; position = position->next) {
        position->taken = position->done;
    }
}

void sink_positions_finish_batch(struct sink_positions *positions)
{
    for (struct sink_position *position = positions->first; position; position = position->next) {
        position->is_uncommitted |= position->done != position->taken;
        positions->has_uncommitted |= position->is_uncommitted;
        position->done = position->taken;
    }
}

void sink_positions_restore(struct sink_positions *positions, const struct group_offset *offset)
{
    find_or_add(positions, offset->topic, offset->partition, offset->offset)->is_uncommitted = true;
    positions->has_uncommitted = true;
}

struct group_offset *sink_positions_list(struct sink_positions *positions, const char *receipt,
                                         struct arena *arena, size_t *count)
{
    struct group_offset *offsets = NULL;

    *count = 0;
    for (struct sink_position *position = positions->first; position; position = position->next) {
        bool is_announced = receipt && position->taken != position->done;

        if (!is_announced && !position->is_uncommitted) {
            continue;
        }
        offsets = arena_extend(arena, offsets, *count, sizeof *offsets);
        offsets[(*count)++] = (struct group_offset){
            .topic = position->topic,
            .partition = position->partition,
            .offset = position->done,
            .metadata = is_announced ? arena_printf(arena, ANNOUNCEMENT_PREFIX "%" PRId64 " %s",
                                                    position->taken, receipt)
                                     : NULL};
    }
    return offsets;
}

void sink_positions_mark_committed(struct sink_positions *positions)
{
    for (struct sink_position *position = positions->first; position; position = position->next) {
        position->is_uncommitted = false;
    }
    positions->has_uncommitted = false;
}

void sink_positions_clear(struct sink_positions *positions)
{
    map_free(&positions->by_name);
    arena_free(&positions->arena);
    buffer_free(&positions->name);
    *positions = (struct sink_positions){0};
}

const char *sink_positions_read_announcement(const char *metadata, int64_t *end)
{
    char *rest;

    if (!metadata || !slice_starts_with(slice_of(metadata), slice_of(ANNOUNCEMENT_PREFIX))) {
        return NULL;
    }
    *end = strtoll(metadata + strlen(ANNOUNCEMENT_PREFIX), &rest, 10);
    return *rest == ' ' ? rest + 1 : NULL;
}
