/* A stream plan as text, for EXPLAIN. */
#include "plan/ksql/planner.h"

static void describe_exprs(const char *label, const struct expr *const *exprs, size_t count,
                           struct buffer *out)
{
    buffer_append_text(out, label);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(out, i ? ", " : " ");
        expr_describe(exprs[i], out);
    }
}

static void describe_aggregate(const struct stream_node *node, struct buffer *out)
{
    const struct stream_aggregate *aggregate = &node->aggregate;
    const struct stream_window *window = &aggregate->window;

    buffer_append_text(out, "AGGREGATE");
    for (size_t i = 0; i < aggregate->call_count; i++) {
        buffer_printf(out, "%s %s", i ? "," : "", aggregate->calls[i].function->name);
    }
    describe_exprs(" by", aggregate->keys, node->key_count, out);
    if (window->kind) {
        buffer_printf(out, " in %s windows: size %lld ms, grace %lld ms, retention %lld ms%s",
                      window_kind_name(window->kind), (long long)window->size_ms,
                      (long long)window->grace_ms, (long long)window->retention_ms,
                      aggregate->emits_final ? ", final" : "");
    }
}

static void describe_join(const struct stream_node *node, struct buffer *out)
{
    static const char *const kinds[] = {[STREAM_INNER_JOIN] = "INNER",
                                        [STREAM_LEFT_JOIN] = "LEFT",
                                        [STREAM_RIGHT_JOIN] = "RIGHT",
                                        [STREAM_OUTER_JOIN] = "FULL"};
    const struct stream_join *join = &node->join;

    buffer_printf(out, "%s JOIN", kinds[join->kind]);
    if (join->foreign_key) {
        describe_exprs(" on foreign key", &join->foreign_key, 1, out);
    }
    if (!node->inputs[1]->is_table) {
        buffer_printf(out, " from %lld ms before to %lld ms after, grace %lld ms",
                      (long long)join->before_ms, (long long)join->after_ms,
                      (long long)join->grace_ms);
    }
    for (int side = 0; side < 2; side++) {
        if (join->keeps[side]) {
            describe_exprs(side == 0 ? ", left if" : ", right if", &join->keeps[side], 1, out);
        }
    }
}

static void describe_node(const struct stream_node *node, int depth, struct buffer *out)
{
    buffer_printf(out, "%*s", 2 * depth, "");
    switch (node->kind) {
    case STREAM_SOURCE:
        buffer_printf(out, "SOURCE %s", node->source->name);
        break;
    case STREAM_FILTER:
        describe_exprs("FILTER", &node->condition, 1, out);
        break;
    case STREAM_PROJECT:
        describe_exprs("PROJECT", node->projection, node->column_count, out);
        break;
    case STREAM_FLAT_MAP:
        buffer_append_text(out, "FLAT MAP");
        for (size_t i = 0; i < node->flat_map.call_count; i++) {
            describe_exprs(i ? "," : "", &node->flat_map.calls[i].array, 1, out);
        }
        break;
    case STREAM_REKEY:
        describe_exprs("REKEY", node->rekey.keys, node->key_count, out);
        break;
    case STREAM_AGGREGATE:
        describe_aggregate(node, out);
        break;
    case STREAM_JOIN:
        describe_join(node, out);
        break;
    }
    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < node->input_count; i++) {
        describe_node(node->inputs[i], depth + 1, out);
    }
}

void ksql_describe_plan(const struct stream_plan *plan, struct buffer *out)
{
    if (plan->target) {
        buffer_printf(out, "SINK %s\n", plan->target->name);
    }
    describe_node(plan->root, plan->target != NULL, out);
}
