/* Looks names up, and explains why one was not found. */
#include <strings.h>

#include "base/text.h"
#include "plan/binder.h"

enum {
    LONGEST_NAME = 63,
    MOST_NAMES_LISTED = 20,
};

const char *fold_name(const struct sql_name *name, struct arena *arena)
{
    return arena_text(arena, text_truncate(slice_of(sql_name_lower(name, arena)), LONGEST_NAME));
}

struct name_search name_search_start(const struct sql_name *name, struct arena *arena)
{
    return (struct name_search){.wanted = fold_name(name, arena), .quoted = name->quoted};
}

void name_search_offer(struct name_search *search, const char *candidate, size_t tag)
{
    bool is_exact = strcmp(candidate, search->wanted) == 0;

    if (is_exact && !search->is_exact) {
        search->is_exact = true;
        search->count = 0;
    }
    if (is_exact ||
        (!search->is_exact && !search->quoted && strcasecmp(candidate, search->wanted) == 0)) {
        if (search->count++ == 0) {
            search->found = tag;
        }
    }
}

void binder_fail(struct binder *binder, struct sql_position position, enum error_code code,
                 const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(binder->err, code, "%s", buffer_text(&message));
    sql_locate(binder->err, position);
    buffer_free(&message);
}

void binder_locate(struct binder *binder, struct sql_position position)
{
    sql_locate(binder->err, position);
    if (!binder->err->hint[0]) {
        error_hint(binder->err, "Check the value and its type. A cast is written value::type.");
    }
}

void fields_add(struct fields *fields, const struct field *field, struct arena *arena)
{
    fields->items = arena_extend(arena, fields->items, fields->count, sizeof *fields->items);
    fields->items[fields->count++] = field;
}

struct name_search fields_search(const struct fields *fields, const struct sql_name *name,
                                 struct arena *arena)
{
    struct name_search search = name_search_start(name, arena);

    for (size_t i = 0; i < fields->count; i++) {
        name_search_offer(&search, fields->items[i]->name, i);
    }
    return search;
}

static void list_name(struct buffer *list, size_t index, const char *name)
{
    if (index < MOST_NAMES_LISTED) {
        buffer_printf(list, "%s\"%s\"", index ? ", " : "", name);
    } else if (index == MOST_NAMES_LISTED) {
        buffer_append_text(list, " and more");
    }
}

static void explain_missing_field(struct binder *binder, const struct fields *fields,
                                  const struct sql_name *name)
{
    struct suggestion suggestion = {.wanted = fold_name(name, binder->arena)};
    struct buffer list = {0};

    for (size_t i = 0; i < fields->count; i++) {
        suggestion_offer(&suggestion, fields->items[i]->name);
        list_name(&list, i, fields->items[i]->name);
    }
    binder_fail(binder, name->position, ERROR_INVALID, "column \"%s\" does not exist",
                suggestion.wanted);
    if (suggestion.best) {
        error_hint(binder->err, "Did you mean \"%s\"?", suggestion.best);
    } else {
        error_hint(binder->err, "%sThe columns here are %s.",
                   name->quoted ? "A string takes single quotes. " : "", buffer_text(&list));
    }
    buffer_free(&list);
}

const struct field *binder_find_field(struct binder *binder, const struct fields *fields,
                                      const struct sql_name *name)
{
    struct name_search search = fields_search(fields, name, binder->arena);

    if (search.count == 0) {
        explain_missing_field(binder, fields, name);
        return NULL;
    }
    const struct field *field = fields->items[search.found];

    if (search.count == 1) {
        return field;
    }
    binder_fail(binder, name->position, ERROR_INVALID, "column reference \"%s\" is ambiguous",
                search.wanted);
    if (!search.is_exact) {
        error_hint(binder->err, "Write it in its exact case and in double quotes, as in \"%s\".",
                   field->name);
    } else {
        error_hint(binder->err, "Say which table it belongs to, as in %s.%s.",
                   field->table ? field->table : "table", field->name);
    }
    return NULL;
}

static bool names(const struct sql_name *name, const char *candidate, struct arena *arena)
{
    struct name_search search = name_search_start(name, arena);

    if (candidate) {
        name_search_offer(&search, candidate, 0);
    }
    return search.count > 0;
}

/*
 * Whether the parts before the table's name fit the range. The first of three
 * may be a connector's name, so there the resolver is asked.
 */
static bool fits_qualifiers(struct binder *binder, const struct range *range,
                            const struct sql_path *path)
{
    struct plan_table table = {0};

    if (path->count == 1 || !range->schema) {
        return path->count == 1;
    }
    if (path->count == 2 && names(&path->parts[0], range->schema->schema, binder->arena)) {
        return true;
    }
    if (!binder->resolver->resolve(binder->resolver->context, path, &table, binder->err)) {
        return false;
    }
    for (size_t i = 0; i < binder->query->table_count; i++) {
        if (binder->query->tables[i].id == table.id) {
            return binder->query->tables[i].schema == range->schema;
        }
    }
    return false;
}

static void explain_missing_range(struct binder *binder, const struct sql_path *path)
{
    const struct sql_name *name = &path->parts[path->count - 1];
    const struct scope *scope = binder->scope;
    const char *alias = NULL;
    struct buffer list = {0};

    for (size_t i = 0; i < scope->range_count; i++) {
        list_name(&list, i, scope->ranges[i].name);
        if (names(name, scope->ranges[i].hidden_name, binder->arena)) {
            alias = scope->ranges[i].name;
        }
    }
    binder_fail(binder, path->parts[0].position, ERROR_INVALID,
                "missing FROM-clause entry for table \"%s\"", fold_name(name, binder->arena));
    if (alias) {
        error_hint(binder->err, "Use the table's alias, \"%s\".", alias);
    } else {
        error_hint(binder->err, "The tables that can be named here are %s.", buffer_text(&list));
    }
    buffer_free(&list);
}

const struct fields *binder_find_fields(struct binder *binder, const struct sql_path *table)
{
    const struct scope *scope = binder->scope;

    if (table->count == 0) {
        return &scope->fields;
    }
    struct name_search search = name_search_start(&table->parts[table->count - 1], binder->arena);

    for (size_t i = 0; i < scope->range_count; i++) {
        if (strcasecmp(scope->ranges[i].name, search.wanted) == 0 &&
            fits_qualifiers(binder, &scope->ranges[i], table)) {
            name_search_offer(&search, scope->ranges[i].name, i);
        }
    }
    if (search.count == 1) {
        return &scope->ranges[search.found].fields;
    }
    if (search.count == 0) {
        explain_missing_range(binder, table);
    } else {
        binder_fail(binder, table->parts[0].position, ERROR_INVALID,
                    "table reference \"%s\" is ambiguous", search.wanted);
        error_hint(binder->err, "Give each table an alias of its own.");
    }
    return NULL;
}

const struct expr *binder_use_field(struct binder *binder, const struct field *field,
                                    struct sql_position position)
{
    if (field->unavailable) {
        binder_fail(binder, position, ERROR_UNSUPPORTED, "column \"%s\" cannot be used in a view",
                    field->name);
        error_cause(binder->err, "%s", field->unavailable);
        error_hint(binder->err, "Name only the other columns.");
        return NULL;
    }
    if (!binder->no_aggregates_in) {
        binder->references = arena_extend(binder->arena, binder->references,
                                          binder->reference_count, sizeof *binder->references);
        binder->references[binder->reference_count++] = (struct reference){field, position};
    }
    return field->expr;
}

static bool names_whole_row(struct binder *binder, const struct sql_column *column)
{
    const struct scope *scope = binder->scope;

    if (column->table.count || fields_search(&scope->fields, &column->name, binder->arena).count) {
        return false;
    }
    for (size_t i = 0; i < scope->range_count; i++) {
        if (names(&column->name, scope->ranges[i].name, binder->arena)) {
            return true;
        }
    }
    return false;
}

const struct expr *bind_column(struct binder *binder, const struct sql_column *column)
{
    const struct fields *fields = binder_find_fields(binder, &column->table);

    if (!fields) {
        return NULL;
    }
    if (names_whole_row(binder, column)) {
        binder_fail(binder, column->name.position, ERROR_UNSUPPORTED,
                    "a whole row as a value is not supported");
        error_hint(binder->err, "Name one of the table's columns.");
        return NULL;
    }
    const struct field *field = binder_find_field(binder, fields, &column->name);
    const struct sql_name *first = column->table.count ? column->table.parts : &column->name;

    return field ? binder_use_field(binder, field, first->position) : NULL;
}
