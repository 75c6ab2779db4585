#include "plan/operators.h"

#include "plan/early_grouping.h"

struct builder {
    const struct query *query;
    struct arena *arena;
};

/* A node, and the slot that each of its columns holds. */
struct stage {
    const struct plan_node *node;
    size_t *slots;
    struct arena *arena;
};

static struct stage lower(const struct builder *builder, const struct relation *relation,
                          const bool *needed);

static struct plan_node *new_node(struct arena *arena, enum plan_kind kind,
                                  const struct plan_node *input, size_t column_count)
{
    struct plan_node *node = arena_alloc(arena, 1, sizeof *node);

    *node = (struct plan_node){.kind = kind,
                               .inputs = {input},
                               .input_count = input != NULL,
                               .column_count = column_count};
    return node;
}

static const struct plan_node *add_filter(const struct plan_node *input,
                                          const struct expr *condition, struct arena *arena)
{
    if (!condition) {
        return input;
    }
    struct plan_node *node = new_node(arena, PLAN_FILTER, input, input->column_count);

    node->is_set = input->is_set;
    node->filter.condition = condition;
    return node;
}

static const struct plan_node *add_project(const struct plan_node *input, const struct exprs *exprs,
                                           bool is_set, struct arena *arena)
{
    bool is_identity = exprs->count == input->column_count;

    for (size_t i = 0; is_identity && i < exprs->count; i++) {
        is_identity = exprs->items[i]->kind == EXPR_COLUMN && exprs->items[i]->column == i;
    }
    if (is_identity) {
        return input;
    }
    struct plan_node *node = new_node(arena, PLAN_PROJECT, input, exprs->count);

    node->is_set = is_set;
    node->project.exprs = exprs->items;
    return node;
}

static const struct expr *column_for_slot(void *context, const struct expr *expr)
{
    const struct stage *stage = context;

    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < stage->node->column_count; i++) {
        if (stage->slots[i] == expr->column) {
            return expr_column(stage->arena, i, expr->type);
        }
    }
    return NULL;
}

/* The same expression, over the stage's row. NULL stays NULL. */
static const struct expr *place(struct stage *stage, const struct expr *expr)
{
    return expr ? expr_rewrite(expr, column_for_slot, stage, stage->arena) : NULL;
}

static struct exprs place_all(struct stage *stage, const struct exprs *list)
{
    struct exprs placed = {0};

    for (size_t i = 0; i < list->count; i++) {
        exprs_add(&placed, place(stage, list->items[i]), stage->arena);
    }
    return placed;
}

static bool *copy_slots(const struct builder *builder, const bool *slots)
{
    size_t count = builder->query->slot_count;
    bool *copy = arena_alloc(builder->arena, count, sizeof *copy);

    return slots ? memcpy(copy, slots, count * sizeof *copy) : copy;
}

/* Whether the relation's rows all differ in the identity columns of its sources. */
static bool has_identity(const struct query *query, const struct relation *relation)
{
    if (relation->kind == PLAN_SCAN) {
        return query->sources[relation->source].identity.count > 0;
    }
    if (relation->kind == PLAN_FILTER) {
        return has_identity(query, relation->inputs[0]);
    }
    if (!has_identity(query, relation->inputs[0]) || !has_identity(query, relation->inputs[1])) {
        return false;
    }
    if (relation->join_kind == PLAN_INNER_JOIN) {
        return true;
    }
    /* A padded row must also differ from the match that replaces it. */
    const struct relation *first = relation->inputs[1];

    while (first->kind != PLAN_SCAN) {
        first = first->inputs[0];
    }
    const struct source *source = &query->sources[first->source];

    return source->schema->columns[source->identity.columns[0]].not_null;
}

/* Marks the identity columns of the sources, and says whether all were marked before. */
static bool mark_identities(const struct query *query, source_set sources, bool *slots)
{
    bool were_marked = true;

    for (size_t i = 0; i < query->source_count; i++) {
        const struct source *source = &query->sources[i];

        for (size_t j = 0; (sources & source_bit(i)) && j < source->identity.count; j++) {
            bool *mark = &slots[source->first_slot + source->identity.columns[j]];

            were_marked = were_marked && *mark;
            *mark = true;
        }
    }
    return were_marked;
}

/* Whether the relation is a set when only these slots of it are kept. */
static bool stays_set(const struct builder *builder, const struct relation *relation,
                      const bool *kept)
{
    return has_identity(builder->query, relation) &&
           mark_identities(builder->query, relation->sources, copy_slots(builder, kept));
}

static struct stage lower_scan(const struct builder *builder, const struct relation *relation,
                               const bool *needed)
{
    const struct source *source = &builder->query->sources[relation->source];
    size_t most = source->schema->column_count;
    struct plan_node *node = new_node(builder->arena, PLAN_SCAN, NULL, 0);
    size_t *columns = arena_alloc(builder->arena, most, sizeof *columns);
    size_t *slots = arena_alloc(builder->arena, most, sizeof *slots);

    for (size_t i = 0; i < most; i++) {
        if (needed[source->first_slot + i]) {
            columns[node->column_count] = i;
            slots[node->column_count++] = source->first_slot + i;
        }
    }
    node->is_set = stays_set(builder, relation, needed);
    node->scan = (struct plan_scan){source->table, {columns, node->column_count}};
    return (struct stage){node, slots, builder->arena};
}

static struct stage lower_filter(const struct builder *builder, const struct relation *relation,
                                 const bool *needed)
{
    bool *read = copy_slots(builder, needed);

    expr_mark_columns(relation->condition, read);
    struct stage stage = lower(builder, relation->inputs[0], read);

    stage.node = add_filter(stage.node, place(&stage, relation->condition), builder->arena);
    return stage;
}

/* A join stores its inputs, so each has what is needed, its identity, and nothing else. */
static struct stage lower_join_input(const struct builder *builder, const struct relation *input,
                                     const bool *needed)
{
    bool *kept = copy_slots(builder, needed);
    bool is_set = has_identity(builder->query, input);
    struct exprs columns = {0};

    if (is_set) {
        mark_identities(builder->query, input->sources, kept);
    }
    struct stage stage = lower(builder, input, kept);

    for (size_t i = 0; i < stage.node->column_count; i++) {
        size_t slot = stage.slots[i];

        if (kept[slot]) {
            stage.slots[columns.count] = slot;
            exprs_add(&columns,
                      expr_column(builder->arena, i, builder->query->slots[slot].column->type),
                      builder->arena);
        }
    }
    stage.node = add_project(stage.node, &columns, is_set, builder->arena);
    return stage;
}

/* Whether the relation is one table's rows, and the keys include their identity. */
static bool is_unique_on(const struct builder *builder, const struct relation *relation,
                         const struct exprs *keys)
{
    bool *slots = copy_slots(builder, NULL);

    for (size_t i = 0; i < keys->count; i++) {
        if (keys->items[i]->kind == EXPR_COLUMN) {
            slots[keys->items[i]->column] = true;
        }
    }
    return __builtin_popcountll(relation->sources) == 1 && stays_set(builder, relation, slots);
}

static struct stage lower_join(const struct builder *builder, const struct relation *relation,
                               const bool *needed)
{
    struct plan_node *node = new_node(builder->arena, PLAN_JOIN, NULL, 0);
    struct stage stage = {.node = node, .arena = builder->arena};
    bool *read = copy_slots(builder, needed);

    if (relation->condition) {
        expr_mark_columns(relation->condition, read);
    }
    for (size_t side = 0; side < 2; side++) {
        exprs_mark_columns(&relation->keys[side], read);
        struct stage input = lower_join_input(builder, relation->inputs[side], read);

        node->inputs[node->input_count++] = input.node;
        node->join.keys[side] = place_all(&input, &relation->keys[side]).items;
        node->join.is_unique[side] =
            is_unique_on(builder, relation->inputs[side], &relation->keys[side]);
        for (size_t i = 0; i < input.node->column_count; i++) {
            stage.slots =
                arena_extend(builder->arena, stage.slots, node->column_count, sizeof *stage.slots);
            stage.slots[node->column_count++] = input.slots[i];
        }
    }
    node->is_set = has_identity(builder->query, relation);
    node->join.kind = relation->join_kind;
    node->join.key_count = relation->keys[0].count;
    node->join.condition = place(&stage, relation->condition);
    return stage;
}

/* The result has the relation's slots that are `needed`, and may have more. */
static struct stage lower(const struct builder *builder, const struct relation *relation,
                          const bool *needed)
{
    if (relation->kind == PLAN_SCAN) {
        return lower_scan(builder, relation, needed);
    }
    return relation->kind == PLAN_FILTER ? lower_filter(builder, relation, needed)
                                         : lower_join(builder, relation, needed);
}

/* A grouping whose results are being read. Reading one may add a call. */
struct group_reader {
    struct grouping grouping;
    size_t first_call_slot;
    struct arena *arena;
};

static const struct expr *read_group(void *context, const struct expr *expr)
{
    struct group_reader *reader = context;
    struct grouping *grouping = &reader->grouping;
    /* A constant stays one even if it is also a key: functions may rely on that. */
    size_t key = expr->kind == EXPR_CONSTANT ? NO_INDEX : exprs_find(&grouping->keys, expr);
    size_t call = 0;

    if (key != NO_INDEX && type_equal_means_identical(expr->type)) {
        return expr_column(reader->arena, key, expr->type);
    }
    if (key == NO_INDEX && expr->kind != EXPR_COLUMN) {
        return NULL;
    }
    if (key == NO_INDEX && expr->column >= reader->first_call_slot) {
        call = expr->column - reader->first_call_slot;
    } else {
        /* A key with several spellings, or a column that the grouped primary key determines. */
        struct aggregate_call any = {&aggregate_any_value, .type = expr->type, .argument = expr};

        call = grouping_add_call(grouping, &any, reader->arena);
    }
    return expr_column(reader->arena, grouping->keys.count + call, expr->type);
}

static struct exprs read_groups(struct group_reader *reader, const struct exprs *list)
{
    struct exprs read = {0};

    for (size_t i = 0; i < list->count; i++) {
        exprs_add(&read, expr_rewrite(list->items[i], read_group, reader, reader->arena),
                  reader->arena);
    }
    return read;
}

static const struct plan_node *add_aggregate(const struct plan_node *input,
                                             const struct grouping *grouping, struct arena *arena)
{
    struct plan_node *node =
        new_node(arena, PLAN_AGGREGATE, input, grouping->keys.count + grouping->call_count);

    node->is_set = true;
    node->aggregate = (struct plan_aggregate){grouping->keys.items, grouping->keys.count,
                                              grouping->calls, grouping->call_count};
    return node;
}

static bool shows_keys(const struct exprs *outputs, const struct exprs *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (exprs_find(outputs, keys->items[i]) == NO_INDEX) {
            return false;
        }
    }
    return true;
}

static const struct plan_node *add_distinct(const struct plan_node *input,
                                            const struct exprs *outputs, struct arena *arena)
{
    struct group_reader reader = {.first_call_slot = NO_INDEX, .arena = arena};

    for (size_t i = 0; i < outputs->count; i++) {
        grouping_add_key(&reader.grouping, outputs->items[i], arena);
    }
    struct exprs read = read_groups(&reader, outputs);

    return add_project(add_aggregate(input, &reader.grouping, arena), &read, true, arena);
}

static const struct plan_node *lower_grouping(const struct builder *builder,
                                              const struct relation *relation,
                                              struct grouping *grouping)
{
    bool *needed = copy_slots(builder, NULL);

    exprs_mark_columns(&grouping->keys, needed);
    for (size_t i = 0; i < grouping->call_count; i++) {
        if (grouping->calls[i].argument) {
            expr_mark_columns(grouping->calls[i].argument, needed);
        }
        for (size_t j = 0; j < grouping->calls[i].more_count; j++) {
            expr_mark_columns(grouping->calls[i].more_arguments[j], needed);
        }
        for (size_t j = 0; j < grouping->calls[i].order.count; j++) {
            expr_mark_columns(grouping->calls[i].order.keys[j].expr, needed);
        }
        if (grouping->calls[i].filter) {
            expr_mark_columns(grouping->calls[i].filter, needed);
        }
    }
    struct stage stage = lower(builder, relation, needed);

    grouping->keys = place_all(&stage, &grouping->keys);
    for (size_t i = 0; i < grouping->call_count; i++) {
        grouping->calls[i].argument = place(&stage, grouping->calls[i].argument);
        struct aggregate_call *call = &grouping->calls[i];
        struct order_key *keys = arena_alloc(builder->arena, call->order.count, sizeof *keys);
        struct exprs more = {(const struct expr **)call->more_arguments, call->more_count};

        call->more_arguments = place_all(&stage, &more).items;
        for (size_t j = 0; j < call->order.count; j++) {
            keys[j] = call->order.keys[j];
            keys[j].expr = place(&stage, keys[j].expr);
        }
        call->order.keys = keys;
        grouping->calls[i].filter = place(&stage, grouping->calls[i].filter);
    }
    return add_aggregate(stage.node, grouping, builder->arena);
}

/* Gives the owner's columns and then those of the groups, which take the slots after the query's.
 */
static struct stage join_to_groups(const struct builder *builder, struct early_grouping *early)
{
    bool *needed = copy_slots(builder, NULL);

    exprs_mark_columns(&early->owner_exprs, needed);
    struct stage owner = lower_join_input(builder, early->owner, needed);
    const struct plan_node *groups = lower_grouping(builder, early->members, &early->grouping);
    size_t owner_width = owner.node->column_count;
    struct plan_node *node =
        new_node(builder->arena, PLAN_JOIN, owner.node, owner_width + groups->column_count);
    size_t *slots = arena_alloc(builder->arena, node->column_count, sizeof *slots);

    for (size_t i = 0; i < node->column_count; i++) {
        slots[i] = i < owner_width ? owner.slots[i] : builder->query->slot_count + i - owner_width;
    }
    node->inputs[node->input_count++] = groups;
    node->join = (struct plan_join){
        .kind = early->join_kind,
        .keys = {place_all(&owner, &early->owner_keys).items, early->group_keys.items},
        .key_count = early->owner_keys.count,
        .is_unique = {is_unique_on(builder, early->owner, &early->owner_keys),
                      early->has_one_group_a_key},
    };
    return (struct stage){node, slots, builder->arena};
}

/* The result has the grouping's keys, and then its calls. */
static const struct plan_node *lower_groups(const struct builder *builder,
                                            const struct relation *relation,
                                            struct grouping *grouping)
{
    struct early_grouping early;

    if (!early_grouping_find(builder->query, relation, grouping, builder->arena, &early)) {
        return lower_grouping(builder, relation, grouping);
    }
    struct stage joined = join_to_groups(builder, &early);
    struct exprs results = place_all(&joined, &early.results);

    return add_project(joined.node, &results, false, builder->arena);
}

static const struct plan_node *build_grouped(const struct builder *builder,
                                             const struct relation *relation)
{
    const struct query *query = builder->query;
    struct arena *arena = builder->arena;
    struct group_reader reader = {{.keys = query->grouping.keys}, query->slot_count, arena};

    for (size_t i = 0; i < query->grouping.call_count; i++) {
        grouping_add_call(&reader.grouping, &query->grouping.calls[i], arena);
    }
    struct exprs outputs = read_groups(&reader, &query->outputs);
    struct exprs having = read_groups(&reader, &query->having);
    const struct plan_node *groups = lower_groups(builder, relation, &reader.grouping);
    bool is_set = shows_keys(&query->outputs, &query->grouping.keys);

    groups = add_filter(groups, exprs_conjunction(&having, arena), arena);
    return query->distinct && !is_set ? add_distinct(groups, &outputs, arena)
                                      : add_project(groups, &outputs, is_set, arena);
}

const struct plan_node *build_operators(const struct query *query, struct arena *arena)
{
    const struct builder builder = {query, arena};
    const struct relation *relation = order_joins(query, arena);

    if (query->is_grouped) {
        return build_grouped(&builder, relation);
    }
    bool *needed = copy_slots(&builder, NULL);
    bool *shown = copy_slots(&builder, NULL);

    exprs_mark_columns(&query->outputs, needed);
    for (size_t i = 0; i < query->outputs.count; i++) {
        if (query->outputs.items[i]->kind == EXPR_COLUMN) {
            shown[query->outputs.items[i]->column] = true;
        }
    }
    struct stage stage = lower(&builder, relation, needed);
    struct exprs outputs = place_all(&stage, &query->outputs);

    return add_project(stage.node, &outputs, stays_set(&builder, relation, shown), arena);
}
