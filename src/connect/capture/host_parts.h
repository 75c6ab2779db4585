/* host_parts.h - what host.c and host_tables.c share. */
#pragma once

#include <pthread.h>

#include "connect/capture/host.h"
#include "connect/capture/pace.h"
#include "data/schema.h"

struct hosted_table {
    uint32_t id;
    struct arena arena;
    const struct table_schema *schema; /* NULL until a load begins, and after a failure. */
    bool *is_identity;                 /* For each column. */
    bool loading;
};

/* The stream and the loads each parse in a lane of their own, so neither waits for the other. */
struct lane {
    pthread_mutex_t lock;
    struct arena arena;
    struct buffer row;
    struct buffer old_row;
};

struct host {
    struct weir_host interface; /* First, so that a pointer to it is one to the host. */
    struct feed_writer *writer;
    struct weir_list allowed_paths;

    struct lane stream;
    struct lane load;
    struct pace pace;           /* Of loads. This too is under the load lane's lock. */
    struct buffer load_entries; /* Under the load lane's lock. */
    /* Sorted by id. Reading them takes either lane's lock, and changing them takes both. */
    struct hosted_table *tables;
    size_t table_count;

    pthread_mutex_t status_lock;
    json_t *warnings;
    bool troubled;
    struct error trouble;
    void (*watcher)(void *context, const struct error *trouble);
    void *watch_context;
};

#define NO_FACT ((struct slice){0})

static inline struct host *host_of(struct weir_host *interface)
{
    return (struct host *)interface;
}

/* host.c */
void host_log_error(struct weir_host *interface, const struct error *err);
bool host_export_result(bool succeeded, const struct error *cause, struct weir_error *err);

/* host_tables.c */
/* Fills the interface's functions for transactions and loads. */
void host_offer_tables(struct weir_host *interface);
/* Passes on the rows of loads that have gathered. The caller holds the load lane's lock. */
void host_hand_over_load_rows(struct host *host);
