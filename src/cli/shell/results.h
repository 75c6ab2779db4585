/* results.h - prints the answer to a SELECT or a PRINT, line by line as it comes from /query. */
#pragma once

#include "cli/shell/cells.h"
#include "format/json_reader.h"

struct display {
    enum output_format format;
    size_t column_width; /* 0 shares the terminal's width among the columns. */
    bool cuts_cells;
};

/* Zero all but the first two fields. */
struct results {
    const struct display *display;
    bool is_print;

    bool has_failed;
    struct arena arena;
    struct cell *names;
    struct grid grid;
    struct json_reader reader;
    struct arena scratch;
};

/* For remote.h. The context is the results. */
void results_take_line(void *context, struct slice line);
void results_free(struct results *results);
