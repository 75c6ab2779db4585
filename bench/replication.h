/* replication.h - the least that a pgoutput client can do, for the benchmarks' baselines. */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    XLOG_DATA_HEADER_SIZE = 25, /* 'w', two positions and a time. */
    KEEPALIVE_SIZE = 18,        /* 'k', a position, a time, and whether a reply is wanted. */
    STATUS_UPDATE_SIZE = 34,    /* 'r', three positions, a time, and the same flag. */
};

static inline _Noreturn void die(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void sleep_ms(long ms)
{
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
}

static inline void expect_result(PGconn *connection, PGresult *result, ExecStatusType status)
{
    if (PQresultStatus(result) != status) {
        die("a statement failed", PQerrorMessage(connection));
    }
    PQclear(result);
}

static inline PGconn *connect_to(const char *url, bool replication)
{
    const char *keys[] = {"dbname", "replication", NULL};
    const char *values[] = {url, replication ? "database" : "off", NULL};
    PGconn *connection = PQconnectdbParams(keys, values, 1);

    if (PQstatus(connection) != CONNECTION_OK) {
        die("could not connect", PQerrorMessage(connection));
    }
    return connection;
}

/* Streams the slot and the publication that are both called "bare". */
static inline PGconn *start_replication(const char *url)
{
    PGconn *stream = connect_to(url, true);

    expect_result(stream,
                  PQexec(stream, "START_REPLICATION SLOT bare LOGICAL 0/0 "
                                 "(proto_version '1', publication_names 'bare')"),
                  PGRES_COPY_BOTH);
    return stream;
}

/* With `nap` it sleeps on an empty socket, which spares the server a wake-up for each message. */
static inline int receive(PGconn *stream, bool nap, char **message)
{
    int length = PQgetCopyData(stream, message, nap);

    while (length == 0) {
        if (!PQconsumeInput(stream)) {
            die("could not read the stream", PQerrorMessage(stream));
        }
        length = PQgetCopyData(stream, message, 1);
        if (length == 0) {
            sleep_ms(1);
        }
    }
    if (length < 0) {
        die("the stream ended", PQerrorMessage(stream));
    }
    return length;
}

/* Discards the next transaction that changes a row, and returns how many rows it changed. */
static inline long discard_transaction(PGconn *stream, bool nap)
{
    static const char still_here[STATUS_UPDATE_SIZE] = {'r'};
    long changes = 0;

    for (bool is_committed = false; !is_committed;) {
        char *message = NULL;
        int length = receive(stream, nap, &message);

        if (message[0] == 'w' && length > XLOG_DATA_HEADER_SIZE) {
            char kind = message[XLOG_DATA_HEADER_SIZE];

            changes += kind == 'I' || kind == 'U' || kind == 'D';
            is_committed = kind == 'C' && changes > 0;
        } else if (message[0] == 'k' && length == KEEPALIVE_SIZE && message[length - 1]) {
            if (PQputCopyData(stream, still_here, sizeof still_here) != 1 || PQflush(stream) < 0) {
                die("could not answer a keepalive", PQerrorMessage(stream));
            }
        }
        PQfreemem(message);
    }
    return changes;
}
