/* copy_text.h - splits a line of COPY TO's text format. A pure function of the bytes. */
#pragma once

#include "base/compiler.h"
#include "weir_connector.h"

/*
 * Removes escapes in place, so the values point into `line`. False unless the line
 * has exactly `count` fields and ends with a newline.
 */
MUST_CHECK bool pg_copy_split(char *line, size_t length, struct weir_value *values, size_t count);
