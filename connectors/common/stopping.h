/* stopping.h - tells a task that is to stop from one that is only to pause. */
#pragma once

#include <poll.h>

#include "weir_connector.h"

static inline bool host_is_stopping(const struct weir_task_host *host)
{
    return poll(&(struct pollfd){.fd = host->stop_descriptor, .events = POLLIN}, 1, 0) > 0;
}
