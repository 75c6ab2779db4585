#include "cli/shell/session.h"

#include <unicode/utf8.h>

#include "base/json.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/render.h"
#include "cli/shell/local.h"
#include "cli/shell/script.h"

enum {
    STATUS_OK = 200,
    ASKING_TIMEOUT_MS = 2000,
};

/* A place in the user's text. */
struct place {
    const char *at;
    json_int_t line;
    json_int_t column;
};

void session_open(struct session *session, const char *url)
{
    *session = (struct session){.properties = json_object(), .variables = json_object()};
    remote_open(&session->remote, url);
}

void session_close(struct session *session)
{
    remote_close(&session->remote);
    json_decref(session->properties);
    json_decref(session->variables);
}

static void advance(struct place *place, const char *to)
{
    for (; place->at < to; place->at++) {
        if (place->at[0] == '\n' || (place->at[0] == '\r' && place->at[1] != '\n')) {
            place->line++;
            place->column = 1;
        } else {
            place->column += !U8_IS_TRAIL(place->at[0]);
        }
    }
}

static bool post(struct session *session, struct slice text, struct exchange *exchange,
                 struct error *err)
{
    json_t *body = json_pack("{so sO sO}", "ksql", json_of_text(text), "streamsProperties",
                             session->properties, "sessionVariables", session->variables);

    exchange->body = body;
    bool is_answered = remote_exchange(&session->remote, exchange, err);

    json_decref(body);
    return is_answered;
}

static json_t *parse_answer(struct exchange *exchange)
{
    return json_loads(buffer_text(&exchange->answer), JSON_ALLOW_NUL, NULL);
}

/* The server counts from the start of what it was sent, and the user from that of the text. */
static void print_refusal(json_t *answer, const struct place *start)
{
    const char *message = json_string_value(json_object_get(answer, "message"));
    json_int_t line = json_integer_value(json_object_get(answer, "line"));
    json_int_t column = json_integer_value(json_object_get(answer, "column"));
    struct buffer label = {0};

    message = message ? message : "the server's answer is not Weir's";
    buffer_printf(&label, "line %lld, column %lld: ", line, column);
    bool has_place = slice_starts_with(slice_of(message), buffer_slice(&label));

    message += has_place ? label.length : 0;
    buffer_set(&label, slice_of("ERROR: "));
    if (has_place) {
        buffer_printf(&label, "line %lld, column %lld: ", line + start->line - 1,
                      column + (line == 1 ? start->column - 1 : 0));
    }
    cells_print_message(stderr, buffer_text(&label), slice_of(message));
    buffer_free(&label);
}

/* The answer is a list of entities, or an error with those that came before it. */
static bool run_statements(struct session *session, struct slice text, const struct place *start)
{
    struct exchange exchange = {.path = "/ksql"};
    struct error err;
    bool is_answered = post(session, text, &exchange, &err);
    json_t *answer = is_answered ? parse_answer(&exchange) : NULL;
    bool succeeded = json_is_array(answer);
    bool has_found_difference = false; /* Of VERIFY. */
    json_t *entity;
    size_t index;

    json_array_foreach (succeeded ? answer : json_object_get(answer, "entities"), index, entity) {
        render_entity(entity, session->display.format);
        has_found_difference |= json_is_false(json_object_get(entity, "equal"));
    }
    if (!is_answered && remote_is_interrupted) {
        error_set(&err, ERROR_UNAVAILABLE, "interrupted, though the server may go on with it");
    }
    if (!is_answered) {
        command_fail(&err);
    } else if (!succeeded) {
        print_refusal(answer, start);
    }
    json_decref(answer);
    buffer_free(&exchange.answer);
    return succeeded && !has_found_difference;
}

static bool is_print(struct slice statement)
{
    return script_take_if(&statement, "PRINT");
}

static bool is_query(struct slice statement)
{
    return is_print(statement) || script_take_if(&statement, "SELECT");
}

/* Hanging up is what ends a query that is interrupted. */
static bool run_query(struct session *session, struct slice text, const struct place *start)
{
    struct results results = {.display = &session->display, .is_print = is_print(text)};
    struct exchange exchange = {
        .path = "/query", .on_line = results_take_line, .context = &results};
    struct error err;
    bool is_answered = post(session, text, &exchange, &err);

    if (is_answered && exchange.status != STATUS_OK) {
        json_t *answer = parse_answer(&exchange);

        print_refusal(answer, start);
        json_decref(answer);
    } else if (!is_answered && !remote_is_interrupted) {
        command_fail(&err);
    } else if (session->display.format == OUTPUT_TABULAR && !results.has_failed) {
        clearerr(stdout); /* The signal may have cut a write short. */
        printf("%s%s\n", is_answered || !cells_terminal_width() ? "" : "\n",
               results.is_print ? "Topic printing ceased" : "Query terminated");
    }
    results_free(&results);
    buffer_free(&exchange.answer);
    return is_answered && exchange.status == STATUS_OK && !results.has_failed;
}

static bool is_for_server_alone(struct slice statement)
{
    return statement.length && !is_query(statement) && !local_is_command(statement) &&
           !local_is_setting(statement);
}

/* Statements in a row go as one request, so that the server checks them all before it runs any. */
static struct slice extend(struct slice first, struct slice *rest)
{
    for (struct slice after = *rest; is_for_server_alone(script_take_statement(&after));) {
        *rest = after;
    }
    return (struct slice){first.data, (size_t)(rest->data - first.data)};
}

static bool run_next(struct session *session, struct slice statement, struct slice *rest,
                     const struct place *start)
{
    if (is_for_server_alone(statement)) {
        return run_statements(session, extend(statement, rest), start);
    }
    if (is_query(statement)) {
        return run_query(session, statement, start);
    }
    if (local_is_command(statement)) {
        return local_run(session, statement);
    }
    bool is_accepted = run_statements(session, statement, start);

    if (is_accepted) {
        local_keep_setting(session, statement);
    }
    return is_accepted;
}

bool session_run(struct session *session, struct slice text)
{
    struct place place = {text.data, 1, 1};
    bool succeeded = true;

    while (succeeded && !session->is_over) {
        struct slice statement = script_take_statement(&text);

        if (!statement.length) {
            break;
        }
        advance(&place, statement.data);
        succeeded = run_next(session, statement, &text, &place) && !remote_is_interrupted;
        fflush(stdout);
    }
    return succeeded;
}

json_t *session_ask(struct session *session, const char *statement)
{
    struct exchange exchange = {.path = "/ksql", .timeout_ms = ASKING_TIMEOUT_MS};
    struct error unused;
    json_t *answer =
        post(session, slice_of(statement), &exchange, &unused) && exchange.status == STATUS_OK
            ? parse_answer(&exchange)
            : NULL;

    buffer_free(&exchange.answer);
    return answer;
}

bool session_greet(struct session *session)
{
    struct exchange exchange = {.path = "/info"};
    struct error err;
    bool is_answered = remote_exchange(&session->remote, &exchange, &err);
    json_t *answer = is_answered ? parse_answer(&exchange) : NULL;
    const char *version = json_string_value(
        json_object_get(json_object_get(answer, "KsqlServerInfo"), "weirVersion"));

    if (is_answered) {
        cells_print_message(stdout, "Weir shell " VERSION_TEXT ", server ",
                            slice_of(version ? version : "of another kind"));
    } else {
        command_fail(&err);
    }
    json_decref(answer);
    buffer_free(&exchange.answer);
    return is_answered;
}
