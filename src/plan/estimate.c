#include "plan/estimate.h"

#include <assert.h>
#include <math.h>

#include "plan/exprs.h"

enum {
    ENTRY_BYTES = 24, /* What the store adds to each entry, with its prefix. */
    VARIABLE_BYTES = 24,
    DOCUMENT_BYTES = 120,
    ROWS_A_VALUE = 10, /* Of a column that is no key. */
    ARRAY_LENGTH = 5,
};

static const double equality_share = 0.1;
static const double other_share = 1.0 / 3;
static const double most_rows = 1e18;

static double type_bytes(const struct type *type)
{
    switch (type->id) {
    case TYPE_BOOLEAN:
        return 1;
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_DATE:
        return 4;
    case TYPE_TEXT:
    case TYPE_VARCHAR:
    case TYPE_CHAR:
        return type->has_modifier ? fmin(type->precision + 1, VARIABLE_BYTES) : VARIABLE_BYTES;
    case TYPE_UUID:
        return 17;
    case TYPE_JSON:
    case TYPE_JSONB:
    case TYPE_BYTEA:
    case TYPE_ARRAY:
    case TYPE_STRUCT:
        return DOCUMENT_BYTES;
    default:
        return 8;
    }
}

static struct column_estimate guess_column(const struct type *type, double rows)
{
    double distinct = type->id == TYPE_BOOLEAN ? 2
                      : type->id == TYPE_ENUM  ? (double)type->label_count
                                              : fmax(rows / ROWS_A_VALUE, fmin(rows, ROWS_A_VALUE));

    return (struct column_estimate){type_bytes(type), .distinct = fmax(distinct, 1)};
}

static struct column_estimate estimate_expr(const struct expr *expr, const struct estimate *input)
{
    if (expr->kind == EXPR_COLUMN) {
        assert(input->columns);
        return input->columns[expr->column];
    }
    return guess_column(expr->type, expr_reads_columns(expr) ? input->rows : 0);
}

static double count_keys(const struct expr *const *keys, size_t count, const struct estimate *input)
{
    double distinct = 1;

    for (size_t i = 0; i < count; i++) {
        distinct = fmin(distinct * estimate_expr(keys[i], input).distinct, fmax(input->rows, 1));
    }
    return distinct;
}

/* The share of rows that pass. With an `input`, an equality counts its column's values. */
static double share_of(const struct expr *condition, const struct estimate *input)
{
    bool is_and = condition->kind == EXPR_AND;
    double share = is_and;

    if (is_and || condition->kind == EXPR_OR) {
        for (size_t i = 0; i < condition->argument_count; i++) {
            double part = share_of(condition->arguments[i], input);

            share = is_and ? share * part : share + part - share * part;
        }
        return share;
    }
    if (expr_is_key_equality(condition)) {
        const struct expr *left = condition->arguments[0];
        bool is_known = input && (estimate_expr(left, input).is_key ||
                                  estimate_expr(left, input).distinct < 1 / equality_share);

        return is_known ? 1 / estimate_expr(left, input).distinct : equality_share;
    }
    if (expr_is_call(condition, "not", 1)) {
        return 1 - share_of(condition->arguments[0], input);
    }
    if (expr_is_call(condition, "<>", 2) || expr_is_call(condition, "is not null", 1)) {
        return 1 - equality_share;
    }
    return condition->kind == EXPR_CONSTANT ? value_is_true(&condition->constant) : other_share;
}

double estimate_stored_bytes(const struct estimate *estimate)
{
    double bytes = ENTRY_BYTES;

    for (size_t i = 0; i < estimate->column_count; i++) {
        bytes += estimate->columns[i].bytes;
    }
    return bytes * estimate->rows;
}

static void estimate_scan(const struct plan_table *table, const struct plan_scan *scan,
                          struct estimate *out)
{
    const struct table_schema *schema = table->schema;
    struct column_list key = schema->primary_key.count ? schema->primary_key : schema->identity;
    bool is_clock = strcmp(schema->name, PLAN_CLOCK_TABLE) == 0;

    out->rows = is_clock ? 1 : (double)table->estimated_rows;
    for (size_t i = 0; i < scan->columns.count; i++) {
        out->columns[i] = guess_column(schema->columns[scan->columns.columns[i]].type, out->rows);
        if (key.count == 1 && key.columns[0] == scan->columns.columns[i]) {
            out->columns[i].distinct = fmax(out->rows, 1);
            out->columns[i].is_key = true;
        }
    }
}

/* Rows are taken to find their partners in the side that has a table's key. */
static void estimate_join(const struct plan_join *join, const struct estimate *const inputs[2],
                          struct estimate *out)
{
    double left = inputs[0]->rows;
    double values[2] = {0};
    double keyed = 0;

    for (size_t side = 0; side < 2; side++) {
        values[side] = count_keys(join->keys[side], join->key_count, inputs[side]);
        if (join->key_count == 1 && estimate_expr(join->keys[side][0], inputs[side]).is_key) {
            keyed = fmax(keyed, estimate_expr(join->keys[side][0], inputs[side]).distinct);
        }
    }
    double pairs = left * inputs[1]->rows / (keyed > 0 ? keyed : fmax(values[0], values[1])) *
                   (join->condition ? share_of(join->condition, NULL) : 1);

    out->state_bytes = estimate_stored_bytes(inputs[0]) + estimate_stored_bytes(inputs[1]);
    out->rows = join->kind == PLAN_INNER_JOIN  ? pairs
                : join->kind == PLAN_LEFT_JOIN ? fmax(pairs, left)
                : join->kind == PLAN_FULL_JOIN ? fmax(pairs, fmax(left, inputs[1]->rows))
                : join->kind == PLAN_SEMI_JOIN ? fmin(pairs, left)
                : join->kind == PLAN_ANTI_JOIN ? fmax(left - pairs, left * other_share)
                                               : left;
}

static void estimate_aggregate(const struct plan_aggregate *aggregate, const struct estimate *input,
                               struct estimate *out)
{
    out->rows = count_keys(aggregate->keys, aggregate->key_count, input);
    for (size_t i = 0; i < aggregate->key_count; i++) {
        out->columns[i] = estimate_expr(aggregate->keys[i], input);
    }
    for (size_t i = 0; i < aggregate->call_count; i++) {
        const struct aggregate_call *call = &aggregate->calls[i];
        enum aggregate_kind kind = call->function->kind;
        bool keeps_values =
            call->distinct || (kind != AGGREGATE_COUNT && kind != AGGREGATE_ACCUMULATED);

        out->columns[aggregate->key_count + i] = guess_column(call->type, out->rows);
        if (keeps_values && call->argument) {
            out->state_bytes +=
                input->rows * (ENTRY_BYTES + estimate_expr(call->argument, input).bytes);
        }
    }
    out->state_bytes += estimate_stored_bytes(out);
}

/* The node's columns start as those of its inputs. */
static void estimate_node(const struct plan_node *node, const struct estimate *const inputs[2],
                          struct estimate *out)
{
    const struct estimate *input = inputs[0];

    out->rows = input->rows;
    switch (node->kind) {
    case PLAN_FILTER:
        out->rows *= share_of(node->filter.condition, input);
        break;
    case PLAN_PROJECT:
        for (size_t i = 0; i < node->column_count; i++) {
            out->columns[i] = estimate_expr(node->project.exprs[i], input);
        }
        break;
    case PLAN_JOIN:
        estimate_join(&node->join, inputs, out);
        break;
    case PLAN_AGGREGATE:
        estimate_aggregate(&node->aggregate, input, out);
        break;
    case PLAN_UNION:
        out->rows += inputs[1]->rows;
        break;
    case PLAN_UNNEST:
        out->rows *= ARRAY_LENGTH;
        break;
    case PLAN_BOUND:
        out->rows *= other_share;
        out->state_bytes = estimate_stored_bytes(input) + estimate_stored_bytes(inputs[1]);
        break;
    case PLAN_TOP:
        out->rows =
            fmin(out->rows, (double)node->top.limit *
                                count_keys(node->top.partition, node->top.partition_count, input));
        out->state_bytes = estimate_stored_bytes(input);
        break;
    default:
        out->state_bytes = estimate_stored_bytes(out);
        break;
    }
}

const struct estimate *estimate_nodes(const struct plan *plan, const struct node_list *nodes,
                                      struct arena *arena)
{
    static const struct estimate none = {0};
    struct estimate *estimates = arena_alloc(arena, nodes->count, sizeof *estimates);

    for (size_t i = 0; i < nodes->count; i++) {
        const struct plan_node *node = nodes->items[i].node;
        const struct estimate *inputs[] = {&none, &none};
        struct estimate *out = &estimates[i];
        size_t filled = 0;

        *out = (struct estimate){.rows = 1, .column_count = node->column_count};
        out->columns = arena_alloc(arena, node->column_count, sizeof *out->columns);
        for (size_t side = 0; side < node->input_count; side++) {
            inputs[side] = &estimates[node_list_find(nodes, node->inputs[side])];
            for (size_t j = 0; j < inputs[side]->column_count && filled < node->column_count; j++) {
                out->columns[filled++] = inputs[side]->columns[j];
            }
        }
        while (filled < node->column_count) {
            out->columns[filled++] = guess_column(type_simple(TYPE_DOUBLE), inputs[0]->rows);
        }
        if (node->kind == PLAN_SCAN) {
            estimate_scan(&plan->tables[node->scan.table], &node->scan, out);
        } else if (node->input_count) {
            estimate_node(node, inputs, out);
        }
        out->rows = fmin(ceil(out->rows), most_rows);
    }
    return estimates;
}
