/* type_facts.h - what the server's catalog says about types. */
#pragma once

#include "postgres/link.h"

struct pg_type_facts {
    uint32_t oid;
    const char *name;     /* "int4" */
    const char *sql_name; /* "integer" */
    uint32_t base;        /* Of a domain, or 0. */
    int32_t modifier;     /* The one that a domain gives its base. */
    uint32_t element;     /* Of an array, or 0. */
    char delimiter;
    const char *const *labels; /* Of an enum, and ending with NULL. Otherwise NULL. */
};

struct pg_types {
    const struct pg_config *config;
    struct arena *arena;
    const struct pg_type_facts *items;
    size_t count;
};

/* Reads these types, and those that they are made of. */
MUST_CHECK bool pg_types_read(struct pg_link *link, const uint32_t *oids, size_t oid_count,
                              struct arena *arena, struct pg_types *out, struct error *err);
/* NULL if there is no such type. */
const struct pg_type_facts *pg_types_find(const struct pg_types *types, uint32_t oid);
/* The same, but it follows domains to their base, and takes up their modifier. */
const struct pg_type_facts *pg_types_base(const struct pg_types *types, uint32_t oid,
                                          int32_t *modifier);
