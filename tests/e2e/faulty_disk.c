/*
 * Preloaded into a server, it stands between that and the directory FAULTY_DISK. It makes writes
 * and syncs fail, limits the free space, and notes what each sync made durable. disk_tools.py
 * drives it through the directory FAULTY_DISK_NOTES, which has:
 *
 *     control    a struct control
 *     syncs      a line for each sync: "file INODE SIZE", or "directory INODE NAME=INODE ..."
 *     INODE      a link to each file in those lines, so that no deletion is final
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum fault {
    FAILED_WRITE,
    TORN_WRITE, /* Half is written, and the rest fails. */
    SHORT_WRITE,
    FAILED_SYNC,
    FAILED_READ,
};

struct control {
    _Atomic int64_t fault;
    _Atomic int64_t calls_to_pass; /* Of those that it could strike, before the first. */
    _Atomic int64_t calls_to_strike;
    _Atomic int64_t strike_count;
    _Atomic int64_t free_bytes; /* Writes use them up, and deletions give none back. */
    _Atomic int64_t notes_syncs;
};

static struct control *control;
static const char *root;
static int notes;
static int syncs;
static _Thread_local bool is_tearing;

__attribute__((constructor)) static void map_control(void)
{
    const char *path = getenv("FAULTY_DISK_NOTES");

    root = getenv("FAULTY_DISK");
    notes = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    syncs = openat(notes, "syncs", O_WRONLY | O_APPEND | O_CLOEXEC);
    int file = openat(notes, "control", O_RDWR);

    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (control == MAP_FAILED || !root) {
        abort();
    }
    close(file);
}

static bool is_on_disk(int file)
{
    char link[32];
    char path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return control && readlink(link, path, sizeof path - 1) > 0 &&
           strncmp(path, root, strlen(root)) == 0;
}

static bool strikes(enum fault fault)
{
    if (control->fault != fault || control->calls_to_strike <= 0 || control->calls_to_pass-- > 0) {
        return false;
    }
    control->calls_to_strike--;
    control->strike_count++;
    return true;
}

static int fail(int number)
{
    errno = number;
    return -1;
}

static ssize_t writable(size_t size)
{
    if (is_tearing || strikes(FAILED_WRITE)) {
        is_tearing = false;
        return fail(EIO);
    }
    is_tearing = size > 1 && strikes(TORN_WRITE);
    int64_t wanted = (int64_t)(is_tearing || (size > 1 && strikes(SHORT_WRITE)) ? size / 2 : size);
    int64_t free_bytes = control->free_bytes;

    if (free_bytes <= 0) {
        return fail(ENOSPC);
    }
    wanted = wanted < free_bytes ? wanted : free_bytes;
    control->free_bytes -= wanted;
    return wanted;
}

static void keep(int directory, const char *name, ino_t inode)
{
    char kept[32];

    snprintf(kept, sizeof kept, "%lu", inode);
    linkat(directory, name, notes, kept, AT_SYMLINK_FOLLOW);
}

static void describe_directory(int file, FILE *line)
{
    DIR *directory = fdopendir(openat(file, ".", O_RDONLY | O_CLOEXEC));

    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_name[0] != '.') {
            keep(file, entry->d_name, entry->d_ino);
            fprintf(line, " %s=%lu", entry->d_name, entry->d_ino);
        }
    }
    if (directory) {
        closedir(directory);
    }
}

/* No real sync is needed, since the machine stays up. */
static void note_sync(int file)
{
    char *text = NULL;
    size_t length = 0;
    FILE *line = open_memstream(&text, &length);
    struct stat status;
    char link[32];

    fstat(file, &status);
    if (S_ISDIR(status.st_mode)) {
        fprintf(line, "directory %lu", status.st_ino);
        describe_directory(file, line);
    } else {
        snprintf(link, sizeof link, "/proc/self/fd/%d", file);
        keep(AT_FDCWD, link, status.st_ino);
        fprintf(line, "file %lu %ld", status.st_ino, status.st_size);
    }
    fputc('\n', line);
    fclose(line);
    syscall(SYS_write, syncs, text, length);
    free(text);
}

static int sync_with(long call, int file)
{
    if (!is_on_disk(file)) {
        return (int)syscall(call, file);
    }
    if (strikes(FAILED_SYNC)) {
        return fail(EIO);
    }
    if (control->notes_syncs) {
        note_sync(file);
    }
    return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t write(int file, const void *data, size_t size)
{
    ssize_t allowed = is_on_disk(file) ? writable(size) : (ssize_t)size;

    return allowed < 0 ? -1 : syscall(SYS_write, file, data, allowed);
}

ssize_t pread(int file, void *data, size_t size, off_t offset)
{
    return is_on_disk(file) && strikes(FAILED_READ)
               ? fail(EIO)
               : syscall(SYS_pread64, file, data, size, offset);
}

int fsync(int file)
{
    return sync_with(SYS_fsync, file);
}

int fdatasync(int file)
{
    return sync_with(SYS_fdatasync, file);
}

/* A disk of 1 GB. */
int fstatvfs(int file, struct statvfs *disk)
{
    int64_t free_bytes = control->free_bytes;

    (void)file;
    *disk = (struct statvfs){
        .f_frsize = 1, .f_blocks = 1 << 30, .f_bavail = free_bytes > 0 ? free_bytes : 0};
    return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
