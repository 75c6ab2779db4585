/* support.h - what the built-in transforms share. */
#pragma once

#include "base/memory.h"
#include "base/pattern.h"
#include "base/version.h"
#include "format/record/java_map.h"
#include "format/record/kept_schema.h"

/* Descriptors */

#define TRANSFORM_CLASS(class_name, option_table, size)                                            \
    {                                                                                              \
        .name = "org.apache.kafka.connect.transforms." class_name, .version = VERSION_TEXT,        \
        .options = (option_table), .config_size = (size)                                           \
    }

/* One call of a transform that works on the key or on the value. */
struct operand {
    const struct weir_schema **schema; /* These two point into the record. */
    struct weir_datum *datum;
    struct weir_record *record;
    struct weir_workspace *workspace;
    struct weir_error *err;
};

#define DEFINE_SIDE(symbol, side, class_name, config_type, open_function, close_function)          \
    static enum weir_verdict apply_to_##side(void *transform, struct weir_record *record,          \
                                             struct weir_workspace *workspace,                     \
                                             struct weir_error *err)                               \
    {                                                                                              \
        struct operand operand = {&record->side##_schema, &record->side, record, workspace, err};  \
                                                                                                   \
        return apply(transform, &operand) ? WEIR_KEEP : WEIR_FAIL;                                 \
    }                                                                                              \
                                                                                                   \
    const struct weir_transform symbol##_on_##side = {                                             \
        .about = TRANSFORM_CLASS(class_name, options, sizeof(config_type)),                        \
        .open = (open_function),                                                                   \
        .apply = apply_to_##side,                                                                  \
        .close = (close_function),                                                                 \
    }

/* Defines symbol_on_key and symbol_on_value, from the file's `options` and `apply`. */
#define DEFINE_KEY_AND_VALUE(symbol, class_name, config_type, open_function, close_function)       \
    DEFINE_SIDE(symbol, key, class_name "$Key", config_type, open_function, close_function);       \
    DEFINE_SIDE(symbol, value, class_name "$Value", config_type, open_function, close_function)

extern const struct weir_transform cast_on_key, cast_on_value, drop_headers, extract_field_on_key,
    extract_field_on_value, filter_records, flatten_on_key, flatten_on_value, header_from_on_key,
    header_from_on_value, hoist_field_on_key, hoist_field_on_value, insert_field_on_key,
    insert_field_on_value, insert_header, mask_field_on_key, mask_field_on_value, regex_router,
    replace_field_on_key, replace_field_on_value, set_schema_metadata_on_key,
    set_schema_metadata_on_value, timestamp_converter_on_key, timestamp_converter_on_value,
    timestamp_router, value_to_key;

/* Options */

/* It fills the config's `use_defaults`. */
#define USE_DEFAULTS_OPTION(config_type)                                                           \
    {                                                                                              \
        .name = "replace.null.with.default", .type = WEIR_BOOLEAN,                                 \
        .offset = offsetof(config_type, use_defaults), .default_value = "true",                    \
        .doc = "Whether a field that is null is read as its schema's default, if that has one."    \
    }

const char *option_check_list(const char *value);
const char *option_check_text(const char *value);
const char *option_check_regex(const char *value);
struct pattern *option_open_regex(const char *value, struct weir_error *err);
/* For a check to return. It lasts until the thread's next call. */
PRINTF_LIKE(1, 2) const char *option_objection_text(const char *format, ...);

/* Splits at colons, less any at the end. Returns the number of parts, and gives the first two. */
size_t option_split_pair(const char *item, struct slice parts[2]);
bool option_list_has(struct weir_list list, struct slice name);

/* Values */

/* `purpose` is for the message. */
MUST_CHECK bool operand_refuse(const struct weir_datum *datum, enum weir_datum_type wanted,
                               const char *purpose, struct weir_error *err);

/* A struct if it has a schema, and otherwise a map. */
MUST_CHECK static inline bool operand_has_fields(const struct operand *operand, const char *purpose)
{
    enum weir_datum_type wanted = *operand->schema ? WEIR_DATUM_STRUCT : WEIR_DATUM_MAP;

    return operand->datum->type == wanted ||
           operand_refuse(operand->datum, wanted, purpose, operand->err);
}

/* Transforms that go through a schemaless map's keys need them to be strings. */
MUST_CHECK bool operand_check_key(const struct operand *operand, const struct weir_datum *key);

static inline void *operand_allocate(const struct operand *operand, size_t count, size_t size)
{
    return operand->workspace->allocate(operand->workspace, count, size);
}

/* The transform's memo for one schema. */
static inline void **operand_memo(const struct operand *operand, const void *transform,
                                  const struct weir_schema *schema)
{
    return operand->workspace->memo(operand->workspace, transform, &schema, sizeof schema);
}

/* Gives the record more headers, and returns the first of them. */
struct weir_header *record_add_headers(struct weir_record *record, size_t count,
                                       struct weir_workspace *workspace);

/* A copy of a schemaless map, with entries being put into it. */
struct map_edit {
    struct weir_entry *entries;
    size_t count;
    size_t capacity; /* As Java's map would have it. */
};

struct map_edit map_edit_begin(const struct operand *operand, size_t most_puts);

/* These two are for an edit that seldom adds a key, which then needs no hashing. */
void map_edit_replace(struct map_edit *edit, struct slice key, struct weir_datum value);
void map_edit_finish_replacing(const struct map_edit *edit, const struct operand *operand);

static inline void map_edit_put(struct map_edit *edit, struct slice key, struct weir_datum value)
{
    edit->entries[edit->count++] = (struct weir_entry){datum_string(key), value};
}

static inline void map_edit_finish(const struct map_edit *edit, const struct operand *operand)
{
    *operand->datum = java_map_hashed(edit->entries, edit->count, edit->capacity);
}
