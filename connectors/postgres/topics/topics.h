/* topics.h - the half of the connector that writes Debezium's topics. */
#pragma once

#include "postgres/link.h"

extern const struct weir_source_task pg_topics_task;

/* For whoever creates or drops the connector. */

/* It does no I/O. */
MUST_CHECK bool pg_topics_check_config(const struct pg_config *config, struct error *err);
/* Fails if a table that the config names cannot be published, and warns of the others. */
MUST_CHECK bool pg_topics_check_tables(const struct pg_config *config, struct pg_link *link,
                                       struct weir_host *host, struct error *err);
void pg_topics_warn_of_slot(const struct pg_config *config, struct weir_host *host);
