/* names.h - the names of topics, schemas and fields, made fit for Kafka and for Avro. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "debezium/config.h"

/* Fails unless the config's parts of topics' names are legal. */
MUST_CHECK bool debezium_check_topics(const struct debezium_config *config, struct error *err);

/* Each result lives in `arena`. */
const char *debezium_table_topic(const struct debezium_config *config, bool has_schemas,
                                 const char *namespace, const char *table, struct arena *arena);
const char *debezium_heartbeat_topic(const struct debezium_config *config, struct arena *arena);
const char *debezium_transaction_topic(const struct debezium_config *config, struct arena *arena);
const char *debezium_schema_name(const struct debezium_config *config, const char *name,
                                 struct arena *arena);
const char *debezium_field_name(const struct debezium_config *config, const char *name,
                                struct arena *arena);
