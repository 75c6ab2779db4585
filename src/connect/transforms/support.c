#include "connect/transforms/support.h"

#include <stdio.h>

const char *option_check_list(const char *value)
{
    return value[0] ? NULL : "Empty list";
}

const char *option_check_text(const char *value)
{
    return value[0] ? NULL : "String must be non-empty";
}

struct pattern *option_open_regex(const char *value, struct weir_error *err)
{
    struct error problem;
    struct pattern *pattern = pattern_compile(value, &problem);

    if (!pattern) {
        failure_set(err, CONFIG_EXCEPTION, "Invalid regex: %s", problem.message);
    }
    return pattern;
}

const char *option_check_regex(const char *value)
{
    struct weir_error err;
    struct pattern *pattern = option_open_regex(value, &err);

    if (!pattern) {
        return option_objection_text("%s", err.message);
    }
    pattern_free(pattern);
    return NULL;
}

const char *option_objection_text(const char *format, ...)
{
    static _Thread_local char text[WEIR_ERROR_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

size_t option_split_pair(const char *item, struct slice parts[2])
{
    size_t length = strlen(item);
    size_t count = 0;

    while (length && item[length - 1] == ':') {
        length--;
    }
    parts[0] = parts[1] = slice_of("");
    for (size_t start = 0; start <= length; count++) {
        size_t part_length = strcspn(item + start, ":");

        if (count < 2) {
            parts[count] = (struct slice){item + start, part_length};
        }
        start += part_length + 1;
    }
    return count;
}

bool option_list_has(struct weir_list list, struct slice name)
{
    for (size_t i = 0; i < list.count; i++) {
        bool may_match = !name.length || list.items[i][0] == name.data[0];

        if (may_match && slice_equal(slice_of(list.items[i]), name)) {
            return true;
        }
    }
    return false;
}

bool operand_refuse(const struct weir_datum *datum, enum weir_datum_type wanted,
                    const char *purpose, struct weir_error *err)
{
    return FAIL_DATA(err, "Only %s for [%s], found: %s",
                     wanted == WEIR_DATUM_MAP ? "Map objects supported in absence of schema"
                                              : "Struct objects supported",
                     purpose, datum_class_name(datum));
}

bool operand_check_key(const struct operand *operand, const struct weir_datum *key)
{
    return key->type == WEIR_DATUM_STRING ||
           FAIL_AS(operand->err, CLASS_CAST_EXCEPTION,
                   "class %s cannot be cast to class java.lang.String", datum_class_name(key));
}

struct weir_header *record_add_headers(struct weir_record *record, size_t count,
                                       struct weir_workspace *workspace)
{
    size_t old_count = record->header_count;
    struct weir_header *headers =
        workspace->allocate(workspace, old_count + count, sizeof *headers);

    if (old_count) {
        memcpy(headers, record->headers, old_count * sizeof *headers);
    }
    record->headers = headers;
    record->header_count += count;
    return headers + old_count;
}

struct map_edit map_edit_begin(const struct operand *operand, size_t most_puts)
{
    size_t count = operand->datum->map.count;
    struct weir_entry *entries = operand_allocate(operand, count + most_puts, sizeof *entries);

    if (count) {
        memcpy(entries, operand->datum->map.entries, count * sizeof *entries);
    }
    return (struct map_edit){entries, count, java_map_copy_capacity(count)};
}

void map_edit_replace(struct map_edit *edit, struct slice key, struct weir_datum value)
{
    for (size_t i = 0; i < edit->count; i++) {
        struct weir_entry *entry = &edit->entries[i];

        if (entry->key.type == WEIR_DATUM_STRING && slice_equal(datum_slice(&entry->key), key)) {
            entry->value = value;
            return;
        }
    }
    map_edit_put(edit, key, value);
}

void map_edit_finish_replacing(const struct map_edit *edit, const struct operand *operand)
{
    struct weir_datum *map = operand->datum;

    if (edit->count == map->map.count && java_map_is_hashed(map, edit->capacity)) {
        map->map.entries = edit->entries;
    } else {
        map_edit_finish(edit, operand);
    }
}
