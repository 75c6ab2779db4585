/* column.h - reads the definition of one column. */
#pragma once

#include "mysql/ddl/layout.h"
#include "mysql/ddl/lexer.h"

struct my_column_definition {
    struct my_column column; /* Its charset is unset unless it names one. */
    bool is_primary;
    bool is_unique;
    bool is_versioned;
    bool is_first;
    const char *after; /* Or NULL. */
};

/* From the column's name to the end of the list's item. */
struct my_column_definition my_column_parse(struct my_lexer *lexer);
/* From just after the word DEFAULT. */
void my_column_parse_default(struct my_lexer *lexer, struct my_column *column);
/* Takes CHARACTER SET or COLLATE, with its value, if one comes next. */
bool my_take_charset(struct my_lexer *lexer, const char **charset, const char **collation);
/* Gives a text column the table's charset if it has none, and settles what follows from that. */
void my_column_settle(struct my_column *column, const struct my_layout *layout);
