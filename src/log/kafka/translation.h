/*
 * translation.h - from the settings of Java's clients to librdkafka's.
 *
 * Only what one table lists gets through, because librdkafka also has settings that load code
 * and run commands. No error quotes a secret.
 *
 * Threads: any.
 */
#pragma once

#include <librdkafka/rdkafka.h>

#include "log/client_settings.h"

/* Checks one setting, with no I/O. A connector's override may not name a file. */
MUST_CHECK bool translation_check(enum client_role role, const char *name, const char *value,
                                  bool is_override, struct error *err);
/* Applies the settings that are for this role. It reads key and trust stores. */
MUST_CHECK bool translation_apply(enum client_role role, json_t *settings, rd_kafka_conf_t *conf,
                                  struct error *err);
/* Sets one of librdkafka's own. */
MUST_CHECK bool translation_set(rd_kafka_conf_t *conf, const char *name, const char *value,
                                struct error *err);
