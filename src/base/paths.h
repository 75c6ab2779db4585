/*
 * paths.h - opening a file only if it is under one of some directories.
 *
 * Threads: any.
 */
#pragma once

#include "base/error.h"
#include "weir_connector.h"

/*
 * Fails unless the path, with its links followed, is one of `allowed` or under one. The
 * file need not exist.
 */
MUST_CHECK bool paths_check(struct weir_list allowed, const char *path, struct error *err);
MUST_CHECK bool paths_check_for_plugin(struct weir_list allowed, const char *path,
                                       struct weir_error *err);
/* paths_check, then open(2). Returns -1 on failure, with ERROR_NOT_FOUND if it is not there. */
int paths_open(struct weir_list allowed, const char *path, int flags, struct error *err);
