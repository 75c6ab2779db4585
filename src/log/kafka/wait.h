/* wait.h - trying again for as long as Kafka is out of reach, unless the server is stopping. */
#pragma once

#include "log/backend.h"

struct wait {
    struct log *log;
    bool (*is_stopping)(void); /* While the log opens, nobody can call log_interrupt. Or NULL. */
    int64_t next_report_ms;
    int64_t give_up_ms; /* 0 until the server is stopping. */
    bool has_reported;
};

struct wait wait_begin(struct log *log, bool (*is_stopping)(void));
/* Whether to try again after this error. It pauses, and now and then logs what it waits for. */
MUST_CHECK bool wait_goes_on(struct wait *wait, struct error *err);
/* Says that the broker has answered, which earns it more time. */
void wait_note_progress(struct wait *wait);
bool wait_is_stopping(struct wait *wait);
