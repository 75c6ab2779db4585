/*
 * The duty for the home. A node goes from standing by to owning it while it serves. It never goes
 * back: an owner that is replaced closes everything, and joins again as a new node. The steward
 * sees to the other bays.
 */
#include "api/cluster/gate.h"
#include "base/logger.h"
#include "catalog/spread.h"
#include "catalog/standby.h"
#include "cli/server.h"
#include "cluster/steward.h"

static bool reload_catalog(void *catalog, struct error *err)
{
    return standby_catalog_reload(catalog, err);
}

static void tell_of_readiness(void *unused)
{
    (void)unused;
    logger_write(LOGGER_INFO, "this node has caught up, and can answer for the owner of slot 0");
}

static void open_spare(struct server *server)
{
    struct trail *trail = node_trail(server->node, HOME_BAY);
    struct api *spare = &server->spare;

    *spare = server->api;
    spare->board = board_create(server->store);
    spare->offset_lag = &trail->offset_lag;
    board_limit_currency(spare->board, &trail->tables_ms);
    spare->catalog = standby_catalog_open(server->store, spare->board, spare->ksql_settings);
    server->standby = standby_create(&(struct standby_spec){.store = server->store,
                                                            .log = server->log,
                                                            .board = spare->board,
                                                            .watched_prefix = CATALOG_PREFIX,
                                                            .on_change = reload_catalog,
                                                            .on_ready = tell_of_readiness,
                                                            .context = spare->catalog});
    gate_create(spare, server->standby);
}

static bool open_steward(struct server *server, struct error *err)
{
    struct steward_spec spec = {.node = server->node,
                                .home_standby = server->standby,
                                .worker_config = server->worker_config,
                                .bays = {.streams = server_streams_spec(server),
                                         .data_directory = server->settings->data_directory,
                                         .is_stopping = server->is_stopping,
                                         .start_query = spread_start_query},
                                .read_objects = spread_read_objects,
                                .context = server->spare.catalog};

    server->steward = steward_open(&spec, err);
    server->api.steward = server->steward;
    server->spare.steward = server->steward;
    return server->steward != NULL;
}

bool duties_open(struct server *server, struct error *err)
{
    struct node_spec spec = {.log = server->log,
                             .address = server->settings->ksql.address,
                             .connect_address = server->worker_config->worker_id,
                             .slot_count = (uint32_t)server->settings->slot_count,
                             .standby_count = server->settings->standby_count,
                             .is_stopping = server->is_stopping};

    server->node = node_open(&spec, err);
    server->api.node = server->node;
    if (server->node) {
        open_spare(server);
    }
    return server->node && open_steward(server, err);
}

bool duties_close(struct server *server)
{
    if (server->steward && !steward_stop(server->steward)) {
        return false;
    }
    gate_destroy(server->spare.gate);
    standby_destroy(server->standby);
    standby_catalog_close(server->spare.catalog);
    board_release(server->spare.board);
    node_close(server->node);
    if (server->steward) {
        steward_close(server->steward);
    }
    return true;
}

static bool catch_up(struct server *server, struct error *err)
{
    while (!steward_catch_up(server->steward, err)) {
        if (err->code != ERROR_UNAVAILABLE || server->is_stopping()) {
            return false;
        }
    }
    return true;
}

/* Until the gate opens, the standby's last answers are still served. */
static bool become_owner(struct server *server, struct error *err)
{
    standby_pause(server->standby);
    if (!log_take_over(server->log, server->is_stopping, err) || !catch_up(server, err) ||
        !server_begin_work(server, err)) {
        return false;
    }
    gate_open(server->spare.gate, &server->api);
    standby_stop(server->standby);
    return true;
}

static bool take_up(struct server *server, enum duty duty, struct error *err)
{
    logger_write(LOGGER_INFO, "this node, %s, is %s of slot 0 in group.id \"%s\"",
                 server->settings->ksql.address,
                 duty == DUTY_OWNER     ? "the owner"
                 : duty == DUTY_STANDBY ? "a standby"
                                        : "a spare",
                 server->settings->group_id);
    if (duty == DUTY_OWNER) {
        return become_owner(server, err);
    }
    standby_stop(server->standby);
    if (duty == DUTY_STANDBY) {
        standby_start(server->standby);
    }
    if (!server->invocation->has_served && server->invocation->init_path) {
        logger_write(LOGGER_WARNING, "file \"%s\" runs only when this node first owns slot 0",
                     server->invocation->init_path);
    }
    return true;
}

bool duties_follow(struct server *server, struct error *err)
{
    enum duty duty = DUTY_UNKNOWN;
    struct error fenced;

    while (node_await_duty(server->node, &duty, err)) {
        if (server->api.catalog) {
            return true;
        }
        if (duty == DUTY_UNKNOWN) {
            continue;
        }
        if (!take_up(server, duty, err)) {
            return !log_check_in_charge(server->log, &fenced) ||
                   (err->code == ERROR_CONFLICT && !server->api.engine);
        }
        if (!server_begin_serving(server, err)) {
            return false;
        }
    }
    return false;
}
