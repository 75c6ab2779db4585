/* survey.h - where the server stands at one moment: its log, its clock and its transactions. */
#pragma once

#include "postgres/link.h"

struct pg_survey {
    int64_t asked_ms; /* By Weir's clock, just before the server looked. */
    int64_t
        clock_offset_ms; /* Added to a time of the server's, it gives one of Weir's, no later. */
    uint64_t flushed;
    uint64_t inserted;
    uint32_t publication;   /* Its OID, or 0. */
    struct buffer snapshot; /* As pg_current_snapshot prints it. Any commit changes it. */
};

/* `survey` starts zeroed, and may be used again. It reads the database and writes nothing. */
MUST_CHECK bool pg_survey_take(struct pg_link *link, struct pg_survey *survey, struct error *err);

/*
 * Gives a position that the stream will soon reach, and that follows every commit before
 * the survey, even an asynchronous one. That may take writing an empty message to the log.
 */
MUST_CHECK bool pg_survey_barrier(struct pg_link *link, const struct pg_survey *survey,
                                  uint64_t *position, struct error *err);

/* Whether the transaction had ended, for every session to see, when the snapshot was taken. */
bool pg_snapshot_shows(const char *snapshot, uint32_t xid);
