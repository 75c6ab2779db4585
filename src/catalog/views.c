#include "catalog/views.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/logger.h"
#include "base/memory.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/drafts.h"
#include "catalog/ksql/state.h"
#include "catalog/own/tables.h"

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

void views_install(struct catalog *catalog, struct view_entry *const *entries, size_t count)
{
    struct view_spec *specs = memory_alloc(count, sizeof *specs);

    for (size_t i = 0; i < count; i++) {
        struct view_entry **link = &catalog->views;

        while (*link && strcmp((*link)->spec.name, entries[i]->spec.name) < 0) {
            link = &(*link)->next;
        }
        pthread_mutex_lock(&catalog->list_lock);
        entries[i]->next = *link;
        *link = entries[i];
        pthread_mutex_unlock(&catalog->list_lock);
        specs[i] = entries[i]->spec;
    }
    engine_add_views(catalog->engine, specs, count);
    free(specs);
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

struct view_entry *views_with_id(const struct catalog *catalog, uint32_t id)
{
    struct view_entry *view = catalog->views;

    while (view && view->spec.id != id) {
        view = view->next;
    }
    return view;
}

struct table_entry *views_own_table(const struct catalog *catalog, const struct view_entry *view)
{
    struct table_entry *table =
        view->spec.binding_count ? tables_with_id(catalog, view->spec.bindings[0].table) : NULL;

    return table && table->kind == TABLE_OF_WEIR && strcmp(table->name.name, view->spec.name) == 0
               ? table
               : NULL;
}

bool views_is_listed(const struct catalog *catalog, const struct view_entry *view)
{
    return !catalog_hides_view(view->spec.name) && views_named(catalog, view->spec.name) == view &&
           !views_own_table(catalog, view);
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
        if (!name->quoted && strcasecmp(view->spec.name, name->text) == 0 &&
            views_named(catalog, view->spec.name) == view) {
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

/* Marks */

void views_mark_readers(struct catalog *catalog, uint32_t id)
{
    for (struct view_entry *view = catalog->views; view; view = view->next) {
        view->is_marked |= views_reads_table(view, id);
    }
}

static bool depends_on_marked(const struct catalog *catalog, const struct view_entry *view)
{
    for (const struct view_entry *other = catalog->views; other; other = other->next) {
        if (other->is_marked && (views_reads_table(view, other->spec.id) ||
                                 strcmp(other->spec.name, view->spec.name) == 0)) {
            return true;
        }
    }
    return false;
}

void views_mark_dependents(struct catalog *catalog)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (struct view_entry *view = catalog->views; view; view = view->next) {
            if (!view->is_marked && depends_on_marked(catalog, view)) {
                view->is_marked = true;
                has_grown = true;
            }
        }
    }
}

void views_unmark(struct catalog *catalog)
{
    for (struct view_entry *view = catalog->views; view; view = view->next) {
        view->is_marked = false;
    }
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t first = (*(const struct view_entry *const *)left)->spec.id;
    uint32_t second = (*(const struct view_entry *const *)right)->spec.id;

    return (first > second) - (first < second);
}

struct view_entry **views_marked(const struct catalog *catalog, struct arena *arena, size_t *count)
{
    struct view_entry **marked = NULL;

    *count = 0;
    for (struct view_entry *view = catalog->views; view; view = view->next) {
        if (view->is_marked) {
            marked = arena_extend(arena, marked, *count, sizeof *marked);
            marked[(*count)++] = view;
        }
    }
    if (marked) {
        qsort(marked, *count, sizeof *marked, compare_ids);
    }
    return marked;
}

void views_name_marked(const struct catalog *catalog, const char *except, struct buffer *out)
{
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (view->is_marked && views_is_listed(catalog, view) &&
            !(except && strcmp(view->spec.name, except) == 0)) {
            buffer_printf(out, "%s\"%s\"", out->length ? ", " : "", view->spec.name);
        }
    }
}

static bool check_unread(struct catalog *catalog,
                         const char *(*find_reader)(struct ksql_state *, const char *,
                                                    struct arena *),
                         struct error *err)
{
    struct arena arena = {0};
    const char *query = NULL;

    for (const struct view_entry *view = catalog->views; view && !query; view = view->next) {
        query = view->is_marked ? find_reader(catalog->ksql, view->spec.name, &arena) : NULL;
    }
    if (query) {
        error_cause(err, "Query %s reads it.", query);
        error_hint(err, "Terminate that first.");
    }
    arena_free(&arena);
    return !query;
}

bool views_check_marked(struct catalog *catalog, struct error *err)
{
    return check_unread(catalog, ksql_state_view_reader, err);
}

/* Dropping */

static bool stays_in_use(const struct catalog *catalog, const struct table_entry *table)
{
    for (const struct view_entry *view = catalog->views; view; view = view->next) {
        if (!view->is_marked && views_reads_table(view, table->id)) {
            return true;
        }
    }
    return false;
}

static void remove_view(struct catalog *catalog, struct view_entry *view)
{
    struct view_entry **link = &catalog->views;
    bool is_newest = views_named(catalog, view->spec.name) == view;

    engine_drop_view(catalog->engine, view->spec.id);
    logger_write(LOGGER_INFO, "dropped %sview \"%s\"", is_newest ? "" : "what was replaced of ",
                 view->spec.name);
    while (*link != view) {
        link = &(*link)->next;
    }
    pthread_mutex_lock(&catalog->list_lock);
    *link = view->next;
    pthread_mutex_unlock(&catalog->list_lock);
    view_entry_destroy(view);
}

bool views_drop_marked(struct catalog *catalog, struct error *err)
{
    struct arena arena = {0};
    size_t count;
    struct view_entry **marked = views_marked(catalog, &arena, &count);
    struct table_entry *next;

    for (size_t i = 0; i < count; i++) {
        entries_delete(catalog->batch, marked[i]->spec.id);
    }
    for (const struct table_entry *table = catalog->tables; table; table = table->next) {
        if (!stays_in_use(catalog, table)) {
            entries_delete(catalog->batch, table->id);
            own_tables_erase(table, catalog->batch);
        }
    }
    bool is_stored = entries_commit(catalog, catalog->batch, err);

    while (is_stored && count > 0) {
        remove_view(catalog, marked[--count]);
    }
    views_unmark(catalog);
    for (struct table_entry *table = catalog->tables; table; table = next) {
        next = table->next;
        if (!stays_in_use(catalog, table)) {
            tables_release(catalog, table);
        }
    }
    arena_free(&arena);
    return is_stored;
}

bool views_drop(struct catalog *catalog, struct view_entry *view, struct error *err)
{
    view->is_marked = true;
    views_mark_dependents(catalog);
    return views_drop_marked(catalog, err);
}

/* Creating */

/* The entries that a statement makes: its own view's, and then those of its dependents. */
struct creation {
    struct draft draft;
    struct view_entry **entries;
    size_t count;
};

static void add_entry(struct creation *creation, const struct view_spec *spec,
                      const char *definition, const struct plan *plan)
{
    struct draft *draft = &creation->draft;

    creation->entries =
        arena_extend(draft->arena, creation->entries, creation->count, sizeof *creation->entries);
    creation->entries[creation->count++] = view_entry_create(spec, definition);
    draft_suppose(draft, spec->id, draft_view_schema(draft, spec->name, plan));
}

/* Binds it to the new views in place of those that they replace. False if it reads none. */
static bool rebind(const struct creation *creation, struct view_spec *spec)
{
    bool is_changed = false;

    for (size_t i = 0; i < spec->binding_count; i++) {
        const struct view_entry *input =
            views_with_id(creation->draft.catalog, spec->bindings[i].table);

        for (size_t j = 0; input && j < creation->count; j++) {
            if (strcmp(creation->entries[j]->spec.name, input->spec.name) == 0) {
                ((struct view_binding *)spec->bindings)[i].table = creation->entries[j]->spec.id;
                is_changed = true;
            }
        }
    }
    return is_changed;
}

static bool add_dependent(struct creation *creation, const struct view_entry *view,
                          struct error *err)
{
    struct draft *draft = &creation->draft;
    const struct view_spec *first = &creation->entries[0]->spec;
    struct view_spec spec = view_spec_copy(&view->spec, draft->arena);

    if (!rebind(creation, &spec)) {
        return true;
    }
    if (views_reads_table(creation->entries[0], view->spec.id)) {
        error_set(err, ERROR_INVALID, "view \"%s\" would read itself, through view \"%s\"",
                  first->name, spec.name);
        return false;
    }
    const struct plan *plan = draft_replan(draft, &spec, err);

    if (!plan) {
        error_context(err, "cannot replace view \"%s\", which view \"%s\" reads", first->name,
                      spec.name);
        error_hint(err, "Replace or drop \"%s\" first.", spec.name);
        return false;
    }
    spec.id = entries_new_id(draft->catalog);
    spec.group = first->group;
    add_entry(creation, &spec, view->definition, plan);
    return true;
}

static bool add_dependents(struct creation *creation, struct view_entry *replaced,
                           struct error *err)
{
    struct catalog *catalog = creation->draft.catalog;
    size_t count;

    if (views_reads_table(creation->entries[0], replaced->spec.id)) {
        error_set(err, ERROR_INVALID, "view \"%s\" would read itself", replaced->spec.name);
        return false;
    }
    replaced->is_marked = true;
    views_mark_dependents(catalog);
    error_set(err, ERROR_CONFLICT, "cannot replace view \"%s\"", replaced->spec.name);
    struct view_entry **marked = views_marked(catalog, creation->draft.arena, &count);
    /* A push query follows the name, and any client may have one open. */
    bool is_well = check_unread(catalog, ksql_state_persistent_reader, err);

    views_unmark(catalog);
    for (size_t i = 0; is_well && i < count; i++) {
        if (marked[i] != replaced && views_is_listed(catalog, marked[i])) {
            is_well = add_dependent(creation, marked[i], err);
        }
    }
    return is_well;
}

static bool store(struct creation *creation, struct error *err)
{
    struct catalog *catalog = creation->draft.catalog;
    bool is_stored = draft_claim_tables(&creation->draft, err);

    for (size_t i = 0; is_stored && i < creation->count; i++) {
        entries_put_view(catalog->batch, creation->entries[i]);
    }
    is_stored = is_stored && entries_commit(catalog, catalog->batch, err);
    draft_settle_tables(&creation->draft, is_stored);
    return is_stored;
}

static bool create(struct creation *creation, const struct sql_statement *statement,
                   struct error *err)
{
    struct draft *draft = &creation->draft;
    struct catalog *catalog = draft->catalog;
    const char *name = sql_name_lower(&statement->name.parts[0], draft->arena);
    struct view_entry *replaced = views_named(catalog, name);
    const struct plan *plan =
        engine_is_healthy(catalog->engine, err) ? draft_plan_view(draft, statement, err) : NULL;

    if (!plan) {
        return false;
    }
    struct view_spec spec = {.id = entries_new_id(catalog),
                             .name = name,
                             .statement = draft->script,
                             .bindings = draft->bindings,
                             .binding_count = draft->binding_count};

    if (replaced) {
        spec.indexes = replaced->spec.indexes;
        spec.index_count = replaced->spec.index_count;
        spec.group = spec.id;
    }
    add_entry(creation, &spec, statement->definition, plan);
    if ((replaced && !add_dependents(creation, replaced, err)) || !store(creation, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "%s view \"%s\"", replaced ? "replacing" : "created", name);
    views_install(catalog, creation->entries, creation->count);
    return true;
}

bool views_create(struct catalog *catalog, const struct sql_statement *statement,
                  struct arena *arena, struct error *err)
{
    struct creation creation = {.draft = {.catalog = catalog, .arena = arena}};
    bool is_created = create(&creation, statement, err);

    for (size_t i = 0; !is_created && i < creation.count; i++) {
        view_entry_destroy(creation.entries[i]);
    }
    draft_close(&creation.draft);
    return is_created;
}

const struct plan *views_plan(struct catalog *catalog, const struct sql_statement *statement,
                              struct arena *arena, struct error *err)
{
    struct draft draft = {.catalog = catalog, .arena = arena};
    const struct plan *plan = draft_plan_view(&draft, statement, err);

    draft_close(&draft);
    return plan;
}
