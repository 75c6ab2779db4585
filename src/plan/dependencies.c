/*
 * What two rows may have in common is a *fact*: that a column is equal in them, that it is
 * identical too (1.0 is not 1.00), that they stem from the same row of some relation below, or that
 * an outer join padded both or neither. *Rules* lead from facts to facts.
 */
#include "plan/dependencies.h"

enum {
    MOST_VISITS = 20000 /* To relations for one answer. Past them nothing more is known. */
};

struct rule {
    size_t premise_count;
    size_t missing;
    struct fact *conclusion;
    bool is_constant; /* It comes from a condition such as a = 1. */
};

struct use {
    struct rule *rule;
    struct use *next;
};

struct fact {
    struct use *uses;
    struct fact *next;
    struct fact *next_pending;
    struct fact *alias; /* Towards the one that stands for all that are always equal. */
    bool holds;
    bool held;
    bool is_table_row;
};

struct candidate {
    size_t id;
    size_t output;
    bool is_group_key;
    bool is_dropped;
};

struct reasoner {
    struct planner *planner;
    struct arena arena;
    size_t *visits;
    struct fact **columns; /* Two for each: equal, and identical. */
    struct fact *facts;
    struct fact *always;
    struct fact *pending;
    struct use *rules;
    struct ids primary; /* Columns of primary keys. */
    struct candidate *candidates;
    size_t candidate_count;
};

/* Where a relation stands in the tree. */
struct place {
    struct fact *unpadded; /* That an outer join above has padded both rows or neither. */
    bool offers_keys;
    bool is_top; /* No join or group is above it. */
};

static struct fact *visit(struct reasoner *reasoner, const struct relation *relation,
                          struct place place);
static bool find_key(struct planner *planner, const struct relation *relation, struct exprs outputs,
                     size_t *visits, struct column_list *out);

size_t expr_plain_column(const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        return expr->column;
    }
    if (expr->kind != EXPR_CALL || expr->function != &function_cast || expr->type->has_modifier) {
        return NO_INDEX;
    }
    const struct type *from = expr->arguments[0]->type;
    const struct type *to = expr->type;
    bool keeps_apart = type_is_integer(from)
                           ? type_is_integer(to) || to->id == TYPE_NUMERIC
                           : (from->id == TYPE_VARCHAR || from->id == TYPE_TEXT) &&
                                 (to->id == TYPE_VARCHAR || to->id == TYPE_TEXT);

    return keeps_apart ? expr_plain_column(expr->arguments[0]) : NO_INDEX;
}

static struct fact *new_fact(struct reasoner *reasoner)
{
    struct fact *fact = arena_alloc(&reasoner->arena, 1, sizeof *fact);

    fact->next = reasoner->facts;
    reasoner->facts = fact;
    return fact;
}

static void add_use(struct reasoner *reasoner, struct use **list, struct rule *rule)
{
    struct use *use = arena_alloc(&reasoner->arena, 1, sizeof *use);

    *use = (struct use){rule, *list};
    *list = use;
}

static void require(struct reasoner *reasoner, struct rule *rule, struct fact *premise)
{
    rule->premise_count++;
    add_use(reasoner, &premise->uses, rule);
}

static struct rule *imply(struct reasoner *reasoner, struct fact *premise, struct fact *conclusion)
{
    struct rule *rule = arena_alloc(&reasoner->arena, 1, sizeof *rule);

    rule->conclusion = conclusion;
    add_use(reasoner, &reasoner->rules, rule);
    require(reasoner, rule, premise);
    return rule;
}

static struct fact *equal(struct reasoner *reasoner, size_t id)
{
    struct fact **pair = &reasoner->columns[2 * id];

    if (!pair[0]) {
        const struct type *type = reasoner->planner->types[id];

        pair[0] = pair[1] = new_fact(reasoner);
        if (!type_has_equality(type) || !type_equal_means_identical(type)) {
            pair[1] = new_fact(reasoner);
            imply(reasoner, pair[1], pair[0]);
        }
        if (id == CLOCK_COLUMN || ids_has(reasoner->planner->parameters, id)) {
            imply(reasoner, reasoner->always, pair[1]);
        }
    }
    return pair[0];
}

static struct fact *identical(struct reasoner *reasoner, size_t id)
{
    equal(reasoner, id);
    return reasoner->columns[2 * id + 1];
}

/* A function may tell 1.0 from 1.00, so equal arguments are not enough. */
static void require_inputs(struct reasoner *reasoner, struct rule *rule, const struct expr *expr,
                           struct ids except)
{
    if (expr->kind == EXPR_COLUMN && !ids_has(except, expr->column)) {
        require(reasoner, rule, identical(reasoner, expr->column));
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        require_inputs(reasoner, rule, expr->arguments[i], except);
    }
}

static void require_value(struct reasoner *reasoner, struct rule *rule, const struct expr *expr)
{
    size_t id = expr_plain_column(expr);

    if (id == NO_INDEX) {
        require_inputs(reasoner, rule, expr, (struct ids){0});
    } else {
        require(reasoner, rule, equal(reasoner, id));
    }
}

static struct fact *class_of(struct reasoner *reasoner, size_t id)
{
    struct fact *fact = equal(reasoner, id);

    while (fact->alias) {
        fact = fact->alias;
    }
    return fact;
}

static void merge_classes(struct reasoner *reasoner, size_t left, size_t right)
{
    struct fact *kept = class_of(reasoner, left);
    struct fact *dropped = class_of(reasoner, right);

    dropped->alias = dropped == kept ? NULL : kept;
}

static void offer(struct reasoner *reasoner, size_t id, struct place place, bool is_group_key)
{
    if (place.offers_keys) {
        reasoner->candidates = arena_extend(&reasoner->arena, reasoner->candidates,
                                            reasoner->candidate_count, sizeof(struct candidate));
        reasoner->candidates[reasoner->candidate_count++] =
            (struct candidate){.id = id, .is_group_key = is_group_key};
    }
}

/* The column `to` always equals `from`. */
static void equate(struct reasoner *reasoner, size_t to, const struct expr *from,
                   struct fact *unpadded)
{
    struct rule *rule = imply(reasoner, unpadded, equal(reasoner, to));

    require_value(reasoner, rule, from);
    rule->is_constant = unpadded == reasoner->always && !expr_reads_columns(from);
}

/* Each equality gives its columns among `targets` from their other side. */
static void add_equalities(struct reasoner *reasoner, struct exprs conditions, struct ids targets,
                           struct fact *unpadded)
{
    for (size_t i = 0; i < conditions.count; i++) {
        const struct expr *condition = conditions.items[i];

        for (size_t side = 0; side < 2 && expr_is_match(condition); side++) {
            size_t to = expr_plain_column(condition->arguments[side]);
            size_t from = expr_plain_column(condition->arguments[!side]);

            if (to != NO_INDEX && ids_has(targets, to)) {
                equate(reasoner, to, condition->arguments[!side], unpadded);
                if (from != NO_INDEX && unpadded == reasoner->always) {
                    merge_classes(reasoner, to, from);
                }
            }
        }
    }
}

static void define(struct reasoner *reasoner, const struct expr *column, const struct expr *expr,
                   struct place place)
{
    size_t source = expr_plain_column(expr);

    equate(reasoner, column->column, expr, place.unpadded);
    if (source != NO_INDEX) {
        equate(reasoner, source, column, place.unpadded);
        if (!ids_has(reasoner->planner->parameters, source)) {
            merge_classes(reasoner, source, column->column);
        }
        if (ids_has(reasoner->primary, source)) {
            ids_add(&reasoner->primary, column->column, &reasoner->arena);
        }
    }
}

static void give_columns(struct reasoner *reasoner, struct fact *row, struct exprs columns)
{
    for (size_t i = 0; i < columns.count; i++) {
        imply(reasoner, row, identical(reasoner, columns.items[i]->column));
    }
}

/* The listed ones of `columns` name the row. */
static void add_key(struct reasoner *reasoner, struct fact *row, struct exprs columns,
                    struct column_list key, struct place place)
{
    struct rule *rule = imply(reasoner, place.unpadded, row);

    for (size_t i = 0; i < key.count; i++) {
        require(reasoner, rule, equal(reasoner, columns.items[key.columns[i]]->column));
        offer(reasoner, columns.items[key.columns[i]]->column, place, false);
    }
}

static struct fact *visit_scan(struct reasoner *reasoner, const struct relation *scan,
                               struct place place)
{
    const struct table_schema *schema = reasoner->planner->tables[scan->table].schema;
    const struct column_list keys[] = {schema->primary_key, schema->identity};
    struct fact *row = new_fact(reasoner);

    row->is_table_row = true;
    give_columns(reasoner, row, scan->results);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        bool is_usable = keys[i].count > 0;

        for (size_t j = 0; j < keys[i].count; j++) {
            is_usable = is_usable && !schema->columns[keys[i].columns[j]].unavailable;
        }
        if (is_usable) {
            add_key(reasoner, row, scan->results, keys[i], place);
        }
    }
    for (size_t i = 0; i < keys[0].count; i++) {
        ids_add(&reasoner->primary, scan->results.items[keys[0].columns[i]]->column,
                &reasoner->arena);
    }
    return row;
}

/* What is below may have the same columns as another part of the tree, so only its key is used. */
static struct fact *visit_hidden(struct reasoner *reasoner, const struct relation *map,
                                 struct place place)
{
    struct fact *row = new_fact(reasoner);
    struct column_list key;

    give_columns(reasoner, row, map->defined);
    if (find_key(reasoner->planner, map->inputs[0], map->exprs, reasoner->visits, &key)) {
        add_key(reasoner, row, map->defined, key, place);
    }
    return row;
}

/* Adds the constants that a column of a union can hold. False if it can hold anything else. */
static bool list_tags(struct reasoner *reasoner, const struct relation *input,
                      const struct expr *expr, struct exprs *tags)
{
    size_t index = input->kind == RELATION_UNION ? exprs_find(&input->defined, expr) : NO_INDEX;

    if (index != NO_INDEX) {
        return list_tags(reasoner, input->inputs[0], input->exprs.items[index], tags) &&
               list_tags(reasoner, input->inputs[1], input->right_exprs.items[index], tags);
    }
    exprs_add(tags, expr, &reasoner->arena);
    return expr->kind == EXPR_CONSTANT && exprs_find(tags, expr) == tags->count - 1;
}

/* A union has a key if its branches do, and a column holds another constant in each of them. */
static struct fact *visit_union(struct reasoner *reasoner, const struct relation *both,
                                struct place place)
{
    struct fact *row = new_fact(reasoner);
    struct column_list keys[3] = {0};

    give_columns(reasoner, row, both->defined);
    for (size_t i = 0; i < both->defined.count && !keys[0].count; i++) {
        const struct type *type = both->defined.items[i]->type;
        struct exprs tags = {0};

        if (type_has_equality(type) && type_equal_means_identical(type) &&
            list_tags(reasoner, both, both->defined.items[i], &tags)) {
            size_t *tag = arena_alloc(&reasoner->arena, 1, sizeof *tag);

            *tag = i;
            keys[0] = (struct column_list){tag, 1};
        }
    }
    if (!keys[0].count ||
        !find_key(reasoner->planner, both->inputs[0], both->exprs, reasoner->visits, &keys[1]) ||
        !find_key(reasoner->planner, both->inputs[1], both->right_exprs, reasoner->visits,
                  &keys[2])) {
        return row;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct fact *part = i + 1 == COUNT_OF(keys) ? row : new_fact(reasoner);

        add_key(reasoner, part, both->defined, keys[i], place);
        place.unpadded = part;
    }
    return row;
}

/* The facts about a group's input hold for any one of its rows, as its representative. */
static struct fact *visit_group(struct reasoner *reasoner, const struct relation *group,
                                struct place place)
{
    struct fact *row = new_fact(reasoner);
    struct rule *rule = imply(reasoner, place.unpadded, row);

    if (group->exprs.count) {
        visit(reasoner, group->inputs[0], (struct place){.unpadded = place.unpadded});
    }
    give_columns(reasoner, row, group->defined);
    give_columns(reasoner, row, group->results);
    for (size_t i = 0; i < group->exprs.count; i++) {
        size_t id = group->defined.items[i]->column;

        define(reasoner, group->defined.items[i], group->exprs.items[i], place);
        if (!ids_has(group->carried, id)) {
            require(reasoner, rule, equal(reasoner, id));
            offer(reasoner, id, place, place.is_top);
        }
    }
    return row;
}

/* That both rows have this side of an outer join, or both lack it. */
static struct fact *new_presence(struct reasoner *reasoner, const struct relation *side,
                                 struct place place)
{
    struct fact *presence = new_fact(reasoner);

    for (size_t id = 0; (id = ids_next(side->not_null, id)) != NO_INDEX; id++) {
        require(reasoner, imply(reasoner, place.unpadded, presence), equal(reasoner, id));
    }
    return presence;
}

static struct fact *visit_join(struct reasoner *reasoner, const struct relation *join,
                               struct place place)
{
    enum plan_join_kind kind = join->join_kind;
    struct ids right = join->inputs[1]->columns;
    struct fact *rows[2] = {0};

    place.is_top = place.is_top && (kind > PLAN_FULL_JOIN || join->is_lookup);
    if (kind > PLAN_FULL_JOIN) {
        rows[0] = visit(reasoner, join->inputs[0], place);
        give_columns(reasoner, rows[0], join->results);
        return rows[0];
    }
    struct place places[2] = {place, place};
    struct fact *row = new_fact(reasoner);
    struct rule *rule = imply(reasoner, place.unpadded, row);

    places[1].offers_keys = place.offers_keys && !join->is_lookup;
    for (size_t i = 0; i < 2; i++) {
        size_t side = i ^ join->is_swapped;

        if (kind == PLAN_FULL_JOIN || (kind == PLAN_LEFT_JOIN && side)) {
            places[side].unpadded = new_presence(reasoner, join->inputs[side], place);
        }
        rows[side] = visit(reasoner, join->inputs[side], places[side]);
        require(reasoner, rule, rows[side]);
        imply(reasoner, row, rows[side]);
    }
    if (kind == PLAN_INNER_JOIN) {
        add_equalities(reasoner, join->conditions, join->columns, place.unpadded);
    } else if (kind == PLAN_LEFT_JOIN) {
        /* Both have a match, or neither, if what the condition reads on the left is identical. */
        struct rule *matched = imply(reasoner, place.unpadded, places[1].unpadded);

        for (size_t i = 0; i < join->conditions.count; i++) {
            require_inputs(reasoner, matched, join->conditions.items[i], right);
        }
        add_equalities(reasoner, join->conditions, right, places[1].unpadded);
        if (join->is_lookup) {
            imply(reasoner, rows[0], row);
        }
    }
    return row;
}

static struct rule *add_partition(struct reasoner *reasoner, const struct relation *relation,
                                  struct fact *row, struct place place)
{
    struct rule *rule = imply(reasoner, place.unpadded, row);

    for (size_t i = 0; i < relation->exprs.count; i++) {
        size_t id = expr_plain_column(relation->exprs.items[i]);

        require_value(reasoner, rule, relation->exprs.items[i]);
        if (id != NO_INDEX) {
            offer(reasoner, id, place, false);
        }
    }
    return rule;
}

/* A relation that has one input, whose columns it keeps. */
static struct fact *visit_above(struct reasoner *reasoner, const struct relation *relation,
                                struct place place)
{
    struct fact *row = new_fact(reasoner);

    if (relation->kind == RELATION_TOP && relation->limit <= 1 && !relation->with_ties) {
        add_partition(reasoner, relation, row, place);
        place.is_top = false;
    }
    struct fact *input = visit(reasoner, relation->inputs[0], place);
    struct rule *rule = imply(reasoner, input, row);

    if (relation->kind == RELATION_UNNEST && relation->results.count == 0) {
        require(reasoner, rule, row); /* With no number, nothing tells its rows apart. */
    }
    imply(reasoner, row, input);
    give_columns(reasoner, row, relation->defined);
    give_columns(reasoner, row, relation->results);
    add_equalities(reasoner, relation->conditions, relation->columns, place.unpadded);
    for (size_t i = 0; relation->kind == RELATION_MAP && i < relation->exprs.count; i++) {
        define(reasoner, relation->defined.items[i], relation->exprs.items[i], place);
    }
    for (size_t i = 0; i < relation->results.count; i++) {
        size_t id = relation->results.items[i]->column;

        if (relation->kind == RELATION_UNNEST) {
            require(reasoner, rule, equal(reasoner, id));
            offer(reasoner, id, place, false);
        } else if (relation->windows[i].function == WINDOW_ROW_NUMBER) {
            require(reasoner, add_partition(reasoner, relation, row, place), equal(reasoner, id));
            offer(reasoner, id, place, false);
        }
    }
    return row;
}

/* Adds the relation's rules, and returns the fact that two rows stem from the same one of it. */
static struct fact *visit(struct reasoner *reasoner, const struct relation *relation,
                          struct place place)
{
    if (++*reasoner->visits > MOST_VISITS) {
        return new_fact(reasoner);
    }
    switch (relation->kind) {
    case RELATION_SCAN:
        return visit_scan(reasoner, relation, place);
    case RELATION_UNIT:
    case RELATION_GROUP:
        return visit_group(reasoner, relation, place);
    case RELATION_JOIN:
        return visit_join(reasoner, relation, place);
    case RELATION_UNION:
        return visit_union(reasoner, relation, place);
    default:
        return relation->hides_input ? visit_hidden(reasoner, relation, place)
                                     : visit_above(reasoner, relation, place);
    }
}

static struct fact *start(struct reasoner *reasoner, const struct relation *relation)
{
    reasoner->columns = arena_alloc(&reasoner->arena, 2 * reasoner->planner->column_count,
                                    sizeof *reasoner->columns);
    reasoner->always = new_fact(reasoner);
    return visit(reasoner, relation, (struct place){reasoner->always, true, true});
}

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
            assume(reasoner, equal(reasoner, reasoner->candidates[i].id));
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
    struct fact *row = start(&reasoner, relation);

    reasoner.candidate_count = 0;
    for (size_t i = 0; i < exprs.count; i++) {
        size_t id = expr_plain_column(exprs.items[i]);

        if (id != NO_INDEX) {
            imply(&reasoner, reasoner.always, equal(&reasoner, id));
        }
    }
    bool is_unique = remaining_give(&reasoner, row, true);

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
        if (found == NO_INDEX && class_of(reasoner, shown) == class_of(reasoner, id)) {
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
    return has_table && equal(reasoner, id)->holds;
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

static bool find_key(struct planner *planner, const struct relation *relation, struct exprs outputs,
                     size_t *visits, struct column_list *out)
{
    struct reasoner reasoner = {.planner = planner, .visits = visits};
    struct fact *row = start(&reasoner, relation);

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

    return find_key(planner, relation, outputs, &visits, out);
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
