#include "connect/config/reading.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/options.h"
#include "base/paths.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connect/config/redaction.h"

#define HIDDEN "[hidden]"

enum {
    MOST_SUGGESTIONS = 100
};

void reading_begin(struct reading *reading)
{
    reading->unread = json_copy(reading->values);
    reading->entries = json_object();
    reading->unlisted = json_object();
}

void reading_end(struct reading *reading)
{
    json_decref(reading->unread);
    json_decref(reading->entries);
    json_decref(reading->unlisted);
}

static const char *string_at(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *reading_text(struct reading *reading, const char *key)
{
    const char *text = string_at(reading->values, key);

    return text ? arena_text(reading->arena, text_trim(slice_of(text))) : NULL;
}

/* `text` stands for the key's value, unless that is a secret or came from a provider. */
static const char *shown(struct reading *reading, const char *key, enum weir_option_type type,
                         const char *text)
{
    const char *given = string_at(reading->given, key);

    if (text && type == WEIR_SECRET) {
        return HIDDEN;
    }
    if (text && given && strcmp(given, string_at(reading->values, key)) != 0) {
        text = given;
    }
    return text && type == WEIR_URL ? redaction_of_url(text, reading->arena) : text;
}

static json_t *string_or_null(const char *text)
{
    return text ? json_string(text) : json_null();
}

/* A key that two tables have keeps its place and its errors. */
static void set_entry(struct reading *reading, const char *key, json_t *definition,
                      const char *text)
{
    if (!json_object_get(reading->entries, key)) {
        json_object_set_new(reading->entries, key,
                            json_pack("{s:n, s:{s:s, s:n, s:[], s:[], s:b}}", "definition", "value",
                                      "name", key, "value", "recommended_values", "errors",
                                      "visible", true));
    }
    json_object_set_new(json_object_get(reading->entries, key), "definition", definition);
    json_object_set_new(reading_value(reading, key), "value", string_or_null(text));
    json_object_del(reading->unread, key);
}

void reading_note(struct reading *reading, const char *key, bool is_unlisted)
{
    enum weir_option_type type = redaction_guess_type(key, string_at(reading->given, key));

    set_entry(reading, key, json_null(), shown(reading, key, type, string_at(reading->given, key)));
    if (is_unlisted) {
        json_object_set_new(reading->unlisted, key, json_true());
    }
}

json_t *reading_value(struct reading *reading, const char *key)
{
    return json_object_get(json_object_get(reading->entries, key), "value");
}

static json_t *errors_of(struct reading *reading, const char *key)
{
    return json_object_get(reading_value(reading, key), "errors");
}

bool reading_is_refused(struct reading *reading, const char *key)
{
    return json_array_size(errors_of(reading, key)) > 0;
}

/* It frees the message. */
static void add_error(struct reading *reading, const char *key, struct buffer *message)
{
    if (!reading_value(reading, key)) {
        reading_note(reading, key, false);
    }
    secrets_conceal(message, 0);
    json_array_append_new(errors_of(reading, key), json_of_text(buffer_slice(message)));
    reading->error_count++;
    buffer_free(message);
}

void reading_refuse(struct reading *reading, const char *key, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    add_error(reading, key, &message);
}

/* As Java prints a list. */
static void append_list(struct weir_list list, struct buffer *out)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < list.count; i++) {
        buffer_printf(out, "%s%s", i ? ", " : "", list.items[i]);
    }
    buffer_append_byte(out, ']');
}

void reading_refuse_value(struct reading *reading, const char *key, const char *format, ...)
{
    json_t *definition = json_object_get(json_object_get(reading->entries, key), "definition");
    const char *type = string_at(definition, "type");
    const char *text = string_at(reading_value(reading, key), "value");
    struct buffer message = {0};
    va_list arguments;

    buffer_append_text(&message, "Invalid value ");
    if (text && type && strcmp(type, "LIST") == 0) {
        append_list(option_split_list(text, reading->arena), &message);
    } else {
        buffer_append_text(&message, text ? text : "null");
    }
    buffer_printf(&message, " for configuration %s: ", key);
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    add_error(reading, key, &message);
}

void reading_refuse_for(struct reading *reading, const char *key, const struct error *why)
{
    reading_refuse(reading, key, "%s%s%s%s%s", why->message,
                   why->cause[0] || why->hint[0] ? ". " : "", why->cause,
                   why->cause[0] && why->hint[0] ? " " : "", why->hint);
}

/* The least value of the Java type that stands for an INT. */
static int64_t lowest_of(const struct weir_option *option)
{
    return option->max <= INT16_MAX ? INT16_MIN : option->max <= INT32_MAX ? INT32_MIN : INT64_MIN;
}

static const char *join(const char *const *items, size_t count, const char *separator,
                        struct arena *arena)
{
    struct buffer text = {0};

    for (size_t i = 0; i < count && items[i]; i++) {
        buffer_printf(&text, "%s%s", i ? separator : "", items[i]);
    }
    const char *joined = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return joined;
}

/* The value as Java prints it once it is parsed, or NULL if it could not parse it. */
static const char *parsed_text(const struct weir_option *option, const char *value,
                               enum option_fault fault, const void *target, struct arena *arena)
{
    const void *field = (const char *)target + option->offset;

    if (fault == OPTION_MALFORMED && option->type != WEIR_CHOICE) {
        return NULL;
    }
    if (option->type == WEIR_INT) {
        int64_t number = *(const int64_t *)field;
        bool fits = number >= lowest_of(option) && number <= -(lowest_of(option) + 1);

        return fits ? arena_printf(arena, "%" PRId64, number) : NULL;
    }
    if (option->type == WEIR_BOOLEAN) {
        return *(const bool *)field ? "true" : "false";
    }
    if (option->type == WEIR_LIST) {
        const struct weir_list *list = field;

        return join(list->items, list->count, ",", arena);
    }
    return arena_text(arena, text_trim(slice_of(value)));
}

static void refuse_choice(struct reading *reading, const char *key,
                          const struct weir_option *option)
{
    reading_refuse_value(reading, key, "String must be one of: %s",
                         join(option->choices, SIZE_MAX, ", ", reading->arena));
}

/* Connect goes on to validate a value that is missing or malformed, as null. */
static void refuse_null(struct reading *reading, const char *key, const struct weir_option *option)
{
    const char *objection =
        option->type == WEIR_LIST ? option_objection(option, "", reading->arena) : NULL;
    bool is_bounded = option->min > lowest_of(option) || option->max < -(lowest_of(option) + 1);

    if (objection) {
        reading_refuse_value(reading, key, "%s", objection);
    } else if (option->type == WEIR_CHOICE) {
        refuse_choice(reading, key, option);
    } else if (option->type == WEIR_INT && is_bounded &&
               (option->required || option->default_value)) {
        reading_refuse_value(reading, key, "Value must be non-null");
    }
}

static void refuse_malformed(struct reading *reading, const char *key,
                             const struct weir_option *option)
{
    const char *reason =
        option->type == WEIR_BOOLEAN ? "Expected value to be either true or false"
        : option->type == WEIR_SIZE
            ? "Expected a whole size with its unit, such as 64MB"
            : arena_printf(reading->arena, "Not a number of type %s", key_type_name(option));

    reading_refuse(reading, key, "Invalid value %s for configuration %s: %s",
                   string_at(reading->given, key), key, reason);
    refuse_null(reading, key, option);
}

static void refuse_fault(struct reading *reading, const char *key, const struct weir_option *option,
                         enum option_fault fault)
{
    switch (fault) {
    case OPTION_VALID:
        break;
    case OPTION_MALFORMED:
        refuse_choice(reading, key, option);
        break;
    case OPTION_TOO_SMALL:
        reading_refuse_value(reading, key, "Value must be at least %" PRId64, option->min);
        break;
    case OPTION_TOO_LARGE:
        reading_refuse_value(reading, key, "Value must be no more than %" PRId64, option->max);
        break;
    case OPTION_REJECTED:
        reading_refuse_value(
            reading, key, "%s",
            option_objection(option, string_at(reading->values, key), reading->arena));
        break;
    case OPTION_REFUSED:
        reading_refuse(reading, key, "Configuration \"%s\" is not supported. %s Remove it.", key,
                       option->doc);
        break;
    }
}

static void check_path(struct reading *reading, const char *key, const char *path)
{
    struct error why;

    if (path[0] && !paths_check(reading->worker->allowed_paths, path, &why)) {
        reading_refuse_value(reading, key, "It is not under allowed.paths. %s", why.hint);
    }
}

bool reading_option(struct reading *reading, const struct weir_option *option,
                    const struct section *section, size_t index, void *target)
{
    const char *key =
        arena_printf(reading->arena, "%s%s", section->prefix ? section->prefix : "", option->name);
    bool is_set = json_object_get(reading->values, key) != NULL;
    const char *value = is_set ? string_at(reading->values, key) : option->default_value;
    enum option_fault fault =
        value ? option_read(option, value, target, reading->arena) : OPTION_VALID;
    const char *text = value ? parsed_text(option, value, fault, target, reading->arena) : NULL;
    bool is_refused = option->type == WEIR_REFUSED;
    size_t error_count = reading->error_count;

    set_entry(reading, key, key_definition(option, section, index),
              shown(reading, key, is_refused ? WEIR_SECRET : option->type, text));
    if (section->is_unlisted || is_refused) {
        json_object_set_new(reading->unlisted, key, json_true());
    }
    if (!value && !is_set && option->required) {
        reading_refuse(reading, key,
                       "Missing required configuration \"%s\" which has no default value.", key);
    }
    if (!value && (is_set || option->required)) {
        refuse_null(reading, key, option);
    } else if (value && !text) {
        refuse_malformed(reading, key, option);
    } else {
        refuse_fault(reading, key, option, fault);
    }
    if (text && option->type == WEIR_PATH) {
        check_path(reading, key, text);
    }
    /* A null is refused later, among the keys that no table has. */
    return reading->error_count == error_count && (value || !is_set);
}

bool reading_table(struct reading *reading, const struct weir_option *options,
                   const struct section *section, void *target)
{
    bool is_valid = true;

    for (size_t i = 0; options && options[i].name; i++) {
        is_valid &= reading_option(reading, &options[i], section, i, target);
    }
    return is_valid;
}

static const char *suggest(struct reading *reading, const char *key)
{
    struct suggestion suggestion = {.wanted = key};
    const char *name;
    json_t *entry;

    json_object_foreach (reading->entries, name, entry) {
        if (json_is_object(json_object_get(entry, "definition"))) {
            suggestion_offer(&suggestion, name);
        }
    }
    return suggestion.best ? arena_printf(reading->arena, " Did you mean \"%s\"?", suggestion.best)
                           : "";
}

void reading_report_unread(struct reading *reading, bool refuses)
{
    json_t *unread = json_copy(reading->unread);
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (unread, key, value) {
        const char *advice = count++ < MOST_SUGGESTIONS ? suggest(reading, key) : "";

        if (refuses) {
            set_entry(reading, key, json_null(), HIDDEN);
            reading_refuse(reading, key, "Unknown configuration \"%s\".%s", key, advice);
        } else {
            json_array_append_new(
                reading->warnings,
                json_sprintf("\"%s\" has no effect, since nothing reads it.%s", key, advice));
        }
    }
    json_decref(unread);
}

json_t *reading_result(struct reading *reading, const char *class_name)
{
    json_t *seen_groups = json_object();
    json_t *groups = json_array();
    json_t *configs = json_array();
    const char *key;
    json_t *entry;

    json_object_foreach (reading->entries, key, entry) {
        const char *group = string_at(json_object_get(entry, "definition"), "group");

        if (json_object_get(reading->unlisted, key) && !reading_is_refused(reading, key)) {
            continue;
        }
        json_array_append(configs, entry);
        if (group && !json_object_get(seen_groups, group)) {
            json_object_set_new(seen_groups, group, json_true());
            json_array_append_new(groups, json_string(group));
        }
    }
    json_decref(seen_groups);
    return json_pack("{s:s, s:I, s:o, s:o}", "name", class_name, "error_count",
                     (json_int_t)reading->error_count, "groups", groups, "configs", configs);
}

void reading_fail(struct reading *reading, struct error *err)
{
    struct buffer text = {0};
    const char *key;
    json_t *entry;

    json_object_foreach (reading->entries, key, entry) {
        size_t index;
        json_t *message;

        json_array_foreach (errors_of(reading, key), index, message) {
            buffer_printf(&text, "%s%s", text.length ? "\n" : "", json_string_value(message));
        }
    }
    error_set(err, ERROR_CONFIG, "%s", buffer_text(&text));
    buffer_free(&text);
}
