#include "connect/spread/link.h"

#include "base/clock.h"
#include "base/json.h"
#include "log/own_topics.h"

bool link_stage(const struct cluster_link *link, json_t *entries, struct outbox *outbox,
                struct error *err)
{
    struct buffer text = {0};
    bool is_staged = true;
    const char *key;
    json_t *value;

    json_object_foreach (entries, key, value) {
        struct record record = {.key = slice_of(key), .timestamp_ms = clock_wall_ms()};

        text.length = 0;
        if (!json_is_null(value)) {
            json_append(value, &text);
            record.value = buffer_slice(&text);
        }
        is_staged = is_staged && outbox_add(outbox, link->bulletin, 0, &record, err);
    }
    buffer_free(&text);
    json_decref(entries);
    return is_staged;
}

bool link_commit(const struct cluster_link *link, json_t *entries, struct error *err)
{
    struct store_batch *nothing = store_batch_create(log_store(link->log));
    struct outbox outbox = {0};
    bool is_committed =
        link_stage(link, entries, &outbox, err) && outbox_commit(&outbox, link->log, nothing, err);

    if (is_committed) {
        link->await(link->context, true);
    }
    outbox_free(&outbox);
    store_batch_destroy(nothing);
    return is_committed;
}

bool link_append(const struct cluster_link *link, json_t *entries, struct error *err)
{
    struct outbox outbox = {0};
    bool is_appended = link_stage(link, entries, &outbox, err);

    for (const struct outbox_entry *entry = outbox.first; is_appended && entry;
         entry = entry->next) {
        is_appended = own_topics_append(link->log, &entry->record, err);
    }
    if (is_appended) {
        link->await(link->context, false);
    }
    outbox_free(&outbox);
    return is_appended;
}
