/* types.h - PostgreSQL's types as events hold them, by what the catalog says of each. */
#pragma once

#include "debezium/table.h"
#include "postgres/type_facts.h"

/* Sets the column's type and what JDBC would report of it. `default_sql` may be NULL. */
void pg_types_apply(const struct pg_types *types, uint32_t oid, int32_t modifier,
                    const char *default_sql, struct debezium_column *column);
/* Whether the type is an enum that lacks the label. */
bool pg_type_lacks_label(const struct debezium_type *type, struct slice label);
