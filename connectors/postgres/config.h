/* config.h - the connector's options. */
#pragma once

#include "debezium/config.h"

#define PG_URL_FORM "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"

struct pg_config {
    const char *url;
    const char *hostname;
    int64_t port;
    const char *user;
    const char *password;
    const char *dbname;
    bool needs_ssl;
    const char *sslmode;
    const char *sslrootcert;
    const char *sslcert;
    const char *sslkey;
    const char *sslpassword;
    const char *plugin;
    const char *slot;
    int64_t wal_budget_bytes;
    const char *wal_budget_action;
    int64_t wal_check_interval_ms;
    const char *publication;
    const char *autocreate; /* NULL if unset. */

    /* For topics */
    struct debezium_config debezium;
    bool publishes_via_root;
    const char *replica_identities;
    const char *hstore_mode;
    const char *interval_mode;
    int64_t money_digits;
    bool includes_unknown_types;
    const char *message_include;
    const char *message_exclude;
    bool drops_slot_on_stop;
    bool has_failover_slot;
    const char *flush_mode;
    bool flushes;
    const char *mismatch_strategy;
    int64_t status_interval_ms;
};

extern const struct weir_option pg_options[];
