/* envelope.h - what Debezium's transforms share. */
#pragma once

#include "connect/transforms/reshape.h"
#include "format/record/workspace.h"

#define DEBEZIUM_TRANSFORM_CLASS(class_name, option_table, size)                                   \
    {                                                                                              \
        .name = "io.debezium.transforms." class_name, .version = VERSION_TEXT,                     \
        .options = (option_table), .config_size = (size)                                           \
    }

extern const struct weir_transform extract_new_record_state, outbox_event_router,
    by_logical_table_router, to_logical_topic_router;

/* The choices of schema.name.adjustment.mode and field.name.adjustment.mode. */
extern const char *const envelope_name_modes[];

/* Whether the value is a change event, which Debezium tells by the name of its schema. */
bool envelope_is_in(const struct weir_record *record);

/* A struct's field by name, with its schema. It fails if there is no such field. */
MUST_CHECK bool envelope_get(const struct weir_datum *structure, const char *name,
                             bool use_defaults, struct weir_header *out, struct weir_error *err);
/* The same with defaults, for a field that must be null or of that type. */
MUST_CHECK bool envelope_get_typed(const struct weir_datum *structure, const char *name,
                                   enum weir_datum_type type, struct weir_datum *out,
                                   struct weir_error *err);
/* The same, for a string that is to be part of a topic's name. */
MUST_CHECK bool envelope_get_topic(const struct weir_datum *row, const char *name,
                                   struct weir_datum *out, struct weir_error *err);

/*
 * The text, with `replacement` put in if the pattern matches all of it. It is kept, and worked out
 * once for each text. NULL on failure. `is_matched` may be NULL.
 */
const char *envelope_route(struct pattern *pattern, const char *replacement, struct slice text,
                           struct weir_workspace *workspace, bool *is_matched,
                           struct weir_error *err);

/* A name that Avro accepts, unless the mode is "none". It lasts for the batch. */
const char *envelope_adjust_name(const char *mode, struct slice name, bool is_field,
                                 struct weir_workspace *workspace);
