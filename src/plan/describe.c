/* A plan as text. The catalog compares such texts to tell whether stored state still fits. */
#include <inttypes.h>

#include "plan/node_list.h"

struct describer {
    const struct plan *plan;
    struct buffer *out;
    struct arena arena;
    struct node_list nodes;
};

static void describe_column(struct describer *describer, size_t index, const struct column *column)
{
    const struct type *type = column->type->id == TYPE_ARRAY ? column->type->element : column->type;

    buffer_printf(describer->out, "%s%s %s", index ? ", " : "", column->name,
                  type_name(column->type, &describer->arena));
    /* An enum's labels decide how its values are encoded in keys. */
    for (size_t i = 0; i < type->label_count; i++) {
        buffer_printf(describer->out, " '%s'", type->labels[i]);
    }
}

static void describe_exprs(const struct expr *const *exprs, size_t count, struct buffer *out)
{
    buffer_append_text(out, " (");
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? ", " : "");
        expr_describe(exprs[i], out);
    }
    buffer_append_text(out, ")");
}

static void describe_scan(struct describer *describer, const struct plan_scan *scan)
{
    const struct table_schema *schema = describer->plan->tables[scan->table].schema;

    buffer_printf(describer->out, "scan %s.%s (", schema->schema, schema->name);
    for (size_t i = 0; i < scan->columns.count; i++) {
        describe_column(describer, i, &schema->columns[scan->columns.columns[i]]);
    }
    buffer_append_text(describer->out, ")");
}

/* Nothing for NULL. */
static void describe_labelled(const char *label, const struct expr *expr, struct buffer *out)
{
    if (expr) {
        buffer_append_text(out, label);
        expr_describe(expr, out);
    }
}

static void describe_order(const struct ordering *order, struct buffer *out)
{
    if (order->count) {
        buffer_append_text(out, " order ");
        ordering_describe(order, out);
    }
}

static void describe_keys(const struct expr *const *const keys[2], size_t count, struct buffer *out)
{
    if (count) {
        describe_exprs(keys[0], count, out);
        buffer_append_text(out, " =");
        describe_exprs(keys[1], count, out);
    }
}

static void describe_join(const struct plan_join *join, struct buffer *out)
{
    static const char *const kinds[] = {
        [PLAN_INNER_JOIN] = "",     [PLAN_LEFT_JOIN] = "left ", [PLAN_FULL_JOIN] = "full ",
        [PLAN_SEMI_JOIN] = "semi ", [PLAN_ANTI_JOIN] = "anti ", [PLAN_MARK_JOIN] = "mark "};

    buffer_printf(out, "%sjoin", kinds[join->kind]);
    describe_keys(join->keys, join->key_count, out);
    for (size_t i = 0; join->nulls_match && i < join->key_count; i++) {
        if (join->nulls_match[i]) {
            buffer_printf(out, " [nulls match in %zu]", i);
        }
    }
    buffer_append_text(out, join->is_unique[0] ? " [left unique]" : "");
    buffer_append_text(out, join->is_unique[1] ? " [right unique]" : "");
    describe_labelled(" where ", join->condition, out);
}

static void describe_call(const struct aggregate_call *call, struct buffer *out)
{
    buffer_printf(out, " %s(%s%s", call->function->name, call->distinct ? "distinct " : "",
                  call->argument ? "" : "*");
    describe_labelled("", call->argument, out);
    for (size_t i = 0; i < call->more_count; i++) {
        describe_labelled(", ", call->more_arguments[i], out);
    }
    describe_order(&call->order, out);
    describe_labelled(" where ", call->filter, out);
    buffer_append_text(out, ")");
}

static void describe_aggregate(const struct plan_aggregate *aggregate, struct buffer *out)
{
    buffer_append_text(out, "aggregate");
    describe_exprs(aggregate->keys, aggregate->key_count, out);
    for (size_t i = 0; i < aggregate->call_count; i++) {
        describe_call(&aggregate->calls[i], out);
    }
}

static void describe_bound(const struct plan_bound *bound, struct buffer *out)
{
    buffer_append_text(out, "bound");
    describe_keys(bound->keys, bound->key_count, out);
    describe_labelled(" ", bound->values[0], out);
    buffer_printf(out, " %c%s", bound->is_above ? '>' : '<', bound->or_equal ? "=" : "");
    describe_labelled(" ", bound->values[1], out);
}

static void describe_top(const struct plan_top *top, struct buffer *out)
{
    buffer_append_text(out, "top");
    describe_exprs(top->partition, top->partition_count, out);
    describe_order(&top->order, out);
    buffer_printf(out, " offset %" PRId64 " limit %" PRId64 "%s", top->offset, top->limit,
                  top->with_ties ? " with ties" : "");
}

static void describe_edge(const struct frame_edge *edge, struct buffer *out)
{
    buffer_printf(out, " %s%" PRId64, edge->is_unbounded ? "unbounded " : "", edge->distance);
    describe_labelled(" ", edge->value, out);
}

static void describe_window(const struct plan_window *window, struct buffer *out)
{
    static const char *const functions[] = {"row_number",   "rank",      "dense_rank",
                                            "percent_rank", "cume_dist", "ntile",
                                            "shift",        "nth",       "aggregate"};
    static const char *const units[] = {"rows", "groups", "range"};

    buffer_append_text(out, "window");
    describe_exprs(window->partition, window->partition_count, out);
    describe_order(&window->order, out);
    for (size_t i = 0; i < window->call_count; i++) {
        const struct window_call *call = &window->calls[i];

        buffer_printf(out, " %s(%" PRId64, functions[call->function], call->number);
        describe_labelled(", ", call->value, out);
        describe_labelled(", ", call->fallback, out);
        if (call->function == WINDOW_AGGREGATE) {
            describe_call(&call->aggregate, out);
        }
        if (call->function >= WINDOW_NTH) {
            buffer_printf(out, " %s", units[call->unit]);
            describe_edge(&call->start, out);
            describe_edge(&call->end, out);
        }
        buffer_append_text(out, ")");
    }
}

static void describe_operator(struct describer *describer, const struct plan_node *node)
{
    struct buffer *out = describer->out;

    switch (node->kind) {
    case PLAN_SCAN:
        describe_scan(describer, &node->scan);
        break;
    case PLAN_FILTER:
        describe_labelled("filter ", node->filter.condition, out);
        break;
    case PLAN_PROJECT:
        buffer_append_text(out, "project");
        describe_exprs(node->project.exprs, node->column_count, out);
        break;
    case PLAN_JOIN:
        describe_join(&node->join, out);
        break;
    case PLAN_AGGREGATE:
        describe_aggregate(&node->aggregate, out);
        break;
    case PLAN_UNIT:
        buffer_append_text(out, "unit");
        break;
    case PLAN_UNION:
        buffer_append_text(out, "union");
        break;
    case PLAN_UNNEST:
        buffer_append_text(out, node->unnest.is_numbered ? "unnest numbered" : "unnest");
        describe_exprs(node->unnest.arrays, node->unnest.array_count, out);
        break;
    case PLAN_BOUND:
        describe_bound(&node->bound, out);
        break;
    case PLAN_TOP:
        describe_top(&node->top, out);
        break;
    case PLAN_WINDOW:
        describe_window(&node->window, out);
        break;
    }
}

static void describe_node(struct describer *describer, const struct plan_node *node, int depth)
{
    struct node_list *nodes = &describer->nodes;
    struct listed_node *listed = &nodes->items[node_list_find(nodes, node)];
    struct buffer *out = describer->out;

    buffer_printf(out, "%*s", 2 * depth, "");
    if (listed->label) {
        buffer_printf(out, "@%zu\n", listed->label);
        return;
    }
    if (listed->readers > 1) {
        listed->label = ++nodes->label_count;
        buffer_printf(out, "@%zu: ", listed->label);
    }
    describe_operator(describer, node);
    buffer_append_text(out, node->is_set ? " [set]\n" : "\n");
    for (size_t i = 0; i < node->input_count; i++) {
        describe_node(describer, node->inputs[i], depth + 1);
    }
}

void plan_describe(const struct plan *plan, struct buffer *out)
{
    struct describer describer = {.plan = plan, .out = out};

    buffer_append_text(out, "view (");
    for (size_t i = 0; i < plan->column_count; i++) {
        describe_column(&describer, i, &plan->columns[i]);
    }
    buffer_append_text(out, plan->has_key ? ") key (" : "");
    for (size_t i = 0; i < plan->key.count; i++) {
        buffer_printf(out, "%s%s", i ? ", " : "", plan->columns[plan->key.columns[i]].name);
    }
    buffer_append_text(out, ")");
    describe_order(&plan->order, out);
    buffer_append_text(out, "\n");
    node_list_add(&describer.nodes, plan->root, &describer.arena);
    describe_node(&describer, plan->root, 1);
    arena_free(&describer.arena);
}
