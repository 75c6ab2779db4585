/* weir serve: opens each layer, serves until a signal, and closes them in reverse. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/api.h"
#include "api/v1/audience.h"
#include "base/logger.h"
#include "base/text_file.h"
#include "base/thread.h"
#include "base/version.h"
#include "catalog/roster.h"
#include "cli/commands.h"
#include "cli/serve.h"
#include "cli/settings.h"
#include "store/directory.h"

struct server {
    struct store *store;
    struct log *log;
    struct worker_config *worker_config;
    struct worker *worker;
    struct api api;
    struct http_server *connect_server;
    struct http_server *ksql_server;
    bool is_in_memory;

    pthread_t signal_thread;
    sigset_t stop_signals;
    _Atomic int received_signal;
};

int serve_read_override(struct invocation *invocation, const char *assignment)
{
    const char *equals = strchr(assignment, '=');

    if (!equals) {
        return command_misused("--set takes KEY=VALUE");
    }
    json_object_setn_new_nocheck(invocation->overrides, assignment, (size_t)(equals - assignment),
                                 json_string_nocheck(equals + 1));
    return EXIT_SUCCESS;
}

static int read_arguments(struct invocation *invocation, int count, char **arguments)
{
    int status = EXIT_SUCCESS;

    for (int i = 0; status == EXIT_SUCCESS && i < count; i++) {
        const char *argument = arguments[i];
        bool is_set = strcmp(argument, "--set") == 0;
        bool is_init = strcmp(argument, "--init") == 0;

        if ((is_set || is_init) && i + 1 == count) {
            status = command_misused("%s needs a value", argument);
        } else if (is_set) {
            status = serve_read_override(invocation, arguments[++i]);
        } else if (is_init && !invocation->init_path) {
            invocation->init_path = arguments[++i];
        } else if (argument[0] != '-' && !invocation->settings_path) {
            invocation->settings_path = argument;
        } else {
            status = command_misused("unexpected argument \"%s\"", argument);
        }
    }
    return status;
}

static bool read_script(struct invocation *invocation, struct sql_script *script, struct error *err)
{
    if (!invocation->init_path) {
        return true;
    }
    const char *text = text_file_read(invocation->init_path, &invocation->arena, err);

    if (text && !sql_parse(slice_of(text), &invocation->arena, script, err)) {
        error_context(err, "in file \"%s\"", invocation->init_path);
        return false;
    }
    return text != NULL;
}

static bool run_script(struct catalog *catalog, const char *path, const struct sql_script *script,
                       struct error *err)
{
    if (!catalog_ensure(catalog, script, err)) {
        error_context(err, "in file \"%s\"", path);
        return false;
    }
    return true;
}

/* The store keeps its files open, and each connection is a descriptor too. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* The ports come first, so that a start which cannot have them changes nothing. */
static bool open_listeners(struct server *server, const struct settings *settings,
                           struct error *err)
{
    server->connect_server = http_server_open("listeners", settings->listeners, err);
    if (server->connect_server) {
        server->ksql_server = http_server_open("ksql.listeners", settings->ksql_listeners, err);
    }
    if (!server->ksql_server) {
        /* If another Weir has both the ports and the directory, the directory says more. */
        directory_explain_if_in_use(settings->data_directory, err);
    }
    return server->ksql_server != NULL;
}

/* Until await_signal runs, a signal stays pending. */
static bool is_signalled(void)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT);
}

static bool open_streams(struct server *server, struct settings *settings, struct error *err)
{
    struct api *api = &server->api;
    struct streams_spec spec = {.store = server->store,
                                .log = server->log,
                                .engine = api->engine,
                                .memory_bytes = (size_t)settings->memory_bytes,
                                .registry = settings->ksql.registry,
                                .processing_log = settings->ksql.log_topic,
                                .logs_rows = settings->ksql.logs_rows};

    settings->ksql.address = http_server_address(server->ksql_server);
    api->ksql_settings = &settings->ksql;
    api->streams = streams_open(&spec, err);
    return api->streams != NULL;
}

/* Each layer needs those before it. */
static bool open_layers(struct server *server, struct settings *settings, struct error *err)
{
    size_t memory_bytes = (size_t)settings->memory_bytes;
    struct api *api = &server->api;

    server->worker_config =
        worker_config_create(settings->worker, http_server_address(server->connect_server), err);
    api->worker_config = server->worker_config;
    server->store =
        server->worker_config ? store_open(settings->data_directory, memory_bytes, err) : NULL;
    server->log = server->store ? log_open(server->store, settings->log, is_signalled, err) : NULL;
    server->is_in_memory = server->log && !log_outlives_store(server->log) &&
                           strcmp(settings->data_directory, STORE_IN_MEMORY) == 0;
    api->log = server->log;
    api->engine = server->log ? engine_open(server->store, server->log, memory_bytes, err) : NULL;
    if (!api->engine || !open_streams(server, settings, err)) {
        return false;
    }
    server->worker_config->log = server->log;
    server->worker = worker_open(server->worker_config, server->store, server->log);
    api->catalog = catalog_open(server->worker, api->engine, api->streams, api->ksql_settings, err);
    return api->catalog != NULL;
}

static bool start_serving(struct server *server, struct error *err)
{
    struct api *api = &server->api;

    api->audience = audience_create();
    engine_start(api->engine);
    if (!streams_start(api->streams, err)) {
        return false;
    }
    catalog_start_connectors(api->catalog);
    if (!http_server_start(server->connect_server, api_connect_routes, api, err) ||
        !http_server_start(server->ksql_server, api_ksql_routes, api, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "Weir %s serves views at http://%s and the Connect API at http://%s",
                 VERSION_TEXT, http_server_address(server->ksql_server),
                 http_server_address(server->connect_server));
    return true;
}

/* A task that is stuck may wake at any time, so nothing that it uses can be closed. */
static void exit_under_stuck_task(struct server *server, int status)
{
    struct error err;

    logger_write(LOGGER_WARNING, "stopping without waiting for a task that is stuck");
    _exit(log_sync(server->log, &err) ? status : command_fail(&err));
}

static void close_layers(struct server *server, int status)
{
    struct api *api = &server->api;

    if (api->streams) {
        streams_interrupt(api->streams);
    }
    if (api->catalog) {
        board_close(engine_board(api->engine));
    }
    if (server->ksql_server) {
        http_server_close(server->ksql_server);
    }
    if (server->connect_server) {
        http_server_close(server->connect_server);
    }
    audience_destroy(api->audience);
    if (api->catalog) {
        catalog_stop(api->catalog);
    }
    if (api->streams) {
        streams_close(api->streams);
    }
    if (api->catalog) {
        engine_stop(api->engine);
    }
    if (api->engine) {
        engine_close(api->engine);
    }
    if (api->catalog) {
        catalog_close(api->catalog, server->is_in_memory);
    }
    if (server->worker && !worker_close(server->worker)) {
        exit_under_stuck_task(server, status);
    }
    if (server->log) {
        log_close(server->log);
    }
    if (server->store) {
        store_close(server->store);
    }
    worker_config_destroy(server->worker_config);
}

/* It has a thread of its own, so that it also ends a start-up script that waits for a database. */
static void *await_signal(void *argument)
{
    struct server *server = argument;
    int received;

    sigwait(&server->stop_signals, &received);
    server->received_signal = received;
    log_interrupt(server->log);
    catalog_interrupt(server->api.catalog);
    return NULL;
}

static void warn_of_slots(struct server *server)
{
    struct arena arena = {0};
    size_t count;
    struct roster_item *all = roster_list(server->api.catalog, &arena, &count);

    for (size_t i = 0; i < count; i++) {
        if (connector_capture(all[i].connector)) {
            logger_write(
                LOGGER_WARNING,
                "connector \"%s\" stays for the next start, and its database keeps changes "
                "for it. To give it up, start without --init and run DROP CONNECTOR.",
                all[i].name);
        }
        roster_item_release(&all[i]);
    }
    arena_free(&arena);
}

/* Returns when a signal has come, or else false. */
static bool run_until_signal(struct server *server, const struct invocation *invocation,
                             const struct sql_script *script, struct error *err)
{
    thread_start(&server->signal_thread, "signals", await_signal, server);
    bool is_prepared = invocation->prepare
                           ? invocation->prepare(invocation->context, server->api.catalog, err)
                           : run_script(server->api.catalog, invocation->init_path, script, err);
    bool is_serving = is_prepared && start_serving(server, err);
    bool is_well = is_serving || server->received_signal;

    if (is_serving && invocation->accompany) {
        invocation->accompany(invocation->context, &server->api, &server->received_signal);
    }
    if (!is_well) {
        pthread_kill(server->signal_thread, SIGINT);
    }
    pthread_join(server->signal_thread, NULL);
    if (is_well) {
        logger_write(LOGGER_INFO, "stopping on SIG%s", sigabbrev_np(server->received_signal));
    } else if (!server->is_in_memory) {
        warn_of_slots(server);
    }
    return is_well;
}

int serve(struct invocation *invocation)
{
    struct sql_script script = {0};
    struct server server = {0};
    struct settings settings = {0};
    struct error err;

    /* Threads inherit the mask, so only await_signal ever takes these. */
    sigemptyset(&server.stop_signals);
    sigaddset(&server.stop_signals, SIGTERM);
    sigaddset(&server.stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &server.stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    bool succeeded = settings_load(invocation->settings_path, invocation->overrides,
                                   &invocation->arena, &settings, &err) &&
                     read_script(invocation, &script, &err) &&
                     open_listeners(&server, &settings, &err) &&
                     open_layers(&server, &settings, &err) &&
                     run_until_signal(&server, invocation, &script, &err);

    /* A signal also ends the wait for a broker. */
    bool is_cut_short = !succeeded && err.code == ERROR_UNAVAILABLE && is_signalled();
    int status = succeeded || is_cut_short ? EXIT_SUCCESS : command_fail(&err);

    close_layers(&server, status);
    settings_free(&settings);
    return status;
}

int command_serve(int count, char **arguments)
{
    struct invocation invocation = {.overrides = json_object()};
    int status = read_arguments(&invocation, count, arguments);

    if (status == EXIT_SUCCESS) {
        status = serve(&invocation);
    }
    json_decref(invocation.overrides);
    arena_free(&invocation.arena);
    return status;
}
