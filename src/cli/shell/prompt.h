/* prompt.h - the shell at a terminal: line editing, history and completion, by libedit. */
#pragma once

#include "cli/shell/session.h"

/* Reads and runs statements until EXIT or the end of input. */
void prompt_run(struct session *session);
