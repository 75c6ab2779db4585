/*
 * sink_positions.h - how far a sink's task has come in each of its partitions.
 *
 * A commit may carry an *announcement* in its metadata: "weir END RECEIPT". It says that the
 * sink was about to write the records up to END. Whoever gets the partition next asks the
 * sink whether it did.
 *
 * A zeroed one is empty and ready.
 * Threads: the task's.
 */
#pragma once

#include "base/map.h"
#include "log/consumer.h"

struct sink_positions {
    struct arena arena;
    struct map by_name;
    struct sink_position *first;
    struct sink_position *latest;
    struct buffer name;
    bool has_uncommitted;
};

/* Notes a record of the batch under way. */
void sink_positions_take(struct sink_positions *positions, const struct topic_record *record);
/* Forgets the records of the batch under way. */
void sink_positions_undo_batch(struct sink_positions *positions);
/* The sink has the whole batch. */
void sink_positions_finish_batch(struct sink_positions *positions);
/* Says that an announcement is settled, so that the next commit replaces it. */
void sink_positions_restore(struct sink_positions *positions, const struct group_offset *offset);

/* What to commit, in `arena`. With a receipt, it announces the batch under way. */
struct group_offset *sink_positions_list(struct sink_positions *positions, const char *receipt,
                                         struct arena *arena, size_t *count);
void sink_positions_mark_committed(struct sink_positions *positions);
/* Forgets every partition. */
void sink_positions_clear(struct sink_positions *positions);

/* The receipt in the metadata of a commit, and the end of its batch. NULL if there is none. */
const char *sink_positions_read_announcement(const char *metadata, int64_t *end);
