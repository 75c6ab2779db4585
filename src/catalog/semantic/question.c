#include "catalog/semantic/question.h"

#include "base/text.h"

struct reader {
    struct question *question;
    struct arena *arena;
    struct error *err;
};

static bool refuse(const struct reader *reader, struct sql_position position, const char *what,
                   const char *hint)
{
    error_set(reader->err, ERROR_UNSUPPORTED, "a query of a semantic view cannot have %s", what);
    error_hint(reader->err, "%s", hint);
    sql_locate(reader->err, position);
    return false;
}

static bool is_call(const struct reader *reader, const struct sql_expr *expr, const char *name)
{
    return expr->kind == SQL_FUNCTION && !expr->function->filter && !expr->function->over &&
           strcmp(sql_name_lower(&expr->function->name.parts[0], reader->arena), name) == 0;
}

static bool read_term(const struct reader *reader, const struct sql_expr *expr, struct term *out)
{
    const struct sql_expr *const *arguments = expr->arguments.items;
    size_t count = expr->arguments.count;

    *out = (struct term){0};
    if (is_call(reader, expr, "measure") && count == 1) {
        out->kind = TERM_METRIC;
        expr = arguments[0];
    } else if (is_call(reader, expr, "date_trunc") && count >= 2 && count <= 3 &&
               arguments[0]->kind == SQL_STRING &&
               (count == 2 || arguments[2]->kind == SQL_STRING)) {
        *out = (struct term){TERM_DIMENSION, .grain = arguments[0]->text,
                             .zone = count == 3 ? arguments[2]->text : NULL};
        expr = arguments[1];
    }
    if (expr->kind != SQL_COLUMN) {
        return refuse(
            reader, expr->position, "this expression",
            "Name a metric or a dimension, or write date_trunc('month', dimension, 'zone').");
    }
    out->name = sql_name_lower(&expr->column->name, reader->arena);
    return true;
}

/* GROUP BY and ORDER BY may also give a place in the select list. */
static bool read_reference(const struct reader *reader, const struct sql_expr *expr,
                           struct term *out)
{
    const struct terms *shown = &reader->question->shown;
    int64_t place;

    if (expr->kind == SQL_NUMBER && text_to_integer(slice_of(expr->text), &place) && place > 0 &&
        (size_t)place <= shown->count && shown->items[0].name && shown->items[place - 1].name) {
        *out = shown->items[place - 1];
        return true;
    }
    return read_term(reader, expr, out);
}

static bool add_value(const struct reader *reader, const struct sql_expr *expr, struct test *test)
{
    const struct sql_expr *value = expr->kind == SQL_LITERAL ? expr->arguments.items[0] : expr;

    if (value->kind != SQL_STRING && value->kind != SQL_NUMBER && value->kind != SQL_BOOLEAN) {
        return refuse(reader, expr->position, "a comparison with this",
                      "Give a string, a number, true or false.");
    }
    test->values =
        arena_extend(reader->arena, test->values, test->value_count, sizeof *test->values);
    test->values[test->value_count++] = value->kind != SQL_BOOLEAN ? value->text
                                        : value->boolean           ? "true"
                                                                   : "false";
    return true;
}

static bool add_test(const struct reader *reader, const struct sql_expr *subject, struct test test,
                     struct sql_exprs values)
{
    bool is_read = read_term(reader, subject, &test.term);

    for (size_t i = 0; is_read && i < values.count; i++) {
        is_read = add_value(reader, values.items[i], &test);
    }
    question_add_test(reader->question, test, reader->arena);
    return is_read;
}

static bool read_condition(const struct reader *reader, const struct sql_expr *condition,
                           bool is_negated)
{
    static const struct {
        const char *written;
        const char *comparison;
        bool is_negated;
    } operators[] = {
        {"=", "=", false},
        {"<>", "=", true},
        {"!=", "=", true},
        {"<", "<", false},
        {"<=", "<=", false},
        {">", ">", false},
        {">=", ">=", false},
        {"in", "in", false},
        {"is null", "is null", false},
        {"is not null", "is null", true},
    };
    const struct sql_expr **operands = condition->arguments.items;
    size_t count = condition->arguments.count;
    const char *name = condition->kind == SQL_OPERATOR ? condition->text : "";

    if (condition->kind == SQL_AND && !is_negated) {
        size_t done = 0;

        while (done < count && read_condition(reader, operands[done], false)) {
            done++;
        }
        return done == count;
    }
    if (condition->kind == SQL_BETWEEN && !is_negated && !condition->symmetric) {
        return add_test(reader, operands[0], (struct test){.comparison = ">="},
                        (struct sql_exprs){operands + 1, 1}) &&
               add_test(reader, operands[0], (struct test){.comparison = "<="},
                        (struct sql_exprs){operands + 2, 1});
    }
    if (strcmp(name, "not") == 0) {
        return read_condition(reader, operands[0], !is_negated);
    }
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (strcmp(name, operators[i].written) == 0) {
            return add_test(reader, operands[0],
                            (struct test){.comparison = operators[i].comparison,
                                          .is_negated = is_negated != operators[i].is_negated},
                            (struct sql_exprs){operands + 1, count - 1});
        }
    }
    return refuse(reader, condition->position, "this condition",
                  "Compare a name with values, by =, <>, <, <=, >, >=, IN, BETWEEN or IS NULL, and "
                  "join those by AND.");
}

static bool read_count(const struct reader *reader, const struct sql_expr *expr, int64_t *out)
{
    return !expr || expr->kind == SQL_NULL ||
           (expr->kind == SQL_NUMBER && text_to_integer(slice_of(expr->text), out) && *out >= 0) ||
           refuse(reader, expr->position, "this LIMIT or OFFSET", "Give a whole number.");
}

static bool read_lists(const struct reader *reader, const struct sql_query *query)
{
    const struct sql_select *select = &query->select;
    struct question *question = reader->question;
    struct arena *arena = reader->arena;
    struct term term = {0};
    bool is_read = true;

    for (size_t i = 0; is_read && i < select->item_count; i++) {
        const struct sql_item *item = &select->items[i];

        term = (struct term){0};
        is_read = item->expr->kind == SQL_STAR || read_term(reader, item->expr, &term);
        term.alias = item->alias.text ? sql_name_lower(&item->alias, arena) : NULL;
        terms_add(&question->shown, term, arena);
    }
    for (size_t i = 0; is_read && i < select->group_by.count; i++) {
        is_read = read_reference(reader, select->group_by.items[i], &term);
        terms_add(&question->grouped, term, arena);
    }
    for (size_t i = 0; is_read && i < query->order.count; i++) {
        const struct sql_sort *sort = &query->order.items[i];

        is_read = read_reference(reader, sort->expr, &term);
        question_add_sort(question, (struct term_sort){term, sort->descending, sort->nulls_first},
                          arena);
    }
    return is_read;
}

bool question_of_query(const struct sql_query *query, struct arena *arena, struct question *out,
                       struct error *err)
{
    const struct sql_select *select = &query->select;
    struct reader reader = {out, arena, err};

    *out = (struct question){.is_sql = true, .limit = INT64_MAX};
    if (query->kind != SQL_SELECT_QUERY || !select->from || select->from->kind != SQL_FROM_TABLE ||
        select->from->column_aliases.count || query->common_table_count || query->with_ties ||
        select->distinct_on.count || select->window_count) {
        return refuse(
            &reader, query->position, "joins, set operations, WITH, DISTINCT ON or WINDOW",
            "Its clauses are SELECT, FROM, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT and OFFSET.");
    }
    if (select->distinct) {
        return refuse(&reader, query->position, "DISTINCT",
                      "Leave it out. The dimensions that are selected group the rows.");
    }
    out->view = sql_name_lower(&select->from->table.parts[0], arena);
    return read_lists(&reader, query) &&
           (!select->where || read_condition(&reader, select->where, false)) &&
           (!select->having || read_condition(&reader, select->having, false)) &&
           read_count(&reader, query->limit, &out->limit) &&
           read_count(&reader, query->offset, &out->offset);
}
