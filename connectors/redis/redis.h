/* redis.h - the sink that keeps the latest value of each key in Redis. */
#pragma once

#include "weir_connector.h"

extern const struct weir_sink redis_sink;
