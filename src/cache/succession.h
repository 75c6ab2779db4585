/*
 * succession.h - gives a name to the view that was built to replace another.
 *
 * The views of one group take their names in one publication, once each is live or replaces a
 * view that has failed. That follows from the views alone, so a restart need not remember it.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/objects.h"

/* `posts` go with the views. It marks those that give up a name, and returns whether any does. */
bool succession_settle(const struct objects *objects, struct post *posts);
