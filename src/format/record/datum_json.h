/*
 * datum_json.h - values and their kept schemas in JSON, as Connect's JsonConverter spells them.
 *
 * A NULL schema means that the value has none.
 */
#pragma once

#include "format/json_reader.h"
#include "weir_connector.h"

struct datum_json {
    struct weir_workspace *workspace;
    bool nulls_take_defaults;
    bool decimals_are_numbers; /* In what is written. Otherwise they are base64. */
    struct weir_error *err;
    /*
     * Reading counts this down by the bytes of the missing fields and defaults that it fills
     * in, and fails when none are left. A few bytes could otherwise stand for billions.
     */
    size_t allowance;
};

static inline size_t datum_json_allowance(size_t text_length)
{
    return 1024 * 1024 + 256 * text_length;
}

/* `depth` is the number of arrays and objects around it. A failure may leave part in `out`. */
MUST_CHECK bool datum_json_write(const struct datum_json *json, const struct weir_schema *schema,
                                 const struct weir_datum *value, int depth, struct buffer *out);
MUST_CHECK bool datum_json_write_schema(const struct datum_json *json,
                                        const struct weir_schema *schema, int depth,
                                        struct buffer *out);

/* The result lasts for the batch, and may point into the nodes' texts. */
MUST_CHECK bool datum_json_read(struct datum_json *json, const struct weir_schema *schema,
                                const struct json_node *node, struct weir_datum *out);
MUST_CHECK bool datum_json_read_schema(struct datum_json *json, const struct json_node *node,
                                       const struct weir_schema **out);

/* By enum weir_datum_type, up to a struct. */
extern const char *const datum_json_type_names[WEIR_DATUM_STRUCT + 1];
