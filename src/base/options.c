#include "base/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/text.h"

const struct weir_option *options_find(const struct weir_option *options, const char *name)
{
    for (const struct weir_option *option = options; option->name; option++) {
        if (strcmp(option->name, name) == 0) {
            return option;
        }
    }
    return NULL;
}

static bool is_word(struct slice text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

/* Units are powers of 1024, however they are spelt: "64M", "64 MB", "64MiB". */
static bool parse_size(struct slice text, int64_t *out)
{
    static const char *const units[][3] = {
        {"", "b", "bytes"}, {"k", "kb", "kib"}, {"m", "mb", "mib"},
        {"g", "gb", "gib"}, {"t", "tb", "tib"},
    };
    struct slice digits = {text.data, 0};

    while (digits.length < text.length && isdigit((uint8_t)text.data[digits.length])) {
        digits.length++;
    }
    struct slice unit = text_trim(slice_from(text, digits.length));

    for (size_t power = 0; power < COUNT_OF(units); power++) {
        const char *const *names = units[power];

        if (is_word(unit, names[0]) || is_word(unit, names[1]) || is_word(unit, names[2])) {
            return text_to_integer(digits, out) &&
                   !__builtin_mul_overflow(*out, INT64_C(1) << 10 * power, out);
        }
    }
    return false;
}

static void refuse_value(const struct weir_option *option, struct slice text, struct error *err)
{
    error_set(err, ERROR_CONFIG, "invalid value \"%.*s\" for \"%s\"", SLICE_ARGUMENTS(text),
              option->name);
}

static bool set_number(const struct weir_option *option, struct slice text, int64_t *field,
                       struct error *err)
{
    bool is_size = option->type == WEIR_SIZE;
    bool parsed = is_size ? parse_size(text, field) : text_to_integer(text, field);

    if (parsed && *field >= option->min && *field <= option->max) {
        return true;
    }
    refuse_value(option, text, err);
    if (is_size) {
        error_hint(err, "Give a whole size from %" PRId64 "MB to %" PRId64 "GB, with its unit.",
                   option->min >> 20, option->max >> 30);
    } else {
        error_hint(err, "Give a whole number from %" PRId64 " to %" PRId64 ".", option->min,
                   option->max);
    }
    return false;
}

static bool set_boolean(const struct weir_option *option, struct slice text, bool *field,
                        struct error *err)
{
    *field = is_word(text, "true");
    if (*field || is_word(text, "false")) {
        return true;
    }
    refuse_value(option, text, err);
    error_hint(err, "Give true or false.");
    return false;
}

static bool set_choice(const struct weir_option *option, struct slice text, const char **field,
                       struct error *err)
{
    for (const char *const *choice = option->choices; *choice; choice++) {
        if (is_word(text, *choice)) {
            *field = *choice;
            return true;
        }
    }
    struct buffer list = {0};

    for (const char *const *choice = option->choices; *choice; choice++) {
        buffer_printf(&list, "%s%s", list.length ? ", " : "", *choice);
    }
    refuse_value(option, text, err);
    error_hint(err, "Give one of: %s.", buffer_text(&list));
    buffer_free(&list);
    return false;
}

static void set_list(struct slice text, struct weir_list *field, struct arena *arena)
{
    const char **items = arena_alloc(arena, text.length + 1, sizeof *items);
    char *rest = text.length ? arena_text(arena, text) : NULL;

    *field = (struct weir_list){.items = items};
    while (rest) {
        items[field->count++] = arena_text(arena, text_trim(slice_of(strsep(&rest, ","))));
    }
}

static bool set_option(const struct weir_option *option, const char *value, void *field,
                       struct arena *arena, struct error *err)
{
    struct slice text = text_trim(slice_of(value));

    switch (option->type) {
    case WEIR_INT:
    case WEIR_SIZE:
        return set_number(option, text, field, err);
    case WEIR_BOOLEAN:
        return set_boolean(option, text, field, err);
    case WEIR_CHOICE:
        return set_choice(option, text, field, err);
    case WEIR_SECRET:
        *(const char **)field = arena_string(arena, value);
        return true;
    case WEIR_LIST:
        set_list(text, field, arena);
        return true;
    case WEIR_CLASS:
    case WEIR_PATH:
    case WEIR_STRING:
    case WEIR_URL:
        *(const char **)field = arena_text(arena, text);
        return true;
    case WEIR_REFUSED:
        break;
    }
    error_set(err, ERROR_CONFIG, "setting \"%s\" is not supported", option->name);
    error_cause(err, "%s", option->doc);
    error_hint(err, "Remove the setting.");
    return false;
}

static bool check_names(const struct weir_option *options, json_t *values, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (values, name, value) {
        if (options_find(options, name)) {
            continue;
        }
        struct suggestion suggestion = {.wanted = name};

        for (const struct weir_option *option = options; option->name; option++) {
            suggestion_offer(&suggestion, option->name);
        }
        error_set(err, ERROR_CONFIG, "unknown setting \"%s\"", name);
        if (suggestion.best) {
            error_hint(err, "Did you mean \"%s\"?", suggestion.best);
        }
        return false;
    }
    return true;
}

bool options_apply(const struct weir_option *options, json_t *values, void *target,
                   struct arena *arena, struct error *err)
{
    if (!check_names(options, values, err)) {
        return false;
    }
    for (const struct weir_option *option = options; option->name; option++) {
        const char *given = json_string_value(json_object_get(values, option->name));
        const char *value = given ? given : option->default_value;

        if (!value && option->required) {
            error_set(err, ERROR_CONFIG, "setting \"%s\" is missing", option->name);
            error_hint(err, "%s", option->doc);
            return false;
        }
        if (value && !set_option(option, value, (char *)target + option->offset, arena, err)) {
            return false;
        }
    }
    return true;
}
