#include "connect/spread/orders.h"

#include "base/logger.h"

json_t *orders_find(const struct cluster_link *link, uint32_t connector_id)
{
    struct buffer key = {0};

    buffer_printf(&key, BULLETIN_ORDERS "%u", connector_id);
    json_t *matches = link->list(link->context, buffer_text(&key));
    json_t *order = json_incref(json_object_get(matches, ""));

    json_decref(matches);
    buffer_free(&key);
    return order;
}

void orders_post(const struct cluster_link *link, uint32_t connector_id, json_t *order)
{
    json_t *standing = orders_find(link, connector_id);
    struct buffer key = {0};
    struct error err;

    buffer_printf(&key, BULLETIN_ORDERS "%u", connector_id);
    if (order != standing && !json_equal(order, standing) &&
        !link_commit(link, json_pack("{sO?}", buffer_text(&key), order), &err)) {
        error_context(&err, "telling the cluster of a connector's tasks");
        logger_report(LOGGER_WARNING, &err);
    }
    buffer_free(&key);
    json_decref(standing);
    json_decref(order);
}

void orders_withdraw(struct worker *worker, uint32_t connector_id, int64_t deadline_ms)
{
    json_t *standing = orders_find(worker_link(worker), connector_id);
    size_t index;
    json_t *token;

    orders_post(worker_link(worker), connector_id, NULL);
    json_array_foreach (json_object_get(standing, "tokens"), index, token) {
        struct hand hand =
            hand_start_spread(&(struct task_spec){.worker = worker}, json_string_value(token));

        hand_await_end(&hand, deadline_ms);
    }
    json_decref(standing);
}
