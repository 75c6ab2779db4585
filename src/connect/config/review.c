#include "connect/config/review.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/options.h"
#include "base/paths.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connect/config/redaction.h"

#define HIDDEN "[hidden]"
#define ONE_OF "String must be one of"

enum {
    MOST_SUGGESTIONS = 100
};

void review_begin(struct review *review)
{
    review->unread = json_copy(review->values);
    review->entries = json_object();
    review->unlisted = json_object();
}

void review_end(struct review *review)
{
    json_decref(review->unread);
    json_decref(review->entries);
    json_decref(review->unlisted);
}

static const char *string_at(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *review_text(struct review *review, const char *key)
{
    const char *text = string_at(review->values, key);

    return text ? arena_text(review->arena, text_trim(slice_of(text))) : NULL;
}

/* `text` stands for the key's value, unless that is a secret or came from a provider. */
static const char *shown(struct review *review, const char *key, enum weir_option_type type,
                         const char *text)
{
    const char *given = string_at(review->given, key);

    if (text && type == WEIR_SECRET) {
        return HIDDEN;
    }
    if (text && given && strcmp(given, string_at(review->values, key)) != 0) {
        text = given;
    }
    return redaction_of_value(text, type, review->arena);
}

static json_t *string_or_null(const char *text)
{
    return text ? json_string(text) : json_null();
}

/* A key that two tables have keeps its place and its errors. */
static void set_entry(struct review *review, const char *key, json_t *definition, const char *text)
{
    if (!json_object_get(review->entries, key)) {
        json_object_set_new(review->entries, key,
                            json_pack("{s:n, s:{s:s, s:n, s:[], s:[], s:b}}", "definition", "value",
                                      "name", key, "value", "recommended_values", "errors",
                                      "visible", true));
    }
    json_object_set_new(json_object_get(review->entries, key), "definition", definition);
    json_object_set_new(review_value(review, key), "value", string_or_null(text));
    json_object_del(review->unread, key);
}

void review_note(struct review *review, const char *key, bool is_unlisted)
{
    enum weir_option_type type = redaction_guess_type(key, string_at(review->given, key));

    set_entry(review, key, json_null(), shown(review, key, type, string_at(review->given, key)));
    if (is_unlisted) {
        json_object_set_new(review->unlisted, key, json_true());
    }
}

json_t *review_value(struct review *review, const char *key)
{
    return json_object_get(json_object_get(review->entries, key), "value");
}

static json_t *errors_of(struct review *review, const char *key)
{
    return json_object_get(review_value(review, key), "errors");
}

bool review_is_refused(struct review *review, const char *key)
{
    return json_array_size(errors_of(review, key)) > 0;
}

/* It frees the message. */
static void add_error(struct review *review, const char *key, struct buffer *message)
{
    if (!review_value(review, key)) {
        review_note(review, key, false);
    }
    secrets_conceal(message, 0);
    json_array_append_new(errors_of(review, key), json_of_text(buffer_slice(message)));
    review->error_count++;
    buffer_free(message);
}

void review_refuse(struct review *review, const char *key, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    add_error(review, key, &message);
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

/* `name` is what the message calls the key. */
static void refuse_value(struct review *review, const char *key, const char *name,
                         const char *reason)
{
    json_t *definition = json_object_get(json_object_get(review->entries, key), "definition");
    const char *type = string_at(definition, "type");
    const char *text = string_at(review_value(review, key), "value");
    struct buffer message = {0};

    buffer_append_text(&message, "Invalid value ");
    if (text && type && strcmp(type, "LIST") == 0) {
        append_list(option_split_list(text, review->arena), &message);
    } else {
        buffer_append_text(&message, text ? text : "null");
    }
    buffer_printf(&message, " for configuration %s: %s", name, reason);
    add_error(review, key, &message);
}

void review_refuse_value(struct review *review, const char *key, const char *format, ...)
{
    struct buffer reason = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    refuse_value(review, key, key, buffer_text(&reason));
    buffer_free(&reason);
}

void review_refuse_for(struct review *review, const char *key, const struct error *why)
{
    review_refuse(review, key, "%s%s%s%s%s", why->message,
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

static const char *list_choices(const struct weir_option *option, struct arena *arena)
{
    return arena_printf(arena, ONE_OF ": %s", join(option->choices, SIZE_MAX, ", ", arena));
}

/* Connect goes on to validate a value that is missing or malformed, as null. */
static const char *objection_to_null(const struct weir_option *option, struct arena *arena)
{
    bool is_bounded = option->min > lowest_of(option) || option->max < -(lowest_of(option) + 1);

    if (option->type == WEIR_INT && is_bounded && (option->required || option->default_value)) {
        return "Value must be non-null";
    }
    if (option->type == WEIR_CHOICE) {
        return list_choices(option, arena);
    }
    const char *objection = option_objection(option, "", arena);
    bool wants_choice = objection && slice_starts_with(slice_of(objection), slice_of(ONE_OF));

    return option->type == WEIR_LIST || wants_choice ? objection : NULL;
}

/* To a value that has its option's type. NULL if there is none. */
static const char *objection_to(struct review *review, const struct weir_option *option,
                                const char *value, enum option_fault fault)
{
    struct arena *arena = review->arena;
    struct error why;

    switch (fault) {
    case OPTION_MALFORMED:
        return list_choices(option, arena);
    case OPTION_TOO_SMALL:
        return arena_printf(arena, "Value must be at least %" PRId64, option->min);
    case OPTION_TOO_LARGE:
        return arena_printf(arena, "Value must be no more than %" PRId64, option->max);
    case OPTION_REJECTED:
        return option_objection(option, value, arena);
    default:
        break;
    }
    const char *path =
        option->type == WEIR_PATH ? arena_text(arena, text_trim(slice_of(value))) : "";

    if (path[0] && !paths_check(review->worker->allowed_paths, path, &why)) {
        return arena_printf(arena, "It is not under allowed.paths. %s", why.hint);
    }
    return NULL;
}

static const char *expectation_of(const struct weir_option *option, struct arena *arena)
{
    if (option->type == WEIR_INT) {
        return arena_printf(arena, "Not a number of type %s", key_type_name(option));
    }
    return option->type == WEIR_BOOLEAN ? "Expected value to be either true or false"
                                        : "Expected a whole size with its unit, such as 64MB";
}

bool review_option(struct review *review, const struct weir_option *option,
                   const struct section *section, int order, void *target)
{
    struct arena *arena = review->arena;
    const char *key =
        arena_printf(arena, "%s%s", section->prefix ? section->prefix : "", option->name);
    const char *name = section->naming == NAMING_BARE ? option->name : key;
    bool is_set = json_object_get(review->values, key) != NULL;
    const char *value = is_set ? string_at(review->values, key) : option->default_value;
    enum option_fault fault = value ? option_read(option, value, target, arena) : OPTION_VALID;
    const char *text = value ? parsed_text(option, value, fault, target, arena) : NULL;
    bool is_refused = option->type == WEIR_REFUSED;
    size_t error_count = review->error_count;

    set_entry(review, key, key_definition(option, section, order),
              shown(review, key, is_refused ? WEIR_SECRET : option->type, text));
    if (section->is_unlisted || is_refused) {
        json_object_set_new(review->unlisted, key, json_true());
    }
    if ((!value && !is_set && !option->required) || (is_refused && text && !text[0])) {
        return true;
    }
    if (!value && !is_set) {
        review_refuse(review, key,
                      "Missing required configuration \"%s\" which has no default value.", name);
    } else if (is_refused) {
        review_refuse(review, key, "Configuration \"%s\" is not supported. %s Remove it.", key,
                      option->doc);
    } else if (value && !text) {
        review_refuse(review, key, "Invalid value %s for configuration %s: %s",
                      string_at(review->given, key), name, expectation_of(option, arena));
    }
    const char *objection =
        text ? objection_to(review, option, value, fault) : objection_to_null(option, arena);

    if (objection) {
        refuse_value(review, key, section->naming == NAMING_FULL ? key : option->name, objection);
    }
    /* A null is refused later, among the keys that no table has. */
    return review->error_count == error_count && value;
}

/* The unread keys that start with an item of the list and a dot. */
static json_t *take_listed(struct review *review, const char *prefix, struct slice list_name)
{
    struct arena *arena = review->arena;
    const char *text = review_text(
        review, arena_printf(arena, "%s%.*s", prefix, (int)list_name.length, list_name.data));
    struct weir_list list = option_split_list(text ? text : "", arena);
    json_t *taken = json_object();

    for (size_t i = 0; i < list.count; i++) {
        json_t *own =
            options_take(review->unread, arena_printf(arena, "%s%s.", prefix, list.items[i]));
        const char *name;
        json_t *value;

        json_object_foreach (own, name, value) {
            json_object_set(taken, arena_printf(arena, "%s.%s", list.items[i], name), value);
        }
        json_decref(own);
    }
    return taken;
}

static void read_family(struct review *review, const struct weir_option *option,
                        const struct section *section, void *target)
{
    struct arena *arena = review->arena;
    struct slice family = slice_of(option->name);
    bool is_listed = slice_starts_with(family, slice_of("${"));
    const char *prefix = arena_printf(arena, "%s%s", section->prefix ? section->prefix : "",
                                      is_listed ? "" : option->name);
    json_t *taken =
        is_listed ? take_listed(review, prefix,
                                (struct slice){family.data + 2, family.length - strlen("${}")})
                  : options_take(review->unread, prefix);
    struct weir_parameter *members = arena_alloc(arena, json_object_size(taken), sizeof *members);
    size_t count = 0;
    const char *name;
    json_t *value;

    json_object_foreach (taken, name, value) {
        const char *key = arena_printf(arena, "%s%s", prefix, name);

        review_note(review, key, true);
        if (json_is_string(value)) {
            members[count++] =
                (struct weir_parameter){arena_string(arena, name), review_text(review, key)};
        }
    }
    *(struct weir_family *)((char *)target + option->offset) = (struct weir_family){members, count};
    json_decref(taken);
}

bool review_table(struct review *review, const struct weir_option *options,
                  const struct section *section, void *target)
{
    bool is_valid = true;

    for (size_t i = 0; options && options[i].name; i++) {
        if (options[i].type != WEIR_FAMILY) {
            is_valid &=
                review_option(review, &options[i], section, key_order(options, i, section), target);
        }
    }
    for (size_t i = 0; options && options[i].name; i++) {
        if (options[i].type == WEIR_FAMILY) {
            read_family(review, &options[i], section, target);
        }
    }
    return is_valid;
}

static const char *suggest(struct review *review, const char *key)
{
    struct suggestion suggestion = {.wanted = key};
    const char *name;
    json_t *entry;

    json_object_foreach (review->entries, name, entry) {
        if (json_is_object(json_object_get(entry, "definition"))) {
            suggestion_offer(&suggestion, name);
        }
    }
    return suggestion.best ? arena_printf(review->arena, " Did you mean \"%s\"?", suggestion.best)
                           : "";
}

void review_report_unread(struct review *review, bool refuses)
{
    json_t *unread = json_copy(review->unread);
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (unread, key, value) {
        const char *advice = count++ < MOST_SUGGESTIONS ? suggest(review, key) : "";

        if (refuses) {
            set_entry(review, key, json_null(), HIDDEN);
            review_refuse(review, key, "Unknown configuration \"%s\".%s", key, advice);
        } else {
            json_array_append_new(
                review->warnings,
                json_sprintf("\"%s\" has no effect, since nothing reads it.%s", key, advice));
        }
    }
    json_decref(unread);
}

json_t *review_result(struct review *review, const char *class_name)
{
    json_t *seen_groups = json_object();
    json_t *groups = json_array();
    json_t *configs = json_array();
    const char *key;
    json_t *entry;

    json_object_foreach (review->entries, key, entry) {
        const char *group = string_at(json_object_get(entry, "definition"), "group");

        if (json_object_get(review->unlisted, key) && !review_is_refused(review, key)) {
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
                     (json_int_t)review->error_count, "groups", groups, "configs", configs);
}

void review_list_errors(json_t *result, bool names_keys, struct buffer *out)
{
    const char *separator = "";
    size_t index;
    json_t *entry;

    json_array_foreach (json_object_get(result, "configs"), index, entry) {
        json_t *value = json_object_get(entry, "value");
        json_t *errors = json_object_get(value, "errors");

        for (size_t i = 0; i < json_array_size(errors); i++) {
            buffer_printf(out, "%s%s%s%s", separator, names_keys ? string_at(value, "name") : "",
                          names_keys ? " - " : "", json_string_value(json_array_get(errors, i)));
            separator = "\n";
        }
    }
}

void review_fail(struct review *review, struct error *err)
{
    json_t *result = review_result(review, "");
    struct buffer text = {0};

    review_list_errors(result, true, &text);
    error_set(err, ERROR_CONFIG, "%s", buffer_text(&text));
    buffer_free(&text);
    json_decref(result);
}
