/* The file source. It follows a file as it grows, and emits each line once it has ended. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "file/failure.h"
#include "file/file.h"
#include "file/java_position.h"
#include "format/record/datum.h"

enum {
    READ_BYTES = 256 * 1024,
    LONGEST_LINE = 16 * 1024 * 1024,
    IDLE_WAIT_MS = 100,
    STREAM_WAIT_MS = 1000,
    POLLS_BEFORE_WARNING = 20, /* Of a line that has no end. */
};

struct source_config {
    const char *path;
    const char *topic;
    int64_t batch_size;
};

struct source_task {
    const struct source_config *config;
    struct weir_task_host *host;
    int descriptor;  /* -1 until the file is there. */
    bool is_regular; /* A pipe or a terminal has no positions. */
    bool has_warned_of_absence;
    bool has_warned_of_encoding;
    int64_t idle_polls; /* Since the file last grew. */
    struct weir_entry file_name;
    struct weir_datum partition;

    struct buffer text;
    size_t consumed;  /* Of `text`. */
    size_t searched;  /* The bytes after those hold no end of a line. */
    int64_t position; /* Of the first byte that is not consumed. */
    struct buffer repaired;
};

#define FIELD(name) offsetof(struct source_config, name)

static const char *check_not_empty(const char *value)
{
    return value[0] ? NULL : "String must be non-empty";
}

static const struct weir_option source_options[] = {
    {.name = "file",
     .type = WEIR_PATH,
     .offset = FIELD(path),
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "The file to read. Without it, the server's standard input."},
    {.name = "topic",
     .type = WEIR_STRING,
     .offset = FIELD(topic),
     .required = true,
     .check = check_not_empty,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "Where its lines go."},
    {.name = "batch.size",
     .type = WEIR_INT,
     .offset = FIELD(batch_size),
     .default_value = "2000",
     .min = INT32_MIN,
     .max = INT32_MAX,
     .importance = WEIR_IMPORTANCE_LOW,
     .doc = "The most lines in one batch, which has at least one."},
    {0},
};

static bool names_file(const void *config)
{
    const char *path = ((const struct source_config *)config)->path;

    return path && path[0];
}

static const char *name_of(const struct source_task *task)
{
    return names_file(task->config) ? task->config->path : "stdin";
}

static const struct weir_datum *member(const struct weir_datum *map, const char *name)
{
    for (size_t i = 0; map->type == WEIR_DATUM_MAP && i < map->map.count; i++) {
        struct weir_bytes key = map->map.entries[i].key.bytes;

        if (slice_equal((struct slice){key.data, key.length}, slice_of(name))) {
            return &map->map.entries[i].value;
        }
    }
    return NULL;
}

/* The messages are Connect's. */
static const char *fault_in_offset(const struct weir_datum *partition,
                                   const struct weir_datum *offset)
{
    const struct weir_datum *position = member(offset, "position");

    if (!position) {
        return "Offset objects should either be null or contain the key 'position'";
    }
    if (position->type != WEIR_DATUM_INT64) {
        return "The value for the 'position' key in the offset is expected to be a Long value";
    }
    if (position->integer < 0) {
        return "The value for the 'position' key in the offset should be a non-negative value";
    }
    if (partition->type == WEIR_DATUM_NULL) {
        return "Partition objects cannot be null";
    }
    return member(partition, "filename") ? NULL
                                         : "Partition objects should contain the key 'filename'";
}

static bool check_offset(const void *config, const struct weir_datum *partition,
                         const struct weir_datum *offset, struct weir_error *err)
{
    if (!names_file(config)) {
        return file_fail(err, NULL,
                         "Offsets cannot be modified if the 'file' configuration is unspecified. "
                         "This is because stdin is used for input and offsets are not tracked.");
    }
    const char *fault = offset->type == WEIR_DATUM_NULL ? NULL : fault_in_offset(partition, offset);

    return !fault || file_fail(err, NULL, "%s", fault);
}

static void *source_start(const void *config, struct weir_task_host *host, struct weir_error *err)
{
    struct source_task *task = memory_alloc(1, sizeof *task);

    (void)err;
    task->config = config;
    task->host = host;
    task->descriptor = names_file(config) ? -1 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    task->file_name.key = datum_string(slice_of("filename"));
    task->file_name.value = datum_string(slice_of(name_of(task)));
    task->partition = (struct weir_datum){.type = WEIR_DATUM_MAP, .map = {&task->file_name, 1}};
    return task;
}

static void source_stop(void *context)
{
    struct source_task *task = context;

    if (task->descriptor >= 0) {
        close(task->descriptor);
    }
    buffer_free(&task->text);
    buffer_free(&task->repaired);
    free(task);
}

static bool fail_to_read(const struct source_task *task, struct weir_error *err)
{
    return file_fail(err, strerror(errno), "could not read file \"%s\"", name_of(task));
}

static void warn(struct source_task *task, const char *problem)
{
    struct buffer message = {0};

    buffer_printf(&message, "file \"%s\" %s", name_of(task), problem);
    task->host->log(task->host, WEIR_LOG_WARNING, buffer_text(&message));
    buffer_free(&message);
}

static bool resume(struct source_task *task, int descriptor, struct weir_error *err)
{
    struct weir_stored_offset stored;

    if (!task->host->read_offset(task->host, &task->partition, &stored, err)) {
        return false;
    }
    if (stored.offset.type == WEIR_DATUM_NULL) {
        return true;
    }
    if (!check_offset(task->config, &task->partition, &stored.offset, err)) {
        return false;
    }
    task->position = member(&stored.offset, "position")->integer;
    if (stored.is_from_java &&
        !java_position_to_bytes(descriptor, task->position, &task->position)) {
        return fail_to_read(task, err);
    }
    return lseek(descriptor, task->position, SEEK_SET) >= 0 || fail_to_read(task, err);
}

/* As in Connect, a file that is not there yet is no failure. */
static bool open_file(struct source_task *task, struct weir_error *err)
{
    int descriptor =
        task->host->open_file(task->host, task->config->path, O_RDONLY | O_NONBLOCK, err);
    struct stat facts;

    if (descriptor < 0) {
        if (err->retriable && !task->has_warned_of_absence) {
            warn(task, "is not there, and will be read once it is");
            task->has_warned_of_absence = true;
        }
        return err->retriable;
    }
    task->is_regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    if (task->is_regular && !resume(task, descriptor, err)) {
        close(descriptor);
        return false;
    }
    task->descriptor = descriptor;
    return true;
}

static struct slice unread(const struct source_task *task)
{
    return slice_from(buffer_slice(&task->text), task->consumed);
}

/* A line ends at LF, CRLF or CR. A CR at the very end waits for the next byte. */
static bool take_line(struct source_task *task, struct slice *line)
{
    struct slice rest = unread(task);
    size_t end = task->searched;

    while (end < rest.length) {
        /* strcspn is quick, and the text has a NUL at its end, as a line may inside. */
        end += strcspn(rest.data + end, "\r\n");
        if (end == rest.length || rest.data[end] != '\0') {
            break;
        }
        end++;
    }
    task->searched = end;
    if (end == rest.length || (rest.data[end] == '\r' && end + 1 == rest.length)) {
        return false;
    }
    size_t length = end + (rest.data[end] == '\r' && rest.data[end + 1] == '\n' ? 2 : 1);

    *line = (struct slice){rest.data, end};
    *line = task->position == 0 ? text_skip_bom(*line) : *line;
    task->searched = 0;
    task->consumed += length;
    task->position += (int64_t)length;
    return true;
}

static struct slice as_utf8(struct source_task *task, struct slice line)
{
    if (text_is_utf8(line)) {
        return line;
    }
    if (!task->has_warned_of_encoding) {
        warn(task, "has bytes that are not UTF-8, and its records hold U+FFFD for them");
        task->has_warned_of_encoding = true;
    }
    task->repaired.length = 0;
    text_append_repaired(line, &task->repaired);
    return buffer_slice(&task->repaired);
}

static const struct weir_datum *current_offset(struct source_task *task)
{
    struct weir_workspace *workspace = task->host->workspace;
    struct {
        struct weir_datum map;
        struct weir_entry entry;
    } *offset = workspace->allocate(workspace, 1, sizeof *offset);

    offset->entry.key = datum_string(slice_of("position"));
    offset->entry.value = (struct weir_datum){.type = WEIR_DATUM_INT64, .integer = task->position};
    offset->map = (struct weir_datum){.type = WEIR_DATUM_MAP, .map = {&offset->entry, 1}};
    return &offset->map;
}

static int64_t emit_lines(struct source_task *task)
{
    static const struct weir_schema line_schema = {.type = WEIR_DATUM_STRING};
    struct weir_task_host *host = task->host;
    struct weir_record record = {
        .topic = task->config->topic,
        .partition = WEIR_NONE,
        .offset = WEIR_NONE,
        .timestamp_ms = clock_wall_ms(),
        .value_schema = host->workspace->keep_schema(host->workspace, &line_schema),
    };
    bool goes_on = true;
    int64_t count = 0;
    struct slice line;

    while (goes_on && take_line(task, &line)) {
        record.value = datum_string(as_utf8(task, line));
        goes_on = task->is_regular
                      ? host->emit(host, &record, &task->partition, current_offset(task))
                      : host->emit(host, &record, NULL, NULL);
        count++;
        goes_on = goes_on && count < task->config->batch_size;
    }
    return count;
}

static bool check_unread(const struct source_task *task, struct weir_error *err)
{
    struct slice rest = unread(task);

    if (task->position == 0 && (slice_starts_with(rest, slice_of("\xff\xfe")) ||
                                slice_starts_with(rest, slice_of("\xfe\xff")))) {
        return file_fail(err, "It is UTF-16, and only UTF-8 is read", "could not read file \"%s\"",
                         name_of(task));
    }
    if (task->searched > LONGEST_LINE) {
        return file_fail(err, NULL, "the line at byte %" PRId64 " of file \"%s\" is over %d MB",
                         task->position, name_of(task), LONGEST_LINE >> 20);
    }
    return true;
}

/* Returns the number of bytes that it read, or -1. */
static ssize_t read_more(struct source_task *task)
{
    struct buffer *text = &task->text;
    struct slice rest = unread(task);

    if (task->consumed) {
        memmove(text->data, rest.data, rest.length);
        text->length = rest.length;
        task->consumed = 0;
    }
    if (!task->is_regular &&
        !task->host->wait(task->host, task->descriptor, WEIR_READABLE, STREAM_WAIT_MS)) {
        return 0;
    }
    ssize_t length = read(task->descriptor, buffer_reserve(text, READ_BYTES + 1), READ_BYTES);

    text->length += length > 0 ? (size_t)length : 0;
    text->data[text->length] = '\0';
    return length < 0 && errno == EAGAIN ? 0 : length;
}

/* Reading on once it has grown again would skip its new lines, so the task ends. */
static bool check_not_cut(const struct source_task *task, struct weir_error *err)
{
    struct stat facts;

    if (!task->is_regular || fstat(task->descriptor, &facts) != 0 ||
        facts.st_size >= task->position) {
        return true;
    }
    file_fail(err, NULL, "file \"%s\" has %jd bytes, but %" PRId64 " have been read", name_of(task),
              (intmax_t)facts.st_size, task->position);
    snprintf(err->hint, sizeof err->hint,
             "If it was cut or replaced, stop the connector, delete its offsets and resume it.");
    return false;
}

/*
 * After a rotation no more lines would come, and a restart would skip the new file's first ones.
 * Until the new file has some, the writer may still be adding to the old one.
 */
static bool check_not_replaced(const struct source_task *task, struct weir_error *err)
{
    struct stat named;
    struct stat held;

    if (!task->is_regular || stat(task->config->path, &named) != 0 || named.st_size == 0 ||
        fstat(task->descriptor, &held) != 0 ||
        held.st_size > lseek(task->descriptor, 0, SEEK_CUR) ||
        (named.st_dev == held.st_dev && named.st_ino == held.st_ino)) {
        return true;
    }
    file_fail(err, NULL, "file \"%s\" has been replaced by another", name_of(task));
    snprintf(err->hint, sizeof err->hint,
             "To read the new one from its start, stop the connector, delete its offsets and "
             "resume it. If it begins with the same lines, restart the task.");
    return false;
}

static bool source_poll(void *context, struct weir_error *err)
{
    struct source_task *task = context;

    if (task->descriptor < 0 && !open_file(task, err)) {
        return false;
    }
    if (task->descriptor >= 0) {
        if (emit_lines(task) > 0) {
            return true;
        }
        ssize_t length = read_more(task);

        if (length != 0) {
            task->idle_polls = 0;
            return length > 0 ? check_unread(task, err) : fail_to_read(task, err);
        }
    }
    if (++task->idle_polls == POLLS_BEFORE_WARNING && unread(task).length > 0) {
        warn(task, "ends in the middle of a line, which will be emitted once it has its line end");
    }
    task->host->wait(task->host, -1, WEIR_READABLE, IDLE_WAIT_MS);
    return check_not_cut(task, err) && check_not_replaced(task, err);
}

static const struct weir_source_task source_task = {
    .class_name = "org.apache.kafka.connect.file.FileStreamSourceTask",
    .is_exact = names_file,
    .check_offset = check_offset,
    .start = source_start,
    .poll = source_poll,
    .stop = source_stop,
};

const struct weir_source file_source = {
    .about = {.name = "org.apache.kafka.connect.file.FileStreamSourceConnector",
              .version = VERSION_TEXT,
              .options = source_options,
              .config_size = sizeof(struct source_config)},
    .task = &source_task,
};
