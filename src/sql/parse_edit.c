/* The statements that change a table which Weir owns, and CREATE INDEX. */
#include "sql/edit_syntax.h"
#include "sql/parser.h"

static struct sql_edit *begin_edit(struct parser *parser, struct sql_statement *statement,
                                   enum sql_statement_kind kind)
{
    struct sql_edit *edit = arena_alloc(parser->arena, 1, sizeof *edit);
    struct sql_name name = parse_label(parser, "the name of a table");

    if (token_is_any(&parser->tokens[0], ".")) {
        parser_fail(parser, name.position, ERROR_INVALID,
                    "only a table that Weir owns can be changed",
                    "Give its name alone. Change a connector's table in its database.");
    }
    statement->kind = kind;
    statement->name = (struct sql_path){{name}, 1};
    statement->edit = edit;
    return edit;
}

static void refuse_other_clauses(struct parser *parser)
{
    static const char tables_hint[] = "A statement reads only the table that it changes.";
    static const struct refusal refusals[] = {
        {"returning", "RETURNING is", "Read the rows afterwards."},
        {"from", "UPDATE with FROM is", tables_hint},
        {"using", "USING is", tables_hint},
    };

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
}

static const struct sql_expr *parse_value(struct parser *parser)
{
    return parser_accept(parser, "default") ? NULL : parse_expr(parser);
}

static void parse_assignments(struct parser *parser, struct sql_edit *edit)
{
    parser_expect(parser, "set");
    do {
        struct sql_assignment assignment = {.column = parse_label(parser, "a column's name")};

        parser_limit(parser, edit->assignment_count + 1, SQL_MAX_COLUMNS, "assignments");
        parser_expect(parser, "=");
        assignment.value = parse_value(parser);
        edit->assignments = arena_extend(parser->arena, edit->assignments, edit->assignment_count,
                                         sizeof assignment);
        edit->assignments[edit->assignment_count++] = assignment;
    } while (parser_accept(parser, ","));
}

static void parse_where(struct parser *parser, struct sql_edit *edit)
{
    if (parser_accept(parser, "where")) {
        edit->where = parse_expr(parser);
    }
    refuse_other_clauses(parser);
}

static void parse_alias(struct parser *parser, struct sql_edit *edit)
{
    if (parser_accept(parser, "as") ||
        (token_is_name(&parser->tokens[0]) && !token_is_any(&parser->tokens[0], "set values"))) {
        edit->alias = parse_name(parser, "an alias");
    }
}

static struct sql_exprs *add_row(struct parser *parser, struct sql_edit *edit)
{
    parser_limit(parser, edit->row_count + 1, SQL_MAX_TERMS, "rows");
    edit->rows = arena_extend(parser->arena, edit->rows, edit->row_count, sizeof *edit->rows);
    return &edit->rows[edit->row_count++];
}

static void parse_row(struct parser *parser, struct sql_exprs *row)
{
    parser_expect(parser, "(");
    do {
        parser_limit(parser, row->count + 1, SQL_MAX_COLUMNS, "values");
        row->items = arena_extend(parser->arena, row->items, row->count, sizeof *row->items);
        row->items[row->count++] = parse_value(parser);
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
}

static void parse_on_conflict(struct parser *parser, struct sql_edit *edit)
{
    if (parser_at(parser, "(")) {
        edit->conflict_columns = parse_key_names(parser);
    }
    parser_expect(parser, "do");
    if (parser_accept(parser, "nothing")) {
        edit->on_conflict = SQL_CONFLICT_DO_NOTHING;
        return;
    }
    parser_expect(parser, "update");
    edit->on_conflict = SQL_CONFLICT_DO_UPDATE;
    parse_assignments(parser, edit);
    parse_where(parser, edit);
}

void parse_insert_rows(struct parser *parser, struct sql_statement *statement)
{
    parser_expect(parser, "into");
    struct sql_edit *edit = begin_edit(parser, statement, SQL_INSERT_ROWS);

    if (parser_accept(parser, "as")) {
        edit->alias = parse_name(parser, "an alias");
    }
    if (parser_at(parser, "(")) {
        edit->columns = parse_key_names(parser);
    }
    if (parser_at(parser, "select")) {
        parser_refuse(parser, "INSERT with a query is",
                      "Give VALUES, or create a materialized view.");
    }
    if (parser_accept(parser, "default values")) {
        add_row(parser, edit);
    } else {
        parser_expect(parser, "values");
        do {
            parse_row(parser, add_row(parser, edit));
        } while (parser_accept(parser, ","));
    }
    if (parser_accept(parser, "on conflict")) {
        parse_on_conflict(parser, edit);
    }
    refuse_other_clauses(parser);
}

void parse_update(struct parser *parser, struct sql_statement *statement)
{
    struct sql_edit *edit = begin_edit(parser, statement, SQL_UPDATE);

    parse_alias(parser, edit);
    parse_assignments(parser, edit);
    parse_where(parser, edit);
}

void parse_delete(struct parser *parser, struct sql_statement *statement)
{
    parser_expect(parser, "from");
    struct sql_edit *edit = begin_edit(parser, statement, SQL_DELETE);

    parse_alias(parser, edit);
    parse_where(parser, edit);
}

void parse_truncate(struct parser *parser, struct sql_statement *statement)
{
    parser_accept(parser, "table");
    begin_edit(parser, statement, SQL_TRUNCATE);
}

void parse_drop_behaviour(struct parser *parser, struct sql_statement *statement)
{
    if (parser_accept(parser, "cascade")) {
        statement->cascades = true;
    } else {
        parser_accept(parser, "restrict");
    }
}

static struct sql_alteration parse_alteration(struct parser *parser,
                                              struct sql_statement *statement)
{
    static const char hint[] = "ALTER TABLE adds, drops or renames a column, or sets its default.";
    static const struct refusal refusals[] = {
        {"rename to", "renaming a table is", hint},
        {"add primary", "changing the primary key is", hint},
        {"add constraint", "a constraint is", hint},
    };
    struct sql_alteration change = {0};

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    if (!token_is_any(&parser->tokens[0], "add drop rename alter")) {
        parser_fail_expected(parser, "ADD, DROP, RENAME or ALTER");
    }
    struct token verb = parser_take(parser);

    parser_accept(parser, "column");
    if (token_is_any(&verb, "add")) {
        change.is_conditional = parse_if_not_exists(parser);
        change.column = parse_column_definition(parser, statement);
        return change;
    }
    change.is_conditional = token_is_any(&verb, "drop") && parser_accept(parser, "if exists");
    change.column.name = parse_label(parser, "a column's name");
    if (token_is_any(&verb, "drop")) {
        change.kind = SQL_DROP_COLUMN;
        parse_drop_behaviour(parser, statement);
    } else if (token_is_any(&verb, "rename")) {
        change.kind = SQL_RENAME_COLUMN;
        parser_expect(parser, "to");
        change.new_name = parse_label(parser, "the column's new name");
        parse_drop_behaviour(parser, statement);
    } else {
        change.kind = SQL_SET_DEFAULT;
        if (parser_accept(parser, "set default")) {
            change.column.default_text = parse_default(parser);
        } else if (!parser_accept(parser, "drop default")) {
            parser_refuse(parser, "this change of a column is", hint);
        }
    }
    return change;
}

void parse_alter_table(struct parser *parser, struct sql_statement *statement)
{
    parser_expect(parser, "table");
    statement->if_exists = parser_accept(parser, "if exists");
    struct sql_edit *edit = begin_edit(parser, statement, SQL_ALTER_TABLE);
    const char *start = parser->tokens[0].source.data;

    do {
        parser_limit(parser, edit->alteration_count + 1, SQL_MAX_COLUMNS, "changes");
        edit->alterations = arena_extend(parser->arena, edit->alterations, edit->alteration_count,
                                         sizeof *edit->alterations);
        edit->alterations[edit->alteration_count++] = parse_alteration(parser, statement);
    } while (parser_accept(parser, ","));
    parser_define(parser, statement, start);
}

void parse_create_index(struct parser *parser, struct sql_statement *statement)
{
    struct sql_edit *edit = arena_alloc(parser->arena, 1, sizeof *edit);

    statement->kind = SQL_CREATE_INDEX;
    statement->edit = edit;
    parser_accept(parser, "concurrently"); /* Every index is built so. */
    statement->if_not_exists = parse_if_not_exists(parser);
    if (!parser_at(parser, "on")) {
        statement->name = (struct sql_path){{parse_name(parser, "a name for the index")}, 1};
    }
    parser_expect(parser, "on");
    edit->relation = parse_label(parser, "the name of a view");
    parser_accept(parser, "using btree");
    edit->columns = parse_key_names(parser);
    if (token_is_any(&parser->tokens[0], "where include with")) {
        parser_refuse(parser, "this clause of an index is", "Give only a list of columns.");
    }
}
