#include "sql/quoting.h"

#include <string.h>

const char *sql_quote_name(const char *name, struct arena *arena)
{
    char *quoted = arena_alloc(arena, 2 * strlen(name) + 3, 1);
    char *next = quoted;

    *next++ = '"';
    for (; *name; name++) {
        if (*name == '"') {
            *next++ = '"';
        }
        *next++ = *name;
    }
    *next = '"';
    return quoted;
}
