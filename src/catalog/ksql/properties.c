#include "catalog/ksql/properties.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "catalog/ksql/requests.h"

static const char booleans[] = "true false";
static const char formats[] = "KAFKA JSON DELIMITED NONE AVRO JSON_SR";

static const struct property {
    const char *name;
    const char *usual;   /* NULL if it has none. */
    const char *choices; /* With spaces between. NULL for a number, and "" for any text. */
} honoured[] = {
    {"auto.offset.reset", NULL, "earliest latest"},
    {"cache.max.bytes.buffering", "10000000", NULL},
    {"default.dsl.store", "rocksDB", "rocksDB in_memory"},
    {"ksql.cast.strings.preserve.nulls", "true", booleans},
    {"ksql.functions.collect_list.limit", NULL, NULL},
    {"ksql.functions.collect_set.limit", NULL, NULL},
    {"ksql.insert.into.values.enabled", "true", booleans},
    {"ksql.lambdas.enabled", "true", booleans},
    {"ksql.nested.error.set.null", "true", booleans},
    {"ksql.output.topic.name.prefix", "", ""},
    {"ksql.persistence.default.format.key", "KAFKA", formats},
    {"ksql.persistence.default.format.value", NULL, formats},
    {"ksql.persistence.wrap.single.values", NULL, booleans},
    {"ksql.query.pull.enable.standby.reads", "true", booleans},
    {"ksql.query.pull.max.allowed.offset.lag", NULL, NULL},
    {"ksql.query.pull.table.scan.enabled", "true", booleans},
    /* Weir has only one way for each of these. */
    {"ksql.create.or.replace.enabled", "true", "true"},
    {"ksql.fail.on.deserialization.error", "false", "false"},
    {"ksql.headers.columns.enabled", "true", "true"},
    {"ksql.pull.queries.enable", "true", "true"},
    {"ksql.query.pull.limit.clause.enabled", "true", "true"},
    {"ksql.query.pull.stream.enabled", "true", "true"},
    {"ksql.rowpartition.rowoffset.enabled", "true", "true"},
    {"ksql.source.table.materialization.enabled", "true", "true"},
    {"ksql.suppress.enabled", "true", "true"},
    {"ksql.timestamp.throw.on.invalid", "false", "false"},
    {"ksql.variable.substitution.enable", "true", "true"},
    /* Exactly once is also at least once. */
    {"processing.guarantee", "exactly_once_v2", "exactly_once_v2 exactly_once at_least_once"},
};

/* These say how ksqlDB, Kafka Streams or their clients do the work, and not what comes of it. */
static const char *const tuning_patterns[] = {
    "acceptable.recovery.lag",
    "acks",
    "batch.size",
    "buffer.memory",
    "buffered.records.per.partition",
    "commit.interval.ms",
    "compression.type",
    "connections.max.idle.ms",
    "default.api.timeout.ms",
    "delivery.timeout.ms",
    "enable.idempotence",
    "fetch.*",
    "heartbeat.interval.ms",
    "linger.ms",
    "max.block.ms",
    "max.in.flight.requests.per.connection",
    "max.partition.fetch.bytes",
    "max.poll.*",
    "max.request.size",
    "max.task.idle.ms",
    "max.warmup.replicas",
    "metadata.max.age.ms",
    "metrics.*",
    "num.standby.replicas",
    "num.stream.threads",
    "poll.ms",
    "probing.rebalance.interval.ms",
    "receive.buffer.bytes",
    "reconnect.backoff.*",
    "replication.factor",
    "request.timeout.ms",
    "retries",
    "retry.backoff.ms",
    "rocksdb.config.setter",
    "send.buffer.bytes",
    "session.timeout.ms",
    "state.cleanup.delay.ms",
    "task.timeout.ms",
    "topology.optimization",
    "transaction.timeout.ms",
    "windowstore.changelog.additional.retention.ms",
    "ksql.internal.topic.*",
    "ksql.query.pull.consistency.token.enabled",
    "ksql.query.pull.interpreter.enabled",
    "ksql.query.pull.max.*",
    "ksql.query.pull.metrics.enabled",
    "ksql.query.pull.range.scan.enabled",
    "ksql.query.pull.*thread.pool.size",
    "ksql.query.push.v2.*",
    "ksql.query.retry.backoff.*",
    "ksql.runtime.feature.shared.enabled",
    "ksql.suppress.buffer.size.bytes",
};

static const char *shortest_name(const char *name)
{
    static const char *const prefixes[] = {"ksql.streams.", "main.", "consumer.", "producer."};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (slice_starts_with(slice_of(name), slice_of(prefixes[i]))) {
            name += strlen(prefixes[i]);
        }
    }
    return strcmp(name, "statestore.cache.max.bytes") == 0 ? "cache.max.bytes.buffering" : name;
}

static const struct property *find_honoured(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(honoured); i++) {
        if (strcmp(honoured[i].name, name) == 0) {
            return &honoured[i];
        }
    }
    return NULL;
}

bool properties_is_known(const char *name)
{
    bool is_known = find_honoured(shortest_name(name)) != NULL;

    for (size_t i = 0; !is_known && i < COUNT_OF(tuning_patterns); i++) {
        is_known = fnmatch(tuning_patterns[i], shortest_name(name), 0) == 0;
    }
    return is_known;
}

bool catalog_check_property(const char *name, struct error *err)
{
    struct suggestion suggestion = {.wanted = shortest_name(name)};

    if (properties_is_known(name)) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(honoured); i++) {
        suggestion_offer(&suggestion, honoured[i].name);
    }
    error_set(err, ERROR_INVALID,
              "Not recognizable as ksql, streams, consumer, or producer "
              "property: '%s'",
              name);
    if (suggestion.best) {
        error_hint(err, "Did you mean '%s'?", suggestion.best);
    } else {
        error_hint(err, "SHOW PROPERTIES lists those that a request can set.");
    }
    return false;
}

/* The value in its usual spelling, or NULL if the property cannot have it. */
static json_t *read_value(const struct property *property, const char *text)
{
    struct slice value = text_trim(slice_of(text));
    int64_t number;

    if (!property->choices) {
        bool may_be_negative = strstr(property->name, ".limit") != NULL; /* For no limit. */
        bool is_valid = text_to_integer(value, &number) && (number >= 0 || may_be_negative);

        return is_valid ? json_sprintf("%lld", (long long)number) : NULL;
    }
    for (const char *next = property->choices; *next; next += strspn(next, " ")) {
        size_t length = strcspn(next, " ");

        if (length == value.length && strncasecmp(next, value.data, length) == 0) {
            return json_stringn(next, length);
        }
        next += length;
    }
    return *property->choices ? NULL : json_string(text);
}

bool properties_set(json_t *properties, const char *name, const char *value, json_t *warnings,
                    struct error *err)
{
    const struct property *property = find_honoured(shortest_name(name));

    if (!property) {
        if (!catalog_check_property(name, err)) {
            return false;
        }
        json_array_append_new(
            warnings, json_sprintf("Property \"%s\" tunes ksqlDB's JVM, and has no effect.", name));
        return true;
    }
    if (!value) {
        json_object_del(properties, property->name);
        return true;
    }
    if (json_object_set_new(properties, property->name, read_value(property, value)) != 0) {
        error_set(err, ERROR_INVALID, "Invalid value %s for property '%s'", value, name);
        error_hint(err, "It takes: %s.", property->choices ? property->choices : "a whole number");
        return false;
    }
    return true;
}

json_t *properties_text(json_t *value)
{
    if (json_is_integer(value)) {
        return json_sprintf("%lld", (long long)json_integer_value(value));
    }
    if (json_is_real(value)) {
        return json_sprintf("%.15g", json_real_value(value));
    }
    if (json_is_boolean(value)) {
        return json_string(json_is_true(value) ? "true" : "false");
    }
    return json_is_string(value) ? json_incref(value) : NULL;
}

bool properties_set_all(json_t *properties, json_t *given, json_t *warnings, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (given, name, value) {
        json_t *text = properties_text(value);
        bool is_set = (text || json_is_null(value)) &&
                      properties_set(properties, name, json_string_value(text), warnings, err);

        if (!text && !json_is_null(value)) {
            error_set(err, ERROR_INVALID, "property '%s' is not a string, number or boolean", name);
        }
        json_decref(text);
        if (!is_set) {
            return false;
        }
    }
    return true;
}

json_t *properties_defaults(void)
{
    json_t *defaults = json_object();

    for (size_t i = 0; i < COUNT_OF(honoured); i++) {
        json_object_set_new(defaults, honoured[i].name,
                            honoured[i].usual ? json_string(honoured[i].usual) : json_null());
    }
    return defaults;
}
