#include "catalog/functions.h"

#include "base/logger.h"
#include "catalog/ksql/runners.h"
#include "catalog/views.h"
#include "expr/extensions.h"
#include "plan/routines.h"

struct function_entry {
    struct function_entry *next;
    struct arena arena;
    uint32_t id;
    const struct sql_statement *statement;
    const char *name;
    const char *signature; /* Such as "kind(integer, text)". */
};

static void destroy_entry(struct function_entry *entry)
{
    arena_free(&entry->arena);
    free(entry);
}

static struct function_entry *create_entry(uint32_t id, const char *text, struct error *err)
{
    struct function_entry *entry = memory_alloc(1, sizeof *entry);
    struct sql_script script;

    entry->id = id;
    if (sql_parse(slice_of(arena_string(&entry->arena, text)), &entry->arena, &script, err)) {
        entry->statement = script.statements;
        entry->name = routine_name(entry->statement, &entry->arena);
        entry->signature = routine_signature(entry->statement, &entry->arena, err);
    }
    if (!entry->signature) {
        destroy_entry(entry);
        return NULL;
    }
    return entry;
}

static void unlink_entry(struct catalog *catalog, const struct function_entry *entry)
{
    struct function_entry **link = &catalog->functions;

    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
}

static void link_entry(struct catalog *catalog, struct function_entry *entry)
{
    entry->next = catalog->functions;
    catalog->functions = entry;
}

bool functions_load(struct catalog *catalog, uint32_t id, json_t *record, struct error *err)
{
    const char *text = json_string_value(json_object_get(record, "statement"));
    struct function_entry *entry = text && text[0] ? create_entry(id, text, err) : NULL;

    if (!entry) {
        error_set(err, ERROR_STORAGE, "record %u of the catalog is damaged", id);
        return false;
    }
    link_entry(catalog, entry);
    return true;
}

void functions_close(struct catalog *catalog)
{
    while (catalog->functions) {
        struct function_entry *entry = catalog->functions;

        catalog->functions = entry->next;
        destroy_entry(entry);
    }
}

const struct sql_statement *functions_offer(const struct catalog *catalog,
                                            const struct sql_statement *view, struct arena *arena)
{
    struct sql_statement *functions = NULL;
    size_t count = 0;

    for (const struct function_entry *entry = catalog->functions; entry; entry = entry->next) {
        functions = arena_extend(arena, functions, count, sizeof *functions);
        functions[count++] = *entry->statement;
    }
    return routines_offer(view, functions, count, arena);
}

const char *functions_script(const struct sql_statement *view, struct arena *arena)
{
    const char *script = view->text;

    for (size_t i = 0; i < view->library->count; i++) {
        if (view->library->is_called[i]) {
            script = arena_printf(arena, "%s;\n%s", script, view->library->functions[i].text);
        }
    }
    return script;
}

static bool calls(const struct view_entry *view, const struct function_entry *function)
{
    struct arena arena = {0};
    struct sql_script script = {0};
    struct error unused;
    bool is_called = false;

    if (strstr(view->spec.statement, function->statement->text) &&
        sql_parse(slice_of(view->spec.statement), &arena, &script, &unused)) {
        for (size_t i = 1; i < script.count; i++) {
            is_called =
                is_called || strcmp(script.statements[i].text, function->statement->text) == 0;
        }
    }
    arena_free(&arena);
    return is_called;
}

static struct view_entry *find_caller(const struct catalog *catalog,
                                      const struct function_entry *function)
{
    struct view_entry *view = catalog->views;

    while (view && !calls(view, function)) {
        view = view->next;
    }
    return view;
}

static bool check_uncalled(struct execution *execution, const struct function_entry *function,
                           const char *verb, const char *hint)
{
    const struct view_entry *view = find_caller(execution->catalog, function);

    if (view) {
        execution_refuse(execution, ERROR_CONFLICT, "cannot %s function %s", verb,
                         function->signature);
        error_cause(execution->err, "View \"%s\" calls it.", view->spec.name);
        error_hint(execution->err, "%s", hint);
    }
    return !view;
}

/* Plans a query that calls it with NULLs, so that its body is checked as a view would check it. */
static bool can_call(struct execution *execution, const struct function_entry *function)
{
    const struct sql_statement *probe =
        routine_probe(function->statement, &execution->arena, execution->err);

    return probe && views_plan(execution->catalog, probe, &execution->arena, execution->err);
}

/* It takes the entry, and puts it in the place of `replaced` if there is one. */
static bool install(struct execution *execution, struct function_entry *entry,
                    struct function_entry *replaced)
{
    struct catalog *catalog = execution->catalog;

    if (replaced) {
        unlink_entry(catalog, replaced);
    }
    link_entry(catalog, entry);
    bool is_stored = can_call(execution, entry);

    if (is_stored) {
        entries_put(catalog->batch, entry->id,
                    json_pack("{ss ss}", "kind", "function", "statement", entry->statement->text));
        is_stored = entries_commit(catalog, catalog->batch, execution->err);
    }
    if (!is_stored) {
        unlink_entry(catalog, entry);
        destroy_entry(entry);
    }
    if (replaced && is_stored) {
        destroy_entry(replaced);
    } else if (replaced) {
        link_entry(catalog, replaced);
    }
    return is_stored;
}

static struct function_entry *find_signature(const struct catalog *catalog, const char *signature)
{
    struct function_entry *entry = catalog->functions;

    while (entry && strcmp(entry->signature, signature) != 0) {
        entry = entry->next;
    }
    return entry;
}

static json_t *report(struct execution *execution, const char *action, const char *message)
{
    return execution_status(execution, "function",
                            routine_name(execution->statement, &execution->arena), action, message);
}

json_t *run_create_function(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const char *signature = routine_signature(statement, &execution->arena, execution->err);
    struct function_entry *replaced =
        signature ? find_signature(execution->catalog, signature) : NULL;
    bool may_replace = statement->or_replace || execution->session->is_start_up;

    if (!signature || !routine_check_name(statement, &execution->arena, execution->err)) {
        return NULL;
    }
    if (replaced && !may_replace) {
        execution_refuse(execution, ERROR_CONFLICT, "function %s already exists", signature);
        error_hint(execution->err, "Write CREATE OR REPLACE FUNCTION.");
        return NULL;
    }
    if (replaced && strcmp(replaced->statement->definition, statement->definition) == 0) {
        return report(execution, "create", "Function is unchanged");
    }
    if (replaced &&
        !check_uncalled(
            execution, replaced, "replace",
            "Give the new one another name, and replace the view with one that calls it.")) {
        return NULL;
    }
    struct function_entry *entry =
        create_entry(replaced ? replaced->id : entries_new_id(execution->catalog), statement->text,
                     execution->err);

    if (!entry || !install(execution, entry, replaced)) {
        return execution_locate_failure(execution);
    }
    logger_write(LOGGER_INFO, "created function %s", signature);
    return report(execution, "create", "Function created");
}

/* With no list of parameters, the name must be one function's. */
static bool find_dropped(struct execution *execution, struct function_entry **out)
{
    const struct sql_statement *statement = execution->statement;
    const char *name = routine_name(statement, &execution->arena);
    const char *signature = routine_signature(statement, &execution->arena, execution->err);
    bool is_exact = statement->routine->lists_parameters;

    *out = NULL;
    for (struct function_entry *entry = execution->catalog->functions; signature && entry;
         entry = entry->next) {
        if (strcmp(is_exact ? entry->signature : entry->name, is_exact ? signature : name) != 0) {
            continue;
        }
        if (*out) {
            execution_refuse(execution, ERROR_INVALID, "function name \"%s\" is not unique", name);
            error_hint(execution->err, "Give its parameters too, as in %s.", entry->signature);
            return false;
        }
        *out = entry;
    }
    if (signature && !*out && !statement->if_exists) {
        execution_refuse(execution, ERROR_NOT_FOUND, "function %s does not exist",
                         is_exact ? signature : name);
        error_hint(execution->err, "SHOW FUNCTIONS lists them.");
        return false;
    }
    return signature != NULL;
}

json_t *run_drop_function(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    struct function_entry *entry;

    if (!find_dropped(execution, &entry)) {
        return NULL;
    }
    if (!entry) {
        return report(execution, "drop", "Function does not exist");
    }
    for (struct view_entry *view;
         execution->statement->routine->cascades && (view = find_caller(catalog, entry));) {
        if (!views_drop(catalog, view, execution->err)) {
            return NULL;
        }
    }
    if (!check_uncalled(execution, entry, "drop", "Drop the view first, or add CASCADE.")) {
        return NULL;
    }
    entries_delete(catalog->batch, entry->id);
    if (!entries_commit(catalog, catalog->batch, execution->err)) {
        return NULL;
    }
    logger_write(LOGGER_INFO, "dropped function %s", entry->signature);
    unlink_entry(catalog, entry);
    destroy_entry(entry);
    return report(execution, "drop", "Function dropped");
}

void functions_list(const struct catalog *catalog, json_t *list)
{
    for (const struct function_entry *entry = catalog->functions; entry; entry = entry->next) {
        json_array_append_new(list, json_pack("{ss ss ss}", "name", entry->signature, "type",
                                              "SCALAR", "category", "SQL"));
    }
    for (const struct extension *own = extensions_first(); own; own = own->next) {
        json_array_append_new(list, json_pack("{ss ss ss ss}", "name", own->function.name, "type",
                                              own->aggregate.name ? "AGGREGATE" : "SCALAR",
                                              "category", "PLUGIN", "description", own->doc));
    }
}
