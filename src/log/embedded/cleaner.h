/* cleaner.h - the thread that applies retention and compaction to the embedded log's topics. */
#pragma once

#include "log/embedded/broker.h"

struct cleaner *cleaner_start(struct broker *broker);
/* Work that is cut short is taken up again after the next start. */
void cleaner_stop(struct cleaner *cleaner);
