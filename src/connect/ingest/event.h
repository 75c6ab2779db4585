/*
 * event.h - one of Debezium's JSON events, with or without its schema, taken apart.
 *
 * Ownership: it points into the nodes that it was read from.
 */
#pragma once

#include "connect/ingest/position.h"

enum {
    EVENT_MOST_COLUMNS = 4096
};

enum event_kind {
    EVENT_OTHER, /* A heartbeat, a transaction's marker, a schema change or a message. */
    EVENT_TOMBSTONE,
    EVENT_WRITE, /* An insert, an update, or a row of an incremental snapshot. */
    EVENT_READ,  /* A row of a snapshot that has one position. */
    EVENT_DELETE,
    EVENT_TRUNCATE,
};

/* An object, and the array of its fields' schemas. Either may be NULL. */
struct event_row {
    const struct json_node *values;
    const struct json_node *schemas;
};

/* A member of a row. Its schema is NULL if the event has none. */
struct event_field {
    struct slice name;
    const struct json_node *value;
    const struct json_node *schema;
};

struct event {
    enum event_kind kind;
    struct event_row before;
    struct event_row after;
    struct source_position position;
    bool begins_snapshot; /* Of its table. */
    bool ends_snapshot;
    uint32_t digest; /* It tells apart the events that share a position. */
    struct slice connector;
    struct slice database;
    struct slice schema; /* The database, if the source has no schemas. */
    struct slice table;
};

MUST_CHECK bool event_read(const struct json_node *root, struct event *out, struct error *err);
/* A record's key, with or without its schema. It has no values unless it is an object. */
struct event_row event_read_key(const struct json_node *root);

/* The row's fields in order, in `arena`. */
struct event_field *event_list_fields(struct event_row row, struct arena *arena, size_t *count);
/* By its exact name, or else in any letter case. It tries index `guess` first. NULL if none. */
const struct event_field *event_find_field(const struct event_field *fields, size_t count,
                                           const char *name, size_t guess);
/* The text of an object's member. It is empty if that is missing or null. */
struct slice event_text(const struct json_node *object, const char *name);
