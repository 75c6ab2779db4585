/* Makes a plan's nodes into steps, and joins their queues. */
#include "cache/dataflow.h"
#include "cache/desks.h"

#include <stdlib.h>

#include "cache/operators/output.h"

static const struct operator_class *const classes[] = {
    [PLAN_SCAN] = &scan_operator,           [PLAN_FILTER] = &filter_operator,
    [PLAN_PROJECT] = &project_operator,     [PLAN_JOIN] = &join_operator,
    [PLAN_AGGREGATE] = &aggregate_operator, [PLAN_UNIT] = &unit_operator,
    [PLAN_UNION] = &union_operator,         [PLAN_UNNEST] = &unnest_operator,
    [PLAN_BOUND] = &bound_operator,         [PLAN_TOP] = &top_operator,
    [PLAN_WINDOW] = &window_operator,
};

struct made {
    struct map_item item; /* The bytes of `step->plan`. */
    struct step *step;
};

struct wiring {
    struct dataflow *flow;
    struct arena arena;
    struct map made;
};

static struct step *new_step(struct dataflow *flow, const struct operator_class *class)
{
    struct step *step = memory_alloc(1, class->size);

    step->class = class;
    step->flow = flow;
    step->epoch = flow->epoch;
    return step;
}

static void add_step(struct dataflow *flow, struct step *step)
{
    flow->steps = memory_resize(flow->steps, flow->step_count + 1, sizeof *flow->steps);
    flow->steps[flow->step_count++] = step;
}

static void add_scan(struct dataflow *flow, struct scan *scan, size_t outer_depth)
{
    scan->step.inputs[0].width =
        flow->plan->tables[scan->step.plan->scan.table].schema->column_count;
    scan->outer_depth = outer_depth;
    flow->scans = memory_resize(flow->scans, flow->scan_count + 1, sizeof *flow->scans);
    flow->scans[flow->scan_count++] = scan;
}

static void join_queue(struct step *producer, struct step *consumer, size_t side)
{
    struct queue *queue = &consumer->inputs[side];

    consumer->producers[side] = producer;
    queue->width = producer->plan->column_count;
    if (!producer->output) {
        producer->output = queue;
        return;
    }
    producer->more_outputs = memory_resize(producer->more_outputs, producer->more_output_count + 1,
                                           sizeof *producer->more_outputs);
    producer->more_outputs[producer->more_output_count++] = queue;
}

/* Whether a row on the right can take back what the node gave for a left row alone. */
static bool right_revokes(const struct plan_node *node)
{
    return node->kind == PLAN_JOIN && node->join.kind != PLAN_INNER_JOIN &&
           node->join.kind != PLAN_SEMI_JOIN;
}

/* Adds the node's step after those that feed it, unless it has one. */
static struct step *step_for(struct wiring *wiring, const struct plan_node *node,
                             size_t outer_depth)
{
    struct slice address = {(const char *)&node, sizeof node};
    struct made *made = map_find(&wiring->made, address, map_hash(address));

    if (made) {
        return made->step;
    }
    struct step *step = new_step(wiring->flow, classes[node->kind]);

    step->plan = node;
    made = arena_alloc(&wiring->arena, 1, sizeof *made);
    *made = (struct made){{{(const char *)&step->plan, sizeof node}}, step};
    map_insert(&wiring->made, &made->item, map_hash(address));
    if (node->kind == PLAN_SCAN) {
        add_scan(wiring->flow, (struct scan *)step, outer_depth);
    }
    for (size_t i = 0; i < node->input_count; i++) {
        size_t depth = outer_depth + (i == 1 && right_revokes(node));

        join_queue(step_for(wiring, node->inputs[i], depth), step, i);
    }
    if (step->class->connect) {
        step->class->connect(step);
    }
    add_step(wiring->flow, step);
    return step;
}

static void number_from_output(struct dataflow *flow)
{
    for (size_t i = 0; i < flow->step_count / 2; i++) {
        struct step *step = flow->steps[i];

        flow->steps[i] = flow->steps[flow->step_count - 1 - i];
        flow->steps[flow->step_count - 1 - i] = step;
    }
    for (size_t i = 0; i < flow->step_count; i++) {
        flow->steps[i]->number = (uint16_t)i;
    }
}

struct dataflow *dataflow_create(const struct plan *plan, uint32_t space, struct epoch *epoch)
{
    struct dataflow *flow = memory_alloc(1, sizeof *flow);
    struct wiring wiring = {.flow = flow};

    flow->plan = plan;
    flow->epoch = desks_take(epoch, NULL);
    flow->space = space;
    struct step *output = new_step(flow, &output_operator);

    join_queue(step_for(&wiring, plan->root, 0), output, 0);
    add_step(flow, output);
    number_from_output(flow);
    map_free(&wiring.made);
    arena_free(&wiring.arena);
    return flow;
}
