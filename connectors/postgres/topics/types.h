/* types.h - PostgreSQL's types as events hold them, by what the catalog says of each. */
#pragma once

#include "debezium/table.h"
#include "postgres/link.h"

struct pg_type_facts {
    uint32_t oid;
    const char *name;
    uint32_t base;    /* Of a domain, or 0. */
    int32_t modifier; /* The one that a domain gives its base. */
    uint32_t element; /* Of an array, or 0. */
    char delimiter;
    const char *const *labels; /* Of an enum, and ending with NULL. Otherwise NULL. */
};

struct pg_types {
    const struct pg_config *config;
    struct arena *arena;
    const struct pg_type_facts *items;
    size_t count;
};

/* Reads the types of an array such as "{23,25}", and those that they are made of. */
MUST_CHECK bool pg_types_read(struct pg_link *link, const char *oids, struct arena *arena,
                              struct pg_types *out, struct error *err);
/* Sets the column's type and what JDBC would report of it. `default_sql` may be NULL. */
void pg_types_apply(const struct pg_types *types, uint32_t oid, int32_t modifier,
                    const char *default_sql, struct debezium_column *column);
/* Whether the type is an enum that lacks the label. */
bool pg_type_lacks_label(const struct debezium_type *type, struct slice label);
