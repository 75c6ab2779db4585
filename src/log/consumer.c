/* What consumers do alike on both back ends: their subscription, and waiting. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/pattern.h"
#include "log/backend.h"

bool consumer_check_setting(struct log *log, const char *name, const char *value, struct error *err)
{
    return log->backend->check_setting(CLIENT_CONSUMER, name, value, err);
}

static void copy_spec(struct consumer *consumer, const struct consumer_spec *spec)
{
    struct arena *arena = &consumer->spec_arena;
    const char *group = client_settings_text(spec->overrides, "group.id");
    const char **topics = arena_alloc(arena, spec->topics.count + 1, sizeof *topics);

    for (size_t i = 0; i < spec->topics.count; i++) {
        topics[i] = arena_string(arena, spec->topics.items[i]);
    }
    consumer->spec = *spec;
    consumer->spec.group = arena_string(arena, group ? group : spec->group);
    consumer->spec.client_id = arena_string(arena, spec->client_id);
    consumer->spec.topics.items = topics;
    consumer->spec.pattern = arena_string(arena, spec->pattern);
    consumer->spec.overrides = NULL;
}

static bool check_subscription(struct consumer *consumer, struct error *err)
{
    const struct consumer_spec *spec = &consumer->spec;

    for (size_t i = 0; i < spec->topics.count; i++) {
        if (!topics_check_name(spec->topics.items[i], err)) {
            return false;
        }
    }
    consumer->pattern = spec->pattern ? pattern_compile(spec->pattern, err) : NULL;
    return !spec->pattern || consumer->pattern;
}

bool consumer_init(struct consumer *consumer, struct log *log, const struct consumer_spec *spec,
                   struct error *err)
{
    int64_t most_records = spec->wants_large_polls ? 5000 : 500;

    consumer->log = log;
    consumer->settings = client_settings_merge(log->settings, CLIENT_CONSUMER, spec->overrides);
    consumer->next_take_ms = INT64_MAX;
    pthread_mutex_init(&consumer->lock, NULL);
    pthread_cond_init(&consumer->changed, NULL);
    copy_spec(consumer, spec);
    if (!client_settings_number(consumer->settings, "max.poll.records", &most_records, err) ||
        !check_subscription(consumer, err)) {
        consumer_release(consumer);
        return false;
    }
    /* More than this would not fit in the bytes of a poll anyway. */
    consumer->most_records = most_records < 10000 ? (size_t)most_records : 10000;
    consumer->records = memory_alloc(consumer->most_records, sizeof *consumer->records);
    return true;
}

void consumer_release(struct consumer *consumer)
{
    if (consumer->pattern) {
        pattern_free(consumer->pattern);
    }
    json_decref(consumer->settings);
    free(consumer->records);
    arena_free(&consumer->spec_arena);
    arena_free(&consumer->poll_arena);
    pthread_cond_destroy(&consumer->changed);
    pthread_mutex_destroy(&consumer->lock);
}

struct consumer *consumer_open(struct log *log, const struct consumer_spec *spec, struct error *err)
{
    return log->backend->consumer->open(log, spec, err);
}

bool consumer_wants(struct consumer *consumer, const char *topic)
{
    for (size_t i = 0; i < consumer->spec.topics.count; i++) {
        if (strcmp(consumer->spec.topics.items[i], topic) == 0) {
            return true;
        }
    }
    return consumer->pattern && pattern_matches(consumer->pattern, slice_of(topic));
}

static void raise_flag(struct consumer *consumer, bool *flag)
{
    pthread_mutex_lock(&consumer->lock);
    *flag = true;
    pthread_cond_signal(&consumer->changed);
    pthread_mutex_unlock(&consumer->lock);
}

void consumer_notify(struct consumer *consumer)
{
    raise_flag(consumer, &consumer->is_notified);
}

void consumer_wake(struct consumer *consumer)
{
    raise_flag(consumer, &consumer->is_woken);
}

/* False if the poll should end instead. */
static bool await_work(struct consumer *consumer, int64_t deadline_ms)
{
    int64_t until_ms = consumer->next_take_ms < deadline_ms ? consumer->next_take_ms : deadline_ms;

    pthread_mutex_lock(&consumer->lock);
    while (!consumer->is_notified && !consumer->is_woken && clock_steady_ms() < until_ms) {
        clock_wait_until(&consumer->changed, &consumer->lock, until_ms);
    }
    bool goes_on = !consumer->is_woken && clock_steady_ms() < deadline_ms;

    consumer->is_notified = false;
    consumer->is_woken = false;
    pthread_mutex_unlock(&consumer->lock);
    return goes_on;
}

bool consumer_poll(struct consumer *consumer, int timeout_ms, const struct topic_record **records,
                   size_t *count, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    bool is_well;

    arena_reset(&consumer->poll_arena);
    consumer->record_count = 0;
    do {
        is_well = log_check_in_charge(consumer->log, err) &&
                  consumer->log->backend->consumer->take(consumer, err);
    } while (is_well && consumer->record_count == 0 && await_work(consumer, deadline_ms));
    *records = consumer->records;
    *count = is_well ? consumer->record_count : 0;
    return is_well;
}

void consumer_set_paused(struct consumer *consumer, bool is_paused)
{
    consumer->is_paused = is_paused;
}

bool consumer_commit(struct consumer *consumer, const struct group_offset *offsets, size_t count,
                     struct error *err)
{
    return count == 0 || consumer->log->backend->consumer->commit(consumer, offsets, count, err);
}

void consumer_close(struct consumer *consumer)
{
    consumer->log->backend->consumer->close(consumer);
}

bool consumer_refuse_lost(const struct consumer *consumer, struct error *err)
{
    error_set(err, ERROR_CONFLICT, "could not commit the offsets of group \"%s\"",
              consumer->spec.group);
    error_cause(err, "This consumer no longer has those partitions.");
    return false;
}

bool group_refuse_busy(const char *group, struct error *err)
{
    error_set(err, ERROR_CONFLICT, "consumer group \"%s\" still has members", group);
    error_hint(err, "Stop them, and try again.");
    return false;
}

bool group_read_offsets(struct log *log, const char *group, json_t *overrides, struct arena *arena,
                        struct group_offset **offsets, size_t *count, struct error *err)
{
    *offsets = NULL;
    *count = 0;
    return log->backend->groups->read_offsets(log, group, overrides, arena, offsets, count, err);
}

bool group_alter_offsets(struct log *log, const char *group, json_t *overrides,
                         const struct group_offset *offsets, size_t count, struct error *err)
{
    return log->backend->groups->alter_offsets(log, group, overrides, offsets, count, err);
}

bool group_delete(struct log *log, const char *group, json_t *overrides, struct error *err)
{
    return log->backend->groups->remove(log, group, overrides, err);
}
