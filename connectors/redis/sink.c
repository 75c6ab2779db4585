/* A batch is one transaction of SET and DEL, sent in one piece, so a retry does no harm. */
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "common/option_rows.h"
#include "common/record_text.h"
#include "format/record/datum.h"
#include "format/record/failure.h"
#include "redis/redis.h"

struct sink_config {
    const char *address;
    const char *user;
    const char *password;
    int64_t database;
    const char *key_format;
    int64_t connect_timeout_ms;
    int64_t operation_timeout_ms;
    int64_t retry_delay_ms;
    bool uses_tls;
    const char *unused;
};

struct sink_task {
    const struct sink_config *config;
    struct weir_task_host *host;
    redisContext *link; /* NULL while there is none. */
    struct buffer key;
    struct buffer value;
};

#define FIELD(name) offsetof(struct sink_config, name)
#define ONLY(key, value, text)                                                                     \
    {                                                                                              \
        .name = (key), .type = WEIR_CHOICE, .offset = FIELD(unused), .default_value = (value),     \
        .choices = (const char *const[]){value, NULL}, .doc = (text)                               \
    }

/* Returns the port, or 0 if it is not one. An IPv6 address stands in brackets. */
static int split_address(const char *address, struct slice *host)
{
    const char *bracket = address[0] == '[' ? strchr(address, ']') : NULL;
    const char *colon = strchr(bracket ? bracket : address, ':');
    const char *end = bracket ? bracket : colon ? colon : address + strlen(address);
    int64_t port = 6379;

    *host = slice_from((struct slice){address, (size_t)(end - address)}, bracket != NULL);
    if (colon && !text_to_integer(slice_of(colon + 1), &port)) {
        return 0;
    }
    return port > 0 && port <= UINT16_MAX && host->length && !strchr(address, ',') ? (int)port : 0;
}

static const char *check_plain(const char *uses_tls)
{
    return strcasecmp(uses_tls, "true") == 0
               ? "The Redis sink has no TLS. Reach such a server through a tunnel, such as stunnel."
               : NULL;
}

static const char *check_address(const char *address)
{
    if (strstr(address, "://")) {
        return strncasecmp(address, "rediss:", strlen("rediss:")) == 0
                   ? check_plain("true")
                   : "Give host:port, and not a URL. The login has keys of its own.";
    }
    return split_address(address, &(struct slice){0}) ? NULL : "Give one server, as host:port.";
}

static const struct weir_option sink_options[] = {
    {.name = "redis.hosts",
     .offset = FIELD(address),
     .default_value = "localhost:6379",
     .check = check_address,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The server, as host:port."},
    TEXT("redis.username", user, "default", "The user to log in as, if there is a password."),
    OPTION(WEIR_SECRET, "redis.password", password, "", "The user's password."),
    NUMBER("redis.database", database, "1", 0, "The number of the database."),
    TEXT("redis.key.format", key_format, "${key}", "The key, with ${topic}, ${key} and ${FIELD}."),
    NUMBER("redis.socket.connect.timeout.ms", connect_timeout_ms, "10000", 1,
           "How long connecting may take."),
    NUMBER("redis.operation.timeout.ms", operation_timeout_ms, "10000", 1,
           "How long an answer may take."),
    NUMBER("redis.connection.retry.delay.ms", retry_delay_ms, "0", 0,
           "The pause before a retry. 0 starts short and grows."),
    ONLY("redis.client.mode", "Standalone", "Redis Cluster is not supported."),
    {.name = "redis.ssl.enabled",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(uses_tls),
     .default_value = "false",
     .check = check_plain,
     .doc = "TLS is not supported."},
    ONLY("redis.data.type", "Sets", "Values are stored with SET."),
    {0},
};

static void *sink_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct sink_task *task = memory_alloc(1, sizeof *task);

    (void)err;
    task->config = config;
    task->host = host;
    return task;
}

static void sink_stop(void *context)
{
    struct sink_task *task = context;

    redisFree(task->link);
    buffer_free(&task->key);
    buffer_free(&task->value);
    free(task);
}

static bool may_pass(const char *refusal)
{
    static const char *const codes[] = {"LOADING", "BUSY",       "OOM",        "READONLY",
                                        "MISCONF", "MASTERDOWN", "NOREPLICAS", "ERR max number"};

    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (slice_starts_with(slice_of(refusal), slice_of(codes[i]))) {
            return true;
        }
    }
    return false;
}

/* Ends the connection, and with it any transaction. */
static bool fail(struct sink_task *task, const char *cause, bool is_retriable,
                 struct weir_error *err)
{
    failure_set(err, CONNECT_EXCEPTION, "could not write to Redis at %s", task->config->address);
    snprintf(err->cause, sizeof err->cause, "%s", cause);
    err->retriable = is_retriable;
    err->retry_after_ms = task->config->retry_delay_ms;
    redisFree(task->link);
    task->link = NULL;
    return false;
}

static const redisReply *find_error(const redisReply *reply)
{
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++) {
        if (reply->element[i]->type == REDIS_REPLY_ERROR) {
            return reply->element[i];
        }
    }
    return reply->type == REDIS_REPLY_ERROR ? reply : NULL;
}

static bool read_replies(struct sink_task *task, size_t count, struct weir_error *err)
{
    bool is_well = true;

    for (size_t i = 0; is_well && i < count; i++) {
        void *reply;

        if (redisGetReply(task->link, &reply) != REDIS_OK) {
            return fail(task, task->link->errstr, true, err);
        }
        const redisReply *refusal = find_error(reply);

        is_well = !refusal || fail(task, refusal->str, may_pass(refusal->str), err);
        freeReplyObject(reply);
    }
    return is_well;
}

static struct timeval duration_of(int64_t millis)
{
    return (struct timeval){millis / 1000, millis % 1000 * 1000};
}

static bool connect_once(struct sink_task *task, struct weir_error *err)
{
    const struct sink_config *config = task->config;
    struct slice host;

    if (task->link) {
        return true;
    }
    int port = split_address(config->address, &host);

    buffer_set(&task->key, host);
    task->link = redisConnectWithTimeout(buffer_text(&task->key), port,
                                         duration_of(config->connect_timeout_ms));
    if (task->link->err || redisSetTimeout(task->link, duration_of(config->operation_timeout_ms))) {
        return fail(task, task->link->errstr, true, err);
    }
    /* Servers before version 6 know no users. */
    if (config->password[0] && strcmp(config->user, "default") == 0) {
        redisAppendCommand(task->link, "AUTH %s", config->password);
    } else if (config->password[0]) {
        redisAppendCommand(task->link, "AUTH %s %s", config->user, config->password);
    }
    redisAppendCommand(task->link, "SELECT %d", (int)config->database);
    return read_replies(task, config->password[0] ? 2 : 1, err);
}

static bool queue_record(struct sink_task *task, const struct weir_record *record,
                         struct weir_error *err)
{
    const struct weir_datum *value = &record->value;

    task->key.length = 0;
    task->value.length = 0;
    if (!record_text_fill(task->config->key_format, record, NULL, &task->key, err)) {
        return false;
    }
    if (value->type == WEIR_DATUM_STRING || value->type == WEIR_DATUM_BYTES) {
        record_text_append(value, &task->value);
    } else if (!datum_is_null(value) &&
               !record_text_append_json(record, task->host->workspace, &task->value, err)) {
        return false;
    }
    const char *words[] = {datum_is_null(value) ? "DEL" : "SET", buffer_text(&task->key),
                           buffer_text(&task->value)};
    size_t lengths[] = {strlen(words[0]), task->key.length, task->value.length};

    redisAppendCommandArgv(task->link, datum_is_null(value) ? 2 : 3, words, lengths);
    return true;
}

static bool sink_put(void *context, const struct weir_record *records, size_t count,
                     struct weir_error *err)
{
    struct sink_task *task = context;
    struct weir_task_host *host = task->host;
    struct weir_error unfit;

    if (!connect_once(task, err)) {
        return false;
    }
    for (size_t first = 0; first < count && host->delivered(host, first);) {
        size_t end = first;

        redisAppendCommand(task->link, "MULTI");
        while (end < count && queue_record(task, &records[end], &unfit)) {
            end++;
        }
        redisAppendCommand(task->link, "EXEC");
        if (!read_replies(task, end - first + 2, err)) {
            return false;
        }
        if (!host->delivered(host, end)) {
            break;
        }
        if (end < count && !host->reject(host, end, &unfit)) {
            return false;
        }
        first = end + 1;
    }
    return true;
}

const struct weir_sink redis_sink = {
    .about = {.name = "com.github.jcustenborder.kafka.connect.redis.RedisSinkConnector",
              .alias = "redis",
              .version = VERSION_TEXT,
              .options = sink_options,
              .config_size = sizeof(struct sink_config)},
    .task_class_name = "com.github.jcustenborder.kafka.connect.redis.RedisSinkTask",
    .start = sink_start,
    .put = sink_put,
    .stop = sink_stop,
};
