/*
 * settings.h - the connector's options, checked and ready for use.
 *
 * Threads: settings are fixed before the connector runs, so any may read them.
 */
#pragma once

#include "base/arena.h"
#include "debezium/filter.h"
#include "weir_connector.h"

struct pg_config {
    const char *url;
    const char *hostname;
    int64_t port;
    const char *user;
    const char *password;
    const char *dbname;
    const char *sslmode;
    const char *sslrootcert;
    const char *sslcert;
    const char *sslkey;
    const char *sslpassword;
    const char *schema_include;
    const char *schema_exclude;
    const char *table_include;
    const char *table_exclude;
    const char *column_include;
    const char *column_exclude;
    const char *plugin;
    const char *slot;
    const char *publication;
    const char *autocreate;
};

extern const struct weir_option pg_options[];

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
    struct name_filter schemas;
    struct name_filter tables;
    struct name_filter columns;
    const char *slot; /* Needs no quoting. */
    const char *publication;
    bool may_create_publication;
    bool may_add_tables;
};

/* `settings` starts zeroed, and must be freed even after a failure. */
MUST_CHECK bool pg_settings_init(struct pg_settings *settings, const struct pg_config *config,
                                 const char *instance, struct error *err);
/* Fails if libpq would read a file that the server does not allow. */
MUST_CHECK bool pg_settings_check_files(struct pg_settings *settings, struct weir_host *host,
                                        struct error *err);
void pg_settings_free(struct pg_settings *settings);

bool pg_settings_select_table(const struct pg_settings *settings,
                              const struct weir_table_name *table);
bool pg_settings_select_column(const struct pg_settings *settings,
                               const struct weir_table_name *table, const char *column);
