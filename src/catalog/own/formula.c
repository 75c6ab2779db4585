#include "catalog/own/formula.h"

#include <string.h>

#include "plan/typing.h"

static const char *excluded_name(size_t column, struct arena *arena)
{
    return arena_printf(arena, "excluded %zu", column);
}

static bool is_one_of(const char *name, const char *const *names, size_t count)
{
    while (count > 0 && strcmp(names[count - 1], name) != 0) {
        count--;
    }
    return count > 0;
}

static struct sql_expr *cast_of(const struct sql_expr *operand, const struct sql_type *type,
                                struct arena *arena)
{
    struct sql_expr *cast = arena_alloc(arena, 1, sizeof *cast);
    const struct sql_expr **items = arena_alloc(arena, 1, sizeof *items);

    items[0] = operand;
    *cast = (struct sql_expr){
        .kind = SQL_CAST, .position = operand->position, .arguments = {items, 1}, .type = type};
    return cast;
}

static struct sql_expr *cast_by_name(const struct sql_expr *operand, const char *name,
                                     struct arena *arena)
{
    struct sql_type *type = arena_alloc(arena, 1, sizeof *type);

    type->name = (struct sql_path){{{.text = name, .position = operand->position}}, 1};
    return cast_of(operand, type, arena);
}

/* The time as a literal, if the call asks for it. Otherwise NULL. */
static const struct sql_expr *read_clock(const struct formula_scope *scope,
                                         const struct sql_expr *call)
{
    struct arena *arena = scope->arena;
    const struct sql_path *path = &call->function->name;
    const char *name = sql_name_lower(&path->parts[path->count - 1], arena);
    const char *type = call->arguments.count == 0 ? plan_clock_type(name) : NULL;

    if (!type) {
        return NULL;
    }
    struct sql_expr *text = arena_alloc(arena, 1, sizeof *text);
    struct value now = value_integer(scope->now);
    struct buffer printed = {0};

    value_print(type_simple(TYPE_TIMESTAMPTZ), &now, &printed);
    *text = (struct sql_expr){.kind = SQL_STRING,
                              .position = call->position,
                              .text = arena_text(arena, buffer_slice(&printed))};
    buffer_free(&printed);
    return cast_by_name(cast_by_name(text, "timestamptz", arena), type, arena);
}

static const struct sql_column *rename_excluded(const struct formula_scope *scope,
                                                const struct sql_column *column)
{
    const char *name = sql_name_lower(&column->name, scope->arena);

    if (!scope->has_excluded || column->table.count != 1 ||
        strcmp(sql_name_lower(&column->table.parts[0], scope->arena), "excluded") != 0) {
        return column;
    }
    for (size_t i = 0; i < scope->schema->column_count; i++) {
        if (strcmp(scope->schema->columns[i].name, name) == 0) {
            struct sql_column *renamed = arena_alloc(scope->arena, 1, sizeof *renamed);

            renamed->name =
                (struct sql_name){excluded_name(i, scope->arena), true, column->name.position};
            return renamed;
        }
    }
    return column;
}

static const struct sql_expr *rewrite(const struct formula_scope *scope,
                                      const struct sql_expr *syntax)
{
    const struct sql_expr *clock = syntax->kind == SQL_FUNCTION ? read_clock(scope, syntax) : NULL;

    if (clock) {
        return clock;
    }
    struct sql_expr *copy = arena_alloc(scope->arena, 1, sizeof *copy);

    *copy = *syntax;
    copy->arguments.items = arena_alloc(scope->arena, syntax->arguments.count, sizeof syntax);
    for (size_t i = 0; i < syntax->arguments.count; i++) {
        copy->arguments.items[i] = rewrite(scope, syntax->arguments.items[i]);
    }
    if (syntax->kind == SQL_COLUMN) {
        copy->column = rename_excluded(scope, syntax->column);
    }
    return copy;
}

/* The planner would give it the columns of `excluded` too. NULL if there is none. */
static const struct sql_expr *find_whole_row(const struct formula_scope *scope,
                                             const struct sql_expr *syntax)
{
    const char *table =
        scope->alias ? sql_name_lower(scope->alias, scope->arena) : scope->schema->name;
    bool is_whole = syntax->kind == SQL_COLUMN && syntax->column->table.count == 0 &&
                    strcmp(sql_name_lower(&syntax->column->name, scope->arena), table) == 0;
    const struct sql_expr *found = NULL;

    for (size_t i = 0; is_whole && i < scope->schema->column_count; i++) {
        is_whole = strcmp(scope->schema->columns[i].name, table) != 0;
    }
    for (size_t i = 0; !found && i < syntax->arguments.count; i++) {
        found = find_whole_row(scope, syntax->arguments.items[i]);
    }
    return is_whole || syntax->kind == SQL_STAR ? syntax : found;
}

static const struct table_schema *schema_of_row(const struct formula_scope *scope)
{
    struct table_schema *schema = arena_alloc(scope->arena, 1, sizeof *schema);
    size_t count = scope->schema ? scope->schema->column_count : 0;
    struct column *columns = arena_alloc(scope->arena, 2 * count, sizeof *columns);

    for (size_t i = 0; i < count; i++) {
        columns[i] = scope->schema->columns[i];
        columns[count + i] =
            (struct column){.name = excluded_name(i, scope->arena), .type = columns[i].type};
    }
    *schema =
        (struct table_schema){"", "public", scope->schema ? scope->schema->name : "values", columns,
                              .column_count = scope->has_excluded ? 2 * count : count};
    return schema;
}

static void refuse_construct(struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED,
              "this statement can compute only from the row that it changes");
    error_hint(err, "Leave out subqueries, aggregates and functions that give rows.");
}

static bool resolve_row(void *context, const struct sql_path *name, struct plan_table *out,
                        struct error *err)
{
    const struct table_schema *schema = context;

    if (name->count != 1 || strcmp(name->parts[0].text, schema->name) != 0) {
        refuse_construct(err);
        return false;
    }
    *out = (struct plan_table){.id = 1, .schema = schema};
    return true;
}

static const struct plan *plan_item(const struct formula_scope *scope,
                                    const struct sql_expr *syntax, struct error *err)
{
    const struct table_schema *schema = schema_of_row(scope);
    struct sql_item item = {syntax, {.text = "value"}, syntax->position};
    struct sql_from from = {.kind = SQL_FROM_TABLE,
                            .position = syntax->position,
                            .table = {{{schema->name, true, syntax->position}}, 1}};
    struct sql_query query = {.position = syntax->position,
                              .select = {.items = &item, .item_count = 1, .from = &from}};

    if (scope->alias) {
        from.alias = *scope->alias;
    }
    const struct plan *plan =
        plan_view(&(struct sql_statement){.kind = SQL_CREATE_VIEW, .query = &query},
                  &(struct plan_resolver){.resolve = resolve_row, .context = (void *)schema},
                  scope->arena, err);
    const struct plan_node *node = plan ? plan->root : NULL;

    while (node && node->kind == PLAN_PROJECT) {
        node = node->inputs[0];
    }
    if (node && node->kind != PLAN_SCAN) {
        refuse_construct(err);
        sql_locate(err, syntax->position);
        return NULL;
    }
    return plan;
}

static int category_of(const struct type *type)
{
    if (type_is_integer(type) || type_is_float(type) || type->id == TYPE_NUMERIC) {
        return TYPE_NUMERIC;
    }
    if (type->id >= TYPE_DATE && type->id <= TYPE_INTERVAL) {
        return TYPE_TIMESTAMP;
    }
    return type->id == TYPE_JSON ? TYPE_JSONB : (int)type->id;
}

static bool is_assignable(const struct type *from, const struct type *to)
{
    if (from->id == TYPE_ARRAY && to->id == TYPE_ARRAY) {
        return is_assignable(from->element, to->element);
    }
    return from->id == TYPE_UNKNOWN || type_is_string(to) || category_of(from) == category_of(to);
}

/* Storing converts less readily than a cast, and cuts no string short. */
static bool convert(const struct typing *typing, const struct column *column,
                    struct formula *formula, struct error *err)
{
    const struct type *from = formula->result->type;
    const struct type *to = column->type;

    formula->given = from;
    if (!is_assignable(from, to)) {
        error_set(err, ERROR_INVALID, "column \"%s\" is of type %s but expression is of type %s",
                  column->name, type_base_name(to), type_base_name(from));
        error_hint(err, "Cast the expression.");
        return false;
    }
    if (type_is_string(to) && to->has_modifier) {
        formula->bounded = to;
        to = type_simple(TYPE_TEXT);
    }
    formula->result = typing_cast(typing, formula->result, to, err);
    return formula->result != NULL;
}

static const struct expr *bind_literal(const struct typing *typing, const struct sql_expr *syntax,
                                       struct error *err)
{
    if (syntax->kind == SQL_NUMBER) {
        return typing_number(typing, slice_of(syntax->text), err);
    }
    if (syntax->kind == SQL_BOOLEAN) {
        return expr_constant(typing->arena, value_integer(syntax->boolean),
                             type_simple(TYPE_BOOLEAN));
    }
    return expr_constant(typing->arena,
                         syntax->kind == SQL_NULL ? (struct value){0}
                                                  : value_bytes(slice_of(syntax->text)),
                         type_simple(TYPE_UNKNOWN));
}

bool formula_bind(const struct formula_scope *scope, const struct sql_expr *syntax,
                  const struct column *column, struct formula *out, struct error *err)
{
    struct typing typing = {.arena = scope->arena};
    const struct sql_expr *whole_row = scope->has_excluded ? find_whole_row(scope, syntax) : NULL;

    if (whole_row) {
        error_set(err, ERROR_UNSUPPORTED, "ON CONFLICT cannot use a whole row");
        error_hint(err, "Name its columns.");
        sql_locate(err, whole_row->position);
        return false;
    }
    *out = (struct formula){0};
    if (syntax->kind <= SQL_STRING) {
        out->result = bind_literal(&typing, syntax, err);
    } else {
        const struct plan *plan = plan_item(scope, rewrite(scope, syntax), err);

        if (!plan) {
            return false;
        }
        out->node = plan->root;
        out->result = expr_column(scope->arena, 0, plan->columns[0].type);
    }
    if (out->result && !column) {
        out->result = typing_condition(&typing, out->result, "WHERE", err);
    }
    if (!out->result || (column && !convert(&typing, column, out, err))) {
        sql_locate(err, syntax->position);
        return false;
    }
    return true;
}

bool formula_bind_default(const struct formula_scope *scope, const char *text,
                          const struct column *column, struct formula *out, struct error *err)
{
    struct formula_scope bare = {.now = scope->now, .arena = scope->arena};
    struct sql_script script;

    if (!text) {
        *out = (struct formula){.result =
                                    expr_constant(scope->arena, (struct value){0}, column->type)};
        return true;
    }
    const char *view =
        arena_printf(scope->arena, "CREATE MATERIALIZED VIEW d AS SELECT %s FROM d", text);

    if (!sql_parse(slice_of(view), scope->arena, &script, err) ||
        !formula_bind(&bare, script.statements->query->select.items->expr, column, out, err)) {
        error_context(err, "in the default of column \"%s\"", column->name);
        err->line = 0;
        return false;
    }
    return true;
}

const struct value *formula_run_node(const struct plan_node *node, const struct value *row,
                                     struct arena *arena, struct error *err)
{
    struct value *out = arena_alloc(arena, node->column_count, sizeof *out);
    const struct value *input =
        node->kind == PLAN_SCAN ? row : formula_run_node(node->inputs[0], row, arena, err);

    if (node->kind == PLAN_SCAN) {
        for (size_t i = 0; i < node->column_count; i++) {
            out[i] = row[node->scan.columns.columns[i]];
        }
        return out;
    }
    for (size_t i = 0; input && i < node->column_count; i++) {
        input = expr_eval(node->project.exprs[i], input, arena, &out[i], err) ? input : NULL;
    }
    return input ? out : NULL;
}

/* Only spaces may be cut off. */
static bool fit_length(const struct type *type, struct value *value, struct arena *arena,
                       struct error *err)
{
    struct slice text = value_unpadded(value);
    int64_t characters = 0;

    for (size_t i = 0; i < text.length; i++) {
        characters += (text.data[i] & 0xc0) != 0x80;
    }
    if (characters > type->precision) {
        error_set(err, ERROR_DATA, "value too long for type %s", type_name(type, arena));
        return false;
    }
    const struct expr *cast =
        typing_cast(&(struct typing){.arena = arena},
                    expr_constant(arena, *value, type_simple(TYPE_TEXT)), type, err);

    return cast && expr_eval(cast, NULL, arena, value, err);
}

bool formula_eval(const struct formula *formula, const struct value *row, struct arena *arena,
                  struct value *out, struct error *err)
{
    const struct value *input =
        formula->node ? formula_run_node(formula->node, row, arena, err) : NULL;

    return (input || !formula->node) && expr_eval(formula->result, input, arena, out, err) &&
           (!formula->bounded || value_is_null(out) ||
            fit_length(formula->bounded, out, arena, err));
}

const struct type *formula_type(const struct sql_type *syntax, struct arena *arena,
                                struct error *err)
{
    static const char *const serials[] = {"serial", "bigserial", "smallserial", "counter"};
    static const char *const aliases[][2] = {
        {"ascii", "text"},    {"string", "text"},  {"blob", "bytea"},     {"bytes", "bytea"},
        {"double", "float8"}, {"tinyint", "int2"}, {"varint", "numeric"}, {"timeuuid", "uuid"},
    };
    struct sql_type type = *syntax;
    struct sql_name *name = &type.name.parts[type.name.count - 1];
    struct sql_expr null = {.kind = SQL_NULL, .position = name->position};
    const char *folded = sql_name_lower(name, arena);

    if (is_one_of(folded, serials, COUNT_OF(serials))) {
        error_set(err, ERROR_UNSUPPORTED, "a column of type %s is not supported", folded);
        error_hint(err, "Use bigint, and give each row its value.");
        sql_locate(err, name->position);
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        name->text = strcmp(folded, aliases[i][0]) == 0 ? aliases[i][1] : name->text;
    }
    const struct plan *plan =
        plan_item(&(struct formula_scope){.arena = arena}, cast_of(&null, &type, arena), err);
    const struct type *found = plan ? plan->columns[0].type : NULL;

    if (found && found->element && type_is_string(found->element) && found->element->has_modifier) {
        error_set(err, ERROR_UNSUPPORTED, "a column of type %s is not supported",
                  type_name(found, arena));
        error_hint(err, "Use text[].");
        sql_locate(err, name->position);
        return NULL;
    }
    return found;
}
