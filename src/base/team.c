#include "base/team.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/thread.h"

struct team {
    pthread_mutex_t lock;
    pthread_cond_t has_parts;
    pthread_cond_t is_done;
    void (*work)(void *context, size_t part);
    void *context;
    size_t count;
    size_t taken;
    size_t done;
    bool is_closing;
    size_t thread_count;
    pthread_t threads[];
};

/* Needs the lock, and lets go of it meanwhile. */
static void take_parts(struct team *team)
{
    while (team->taken < team->count) {
        size_t part = team->taken++;

        pthread_mutex_unlock(&team->lock);
        team->work(team->context, part);
        pthread_mutex_lock(&team->lock);
        if (++team->done == team->count) {
            pthread_cond_signal(&team->is_done);
        }
    }
}

static void *run_thread(void *argument)
{
    struct team *team = argument;

    pthread_mutex_lock(&team->lock);
    while (!team->is_closing) {
        if (team->taken == team->count) {
            pthread_cond_wait(&team->has_parts, &team->lock);
        }
        take_parts(team);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

struct team *team_open(size_t size, const char *name)
{
    struct team *team = memory_alloc(1, sizeof *team + size * sizeof *team->threads);

    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->has_parts, NULL);
    pthread_cond_init(&team->is_done, NULL);
    while (team->thread_count + 1 < size) {
        thread_start(&team->threads[team->thread_count++], name, run_thread, team);
    }
    return team;
}

void team_close(struct team *team)
{
    pthread_mutex_lock(&team->lock);
    team->is_closing = true;
    pthread_cond_broadcast(&team->has_parts);
    pthread_mutex_unlock(&team->lock);
    for (size_t i = 0; i < team->thread_count; i++) {
        pthread_join(team->threads[i], NULL);
    }
    free(team);
}

void team_run(struct team *team, size_t count, void (*work)(void *context, size_t part),
              void *context)
{
    pthread_mutex_lock(&team->lock);
    team->work = work;
    team->context = context;
    team->count = count;
    team->taken = 0;
    team->done = 0;
    for (size_t part = 1; part < count; part++) {
        pthread_cond_signal(&team->has_parts);
    }
    take_parts(team);
    while (team->done < count) {
        pthread_cond_wait(&team->is_done, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}
