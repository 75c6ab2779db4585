#include "format/serde/registered.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/plugin_error.h"

bool registered_take_id(struct slice *bytes, int32_t *id, struct error *err)
{
    struct decoder head = {.rest = *bytes};
    uint64_t number = decode_big_endian(&head, REGISTERED_HEAD_BYTES);

    if (head.failed || number > INT32_MAX) {
        error_set(err, ERROR_DATA, "it does not begin with a zero byte and a schema's id");
        error_hint(err, "If it was written with no schema registry, declare another format.");
        return false;
    }
    *id = (int32_t)number;
    *bytes = head.rest;
    return true;
}

static const char *subject_of(const struct serde_spec *spec, struct buffer *room)
{
    buffer_printf(room, "%s-%s", spec->topic, spec->is_key ? "key" : "value");
    return buffer_text(room);
}

bool registered_fetch(struct registry *registry, const struct serde_spec *spec, const char *kind,
                      struct registry_schema *out, struct error *err)
{
    struct weir_error failure = {0};
    struct buffer room = {0};
    const char *subject = subject_of(spec, &room);
    bool is_found = plugin_error_unless(
        spec->schema_id ? registry_fetch(registry, spec->schema_id, out, &failure)
                        : registry_fetch_latest(registry, subject, out, &failure),
        &failure, ERROR_INVALID, err);

    if (is_found && strcmp(out->format, kind) != 0) {
        error_set(err, ERROR_INVALID, "its type is %s, which does not suit the format %s",
                  out->format, serde_format_name(spec->format));
        is_found = false;
    }
    if (!is_found && spec->schema_id) {
        error_context(err, "schema %d", spec->schema_id);
    } else if (!is_found) {
        error_context(err, "the schema of subject \"%s\"", subject);
        if (err->code == ERROR_INVALID) {
            error_hint(err, "List the columns in the statement, or register the schema first.");
        }
    }
    buffer_free(&room);
    return is_found;
}

bool registered_add(struct registry *registry, const struct serde_spec *spec, const char *kind,
                    struct slice text, int32_t *id, struct error *err)
{
    struct weir_error failure = {0};
    struct buffer room = {0};
    const char *subject = subject_of(spec, &room);
    bool is_added =
        plugin_error_unless(registry_identify(registry, subject, kind, text, true, id, &failure),
                            &failure, ERROR_INVALID, err);

    if (!is_added) {
        error_context(err, "could not register a schema under subject \"%s\"", subject);
    }
    buffer_free(&room);
    return is_added;
}

bool serde_register_given_schema(const struct serde_spec *spec,
                                 const struct registry_settings *settings, struct error *err)
{
    if (!settings || !spec->schema_id) {
        return true;
    }
    struct registry *registry = registry_open(settings);
    struct weir_error failure = {0};
    struct buffer room = {0};
    const char *subject = subject_of(spec, &room);
    bool is_added =
        plugin_error_unless(registry_add_by_id(registry, subject, spec->schema_id, &failure),
                            &failure, ERROR_INVALID, err);

    if (!is_added) {
        error_context(err, "could not register schema %d under subject \"%s\"", spec->schema_id,
                      subject);
    }
    buffer_free(&room);
    registry_close(registry);
    return is_added;
}

bool serde_delete_subject(const struct serde_spec *spec, const struct registry_settings *settings,
                          struct error *err)
{
    if (!settings || !serde_needs_registry(spec->format)) {
        return true;
    }
    struct registry *registry = registry_open(settings);
    struct weir_error failure = {0};
    struct buffer room = {0};
    const char *subject = subject_of(spec, &room);
    bool is_deleted = plugin_error_unless(registry_delete_subject(registry, subject, &failure),
                                          &failure, ERROR_INVALID, err);

    if (!is_deleted) {
        error_context(err, "could not delete subject \"%s\"", subject);
    }
    buffer_free(&room);
    registry_close(registry);
    return is_deleted;
}

const char *registered_name(const char *name, bool keeps_case, struct arena *arena)
{
    char *copy = arena_string(arena, name);

    for (char *next = copy; !keeps_case && *next; next++) {
        *next = (char)toupper((uint8_t)*next);
    }
    return copy;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool check_names(const struct type *type, struct arena *arena, struct error *err)
{
    const char **names = arena_alloc(arena, type->field_count, sizeof *names);

    for (size_t i = 0; i < type->field_count; i++) {
        names[i] = type->fields[i].name;
        if (!check_names(type->fields[i].type, arena, err)) {
            return false;
        }
    }
    qsort(names, type->field_count, sizeof *names, compare_names);
    for (size_t i = 1; i < type->field_count; i++) {
        if (strcmp(names[i - 1], names[i]) == 0) {
            error_set(err, ERROR_INVALID, "two fields of the schema would both be named `%s`",
                      names[i]);
            error_hint(err, "Give KEY_SCHEMA_ID or VALUE_SCHEMA_ID, which keep letter case.");
            return false;
        }
    }
    return !type->element || check_names(type->element, arena, err);
}

bool registered_set_columns(struct serde_spec *spec, const struct type *type, struct arena *arena,
                            struct error *err)
{
    spec->is_unwrapped |= spec->is_key;
    if (!spec->is_unwrapped && !type->field_count) {
        error_set(err, ERROR_INVALID, "the schema of topic \"%s\" has no fields to make columns of",
                  spec->topic);
        error_hint(err, "For a value that stands alone, set WRAP_SINGLE_VALUE = false.");
        return false;
    }
    size_t count = spec->is_unwrapped ? 1 : type->field_count;
    struct column *columns = arena_alloc(arena, count, sizeof *columns);

    columns[0] = (struct column){.name = spec->is_key ? "ROWKEY" : "ROWVAL", .type = type};
    for (size_t i = 0; !spec->is_unwrapped && i < count; i++) {
        columns[i] = (struct column){.name = type->fields[i].name, .type = type->fields[i].type};
    }
    spec->columns = columns;
    spec->column_count = count;
    return check_names(type, arena, err);
}
