/* directory.h - claiming a data directory: its lock and its format version. */
#pragma once

#include "base/error.h"

/*
 * Creates the directory if need be, locks it and checks its format. Returns a
 * descriptor that holds the lock until it is closed, or -1.
 */
int directory_claim(const char *path, struct error *err);
/* Replaces the error if another Weir holds the directory. It creates nothing. */
void directory_explain_if_in_use(const char *path, struct error *err);
