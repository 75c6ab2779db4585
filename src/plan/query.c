#include "plan/query.h"

source_set query_sources_of(const struct query *query, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        return source_bit(query->slots[expr->column].source);
    }
    source_set sources = 0;

    for (size_t i = 0; i < expr->argument_count; i++) {
        sources |= query_sources_of(query, expr->arguments[i]);
    }
    return sources;
}

static bool equal_or_absent(const struct expr *left, const struct expr *right)
{
    return left && right ? expr_equal(left, right) : left == right;
}

size_t grouping_add_call(struct grouping *grouping, const struct aggregate_call *call,
                         struct arena *arena)
{
    for (size_t i = 0; i < grouping->call_count; i++) {
        const struct aggregate_call *earlier = &grouping->calls[i];

        if (earlier->function == call->function && earlier->distinct == call->distinct &&
            !call->more_count && !call->order.count && !earlier->order.count &&
            equal_or_absent(earlier->argument, call->argument) &&
            equal_or_absent(earlier->filter, call->filter)) {
            return i;
        }
    }
    grouping->calls = arena_extend(arena, grouping->calls, grouping->call_count, sizeof *call);
    grouping->calls[grouping->call_count] = *call;
    return grouping->call_count++;
}

void grouping_add_key(struct grouping *grouping, const struct expr *key, struct arena *arena)
{
    if (exprs_find(&grouping->keys, key) == NO_INDEX) {
        exprs_add(&grouping->keys, key, arena);
    }
}

bool grouping_has_primary_key(const struct grouping *grouping, const struct source *source)
{
    for (size_t i = 0; i < source->primary_key.count; i++) {
        size_t position = source->primary_key.columns[i];
        struct expr column = {.kind = EXPR_COLUMN,
                              .type = source->schema->columns[position].type,
                              .column = source->first_slot + position};

        if (exprs_find(&grouping->keys, &column) == NO_INDEX) {
            return false;
        }
    }
    return source->primary_key.count > 0;
}
