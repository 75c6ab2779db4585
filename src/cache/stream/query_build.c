/* Turns a plan into stages, and lists the topics that they read. */
#include <stdlib.h>

#include "cache/stream/stage.h"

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
    stage->arena = &query->site->scratch;
    return stage;
}

static void list_stage(struct query *query, struct stage *stage)
{
    query->stages = arena_extend(&query->arena, query->stages, query->stage_count, sizeof stage);
    query->stages[query->stage_count++] = stage;
}

static void add_input(struct stage *next, int side, const struct stream_node *node,
                      bool is_looked_up)
{
    struct stage *stage = new_stage(next->query, class_of(node, is_looked_up), node);

    stage->next = next;
    stage->side = side;
    stage->gives_old_rows = node->is_table && stage_needs_old_rows(next);
    next->inputs[side] = stage;
    for (size_t i = 0; i < node->input_count; i++) {
        bool is_table_side = stage->class == &lookup_join_stage && i == 1;

        add_input(stage, (int)i, node->inputs[i],
                  is_table_side || (is_looked_up && node->input_count == 1));
    }
    next->query->source_count += node->kind == STREAM_SOURCE;
    list_stage(next->query, stage);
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

        if (stage->class == (are_tables ? &table_source_stage : &stream_source_stage)) {
            struct query_source *source = &query->sources[query->topic_source_count++];

            source->stage = stage;
            source->topic = list_topic(query, stage->node->source->topic);
            codec_open(&source->codec, stage->node->source, query->site->registry);
        }
    }
}

/* The last stage's number is 0, where readers look for a table's rows. */
struct query *query_create(struct site *site, const struct stream_plan *plan, const char *name)
{
    struct query *query = memory_alloc(1, sizeof *query);
    uint16_t number = 0;

    query->site = site;
    query->plan = plan;
    query->name = arena_string(&query->arena, name);
    query->epoch = plan->target ? &site->durable : &site->local;
    struct stage *last = new_stage(query, plan->target ? &target_stage : &push_stage, plan->root);

    add_input(last, 0, plan->root, false);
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
    shape_release(query->shape);
    buffer_free(&query->feed.mark.position);
    buffer_free(&query->writes.keys.ids);
    arena_free(&query->plan_arena);
    arena_free(&query->arena);
    free(query);
}
