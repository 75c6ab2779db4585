#include "cli/render.h"

#include <ctype.h>
#include <unicode/utf8.h>

#include "base/arena.h"
#include "base/json.h"

/* A column of a table: its heading, and the dotted path to its value in each row. */
struct heading {
    const char *title;
    const char *path;
};

static const struct heading connector_headings[] = {
    {"Connector", "name"}, {"Type", "type"}, {"Class", "className"}, {"Status", "state"}, {0},
};
static const struct heading plugin_headings[] = {
    {"Class", "className"},
    {"Type", "type"},
    {"Version", "version"},
    {0},
};
static const struct heading task_headings[] = {
    {"Task", "id"},
    {"State", "state"},
    {"Error", "trace"},
    {0},
};
static const struct heading table_headings[] = {
    {"Connector", "connector"},
    {"Schema", "schema"},
    {"Table", "name"},
    {"State", "state"},
    {"Rows", "rows"},
    {"Bytes on disk", "size_bytes"},
    {"Loaded", "progress.rows_loaded"},
    {"To load", "progress.rows_to_load"},
    {"Error", "error"},
    {0},
};
static const struct heading view_headings[] = {
    {"View", "name"},       {"State", "state"},
    {"Key", "key"},         {"Rows", "rows"},
    {"Lag (ms)", "lag_ms"}, {"Bytes on disk", "size_bytes"},
    {"Error", "error"},     {0},
};
static const struct heading relation_headings[] = {
    {"Name", "name"},
    {"Type", "type"},
    {"State", "state"},
    {"Rows", "rows"},
    {"Bytes on disk", "size_bytes"},
    {"Error", "error"},
    {0},
};
static const struct heading field_headings[] = {
    {"Column", "name"}, {"Type", "schema.type"}, {"Key", "type"}, {"Note", "unavailable"}, {0},
};

/* What to print for each type of entity, in order: a table, or else a line. */
static const struct {
    const char *type;
    const char *path;
    const struct heading *headings;
    const char *label;
    bool needs_rows; /* With none, not even its headings show. */
} layouts[] = {
    {"currentStatus", "commandStatus.message", .label = ""},
    {"warning_entity", "message", .label = ""},
    {"connector_info", "info.name", .label = "Created connector "},
    {"drop_connector", "connectorName", .label = "Dropped connector "},
    {"connector_list", "connectors", .headings = connector_headings},
    {"connector_plugins_list", "connectorsPlugins", .headings = plugin_headings},
    {"connector_description", "status.name", .label = "Connector: "},
    {"connector_description", "connectorClass", .label = "Class: "},
    {"connector_description", "status.type", .label = "Type: "},
    {"connector_description", "status.connector.state", .label = "State: "},
    {"connector_description", "status.connector.trace", .label = "Error: "},
    {"connector_description", "topics", .label = "Topics: ", .needs_rows = true},
    {"connector_description", "status.tasks", .headings = task_headings},
    {"connector_description", "tables", .headings = table_headings, .needs_rows = true},
    {"tables", "tables", .headings = table_headings},
    {"views", "views", .headings = view_headings},
    {"sourceDescription", "sourceDescription", .headings = relation_headings},
    {"sourceDescription", "sourceDescription.fields", .headings = field_headings},
    {"sourceDescription", "sourceDescription.statement", .label = ""},
};

static json_t *follow(json_t *value, const char *path)
{
    do {
        size_t length = strcspn(path, ".");

        value = json_object_getn(value, path, length);
        path += length;
    } while (*path++);
    return value;
}

void render_message(FILE *file, const char *label, const char *message)
{
    fputs(label, file);
    for (const char *next = message; *next; next++) {
        fputc(iscntrl((uint8_t)*next) && *next != '\n' ? ' ' : *next, file);
    }
    fputc('\n', file);
}

static void append_cell(json_t *value, struct buffer *out)
{
    json_t *item;
    size_t index;

    if (json_is_string(value)) {
        for (const char *next = json_string_value(value); *next; next++) {
            buffer_append_byte(out, iscntrl((uint8_t)*next) ? ' ' : (uint8_t)*next);
        }
    } else if (json_is_array(value)) {
        json_array_foreach (value, index, item) {
            buffer_append_text(out, index ? ", " : "");
            append_cell(item, out);
        }
    } else if (value && !json_is_null(value)) {
        json_append(value, out);
    }
}

static size_t count_characters(struct slice text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++) {
        count += !U8_IS_TRAIL(text.data[i]);
    }
    return count;
}

/* Adds a column to the lines: its heading, a rule and its cells. One with no values is left out. */
static void add_column(struct buffer *lines, json_t *rows, const struct heading *heading,
                       struct arena *arena)
{
    size_t row_count = json_array_size(rows);
    struct slice *cells = arena_alloc(arena, row_count + 2, sizeof *cells);
    struct buffer cell = {0};
    size_t width = 0;

    for (size_t i = 0; i < row_count; i++) {
        cell.length = 0;
        append_cell(follow(json_array_get(rows, i), heading->path), &cell);
        cells[i + 2] = arena_copy(arena, buffer_slice(&cell));
        width = count_characters(cells[i + 2]) > width ? count_characters(cells[i + 2]) : width;
    }
    buffer_free(&cell);
    if (row_count && width == 0) {
        return;
    }
    cells[0] = slice_of(heading->title);
    width = cells[0].length > width ? cells[0].length : width;
    cells[1] = (struct slice){memset(arena_bytes(arena, width), '-', width), width};
    for (size_t i = 0; i < row_count + 2; i++) {
        buffer_printf(&lines[i], "%.*s%*s", SLICE_ARGUMENTS(cells[i]),
                      (int)(width - count_characters(cells[i]) + 2), "");
    }
}

static void print_table(json_t *value, const struct heading *headings)
{
    json_t *rows = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    struct arena arena = {0};
    size_t line_count = json_array_size(rows) + 2;
    struct buffer *lines = arena_alloc(&arena, line_count, sizeof *lines);

    for (const struct heading *heading = headings; heading->title; heading++) {
        add_column(lines, rows, heading, &arena);
    }
    for (size_t i = 0; i < line_count; i++) {
        while (lines[i].length && lines[i].data[lines[i].length - 1] == ' ') {
            lines[i].length--;
        }
        puts(buffer_text(&lines[i]));
        buffer_free(&lines[i]);
    }
    putchar('\n');
    arena_free(&arena);
    json_decref(rows);
}

static void print_line(json_t *value, const char *label)
{
    struct buffer cell = {0};

    append_cell(value, &cell);
    render_message(stdout, label,
                   json_is_string(value) ? json_string_value(value) : buffer_text(&cell));
    buffer_free(&cell);
}

void render_entity(json_t *entity)
{
    const char *type = json_string_value(json_object_get(entity, "@type"));
    json_t *warning;
    size_t index;

    for (size_t i = 0; type && i < COUNT_OF(layouts); i++) {
        json_t *value = strcmp(layouts[i].type, type) == 0 ? follow(entity, layouts[i].path) : NULL;

        if (!value || (layouts[i].needs_rows && json_array_size(value) == 0)) {
            continue;
        }
        if (layouts[i].headings) {
            print_table(value, layouts[i].headings);
        } else {
            print_line(value, layouts[i].label);
        }
    }
    fflush(stdout);
    json_array_foreach (json_object_get(entity, "warnings"), index, warning) {
        const char *message = json_string_value(json_object_get(warning, "message"));

        render_message(stderr, "WARNING: ", message ? message : "");
    }
}
