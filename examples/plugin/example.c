/*
 * An example plugin: a source that counts, and a transform that puts text in capitals.
 *
 *     cc -shared -fPIC -I connectors examples/plugin/example.c -o plugins/example.so
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weir_connector.h>

static struct weir_datum string_datum(const char *text)
{
    return (struct weir_datum){.type = WEIR_DATUM_STRING, .bytes = {text, strlen(text)}};
}

static struct weir_datum integer_datum(int64_t number)
{
    return (struct weir_datum){.type = WEIR_DATUM_INT64, .integer = number};
}

/* A map with one entry, which lasts for the batch. */
static const struct weir_datum *pair(struct weir_workspace *workspace, const char *name,
                                     int64_t number)
{
    struct weir_entry *entry = workspace->allocate(workspace, 1, sizeof *entry);
    struct weir_datum *map = workspace->allocate(workspace, 1, sizeof *map);

    *entry = (struct weir_entry){string_datum(name), integer_datum(number)};
    *map = (struct weir_datum){.type = WEIR_DATUM_MAP, .map = {entry, 1}};
    return map;
}

/* The source. Each task counts by itself, and resumes where it stopped. */

struct counter_config {
    const char *topic;
    const char *label;
    int64_t limit;
};

struct counter_task {
    const struct counter_config *config;
    struct weir_task_host *host;
    int64_t next;
};

static const struct weir_option counter_options[] = {
    {.name = "topic",
     .type = WEIR_STRING,
     .offset = offsetof(struct counter_config, topic),
     .required = true,
     .doc = "Where the numbers go."},
    {.name = "label",
     .type = WEIR_STRING,
     .offset = offsetof(struct counter_config, label),
     .default_value = "tick",
     .doc = "The text beside each number."},
    {.name = "limit",
     .type = WEIR_INT,
     .offset = offsetof(struct counter_config, limit),
     .default_value = "10",
     .min = 0,
     .max = INT64_MAX,
     .doc = "How many numbers each task emits."},
    {0},
};

static const struct weir_schema integer_schema = {.type = WEIR_DATUM_INT64};
static const struct weir_schema string_schema = {.type = WEIR_DATUM_STRING};
static const struct weir_field count_fields[] = {{"number", &integer_schema},
                                                 {"label", &string_schema}};
static const struct weir_schema count_schema = {
    .type = WEIR_DATUM_STRUCT, .name = "example.Count", .fields = count_fields, .field_count = 2};

static uint32_t counter_count(const void *config, uint32_t most)
{
    (void)config;
    return most;
}

static void *counter_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct weir_stored_offset stored;

    if (!host->read_offset(host, pair(host->workspace, "task", host->task_id), &stored, err)) {
        return NULL;
    }
    struct counter_task *task = calloc(1, sizeof *task);

    if (!task) {
        snprintf(err->message, sizeof err->message, "out of memory");
        return NULL;
    }
    task->config = config;
    task->host = host;
    if (stored.offset.type == WEIR_DATUM_MAP && stored.offset.map.count == 1) {
        task->next = stored.offset.map.entries[0].value.integer;
    }
    return task;
}

static bool counter_poll(void *context, struct weir_error *err)
{
    struct counter_task *task = context;
    struct weir_task_host *host = task->host;
    struct weir_workspace *workspace = host->workspace;
    const struct weir_schema *schema = workspace->keep_schema(workspace, &count_schema);
    const struct weir_datum *partition = pair(workspace, "task", host->task_id);

    (void)err;
    if (task->next >= task->config->limit) {
        host->wait(host, -1, WEIR_READABLE, 60000);
    }
    for (int i = 0; i < 1000 && task->next < task->config->limit; i++, task->next++) {
        struct weir_datum fields[] = {integer_datum(task->next), string_datum(task->config->label)};
        struct weir_record record = {
            .topic = task->config->topic,
            .partition = WEIR_NONE,
            .offset = WEIR_NONE,
            .timestamp_ms = WEIR_NONE,
            .key_schema = &integer_schema,
            .key = integer_datum(host->task_id),
            .value_schema = schema,
            .value = {.type = WEIR_DATUM_STRUCT, .structure = {fields, schema}},
        };

        if (!host->emit(host, &record, partition, pair(workspace, "next", task->next + 1))) {
            break;
        }
    }
    return true;
}

static const struct weir_source_task counter_task = {
    .class_name = "example.CounterSourceTask",
    .count = counter_count,
    .start = counter_start,
    .poll = counter_poll,
    .stop = free,
};

static const struct weir_source counter_source = {
    .about = {.name = "example.CounterSourceConnector",
              .version = "1.0",
              .options = counter_options,
              .config_size = sizeof(struct counter_config)},
    .task = &counter_task,
};

/* The transform. A datum never changes, so it makes new ones. */

static struct weir_datum in_capitals(struct weir_datum datum, struct weir_workspace *workspace)
{
    if (datum.type == WEIR_DATUM_STRING) {
        char *text = workspace->allocate(workspace, datum.bytes.length + 1, 1);

        for (size_t i = 0; i < datum.bytes.length; i++) {
            text[i] = (char)toupper((unsigned char)datum.bytes.data[i]);
        }
        datum.bytes.data = text;
    } else if (datum.type == WEIR_DATUM_STRUCT) {
        size_t count = datum.structure.schema->field_count;
        struct weir_datum *fields = workspace->allocate(workspace, count, sizeof *fields);

        for (size_t i = 0; i < count; i++) {
            fields[i] = in_capitals(datum.structure.fields[i], workspace);
        }
        datum.structure.fields = fields;
    }
    return datum;
}

static enum weir_verdict capitals_apply(void *transform, struct weir_record *record,
                                        struct weir_workspace *workspace, struct weir_error *err)
{
    enum weir_datum_type type = record->value.type;

    (void)transform;
    if (type != WEIR_DATUM_NULL && type != WEIR_DATUM_STRING && type != WEIR_DATUM_STRUCT) {
        snprintf(err->message, sizeof err->message, "the value is neither a string nor a struct");
        return WEIR_FAIL;
    }
    record->value = in_capitals(record->value, workspace);
    return WEIR_KEEP;
}

static const struct weir_transform capitals = {
    .about = {.name = "example.Capitals", .version = "1.0"},
    .apply = capitals_apply,
};

static const struct weir_source *const sources[] = {&counter_source, NULL};
static const struct weir_transform *const transforms[] = {&capitals, NULL};

const struct weir_plugin weir_plugin = {
    .abi_version = WEIR_ABI_VERSION,
    .sources = sources,
    .transforms = transforms,
};
