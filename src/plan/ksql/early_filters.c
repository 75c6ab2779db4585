/* Finds what a WHERE asks of each side of a join of streams, which then need not keep the rest. */
#include "plan/exprs.h"
#include "plan/ksql/draft.h"

/* Whether evaluating it once more shows nowhere: it logs no error, and gives the same value. */
static bool is_quiet(const struct expr *expr)
{
    bool quiet =
        expr->kind != EXPR_CALL || (expr->function->never_fails && !expr->function->forgives);

    for (size_t i = 0; quiet && i < expr->argument_count; i++) {
        quiet = is_quiet(expr->arguments[i]);
    }
    return quiet;
}

static struct ids columns_of_side(const struct stream_node *join, int side, struct arena *arena)
{
    size_t first = side == 0 ? 0 : join->inputs[0]->column_count;
    struct ids columns = {0};

    for (size_t i = 0; i < join->inputs[side]->column_count; i++) {
        ids_add(&columns, first + i, arena);
    }
    return columns;
}

void draft_filter_early(struct draft *draft, struct stream_node *node, const struct expr *where)
{
    struct exprs conjuncts = {0};

    if (node->kind != STREAM_JOIN || node->inputs[1]->is_table ||
        node->join.kind != STREAM_INNER_JOIN) {
        return;
    }
    exprs_add_conjuncts(&conjuncts, where, draft->arena);
    for (int side = 0; side < 2; side++) {
        struct ids columns = columns_of_side(node, side, draft->arena);
        struct exprs own = {0};

        /* Skipping a pair would also skip the error of an earlier part. */
        for (size_t i = 0; i < conjuncts.count && is_quiet(conjuncts.items[i]); i++) {
            if (expr_reads_only(conjuncts.items[i], columns)) {
                exprs_add(&own, conjuncts.items[i], draft->arena);
            }
        }
        node->join.keeps[side] = exprs_conjunction(&own, draft->arena);
    }
}
