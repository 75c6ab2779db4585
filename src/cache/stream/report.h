/*
 * report.h - what a query could not process: counted, and sent to the processing log.
 *
 * A line is committed with the record that caused it, so it is there exactly once.
 */
#pragma once

#include "cache/stream/codec.h"

struct query;

/* Each is about the record that the query is processing, if there is one. */
void report_unread_record(struct query *query, const struct codec *codec, const struct error *err);
void report_failed_row(struct query *query, const struct error *err);
void report_dropped_row(struct query *query, const char *message);
/* With no codec, it is the topic that would not take the record. */
void report_unwritten_row(struct query *query, const struct codec *codec, const struct error *err);
