/*
 * describe.h - makes the description of a table that events are rendered by.
 *
 * Each function returns a completed table, which the caller frees, or NULL.
 */
#pragma once

#include "debezium/table.h"
#include "postgres/link.h"
#include "postgres/pgoutput.h"

/* As the catalog has it now. ERROR_NOT_FOUND if it is gone. */
struct debezium_table *pg_describe_table(struct debezium_style *style, struct pg_link *link,
                                         const char *schema, const char *name, struct error *err);
/*
 * As the stream described it. The catalog may be ahead of that, so it only adds what the stream
 * never says, and only to the columns that are still the same.
 */
struct debezium_table *pg_describe_relation(struct debezium_style *style, struct pg_link *link,
                                            const struct pgoutput_message *relation,
                                            struct error *err);
