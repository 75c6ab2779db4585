#include "connect/transforms/transforms.h"

#include "connect/transforms/support.h"

const struct weir_transform *const builtin_transforms[] = {
    &cast_on_key,
    &cast_on_value,
    &drop_headers,
    &extract_field_on_key,
    &extract_field_on_value,
    &filter_records,
    &flatten_on_key,
    &flatten_on_value,
    &header_from_on_key,
    &header_from_on_value,
    &hoist_field_on_key,
    &hoist_field_on_value,
    &insert_field_on_key,
    &insert_field_on_value,
    &insert_header,
    &mask_field_on_key,
    &mask_field_on_value,
    &regex_router,
    &replace_field_on_key,
    &replace_field_on_value,
    &set_schema_metadata_on_key,
    &set_schema_metadata_on_value,
    &timestamp_converter_on_key,
    &timestamp_converter_on_value,
    &timestamp_router,
    &value_to_key,
    NULL,
};
