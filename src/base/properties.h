/* properties.h - Java's properties format, as Kafka Connect's workers read it. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Sets each key in `values` to its string. The last of a repeated key wins. */
MUST_CHECK bool properties_parse(const char *text, json_t *values, struct error *err);
