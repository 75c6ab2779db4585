/* Looks names up, and explains why one was not found. */
#include <strings.h>

#include "base/text.h"
#include "plan/binder.h"

enum {
    LONGEST_NAME = 63,
    MOST_NAMES_LISTED = 20,
};

const char *fold_name(const struct sql_name *name, struct arena *arena)
{
    return arena_text(arena, text_truncate(slice_of(sql_name_lower(name, arena)), LONGEST_NAME));
}

struct name_search name_search_start(const struct sql_name *name, struct arena *arena)
{
    return (struct name_search){.wanted = fold_name(name, arena), .quoted = name->quoted};
}

void name_search_offer(struct name_search *search, const char *candidate, size_t tag)
{
    bool is_exact = strcmp(candidate, search->wanted) == 0;

    if (is_exact && !search->is_exact) {
        search->is_exact = true;
        search->count = 0;
    }
    if (is_exact ||
        (!search->is_exact && !search->quoted && strcasecmp(candidate, search->wanted) == 0)) {
        if (search->count++ == 0) {
            search->found = tag;
        }
    }
}

void binder_locate(struct binder *binder, struct sql_position position)
{
    sql_locate(binder->err, position);
    if (!binder->err->hint[0]) {
        error_hint(binder->err, "Check the value and its type. A cast is written value::type.");
    }
}

void fields_add(struct fields *fields, struct field *field, struct arena *arena)
{
    fields->items = arena_extend(arena, fields->items, fields->count, sizeof *fields->items);
    fields->items[fields->count++] = field;
}

struct name_search fields_search(const struct fields *fields, const struct sql_name *name,
                                 struct arena *arena)
{
    struct name_search search = name_search_start(name, arena);

    for (size_t i = 0; i < fields->count; i++) {
        name_search_offer(&search, fields->items[i]->name, i);
    }
    return search;
}

static void list_name(struct buffer *list, size_t index, const char *name)
{
    if (index < MOST_NAMES_LISTED) {
        buffer_printf(list, "%s\"%s\"", index ? ", " : "", name);
    } else if (index == MOST_NAMES_LISTED) {
        buffer_append_text(list, " and more");
    }
}

static void explain_missing_field(struct binder *binder, const struct fields *fields,
                                  const struct sql_name *name)
{
    struct suggestion suggestion = {.wanted = fold_name(name, binder->arena)};
    struct buffer list = {0};

    for (size_t i = 0; i < fields->count; i++) {
        suggestion_offer(&suggestion, fields->items[i]->name);
        list_name(&list, i, fields->items[i]->name);
    }
    binder_fail(binder, name->position, ERROR_INVALID, "column \"%s\" does not exist",
                suggestion.wanted);
    if (suggestion.best) {
        error_hint(binder->err, "Did you mean \"%s\"?", suggestion.best);
    } else if (fields->count == 0) {
        error_hint(binder->err, "No table is in reach here. A string takes single quotes.");
    } else {
        error_hint(binder->err, "%sThe columns here are %s.",
                   name->quoted ? "A string takes single quotes. " : "", buffer_text(&list));
    }
    buffer_free(&list);
}

struct field *binder_find_field(struct binder *binder, const struct fields *fields,
                                const struct sql_name *name)
{
    struct name_search search = fields_search(fields, name, binder->arena);

    if (search.count == 0) {
        explain_missing_field(binder, fields, name);
        return NULL;
    }
    struct field *field = fields->items[search.found];

    if (search.count == 1) {
        return field;
    }
    binder_fail(binder, name->position, ERROR_INVALID, "column reference \"%s\" is ambiguous",
                search.wanted);
    if (!search.is_exact) {
        error_hint(binder->err, "Write it in its exact case and in double quotes, as in \"%s\".",
                   field->name);
    } else {
        error_hint(binder->err, "Say which table it belongs to, as in %s.%s.",
                   field->table ? field->table : "table", field->name);
    }
    return NULL;
}

static bool names(const struct sql_name *name, const char *candidate, struct arena *arena)
{
    struct name_search search = name_search_start(name, arena);

    if (candidate) {
        name_search_offer(&search, candidate, 0);
    }
    return search.count > 0;
}

/*
 * Whether the parts before the table's name fit the range. The first of three
 * may be a connector's name, so there the resolver is asked.
 */
static bool fits_qualifiers(struct binder *binder, const struct range *range,
                            const struct sql_path *path)
{
    const struct planner *planner = binder->planner;
    struct plan_table table = {0};

    if (path->count == 1 || !range->schema) {
        return path->count == 1;
    }
    if (path->count == 2 && names(&path->parts[0], range->schema->schema, binder->arena)) {
        return true;
    }
    if (!planner->resolver->resolve(planner->resolver->context, path, &table, binder->err)) {
        return false;
    }
    for (size_t i = 0; i < planner->table_count; i++) {
        if (planner->tables[i].id == table.id) {
            return planner->tables[i].schema == range->schema;
        }
    }
    return false;
}

static void explain_missing_range(struct binder *binder, const struct sql_path *path)
{
    const struct sql_name *name = &path->parts[path->count - 1];
    const char *alias = NULL;
    struct buffer list = {0};
    size_t count = 0;

    for (const struct scope *scope = binder->at.scope; scope; scope = scope->outer) {
        for (size_t i = 0; i < scope->range_count; i++) {
            list_name(&list, count++, scope->ranges[i].name);
            if (names(name, scope->ranges[i].hidden_name, binder->arena)) {
                alias = scope->ranges[i].name;
            }
        }
    }
    binder_fail(binder, path->parts[0].position, ERROR_INVALID,
                "missing FROM-clause entry for table \"%s\"", fold_name(name, binder->arena));
    if (alias) {
        error_hint(binder->err, "Use the table's alias, \"%s\".", alias);
    } else if (count == 0) {
        error_hint(binder->err, "Add it to FROM. A subquery in FROM needs LATERAL to see others.");
    } else {
        error_hint(binder->err, "The tables that can be named here are %s.", buffer_text(&list));
    }
    buffer_free(&list);
}

/* Finds the innermost range of that name, and its scope. `*count` is how many that scope has. */
static const struct range *search_ranges(struct binder *binder, const struct sql_path *table,
                                         const struct scope **found, size_t *count)
{
    struct name_search search = name_search_start(&table->parts[table->count - 1], binder->arena);

    for (const struct scope *scope = binder->at.scope; scope; scope = scope->outer) {
        for (size_t i = 0; i < scope->range_count; i++) {
            if (strcasecmp(scope->ranges[i].name, search.wanted) == 0 &&
                fits_qualifiers(binder, &scope->ranges[i], table)) {
                name_search_offer(&search, scope->ranges[i].name, i);
            }
        }
        if (search.count) {
            *found = scope;
            *count = search.count;
            return &scope->ranges[search.found];
        }
    }
    return NULL;
}

static const struct range *find_range(struct binder *binder, const struct sql_path *table,
                                      const struct scope **scope)
{
    size_t count = 0;
    const struct range *range = search_ranges(binder, table, scope, &count);

    if (!range) {
        explain_missing_range(binder, table);
    } else if (count > 1) {
        binder_fail(binder, table->parts[0].position, ERROR_INVALID,
                    "table reference \"%s\" is ambiguous", range->name);
        error_hint(binder->err, "Give each table an alias of its own.");
    }
    return count == 1 ? range : NULL;
}

void boundary_enter(struct binder *binder, struct boundary *boundary)
{
    *boundary = (struct boundary){.outside = binder->at};
    binder->at.boundary = boundary;
}

void boundary_leave(struct binder *binder, const struct boundary *boundary)
{
    binder->at = boundary->outside;
}

const struct expr *boundary_pass(struct binder *binder, struct boundary *boundary,
                                 const struct expr *expr)
{
    struct planner *planner = binder->planner;
    size_t index = exprs_find(&boundary->arguments.to, expr);

    if (expr->kind == EXPR_CONSTANT || expr_is_of_clock(expr)) {
        return expr;
    }
    if (index != NO_INDEX) {
        return boundary->arguments.from.items[index];
    }
    const struct expr *parameter = planner_column(planner, expr->type);

    ids_add(&planner->parameters, parameter->column, planner->scratch);
    substitution_add(&boundary->arguments, parameter, expr, planner->scratch);
    return parameter;
}

static const struct expr *pass_from(struct binder *binder, const struct scope *scope,
                                    struct boundary *boundary, const struct expr *expr)
{
    if (boundary == scope->boundary) {
        return expr;
    }
    return boundary_pass(binder, boundary,
                         pass_from(binder, scope, boundary->outside.boundary, expr));
}

static void note_reference(struct binder *binder, const struct scope *scope,
                           struct reference reference)
{
    const struct context *context = &binder->at;

    while (context->boundary != scope->boundary) {
        context->level->mentions.outer++;
        context = &context->boundary->outside;
    }
    struct level *level = context->level;

    level->mentions.own++;
    if (!level->no_aggregates_in) {
        level->references = arena_extend(binder->planner->scratch, level->references,
                                         level->reference_count, sizeof reference);
        level->references[level->reference_count++] = reference;
    }
}

const struct expr *binder_use_field(struct binder *binder, const struct scope *scope,
                                    const struct field *field, struct sql_position position)
{
    if (field->unavailable) {
        binder_fail(binder, position, ERROR_UNSUPPORTED, "column \"%s\" cannot be used in a view",
                    field->name);
        error_cause(binder->err, "%s", field->unavailable);
        error_hint(binder->err, "Name only the other columns.");
        return NULL;
    }
    note_reference(binder, scope, (struct reference){field, position});
    return pass_from(binder, scope, binder->at.boundary, field->expr);
}

static bool add_fields(struct binder *binder, const struct scope *scope,
                       const struct fields *fields, struct sql_position position,
                       struct bound_query *out)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct expr *expr = binder_use_field(binder, scope, fields->items[i], position);

        if (!expr) {
            return false;
        }
        bound_query_add(out, fields->items[i]->name, expr, binder->arena);
    }
    return true;
}

bool bind_star(struct binder *binder, const struct sql_expr *star, struct bound_query *out)
{
    const struct scope *scope = binder->at.scope;

    if (star->column->table.count) {
        const struct range *range = find_range(binder, &star->column->table, &scope);

        return range && add_fields(binder, scope, &range->fields, star->position, out);
    }
    if (scope->range_count == 0) {
        binder_fail(binder, star->position, ERROR_INVALID, "SELECT * needs a table");
        error_hint(binder->err, "Add FROM.");
        return false;
    }
    return add_fields(binder, scope, &scope->fields, star->position, out);
}

const struct expr *bind_whole_row(struct binder *binder, const struct sql_path *table)
{
    struct sql_position position = table->parts[0].position;
    const struct scope *scope = NULL;
    const struct range *range = find_range(binder, table, &scope);
    struct bound_query row = {0};

    if (!range || !add_fields(binder, scope, &range->fields, position, &row)) {
        return NULL;
    }
    if (range->is_scalar && row.outputs.count) {
        return row.outputs.items[0];
    }
    const struct expr *record = binder_located(
        binder,
        typing_record(binder->typing, row.names, row.outputs.items, row.outputs.count, binder->err),
        position);

    if (!record || !range->presence) {
        return record;
    }
    return expr_if(pass_from(binder, scope, binder->at.boundary, range->presence), record, NULL,
                   binder->arena);
}

static const struct scope *scope_with_field(struct binder *binder, const struct sql_name *name)
{
    const struct scope *scope = binder->at.scope;

    while (scope && !fields_search(&scope->fields, name, binder->arena).count) {
        scope = scope->outer;
    }
    return scope;
}

const struct sql_path *binder_whole_row_name(struct binder *binder, const struct sql_expr *syntax)
{
    const struct scope *scope = NULL;
    size_t count = 0;

    if (syntax->kind == SQL_STAR) {
        return &syntax->column->table;
    }
    if (syntax->kind != SQL_COLUMN || syntax->column->table.count ||
        scope_with_field(binder, &syntax->column->name)) {
        return NULL;
    }
    struct sql_path *path = arena_alloc(binder->planner->scratch, 1, sizeof *path);

    *path = (struct sql_path){.parts = {syntax->column->name}, .count = 1};
    return search_ranges(binder, path, &scope, &count) ? path : NULL;
}

const struct expr *bind_column(struct binder *binder, const struct sql_column *column)
{
    static const struct fields none = {0};
    const struct sql_name *first = column->table.count ? column->table.parts : &column->name;
    const struct scope *scope = NULL;
    const struct fields *fields = NULL;

    if (column->table.count) {
        const struct range *range = find_range(binder, &column->table, &scope);

        if (!range) {
            return NULL;
        }
        fields = &range->fields;
    } else {
        scope = scope_with_field(binder, &column->name);
        scope = scope ? scope : binder->at.scope;
        fields = scope ? &scope->fields : &none;
    }
    const struct field *field = binder_find_field(binder, fields, &column->name);

    return field && scope ? binder_use_field(binder, scope, field, first->position) : NULL;
}
