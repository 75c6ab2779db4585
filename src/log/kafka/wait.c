#include "log/kafka/wait.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "log/kafka/client.h"

enum {
    REPORT_INTERVAL_MS = 30 * 1000,
    PAUSE_MICROSECONDS = 20 * 1000
};

struct wait wait_begin(struct log *log, bool (*is_stopping)(void))
{
    return (struct wait){.log = log,
                         .is_stopping = is_stopping,
                         .next_report_ms = clock_steady_ms() + CLIENT_PATIENCE_MS};
}

bool wait_is_stopping(struct wait *wait)
{
    return wait->is_stopping && wait->is_stopping();
}

bool wait_goes_on(struct wait *wait, struct error *err)
{
    int64_t now_ms = clock_steady_ms();

    if (err->code != ERROR_UNAVAILABLE) {
        return false;
    }
    if (wait->log->is_interrupted && !wait->give_up_ms) {
        wait->give_up_ms = now_ms + CLIENT_SHORT_PATIENCE_MS;
    }
    if (wait_is_stopping(wait) || (wait->give_up_ms && now_ms >= wait->give_up_ms)) {
        error_context(err, "the server is stopping");
        return false;
    }
    if (now_ms >= wait->next_report_ms) {
        logger_report(LOGGER_WARNING, err);
        wait->next_report_ms = now_ms + REPORT_INTERVAL_MS;
        wait->has_reported = true;
    }
    usleep(PAUSE_MICROSECONDS);
    return true;
}

void wait_note_progress(struct wait *wait)
{
    if (wait->has_reported) {
        logger_write(LOGGER_INFO, "Kafka answers again");
    }
    *wait = wait_begin(wait->log, wait->is_stopping);
}
