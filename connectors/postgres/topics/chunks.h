/* chunks.h - reads the chunks of signalled snapshots. Each sets the run's `window_end`. */
#pragma once

#include "postgres/topics/run.h"

struct debezium_reader pg_chunk_reader(struct pg_run *run);
