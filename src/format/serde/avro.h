/*
 * avro.h - reads records of the AVRO format, by whichever schema wrote each.
 *
 * Threads: one at a time. The first record of each schema waits for the registry.
 */
#pragma once

#include "base/error.h"
#include "format/registry/client.h"

/* Set the registry, and a new workspace. */
struct avro_decoder {
    struct registry *registry;
    struct weir_workspace *workspace;
};

/* The results last until the next call. Errors are as serde_read's. */
MUST_CHECK bool avro_decode(struct avro_decoder *decoder, struct slice bytes,
                            const struct weir_schema **schema, struct weir_datum *out,
                            struct error *err);
