#include "postgres/topics/keeper.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/thread.h"
#include "postgres/pgoutput.h"

enum {
    LOOK_INTERVAL_MS = 1000,
    STATUS_INTERVAL_MS = 5000,
    UNPOLLED_LIMIT_MS = 5000,
};

/* The caller holds the lock. */
static bool send_status(struct pg_keeper *keeper, bool wants_reply, struct error *err)
{
    char status[PGOUTPUT_STATUS_BYTES];

    pgoutput_encode_status(keeper->received, keeper->confirmed, clock_wall_ms(), wants_reply,
                           status);
    keeper->sent_ms = clock_steady_ms();
    return pg_link_send(keeper->link, (struct slice){status, sizeof status}, err);
}

static void look(struct pg_keeper *keeper)
{
    int64_t now_ms = clock_steady_ms();
    struct error found_by_the_task;

    if (keeper->unpolled_since_ms && now_ms - keeper->unpolled_since_ms > UNPOLLED_LIMIT_MS) {
        shutdown(PQsocket(keeper->link->connection), SHUT_RDWR);
        keeper->has_hung_up = true;
    } else if (now_ms - keeper->sent_ms > STATUS_INTERVAL_MS) {
        send_status(keeper, false, &found_by_the_task);
    }
}

static void *keep(void *argument)
{
    struct pg_keeper *keeper = argument;

    pthread_mutex_lock(&keeper->lock);
    while (!keeper->is_ending) {
        if (keeper->link && !keeper->has_hung_up) {
            look(keeper);
        }
        clock_wait_until(&keeper->changed, &keeper->lock, clock_steady_ms() + LOOK_INTERVAL_MS);
    }
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

void pg_keeper_start(struct pg_keeper *keeper)
{
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->changed, NULL);
    thread_start(&keeper->thread, "keeper", keep, keeper);
}

void pg_keeper_stop(struct pg_keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->is_ending = true;
    pthread_cond_signal(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    pthread_join(keeper->thread, NULL);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
}

void pg_keeper_watch(struct pg_keeper *keeper, struct pg_link *link)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->link = link;
    keeper->received = 0;
    keeper->confirmed = 0;
    keeper->has_hung_up = false;
    pthread_mutex_unlock(&keeper->lock);
}

bool pg_keeper_set_polling(struct pg_keeper *keeper, bool is_polling)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->unpolled_since_ms = is_polling ? 0 : clock_steady_ms();

    bool has_hung_up = keeper->has_hung_up;

    pthread_mutex_unlock(&keeper->lock);
    return has_hung_up;
}

bool pg_keeper_send(struct pg_keeper *keeper, uint64_t received, uint64_t confirmed,
                    bool wants_reply, struct error *err)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->received = received;
    keeper->confirmed = confirmed;

    bool sent = send_status(keeper, wants_reply, err);

    pthread_mutex_unlock(&keeper->lock);
    return sent;
}

enum pg_copy_status pg_keeper_receive(struct pg_keeper *keeper, char **data, size_t *length,
                                      struct error *err)
{
    pthread_mutex_lock(&keeper->lock);
    enum pg_copy_status status = pg_link_receive(keeper->link, data, length, err);

    pthread_mutex_unlock(&keeper->lock);
    return status;
}
