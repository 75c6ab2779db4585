/* ByLogicalTableRouter and ToLogicalTopicRouter: send several tables' events to one topic. */
#include <stdlib.h>

#include "connect/transforms/debezium/envelope.h"

struct router_config {
    const char *topic_regex;
    const char *topic_replacement;
    bool marks_keys;
    const char *key_field;
    const char *key_regex;
    const char *key_replacement;
    const char *name_mode;
    int64_t cache_size;
};

struct router {
    const struct router_config *config;
    struct pattern *topic_pattern;
    struct pattern *key_pattern; /* May be NULL. */
};

/* One record on its way. */
struct routing {
    const struct router *router;
    const char *topic; /* The new one, which is kept. */
    struct operand operand;
};

#define FIELD(name) offsetof(struct router_config, name)
#define CACHE_OPTION(option_name, default_size)                                                    \
    {                                                                                              \
        .name = (option_name), .type = WEIR_INT, .offset = FIELD(cache_size),                      \
        .default_value = (default_size), .min = 0, .max = INT32_MAX,                               \
        .doc = "It changes no result. Weir sizes its caches of schemas by itself."                 \
    }
#define ROUTER_OPTIONS(default_key_field)                                                          \
    {                                                                                              \
        {.name = "topic.regex",                                                                    \
         .type = WEIR_STRING,                                                                      \
         .offset = FIELD(topic_regex),                                                             \
         .required = true,                                                                         \
         .check = option_check_regex,                                                              \
         .doc = "A record is routed if all of its topic matches this."},                           \
            {.name = "topic.replacement",                                                          \
             .type = WEIR_STRING,                                                                  \
             .offset = FIELD(topic_replacement),                                                   \
             .required = true,                                                                     \
             .check = option_check_text,                                                           \
             .doc = "The new topic, in which $1 and ${name} stand for groups."},                   \
            {.name = "key.enforce.uniqueness",                                                     \
             .type = WEIR_BOOLEAN,                                                                 \
             .offset = FIELD(marks_keys),                                                          \
             .default_value = "true",                                                              \
             .doc = "Whether keys get a field that tells the tables apart."},                      \
            {.name = "key.field.name",                                                             \
             .type = WEIR_STRING,                                                                  \
             .offset = FIELD(key_field),                                                           \
             .default_value = (default_key_field),                                                 \
             .doc = "That field's name."},                                                         \
            {.name = "key.field.regex",                                                            \
             .type = WEIR_STRING,                                                                  \
             .offset = FIELD(key_regex),                                                           \
             .check = option_check_regex,                                                          \
             .doc = "The field holds the old topic, unless all of that matches this."},            \
            {.name = "key.field.replacement",                                                      \
             .type = WEIR_STRING,                                                                  \
             .offset = FIELD(key_replacement),                                                     \
             .doc = "What the field holds if it does match."},                                     \
            {.name = "schema.name.adjustment.mode",                                                \
             .type = WEIR_CHOICE,                                                                  \
             .offset = FIELD(name_mode),                                                           \
             .default_value = "none",                                                              \
             .choices = envelope_name_modes,                                                       \
             .doc = "How the schemas' new names are made fit for Avro."},                          \
            CACHE_OPTION("logical.destination.cache.size", "16"),                                  \
            CACHE_OPTION("logical.table.cache.size", NULL), {0},                                   \
    }

static const struct weir_option table_options[] = ROUTER_OPTIONS("__dbz__physicalTableIdentifier");
static const struct weir_option topic_options[] = ROUTER_OPTIONS("__dbz__sourceIdentifier");

static void close_router(void *transform)
{
    struct router *router = transform;

    pattern_free(router->topic_pattern);
    pattern_free(router->key_pattern);
    free(router);
}

static void *open_router(const void *config, struct weir_error *err)
{
    const struct router_config *wanted = config;
    bool has_key_regex = wanted->key_regex && wanted->key_regex[0];

    if (has_key_regex && !(wanted->key_replacement && wanted->key_replacement[0])) {
        failure_set(err, CONNECT_EXCEPTION, "key.field.regex needs a key.field.replacement");
        return NULL;
    }
    struct router *router = memory_alloc(1, sizeof *router);

    router->config = wanted;
    router->topic_pattern = option_open_regex(wanted->topic_regex, err);
    router->key_pattern = has_key_regex ? option_open_regex(wanted->key_regex, err) : NULL;
    if (!router->topic_pattern || (has_key_regex && !router->key_pattern)) {
        close_router(router);
        return NULL;
    }
    return router;
}

/* A draft of the struct's schema, named after the new topic, with room for one more field. */
static struct weir_schema renamed(const struct routing *routing, const struct weir_schema *input,
                                  const char *suffix, struct weir_field **fields)
{
    struct weir_workspace *workspace = routing->operand.workspace;
    struct weir_schema draft = *input;
    const char *name = arena_printf(workspace_arena(workspace), "%s.%s", routing->topic, suffix);

    *fields = operand_allocate(&routing->operand, input->field_count + 1, sizeof **fields);
    for (size_t i = 0; i < input->field_count; i++) {
        (*fields)[i] = input->fields[i];
    }
    draft.fields = *fields;
    draft.default_value = DATUM_NULL;
    draft.name =
        envelope_adjust_name(routing->router->config->name_mode, slice_of(name), false, workspace);
    return draft;
}

static void **memo_for(const struct routing *routing, const struct weir_datum *part)
{
    struct weir_workspace *workspace = routing->operand.workspace;
    const uintptr_t key[] = {(uintptr_t)part->structure.schema, (uintptr_t)routing->topic,
                             part == routing->operand.datum};

    return workspace->memo(workspace, routing->router, key, sizeof key);
}

/* With room for one more. */
static struct weir_datum *copy_fields(const struct routing *routing, const struct weir_datum *input)
{
    size_t count = input->structure.schema->field_count;
    struct weir_datum *fields = operand_allocate(&routing->operand, count + 1, sizeof *fields);

    for (size_t i = 0; i < count; i++) {
        fields[i] = *datum_field(input, i, false);
    }
    return fields;
}

static const struct weir_schema *key_schema_for(const struct routing *routing,
                                                const struct weir_schema *input)
{
    const struct router_config *config = routing->router->config;
    struct weir_workspace *workspace = routing->operand.workspace;
    struct weir_field *fields;
    struct weir_schema draft = renamed(routing, input, "Key", &fields);

    if (config->marks_keys) {
        fields[draft.field_count++] = (struct weir_field){
            config->key_field, schema_of_type(workspace, WEIR_DATUM_STRING, false)};
    }
    return schema_build(workspace, &draft, routing->operand.err);
}

static bool route_key(const struct routing *routing)
{
    const struct router *router = routing->router;
    const struct operand *operand = &routing->operand;
    struct weir_record *record = operand->record;
    const char *origin = record->topic;

    if (datum_is_null(&record->key)) {
        record->key_schema = NULL;
        return true;
    }
    if (record->key.type != WEIR_DATUM_STRUCT) {
        return operand_refuse(&record->key, WEIR_DATUM_STRUCT, "Updating schema", operand->err);
    }
    const struct weir_schema *input = record->key.structure.schema;
    void **slot = memo_for(routing, &record->key);

    *slot = *slot ? *slot : (void *)key_schema_for(routing, input);
    record->key_schema = *slot;
    if (record->key_schema && router->config->marks_keys && router->key_pattern) {
        origin = envelope_route(router->key_pattern, router->config->key_replacement,
                                slice_of(origin), operand->workspace, NULL, operand->err);
    }
    if (!record->key_schema || !origin) {
        return false;
    }
    struct weir_datum *fields = copy_fields(routing, &record->key);

    fields[input->field_count] = datum_string(slice_of(origin));
    record->key = datum_struct(record->key_schema, fields);
    return true;
}

static bool is_row(const struct weir_field *field)
{
    return field->schema->type == WEIR_DATUM_STRUCT &&
           (strcmp(field->name, "before") == 0 || strcmp(field->name, "after") == 0);
}

static const struct weir_schema *envelope_schema_for(const struct routing *routing,
                                                     const struct weir_schema *input)
{
    struct weir_workspace *workspace = routing->operand.workspace;
    struct weir_field *fields;
    struct weir_schema draft = renamed(routing, input, "Envelope", &fields);

    for (size_t i = 0; i < input->field_count; i++) {
        if (is_row(&fields[i])) {
            struct weir_field *columns;
            struct weir_schema row = renamed(routing, fields[i].schema, "Value", &columns);

            fields[i].schema = workspace->keep_schema(workspace, &row);
        }
    }
    return workspace->keep_schema(workspace, &draft);
}

static void route_envelope(const struct routing *routing)
{
    const struct operand *operand = &routing->operand;
    const struct weir_schema *input = operand->datum->structure.schema;
    void **slot = memo_for(routing, operand->datum);

    *slot = *slot ? *slot : (void *)envelope_schema_for(routing, input);

    const struct weir_schema *schema = *slot;
    struct weir_datum *fields = copy_fields(routing, operand->datum);

    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].schema != input->fields[i].schema && !datum_is_null(&fields[i])) {
            fields[i] = datum_struct(schema->fields[i].schema, fields[i].structure.fields);
        }
    }
    *operand->schema = schema;
    *operand->datum = datum_struct(schema, fields);
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    const struct router *router = transform;
    struct routing routing = {
        .router = router,
        .operand = {&record->value_schema, &record->value, record, workspace, err}};
    bool is_matched = false;

    if (!record->topic) {
        failure_set(err, NULL_POINTER_EXCEPTION, "The record has no topic");
        return WEIR_FAIL;
    }
    routing.topic = envelope_route(router->topic_pattern, router->config->topic_replacement,
                                   slice_of(record->topic), workspace, &is_matched, err);
    if (!routing.topic) {
        return WEIR_FAIL;
    }
    if (!is_matched || !routing.topic[0]) {
        return WEIR_KEEP;
    }
    if (!route_key(&routing)) {
        return WEIR_FAIL;
    }
    if (envelope_is_in(record)) {
        route_envelope(&routing);
    }
    record->topic = routing.topic;
    return WEIR_KEEP;
}

const struct weir_transform by_logical_table_router = {
    .about = DEBEZIUM_TRANSFORM_CLASS("ByLogicalTableRouter", table_options,
                                      sizeof(struct router_config)),
    .open = open_router,
    .apply = apply,
    .close = close_router,
};

const struct weir_transform to_logical_topic_router = {
    .about = DEBEZIUM_TRANSFORM_CLASS("ToLogicalTopicRouter", topic_options,
                                      sizeof(struct router_config)),
    .open = open_router,
    .apply = apply,
    .close = close_router,
};
