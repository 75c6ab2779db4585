/*
 * serde.h - ksqlDB's formats: the key or the value of a record, as the values of columns.
 *
 * Ownership: a serde borrows its spec and the registry's settings.
 * Threads: one at a time for a serde. Calls that need the registry block.
 */
#pragma once

#include "data/schema.h"
#include "data/value.h"

struct registry_settings;
struct serde;

enum serde_format {
    SERDE_KAFKA,
    SERDE_JSON,
    SERDE_DELIMITED,
    SERDE_NONE,
    SERDE_AVRO,
    SERDE_JSON_SR,
};

struct serde_spec {
    enum serde_format format;
    const char *topic;
    bool is_key;
    const struct column *columns;
    size_t column_count;
    bool is_unwrapped;       /* The one column stands alone, and not as a field. */
    char delimiter;          /* Of DELIMITED. */
    int32_t schema_id;       /* The registry's schema to write with, or 0 to derive one. */
    const char *schema_name; /* The full name of a derived schema, or NULL. */
};

/* The name may have any letter case. */
MUST_CHECK bool serde_find_format(const char *name, enum serde_format *out, struct error *err);
const char *serde_format_name(enum serde_format format);
bool serde_needs_registry(enum serde_format format);
/* Whether it can hold one column as a field, and whether it can hold it alone. */
bool serde_can_wrap(enum serde_format format);
bool serde_can_unwrap(enum serde_format format);
/* Refuses columns that the format cannot hold. It does no I/O. */
MUST_CHECK bool serde_check(const struct serde_spec *spec, struct error *err);

/* Sets the columns from the schema with the spec's id, or else from its subject's latest. */
MUST_CHECK bool serde_infer(struct serde_spec *spec, const struct registry_settings *registry,
                            struct arena *arena, struct error *err);

/* It does no I/O. `registry` is NULL if the server has none. */
struct serde *serde_open(const struct serde_spec *spec, const struct registry_settings *registry);
void serde_close(struct serde *serde);

/*
 * Fills a value for each column. They may point into `bytes`, whose data is not NULL, and `arena`.
 * `is_null` says that the bytes spell no row at all, as JSON's `null` does when it is wrapped.
 * ERROR_UNAVAILABLE means that the registry is out of reach. Any other error is the record's.
 */
MUST_CHECK bool serde_read(struct serde *serde, struct slice bytes, struct arena *arena,
                           struct value *values, bool *is_null, struct error *err);

/* Registers or fetches the schema to write with, if there is one. Writing then does no I/O. */
MUST_CHECK bool serde_prepare_writing(struct serde *serde, struct error *err);
/* Appends the bytes. `is_null` says that there are none, as for one unwrapped NULL. */
MUST_CHECK bool serde_write(struct serde *serde, const struct value *values, struct buffer *out,
                            bool *is_null, struct error *err);

/* These two wait for the registry. They do nothing for a spec that does not use it. */

/* Puts the schema that the spec names by its id under the subject of the spec's topic. */
MUST_CHECK bool serde_register_given_schema(const struct serde_spec *spec,
                                            const struct registry_settings *settings,
                                            struct error *err);
MUST_CHECK bool serde_delete_subject(const struct serde_spec *spec,
                                     const struct registry_settings *settings, struct error *err);
