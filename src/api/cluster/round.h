/*
 * round.h - whom to ask next for a bay: its owner, and then each standby, if the answer may be
 * stale.
 *
 * A zeroed round has tried nobody.
 */
#pragma once

#include "api/cluster/call.h"

enum {
    ROUND_PAUSE_MS = 50,    /* Before another begins. */
    ROUND_MARGIN_MS = 5000, /* A read may take this beyond timeout_ms, to be refused. */
};

struct round {
    bool has_tried_owner;
    size_t standbys_tried;
};

struct round_terms {
    uint32_t bay;
    bool may_be_stale;
    bool can_stand_in; /* This node, as a standby. */
};

/*
 * False if this node should stand in. Otherwise it fills the spec's place, and `has_alternative`.
 * With no target, all have been tried.
 */
bool round_choose(struct round *round, const struct census *census, struct round_terms terms,
                  struct call_spec *out);
/* The error for a request that nobody has taken. `last` is the last attempt's, or NULL. */
void round_give_up(const struct error *last, struct error *err);
/* The error for a pull query whose bound on a standby's lag, which may be negative, is not met. */
void round_refuse_standby(int64_t most_lag, int64_t lag, struct error *err);
