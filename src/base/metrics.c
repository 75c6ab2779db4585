#include "base/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"

enum kind {
    COUNTER,
    GAUGE,
    DURATION, /* These two are kept in milliseconds, and shown in seconds. */
    TOTAL_DURATION,
    AGE,   /* A time on the wall clock, shown as the seconds since. 0 shows as 0. */
    STATE, /* An index into `states`. Each has a sample, which is 1 for that one alone. */
};

enum {
    MOST_LABELS = 2,
    MOST_STATES = 6,
    STATUS_LIMIT = 600
};

static const struct definition {
    const char *name;
    enum kind kind;
    const char *help;
    const char *labels[MOST_LABELS + 1];
    const char *states[MOST_STATES + 1];
} definitions[METRIC_COUNT] = {
#define METRIC(id, ...) [METRIC_##id] = {__VA_ARGS__},
#include "base/metrics.def"
#undef METRIC
};

struct entry {
    struct map_item item; /* The metric in a byte, and then the labels as they are shown. */
    struct series series;
    struct buffer key;
    size_t holders;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;
static _Atomic int64_t answers[STATUS_LIMIT];

static void append_escaped(const char *value, struct buffer *out)
{
    struct buffer text = {0};

    text_append_repaired(slice_of(value), &text);
    for (const char *next = buffer_text(&text); *next; next++) {
        if (*next == '\\' || *next == '"' || *next == '\n') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, *next == '\n' ? 'n' : *next);
    }
    buffer_free(&text);
}

static struct buffer make_key(enum metric_id metric, const char *const *values)
{
    const char *const *names = definitions[metric].labels;
    struct buffer key = {0};

    buffer_append_byte(&key, (uint8_t)metric);
    for (size_t i = 0; values && values[i] && names[i]; i++) {
        buffer_printf(&key, "%s%s=\"", i ? "," : "", names[i]);
        append_escaped(values[i], &key);
        buffer_append_byte(&key, '"');
    }
    return key;
}

static struct entry *find(const struct buffer *key)
{
    return map_find(&entries, buffer_slice(key), map_hash(buffer_slice(key)));
}

struct series *series_open(enum metric_id metric, const char *const *labels)
{
    struct buffer key = make_key(metric, labels);

    pthread_mutex_lock(&lock);
    struct entry *entry = find(&key);

    if (entry) {
        buffer_free(&key);
    } else {
        entry = memory_alloc(1, sizeof *entry);
        entry->key = key;
        entry->item.key = buffer_slice(&key);
        map_insert(&entries, &entry->item, map_hash(entry->item.key));
    }
    entry->holders++;
    pthread_mutex_unlock(&lock);
    return &entry->series;
}

void series_close(struct series *series)
{
    if (!series) {
        return;
    }
    struct entry *entry = (struct entry *)((char *)series - offsetof(struct entry, series));

    pthread_mutex_lock(&lock);
    if (--entry->holders == 0) {
        map_remove(&entries, &entry->item, map_hash(entry->item.key));
        buffer_free(&entry->key);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}

static int64_t shown_value(enum metric_id metric, int64_t value)
{
    if (definitions[metric].kind != AGE) {
        return value;
    }
    int64_t now_ms = clock_wall_ms();

    return value && value < now_ms ? now_ms - value : 0;
}

int64_t series_read(enum metric_id metric, const char *const *labels)
{
    struct buffer key = make_key(metric, labels);

    pthread_mutex_lock(&lock);
    const struct entry *entry = find(&key);
    int64_t value = entry ? entry->series.value : 0;

    pthread_mutex_unlock(&lock);
    buffer_free(&key);
    return shown_value(metric, value);
}

const char *metrics_state_name(enum metric_id metric, int64_t state)
{
    return definitions[metric].states[state];
}

void metrics_count_answer(unsigned status)
{
    atomic_fetch_add_explicit(&answers[status % STATUS_LIMIT], 1, memory_order_relaxed);
}

/* Pages */

static void add_sample(struct metrics_page *page, struct slice key, int64_t value)
{
    enum metric_id metric = (uint8_t)key.data[0];
    const struct definition *definition = &definitions[metric];
    struct slice labels = slice_from(key, 1);
    struct buffer *out = &page->samples[metric];

    for (int64_t i = 0; definition->states[i]; i++) {
        buffer_printf(out, "%s{%.*s%sstate=\"%s\"} %d\n", definition->name, SLICE_ARGUMENTS(labels),
                      labels.length ? "," : "", definition->states[i], i == value);
    }
    if (definition->kind == STATE) {
        return;
    }
    buffer_append_text(out, definition->name);
    if (labels.length) {
        buffer_printf(out, "{%.*s}", SLICE_ARGUMENTS(labels));
    }
    value = shown_value(metric, value);
    if (definition->kind == COUNTER || definition->kind == GAUGE) {
        buffer_printf(out, " %" PRId64 "\n", value);
    } else {
        buffer_printf(out, " %" PRId64 ".%03d\n", value / 1000, (int)(value % 1000));
    }
}

void metrics_page_add(struct metrics_page *page, enum metric_id metric, const char *const *labels,
                      int64_t value)
{
    struct buffer key = make_key(metric, labels);

    add_sample(page, buffer_slice(&key), value);
    buffer_free(&key);
}

static void add_series(struct metrics_page *page)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < entries.capacity; i++) {
        const struct entry *entry = (const struct entry *)entries.slots[i].item;

        if (entry) {
            add_sample(page, entry->item.key, entry->series.value);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void add_answers(struct metrics_page *page)
{
    for (int status = 0; status < STATUS_LIMIT; status++) {
        char code[16];

        if (answers[status]) {
            snprintf(code, sizeof code, "%d", status);
            metrics_page_add(page, METRIC_HTTP_REQUESTS, LABELS(code), answers[status]);
        }
    }
}

void metrics_page_finish(struct metrics_page *page, struct buffer *out)
{
    add_series(page);
    add_answers(page);
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        const struct definition *definition = &definitions[metric];
        bool is_counter = definition->kind == COUNTER || definition->kind == TOTAL_DURATION;

        if (page->samples[metric].length) {
            buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", definition->name, definition->help,
                          definition->name, is_counter ? "counter" : "gauge");
            buffer_append_slice(out, buffer_slice(&page->samples[metric]));
        }
        buffer_free(&page->samples[metric]);
    }
}
