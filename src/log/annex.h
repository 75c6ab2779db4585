/*
 * annex.h - a further log on the same Kafka, with a store and a changelog of its own.
 *
 * It is as log_connect leaves a log. Unlike that, it may take over and step down many times.
 *
 * Ownership: close it with log_close, before the main log. Threads: one at a time.
 */
#pragma once

#include "log/log.h"

/* The number is above 0, and names its changelog. It does not wait for the broker. */
struct log *annex_open(struct log *main_log, struct store *store, uint32_t number,
                       struct error *err);
/* Nothing may be committing. It undoes log_take_over and log_interrupt. */
void annex_step_down(struct log *annex);
/* Empties the store, which nothing is writing. */
MUST_CHECK bool annex_forget(struct log *annex, struct error *err);
