#include "cli/findings.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/logger.h"
#include "store/health.h"
#include "store/store.h"

static _Atomic size_t problem_count;
static _Atomic size_t warning_count;

/* Later lines are indented, so a name with a line break in it cannot pass for a finding. */
static void print(const char *verdict, const char *text)
{
    flockfile(stdout);
    printf("%-9s", verdict);
    for (; *text; text++) {
        if (*text == '\n') {
            printf("\n%9s", "");
        } else {
            putchar(iscntrl((uint8_t)*text) ? ' ' : *text);
        }
    }
    putchar('\n');
    fflush(stdout);
    funlockfile(stdout);
}

static void take_message(enum logger_level level, const char *message)
{
    if (level >= LOGGER_ERROR) {
        problem_count++;
        print("PROBLEM", message);
    } else if (level == LOGGER_WARNING) {
        warning_count++;
        print("warning", message);
    }
}

void findings_begin(void)
{
    logger_divert(take_message);
}

PRINTF_LIKE(2, 0) static void print_formatted(const char *verdict, const char *format, va_list list)
{
    struct buffer text = {0};

    buffer_vprintf(&text, format, list);
    print(verdict, buffer_text(&text));
    buffer_free(&text);
}

void findings_pass(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_formatted("ok", format, arguments);
    va_end(arguments);
}

void findings_skip(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_formatted("skipped", format, arguments);
    va_end(arguments);
}

size_t findings_problem_count(void)
{
    return problem_count;
}

int findings_end(void)
{
    size_t problems = problem_count;
    size_t warnings = warning_count;

    printf("\n%zu problem%s, %zu warning%s.\n", problems, problems == 1 ? "" : "s", warnings,
           warnings == 1 ? "" : "s");
    return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The data directory */

/* Whether it, or the nearest directory above it that exists, can be written. */
static void check_new_directory(const char *path, struct arena *arena)
{
    char *nearest = arena_printf(arena, "%s/.", path);
    struct error err;

    while (access(nearest, F_OK) != 0 && errno == ENOENT) {
        nearest = dirname(nearest);
    }
    if (access(nearest, W_OK | X_OK) == 0) {
        findings_pass("data directory \"%s\", which will be new", path);
        return;
    }
    const char *reason = strerror(errno);

    error_set(&err, ERROR_STORAGE, "could not use data directory \"%s\"", path);
    error_cause(&err, "%s.", reason);
    error_hint(&err, "Set data.dir to a directory that this user can write.");
    logger_report(LOGGER_ERROR, &err);
}

/* Opening writes files, which the server could not use if they were another user's. */
static void check_store(const struct settings *settings, const struct stat *status)
{
    const char *path = settings->data_directory;
    struct error err;

    if (status->st_uid != geteuid()) {
        findings_skip("data directory \"%s\", which is another user's", path);
        return;
    }
    health_set_policy((struct store_policy){.reserve_bytes = settings->reserve_bytes});
    struct store *store = store_open(path, (size_t)settings->memory_bytes, &err);

    if (!store && err.code == ERROR_CONFLICT) {
        findings_skip("data directory \"%s\", which a server is using", path);
    } else if (!store) {
        logger_report(LOGGER_ERROR, &err);
    } else {
        /* The store logs what it finds. */
        if (store_verify(store, &err) && store_check_room(store, &err)) {
            findings_pass("data directory \"%s\", and every checksum in it", path);
        }
        store_close(store);
    }
}

void findings_of_directory(const struct settings *settings)
{
    struct arena arena = {0};
    struct stat status;

    if (strcmp(settings->data_directory, STORE_IN_MEMORY) == 0) {
        return;
    }
    if (stat(arena_printf(&arena, "%s/format", settings->data_directory), &status) == 0) {
        check_store(settings, &status);
    } else {
        check_new_directory(settings->data_directory, &arena);
    }
    arena_free(&arena);
}
