#include "cache/board.h"

#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "cache/board_parts.h"
#include "cache/row_source.h"

const char *view_state_name(enum view_state state)
{
    static const char *const names[] = {
        [VIEW_BACKFILLING] = "backfilling",
        [VIEW_LIVE] = "live",
        [VIEW_FAILED] = "failed",
    };

    return names[state];
}

struct board *board_create(struct store *store)
{
    struct board *board = memory_alloc(1, sizeof *board);

    board->references = 1;
    board->store = store;
    pthread_mutex_init(&board->lock, NULL);
    pthread_cond_init(&board->timer_changed, NULL);
    thread_start(&board->timer, "deadlines", board_run_timer, board);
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
    board_wake_waiters(board, NULL);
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

struct posting *board_posting_at(const struct board *board, size_t slot)
{
    return (struct posting *)board->postings.slots[slot].item;
}

struct posting *board_find(const struct board *board, const char *name)
{
    struct posting *found = map_find(&board->postings, slice_of(name), map_hash(slice_of(name)));
    size_t matches = 0;

    if (found) {
        return found;
    }
    for (size_t i = 0; i < board->postings.capacity; i++) {
        if (board_posting_at(board, i) &&
            strcasecmp(board_posting_at(board, i)->item.key.data, name) == 0) {
            found = board_posting_at(board, i);
            matches++;
        }
    }
    return matches == 1 ? found : NULL;
}

void board_refuse_name(const struct board *board, const char *name, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};

    for (size_t i = 0; i < board->postings.capacity; i++) {
        if (board_posting_at(board, i)) {
            suggestion_offer(&suggestion, board_posting_at(board, i)->item.key.data);
        }
    }
    error_set(err, ERROR_NOT_FOUND, "view \"%s\" does not exist", name);
    if (suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    }
}

struct error *reading_copy_error(const struct error *error)
{
    return error ? memcpy(memory_alloc(1, sizeof *error), error, sizeof *error) : NULL;
}

void board_copy_reading(const struct board *board, const struct posting *posting,
                        struct reading *out)
{
    *out = posting->reading;
    if (out->as_of_ms == INT64_MAX && board->confirmed_ms) {
        out->as_of_ms = *board->confirmed_ms;
    }
    out->has_successor = posting->successor != NULL;
    publication_retain(out->publication);
    shape_retain(out->shape);
    out->error = reading_copy_error(out->error);
}

bool board_read(struct board *board, const char *name, struct reading *out, struct error *err)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board_find(board, name);

    if (posting) {
        board_copy_reading(board, posting, out);
    } else {
        board_refuse_name(board, name, err);
    }
    pthread_mutex_unlock(&board->lock);
    return posting != NULL;
}

const char *board_true_name(struct board *board, const char *name, struct arena *arena)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board_find(board, name);
    const char *found = posting ? arena_text(arena, posting->item.key) : NULL;

    pthread_mutex_unlock(&board->lock);
    return found;
}

bool board_has_live(struct board *board, const char *name)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board_find(board, name);
    bool is_live = posting && posting->reading.state == VIEW_LIVE;

    pthread_mutex_unlock(&board->lock);
    return is_live;
}

bool board_read_successor(struct board *board, const char *name, struct reading *out)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board_find(board, name);
    const struct posting *successor = posting ? posting->successor : NULL;

    if (successor) {
        board_copy_reading(board, successor, out);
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
    while (found < count && (postings[found] = board_find(board, names[found]))) {
        found++;
    }
    if (found < count) {
        board_refuse_name(board, names[found], err);
    }
    *laggard = count;
    for (size_t i = 0; found == count && i < count; i++) {
        board_copy_reading(board, postings[i], &out[i]);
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
        if (board_posting_at(board, i)) {
            names[(*count)++] = arena_text(arena, board_posting_at(board, i)->item.key);
        }
    }
    pthread_mutex_unlock(&board->lock);
    qsort(names, *count, sizeof *names, compare_names);
    return names;
}
