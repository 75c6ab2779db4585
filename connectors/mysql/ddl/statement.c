#include "mysql/ddl/statement.h"

#include <strings.h>

struct my_name my_take_name(struct my_lexer *lexer, const char *database)
{
    const char *first = my_lexer_take_text(lexer);

    if (my_lexer_take(lexer, ".")) {
        return (struct my_name){*first ? first : database, my_lexer_take_text(lexer)};
    }
    return (struct my_name){database, first};
}

static void add_name(struct my_statement *statement, struct my_name name)
{
    statement->tables =
        arena_extend(statement->body.arena, statement->tables, statement->table_count, sizeof name);
    statement->tables[statement->table_count++] = name;
}

static void take_condition(struct my_statement *statement)
{
    my_lexer_take(&statement->body, "IF EXISTS");
    statement->is_conditional |= my_lexer_take(&statement->body, "IF NOT EXISTS");
}

static void take_table(struct my_statement *statement, enum my_statement_kind kind)
{
    struct my_lexer *lexer = &statement->body;

    statement->kind = kind;
    take_condition(statement);
    add_name(statement, my_take_name(lexer, statement->database));
    if (my_lexer_take(lexer, "WAIT")) {
        my_lexer_next(lexer);
    }
    my_lexer_take(lexer, "NOWAIT");
}

static void take_database(struct my_statement *statement, enum my_statement_kind kind)
{
    static const char *const options[] = {"DEFAULT", "CHARACTER", "CHARSET", "COLLATE", NULL};
    struct my_lexer *lexer = &statement->body;

    statement->kind = kind;
    take_condition(statement);
    add_name(statement,
             (struct my_name){my_lexer_at_any(lexer, options) ? statement->database
                                                              : my_lexer_take_text(lexer),
                              ""});
}

static void take_index(struct my_statement *statement, enum my_statement_kind kind, bool is_key)
{
    struct my_lexer *lexer = &statement->body;

    take_condition(statement);

    const char *index = my_lexer_take_text(lexer);

    while (lexer->kind != MY_TOKEN_END && !my_lexer_take(lexer, "ON")) {
        my_lexer_next(lexer);
    }
    take_table(statement, kind);
    statement->index = is_key ? index : NULL;
    statement->keeps_rows = true;
}

static bool take_either(struct my_lexer *lexer, const char *one, const char *other)
{
    return my_lexer_take(lexer, one) || my_lexer_take(lexer, other);
}

static void parse_create(struct my_statement *statement)
{
    struct my_lexer *lexer = &statement->body;
    bool replaces = my_lexer_take(lexer, "OR REPLACE");

    if (my_lexer_take(lexer, "TABLE")) {
        take_table(statement, MY_STATEMENT_CREATE_TABLE);
    } else if (take_either(lexer, "DATABASE", "SCHEMA")) {
        take_database(statement,
                      replaces ? MY_STATEMENT_DROP_DATABASE : MY_STATEMENT_CREATE_DATABASE);
    } else if (my_lexer_take(lexer, "UNIQUE INDEX")) {
        take_index(statement, MY_STATEMENT_CREATE_INDEX, true);
    } else if (my_lexer_take(lexer, "INDEX") ||
               take_either(lexer, "FULLTEXT INDEX", "SPATIAL INDEX")) {
        take_index(statement, MY_STATEMENT_CREATE_INDEX, false);
    }
}

static void parse_drop(struct my_statement *statement)
{
    struct my_lexer *lexer = &statement->body;

    if (take_either(lexer, "TABLE", "TABLES")) {
        do {
            take_table(statement, MY_STATEMENT_DROP_TABLE);
        } while (my_lexer_take(lexer, ","));
    } else if (take_either(lexer, "DATABASE", "SCHEMA")) {
        take_database(statement, MY_STATEMENT_DROP_DATABASE);
    } else if (my_lexer_take(lexer, "INDEX")) {
        take_index(statement, MY_STATEMENT_DROP_INDEX, true);
    }
}

static bool clause_keeps_rows(struct my_lexer clause)
{
    static const char *const harmless[] = {"ADD INDEX",
                                           "ADD KEY",
                                           "ADD FULLTEXT",
                                           "ADD SPATIAL",
                                           "ADD UNIQUE",
                                           "ADD CHECK",
                                           "ADD PARTITION",
                                           "DROP INDEX",
                                           "DROP KEY",
                                           "DROP CHECK",
                                           "RENAME INDEX",
                                           "RENAME KEY",
                                           "ALTER",
                                           "COMMENT",
                                           "AUTO_INCREMENT",
                                           "ALGORITHM",
                                           "LOCK",
                                           "FORCE",
                                           "ENABLE KEYS",
                                           "DISABLE KEYS",
                                           "ROW_FORMAT",
                                           "ENGINE = INNODB",
                                           "ENGINE INNODB",
                                           "ANALYZE PARTITION",
                                           "REORGANIZE PARTITION",
                                           NULL};
    static const char *const harmful[] = {"DROP PARTITION", "TRUNCATE", "EXCHANGE",
                                          "DISCARD",        "IMPORT",   NULL};
    bool keeps = my_lexer_at_any(&clause, harmless);

    for (; keeps && !my_lexer_at_item_end(&clause); my_lexer_skip(&clause)) {
        keeps = !my_lexer_at_any(&clause, harmful);
    }
    return keeps;
}

static void survey_clauses(struct my_statement *statement)
{
    static const char *const parts[] = {"RENAME COLUMN", "RENAME INDEX", "RENAME KEY", NULL};
    struct my_lexer lexer = statement->body;
    struct my_name new_name = {0};

    do {
        statement->keeps_rows &= clause_keeps_rows(lexer);
        if (!my_lexer_at_any(&lexer, parts) && my_lexer_take(&lexer, "RENAME")) {
            take_either(&lexer, "TO", "AS");
            my_lexer_take(&lexer, "=");
            new_name = my_take_name(&lexer, statement->database);
        }
        while (!my_lexer_at_item_end(&lexer)) {
            if (my_lexer_take(&lexer, "TABLE")) {
                add_name(statement, my_take_name(&lexer, statement->database));
            } else {
                my_lexer_skip(&lexer);
            }
        }
    } while (my_lexer_take(&lexer, ","));
    statement->renames = new_name.table != NULL;
    if (statement->renames) {
        add_name(statement, new_name);
    }
}

static void parse_alter(struct my_statement *statement)
{
    struct my_lexer *lexer = &statement->body;

    my_lexer_take(lexer, "ONLINE");
    /* With IGNORE, a new unique key deletes the rows that it would refuse. */
    statement->keeps_rows = !my_lexer_take(lexer, "IGNORE");
    my_lexer_take(lexer, "ONLINE");
    if (my_lexer_take(lexer, "TABLE")) {
        take_table(statement, MY_STATEMENT_ALTER_TABLE);
        survey_clauses(statement);
    } else if (take_either(lexer, "DATABASE", "SCHEMA")) {
        take_database(statement, MY_STATEMENT_ALTER_DATABASE);
    }
}

struct my_statement my_statement_parse(struct my_lexer start, const char *database)
{
    static const char *const writes[] = {"INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "WITH",
                                         "SELECT", "DO",     "CALL",   "(",       NULL};
    struct my_statement statement = {.database = database, .body = start};
    struct my_lexer *lexer = &statement.body;

    while (my_lexer_take(lexer, "SET STATEMENT")) {
        while (lexer->kind != MY_TOKEN_END && !my_lexer_take(lexer, "FOR")) {
            my_lexer_skip(lexer);
        }
    }
    if (my_lexer_at_any(lexer, writes)) {
        statement.kind = MY_STATEMENT_WRITE;
    } else if (my_lexer_take(lexer, "ROLLBACK TO")) {
        statement.kind = MY_STATEMENT_ROLLBACK_TO;
    } else if (my_lexer_take(lexer, "CREATE")) {
        parse_create(&statement);
    } else if (my_lexer_take(lexer, "ALTER")) {
        parse_alter(&statement);
    } else if (my_lexer_take(lexer, "DROP")) {
        parse_drop(&statement);
    } else if (take_either(lexer, "TRUNCATE TABLE", "TRUNCATE")) {
        take_table(&statement, MY_STATEMENT_TRUNCATE);
    } else if (take_either(lexer, "RENAME TABLE", "RENAME TABLES")) {
        do {
            take_table(&statement, MY_STATEMENT_RENAME_TABLE);
            my_lexer_take(lexer, "TO");
            take_table(&statement, MY_STATEMENT_RENAME_TABLE);
        } while (my_lexer_take(lexer, ","));
    }
    return statement;
}

bool my_statement_mentions(const struct my_statement *statement, const char *name)
{
    struct my_lexer lexer = statement->body;
    size_t length = strlen(name);

    while (lexer.kind != MY_TOKEN_END) {
        if (lexer.kind == MY_TOKEN_QUOTED && lexer.token.data[0] != '\'') {
            if (strcasecmp(my_lexer_take_text(&lexer), name) == 0) {
                return true;
            }
        } else if (lexer.token.length == length &&
                   strncasecmp(lexer.token.data, name, length) == 0) {
            return true;
        } else {
            my_lexer_next(&lexer);
        }
    }
    return false;
}
