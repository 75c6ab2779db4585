/* groups.h - the committed offsets of the embedded log's groups. All need the broker's lock. */
#pragma once

#include "log/embedded/broker.h"

/* Fills in the offset, or GROUP_NO_OFFSET, and the metadata, for the partition that `out` names. */
MUST_CHECK bool groups_get(struct broker *broker, const char *group, const struct topic *topic,
                           struct arena *arena, struct group_offset *out, struct error *err);
/* Stores all of them or none. It does not sync. */
MUST_CHECK bool groups_put(struct broker *broker, const char *group,
                           const struct group_offset *offsets, size_t count, struct error *err);

bool members_exist(const struct broker *broker, const char *group);
