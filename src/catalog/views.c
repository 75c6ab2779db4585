#include "catalog/views.h"

#include <string.h>
#include <strings.h>

#include "base/logger.h"
#include "base/text.h"
#include "catalog/clock_table.h"
#include "catalog/functions.h"
#include "catalog/tables.h"

/* A table that the new view reads. */
struct needed_table {
    const struct known_table *known;
    struct plan_table planned;
    struct table_entry *fresh; /* Set if it is not captured yet. */
};

/* What planning a new view finds out. Nothing changes until it has succeeded. */
struct draft {
    struct catalog *catalog;
    struct arena *arena;
    struct table_directory directory;
    struct needed_table *tables;
    size_t table_count;
    struct view_binding *bindings;
    size_t binding_count;
};

struct view_entry *view_entry_create(const struct view_spec *spec, const char *definition)
{
    struct view_entry *entry = memory_alloc(1, sizeof *entry);

    entry->spec = view_spec_copy(spec, &entry->arena);
    entry->definition = arena_string(&entry->arena, definition);
    return entry;
}

void view_entry_destroy(struct view_entry *entry)
{
    arena_free(&entry->arena);
    free(entry);
}

void views_install(struct catalog *catalog, struct view_entry *entry)
{
    struct view_entry **link = &catalog->views;

    while (*link && strcmp((*link)->spec.name, entry->spec.name) < 0) {
        link = &(*link)->next;
    }
    pthread_mutex_lock(&catalog->list_lock);
    entry->next = *link;
    *link = entry;
    pthread_mutex_unlock(&catalog->list_lock);
    engine_add_view(catalog->engine, &entry->spec);
}

bool catalog_hides_view(const char *name)
{
    return slice_starts_with(slice_of(name), slice_of(HIDDEN_VIEW_PREFIX));
}

struct view_entry *views_named(const struct catalog *catalog, const char *name)
{
    struct view_entry *view = catalog->views;

    while (view && strcmp(view->spec.name, name) != 0) {
        view = view->next;
    }
    return view;
}

struct view_entry *views_find(const struct catalog *catalog, const struct sql_name *name,
                              struct arena *arena, struct error *err)
{
    struct suggestion suggestion = {.wanted = sql_name_lower(name, arena)};
    struct view_entry *found = views_named(catalog, suggestion.wanted);
    size_t matches = 0;

    if (found && !catalog_hides_view(found->spec.name)) {
        return found;
    }
    for (struct view_entry *view = catalog->views; view; view = view->next) {
        if (catalog_hides_view(view->spec.name)) {
            continue;
        }
        suggestion_offer(&suggestion, view->spec.name);
        if (!name->quoted && strcasecmp(view->spec.name, name->text) == 0) {
            found = view;
            matches++;
        }
    }
    if (matches == 1) {
        return found;
    }
    error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", suggestion.wanted);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    } else {
        error_hint(err, "SHOW VIEWS lists the views.");
    }
    return NULL;
}

bool views_reads_table(const struct view_entry *view, uint32_t table)
{
    for (size_t i = 0; i < view->spec.binding_count; i++) {
        if (view->spec.bindings[i].table == table) {
            return true;
        }
    }
    return false;
}

bool views_reads_connector(const struct catalog *catalog, const struct view_entry *view,
                           const struct connector_entry *connector)
{
    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->source == connector && views_reads_table(view, table->id)) {
            return true;
        }
    }
    return false;
}

/* A mirror can serve a new view while its database is out of reach. */
static bool check_capture(const struct known_table *table, struct error *err)
{
    return tables_check(table, err) || (table->captured && err->code == ERROR_UNAVAILABLE);
}

static const struct needed_table *need_table(struct draft *draft, const struct known_table *known,
                                             struct error *err)
{
    for (size_t i = 0; i < draft->table_count; i++) {
        if (draft->tables[i].known == known) {
            return &draft->tables[i];
        }
    }
    const struct table_schema *schema =
        check_capture(known, err) ? tables_schema(draft->catalog, known, draft->arena, err) : NULL;

    if (!schema) {
        return NULL;
    }
    uint32_t id = known->captured ? known->captured->id : entries_new_id(draft->catalog);

    draft->tables =
        arena_extend(draft->arena, draft->tables, draft->table_count, sizeof *draft->tables);
    draft->tables[draft->table_count] =
        (struct needed_table){known, {.id = id, .schema = schema}, NULL};
    return &draft->tables[draft->table_count++];
}

static void explain_if_view(const struct draft *draft, const struct sql_path *name,
                            struct error *err)
{
    struct error unused;
    const struct view_entry *view =
        name->count == 1 ? views_find(draft->catalog, &name->parts[0], draft->arena, &unused)
                         : NULL;

    if (view && err->code == ERROR_NOT_FOUND) {
        error_set(err, ERROR_UNSUPPORTED, "a view cannot read view \"%s\"", view->spec.name);
        error_hint(err, "Read the tables that it reads.");
    }
}

static const struct needed_table *need_clock(struct draft *draft)
{
    const struct table_entry *clock = draft->catalog->tables;

    for (size_t i = 0; i < draft->table_count; i++) {
        if (!draft->tables[i].known) {
            return &draft->tables[i];
        }
    }
    while (clock && clock->kind != TABLE_OF_CLOCK) {
        clock = clock->next;
    }
    draft->tables =
        arena_extend(draft->arena, draft->tables, draft->table_count, sizeof *draft->tables);
    draft->tables[draft->table_count].planned =
        (struct plan_table){.id = clock ? clock->id : entries_new_id(draft->catalog),
                            .schema = clock_table_schema(draft->arena)};
    return &draft->tables[draft->table_count++];
}

static bool resolve_table(void *context, const struct sql_path *name, struct plan_table *out,
                          struct error *err)
{
    struct draft *draft = context;
    bool is_clock = name->count == 2 && strcmp(name->parts[0].text, PLAN_CLOCK_SCHEMA) == 0 &&
                    strcmp(name->parts[1].text, PLAN_CLOCK_TABLE) == 0;
    const struct known_table *known =
        is_clock ? NULL : tables_find(&draft->directory, name, draft->arena, err);

    if (!known && !is_clock) {
        explain_if_view(draft, name, err);
        return false;
    }
    const struct needed_table *table = is_clock ? need_clock(draft) : need_table(draft, known, err);

    if (!table) {
        return false;
    }
    *out = table->planned;
    draft->bindings =
        arena_extend(draft->arena, draft->bindings, draft->binding_count, sizeof *draft->bindings);
    draft->bindings[draft->binding_count++] =
        (struct view_binding){view_path_text(name, draft->arena), out->id};
    return true;
}

/* Whether a view reads the table, once `leaving` has gone and `arriving` has come. */
static bool stays_in_use(const struct catalog *catalog, const struct table_entry *table,
                         const struct view_entry *leaving, const struct view_entry *arriving)
{
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (view != leaving && views_reads_table(view, table->id)) {
            return true;
        }
    }
    return arriving && views_reads_table(arriving, table->id);
}

static void delete_records(struct catalog *catalog, const struct view_entry *leaving,
                           const struct view_entry *arriving)
{
    entries_delete(catalog->batch, leaving->spec.id);
    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (!stays_in_use(catalog, table, leaving, arriving)) {
            entries_delete(catalog->batch, table->id);
        }
    }
}

/* After the engine has dropped it. */
static void forget(struct catalog *catalog, struct view_entry *view)
{
    struct view_entry **link = &catalog->views;
    struct table_entry *next;

    while (*link != view) {
        link = &(*link)->next;
    }
    pthread_mutex_lock(&catalog->list_lock);
    *link = view->next;
    pthread_mutex_unlock(&catalog->list_lock);
    view_entry_destroy(view);
    for (struct table_entry *table = catalog->tables; table; table = next) {
        next = table->next;
        if (!stays_in_use(catalog, table, NULL, NULL)) {
            tables_release(catalog, table);
        }
    }
}

/* Makes entries for the tables that it is the first to read, unless their connector is going. */
static bool claim_tables(struct draft *draft, struct error *err)
{
    for (struct needed_table *table = draft->tables; table < draft->tables + draft->table_count;
         table++) {
        const struct known_table *known = table->known;

        if (!known && !tables_with_id(draft->catalog, table->planned.id)) {
            table->fresh = table_entry_for_clock(draft->catalog, table->planned.id, err);
            if (!table->fresh) {
                return false;
            }
        } else if (known && !known->captured) {
            table->fresh = table_entry_create(table->planned.id, known->source, &known->name);
            if (!tables_check_source(known->source, err)) {
                return false;
            }
        }
    }
    return true;
}

static bool commit_draft(struct draft *draft, const struct view_entry *view,
                         const struct view_entry *replaced, struct error *err)
{
    struct catalog *catalog = draft->catalog;

    for (size_t i = 0; i < draft->table_count; i++) {
        if (draft->tables[i].fresh) {
            entries_put_table(catalog->batch, draft->tables[i].fresh);
        }
    }
    entries_put_view(catalog->batch, view);
    if (replaced) {
        delete_records(catalog, replaced, view);
    }
    return entries_commit(catalog, catalog->batch, err);
}

/* Stores the view with its new tables, and starts capturing those. */
static bool store_draft(struct draft *draft, const struct view_entry *view,
                        const struct view_entry *replaced, struct error *err)
{
    bool stored = claim_tables(draft, err) && commit_draft(draft, view, replaced, err);

    for (size_t i = 0; i < draft->table_count; i++) {
        if (draft->tables[i].fresh && stored) {
            tables_capture(draft->catalog, draft->tables[i].fresh);
        } else if (draft->tables[i].fresh) {
            table_entry_destroy(draft->tables[i].fresh);
        }
    }
    return stored;
}

static bool create(struct draft *draft, const struct sql_statement *statement, struct error *err)
{
    struct catalog *catalog = draft->catalog;
    struct arena *arena = draft->arena;
    const char *name = sql_name_lower(&statement->name.parts[0], arena);
    struct view_entry *replaced = views_named(catalog, name);

    statement = functions_offer(catalog, statement, arena);
    if (!engine_is_healthy(catalog->engine, err) ||
        !plan_view(statement, &(struct plan_resolver){resolve_table, draft}, arena, err)) {
        return false;
    }
    struct view_spec spec = {entries_new_id(catalog), name, functions_script(statement, arena),
                             draft->bindings, draft->binding_count};
    struct view_entry *view = view_entry_create(&spec, statement->definition);

    if (!store_draft(draft, view, replaced, err)) {
        view_entry_destroy(view);
        return false;
    }
    views_install(catalog, view);
    if (replaced) {
        forget(catalog, replaced);
    }
    logger_write(LOGGER_INFO, "%s view \"%s\"", replaced ? "replaced" : "created", name);
    return true;
}

bool views_create(struct catalog *catalog, const struct sql_statement *statement,
                  struct arena *arena, struct error *err)
{
    struct draft draft = {.catalog = catalog, .arena = arena};

    tables_list(catalog, arena, &draft.directory);

    bool created = create(&draft, statement, err);

    tables_unlist(&draft.directory);
    return created;
}

const struct plan *views_plan(struct catalog *catalog, const struct sql_statement *statement,
                              struct arena *arena, struct error *err)
{
    struct draft draft = {.catalog = catalog, .arena = arena};

    tables_list(catalog, arena, &draft.directory);

    const struct plan *plan = plan_view(functions_offer(catalog, statement, arena),
                                        &(struct plan_resolver){resolve_table, &draft}, arena, err);

    tables_unlist(&draft.directory);
    return plan;
}

bool views_drop(struct catalog *catalog, struct view_entry *view, struct error *err)
{
    delete_records(catalog, view, NULL);
    if (!entries_commit(catalog, catalog->batch, err)) {
        return false;
    }
    engine_drop_view(catalog->engine, view->spec.id);
    logger_write(LOGGER_INFO, "dropped view \"%s\"", view->spec.name);
    forget(catalog, view);
    return true;
}
