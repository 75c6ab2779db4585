/*
 * server.h - one run of a server: its layers, opened in order and closed in reverse.
 *
 * Threads: the main one, but for server_interrupt.
 */
#pragma once

#include <pthread.h>

#include "cli/serve.h"
#include "cli/settings.h"

struct server {
    struct invocation *invocation;
    struct settings *settings;
    const struct sql_script *script;
    bool (*is_stopping)(void);

    struct http_server *connect_server;
    struct http_server *ksql_server;
    bool is_serving;
    bool is_in_memory;
    struct store *store;
    struct log *log;
    struct worker_config *worker_config;

    /* While it does the work. On Kafka, that is as the owner of slot 0. */
    struct worker *worker;
    struct api api;

    /* On Kafka */
    struct node *node;
    struct steward *steward;
    struct standby *standby;
    struct api spare;

    pthread_mutex_t lock; /* For server_interrupt, it guards the catalog's coming. */
    _Atomic int received_signal;
};

/* Set the first four fields. It opens the ports, the store and the log. */
MUST_CHECK bool server_open(struct server *server, struct error *err);
/* Of the home, without its engine. */
struct streams_spec server_streams_spec(const struct server *server);
/* Takes up what is stored, runs the start-up script, and sets it all to work. */
MUST_CHECK bool server_begin_work(struct server *server, struct error *err);
/* Only the first call counts. */
MUST_CHECK bool server_begin_serving(struct server *server, struct error *err);
/* Any thread, once it is open. It ends whatever waits. */
void server_interrupt(struct server *server, int received_signal);
/* `status` is for the exit that a stuck task forces. */
void server_close(struct server *server, int status);

/* duties.c, for a server on Kafka */

MUST_CHECK bool duties_open(struct server *server, struct error *err);
/* Does what the cluster asks. True means that it has been replaced as the owner. */
MUST_CHECK bool duties_follow(struct server *server, struct error *err);
/* False if a task is stuck. */
bool duties_close(struct server *server);
