/* json_payload.h - makes a struct, with a schema of its own, from an outbox row's JSON. */
#pragma once

#include "format/json_reader.h"
#include "weir_connector.h"

struct json_payload {
    bool keeps_nulls;        /* As optional bytes. Otherwise such a member is left out. */
    bool keeps_empty_arrays; /* As arrays of strings. */
    const char *name_mode;
    struct json_reader reader;
};

/*
 * Replaces a string that holds a JSON object. It fails and changes nothing if that is no object,
 * or if an array's items have no one type. The schemas' names begin with the field's.
 */
MUST_CHECK bool json_payload_expand(struct json_payload *payload, struct weir_header *field,
                                    struct weir_workspace *workspace);
