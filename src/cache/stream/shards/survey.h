/*
 * survey.h - on Kafka, how far the persistent queries of the whole cluster have come.
 *
 * Each shard leaves a note after every epoch. A thread *sounds* a query by asking the broker for
 * its topics' ends, twice a second while there are tables. Once every shard's note covers those,
 * the query is current as of the asking, or as of the queries that write those topics, if that is
 * earlier. A follower's own word would not do, since one that is cut off also seems to be at its
 * end. For a bay that this node runs, only its own notes count, so a node that has been replaced
 * never takes its successor's progress for its own.
 *
 * Threads: any.
 */
#pragma once

#include "cache/stream/shards/notes.h"

struct survey;

/* `on_news` is called when this node's notes have changed. It must not block. */
struct survey *survey_open(struct log *log, void (*on_news)(void *context), void *context);
/* Interrupt the log first. */
void survey_close(struct survey *survey);

void survey_set_roll(struct survey *survey, struct roll *roll);
/* A new reference, or NULL before the first. */
struct roll *survey_roll(struct survey *survey);
bool survey_has_spread_query(const struct survey *survey);
/* False for a query that may be newer than the roll. */
bool survey_is_dropped(struct survey *survey, uint32_t id);

/* For a bay that this node runs. `wake` is called when a time or a ticket has moved on. */
void survey_join(struct survey *survey, uint32_t bay, void (*wake)(void *context), void *context);
void survey_leave(struct survey *survey, uint32_t bay);
void survey_note(struct survey *survey, const struct note *note);
/* A new array of this node's notes. */
json_t *survey_export(struct survey *survey);
/* Takes another node's notes, for the bays that it owns. */
void survey_import(struct survey *survey, json_t *notes, const bool is_owned[MOST_BAYS]);

/* When the query is known to have had all its input, or 0. */
int64_t survey_current_ms(struct survey *survey, uint32_t id);

/* Of a query's shards. */
struct survey_sum {
    struct stream_query_status status; /* It is stalled if any is. */
    int64_t row_count;
    int64_t position; /* The offsets that all have reached, added up. */
};

struct survey_sum survey_sum(struct survey *survey, uint32_t id);

/*
 * The ticket passes once every query that is neither paused nor stalled has processed all that its
 * topics hold now, and all that this leads to.
 */
uint64_t survey_ask(struct survey *survey);
bool survey_has_passed(struct survey *survey, uint64_t ticket);
