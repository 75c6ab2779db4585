/*
 * bulletin.h - this node's copy of the bulletin. See connect/spread/link.h.
 *
 * It shows a change only once it has read to the topic's end, so it never shows part of a
 * transaction, or a state that compaction has made up.
 *
 * Threads: one reads it. Any may make the other calls.
 */
#pragma once

#include "log/outbox.h"

struct bulletin;

/* It creates the topic. `wake` is called from any thread when there may be more to read. */
struct bulletin *bulletin_open(struct log *log, void (*wake)(void *context), void *context,
                               struct error *err);
void bulletin_close(struct bulletin *bulletin);
const struct outlet *bulletin_outlet(const struct bulletin *bulletin);
const _Atomic uint64_t *bulletin_removal_count(const struct bulletin *bulletin);

struct bulletin_news {
    int64_t position; /* Of what it shows, or -1 before it has shown anything. */
    bool has_new_objects;
    bool has_failed; /* It has logged why. Read it again after a while. */
};

struct bulletin_news bulletin_read(struct bulletin *bulletin);
/* As cluster_link.list. */
json_t *bulletin_list(struct bulletin *bulletin, const char *prefix);
/* Asks the broker for the position after all that has been written. */
MUST_CHECK bool bulletin_find_end(struct bulletin *bulletin, int64_t *end, struct error *err);
