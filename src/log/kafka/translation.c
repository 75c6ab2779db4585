#include "log/kafka/translation.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/arena.h"
#include "base/text.h"
#include "log/kafka/security.h"

enum treatment {
    PASSED,    /* librdkafka has it, under this name or `native`. */
    CONVERTED, /* `convert` sets what it stands for. */
    ELSEWHERE, /* Weir reads it, alone or with others. */
    MOOT,      /* It tunes a part of Java's client that is not here. */
    FIXED,     /* Only the value in `native` will do, and `remedy` says why. */
    REFUSED,
};

struct setting {
    const char *name;       /* One that ends in a dot stands for all that begin so. */
    enum client_role roles; /* 0 for all. */
    enum treatment treatment;
    const char *native;
    bool (*convert)(rd_kafka_conf_t *conf, const char *value, struct error *err);
    const char *remedy;
    bool is_verbatim;    /* A secret, which is not trimmed. */
    bool is_server_only; /* It names a file or a service, or reaches a command line. */
    bool has_default_at_minus_one;
};

bool translation_set(rd_kafka_conf_t *conf, const char *name, const char *value, struct error *err)
{
    char problem[512];

    /* Only numbers and choices can be wrong, so the message holds no secret. */
    if (rd_kafka_conf_set(conf, name, value, problem, sizeof problem) == RD_KAFKA_CONF_OK) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value");
    error_cause(err, "%.*s.", SLICE_ARGUMENTS(text_trim(slice_of(problem))));
    return false;
}

/* Java allows more than librdkafka does, so a number is brought into its range. */
static bool set_scaled(rd_kafka_conf_t *conf, const char *name, const char *value, int64_t divisor,
                       int64_t least, int64_t most, struct error *err)
{
    char text[24];
    int64_t number;

    if (!text_to_integer(slice_of(value), &number) || number < 0) {
        error_set(err, ERROR_CONFIG, "invalid value \"%s\"", value);
        error_hint(err, "Give a whole number.");
        return false;
    }
    number /= divisor;
    snprintf(text, sizeof text, "%" PRId64, number < least ? least : number > most ? most : number);
    return translation_set(conf, name, text, err);
}

static bool convert_buffer(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "queue.buffering.max.kbytes", value, 1024, 1, INT32_MAX, err) &&
           set_scaled(conf, "queue.buffering.max.messages", value, 256, 1, INT32_MAX, err);
}

static bool convert_request_size(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "message.max.bytes", value, 1, 1000, 1000000000, err);
}

static bool convert_batch_size(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "batch.size", value, 1, 1, INT32_MAX, err);
}

static bool convert_fetch_size(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "fetch.max.bytes", value, 1, 1000, 1000000000, err) &&
           translation_set(conf, "message.max.bytes", "1000", err);
}

static bool convert_request_timeout(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "socket.timeout.ms", value, 1, 1000, 300000, err);
}

static bool convert_poll_interval(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "max.poll.interval.ms", value, 1, 1, 86400000, err);
}

static bool convert_metadata_age(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return set_scaled(conf, "topic.metadata.refresh.interval.ms", value, 1, 100, 3600000, err);
}

static bool convert_delivery_timeout(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    /* Connect's own value for "never". */
    return translation_set(conf, "message.timeout.ms", strcmp(value, "2147483647") ? value : "0",
                           err);
}

static bool convert_reset(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return translation_set(conf, "auto.offset.reset", strcasecmp(value, "none") ? value : "error",
                           err);
}

static bool convert_identification(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    return translation_set(conf, "ssl.endpoint.identification.algorithm", *value ? value : "none",
                           err);
}

/* Assignors that librdkafka lacks are left out of the list, as a group would pass them over. */
static bool convert_assignors(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    const char *range = strcasestr(value, "range");
    const char *round_robin = strcasestr(value, "roundrobin");
    const char *both =
        range && round_robin && range < round_robin ? "range,roundrobin" : "roundrobin,range";

    if (!range && !round_robin) {
        error_set(err, ERROR_CONFIG, "unsupported value \"%s\"", value);
        error_hint(err, "Give org.apache.kafka.clients.consumer.RangeAssignor or "
                        "RoundRobinAssignor.");
        return false;
    }
    const char *one = range ? "range" : "roundrobin";

    return translation_set(conf, "partition.assignment.strategy", range && round_robin ? both : one,
                           err);
}

static const char no_java[] = "Weir loads no Java classes. Remove the setting.";
static const char own_bytes[] = "Records are made by converters. Remove the setting.";

static const struct setting settings[] = {
    /* Connections */
    {.name = "bootstrap.servers"},
    {.name = "client.id"},
    {.name = "client.rack"},
    {.name = "client.dns.lookup", .treatment = MOOT},
    {.name = "broker.address.family"},
    {.name = "broker.address.ttl"},
    {.name = "connections.max.idle.ms", .has_default_at_minus_one = true},
    {.name = "metadata.max.age.ms", .treatment = CONVERTED, .convert = convert_metadata_age},
    {.name = "metadata.max.idle.ms", .treatment = MOOT},
    {.name = "metadata.recovery.", .treatment = MOOT},
    {.name = "receive.buffer.bytes",
     .native = "socket.receive.buffer.bytes",
     .has_default_at_minus_one = true},
    {.name = "send.buffer.bytes",
     .native = "socket.send.buffer.bytes",
     .has_default_at_minus_one = true},
    {.name = "reconnect.backoff.ms"},
    {.name = "reconnect.backoff.max.ms"},
    {.name = "request.timeout.ms", .treatment = CONVERTED, .convert = convert_request_timeout},
    {.name = "retry.backoff.ms"},
    {.name = "retry.backoff.max.ms", .treatment = MOOT},
    {.name = "retries"},
    {.name = "default.api.timeout.ms", .treatment = MOOT},
    {.name = "socket.connection.setup.timeout.ms"},
    {.name = "socket.connection.setup.timeout.max.ms", .treatment = MOOT},
    {.name = "socket.keepalive.enable"},
    {.name = "socket.nagle.disable"},
    {.name = "socket.timeout.ms"},
    {.name = "metrics.", .treatment = MOOT},
    {.name = "enable.metrics.push", .treatment = MOOT},
    {.name = "metric.reporters", .treatment = FIXED, .native = "", .remedy = no_java},
    {.name = "interceptor.classes", .treatment = FIXED, .native = "", .remedy = no_java},

    /* SASL */
    {.name = "security.protocol"},
    {.name = "security.providers", .treatment = REFUSED, .remedy = no_java},
    {.name = "sasl.mechanism"},
    {.name = "sasl.mechanisms"},
    {.name = "sasl.jaas.config", .treatment = CONVERTED, .convert = security_convert_jaas},
    {.name = "sasl.username", .is_verbatim = true},
    {.name = "sasl.password", .is_verbatim = true},
    {.name = "sasl.kerberos.service.name", .is_server_only = true},
    {.name = "sasl.kerberos.principal", .is_server_only = true},
    {.name = "sasl.kerberos.keytab", .is_server_only = true},
    {.name = "sasl.kerberos.min.time.before.relogin"},
    {.name = "sasl.kerberos.ticket.", .treatment = MOOT},
    {.name = "sasl.oauthbearer.method", .is_server_only = true},
    {.name = "sasl.oauthbearer.token.endpoint.url", .is_server_only = true},
    {.name = "sasl.oauthbearer.client.id"},
    {.name = "sasl.oauthbearer.client.secret", .is_verbatim = true},
    {.name = "sasl.oauthbearer.scope"},
    {.name = "sasl.oauthbearer.extensions"},
    {.name = "sasl.client.callback.handler.class", .treatment = REFUSED, .remedy = no_java},
    {.name = "sasl.login.callback.handler.class", .treatment = REFUSED, .remedy = no_java},
    {.name = "sasl.login.class", .treatment = REFUSED, .remedy = no_java},
    {.name = "sasl.login.", .treatment = MOOT},

    /* TLS, by Java's names and then by librdkafka's */
    {.name = "ssl.endpoint.identification.algorithm",
     .treatment = CONVERTED,
     .convert = convert_identification},
    {.name = "ssl.truststore.location", .treatment = ELSEWHERE, .is_server_only = true},
    {.name = "ssl.truststore.password", .treatment = ELSEWHERE},
    {.name = "ssl.truststore.type", .treatment = ELSEWHERE},
    {.name = "ssl.truststore.certificates", .treatment = ELSEWHERE},
    {.name = "ssl.keystore.location", .treatment = ELSEWHERE, .is_server_only = true},
    {.name = "ssl.keystore.password", .treatment = ELSEWHERE},
    {.name = "ssl.keystore.type", .treatment = ELSEWHERE},
    {.name = "ssl.keystore.key", .treatment = ELSEWHERE},
    {.name = "ssl.keystore.certificate.chain", .treatment = ELSEWHERE},
    {.name = "ssl.key.password", .is_verbatim = true},
    {.name = "ssl.protocol", .treatment = MOOT},
    {.name = "ssl.enabled.protocols", .treatment = MOOT},
    {.name = "ssl.keymanager.algorithm", .treatment = MOOT},
    {.name = "ssl.trustmanager.algorithm", .treatment = MOOT},
    {.name = "ssl.secure.random.implementation", .treatment = MOOT},
    {.name = "ssl.provider", .treatment = REFUSED, .remedy = no_java},
    {.name = "ssl.engine.factory.class", .treatment = REFUSED, .remedy = no_java},
    {.name = "ssl.cipher.suites"},
    {.name = "ssl.ca.location", .is_server_only = true},
    {.name = "ssl.crl.location", .is_server_only = true},
    {.name = "ssl.certificate.location", .is_server_only = true},
    {.name = "ssl.key.location", .is_server_only = true},
    {.name = "ssl.ca.pem"},
    {.name = "ssl.certificate.pem"},
    {.name = "ssl.key.pem"},
    {.name = "enable.ssl.certificate.verification"},

#define PRODUCER(text) .name = (text), .roles = CLIENT_PRODUCER
    {PRODUCER("acks")},
    {PRODUCER("batch.size"), .treatment = CONVERTED, .convert = convert_batch_size},
    {PRODUCER("buffer.memory"), .treatment = CONVERTED, .convert = convert_buffer},
    {PRODUCER("compression.type")},
    {PRODUCER("compression.gzip.level"), .native = "compression.level"},
    {PRODUCER("compression.lz4.level"), .native = "compression.level"},
    {PRODUCER("compression.zstd.level"), .native = "compression.level"},
    {PRODUCER("delivery.timeout.ms"), .treatment = CONVERTED, .convert = convert_delivery_timeout},
    {PRODUCER("enable.idempotence")},
    {PRODUCER("linger.ms")},
    {PRODUCER("max.block.ms"), .treatment = MOOT},
    {PRODUCER("max.in.flight.requests.per.connection")},
    {PRODUCER("max.request.size"), .treatment = CONVERTED, .convert = convert_request_size},
    {PRODUCER("transaction.timeout.ms")},
    {PRODUCER("transactional.id"), .treatment = REFUSED,
     .remedy = "Weir names its own transactions. Set exactly.once.source.support instead."},
    {PRODUCER("partitioner.class"), .treatment = FIXED,
     .native = "org.apache.kafka.clients.producer.internals.DefaultPartitioner", .remedy = no_java},
    {PRODUCER("partitioner.ignore.keys"), .treatment = FIXED, .native = "false",
     .remedy = "A record with a key always goes by its hash."},
    {PRODUCER("partitioner."), .treatment = MOOT},
    {PRODUCER("key.serializer"), .treatment = FIXED,
     .native = "org.apache.kafka.common.serialization.ByteArraySerializer", .remedy = own_bytes},
    {PRODUCER("value.serializer"), .treatment = FIXED,
     .native = "org.apache.kafka.common.serialization.ByteArraySerializer", .remedy = own_bytes},

#define CONSUMER(text) .name = (text), .roles = CLIENT_CONSUMER
    {CONSUMER("allow.auto.create.topics"), .treatment = MOOT},
    {CONSUMER("auto.commit.interval.ms"), .treatment = MOOT},
    {CONSUMER("auto.offset.reset"), .treatment = CONVERTED, .convert = convert_reset},
    {CONSUMER("check.crcs")},
    {CONSUMER("enable.auto.commit"), .treatment = FIXED, .native = "false",
     .remedy = "Weir commits an offset once the sink has its record."},
    {CONSUMER("exclude.internal.topics"), .treatment = FIXED, .native = "true",
     .remedy = "A pattern never matches an internal topic. List it by name instead."},
    {CONSUMER("fetch.max.bytes"), .treatment = CONVERTED, .convert = convert_fetch_size},
    {CONSUMER("fetch.max.wait.ms"), .native = "fetch.wait.max.ms"},
    {CONSUMER("fetch.min.bytes")},
    {CONSUMER("group.id"), .treatment = ELSEWHERE},
    {CONSUMER("group.instance.id")},
    {CONSUMER("group.protocol"), .treatment = FIXED, .native = "classic",
     .remedy = "Weir speaks only the classic group protocol."},
    {CONSUMER("heartbeat.interval.ms")},
    {CONSUMER("isolation.level")},
    {CONSUMER("max.partition.fetch.bytes")},
    {CONSUMER("max.poll.interval.ms"), .treatment = CONVERTED, .convert = convert_poll_interval},
    {CONSUMER("max.poll.records"), .treatment = ELSEWHERE},
    {CONSUMER("partition.assignment.strategy"), .treatment = CONVERTED,
     .convert = convert_assignors},
    {CONSUMER("session.timeout.ms")},
    {CONSUMER("queued.min.messages")},
    {CONSUMER("queued.max.messages.kbytes")},
    {CONSUMER("key.deserializer"), .treatment = FIXED,
     .native = "org.apache.kafka.common.serialization.ByteArrayDeserializer", .remedy = own_bytes},
    {CONSUMER("value.deserializer"), .treatment = FIXED,
     .native = "org.apache.kafka.common.serialization.ByteArrayDeserializer", .remedy = own_bytes},
};

static const struct setting *find_setting(enum client_role role, const char *name,
                                          struct error *err)
{
    struct suggestion suggestion = {.wanted = name};

    for (const struct setting *setting = settings; setting < settings + COUNT_OF(settings);
         setting++) {
        size_t length = strlen(setting->name);
        bool is_prefix = setting->name[length - 1] == '.';

        if (setting->roles && setting->roles != role) {
            continue;
        }
        if (strncmp(name, setting->name, length + !is_prefix) == 0) {
            return setting;
        }
        suggestion_offer(&suggestion, setting->name);
    }
    error_set(err, ERROR_CONFIG, "Weir's Kafka client has no such setting");
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    } else {
        error_hint(err, "Remove it. docs/kafka.md lists those that it has.");
    }
    return NULL;
}

static bool apply_setting(const struct setting *setting, const char *name, const char *value,
                          rd_kafka_conf_t *conf, struct error *err)
{
    switch (setting->treatment) {
    case PASSED:
        return (setting->has_default_at_minus_one && strcmp(value, "-1") == 0) ||
               translation_set(conf, setting->native ? setting->native : name, value, err);
    case CONVERTED:
        return setting->convert(conf, value, err);
    case ELSEWHERE:
    case MOOT:
        return true;
    case FIXED:
        if (strcasecmp(value, setting->native) == 0) {
            return true;
        }
        error_set(err, ERROR_CONFIG, "unsupported value \"%s\"", value);
        break;
    case REFUSED:
        error_set(err, ERROR_CONFIG, "it is not supported");
        break;
    }
    error_hint(err, "%s", setting->remedy);
    return false;
}

/* Returns the setting, or NULL on failure. */
static const struct setting *translate(enum client_role role, const char *name, const char *value,
                                       rd_kafka_conf_t *conf, struct error *err)
{
    const struct setting *setting = find_setting(role, name, err);
    struct arena arena = {0};

    if (setting && !setting->is_verbatim) {
        value = arena_text(&arena, text_trim(slice_of(value)));
    }
    if (!setting || !apply_setting(setting, name, value, conf, err)) {
        error_context(err, "Kafka client setting \"%s\"", name);
        setting = NULL;
    }
    arena_free(&arena);
    return setting;
}

bool translation_check(enum client_role role, const char *name, const char *value, bool is_override,
                       struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const struct setting *setting = translate(role, name, value, conf, err);

    rd_kafka_conf_destroy(conf);
    if (setting && is_override && setting->is_server_only) {
        error_set(err, ERROR_CONFIG, "a connector may not override Kafka client setting \"%s\"",
                  name);
        error_hint(err, "Set it for the server. A connector can give keys and certificates as PEM, "
                        "in ssl.keystore.key, ssl.keystore.certificate.chain and "
                        "ssl.truststore.certificates.");
        return false;
    }
    return setting != NULL;
}

bool translation_apply(enum client_role role, json_t *values, rd_kafka_conf_t *conf,
                       struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        const struct setting *setting = translate(role, name, json_string_value(value), conf, err);

        if (!setting) {
            return false;
        }
        if (setting->treatment == MOOT) {
            client_settings_warn_unused(name, "on Weir's Kafka client");
        }
    }
    return security_apply_stores(values, conf, err);
}
