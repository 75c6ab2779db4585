/* stream.h - follows the slot for as long as the connector runs, and reconnects when it must. */
#pragma once

#include "postgres/context.h"

/* Returns once the connector is stopped, or with false if Weir cannot store what it is given. */
MUST_CHECK bool pg_stream_run(struct pg_context *context, struct error *err);
