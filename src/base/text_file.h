/* text_file.h - reading a file that a user wrote. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    TEXT_FILE_LARGEST = 4 * 1024 * 1024
};

/* Its UTF-8 text, without a byte order mark, in `arena`. "-" is standard input. */
const char *text_file_read(const char *path, struct arena *arena, struct error *err);
/* The same for an open file, which it closes. NULL fails with the reason in errno. */
const char *text_file_consume(FILE *file, const char *path, struct arena *arena, struct error *err);
