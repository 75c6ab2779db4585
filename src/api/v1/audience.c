#include "api/v1/audience.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

struct place {
    uint64_t id;
    int64_t kept_ms; /* 0 if it is free. */
    struct reading reading;
};

struct audience {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_stopping;
    struct listener *listeners;
    struct place places[AUDIENCE_MOST_PLACES];
};

static void free_places(struct audience *audience, int64_t before_ms)
{
    for (struct place *place = audience->places; place < audience->places + AUDIENCE_MOST_PLACES;
         place++) {
        if (place->kept_ms && place->kept_ms < before_ms) {
            reading_release(&place->reading);
            *place = (struct place){0};
        }
    }
}

static void *run_thread(void *argument)
{
    struct audience *audience = argument;

    pthread_mutex_lock(&audience->lock);
    while (!audience->is_stopping) {
        free_places(audience, clock_steady_ms() - AUDIENCE_PLACE_MS);
        for (struct listener *listener = audience->listeners; listener; listener = listener->next) {
            listener->beat(listener->context);
        }
        clock_wait_until(&audience->stopped, &audience->lock,
                         clock_steady_ms() + AUDIENCE_HEARTBEAT_MS);
    }
    pthread_mutex_unlock(&audience->lock);
    return NULL;
}

struct audience *audience_create(void)
{
    struct audience *audience = memory_alloc(1, sizeof *audience);

    pthread_mutex_init(&audience->lock, NULL);
    pthread_cond_init(&audience->stopped, NULL);
    thread_start(&audience->thread, "heartbeat", run_thread, audience);
    return audience;
}

void audience_destroy(struct audience *audience)
{
    if (!audience) {
        return;
    }
    pthread_mutex_lock(&audience->lock);
    audience->is_stopping = true;
    pthread_cond_signal(&audience->stopped);
    pthread_mutex_unlock(&audience->lock);
    pthread_join(audience->thread, NULL);
    free_places(audience, INT64_MAX);
    free(audience);
}

void audience_join(struct audience *audience, struct listener *listener)
{
    pthread_mutex_lock(&audience->lock);
    listener->next = audience->listeners;
    audience->listeners = listener;
    pthread_mutex_unlock(&audience->lock);
}

void audience_leave(struct audience *audience, struct listener *listener)
{
    struct listener **link = &audience->listeners;

    pthread_mutex_lock(&audience->lock);
    while (*link != listener) {
        link = &(*link)->next;
    }
    *link = listener->next;
    pthread_mutex_unlock(&audience->lock);
}

/* The place with the id, or else the oldest. Needs the lock. */
static struct place *find(struct audience *audience, uint64_t id)
{
    struct place *oldest = audience->places;

    for (struct place *place = audience->places; place < audience->places + AUDIENCE_MOST_PLACES;
         place++) {
        if (place->kept_ms && place->id == id) {
            return place;
        }
        oldest = place->kept_ms < oldest->kept_ms ? place : oldest;
    }
    return oldest;
}

static struct reading retain(const struct reading *reading)
{
    publication_retain(reading->publication);
    shape_retain(reading->shape);
    return *reading;
}

void audience_keep_place(struct audience *audience, uint64_t id, const struct reading *reading)
{
    pthread_mutex_lock(&audience->lock);
    struct place *place = find(audience, id);
    struct reading old = place->reading;

    *place = (struct place){id, clock_steady_ms(), retain(reading)};
    pthread_mutex_unlock(&audience->lock);
    reading_release(&old);
}

bool audience_find_place(struct audience *audience, uint64_t id, struct reading *out)
{
    pthread_mutex_lock(&audience->lock);
    const struct place *place = find(audience, id);
    bool is_found = place->kept_ms && place->id == id;

    if (is_found) {
        *out = retain(&place->reading);
    }
    pthread_mutex_unlock(&audience->lock);
    return is_found;
}
