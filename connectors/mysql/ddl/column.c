#include "mysql/ddl/column.h"

#include <ctype.h>
#include <stdlib.h>

#include "data/digits.h"

enum {
    WIDEST_FLOAT = 24, /* In bits of precision. */
};

/* A spelling comes before any that it begins with. */
static const struct spelling {
    const char *words;
    enum my_kind kind;
} spellings[] = {
    {"TINYINT", MY_TINYINT},
    {"INT1", MY_TINYINT},
    {"BOOL", MY_TINYINT},
    {"BOOLEAN", MY_TINYINT},
    {"SMALLINT", MY_SMALLINT},
    {"INT2", MY_SMALLINT},
    {"MEDIUMINT", MY_MEDIUMINT},
    {"MIDDLEINT", MY_MEDIUMINT},
    {"INT3", MY_MEDIUMINT},
    {"INT", MY_INT},
    {"INTEGER", MY_INT},
    {"INT4", MY_INT},
    {"BIGINT", MY_BIGINT},
    {"INT8", MY_BIGINT},
    {"SERIAL", MY_BIGINT},
    {"FLOAT", MY_FLOAT},
    {"FLOAT4", MY_FLOAT},
    {"DOUBLE PRECISION", MY_DOUBLE},
    {"DOUBLE", MY_DOUBLE},
    {"FLOAT8", MY_DOUBLE},
    {"REAL", MY_DOUBLE},
    {"DECIMAL", MY_DECIMAL},
    {"DEC", MY_DECIMAL},
    {"NUMERIC", MY_DECIMAL},
    {"FIXED", MY_DECIMAL},
    {"BIT", MY_BIT},
    {"YEAR", MY_YEAR},
    {"DATE", MY_DATE},
    {"TIME", MY_TIME},
    {"DATETIME", MY_DATETIME},
    {"TIMESTAMP", MY_TIMESTAMP},
    {"VARCHAR", MY_VARCHAR},
    {"VARCHARACTER", MY_VARCHAR},
    {"CHAR VARYING", MY_VARCHAR},
    {"CHARACTER VARYING", MY_VARCHAR},
    {"NVARCHAR", MY_VARCHAR},
    {"NCHAR VARCHAR", MY_VARCHAR},
    {"NCHAR VARYING", MY_VARCHAR},
    {"NATIONAL VARCHAR", MY_VARCHAR},
    {"NATIONAL CHAR VARYING", MY_VARCHAR},
    {"NATIONAL CHARACTER VARYING", MY_VARCHAR},
    {"CHAR", MY_CHAR},
    {"CHARACTER", MY_CHAR},
    {"NCHAR", MY_CHAR},
    {"NATIONAL CHAR", MY_CHAR},
    {"NATIONAL CHARACTER", MY_CHAR},
    {"TINYTEXT", MY_TEXT},
    {"TEXT", MY_TEXT},
    {"MEDIUMTEXT", MY_TEXT},
    {"LONGTEXT", MY_TEXT},
    {"LONG VARBINARY", MY_BLOB},
    {"LONG VARCHAR", MY_TEXT},
    {"LONG", MY_TEXT},
    {"ENUM", MY_ENUM},
    {"SET", MY_SET},
    {"BINARY", MY_BINARY},
    {"VARBINARY", MY_VARBINARY},
    {"TINYBLOB", MY_BLOB},
    {"BLOB", MY_BLOB},
    {"MEDIUMBLOB", MY_BLOB},
    {"LONGBLOB", MY_BLOB},
    {"JSON", MY_JSON},
    {"GEOMETRY", MY_GEOMETRY},
    {"POINT", MY_GEOMETRY},
    {"LINESTRING", MY_GEOMETRY},
    {"POLYGON", MY_GEOMETRY},
    {"MULTIPOINT", MY_GEOMETRY},
    {"MULTILINESTRING", MY_GEOMETRY},
    {"MULTIPOLYGON", MY_GEOMETRY},
    {"GEOMCOLLECTION", MY_GEOMETRY},
    {"GEOMETRYCOLLECTION", MY_GEOMETRY},
    {"VECTOR", MY_VECTOR},
    {"UUID", MY_UUID},
    {"INET4", MY_INET4},
    {"INET6", MY_INET6},
};

static const char *take_in_case(struct my_lexer *lexer, int (*change)(int))
{
    char *text = arena_text(lexer->arena, my_lexer_take_bytes(lexer));

    for (char *letter = text; *letter; letter++) {
        *letter = (char)change((uint8_t)*letter);
    }
    return text;
}

static int32_t take_number(struct my_lexer *lexer)
{
    return (int32_t)(strtoul(my_lexer_take_text(lexer), NULL, 10) & INT32_MAX);
}

/* The server drops the spaces at a label's end. */
static const char *take_label(struct my_lexer *lexer)
{
    struct slice label = my_lexer_take_bytes(lexer);

    while (label.length && label.data[label.length - 1] == ' ') {
        label.length--;
    }
    my_lexer_skip_item(lexer);
    return arena_text(lexer->arena, label);
}

static void parse_arguments(struct my_lexer *lexer, struct my_column *column)
{
    if (!my_lexer_take(lexer, "(")) {
        return;
    }
    if (column->kind == MY_ENUM || column->kind == MY_SET) {
        do {
            my_names_add(&column->labels, take_label(lexer), lexer->arena);
        } while (my_lexer_take(lexer, ","));
    } else {
        column->length = take_number(lexer);
        column->scale = my_lexer_take(lexer, ",") ? take_number(lexer) : MY_UNSET;
    }
    my_lexer_skip_item(lexer);
    my_lexer_take(lexer, ")");
}

static void make_serial(struct my_column_definition *definition)
{
    definition->column.not_null = true;
    definition->column.is_auto_increment = true;
    definition->is_unique = true;
}

static void parse_type(struct my_lexer *lexer, struct my_column_definition *definition)
{
    struct my_column *column = &definition->column;

    for (size_t i = 0; i < COUNT_OF(spellings) && !column->type_name; i++) {
        if (my_lexer_take(lexer, spellings[i].words)) {
            column->type_name = spellings[i].words;
            column->kind = spellings[i].kind;
        }
    }
    column->type_name = column->type_name ? column->type_name : take_in_case(lexer, toupper);
    parse_arguments(lexer, column);
    if (strcmp(column->type_name, "SERIAL") == 0) {
        column->type_name = "BIGINT";
        column->is_unsigned = true;
        make_serial(definition);
    }
    if (column->kind == MY_FLOAT && column->scale == MY_UNSET && column->length > WIDEST_FLOAT) {
        column->kind = MY_DOUBLE;
    }
    if (my_kind_is_text(column->kind) && column->type_name[0] == 'N') {
        column->charset = "utf8mb3";
    }
}

/* The lexer gives a number's sign, point and exponent as tokens of their own. */
static struct slice take_numeral(struct my_lexer *lexer)
{
    struct buffer text = {0};
    bool goes_on = true;

    while (goes_on) {
        const char *end = lexer->token.data + lexer->token.length;
        bool is_sign = my_lexer_at(lexer, "-") || my_lexer_at(lexer, "+");

        if (text.length || !my_lexer_at(lexer, "+")) {
            buffer_append_slice(&text, lexer->token);
        }
        my_lexer_next(lexer);
        goes_on = !my_lexer_at_item_end(lexer) && lexer->kind != MY_TOKEN_QUOTED &&
                  (is_sign || lexer->token.data == end);
    }
    struct slice numeral = arena_copy(lexer->arena, buffer_slice(&text));

    buffer_free(&text);
    return numeral;
}

static struct slice take_strings(struct my_lexer *lexer)
{
    struct buffer text = {0};

    while (lexer->kind == MY_TOKEN_QUOTED) {
        buffer_append_slice(&text, my_lexer_take_bytes(lexer));
    }
    struct slice joined = arena_copy(lexer->arena, buffer_slice(&text));

    buffer_free(&text);
    return joined;
}

/* What comes before a string and says how to read it: _latin1, N, DATE, b, x. */
static enum my_default take_string_prefix(struct my_lexer *lexer)
{
    struct my_lexer ahead = *lexer;

    my_lexer_next(&ahead);
    if (lexer->kind != MY_TOKEN_WORD || ahead.kind != MY_TOKEN_QUOTED) {
        return MY_DEFAULT_TEXT;
    }
    enum my_default kind = my_lexer_at(lexer, "B")   ? MY_DEFAULT_BITS
                           : my_lexer_at(lexer, "X") ? MY_DEFAULT_HEX
                                                     : MY_DEFAULT_TEXT;

    *lexer = ahead;
    return kind;
}

void my_column_parse_default(struct my_lexer *lexer, struct my_column *column)
{
    static const char *const clocks[] = {"CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP",
                                         NULL};
    enum my_default string_kind = take_string_prefix(lexer);
    struct slice token = lexer->token;

    column->default_text = slice_of("");
    if (my_lexer_at_item_end(lexer) || my_lexer_take(lexer, "NULL")) {
        column->default_kind = MY_DEFAULT_NONE;
    } else if (lexer->kind == MY_TOKEN_QUOTED && token.data[0] != '`') {
        column->default_kind = string_kind;
        column->default_text = take_strings(lexer);
    } else if (slice_starts_with(token, slice_of("0x")) ||
               slice_starts_with(token, slice_of("0b"))) {
        column->default_kind = token.data[1] == 'x' ? MY_DEFAULT_HEX : MY_DEFAULT_BITS;
        column->default_text = slice_from(my_lexer_take_bytes(lexer), 2);
    } else if (my_lexer_at(lexer, "TRUE") || my_lexer_at(lexer, "FALSE")) {
        column->default_kind = MY_DEFAULT_NUMBER;
        column->default_text = slice_of(my_lexer_at(lexer, "TRUE") ? "1" : "0");
        my_lexer_next(lexer);
    } else if (digits_is_digit(token.data[0]) || strchr("+-.", token.data[0])) {
        column->default_kind = MY_DEFAULT_NUMBER;
        column->default_text = take_numeral(lexer);
    } else {
        column->default_kind =
            my_lexer_at_any(lexer, clocks) ? MY_DEFAULT_NOW : MY_DEFAULT_EXPRESSION;
        my_lexer_skip(lexer);
    }
}

bool my_take_charset(struct my_lexer *lexer, const char **charset, const char **collation)
{
    bool is_collation = my_lexer_take(lexer, "COLLATE");

    if (!is_collation && !my_lexer_take(lexer, "CHARACTER SET") &&
        !my_lexer_take(lexer, "CHAR SET") && !my_lexer_take(lexer, "CHARSET")) {
        return false;
    }
    my_lexer_take(lexer, "=");
    if (my_lexer_take(lexer, "DEFAULT")) {
        return true;
    }
    const char *name = take_in_case(lexer, tolower);

    *collation = is_collation ? name : NULL;
    /* MariaDB's newer collations fit any Unicode charset, and do not name one. */
    if (strncmp(name, "uca", 3) != 0) {
        *charset = arena_text(lexer->arena, (struct slice){name, strcspn(name, "_")});
    }
    return true;
}

/* Its actions have words that mean something else in the rest of a definition. */
static void skip_reference(struct my_lexer *lexer)
{
    while (!my_lexer_at_item_end(lexer) && !my_lexer_at(lexer, "FIRST") &&
           !my_lexer_at(lexer, "AFTER")) {
        my_lexer_skip(lexer);
    }
}

static bool take_type_attribute(struct my_lexer *lexer, struct my_column *column)
{
    if (my_lexer_take(lexer, "UNSIGNED")) {
        column->is_unsigned = true;
    } else if (my_lexer_take(lexer, "ZEROFILL")) {
        column->is_unsigned = true;
        column->is_zerofill = true;
    } else if (my_lexer_take(lexer, "ASCII")) {
        column->charset = "latin1";
    } else if (my_lexer_take(lexer, "UNICODE")) {
        column->charset = "ucs2";
    } else if (my_lexer_take(lexer, "BYTE")) {
        column->charset = "binary";
    } else {
        return my_take_charset(lexer, &column->charset, &column->collation);
    }
    return true;
}

static void parse_attribute(struct my_lexer *lexer, struct my_column_definition *definition)
{
    struct my_column *column = &definition->column;

    if (my_lexer_take(lexer, "NOT NULL")) {
        column->not_null = true;
    } else if (my_lexer_take(lexer, "SERIAL DEFAULT VALUE")) {
        make_serial(definition);
    } else if (my_lexer_take(lexer, "DEFAULT")) {
        my_column_parse_default(lexer, column);
    } else if (my_lexer_take(lexer, "AUTO_INCREMENT")) {
        column->is_auto_increment = true;
        column->not_null = true;
    } else if (my_lexer_take(lexer, "ON UPDATE")) {
        column->is_updated_to_now = true;
    } else if (my_lexer_take(lexer, "UNIQUE KEY") || my_lexer_take(lexer, "UNIQUE")) {
        definition->is_unique = true;
    } else if (my_lexer_take(lexer, "KEY")) {
        definition->is_primary = true;
    } else if (my_lexer_take(lexer, "COMMENT")) {
        column->comment = my_lexer_take_text(lexer);
    } else if (my_lexer_take(lexer, "AS")) {
        column->is_generated = true;
        column->is_row_end = my_lexer_at(lexer, "ROW END");
    } else if (my_lexer_take(lexer, "WITH SYSTEM VERSIONING")) {
        definition->is_versioned = true;
    } else if (my_lexer_take(lexer, "FIRST")) {
        definition->is_first = true;
    } else if (my_lexer_take(lexer, "AFTER")) {
        definition->after = my_lexer_take_text(lexer);
    } else if (my_lexer_take(lexer, "REFERENCES")) {
        skip_reference(lexer);
    } else if (!take_type_attribute(lexer, column)) {
        my_lexer_skip(lexer);
    }
}

struct my_column_definition my_column_parse(struct my_lexer *lexer)
{
    struct my_column_definition definition = {.column = {.length = MY_UNSET, .scale = MY_UNSET}};

    do {
        definition.column.name = my_lexer_take_text(lexer);
    } while (my_lexer_take(lexer, "."));
    parse_type(lexer, &definition);
    while (!my_lexer_at_item_end(lexer)) {
        parse_attribute(lexer, &definition);
    }
    return definition;
}

static void make_binary(struct my_column *column)
{
    if (column->kind == MY_CHAR) {
        column->kind = MY_BINARY;
        column->type_name = "BINARY";
    } else if (column->kind == MY_VARCHAR) {
        column->kind = MY_VARBINARY;
        column->type_name = "VARBINARY";
    } else if (column->kind == MY_TEXT) {
        column->kind = MY_BLOB;
        column->type_name = "BLOB";
    }
}

void my_column_settle(struct my_column *column, const struct my_layout *layout)
{
    if (!column->charset) {
        column->charset = layout->charset;
        column->collation = column->collation ? column->collation : layout->collation;
    }
    if (column->charset && strcmp(column->charset, "binary") == 0) {
        make_binary(column);
    }
    if (!my_kind_is_text(column->kind)) {
        column->charset = NULL;
        column->collation = NULL;
    }
}
