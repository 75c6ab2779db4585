#include "catalog/semantic/answer.h"

#include "cache/row_scan.h"
#include "catalog/own/formula.h"
#include "catalog/semantic/fold.h"
#include "catalog/semantic/probe.h"
#include "data/key.h"
#include "plan/typing.h"
#include "sql/quoting.h"

struct group {
    struct map_item item;
    struct group *next;
    struct value *keys;
    struct folding foldings[];
};

struct tests {
    const struct expr **items;
    size_t count;
};

/* Its stages: the query's rows, their cuttings, groups, their fields, and the rows in order. */
struct work {
    const struct recipe *recipe;
    const struct plan *plan;
    struct answer *answer;
    struct typing typing;
    struct error *err;

    struct row_filter *filters;
    size_t filter_count;
    size_t branch_column;
    const struct plan *cuttings; /* NULL if there are none. */
    struct tests cutting_tests;
    struct fold *folds;
    const struct plan *fields;
    const struct plan *tested_fields; /* The others are NULL in it. NULL if none is tested. */
    struct tests field_tests;
    struct ordering field_order;
    struct ordering group_order;

    struct fold_memory memory;
    struct map groups;
    struct group *last_group;
    struct arena scratch;
    struct buffer key;
};

/* Binding */

static const struct plan *plan_list(struct work *work, const struct column *columns, size_t count,
                                    struct buffer *list)
{
    const char *text = arena_printf(work->typing.arena, "SELECT %s FROM t", buffer_text(list));

    buffer_free(list);
    return probe_plan_over(columns, count, text, work->typing.arena, work->err);
}

static bool bind_cuttings(struct work *work)
{
    struct buffer list = {0};

    for (size_t i = 0; i < work->recipe->cutting_count; i++) {
        const struct cutting *cutting = &work->recipe->cuttings[i];

        buffer_printf(&list, "%s%s", i ? ", " : "",
                      cutting->text ? cutting->text
                                    : sql_quote_name(cutting->column, work->typing.arena));
    }
    if (list.length) {
        work->cuttings = plan_list(work, work->plan->columns, work->plan->column_count, &list);
    }
    return work->cuttings || !work->recipe->cutting_count;
}

static bool is_tested(const struct recipe *recipe, size_t field)
{
    for (size_t i = 0; i < recipe->condition_count; i++) {
        if (recipe->conditions[i].is_on_field && recipe->conditions[i].place == field) {
            return true;
        }
    }
    return false;
}

/* As with HAVING, a group that does not pass raises no error in its other fields. */
static bool bind_tested_fields(struct work *work, const struct column *columns, size_t count)
{
    const struct recipe *recipe = work->recipe;
    struct buffer list = {0};
    bool has_any = false;

    for (size_t i = 0; i < recipe->field_count; i++) {
        bool is_so = is_tested(recipe, i);

        buffer_printf(&list, "%s%s", i ? ", " : "", is_so ? recipe->fields[i].formula : "NULL");
        has_any |= is_so;
    }
    work->tested_fields = has_any ? plan_list(work, columns, count, &list) : NULL;
    buffer_free(&list);
    return work->tested_fields || !has_any;
}

static bool bind_fields(struct work *work)
{
    const struct recipe *recipe = work->recipe;
    struct arena *arena = work->typing.arena;
    size_t count = recipe->group_count + recipe->ingredient_count;
    struct column *columns = arena_alloc(arena, count, sizeof *columns);
    struct buffer list = {0};

    work->folds = arena_alloc(arena, recipe->ingredient_count, sizeof *work->folds);
    for (size_t i = 0; work->cuttings && i < recipe->group_count; i++) {
        columns[i] = (struct column){.name = recipe_group_column(i, arena),
                                     .type = work->cuttings->columns[i].type};
    }
    for (size_t i = 0; i < recipe->ingredient_count; i++) {
        if (!fold_bind(&recipe->ingredients[i], work->plan, arena, &work->folds[i], work->err)) {
            return false;
        }
        columns[recipe->group_count + i] =
            (struct column){.name = recipe->ingredients[i].column, .type = work->folds[i].type};
    }
    for (size_t i = 0; i < recipe->field_count; i++) {
        buffer_printf(&list, "%s%s", i ? ", " : "", recipe->fields[i].formula);
    }
    work->fields = plan_list(work, columns, count, &list);
    return work->fields && bind_tested_fields(work, columns, count);
}

/* Has the scan apply it if that can, since the scan then reads only the keys that may pass. */
static bool push_down(struct work *work, const struct condition *condition, const struct type *type,
                      const struct value *values)
{
    static const char *const ranges[] = {[FILTER_LESS] = "<",
                                         [FILTER_LESS_OR_EQUAL] = "<=",
                                         [FILTER_GREATER] = ">",
                                         [FILTER_GREATER_OR_EQUAL] = ">="};
    const struct test *test = &condition->test;
    struct row_filter filter = {.values = values,
                                .value_count = test->value_count ? test->value_count : 1};

    for (size_t i = FILTER_LESS; i < COUNT_OF(ranges); i++) {
        filter.comparison =
            strcmp(test->comparison, ranges[i]) == 0 ? (enum filter_operator)i : filter.comparison;
    }
    if (condition->is_on_field || test->is_negated ||
        work->recipe->cuttings[condition->place].text ||
        !(filter.comparison == FILTER_IN ? type_has_equality(type) : type_has_order(type)) ||
        !fold_find_column(work->plan, work->recipe->cuttings[condition->place].column,
                          &filter.column, work->err)) {
        return false;
    }
    work->filters =
        arena_extend(work->typing.arena, work->filters, work->filter_count, sizeof filter);
    work->filters[work->filter_count++] = filter;
    return true;
}

static bool bind_condition(struct work *work, const struct condition *condition,
                           const struct plan *subjects)
{
    const struct test *test = &condition->test;
    struct arena *arena = work->typing.arena;
    const struct type *type = subjects->columns[condition->place].type;
    const struct type *value_type =
        condition->is_on_field && type_is_integer(type) ? type_simple(TYPE_NUMERIC) : type;
    struct value *values = arena_alloc(arena, test->value_count + 1, sizeof *values);
    const struct expr **operands = arena_alloc(arena, test->value_count + 1, sizeof *operands);
    struct tests *tests = condition->is_on_field ? &work->field_tests : &work->cutting_tests;

    operands[0] = expr_column(arena, condition->place, type);
    for (size_t i = 0; i < test->value_count; i++) {
        if (!value_parse(value_type, slice_of(test->values[i]), arena, &values[i], work->err)) {
            return false;
        }
        operands[i + 1] = expr_constant(arena, values[i], value_type);
    }
    if (push_down(work, condition, type, values)) {
        return true;
    }
    const struct expr *expr =
        typing_call(&work->typing, test->comparison, operands, test->value_count + 1, work->err);

    expr = expr && test->is_negated ? typing_call(&work->typing, "not", &expr, 1, work->err) : expr;
    tests->items = arena_extend(arena, tests->items, tests->count, sizeof *tests->items);
    tests->items[tests->count++] = expr;
    return expr != NULL;
}

static bool bind_conditions(struct work *work)
{
    for (size_t i = 0; i < work->recipe->condition_count; i++) {
        const struct condition *condition = &work->recipe->conditions[i];
        const struct plan *subjects = condition->is_on_field ? work->fields : work->cuttings;

        if (subjects && !bind_condition(work, condition, subjects)) {
            error_context(work->err, "the filter on \"%s\"", condition->test.term.name);
            work->err->code = ERROR_INVALID;
            return false;
        }
    }
    return true;
}

/* The groups' keys break ties, by their bytes if their collation's order is not known. */
static bool bind_order(struct work *work)
{
    const struct recipe *recipe = work->recipe;
    struct arena *arena = work->typing.arena;
    struct order_key *keys =
        arena_alloc(arena, recipe->sort_count + recipe->group_count + 1, sizeof *keys);

    work->field_order = (struct ordering){keys, recipe->sort_count};
    work->group_order = (struct ordering){keys + recipe->sort_count, recipe->group_count};
    for (size_t i = 0; i < recipe->sort_count; i++) {
        const struct field_sort *sort = &recipe->sorts[i];
        const struct expr *field =
            expr_column(arena, sort->field, work->fields->columns[sort->field].type);

        keys[i] = (struct order_key){typing_sortable(&work->typing, field, work->err),
                                     sort->descending, sort->nulls_first};
        if (!keys[i].expr) {
            return false;
        }
    }
    for (size_t i = 0; work->cuttings && i < recipe->group_count; i++) {
        const struct expr *key = expr_column(arena, i, work->cuttings->columns[i].type);
        const struct expr *sortable = typing_sortable(&work->typing, key, work->err);

        keys[recipe->sort_count + i].expr = sortable ? sortable : key;
    }
    return true;
}

/* Groups */

/* STORE_MISSING if one is not true. */
static enum store_result pass_tests(struct work *work, const struct tests *tests,
                                    const struct value *row)
{
    struct value verdict;

    for (size_t i = 0; i < tests->count; i++) {
        if (!expr_eval(tests->items[i], row, &work->scratch, &verdict, work->err)) {
            return STORE_FAILED;
        }
        if (!value_is_true(&verdict)) {
            return STORE_MISSING;
        }
    }
    return STORE_FOUND;
}

static bool check_memory(const struct work *work)
{
    size_t bytes = work->memory.arena.size + map_size(&work->memory.seen) +
                   map_size(&work->groups) + work->answer->ranking.arena.size;

    if (bytes > (size_t)ANSWER_MOST_MB << 20) {
        error_set(work->err, ERROR_UNSUPPORTED, "the answer takes more than %d MB to make",
                  ANSWER_MOST_MB);
        error_hint(
            work->err,
            "Give a limit or narrower filters, or ask for fewer dimensions or a coarser grain.");
        return false;
    }
    return true;
}

static enum store_result test_group(struct work *work, const struct value *inputs,
                                    struct arena *arena)
{
    if (!work->tested_fields) {
        return STORE_FOUND;
    }
    const struct value *tested =
        formula_run_node(work->tested_fields->root, inputs, arena, work->err);

    return tested ? pass_tests(work, &work->field_tests, tested) : STORE_FAILED;
}

static bool finish_group(struct work *work, struct group *group, struct arena *arena)
{
    const struct recipe *recipe = work->recipe;
    struct value *inputs =
        arena_alloc(arena, recipe->group_count + recipe->ingredient_count, sizeof *inputs);

    for (size_t i = 0; i < recipe->group_count; i++) {
        inputs[i] = group->keys[i];
    }
    for (size_t i = 0; i < recipe->ingredient_count; i++) {
        if (!fold_result(&work->folds[i], &group->foldings[i], arena,
                         &inputs[recipe->group_count + i], work->err)) {
            return false;
        }
    }
    enum store_result result = test_group(work, inputs, arena);
    const struct value *fields =
        result == STORE_FOUND ? formula_run_node(work->fields->root, inputs, arena, work->err)
                              : NULL;
    struct buffer *order = &work->memory.key;

    order->length = 0;
    if (!fields || !ordering_encode(&work->field_order, fields, arena, order, work->err) ||
        !ordering_encode(&work->group_order, inputs, arena, order, work->err)) {
        return result == STORE_MISSING;
    }
    ranking_add(&work->answer->ranking, buffer_slice(order), fields);
    return check_memory(work);
}

static bool finish_groups(struct work *work)
{
    struct arena arena = {0};
    bool is_well = true;

    for (; is_well && work->last_group; work->last_group = work->last_group->next) {
        is_well = finish_group(work, work->last_group,
                               work->recipe->is_direct ? &work->memory.arena : &arena);
        arena_reset(&arena);
    }
    arena_free(&arena);
    map_free(&work->groups);
    map_free(&work->memory.seen);
    arena_reset(&work->memory.arena);
    return is_well;
}

static struct group *add_group(struct work *work, const struct value *keys)
{
    struct arena *arena = &work->memory.arena;
    struct group *group = arena_alloc(
        arena, 1, sizeof *group + work->recipe->ingredient_count * sizeof *group->foldings);

    group->item.key = arena_copy(arena, buffer_slice(&work->key));
    group->keys = arena_alloc(arena, work->recipe->group_count, sizeof *group->keys);
    for (size_t i = 0; keys && i < work->recipe->group_count; i++) {
        group->keys[i] = value_copy(&keys[i], arena);
    }
    group->next = work->last_group;
    work->last_group = group;
    return group;
}

/* The rows of one of the query's own groups come together, so only that is held. NULL on failure.
 */
static struct group *find_group(struct work *work, const struct value *keys)
{
    work->key.length = 0;
    for (size_t i = 0; work->cuttings && i < work->recipe->group_count; i++) {
        key_encode(work->cuttings->columns[i].type, &keys[i], &work->key);
    }
    struct slice key = buffer_slice(&work->key);

    if (work->last_group && slice_equal(work->last_group->item.key, key)) {
        return work->last_group;
    }
    if (work->recipe->is_direct) {
        return finish_groups(work) ? add_group(work, keys) : NULL;
    }
    struct group *group = map_find(&work->groups, key, map_hash(key));

    if (!group) {
        group = add_group(work, keys);
        map_insert(&work->groups, &group->item, map_hash(key));
    }
    return group;
}

static bool take_row(struct work *work, const struct value *row)
{
    int64_t number = row[work->branch_column].integer;
    int64_t branch = number == HISTORY_BRANCH ? MAIN_BRANCH : number;
    const struct value *cut =
        work->cuttings ? formula_run_node(work->cuttings->root, row, &work->scratch, work->err)
                       : NULL;
    enum store_result result =
        work->cuttings && !cut ? STORE_FAILED : pass_tests(work, &work->cutting_tests, cut);
    struct group *group = result == STORE_FOUND ? find_group(work, cut) : NULL;

    if (!group) {
        return result == STORE_MISSING;
    }
    for (size_t i = 0; i < work->recipe->ingredient_count; i++) {
        if (work->folds[i].ingredient->branch == branch &&
            !fold_add(&work->folds[i], work->plan, row, &group->foldings[i], &work->memory,
                      &work->scratch, work->err)) {
            return false;
        }
    }
    return check_memory(work);
}

static bool read_rows(struct work *work, const struct reading *reading)
{
    struct row_scan *scan = row_scan_open(
        reading,
        &(struct row_selection){.filters = work->filters, .filter_count = work->filter_count},
        (struct slice){0});
    enum store_result result;
    struct scanned_row row;

    /* With nothing to group by, there is a row even if none passes. */
    if (work->recipe->group_count == 0) {
        add_group(work, NULL);
    }
    while ((result = row_scan_next(scan, &row, work->err)) == STORE_FOUND &&
           take_row(work, row.values)) {
        arena_reset(&work->scratch);
    }
    row_scan_close(scan);
    return result == STORE_MISSING && finish_groups(work);
}

static void present(const struct work *work)
{
    struct answer *answer = work->answer;
    uint64_t offset = (uint64_t)work->recipe->offset;

    answer->column_count = work->recipe->shown_count;
    answer->columns = arena_alloc(&answer->arena, answer->column_count, sizeof *answer->columns);
    for (size_t i = 0; i < answer->column_count; i++) {
        answer->columns[i] = (struct column){.name = work->recipe->fields[i].name,
                                             .type = work->fields->columns[i].type};
    }
    ranking_settle(&answer->ranking);
    if (answer->ranking.count > offset) {
        answer->rows = answer->ranking.rows + offset;
        answer->row_count = answer->ranking.count - (size_t)offset;
    }
}

bool answer_compute(const struct recipe *recipe, const struct reading *reading, struct answer *out,
                    struct error *err)
{
    *out = (struct answer){.ranking = {.width = recipe->shown_count,
                                       .most = (uint64_t)recipe->limit + (uint64_t)recipe->offset}};
    struct work work = {recipe, reading->shape->plan, out, {.arena = &out->arena}, .err = err};
    bool is_done = fold_find_column(work.plan, BRANCH_COLUMN, &work.branch_column, err) &&
                   bind_cuttings(&work) && bind_fields(&work) && bind_conditions(&work) &&
                   bind_order(&work) && read_rows(&work, reading);

    if (is_done) {
        present(&work);
    }
    arena_free(&work.memory.arena);
    map_free(&work.memory.seen);
    buffer_free(&work.memory.key);
    map_free(&work.groups);
    arena_free(&work.scratch);
    buffer_free(&work.key);
    return is_done;
}

void answer_free(struct answer *answer)
{
    arena_free(&answer->ranking.arena);
    arena_free(&answer->arena);
}
