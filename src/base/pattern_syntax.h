/* pattern_syntax.h - rewrites a regular expression from Java's syntax into PCRE2's. */
#pragma once

#include "base/error.h"

/* It refuses what only PCRE2 would accept, and leaves other mistakes for PCRE2 to find. */
MUST_CHECK bool pattern_translate(const char *text, struct buffer *out, struct error *err);
