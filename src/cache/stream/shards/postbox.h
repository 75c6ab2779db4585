/*
 * postbox.h - a bay's end of the repartition topic, which has a partition for each bay.
 *
 * It hands each parcel to its query, even one that is paused, so no query holds up another. Its
 * position is stored with the queries' state, and Kafka is then told to delete what is before it.
 * Parcels that only report progress are not worth a commit, and are read again after a crash.
 *
 * Threads: whoever has passed the site's turnstile.
 */
#pragma once

#include "cache/stream/site.h"

struct postbox;

/* It creates the topic. */
struct postbox *postbox_open(struct site *site, uint32_t slot_count, struct error *err);
/* Every call accepts NULL, which is the home's. */
void postbox_close(struct postbox *postbox);

/* Adds the parcel to the epoch. */
void postbox_send(struct postbox *postbox, uint32_t bay, struct slice parcel);
/* Delivers a few parcels. False if it had none to deliver. */
bool postbox_run(struct postbox *postbox);
/* Before a commit, and after the queries have been flushed. */
void postbox_save(struct postbox *postbox);
/* After a commit. It may do I/O. Returns when it should next be run, if nothing wakes it. */
int64_t postbox_tidy(struct postbox *postbox);
