/* The engine's side of the board: views come, post their answers, and go. */
#include <stdlib.h>

#include "base/clock.h"
#include "cache/board_parts.h"

static struct posting *create_posting(const struct board *board, const char *name,
                                      struct feed *const *feeds, size_t feed_count,
                                      struct view_writes *writes)
{
    struct posting *posting = memory_alloc(1, sizeof *posting + feed_count * sizeof *feeds);

    posting->item.key = slice_of(memory_string(name));
    posting->writes = writes;
    posting->reading = (struct reading){.store = board->store};
    for (; posting->feed_count < feed_count; posting->feed_count++) {
        posting->feeds[posting->feed_count] = feeds[posting->feed_count];
    }
    return posting;
}

struct posting *board_add(struct board *board, const char *name, struct feed *const *feeds,
                          size_t feed_count, struct view_writes *writes)
{
    struct posting *posting = create_posting(board, name, feeds, feed_count, writes);

    pthread_mutex_lock(&board->lock);
    posting->is_listed = true;
    map_insert(&board->postings, &posting->item, map_hash(posting->item.key));
    board_match_subscriptions(board);
    pthread_mutex_unlock(&board->lock);
    return posting;
}

/* It accepts NULL. Needs the lock. */
static void part_from_successor(struct posting *posting)
{
    if (posting && posting->successor) {
        posting->successor->predecessor = NULL;
        posting->successor = NULL;
        posting->awaits_successor = false;
    }
}

struct posting *board_add_successor(struct board *board, struct posting *serving,
                                    struct feed *const *feeds, size_t feed_count,
                                    struct view_writes *writes)
{
    struct posting *posting =
        create_posting(board, serving->item.key.data, feeds, feed_count, writes);

    pthread_mutex_lock(&board->lock);
    part_from_successor(serving);
    serving->successor = posting;
    serving->awaits_successor = true;
    posting->predecessor = serving;
    pthread_mutex_unlock(&board->lock);
    return posting;
}

struct standstill board_standstill(const struct posting *posting)
{
    struct standstill standstill = {.as_of_ms = posting->reading.as_of_ms,
                                    .ticket = posting->reading.ticket};

    memcpy(standstill.position, posting->reading.position, sizeof standstill.position);
    return standstill;
}

/* Needs the lock. */
static void give_way(struct board *board, struct posting *posting)
{
    struct posting *successor = posting->successor;
    uint64_t hash = map_hash(posting->item.key);

    part_from_successor(posting);
    map_remove(&board->postings, &posting->item, hash);
    map_insert(&board->postings, &successor->item, hash);
    posting->is_listed = false;
    successor->is_listed = true;
    for (struct waiter *waiter = board->waiters; waiter; waiter = waiter->next) {
        waiter->posting = waiter->posting == posting ? successor : waiter->posting;
    }
    board_match_subscriptions(board);
}

void board_remove(struct board *board, struct posting *posting)
{
    pthread_mutex_lock(&board->lock);
    if (posting->is_listed) {
        map_remove(&board->postings, &posting->item, map_hash(posting->item.key));
    }
    part_from_successor(posting->predecessor);
    part_from_successor(posting);
    board_wake_waiters(board, posting);
    board_match_subscriptions(board);
    pthread_mutex_unlock(&board->lock);
    reading_release(&posting->reading);
    free((char *)posting->item.key.data);
    free(posting);
}

/* With several sources, the position is theirs joined by commas. */
static void summarize_marks(struct posting *posting)
{
    struct reading *reading = &posting->reading;
    size_t length = 0;
    size_t shown = 0;

    reading->as_of_ms = posting->feed_count ? INT64_MAX : clock_wall_ms();
    reading->ticket = UINT64_MAX;
    for (size_t i = 0; i < posting->feed_count; i++) {
        const struct published_mark *mark =
            publication_mark(reading->publication, posting->feeds[i]->id);

        reading->as_of_ms = mark->as_of_ms < reading->as_of_ms ? mark->as_of_ms : reading->as_of_ms;
        reading->ticket = mark->ticket < reading->ticket ? mark->ticket : reading->ticket;
        if (!posting->feeds[i]->barriers.is_hidden &&
            length + mark->position.length + 2 <= sizeof reading->position) {
            reading->position[length] = ',';
            length += shown++ > 0;
            memcpy(reading->position + length, mark->position.data, mark->position.length);
            length += mark->position.length;
        }
    }
    reading->position[length] = '\0';
}

static void apply_post(const struct post *post)
{
    struct reading *reading = &post->posting->reading;

    reading->progress = post->progress;
    reading->change_count = post->posting->writes->change_count;
    if (!post->publication) {
        if (reading->state == VIEW_BACKFILLING && reading->shape != post->shape) {
            shape_release(reading->shape);
            reading->shape = shape_retain(post->shape);
        }
        return;
    }
    publication_retain(post->publication);
    shape_retain(post->shape);
    reading_release(reading);
    reading->state = post->error ? VIEW_FAILED : VIEW_LIVE;
    reading->publication = post->publication;
    reading->row_cache = post->publication->row_cache;
    reading->shape = post->shape;
    reading->error = reading_copy_error(post->error);
    reading->row_count = post->row_count;
    summarize_marks(post->posting);
    reading->is_asleep = post->standstill != NULL;
    if (post->standstill) {
        reading->as_of_ms = post->standstill->as_of_ms;
        reading->ticket = post->standstill->ticket;
        memcpy(reading->position, post->standstill->position, sizeof reading->position);
    }
}

void board_post(struct board *board, const struct post *posts, size_t count)
{
    pthread_mutex_lock(&board->lock);
    uint64_t serial = ++board->last_serial;

    for (size_t i = 0; i < count; i++) {
        if (posts[i].publication) {
            board_tell_subscribers(board, &posts[i]);
            posts[i].posting->reading.serial = serial;
        }
        posts[i].posting->awaits_successor = posts[i].awaits_successor;
        apply_post(&posts[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (posts[i].gives_way) {
            give_way(board, posts[i].posting);
        }
    }
    board_wake_waiters(board, NULL);
    pthread_mutex_unlock(&board->lock);
}
