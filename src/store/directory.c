#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static const char format_file[] = "format";
static const char new_format_file[] = "format.new";
static const char probe_file[] = "probe";
static const char suspect_file[] = "suspect";

static bool fail(const char *path, struct error *err)
{
    const char *reason = strerror(errno);

    error_set(err, ERROR_STORAGE, "could not use data directory \"%s\"", path);
    error_cause(err, "%s.", reason);
    error_hint(err, "Set data.dir to a directory that this user can write.");
    return false;
}

/* A power cut could otherwise take back its name, and all that has been synced inside it. */
static bool make_directory(const char *path, mode_t mode)
{
    if (mkdir(path, mode) != 0) {
        return errno == EEXIST;
    }
    char *copy = memory_string(path);
    int parent = open(dirname(copy), O_RDONLY | O_CLOEXEC);
    bool is_synced = fsync(parent) == 0;

    close(parent);
    free(copy);
    return is_synced;
}

static bool make_directories(const char *path)
{
    char *parent = memory_string(path);

    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        make_directory(parent, 0755); /* If it matters, the last step fails too. */
        *slash = '/';
    }
    free(parent);
    return make_directory(path, 0700);
}

/* One that is shared, as /tmp or a volume of root's is, stays so. The store in it is private too.
 */
static void make_private(int directory)
{
    struct stat status;

    if (fstat(directory, &status) == 0 && !(status.st_mode & S_ISVTX)) {
        fchmod(directory, status.st_mode & ~(mode_t)(S_IRWXG | S_IRWXO));
    }
}

static bool write_format(int directory)
{
    int file = openat(directory, new_format_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (file < 0) {
        return false;
    }
    bool written = dprintf(file, "%d\n", DIRECTORY_FORMAT) > 0 && fsync(file) == 0;

    close(file);
    return written && renameat(directory, new_format_file, directory, format_file) == 0 &&
           fsync(directory) == 0;
}

static bool check_format(int directory, const char *path, struct error *err)
{
    int file = openat(directory, format_file, O_RDONLY | O_CLOEXEC);

    if (file < 0) {
        return (errno == ENOENT && write_format(directory)) || fail(path, err);
    }
    char text[32];
    ssize_t length = read(file, text, sizeof text);
    int64_t version;

    close(file);
    if (length < 0 || !text_to_integer(text_trim((struct slice){text, length}), &version)) {
        error_set(err, ERROR_STORAGE, "could not read the format of data directory \"%s\"", path);
        error_cause(err, "Its file \"%s\" does not hold a number.", format_file);
        return false;
    }
    if (version != DIRECTORY_FORMAT) {
        error_set(err, ERROR_STORAGE, "data directory \"%s\" has format %" PRId64, path, version);
        error_cause(err, "This Weir reads format %d.", DIRECTORY_FORMAT);
        error_hint(err, "Run the release that wrote it, or a later one.");
        return false;
    }
    return true;
}

static bool lock(int directory, const char *path, struct error *err)
{
    if (flock(directory, LOCK_EX | LOCK_NB) == 0) {
        return true;
    }
    if (errno != EWOULDBLOCK) {
        return fail(path, err);
    }
    error_set(err, ERROR_CONFLICT, "data directory \"%s\" is in use", path);
    error_cause(err, "Another Weir holds its lock.");
    error_hint(err, "Stop that one, or give this one a data.dir of its own.");
    return false;
}

int directory_claim(const char *path, struct error *err)
{
    int directory = make_directories(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (directory < 0) {
        fail(path, err);
        return -1;
    }
    if (!lock(directory, path, err) || !check_format(directory, path, err)) {
        close(directory);
        return -1;
    }
    make_private(directory);
    return directory;
}

void directory_explain_if_in_use(const char *path, struct error *err)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory >= 0) {
        lock(directory, path, err);
        close(directory);
    }
}

bool directory_takes_writes(int directory)
{
    static const char block[64 * 1024];
    int file = openat(directory, probe_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (file < 0) {
        return false;
    }
    ssize_t written = 0;

    for (size_t left = sizeof block; left && written >= 0; left -= (size_t)written) {
        written = write(file, block, left);
    }
    bool is_written = written >= 0 && fsync(file) == 0;
    int reason = errno;

    close(file);
    unlinkat(directory, probe_file, 0);
    errno = reason;
    return is_written;
}

/* If the mark is lost, the checksum fails again when that place is next read. */
void directory_mark_suspect(int directory, bool is_suspect)
{
    if (is_suspect) {
        mknodat(directory, suspect_file, S_IFREG | 0600, 0);
    } else {
        unlinkat(directory, suspect_file, 0);
    }
}

bool directory_is_suspect(int directory)
{
    return faccessat(directory, suspect_file, F_OK, 0) == 0;
}
