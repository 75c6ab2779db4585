/*
 * topic_table.h - a stream, or a table of ksqlDB's dialect, as a table that views read.
 *
 * A thread reads the topic from its start, and writes its rows to a feed, in one commit with its
 * positions. A stream's records are insertions. The load ends at the end that the topic first had,
 * so no view shows a part of its history. A record that cannot be read is skipped. If the table's
 * record has "offsets", the partitions are read from those.
 */
#pragma once

#include "catalog/entries.h"
#include "catalog/ksql/metastore.h"

#define TOPIC_TABLE_KIND "topic_table"

/* A new record. It holds the source's definition, so a source that is altered gets another table.
 */
json_t *topic_table_record(const struct object *source);
/* Whether the table is that of the stream or table with the id. */
bool topic_table_is_of(const struct table_entry *table, uint32_t source);
/* That one's name. */
const char *topic_table_source_name(const struct table_entry *table);
/* The result is wholly in `arena`. */
const struct table_schema *topic_table_schema(const struct ksql_source *source,
                                              struct arena *arena);
/* How many records the topic holds, or 0 if that is not known. */
uint64_t topic_table_count(struct catalog *catalog, const struct ksql_source *source);
/* Sets the entry's schema and feeder. The feed has the table's id. */
MUST_CHECK bool topic_table_open(struct catalog *catalog, struct table_entry *entry,
                                 struct error *err);
