/* with.h - a statement's WITH clause, and the parts of a source that follow from it. */
#pragma once

#include "plan/ksql/planner.h"
#include "plan/ksql/typing.h"

/* What is said of the key, or of the value. */
struct with_part {
    bool has_format;
    enum serde_format format;
    char delimiter; /* Or 0. */
    int32_t schema_id;
    const char *schema_name;
};

/* What was left out is zero. */
struct with {
    const char *topic;
    struct topic_wishes wishes;
    struct with_part key;
    struct with_part value;
    bool has_wrapping;
    bool wraps;
    const char *time_column;
    const char *time_format;
    enum window_kind window;
    int64_t window_size_ms;
    const char *legacy_key;
    const char *query_id;
};

MUST_CHECK bool with_read(const struct sql_statement *statement, struct arena *arena,
                          struct with *out, struct error *err);

/* The planner's property, or NULL. */
const char *planner_property(const struct ksql_planner *planner, const char *name);
/* A scope in which no column can be named. */
struct ksql_scope planner_scope(const struct ksql_planner *planner);
/* Sets ERROR_INVALID at the position, and returns false. */
PRINTF_LIKE(3, 4)
bool planner_refuse(struct error *err, struct sql_position position, const char *format, ...);

/* The format that `ksql.persistence.default.format.key` or `.value` gives. */
MUST_CHECK bool with_default_format(const struct ksql_planner *planner, bool is_key,
                                    enum serde_format *out, struct error *err);
/* Sets the topic, and all that WITH says of the formats, which the caller has chosen. */
MUST_CHECK bool with_start_source(const struct with *with, struct ksql_source *source,
                                  struct arena *arena, struct error *err);
/* Once the source has its columns: checks them, and sets their wrapping and its time rule. */
MUST_CHECK bool with_finish_source(const struct ksql_planner *planner, const struct with *with,
                                   struct ksql_source *source, struct error *err);
/* Reads the part's columns from the registry. With no schema that suits, ERROR_NOT_FOUND. */
MUST_CHECK bool with_infer(const struct ksql_planner *planner, const struct with *with,
                           struct serde_spec *part, struct error *err);
/* Refuses columns that are reserved or repeated, or that the formats cannot hold. */
MUST_CHECK bool with_check_columns(const struct ksql_source *source, struct error *err);
