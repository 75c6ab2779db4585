/*
 * A node goes from standing by to owning the work while it serves. It never goes back: an owner
 * that is replaced closes everything, and joins again as a new node.
 */
#include "api/cluster/gate.h"
#include "base/logger.h"
#include "catalog/standby.h"
#include "cli/server.h"
#include "cluster/node.h"

static bool reload_catalog(void *catalog, struct error *err)
{
    return standby_catalog_reload(catalog, err);
}

static void open_spare(struct server *server)
{
    struct api *spare = &server->spare;

    *spare = server->api;
    spare->board = board_create(server->store);
    board_limit_currency(spare->board, node_tables_ms(server->node));
    spare->catalog = standby_catalog_open(server->store, spare->board, spare->ksql_settings,
                                          node_offset_lag(server->node));
    server->standby = standby_create(&(struct standby_spec){.store = server->store,
                                                            .log = server->log,
                                                            .board = spare->board,
                                                            .watched_prefix = CATALOG_PREFIX,
                                                            .on_change = reload_catalog,
                                                            .context = spare->catalog});
    gate_create(spare, server->standby);
}

bool duties_open(struct server *server, struct error *err)
{
    struct node_spec spec = {.log = server->log,
                             .address = server->settings->ksql.address,
                             .connect_address = server->worker_config->worker_id,
                             .standby_count = server->settings->standby_count,
                             .is_stopping = server->is_stopping};

    server->node = node_open(&spec, err);
    server->api.node = server->node;
    if (server->node) {
        open_spare(server);
    }
    return server->node != NULL;
}

void duties_close(struct server *server)
{
    gate_destroy(server->spare.gate);
    standby_destroy(server->standby);
    standby_catalog_close(server->spare.catalog);
    board_release(server->spare.board);
    node_close(server->node);
}

/* Until the gate opens, the standby's last answers are still served. */
static bool become_owner(struct server *server, struct error *err)
{
    standby_pause(server->standby);
    if (!log_take_over(server->log, server->is_stopping, err) || !server_begin_work(server, err)) {
        return false;
    }
    gate_open(server->spare.gate, &server->api);
    standby_stop(server->standby);
    return true;
}

static bool take_up(struct server *server, enum duty duty, struct error *err)
{
    logger_write(LOGGER_INFO, "this node, %s, is %s of group.id \"%s\"",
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
        logger_write(LOGGER_WARNING, "file \"%s\" runs only when this node first becomes the owner",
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
