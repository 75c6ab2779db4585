#include "cache/desks.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/team.h"

void desks_open(struct epoch *epoch, size_t thread_count, const char *name)
{
    assert(thread_count <= MOST_DESKS);
    if (thread_count <= 1) {
        return;
    }
    epoch->team = team_open(thread_count, name);
    epoch->desks = memory_alloc(thread_count, sizeof *epoch->desks);
    for (; epoch->desk_count < thread_count; epoch->desk_count++) {
        struct epoch *desk = &epoch->desks[epoch->desk_count];

        *desk = (struct epoch){.whole = epoch,
                               .log = epoch->log,
                               .bags = {.state = &desk->state, .shared = &epoch->bags},
                               .row_cache = epoch->row_cache,
                               .batch = epoch->batch,
                               .others_wait = epoch->others_wait,
                               .context = epoch->context};
        state_init(&desk->state, epoch->state.store, 0);
        desk->state.shared = &epoch->state;
    }
    desks_align(epoch);
}

void desks_close(struct epoch *epoch)
{
    if (epoch->team) {
        team_close(epoch->team);
    }
    for (size_t i = 0; i < epoch->desk_count; i++) {
        epoch_free(&epoch->desks[i]);
    }
    free(epoch->desks);
}

static struct epoch *least_used(struct epoch *epoch)
{
    struct epoch *least = epoch->desk_count ? epoch->desks : epoch;

    for (size_t i = 1; i < epoch->desk_count; i++) {
        least = epoch->desks[i].query_count < least->query_count ? &epoch->desks[i] : least;
    }
    return least;
}

struct epoch *desks_take(struct epoch *epoch, struct epoch *wanted)
{
    struct epoch *desk = wanted ? wanted : least_used(epoch);

    desk->query_count++;
    desks_align(epoch);
    return desk;
}

void desks_leave(struct epoch *desk)
{
    desk->query_count--;
}

static size_t count_used(const struct epoch *epoch)
{
    size_t count = 0;

    for (size_t i = 0; i < epoch->desk_count; i++) {
        count += epoch->desks[i].query_count > 0;
    }
    return count;
}

void desks_align(struct epoch *epoch)
{
    size_t used = count_used(epoch);

    for (size_t i = 0; i < epoch->desk_count; i++) {
        struct epoch *desk = &epoch->desks[i];
        bool is_used = used && desk->query_count;

        desk->number = epoch->number;
        desk->started_ms = epoch->started_ms;
        desk->capacity = is_used ? epoch->capacity / used : 0;
        desk->held_capacity = is_used ? epoch->held_capacity / used : 0;
        desk->state.capacity = is_used ? epoch->state.capacity / used : 0;
        desk->borrowed_bytes = is_used ? epoch_own_bytes(epoch) / used : 0;
    }
}

struct job {
    struct epoch *desks[MOST_DESKS];
    void (*work)(struct epoch *desk, void *context);
    void *context;
};

static void do_part(void *context, size_t part)
{
    const struct job *job = context;

    job->work(job->desks[part], job->context);
}

void desks_work(struct epoch *epoch, bool (*has_work)(const struct epoch *desk),
                void (*work)(struct epoch *desk, void *context), void *context)
{
    if (!epoch->team) {
        return;
    }
    struct job job = {.work = work, .context = context};
    size_t count = 0;

    for (size_t i = 0; i < epoch->desk_count; i++) {
        struct epoch *desk = &epoch->desks[i];

        if (desk->query_count && (!has_work || has_work(desk))) {
            job.desks[count++] = desk;
        }
    }
    desks_align(epoch);
    team_run(epoch->team, count, do_part, &job);
}

void desks_hand_in(struct epoch *epoch)
{
    for (size_t i = 0; i < epoch->desk_count; i++) {
        struct epoch *desk = &epoch->desks[i];

        bags_follow_shared(&desk->bags);
        bags_flush(&desk->bags, epoch->batch);
        state_flush(&desk->state, epoch->batch);
        outbox_take_over(&epoch->outbox, &desk->outbox);
        if (desk->state.failed && !epoch->state.failed) {
            epoch->state.failed = true;
            epoch->state.error = desk->state.error;
        }
    }
}

void desks_clear(struct epoch *epoch)
{
    for (size_t i = 0; i < epoch->desk_count; i++) {
        struct epoch *desk = &epoch->desks[i];

        arena_reset(&desk->outbox.arena);
        arena_reset(&desk->scratch);
        arena_reset(&desk->intake);
        buffer_reset(&desk->key);
        buffer_reset(&desk->value);
    }
    desks_align(epoch);
}
