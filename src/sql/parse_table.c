/* The list of a table's columns, in PostgreSQL's spelling or ksqlDB's. */
#include "sql/edit_syntax.h"
#include "sql/parser.h"

enum {
    MOST_COLUMNS = 1600
};

static const struct sql_type *parse_column_type(struct parser *parser)
{
    static const char nested_hint[] = "Declare the column as JSON or JSONB.";
    static const struct refusal refusals[] = {
        {"map <", "a column of type MAP is", nested_hint},
        {"struct <", "a column of type STRUCT is", nested_hint},
        {"array < array", "an array of arrays is", nested_hint},
    };

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    if (!parser_accept(parser, "array <")) {
        return parse_type(parser);
    }
    struct sql_type *type = arena_alloc(parser->arena, 1, sizeof *type);

    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    *type = *parse_type(parser);
    type->is_array = true;
    parser_expect(parser, ">");
    return type;
}

const char *parse_default(struct parser *parser)
{
    const char *start = parser->tokens[0].source.data;

    parse_operand(parser);
    return arena_text(parser->arena, parser_taken_since(parser, start));
}

struct sql_names parse_key_names(struct parser *parser)
{
    struct sql_names names = {0};

    parser_expect(parser, "(");
    bool is_nested = parser_accept(parser, "(");

    do {
        parser_limit(parser, names.count + 1, SQL_MAX_COLUMNS, "columns in a list");
        names.items = arena_extend(parser->arena, names.items, names.count, sizeof *names.items);
        names.items[names.count++] = parse_label(parser, "a column name");
        is_nested = is_nested && !parser_accept(parser, ")");
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    return names;
}

static void add_to_key(struct parser *parser, struct sql_statement *statement, struct sql_name name)
{
    struct sql_name *key = arena_extend(parser->arena, (struct sql_name *)statement->primary_key,
                                        statement->primary_key_count, sizeof *key);

    key[statement->primary_key_count++] = name;
    statement->primary_key = key;
}

/* As in ksqlDB, several columns may each say PRIMARY KEY. */
struct sql_column_definition parse_column_definition(struct parser *parser,
                                                     struct sql_statement *statement)
{
    static const char rules_hint[] =
        "Leave it out. The primary key and NOT NULL are the only constraints.";
    static const struct refusal refusals[] = {
        {"key", "KEY in a table is", "Write PRIMARY KEY."},
        {"header", "a column from a header is", "Leave it out."},
        {"headers", "a column from headers is", "Leave it out."},
        {"generated", "a generated column is", "Compute it in a view."},
        {"unique", "UNIQUE is", rules_hint},
        {"check", "CHECK is", rules_hint},
        {"references", "REFERENCES is", rules_hint},
    };
    struct sql_column_definition column = {.name = parse_label(parser, "a column's name")};

    column.type = parse_column_type(parser);
    while (token_is_any(&parser->tokens[0], "primary not null default")) {
        if (parser_accept(parser, "default")) {
            column.default_text = parse_default(parser);
        } else if (parser_accept(parser, "primary")) {
            parser_expect(parser, "key");
            add_to_key(parser, statement, column.name);
        } else {
            column.not_null = parser_accept(parser, "not");
            parser_expect(parser, "null");
        }
    }
    parser_refuse_any(parser, refusals, COUNT_OF(refusals));
    return column;
}

static void parse_key_clause(struct parser *parser, struct sql_statement *statement)
{
    if (statement->primary_key_count) {
        parser_fail(parser, parser_position(parser), ERROR_INVALID, "the table has a key already",
                    "Name all its columns in one PRIMARY KEY (...).");
    }
    parser_expect(parser, "primary key");

    struct sql_names names = parse_key_names(parser);

    for (size_t i = 0; i < names.count; i++) {
        add_to_key(parser, statement, names.items[i]);
    }
}

void parse_table_elements(struct parser *parser, struct sql_statement *statement)
{
    struct sql_column_definition *columns = NULL;
    size_t count = 0;

    parser_expect(parser, "(");
    do {
        if (parser_accept(parser, "constraint")) {
            parse_name(parser, "a name for the constraint");
        }
        if (token_is_any(&parser->tokens[0], "unique check foreign")) {
            parser_refuse(parser, "this constraint is", "Leave it out.");
        }
        if (parser_at(parser, "primary key")) {
            parse_key_clause(parser, statement);
        } else {
            parser_limit(parser, count + 1, MOST_COLUMNS, "columns");
            columns = arena_extend(parser->arena, columns, count, sizeof *columns);
            columns[count++] = parse_column_definition(parser, statement);
        }
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    statement->columns = columns;
    statement->column_count = count;
}
