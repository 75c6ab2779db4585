/*
 * settings.h - the connector's options, checked and ready for use.
 *
 * Threads: settings are fixed before the connector runs, so any may read them.
 */
#pragma once

#include "base/arena.h"
#include "debezium/selection.h"
#include "postgres/config.h"

enum {
    PG_MAX_PARAMETERS = 96, /* Twice what libpq has. */
    PG_MAX_NAME_BYTES = 63,
};

/* Set at the start of each connection. One that arrives without it went through a pooler. */
#define PG_DIRECT_SETTING "weir.direct"

struct pg_settings {
    struct arena arena;
    const struct pg_config *config;
    /* libpq's connection parameters. */
    const char *keywords[PG_MAX_PARAMETERS];
    const char *values[PG_MAX_PARAMETERS];
    size_t parameter_count;
    struct debezium_selection selection;
    const char *slot; /* Needs no quoting. */
    const char *publication;
    bool is_slot_named; /* The user chose it, so it may outlive the connector. */
    bool is_publication_named;
    bool is_beside_topics; /* They have the slot that is named, and views another while they need
                              it. */
    bool may_create_publication;
    bool may_add_tables;
    /* Only in an examination: a publication that is missing counts as empty, and perhaps Weir's. */
    bool supposes_publication;
    bool supposes_ownership;
};

/*
 * For views, `instance` is the host's. For topics it is NULL. `settings` starts zeroed, and must
 * be freed even after a failure.
 */
MUST_CHECK bool pg_settings_init(struct pg_settings *settings, const struct pg_config *config,
                                 const char *instance, struct error *err);
/* Fails if libpq would read a file that the server does not allow. */
MUST_CHECK bool pg_settings_check_files(struct pg_settings *settings,
                                        bool (*check_path)(void *host, const char *path,
                                                           struct weir_error *),
                                        void *host, struct error *err);
/* The names that topics use. */
const char *pg_topic_slot(const struct pg_config *config);
const char *pg_topic_publication(const struct pg_config *config);
void pg_settings_free(struct pg_settings *settings);

bool pg_settings_select_table(const struct pg_settings *settings,
                              const struct weir_table_name *table);
bool pg_settings_select_column(const struct pg_settings *settings,
                               const struct weir_table_name *table, const char *column);
