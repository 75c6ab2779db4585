/* cells.h - lines of cells on standard output, for a terminal or a spreadsheet. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"

enum output_format {
    OUTPUT_TABULAR,
    OUTPUT_JSON,
    OUTPUT_CSV,
};

struct cell {
    struct slice text;
    bool is_number;
};

enum overflow {
    OVERFLOW_WRAPS,
    OVERFLOW_IS_CUT,
    OVERFLOW_STAYS, /* It pushes the next cells along. */
};

struct grid {
    const size_t *widths;
    size_t count;
    bool has_bars;
    enum overflow overflow;
};

MUST_CHECK bool cells_find_format(struct slice name, enum output_format *out);
/* 0 if standard output is not a terminal. */
size_t cells_terminal_width(void);
/* How many of a terminal's columns the text takes. */
size_t cells_width_of(struct slice text);

/* These print control characters as spaces, so that no data can steer the terminal. */
void cells_print(const struct grid *grid, const struct cell *cells);
/* It keeps line breaks. */
void cells_print_message(FILE *file, const char *label, struct slice message);

void cells_print_rule(const struct grid *grid);
/* A cell whose `data` is NULL is null. A text that would run as a formula gets an apostrophe. */
void cells_print_csv(const struct cell *cells, size_t count);
