/*
 * The file sink. It appends a line for each record.
 *
 * Before each write to a regular file it announces where the bytes will go and their hash.
 * After a crash that shows whether they got there, so no line is written twice.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/version.h"
#include "file/failure.h"
#include "file/file.h"

enum {
    PAGE_BYTES = 4096, /* A write that is killed ends at a multiple of this. */
    PIPE_WAIT_MS = 1000,
};

struct sink_config {
    const char *path;
};

struct sink_task {
    const char *name;
    struct weir_task_host *host;
    int descriptor;
    bool is_regular;
    bool is_synced;
    struct buffer lines;
    size_t written; /* Of `lines`, by a put that is to be tried again. */
};

struct receipt {
    uint64_t start;
    uint64_t length;
    uint64_t hash;
    uint64_t head_hash; /* Of the bytes in the first page. */
};

#define RECEIPT_FORMAT "file %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64

static const struct weir_option sink_options[] = {
    {.name = "file",
     .type = WEIR_PATH,
     .offset = offsetof(struct sink_config, path),
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The file to append to. Without it, the server's standard output."},
    {0},
};

static int open_output(const char *path, struct weir_task_host *host, struct weir_error *err)
{
    struct stat facts;
    /* Opening a pipe to read too would hide that nobody else reads it. */
    bool is_special = stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
    int flags = (is_special ? O_WRONLY : O_RDWR) | O_CREAT | O_APPEND | O_NONBLOCK;
    int descriptor = host->open_file(host, path, flags, err);

    if (descriptor < 0) {
        err->retriable = is_special && S_ISFIFO(facts.st_mode);
    }
    return descriptor;
}

static void *sink_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    const char *path = ((const struct sink_config *)config)->path;
    bool has_path = path && path[0];
    int descriptor = has_path ? open_output(path, host, err) : STDOUT_FILENO;
    struct stat facts;

    if (descriptor < 0) {
        return NULL;
    }
    struct sink_task *task = memory_alloc(1, sizeof *task);

    task->name = has_path ? path : "stdout";
    task->host = host;
    task->descriptor = descriptor;
    task->is_regular = has_path && fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    return task;
}

static void sink_stop(void *context)
{
    struct sink_task *task = context;

    if (task->descriptor != STDOUT_FILENO) {
        close(task->descriptor);
    }
    buffer_free(&task->lines);
    free(task);
}

static bool fail(const struct sink_task *task, const char *action, struct weir_error *err)
{
    int reason = errno;

    file_fail(err, reason == EAGAIN ? "Its reader is not taking any more" : strerror(reason),
              "could not %s file \"%s\"", action, task->name);
    err->retriable = reason == EAGAIN || reason == ENOSPC || reason == EDQUOT;
    return false;
}

static bool sink_flush(void *context, struct weir_error *err)
{
    struct sink_task *task = context;

    if (task->is_regular && !task->is_synced && fdatasync(task->descriptor) != 0) {
        fail(task, "sync", err);
        err->retriable = false; /* A second try would succeed, with the data gone. */
        return false;
    }
    task->is_synced = true;
    return true;
}

static size_t head_length(const struct receipt *receipt)
{
    size_t room = PAGE_BYTES - receipt->start % PAGE_BYTES;

    return receipt->length < room ? receipt->length : room;
}

static bool announce(struct sink_task *task, off_t start, struct weir_error *err)
{
    struct receipt receipt = {.start = (uint64_t)start, .length = task->lines.length};
    char text[WEIR_RECEIPT_SIZE];

    receipt.hash = XXH3_64bits(task->lines.data, receipt.length);
    receipt.head_hash = XXH3_64bits(task->lines.data, head_length(&receipt));
    snprintf(text, sizeof text, RECEIPT_FORMAT, receipt.start, receipt.length, receipt.hash,
             receipt.head_hash);
    return task->host->announce(task->host, text, err);
}

static bool write_lines(struct sink_task *task, struct weir_error *err)
{
    task->is_synced = false;
    while (task->written < task->lines.length) {
        ssize_t length = write(task->descriptor, task->lines.data + task->written,
                               task->lines.length - task->written);

        if (length >= 0) {
            task->written += (size_t)length;
        } else if (errno != EAGAIN ||
                   !task->host->wait(task->host, task->descriptor, WEIR_WRITABLE, PIPE_WAIT_MS)) {
            return fail(task, "write to", err);
        }
    }
    task->written = 0;
    return true;
}

/* Lines written to a file that has been deleted would be committed, and lost. */
static bool reopen_if_deleted(struct sink_task *task, struct weir_error *err)
{
    struct stat facts;

    if (!task->is_regular || fstat(task->descriptor, &facts) != 0 || facts.st_nlink > 0) {
        return true;
    }
    int descriptor = open_output(task->name, task->host, err);

    if (descriptor < 0) {
        return false;
    }
    close(task->descriptor);
    task->descriptor = descriptor;
    task->is_regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    return true;
}

/* The lock keeps other tasks from writing between the announcement and the write. */
static bool append_once(struct sink_task *task, struct weir_error *err)
{
    if (!sink_flush(task, err)) {
        return false;
    }
    if (flock(task->descriptor, LOCK_EX) != 0) {
        return fail(task, "lock", err);
    }
    off_t start = lseek(task->descriptor, 0, SEEK_END);
    bool appended = announce(task, start, err) && write_lines(task, err);

    if (task->written && ftruncate(task->descriptor, start) != 0) {
        fail(task, "repair", err);
    }
    task->written = 0;
    flock(task->descriptor, LOCK_UN);
    return appended;
}

static bool sink_put(void *context, const struct weir_record *records, size_t count,
                     struct weir_error *err)
{
    struct sink_task *task = context;
    struct weir_workspace *workspace = task->host->workspace;

    if (!reopen_if_deleted(task, err)) {
        return false;
    }
    task->lines.length = 0;
    for (size_t i = 0; i < count; i++) {
        struct weir_bytes text = workspace->text(workspace, &records[i].value);

        buffer_append(&task->lines, text.data, text.length);
        buffer_append_byte(&task->lines, '\n');
    }
    return task->is_regular ? append_once(task, err) : write_lines(task, err);
}

static bool parse_receipt(const char *text, struct receipt *out)
{
    uint64_t *fields[] = {&out->start, &out->length, &out->hash, &out->head_hash};

    if (!slice_starts_with(slice_of(text), slice_of("file "))) {
        return false;
    }
    text += strlen("file ");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char *end;

        *fields[i] = strtoull(text, &end, 16);
        text = end;
    }
    return *text == '\0';
}

static bool holds(struct sink_task *task, uint64_t start, size_t length, uint64_t hash)
{
    task->lines.length = 0;
    char *bytes = buffer_reserve(&task->lines, length);

    return pread(task->descriptor, bytes, length, (off_t)start) == (ssize_t)length &&
           XXH3_64bits(bytes, length) == hash;
}

static bool sink_was_written(void *context, const char *text, bool *is_written,
                             struct weir_error *err)
{
    struct sink_task *task = context;
    struct receipt receipt;

    *is_written = false;
    if (!task->is_regular || !parse_receipt(text, &receipt)) {
        return true;
    }
    if (flock(task->descriptor, LOCK_EX) != 0) {
        return fail(task, "lock", err);
    }
    uint64_t size = (uint64_t)lseek(task->descriptor, 0, SEEK_END);
    uint64_t present = size > receipt.start ? size - receipt.start : 0;
    bool is_cut = present > 0 && present < receipt.length && size % PAGE_BYTES == 0 &&
                  holds(task, receipt.start, head_length(&receipt), receipt.head_hash);
    bool is_sound = !is_cut || ftruncate(task->descriptor, (off_t)receipt.start) == 0 ||
                    fail(task, "repair", err);

    *is_written =
        present >= receipt.length && holds(task, receipt.start, receipt.length, receipt.hash);
    flock(task->descriptor, LOCK_UN);
    return is_sound && sink_flush(task, err);
}

const struct weir_sink file_sink = {
    .about = {.name = "org.apache.kafka.connect.file.FileStreamSinkConnector",
              .version = VERSION_TEXT,
              .options = sink_options,
              .config_size = sizeof(struct sink_config)},
    .task_class_name = "org.apache.kafka.connect.file.FileStreamSinkTask",
    .start = sink_start,
    .put = sink_put,
    .flush = sink_flush,
    .was_written = sink_was_written,
    .stop = sink_stop,
};
