#include "sql/ksql_expr.h"

#include <ctype.h>
#include <strings.h>

#include "sql/parser.h"

static char folded(const struct sql_name *name, size_t position)
{
    char character = name->text[position];

    return (char)(name->quoted ? character : toupper((uint8_t)character));
}

bool ksql_names_equal(const struct sql_name *left, const struct sql_name *right)
{
    if (!left->text || !right->text) {
        return left->text == right->text;
    }
    size_t i = 0;

    while (left->text[i] && folded(left, i) == folded(right, i)) {
        i++;
    }
    return !left->text[i] && !right->text[i];
}

static bool lists_equal(const struct sql_names *left, const struct sql_names *right)
{
    for (size_t i = 0; i < left->count && i < right->count; i++) {
        if (!ksql_names_equal(&left->items[i], &right->items[i])) {
            return false;
        }
    }
    return left->count == right->count;
}

static bool types_equal(const struct sql_type *left, const struct sql_type *right)
{
    struct buffer texts[2] = {0};

    ksql_format_type(left, &texts[0]);
    ksql_format_type(right, &texts[1]);
    bool equal = slice_equal(buffer_slice(&texts[0]), buffer_slice(&texts[1]));

    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return equal;
}

/* Of two nodes of one kind, apart from their arguments. */
static bool heads_equal(const struct sql_expr *left, const struct sql_expr *right)
{
    switch (left->kind) {
    case SQL_BOOLEAN:
        return left->boolean == right->boolean;
    case SQL_NUMBER:
    case SQL_STRING:
    case SQL_OPERATOR:
    case SQL_UNIT:
    case SQL_VARIABLE:
        return strcmp(left->text, right->text) == 0;
    case SQL_STAR:
        return ksql_names_equal(left->column->table.parts, right->column->table.parts);
    case SQL_FUNCTION:
        return left->function->star == right->function->star &&
               strcasecmp(left->function->name.parts[0].text,
                          right->function->name.parts[0].text) == 0;
    case SQL_CAST:
        return types_equal(left->type, right->type);
    case SQL_FIELD:
        return ksql_names_equal(left->field, right->field);
    case SQL_STRUCT:
    case SQL_LAMBDA:
        return lists_equal(left->names, right->names);
    default:
        return true;
    }
}

bool sql_expr_equal(const struct sql_expr *left, const struct sql_expr *right,
                    sql_same_column *same_column, void *context)
{
    if (left->kind != right->kind || left->arguments.count != right->arguments.count ||
        left->terms != right->terms || !heads_equal(left, right)) {
        return false;
    }
    for (size_t i = 0; i < left->arguments.count; i++) {
        if (!sql_expr_equal(left->arguments.items[i], right->arguments.items[i], same_column,
                            context)) {
            return false;
        }
    }
    return left->kind != SQL_COLUMN || same_column(context, left, right);
}

static void append_upper(const char *text, struct buffer *out)
{
    for (; *text; text++) {
        buffer_append_byte(out, (uint8_t)toupper((uint8_t)*text));
    }
}

static void append_quoted(const char *text, char quote, struct buffer *out)
{
    buffer_append(out, &quote, 1);
    for (; *text; text++) {
        buffer_append(out, &quote, *text == quote);
        buffer_append(out, text, 1);
    }
    buffer_append(out, &quote, 1);
}

void ksql_format_name(const struct sql_name *name, struct buffer *out)
{
    struct token word = {.kind = TOKEN_WORD, .source = slice_of(name->text), .is_ksql = true};
    bool is_plain =
        strspn(name->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == word.source.length &&
        !isdigit((uint8_t)name->text[0]) && token_is_name(&word);

    if (is_plain || !name->quoted) {
        append_upper(name->text, out);
    } else {
        append_quoted(name->text, '`', out);
    }
}

void ksql_format_type(const struct sql_type *type, struct buffer *out)
{
    if (type->form == SQL_TYPE_NAMED) {
        append_upper(type->name.parts[0].text, out);
        for (size_t i = 0; i < type->modifier_count; i++) {
            buffer_printf(out, "%s%d", i ? ", " : "(", type->modifiers[i]);
        }
        buffer_append(out, ")", type->modifier_count > 0);
        return;
    }
    buffer_printf(out, "%s<", type->name.parts[0].text);
    for (size_t i = 0; i < type->part_count; i++) {
        buffer_append_text(out, i ? ", " : "");
        if (type->form == SQL_TYPE_STRUCT) {
            ksql_format_name(&type->parts[i].name, out);
            buffer_append_byte(out, ' ');
        }
        ksql_format_type(type->parts[i].type, out);
    }
    buffer_append_byte(out, '>');
}

static void append_argument(const char *before, const struct sql_expr *node, size_t position,
                            struct buffer *out)
{
    buffer_append_text(out, before);
    ksql_format_expr(node->arguments.items[position], out);
}

/* The arguments from `first` on. */
static void append_list(const struct sql_expr *node, size_t first, const char *open,
                        const char *separator, const char *close, struct buffer *out)
{
    buffer_append_text(out, open);
    for (size_t i = first; i < node->arguments.count; i++) {
        append_argument(i > first ? separator : "", node, i, out);
    }
    buffer_append_text(out, close);
}

static void format_operator(const struct sql_expr *node, struct buffer *out)
{
    if (strcmp(node->text, "not") == 0) {
        append_list(node, 0, "(NOT ", "", ")", out);
        return;
    }
    if (node->arguments.count == 1 && !isalpha((uint8_t)node->text[0])) {
        const struct sql_expr *operand = node->arguments.items[0];

        /* Two minus signs together would start a comment. */
        buffer_append_text(out, node->text);
        append_argument(operand->kind == SQL_NUMBER || operand->kind == SQL_OPERATOR ? " " : "",
                        node, 0, out);
        return;
    }
    append_argument("(", node, 0, out);
    buffer_append_byte(out, ' ');
    append_upper(node->text, out);
    if (strcmp(node->text, "in") == 0) {
        append_list(node, 1, " (", ", ", "))", out);
    } else {
        append_list(node, 1, node->arguments.count > 1 ? " " : "", " ESCAPE ", ")", out);
    }
}

static void format_case(const struct sql_expr *node, struct buffer *out)
{
    size_t last = node->arguments.count - 1;
    size_t next = 0;

    buffer_append_text(out, "(CASE");
    if (node->kind == SQL_SIMPLE_CASE) {
        append_argument(" ", node, next++, out);
    }
    for (; next < last; next += 2) {
        append_argument(" WHEN ", node, next, out);
        append_argument(" THEN ", node, next + 1, out);
    }
    if (node->arguments.items[last]->kind != SQL_NULL) {
        append_argument(" ELSE ", node, last, out);
    }
    buffer_append_text(out, " END)");
}

static void format_constructor(const struct sql_expr *node, struct buffer *out)
{
    buffer_append_text(out, node->kind == SQL_MAP ? "MAP(" : "STRUCT(");
    for (size_t i = 0; i < node->arguments.count; i++) {
        buffer_append_text(out, i ? ", " : "");
        if (node->kind == SQL_MAP) {
            append_argument("", node, i++, out);
        } else {
            ksql_format_name(&node->names->items[i], out);
        }
        append_argument(":=", node, i, out);
    }
    buffer_append_byte(out, ')');
}

static void format_lambda(const struct sql_expr *node, struct buffer *out)
{
    for (size_t i = 0; i < node->names->count; i++) {
        buffer_append_text(out, i ? ", " : "(");
        ksql_format_name(&node->names->items[i], out);
    }
    append_argument(") => ", node, 0, out);
}

static void format_name_or_star(const struct sql_name *name, struct buffer *out)
{
    if (name && name->text) {
        ksql_format_name(name, out);
    } else {
        buffer_append_byte(out, '*');
    }
}

static void format_column(const struct sql_expr *node, struct buffer *out)
{
    if (node->column->table.count) {
        ksql_format_name(&node->column->table.parts[0], out);
        buffer_append_byte(out, '.');
    }
    format_name_or_star(node->kind == SQL_STAR ? NULL : &node->column->name, out);
}

void ksql_format_expr(const struct sql_expr *node, struct buffer *out)
{
    switch (node->kind) {
    case SQL_BOOLEAN:
        buffer_append_text(out, node->boolean ? "true" : "false");
        break;
    case SQL_NUMBER:
    case SQL_UNIT:
        append_upper(node->text, out);
        break;
    case SQL_VARIABLE:
        ksql_format_name(&(struct sql_name){.text = node->text, .quoted = true}, out);
        break;
    case SQL_STRING:
        append_quoted(node->text, '\'', out);
        break;
    case SQL_COLUMN:
    case SQL_STAR:
        format_column(node, out);
        break;
    case SQL_OPERATOR:
        format_operator(node, out);
        break;
    case SQL_FUNCTION:
        append_upper(node->function->name.parts[0].text, out);
        append_list(node, 0, node->function->star ? "(*" : "(", ", ", ")", out);
        break;
    case SQL_AND:
    case SQL_OR:
        append_list(node, 0, "(", node->kind == SQL_AND ? " AND " : " OR ", ")", out);
        break;
    case SQL_BETWEEN:
        append_argument("(", node, 0, out);
        append_list(node, 1, " BETWEEN ", " AND ", ")", out);
        break;
    case SQL_CASE:
    case SQL_SIMPLE_CASE:
        format_case(node, out);
        break;
    case SQL_CAST:
        append_list(node, 0, "CAST(", "", " AS ", out);
        ksql_format_type(node->type, out);
        buffer_append_byte(out, ')');
        break;
    case SQL_ARRAY:
        append_list(node, 0, "ARRAY[", ", ", "]", out);
        break;
    case SQL_SUBSCRIPT:
        append_list(node, 0, "", "[", "]", out);
        break;
    case SQL_FIELD:
        append_list(node, 0, "", "", "->", out);
        format_name_or_star(node->field, out);
        break;
    case SQL_MAP:
    case SQL_STRUCT:
        format_constructor(node, out);
        break;
    case SQL_LAMBDA:
        format_lambda(node, out);
        break;
    default:
        buffer_append_text(out, "null");
    }
}

const char *ksql_expr_text(const struct sql_expr *node, struct arena *arena)
{
    struct buffer text = {0};

    ksql_format_expr(node, &text);
    const char *result = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return result;
}
