#include "cluster/bay.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "cluster/standby.h"
#include "log/annex.h"

enum {
    LOOK_MS = 500,
    /* Time to hear of a new assignment, before it fences whoever has fenced it. */
    RETRY_MS = 1000,
    SLOW_RETRY_MS = 10000,
    FORGETTING_MS = 10 * 60 * 1000,
};

struct bay {
    const struct bay_spec *spec;
    uint32_t number;
    struct trail *trail;
    pthread_t thread;

    /* The thread sets these before the flag, and they then last. */
    struct store *store;
    struct log *log;
    struct board *own_board;
    struct board *standby_board;
    struct standby *standby;
    _Atomic bool is_open;

    struct streams *streams; /* The thread's own. */
    _Atomic bool is_serving;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    bool is_changed;
    enum duty duty;
    size_t memory_bytes;
    bool is_closing;
    bool is_busy;
    bool follows_rolls;
    struct roll *roll; /* Whose queries it runs. Only the thread changes it. */
};

static bool is_in_memory(const struct bay *bay)
{
    return bay->number > bay->spec->streams.slot_count;
}

static void tell_of_change(void *context)
{
    const struct bay_spec *spec = ((struct bay *)context)->spec;

    spec->on_change(spec->context);
}

static bool open_store(struct bay *bay, struct error *err)
{
    const struct bay_spec *spec = bay->spec;
    uint32_t slot_count = spec->streams.slot_count;
    bool has_disk = !is_in_memory(bay) && strcmp(spec->data_directory, STORE_IN_MEMORY) != 0;
    struct buffer path = {0};

    buffer_printf(&path, "%s/slot-%u", spec->data_directory, bay_slot(bay->number, slot_count));
    bay->store = store_open_beside(
        spec->streams.store, has_disk ? buffer_text(&path) : STORE_IN_MEMORY, slot_count, err);
    buffer_free(&path);
    bay->log = bay->store ? annex_open(spec->streams.log, bay->store, bay->number, err) : NULL;
    if (bay->store && !bay->log) {
        store_close(bay->store);
    }
    return bay->log != NULL;
}

static bool open_bay(struct bay *bay, struct error *err)
{
    if (bay->is_open || !open_store(bay, err)) {
        return bay->is_open;
    }
    bay->own_board = board_create(bay->store);
    bay->standby_board = board_create(bay->store);
    board_limit_currency(bay->own_board, &log_standing(bay->log)->tables_ms);
    board_limit_currency(bay->standby_board, &bay->trail->tables_ms);
    bay->standby = standby_create(&(struct standby_spec){.store = bay->store,
                                                         .log = bay->log,
                                                         .board = bay->standby_board,
                                                         .on_ready = tell_of_change,
                                                         .context = bay});
    bay->trail->standing = log_standing(bay->log);
    bay->is_open = true;
    return true;
}

/* Waits for a change, or for the time. Returns whether its duty is still this one. */
static bool keeps_duty(struct bay *bay, enum duty duty, int64_t wait_ms)
{
    pthread_mutex_lock(&bay->lock);
    if (wait_ms && !bay->is_changed && !bay->is_closing && bay->duty == duty) {
        clock_wait_until(&bay->changed, &bay->lock, clock_steady_ms() + wait_ms);
    }
    bool keeps = bay->duty == duty && !bay->is_closing;

    bay->is_changed = false;
    if (bay->streams) {
        streams_set_memory(bay->streams, bay->memory_bytes);
    }
    pthread_mutex_unlock(&bay->lock);
    return keeps;
}

/* Returns whether its duty has stayed the same for so long. */
static bool sit_out(struct bay *bay, enum duty duty, int64_t duration_ms)
{
    int64_t end_ms = clock_steady_ms() + duration_ms;

    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms = end_ms - clock_steady_ms()) {
        if (!keeps_duty(bay, duty, left_ms)) {
            return false;
        }
    }
    return true;
}

/* Owning */

/* It takes the reference. */
static void note_roll(struct bay *bay, struct roll *roll, bool follows_rolls)
{
    pthread_mutex_lock(&bay->lock);
    roll_release(bay->roll);
    bay->roll = roll;
    bay->follows_rolls = follows_rolls;
    pthread_mutex_unlock(&bay->lock);
    tell_of_change(bay);
}

static bool is_same_but_for_pause(const struct roll_query *first, const struct roll_query *second)
{
    return json_equal(json_object_get(first->record, "statement"),
                      json_object_get(second->record, "statement")) &&
           json_equal(json_object_get(first->record, "inputs"),
                      json_object_get(second->record, "inputs")) &&
           json_equal(json_object_get(first->record, "properties"),
                      json_object_get(second->record, "properties"));
}

static bool run_queries_of(struct bay *bay, const struct roll *roll, struct error *err)
{
    for (const struct roll_query *query = roll->queries; query < roll->queries + roll->count;
         query++) {
        const struct roll_query *old = roll_find(bay->roll, query->id);

        if (!placement_has_bay(&query->placement, bay->number)) {
            continue;
        }
        if (old && is_same_but_for_pause(old, query)) {
            streams_set_paused(bay->streams, query->id, query->is_paused);
        } else if (!bay->spec->start_query(bay->streams, query, err)) {
            return false;
        }
    }
    for (size_t i = 0; bay->roll && i < bay->roll->count; i++) {
        const struct roll_query *old = &bay->roll->queries[i];

        if (placement_has_bay(&old->placement, bay->number) && !roll_find(roll, old->id)) {
            streams_drop(bay->streams, old->id);
        }
    }
    return true;
}

static bool follow_roll(struct bay *bay, struct error *err)
{
    struct roll *roll = survey_roll(bay->spec->streams.survey);
    bool is_new = roll != bay->roll;
    bool is_followed = !is_new || run_queries_of(bay, roll, err);

    if (is_new && is_followed) {
        note_roll(bay, roll_retain(roll), true);
        streams_wake(bay->streams); /* A parcel may be waiting for its query. */
    }
    roll_release(roll);
    return is_followed;
}

/* The last owner may have run a later roll than this node has read. */
static bool catch_up(struct bay *bay, struct error *err)
{
    note_roll(bay, NULL, true);
    while (!bay->spec->catch_up(bay->spec->context, err)) {
        if (err->code != ERROR_UNAVAILABLE || !keeps_duty(bay, DUTY_OWNER, 0)) {
            return false;
        }
    }
    return true;
}

static bool open_streams(struct bay *bay, struct error *err)
{
    struct streams_spec spec = bay->spec->streams;

    spec.store = bay->store;
    spec.log = bay->log;
    spec.board = bay->own_board;
    spec.bay = bay->number;
    spec.memory_bytes = streams_spread_memory(spec.memory_bytes, spec.slot_count);
    bay->streams = streams_open(&spec, err);
    return bay->streams != NULL;
}

/* Until it serves, the standby's last answers are still given. True if its duty has changed. */
static bool work(struct bay *bay, struct error *err)
{
    standby_pause(bay->standby);
    board_set_away(bay->own_board, false);
    bool is_well = log_take_over(bay->log, bay->spec->is_stopping, err) && catch_up(bay, err) &&
                   open_streams(bay, err) && follow_roll(bay, err) &&
                   streams_start(bay->streams, err);

    bay->is_serving = is_well;
    standby_stop(bay->standby);
    while (is_well && keeps_duty(bay, DUTY_OWNER, LOOK_MS)) {
        is_well = log_check_in_charge(bay->log, err) && streams_is_healthy(bay->streams, err) &&
                  follow_roll(bay, err);
    }
    return is_well || !keeps_duty(bay, DUTY_OWNER, 0);
}

static void step_down(struct bay *bay)
{
    struct streams *streams = bay->streams;

    bay->is_serving = false;
    bay->streams = NULL;
    board_set_away(bay->own_board, true);
    log_interrupt(bay->log);
    if (streams) {
        streams_interrupt(streams);
        streams_close(streams);
    }
    annex_step_down(bay->log);
    note_roll(bay, NULL, false);
}

/* The thread */

static bool own(struct bay *bay, struct error *err)
{
    pthread_mutex_lock(&bay->lock);
    bool is_wanted = bay->duty == DUTY_OWNER && !bay->is_closing;

    bay->is_busy = is_wanted;
    pthread_mutex_unlock(&bay->lock);
    bool is_well = !is_wanted || work(bay, err);

    pthread_mutex_lock(&bay->lock);
    bay->is_busy = false; /* So nobody interrupts the log after it has stepped down. */
    pthread_mutex_unlock(&bay->lock);
    step_down(bay);
    return is_well;
}

static void stand_by(struct bay *bay)
{
    standby_pause(bay->standby);
    standby_start(bay->standby);
    while (keeps_duty(bay, DUTY_STANDBY, FORGETTING_MS)) {
    }
}

static bool stand_aside(struct bay *bay, struct error *err)
{
    if (bay->is_open) {
        standby_stop(bay->standby);
    }
    bool is_due = sit_out(bay, DUTY_NONE, is_in_memory(bay) ? SLOW_RETRY_MS : FORGETTING_MS);

    return !is_due || !bay->is_open || !log_standing(bay->log)->offset ||
           annex_forget(bay->log, err);
}

static bool do_duty(struct bay *bay, enum duty duty, struct error *err)
{
    if (duty == DUTY_NONE) {
        return stand_aside(bay, err);
    }
    if (!open_bay(bay, err)) {
        return false;
    }
    if (duty == DUTY_STANDBY) {
        stand_by(bay);
    }
    return duty == DUTY_STANDBY || own(bay, err);
}

static enum duty next_duty(struct bay *bay)
{
    pthread_mutex_lock(&bay->lock);
    enum duty duty = bay->is_closing ? DUTY_UNKNOWN : bay->duty;

    pthread_mutex_unlock(&bay->lock);
    return duty;
}

static void *run_thread(void *argument)
{
    struct bay *bay = argument;
    struct error err;

    for (enum duty duty; (duty = next_duty(bay)) != DUTY_UNKNOWN;) {
        if (!do_duty(bay, duty, &err)) {
            error_context(&err, "slot %u", bay_slot(bay->number, bay->spec->streams.slot_count));
            logger_report(LOGGER_WARNING, &err);
            sit_out(bay, duty,
                    err.code == ERROR_CONFIG || !bay->is_open ? SLOW_RETRY_MS : RETRY_MS);
        }
    }
    if (bay->is_open) {
        standby_pause(bay->standby);
    }
    return NULL;
}

struct bay *bay_create(const struct bay_spec *spec, uint32_t number, struct trail *trail)
{
    struct bay *bay = memory_alloc(1, sizeof *bay);

    bay->spec = spec;
    bay->number = number;
    bay->trail = trail;
    bay->duty = DUTY_NONE;
    pthread_mutex_init(&bay->lock, NULL);
    pthread_cond_init(&bay->changed, NULL);
    thread_start(&bay->thread, "bay", run_thread, bay);
    return bay;
}

/* Needs the lock. */
static void tell_thread(struct bay *bay)
{
    if (bay->is_busy && (bay->is_closing || bay->duty != DUTY_OWNER)) {
        log_interrupt(bay->log);
    }
    bay->is_changed = true;
    pthread_cond_signal(&bay->changed);
}

void bay_set_duty(struct bay *bay, enum duty duty, size_t memory_bytes)
{
    struct roll *roll = survey_roll(bay->spec->streams.survey);

    pthread_mutex_lock(&bay->lock);
    bool is_news =
        bay->duty != duty || bay->memory_bytes != memory_bytes || (bay->roll && bay->roll != roll);

    bay->duty = duty;
    bay->memory_bytes = memory_bytes;
    if (is_news) {
        tell_thread(bay);
    }
    pthread_mutex_unlock(&bay->lock);
    roll_release(roll);
}

void bay_interrupt(struct bay *bay)
{
    pthread_mutex_lock(&bay->lock);
    bay->is_closing = true;
    tell_thread(bay);
    pthread_mutex_unlock(&bay->lock);
}

void bay_stop(struct bay *bay)
{
    pthread_join(bay->thread, NULL);
}

void bay_destroy(struct bay *bay)
{
    if (bay->is_open) {
        standby_destroy(bay->standby);
        board_release(bay->standby_board);
        board_release(bay->own_board);
        log_close(bay->log);
        store_close(bay->store);
    }
    free(bay);
}

struct bay_state bay_state(struct bay *bay, const struct roll *roll)
{
    pthread_mutex_lock(&bay->lock);
    struct bay_state state = {
        .is_busy = bay->is_busy || bay->follows_rolls,
        .is_ready = bay->is_open && standby_is_ready(bay->standby),
        .is_behind = bay->follows_rolls && bay->roll != roll,
    };

    pthread_mutex_unlock(&bay->lock);
    return state;
}

struct board *bay_board(struct bay *bay, enum duty duty, const char *table)
{
    bool can_answer = bay && bay->is_open &&
                      (duty == DUTY_OWNER ? bay->is_serving : standby_is_ready(bay->standby));
    struct board *board = !can_answer          ? NULL
                          : duty == DUTY_OWNER ? bay->own_board
                                               : bay->standby_board;

    return board && board_has_live(board, table) ? board : NULL;
}
