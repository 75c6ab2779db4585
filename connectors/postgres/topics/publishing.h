/*
 * publishing.h - keeps the topics' publication in step with the tables, and notes which to read.
 *
 * A publication of all tables makes UPDATE and DELETE fail on each that has no key. So Weir
 * publishes tables by name. It adds a new one when it sees it, and then reads it, because the
 * stream lacks its first rows.
 */
#pragma once

#include "postgres/topics/run.h"

/* Fails unless replica.identity.autoset.values is well formed. */
MUST_CHECK bool pg_publishing_check(const struct pg_config *config, struct error *err);
/* Whether a flawed table stops the connector: the user asked for it, and it has yet to start. */
bool pg_publishing_insists(const struct pg_config *config);
/* Creates the publication, which the census did not find. */
MUST_CHECK bool pg_publishing_create(struct pg_run *run, struct error *err);
/* Takes a census, and acts on it. */
MUST_CHECK bool pg_publishing_follow(struct pg_run *run, struct error *err);

/* Whether the table's topic lacks its rows, and it can be read. */
bool pg_publishing_awaits_rows(const struct pg_run *run, const struct pg_entry *entry);
void pg_publishing_note_read(struct pg_run *run, const char *id, uint32_t oid);
/* For a first snapshot, or one that starts over. */
void pg_publishing_forget_tables(struct pg_run *run);
