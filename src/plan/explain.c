#include "plan/explain.h"

#include <ctype.h>

#include "base/text.h"
#include "plan/estimate.h"
#include "plan/exprs.h"

enum {
    LONGEST_NAME = 60, /* Of a computed column, where a later operator reads it. */
    LONGEST_LINE = 2000,
};

struct explainer {
    const struct plan *plan;
    struct buffer *out;
    struct arena arena;
    struct node_list nodes;
    const struct estimate *estimates; /* One for each of `nodes`, as are `names`. */
    const char ***names;
};

/* A list in the making. */
struct words {
    struct arena *arena;
    const char *separator;
    const char *text;
    size_t length;
};

static void words_add(struct words *words, const char *word)
{
    if (words->length <= LONGEST_LINE) {
        words->length += strlen(word) + 1;
        words->text = arena_printf(words->arena, "%s%s%s", words->text ? words->text : "",
                                   words->text ? words->separator : "",
                                   words->length > LONGEST_LINE && words->text ? "..." : word);
    }
}

static const char *words_text(const struct words *words)
{
    return words->text ? words->text : "";
}

static const char *shortened(struct arena *arena, const char *text, size_t limit)
{
    struct slice kept = text_truncate(slice_of(text), limit);

    return text[kept.length] ? arena_printf(arena, "%.*s...", SLICE_ARGUMENTS(kept)) : text;
}

static const char *spell(struct arena *arena, const struct expr *expr, const char *const *names);

static const char *spell_list(struct arena *arena, const struct expr *const *exprs, size_t count,
                              const char *const *names)
{
    struct words list = {arena, .separator = ", "};

    for (size_t i = 0; i < count && list.length <= LONGEST_LINE; i++) {
        words_add(&list, spell(arena, exprs[i], names));
    }
    return words_text(&list);
}

static const char *spell_constant(struct arena *arena, const struct expr *expr)
{
    struct buffer text = {0};

    if (value_is_null(&expr->constant)) {
        return "NULL";
    }
    if (expr->type->id == TYPE_BOOLEAN) {
        return value_is_true(&expr->constant) ? "true" : "false";
    }
    value_print(expr->type, &expr->constant, &text);
    for (size_t i = 0; i < text.length; i++) {
        if (iscntrl((uint8_t)text.data[i])) {
            text.data[i] = ' ';
        }
    }
    const char *shown = shortened(arena, arena_text(arena, buffer_slice(&text)), LONGEST_NAME);
    bool is_number = expr->type->id >= TYPE_SMALLINT && expr->type->id <= TYPE_NUMERIC;

    buffer_free(&text);
    return is_number ? shown : arena_printf(arena, "'%s'", shown);
}

static bool is_infix(const struct expr *expr)
{
    if (expr->kind != EXPR_CALL) {
        return expr->kind == EXPR_AND || expr->kind == EXPR_OR;
    }
    const char *name = expr->function->name;

    return expr->argument_count == 2 &&
           (!isalpha((uint8_t)name[0]) || strchr(name, ' ') || strcmp(name, "like") == 0);
}

static const char *spell_operand(struct arena *arena, const struct expr *expr, bool encloses,
                                 const char *const *names)
{
    const char *text = spell(arena, expr, names);

    return encloses && is_infix(expr) ? arena_printf(arena, "(%s)", text) : text;
}

static const char *spell_case(struct arena *arena, const struct expr *expr,
                              const char *const *names)
{
    struct words parts = {arena, .separator = " "};

    for (size_t i = 0; i < expr->argument_count && parts.length <= LONGEST_LINE; i++) {
        words_add(&parts, i + 1 == expr->argument_count ? "ELSE" : i % 2 ? "THEN" : "WHEN");
        words_add(&parts, spell(arena, expr->arguments[i], names));
    }
    return arena_printf(arena, "CASE %s END", words_text(&parts));
}

static const char *spell(struct arena *arena, const struct expr *expr, const char *const *names)
{
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_CONSTANT) {
        return expr->kind == EXPR_COLUMN ? names[expr->column] : spell_constant(arena, expr);
    }
    if (expr->kind == EXPR_CASE) {
        return spell_case(arena, expr, names);
    }
    const char *name = expr->kind == EXPR_CALL  ? expr->function->name
                       : expr->kind == EXPR_AND ? "AND"
                       : expr->kind == EXPR_OR  ? "OR"
                                                : "coalesce";

    if (is_infix(expr)) {
        struct words operands = {arena, .separator = arena_printf(arena, " %s ", name)};

        for (size_t i = 0; i < expr->argument_count && operands.length <= LONGEST_LINE; i++) {
            const struct expr *operand = expr->arguments[i];

            words_add(&operands,
                      spell_operand(arena, operand,
                                    expr->kind == EXPR_CALL || operand->kind != EXPR_CALL, names));
        }
        return words_text(&operands);
    }
    if (expr->kind != EXPR_CALL || expr->argument_count != 1) {
        return arena_printf(arena, "%s(%s)", name,
                            spell_list(arena, expr->arguments, expr->argument_count, names));
    }
    bool is_cast = expr->function == &function_cast;

    if (!is_cast && strncmp(name, "is ", strlen("is ")) != 0) {
        const char *operand = spell(arena, expr->arguments[0], names);

        return expr->function == &function_relabel ? operand
                                                   : arena_printf(arena, "%s(%s)", name, operand);
    }
    return arena_printf(arena, is_cast ? "%s::%s" : "%s %s",
                        spell_operand(arena, expr->arguments[0], true, names),
                        is_cast ? type_name(expr->type, arena) : name);
}

static const char *spell_order(struct arena *arena, const char *lead, const struct ordering *order,
                               const char *const *names)
{
    struct words keys = {arena, .separator = ", "};

    for (size_t i = 0; i < order->count; i++) {
        const struct order_key *key = &order->keys[i];
        const char *nulls = key->nulls_first ? " NULLS FIRST" : " NULLS LAST";

        words_add(&keys, arena_printf(arena, "%s%s%s", spell(arena, key->expr, names),
                                      key->descending ? " DESC" : "",
                                      key->nulls_first == key->descending ? "" : nulls));
    }
    return order->count ? arena_printf(arena, "%s%s", lead, keys.text) : "";
}

static const char *spell_clause(struct arena *arena, const char *lead,
                                const struct expr *const *exprs, size_t count,
                                const char *const *names)
{
    return count ? arena_printf(arena, "%s%s", lead, spell_list(arena, exprs, count, names)) : "";
}

static const char *spell_call(struct arena *arena, const struct aggregate_call *call,
                              const char *const *names)
{
    return arena_printf(arena, "%s(%s%s%s%s%s)", call->function->name,
                        call->distinct ? "DISTINCT " : "",
                        call->argument ? spell(arena, call->argument, names) : "*",
                        spell_clause(arena, ", ", call->more_arguments, call->more_count, names),
                        spell_order(arena, " ORDER BY ", &call->order, names),
                        spell_clause(arena, " WHERE ", &call->filter, call->filter != NULL, names));
}

static const char *spell_window_call(struct arena *arena, const struct window_call *call,
                                     const char *const *names)
{
    static const char *const functions[] = {"row_number", "rank",  "dense_rank", "percent_rank",
                                            "cume_dist",  "ntile", "lead",       "nth_value"};

    if (call->function == WINDOW_AGGREGATE) {
        return spell_call(arena, &call->aggregate, names);
    }
    const char *name = call->number >= 0                ? functions[call->function]
                       : call->function == WINDOW_SHIFT ? "lag"
                                                        : "last_value";

    return arena_printf(arena, "%s(%s)", name, call->value ? spell(arena, call->value, names) : "");
}

static const char **names_of(const struct explainer *explainer, const struct plan_node *node)
{
    return explainer->names[node_list_find(&explainer->nodes, node)];
}

/* The names of the node's inputs' columns, one input after the other. */
static const char **input_names(struct explainer *explainer, const struct plan_node *node)
{
    const char **names = NULL;
    size_t count = 0;

    for (size_t side = 0; side < node->input_count; side++) {
        const char **own = names_of(explainer, node->inputs[side]);

        for (size_t i = 0; i < node->inputs[side]->column_count; i++) {
            names = arena_extend(&explainer->arena, names, count, sizeof *names);
            names[count++] = own[i];
        }
    }
    return names ? names : arena_alloc(&explainer->arena, 1, sizeof *names);
}

/* What a column holds, in terms of the node's inputs. */
static const char *spell_column(struct explainer *explainer, const struct plan_node *node,
                                const char *const *inputs, size_t column)
{
    struct arena *arena = &explainer->arena;
    size_t added = column - (node->input_count ? node->inputs[0]->column_count : 0);

    if (node->kind == PLAN_SCAN) {
        const struct table_schema *schema = explainer->plan->tables[node->scan.table].schema;

        return arena_printf(arena, "%s.%s", schema->name,
                            schema->columns[node->scan.columns.columns[column]].name);
    }
    if (node->kind == PLAN_PROJECT) {
        return spell(arena, node->project.exprs[column], inputs);
    }
    if (node->kind == PLAN_AGGREGATE) {
        const struct plan_aggregate *aggregate = &node->aggregate;

        return column < aggregate->key_count
                   ? spell(arena, aggregate->keys[column], inputs)
                   : spell_call(arena, &aggregate->calls[column - aggregate->key_count], inputs);
    }
    if (added > column || (node->kind == PLAN_JOIN && node->join.kind != PLAN_MARK_JOIN)) {
        return inputs[column];
    }
    if (node->kind == PLAN_WINDOW) {
        return spell_window_call(arena, &node->window.calls[added], inputs);
    }
    if (node->kind == PLAN_UNNEST && added < node->unnest.array_count) {
        return arena_printf(arena, "unnest(%s)", spell(arena, node->unnest.arrays[added], inputs));
    }
    return node->kind == PLAN_UNNEST ? "ordinality" : "has_match";
}

static void name_columns(struct explainer *explainer)
{
    struct arena *arena = &explainer->arena;

    explainer->names = arena_alloc(arena, explainer->nodes.count, sizeof *explainer->names);
    for (size_t i = 0; i < explainer->nodes.count; i++) {
        const struct plan_node *node = explainer->nodes.items[i].node;
        const char **inputs = input_names(explainer, node);

        explainer->names[i] = arena_alloc(arena, node->column_count + 1, sizeof *inputs);
        for (size_t j = 0; j < node->column_count; j++) {
            explainer->names[i][j] =
                shortened(arena, spell_column(explainer, node, inputs, j), LONGEST_NAME);
        }
    }
}

static const char *spell_columns(struct explainer *explainer, const struct plan_node *node,
                                 size_t first)
{
    struct words list = {&explainer->arena, .separator = ", "};
    const char **inputs = input_names(explainer, node);

    for (size_t i = first; i < node->column_count; i++) {
        const char *column = spell_column(explainer, node, inputs, i);

        words_add(&list,
                  node->kind == PLAN_SCAN
                      ? column + strlen(explainer->plan->tables[node->scan.table].schema->name) + 1
                      : column);
    }
    return words_text(&list);
}

static const char *spell_match(struct explainer *explainer, const struct plan_node *node)
{
    struct arena *arena = &explainer->arena;
    bool is_bound = node->kind == PLAN_BOUND;
    const struct expr *const *const *keys = is_bound ? node->bound.keys : node->join.keys;
    const char **sides[] = {names_of(explainer, node->inputs[0]),
                            names_of(explainer, node->inputs[1])};
    struct words terms = {arena, .separator = " AND "};

    for (size_t i = 0; i < (is_bound ? node->bound.key_count : node->join.key_count); i++) {
        bool nulls_match = !is_bound && node->join.nulls_match && node->join.nulls_match[i];

        words_add(&terms,
                  arena_printf(arena, "%s %s %s", spell_operand(arena, keys[0][i], true, sides[0]),
                               nulls_match ? "is not distinct from" : "=",
                               spell_operand(arena, keys[1][i], true, sides[1])));
    }
    if (is_bound) {
        words_add(&terms,
                  arena_printf(arena, "%s %c%s %s", spell(arena, node->bound.values[0], sides[0]),
                               node->bound.is_above ? '>' : '<', node->bound.or_equal ? "=" : "",
                               spell(arena, node->bound.values[1], sides[1])));
        return terms.text;
    }
    return arena_printf(arena, "%s%s%s", terms.text ? "on " : "of all pairs", words_text(&terms),
                        spell_clause(arena, " where ", &node->join.condition,
                                     node->join.condition != NULL, input_names(explainer, node)));
}

static const char *spell_top(struct arena *arena, const struct plan_top *top, const char **inputs)
{
    return arena_printf(
        arena, "top %s%s%s%s%s",
        top->limit == PLAN_NO_LIMIT ? "all" : arena_printf(arena, "%lld", (long long)top->limit),
        top->with_ties ? " with ties" : "",
        top->offset ? arena_printf(arena, " after %lld", (long long)top->offset) : "",
        spell_clause(arena, " for each ", top->partition, top->partition_count, inputs),
        spell_order(arena, " by ", &top->order, inputs));
}

static const char *spell_operator(struct explainer *explainer, const struct plan_node *node)
{
    static const char *const joins[] = {"", "left ", "full ", "semi ", "anti ", "mark "};
    struct arena *arena = &explainer->arena;
    const char **inputs = input_names(explainer, node);
    size_t width = node->input_count ? node->inputs[0]->column_count : 0;

    switch (node->kind) {
    case PLAN_SCAN:
        return arena_printf(arena, "scan %s (%s)",
                            explainer->plan->tables[node->scan.table].schema->name,
                            spell_columns(explainer, node, 0));
    case PLAN_FILTER:
        return arena_printf(arena, "filter %s", spell(arena, node->filter.condition, inputs));
    case PLAN_PROJECT:
        return arena_printf(arena, "project %s", spell_columns(explainer, node, 0));
    case PLAN_JOIN:
        return arena_printf(arena, "%sjoin %s", joins[node->join.kind],
                            spell_match(explainer, node));
    case PLAN_AGGREGATE:
        return arena_printf(
            arena, "aggregate%s%s%s", node->aggregate.call_count ? " " : "",
            spell_columns(explainer, node, node->aggregate.key_count),
            spell_clause(arena, " by ", node->aggregate.keys, node->aggregate.key_count, inputs));
    case PLAN_UNIT:
        return "one row";
    case PLAN_UNION:
        return "union";
    case PLAN_UNNEST:
        return spell_columns(explainer, node, width);
    case PLAN_BOUND:
        return arena_printf(arena, "bound %s", spell_match(explainer, node));
    case PLAN_TOP:
        return spell_top(arena, &node->top, inputs);
    default:
        return arena_printf(arena, "window %s%s%s", spell_columns(explainer, node, width),
                            spell_clause(arena, " for each ", node->window.partition,
                                         node->window.partition_count, inputs),
                            spell_order(arena, " by ", &node->window.order, inputs));
    }
}

static void append_size(double bytes, struct buffer *out)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        bytes /= 1024;
    }
    buffer_printf(out, "%.*f %s", unit && bytes < 10, bytes, units[unit]);
}

static void append_estimate(double rows, double bytes, struct buffer *out)
{
    buffer_printf(out, "  [rows %.0f", rows);
    if (bytes > 0) {
        buffer_append_text(out, ", state ");
        append_size(bytes, out);
    }
    buffer_append_text(out, "]\n");
}

static void explain_node(struct explainer *explainer, const struct plan_node *node, int depth)
{
    size_t index = node_list_find(&explainer->nodes, node);
    struct listed_node *listed = &explainer->nodes.items[index];
    struct buffer *out = explainer->out;

    buffer_printf(out, "%*s", 2 * depth, "");
    if (listed->label) {
        buffer_printf(out, "@%zu again\n", listed->label);
        return;
    }
    if (listed->readers > 1) {
        listed->label = ++explainer->nodes.label_count;
        buffer_printf(out, "@%zu: ", listed->label);
    }
    buffer_append_text(out, spell_operator(explainer, node));
    append_estimate(explainer->estimates[index].rows, explainer->estimates[index].state_bytes, out);
    for (size_t i = 0; i < node->input_count; i++) {
        explain_node(explainer, node->inputs[i], depth + 1);
    }
}

void plan_explain(const struct plan *plan, struct buffer *out)
{
    struct explainer explainer = {.plan = plan, .out = out};
    struct words columns = {&explainer.arena, .separator = ", "};
    struct words key = columns;

    node_list_add(&explainer.nodes, plan->root, &explainer.arena);
    explainer.estimates = estimate_nodes(plan, &explainer.nodes, &explainer.arena);
    name_columns(&explainer);
    const struct estimate *root = &explainer.estimates[explainer.nodes.count - 1];
    double total = estimate_stored_bytes(root);

    for (size_t i = 0; i < plan->column_count; i++) {
        words_add(&columns, plan->columns[i].name);
    }
    for (size_t i = 0; i < plan->key.count; i++) {
        words_add(&key, plan->columns[plan->key.columns[i]].name);
    }
    buffer_printf(out, plan->has_key ? "view (%s) key (%s)" : "view (%s) with no key%s",
                  words_text(&columns), words_text(&key));
    append_estimate(root->rows, total, out);
    explain_node(&explainer, plan->root, 1);
    for (size_t i = 0; i < explainer.nodes.count; i++) {
        total += explainer.estimates[i].state_bytes;
    }
    buffer_append_text(out, "estimated state: ");
    append_size(total, out);
    buffer_append_text(out, ", besides the copies of the tables\n");
    arena_free(&explainer.arena);
}
