#include "postgres/survey.h"

#include <stdlib.h>

#include "base/clock.h"

static const char statement[] =
    "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::int8, pg_current_wal_insert_lsn(),"
    " pg_current_wal_flush_lsn(), (SELECT oid FROM pg_publication WHERE pubname = $1),"
    " pg_current_snapshot()";

enum field {
    CLOCK,
    INSERTED,
    FLUSHED,
    PUBLICATION,
    SNAPSHOT
};

bool pg_survey_take(struct pg_link *link, struct pg_survey *survey, struct error *err)
{
    int64_t asked_ms = clock_wall_ms();

    if (!pg_link_run_prepared(link, statement, PG_PARAMETERS(link->settings->publication), err)) {
        return false;
    }
    survey->asked_ms = asked_ms;
    survey->clock_offset_ms = asked_ms - pg_link_number(link, 0, CLOCK);
    survey->inserted = pg_link_lsn(link, 0, INSERTED);
    survey->flushed = pg_link_lsn(link, 0, FLUSHED);
    survey->publication = (uint32_t)pg_link_number(link, 0, PUBLICATION);
    buffer_set(&survey->snapshot, slice_of(pg_link_text(link, 0, SNAPSHOT)));
    return true;
}

/* A walsender reads only what is flushed. Committing the message flushes all before it. */
bool pg_survey_barrier(struct pg_link *link, const struct pg_survey *survey, uint64_t *position,
                       struct error *err)
{
    *position = survey->flushed;
    if (survey->inserted <= survey->flushed) {
        return true;
    }
    if (!pg_link_run(link, "SELECT pg_logical_emit_message(true, 'weir', ''::text)", NULL, err)) {
        return false;
    }
    *position = pg_link_lsn(link, 0, 0);
    return true;
}

/* The text is "oldest:next:running,running". The stream gives only the low 32 bits of an id. */
bool pg_snapshot_shows(const char *snapshot, uint32_t xid)
{
    char *next = strchr(snapshot, ':');

    if (!next || (int32_t)(xid - (uint32_t)strtoull(next + 1, &next, 10)) >= 0) {
        return false;
    }
    while (next[0] && next[1]) {
        if ((uint32_t)strtoull(next + 1, &next, 10) == xid) {
            return false;
        }
    }
    return true;
}
