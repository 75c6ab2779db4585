/* weir sql: sends statements to a running Weir, and prints the results. */
#include <curl/curl.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/render.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 10
};

static const char default_url[] = "http://127.0.0.1:8088";

struct invocation {
    const char *url;
    const char *statements;
    const char *path;
    struct arena arena;
};

static int read_arguments(struct invocation *invocation, int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        const char *argument = arguments[i];
        bool is_text = strcmp(argument, "-e") == 0;

        if (!is_text && strcmp(argument, "-f") != 0) {
            if (argument[0] == '-' || invocation->url) {
                return command_misused("unexpected argument \"%s\"", argument);
            }
            invocation->url = argument;
        } else if (i + 1 == count || invocation->statements || invocation->path) {
            return command_misused("give one -e STATEMENTS or one -f FILE");
        } else {
            *(is_text ? &invocation->statements : &invocation->path) = arguments[++i];
        }
    }
    if (!invocation->statements && !invocation->path && isatty(STDIN_FILENO)) {
        return command_misused("give the statements with -e or -f, or on standard input");
    }
    return EXIT_SUCCESS;
}

static size_t collect(char *data, size_t size, size_t count, void *answer)
{
    buffer_append(answer, data, size * count);
    return size * count;
}

static bool post(const char *url, struct slice body, struct buffer *answer, struct error *err)
{
    CURL *curl = curl_easy_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    char problem[CURL_ERROR_SIZE] = "";

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.length);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode code = curl_easy_perform(curl);

    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (code != CURLE_OK) {
        error_set(err, ERROR_UNAVAILABLE, "could not reach Weir");
        error_cause(err, "%s.", problem[0] ? problem : curl_easy_strerror(code));
        error_hint(err, "Start it with \"weir serve\", or give the URL of its ksql.listeners.");
    }
    return code == CURLE_OK;
}

/* The answer is a list of entities, or an error with those that came before it. */
static int print_answer(json_t *answer)
{
    const char *message = json_string_value(json_object_get(answer, "message"));
    json_t *entities = json_is_array(answer) ? answer : json_object_get(answer, "entities");
    json_t *entity;
    size_t index;

    json_array_foreach (entities, index, entity) {
        render_entity(entity);
    }
    if (json_is_array(answer)) {
        return EXIT_SUCCESS;
    }
    render_message(stderr, "ERROR: ", message ? message : "the server's answer is not Weir's");
    return EXIT_FAILURE;
}

static int run(struct invocation *invocation, const char *statements)
{
    const char *base = invocation->url ? invocation->url : default_url;
    bool ends_in_slash = base[0] && base[strlen(base) - 1] == '/';
    const char *url = arena_printf(&invocation->arena, "%s%sksql", base, ends_in_slash ? "" : "/");
    json_t *request = json_pack("{ss}", "ksql", statements);
    struct buffer body = {0};
    struct buffer answer = {0};
    struct error err;
    int status;

    json_append(request, &body);
    if (post(url, buffer_slice(&body), &answer, &err)) {
        json_t *parsed = json_loads(buffer_text(&answer), 0, NULL);

        status = print_answer(parsed);
        json_decref(parsed);
    } else {
        status = command_fail(&err);
    }
    json_decref(request);
    buffer_free(&body);
    buffer_free(&answer);
    return status;
}

int command_sql(int count, char **arguments)
{
    struct invocation invocation = {0};
    struct error err;
    int status = read_arguments(&invocation, count, arguments);

    if (status != EXIT_SUCCESS) {
        return status;
    }
    const char *statements = invocation.statements;

    if (statements && !text_is_utf8(slice_of(statements))) {
        return command_misused("the statements are not UTF-8 text");
    }
    if (!statements) {
        statements =
            text_file_read(invocation.path ? invocation.path : "-", &invocation.arena, &err);
    }
    status = statements ? run(&invocation, statements) : command_fail(&err);
    arena_free(&invocation.arena);
    return status;
}
