/* Runs CREATE INDEX and DROP INDEX. */
#include <string.h>
#include <strings.h>

#include "catalog/drafts.h"
#include "catalog/execution.h"
#include "catalog/ksql/runners.h"
#include "catalog/views.h"
#include "plan/typing.h"
#include "sql/edit_syntax.h"

enum {
    MOST_INDEXES = 32 /* Of one view. */
};

static struct view_entry *find_index(const struct catalog *catalog, const char *name, size_t *out)
{
    for (struct view_entry *view = catalog->views; view; view = view->next) {
        for (*out = 0; *out < view->spec.index_count; ++*out) {
            if (strcmp(view->spec.indexes[*out].name, name) == 0) {
                return view;
            }
        }
    }
    return NULL;
}

/* Gives them to every view with the name. The engine removes what is stored of any others. */
static bool set_indexes(struct execution *execution, const char *name,
                        const struct index_spec *specs, size_t count)
{
    struct catalog *catalog = execution->catalog;
    struct view_entry *first = views_named(catalog, name);
    struct view_entry *end = first;

    for (; end && strcmp(end->spec.name, name) == 0; end = end->next) {
        struct view_entry changed = *end;

        changed.spec.indexes = specs;
        changed.spec.index_count = count;
        entries_put_view(catalog->batch, &changed);
    }
    if (!entries_commit(catalog, catalog->batch, execution->err)) {
        return false;
    }
    for (struct view_entry *view = first; view != end; view = view->next) {
        view->spec.indexes = index_specs_copy(specs, count, &view->arena);
        view->spec.index_count = count;
        engine_set_indexes(catalog->engine, view->spec.id, specs, count);
    }
    return true;
}

/* The view's indexes but for the one at `omitted`, with room for another. */
static struct index_spec *copy_indexes(const struct view_entry *view, size_t omitted,
                                       struct arena *arena, size_t *count)
{
    struct index_spec *specs = arena_alloc(arena, view->spec.index_count + 1, sizeof *specs);

    *count = 0;
    for (size_t i = 0; i < view->spec.index_count; i++) {
        if (i != omitted) {
            specs[(*count)++] = view->spec.indexes[i];
        }
    }
    return specs;
}

static const char *find_column(struct execution *execution, const struct plan *plan,
                               const struct sql_name *name)
{
    const char *wanted = sql_name_lower(name, &execution->arena);
    const struct column *found = NULL;

    for (const struct column *column = plan->columns; column < plan->columns + plan->column_count;
         column++) {
        if (strcmp(column->name, wanted) == 0 ||
            (!found && !name->quoted && strcasecmp(column->name, wanted) == 0)) {
            found = column;
        }
    }
    error_set(execution->err, ERROR_INVALID, "the view has no column \"%s\"", wanted);
    if (!found || !typing_require_equality(found->type, execution->err)) {
        sql_locate(execution->err, name->position);
        return NULL;
    }
    return found->name;
}

static struct index_spec read_index(struct execution *execution, const struct view_entry *view)
{
    const struct sql_names *names = &execution->statement->edit->columns;
    struct arena *arena = &execution->arena;
    const char **columns = arena_alloc(arena, names->count, sizeof *columns);
    const char *name = view->spec.name;

    for (size_t i = 0; i < names->count; i++) {
        columns[i] = sql_name_lower(&names->items[i], arena);
        name = arena_printf(arena, "%s_%s", name, columns[i]);
    }
    name = execution->statement->name.count ? sql_name_lower(execution->name, arena)
                                            : arena_printf(arena, "%s_idx", name);
    return (struct index_spec){.name = name, .columns = columns, .column_count = names->count};
}

/* Checks its columns, and spells them as the view does. */
static bool bind_index(struct execution *execution, const struct view_entry *view,
                       struct index_spec *index)
{
    const struct sql_names *names = &execution->statement->edit->columns;
    struct draft draft = {.catalog = execution->catalog, .arena = &execution->arena};
    const struct plan *plan = draft_replan(&draft, &view->spec, execution->err);
    const char **columns = arena_alloc(&execution->arena, names->count, sizeof *columns);

    draft_close(&draft);
    for (size_t i = 0; i < names->count; i++) {
        columns[i] = plan ? find_column(execution, plan, &names->items[i]) : NULL;
        if (!columns[i]) {
            return false;
        }
    }
    index->columns = columns;
    return true;
}

static bool has_same_columns(const struct index_spec *first, const struct index_spec *second)
{
    bool is_same = first->column_count == second->column_count;

    for (size_t i = 0; is_same && i < first->column_count; i++) {
        is_same = strcmp(first->columns[i], second->columns[i]) == 0;
    }
    return is_same;
}

json_t *run_create_index(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const struct view_entry *view = views_find(execution->catalog, &statement->edit->relation,
                                               &execution->arena, execution->err);
    size_t place = 0;
    size_t count;

    if (!view) {
        sql_locate(execution->err, statement->edit->relation.position);
        return NULL;
    }
    struct index_spec index = read_index(execution, view);
    const struct view_entry *owner = find_index(execution->catalog, index.name, &place);

    if (owner && statement->if_not_exists) {
        return execution_entity("warning_entity", "message",
                                json_sprintf("Index %s already exists", index.name));
    }
    if (owner && (owner != view || !statement->or_replace)) {
        return execution_refuse(execution, ERROR_CONFLICT, "index \"%s\" already exists",
                                index.name);
    }
    /* One that exists as written needs no database, nor even its columns. */
    if (!(owner && has_same_columns(&view->spec.indexes[place], &index)) &&
        !bind_index(execution, view, &index)) {
        return NULL;
    }
    if (owner && has_same_columns(&view->spec.indexes[place], &index)) {
        return execution_status(execution, "index", index.name, "create", "Index unchanged");
    }
    struct index_spec *specs =
        copy_indexes(view, owner ? place : SIZE_MAX, &execution->arena, &count);

    if (count == MOST_INDEXES) {
        return execution_refuse(execution, ERROR_UNSUPPORTED, "a view may have at most %d indexes",
                                MOST_INDEXES);
    }
    index.id = entries_new_id(execution->catalog);
    specs[count++] = index;
    return set_indexes(execution, view->spec.name, specs, count)
               ? execution_status(execution, "index", index.name, "create", "Index created")
               : NULL;
}

json_t *run_drop_index(struct execution *execution)
{
    const char *name = sql_name_lower(execution->name, &execution->arena);
    size_t place = 0;
    size_t count;
    const struct view_entry *view = find_index(execution->catalog, name, &place);

    if (!view) {
        return execution->statement->if_exists
                   ? execution_entity("warning_entity", "message",
                                      json_sprintf("Index %s does not exist", name))
                   : execution_refuse(execution, ERROR_NOT_FOUND, "index \"%s\" does not exist",
                                      name);
    }
    const struct index_spec *specs = copy_indexes(view, place, &execution->arena, &count);

    return set_indexes(execution, view->spec.name, specs, count)
               ? execution_status(execution, "index", name, "drop", "Index dropped")
               : NULL;
}
