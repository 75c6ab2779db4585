/* Reads and alters a connector's offsets for Connect's API. */
#include "connect/connector/parts.h"
#include "connect/runtime/offset_requests.h"

static struct connector_config *read_config(struct connector *connector, struct error *err)
{
    pthread_mutex_lock(&connector->lock);
    json_t *values = json_deep_copy(connector->wish.config);

    pthread_mutex_unlock(&connector->lock);
    struct connector_config *config =
        connector_config_read(connector_settings(connector), values, err);

    json_decref(values);
    return config;
}

json_t *connector_offsets(struct connector *connector, struct error *err)
{
    struct connector_config *config = read_config(connector, err);

    if (!config) {
        return NULL;
    }
    json_t *offsets = offset_requests_read(connector->worker, config, err);

    connector_config_destroy(config);
    return offsets;
}

static bool check_stopped(struct connector *connector, struct error *err)
{
    pthread_mutex_lock(&connector->lock);
    bool is_stopped = connector->wish.target == TARGET_STOPPED &&
                      connector->granted_count == connector->wish_count;

    pthread_mutex_unlock(&connector->lock);
    if (!is_stopped) {
        error_set(err, ERROR_INVALID,
                  "Connectors must be in the STOPPED state before their offsets can be modified. "
                  "This can be done for the specified connector by issuing a 'PUT' request to the "
                  "'/connectors/%s/stop' endpoint",
                  connector->name);
    }
    return is_stopped;
}

const char *connector_alter_offsets(struct connector *connector, json_t *offsets, struct error *err)
{
    connector_settle(connector);
    pthread_mutex_lock(&connector->offsets_lock);
    struct connector_config *config =
        check_stopped(connector, err) ? read_config(connector, err) : NULL;
    const char *message =
        config ? offset_requests_alter(connector->worker, config, offsets, err) : NULL;

    pthread_mutex_unlock(&connector->offsets_lock);
    if (config) {
        connector_config_destroy(config);
    }
    return message;
}
