/* login.h - the keys that say which database to reach and how, for the source and the sinks. */
#pragma once

#include "jdbc/driver.h"

struct jdbc_login {
    const char *url;
    const char *user;
    const char *password;
    const char *dialect_name; /* May be NULL. */
    struct weir_family properties;
};

/* The rows that every class has. The file that uses it defines FIELD, and has a `login`. */
#define JDBC_LOGIN_OPTIONS                                                                         \
    {.name = "connection.url",                                                                     \
     .type = WEIR_URL,                                                                             \
     .offset = FIELD(login.url),                                                                   \
     .required = true,                                                                             \
     .check = jdbc_url_check,                                                                      \
     .importance = WEIR_IMPORTANCE_HIGH,                                                           \
     .doc = "The JDBC URL of the database."},                                                      \
        OPTION(WEIR_SECRET, "connection.password", login.password, NULL, "The user's password."),  \
        OPTION(WEIR_FAMILY, "connection.", login.properties, NULL, "A parameter of the URL.")

/*
 * Gives the URL with the keys as its parameters, in `arena`. It refuses what the driver
 * cannot honour, and warns of what has no effect.
 */
MUST_CHECK bool jdbc_login_read(const struct jdbc_login *login, const struct jdbc_owner *owner,
                                struct arena *arena, struct jdbc_url *out, struct weir_error *err);
