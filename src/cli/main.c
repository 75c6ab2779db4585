#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/logger.h"
#include "base/version.h"
#include "cli/commands.h"

/* jemalloc reads this. It gives freed memory back within a second, and takes no huge pages. */
const char *malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:500,narenas:2,thp:never";

static const char usage[] =
    "Usage:\n"
    "  weir serve [FILE.properties] [--set KEY=VALUE]... [--init FILE.sql]\n"
    "  weir cache DATABASE_URL \"SELECT ...\" [--name VIEW] [--set KEY=VALUE]...\n"
    "  weir sql [URL] [-e STATEMENTS | -f FILE] [--output tabular|json|csv] [--define "
    "NAME=VALUE]...\n"
    "           [--user NAME] [--ca-file FILE], with WEIR_TOKEN or WEIR_PASSWORD\n"
    "  weir credential NAME [--role read|ingest|admin]... [--view VIEW]... [--password]\n"
    "  weir check [FILE.properties] [--set KEY=VALUE]... [--init FILE.sql] [DATABASE_URL | "
    "FILE.json]...\n"
    "  weir backup [URL] FILE [--user NAME] [--ca-file FILE]\n"
    "  weir restore FILE [FILE.properties] [--set KEY=VALUE]...\n"
    "  weir reference settings|connectors|transforms|functions|stream-functions\n"
    "  weir --version\n";

static const struct {
    const char *name;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"serve", command_serve},     {"cache", command_cache},
    {"sql", command_sql},         {"credential", command_credential},
    {"check", command_check},     {"backup", command_backup},
    {"restore", command_restore}, {"reference", command_reference},
};

int command_fail(const struct error *err)
{
    struct buffer text = {0};

    if (logger_uses_json()) {
        logger_report(LOGGER_FATAL, err);
        return EXIT_FAILURE;
    }
    error_format(err, &text);
    fprintf(stderr, "ERROR: %s\n", buffer_text(&text));
    buffer_free(&text);
    return EXIT_FAILURE;
}

int command_misused(const char *format, ...)
{
    va_list arguments;

    fputs("ERROR: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n%s", usage);
    return EXIT_USAGE;
}

/* What comes before the password of a URL or of a setting. */
static const char value_marks[] = ":=";

int command_unexpected(const char *what, const char *argument)
{
    size_t length = strcspn(argument, value_marks);

    return argument[length] ? command_misused("%s \"%.*s...\"", what, (int)length + 1, argument)
                            : command_misused("%s \"%s\"", what, argument);
}

bool command_is_no_path(const char *argument)
{
    return strpbrk(argument, value_marks) && access(argument, F_OK) != 0;
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0 ||
           strcmp(argument, "help") == 0;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        return command_misused("no command was given");
    }
    if (asks_for_help(arguments[1]) || (count > 2 && asks_for_help(arguments[2]))) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        puts("weir " VERSION_TEXT);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(arguments[1], commands[i].name) == 0) {
            return commands[i].run(count - 2, arguments + 2);
        }
    }
    return command_unexpected("unknown command", arguments[1]);
}
