/*
 * backup.h - all that a store holds at one moment, as a stream of bytes.
 *
 * It is one Zstandard frame with a checksum. Inside are the line "weir backup 1", then for each
 * key its family in a byte, the key and the value, both sized, and then the byte 0xff. The number
 * is the data directory's format.
 *
 * Threads: one at a time.
 */
#pragma once

#include <stdio.h>

#include "store/store.h"

struct backup;

/* It holds a snapshot until it is closed. */
struct backup *backup_open(struct store *store);
/* Appends a part, which may be empty. The last gives STORE_MISSING. */
MUST_CHECK enum store_result backup_next(struct backup *backup, struct buffer *out,
                                         struct error *err);
void backup_close(struct backup *backup);

/* Reads it to its end, and fails unless it is whole. */
MUST_CHECK bool backup_verify(FILE *file, struct error *err);
/* The directory must have no store, unless that is of a restore which did not finish. */
MUST_CHECK bool backup_restore(FILE *file, const char *directory, size_t memory_bytes,
                               struct error *err);
