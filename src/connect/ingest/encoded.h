/* encoded.h - what the readers of each kind of value in an event share. */
#pragma once

#include "connect/ingest/encodings.h"

struct named_schema {
    const char *name;
    enum type_id type;
    enum seen_encoding unit;
};

/* One value on its way. */
struct encoded {
    const struct value_source *source;
    struct arena *arena;
    const struct json_node *node;
    const struct json_node *schema;
    const struct named_schema *named; /* NULL unless the schema is one of those. */
    struct error *err;
};

static inline bool is_word(struct slice text, const char *word)
{
    return slice_equal(text, slice_of(word));
}

static inline bool encoding_is_mode(const char *mode, const char *word)
{
    return mode && strcmp(mode, word) == 0;
}

/* NULL unless it is a schema that Connect or Debezium names. */
const struct named_schema *encoding_find_named(const struct json_node *schema);
bool encoding_read_parameter(const struct json_node *schema, const char *name, int64_t *out);
bool encoding_is_variable_decimal(const struct json_node *node);

MUST_CHECK bool encoding_parse_as(const struct type *type, struct slice text, struct arena *arena,
                                  struct value *out, struct error *err);
bool encoding_refuse_doubt(const struct encoded *encoded, const char *cause, const char *remedy);
/* Of a string that may be base64, or plain, or both. SEEN_NOTHING if that stays in doubt. */
enum seen_encoding encoding_settle(const struct encoded *encoded, bool is_base64, bool is_plain);

MUST_CHECK bool encoding_read_number(const struct encoded *encoded, const struct type *type,
                                     struct value *out);
MUST_CHECK bool encoding_read_ticks(const struct encoded *encoded, const struct type *type,
                                    struct value *out);
/* ISO 8601 as Java prints it, where a year may have a sign and 0 is 1 BC. */
MUST_CHECK bool encoding_read_time_text(const struct encoded *encoded, const struct type *type,
                                        struct value *out);
