#include "base/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/text.h"

const struct weir_option *options_find(const struct weir_option *options, const char *name)
{
    for (const struct weir_option *option = options; option && option->name; option++) {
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

static enum option_fault read_number(const struct weir_option *option, struct slice text,
                                     int64_t *field)
{
    if (option->is_nullable && option->type == WEIR_INT) {
        ((struct weir_nullable_int *)field)->is_set = true;
    }
    if (!(option->type == WEIR_SIZE ? parse_size(text, field) : text_to_integer(text, field))) {
        return OPTION_MALFORMED;
    }
    if (*field < option->min) {
        return OPTION_TOO_SMALL;
    }
    return *field > option->max ? OPTION_TOO_LARGE : OPTION_VALID;
}

static enum option_fault read_choice(const struct weir_option *option, struct slice text,
                                     const char **field)
{
    for (const char *const *choice = option->choices; *choice; choice++) {
        if (is_word(text, *choice)) {
            *field = *choice;
            return OPTION_VALID;
        }
    }
    return OPTION_MALFORMED;
}

struct weir_list option_split_list(const char *value, struct arena *arena)
{
    struct slice text = text_trim(slice_of(value));
    size_t most = 1;

    for (size_t i = 0; i < text.length; i++) {
        most += text.data[i] == ',';
    }
    const char **items = arena_alloc(arena, most, sizeof *items);
    struct weir_list list = {.items = items};

    for (char *rest = text.length ? arena_text(arena, text) : NULL; rest;) {
        items[list.count++] = arena_text(arena, text_trim(slice_of(strsep(&rest, ","))));
    }
    return list;
}

static enum option_fault read_field(const struct weir_option *option, const char *value,
                                    void *field, struct arena *arena)
{
    struct slice text = text_trim(slice_of(value));

    switch (option->type) {
    case WEIR_INT:
    case WEIR_SIZE:
        return read_number(option, text, field);
    case WEIR_BOOLEAN:
        *(bool *)field = is_word(text, "true");
        return *(bool *)field || is_word(text, "false") ? OPTION_VALID : OPTION_MALFORMED;
    case WEIR_CHOICE:
        return read_choice(option, text, field);
    case WEIR_SECRET:
        *(const char **)field = arena_string(arena, value);
        return OPTION_VALID;
    case WEIR_LIST:
        *(struct weir_list *)field = option_split_list(value, arena);
        return OPTION_VALID;
    case WEIR_FAMILY:
    case WEIR_REFUSED:
        return OPTION_REFUSED;
    default:
        *(const char **)field = arena_text(arena, text);
        return OPTION_VALID;
    }
}

const char *option_objection(const struct weir_option *option, const char *value,
                             struct arena *arena)
{
    return option->check ? option->check(arena_text(arena, text_trim(slice_of(value)))) : NULL;
}

enum option_fault option_read(const struct weir_option *option, const char *value, void *target,
                              struct arena *arena)
{
    enum option_fault fault = read_field(option, value, (char *)target + option->offset, arena);

    return fault == OPTION_VALID && option_objection(option, value, arena) ? OPTION_REJECTED
                                                                           : fault;
}

static void hint_at_values(const struct weir_option *option, struct error *err)
{
    struct buffer choices = {0};

    if (option->type == WEIR_SIZE) {
        error_hint(err, "Give a whole size from %" PRId64 "MB to %" PRId64 "GB, with its unit.",
                   option->min >> 20, option->max >> 30);
    } else if (option->type == WEIR_INT) {
        error_hint(err, "Give a whole number from %" PRId64 " to %" PRId64 ".", option->min,
                   option->max);
    } else if (option->type == WEIR_BOOLEAN) {
        error_hint(err, "Give true or false.");
    } else {
        for (const char *const *choice = option->choices; *choice; choice++) {
            buffer_printf(&choices, "%s%s", choices.length ? ", " : "", *choice);
        }
        error_hint(err, "Give one of: %s.", buffer_text(&choices));
    }
    buffer_free(&choices);
}

static bool set_option(const struct weir_option *option, const char *value, void *target,
                       struct arena *arena, struct error *err)
{
    enum option_fault fault = option_read(option, value, target, arena);

    if (fault == OPTION_VALID) {
        return true;
    }
    if (fault == OPTION_REFUSED) {
        error_set(err, ERROR_CONFIG, "setting \"%s\" is not supported", option->name);
        error_cause(err, "%s", option->doc);
        error_hint(err, "Remove the setting.");
        return false;
    }
    bool is_secret = option->type == WEIR_SECRET || option->type == WEIR_URL;
    struct slice shown = text_trim(slice_of(is_secret ? "********" : value));

    error_set(err, ERROR_CONFIG, "invalid value \"%.*s\" for \"%s\"", SLICE_ARGUMENTS(shown),
              option->name);
    if (fault == OPTION_REJECTED) {
        error_cause(err, "%s", option_objection(option, value, arena));
    } else {
        hint_at_values(option, err);
    }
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

        for (const struct weir_option *option = options; option && option->name; option++) {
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
    for (const struct weir_option *option = options; option && option->name; option++) {
        const char *given = json_string_value(json_object_get(values, option->name));
        const char *value = given ? given : option->default_value;

        if (!value && option->required) {
            error_set(err, ERROR_CONFIG, "setting \"%s\" is missing", option->name);
            error_hint(err, "%s", option->doc);
            return false;
        }
        if (value && !set_option(option, value, target, arena, err)) {
            return false;
        }
    }
    return true;
}

json_t *options_take(json_t *values, const char *prefix)
{
    json_t *taken = json_object();
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe (values, next, name, value) {
        if (slice_starts_with(slice_of(name), slice_of(prefix))) {
            json_object_set(taken, name + strlen(prefix), value);
            json_object_del(values, name);
        }
    }
    return taken;
}
