#include "mysql/ddl/layout.h"

#include <stdlib.h>
#include <strings.h>

#include "mysql/ddl/lexer.h"

struct my_layout *my_layout_create(struct my_name name)
{
    struct my_layout *layout = memory_alloc(1, sizeof *layout);

    layout->name = my_name_copy(name, &layout->arena);
    return layout;
}

void my_layout_free(struct my_layout *layout)
{
    if (layout) {
        arena_free(&layout->arena);
        free(layout);
    }
}

size_t my_layout_find_column(const struct my_layout *layout, const char *name)
{
    size_t index = 0;

    while (index < layout->column_count && strcasecmp(layout->columns[index].name, name) != 0) {
        index++;
    }
    return index;
}

size_t my_layout_find_key(const struct my_layout *layout, const char *name)
{
    size_t index = 0;

    while (index < layout->key_count && strcasecmp(layout->keys[index].name, name) != 0) {
        index++;
    }
    return index;
}

size_t my_names_find(const struct my_names *names, const char *name)
{
    size_t index = 0;

    while (index < names->count && strcasecmp(names->items[index], name) != 0) {
        index++;
    }
    return index;
}

void my_names_add(struct my_names *names, const char *name, struct arena *arena)
{
    names->items = arena_extend(arena, names->items, names->count, sizeof *names->items);
    names->items[names->count++] = name;
}

void my_name_print(struct my_name name, struct buffer *out)
{
    my_quote(slice_of(name.database), '`', out);
    buffer_append_byte(out, '.');
    my_quote(slice_of(name.table), '`', out);
}

struct my_name my_name_copy(struct my_name name, struct arena *arena)
{
    return (struct my_name){arena_string(arena, name.database), arena_string(arena, name.table)};
}

bool my_name_equal(struct my_name left, struct my_name right, bool folds_case)
{
    int (*compare)(const char *, const char *) = folds_case ? strcasecmp : strcmp;

    return compare(left.table, right.table) == 0 && compare(left.database, right.database) == 0;
}

static void print_list(const struct my_names *names, char quote, struct buffer *out)
{
    for (size_t i = 0; i < names->count; i++) {
        buffer_append_byte(out, i ? ',' : '(');
        my_quote(slice_of(names->items[i]), quote, out);
    }
    buffer_append_text(out, names->count ? ")" : "");
}

static void print_setting(const char *words, const char *value, struct buffer *out)
{
    if (value) {
        buffer_printf(out, " %s ", words);
        my_quote(slice_of(value), '\'', out);
    }
}

static void print_default(const struct my_column *column, struct buffer *out)
{
    switch (column->default_kind) {
    case MY_DEFAULT_NONE:
        break;
    case MY_DEFAULT_NUMBER:
        buffer_printf(out, " DEFAULT %.*s", SLICE_ARGUMENTS(column->default_text));
        break;
    case MY_DEFAULT_NOW:
        buffer_append_text(out, " DEFAULT NOW()");
        break;
    case MY_DEFAULT_EXPRESSION:
        buffer_append_text(out, " DEFAULT ()");
        break;
    default:
        buffer_append_text(out, " DEFAULT ");
        buffer_append_text(out, column->default_kind == MY_DEFAULT_BITS ? "b" : "");
        buffer_append_text(out, column->default_kind == MY_DEFAULT_HEX ? "x" : "");
        my_quote(column->default_text, '\'', out);
    }
}

static void print_column(const struct my_column *column, struct buffer *out)
{
    my_quote(slice_of(column->name), '`', out);
    buffer_printf(out, " %s", column->type_name);
    print_list(&column->labels, '\'', out);
    if (column->scale != MY_UNSET) {
        buffer_printf(out, "(%d,%d)", column->length, column->scale);
    } else if (column->length != MY_UNSET) {
        buffer_printf(out, "(%d)", column->length);
    }
    buffer_append_text(out, column->is_unsigned ? " UNSIGNED" : "");
    buffer_append_text(out, column->is_zerofill ? " ZEROFILL" : "");
    print_setting("CHARSET", column->charset, out);
    print_setting("COLLATE", column->collation, out);
    if (column->is_generated) {
        buffer_append_text(out, column->is_row_end ? " AS ROW END" : " AS ()");
    }
    buffer_append_text(out, column->not_null ? " NOT NULL" : "");
    buffer_append_text(out, column->is_auto_increment ? " AUTO_INCREMENT" : "");
    buffer_append_text(out, column->is_updated_to_now ? " ON UPDATE NOW()" : "");
    print_default(column, out);
    print_setting("COMMENT", column->comment, out);
}

void my_layout_print(const struct my_layout *layout, struct buffer *out)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        buffer_append_text(out, i ? ", " : "(");
        print_column(&layout->columns[i], out);
    }
    for (size_t i = 0; i < layout->key_count; i++) {
        const struct my_key *key = &layout->keys[i];

        if (strcmp(key->name, MY_PRIMARY) == 0) {
            buffer_append_text(out, ", PRIMARY KEY ");
        } else {
            buffer_append_text(out, ", UNIQUE KEY ");
            my_quote(slice_of(key->name), '`', out);
        }
        print_list(&key->columns, '`', out);
        buffer_append_text(out, key->columns.count ? "" : "(())");
    }
    buffer_append_byte(out, ')');
    print_setting("ENGINE", layout->engine, out);
    print_setting("CHARSET", layout->charset, out);
    print_setting("COLLATE", layout->collation, out);
    print_setting("COMMENT", layout->comment, out);
    buffer_append_text(out, layout->is_versioned ? " WITH SYSTEM VERSIONING" : "");
}
