/*
 * offset.h - where topics stand, in Debezium's own form.
 *
 * Two further keys, which Debezium passes over, tie it to the stored layouts and to a file.
 */
#pragma once

#include "mysql/topics/state.h"

/* Sets the task's stage, and with an offset its point, progress and layouts. */
MUST_CHECK bool my_offset_restore(struct my_task *task, struct error *err);
/* At the end of a poll. */
void my_offset_note(struct my_task *task);
/* For weir_source_task.check_offset. */
bool my_offset_check(const void *config, const struct weir_datum *partition,
                     const struct weir_datum *offset, struct weir_error *err);
/* Tells the reader's file from one of the same name in another log. */
uint64_t my_offset_file_mark(const struct my_task *task);
