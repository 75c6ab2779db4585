/* settings.h - the options that both ways of ingesting Debezium's events have. */
#pragma once

#include "connect/ingest/encodings.h"
#include "connect/transforms/support.h"

struct ingest_settings {
    struct encoding_settings encodings;
    bool snapshots_replace;
};

/* Rows for an option table, whose struct has the settings at that offset. */
#define INGEST_SHARED_OPTIONS(start)                                                               \
    {.name = "unavailable.value.placeholder",                                                      \
     .type = WEIR_STRING,                                                                          \
     .offset = (start) + offsetof(struct ingest_settings, encodings.placeholder),                  \
     .default_value = "__debezium_unavailable_value",                                              \
     .check = option_check_text,                                                                   \
     .doc = "What Debezium sends for a large value that an update left as it was."},               \
    {                                                                                              \
        .name = "snapshot.replaces.rows", .type = WEIR_BOOLEAN,                                    \
        .offset = (start) + offsetof(struct ingest_settings, snapshots_replace),                   \
        .default_value = "true",                                                                   \
        .doc = "Whether the end of a later snapshot removes the rows that it did not have."        \
    }
