#include "store/health.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "store/directory.h"

enum {
    MEGABYTE = 1024 * 1024,
    USUAL_RESERVE_BYTES = 256 * MEGABYTE,
    LOOK_INTERVAL_MS = 50,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    RELAPSE_MS = 2 * LONGEST_PAUSE_MS, /* A failure this soon after a reopening is the same one. */
};

struct health {
    struct health_spec spec;
    struct health *next;
    _Atomic enum store_state state;
    _Atomic int64_t look_due_ms;

    pthread_mutex_t lock; /* It guards the rest, and changes of the state. */
    pthread_cond_t changed;
    struct error failure;
    int64_t free_bytes;
    int64_t reserve_bytes;
    pthread_t mender;
    bool has_mender;
    bool is_closing;
};

static struct store_policy policy;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct health *all;

void health_set_policy(struct store_policy given)
{
    policy = given;
}

const char *store_state_name(enum store_state state)
{
    static const char *const names[] = {[STORE_IS_OK] = "ok",
                                        [STORE_IS_FULL] = "full",
                                        [STORE_HAS_FAILED] = "failed",
                                        [STORE_IS_DAMAGED] = "damaged"};

    return names[state];
}

struct health *health_open(const struct health_spec *spec)
{
    struct health *health = memory_alloc(1, sizeof *health);

    health->spec = *spec;
    health->spec.path = memory_string(spec->path);
    pthread_mutex_init(&health->lock, NULL);
    pthread_cond_init(&health->changed, NULL);
    pthread_mutex_lock(&list_lock);
    health->next = all;
    all = health;
    pthread_mutex_unlock(&list_lock);
    return health;
}

void health_close(struct health *health)
{
    struct health **link = &all;

    pthread_mutex_lock(&list_lock);
    while (*link != health) {
        link = &(*link)->next;
    }
    *link = health->next;
    pthread_mutex_unlock(&list_lock);

    pthread_mutex_lock(&health->lock);
    health->is_closing = true;
    pthread_cond_signal(&health->changed);
    pthread_mutex_unlock(&health->lock);
    if (health->has_mender) {
        pthread_join(health->mender, NULL);
    }
    free((char *)health->spec.path);
    free(health);
}

/* Room. These need the lock. */

static void measure_disk(struct health *health)
{
    struct statvfs disk;

    /* Some file systems give no size. */
    if (fstatvfs(health->spec.directory, &disk) != 0 || disk.f_blocks == 0) {
        health->free_bytes = INT64_MAX;
        return;
    }
    int64_t share = (int64_t)(disk.f_blocks * disk.f_frsize / 20);

    health->free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    health->reserve_bytes = policy.reserve_bytes >= 0     ? policy.reserve_bytes
                            : share < USUAL_RESERVE_BYTES ? share
                                                          : USUAL_RESERVE_BYTES;
}

/* It is more than the reserve, so that intake does not stop and start with each write. */
static int64_t resuming_bytes(const struct health *health)
{
    return health->reserve_bytes + health->reserve_bytes / 8;
}

static void explain_fullness(const struct health *health, struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "the disk is full, so Weir takes in nothing new");
    error_cause(err, "Data directory \"%s\" has less free space than disk.reserve.",
                health->spec.path);
    error_hint(err, "Make room. Weir resumes by itself when %" PRId64 " MB are free.",
               resuming_bytes(health) / MEGABYTE + 1);
}

static void judge_room(struct health *health)
{
    struct error err;

    measure_disk(health);
    if (health->state == STORE_IS_OK && health->free_bytes < health->reserve_bytes) {
        health->state = STORE_IS_FULL;
        explain_fullness(health, &err);
        logger_report(LOGGER_ERROR, &err);
    } else if (health->state == STORE_IS_FULL && health->free_bytes >= resuming_bytes(health)) {
        health->state = STORE_IS_OK;
        logger_write(LOGGER_INFO, "the disk has room again, and intake resumes");
    }
}

/* Without the lock. Nothing looks at the disk of a server that is idle. */
static void look_if_due(struct health *health)
{
    int64_t due_ms = health->look_due_ms;
    int64_t now_ms = clock_steady_ms();

    if (health->spec.directory >= 0 && now_ms >= due_ms &&
        atomic_compare_exchange_strong(&health->look_due_ms, &due_ms, now_ms + LOOK_INTERVAL_MS)) {
        pthread_mutex_lock(&health->lock);
        judge_room(health);
        pthread_mutex_unlock(&health->lock);
    }
}

bool health_allows_writes(struct health *health, struct error *err)
{
    if (health->state < STORE_HAS_FAILED) {
        return true;
    }
    pthread_mutex_lock(&health->lock);
    *err = health->failure;
    pthread_mutex_unlock(&health->lock);
    return false;
}

bool health_allows_intake(struct health *health, struct error *err)
{
    look_if_due(health);
    if (health->state == STORE_IS_OK) {
        return true;
    }
    if (health_allows_writes(health, err)) {
        pthread_mutex_lock(&health->lock);
        explain_fullness(health, err);
        pthread_mutex_unlock(&health->lock);
    }
    err->code = ERROR_UNAVAILABLE;
    return false;
}

struct store_survey health_survey(void)
{
    struct store_survey survey = {0};

    pthread_mutex_lock(&list_lock);
    for (struct health *health = all; health; health = health->next) {
        look_if_due(health);
        survey.stored_bytes +=
            health->spec.measure(health->spec.context, "rocksdb.total-sst-files-size");
        pthread_mutex_lock(&health->lock);
        survey.state = health->state > survey.state ? health->state : survey.state;
        survey.is_on_disk = health->spec.directory >= 0 && health->free_bytes != INT64_MAX;
        survey.free_bytes = health->free_bytes;
        survey.reserve_bytes = health->reserve_bytes;
        pthread_mutex_unlock(&health->lock);
    }
    pthread_mutex_unlock(&list_lock);
    return survey;
}

/* Failure */

/* It grows while each reopening soon fails again, as on a disk that only some writes fail on. */
static int64_t next_pause_ms(void)
{
    static _Atomic int64_t pause_ms;
    static _Atomic int64_t relapse_end_ms;
    int64_t now_ms = clock_steady_ms();
    int64_t longer_ms = 2 * pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : LONGEST_PAUSE_MS;

    pause_ms = now_ms < relapse_end_ms ? longer_ms : FIRST_PAUSE_MS;
    relapse_end_ms = now_ms + RELAPSE_MS;
    return pause_ms;
}

/* Nothing is served while the store opens, so that must not fail for want of room. */
static bool can_reopen(struct health *health, int64_t unflushed_bytes)
{
    measure_disk(health);
    if (health->free_bytes - unflushed_bytes < resuming_bytes(health)) {
        return false;
    }
    pthread_mutex_unlock(&health->lock);
    bool works = directory_takes_writes(health->spec.directory);

    pthread_mutex_lock(&health->lock);
    return works;
}

static void *mend(void *argument)
{
    struct health *health = argument;
    int64_t unflushed_bytes =
        health->spec.measure(health->spec.context, "rocksdb.cur-size-all-mem-tables");
    int64_t due_ms = clock_steady_ms() + next_pause_ms();

    pthread_mutex_lock(&health->lock);
    while (!health->is_closing && health->state != STORE_IS_DAMAGED) {
        if (clock_steady_ms() < due_ms) {
            clock_wait_until(&health->changed, &health->lock, due_ms);
        } else if (can_reopen(health, unflushed_bytes)) {
            break;
        } else {
            due_ms = clock_steady_ms() + 2 * FIRST_PAUSE_MS;
        }
    }
    if (!health->is_closing) {
        policy.ask_reopening();
    }
    pthread_mutex_unlock(&health->lock);
    return NULL;
}

void health_note_failure(struct health *health, const struct error *err, bool is_damage)
{
    enum store_state state = is_damage ? STORE_IS_DAMAGED : STORE_HAS_FAILED;
    bool can_mend = policy.ask_reopening && health->spec.directory >= 0;

    pthread_mutex_lock(&health->lock);
    if (state > health->state) {
        health->failure = *err;
        if (is_damage) {
            directory_mark_suspect(health->spec.directory, true);
        } else if (can_mend) {
            error_hint(&health->failure, "Reads go on. Weir resumes by itself when its data "
                                         "directory has room and takes writes.");
        }
        health->state = state;
        logger_report(LOGGER_ERROR, &health->failure);
        pthread_cond_signal(&health->changed);
    }
    if (can_mend && !health->has_mender) {
        health->has_mender = true;
        thread_start(&health->mender, "mender", mend, health);
    }
    pthread_mutex_unlock(&health->lock);
}
