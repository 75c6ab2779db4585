#include "catalog/own/search.h"

#include <string.h>

struct search {
    const struct own_layout *layout;
    struct formula_scope scope; /* It has no row, so only constants bind in it. */
    struct row_filter *filters;
    size_t filter_count;
};

/*
 * Converts a constant as if to store it. That may round it, but never past a value that the column
 * can hold, so a bound that includes the result loses no row.
 */
static bool compute(const struct search *search, const struct sql_expr *syntax,
                    const struct column *column, struct value *out)
{
    struct formula formula;
    struct error unused;

    return formula_bind(&search->scope, syntax, column, &formula, &unused) &&
           (syntax->kind <= SQL_STRING || formula.given->id == column->type->id ||
            (type_is_integer(formula.given) && type_is_integer(column->type))) &&
           formula_eval(&formula, NULL, search->scope.arena, out, &unused);
}

/* Does nothing unless the subject is a column, and the operands are constants. */
static void add_filter(struct search *search, const struct sql_expr *subject,
                       enum filter_operator comparison, const struct sql_expr *const *operands,
                       size_t count)
{
    struct arena *arena = search->scope.arena;
    struct row_filter filter = {.comparison = comparison, .value_count = count};
    struct error unused;

    if (subject->kind != SQL_COLUMN ||
        !own_layout_find(search->layout, &subject->column->name, arena, &filter.column, &unused)) {
        return;
    }
    const struct column *column = &search->layout->schema.columns[filter.column];
    struct value *values = arena_alloc(arena, count, sizeof *values);

    /* The keys of JSON and arrays are not in the order of their values. */
    if (comparison != FILTER_IN && column->type->id >= TYPE_JSON) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!compute(search, operands[i], column, &values[i])) {
            return;
        }
    }
    filter.values = values;
    search->filters = arena_extend(arena, search->filters, search->filter_count, sizeof filter);
    search->filters[search->filter_count++] = filter;
}

static void add_comparison(struct search *search, const struct sql_expr *syntax)
{
    static const struct {
        const char *name;
        enum filter_operator forward;
        enum filter_operator backward;
    } operators[] = {
        {"=", FILTER_IN, FILTER_IN},
        {"<", FILTER_LESS_OR_EQUAL, FILTER_GREATER_OR_EQUAL},
        {"<=", FILTER_LESS_OR_EQUAL, FILTER_GREATER_OR_EQUAL},
        {">", FILTER_GREATER_OR_EQUAL, FILTER_LESS_OR_EQUAL},
        {">=", FILTER_GREATER_OR_EQUAL, FILTER_LESS_OR_EQUAL},
    };
    const struct sql_expr *const *operands = syntax->arguments.items;

    if (strcmp(syntax->text, "in") == 0) {
        add_filter(search, operands[0], FILTER_IN, operands + 1, syntax->arguments.count - 1);
    }
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (strcmp(syntax->text, operators[i].name) == 0) {
            add_filter(search, operands[0], operators[i].forward, operands + 1, 1);
            add_filter(search, operands[1], operators[i].backward, operands, 1);
        }
    }
}

static void add_condition(struct search *search, const struct sql_expr *syntax)
{
    const struct sql_expr *const *operands = syntax->arguments.items;

    for (size_t i = 0; syntax->kind == SQL_AND && i < syntax->arguments.count; i++) {
        add_condition(search, operands[i]);
    }
    if (syntax->kind == SQL_OPERATOR && syntax->arguments.count >= 2) {
        add_comparison(search, syntax);
    } else if (syntax->kind == SQL_BETWEEN && !syntax->symmetric) {
        add_filter(search, operands[0], FILTER_GREATER_OR_EQUAL, operands + 1, 1);
        add_filter(search, operands[0], FILTER_LESS_OR_EQUAL, operands + 2, 1);
    }
}

struct key_ranges search_ranges(const struct own_table *table, const struct formula_scope *scope,
                                const struct sql_expr *condition)
{
    const struct table_schema *schema = &table->layout.schema;
    struct search search = {.layout = &table->layout,
                            .scope = {.now = scope->now, .arena = scope->arena}};
    struct buffer key = {0};

    own_table_start_key(table, &key);
    struct slice prefix = arena_copy(scope->arena, buffer_slice(&key));

    buffer_free(&key);
    if (condition) {
        add_condition(&search, condition);
    }
    return key_ranges_for(&(struct plan){.columns = schema->columns, .key = schema->identity},
                          prefix, search.filters, search.filter_count, scope->arena);
}
