#include "log/kafka/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/map.h"
#include "base/thread.h"
#include "base/version.h"

enum {
    LOG_INTERVAL_MS = 30 * 1000,
    LOG_KINDS = 64,
    CLOSE_SECONDS = 2,
    LONGEST_CREDENTIAL = 4096
};

static const struct native_setting common_defaults[] = {
    {"client.software.name", "weir"},
    {"client.software.version", VERSION_TEXT},
    {"reconnect.backoff.max.ms", "1000"},
    {"socket.keepalive.enable", "true"},
    {"socket.nagle.disable", "true"},
    {"log.thread.name", "false"},
    {0},
};

static void note_trouble(struct client *client, const char *text)
{
    pthread_mutex_lock(&client->lock);
    snprintf(client->trouble, sizeof client->trouble, "%s", text);
    pthread_mutex_unlock(&client->lock);
    client->is_troubled = true;
}

void client_note_success(struct client *client)
{
    client->is_troubled = false;
    client->is_refused = false;
}

/* Every client has the same to say of a broker that is down, so one speaks for all. */
static bool is_due(const char *kind)
{
    static _Atomic int64_t quiet_until_ms[LOG_KINDS];
    _Atomic int64_t *until_ms = &quiet_until_ms[map_hash(slice_of(kind)) % LOG_KINDS];
    int64_t now_ms = clock_steady_ms();

    if (now_ms < *until_ms) {
        return false;
    }
    *until_ms = now_ms + LOG_INTERVAL_MS;
    return true;
}

/* On librdkafka's threads. */
static void on_log(const rd_kafka_t *handle, int level, const char *kind, const char *text)
{
    bool is_loss = strcmp(kind, "OFFSET") == 0; /* Records were skipped: always say so. */
    bool matters = level <= LOG_WARNING && strcmp(kind, "CONFWARN") != 0;

    if (handle && strcmp(kind, "FAIL") == 0) {
        note_trouble(rd_kafka_opaque(handle), text);
    }
    logger_write(matters && (is_loss || is_due(kind)) ? LOGGER_WARNING : LOGGER_DEBUG,
                 "Kafka client \"%s\": %s", handle ? rd_kafka_name(handle) : "", text);
}

static void on_error(rd_kafka_t *handle, int code, const char *text, void *opaque)
{
    struct client *client = opaque;

    (void)handle;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        client->is_troubled = true;
        return;
    }
    note_trouble(client, text);
    /* TLS 1.3 turns a client's certificate down after the handshake, so that has no code. */
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL ||
        strstr(text, "SSL alert number")) {
        client->is_refused = true;
    }
}

static bool set_natives(rd_kafka_conf_t *conf, const struct native_setting *natives,
                        struct error *err)
{
    for (; natives && natives->name; natives++) {
        if (!translation_set(conf, natives->name, natives->value, err)) {
            return false;
        }
    }
    return true;
}

/* librdkafka refuses requests that may outlast their transaction, which Java allows. */
static void fit_requests_to_transactions(rd_kafka_conf_t *conf)
{
    int64_t transaction_ms = client_conf_number(conf, "transaction.timeout.ms");
    size_t size = 0;
    char text[24];

    if (rd_kafka_conf_get(conf, "transactional.id", NULL, &size) == RD_KAFKA_CONF_OK &&
        client_conf_number(conf, "socket.timeout.ms") > transaction_ms) {
        snprintf(text, sizeof text, "%" PRId64, transaction_ms);
        rd_kafka_conf_set(conf, "socket.timeout.ms", text, NULL, 0);
    }
}

static rd_kafka_conf_t *make_conf(const struct client_spec *spec, struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();

    if (!set_natives(conf, common_defaults, err) ||
        !translation_set(conf, "client.id", spec->client_id ? spec->client_id : "weir", err) ||
        !set_natives(conf, spec->defaults, err) ||
        !translation_apply(spec->role, spec->settings, conf, err) ||
        !set_natives(conf, spec->fixed, err)) {
        rd_kafka_conf_destroy(conf);
        return NULL;
    }
    fit_requests_to_transactions(conf);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (spec->configure) {
        spec->configure(conf, spec->owner);
    }
    return conf;
}

struct client *client_open(struct log *log, const struct client_spec *spec, struct error *err)
{
    rd_kafka_conf_t *conf = make_conf(spec, err);
    char problem[512];

    if (!conf) {
        return NULL;
    }
    struct client *client = memory_alloc(1, sizeof *client);

    client->log = log;
    client->owner = spec->owner;
    pthread_mutex_init(&client->lock, NULL);
    rd_kafka_conf_set_opaque(conf, client);
    /* An admin client is a consumer with no group, so that asking for a topic creates none. */
    client->handle =
        rd_kafka_new(spec->role == CLIENT_PRODUCER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf,
                     problem, sizeof problem);
    if (!client->handle) {
        error_set(err, ERROR_CONFIG, "could not start a Kafka client with these settings");
        error_cause(err, "%s.", problem);
        rd_kafka_conf_destroy(conf);
        free(client);
        return NULL;
    }
    return client;
}

static void *destroy(void *argument)
{
    struct client *client = argument;

    rd_kafka_destroy(client->handle);
    pthread_mutex_destroy(&client->lock);
    free(client);
    return NULL;
}

/* Leaving a group waits for its coordinator, and a thread may be stuck resolving a name. */
void client_close(struct client *client)
{
    struct timespec deadline;
    pthread_t thread;

    client->owner = NULL;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_SECONDS;
    thread_start(&thread, "kafka-close", destroy, client);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
    }
}

bool client_check_overrides(enum client_role role, json_t *overrides, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (overrides, name, value) {
        if (!translation_check(role, name, json_string_value(value), true, err)) {
            return false;
        }
    }
    return true;
}

int client_patience_ms(const struct client *client)
{
    bool expects_little = client->log->is_interrupted || client->is_troubled;

    return expects_little ? CLIENT_SHORT_PATIENCE_MS : CLIENT_PATIENCE_MS;
}

PRINTF_LIKE(3, 0)
static void set_message(struct error *err, enum error_code code, const char *format,
                        va_list arguments)
{
    struct buffer message = {0};

    buffer_vprintf(&message, format, arguments);
    error_set(err, code, "%s", buffer_text(&message));
    buffer_free(&message);
}

static void explain_wait(struct client *client, const char *otherwise, struct error *err)
{
    pthread_mutex_lock(&client->lock);
    error_cause(err, "%s.", client->is_troubled && *client->trouble ? client->trouble : otherwise);
    pthread_mutex_unlock(&client->lock);
}

bool client_refuse_waiting(struct client *client, struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_message(err, ERROR_UNAVAILABLE, format, arguments);
    va_end(arguments);
    explain_wait(client, "The broker has not answered in time", err);
    return false;
}

static enum error_code classify(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR__DESTROY:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
        return ERROR_UNAVAILABLE;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        return ERROR_NOT_FOUND;
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_GROUP_SUBSCRIBED_TO_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST:
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
        return ERROR_CONFLICT;
    default:
        return ERROR_CONFIG;
    }
}

bool client_refuse(struct client *client, rd_kafka_resp_err_t code, const char *detail,
                   struct error *err, const char *format, ...)
{
    const char *text = detail && *detail ? detail : rd_kafka_err2str(code);
    va_list arguments;

    va_start(arguments, format);
    set_message(err, classify(code), format, arguments);
    va_end(arguments);
    if (err->code == ERROR_UNAVAILABLE) {
        explain_wait(client, text, err);
    } else {
        error_cause(err, "%s%s", text, text[strlen(text) - 1] == '.' ? "" : ".");
    }
    return false;
}

/* Of the calls that wake the brokers' threads, only this one sends nothing and drops nothing. */
void client_resume_fetching(struct client *client)
{
    const rd_kafka_conf_t *conf = rd_kafka_conf(client->handle);
    char user[LONGEST_CREDENTIAL] = "";
    char password[LONGEST_CREDENTIAL] = "";
    size_t user_size = sizeof user;
    size_t password_size = sizeof password;

    rd_kafka_conf_get(conf, "sasl.username", user, &user_size);
    rd_kafka_conf_get(conf, "sasl.password", password, &password_size);
    if (user_size <= sizeof user && password_size <= sizeof password) {
        rd_kafka_sasl_set_credentials(client->handle, user, password);
    }
}

rd_kafka_resp_err_t client_produce(struct client *client, rd_kafka_topic_t *topic,
                                   const struct topic_record *sent)
{
    const struct record *record = &sent->record;
    rd_kafka_headers_t *headers =
        record->header_count ? rd_kafka_headers_new(record->header_count) : NULL;

    for (size_t i = 0; i < record->header_count; i++) {
        const struct record_header *header = &record->headers[i];

        rd_kafka_header_add(headers, header->name.data ? header->name.data : "",
                            (ssize_t)header->name.length, header->value.data,
                            (ssize_t)header->value.length);
    }
    /* To librdkafka, a timestamp of 0 means now. */
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->handle, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(sent->partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(record->key.data, record->key.length),
        RD_KAFKA_V_VALUE((void *)record->value.data, record->value.length),
        RD_KAFKA_V_TIMESTAMP(record->timestamp_ms < 0 ? 0 : record->timestamp_ms),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);

    if (code && headers) {
        rd_kafka_headers_destroy(headers);
    }
    return code;
}

struct topic_record client_record_of(const rd_kafka_message_t *message, struct arena *arena)
{
    struct topic_record out = {
        .topic = rd_kafka_topic_name(message->rkt),
        .partition = message->partition,
        .record = {.key = {message->key, message->key_len},
                   .value = {message->payload, message->len},
                   .timestamp_ms = rd_kafka_message_timestamp(message, NULL),
                   .offset = (uint64_t)message->offset},
    };
    rd_kafka_headers_t *found;

    if (rd_kafka_message_headers(message, &found) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return out;
    }
    size_t count = rd_kafka_header_cnt(found);
    struct record_header *headers = arena_alloc(arena, count, sizeof *headers);

    for (size_t i = 0; i < count; i++) {
        const char *name;
        const void *value;

        rd_kafka_header_get_all(found, i, &name, &value, &headers[i].value.length);
        headers[i].name = slice_of(name);
        headers[i].value.data = value;
    }
    out.record.headers = headers;
    out.record.header_count = count;
    return out;
}

int64_t client_conf_number(const rd_kafka_conf_t *conf, const char *name)
{
    char text[32] = "";
    size_t size = sizeof text;

    rd_kafka_conf_get(conf, name, text, &size);
    return strtoll(text, NULL, 10);
}

struct group_offset client_offset_of(const rd_kafka_topic_partition_t *place, struct arena *arena)
{
    struct slice metadata = {place->metadata, place->metadata_size};

    return (struct group_offset){
        .topic = arena_string(arena, place->topic),
        .partition = place->partition,
        .offset = place->offset >= 0 ? place->offset : GROUP_NO_OFFSET,
        .metadata = metadata.length ? arena_text(arena, metadata) : NULL,
    };
}

void client_add_offset(rd_kafka_topic_partition_list_t *places, const struct group_offset *offset)
{
    rd_kafka_topic_partition_t *place =
        rd_kafka_topic_partition_list_add(places, offset->topic, offset->partition);

    place->offset = offset->offset >= 0 ? offset->offset : RD_KAFKA_OFFSET_INVALID;
    if (offset->metadata) {
        place->metadata = memory_string(offset->metadata); /* The list frees it. */
        place->metadata_size = strlen(offset->metadata);
    }
}
