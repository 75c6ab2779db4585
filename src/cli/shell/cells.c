#include "cli/shell/cells.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include "format/record/unicode.h"

enum {
    USUAL_TERMINAL_WIDTH = 80
};

static const char ellipsis[] = "...";

bool cells_find_format(struct slice name, enum output_format *out)
{
    static const char *const names[] = {
        [OUTPUT_TABULAR] = "tabular", [OUTPUT_JSON] = "json", [OUTPUT_CSV] = "csv"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (name.length == strlen(names[i]) && strncasecmp(name.data, names[i], name.length) == 0) {
            *out = (enum output_format)i;
            return true;
        }
    }
    return false;
}

size_t cells_terminal_width(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) {
        return 0;
    }
    return size.ws_col ? size.ws_col : USUAL_TERMINAL_WIDTH;
}

/* Consumes a character, and appends it or what stands for it. Returns its width. */
static size_t take_character(struct slice *text, struct buffer *out)
{
    int32_t character = unicode_next(text);
    char bytes[UNICODE_LONGEST];

    character = character == UNICODE_MALFORMED ? UNICODE_REPLACEMENT : character;
    character = u_charType(character) == U_CONTROL_CHAR ? ' ' : character;
    if (out) {
        buffer_append(out, bytes, unicode_encode(character, bytes));
    }
    if (character < 0x80) {
        return 1;
    }
    int32_t breadth = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);

    if (U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) {
        return 0;
    }
    return breadth == U_EA_WIDE || breadth == U_EA_FULLWIDTH ? 2 : 1;
}

/* Consumes what fits, but at least one character. Returns the width of that. */
static size_t take_fitting(struct slice *text, size_t room, struct buffer *out)
{
    size_t width = 0;

    while (text->length) {
        struct slice after = *text;

        if (width && width + take_character(&after, NULL) > room) {
            break;
        }
        width += take_character(text, out);
    }
    return width;
}

size_t cells_width_of(struct slice text)
{
    return take_fitting(&text, SIZE_MAX, NULL);
}

static void append_part(const struct grid *grid, size_t room, struct slice *rest,
                        struct buffer *line)
{
    size_t width;

    if (grid->overflow == OVERFLOW_IS_CUT && cells_width_of(*rest) > room) {
        width = take_fitting(rest, room - strlen(ellipsis), line) + strlen(ellipsis);
        buffer_append_text(line, ellipsis);
        rest->length = 0;
    } else {
        width = take_fitting(rest, grid->overflow == OVERFLOW_STAYS ? SIZE_MAX : room, line);
    }
    buffer_printf(line, "%*s%s", (int)(width < room ? room - width : 0), "",
                  grid->has_bars ? "|" : "  ");
}

void cells_print(const struct grid *grid, const struct cell *cells)
{
    struct slice *rests = memory_alloc(grid->count, sizeof *rests);
    struct buffer line = {0};

    for (size_t i = 0; i < grid->count; i++) {
        rests[i] = cells[i].text;
    }
    for (bool has_more = true; has_more;) {
        has_more = false;
        buffer_set(&line, slice_of(grid->has_bars ? "|" : ""));
        for (size_t i = 0; i < grid->count; i++) {
            append_part(grid, grid->widths[i], &rests[i], &line);
            has_more |= rests[i].length > 0;
        }
        while (line.length && line.data[line.length - 1] == ' ') {
            line.length--;
        }
        puts(buffer_text(&line));
    }
    buffer_free(&line);
    free(rests);
}

void cells_print_rule(const struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++) {
        fputs(grid->has_bars ? "+" : i ? "  " : "", stdout);
        for (size_t j = 0; j < grid->widths[i]; j++) {
            putchar('-');
        }
    }
    puts(grid->has_bars ? "+" : "");
}

void cells_print_message(FILE *file, const char *label, struct slice message)
{
    struct buffer text = {0};

    while (message.length) {
        if (message.data[0] == '\n') {
            buffer_append_byte(&text, '\n');
            message = slice_from(message, 1);
        } else {
            take_character(&message, &text);
        }
    }
    if (file != stdout) {
        fflush(stdout);
    }
    fprintf(file, "%s%s\n", label, buffer_text(&text));
    buffer_free(&text);
}

static bool has_any_of(struct slice text, const char *bytes)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] && strchr(bytes, text.data[i])) {
            return true;
        }
    }
    return false;
}

static void print_csv_cell(const struct cell *cell)
{
    if (!cell->text.data) {
        return;
    }
    struct slice text = cell->text;
    struct slice start = unicode_trim(text);
    bool is_formula = !cell->is_number && text.length &&
                      (has_any_of((struct slice){text.data, 1}, "\t\r") ||
                       has_any_of((struct slice){start.data, start.length > 0}, "=+-@"));
    /* Some spreadsheets split at a semicolon or a tab. */
    bool is_quoted = is_formula || !text.length || has_any_of(text, ",;\t\"\r\n");

    fputs(is_formula ? "\"'" : is_quoted ? "\"" : "", stdout);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"') {
            putchar('"');
        }
        putchar(text.data[i]);
    }
    fputs(is_quoted ? "\"" : "", stdout);
}

void cells_print_csv(const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", stdout);
        print_csv_cell(&cells[i]);
    }
    putchar('\n');
}
