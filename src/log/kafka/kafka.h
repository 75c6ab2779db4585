/* kafka.h - the log on Kafka. The store is then only a cache of its changelog. */
#pragma once

#include "log/log.h"

/* As log_open. */
struct log *kafka_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                       struct error *err);
MUST_CHECK bool kafka_take_over(struct log *log, bool (*is_stopping)(void), struct error *err);
