#include "cli/shell/local.h"

#include <strings.h>

#include "base/json.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/shell/script.h"

enum {
    DEEPEST_SCRIPT = 16,
    NARROWEST_COLUMN = 5,
    WIDEST_COLUMN = 10000,
};

static const char help[] =
    "A statement ends with a semicolon, and may take several lines. Tab completes a word.\n"
    "Ctrl-C ends a query, and Ctrl-D the shell.\n"
    "\n"
    "  SHOW STREAMS | TABLES | VIEWS | TOPICS | QUERIES | CONNECTORS | FUNCTIONS;\n"
    "  DESCRIBE name;                 its columns\n"
    "  SELECT ... [EMIT CHANGES];     the rows now, or each change as it comes\n"
    "  PRINT 'topic' FROM BEGINNING;  a topic's records\n"
    "  SET 'name' = 'value';          a property, until UNSET 'name'\n"
    "  DEFINE name = 'value';         what ${name} stands for, until UNDEFINE name\n"
    "  RUN SCRIPT 'file';             the statements in a file\n"
    "  OUTPUT TABULAR | JSON | CSV    how results are printed\n"
    "  SET CLI COLUMN-WIDTH n         the width of every column; 0 fits the terminal\n"
    "  SET CLI WRAP ON | OFF          whether a long cell wraps, or is cut\n"
    "  CLEAR, VERSION, HELP, EXIT\n";

/* Variables */

/* The name as it was defined, or NULL. */
static const char *find_variable(const struct session *session, struct slice name)
{
    const char *known;
    json_t *value;

    json_object_foreach (session->variables, known, value) {
        if (strlen(known) == name.length && strncasecmp(known, name.data, name.length) == 0) {
            return known;
        }
    }
    return NULL;
}

void local_define(struct session *session, struct slice name, const char *value)
{
    const char *known = find_variable(session, name);

    if (known) {
        json_object_del(session->variables, known);
    }
    if (value) {
        json_object_setn_new(session->variables, name.data, name.length,
                             json_of_text(slice_of(value)));
    }
}

/* Consumes a string, and replaces its variables. NULL if something else is next. */
static const char *take_string(const struct session *session, struct slice *rest,
                               struct arena *arena)
{
    const char *text = script_string(script_take_token(rest), arena);
    struct buffer result = {0};

    for (const char *next = text; next && *next;) {
        const char *end = strncmp(next, "${", 2) == 0 ? strchr(next, '}') : NULL;
        const char *name =
            end ? find_variable(session, (struct slice){next + 2, (size_t)(end - next - 2)}) : NULL;

        if (name) {
            buffer_append_text(&result,
                               json_string_value(json_object_get(session->variables, name)));
            next = end + 1;
        } else {
            buffer_append_byte(&result, (uint8_t)*next++);
        }
    }
    text = text ? arena_text(arena, buffer_slice(&result)) : NULL;
    buffer_free(&result);
    return text;
}

bool local_is_setting(struct slice statement)
{
    return !local_is_command(statement) &&
           (script_take_if(&statement, "SET") || script_take_if(&statement, "UNSET") ||
            script_take_if(&statement, "DEFINE") || script_take_if(&statement, "UNDEFINE"));
}

void local_keep_setting(struct session *session, struct slice statement)
{
    bool is_property = script_take_if(&statement, "SET") || script_take_if(&statement, "UNSET");
    struct arena arena = {0};

    if (is_property) {
        const char *name = take_string(session, &statement, &arena);

        if (name && script_take_if(&statement, "=")) {
            json_object_set_new(session->properties, name,
                                json_string(take_string(session, &statement, &arena)));
        } else if (name) {
            json_object_del(session->properties, name);
        }
    } else {
        script_take_token(&statement);
        struct slice name = script_take_token(&statement).text;

        local_define(session, name,
                     script_take_if(&statement, "=") ? take_string(session, &statement, &arena)
                                                     : NULL);
    }
    arena_free(&arena);
}

/* Commands. Each gets what follows its words. */

static bool is_at_end(struct slice rest)
{
    script_take_if(&rest, ";");
    return script_take_token(&rest).kind == PIECE_END;
}

static bool refuse(const char *usage)
{
    cells_print_message(stderr, "ERROR: write it as ", slice_of(usage));
    return false;
}

static bool run_file(struct session *session, const char *path, struct arena *arena)
{
    struct error err;
    const char *text = text_file_read(path, arena, &err);

    if (text && session->script_depth == DEEPEST_SCRIPT) {
        error_set(&err, ERROR_INVALID, "scripts run each other more than %d deep", DEEPEST_SCRIPT);
        text = NULL;
    }
    if (!text) {
        command_fail(&err);
        return false;
    }
    session->script_depth++;
    bool succeeded = session_run(session, slice_of(text));

    session->script_depth--;
    if (!succeeded && !remote_is_interrupted) {
        cells_print_message(stderr, "IN FILE: ", slice_of(path));
    }
    return succeeded;
}

static bool run_script(struct session *session, struct slice rest)
{
    struct arena arena = {0};
    const char *path = script_take_if(&rest, "SCRIPT") ? take_string(session, &rest, &arena) : NULL;
    bool succeeded =
        path && is_at_end(rest) ? run_file(session, path, &arena) : refuse("RUN SCRIPT 'file';");

    arena_free(&arena);
    return succeeded;
}

static bool set_output(struct session *session, struct slice rest)
{
    return (cells_find_format(script_take_token(&rest).text, &session->display.format) &&
            is_at_end(rest)) ||
           refuse("OUTPUT TABULAR, OUTPUT JSON or OUTPUT CSV");
}

static bool set_display(struct session *session, struct slice rest)
{
    int64_t width;

    if (script_take_if(&rest, "WRAP")) {
        bool is_off = script_take_if(&rest, "OFF");

        if ((is_off || script_take_if(&rest, "ON")) && is_at_end(rest)) {
            session->display.cuts_cells = is_off;
            return true;
        }
    } else if (script_take_if(&rest, "COLUMN") && script_take_if(&rest, "-") &&
               script_take_if(&rest, "WIDTH") &&
               text_to_integer(script_take_token(&rest).text, &width) && is_at_end(rest) &&
               (width == 0 || (width >= NARROWEST_COLUMN && width <= WIDEST_COLUMN))) {
        session->display.column_width = (size_t)width;
        return true;
    }
    return refuse("SET CLI WRAP ON or OFF, or as SET CLI COLUMN-WIDTH with 0 or 5 to 10000");
}

static bool print_help(struct session *session, struct slice rest)
{
    (void)session;
    (void)rest;
    fputs(help, stdout);
    return true;
}

static bool print_version(struct session *session, struct slice rest)
{
    return is_at_end(rest) ? session_greet(session) : refuse("VERSION");
}

static bool clear_screen(struct session *session, struct slice rest)
{
    (void)session;
    fputs(cells_terminal_width() ? "\033[H\033[2J" : "", stdout);
    return is_at_end(rest) || refuse("CLEAR");
}

static bool leave(struct session *session, struct slice rest)
{
    session->is_over = is_at_end(rest);
    return session->is_over || refuse("EXIT");
}

static const struct command {
    const char *first_word;
    const char *second_word;
    bool (*run)(struct session *session, struct slice rest);
} commands[] = {
    {"RUN", NULL, run_script},        {"OUTPUT", NULL, set_output},
    {"SET", "CLI", set_display},      {"HELP", NULL, print_help},
    {"VERSION", NULL, print_version}, {"EXIT", NULL, leave},
    {"CLEAR", NULL, clear_screen},    {"QUIT", NULL, leave},
};

/* Consumes the command's words. */
static const struct command *find_command(struct slice *statement)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct slice rest = *statement;

        if (script_take_if(&rest, commands[i].first_word) &&
            (!commands[i].second_word || script_take_if(&rest, commands[i].second_word))) {
            *statement = rest;
            return &commands[i];
        }
    }
    return NULL;
}

bool local_is_command(struct slice statement)
{
    return find_command(&statement) != NULL;
}

bool local_is_bare_command(struct slice statement)
{
    const struct command *command = find_command(&statement);

    return command && command->run != run_script;
}

bool local_run(struct session *session, struct slice statement)
{
    const struct command *command = find_command(&statement);

    return command->run(session, statement);
}
