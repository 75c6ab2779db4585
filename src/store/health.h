/*
 * health.h - whether a store can take writes, and what happens when it cannot.
 *
 *     OK  <-->  FULL      Free space is under the reserve. Intake stops, and the rest is for
 *      |         |        work that is under way and for statements that make room.
 *      v         v
 *        FAILED           A read, a write or a sync has failed, and no write follows it. Once the
 *          |              disk works again, the store asks to be opened anew, as after a crash.
 *          v
 *       DAMAGED           A checksum has failed. It asks at once, and opening checks all of it.
 *
 * Threads: any.
 */
#pragma once

#include "base/error.h"

struct health;

/* metrics.def has their names too. */
enum store_state {
    STORE_IS_OK,
    STORE_IS_FULL,
    STORE_HAS_FAILED,
    STORE_IS_DAMAGED
};

struct store_policy {
    int64_t reserve_bytes; /* If it is negative, 256 MB or a twentieth of a smaller disk. */
    /* Called once for each store that should be closed and opened again. It must not block. */
    void (*ask_reopening)(void);
};

/* For every store of the process. Call it before any is open. */
void health_set_policy(struct store_policy policy);

struct store_survey {
    enum store_state state; /* The worst. */
    int64_t stored_bytes;
    bool is_on_disk; /* The rest is set only then. */
    int64_t free_bytes;
    int64_t reserve_bytes;
};

/* Of every store that is open. */
struct store_survey health_survey(void);
const char *store_state_name(enum store_state state);

/* For the store */

struct health_spec {
    int directory; /* -1 in memory. */
    const char *path;
    /* The sum of a property of RocksDB's over the families. */
    int64_t (*measure)(void *context, const char *property);
    void *context;
};

struct health *health_open(const struct health_spec *spec);
void health_close(struct health *health);
/* Fails, with ERROR_STORAGE, once anything has. */
MUST_CHECK bool health_allows_writes(struct health *health, struct error *err);
/* Fails with ERROR_UNAVAILABLE unless it is OK. */
MUST_CHECK bool health_allows_intake(struct health *health, struct error *err);
void health_note_failure(struct health *health, const struct error *err, bool is_damage);
