/*
 * codec.h - the records of a stream's or table's topic, as its rows.
 *
 * Ownership: it borrows the source and the registry's settings.
 * Threads: one at a time.
 */
#pragma once

#include "log/record.h"
#include "plan/ksql/source.h"

/* A key and a row, with a time and a window. See plan/ksql/stream_plan.h. */
struct event {
    const struct value *key;     /* NULL if it has none. */
    const struct value *row;     /* NULL if it has none. */
    const struct value *old_row; /* In a table, the row that it replaces, where that is known. */
    int64_t time_ms;
    int64_t window_start_ms;
    int64_t window_end_ms;
};

struct codec {
    const struct ksql_source *source;
    struct serde *key;
    struct serde *value;
    struct buffer bytes;
    bool key_failed; /* Which part the last error was in. */
};

void codec_open(struct codec *codec, const struct ksql_source *source,
                const struct registry_settings *registry);
void codec_close(struct codec *codec);

/*
 * Gives the source's row, in `arena` and the record. Errors are as serde_read's. A time that is
 * missing or negative is one too.
 */
MUST_CHECK bool codec_read(struct codec *codec, const struct topic_record *record,
                           struct arena *arena, struct event *out, struct error *err);

/* Call it before the first write. It may wait for the registry. */
MUST_CHECK bool codec_prepare_writing(struct codec *codec, struct error *err);
/* The event's row is the value's columns alone. The record lasts until the next call. */
MUST_CHECK bool codec_write(struct codec *codec, const struct event *event,
                            struct topic_record *out, struct error *err);
/* How many bytes at the end of a key hold its window. */
size_t codec_window_bytes(const struct ksql_source *source);
/* Applies a rule that has an expression. */
MUST_CHECK bool codec_find_time(const struct time_rule *rule, const struct value *row,
                                struct arena *arena, int64_t *time_ms, struct error *err);

/* It stops at the ends of time. */
static inline int64_t time_add(int64_t time_ms, int64_t span_ms)
{
    int64_t sum;

    return !__builtin_add_overflow(time_ms, span_ms, &sum) ? sum
           : span_ms > 0                                   ? INT64_MAX
                                                           : INT64_MIN;
}
