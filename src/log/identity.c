#include "log/identity.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "log/client_settings.h"

/* Its value is {"cluster": id}, with "group" too on Kafka. */
static const char identity_key[] = LOG_LOCAL_PREFIX "identity";
static const char new_directory_hint[] = "or set data.dir to an empty directory";

/* An empty object for a new store. NULL on failure. */
static json_t *read_identity(struct store *store, struct error *err)
{
    struct buffer text = {0};
    enum store_result result =
        store_get(store, NULL, STORE_META, slice_of(identity_key), &text, err);
    json_t *identity = result == STORE_MISSING ? json_object() : NULL;

    if (result == STORE_FOUND) {
        identity = json_parse_object(buffer_slice(&text), err);
    }
    buffer_free(&text);
    return identity;
}

static bool write_identity(struct store *store, json_t *identity, struct error *err)
{
    struct store_batch *batch = store_batch_create(store);
    struct buffer text = {0};

    json_append(identity, &text);
    store_batch_put(batch, STORE_META, slice_of(identity_key), buffer_slice(&text));
    bool is_written = store_write(store, batch, err) && store_sync(store, err);

    buffer_free(&text);
    store_batch_destroy(batch);
    return is_written;
}

static json_t *new_id(void)
{
    uint64_t random;

    arc4random_buf(&random, sizeof random);
    return json_sprintf("weir-%016" PRIx64, random);
}

char *identity_claim_embedded(struct store *store, struct error *err)
{
    json_t *identity = read_identity(store, err);
    const char *group = client_settings_text(identity, "group");
    bool is_claimed = identity && !group;

    if (group) {
        error_set(err, ERROR_CONFIG, "the data directory belongs to a Weir that runs on Kafka");
        error_cause(err, "It was written with group.id \"%s\", and bootstrap.servers is not set.",
                    group);
        error_hint(err, "Set bootstrap.servers, %s.", new_directory_hint);
    } else if (identity && !client_settings_text(identity, "cluster")) {
        json_object_set_new(identity, "cluster", new_id());
        is_claimed = write_identity(store, identity, err);
    }
    char *id = is_claimed ? memory_string(client_settings_text(identity, "cluster")) : NULL;

    json_decref(identity);
    return id;
}

static bool check_kafka(json_t *identity, const char *cluster, const char *group, struct error *err)
{
    const char *stored_cluster = client_settings_text(identity, "cluster");
    const char *stored_group = client_settings_text(identity, "group");

    if (!stored_group) {
        error_set(err, ERROR_CONFIG, "the data directory belongs to a Weir on the embedded log");
        error_cause(err, "Its topics and views are not in Kafka.");
        error_hint(err, "Remove bootstrap.servers, %s.", new_directory_hint);
    } else if (strcmp(stored_group, group) != 0) {
        error_set(err, ERROR_CONFIG, "the data directory belongs to group.id \"%s\", not \"%s\"",
                  stored_group, group);
        error_hint(err, "Set group.id as it was, %s.", new_directory_hint);
    } else if (cluster && strcmp(stored_cluster, cluster) != 0) {
        error_set(err, ERROR_CONFIG, "the data directory belongs to another Kafka cluster");
        error_cause(err, "It was written on cluster \"%s\", and this one is \"%s\".",
                    stored_cluster, cluster);
        error_hint(err, "Set bootstrap.servers as it was, %s.", new_directory_hint);
    } else {
        return true;
    }
    return false;
}

bool identity_claim_kafka(struct store *store, const char *cluster, const char *group,
                          struct error *err)
{
    json_t *identity = read_identity(store, err);
    bool is_claimed = identity != NULL;

    if (client_settings_text(identity, "cluster")) {
        is_claimed = check_kafka(identity, cluster, group, err);
    } else if (identity && cluster) {
        json_object_set_new(identity, "cluster", json_string(cluster));
        json_object_set_new(identity, "group", json_string(group));
        is_claimed = write_identity(store, identity, err);
    }
    json_decref(identity);
    return is_claimed;
}

bool identity_keep(struct store *store, struct store_batch *batch, struct error *err)
{
    struct buffer text = {0};
    enum store_result result =
        store_get(store, NULL, STORE_META, slice_of(identity_key), &text, err);

    if (result == STORE_FOUND) {
        store_batch_put(batch, STORE_META, slice_of(identity_key), buffer_slice(&text));
    }
    buffer_free(&text);
    return result != STORE_FAILED;
}
