/* Plans pull queries on tables, and finds the keys that WHERE pins. */
#include <stdlib.h>
#include <strings.h>

#include "plan/ksql/draft.h"

/* The values that one key column may have. */
struct pins {
    struct draft *draft;
    size_t column;
    struct value *values;
    size_t count;
};

static bool is_pinned_column(const struct pins *pins, const struct sql_expr *node)
{
    struct origin origin;

    return draft_origin(pins->draft, node, &origin) && origin.position == pins->column;
}

static bool calls_bare_function(const struct sql_expr *node)
{
    bool is_found = node->kind == SQL_FUNCTION && node->arguments.count == 0;

    for (size_t i = 0; !is_found && i < node->arguments.count; i++) {
        is_found = calls_bare_function(node->arguments.items[i]);
    }
    return is_found;
}

/* False unless the node is a constant that the column can hold. */
static bool pin_value(struct pins *pins, const struct sql_expr *node)
{
    struct draft *draft = pins->draft;
    const struct type *type = draft->inputs[0].source->key.columns[pins->column].type;
    struct ksql_scope scope = planner_scope(draft->planner);
    /* A function with no arguments may give another value each time. */
    const struct expr *expr =
        calls_bare_function(node) ? NULL : ksql_bind(&scope, node, draft->err);
    struct value value;

    expr = expr ? ksql_coerce(&scope, expr, type, draft->err) : NULL;
    if (!expr || !expr_eval(expr, NULL, draft->arena, &value, draft->err) ||
        value_is_null(&value)) {
        return false;
    }
    pins->values = arena_extend(draft->arena, pins->values, pins->count, sizeof value);
    pins->values[pins->count++] = value;
    return true;
}

static bool pin_operator(struct pins *pins, const struct sql_expr *node)
{
    const struct sql_expr *const *operands = node->arguments.items;
    bool is_equality = strcmp(node->text, "=") == 0;

    if (is_equality && is_pinned_column(pins, operands[1])) {
        return pin_value(pins, operands[0]);
    }
    bool is_pinned =
        (is_equality || strcmp(node->text, "in") == 0) && is_pinned_column(pins, operands[0]);

    for (size_t i = 1; is_pinned && i < node->arguments.count; i++) {
        is_pinned = pin_value(pins, operands[i]);
    }
    return is_pinned;
}

/* Adds the values. Those of a part that fails stay, which only widens what is read. */
static bool pin(struct pins *pins, const struct sql_expr *node)
{
    if (node->kind != SQL_AND && node->kind != SQL_OR) {
        return node->kind == SQL_OPERATOR && pin_operator(pins, node);
    }
    for (size_t i = 0; i < node->arguments.count; i++) {
        if (pin(pins, node->arguments.items[i]) == (node->kind == SQL_AND)) {
            return node->kind == SQL_AND;
        }
    }
    return node->kind == SQL_OR;
}

static int compare_values(const void *left, const void *right, void *type)
{
    return value_compare(type, left, right);
}

static struct pull_choices sort_pins(struct pins *pins, const struct type *type)
{
    size_t count = 1;

    qsort_r(pins->values, pins->count, sizeof *pins->values, compare_values, (void *)type);
    for (size_t i = 1; i < pins->count; i++) {
        if (value_compare(type, &pins->values[count - 1], &pins->values[i]) != 0) {
            pins->values[count++] = pins->values[i];
        }
    }
    return (struct pull_choices){pins->values, count};
}

static bool plan_where(struct draft *draft, struct pull_plan *plan)
{
    const struct serde_spec *key = &plan->source->key;
    struct ksql_scope scope = draft_scope(draft, STAGE_ROWS, "WHERE");
    struct pull_choices *choices = arena_alloc(draft->arena, key->column_count, sizeof *choices);

    plan->condition = ksql_bind_condition(&scope, draft->query->where, "WHERE", draft->err);
    plan->choices = choices;
    while (plan->condition && plan->choice_count < key->column_count) {
        struct pins pins = {.draft = draft, .column = plan->choice_count};

        if (!pin(&pins, draft->query->where) || !pins.values) {
            break;
        }
        choices[plan->choice_count++] = sort_pins(&pins, key->columns[pins.column].type);
    }
    return plan->condition != NULL;
}

static bool check_scan(const struct draft *draft, const struct pull_plan *plan)
{
    if (plan->choice_count == plan->source->key.column_count) {
        return true;
    }
    const char *scans = planner_property(draft->planner, "ksql.query.pull.table.scan.enabled");

    if (scans && strcasecmp(scans, "false") == 0) {
        planner_refuse(draft->err, draft->query->position,
                       "the query would scan the table, and table scans are off");
        error_hint(draft->err, "Compare each key column with = or IN, or set "
                               "ksql.query.pull.table.scan.enabled to true.");
        return false;
    }
    return true;
}

const struct pull_plan *ksql_plan_pull(const struct ksql_planner *planner,
                                       const struct sql_stream_query *query,
                                       const struct ksql_source *source, struct error *err)
{
    struct draft draft = {.planner = planner, .query = query, .err = err, .is_pull = true};
    struct pull_plan *plan = arena_alloc(planner->arena, 1, sizeof *plan);

    plan->source = source;
    plan->limit = query->limit;
    if (!draft_check_pull(query, err) || !draft_open(&draft, source) ||
        (query->where && !plan_where(&draft, plan)) || !check_scan(&draft, plan) ||
        !draft_select(&draft, STAGE_ROWS)) {
        return NULL;
    }
    const struct expr **exprs = arena_alloc(draft.arena, draft.output_count, sizeof *exprs);
    struct column *columns = arena_alloc(draft.arena, draft.output_count, sizeof *columns);
    bool *is_key = arena_alloc(draft.arena, draft.output_count, sizeof *is_key);

    for (size_t i = 0; i < draft.output_count; i++) {
        exprs[i] = draft.outputs[i].expr;
        columns[i] = (struct column){.name = draft.outputs[i].name, .type = exprs[i]->type};
        is_key[i] = draft.outputs[i].key != PUSH_NOT_IN_KEY;
    }
    plan->projection = exprs;
    plan->columns = columns;
    plan->is_key = is_key;
    plan->column_count = draft.output_count;
    return plan;
}
