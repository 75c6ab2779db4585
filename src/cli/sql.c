/* weir sql: sends statements to a running Weir, and prints the results. */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/shell/local.h"
#include "cli/shell/prompt.h"

enum {
    EXIT_INTERRUPTED = 128 + SIGINT
};

struct invocation {
    const char *url;
    const char *statements;
    const char *path;
    struct session session;
    struct arena arena;
};

static int read_option(struct invocation *invocation, const char *option, const char *value)
{
    struct remote *remote = &invocation->session.remote;
    bool is_text = strcmp(option, "-e") == 0;

    if (is_text || strcmp(option, "-f") == 0) {
        if (!value || invocation->statements || invocation->path) {
            return command_misused("give one -e STATEMENTS or one -f FILE");
        }
        *(is_text ? &invocation->statements : &invocation->path) = value;
    } else if (strcmp(option, "--output") == 0) {
        if (!value || !cells_find_format(slice_of(value), &invocation->session.display.format)) {
            return command_misused("--output takes tabular, json or csv");
        }
    } else if (strcmp(option, "--define") == 0) {
        const char *equals = value && text_is_utf8(slice_of(value)) ? strchr(value, '=') : NULL;

        if (!equals) {
            return command_misused("--define takes NAME=VALUE");
        }
        local_define(&invocation->session, (struct slice){value, (size_t)(equals - value)},
                     equals + 1);
    } else {
        return remote_read_option(remote, option, value);
    }
    return EXIT_SUCCESS;
}

static int read_arguments(struct invocation *invocation, int count, char **arguments)
{
    int status = EXIT_SUCCESS;

    for (int i = 0; status == EXIT_SUCCESS && i < count; i++) {
        if (arguments[i][0] != '-' && !invocation->url) {
            invocation->url = invocation->session.remote.url = arguments[i];
        } else {
            status = read_option(invocation, arguments[i], i + 1 < count ? arguments[i + 1] : NULL);
            i++;
        }
    }
    return status;
}

static int run(struct invocation *invocation)
{
    struct session *session = &invocation->session;
    const char *statements = invocation->statements;
    struct error err;

    if (!statements && !invocation->path && isatty(STDIN_FILENO)) {
        if (!session_greet(session)) {
            return EXIT_FAILURE;
        }
        prompt_run(session);
        return EXIT_SUCCESS;
    }
    if (statements && !text_is_utf8(slice_of(statements))) {
        return command_misused("the statements are not UTF-8 text");
    }
    if (!statements) {
        statements =
            text_file_read(invocation->path ? invocation->path : "-", &invocation->arena, &err);
    }
    if (!statements) {
        return command_fail(&err);
    }
    if (session_run(session, text_skip_bom(slice_of(statements)))) {
        return EXIT_SUCCESS;
    }
    return remote_is_interrupted ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

int command_sql(int count, char **arguments)
{
    struct invocation invocation = {0};

    session_open(&invocation.session, REMOTE_USUAL_URL);
    int status = read_arguments(&invocation, count, arguments);

    if (status == EXIT_SUCCESS) {
        status = remote_find_secret(&invocation.session.remote, &invocation.arena);
    }
    if (status == EXIT_SUCCESS) {
        status = run(&invocation);
    }
    session_close(&invocation.session);
    arena_free(&invocation.arena);
    return status;
}
