/* The items of FROM: tables, subqueries and functions, and their aliases. */
#include <assert.h>

#include "expr/functions/family.h"
#include "plan/binder.h"

void scope_add_range(struct scope *scope, struct range range, struct arena *arena)
{
    scope->ranges = arena_extend(arena, scope->ranges, scope->range_count, sizeof range);
    scope->ranges[scope->range_count++] = range;
}

static void present(struct binder *binder, const struct bound_query *query, struct range range,
                    struct source *out)
{
    struct arena *scratch = binder->planner->scratch;
    struct field *items = arena_alloc(scratch, query->outputs.count, sizeof *items);

    for (size_t i = 0; i < query->outputs.count; i++) {
        items[i] = (struct field){query->names[i], range.name, query->outputs.items[i],
                                  range.schema ? range.schema->columns[i].unavailable : NULL};
        fields_add(&range.fields, &items[i], scratch);
    }
    *out = (struct source){query->relation, {.fields = range.fields}, query->order};
    scope_add_range(&out->scope, range, scratch);
}

static bool has_grouping_sets(const struct sql_select *select)
{
    for (size_t i = 0; select && i < select->group_by.count; i++) {
        if (select->group_by.items[i]->kind >= SQL_ROLLUP) {
            return true;
        }
    }
    return false;
}

static void present_query(struct binder *binder, struct bound_query *query, struct range range,
                          struct source *out)
{
    bound_query_finish(binder, query);
    /* A grouping set makes a key NULL, so a key must be more than a name for an expression. */
    for (size_t i = 0; has_grouping_sets(binder->at.level->select) && i < query->outputs.count;
         i++) {
        if (!expr_reads_clock(query->outputs.items[i])) {
            query->outputs.items[i] =
                relation_extend(binder->planner, &query->relation, query->outputs.items[i]);
        }
    }
    present(binder, query, range, out);
}

static bool bind_table(struct binder *binder, const struct sql_from *from, struct source *out)
{
    struct planner *planner = binder->planner;
    struct bound_query query = {0};
    bool is_common = false;

    if (from->table.count == 1 &&
        !bind_common_table(binder, from->table.parts, &is_common, &query)) {
        return false;
    }
    if (is_common) {
        present_query(binder, &query,
                      (struct range){.name = fold_name(from->table.parts, binder->arena)}, out);
        return true;
    }
    size_t table = planner_find_table(planner, &from->table);

    if (table == NO_INDEX) {
        sql_locate(binder->err, from->position);
        if (!binder->err->hint[0]) {
            error_hint(binder->err, "SHOW TABLES lists the tables that a view can read.");
        }
        return false;
    }
    const struct table_schema *schema = planner->tables[table].schema;

    if (planner->scan_count == 0) {
        planner->typing.collation = schema->collation;
    }
    query.relation = relation_scan(planner, table);
    planner->scans =
        arena_extend(planner->scratch, planner->scans, planner->scan_count, sizeof *planner->scans);
    planner->scans[planner->scan_count++] = query.relation;
    for (size_t i = 0; i < query.relation->results.count; i++) {
        bound_query_add(&query, schema->columns[i].name, query.relation->results.items[i],
                        planner->scratch);
    }
    present(binder, &query, (struct range){.name = schema->name, .schema = schema}, out);
    return true;
}

static bool bind_derived(struct binder *binder, const struct sql_from *from, struct source *out)
{
    struct bound_query query = {0};

    if (!bind_settled_query(binder, from->query, &query)) {
        return false;
    }
    /* With no alias it has a name that none can spell, and that no other has. */
    const char *name = arena_printf(binder->arena, "subquery at %d:%d", from->position.line,
                                    from->position.column);

    present_query(binder, &query, (struct range){.name = name}, out);
    return true;
}

/* Adds a column for each array that the call gives, or for its value as an array of one. */
static bool add_function(struct binder *binder, const struct sql_expr *call, const char *lone_name,
                         struct bound_query *arrays)
{
    struct set_call set;

    if (!bind_set_call(binder, call, &set)) {
        return false;
    }
    for (size_t i = 0; i < set.count; i++) {
        bound_query_add(arrays, set.names && set.names[i] ? set.names[i] : lone_name, set.arrays[i],
                        binder->arena);
    }
    return true;
}

static const char *function_name(struct binder *binder, const struct sql_expr *call)
{
    return output_name(&(struct sql_item){.expr = call}, binder->arena);
}

/* For json_to_record and its like, "json" or "jsonb". Otherwise NULL. */
static const char *record_source(const char *name, const char *ending)
{
    const char *type = strncmp(name, "jsonb", strlen("jsonb")) == 0 ? "jsonb" : "json";

    return strncmp(name, type, strlen(type)) == 0 && strcmp(name + strlen(type), ending) == 0
               ? type
               : NULL;
}

/* The call that gives the objects from which json_to_record or json_to_recordset makes its rows. */
static const struct sql_expr *objects_call(struct binder *binder, const struct sql_expr *call)
{
    const char *name = function_name(binder, call);
    const char *of_set = record_source(name, "_to_recordset");
    const char *type = of_set ? of_set : record_source(name, "_to_record");

    if (!type || call->arguments.count != 1) {
        return NULL;
    }
    struct sql_function *function = arena_alloc(binder->arena, 1, sizeof *function);
    struct sql_expr *objects = arena_alloc(binder->arena, 1, sizeof *objects);

    function->name = (struct sql_path){
        .parts = {{.text = of_set ? arena_printf(binder->arena, "%s_array_elements", type) : type,
                   .position = call->position}},
        .count = 1};
    *objects = *call;
    objects->function = function;
    return objects;
}

/* Replaces the query's one column, an object, with the columns that the alias defines. */
static bool spread_object(struct binder *binder, const struct sql_from *from,
                          struct bound_query *query)
{
    assert(query->outputs.items);
    const struct expr *operands[] = {query->outputs.items[0], NULL};

    *query = (struct bound_query){query->relation, .order = query->order};
    for (size_t i = 0; i < from->column_aliases.count; i++) {
        const char *name = fold_name(&from->column_aliases.items[i], binder->arena);
        const struct type *type = bind_named_type(binder, from->column_types[i]);

        if (!type) {
            return false;
        }
        operands[1] =
            expr_constant(binder->arena, value_bytes(slice_of(name)), type_simple(TYPE_TEXT));
        bound_query_add(query, name,
                        expr_call(binder->arena, &function_json_column, type, operands, 2),
                        binder->arena);
    }
    return true;
}

static bool unnest_functions(struct binder *binder, const struct sql_from *from, const char *name,
                             struct bound_query *query)
{
    struct planner *planner = binder->planner;
    struct stage stage = {planner, query->relation, .forbids_ticks = true};
    struct relation unnest = {.kind = RELATION_UNNEST};
    struct order_key *order = arena_alloc(planner->scratch, 1, sizeof *order);
    struct bound_query arrays = {0};

    for (size_t i = 0; i < from->functions.count; i++) {
        const struct sql_expr *call = from->functions.items[i];

        if (!add_function(binder, call,
                          from->functions.count == 1 ? name : function_name(binder, call),
                          &arrays)) {
            return false;
        }
    }
    for (size_t i = 0; i < arrays.outputs.count; i++) {
        const struct expr *element =
            planner_column(planner, arrays.outputs.items[i]->type->element);

        exprs_add(&unnest.defined, element, planner->scratch);
        bound_query_add(query, arrays.names[i], element, binder->arena);
    }
    order->expr = planner_column(planner, type_simple(TYPE_BIGINT));
    exprs_add(&unnest.results, order->expr, planner->scratch);
    unnest.exprs = exprs_mapped(arrays.outputs, stage_mapping(&stage));
    unnest.inputs[0] = stage.relation;
    query->relation = relation_make(planner, unnest);
    query->order = (struct ordering){order, 1};
    return true;
}

static bool bind_calls(struct binder *binder, const struct sql_from *from, const char *name,
                       struct source *out)
{
    const struct sql_expr *first = from->functions.items[0];
    struct range range = {.name = name};
    struct bound_query query = {.relation = relation_unit(binder->planner)};
    const struct expr *number =
        expr_constant(binder->arena, value_integer(1), type_simple(TYPE_BIGINT));

    if (from->functions.count == 1 && !typing_returns_set(function_name(binder, first))) {
        const struct expr *value = bind_expr(binder, first);

        if (!value) {
            return false;
        }
        bound_query_add(&query, range.name, typing_settle(binder->typing, value), binder->arena);
    } else if (unnest_functions(binder, from, range.name, &query)) {
        number = query.order.keys[0].expr;
    } else {
        return false;
    }
    if (from->column_types && !spread_object(binder, from, &query)) {
        return false;
    }
    if (from->with_ordinality) {
        bound_query_add(&query, "ordinality", number, binder->arena);
    }
    range.is_scalar = query.outputs.count == 1 && !from->column_types;
    present_query(binder, &query, range, out);
    return true;
}

static bool bind_functions(struct binder *binder, const struct sql_from *from, struct source *out)
{
    const struct sql_expr *first = from->functions.items[0];
    const struct sql_expr *objects =
        from->functions.count == 1 ? objects_call(binder, first) : NULL;
    struct sql_from plain = *from;

    if (!objects != !from->column_types) {
        binder_fail(binder, from->position, ERROR_INVALID,
                    objects
                        ? "a column definition list is required for functions returning \"record\""
                        : "only json_to_record and its like take a list of columns with types");
        error_hint(binder->err,
                   "Write jsonb_to_recordset(items) AS item (name text, units integer).");
        return false;
    }
    if (objects) {
        plain.functions.items = &objects;
    }
    return bind_calls(binder, &plain,
                      from->alias.text ? fold_name(&from->alias, binder->arena)
                                       : function_name(binder, first),
                      out);
}

/* Replaces the scope with one range under the alias. */
static bool apply_alias(struct binder *binder, const struct sql_from *from, struct source *source)
{
    const struct scope scope = source->scope;
    struct range range = {.name = fold_name(&from->alias, binder->arena)};
    struct bound_query query = {source->relation, .order = source->order};

    for (size_t i = 0; i < scope.fields.count; i++) {
        bound_query_add(&query, scope.fields.items[i]->name, scope.fields.items[i]->expr,
                        binder->planner->scratch);
    }
    if (!bound_query_rename(binder, &query, range.name, &from->column_aliases)) {
        return false;
    }
    range.hidden_name = from->kind == SQL_FROM_TABLE ? scope.ranges[0].name : NULL;
    range.is_scalar = from->kind == SQL_FROM_FUNCTIONS && scope.ranges[0].is_scalar;
    present(binder, &query, range, source);
    for (size_t i = 0; i < scope.fields.count; i++) {
        source->scope.fields.items[i]->unavailable = scope.fields.items[i]->unavailable;
    }
    return true;
}

static bool bind_item(struct binder *binder, const struct sql_from *from, struct source *out)
{
    switch (from->kind) {
    case SQL_FROM_TABLE:
        return bind_table(binder, from, out);
    case SQL_FROM_JOIN:
        return bind_join(binder, from, out);
    case SQL_FROM_QUERY:
        return bind_derived(binder, from, out);
    default:
        return bind_functions(binder, from, out);
    }
}

bool bind_from(struct binder *binder, const struct sql_from *from, struct source *out)
{
    const struct scope *outside = binder->at.scope;

    if (from->is_lateral || from->kind == SQL_FROM_FUNCTIONS) {
        binder->at.scope = binder->at.lateral;
    }
    bool is_bound = bind_item(binder, from, out) && !binder->planner->failed;

    binder->at.scope = outside;
    return is_bound && (!from->alias.text || apply_alias(binder, from, out));
}
