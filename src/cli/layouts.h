/* layouts.h - what the shell prints of each type of entity. */
#pragma once

#include <stdbool.h>

/* A column of a table: its heading, and the dotted path to its value in each row. */
struct heading {
    const char *title;
    const char *path;
};

/* A table if it has headings, else other layouts if it has `each`, and else a line. */
struct layout {
    const char *type;
    const char *path;
    const struct heading *headings;
    const char *each; /* The type to lay out the value as, or each of its items. */
    const char *label;
    bool needs_rows; /* With none, not even its headings show. An empty text has none. */
    bool is_by_name; /* The value is an object, whose members are rows: a "name" and a "value". */
    const char *only_if; /* The path to something that must be true, or NULL. */
};

/* In the order printed. It ends with a zeroed entry. */
extern const struct layout layouts[];
