#include "cache/stream/shards/placement.h"

#include "data/key.h"
#include "log/outbox.h"

struct placement placement_read(json_t *json)
{
    struct placement placement = {.shard_count = 1, .partition_count = 1};

    if (json) {
        placement = (struct placement){
            .first_bay = (uint32_t)json_integer_value(json_object_get(json, "first_bay")),
            .shard_count = (uint32_t)json_integer_value(json_object_get(json, "shards")),
            .partition_count = (int32_t)json_integer_value(json_object_get(json, "partitions")),
            .is_table = json_is_true(json_object_get(json, "table")),
            .topics = json_object_get(json, "topics"),
            .start = json_object_get(json, "start")};
    }
    return placement;
}

json_t *placement_json(const struct placement *placement)
{
    return json_pack("{si si si sb sO sO}", "first_bay", placement->first_bay, "shards",
                     placement->shard_count, "partitions", placement->partition_count, "table",
                     placement->is_table, "topics", placement->topics, "start", placement->start);
}

static struct slice hashed_bytes(const struct type *const *types, const struct value *key,
                                 size_t count, struct buffer *scratch)
{
    bool is_primitive = count == 1 && !value_is_null(key);

    scratch->length = 0;
    if (is_primitive && (type_is_string(types[0]) || types[0]->id == TYPE_BYTEA)) {
        return value_slice(key);
    }
    if (is_primitive && (types[0]->id == TYPE_INTEGER || types[0]->id == TYPE_BIGINT)) {
        buffer_append_big_endian(scratch, (uint64_t)key->integer,
                                 types[0]->id == TYPE_BIGINT ? sizeof(int64_t) : sizeof(int32_t));
        return buffer_slice(scratch);
    }
    for (size_t i = 0; i < count; i++) {
        key_encode(types[i], &key[i], scratch);
    }
    return buffer_slice(scratch);
}

uint32_t placement_shard_of(const struct placement *placement, const struct type *const *types,
                            const struct value *key, size_t count, struct buffer *scratch)
{
    struct slice bytes = hashed_bytes(types, key, count, scratch);

    return (uint32_t)record_partition(bytes, placement->partition_count) % placement->shard_count;
}
