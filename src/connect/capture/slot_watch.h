/*
 * slot_watch.h - a thread that has a connector look at its replication slots, and shows what it
 * finds.
 *
 * Threads: one caller at a time.
 */
#pragma once

#include "inquiry.h"

struct slot_watch;

/* As inquiry_class.watch_slots. */
typedef int64_t slot_look(void *context, slot_visitor *visit, void *visit_context);

/* The name must outlive it. */
struct slot_watch *slot_watch_start(const char *connector, slot_look *look, void *context);
/* It waits for a look that is under way. */
void slot_watch_stop(struct slot_watch *watch);
