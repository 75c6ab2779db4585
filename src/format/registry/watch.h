/*
 * watch.h - lets clients that share a thread fail at once while their registry is silent.
 *
 * Otherwise each of them would hold the thread for a whole time limit, at every try. Once one has
 * timed out, a thread of the watch's own does the asking until there is an answer again.
 *
 * Threads: any.
 */
#pragma once

#include "format/registry/settings.h"

/* It does no I/O. The settings outlive it. */
struct registry_watch *registry_watch_open(const struct registry_settings *settings);
void registry_watch_close(struct registry_watch *watch);
/* Clients that are opened with these share the watch. They must be closed before it. */
const struct registry_settings *registry_watch_settings(const struct registry_watch *watch);

/* For clients */

bool registry_watch_is_silent(const struct registry_watch *watch);
void registry_watch_note_silence(struct registry_watch *watch);
