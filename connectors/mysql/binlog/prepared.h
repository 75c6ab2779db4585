/*
 * prepared.h - the events of XA transactions, from their PREPARE until they commit.
 *
 * A large one moves to a temporary file. A zeroed list is empty.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct my_prepared {
    struct my_prepared *next;
    char *xid;
    struct buffer events; /* Each after its size. With a file, the one that was read last. */
    size_t read_offset;
    FILE *file;
};

struct my_prepared *my_prepared_create(void);
/* Frees it and all that follow it. */
void my_prepared_free(struct my_prepared *prepared);
MUST_CHECK bool my_prepared_add(struct my_prepared *prepared, struct slice event,
                                struct error *err);
/* Takes one out of the list, ready to be read. NULL if there is none. */
struct my_prepared *my_prepared_take(struct my_prepared **list, struct slice xid);
/* The event is empty after the last. */
MUST_CHECK bool my_prepared_next(struct my_prepared *prepared, struct slice *event,
                                 struct error *err);
