#include "jdbc/driver.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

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

/* Closing any other kind of descriptor would drop the locks that SQLite holds on the file. */
bool jdbc_check_file(struct weir_task_host *host, const char *path, struct jdbc_error *err)
{
    *err = (struct jdbc_error){.fault = JDBC_REFUSED};
    int descriptor = host->open_file(host, path, O_PATH, &err->detail);
    struct stat facts;

    if (descriptor < 0) {
        return err->detail.retriable;
    }
    bool is_regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);

    close(descriptor);
    return is_regular || jdbc_fail(err, JDBC_REFUSED, NULL, "\"%s\" is not a regular file", path);
}

void jdbc_warn_of_parameters(struct weir_task_host *host, const struct jdbc_url *url,
                             const char *const *known)
{
    for (size_t i = 0; i < url->parameter_count; i++) {
        const char *const *name = known;
        char message[256];

        while (*name && strcmp(*name, url->parameters[i].name) != 0) {
            name++;
        }
        if (!*name) {
            snprintf(message, sizeof message, "parameter \"%s\" of connection.url has no effect",
                     url->parameters[i].name);
            host->log(host, WEIR_LOG_WARNING, message);
        }
    }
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
