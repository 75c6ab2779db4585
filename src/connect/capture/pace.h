/*
 * pace.h - keeps rows to a rate.
 *
 * Their reader asks now and then whether it may go on, and gives many rows in between. So it
 * also naps among those rows, but only for so long that it soon attends to its connections.
 *
 * Set the rate in a zeroed one. With 0 there is no limit, and no look at the clock.
 * Threads: one at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pace {
    int64_t rows_per_second;
    double due_ms;     /* On the steady clock: when the rows so far are paid for. */
    int64_t napped_ms; /* Since the last pace_resume. */
};

void pace_count_row(struct pace *pace);
/* How long to sleep after a row, which is mostly 0. */
int64_t pace_take_nap(struct pace *pace);
/* Whether more rows are due. */
bool pace_resume(struct pace *pace);
