/* The rules that hold for a relation's rows. */
#include "plan/reasoner.h"

enum {
    MOST_VISITS = 20000 /* To relations for one answer. Past them nothing more is known. */
};

/* Where a relation stands in the tree. */
struct place {
    struct fact *unpadded; /* That an outer join above has padded both rows or neither. */
    bool offers_keys;
    bool is_top; /* No join or group is above it. */
};

static struct fact *visit(struct reasoner *reasoner, const struct relation *relation,
                          struct place place);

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

struct fact *reasoner_equal(struct reasoner *reasoner, size_t id)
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
    reasoner_equal(reasoner, id);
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
        require(reasoner, rule, reasoner_equal(reasoner, id));
    }
}

struct fact *reasoner_class(struct reasoner *reasoner, size_t id)
{
    struct fact *fact = reasoner_equal(reasoner, id);

    while (fact->alias) {
        fact = fact->alias;
    }
    return fact;
}

static void merge_classes(struct reasoner *reasoner, size_t left, size_t right)
{
    struct fact *kept = reasoner_class(reasoner, left);
    struct fact *dropped = reasoner_class(reasoner, right);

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
    struct rule *rule = imply(reasoner, unpadded, reasoner_equal(reasoner, to));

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
        require(reasoner, rule, reasoner_equal(reasoner, columns.items[key.columns[i]]->column));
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
    if (reasoner_find_key(reasoner->planner, map->inputs[0], map->exprs, reasoner->visits, &key)) {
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
        !reasoner_find_key(reasoner->planner, both->inputs[0], both->exprs, reasoner->visits,
                           &keys[1]) ||
        !reasoner_find_key(reasoner->planner, both->inputs[1], both->right_exprs, reasoner->visits,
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
            require(reasoner, rule, reasoner_equal(reasoner, id));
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
        require(reasoner, imply(reasoner, place.unpadded, presence), reasoner_equal(reasoner, id));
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
            require(reasoner, rule, reasoner_equal(reasoner, id));
            offer(reasoner, id, place, false);
        } else if (relation->windows[i].function == WINDOW_ROW_NUMBER) {
            require(reasoner, add_partition(reasoner, relation, row, place),
                    reasoner_equal(reasoner, id));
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

struct fact *reasoner_start(struct reasoner *reasoner, const struct relation *relation)
{
    reasoner->columns = arena_alloc(&reasoner->arena, 2 * reasoner->planner->column_count,
                                    sizeof *reasoner->columns);
    reasoner->always = new_fact(reasoner);
    return visit(reasoner, relation, (struct place){reasoner->always, true, true});
}
