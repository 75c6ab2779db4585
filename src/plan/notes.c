#include "plan/notes.h"

#include <assert.h>

struct note *note_of(const struct builder *builder, const struct relation *relation)
{
    assert(relation);
    return &builder->notes[relation->serial];
}

static void note_join_identity(struct builder *builder, const struct relation *join,
                               struct note *note)
{
    assert(join->inputs[1]);
    const struct note *left = note_of(builder, join->inputs[0]);
    const struct note *right = note_of(builder, join->inputs[1]);
    /* A padded row must also differ from the match that replaces it. */
    bool tells_padding = right->identity.count &&
                         ids_has(join->inputs[1]->not_null, right->identity.items[0]->column);

    note->has_identity = left->has_identity && right->has_identity && !left->is_grouped &&
                         !right->is_grouped && !join->is_lookup &&
                         (join->join_kind == PLAN_INNER_JOIN ||
                          (join->join_kind == PLAN_LEFT_JOIN && tells_padding));
    note->identity = exprs_joined(left->identity, right->identity, builder->planner->scratch);
}

static void note_identity(struct builder *builder, const struct relation *relation)
{
    struct planner *planner = builder->planner;
    struct note *note = note_of(builder, relation);

    if (note->relation) {
        return;
    }
    note->relation = relation;
    for (size_t side = 0; side < 2 && relation->inputs[side]; side++) {
        note_identity(builder, relation->inputs[side]);
    }
    if (relation->kind == RELATION_SCAN) {
        const struct table_schema *schema = planner->tables[relation->table].schema;

        note->has_identity = note->is_direct = schema->identity.count > 0;
        for (size_t i = 0; i < schema->identity.count; i++) {
            size_t column = schema->identity.columns[i];

            note->has_identity = note->has_identity && !schema->columns[column].unavailable;
            exprs_add(&note->identity, relation->results.items[column], planner->scratch);
        }
    } else if (relation->kind == RELATION_GROUP) {
        note->has_identity = ids_next(relation->carried, 0) == NO_INDEX;
        note->is_direct = note->is_grouped = true;
        note->identity = relation->defined;
    } else if (relation->kind == RELATION_JOIN) {
        note_join_identity(builder, relation, note);
    } else if (relation->kind == RELATION_FILTER || relation->kind == RELATION_SHARED ||
               (relation->kind == RELATION_MAP && !relation->hides_input)) {
        *note = *note_of(builder, relation->inputs[0]);
        note->relation = relation;
    }
}

bool note_needs_column(const struct note *note, const struct expr *column)
{
    return ids_has(note->needed, column->column);
}

static bool needs_any(const struct note *note, struct ids columns)
{
    for (size_t id = 0; (id = ids_next(columns, id)) != NO_INDEX; id++) {
        if (ids_has(note->needed, id)) {
            return true;
        }
    }
    return false;
}

bool note_is_idle(const struct note *note)
{
    const struct relation *relation = note->relation;
    bool only_adds = relation->kind == RELATION_WINDOW ||
                     (relation->kind == RELATION_JOIN &&
                      (relation->join_kind == PLAN_MARK_JOIN ||
                       (relation->join_kind == PLAN_LEFT_JOIN && relation->is_lookup &&
                        !needs_any(note, relation->inputs[1]->columns))));

    for (size_t i = 0; only_adds && i < relation->results.count; i++) {
        only_adds = !note_needs_column(note, relation->results.items[i]);
    }
    return only_adds;
}

struct relation note_pruned(struct planner *planner, const struct note *note)
{
    const struct relation *whole = note->relation;
    struct relation kept = *whole;
    size_t count = whole->results.count;
    struct aggregate_call *calls =
        arena_alloc(planner->scratch, whole->calls ? count : 0, sizeof *calls);
    struct window_call *windows =
        arena_alloc(planner->scratch, whole->windows ? count : 0, sizeof *windows);

    kept.results = (struct exprs){0};
    for (size_t i = 0; i < count; i++) {
        if (!note_needs_column(note, whole->results.items[i])) {
            continue;
        }
        if (whole->calls) {
            calls[kept.results.count] = whole->calls[i];
        } else if (whole->windows) {
            windows[kept.results.count] = whole->windows[i];
        }
        exprs_add(&kept.results, whole->results.items[i], planner->scratch);
    }
    kept.calls = calls;
    kept.windows = windows;
    if (whole->defined.count == 0 || whole->kind == RELATION_UNNEST) {
        return kept;
    }
    kept.exprs = kept.right_exprs = kept.defined = (struct exprs){0};
    for (size_t i = 0; i < whole->defined.count; i++) {
        const struct expr *column = whole->defined.items[i];

        if (note_needs_column(note, column) ||
            (whole->kind == RELATION_GROUP && !ids_has(whole->carried, column->column))) {
            exprs_add(&kept.defined, column, planner->scratch);
            exprs_add(&kept.exprs, whole->exprs.items[i], planner->scratch);
            if (whole->kind == RELATION_UNION) {
                exprs_add(&kept.right_exprs, whole->right_exprs.items[i], planner->scratch);
            }
        }
    }
    return kept;
}

static bool stores_rows(const struct relation *relation)
{
    return relation->kind == RELATION_JOIN || relation->kind == RELATION_TOP ||
           relation->kind == RELATION_WINDOW;
}

struct ids note_needed_from(struct builder *builder, const struct note *note, size_t side)
{
    struct planner *planner = builder->planner;
    const struct relation *relation = note->relation;
    const struct note *input = note_of(builder, relation->inputs[side]);
    bool passes_on = relation->kind != RELATION_GROUP && relation->kind != RELATION_UNION &&
                     !relation->hides_input && (side == 0 || relation->join_kind <= PLAN_FULL_JOIN);
    struct ids needed =
        ids_union(passes_on ? note->needed : (struct ids){0}, (struct ids){0}, planner->scratch);
    struct exprs read = {0};

    if (note_is_idle(note)) {
        return needed;
    }
    struct relation kept = note_pruned(planner, note);

    if (relation->kind == RELATION_UNION) {
        read = side ? kept.right_exprs : kept.exprs;
    } else {
        relation_mapped(&kept, mapping_into_list(planner, &read));
    }
    /* A join indexes a set without reading, and equal rows fall into the order of their keys. */
    if (stores_rows(relation) && input->has_identity) {
        exprs_add_all(&read, &input->identity, planner->scratch);
    }
    for (size_t i = 0; i < read.count; i++) {
        expr_add_columns(read.items[i], &needed, planner->scratch);
    }
    return needed;
}

static void note_needs(struct builder *builder, size_t last)
{
    for (size_t serial = last; serial > 0; serial--) {
        const struct note *note = &builder->notes[serial];
        const struct relation *relation = note->relation;

        for (size_t side = 0; relation && side < 2 && relation->inputs[side]; side++) {
            struct note *input = note_of(builder, relation->inputs[side]);

            if (side == 0 || !note_is_idle(note)) {
                input->needed = ids_union(input->needed, note_needed_from(builder, note, side),
                                          builder->planner->scratch);
            }
        }
    }
}

struct builder notes_take(struct planner *planner, const struct relation *relation,
                          struct exprs outputs)
{
    struct builder builder = {
        planner, .notes = arena_alloc(planner->scratch, relation->serial + 1, sizeof(struct note))};
    struct note *root = note_of(&builder, relation);

    note_identity(&builder, relation);
    for (size_t i = 0; i < outputs.count; i++) {
        expr_add_columns(outputs.items[i], &root->needed, planner->scratch);
    }
    note_needs(&builder, relation->serial);
    return builder;
}
