/* FROM: tables, aliases and joins become a block, and a scope for the other clauses. */
#include "plan/binder.h"

enum {
    MAX_SLOTS = 16000
};

static void add_member(struct block *block, struct member member, struct arena *arena)
{
    block->members = arena_extend(arena, block->members, block->member_count, sizeof member);
    block->members[block->member_count++] = member;
    block->sources |= member.sources;
}

static void add_range(struct scope *scope, struct range range, struct arena *arena)
{
    scope->ranges = arena_extend(arena, scope->ranges, scope->range_count, sizeof range);
    scope->ranges[scope->range_count++] = range;
}

static size_t add_table(struct query *query, struct plan_table table, struct arena *arena)
{
    for (size_t i = 0; i < query->table_count; i++) {
        if (query->tables[i].id == table.id) {
            return i;
        }
    }
    query->tables = arena_extend(arena, query->tables, query->table_count, sizeof table);
    query->tables[query->table_count] = table;
    return query->table_count++;
}

static struct column_list usable_key(const struct table_schema *schema, struct column_list key)
{
    for (size_t i = 0; i < key.count; i++) {
        if (schema->columns[key.columns[i]].unavailable) {
            return (struct column_list){0};
        }
    }
    return key;
}

static struct fields add_source(struct query *query, size_t table, struct arena *arena)
{
    const struct table_schema *schema = query->tables[table].schema;
    struct field *items = arena_alloc(arena, schema->column_count, sizeof *items);
    struct fields fields = {0};
    size_t source = query->source_count++;

    query->sources = arena_extend(arena, query->sources, source, sizeof *query->sources);
    query->sources[source] = (struct source){
        .table = table,
        .schema = schema,
        .first_slot = query->slot_count,
        .identity = usable_key(schema, schema->identity),
        .primary_key = usable_key(schema, schema->primary_key),
    };
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        size_t slot = query->slot_count++;

        query->slots = arena_extend(arena, query->slots, slot, sizeof *query->slots);
        query->slots[slot] = (struct slot){source, column};
        items[i] = (struct field){.name = column->name,
                                  .table = schema->name,
                                  .expr = expr_column(arena, slot, column->type),
                                  .unavailable = column->unavailable};
        fields_add(&fields, &items[i], arena);
    }
    return fields;
}

static bool bind_table(struct binder *binder, const struct sql_from *from, struct block *block,
                       struct scope *scope)
{
    struct query *query = binder->query;
    struct plan_table found = {0};

    if (!binder->resolver->resolve(binder->resolver->context, &from->table, &found, binder->err)) {
        sql_locate(binder->err, from->position);
        if (!binder->err->hint[0]) {
            error_hint(binder->err, "SHOW TABLES lists the tables that a view can read.");
        }
        return false;
    }
    if (query->slot_count + found.schema->column_count > MAX_SLOTS) {
        binder_fail(binder, from->position, ERROR_UNSUPPORTED, "too many columns in FROM");
        error_hint(binder->err, "The limit is %d, over all the tables.", MAX_SLOTS);
        return false;
    }
    size_t table = add_table(query, found, binder->arena);
    const struct table_schema *schema = query->tables[table].schema;
    size_t source = query->source_count;

    if (source == 0) {
        query->typing.collation = schema->collation;
    }
    scope->fields = add_source(query, table, binder->arena);
    add_range(scope,
              (struct range){.name = schema->name, .schema = schema, .fields = scope->fields},
              binder->arena);
    add_member(block, (struct member){.sources = source_bit(source), .source = source},
               binder->arena);
    return true;
}

/* Replaces the scope with one range under the alias. */
static bool apply_alias(struct binder *binder, const struct sql_from *from, struct scope *scope)
{
    const struct sql_names *renames = &from->column_aliases;
    struct range range = {.name = fold_name(&from->alias, binder->arena)};
    struct field *items = arena_alloc(binder->arena, scope->fields.count, sizeof *items);

    if (renames->count > scope->fields.count) {
        binder_fail(binder, renames->items[scope->fields.count].position, ERROR_INVALID,
                    "table \"%s\" has %zu columns but %zu aliases", range.name, scope->fields.count,
                    renames->count);
        error_hint(binder->err, "Give at most one name for each column.");
        return false;
    }
    for (size_t i = 0; i < scope->fields.count; i++) {
        items[i] = *scope->fields.items[i];
        items[i].table = range.name;
        if (i < renames->count) {
            items[i].name = fold_name(&renames->items[i], binder->arena);
        }
        fields_add(&range.fields, &items[i], binder->arena);
    }
    if (from->kind == SQL_FROM_TABLE) {
        range.hidden_name = scope->ranges[0].name;
    }
    *scope = (struct scope){.fields = range.fields};
    add_range(scope, range, binder->arena);
    return true;
}

static bool merge_ranges(struct binder *binder, const struct sql_from *from,
                         const struct scope sides[2], struct scope *scope)
{
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].range_count; i++) {
            const struct range *range = &sides[side].ranges[i];

            for (size_t j = 0; j < scope->range_count; j++) {
                const struct range *other = &scope->ranges[j];
                bool schemas_differ =
                    range->schema && other->schema && range->schema != other->schema;

                if (strcmp(range->name, other->name) == 0 && !schemas_differ) {
                    binder_fail(binder, from->join.sides[1]->position, ERROR_INVALID,
                                "table name \"%s\" is given more than once", range->name);
                    error_hint(binder->err, "Give each mention an alias of its own.");
                    return false;
                }
            }
            add_range(scope, *range, binder->arena);
        }
    }
    return true;
}

static bool fields_hold(const struct fields *fields, const struct field *field)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (fields->items[i] == field) {
            return true;
        }
    }
    return false;
}

static struct sql_names common_names(struct binder *binder, const struct sql_from *from,
                                     const struct scope sides[2])
{
    struct sql_names names = {0};

    for (size_t i = 0; i < sides[0].fields.count; i++) {
        struct sql_name name = {sides[0].fields.items[i]->name, true, from->position};

        if (fields_search(&sides[1].fields, &name, binder->arena).count) {
            names.items = arena_extend(binder->arena, names.items, names.count, sizeof name);
            names.items[names.count++] = name;
        }
    }
    return names;
}

/* What a join gathers from its ON or USING. */
struct join_terms {
    struct exprs conditions;
    struct fields merged;   /* One for each USING column. */
    struct fields replaced; /* The two that each of those stands for. */
};

static bool bind_using(struct binder *binder, enum sql_join_kind kind, const struct sql_name *name,
                       const struct scope sides[2], struct join_terms *terms)
{
    const struct field *fields[2] = {0};
    const struct expr *values[2] = {0};

    for (size_t side = 0; side < 2; side++) {
        fields[side] = binder_find_field(binder, &sides[side].fields, name);
        if (!fields[side] || !binder_use_field(binder, fields[side], name->position)) {
            error_context(binder->err, "on the %s of the join", side ? "right" : "left");
            return false;
        }
        if (fields_hold(&terms->replaced, fields[side])) {
            binder_fail(binder, name->position, ERROR_INVALID,
                        "column \"%s\" appears more than once in USING", fields[side]->name);
            error_hint(binder->err, "Name it once.");
            return false;
        }
        fields_add(&terms->replaced, fields[side], binder->arena);
        values[side] = fields[side]->expr;
    }
    const struct expr *equality = binder_call(binder, "=", values, 2, name->position);

    if (!equality || !typing_unify(binder->typing, values, 2, "JOIN/USING", binder->err)) {
        binder_locate(binder, name->position);
        return false;
    }
    /* An inner join may show either side, and prefers one that needs no cast. */
    bool shows_right =
        kind == SQL_RIGHT_JOIN ||
        (kind == SQL_INNER_JOIN && values[0]->type->id != fields[0]->expr->type->id &&
         values[1]->type->id == fields[1]->expr->type->id);
    struct field *merged = arena_alloc(binder->arena, 1, sizeof *merged);

    *merged = (struct field){.name = fields[0]->name, .expr = values[shows_right]};
    fields_add(&terms->merged, merged, binder->arena);
    exprs_add(&terms->conditions, equality, binder->arena);
    return true;
}

static void combine(struct binder *binder, enum sql_join_kind kind, const struct block sides[2],
                    const struct exprs *conditions, struct block *block)
{
    if (kind == SQL_INNER_JOIN) {
        *block = sides[0];
        for (size_t i = 0; i < sides[1].member_count; i++) {
            add_member(block, sides[1].members[i], binder->arena);
        }
        exprs_add_all(&block->conditions, &sides[1].conditions, binder->arena);
        exprs_add_all(&block->conditions, conditions, binder->arena);
        return;
    }
    struct block *optional = arena_alloc(binder->arena, 1, sizeof *optional);

    *block = sides[kind == SQL_RIGHT_JOIN];
    *optional = sides[kind == SQL_LEFT_JOIN];
    binder->query->optional_sources |= optional->sources;
    add_member(
        block,
        (struct member){.sources = optional->sources, .optional = optional, .on = *conditions},
        binder->arena);
}

static bool bind_join(struct binder *binder, const struct sql_from *from, struct block *block,
                      struct scope *scope)
{
    const struct sql_join *join = &from->join;
    struct block blocks[2] = {0};
    struct scope scopes[2] = {0};
    struct join_terms terms = {0};

    if (!bind_from(binder, join->sides[0], &blocks[0], &scopes[0]) ||
        !bind_from(binder, join->sides[1], &blocks[1], &scopes[1]) ||
        !merge_ranges(binder, from, scopes, scope)) {
        return false;
    }
    struct sql_names shared =
        join->natural ? common_names(binder, from, scopes) : join->using_columns;

    for (size_t i = 0; i < shared.count; i++) {
        if (!bind_using(binder, join->kind, &shared.items[i], scopes, &terms)) {
            return false;
        }
    }
    scope->fields = terms.merged;
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < scopes[side].fields.count; i++) {
            if (!fields_hold(&terms.replaced, scopes[side].fields.items[i])) {
                fields_add(&scope->fields, scopes[side].fields.items[i], binder->arena);
            }
        }
    }
    if (join->condition) {
        binder->scope = scope;
        const struct expr *condition = bind_condition(binder, join->condition, "JOIN/ON");

        binder->scope = NULL;
        if (!condition) {
            return false;
        }
        exprs_add_conjuncts(&terms.conditions, condition, binder->arena);
    }
    combine(binder, join->kind, blocks, &terms.conditions, block);
    return true;
}

bool bind_from(struct binder *binder, const struct sql_from *from, struct block *block,
               struct scope *scope)
{
    if (from->kind > SQL_FROM_JOIN ||
        (from->kind == SQL_FROM_JOIN && from->join.kind == SQL_FULL_JOIN)) {
        binder_fail(binder, from->position, ERROR_UNSUPPORTED,
                    "this item of FROM is not supported");
        error_hint(binder->err, "Join tables.");
        return false;
    }
    bool is_bound = from->kind == SQL_FROM_TABLE ? bind_table(binder, from, block, scope)
                                                 : bind_join(binder, from, block, scope);

    return is_bound && (!from->alias.text || apply_alias(binder, from, scope));
}
