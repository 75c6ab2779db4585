/*
 * guess.h - shows the keys or the values of a topic as PRINT does, without being told their format.
 *
 * It starts with every format, and drops each that some record does not fit.
 * Threads: one at a time. It may wait for the registry.
 */
#pragma once

#include "base/buffer.h"

struct guess;
struct registry_settings;

/* `registry` may be NULL. */
struct guess *guess_open(bool is_key, const struct registry_settings *registry);
void guess_close(struct guess *guess);

/* Appends the bytes in the first format left. Returns whether the formats left have changed. */
bool guess_show(struct guess *guess, struct slice bytes, struct buffer *out);
/* Appends the formats left, as in "JSON or KAFKA_STRING". */
void guess_name_formats(const struct guess *guess, struct buffer *out);
