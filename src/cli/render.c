#include "cli/render.h"

#include "base/json.h"
#include "cli/layouts.h"

enum {
    NARROWEST_COLUMN = 4,
    GAP = 2, /* Between columns. */
};

/* A step is a member's name, or for an array "0". The empty path leads to the value itself. */
static json_t *follow(json_t *value, const char *path)
{
    while (*path && *path != '#') {
        size_t length = strcspn(path, ".");

        value = *path == '0' ? json_array_get(value, 0) : json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return value;
}

static void append_cell(json_t *value, struct buffer *out);

/* ksqlDB's description of a type, as a statement would spell it. */
static void append_type(json_t *schema, struct buffer *out)
{
    const char *name = json_string_value(json_object_get(schema, "type"));
    json_t *member = json_object_get(schema, "memberSchema");
    json_t *fields = json_object_get(schema, "fields");
    json_t *field;
    size_t index;

    buffer_append_text(out, name);
    if (follow(schema, "parameters.precision")) {
        buffer_printf(out, "(%lld, %lld)",
                      json_integer_value(follow(schema, "parameters.precision")),
                      json_integer_value(follow(schema, "parameters.scale")));
    }
    if (!json_is_object(member) && !json_is_array(fields)) {
        return;
    }
    buffer_append_text(out, strcmp(name, "MAP") == 0 ? "<STRING, " : "<");
    append_cell(member, out);
    json_array_foreach (fields, index, field) {
        buffer_append_text(out, index ? ", " : "");
        append_cell(json_object_get(field, "name"), out);
        buffer_append_byte(out, ' ');
        append_cell(json_object_get(field, "schema"), out);
    }
    buffer_append_byte(out, '>');
}

static void append_cell(json_t *value, struct buffer *out)
{
    const char *name;
    json_t *item;
    size_t index = 0;

    if (json_is_string(value)) {
        buffer_append_text(out, json_string_value(value));
    } else if (json_is_string(json_object_get(value, "type"))) {
        append_type(value, out);
    } else if (json_is_array(value)) {
        json_array_foreach (value, index, item) {
            buffer_append_text(out, index ? ", " : "");
            append_cell(item, out);
        }
    } else if (json_is_object(value)) {
        json_object_foreach (value, name, item) {
            buffer_printf(out, "%s%s: ", index++ ? ", " : "", name);
            append_cell(item, out);
        }
    } else if (value && !json_is_null(value)) {
        json_append(value, out);
    }
}

/* A path that ends in "#" gives the length of an array. */
static struct cell make_cell(json_t *row, const char *path, struct arena *arena)
{
    json_t *value = follow(row, path);
    struct buffer text = {0};

    if (strchr(path, '#')) {
        buffer_printf(&text, "%zu", json_array_size(value));
    } else {
        append_cell(value, &text);
    }
    struct cell cell = {text.length ? arena_copy(arena, buffer_slice(&text)) : (struct slice){0},
                        json_is_number(value)};

    buffer_free(&text);
    return cell;
}

/* The first of the lines is the headings. */
struct table {
    struct cell **lines;
    size_t line_count;
    size_t *widths;
    size_t column_count;
};

/* A column with no values is left out. */
static void add_column(struct table *table, json_t *rows, const struct heading *heading,
                       struct arena *arena)
{
    size_t column = table->column_count;
    size_t width = 0;

    for (size_t i = 1; i < table->line_count; i++) {
        table->lines[i][column] = make_cell(json_array_get(rows, i - 1), heading->path, arena);
        size_t own = cells_width_of(table->lines[i][column].text);

        width = own > width ? own : width;
    }
    table->lines[0][column].text = slice_of(heading->title);
    table->widths[column] = strlen(heading->title) > width ? strlen(heading->title) : width;
    table->column_count += width > 0 || table->line_count == 1;
}

static size_t width_within(const struct table *table, size_t most)
{
    size_t total = 0;

    for (size_t i = 0; i < table->column_count; i++) {
        total += (i ? GAP : 0) + (table->widths[i] < most ? table->widths[i] : most);
    }
    return total;
}

/* The widest columns give way first. */
static void fit_terminal(struct table *table)
{
    size_t terminal = cells_terminal_width();
    size_t most = terminal;

    while (most > NARROWEST_COLUMN && width_within(table, most) > terminal) {
        most--;
    }
    for (size_t i = 0; terminal && i < table->column_count; i++) {
        table->widths[i] = table->widths[i] < most ? table->widths[i] : most;
    }
}

static json_t *rows_of(json_t *value, const struct layout *layout)
{
    const char *name;
    json_t *member;

    if (!layout->is_by_name) {
        return json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    }
    json_t *rows = json_array();

    json_object_foreach (value, name, member) {
        json_array_append_new(rows, json_pack("{ss sO}", "name", name, "value", member));
    }
    return rows;
}

static void print_table(json_t *rows, const struct heading *headings, enum output_format format)
{
    struct arena arena = {0};
    struct table table = {.line_count = json_array_size(rows) + 1};
    size_t count = 0;

    while (headings[count].title) {
        count++;
    }
    table.widths = arena_alloc(&arena, count, sizeof *table.widths);
    table.lines = arena_alloc(&arena, table.line_count, sizeof(struct cell *));
    for (size_t i = 0; i < table.line_count; i++) {
        table.lines[i] = arena_alloc(&arena, count, sizeof(struct cell));
    }
    for (size_t i = 0; i < count; i++) {
        add_column(&table, rows, &headings[i], &arena);
    }
    fit_terminal(&table);
    struct grid grid = {.widths = table.widths, .count = table.column_count};

    for (size_t i = 0; i < table.line_count; i++) {
        if (format == OUTPUT_CSV) {
            cells_print_csv(table.lines[i], table.column_count);
            continue;
        }
        cells_print(&grid, table.lines[i]);
        if (i == 0) {
            cells_print_rule(&grid);
        }
    }
    fputs(format == OUTPUT_CSV ? "" : "\n", stdout);
    arena_free(&arena);
}

static void print_line(FILE *file, const char *label, json_t *value)
{
    struct buffer text = {0};

    append_cell(value, &text);
    cells_print_message(file, label, buffer_slice(&text));
    buffer_free(&text);
}

static bool is_shown(const struct layout *layout, json_t *entity, json_t *value)
{
    size_t size = json_array_size(value) + json_object_size(value) + json_string_length(value);

    return value && !json_is_null(value) && (size || !layout->needs_rows) &&
           (!layout->only_if || json_is_true(follow(entity, layout->only_if)));
}

/* False if no layout is for that type. */
static bool lay_out(const char *type, json_t *entity, enum output_format format)
{
    bool is_known = false;

    for (const struct layout *layout = layouts; layout->type; layout++) {
        bool is_own = strcmp(layout->type, type) == 0;
        json_t *value = is_own ? follow(entity, layout->path) : NULL;
        json_t *rows = is_shown(layout, entity, value) ? rows_of(value, layout) : NULL;

        is_known |= is_own;
        if (rows && layout->headings) {
            print_table(rows, layout->headings, format);
        } else if (rows && layout->label) {
            print_line(format == OUTPUT_CSV ? stderr : stdout, layout->label, value);
        }
        for (size_t i = 0; layout->each && i < json_array_size(rows); i++) {
            fputs(i ? "\n" : "", stdout);
            lay_out(layout->each, json_array_get(rows, i), format);
        }
        json_decref(rows);
    }
    return is_known;
}

void render_entity(json_t *entity, enum output_format format)
{
    const char *type = json_string_value(json_object_get(entity, "@type"));
    json_t *warning;
    size_t index;

    if (format == OUTPUT_JSON || !type || !lay_out(type, entity, format)) {
        json_dumpf(entity, stdout, JSON_COMPACT);
        putchar('\n');
    }
    json_array_foreach (json_object_get(entity, "warnings"), index, warning) {
        print_line(stderr, "WARNING: ", json_object_get(warning, "message"));
    }
}
