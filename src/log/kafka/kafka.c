#include "log/kafka/kafka.h"

#include <stdlib.h>

#include "log/annex.h"
#include "log/embedded/embedded.h"
#include "log/identity.h"
#include "log/kafka/admin.h"
#include "log/kafka/changelog.h"
#include "log/kafka/restore.h"

enum {
    /* Before it, librdkafka sends a wrong nonce, which only brokers before 4.0 put up with. */
    SCRAM_FIXED_VERSION = 0x02060100
};

json_t *cluster_own_settings(struct log *log)
{
    return client_settings_merge(log->settings, CLIENT_ANY, NULL);
}

static bool commit(struct log *log, const struct outbox_entry *records, struct store_batch *state,
                   struct error *err)
{
    return changelog_commit(cluster_of(log)->changelog, records, state, err);
}

/* A commit is in Kafka by the time it returns. */
static bool sync_nothing(struct log *log, struct error *err)
{
    (void)log;
    (void)err;
    return true;
}

static bool check_override(enum client_role role, const char *name, const char *value,
                           struct error *err)
{
    return translation_check(role, name, value, true, err);
}

static void close_cluster(struct log *log)
{
    struct cluster *cluster = cluster_of(log);

    if (cluster->changelog) {
        changelog_close(cluster->changelog);
    }
    if (cluster->admin && !cluster->annex) {
        client_close(cluster->admin);
    }
}

static const struct log_backend kafka_backend = {
    .is_remote = true,
    .close = close_cluster,
    .commit = commit,
    .sync = sync_nothing,
    .check_setting = check_override,
    .topics = &kafka_topics,
    .producer = &kafka_producer,
    .consumer = &kafka_consumer,
    .groups = &kafka_groups,
    .follower = &kafka_follower,
};

static bool check_setting(const char *name, const char *value, struct error *err)
{
    const char *bare = name;
    enum client_role role = client_settings_split(&bare);

    if (embedded_takes_setting(name)) {
        error_set(err, ERROR_CONFIG, "setting \"%s\" is for the embedded log", name);
        error_hint(err, "With bootstrap.servers it is the broker's. Set it there.");
        return false;
    }
    if (strcmp(name, "consumer.group.id") == 0) {
        error_set(err, ERROR_CONFIG, "setting \"%s\" would put all sinks in one group", name);
        error_hint(err, "Set consumer.override.group.id on a connector instead.");
        return false;
    }
    return !client_settings_knows(name) || translation_check(role, bare, value, false, err);
}

static bool check_settings(json_t *settings, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (settings, name, value) {
        if (!check_setting(name, json_string_value(value), err)) {
            return false;
        }
    }
    return true;
}

static bool read_cluster_id(struct cluster *cluster, struct error *err)
{
    rd_kafka_t *handle = cluster->admin->handle;
    /* A short wait, so that a refusal or a signal is seen soon. */
    char *id = rd_kafka_clusterid(handle, 500);

    rd_kafka_poll(handle, 0);
    if (id) {
        cluster->log.cluster_id = memory_string(id);
        rd_kafka_mem_free(handle, id);
        client_note_success(cluster->admin);
        return true;
    }
    client_refuse_waiting(cluster->admin, err, "could not reach Kafka at \"%s\"",
                          client_settings_text(cluster->log.settings, "bootstrap.servers"));
    if (cluster->admin->is_refused) {
        err->code = ERROR_CONFIG;
        error_hint(err, "Check security.protocol and the sasl.* and ssl.* settings.%s",
                   strstr(err->cause, "SCRAM") && rd_kafka_version() < SCRAM_FIXED_VERSION
                       ? " From Kafka 4.0 on, SCRAM also needs librdkafka 2.6.1 or later, and this "
                         "machine's is older."
                       : "");
    }
    return false;
}

static bool connect_to_cluster(struct cluster *cluster, const char *group, struct wait *wait,
                               struct error *err)
{
    struct log *log = &cluster->log;

    if (!identity_claim_kafka(log->store, NULL, group, err)) {
        return false;
    }
    cluster->admin = admin_open(log, NULL, err);
    if (!cluster->admin) {
        return false;
    }
    while (!read_cluster_id(cluster, err)) {
        if (!wait_goes_on(wait, err)) {
            return false;
        }
    }
    return identity_claim_kafka(log->store, log->cluster_id, group, err);
}

struct log *kafka_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                       struct error *err)
{
    struct cluster *cluster = memory_alloc(1, sizeof *cluster);
    struct log *log = &cluster->log;
    struct wait wait = wait_begin(log, is_stopping);
    const char *group = client_settings_text(settings, "group.id");

    log_init(log, &kafka_backend, store, settings);
    struct checkpoint checkpoint;

    if (!check_settings(settings, err) || !changelog_check_group(group, err) ||
        !connect_to_cluster(cluster, group, &wait, err) ||
        !checkpoint_read(store, &checkpoint, err)) {
        log_close(log);
        return NULL;
    }
    log->standing.offset = checkpoint.offset;
    return log;
}

bool kafka_take_over(struct log *log, bool (*is_stopping)(void), struct error *err)
{
    struct wait wait = wait_begin(log, is_stopping);

    cluster_of(log)->changelog =
        changelog_open(log, client_settings_text(log->settings, "group.id"), &wait, err);
    return cluster_of(log)->changelog != NULL;
}

struct log *annex_open(struct log *main_log, struct store *store, uint32_t number,
                       struct error *err)
{
    struct cluster *cluster = memory_alloc(1, sizeof *cluster);
    const char *group = client_settings_text(main_log->settings, "group.id");
    struct log *log = &cluster->log;
    struct checkpoint checkpoint;

    log_init(log, &kafka_backend, store, main_log->settings);
    log->cluster_id = memory_string(main_log->cluster_id);
    cluster->admin = cluster_of(main_log)->admin;
    cluster->annex = number;
    if (!identity_claim_kafka(store, log->cluster_id, group, err) ||
        !checkpoint_read(store, &checkpoint, err)) {
        log_close(log);
        return NULL;
    }
    log->standing.offset = checkpoint.offset;
    return log;
}

void annex_step_down(struct log *annex)
{
    struct cluster *cluster = cluster_of(annex);

    if (cluster->changelog) {
        changelog_close(cluster->changelog);
        cluster->changelog = NULL;
    }
    annex->standing.confirmed_ms = 0;
    annex->is_replaced = false;
    annex->is_interrupted = false;
}

bool annex_forget(struct log *annex, struct error *err)
{
    struct checkpoint checkpoint = {0};

    annex->standing.offset = 0;
    return checkpoint_start_again(&checkpoint, annex->store, err);
}
