#include "sql/quoting.h"

#include <string.h>

static const char *quote(const char *name, char mark, struct arena *arena)
{
    char *quoted = arena_alloc(arena, 2 * strlen(name) + 3, 1);
    char *next = quoted;

    *next++ = mark;
    for (; *name; name++) {
        if (*name == mark) {
            *next++ = mark;
        }
        *next++ = *name;
    }
    *next = mark;
    return quoted;
}

const char *sql_quote_name(const char *name, struct arena *arena)
{
    return quote(name, '"', arena);
}

const char *sql_quote_text(const char *text, struct arena *arena)
{
    return quote(text, '\'', arena);
}
