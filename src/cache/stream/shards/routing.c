#include "cache/stream/shards/routing.h"

/* A view is at home, and the rows that refer to one foreign key have many keys of their own. */
static bool must_stay_home(const struct stream_node *node)
{
    bool must_stay = (node->kind == STREAM_SOURCE && node->source->view) ||
                     (node->kind == STREAM_JOIN && node->join.foreign_key);

    for (size_t i = 0; i < node->input_count; i++) {
        must_stay = must_stay || must_stay_home(node->inputs[i]);
    }
    return must_stay;
}

static int32_t most_partitions(const struct query *query)
{
    int32_t most = 1;

    for (size_t i = 0; i < query->topic_count; i++) {
        most = query->topics[i].partition_count > most ? query->topics[i].partition_count : most;
    }
    return most;
}

static json_t *describe(const struct query *query, struct placement placement)
{
    struct progress start = {0};

    progress_of_topics(&start, query->topics, query->topic_count);
    placement.start = progress_json(&start);
    placement.topics = json_array();
    for (size_t i = 0; i < query->topic_count; i++) {
        json_array_append_new(placement.topics, json_string(query->topics[i].name));
    }
    json_t *json = placement_json(&placement);

    json_decref(placement.topics);
    json_decref(placement.start);
    progress_free(&start);
    return json;
}

json_t *routing_place(const struct query *query, struct placement_wish wish, struct error *err)
{
    uint32_t partitions = (uint32_t)most_partitions(query);
    struct placement placement = {.shard_count = 1,
                                  .partition_count = (int32_t)partitions,
                                  .is_table = query->plan->is_queryable};

    if (wish.is_in_memory && query->source_count > query->topic_source_count) {
        error_set(err, ERROR_UNSUPPORTED,
                  "a query that reads a view cannot have its state in memory");
        error_cause(err, "It shares the view's store.");
        return NULL;
    }
    if (!must_stay_home(query->plan->root)) {
        placement.shard_count = partitions < wish.slot_count ? partitions : wish.slot_count;
    }
    placement.first_bay = wish.is_in_memory ? 1 + wish.slot_count : placement.shard_count > 1;
    return describe(query, placement);
}

bool routing_gathers_keys(const struct stream_node *node)
{
    return node->kind == STREAM_AGGREGATE || node->kind == STREAM_JOIN;
}

bool routing_heeds_order(const struct stream_node *node)
{
    if (node->kind == STREAM_JOIN) {
        return !node->inputs[0]->is_table;
    }
    if (node->kind != STREAM_AGGREGATE) {
        return false;
    }
    bool heeds_order = node->aggregate.window.kind != WINDOW_NONE;

    for (size_t i = 0; i < node->aggregate.call_count; i++) {
        heeds_order |= node->aggregate.calls[i].function->heeds_order;
    }
    return heeds_order;
}

/* The node that gave the root's events their key. */
static const struct stream_node *find_keying(const struct stream_node *node)
{
    while (node->kind != STREAM_SOURCE && node->kind != STREAM_REKEY &&
           !routing_gathers_keys(node)) {
        node = node->inputs[0];
    }
    return node;
}

bool routing_places_source(const struct stream_plan *plan, const struct stream_node *node,
                           bool gives_old_rows)
{
    return node->kind == STREAM_SOURCE && node->is_table &&
           (gives_old_rows || find_keying(plan->root) == node);
}

bool routing_places_target(const struct stream_plan *plan)
{
    return plan->is_queryable && find_keying(plan->root)->kind == STREAM_REKEY;
}

struct splitting {
    struct arena *arena;
    const struct expr **projection;
    size_t count;
};

/* Returns what reads each from the projection. */
static const struct expr *const *project(struct splitting *splitting,
                                         const struct expr *const *exprs, size_t count,
                                         bool keeps_constants)
{
    const struct expr **columns = arena_alloc(splitting->arena, count + 1, sizeof *columns);

    for (size_t i = 0; i < count; i++) {
        columns[i] = exprs[i];
        if (exprs[i]->kind != EXPR_CONSTANT || !keeps_constants) {
            splitting->projection = arena_extend(splitting->arena, splitting->projection,
                                                 splitting->count, sizeof *exprs);
            columns[i] = expr_column(splitting->arena, splitting->count, exprs[i]->type);
            splitting->projection[splitting->count++] = exprs[i];
        }
    }
    return columns;
}

const struct stream_node *routing_split_aggregate(const struct stream_node *node,
                                                  struct arena *arena)
{
    const struct stream_aggregate *whole = &node->aggregate;
    struct stream_node *pair = arena_alloc(arena, 2, sizeof *pair);
    struct aggregator_call *calls = arena_alloc(arena, whole->call_count + 1, sizeof *calls);
    struct splitting splitting = {.arena = arena};

    pair[0] = *node;
    pair[0].inputs[0] = &pair[1];
    pair[0].aggregate.keys = project(&splitting, whole->keys, node->key_count, false);
    pair[0].aggregate.calls = calls;
    for (size_t i = 0; i < whole->call_count; i++) {
        calls[i] = whole->calls[i];
        calls[i].arguments = project(&splitting, calls[i].arguments, calls[i].argument_count, true);
    }
    pair[1] = (struct stream_node){.kind = STREAM_PROJECT,
                                   .inputs = {node->inputs[0]},
                                   .input_count = 1,
                                   .is_table = node->inputs[0]->is_table,
                                   .window = node->inputs[0]->window,
                                   .column_count = splitting.count,
                                   .projection = splitting.projection};
    return pair;
}
