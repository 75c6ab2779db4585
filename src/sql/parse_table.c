/* The list of a table's columns, in PostgreSQL's spelling or ksqlDB's. */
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

static void add_to_key(struct parser *parser, struct sql_statement *statement, struct sql_name name)
{
    struct sql_name *key = arena_extend(parser->arena, (struct sql_name *)statement->primary_key,
                                        statement->primary_key_count, sizeof *key);

    key[statement->primary_key_count++] = name;
    statement->primary_key = key;
}

/* As in ksqlDB, several columns may each say PRIMARY KEY. */
static struct sql_column_definition parse_column(struct parser *parser,
                                                 struct sql_statement *statement)
{
    static const char rules_hint[] = "Leave it out. The database that owns the rows sees to that.";
    static const struct refusal refusals[] = {
        {"key", "KEY in a table is", "Write PRIMARY KEY."},
        {"header", "a column from a header is", "Leave it out."},
        {"headers", "a column from headers is", "Leave it out."},
        {"default", "DEFAULT is", rules_hint},
        {"unique", "UNIQUE is", rules_hint},
        {"check", "CHECK is", rules_hint},
        {"references", "REFERENCES is", rules_hint},
    };
    struct sql_column_definition column = {.name = parse_label(parser, "a column's name")};

    column.type = parse_column_type(parser);
    while (token_is_any(&parser->tokens[0], "primary not null")) {
        if (parser_accept(parser, "primary")) {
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

    struct sql_names names = parse_column_names(parser);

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
        if (parser_at(parser, "primary key")) {
            parse_key_clause(parser, statement);
        } else {
            parser_limit(parser, count + 1, MOST_COLUMNS, "columns");
            columns = arena_extend(parser->arena, columns, count, sizeof *columns);
            columns[count++] = parse_column(parser, statement);
        }
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ")");
    statement->columns = columns;
    statement->column_count = count;
}
