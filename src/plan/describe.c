/* A plan as text. The catalog compares such texts to tell whether stored state still fits. */
#include "plan/plan.h"

struct describer {
    const struct plan *plan;
    struct buffer *out;
    struct arena arena;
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

static void describe_join(const struct plan_join *join, struct buffer *out)
{
    buffer_append_text(out, join->kind == PLAN_LEFT_JOIN ? "left join" : "join");
    if (join->key_count) {
        describe_exprs(join->keys[0], join->key_count, out);
        buffer_append_text(out, " =");
        describe_exprs(join->keys[1], join->key_count, out);
    }
    buffer_append_text(out, join->is_unique[0] ? " [left unique]" : "");
    buffer_append_text(out, join->is_unique[1] ? " [right unique]" : "");
    if (join->condition) {
        buffer_append_text(out, " where ");
        expr_describe(join->condition, out);
    }
}

static void describe_aggregate(const struct plan_aggregate *aggregate, struct buffer *out)
{
    buffer_append_text(out, "aggregate");
    describe_exprs(aggregate->keys, aggregate->key_count, out);
    for (size_t i = 0; i < aggregate->call_count; i++) {
        const struct aggregate_call *call = &aggregate->calls[i];

        buffer_printf(out, " %s(%s", call->function->name, call->distinct ? "distinct " : "");
        if (call->argument) {
            expr_describe(call->argument, out);
        } else {
            buffer_append_text(out, "*");
        }
        if (call->filter) {
            buffer_append_text(out, " where ");
            expr_describe(call->filter, out);
        }
        buffer_append_text(out, ")");
    }
}

static void describe_node(struct describer *describer, const struct plan_node *node, int depth)
{
    struct buffer *out = describer->out;

    buffer_printf(out, "%*s", 2 * depth, "");
    switch (node->kind) {
    case PLAN_SCAN:
        describe_scan(describer, &node->scan);
        break;
    case PLAN_FILTER:
        buffer_append_text(out, "filter ");
        expr_describe(node->filter.condition, out);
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
    default:
        break;
    }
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
    buffer_append_text(out, ")\n");
    describe_node(&describer, plan->root, 1);
    arena_free(&describer.arena);
}
