/* embedded.h - the log on this machine, in the store. */
#pragma once

#include "log/log.h"

/* Whether the server setting is one that a Kafka broker would hold, such as "num.partitions". */
bool embedded_takes_setting(const char *name);
struct log *embedded_open(struct store *store, json_t *settings, struct error *err);
