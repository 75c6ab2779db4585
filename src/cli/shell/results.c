#include "cli/shell/results.h"

#include "base/text.h"
#include "format/serde/json_values.h"

enum {
    NARROWEST_COLUMN = 5,
    PIPED_WIDTH = 80, /* Shared among the columns when there is no terminal. */
};

/* Consumes "`NAME` TYPE, ". The names of a struct's fields are in backticks too. */
static struct slice take_column(struct slice *schema)
{
    struct slice rest = slice_from(*schema, 1);
    const char *end = memmem(rest.data, rest.length, "` ", 2);
    struct slice name = {rest.data, end ? (size_t)(end - rest.data) : rest.length};
    size_t place = name.length + 1;
    bool is_quoted = false;

    for (int depth = 0; place < rest.length && (is_quoted || depth || rest.data[place] != ',');
         place++) {
        is_quoted ^= rest.data[place] == '`';
        depth += !is_quoted && (rest.data[place] == '<' || rest.data[place] == '(');
        depth -= !is_quoted && (rest.data[place] == '>' || rest.data[place] == ')');
    }
    *schema = slice_from(rest, place + 2 < rest.length ? place + 2 : rest.length);
    return name;
}

static void lay_out(struct results *results)
{
    const struct display *display = results->display;
    struct grid *grid = &results->grid;
    size_t terminal = cells_terminal_width();
    size_t *widths = arena_alloc(&results->arena, grid->count, sizeof *widths);
    size_t share = ((terminal ? terminal : PIPED_WIDTH) - 1) / grid->count;
    size_t width = display->column_width ? display->column_width : share - (share > 0);
    bool may_overflow = !terminal && !display->column_width;

    for (size_t i = 0; i < grid->count; i++) {
        size_t least = may_overflow ? cells_width_of(results->names[i].text) : NARROWEST_COLUMN;

        widths[i] = width > least ? width : least;
    }
    grid->widths = widths;
    grid->has_bars = true;
    cells_print_rule(grid);
    cells_print(grid, results->names);
    cells_print_rule(grid);
    grid->overflow = may_overflow          ? OVERFLOW_STAYS
                     : display->cuts_cells ? OVERFLOW_IS_CUT
                                           : OVERFLOW_WRAPS;
}

static void print_header(struct results *results, struct slice schema)
{
    size_t *count = &results->grid.count;

    for (schema = arena_copy(&results->arena, schema); schema.length; ++*count) {
        results->names =
            arena_extend(&results->arena, results->names, *count, sizeof *results->names);
        results->names[*count].text = take_column(&schema);
    }
    if (results->display->format == OUTPUT_CSV) {
        cells_print_csv(results->names, *count);
    } else if (results->display->format == OUTPUT_TABULAR && *count) {
        lay_out(results);
    }
}

/* As Java prints lists and maps. */
static void append_plainly(const struct json_node *node, struct buffer *out)
{
    bool is_object = node->kind == JSON_KIND_OBJECT;
    const struct json_node *item = node + 1;

    if (!is_object && node->kind != JSON_KIND_ARRAY) {
        buffer_append_slice(out, node->text);
        return;
    }
    buffer_append_byte(out, is_object ? '{' : '[');
    for (uint32_t i = 0; i < node->count; i++, item = json_node_next(item)) {
        buffer_append_text(out, i ? ", " : "");
        if (is_object) {
            buffer_append_slice(out, item++->text);
            buffer_append_byte(out, '=');
        }
        append_plainly(item, out);
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}

static void print_json_row(const struct results *results, const struct json_node *values,
                           bool is_deletion)
{
    const struct json_node *value = values + 1;
    struct buffer line = {0};

    for (size_t i = 0; i < values->count; i++, value = json_node_next(value)) {
        buffer_append_byte(&line, i ? ',' : '{');
        json_from_text(results->names[i].text, &line);
        buffer_append_byte(&line, ':');
        if (value->kind == JSON_KIND_STRING) {
            json_from_text(value->text, &line);
        } else {
            buffer_append_slice(&line, value->text);
        }
    }
    printf("%s%s}\n", buffer_text(&line), is_deletion ? ",\"@tombstone\":true" : "");
    buffer_free(&line);
}

static void print_cells(struct results *results, const struct json_node *values, bool is_deletion)
{
    bool is_csv = results->display->format == OUTPUT_CSV;
    struct cell *cells = arena_alloc(&results->scratch, values->count, sizeof *cells);
    const struct json_node *value = values + 1;
    struct buffer text = {0};

    for (size_t i = 0; i < values->count; i++, value = json_node_next(value)) {
        cells[i].is_number = value->kind == JSON_KIND_INTEGER || value->kind == JSON_KIND_FRACTION;
        if (value->kind == JSON_KIND_NULL && is_deletion) {
            cells[i].text = slice_of("<TOMBSTONE>");
        } else if (!is_csv) {
            text.length = 0;
            append_plainly(value, &text);
            cells[i].text = arena_copy(&results->scratch, buffer_slice(&text));
        } else if (value->kind != JSON_KIND_NULL) {
            cells[i].text = value->text;
        }
    }
    if (is_csv) {
        cells_print_csv(cells, values->count);
    } else {
        cells_print(&results->grid, cells);
    }
    buffer_free(&text);
}

static void print_row(struct results *results, const struct json_node *row)
{
    const struct json_node *values = json_node_member(row, "columns");
    bool is_deletion = json_node_member(row, "tombstone") != NULL;

    if (!values || values->kind != JSON_KIND_ARRAY || values->count != results->grid.count) {
        cells_print_message(stderr, "ERROR: ", slice_of("a row does not fit the query's columns"));
        results->has_failed = true;
    } else if (results->display->format == OUTPUT_JSON) {
        print_json_row(results, values, is_deletion);
    } else {
        print_cells(results, values, is_deletion);
    }
}

static void print_error(struct results *results, const struct json_node *error)
{
    const struct json_node *message = error ? json_node_member(error, "message") : NULL;

    cells_print_message(
        stderr, "ERROR: ", message ? message->text : slice_of("the server's answer is not Weir's"));
    results->has_failed = true;
}

static void take_element(struct results *results, const struct json_node *element)
{
    const struct json_node *header = json_node_member(element, "header");
    const struct json_node *schema = header ? json_node_member(header, "schema") : NULL;
    const struct json_node *row = json_node_member(element, "row");
    const struct json_node *farewell = json_node_member(element, "finalMessage");

    if (schema) {
        print_header(results, schema->text);
    } else if (row) {
        print_row(results, row);
    } else if (!farewell) {
        print_error(results, json_node_member(element, "errorMessage"));
    } else if (results->display->format == OUTPUT_TABULAR) {
        cells_print_message(stdout, "", farewell->text);
    }
}

void results_take_line(void *context, struct slice line)
{
    struct results *results = context;
    struct error unused;

    if (results->is_print && !slice_starts_with(line, slice_of("{\"@type\":\"generic_error\""))) {
        cells_print_message(stdout, "", line);
        return;
    }
    /* The reader stops at the end of the element, before its comma or the array's bracket. */
    line = text_trim(line);
    line = slice_from(line, slice_starts_with(line, slice_of("[")));
    arena_reset(&results->scratch);
    const struct json_node *element = json_read(&results->reader, line, &results->scratch, &unused);

    if (!element || results->is_print) {
        print_error(results, element);
    } else if (line.length) {
        take_element(results, element);
    }
}

void results_free(struct results *results)
{
    json_reader_free(&results->reader);
    arena_free(&results->scratch);
    arena_free(&results->arena);
}
