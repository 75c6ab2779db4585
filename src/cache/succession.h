/*
 * succession.h - gives a name to the view that was built to replace another.
 *
 * The views of one group take their names in one publication, once none of them would turn a live
 * answer into a refusal.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/objects.h"

/* `posts` go with the views. It marks those that take a name, and returns whether any does. */
bool succession_settle(const struct objects *objects, struct post *posts);
