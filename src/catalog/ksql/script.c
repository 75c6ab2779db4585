/* Runs the statements of a request, or of a start-up script, in one session. */
#include "catalog/ksql/script.h"

#include "base/clock.h"
#include "base/logger.h"
#include "catalog/execution.h"
#include "catalog/ksql/properties.h"
#include "catalog/ksql/state.h"

enum {
    SETTLING_MS = 1000,
    MOST_STATUSES = 10000,
};

bool script_parse(const struct ksql_request *request, struct arena *arena, struct sql_script *out,
                  struct error *err)
{
    size_t count = json_object_size(request->variables);
    struct sql_variable *variables = arena_alloc(arena, count + 1, sizeof *variables);
    const char *name;
    json_t *value;

    count = 0;
    json_object_foreach (request->variables, name, value) {
        json_t *text = properties_text(value);

        variables[count++] =
            (struct sql_variable){name, arena_string(arena, json_string_value(text))};
        json_decref(text);
    }
    return sql_parse_with(slice_of(request->text), variables, count, arena, out, err);
}

/* One pass through a script. */
struct pass {
    struct catalog *catalog;
    struct session session;
    json_t *sent_properties; /* As the request has them. */
    json_t *property_warnings;
    json_t *written_tables; /* If set, it gets the session's. */
    bool has_bad_property;
    struct error bad_property;
    struct script_outcome *outcome;
};

static void open_pass(struct pass *pass, const struct ksql_request *request)
{
    struct session *session = &pass->session;

    session->overrides = json_object();
    session->variables = request->variables ? json_copy(request->variables) : json_object();
    session->new_sources = json_object();
    session->alterations = json_object();
    session->written_tables =
        pass->written_tables ? json_incref(pass->written_tables) : json_object();
    pass->sent_properties = request->properties;
    pass->property_warnings = json_array();
    pass->has_bad_property = !properties_set_all(session->overrides, request->properties,
                                                 pass->property_warnings, &pass->bad_property);
    if (session->is_rehearsal) {
        session->metastore = ksql_state_read(pass->catalog->ksql);
        session->topics = json_object();
    }
}

static void close_pass(struct pass *pass)
{
    json_decref(pass->session.overrides);
    json_decref(pass->session.variables);
    json_decref(pass->session.new_sources);
    json_decref(pass->session.alterations);
    json_decref(pass->session.written_tables);
    json_decref(pass->session.topics);
    json_decref(pass->property_warnings);
    metastore_release(pass->session.metastore);
}

/* Clients send their query settings with every request, so other statements only warn of them. */
static bool check_properties(const struct pass *pass, struct execution *execution)
{
    enum sql_statement_kind kind = execution->statement->kind;
    bool is_ksqldbs_too = kind == SQL_SHOW_TABLES || kind == SQL_DESCRIBE || kind == SQL_DROP_TABLE;
    const char *name;
    json_t *value;

    if (kind >= SQL_CREATE_SOURCE) {
        if (pass->has_bad_property) {
            *execution->err = pass->bad_property;
        }
        json_array_extend(execution->warnings, pass->property_warnings);
        return !pass->has_bad_property;
    }
    json_object_foreach (pass->sent_properties, name, value) {
        if (!is_ksqldbs_too || !properties_is_known(name)) {
            json_array_append_new(
                execution->warnings,
                json_sprintf("Property \"%s\" has no effect on this statement.", name));
        }
    }
    return true;
}

static enum ksql_code code_of(const struct execution *execution)
{
    enum error_code code = execution->err->code;

    if (execution->code) {
        return execution->code;
    }
    if (code == ERROR_STORAGE) {
        return KSQL_SERVER_ERROR;
    }
    if (code == ERROR_UNAVAILABLE) {
        return KSQL_UNAVAILABLE;
    }
    if (code == ERROR_CONFLICT && execution->statement->kind == SQL_CREATE_CONNECTOR) {
        return KSQL_ALREADY_EXISTS;
    }
    return strstr(execution->err->hint, "ksql.schema.registry.url") &&
                   !execution->catalog->ksql->settings->registry
               ? KSQL_NO_REGISTRY
               : KSQL_BAD_STATEMENT;
}

static void note_status(struct ksql_state *state, json_t *entity)
{
    const char *command = json_string_value(json_object_get(entity, "commandId"));

    if (!command) {
        return;
    }
    pthread_mutex_lock(&state->lock);
    if (json_object_size(state->statuses) == MOST_STATUSES) {
        json_object_del(state->statuses, json_object_iter_key(json_object_iter(state->statuses)));
    }
    json_object_set(state->statuses, command, json_object_get(entity, "commandStatus"));
    pthread_mutex_unlock(&state->lock);
}

json_t *catalog_statuses(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->ksql->lock);

    json_t *copy = json_copy(catalog->ksql->statuses);

    pthread_mutex_unlock(&catalog->ksql->lock);
    return copy;
}

static bool run_one(struct pass *pass, const struct sql_statement *statement, struct error *err)
{
    struct script_outcome *outcome = pass->outcome;
    struct execution execution = {.catalog = pass->catalog,
                                  .session = &pass->session,
                                  .statement = statement,
                                  .name = &statement->name.parts[0],
                                  .warnings = json_array(),
                                  .long_message = &outcome->long_message,
                                  .err = err};
    json_t *entity = check_properties(pass, &execution) ? execution_run(&execution) : NULL;
    bool succeeded = entity != NULL;

    if (!succeeded) {
        outcome->failed = statement;
        outcome->code = code_of(&execution);
    } else if (!json_is_null(entity) && !pass->session.is_rehearsal) {
        note_status(pass->catalog->ksql, entity);
        json_array_append(outcome->entities, entity);
    }
    json_decref(entity);
    json_decref(execution.warnings);
    arena_free(&execution.arena);
    return succeeded;
}

static bool run_all(struct pass *pass, const struct ksql_request *request,
                    const struct sql_script *script, struct error *err)
{
    bool succeeded = true;

    open_pass(pass, request);
    for (size_t i = 0; succeeded && i < script->count; i++) {
        succeeded = run_one(pass, &script->statements[i], err);
    }
    close_pass(pass);
    return succeeded;
}

/* What a connector's or a view's statement would change, it cannot foresee. */
static bool rehearse(struct catalog *catalog, const struct ksql_request *request,
                     const struct sql_script *script, struct script_outcome *outcome,
                     struct error *err)
{
    struct pass pass = {.catalog = catalog, .session.is_rehearsal = true, .outcome = outcome};

    return script->count < 2 || run_all(&pass, request, script, err) ||
           (pass.session.is_unsure && outcome->code != KSQL_WRONG_ENDPOINT &&
            (err->code == ERROR_NOT_FOUND || err->code == ERROR_CONFLICT ||
             err->code == ERROR_UNAVAILABLE));
}

/* So that the client's next read sees what it wrote, unless that takes long. */
static void await_tables(struct catalog *catalog, json_t *names)
{
    int64_t deadline_ms = clock_steady_ms() + SETTLING_MS;
    const char *name;
    json_t *unused;

    json_object_foreach (names, name, unused) {
        board_pass_barrier(engine_board(catalog->engine), name, deadline_ms - clock_steady_ms());
    }
}

bool catalog_run(struct catalog *catalog, const struct ksql_request *request, struct arena *arena,
                 struct script_outcome *outcome, struct error *err)
{
    struct pass pass = {.catalog = catalog, .outcome = outcome};
    struct sql_script script;
    struct error unsettled;

    *outcome = (struct script_outcome){.entities = json_array(), .code = KSQL_BAD_STATEMENT};
    if (!script_parse(request, arena, &script, err) ||
        !rehearse(catalog, request, &script, outcome, err)) {
        return false;
    }
    pass.written_tables = json_object();
    bool succeeded = run_all(&pass, request, &script, err);

    await_tables(catalog, pass.written_tables);
    json_decref(pass.written_tables);

    /* So that a script's next pull query sees what this did, unless that takes long. */
    if (pass.session.has_made_work &&
        !streams_settle(catalog->ksql->streams, SETTLING_MS, &unsettled)) {
        logger_report(LOGGER_DEBUG, &unsettled);
    }
    return succeeded;
}

bool catalog_ensure(struct catalog *catalog, const struct sql_script *script, struct error *err)
{
    struct script_outcome outcome = {0};
    struct pass pass = {.catalog = catalog, .session.is_start_up = true, .outcome = &outcome};
    bool succeeded = true;

    open_pass(&pass, &(struct ksql_request){0});
    for (size_t i = 0; succeeded && i < script->count; i++) {
        struct sql_statement replacing = script->statements[i];

        replacing.or_replace = true;
        replacing.if_not_exists = false;
        succeeded = run_one(&pass, &replacing, err);
        if (!succeeded && !err->line) {
            sql_locate(err, replacing.position);
        }
    }
    if (outcome.long_message.length) {
        logger_write(LOGGER_ERROR, "%s", buffer_text(&outcome.long_message));
    }
    buffer_free(&outcome.long_message);
    close_pass(&pass);
    return succeeded;
}
