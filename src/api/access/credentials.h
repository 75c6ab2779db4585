/*
 * credentials.h - who may call, by what secret, and in what roles.
 *
 * They come from the settings "credential.NAME.*", and last as long as those.
 *
 * Threads: any.
 */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "api/access/secret_hash.h"
#include "base/error.h"
#include "base/map.h"
#include "weir_connector.h"

#define CREDENTIAL_PREFIX "credential."

enum role {
    ROLE_READ = 1,
    ROLE_INGEST = 2,
    ROLE_ADMIN = 4, /* It comes with the other two. */
};

struct credential {
    struct map_item item;
    const char *name;
    unsigned roles;
    struct weir_list views; /* If there are any, it reads only those. */
    struct password *password;
};

struct credentials {
    struct map by_name;
    struct map by_token;
};

enum password_verdict {
    PASSWORD_RIGHT,
    PASSWORD_WRONG,
    PASSWORD_THROTTLED, /* There have been too many wrong ones, so it was not looked at. */
    PASSWORD_UNCHECKED, /* It needs the slow hash. */
};

/* `settings` is an object of strings, whose names lack the prefix. Free them after a failure too.
 */
MUST_CHECK bool credentials_read(json_t *settings, struct arena *arena, struct credentials *out,
                                 struct error *err);
void credentials_free(struct credentials *credentials);

/* 0 if there is none by that name. */
unsigned role_named(const char *name);
bool credential_name_is_valid(const char *name);

/* These two give NULL if there is none. */
const struct credential *credentials_by_name(const struct credentials *credentials,
                                             struct slice name);
const struct credential *credentials_by_token(const struct credentials *credentials,
                                              struct slice token);
/* Once a password has been found right, no check of that credential is slow. */
enum password_verdict credential_check_password(const struct credential *credential,
                                                struct slice password, bool may_be_slow);
