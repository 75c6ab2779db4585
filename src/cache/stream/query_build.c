/* Turns a plan into stages, and lists the topics that they read. */
#include <stdlib.h>

#include "cache/stream/shards/exchange.h"
#include "cache/stream/shards/routing.h"

static const struct stage_class *join_class(const struct stream_node *node)
{
    if (node->join.foreign_key) {
        return &foreign_join_stage;
    }
    if (!node->inputs[1]->is_table) {
        return &stream_join_stage;
    }
    return node->inputs[0]->is_table ? &table_join_stage : &lookup_join_stage;
}

static const struct stage_class *class_of(const struct stream_node *node, bool is_looked_up)
{
    switch (node->kind) {
    case STREAM_SOURCE:
        if (node->source->view) {
            return is_looked_up ? &view_lookup_stage : &view_source_stage;
        }
        return node->is_table ? &table_source_stage : &stream_source_stage;
    case STREAM_FILTER:
        return &filter_stage;
    case STREAM_PROJECT:
        return &project_stage;
    case STREAM_FLAT_MAP:
        return &flat_map_stage;
    case STREAM_REKEY:
        return &rekey_stage;
    case STREAM_AGGREGATE:
        return node->aggregate.window.kind == WINDOW_SESSION ? &session_stage : &aggregate_stage;
    case STREAM_JOIN:
        break;
    }
    return join_class(node);
}

static struct stage *new_stage(struct query *query, const struct stage_class *class,
                               const struct stream_node *node)
{
    struct stage *stage = arena_alloc(&query->arena, 1, class->size);

    stage->class = class;
    stage->node = node;
    stage->query = query;
    stage->epoch = query->epoch;
    stage->arena = &query->epoch->scratch;
    return stage;
}

static void list_stage(struct query *query, struct stage *stage)
{
    query->stages = arena_extend(&query->arena, query->stages, query->stage_count, sizeof stage);
    query->stages[query->stage_count++] = stage;
}

static struct stage *attach(struct stage *next, int side, const struct stage_class *class,
                            const struct stream_node *node)
{
    struct stage *stage = new_stage(next->query, class, node);

    stage->next = next;
    stage->side = side;
    stage->gives_old_rows = node->is_table && stage_needs_old_rows(next);
    next->inputs[side] = stage;
    return stage;
}

/* What the stages further on need of an input. */
struct needs {
    bool is_looked_up;
    bool heeds_order;
};

static void add_node(struct stage *next, int side, const struct stream_node *node,
                     struct needs needs);

static bool is_sharded(const struct stage *stage)
{
    return stage->query->placement.shard_count > 1;
}

static struct stage *attach_exchange(struct stage *next, int side, const struct stream_node *node,
                                     struct needs needs)
{
    struct stage *stage = attach(next, side, &exchange_stage, node);
    const struct stream_node *keyed =
        next->node->kind == STREAM_AGGREGATE && next->next ? next->node : node;

    exchange_init(stage, &(struct exchange_spec){.key_types = keyed->key_types,
                                                 .key_count = keyed->key_count,
                                                 .has_key_in_row = keyed != node,
                                                 .keeps_order = needs.heeds_order});
    return stage;
}

static void add_input(struct stage *next, int side, const struct stream_node *node,
                      struct needs needs, bool must_be_placed)
{
    if (!must_be_placed || !is_sharded(next)) {
        add_node(next, side, node, needs);
        return;
    }
    struct stage *exchange = attach_exchange(next, side, node, needs);

    add_node(exchange, 0, node, needs);
    list_stage(next->query, exchange);
}

/* A key's records are placed before they meet its kept row, so they need not be in one partition.
 */
static void add_placed_source(struct stage *table, struct needs needs)
{
    struct stage *exchange = attach_exchange(table, 0, table->node, needs);

    list_stage(table->query, attach(exchange, 0, &stream_source_stage, table->node));
    list_stage(table->query, exchange);
}

static void add_node(struct stage *next, int side, const struct stream_node *node,
                     struct needs needs)
{
    struct query *query = next->query;

    if (node->kind == STREAM_AGGREGATE && is_sharded(next)) {
        node = routing_split_aggregate(node, &query->arena);
    }
    struct stage *stage = attach(next, side, class_of(node, needs.is_looked_up), node);

    needs.heeds_order |= routing_heeds_order(node);
    for (size_t i = 0; i < node->input_count; i++) {
        struct needs of_input = needs;

        of_input.is_looked_up = (stage->class == &lookup_join_stage && i == 1) ||
                                (needs.is_looked_up && node->input_count == 1);
        add_input(stage, (int)i, node->inputs[i], of_input, routing_gathers_keys(node));
    }
    if (is_sharded(stage) && routing_places_source(query->plan, node, stage->gives_old_rows)) {
        add_placed_source(stage, needs);
    }
    query->source_count += node->kind == STREAM_SOURCE;
    list_stage(query, stage);
}

static size_t list_topic(struct query *query, const char *name)
{
    size_t index = 0;

    while (index < query->topic_count && strcmp(query->topics[index].name, name) != 0) {
        index++;
    }
    query->topics[index].name = name;
    query->topic_count += index == query->topic_count;
    return index;
}

static void list_sources(struct query *query, bool are_tables)
{
    for (size_t i = 0; i < query->stage_count; i++) {
        struct stage *stage = query->stages[i];
        bool reads_topic = !stage->inputs[0] && !stage->node->source->view;

        if (reads_topic && stage->node->is_table == are_tables) {
            struct query_source *source = &query->sources[query->topic_source_count++];

            source->stage = stage;
            source->topic = list_topic(query, stage->node->source->topic);
            codec_open(&source->codec, stage->node->source, query->site->registry);
        }
    }
}

/* The last stage's number is 0, where readers look for a table's rows. */
struct query *query_create(struct site *site, const struct stream_plan *plan, const char *name,
                           const struct placement *placement)
{
    struct query *query = memory_alloc(1, sizeof *query);
    uint16_t number = 0;

    query->site = site;
    query->plan = plan;
    query->name = arena_string(&query->arena, name);
    query->placement = *placement;
    query->placement.topics = NULL;
    query->placement.start = NULL;
    query->shard = site->bay - placement->first_bay;
    query->epoch = plan->target ? &site->durable : &site->local;
    struct stage *last = new_stage(query, plan->target ? &target_stage : &push_stage, plan->root);

    add_input(last, 0, plan->root, (struct needs){0}, routing_places_target(plan));
    for (size_t i = 0; i < query->stage_count; i++) {
        query->stages[i]->number = query->stages[i]->class->is_stateful ? ++number : 0;
    }
    list_stage(query, last);
    query->sources = arena_alloc(&query->arena, query->source_count, sizeof *query->sources);
    query->topics = arena_alloc(&query->arena, query->source_count, sizeof *query->topics);
    list_sources(query, true);
    list_sources(query, false);
    return query;
}

bool query_is_stateful(const struct query *query)
{
    for (size_t i = 0; i < query->stage_count; i++) {
        if (query->stages[i]->class->is_stateful) {
            return true;
        }
    }
    return false;
}

void query_seat(struct query *query, struct epoch *desk)
{
    query->epoch = desk;
    for (size_t i = 0; i < query->stage_count; i++) {
        query->stages[i]->epoch = desk;
        query->stages[i]->arena = &desk->scratch;
    }
}

void query_open(struct query *query)
{
    for (size_t i = 0; i < query->stage_count; i++) {
        if (query->stages[i]->class->open) {
            query->stages[i]->class->open(query->stages[i]);
        }
    }
    query->is_open = true;
    query->has_backlog = true;
}

void query_destroy(struct query *query)
{
    for (size_t i = 0; i < query->stage_count; i++) {
        struct stage *stage = query->stages[i];

        if (query->is_open && stage->class->close) {
            stage->class->close(stage);
        }
        buffer_free(&stage->key);
        buffer_free(&stage->value);
    }
    for (size_t i = 0; i < query->topic_source_count; i++) {
        codec_close(&query->sources[i].codec);
    }
    query_meter_close(&query->meter);
    progress_free(&query->known_ends);
    shape_release(query->shape);
    buffer_free(&query->feed.mark.position);
    buffer_free(&query->writes.keys.ids);
    arena_free(&query->plan_arena);
    arena_free(&query->arena);
    free(query);
}
