/*
 * state.h - what a task keeps beside Debezium's offset, as JSON in a private offset.
 *
 * Threads: the task's.
 */
#pragma once

#include <jansson.h>

#include "debezium/emitter.h"

/* Sets `state` to a new object, or to NULL if none is stored. */
MUST_CHECK bool debezium_read_state(const struct debezium_emitter *emitter,
                                    const struct weir_datum *partition, json_t **state,
                                    struct error *err);
/* Inside `poll`. The partition must last until that returns. */
void debezium_note_state(const struct debezium_emitter *emitter, const struct weir_datum *partition,
                         const json_t *state);
