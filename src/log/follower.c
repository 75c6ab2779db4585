#include "log/follower.h"

#include "log/backend.h"

struct follower *follower_open(struct log *log, const struct follower_spec *spec, struct error *err)
{
    return log->backend->follower->open(log, spec, err);
}

enum store_result follower_next(struct follower *follower, size_t *topic, struct topic_record *out,
                                struct error *err)
{
    return follower->log->backend->follower->next(follower, topic, out, err);
}

bool follower_is_at_end(const struct follower *follower)
{
    return follower->is_at_end;
}

void follower_close(struct follower *follower)
{
    follower->log->backend->follower->close(follower);
}
