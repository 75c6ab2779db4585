/* settings.h - the server's settings: a file, then the environment, then the command line. */
#pragma once

#include <jansson.h>

#include "api/access/settings.h"
#include "base/arena.h"
#include "base/error.h"
#include "catalog/ksql/settings.h"
#include "weir_connector.h"

struct settings {
    const char *data_directory;
    const char *listeners;
    const char *ksql_listeners;
    int64_t memory_bytes;
    int64_t engine_threads;
    int64_t reserve_bytes; /* -1 if it is not set. */
    const char *logging_format;
    const char *group_id;
    const char *advertised_address; /* "host:port", or NULL. */
    int64_t slot_count;
    int64_t standby_count;
    struct access_settings access;
    struct ksql_settings ksql;
    json_t *warnings;
    json_t *worker; /* Those that worker_config_create reads. */
    json_t *log;    /* Those that log_open reads. */
};

/* `path` may be NULL. `overrides` is an object of strings. The results live in `arena`. */
MUST_CHECK bool settings_load(const char *path, json_t *overrides, struct arena *arena,
                              struct settings *out, struct error *err);
/* Also after a load that failed. */
void settings_free(struct settings *settings);

/* For the reference. */
extern const struct weir_option *const settings_table;
