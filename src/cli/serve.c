/* weir serve: runs a server until a signal. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/metrics.h"
#include "base/text_file.h"
#include "base/thread.h"
#include "cli/commands.h"
#include "cli/server.h"
#include "store/health.h"

int serve_read_override(struct invocation *invocation, const char *assignment)
{
    const char *equals = strchr(assignment, '=');

    if (!equals) {
        return command_misused("--set takes KEY=VALUE");
    }
    json_object_setn_new_nocheck(invocation->overrides, assignment, (size_t)(equals - assignment),
                                 json_string_nocheck(equals + 1));
    return EXIT_SUCCESS;
}

int serve_read_arguments(struct invocation *invocation, int count, char **arguments)
{
    int status = EXIT_SUCCESS;

    for (int i = 0; status == EXIT_SUCCESS && i < count; i++) {
        const char *argument = arguments[i];
        bool is_set = strcmp(argument, "--set") == 0;
        bool is_init = strcmp(argument, "--init") == 0;

        if ((is_set || is_init) && i + 1 == count) {
            status = command_misused("%s needs a value", argument);
        } else if (is_set) {
            status = serve_read_override(invocation, arguments[++i]);
        } else if (is_init && !invocation->init_path) {
            invocation->init_path = arguments[++i];
        } else if (argument[0] != '-' && !invocation->settings_path) {
            invocation->settings_path = argument;
            status = command_is_no_path(argument)
                         ? command_unexpected("there is no settings file", argument)
                         : status;
        } else {
            status = command_unexpected("unexpected argument", argument);
        }
    }
    return status;
}

bool serve_read_script(struct invocation *invocation, struct sql_script *script, struct error *err)
{
    if (!invocation->init_path) {
        return true;
    }
    const char *text = text_file_read(invocation->init_path, &invocation->arena, err);

    if (text && !sql_parse(slice_of(text), &invocation->arena, script, err)) {
        error_context(err, "in file \"%s\"", invocation->init_path);
        return false;
    }
    return text != NULL;
}

/* The store keeps its files open, and each connection is a descriptor too. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Threads inherit the mask, so only await_signal ever takes these. SIGUSR1 only ends that. */
static sigset_t awaited_signals;
static _Atomic bool has_taken_signal;
static _Atomic bool has_run_ended;
static _Atomic bool must_reopen;

static void ask_reopening(void)
{
    must_reopen = true;
    kill(getpid(), SIGUSR1);
}

static void block_signals(void)
{
    sigemptyset(&awaited_signals);
    sigaddset(&awaited_signals, SIGTERM);
    sigaddset(&awaited_signals, SIGINT);
    sigaddset(&awaited_signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &awaited_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* The write fails instead, as on a full disk. */
}

/* Until await_signal runs, a signal stays pending. */
static bool is_signalled(void)
{
    sigset_t pending;

    sigpending(&pending);
    return has_taken_signal || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT);
}

/* It has a thread of its own, so that it also ends a start-up script that waits for a database. */
static void *await_signal(void *server)
{
    int received;

    while ((received = sigwaitinfo(&awaited_signals, NULL)) < 0 ||
           (received == SIGUSR1 && !must_reopen && !has_run_ended)) {
    }
    if (received != SIGUSR1) {
        has_taken_signal = true;
        server_interrupt(server, received);
    } else if (must_reopen) {
        server_interrupt(server, 0);
    }
    return NULL;
}

enum ending {
    ENDED_BY_SIGNAL,
    ENDED_BY_FAILURE,
    ENDED_BY_SUCCESSOR, /* After these two it runs again. */
    ENDED_BY_STORE,
};

static enum ending run(struct server *server, struct error *err)
{
    pthread_t signal_thread;
    bool is_replaced = false;

    has_run_ended = false;
    thread_start(&signal_thread, "signals", await_signal, server);
    if (server->node) {
        is_replaced = duties_follow(server, err);
    }
    if (server->node || !server_begin_work(server, err) || !server_begin_serving(server, err)) {
        has_run_ended = true;
        pthread_kill(signal_thread, SIGUSR1);
    }
    pthread_join(signal_thread, NULL);
    if (server->received_signal) {
        logger_write(LOGGER_INFO, "stopping on SIG%s", sigabbrev_np(server->received_signal));
        return ENDED_BY_SIGNAL;
    }
    if (must_reopen && server->is_serving) {
        logger_write(LOGGER_WARNING, "opening the store again, to go on from its last commit");
        return ENDED_BY_STORE;
    }
    if (is_replaced) {
        logger_write(LOGGER_WARNING, "another node has become the owner, so this one joins again");
    }
    return is_replaced ? ENDED_BY_SUCCESSOR : ENDED_BY_FAILURE;
}

static enum ending serve_once(struct invocation *invocation, struct settings *settings,
                              const struct sql_script *script)
{
    struct server server = {invocation, settings, script, .is_stopping = is_signalled};
    enum ending ending = ENDED_BY_FAILURE;
    struct error err;

    must_reopen = false;
    if (server_open(&server, &err)) {
        ending = run(&server, &err);
    } else if (err.code == ERROR_UNAVAILABLE && is_signalled()) {
        ending = ENDED_BY_SIGNAL; /* It has ended the wait for a broker. */
    }
    if (ending == ENDED_BY_FAILURE && invocation->has_served && store_may_mend(&err)) {
        logger_report(LOGGER_ERROR, &err);
        sleep(1);
        ending = is_signalled() ? ENDED_BY_SIGNAL : ENDED_BY_STORE;
    }
    if (ending == ENDED_BY_FAILURE) {
        command_fail(&err);
    }
    server_close(&server, ending == ENDED_BY_SIGNAL ? EXIT_SUCCESS : EXIT_FAILURE);
    return ending;
}

int serve(struct invocation *invocation)
{
    struct sql_script script = {0};
    struct settings settings = {0};
    enum ending ending = ENDED_BY_SUCCESSOR;
    struct error err;

    block_signals();
    raise_descriptor_limit();
    if (!settings_load(invocation->settings_path, invocation->overrides, &invocation->arena,
                       &settings, &err) ||
        !serve_read_script(invocation, &script, &err)) {
        ending = ENDED_BY_FAILURE;
        command_fail(&err);
    }
    struct series *memory_limit = series_open(METRIC_MEMORY_LIMIT, NULL);
    struct series *reopenings = series_open(METRIC_REOPENINGS, NULL);

    series_set(memory_limit, settings.memory_bytes);
    health_set_policy((struct store_policy){settings.reserve_bytes, ask_reopening});
    while (ending >= ENDED_BY_SUCCESSOR) {
        ending = serve_once(invocation, &settings, &script);
        series_add(reopenings, ending == ENDED_BY_STORE);
    }
    series_close(reopenings);
    series_close(memory_limit);
    settings_free(&settings);
    return ending == ENDED_BY_SIGNAL ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_serve(int count, char **arguments)
{
    struct invocation invocation = {.overrides = json_object()};
    int status = serve_read_arguments(&invocation, count, arguments);

    if (status == EXIT_SUCCESS) {
        status = serve(&invocation);
    }
    json_decref(invocation.overrides);
    arena_free(&invocation.arena);
    return status;
}
