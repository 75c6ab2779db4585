/*
 * publisher.h - adds tables to the publication and takes them out, without holding up the stream.
 *
 * Threads: the thread of `run` calls these. One change at a time runs as a job.
 */
#pragma once

#include "postgres/job.h"
#include "postgres/publication.h"

struct pg_publisher {
    struct pg_context *context;
    struct pg_oid_list added; /* As of the latest change. */
    bool busy;
    bool adding;
    uint32_t table; /* The OID that is being changed. */
    struct weir_table_name name;
    struct arena arena;
    struct pg_job job;
};

void pg_publisher_init(struct pg_publisher *publisher, struct pg_context *context);
void pg_publisher_free(struct pg_publisher *publisher);

/* Only while it is not busy. */
void pg_publisher_add(struct pg_publisher *publisher, uint32_t table,
                      const struct weir_table_name *name);
void pg_publisher_remove(struct pg_publisher *publisher, uint32_t table);
/* True once for each change, when it has ended. `job` then tells how. */
bool pg_publisher_collect(struct pg_publisher *publisher);
