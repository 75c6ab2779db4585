#include "connect/capture/pace.h"

#include "base/clock.h"

enum {
    SHORTEST_NAP_MS = 100,
    NAPS_BETWEEN_RESUMES_MS = 2000,
    MOST_CREDIT_MS = 100, /* What a reader that was idle or slow may catch up on. */
};

void pace_count_row(struct pace *pace)
{
    if (pace->rows_per_second) {
        double earliest_ms = (double)(clock_steady_ms() - MOST_CREDIT_MS);

        pace->due_ms = pace->due_ms < earliest_ms ? earliest_ms : pace->due_ms;
        pace->due_ms += 1000.0 / (double)pace->rows_per_second;
    }
}

static int64_t ahead_ms(const struct pace *pace)
{
    return pace->rows_per_second ? (int64_t)pace->due_ms - clock_steady_ms() : 0;
}

int64_t pace_take_nap(struct pace *pace)
{
    int64_t nap_ms = ahead_ms(pace);

    if (nap_ms < SHORTEST_NAP_MS || pace->napped_ms + nap_ms > NAPS_BETWEEN_RESUMES_MS) {
        return 0;
    }
    pace->napped_ms += nap_ms;
    return nap_ms;
}

bool pace_resume(struct pace *pace)
{
    pace->napped_ms = 0;
    return ahead_ms(pace) < SHORTEST_NAP_MS;
}
