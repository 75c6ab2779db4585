#include "jdbc/driver.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "common/stopping.h"

bool jdbc_fail(struct jdbc_error *err, enum jdbc_fault fault, const char *cause, const char *format,
               ...)
{
    struct weir_error *detail = &err->detail;
    va_list arguments;

    *err = (struct jdbc_error){.fault = fault, .detail.exception = "java.sql.SQLException"};
    va_start(arguments, format);
    vsnprintf(detail->message, sizeof detail->message, format, arguments);
    va_end(arguments);
    snprintf(detail->cause, sizeof detail->cause, "%.*s",
             SLICE_ARGUMENTS(text_trim(slice_of(cause ? cause : ""))));
    return false;
}

enum jdbc_fault jdbc_fault_of_state(const char *state)
{
    static const char *const passing[] = {"08", "25006", "40", "53", "55P03", "57", "58"};

    for (size_t i = 0; i < COUNT_OF(passing); i++) {
        if (slice_starts_with(slice_of(state), slice_of(passing[i]))) {
            return JDBC_UNAVAILABLE;
        }
    }
    /* A trigger raises P0001 or 45000, and an index entry that is too large 54000. */
    bool is_of_row = (state[0] == '2' && state[1] >= '1' && state[1] <= '3') ||
                     strcmp(state, "P0001") == 0 || strcmp(state, "45000") == 0 ||
                     strcmp(state, "54000") == 0;

    return is_of_row ? JDBC_BAD_ROW : JDBC_REFUSED;
}

bool jdbc_export(const struct jdbc_error *cause, struct weir_error *err)
{
    *err = cause->detail;
    err->retriable = cause->fault == JDBC_UNAVAILABLE;
    return false;
}

/* It opens nothing: closing a descriptor would drop the locks that SQLite holds on the file. */
bool jdbc_check_file(const struct jdbc_owner *owner, const char *path, struct jdbc_error *err)
{
    struct stat facts;

    if (!path) {
        return true;
    }
    *err = (struct jdbc_error){.fault = JDBC_REFUSED};
    return owner->check_path(owner->context, path, &err->detail) &&
           (stat(path, &facts) != 0 || S_ISREG(facts.st_mode) ||
            jdbc_fail(err, JDBC_REFUSED, NULL, "\"%s\" is not a regular file", path));
}

static bool task_check_path(void *context, const char *path, struct weir_error *err)
{
    struct weir_task_host *host = context;

    return host->check_path(host, path, err);
}

static void task_warn(void *context, const char *message)
{
    struct weir_task_host *host = context;

    host->log(host, WEIR_LOG_WARNING, message);
}

static bool task_wait(void *context, int descriptor, int timeout_ms)
{
    struct weir_task_host *host = context;

    return host->wait(host, descriptor, WEIR_READABLE, timeout_ms) || !host_is_stopping(host);
}

struct jdbc_owner jdbc_owner_of_task(struct weir_task_host *host)
{
    return (struct jdbc_owner){host, task_check_path, task_warn, task_wait};
}

void jdbc_append_name(const struct jdbc_driver *driver, const char *name, struct buffer *out)
{
    buffer_append_byte(out, (uint8_t)driver->quote);
    for (const char *next = name; *next; next++) {
        if (*next == driver->quote) {
            buffer_append_byte(out, (uint8_t)*next);
        }
        buffer_append_byte(out, (uint8_t)*next);
    }
    buffer_append_byte(out, (uint8_t)driver->quote);
}
