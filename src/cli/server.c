#include "cli/server.h"

#include <limits.h>
#include <unistd.h>

#include "api/access/guard.h"
#include "api/cluster/gate.h"
#include "api/v1/audience.h"
#include "base/logger.h"
#include "base/version.h"
#include "catalog/roster.h"
#include "cli/commands.h"
#include "cluster/steward.h"
#include "store/directory.h"

/* The ports come first, so that a start which cannot have them changes nothing. */
static bool open_listeners(struct server *server, const struct settings *settings,
                           struct error *err)
{
    const struct access_settings *access = &settings->access;
    struct arena *arena = &server->invocation->arena;

    server->connect_server =
        guard_open_server(access, PEER_CONNECT, settings->listeners, arena, err);
    if (server->connect_server) {
        server->ksql_server =
            guard_open_server(access, PEER_KSQL, settings->ksql_listeners, arena, err);
    }
    if (!server->ksql_server) {
        /* If another Weir has both the ports and the directory, the directory says more. */
        directory_explain_if_in_use(settings->data_directory, err);
    }
    return server->ksql_server != NULL;
}

/* Other nodes cannot reach a listener by its wildcard. The result outlasts the listener. */
static const char *reachable(struct server *server, const char *listener)
{
    char host[HOST_NAME_MAX + 1] = "";
    bool is_wildcard = slice_starts_with(slice_of(listener), slice_of("0.0.0.0:")) ||
                       slice_starts_with(slice_of(listener), slice_of("[::]:"));

    return is_wildcard && gethostname(host, sizeof host - 1) == 0
               ? arena_printf(&server->invocation->arena, "%s%s", host, strrchr(listener, ':'))
               : arena_string(&server->invocation->arena, listener);
}

/* Returns the Connect API's address, which has the same host as application.server. */
static const char *advertise(struct server *server)
{
    struct settings *settings = server->settings;
    const char *connect_address = http_server_address(server->connect_server);
    const char *address = settings->advertised_address;

    if (!address) {
        settings->ksql.address = reachable(server, http_server_address(server->ksql_server));
        return reachable(server, connect_address);
    }
    settings->ksql.address = address;
    return arena_printf(&server->invocation->arena, "%.*s%s",
                        (int)(strrchr(address, ':') - address), address,
                        strrchr(connect_address, ':'));
}

bool server_open(struct server *server, struct error *err)
{
    struct settings *settings = server->settings;

    pthread_mutex_init(&server->lock, NULL);
    if (!open_listeners(server, settings, err)) {
        return false;
    }
    server->worker_config = worker_config_create(settings->worker, advertise(server), err);
    server->store = server->worker_config
                        ? store_open(settings->data_directory, (size_t)settings->memory_bytes, err)
                        : NULL;
    server->log =
        server->store ? log_connect(server->store, settings->log, server->is_stopping, err) : NULL;
    if (!server->log) {
        return false;
    }
    server->worker_config->log = server->log;
    server->is_in_memory =
        !log_outlives_store(server->log) && strcmp(settings->data_directory, STORE_IN_MEMORY) == 0;
    server->api = (struct api){.ksql_settings = &settings->ksql,
                               .log = server->log,
                               .worker_config = server->worker_config,
                               .audience = audience_create()};
    return !log_outlives_store(server->log) || duties_open(server, err);
}

struct streams_spec server_streams_spec(const struct server *server)
{
    const struct settings *settings = server->settings;

    return (struct streams_spec){.store = server->store,
                                 .log = server->log,
                                 .slot_count = (uint32_t)settings->slot_count,
                                 .memory_bytes = (size_t)settings->memory_bytes,
                                 .registry = settings->ksql.registry,
                                 .processing_log = settings->ksql.log_topic,
                                 .logs_rows = settings->ksql.logs_rows};
}

static bool open_streams(struct server *server, struct error *err)
{
    struct api *api = &server->api;
    struct streams_spec spec = server_streams_spec(server);

    spec.engine = api->engine;
    spec.thread_count = (size_t)server->settings->engine_threads;
    spec.survey = server->steward ? steward_survey(server->steward) : NULL;
    api->streams = streams_open(&spec, err);
    return api->streams != NULL;
}

/* Each layer needs those before it. */
static bool open_layers(struct server *server, struct error *err)
{
    struct api *api = &server->api;

    api->engine = engine_open(server->store, server->log, (size_t)server->settings->memory_bytes,
                              (size_t)server->settings->engine_threads, err);
    if (!api->engine || !open_streams(server, err)) {
        return false;
    }
    api->board = engine_board(api->engine);
    server->worker = worker_open(server->worker_config, server->store, server->log);
    worker_set_link(server->worker, server->steward ? steward_link(server->steward) : NULL);
    struct catalog *catalog =
        catalog_open(server->worker, api->engine, api->streams, api->ksql_settings, err);

    pthread_mutex_lock(&server->lock);
    api->catalog = catalog;
    if (catalog && server->received_signal) {
        catalog_interrupt(catalog);
    }
    pthread_mutex_unlock(&server->lock);
    return catalog != NULL;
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

/* A node that others have come to rely on does not stop for a script that fails. */
static bool prepare(struct server *server, struct error *err)
{
    struct invocation *invocation = server->invocation;
    struct catalog *catalog = server->api.catalog;
    bool is_prepared =
        invocation->has_prepared ||
        (invocation->prepare ? invocation->prepare(invocation->context, catalog, err)
                             : run_script(catalog, invocation->init_path, server->script, err));

    invocation->has_prepared = true;
    if (!is_prepared && invocation->has_served) {
        logger_report(LOGGER_ERROR, err);
    } else if (!is_prepared && !server->is_in_memory && !server->received_signal) {
        warn_of_slots(server);
    }
    return is_prepared || invocation->has_served;
}

bool server_begin_work(struct server *server, struct error *err)
{
    if (!open_layers(server, err) || !prepare(server, err)) {
        return false;
    }
    engine_start(server->api.engine);
    if (!streams_start(server->api.streams, err)) {
        return false;
    }
    catalog_start_connectors(server->api.catalog);
    return true;
}

bool server_begin_serving(struct server *server, struct error *err)
{
    struct invocation *invocation = server->invocation;
    struct api *api = server->node ? &server->spare : &server->api;

    if (server->is_serving) {
        return true;
    }
    if (!http_server_start(server->connect_server,
                           server->node ? gate_connect_routes : api_connect_routes, api, err) ||
        !http_server_start(server->ksql_server, server->node ? gate_ksql_routes : api_ksql_routes,
                           api, err)) {
        return false;
    }
    logger_write(LOGGER_INFO, "Weir %s serves views at %s and the Connect API at %s", VERSION_TEXT,
                 http_server_url(server->ksql_server), http_server_url(server->connect_server));
    server->is_serving = true;
    invocation->has_served = true;
    if (invocation->accompany && server->api.catalog) {
        invocation->accompany(invocation->context, &server->api, &server->received_signal);
    }
    return true;
}

void server_interrupt(struct server *server, int received_signal)
{
    pthread_mutex_lock(&server->lock);
    server->received_signal = received_signal;
    log_interrupt(server->log);
    if (server->api.catalog) {
        catalog_interrupt(server->api.catalog);
    }
    if (server->node) {
        node_interrupt(server->node);
    }
    pthread_mutex_unlock(&server->lock);
}

/* A task that is stuck may wake at any time, so nothing that it uses can be closed. */
static void exit_under_stuck_task(struct server *server, int status)
{
    struct error err;

    logger_write(LOGGER_WARNING, "stopping without waiting for a task that is stuck");
    _exit(log_sync(server->log, &err) ? status : command_fail(&err));
}

void server_close(struct server *server, int status)
{
    struct api *api = &server->api;

    if (server->ksql_server) {
        http_server_announce_stop(server->ksql_server);
    }
    if (server->steward) {
        gate_close(server->spare.gate);
        steward_interrupt(server->steward);
    }
    if (server->log) {
        log_interrupt(server->log);
    }
    if (api->streams) {
        streams_interrupt(api->streams);
    }
    if (api->catalog) {
        catalog_interrupt(api->catalog);
        board_close(api->board);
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
    if (server->node && !duties_close(server)) {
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
