/* url.h - a JDBC URL, taken apart. */
#pragma once

#include "base/arena.h"
#include "weir_connector.h"

struct jdbc_host {
    const char *name;
    const char *port; /* Empty if the URL has none. */
};

struct jdbc_url {
    const struct jdbc_driver *driver;
    struct jdbc_host *hosts;
    size_t host_count;
    const char *database; /* Of SQLite, its path. */
    struct weir_parameter *parameters;
    size_t parameter_count;
};

/* Returns NULL, or a literal that says what is wrong. The result lives in `arena`. */
const char *jdbc_url_parse(const char *text, struct arena *arena, struct jdbc_url *out);
/* The same as a weir_option's `check`. */
const char *jdbc_url_check(const char *text);
/* A copy that shares nothing. */
struct jdbc_url jdbc_url_copy(const struct jdbc_url *url, struct arena *arena);
/* Adds a parameter, unless the value is NULL or the URL has its own. */
void jdbc_url_add(struct jdbc_url *url, const char *name, const char *value, struct arena *arena);
/* NULL if it has none by that name, in any case. */
const char *jdbc_url_parameter(const struct jdbc_url *url, const char *name);
/* Whether the parameter begins with the word, in any case. */
bool jdbc_url_says(const struct jdbc_url *url, const char *name, const char *word);
