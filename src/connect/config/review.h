/*
 * review.h - one pass over a config. It fills structs from option tables, and notes each
 * key's value and errors as Connect's validation reports them.
 */
#pragma once

#include "connect/config/key_definition.h"
#include "connect/config/worker_config.h"

struct review {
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
void review_begin(struct review *review);
void review_end(struct review *review);

/* Resolved and trimmed. NULL if it is unset. */
const char *review_text(struct review *review, const char *key);

/* These fill `target`, and return whether all was valid. */
bool review_option(struct review *review, const struct weir_option *option,
                   const struct section *section, int order, void *target);
bool review_table(struct review *review, const struct weir_option *options,
                  const struct section *section, void *target);
/* Notes a key that no table has. */
void review_note(struct review *review, const char *key, bool is_unlisted);
/* The "value" half of a key's entry. */
json_t *review_value(struct review *review, const char *key);

PRINTF_LIKE(3, 4)
void review_refuse(struct review *review, const char *key, const char *format, ...);
/* The same, after "Invalid value V for configuration K: ". */
PRINTF_LIKE(3, 4)
void review_refuse_value(struct review *review, const char *key, const char *format, ...);
/* The same as review_refuse, with an error's texts on one line. */
void review_refuse_for(struct review *review, const char *key, const struct error *why);
bool review_is_refused(struct review *review, const char *key);

/* Reports each key that nothing has read, as an error or as a warning. */
void review_report_unread(struct review *review, bool refuses);
/* A new {"name", "error_count", "groups", "configs"}. */
json_t *review_result(struct review *review, const char *class_name);
/* Appends a result's errors, one a line, each after "key - " if it `names_keys`. */
void review_list_errors(json_t *result, bool names_keys, struct buffer *out);
/* Sets ERROR_CONFIG, with as many of the errors as fit. */
void review_fail(struct review *review, struct error *err);
