/*
 * assignment.h - the leader's choice of who owns each slot, and who stands by.
 *
 * A slot whose owner has gone goes to a node with a copy, if there is one. Otherwise a slot moves
 * only to even the load, and only once its heir has caught up. Slot 0 never moves for that, since
 * the views and their connectors would have to start again.
 *
 * A query with n partitions uses the first n slots, so every such run is kept as even as those few
 * moves allow.
 */
#pragma once

#include "cluster/census.h"

/* A new object, as census.h describes. `present` is an array of the group's addresses. */
json_t *assignment_choose(const struct census *census, json_t *present, int64_t standby_count);
