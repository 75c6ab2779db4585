/*
 * retirement.h - drops the views that have been replaced, once no other reads them.
 *
 * The engine decides when a replacement takes its name, and cannot wait for the statement lock.
 * So a thread does the rest. After a crash the engine decides again, and the same happens.
 */
#pragma once

#include "catalog/entries.h"

/* After the engine has recovered. */
struct retirement *retirement_start(struct catalog *catalog);
/* Any thread. It takes the retirement, and does not block. */
void retirement_wake(void *retirement);
/* Before the engine is closed. It frees the retirement. */
void retirement_stop(struct retirement *retirement);
/* Does the work now, so that a statement meets no such view. The caller holds the statement lock.
 */
void retirement_sweep(struct catalog *catalog);
