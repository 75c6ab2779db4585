/* changelog_topic.h - the changelog's topic, and whether it is the one that the store follows. */
#pragma once

#include "log/log.h"

struct checkpoint;

enum {
    CHANGELOG_FORMAT = 1 /* Of shipper.h, and of everything in the store. */
};

struct changelog_topic {
    char name[256];
    int64_t tombstone_life_ms;
    bool is_new; /* It holds no commit. */
};

/* Fills the first two fields. A topic that exists is only checked. */
MUST_CHECK bool changelog_topic_create(struct log *log, struct changelog_topic *topic,
                                       struct error *err);
/* Fills the last, and gives the topic's id to a checkpoint that has none. */
MUST_CHECK bool changelog_topic_check(struct log *log, struct changelog_topic *topic,
                                      struct checkpoint *checkpoint, struct error *err);
