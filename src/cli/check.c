/*
 * weir check: tests settings, connectors and views against their databases, and changes nothing.
 *
 * The statements run in a real catalog, on a store in memory. Its connectors are examined in place
 * of being created, and never start. Whatever any layer logs as an error is a problem.
 */
#include <stdlib.h>

#include "api/access/guard.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/logger.h"
#include "base/text_file.h"
#include "catalog/roster.h"
#include "cli/commands.h"
#include "cli/findings.h"
#include "cli/serve.h"
#include "cli/settings.h"
#include "connect/capture/capture.h"
#include "connect/config/review.h"

enum {
    BROKER_PATIENCE_MS = 5000
};

struct check {
    struct invocation invocation;
    const char **subjects; /* Databases' URLs, and files with a connector's JSON. */
    size_t subject_count;
    struct settings settings;
    struct catalog *catalog;
    bool lacks_objects; /* One was refused or passed over, so a name may be missing for that. */
    bool has_views;
};

static bool is_subject(const char *argument)
{
    const char *extension = strrchr(argument, '.');

    return strstr(argument, "://") || (extension && strcasecmp(extension, ".json") == 0);
}

static int read_arguments(struct check *check, int count, char **arguments)
{
    struct arena *arena = &check->invocation.arena;
    char **others = arena_alloc(arena, (size_t)count, sizeof *others);
    int other_count = 0;

    check->subjects = arena_alloc(arena, (size_t)count, sizeof *check->subjects);
    for (int i = 0; i < count; i++) {
        if (is_subject(arguments[i]) && (i == 0 || arguments[i - 1][0] != '-')) {
            check->subjects[check->subject_count++] = arguments[i];
        } else {
            others[other_count++] = arguments[i];
        }
    }
    return serve_read_arguments(&check->invocation, other_count, others);
}

/* Connectors */

static json_t *config_of_url(const char *url, struct error *err)
{
    const char *class = command_class_of_url(url);

    if (!class) {
        error_set(err, ERROR_INVALID, "a URL is not a database's");
        error_hint(err, "Begin it with postgresql:// or mysql://.");
        return NULL;
    }
    return json_pack("{ss ss so}", "name", class, "connector.class", class, "connection.url",
                     json_of_text(slice_of(url)));
}

/* The file has the body of a POST to /connectors, or the config alone. */
static json_t *config_of_file(const char *path, struct arena *arena, struct error *err)
{
    const char *text = text_file_read(path, arena, err);
    json_t *body = text ? json_parse_object_with(slice_of(text), 0, err) : NULL;

    if (!body) {
        error_context(err, "in file \"%s\"", path);
        return NULL;
    }
    json_t *given = json_object_get(body, "config") ? json_object_get(body, "config") : body;
    json_t *config = json_pack("{so}", "name", json_of_text(slice_of(basename(path))));
    const char *key;
    json_t *value;

    json_object_foreach (given, key, value) {
        char *printed = json_is_string(value) || json_is_null(value)
                            ? NULL
                            : json_dumps(value, JSON_ENCODE_ANY);

        json_object_set_new(config, key, printed ? json_string(printed) : json_incref(value));
        free(printed);
    }
    if (json_is_string(json_object_get(body, "name"))) {
        json_object_set(config, "name", json_object_get(body, "name"));
    }
    json_decref(body);
    return config;
}

static void put_connector(struct check *check, json_t *config)
{
    const char *name = json_string_value(json_object_get(config, "name"));
    struct connector_put put = {.mode = PUT_CREATE, .name = name ? name : "", .config = config};
    struct put_outcome outcome = {0};
    size_t earlier = findings_problem_count();
    struct buffer errors = {0};
    struct error err;

    if (!roster_put(check->catalog, &put, &outcome, &err)) {
        check->lacks_objects = true;
        if (outcome.validation) {
            review_list_errors(outcome.validation, true, &errors);
            error_cause(&err, "%s", buffer_text(&errors));
        } else {
            error_context(&err, "connector \"%s\"", put.name);
        }
        logger_report(LOGGER_ERROR, &err);
    } else if (findings_problem_count() == earlier) {
        findings_pass("connector \"%s\"", put.name);
    }
    buffer_free(&errors);
    put_outcome_free(&outcome);
}

static void check_subject(struct check *check, const char *subject)
{
    struct error err;
    json_t *config = strstr(subject, "://")
                         ? config_of_url(subject, &err)
                         : config_of_file(subject, &check->invocation.arena, &err);

    if (config) {
        put_connector(check, config);
    } else {
        logger_report(LOGGER_ERROR, &err);
    }
    json_decref(config);
}

/* With no view to say which tables matter, one that is unfit is only a warning. */
static void check_tables(struct capture *capture, const char *connector, struct arena *arena)
{
    struct table_name *names;
    size_t count;
    size_t fit_count = 0;
    struct error err;

    if (!capture_list_tables(capture, arena, &names, &count, &err)) {
        logger_report(LOGGER_ERROR, &err);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (capture_check_table(capture, &names[i], &err)) {
            fit_count++;
        } else {
            logger_report(LOGGER_WARNING, &err);
        }
    }
    if (fit_count == 0) {
        logger_write(LOGGER_WARNING, "connector \"%s\" can capture no table", connector);
    } else {
        findings_pass("%zu of the %zu tables of connector \"%s\"", fit_count, count, connector);
    }
}

static void check_all_tables(struct check *check)
{
    size_t count;
    struct roster_item *all = roster_list(check->catalog, &check->invocation.arena, &count);

    for (size_t i = 0; i < count; i++) {
        struct capture *capture = connector_capture(all[i].connector);

        if (capture && capture_inquiry_class(capture)) {
            check_tables(capture, all[i].name, &check->invocation.arena);
        }
        roster_item_release(&all[i]);
    }
}

/* Statements */

/* Streams need the topics of a real log, and may register schemas. */
static const char *const tried_kinds[SQL_STATEMENT_KIND_COUNT] = {
    [SQL_CREATE_CONNECTOR] = "connector",
    [SQL_CREATE_FUNCTION] = "function",
    [SQL_CREATE_VIEW] = "view",
    [SQL_CREATE_INDEX] = "index",
    [SQL_CREATE_SEMANTIC] = "semantic view",
};

static void check_statement(struct check *check, const struct sql_statement *statement)
{
    bool is_own_table = statement->kind == SQL_CREATE_TABLE && !statement->property_count;
    const char *kind = is_own_table ? "table" : tried_kinds[statement->kind];
    const char *name = statement->name.count ? statement->name.parts[0].text : "";
    size_t earlier = findings_problem_count();
    struct error err;

    check->has_views |=
        statement->kind == SQL_CREATE_VIEW || statement->kind == SQL_CREATE_SEMANTIC;
    if (!kind) {
        check->lacks_objects |= statement->kind != SQL_INSERT_ROWS;
        findings_skip("line %d, of which only the syntax was checked", statement->position.line);
    } else if (catalog_ensure(check->catalog, &(struct sql_script){statement, 1}, &err)) {
        if (findings_problem_count() == earlier) {
            findings_pass("%s %s", kind, name);
        }
    } else if (check->lacks_objects && err.code == ERROR_NOT_FOUND) {
        findings_skip("%s %s: %s", kind, name, err.message);
    } else {
        check->lacks_objects = true;
        error_context(&err, "%s %s", kind, name);
        logger_report(LOGGER_ERROR, &err);
    }
}

static void check_objects(struct check *check)
{
    struct sql_script script = {0};
    struct error err;

    for (size_t i = 0; i < check->subject_count; i++) {
        check_subject(check, check->subjects[i]);
    }
    if (!serve_read_script(&check->invocation, &script, &err)) {
        logger_report(LOGGER_ERROR, &err);
        return;
    }
    for (size_t i = 0; i < script.count; i++) {
        check_statement(check, &script.statements[i]);
    }
    if (!check->has_views) {
        check_all_tables(check);
    }
}

/* Layers */

static void check_listeners(struct check *check, enum peer_listener kind, const char *urls)
{
    struct error err;
    struct http_server *server =
        guard_open_server(&check->settings.access, kind, urls, &check->invocation.arena, &err);

    if (server) {
        findings_pass("listening on %s", urls);
        http_server_close(server);
    } else if (err.code == ERROR_CONFLICT) {
        logger_write(LOGGER_WARNING, "a port of %s is taken, perhaps by this same Weir", urls);
    } else {
        logger_report(LOGGER_ERROR, &err);
    }
}

static bool check_with_engine(struct check *check, struct worker *worker, struct engine *engine,
                              struct error *err)
{
    struct streams *streams =
        streams_open(&(struct streams_spec){.store = worker_store(worker),
                                            .log = worker_log(worker),
                                            .engine = engine,
                                            .memory_bytes = (size_t)check->settings.memory_bytes},
                     err);

    if (!streams) {
        return false;
    }
    check->catalog = catalog_open(worker, engine, streams, &check->settings.ksql, err);
    if (check->catalog) {
        check_objects(check);
        catalog_stop(check->catalog);
    }
    streams_close(streams);
    return check->catalog != NULL;
}

static bool check_with_log(struct check *check, struct worker_config *config, struct log *log,
                           struct error *err)
{
    struct engine *engine =
        engine_open(log_store(log), log, (size_t)check->settings.memory_bytes, 1, err);

    if (!engine) {
        return false;
    }
    struct worker *worker = worker_open(config, log_store(log), log);
    bool is_checked = check_with_engine(check, worker, engine, err);

    engine_close(engine);
    if (check->catalog) {
        catalog_close(check->catalog, false);
    }
    worker_close(worker);
    return is_checked;
}

static bool has_waited_enough(void)
{
    static int64_t deadline_ms;

    deadline_ms = deadline_ms ? deadline_ms : clock_steady_ms() + BROKER_PATIENCE_MS;
    return clock_steady_ms() >= deadline_ms;
}

/* The log that the settings choose only judges them, and connectors' overrides. */
static bool check_with_stores(struct check *check, struct worker_config *config,
                              struct store *const stores[2], struct error *err)
{
    struct log *chosen = log_connect(stores[0], check->settings.log, has_waited_enough, err);

    if (!chosen && err->code == ERROR_UNAVAILABLE) {
        struct error last = *err; /* Its message is of a server that stops. */

        error_set(err, ERROR_UNAVAILABLE, "Kafka did not answer in time");
        error_cause(err, "%s", last.cause);
        error_hint(err, "Check bootstrap.servers, and the settings for security.");
    }
    if (!chosen) {
        logger_report(LOGGER_ERROR, err);
    } else if (log_outlives_store(chosen)) {
        findings_pass("Kafka cluster %s", log_cluster_id(chosen));
    }
    struct log *log = log_open_embedded(stores[1], err);

    config->log = chosen ? chosen : log;
    bool is_checked = log && check_with_log(check, config, log, err);

    if (log) {
        log_close(log);
    }
    if (chosen) {
        log_close(chosen);
    }
    return is_checked;
}

static bool check_all(struct check *check, struct error *err)
{
    struct invocation *invocation = &check->invocation;
    struct settings *settings = &check->settings;
    struct worker_config *config =
        settings_load(invocation->settings_path, invocation->overrides, &invocation->arena,
                      settings, err)
            ? worker_config_create(settings->worker, "localhost:8083", err)
            : NULL;
    struct store *stores[2] = {0};

    if (!config) {
        return false;
    }
    config->is_rehearsal = true;
    settings->ksql.log_topic = NULL;
    findings_pass("settings");
    check_listeners(check, PEER_CONNECT, settings->listeners);
    check_listeners(check, PEER_KSQL, settings->ksql_listeners);
    findings_of_directory(settings);
    stores[0] = store_open(STORE_IN_MEMORY, (size_t)settings->memory_bytes, err);
    stores[1] = stores[0] ? store_open(STORE_IN_MEMORY, (size_t)settings->memory_bytes, err) : NULL;
    bool is_checked = stores[1] && check_with_stores(check, config, stores, err);

    for (size_t i = 0; i < COUNT_OF(stores) && stores[i]; i++) {
        store_close(stores[i]);
    }
    worker_config_destroy(config);
    return is_checked;
}

int command_check(int count, char **arguments)
{
    struct check check = {.invocation.overrides = json_object()};
    int status = read_arguments(&check, count, arguments);
    struct error err;

    if (status == EXIT_SUCCESS) {
        findings_begin();
        if (!check_all(&check, &err)) {
            logger_report(LOGGER_ERROR, &err);
        }
        status = findings_end();
    }
    settings_free(&check.settings);
    json_decref(check.invocation.overrides);
    arena_free(&check.invocation.arena);
    return status;
}
