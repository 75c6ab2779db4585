/* record_json.h - records as /v1/topics takes and gives them. */
#pragma once

#include "format/json_reader.h"
#include "log/record.h"

/* How keys and values stand for their bytes. Headers' values are text, unless it is base64. */
enum record_format {
    RECORD_FORMAT_JSON,
    RECORD_FORMAT_TEXT,
    RECORD_FORMAT_BASE64
};

enum {
    RECORD_JSON_MOST_RECORDS = 100000
};

/* A zeroed one with its format and arena set is ready. */
struct record_json {
    enum record_format format;
    struct arena *arena;
    struct json_reader reader;
    struct buffer scratch;
};

void record_json_free(struct record_json *json);

/* Reads {"records": [...]}. They live in the arena and the body. NULL on failure. */
struct topic_record *record_json_read(struct record_json *json, struct slice body,
                                      const char *topic, size_t *count, struct error *err);
/* Bytes that the format cannot show fall back to text or base64, and a member says which. */
void record_json_write(struct record_json *json, const struct topic_record *record,
                       struct buffer *out);
