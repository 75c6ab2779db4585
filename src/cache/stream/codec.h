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
