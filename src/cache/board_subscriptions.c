/* Those who follow the changes of a view on the board. */
#include "cache/board_parts.h"

void board_match_subscriptions(struct board *board)
{
    for (struct subscription *each = board->subscriptions; each; each = each->next) {
        struct posting *posting = board_find(board, each->name);

        if (posting != each->posting) {
            each->posting = posting;
            key_log_skip(&each->changes);
            each->wake(each->context);
        }
    }
    for (size_t i = 0; i < board->postings.capacity; i++) {
        const struct subscription *watcher = board->subscriptions;

        while (watcher && watcher->posting != board_posting_at(board, i)) {
            watcher = watcher->next;
        }
        if (board_posting_at(board, i)) {
            board_posting_at(board, i)->writes->is_watched = watcher != NULL;
        }
    }
}

void board_subscribe(struct board *board, struct subscription *subscription)
{
    pthread_mutex_lock(&board->lock);
    subscription->next = board->subscriptions;
    board->subscriptions = subscription;
    board_match_subscriptions(board);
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
    board_match_subscriptions(board);
    pthread_mutex_unlock(&board->lock);
    buffer_free(&subscription->changes.ids);
}

bool board_take_changes(struct board *board, struct subscription *subscription, struct reading *out,
                        struct key_log *changes, struct error *err)
{
    pthread_mutex_lock(&board->lock);
    const struct posting *posting = board->is_closed ? NULL : subscription->posting;

    if (posting) {
        board_copy_reading(board, posting, out);
    } else if (board->is_closed || board->is_away) {
        error_set(err, ERROR_UNAVAILABLE, "the server is stopping");
    } else {
        board_refuse_name(board, subscription->name, err);
    }
    if (posting && out->state == VIEW_LIVE) {
        struct key_log empty = *changes;

        *changes = subscription->changes;
        subscription->changes = empty;
    }
    pthread_mutex_unlock(&board->lock);
    return posting != NULL;
}

void board_tell_subscribers(const struct board *board, const struct post *post)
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
