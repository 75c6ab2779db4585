/* findings.h - what `weir check` prints, and its look at the data directory. */
#pragma once

#include "cli/settings.h"

/* From now on each warning or error that is logged is a finding, on standard output. */
void findings_begin(void);
PRINTF_LIKE(1, 2) void findings_pass(const char *format, ...);
PRINTF_LIKE(1, 2) void findings_skip(const char *format, ...);
size_t findings_problem_count(void);
/* Sums up, and gives the exit status. */
int findings_end(void);

void findings_of_directory(const struct settings *settings);
