#include "mysql/ddl/table.h"

#include <stdlib.h>

#include "mysql/ddl/column.h"

/* A column that ADD, MODIFY or CHANGE defines. */
struct placement {
    struct my_column_definition definition;
    const char *old_name; /* NULL for ADD. */
    bool is_conditional;
};

/*
 * One statement's effect. As in the server, every clause names columns by their old names,
 * so that two can swap. Only AFTER and new keys use the new ones.
 */
struct edit {
    struct my_layout *layout;
    struct my_lexer lexer;
    struct placement *placements;
    size_t placement_count;
    struct my_key *new_keys;
    size_t new_key_count;
    const char **new_names; /* For each old column. NULL drops it. */
    size_t old_count;
    bool converts;
    const char *misfit; /* A column that should be there and is not, or the reverse. */
};

static const char *const constraint_words[] = {"PRIMARY", "UNIQUE", "FOREIGN", "CHECK", NULL};
static const char *const other_items[] = {"KEY",          "INDEX",      "FULLTEXT", "SPATIAL",
                                          "VECTOR INDEX", "VECTOR KEY", "CHECK",    "PERIOD FOR",
                                          "PERIOD IF",    "PARTITION",  NULL};

/* Keys */

static struct my_names take_key_parts(struct my_lexer *lexer)
{
    struct my_names names = {0};
    bool has_expression = false;

    while (!my_lexer_at_item_end(lexer) && !my_lexer_take(lexer, "(")) {
        my_lexer_next(lexer);
    }
    do {
        has_expression |= my_lexer_at(lexer, "(");
        my_names_add(&names, my_lexer_take_text(lexer), lexer->arena);
        my_lexer_skip_item(lexer);
    } while (my_lexer_take(lexer, ","));
    my_lexer_take(lexer, ")");
    return has_expression ? (struct my_names){0} : names;
}

static void plan_key(struct edit *edit, const char *name, struct my_names columns)
{
    edit->new_keys = arena_extend(edit->lexer.arena, edit->new_keys, edit->new_key_count,
                                  sizeof *edit->new_keys);
    edit->new_keys[edit->new_key_count++] = (struct my_key){name, columns};
}

static void plan_key_of_column(struct edit *edit, const char *name, const char *column)
{
    struct my_names columns = {0};

    my_names_add(&columns, column, edit->lexer.arena);
    plan_key(edit, name, columns);
}

static void remove_key(struct my_layout *layout, size_t index)
{
    if (index < layout->key_count) {
        memmove(&layout->keys[index], &layout->keys[index + 1],
                (--layout->key_count - index) * sizeof *layout->keys);
    }
}

/* A key with no name takes that of its first column, with a number if that is in use. */
static const char *invent_key_name(struct my_layout *layout, const struct my_key *key)
{
    const char *stem = key->columns.count ? key->columns.items[0] : "functional_index";
    const char *name = stem;

    for (int number = 2; my_layout_find_key(layout, name) < layout->key_count; number++) {
        name = arena_printf(&layout->arena, "%s_%d", stem, number);
    }
    return name;
}

static void add_key(struct edit *edit, struct my_key key)
{
    struct my_layout *layout = edit->layout;
    struct my_key *keys = arena_alloc(&layout->arena, layout->key_count + 1, sizeof key);

    key.name = key.name ? key.name : invent_key_name(layout, &key);
    if (my_layout_find_key(layout, key.name) < layout->key_count) {
        return;
    }
    for (size_t i = 0; i < key.columns.count; i++) {
        size_t column = my_layout_find_column(layout, key.columns.items[i]);

        if (column == layout->column_count) {
            return; /* It has a period among its parts. */
        }
        key.columns.items[i] = layout->columns[column].name;
        layout->columns[column].not_null |= strcmp(key.name, MY_PRIMARY) == 0;
    }
    for (size_t i = 0; i < layout->key_count; i++) {
        keys[i] = layout->keys[i];
    }
    keys[layout->key_count++] = key;
    layout->keys = keys;
}

static enum my_action take_action(struct my_lexer *lexer)
{
    if (my_lexer_take(lexer, "CASCADE")) {
        return MY_CASCADE;
    }
    return my_lexer_take(lexer, "SET") ? MY_OVERWRITE : MY_RESTRICT;
}

static void parse_foreign_key(struct edit *edit)
{
    struct my_layout *layout = edit->layout;
    struct my_lexer *lexer = &edit->lexer;
    struct my_foreign_key key = {.columns = take_key_parts(lexer)};

    my_lexer_take(lexer, "REFERENCES");
    key.parent = my_take_name(lexer, layout->name.database);
    if (my_lexer_at(lexer, "(")) {
        key.parent_columns = take_key_parts(lexer);
    }
    while (!my_lexer_at_item_end(lexer)) {
        if (my_lexer_take(lexer, "ON DELETE")) {
            key.on_delete = take_action(lexer);
        } else if (my_lexer_take(lexer, "ON UPDATE")) {
            key.on_update = take_action(lexer);
        } else {
            my_lexer_skip(lexer);
        }
    }
    layout->foreign_keys =
        arena_extend(&layout->arena, layout->foreign_keys, layout->foreign_key_count, sizeof key);
    layout->foreign_keys[layout->foreign_key_count++] = key;
}

static void parse_unique_key(struct edit *edit, const char *name)
{
    struct my_lexer *lexer = &edit->lexer;

    if (!my_lexer_take(lexer, "KEY")) {
        my_lexer_take(lexer, "INDEX");
    }
    my_lexer_take(lexer, "IF NOT EXISTS");
    if (!my_lexer_at(lexer, "(") && !my_lexer_at(lexer, "USING")) {
        name = my_lexer_take_text(lexer);
    }
    plan_key(edit, name, take_key_parts(lexer));
}

/* Returns false if what comes next is a column. */
static bool take_constraint(struct edit *edit)
{
    struct my_lexer *lexer = &edit->lexer;
    bool is_constraint = my_lexer_take(lexer, "CONSTRAINT");
    const char *name = NULL;

    if (is_constraint) {
        my_lexer_take(lexer, "IF NOT EXISTS");
        name = my_lexer_at_any(lexer, constraint_words) ? NULL : my_lexer_take_text(lexer);
    }
    if (my_lexer_take(lexer, "PRIMARY KEY")) {
        plan_key(edit, MY_PRIMARY, take_key_parts(lexer));
    } else if (my_lexer_take(lexer, "UNIQUE")) {
        parse_unique_key(edit, name);
    } else if (my_lexer_take(lexer, "FOREIGN KEY")) {
        parse_foreign_key(edit);
    } else if (!is_constraint && !my_lexer_at_any(lexer, other_items)) {
        return false;
    }
    my_lexer_skip_item(lexer);
    return true;
}

/* Clauses */

static void plan_column(struct edit *edit, const char *old_name, bool is_conditional)
{
    struct placement placement = {my_column_parse(&edit->lexer), old_name, is_conditional};

    edit->placements =
        arena_extend(edit->lexer.arena, edit->placements, edit->placement_count, sizeof placement);
    edit->placements[edit->placement_count++] = placement;
}

static void parse_items(struct edit *edit, bool is_conditional)
{
    do {
        if (!take_constraint(edit)) {
            plan_column(edit, NULL, is_conditional);
        }
    } while (my_lexer_take(&edit->lexer, ","));
    my_lexer_take(&edit->lexer, ")");
}

/* Returns false at the SELECT that fills a new table. */
static bool parse_options(struct edit *edit)
{
    struct my_layout *layout = edit->layout;
    struct my_lexer *lexer = &edit->lexer;

    while (!my_lexer_at_item_end(lexer)) {
        if (my_lexer_at(lexer, "SELECT") || my_lexer_at(lexer, "( SELECT")) {
            return false;
        }
        if (my_lexer_take(lexer, "ENGINE =") || my_lexer_take(lexer, "ENGINE")) {
            layout->engine = my_lexer_take_text(lexer);
        } else if (my_lexer_take(lexer, "COMMENT =") || my_lexer_take(lexer, "COMMENT")) {
            layout->comment = my_lexer_take_text(lexer);
        } else if (my_lexer_take(lexer, "WITH SYSTEM VERSIONING")) {
            layout->is_versioned = true;
        } else if (!my_take_charset(lexer, &layout->charset, &layout->collation)) {
            my_lexer_skip(lexer);
        }
    }
    return true;
}

/* Takes the name of an old column. Gives the count if there is none. */
static size_t take_old_column(struct edit *edit)
{
    my_lexer_take(&edit->lexer, "COLUMN");

    bool is_conditional = my_lexer_take(&edit->lexer, "IF EXISTS");
    const char *name = my_lexer_take_text(&edit->lexer);
    size_t index = my_layout_find_column(edit->layout, name);

    if (index == edit->old_count && !is_conditional) {
        edit->misfit = name;
    }
    return index;
}

static void parse_add(struct edit *edit)
{
    struct my_lexer *lexer = &edit->lexer;

    if (my_lexer_take(lexer, "SYSTEM VERSIONING")) {
        edit->layout->is_versioned = true;
    } else if (my_lexer_take(lexer, "COLUMN") || !take_constraint(edit)) {
        bool is_conditional = my_lexer_take(lexer, "IF NOT EXISTS");

        if (my_lexer_take(lexer, "(")) {
            parse_items(edit, is_conditional);
        } else {
            plan_column(edit, NULL, is_conditional);
        }
    }
}

static void parse_drop(struct edit *edit)
{
    struct my_layout *layout = edit->layout;
    struct my_lexer *lexer = &edit->lexer;

    if (my_lexer_take(lexer, "PRIMARY KEY")) {
        remove_key(layout, my_layout_find_key(layout, MY_PRIMARY));
    } else if (my_lexer_take(lexer, "INDEX") || my_lexer_take(lexer, "KEY") ||
               my_lexer_take(lexer, "CONSTRAINT")) {
        my_lexer_take(lexer, "IF EXISTS");
        remove_key(layout, my_layout_find_key(layout, my_lexer_take_text(lexer)));
    } else if (my_lexer_take(lexer, "SYSTEM VERSIONING")) {
        layout->is_versioned = false;
    } else if (!my_lexer_at_any(lexer, other_items) && !my_lexer_at(lexer, "FOREIGN")) {
        edit->new_names[take_old_column(edit)] = NULL;
    }
}

static void parse_redefinition(struct edit *edit, bool has_new_name)
{
    struct my_lexer *lexer = &edit->lexer;

    my_lexer_take(lexer, "COLUMN");

    bool is_conditional = my_lexer_take(lexer, "IF EXISTS");
    struct my_lexer ahead = *lexer;

    plan_column(edit, my_lexer_take_text(has_new_name ? lexer : &ahead), is_conditional);
}

static void parse_rename(struct edit *edit)
{
    struct my_layout *layout = edit->layout;
    struct my_lexer *lexer = &edit->lexer;

    if (my_lexer_at(lexer, "COLUMN")) {
        size_t column = take_old_column(edit);

        my_lexer_take(lexer, "TO");
        edit->new_names[column] = my_lexer_take_text(lexer);
    } else if (my_lexer_take(lexer, "INDEX") || my_lexer_take(lexer, "KEY")) {
        my_lexer_take(lexer, "IF EXISTS");

        size_t key = my_layout_find_key(layout, my_lexer_take_text(lexer));

        if (key < layout->key_count && my_lexer_take(lexer, "TO")) {
            layout->keys[key].name = my_lexer_take_text(lexer);
        }
    }
}

static void parse_new_default(struct edit *edit)
{
    struct my_lexer *lexer = &edit->lexer;

    if (my_lexer_at_any(lexer, other_items) || my_lexer_at(lexer, "CONSTRAINT")) {
        return;
    }
    size_t index = take_old_column(edit);

    if (index < edit->old_count && my_lexer_take(lexer, "SET DEFAULT")) {
        my_column_parse_default(lexer, &edit->layout->columns[index]);
    } else if (index < edit->old_count && my_lexer_take(lexer, "DROP DEFAULT")) {
        edit->layout->columns[index].default_kind = MY_DEFAULT_NONE;
    }
}

static void parse_clause(struct edit *edit)
{
    struct my_lexer *lexer = &edit->lexer;

    if (my_lexer_take(lexer, "ADD")) {
        parse_add(edit);
    } else if (my_lexer_take(lexer, "DROP")) {
        parse_drop(edit);
    } else if (my_lexer_take(lexer, "MODIFY")) {
        parse_redefinition(edit, false);
    } else if (my_lexer_take(lexer, "CHANGE")) {
        parse_redefinition(edit, true);
    } else if (my_lexer_take(lexer, "RENAME")) {
        parse_rename(edit);
    } else if (my_lexer_take(lexer, "ALTER")) {
        parse_new_default(edit);
    } else {
        edit->converts |= my_lexer_take(lexer, "CONVERT TO");
        parse_options(edit);
    }
    my_lexer_skip_item(lexer);
}

/* Carrying it out */

static void rename_key_parts(struct edit *edit)
{
    struct my_layout *layout = edit->layout;

    for (size_t i = layout->key_count; i-- > 0;) {
        struct my_names *parts = &layout->keys[i].columns;
        size_t kept = 0;

        for (size_t part = 0; part < parts->count; part++) {
            const char *name = edit->new_names[my_layout_find_column(layout, parts->items[part])];

            parts->items[kept] = name;
            kept += name != NULL;
        }
        bool is_gone = parts->count && !kept;

        parts->count = kept;
        if (is_gone) {
            remove_key(layout, i);
        }
    }
}

/* Returns false if the statement passes over this placement. */
static bool redefine(struct edit *edit, const struct placement *placement,
                     struct my_column *columns)
{
    size_t index = my_layout_find_column(edit->layout, placement->old_name);

    if (index < edit->old_count) {
        columns[index] = placement->definition.column;
        edit->new_names[index] = columns[index].name;
    } else if (!placement->is_conditional) {
        edit->misfit = placement->old_name;
    }
    return index < edit->old_count;
}

static void move_column(struct my_layout *layout, size_t from, size_t to)
{
    struct my_column *columns = layout->columns;
    struct my_column moved = columns[from];

    memmove(&columns[from], &columns[from + 1], (layout->column_count - from - 1) * sizeof moved);
    memmove(&columns[to + 1], &columns[to], (layout->column_count - to - 1) * sizeof moved);
    columns[to] = moved;
}

static void place(struct edit *edit, const struct placement *placement)
{
    const struct my_column_definition *definition = &placement->definition;
    struct my_layout *layout = edit->layout;
    const char *name = definition->column.name;
    size_t index = my_layout_find_column(layout, name);

    if (!placement->old_name && index < layout->column_count) {
        edit->misfit = placement->is_conditional ? edit->misfit : name;
        return;
    }
    if (!placement->old_name) {
        layout->columns[layout->column_count++] = definition->column;
    }
    size_t after = definition->after ? my_layout_find_column(layout, definition->after) : 0;

    if (index == layout->column_count || after == layout->column_count) {
        edit->misfit = definition->after ? definition->after : name;
    } else if (definition->is_first || definition->after) {
        move_column(layout, index, after + (definition->after && after < index));
    }
    if (definition->is_primary || definition->is_unique) {
        plan_key_of_column(edit, definition->is_primary ? MY_PRIMARY : NULL, name);
    }
    layout->is_versioned |= definition->is_versioned;
}

static void rebuild_columns(struct edit *edit)
{
    struct my_layout *layout = edit->layout;
    struct my_column *columns =
        arena_alloc(&layout->arena, edit->old_count + edit->placement_count, sizeof *columns);
    size_t kept = 0;

    for (size_t i = 0; i < edit->old_count; i++) {
        columns[i] = layout->columns[i];
    }
    for (size_t i = 0; i < edit->placement_count; i++) {
        if (!edit->placements[i].old_name || redefine(edit, &edit->placements[i], columns)) {
            edit->placements[kept++] = edit->placements[i];
        }
    }
    edit->placement_count = kept;
    rename_key_parts(edit);
    layout->columns = columns;
    layout->column_count = 0;
    for (size_t i = 0; i < edit->old_count; i++) {
        columns[i].name = edit->new_names[i];
        columns[layout->column_count] = columns[i];
        layout->column_count += edit->new_names[i] != NULL;
    }
    for (size_t i = 0; i < edit->placement_count; i++) {
        place(edit, &edit->placements[i]);
    }
}

static void finish(struct edit *edit)
{
    struct my_layout *layout = edit->layout;

    rebuild_columns(edit);
    for (size_t i = 0; i < layout->column_count; i++) {
        if (edit->converts) {
            layout->columns[i].charset = NULL;
            layout->columns[i].collation = NULL;
        }
        my_column_settle(&layout->columns[i], layout);
    }
    size_t primary = my_layout_find_key(layout, MY_PRIMARY);

    /* Added again, so that a column that was redefined is still NOT NULL. */
    if (primary < layout->key_count) {
        struct my_key key = layout->keys[primary];

        remove_key(layout, primary);
        add_key(edit, key);
    }
    for (size_t i = 0; i < edit->new_key_count; i++) {
        add_key(edit, edit->new_keys[i]);
    }
}

static struct edit start_edit(struct my_layout *layout, struct my_lexer lexer)
{
    struct edit edit = {.layout = layout, .lexer = lexer, .old_count = layout->column_count};

    edit.lexer.arena = &layout->arena;
    edit.new_names = arena_alloc(&layout->arena, edit.old_count + 1, sizeof *edit.new_names);
    for (size_t i = 0; i < edit.old_count; i++) {
        edit.new_names[i] = layout->columns[i].name;
    }
    return edit;
}

struct my_layout *my_layout_parse(struct my_name name, struct my_lexer body, const char *charset)
{
    if (my_lexer_at(&body, "( LIKE") || my_lexer_at(&body, "( SELECT") ||
        !my_lexer_take(&body, "(")) {
        return NULL;
    }
    struct edit edit = start_edit(my_layout_create(name), body);
    bool is_whole;

    edit.layout->charset = arena_string(&edit.layout->arena, charset);
    parse_items(&edit, false);
    do {
        is_whole = parse_options(&edit);
    } while (is_whole && my_lexer_take(&edit.lexer, ","));
    finish(&edit);
    if (!is_whole || edit.misfit) {
        my_layout_free(edit.layout);
        return NULL;
    }
    return edit.layout;
}

struct my_layout *my_layout_restore(struct my_name name, struct slice text)
{
    return my_layout_parse(name, my_lexer_start(text, true, NULL), NULL);
}

struct my_layout *my_layout_copy(const struct my_layout *layout, struct my_name name)
{
    struct buffer text = {0};

    my_layout_print(layout, &text);

    struct my_layout *copy = my_layout_restore(name, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static void parse_change(struct edit *edit, const struct my_statement *statement)
{
    struct my_layout *layout = edit->layout;

    if (statement->kind == MY_STATEMENT_DROP_INDEX) {
        remove_key(layout, my_layout_find_key(layout, statement->index));
    } else if (statement->kind == MY_STATEMENT_ALTER_TABLE) {
        do {
            parse_clause(edit);
        } while (my_lexer_take(&edit->lexer, ","));
    } else if (statement->index) {
        plan_key(edit, arena_string(&layout->arena, statement->index),
                 take_key_parts(&edit->lexer));
    }
}

struct my_layout *my_layout_alter(const struct my_layout *layout,
                                  const struct my_statement *statement, struct error *err)
{
    struct my_layout *copy = my_layout_copy(layout, layout->name);

    error_set(err, ERROR_DATA, "could not follow a change to table \"%s.%s\"",
              layout->name.database, layout->name.table);
    if (!copy) {
        return NULL;
    }
    struct edit edit = start_edit(copy, statement->body);

    parse_change(&edit, statement);
    finish(&edit);
    if (!edit.misfit) {
        return copy;
    }
    error_cause(err, "What it does with column \"%s\" does not fit the table as Weir knows it.",
                edit.misfit);
    my_layout_free(copy);
    return NULL;
}
