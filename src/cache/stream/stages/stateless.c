/* The stages that keep nothing: a stream's source, filter, project, flat map and rekey. */
#include "cache/stream/stage.h"
#include "data/container.h"

static void pass_on(struct stage *stage, int side, const struct event *event)
{
    (void)side;
    stage_emit(stage, event);
}

const struct stage_class stream_source_stage = {.size = sizeof(struct stage), .take = pass_on};

static const struct value *row_if_it_passes(struct stage *stage, const struct value *row)
{
    struct value verdict =
        row ? stage_evaluate(stage, stage->node->condition, row) : (struct value){0};

    return value_is_true(&verdict) ? row : NULL;
}

/* In a table, a row that no longer passes is deleted. */
static void filter(struct stage *stage, int side, const struct event *event)
{
    struct event passed = *event;

    (void)side;
    passed.row = row_if_it_passes(stage, event->row);
    passed.old_row = row_if_it_passes(stage, event->old_row);
    if (passed.row || passed.old_row) {
        stage_emit(stage, &passed);
    }
}

const struct stage_class filter_stage = {
    .size = sizeof(struct stage),
    .needs_old_rows = stage_needs_tables_old_rows,
    .take = filter,
};

static const struct value *project_row(struct stage *stage, const struct value *row)
{
    return row ? stage_evaluate_all(stage, stage->node->projection, stage->node->column_count, row)
               : NULL;
}

static void project(struct stage *stage, int side, const struct event *event)
{
    struct event projected = *event;

    (void)side;
    projected.row = project_row(stage, event->row);
    projected.old_row = project_row(stage, stage->gives_old_rows ? event->old_row : NULL);
    stage_emit(stage, &projected);
}

const struct stage_class project_stage = {.size = sizeof(struct stage), .take = project};

static void flat_map(struct stage *stage, int side, const struct event *event)
{
    const struct stream_flat_map *plan = &stage->node->flat_map;
    size_t width = stage->node->inputs[0]->column_count;
    struct value_list *lists = arena_alloc(stage->arena, plan->call_count, sizeof *lists);
    struct value *row = stage_new_row(stage, stage->node->column_count);
    struct event result = *event;
    size_t longest = 0;

    (void)side;
    if (!event->row) {
        return;
    }
    for (size_t i = 0; i < plan->call_count; i++) {
        struct value array = stage_evaluate(stage, plan->calls[i].array, event->row);

        if (!value_is_null(&array)) {
            lists[i] = container_open(plan->calls[i].array->type, &array, stage->arena);
        }
        longest = lists[i].count > longest ? lists[i].count : longest;
    }
    result.row = memcpy(row, event->row, width * sizeof *row);
    for (size_t element = 0; element < longest && stage_has_room(stage); element++) {
        for (size_t i = 0; i < plan->call_count; i++) {
            row[width + i] = element < lists[i].count ? lists[i].items[element] : (struct value){0};
        }
        stage_emit(stage, &result);
    }
}

const struct stage_class flat_map_stage = {.size = sizeof(struct stage), .take = flat_map};

static const struct value *key_from_key(struct stage *stage, const struct value *key)
{
    const struct expr *const *exprs = stage->node->rekey.keys_from_key;
    struct value *values = stage_new_row(stage, stage->node->key_count);

    key = key ? key : stage_new_row(stage, stage->node->inputs[0]->key_count);
    for (size_t i = 0; exprs && i < stage->node->key_count; i++) {
        if (exprs[i]) {
            values[i] = stage_evaluate(stage, exprs[i], key);
        }
    }
    return values;
}

static void rekey(struct stage *stage, int side, const struct event *event)
{
    const struct stream_node *node = stage->node;
    struct event result = *event;

    (void)side;
    if (!event->row && node->rekey.drops_rowless && !node->is_table) {
        return;
    }
    result.key = event->row
                     ? stage_evaluate_all(stage, node->rekey.keys, node->key_count, event->row)
                     : key_from_key(stage, event->key);
    stage_emit(stage, &result);
}

const struct stage_class rekey_stage = {.size = sizeof(struct stage), .take = rekey};
