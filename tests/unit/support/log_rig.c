#include "log_rig.h"

#include <stdlib.h>

static bool never(void)
{
    return false;
}

void log_rig_set(struct log_rig *rig, const char *name, const char *value)
{
    json_object_set_new(rig->settings, name, json_string(value));
}

const char *log_rig_name(struct log_rig *rig, const char *word)
{
    return arena_printf(&rig->arena, "test-%08x-%s", rig->id, word);
}

void log_rig_reopen(struct log_rig *rig)
{
    if (rig->log) {
        log_close(rig->log);
    }
    rig->log = log_open(rig->store, rig->settings, never, &rig->err);
    if (!rig->log) {
        fail_msg("%s: %s", rig->err.message, rig->err.cause);
    }
}

int log_rig_set_up(void **state)
{
    struct log_rig *rig = memory_alloc(1, sizeof *rig);
    const char *broker = getenv("TEST_BROKER");

    rig->id = arc4random();
    rig->settings = json_object();
    log_rig_set(rig, "group.id", log_rig_name(rig, "weir"));
    if (broker) {
        log_rig_set(rig, "bootstrap.servers", broker);
        log_rig_set(rig, "consumer.heartbeat.interval.ms", "100");
    }
    rig->store = store_open(STORE_IN_MEMORY, 64 << 20, &rig->err);
    rig->batch = store_batch_create(rig->store);
    log_rig_reopen(rig);
    *state = rig;
    return 0;
}

int log_rig_tear_down(void **state)
{
    struct log_rig *rig = *state;

    store_batch_destroy(rig->batch);
    if (rig->log) {
        log_close(rig->log);
    }
    store_close(rig->store);
    json_decref(rig->settings);
    buffer_free(&rig->text);
    arena_free(&rig->arena);
    free(rig);
    return 0;
}

void log_rig_check_wait(struct log_rig *rig, int tries, const char *call)
{
    if (rig->err.code != ERROR_UNAVAILABLE || tries == 10) {
        fail_msg("%s: %s: %s", call, rig->err.message, rig->err.cause);
    }
}

const char *log_rig_topic(struct log_rig *rig, const char *word, int32_t partitions,
                          const char *config)
{
    struct topic_spec spec = {.name = log_rig_name(rig, word),
                              .partitions = partitions,
                              .replicas = TOPIC_DEFAULT,
                              .config = config ? json_loads(config, 0, NULL) : NULL};

    assert_works(rig, topics_create(rig->log, &spec, &rig->err));
    json_decref(spec.config);
    return spec.name;
}

struct producer *log_rig_producer(struct log_rig *rig, const char *transactional_id)
{
    struct producer_spec spec = {.client_id = "test", .transactional_id = transactional_id};
    struct producer *producer = producer_open(rig->log, &spec, &rig->err);

    assert_non_null(producer);
    assert_works(rig, producer_prepare(producer, &rig->err));
    return producer;
}

struct topic_record log_rig_record(const char *topic, int32_t partition, const char *key,
                                   const char *value)
{
    return (struct topic_record){topic,
                                 partition,
                                 {.key = key ? slice_of(key) : (struct slice){0},
                                  .value = value ? slice_of(value) : (struct slice){0},
                                  .timestamp_ms = RECORD_NO_TIMESTAMP}};
}

void log_rig_send(struct log_rig *rig, struct producer *producer, struct topic_record record)
{
    assert_works(rig, producer_send(producer, &record, &rig->err));
}

void log_rig_write(struct log_rig *rig, const char *topic, int32_t partition, const char *values)
{
    size_t count = strlen(values);
    struct topic_record *records = arena_alloc(&rig->arena, count, sizeof *records);

    for (size_t i = 0; i < count; i++) {
        records[i] = log_rig_record(topic, partition, NULL, NULL);
        records[i].record.value = (struct slice){values + i, 1};
    }
    assert_works(rig, topics_append(rig->log, topic, records, count, &rig->err));
}

static bool print_record(void *text, const struct topic_record *record)
{
    if (record->record.key.data) {
        buffer_printf(text, "%.*s=", SLICE_ARGUMENTS(record->record.key));
    }
    buffer_printf(text, "%.*s ", SLICE_ARGUMENTS(record->record.value));
    return true;
}

const char *log_rig_run_scan(struct log_rig *rig, struct topic_scan *scan)
{
    rig->text.length = 0;
    assert_works(rig, topic_scan_run(scan, print_record, &rig->text, &rig->err));
    return buffer_text(&rig->text);
}

const char *log_rig_read(struct log_rig *rig, const char *topic)
{
    struct topic_scan *scan = topic_scan_open(rig->log, topic);
    const char *text = log_rig_run_scan(rig, scan);

    topic_scan_close(scan);
    return text;
}
