/* positions.h - whether a view has reached the place that `after` names. */
#pragma once

enum position_verdict {
    POSITION_REACHED,
    POSITION_UNSURE, /* The two cannot be compared, so the reader needs a barrier. */
    POSITION_BEHIND,
    POSITION_INVALID,
};

/* Each has a part for each source, between commas. */
enum position_verdict positions_compare(const char *reached, const char *wanted);
