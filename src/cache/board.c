#include "cache/board.h"

#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "cache/row_source.h"

struct posting {
    struct map_item item; /* The name. */
    struct reading reading;
    struct view_writes *writes;
    bool is_listed;
    struct posting *successor;
    struct posting *predecessor;
    bool awaits_successor;
    size_t feed_count;
    struct feed *feeds[]; /* Only their ids and barrier sources, which never change, are read. */
};

struct board {
    _Atomic size_t references;
    pthread_mutex_t lock;
    struct store *store;
    struct map postings;
    uint64_t last_ticket;
    uint64_t last_serial;
    const _Atomic int64_t *confirmed_ms; /* Or NULL. */

    struct waiter *waiters;
    struct subscription *subscriptions;
    pthread_t timer; /* Ends waits at their deadlines, however busy the engine is. */
    pthread_cond_t timer_changed;
    int64_t timer_ms;
    bool is_closed;
    bool is_away;
};

const char *view_state_name(enum view_state state)
{
    static const char *const names[] = {
        [VIEW_BACKFILLING] = "backfilling",
        [VIEW_LIVE] = "live",
        [VIEW_FAILED] = "failed",
    };

    return names[state];
}

static bool is_satisfied(const struct waiter *waiter)
{
    const struct posting *posting = waiter->posting;

    return posting->reading.ticket >= waiter->ticket && posting->reading.serial >= waiter->serial &&
           !(waiter->ticket && posting->awaits_successor);
}

/* Wakes those whose wait is over, and returns the next deadline. Needs the lock. */
static int64_t wake_waiters(struct board *board, const struct posting *removed)
{
    int64_t now_ms = board->waiters ? clock_steady_ms() : 0;
    int64_t next_ms = INT64_MAX;

    for (struct waiter **link = &board->waiters; *link;) {
        struct waiter *waiter = *link;

        waiter->is_cut_short = board->is_closed || waiter->deadline_ms <= now_ms;
        if (waiter->is_cut_short || waiter->posting == removed || is_satisfied(waiter)) {
            *link = waiter->next;
            waiter->wake(waiter);
        } else {
            next_ms = waiter->deadline_ms < next_ms ? waiter->deadline_ms : next_ms;
            link = &waiter->next;
        }
    }
    return next_ms;
}

static void *run_timer(void *argument)
{
    struct board *board = argument;

    pthread_mutex_lock(&board->lock);
    while (!board->is_closed) {
        board->timer_ms = wake_waiters(board, NULL);
        clock_wait_until(&board->timer_changed, &board->lock, board->timer_ms);
    }
    pthread_mutex_unlock(&board->lock);
    return NULL;
}

struct board *board_create(struct store *store)
{
    struct board *board = memory_alloc(1, sizeof *board);

    board->references = 1;
    board->store = store;
    pthread_mutex_init(&board->lock, NULL);
    pthread_cond_init(&board->timer_changed, NULL);
    thread_start(&board->timer, "deadlines", run_timer, board);
    return board;
}

void board_limit_currency(struct board *board, const _Atomic int64_t *confirmed_ms)
{
    board->confirmed_ms = confirmed_ms;
}

void board_close(struct board *board)
{
    pthread_mutex_lock(&board->lock);
    board->is_closed = true;
    wake_waiters(board, NULL);
    pthread_cond_signal(&board->timer_changed);
    pthread_mutex_unlock(&board->lock);
}

void board_set_away(struct board *board, bool is_away)
{
    pthread_mutex_lock(&board->lock);
    board->is_away = is_away;
    pthread_mutex_unlock(&board->lock);
}

struct board *board_retain(struct board *board)
{
    board->references++;
    return board;
}

void board_release(struct board *board)
{
    if (--board->references > 0) {
        return;
    }
    board_close(board);
    pthread_join(board->timer, NULL);
    map_free(&board->postings);
    free(board);
}

static struct posting *posting_at(const struct board *board, size_t slot)
{
    return (struct posting *)board->postings.slots[slot].item;
}

/* Needs the lock. */
static struct posting *find(const struct board *board, const char *name)
{
    struct posting *found = map_find(&board->postings, slice_of(name), map_hash(slice_of(name)));
    size_t matches = 0;

    if (found) {
        return found;
    }
    for (size_t i = 0; i < board->postings.capacity; i++) {
        if (posting_at(board, i) && strcasecmp(posting_at(board, i)->item.key.data, name) == 0) {
            found = posting_at(board, i);
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

static void refuse_name(const struct board *board, const char *name, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};

    for (size_t i = 0; i < board->postings.capacity; i++) {
        if (posting_at(board, i)) {
            suggestion_offer(&suggestion, posting_at(board, i)->item.key.data);
        }
    }
    error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", name);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
}

static struct error *copy_error(const struct error *error)
{
    return error ? memcpy(memory_alloc(1, sizeof *error), error, sizeof *error) : NULL;
}

/* Needs the lock. */
static void copy_reading(const struct board *board, const struct posting *posting,
                         struct reading *out)
{
    *out = posting->reading;
    if (out->as_of_ms == INT64_MAX && board->confirmed_ms) {
        out->as_of_ms = *board->confirmed_ms;
    }
    out->has_successor = posting->successor != NULL;
    publication_retain(out->publication);
    shape_retain(out->shape);
    out->error = copy_error(out->error);
}

bool board_read(struct board *board, const char *name, struct reading *out, struct error *err)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = find(board, name);

    if (posting) {
        copy_reading(board, posting, out);
    } else {
        refuse_name(board, name, err);
    }
    pthread_mutex_unlock(&board->lock);
    return posting != NULL;
}

const char *board_true_name(struct board *board, const char *name, struct arena *arena)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = find(board, name);
    const char *found = posting ? arena_text(arena, posting->item.key) : NULL;

    pthread_mutex_unlock(&board->lock);
    return found;
}

bool board_has_live(struct board *board, const char *name)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = find(board, name);
    bool is_live = posting && posting->reading.state == VIEW_LIVE;

    pthread_mutex_unlock(&board->lock);
    return is_live;
}

bool board_read_successor(struct board *board, const char *name, struct reading *out)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = find(board, name);
    const struct posting *successor = posting ? posting->successor : NULL;

    if (successor) {
        copy_reading(board, successor, out);
    }
    pthread_mutex_unlock(&board->lock);
    return successor != NULL;
}

/* Whether the first was published earlier, and a source that they share has moved since. */
static bool lags_behind(const struct posting *first, const struct posting *second)
{
    if (!first->reading.publication || first->reading.serial >= second->reading.serial) {
        return false;
    }
    for (size_t i = 0; i < first->feed_count; i++) {
        uint32_t id = first->feeds[i]->id;

        for (size_t j = 0; j < second->feed_count; j++) {
            if (second->feeds[j]->id == id &&
                !slice_equal(publication_mark(first->reading.publication, id)->position,
                             publication_mark(second->reading.publication, id)->position)) {
                return true;
            }
        }
    }
    return false;
}

bool board_read_all(struct board *board, const char *const *names, size_t count,
                    struct reading *out, size_t *laggard, struct error *err)
{
    const struct posting **postings = memory_alloc(count + 1, sizeof *postings);
    size_t found = 0;

    pthread_mutex_lock(&board->lock);
    while (found < count && (postings[found] = find(board, names[found]))) {
        found++;
    }
    if (found < count) {
        refuse_name(board, names[found], err);
    }
    *laggard = count;
    for (size_t i = 0; found == count && i < count; i++) {
        copy_reading(board, postings[i], &out[i]);
        for (size_t j = 0; j < count; j++) {
            *laggard = lags_behind(postings[i], postings[j]) ? i : *laggard;
        }
    }
    pthread_mutex_unlock(&board->lock);
    free(postings);
    return found == count;
}

void reading_release(struct reading *reading)
{
    publication_release(reading->publication);
    shape_release(reading->shape);
    free(reading->error);
    if (reading->source) {
        reading->source->close(reading->source);
    }
}

int64_t reading_lag_ms(const struct reading *reading)
{
    int64_t lag_ms = clock_wall_ms() - reading->as_of_ms;

    return lag_ms > 0 ? lag_ms : 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **board_names(struct board *board, struct arena *arena, size_t *count)
{
    pthread_mutex_lock(&board->lock);
    const char **names = arena_alloc(arena, board->postings.count, sizeof *names);

    *count = 0;
    for (size_t i = 0; i < board->postings.capacity; i++) {
        if (posting_at(board, i)) {
            names[(*count)++] = arena_text(arena, posting_at(board, i)->item.key);
        }
    }
    pthread_mutex_unlock(&board->lock);
    qsort(names, *count, sizeof *names, compare_names);
    return names;
}

/* A later ticket was asked for later, so its barrier serves this request too. Needs the lock. */
static uint64_t request_barrier(struct board *board, const struct posting *posting)
{
    uint64_t ticket = ++board->last_ticket;

    for (; posting; posting = posting->successor) {
        posting->writes->asked_ticket = ticket;
        for (size_t i = 0; i < posting->feed_count; i++) {
            const struct barrier_source *source = &posting->feeds[i]->barriers;

            source->request(source->context, ticket);
        }
    }
    return ticket;
}

uint64_t board_request_barrier(struct board *board, struct posting *posting)
{
    pthread_mutex_lock(&board->lock);
    uint64_t ticket = request_barrier(board, posting);

    pthread_mutex_unlock(&board->lock);
    return ticket;
}

uint64_t board_ask_barrier(struct board *board, const char *name)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board->is_closed ? NULL : find(board, name);
    uint64_t ticket = posting ? request_barrier(board, posting) : 0;

    pthread_mutex_unlock(&board->lock);
    return ticket;
}

void board_await(struct board *board, const char *name, struct waiter *waiter)
{
    pthread_mutex_lock(&board->lock);
    waiter->posting = board->is_closed ? NULL : find(board, name);
    waiter->is_cut_short = !waiter->posting;
    if (!waiter->posting || is_satisfied(waiter)) {
        waiter->wake(waiter);
    } else {
        waiter->next = board->waiters;
        board->waiters = waiter;
        if (waiter->deadline_ms < board->timer_ms) {
            pthread_cond_signal(&board->timer_changed);
        }
    }
    pthread_mutex_unlock(&board->lock);
}

void board_await_barrier(struct board *board, const char *name, struct waiter *waiter)
{
    uint64_t ticket = board_ask_barrier(board, name);

    waiter->ticket = ticket ? ticket : UINT64_MAX;
    board_await(board, name, waiter);
}

struct sleeper {
    struct waiter waiter;
    pthread_cond_t woken;
    bool is_woken;
};

static void wake_sleeper(struct waiter *waiter)
{
    struct sleeper *sleeper = (struct sleeper *)waiter;

    sleeper->is_woken = true;
    pthread_cond_signal(&sleeper->woken);
}

bool board_pass_barrier(struct board *board, const char *name, int64_t timeout_ms)
{
    struct sleeper sleeper = {
        .waiter = {.deadline_ms = clock_steady_ms() + timeout_ms, .wake = wake_sleeper},
        .woken = PTHREAD_COND_INITIALIZER};

    board_await_barrier(board, name, &sleeper.waiter);
    pthread_mutex_lock(&board->lock);
    while (!sleeper.is_woken) {
        pthread_cond_wait(&sleeper.woken, &board->lock);
    }
    pthread_mutex_unlock(&board->lock);
    pthread_cond_destroy(&sleeper.woken);
    return !sleeper.waiter.is_cut_short;
}

/* Subscriptions */

/* After views or subscriptions have come or gone. Needs the lock. */
static void match_subscriptions(struct board *board)
{
    for (struct subscription *each = board->subscriptions; each; each = each->next) {
        struct posting *posting = find(board, each->name);

        if (posting != each->posting) {
            each->posting = posting;
            key_log_skip(&each->changes);
            each->wake(each->context);
        }
    }
    for (size_t i = 0; i < board->postings.capacity; i++) {
        const struct subscription *watcher = board->subscriptions;

        while (watcher && watcher->posting != posting_at(board, i)) {
            watcher = watcher->next;
        }
        if (posting_at(board, i)) {
            posting_at(board, i)->writes->is_watched = watcher != NULL;
        }
    }
}

void board_subscribe(struct board *board, struct subscription *subscription)
{
    pthread_mutex_lock(&board->lock);
    subscription->next = board->subscriptions;
    board->subscriptions = subscription;
    match_subscriptions(board);
    pthread_mutex_unlock(&board->lock);
}

void board_unsubscribe(struct board *board, struct subscription *subscription)
{
    struct subscription **link = &board->subscriptions;

    pthread_mutex_lock(&board->lock);
    while (*link != subscription) {
        link = &(*link)->next;
    }
    *link = subscription->next;
    match_subscriptions(board);
    pthread_mutex_unlock(&board->lock);
    buffer_free(&subscription->changes.ids);
}

bool board_take_changes(struct board *board, struct subscription *subscription, struct reading *out,
                        struct key_log *changes, struct error *err)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board->is_closed ? NULL : subscription->posting;

    if (posting) {
        copy_reading(board, posting, out);
    } else if (board->is_closed || board->is_away) {
        error_set(err, ERROR_UNAVAILABLE, "the server is stopping");
    } else {
        refuse_name(board, subscription->name, err);
    }
    if (posting && out->state == VIEW_LIVE) {
        struct key_log empty = *changes;

        *changes = subscription->changes;
        subscription->changes = empty;
    }
    pthread_mutex_unlock(&board->lock);
    return posting != NULL;
}

/* Before the post takes effect. Needs the lock. */
static void tell_subscribers(const struct board *board, const struct post *post)
{
    const struct reading *reading = &post->posting->reading;
    struct key_log *written = &post->posting->writes->keys;
    bool changes_state = reading->state != (post->error ? VIEW_FAILED : VIEW_LIVE);

    if (reading->shape != post->shape && !(reading->shape && post->shape && reading->shape->base &&
                                           reading->shape->base == post->shape->base)) {
        key_log_skip(written);
    }
    if (!changes_state && key_log_is_empty(written)) {
        return;
    }
    for (struct subscription *each = board->subscriptions; each; each = each->next) {
        if (each->posting == post->posting) {
            key_log_add_all(&each->changes, written);
            each->wake(each->context);
        }
    }
    key_log_clear(written);
}

/* Posting */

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
    match_subscriptions(board);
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
    match_subscriptions(board);
}

void board_remove(struct board *board, struct posting *posting)
{
    pthread_mutex_lock(&board->lock);
    if (posting->is_listed) {
        map_remove(&board->postings, &posting->item, map_hash(posting->item.key));
    }
    part_from_successor(posting->predecessor);
    part_from_successor(posting);
    wake_waiters(board, posting);
    match_subscriptions(board);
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
    reading->error = copy_error(post->error);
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
            tell_subscribers(board, &posts[i]);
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
    wake_waiters(board, NULL);
    pthread_mutex_unlock(&board->lock);
}
