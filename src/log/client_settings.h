/*
 * client_settings.h - the settings of producers, consumers and admin clients, by Java's names.
 *
 * A client takes the server's common settings, then those under its role's prefix, such as
 * "producer.", and then its connector's overrides. Each set is a JSON object of strings.
 *
 * Threads: any.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

enum client_role {
    CLIENT_PRODUCER = 1,
    CLIENT_CONSUMER = 2,
    CLIENT_ADMIN = 4,
    CLIENT_ANY = CLIENT_PRODUCER | CLIENT_CONSUMER | CLIENT_ADMIN
};

/* Whether the server setting is for clients. */
bool client_settings_knows(const char *name);
/* The roles that a server setting is for. It moves `name` past the prefix. */
enum client_role client_settings_split(const char **name);
/* A new object. `overrides` may be NULL. CLIENT_ANY takes only the common settings. */
json_t *client_settings_merge(json_t *server, enum client_role role, json_t *overrides);

/* NULL if it is not set. `settings` may be NULL. */
const char *client_settings_text(json_t *settings, const char *name);
/* A positive number. It leaves `out` alone if the setting is not there. */
MUST_CHECK bool client_settings_number(json_t *settings, const char *name, int64_t *out,
                                       struct error *err);
/* Logs that the setting has no effect, once in the life of the process. */
void client_settings_warn_unused(const char *name, const char *reason);
