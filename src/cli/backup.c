/* weir backup and weir restore. */
#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/commands.h"
#include "cli/serve.h"
#include "cli/settings.h"
#include "cli/shell/remote.h"
#include "log/client_settings.h"

enum {
    STATUS_OK = 200
};

static bool fail_on_file(const char *action, const char *path, struct error *err)
{
    const char *reason = strerror(errno);

    error_set(err, ERROR_STORAGE, "could not %s file \"%s\"", action, path);
    error_cause(err, "%s.", reason);
    return false;
}

static bool explain_refusal(const struct exchange *exchange, struct error *err)
{
    json_t *body = json_parse_object(buffer_slice(&exchange->answer), err);
    const char *message = json_string_value(json_object_get(body, "message"));

    if (message) {
        error_set(err, ERROR_INVALID, "%s", message);
    } else {
        error_set(err, ERROR_INVALID, "the server answered with status %ld", exchange->status);
    }
    json_decref(body);
    return false;
}

static bool download(struct remote *remote, FILE *file, const char *path, struct error *err)
{
    struct exchange exchange = {.path = "/v1/backup", .file = file};

    bool is_whole = remote_exchange(remote, &exchange, err) &&
                    (exchange.status == STATUS_OK || explain_refusal(&exchange, err));

    if (exchange.file_error) {
        errno = exchange.file_error;
        fail_on_file("write", path, err);
    }
    buffer_free(&exchange.answer);
    return is_whole && (fflush(file) == 0 || fail_on_file("write", path, err));
}

static bool sync_directory_of(const char *path, struct arena *arena)
{
    int directory = open(dirname(arena_printf(arena, "%s", path)), O_RDONLY | O_CLOEXEC);
    bool is_synced = fsync(directory) == 0;

    close(directory);
    return is_synced;
}

/* The file gets its name once it is whole, so a failure leaves an earlier backup as it was. */
static bool save(struct remote *remote, const char *path, struct arena *arena, struct error *err)
{
    char *partial = arena_printf(arena, "%s.partial-XXXXXX", path);
    struct stat existing;

    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        error_set(err, ERROR_INVALID, "\"%s\" is not a regular file", path);
        error_hint(err, "Give the name of the file to write, or - for standard output.");
        return false;
    }
    int descriptor = mkstemp(partial); /* For its user alone: it holds passwords. */
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w+") : NULL;

    if (!file) {
        return fail_on_file("write", path, err);
    }
    bool is_saved =
        download(remote, file, path, err) && fseek(file, 0, SEEK_SET) == 0 &&
        backup_verify(file, err) &&
        ((fsync(descriptor) == 0 && rename(partial, path) == 0 && sync_directory_of(path, arena)) ||
         fail_on_file("write", path, err));

    fclose(file);
    if (!is_saved) {
        unlink(partial);
    }
    return is_saved;
}

static bool is_option(const char *argument)
{
    return argument[0] == '-' && argument[1];
}

static int read_arguments(struct remote *remote, const char **path, int count, char **arguments)
{
    int status = EXIT_SUCCESS;

    for (int i = 0; status == EXIT_SUCCESS && i < count; i++) {
        const char *argument = arguments[i];
        const char **place = strstr(argument, "://") ? &remote->url : path;

        if (is_option(argument)) {
            status = remote_read_option(remote, argument, arguments[++i]);
        } else if (*place) {
            status = command_misused("give one file, and at most one URL");
        } else {
            *place = argument;
        }
    }
    return status;
}

static int back_up(struct remote *remote, const char *path, struct arena *arena)
{
    struct error err;

    remote_open(remote, remote->url ? remote->url : REMOTE_USUAL_URL);
    bool is_saved = strcmp(path, "-") == 0 ? download(remote, stdout, path, &err)
                                           : save(remote, path, arena, &err);

    remote_close(remote);
    return is_saved ? EXIT_SUCCESS : command_fail(&err);
}

int command_backup(int count, char **arguments)
{
    struct remote remote = {0};
    struct arena arena = {0};
    const char *path = NULL;
    int status = read_arguments(&remote, &path, count, arguments);

    if (status == EXIT_SUCCESS) {
        status = remote_find_secret(&remote, &arena);
    }
    if (status == EXIT_SUCCESS) {
        status = path ? back_up(&remote, path, &arena)
                      : command_misused("give the file to write, or - for standard output");
    }
    arena_free(&arena);
    return status;
}

static bool check_restorable(const struct settings *settings, struct error *err)
{
    const char *servers = client_settings_text(settings->log, "bootstrap.servers");

    if (servers && *servers) {
        error_set(err, ERROR_CONFIG, "a backup cannot be restored with bootstrap.servers set");
        error_cause(err, "It is of the embedded log. On Kafka, Weir starts from its changelog.");
        return false;
    }
    if (strcmp(settings->data_directory, STORE_IN_MEMORY) == 0) {
        error_set(err, ERROR_CONFIG, "a backup cannot be restored to data.dir=" STORE_IN_MEMORY);
        return false;
    }
    return true;
}

static bool restore(const char *path, const struct settings *settings, struct error *err)
{
    if (!check_restorable(settings, err)) {
        return false;
    }
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");

    if (!file) {
        return fail_on_file("read", path, err);
    }
    bool is_restored =
        backup_restore(file, settings->data_directory, (size_t)settings->memory_bytes, err);

    fclose(file);
    if (!is_restored) {
        error_context(err, "could not restore \"%s\"", path);
    }
    return is_restored;
}

int command_restore(int count, char **arguments)
{
    if (count < 1 || is_option(arguments[0])) {
        return command_misused("give the backup's file first");
    }
    if (command_is_no_path(arguments[0])) {
        return command_unexpected("there is no file", arguments[0]);
    }
    struct invocation invocation = {.overrides = json_object()};
    struct settings settings = {0};
    struct error err;
    int status = serve_read_arguments(&invocation, count - 1, arguments + 1);

    if (status == EXIT_SUCCESS && invocation.init_path) {
        status = command_misused("unexpected argument \"--init\"");
    }
    if (status == EXIT_SUCCESS && !(settings_load(invocation.settings_path, invocation.overrides,
                                                  &invocation.arena, &settings, &err) &&
                                    restore(arguments[0], &settings, &err))) {
        status = command_fail(&err);
    }
    settings_free(&settings);
    json_decref(invocation.overrides);
    arena_free(&invocation.arena);
    return status;
}
