#include "jdbc/login.h"

#include <stdio.h>
#include <strings.h>

#include "format/record/failure.h"

/* A name that ends in a star stands for all that begin with the rest. */
static bool is_among(const char *name, const char *const *names)
{
    for (; names && *names; names++) {
        size_t length = strcspn(*names, "*");

        if (strncasecmp(name, *names, length) == 0 && ((*names)[length] || !name[length])) {
            return true;
        }
    }
    return false;
}

/* Going on without one of these could leave a connection less safe than was asked. */
static bool concerns_safety(const char *name)
{
    static const char *const words[] = {"ssl", "tls", "store", "factory", "cert", "auth", "gss"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasestr(name, words[i])) {
            return true;
        }
    }
    return false;
}

static bool check_parameter(const struct jdbc_driver *driver, const char *name, bool is_key,
                            const struct jdbc_owner *owner, struct arena *arena,
                            struct weir_error *err)
{
    static const char *const pool_keys[] = {"pool.*", "provider", "restart.on.errors", NULL};

    if (is_among(name, driver->parameters)) {
        return true;
    }
    const char *subject = arena_printf(
        arena, is_key ? "\"connection.%s\"" : "parameter \"%s\" of \"connection.url\"", name);

    if (is_among(name, driver->idle_parameters) || (is_key && is_among(name, pool_keys)) ||
        (!is_key && !concerns_safety(name) && driver->dialect != JDBC_STANDARD)) {
        owner->warn(owner->context, arena_printf(arena, "%s has no effect", subject));
        return true;
    }
    const char *known = "";

    for (const char *const *next = driver->parameters; next && *next; next++) {
        known = arena_printf(arena, "%s%s%s", known, *known ? ", " : "", *next);
    }
    failure_set(err, CONFIG_EXCEPTION, "%s is not supported", subject);
    snprintf(err->cause, sizeof err->cause, "The driver takes %s.", *known ? known : "none");
    snprintf(err->hint, sizeof err->hint, "%s",
             driver->dialect == JDBC_STANDARD ? "Set it in a data source in odbc.ini."
                                              : "Remove it.");
    return false;
}

static bool check_dialect(const char *name, const struct jdbc_driver *driver,
                          struct weir_error *err)
{
    return !name || !name[0] || driver->dialect == JDBC_STANDARD ||
           strcmp(name, driver->dialect_name) == 0 ||
           FAIL_AS(err, CONFIG_EXCEPTION, "\"dialect.name\" can only be %s with this URL",
                   driver->dialect_name);
}

bool jdbc_login_read(const struct jdbc_login *login, const struct jdbc_owner *owner,
                     struct arena *arena, struct jdbc_url *out, struct weir_error *err)
{
    const char *fault = jdbc_url_parse(login->url, arena, out);
    struct jdbc_error cause;

    if (fault) {
        return FAIL_AS(err, CONFIG_EXCEPTION, "invalid \"connection.url\": %s", fault);
    }
    for (size_t i = 0; i < out->parameter_count; i++) {
        if (!check_parameter(out->driver, out->parameters[i].name, false, owner, arena, err)) {
            return false;
        }
    }
    for (size_t i = 0; i < login->properties.count; i++) {
        const struct weir_parameter *property = &login->properties.members[i];

        if (!check_parameter(out->driver, property->name, true, owner, arena, err)) {
            return false;
        }
        jdbc_url_add(out, property->name, property->value, arena);
    }
    jdbc_url_add(out, "user", login->user, arena);
    jdbc_url_add(out, "password", login->password, arena);
    return check_dialect(login->dialect_name, out->driver, err) &&
           (out->driver->check(out, owner, &cause) || jdbc_export(&cause, err));
}
