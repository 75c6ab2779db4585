/* files.h - the contents of web/, which tools/embed-files turns into C at each build. */
#pragma once

#include <stddef.h>

struct console_file {
    const char *name;
    const char *bytes;
    size_t size;
};

/* It ends with a zeroed entry. */
extern const struct console_file console_files[];
