#include "cache/pace.h"

#include <stdio.h>

#include "base/clock.h"
#include "cache/view.h"

enum {
    LONGEST_NAP_MS = 500 /* The wall clock may jump. */
};

/* It holds the time and the position of a sleeping view's rows. */
static const char sleep_record_kind[] = "sleep";

bool pace_is_due(const struct pace_spec *spec, uint64_t changes, int64_t first_ms, int64_t now_ms)
{
    return (!spec->gather_ms && !spec->gather_changes) ||
           (spec->gather_changes && changes >= spec->gather_changes) ||
           (spec->gather_ms && (now_ms - first_ms >= spec->gather_ms || now_ms < first_ms));
}

static uint64_t count_changes(const struct view *view)
{
    uint64_t total = 0;

    for (size_t i = 0; i < view->table_count; i++) {
        total += view->tables[i]->mirror ? view->tables[i]->mirror->change_count : 0;
    }
    return total;
}

static bool is_awaited(const struct view *view)
{
    return view->writes.asked_ticket > view->pace.answered_ticket;
}

static bool may_gather(const struct view *view)
{
    const struct pace *pace = &view->pace;

    if (!(pace->spec.gather_ms || pace->spec.gather_changes) || !pace->has_answer ||
        pace->spec.is_suspended || view->role != VIEW_SERVING || is_awaited(view)) {
        return false;
    }
    uint64_t changes = count_changes(view) - pace->folded_changes;
    int64_t now_ms = clock_wall_ms();

    return changes > 0 &&
           !pace_is_due(&pace->spec, changes,
                        pace->first_change_ms ? pace->first_change_ms : now_ms, now_ms);
}

void pace_review(struct view *view)
{
    struct pace *pace = &view->pace;
    bool was_gathering = pace->is_gathering;

    pace->is_gathering = may_gather(view);
    if (pace->is_gathering && !pace->first_change_ms) {
        pace->first_change_ms = clock_wall_ms();
    }
    if (was_gathering && !pace->is_gathering) {
        dataflow_activate(view->flow);
    }
}

/* Half of the room stays for backfills, and for the groups of one epoch. */
bool pace_may_hold(const struct view *view)
{
    const struct epoch *desk = view->flow->epoch;

    return view->pace.is_gathering && desk->held_bytes < desk->held_capacity / 2;
}

void pace_note_answer(struct view *view)
{
    struct pace *pace = &view->pace;

    pace->has_answer = !view->failure;
    pace->folded_changes = count_changes(view);
    pace->first_change_ms = 0;
    pace->answered_ticket = UINT64_MAX;
    for (size_t i = 0; i < view->feed_count; i++) {
        uint64_t ticket = view->feeds[i]->mark.ticket;

        pace->answered_ticket = ticket < pace->answered_ticket ? ticket : pace->answered_ticket;
    }
}

int64_t pace_deadline_ms(const struct view *view)
{
    const struct pace *pace = &view->pace;

    if (!pace->is_gathering || !pace->spec.gather_ms) {
        return INT64_MAX;
    }
    int64_t left_ms = pace->first_change_ms + pace->spec.gather_ms - clock_wall_ms();

    return clock_steady_ms() + (left_ms < LONGEST_NAP_MS ? left_ms : LONGEST_NAP_MS);
}

/* Sleep */

static void leave_mirrors(struct view *view)
{
    for (size_t i = 0; i < view->flow->scan_count; i++) {
        mirror_remove_reader(view->flow->scans[i]);
    }
    view->pace.is_asleep = true;
}

static void fall_asleep(struct view *view)
{
    struct standstill *standstill = &view->pace.standstill;
    struct buffer *record = &view->epoch->value;

    *standstill = board_standstill(view->posting);
    record->length = 0;
    buffer_append_signed(record, standstill->as_of_ms);
    buffer_append_sized(record, slice_of(standstill->position));
    epoch_put_record(view->epoch, sleep_record_kind, view->spec.id, buffer_slice(record));
    leave_mirrors(view);
}

void pace_restore(struct view *view)
{
    struct standstill *standstill = &view->pace.standstill;
    struct buffer *stored = &view->epoch->value;

    if (!epoch_get_record(view->epoch, sleep_record_kind, view->spec.id, stored)) {
        return;
    }
    struct decoder record = {.rest = buffer_slice(stored)};

    standstill->as_of_ms = decode_signed(&record);
    struct slice position = decode_sized(&record);

    snprintf(standstill->position, sizeof standstill->position, "%.*s", SLICE_ARGUMENTS(position));
    view->pace.spec.is_suspended = true;
    leave_mirrors(view);
}

void pace_erase(struct epoch *epoch, uint32_t id)
{
    epoch_delete_record(epoch, sleep_record_kind, id);
}

void pace_set(struct view *view, struct pace_spec spec)
{
    view->pace.spec = spec;
    if (view->pace.is_asleep && !spec.is_suspended) {
        view_reset(view);
    }
}

/* Its last post, which was of the epoch before, is what it then keeps. */
static bool may_sleep(const struct view *view)
{
    return view->pace.spec.is_suspended && !view->pace.is_asleep && view->is_at_rest &&
           !view->failure && view->role == VIEW_SERVING && !is_awaited(view);
}

bool pace_has_work(const struct view *view)
{
    return may_sleep(view) || (view->pace.is_gathering && !may_gather(view));
}

/* A batch that is due is folded in as the epoch ends. */
void pace_work(struct view *view)
{
    if (may_sleep(view)) {
        fall_asleep(view);
    }
}
