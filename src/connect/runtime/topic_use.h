/*
 * topic_use.h - what a task does on meeting a topic: it notes it as used, and a source creates it.
 *
 * A zeroed one, with its task set, is ready.
 * Threads: the task's.
 */
#pragma once

#include "connect/runtime/task.h"

struct topic_use {
    struct task *task;
    json_t *met;        /* An object with a key for each. */
    struct buffer last; /* The latest name, which is most often the next. */
    uint64_t resets;
};

/* False if the task is ending. */
bool topic_use_note(struct topic_use *use, const char *name);
void topic_use_free(struct topic_use *use);
