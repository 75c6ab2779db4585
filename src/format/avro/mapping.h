/* mapping.h - how Confluent's converter marks Connect's schemas in Avro's, and its settings. */
#pragma once

#include <stdbool.h>

#define AVRO_CONNECT_NAMESPACE "io.confluent.connect.avro"
#define AVRO_UNNAMED AVRO_CONNECT_NAMESPACE ".ConnectDefault"
#define AVRO_MAP_ENTRY AVRO_CONNECT_NAMESPACE ".MapEntry"
#define AVRO_UNION_NAME AVRO_CONNECT_NAMESPACE ".Union"

/* Parameters of Connect's schemas */
#define AVRO_ENUM_NAME AVRO_CONNECT_NAMESPACE ".Enum"
#define AVRO_ENUM_DOC AVRO_CONNECT_NAMESPACE ".enum.doc."
#define AVRO_ENUM_DEFAULT AVRO_CONNECT_NAMESPACE ".enum.default."
#define AVRO_RECORD_DOC AVRO_CONNECT_NAMESPACE ".record.doc"
#define AVRO_FIELD_DOC AVRO_CONNECT_NAMESPACE ".field.doc."
#define AVRO_FIELD_DEFAULT AVRO_CONNECT_NAMESPACE ".field.default"
#define AVRO_FIXED_SIZE "connect.fixed.size"
#define AVRO_PRECISION "connect.decimal.precision"

enum {
    AVRO_USUAL_PRECISION = 64
};

struct avro_mapping {
    bool keeps_metadata;       /* connect.meta.data */
    bool is_enhanced;          /* enhanced.avro.schema.support */
    bool scrubs_names;         /* scrub.invalid.names */
    bool keeps_optional_nulls; /* ignore.default.for.nullables */
};
