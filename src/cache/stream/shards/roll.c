#include "cache/stream/shards/roll.h"

#include <stdlib.h>
#include <strings.h>

struct roll *roll_create(uint32_t last_id)
{
    struct roll *roll = memory_alloc(1, sizeof *roll);

    roll->references = 1;
    roll->last_id = last_id;
    roll->view_names = json_array();
    return roll;
}

void roll_add(struct roll *roll, const struct roll_query *query)
{
    roll->queries = arena_extend(&roll->arena, roll->queries, roll->count, sizeof *query);
    roll->queries[roll->count++] = *query;
    roll->has_table |= query->table != NULL;
    roll->has_spread_query |= placement_is_spread(&query->placement);
}

bool roll_uses_bay(const struct roll *roll, uint32_t bay)
{
    for (size_t i = 0; i < roll->count; i++) {
        if (placement_has_bay(&roll->queries[i].placement, bay)) {
            return true;
        }
    }
    return false;
}

bool roll_query_feeds(const struct roll_query *writer, const struct roll_query *reader)
{
    json_t *topics = reader->placement.topics;

    for (size_t i = 0; writer != reader && writer->target_topic && i < json_array_size(topics);
         i++) {
        if (strcmp(json_string_value(json_array_get(topics, i)), writer->target_topic) == 0) {
            return true;
        }
    }
    return false;
}

struct sorting {
    const struct roll *roll;
    bool *is_visited;
    struct roll_query *next;
};

static void place(struct sorting *sorting, size_t index)
{
    const struct roll_query *queries = sorting->roll->queries;

    if (sorting->is_visited[index]) {
        return;
    }
    sorting->is_visited[index] = true;
    for (size_t i = 0; i < sorting->roll->count; i++) {
        if (roll_query_feeds(&queries[i], &queries[index])) {
            place(sorting, i);
        }
    }
    *sorting->next++ = queries[index];
}

void roll_seal(struct roll *roll)
{
    struct roll_query *ordered = arena_alloc(&roll->arena, roll->count, sizeof *ordered);
    struct sorting sorting = {roll, arena_alloc(&roll->arena, roll->count, sizeof(bool)), ordered};

    for (size_t i = 0; i < roll->count; i++) {
        place(&sorting, i);
    }
    roll->queries = ordered;
}

struct roll *roll_retain(struct roll *roll)
{
    if (roll) {
        roll->references++;
    }
    return roll;
}

void roll_release(struct roll *roll)
{
    if (!roll || --roll->references > 0) {
        return;
    }
    for (size_t i = 0; i < roll->count; i++) {
        json_decref(roll->queries[i].record);
        shape_release(roll->queries[i].shape);
    }
    json_decref(roll->view_names);
    arena_free(&roll->arena);
    free(roll);
}

const struct roll_query *roll_find(const struct roll *roll, uint32_t id)
{
    for (size_t i = 0; roll && i < roll->count; i++) {
        if (roll->queries[i].id == id) {
            return &roll->queries[i];
        }
    }
    return NULL;
}

const struct roll_query *roll_find_spread_table(const struct roll *roll, const char *name)
{
    const struct roll_query *found = NULL;
    size_t matches = 0;

    for (size_t i = 0; roll && roll->has_spread_query && i < roll->count; i++) {
        const struct roll_query *query = &roll->queries[i];

        if (query->table && strcmp(query->table, name) == 0) {
            return placement_is_spread(&query->placement) ? query : NULL;
        }
        if (query->table && strcasecmp(query->table, name) == 0) {
            found = query;
            matches++;
        }
    }
    for (size_t i = 0; found && i < json_array_size(roll->view_names); i++) {
        matches += strcasecmp(json_string_value(json_array_get(roll->view_names, i)), name) == 0;
    }
    return matches == 1 && placement_is_spread(&found->placement) ? found : NULL;
}

uint32_t roll_bay_of_key(const struct roll_query *table, const struct value *key)
{
    struct buffer scratch = {0};
    uint32_t shard =
        placement_shard_of(&table->placement, table->key_types, key, table->key_count, &scratch);

    buffer_free(&scratch);
    return table->placement.first_bay + shard;
}
