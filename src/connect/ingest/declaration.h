/* declaration.h - what CREATE TABLE says of a topic of Debezium's events. */
#pragma once

#include "connect/ingest/settings.h"
#include "data/schema.h"
#include "sql/statement.h"

/* The schema in which all such tables are. */
#define DECLARED_SCHEMA "topics"

struct declaration {
    struct table_schema schema;
    const char *topic;
    int64_t partitions; /* 0 unless the topic is to be created. */
    int64_t replicas;
    struct ingest_settings settings;
    bool tolerates_all;
    /* Of all that decides how an event is read. With another, the topic is read again. */
    uint64_t fingerprint;
};

/* The result is in `arena`. An error has a position. */
MUST_CHECK bool declaration_read(const struct sql_statement *statement, struct arena *arena,
                                 struct declaration *out, struct error *err);
MUST_CHECK bool declaration_parse(const char *text, struct arena *arena, struct declaration *out,
                                  struct error *err);
