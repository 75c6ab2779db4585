/* setup.h - what happens in the database when a connector is created, and when it is dropped. */
#pragma once

#include "postgres/context.h"

/* Checks the server and the role, then makes the publication and the slot, or else nothing. */
MUST_CHECK bool pg_setup_create(struct pg_context *context, struct error *err);
/* See inquiry_class.examine. */
MUST_CHECK bool pg_setup_examine(void *connector, struct error *err);
/* On failure, the hint has the SQL that finishes the work. */
MUST_CHECK bool pg_setup_drop(struct pg_context *context, struct error *err);
