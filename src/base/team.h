/*
 * team.h - threads that do the parts of one job at the same time.
 *
 * Threads: one caller at a time. All that it did before a job is seen by the parts, and all that
 * they did is seen by it afterwards.
 */
#pragma once

#include <stddef.h>

struct team;

/* The size counts the caller. The name is as for thread_start. */
struct team *team_open(size_t size, const char *name);
void team_close(struct team *team);

/* Returns when each part below `count` is done. A single part involves no other thread. */
void team_run(struct team *team, size_t count, void (*work)(void *context, size_t part),
              void *context);
