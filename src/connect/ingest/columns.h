/* columns.h - makes an ingested table's columns follow its events. */
#pragma once

#include "connect/ingest/table.h"

struct column_request {
    const struct event *event;
    const struct event_field *fields; /* Of the event's row. */
    size_t field_count;
    struct weir_list key;
    const struct encoding_settings *settings;
    struct arena *scratch;
};

/* Gives the table the row's columns. If those differ from its own, it must be reloaded. */
MUST_CHECK bool columns_follow(struct ingest_table *table, const struct column_request *request,
                               struct error *err);
/* Fails unless the table's key is made of the columns with these names. */
MUST_CHECK bool columns_check_key(const struct ingest_table *table, struct weir_list key,
                                  struct error *err);
