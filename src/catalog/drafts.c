#include "catalog/drafts.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "catalog/clock_table.h"
#include "catalog/functions.h"
#include "catalog/ksql/state.h"
#include "catalog/semantic/semantics.h"
#include "catalog/topic_table.h"
#include "catalog/views.h"
#include "plan/routines.h"

void draft_close(struct draft *draft)
{
    for (struct draft_input *input = draft->inputs; input; input = input->next) {
        json_decref(input->record);
    }
    tables_unlist(&draft->directory);
}

static struct draft_input *add_input(struct draft *draft, uint32_t id,
                                     const struct table_schema *schema)
{
    struct draft_input *input = schema ? arena_alloc(draft->arena, 1, sizeof *input) : NULL;

    if (input) {
        *input =
            (struct draft_input){.next = draft->inputs, .planned = {.id = id, .schema = schema}};
        draft->inputs = input;
    }
    return input;
}

void draft_suppose(struct draft *draft, uint32_t id, const struct table_schema *schema)
{
    add_input(draft, id, schema);
}

const struct table_schema *draft_view_schema(struct draft *draft, const char *name,
                                             const struct plan *plan)
{
    struct table_schema *schema = plan ? arena_alloc(draft->arena, 1, sizeof *schema) : NULL;

    if (schema) {
        *schema = relay_schema(name, plan);
    }
    return schema;
}

/* A copy, because ALTER TABLE or a drop may free the table's own. */
static const struct table_schema *schema_of_table(struct draft *draft, struct table_entry *table,
                                                  struct error *err)
{
    struct buffer encoded = {0};

    if (table->source) {
        return tables_schema(draft->catalog,
                             &(struct known_table){table->source, table->name, table}, draft->arena,
                             err);
    }
    schema_encode(table->schema, &encoded);
    const struct table_schema *copy = schema_decode(buffer_slice(&encoded), draft->arena, err);

    buffer_free(&encoded);
    return copy;
}

static uint64_t count_rows(struct draft *draft, uint32_t id, const struct view_entry *view)
{
    struct table_status status;
    struct reading reading;
    struct error unused;

    if (view &&
        board_read(engine_board(draft->catalog->engine), view->spec.name, &reading, &unused)) {
        reading_release(&reading);
        return (uint64_t)reading.row_count;
    }
    engine_table_status(draft->catalog->engine, id, draft->arena, &status);
    return status.rows_to_load > status.row_count ? status.rows_to_load : status.row_count;
}

static const struct draft_input *input_with_id(struct draft *draft, uint32_t id, struct error *err)
{
    struct table_entry *table = tables_with_id(draft->catalog, id);
    const struct view_entry *view = table ? NULL : views_with_id(draft->catalog, id);
    struct draft_input *input = draft->inputs;

    while (input && input->planned.id != id) {
        input = input->next;
    }
    if (input) {
        return input;
    }
    assert(table || view); /* Nothing is dropped while a view is bound to it. */
    input = add_input(
        draft, id,
        view ? draft_view_schema(draft, view->spec.name, draft_replan(draft, &view->spec, err))
             : schema_of_table(draft, table, err));
    if (input && draft->estimates) {
        input->planned.estimated_rows = count_rows(draft, id, view);
    } else if (!input && view && !strstr(err->message, "reading view")) {
        error_context(err, "reading view \"%s\"", view->spec.name);
    }
    return input;
}

static const struct draft_input *
input_of_connector(struct draft *draft, const struct known_table *known, struct error *err)
{
    struct draft_input *input = draft->inputs;

    while (input && input->known != known) {
        input = input->next;
    }
    if (input) {
        return input;
    }
    /* A mirror can serve a new view while its database is out of reach. */
    if (!tables_check(known, err) && !(known->captured && err->code == ERROR_UNAVAILABLE)) {
        return NULL;
    }
    if (known->captured) {
        return input_with_id(draft, known->captured->id, err);
    }
    input = add_input(draft, entries_new_id(draft->catalog),
                      tables_schema(draft->catalog, known, draft->arena, err));
    if (input) {
        input->known = known;
        input->planned.estimated_rows =
            draft->estimates ? capture_estimate_rows(known->source->capture, &known->name) : 0;
    }
    return input;
}

/* Tables that Weir feeds are the same if their records are. It takes the reference. */
static const struct draft_input *input_of_record(struct draft *draft, json_t *record,
                                                 const struct table_schema *schema,
                                                 uint64_t estimated_rows, struct error *err)
{
    const struct table_entry *table = draft->catalog->tables;
    struct draft_input *input = draft->inputs;

    while (table && !json_equal(table->record, record)) {
        table = table->next;
    }
    while (input && !json_equal(input->record, record)) {
        input = input->next;
    }
    if (table || input) {
        json_decref(record);
        return table ? input_with_id(draft, table->id, err) : input;
    }
    input = add_input(draft, entries_new_id(draft->catalog), schema);
    input->record = record;
    input->planned.estimated_rows = estimated_rows;
    return input;
}

static const struct draft_input *input_of_topic(struct draft *draft, const struct sql_name *name,
                                                struct error *err)
{
    struct metastore *metastore = ksql_state_read(draft->catalog->ksql);
    const struct object *object =
        metastore_find(metastore, OBJECT_SOURCE, sql_name_lower(name, draft->arena));
    const struct draft_input *input = NULL;

    object = object ? object
                    : metastore_find(metastore, OBJECT_SOURCE, sql_name_upper(name, draft->arena));
    if (object) {
        uint64_t rows = draft->estimates ? topic_table_count(draft->catalog, object->source) : 0;

        input = input_of_record(draft, topic_table_record(object),
                                topic_table_schema(object->source, draft->arena), rows, err);
    }
    metastore_release(metastore);
    return input;
}

static bool is_clock(const struct sql_path *path)
{
    return path->count == 2 && strcmp(path->parts[0].text, PLAN_CLOCK_SCHEMA) == 0 &&
           strcmp(path->parts[1].text, PLAN_CLOCK_TABLE) == 0;
}

/* Improves the hint for a name that is no connector's table. */
static void suggest_view(struct draft *draft, const struct sql_name *name, struct error *err)
{
    struct suggestion suggestion = {.wanted = sql_name_lower(name, draft->arena)};

    for (size_t i = 0; i < draft->directory.count; i++) {
        suggestion_offer(&suggestion, draft->directory.tables[i].name.name);
    }
    const char *nearest_table = suggestion.best;

    for (const struct view_entry *view = draft->catalog->views; view; view = view->next) {
        if (!catalog_hides_view(view->spec.name)) {
            suggestion_offer(&suggestion, view->spec.name);
        }
    }
    if (err->code == ERROR_NOT_FOUND && suggestion.best != nearest_table) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
    if (err->code == ERROR_NOT_FOUND && semantics_claim_name(draft->catalog, name, draft->arena)) {
        error_hint(err, "That is a semantic view, which only requests can read. Name its tables.");
    }
}

static const struct draft_input *find_input(struct draft *draft, const struct sql_path *path,
                                            struct error *err)
{
    const struct sql_name *name = &path->parts[0];
    const struct table_entry *own =
        path->count == 1 ? tables_find_own(draft->catalog, name, draft->arena) : NULL;
    struct error unused;

    if (path->count == 2 && strcmp(name->text, ALIAS_SCHEMA) == 0) {
        own = tables_with_alias(draft->catalog, path->parts[1].text);
    }
    if (own) {
        return input_with_id(draft, own->id, err);
    }
    if (is_clock(path)) {
        return input_of_record(draft, json_pack("{ss}", "kind", CLOCK_TABLE_KIND),
                               clock_table_schema(draft->arena), 1, err);
    }
    if (!draft->has_directory) {
        tables_list(draft->catalog, draft->arena, &draft->directory);
        draft->has_directory = true;
    }
    const struct known_table *known = tables_find(&draft->directory, path, draft->arena, err);
    const struct view_entry *view =
        path->count == 1 ? views_find(draft->catalog, name, draft->arena, &unused) : NULL;

    /* A view often has the name of the database's view that it stands in for. */
    if (known &&
        (!view || known->captured || tables_check(known, err) || err->code == ERROR_UNAVAILABLE)) {
        return input_of_connector(draft, known, err);
    }
    if (!known && (path->count > 1 || err->code == ERROR_INVALID)) {
        return NULL;
    }
    if (view && slice_starts_with(slice_of(view->spec.name), slice_of(SEMANTIC_QUERY_PREFIX))) {
        error_set(err, ERROR_UNSUPPORTED, "a view cannot read the query of a semantic view");
        error_cause(err, "Weir starts, suspends and drops those by itself.");
        return NULL;
    }
    if (view) {
        return input_with_id(draft, view->spec.id, err);
    }
    suggest_view(draft, name, err);
    return input_of_topic(draft, name, err);
}

static bool resolve_name(void *context, const struct sql_path *path, struct plan_table *out,
                         struct error *err)
{
    struct draft *draft = context;
    const struct draft_input *input = find_input(draft, path, err);

    if (input) {
        *out = input->planned;
        draft->bindings = arena_extend(draft->arena, draft->bindings, draft->binding_count,
                                       sizeof *draft->bindings);
        draft->bindings[draft->binding_count++] =
            (struct view_binding){view_path_text(path, draft->arena), out->id};
    }
    return input != NULL;
}

const struct plan *draft_plan_view(struct draft *draft, const struct sql_statement *statement,
                                   struct error *err)
{
    const struct sql_statement *offered = functions_offer(draft->catalog, statement, draft->arena);
    struct plan_resolver resolver = {.resolve = resolve_name, .context = draft};

    draft->bindings = NULL;
    draft->binding_count = 0;
    draft->depth++;
    const struct plan *plan = plan_view(offered, &resolver, draft->arena, err);

    draft->depth--;
    draft->script = plan ? functions_script(offered, draft->arena) : NULL;
    return plan;
}

struct replanning {
    struct draft *draft;
    const struct view_spec *spec;
};

static bool resolve_binding(void *context, const struct sql_path *path, struct plan_table *out,
                            struct error *err)
{
    const struct replanning *replanning = context;
    uint32_t id = view_spec_input(replanning->spec, path, replanning->draft->arena, err);
    const struct draft_input *input = id ? input_with_id(replanning->draft, id, err) : NULL;

    if (input) {
        *out = input->planned;
    }
    return input != NULL;
}

/* Planning each from inside its reader's planner would pile their recursions on one stack. */
static bool resolve_inputs(struct draft *draft, const struct view_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->binding_count; i++) {
        if (!input_with_id(draft, spec->bindings[i].table, err)) {
            return false;
        }
    }
    return true;
}

const struct plan *draft_replan(struct draft *draft, const struct view_spec *spec,
                                struct error *err)
{
    struct replanning replanning = {draft, spec};
    const struct plan *plan = NULL;
    const struct sql_statement *statement = routines_read_view(spec->statement, draft->arena, err);

    if (++draft->depth > DRAFT_MOST_LEVELS) {
        error_set(err, ERROR_UNSUPPORTED, "views may read one another to at most %d levels",
                  DRAFT_MOST_LEVELS);
    } else if (statement && resolve_inputs(draft, spec, err)) {
        plan = plan_view(
            statement, &(struct plan_resolver){.resolve = resolve_binding, .context = &replanning},
            draft->arena, err);
    }
    draft->depth--;
    if (!plan) {
        err->line = 0; /* It is a place in another text. */
    }
    return plan;
}

bool draft_claim_tables(struct draft *draft, struct error *err)
{
    for (struct draft_input *input = draft->inputs; input; input = input->next) {
        if (input->known) {
            input->fresh =
                table_entry_create(input->planned.id, input->known->source, &input->known->name);
        } else if (input->record) {
            input->fresh = table_entry_open(draft->catalog, input->planned.id,
                                            json_incref(input->record), err);
        }
        if (input->known ? !tables_check_source(input->known->source, err)
                         : input->record && !input->fresh) {
            store_batch_clear(draft->catalog->batch);
            return false;
        }
        if (input->fresh) {
            entries_put_table(draft->catalog->batch, input->fresh);
        }
    }
    return true;
}

void draft_settle_tables(struct draft *draft, bool is_stored)
{
    for (struct draft_input *input = draft->inputs; input; input = input->next) {
        if (input->fresh && is_stored) {
            tables_capture(draft->catalog, input->fresh);
        } else if (input->fresh) {
            table_entry_destroy(input->fresh);
        }
    }
}
