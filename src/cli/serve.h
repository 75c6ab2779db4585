/* serve.h - runs a server until a signal, for the commands that start one. */
#pragma once

#include <jansson.h>

#include "api/api.h"

struct invocation {
    const char *settings_path;
    const char *init_path;
    json_t *overrides;
    struct arena arena;

    /* Both are optional. The first runs in place of a start-up script, and may fail the start. */
    bool (*prepare)(void *context, struct catalog *catalog, struct error *err);
    /* Once requests are served. It must return soon after `*received_signal` is set. */
    void (*accompany)(void *context, const struct api *api, const _Atomic int *received_signal);
    void *context;

    bool has_prepared;
    bool has_served;
};

/* Of --init. Without that it leaves the script as it is. */
MUST_CHECK bool serve_read_script(struct invocation *invocation, struct sql_script *script,
                                  struct error *err);

/* These give an exit status. The first takes the KEY=VALUE of --set. */
int serve_read_override(struct invocation *invocation, const char *assignment);
int serve_read_arguments(struct invocation *invocation, int count, char **arguments);
int serve(struct invocation *invocation);
