#include "cli/stream_settings.h"

#include "base/options.h"
#include "catalog/ksql/properties.h"
#include "log/topics.h"

static const char registry_prefix[] = "ksql.schema.registry.";

struct given {
    struct ksql_settings ksql;
    struct registry_settings registry;
};

#define FIELD(name) offsetof(struct given, name)

static const struct weir_option options[] = {
    {.name = "ksql.service.id",
     .type = WEIR_STRING,
     .offset = FIELD(ksql.service_id),
     .default_value = "default_",
     .doc = "What the server calls itself to ksqlDB's clients."},
    {.name = "ksql.logging.processing.topic.auto.create",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(ksql.creates_log_topic),
     .default_value = "true",
     .doc = "Whether the processing log's topic comes with the first stream or table."},
    {.name = "ksql.logging.processing.topic.name",
     .type = WEIR_STRING,
     .offset = FIELD(ksql.log_topic),
     .doc = "Its name. By default, the service's id and ksql_processing_log."},
    {.name = "ksql.logging.processing.topic.partitions",
     .type = WEIR_INT,
     .offset = FIELD(ksql.log_partitions),
     .default_value = "1",
     .min = 1,
     .max = INT32_MAX,
     .doc = "Its partitions."},
    {.name = "ksql.logging.processing.topic.replication.factor",
     .type = WEIR_INT,
     .offset = FIELD(ksql.log_replicas),
     .min = 1,
     .max = INT16_MAX,
     .doc = "Its replicas. By default, the broker chooses."},
    {.name = "ksql.logging.processing.stream.auto.create",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(ksql.creates_log_stream),
     .default_value = "true",
     .doc = "Whether a stream on that topic comes with the first stream or table."},
    {.name = "ksql.logging.processing.stream.name",
     .type = WEIR_STRING,
     .offset = FIELD(ksql.log_stream),
     .default_value = "KSQL_PROCESSING_LOG",
     .doc = "Its name."},
    {.name = "ksql.logging.processing.rows.include",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(ksql.logs_rows),
     .default_value = "false",
     .doc = "Whether the processing log quotes the records that it tells of."},
    {0},
};

const struct weir_option *const stream_settings_table = options;

static const struct weir_option registry_options[] = {REGISTRY_OPTIONS, {0}};

/* ksqlDB puts its prefix on each of the client's keys, in place of any that the key has. */
static const struct weir_option *find_registry_option(const char *name)
{
    if (!slice_starts_with(slice_of(name), slice_of(registry_prefix))) {
        return NULL;
    }
    const struct weir_option *option =
        options_find(registry_options, name + strlen(registry_prefix));

    return option ? option : options_find(registry_options, name + strlen("ksql."));
}

bool stream_settings_takes(const char *name)
{
    return options_find(options, name) || find_registry_option(name) ||
           (slice_starts_with(slice_of(name), slice_of("ksql.")) && properties_is_known(name));
}

static bool read_registry(json_t *values, struct arena *arena, struct given *given,
                          struct error *err)
{
    const char *urls = json_string_value(json_object_get(values, "schema.registry.url"));

    if (!urls || !*urls) {
        return true;
    }
    if (!options_apply(registry_options, values, given, arena, err)) {
        error_context(err, "under \"%s\"", registry_prefix);
        return false;
    }
    given->ksql.registry = &given->registry;
    return true;
}

static bool name_processing_log(struct ksql_settings *settings, struct arena *arena,
                                struct error *err)
{
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

    if (!*settings->log_stream || settings->log_stream[strspn(settings->log_stream, word)]) {
        error_set(err, ERROR_CONFIG, "ksql.logging.processing.stream.name is not a plain name");
        error_hint(err, "Use only letters, digits and \"_\".");
        return false;
    }
    if (!settings->log_topic && settings->creates_log_topic) {
        settings->log_topic = arena_printf(arena, "%sksql_processing_log", settings->service_id);
    }
    if (settings->log_topic && !topics_check_name(settings->log_topic, err)) {
        error_context(err, "naming the processing log");
        return false;
    }
    return true;
}

bool stream_settings_read(json_t *values, struct arena *arena, struct ksql_settings *out,
                          json_t *warnings, struct error *err)
{
    struct given *given = arena_alloc(arena, 1, sizeof *given);
    json_t *own = json_object();
    json_t *registry = json_object();
    json_t *properties = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        const struct weir_option *option = find_registry_option(name);

        json_object_set(option                        ? registry
                        : options_find(options, name) ? own
                                                      : properties,
                        option ? option->name : name, value);
    }
    given->ksql.properties = json_object();

    bool is_read = options_apply(options, own, given, arena, err) &&
                   read_registry(registry, arena, given, err) &&
                   name_processing_log(&given->ksql, arena, err) &&
                   properties_set_all(given->ksql.properties, properties, warnings, err);

    *out = given->ksql;
    json_decref(own);
    json_decref(registry);
    json_decref(properties);
    return is_read;
}
