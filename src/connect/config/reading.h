/*
 * reading.h - one pass over a config. It fills structs from option tables, and notes each
 * key's value and errors as Connect's validation reports them.
 */
#pragma once

#include "connect/config/key_definition.h"
#include "connect/config/worker_config.h"

struct reading {
    const struct worker_config *worker;
    struct arena *arena; /* For what it fills. */
    json_t *given;       /* Strings or nulls, with their references. Borrowed, as the next two. */
    json_t *values;      /* The same, resolved. */
    json_t *warnings;

    json_t *unread;   /* The values that nothing has read so far. */
    json_t *entries;  /* {"definition", "value"} by key. */
    json_t *unlisted; /* A set of keys. */
    size_t error_count;
};

/* The fields up to `warnings` are the caller's to set. */
void reading_begin(struct reading *reading);
void reading_end(struct reading *reading);

/* Resolved and trimmed. NULL if it is unset. */
const char *reading_text(struct reading *reading, const char *key);

/* These fill `target`, and return whether all was valid. */
bool reading_option(struct reading *reading, const struct weir_option *option,
                    const struct section *section, size_t index, void *target);
bool reading_table(struct reading *reading, const struct weir_option *options,
                   const struct section *section, void *target);
/* Notes a key that no table has. */
void reading_note(struct reading *reading, const char *key, bool is_unlisted);
/* The "value" half of a key's entry. */
json_t *reading_value(struct reading *reading, const char *key);

PRINTF_LIKE(3, 4)
void reading_refuse(struct reading *reading, const char *key, const char *format, ...);
/* The same, after "Invalid value V for configuration K: ". */
PRINTF_LIKE(3, 4)
void reading_refuse_value(struct reading *reading, const char *key, const char *format, ...);
/* The same as reading_refuse, with an error's texts on one line. */
void reading_refuse_for(struct reading *reading, const char *key, const struct error *why);
bool reading_is_refused(struct reading *reading, const char *key);

/* Reports each key that nothing has read, as an error or as a warning. */
void reading_report_unread(struct reading *reading, bool refuses);
/* A new {"name", "error_count", "groups", "configs"}. */
json_t *reading_result(struct reading *reading, const char *class_name);
/* Sets ERROR_CONFIG, with as many of the errors as fit. */
void reading_fail(struct reading *reading, struct error *err);
