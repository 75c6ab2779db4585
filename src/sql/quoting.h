/* quoting.h - names, as statements that Weir writes spell them. */
#pragma once

#include "base/arena.h"

/* In double quotes, with any inside it doubled. */
const char *sql_quote_name(const char *name, struct arena *arena);
/* The same in single quotes, as a string. */
const char *sql_quote_text(const char *text, struct arena *arena);
