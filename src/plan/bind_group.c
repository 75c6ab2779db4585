/* GROUP BY, with its grouping sets, and what a grouped query may read. */
#include "plan/binder.h"

enum {
    MOST_GROUPING_SETS = 256,
    MOST_GROUPING_ARGUMENTS = 31,
};

struct sets {
    struct ids *items;
    size_t count;
};

struct set_binder {
    struct binder *binder;
    const struct bound_query *query;
    struct group_reader *reader;
    struct arena *scratch;
};

static bool refuse_evaluation(const struct call *call, struct value *out)
{
    (void)out;
    return call_fail(call, "grouping() has no value outside a group");
}

static const struct function function_grouping = {
    .name = "grouping", .eval = refuse_evaluation, .accepts_null = true};

const struct expr *bind_grouping_call(struct binder *binder, const struct sql_expr *syntax)
{
    struct level *level = binder->at.level;
    size_t count = syntax->arguments.count;

    if (level->no_aggregates_in || count == 0 || count > MOST_GROUPING_ARGUMENTS) {
        binder_fail(binder, syntax->position, ERROR_INVALID, "grouping() cannot be used like this");
        error_hint(binder->err,
                   "Give it 1 to %d keys of GROUP BY, in the select list, HAVING or "
                   "ORDER BY.",
                   MOST_GROUPING_ARGUMENTS);
        return NULL;
    }
    const struct expr **keys = bind_arguments(binder, syntax, NULL);

    level->has_grouping_call = true;
    return keys ? expr_call(binder->arena, &function_grouping, type_simple(TYPE_INTEGER), keys,
                            count)
                : NULL;
}

static bool add_set(struct set_binder *setter, struct sets *sets, struct ids set,
                    struct sql_position position)
{
    if (sets->count == MOST_GROUPING_SETS) {
        binder_fail(setter->binder, position, ERROR_UNSUPPORTED, "too many grouping sets");
        error_hint(setter->binder->err, "The limit is %d.", MOST_GROUPING_SETS);
        return false;
    }
    sets->items = arena_extend(setter->scratch, sets->items, sets->count, sizeof set);
    sets->items[sets->count++] = set;
    return true;
}

static bool reads_call(const struct level *level, const struct expr *key)
{
    bool is_call = exprs_find(&level->grouping.draft.results, key) != NO_INDEX ||
                   (key->kind == EXPR_CALL && key->function == &function_grouping);

    for (size_t i = 0; !is_call && i < level->window_count; i++) {
        is_call = exprs_find(&level->windows[i].results, key) != NO_INDEX;
    }
    for (size_t i = 0; !is_call && i < key->argument_count; i++) {
        is_call = reads_call(level, key->arguments[i]);
    }
    return is_call;
}

/* An expression, or a list of them in parentheses. */
static bool add_keys(struct set_binder *setter, const struct sql_expr *syntax, struct ids *set)
{
    struct binder *binder = setter->binder;
    struct group_reader *reader = setter->reader;

    if (syntax->kind == SQL_ROW) {
        for (size_t i = 0; i < syntax->arguments.count; i++) {
            if (!add_keys(setter, syntax->arguments.items[i], set)) {
                return false;
            }
        }
        return true;
    }
    const struct expr *key = bind_key(binder, syntax, setter->query, "GROUP BY");

    if (!key || !binder_require_equality(binder, key, syntax->position)) {
        return false;
    }
    if (reads_call(binder->at.level, key)) {
        binder_fail(binder, syntax->position, ERROR_INVALID,
                    "aggregate and window functions are not allowed in GROUP BY");
        error_hint(binder->err, "That column holds one. Group by the other columns.");
        return false;
    }
    if (exprs_find(&reader->keys, key) == NO_INDEX) {
        exprs_add(&reader->keys, key, setter->scratch);
    }
    ids_add(set, exprs_find(&reader->keys, key), setter->scratch);
    return true;
}

/* Each set of `sets` with each of `more`. */
static bool multiply(struct set_binder *setter, struct sets *sets, struct sets more,
                     struct sql_position position)
{
    struct sets product = {0};

    for (size_t i = 0; i < sets->count; i++) {
        for (size_t j = 0; j < more.count; j++) {
            if (!add_set(setter, &product,
                         ids_union(sets->items[i], more.items[j], setter->scratch), position)) {
                return false;
            }
        }
    }
    *sets = product;
    return true;
}

/* Adds the sets that an element of GROUP BY stands for. */
static bool add_sets(struct set_binder *setter, const struct sql_expr *syntax, struct sets *sets)
{
    struct ids choices[2] = {0};
    struct sets cube = {&choices[0], 1};
    struct ids prefix = {0};

    if (syntax->kind < SQL_ROLLUP) {
        return add_keys(setter, syntax, &prefix) && add_set(setter, sets, prefix, syntax->position);
    }
    for (size_t i = 0; i < syntax->arguments.count; i++) {
        const struct sql_expr *item = syntax->arguments.items[i];
        bool is_added = true;

        choices[1] = (struct ids){0};
        if (syntax->kind == SQL_GROUPING_SETS) {
            is_added = add_sets(setter, item, sets);
        } else if (syntax->kind == SQL_CUBE) {
            is_added = add_keys(setter, item, &choices[1]) &&
                       multiply(setter, &cube, (struct sets){choices, 2}, syntax->position);
        } else {
            is_added = add_set(setter, sets, ids_union(prefix, choices[0], setter->scratch),
                               syntax->position) &&
                       add_keys(setter, item, &prefix);
        }
        if (!is_added) {
            return false;
        }
    }
    for (size_t i = 0; syntax->kind == SQL_CUBE && i < cube.count; i++) {
        if (!add_set(setter, sets, cube.items[i], syntax->position)) {
            return false;
        }
    }
    return syntax->kind != SQL_ROLLUP || add_set(setter, sets, prefix, syntax->position);
}

static bool sets_equal(struct ids left, struct ids right, size_t key_count)
{
    for (size_t i = 0; i < key_count; i++) {
        if (ids_has(left, i) != ids_has(right, i)) {
            return false;
        }
    }
    return true;
}

bool bind_group_by(struct binder *binder, const struct bound_query *query,
                   struct group_reader *reader)
{
    struct level *level = binder->at.level;
    const struct sql_exprs *elements = &level->select->group_by;
    struct set_binder setter = {binder, query, reader, binder->planner->scratch};
    struct sets sets = {arena_alloc(setter.scratch, 1, sizeof *sets.items), 1};

    level->no_aggregates_in = level->no_windows_in = "GROUP BY";
    level->no_sets_in = NULL;
    for (size_t i = 0; i < elements->count; i++) {
        struct sets more = {0};

        if (!add_sets(&setter, elements->items[i], &more) ||
            !multiply(&setter, &sets, more, elements->items[i]->position)) {
            return false;
        }
    }
    reader->binder = binder;
    reader->sets = sets.items;
    for (size_t i = 0; i < sets.count; i++) {
        bool is_repeated = false;

        for (size_t j = 0; level->select->has_distinct_sets && j < reader->set_count; j++) {
            is_repeated |= sets_equal(sets.items[i], reader->sets[j], reader->keys.count);
        }
        if (!is_repeated) {
            reader->sets[reader->set_count++] = sets.items[i];
        }
    }
    reader->written_count = reader->keys.count;
    return true;
}

static void report_ungrouped(struct binder *binder, const struct expr *column)
{
    const struct level *level = binder->at.level;
    struct ids wanted = {0};

    ids_add(&wanted, column->column, binder->planner->scratch);
    binder_fail(binder, binder->planner->position, ERROR_INVALID,
                "a column must appear in GROUP BY or be used in an aggregate function");
    for (size_t i = 0; i < level->reference_count; i++) {
        const struct field *field = level->references[i].field;

        if (expr_reads_any(field->expr, wanted)) {
            binder_fail(
                binder, level->references[i].position, ERROR_INVALID,
                "column \"%s%s%s\" must appear in GROUP BY or be used in an aggregate function",
                field->table ? field->table : "", field->table ? "." : "", field->name);
            break;
        }
    }
    error_hint(binder->err, "Add it to GROUP BY, or wrap it in an aggregate such as max().");
}

/* Whether every grouping set has the primary key of the column's table. */
static bool is_determined(const struct group_reader *reader, const struct expr *column)
{
    const struct planner *planner = reader->binder->planner;

    for (size_t i = 0; i < planner->scan_count; i++) {
        const struct relation *scan = planner->scans[i];
        struct column_list key = planner->tables[scan->table].schema->primary_key;
        bool is_grouped = key.count && ids_has(scan->columns, column->column);

        for (size_t j = 0; is_grouped && j < key.count; j++) {
            size_t place = exprs_find(&reader->keys, scan->results.items[key.columns[j]]);

            for (size_t set = 0; set < reader->set_count; set++) {
                is_grouped = is_grouped && place != NO_INDEX && ids_has(reader->sets[set], place);
            }
        }
        if (is_grouped) {
            return true;
        }
    }
    return false;
}

static const struct expr *read_grouping(struct group_reader *reader, const struct expr *call)
{
    struct binder *binder = reader->binder;
    struct exprs branches = {0};

    for (size_t set = 0; set < reader->set_count; set++) {
        int64_t mask = 0;

        for (size_t i = 0; i < call->argument_count; i++) {
            size_t key = exprs_find(&reader->keys, call->arguments[i]);

            if (key >= reader->written_count) {
                binder_fail(binder, binder->planner->position, ERROR_INVALID,
                            "an argument of grouping() is not in GROUP BY");
                error_hint(binder->err, "Give it only expressions that are grouped.");
                return call;
            }
            mask = mask << 1 | !ids_has(reader->sets[set], key);
        }
        if (set + 1 < reader->set_count) {
            const struct expr *number =
                expr_constant(binder->arena, value_integer((int64_t)set), call->type);

            exprs_add(&branches, expr_compare("=", reader->set_number, number, binder->arena),
                      binder->arena);
        }
        exprs_add(&branches, expr_constant(binder->arena, value_integer(mask), call->type),
                  binder->arena);
    }
    return expr_compound(binder->arena, EXPR_CASE, call->type, branches.items, branches.count);
}

static const struct expr *read_group(void *context, const struct expr *expr)
{
    struct group_reader *reader = context;
    struct planner *planner = reader->binder->planner;
    /* A constant stays one even if it is also a key: functions may rely on that. */
    size_t key = expr->kind == EXPR_CONSTANT ? NO_INDEX : exprs_find(&reader->keys, expr);

    if (key != NO_INDEX) {
        return reader->columns.items[key];
    }
    if (expr->kind == EXPR_CALL && expr->function == &function_grouping) {
        return read_grouping(reader, expr);
    }
    if (expr->kind != EXPR_COLUMN || !ids_has(reader->input, expr->column) || planner->failed) {
        return NULL;
    }
    if (!is_determined(reader, expr)) {
        report_ungrouped(reader->binder, expr);
        return expr;
    }
    exprs_add(&reader->keys, expr, planner->scratch);
    exprs_add(&reader->columns, planner_column(planner, expr->type), planner->scratch);
    return reader->columns.items[reader->columns.count - 1];
}

static const struct expr *read_whole(void *context, const struct expr *expr)
{
    struct group_reader *reader = context;
    size_t key = reader->set_count > 1 && expr->kind == EXPR_CONSTANT
                     ? exprs_find(&reader->keys, expr)
                     : NO_INDEX;

    return key == NO_INDEX ? expr_rewrite(expr, read_group, reader, reader->binder->arena)
                           : reader->columns.items[key];
}

struct mapping group_reader_mapping(struct group_reader *reader, const struct relation *input)
{
    struct planner *planner = reader->binder->planner;

    reader->input = input->columns;
    reader->set_number = planner_column(planner, type_simple(TYPE_INTEGER));
    for (size_t i = 0; i < reader->keys.count; i++) {
        exprs_add(&reader->columns, planner_column(planner, reader->keys.items[i]->type),
                  planner->scratch);
    }
    return (struct mapping){read_whole, reader, planner->scratch};
}

/* The groups of one set, from a draft that has all the keys. `row` is what it gives the union. */
static const struct relation *group_set(struct group_reader *reader, struct relation all,
                                        size_t set, struct exprs *row)
{
    struct planner *planner = reader->binder->planner;
    struct relation group = all;

    group.exprs = group.defined = (struct exprs){0};
    for (size_t i = 0; i < all.exprs.count; i++) {
        const struct expr *column = all.defined.items[i];

        if (i >= reader->written_count || ids_has(reader->sets[set], i)) {
            exprs_add(&group.exprs, all.exprs.items[i], planner->scratch);
            exprs_add(&group.defined, column, planner->scratch);
        } else {
            column = expr_null(column->type, planner->arena);
        }
        exprs_add(row, column, planner->scratch);
    }
    exprs_add_all(row, &all.results, planner->scratch);
    exprs_add(row,
              expr_constant(planner->arena, value_integer((int64_t)set), reader->set_number->type),
              planner->scratch);
    return relation_make(planner, group);
}

void group_reader_build(struct group_reader *reader, struct stage *stage)
{
    struct planner *planner = stage->planner;
    struct relation all = reader->binder->at.level->grouping.draft;
    struct relation both = {.kind = RELATION_UNION};

    all.exprs = exprs_joined(reader->keys, (struct exprs){0}, planner->scratch);
    all.defined = reader->columns;
    for (size_t i = reader->written_count; i < all.defined.count; i++) {
        ids_add(&all.carried, all.defined.items[i]->column, planner->scratch);
    }
    stage_unnest(stage, &all.exprs, &(struct ordering){0});
    all = relation_mapped(&all, stage_mapping(stage));
    all.inputs[0] =
        reader->set_count > 1 ? relation_shared(planner, stage->relation) : stage->relation;
    both.defined = exprs_joined(all.defined, all.results, planner->scratch);
    exprs_add(&both.defined, reader->set_number, planner->scratch);
    both.inputs[0] = group_set(reader, all, 0, &both.exprs);
    for (size_t set = 1; set < reader->set_count; set++) {
        both.right_exprs = (struct exprs){0};
        both.inputs[1] = group_set(reader, all, set, &both.right_exprs);
        both.inputs[0] = relation_make(planner, both);
        both.exprs = both.defined;
    }
    *stage = (struct stage){planner, .relation = both.inputs[0]};
}
