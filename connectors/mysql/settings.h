/*
 * settings.h - the connector's options, and what follows from them.
 *
 * Threads: settings are fixed once made, so any may read them.
 */
#pragma once

#include "debezium/selection.h"
#include "mysql/converters.h"
#include "mysql/ddl/layout.h"

struct my_config {
    struct debezium_config debezium;
    const char *url;
    const char *hostname;
    int64_t port;
    const char *user;
    const char *password;
    int64_t server_id; /* 0 if unset. */
    int64_t connect_timeout_ms;
    const char *ssl_mode;
    const char *ssl_root_certificate;
    const char *ssl_certificate;
    const char *ssl_key;
    const char *ssl_password;
    bool ignores_builtin_tables;

    const char *locking_mode;
    int64_t lock_timeout_ms;
    const char *unsigned_mode;
    bool adjusts_years;
    bool sends_schema_changes;
    bool sends_queries;
    bool sends_only_captured_ddl;
    const char *inconsistency_mode;
    const char *gtid_includes;
    const char *gtid_excludes;
    struct weir_family history;
    struct weir_family old_history;
    struct weir_list converters;
    struct weir_family converter_keys;
};

enum my_tls {
    MY_TLS_DISABLED,
    MY_TLS_PREFERRED,
    MY_TLS_REQUIRED,
    MY_TLS_VERIFY_CA,
    MY_TLS_VERIFY_IDENTITY,
};

struct my_settings {
    struct arena arena;
    const struct my_config *config;
    struct debezium_selection selection;
    struct name_filter gtid_sources;
    struct my_converters converters;
    const char *host;
    unsigned port;
    const char *user;
    const char *password;
    const char *database; /* The URL's, which is then the only one offered. Or NULL. */
    enum my_tls tls;
};

extern const struct weir_option my_options[];

/* `settings` starts zeroed, and must be freed even after a failure. */
MUST_CHECK bool my_settings_init(struct my_settings *settings, const struct my_config *config,
                                 struct error *err);
void my_settings_free(struct my_settings *settings);
bool my_settings_select_database(const struct my_settings *settings, const char *database);
bool my_settings_select_table(const struct my_settings *settings, struct my_name name);
/* A replica's id for one of the connector's dumps, which no server is likely to have. */
uint32_t my_derive_server_id(const char *seed);
