/* settings.h - what the server's settings say of who may reach its listeners, and how. */
#pragma once

#include "api/access/credentials.h"
#include "http/server.h"
#include "weir_connector.h"

struct access_settings {
    struct credentials credentials; /* With none, authentication is off. */
    struct weir_list origins;
    struct weir_list methods;
    const char *headers;
    struct weir_list hosts;
    const char
        *own_hosts[2]; /* As other nodes address this one. They may be NULL, or have ports. */
    int64_t idle_seconds;

    /* For https:// listeners. The first four are paths, and any may be NULL. */
    const char *keystore;
    const char *certificate;
    const char *key;
    const char *authorities;
    const char *key_password;
};

bool access_takes_setting(const char *name);
/* Removes its own from `values`, an object of all the server's. The results live in the arena. */
MUST_CHECK bool access_settings_take(json_t *values, struct arena *arena,
                                     struct access_settings *out, struct error *err);
/* Also after a failure. */
void access_settings_free(struct access_settings *settings);

/* For the reference. */
extern const struct weir_option *const access_settings_table;
