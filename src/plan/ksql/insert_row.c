/* The row that INSERT ... VALUES gives. */
#include "data/ksql_type.h"
#include "plan/ksql/with.h"

static bool evaluate(const struct ksql_planner *planner, const struct sql_expr *node,
                     const struct column *column, struct value *out, struct error *err)
{
    struct ksql_scope scope = planner_scope(planner);
    const struct expr *expr = ksql_bind(&scope, node, err);

    expr = expr ? ksql_coerce(&scope, expr, column->type, err) : NULL;
    if (expr) {
        err->message[0] = '\0';
    }
    if (expr && expr_eval(expr, NULL, planner->arena, out, err) && !err->message[0]) {
        return true;
    }
    error_context(err, "Failed to insert values into column `%s`", column->name);
    sql_locate(err, node->position);
    return false;
}

static int find_named(const struct ksql_planner *planner, const struct sql_name *name,
                      const struct ksql_source *target, struct error *err)
{
    const char *folded = sql_name_upper(name, planner->arena);
    int position = source_find_column(target, folded);

    if (position < 0) {
        planner_refuse(err, name->position, "Column name `%s` does not exist.", folded);
    } else if ((size_t)position > source_pseudocolumn(target, PSEUDO_ROWTIME)) {
        planner_refuse(err, name->position, "Inserting into column `%s` is not allowed.", folded);
        return -1;
    }
    return position;
}

static bool convert(const struct ksql_planner *planner, const struct value *value,
                    const struct type *from, const struct type *to, struct value *out,
                    struct error *err)
{
    struct ksql_scope scope = planner_scope(planner);
    const struct expr *expr =
        ksql_cast(&scope, expr_constant(planner->arena, *value, from), to, err);

    return expr && expr_eval(expr, NULL, planner->arena, out, err);
}

/* ROWKEY and the column that KEY names are one value, so either gives the other. */
static bool share_legacy_key(const struct ksql_planner *planner, const struct ksql_source *target,
                             struct value *row, struct error *err)
{
    size_t position = (size_t)source_find_column(target, target->legacy_key);
    const struct type *type = source_column(target, position)->type;
    struct value text = {0};

    if (value_is_null(&row[position])) {
        return convert(planner, &row[0], type_simple(TYPE_TEXT), type, &row[position], err);
    }
    if (!convert(planner, &row[position], type, type_simple(TYPE_TEXT), &text, err)) {
        return false;
    }
    if (!value_is_null(&row[0]) && !value_identical(&row[0], &text)) {
        error_set(err, ERROR_INVALID, "Expected ROWKEY and %s to match", target->legacy_key);
        return false;
    }
    row[0] = text;
    return true;
}

static bool fill_row(const struct ksql_planner *planner, const struct sql_statement *statement,
                     const struct ksql_source *target, struct value *row, struct error *err)
{
    bool *is_given = arena_alloc(planner->arena, source_row_width(target), sizeof *is_given);
    size_t first_header = target->key.column_count + target->value.column_count;

    for (size_t i = 0; i < statement->value_count; i++) {
        const struct sql_expr *node = statement->values[i];
        int found = statement->column_count
                        ? find_named(planner, &statement->columns[i].name, target, err)
                        : (int)i;

        if (found < 0) {
            return false;
        }
        size_t position = (size_t)found;
        const struct column *column = source_column(target, position);

        if (position >= first_header && position < source_column_count(target)) {
            return planner_refuse(err, node->position, "Cannot insert into HEADER columns: %s",
                                  column->name);
        }
        if (is_given[position]) {
            return planner_refuse(err, node->position, "column `%s` is named twice", column->name);
        }
        is_given[position] = true;
        if (!evaluate(planner, node, column, &row[position], err)) {
            return false;
        }
    }
    return !target->legacy_key || share_legacy_key(planner, target, row, err);
}

struct value *ksql_plan_row(const struct ksql_planner *planner,
                            const struct sql_statement *statement, const struct ksql_source *target,
                            struct error *err)
{
    size_t count = statement->column_count ? statement->column_count : source_column_count(target);
    struct value *row = arena_alloc(planner->arena, source_row_width(target), sizeof *row);

    if (!statement->column_count && target->header_count) {
        planner_refuse(err, statement->position, "Cannot insert into HEADER columns: %s",
                       target->headers[0].column.name);
        error_hint(err, "Name the other columns after INSERT INTO %s.", target->name);
        return NULL;
    }
    if (count != statement->value_count) {
        planner_refuse(err, statement->position,
                       "Expected a value for each column. Got %zu values for %zu columns.",
                       statement->value_count, count);
        return NULL;
    }
    return fill_row(planner, statement, target, row, err) ? row : NULL;
}
