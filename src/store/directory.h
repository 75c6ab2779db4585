/* directory.h - claiming a data directory: its lock and its format version. */
#pragma once

#include "base/error.h"

/* Raise it with any change that an earlier release would misread, and migrate in directory.c. */
enum {
    DIRECTORY_FORMAT = 1
};

/*
 * Creates the directory if need be, locks it and checks its format. Returns a
 * descriptor that holds the lock until it is closed, or -1.
 */
int directory_claim(const char *path, struct error *err);
/* Replaces the error if another Weir holds the directory. It creates nothing. */
void directory_explain_if_in_use(const char *path, struct error *err);

/* Whether a small file can be written there and synced. If not, errno says why. */
bool directory_takes_writes(int directory);

/* The file "suspect" says that a checksum failed, so all must be checked before any is served. */
void directory_mark_suspect(int directory, bool is_suspect);
bool directory_is_suspect(int directory);
