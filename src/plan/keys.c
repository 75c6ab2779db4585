/* Draws conclusions from the rules, and chooses among the candidates for a key. */
#include "plan/reasoner.h"

static void assume(struct reasoner *reasoner, struct fact *fact)
{
    if (!fact->holds) {
        fact->holds = true;
        fact->next_pending = reasoner->pending;
        reasoner->pending = fact;
    }
}

static void forget(struct reasoner *reasoner)
{
    for (struct fact *fact = reasoner->facts; fact; fact = fact->next) {
        fact->held = fact->holds;
        fact->holds = false;
    }
    for (struct use *use = reasoner->rules; use; use = use->next) {
        use->rule->missing = use->rule->premise_count;
    }
    assume(reasoner, reasoner->always);
}

static void conclude(struct reasoner *reasoner, bool with_constants)
{
    while (reasoner->pending) {
        struct fact *fact = reasoner->pending;

        reasoner->pending = fact->next_pending;
        for (struct use *use = fact->uses; use; use = use->next) {
            if (--use->rule->missing == 0 && (with_constants || !use->rule->is_constant)) {
                assume(reasoner, use->rule->conclusion);
            }
        }
    }
}

static bool remaining_give(struct reasoner *reasoner, const struct fact *goal, bool with_constants)
{
    forget(reasoner);
    for (size_t i = 0; i < reasoner->candidate_count; i++) {
        if (!reasoner->candidates[i].is_dropped) {
            assume(reasoner, reasoner_equal(reasoner, reasoner->candidates[i].id));
        }
    }
    conclude(reasoner, with_constants);
    return goal->holds;
}

bool relation_is_unique(struct planner *planner, const struct relation *relation,
                        struct exprs exprs)
{
    size_t visits = 0;
    struct reasoner reasoner = {.planner = planner, .visits = &visits};
    struct fact *row = reasoner_start(&reasoner, relation);

    forget(&reasoner);
    for (size_t i = 0; i < exprs.count; i++) {
        size_t id = expr_plain_column(exprs.items[i]);

        if (id != NO_INDEX) {
            assume(&reasoner, reasoner_equal(&reasoner, id));
        }
    }
    conclude(&reasoner, true);
    bool is_unique = row->holds;

    arena_free(&reasoner.arena);
    return is_unique;
}

/* The output that shows the column, or else one that always equals it. */
static size_t find_output(struct reasoner *reasoner, struct exprs outputs, size_t id)
{
    size_t found = NO_INDEX;

    for (size_t i = 0; i < outputs.count; i++) {
        size_t shown = expr_plain_column(outputs.items[i]);

        if (shown == NO_INDEX || !type_has_equality(outputs.items[i]->type)) {
            continue;
        }
        if (shown == id) {
            return i;
        }
        if (found == NO_INDEX && reasoner_class(reasoner, shown) == reasoner_class(reasoner, id)) {
            found = i;
        }
    }
    return found;
}

/* A key of GROUP BY is needless only if a table's key among the others determines it. */
static bool follows_from_tables(struct reasoner *reasoner, const struct fact *row, size_t id)
{
    bool has_table = false;

    remaining_give(reasoner, row, false);
    forget(reasoner);
    for (struct fact *fact = reasoner->facts; fact; fact = fact->next) {
        if (fact->is_table_row && fact->held) {
            assume(reasoner, fact);
            has_table = true;
        }
    }
    conclude(reasoner, false);
    return has_table && reasoner_equal(reasoner, id)->holds;
}

/* Where two determine each other, a grouped primary key stays, and otherwise the earlier one. */
static void drop_needless(struct reasoner *reasoner, const struct fact *row, bool with_constants)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = reasoner->candidate_count; i-- > 0;) {
            struct candidate *candidate = &reasoner->candidates[i];
            bool is_favoured = candidate->is_group_key && ids_has(reasoner->primary, candidate->id);

            if (!candidate->is_dropped && is_favoured == pass) {
                candidate->is_dropped = true;
                candidate->is_dropped = candidate->is_group_key
                                            ? follows_from_tables(reasoner, row, candidate->id)
                                            : remaining_give(reasoner, row, with_constants);
            }
        }
    }
}

static struct column_list list_remaining(struct reasoner *reasoner)
{
    size_t *places =
        arena_alloc(reasoner->planner->scratch, reasoner->candidate_count, sizeof *places);
    struct ids listed = {0};
    size_t count = 0;

    for (size_t i = 0; i < reasoner->candidate_count; i++) {
        const struct candidate *candidate = &reasoner->candidates[i];

        if (!candidate->is_dropped && !ids_has(listed, candidate->output)) {
            ids_add(&listed, candidate->output, &reasoner->arena);
            places[count++] = candidate->output;
        }
    }
    return (struct column_list){places, count};
}

bool reasoner_find_key(struct planner *planner, const struct relation *relation,
                       struct exprs outputs, size_t *visits, struct column_list *out)
{
    struct reasoner reasoner = {.planner = planner, .visits = visits};
    struct fact *row = reasoner_start(&reasoner, relation);

    for (size_t i = 0; i < reasoner.candidate_count; i++) {
        struct candidate *candidate = &reasoner.candidates[i];

        candidate->output = find_output(&reasoner, outputs, candidate->id);
        candidate->is_dropped = candidate->output == NO_INDEX;
    }
    /* A filter such as tenant = 1 shortens a key only if the whole key is not in the output. */
    bool with_constants = !remaining_give(&reasoner, row, false);
    bool has_key = !with_constants || remaining_give(&reasoner, row, true);

    if (has_key) {
        drop_needless(&reasoner, row, with_constants);
        *out = list_remaining(&reasoner);
    }
    arena_free(&reasoner.arena);
    return has_key;
}

bool relation_find_key(struct planner *planner, const struct relation *relation,
                       struct exprs outputs, struct column_list *out)
{
    size_t visits = 0;

    return reasoner_find_key(planner, relation, outputs, &visits, out);
}

bool relation_key_columns(struct planner *planner, const struct relation *relation,
                          struct exprs *out)
{
    struct exprs columns = {0};
    struct column_list key;

    for (size_t id = 0; (id = ids_next(relation->columns, id)) != NO_INDEX; id++) {
        exprs_add(&columns, expr_column(planner->scratch, id, planner->types[id]),
                  planner->scratch);
    }
    if (!relation_find_key(planner, relation, columns, &key)) {
        return false;
    }
    for (size_t i = 0; i < key.count && columns.items; i++) {
        exprs_add(out, columns.items[key.columns[i]], planner->scratch);
    }
    return true;
}
