#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "base/plugin_error.h"

/* realpath, where the last parts of the path may be missing. Those cannot be "..". */
static bool resolve(const char *path, struct buffer *out)
{
    char real[PATH_MAX];
    size_t length = strlen(path);

    for (buffer_set(out, slice_of(path)); !realpath(length ? buffer_text(out) : ".", real);) {
        const char *slash = memrchr(path, '/', length);
        size_t start = slash ? (size_t)(slash - path) + 1 : 0;

        if (errno != ENOENT || length == 0 ||
            slice_equal((struct slice){path + start, length - start}, slice_of(".."))) {
            return false;
        }
        length = start > 1 ? start - 1 : start;
        out->length = length;
    }
    const char *missing = path + length + strspn(path + length, "/");

    buffer_set(out, slice_of(real));
    buffer_printf(out, "%s%s", *missing && real[1] ? "/" : "", missing);
    return true;
}

static bool is_under(const char *path, const char *directory)
{
    struct buffer real = {0};
    bool is_inside = directory[0] && resolve(directory, &real) &&
                     strncmp(path, real.data, real.length) == 0 &&
                     (real.length == 1 || !path[real.length] || path[real.length] == '/');

    buffer_free(&real);
    return is_inside;
}

/* The refusal is the same whatever is there, so that it tells nothing of other files. */
static bool resolve_allowed(struct weir_list allowed, const char *path, struct buffer *real,
                            struct error *err)
{
    bool is_resolved = resolve(path, real);

    for (size_t i = 0; is_resolved && i < allowed.count; i++) {
        if (is_under(buffer_text(real), allowed.items[i])) {
            return true;
        }
    }
    error_set(err, ERROR_CONFIG, "file \"%s\" is not under allowed.paths", path);
    error_hint(err, "Add its directory to the server's allowed.paths setting, and restart Weir.");
    return false;
}

bool paths_check(struct weir_list allowed, const char *path, struct error *err)
{
    struct buffer real = {0};
    bool is_allowed = resolve_allowed(allowed, path, &real, err);

    buffer_free(&real);
    return is_allowed;
}

bool paths_check_for_plugin(struct weir_list allowed, const char *path, struct weir_error *err)
{
    struct error cause;
    bool is_allowed = paths_check(allowed, path, &cause);

    if (!is_allowed) {
        plugin_error_export(&cause, err);
    }
    return is_allowed;
}

int paths_open(struct weir_list allowed, const char *path, int flags, struct error *err)
{
    struct buffer real = {0};
    int descriptor = -1;

    if (resolve_allowed(allowed, path, &real, err)) {
        /* What is still a link points to nothing, and creating that could leave the directory. */
        descriptor = open(buffer_text(&real), flags | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0) {
            int reason = errno;

            error_set(err, reason == ENOENT ? ERROR_NOT_FOUND : ERROR_CONFIG,
                      "could not open file \"%s\"", path);
            error_cause(err, "%s.", strerror(reason));
        }
    }
    buffer_free(&real);
    return descriptor;
}
