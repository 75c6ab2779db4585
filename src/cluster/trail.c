#include "cluster/trail.h"

static void adopt_times(struct trail *trail, const struct stand *owner)
{
    if (owner->confirmed_ms > trail->confirmed_ms) {
        trail->confirmed_ms = owner->confirmed_ms;
    }
    if (owner->tables_ms > trail->tables_ms) {
        trail->tables_ms = owner->tables_ms;
    }
}

/* A node that takes over moves its store on, while its standby's last answers are still served. */
void trail_follow(struct trail *trail, const struct stand *owner)
{
    const struct log_standing *standing = trail->standing;
    int64_t offset = standing->offset;

    if (standing->confirmed_ms) {
        return;
    }
    if (offset >= trail->awaited.offset) {
        adopt_times(trail, &trail->awaited);
        trail->awaited = *owner;
    }
    if (offset >= owner->offset) {
        adopt_times(trail, owner);
    }
    trail->offset_lag = owner->offset > offset ? owner->offset - offset : 0;
}

/* The times are read before the offset that they hold at. */
struct stand trail_stand(const struct trail *trail)
{
    const struct log_standing *standing = trail->standing;
    struct stand stand = {.confirmed_ms = standing->confirmed_ms, .tables_ms = standing->tables_ms};

    if (!stand.confirmed_ms) {
        stand.confirmed_ms = trail->confirmed_ms;
    }
    stand.offset = standing->offset;
    return stand;
}
