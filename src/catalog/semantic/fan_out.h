/*
 * fan_out.h - finds the measures whose rows a join repeats.
 *
 * A relation *determines* another if the conditions equate all the other's key with what is known.
 * The rows that a measure reads are never repeated if their relations determine all the rest.
 */
#pragma once

#include "catalog/semantic/probe.h"

struct fan_out;

/* It lives in the probe's arena. NULL on failure. */
struct fan_out *fan_out_study(struct probe *probe, struct error *err);
/* Adds "identity" and "fixes" to the facts of a measure that needs them. It fails if it has none.
 */
MUST_CHECK bool fan_out_judge(const struct fan_out *study, const struct measure *measure,
                              json_t *facts, struct error *err);
