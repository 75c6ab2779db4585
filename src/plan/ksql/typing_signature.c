#include "plan/ksql/typing_signature.h"

#include <assert.h>

#include "data/ksql_type.h"
#include "data/scanner.h"
#include "format/serde/scalar.h"
#include "plan/ksql/typing_binder.h"

const struct type signature_unit_type = {.id = TYPE_BIGINT};

/* Reads one of the table's texts, which are never wrong. */
struct reader {
    struct slice rest;
    struct slice each;  /* What X stands for. */
    struct buffer text; /* What has been read, with that in place. */
    struct arena *arena;
};

static bool accept(struct reader *reader, const char *symbol)
{
    if (!slice_starts_with(reader->rest, slice_of(symbol))) {
        return false;
    }
    buffer_append_slice(&reader->text, scan_take(&reader->rest, strlen(symbol)));
    return true;
}

static const struct type *read_name(struct reader *reader)
{
    static const enum type_id ids[] = {TYPE_BOOLEAN, TYPE_INTEGER,  TYPE_BIGINT, TYPE_NUMERIC,
                                       TYPE_DOUBLE,  TYPE_TEXT,     TYPE_BYTEA,  TYPE_DATE,
                                       TYPE_TIME,    TYPE_TIMESTAMP};
    struct slice word = scan_while(&reader->rest, scan_is_letter);

    word = scan_is_word(word, "X") ? reader->each : word;
    buffer_append_slice(&reader->text, word);
    word = scan_is_word(word, "INT") ? slice_of("INTEGER") : word;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (scan_is_word(word, ksql_type_base_name(type_simple(ids[i])))) {
            return type_simple(ids[i]);
        }
    }
    struct type *placeholder = arena_alloc(reader->arena, 1, sizeof *placeholder);

    assert(word.length == 1 || scan_is_word(word, "ANY") || scan_is_word(word, "UNIT"));
    *placeholder = (struct type){.id = TYPE_OTHER, .name = arena_text(reader->arena, word)};
    return placeholder;
}

static const struct type *read_pattern(struct reader *reader)
{
    bool is_map = accept(reader, "MAP<");

    if (!is_map && !accept(reader, "ARRAY<")) {
        return read_name(reader);
    }
    const struct type *first = read_pattern(reader);
    const struct type *type = is_map && accept(reader, ", ")
                                  ? ksql_type_map(first, read_pattern(reader), reader->arena)
                                  : ksql_type_array(first, reader->arena);

    accept(reader, ">");
    return type;
}

static void read_parameter(struct reader *reader, struct parameter *out)
{
    out->is_constant = accept(reader, "const ");
    reader->text.length = 0;
    if (accept(reader, "(")) {
        do {
            out->variables[out->variable_count++] = read_pattern(reader);
        } while (accept(reader, ", "));
        accept(reader, ") => ");
    }
    out->pattern = read_pattern(reader);
    out->text = arena_text(reader->arena, buffer_slice(&reader->text));
    out->is_variadic = accept(reader, "...");
    accept(reader, " ");
    out->name = arena_text(reader->arena, scan_while(&reader->rest, scan_is_letter));
    accept(reader, ", ");
}

static struct signature read_signature(const struct routine *routine, struct slice each,
                                       struct arena *arena)
{
    struct reader reader = {.rest = slice_of(routine->gives), .each = each, .arena = arena};
    struct signature signature = {.routine = routine, .result = read_pattern(&reader)};

    signature.result_text =
        routine->shown ? routine->shown : arena_text(arena, buffer_slice(&reader.text));
    for (reader.rest = slice_of(routine->takes); reader.rest.length; signature.parameter_count++) {
        assert(signature.parameter_count < SIGNATURE_MAX_PARAMETERS);
        read_parameter(&reader, &signature.parameters[signature.parameter_count]);
        signature.is_variadic |= signature.parameters[signature.parameter_count].is_variadic;
    }
    buffer_free(&reader.text);
    return signature;
}

struct signature *signatures_read(const struct routine *routine, struct arena *arena)
{
    struct signature *first = NULL;
    struct signature **last = &first;

    for (; routine; routine = routine_next(routine)) {
        struct slice types = slice_of(routine->each ? routine->each : "");

        do {
            struct signature whole =
                read_signature(routine, scan_while(&types, scan_is_letter), arena);

            for (size_t left_out = routine->optional + 1; left_out--;) {
                *last = memcpy(arena_alloc(arena, 1, sizeof whole), &whole, sizeof whole);
                (*last)->parameter_count -= left_out;
                last = &(*last)->next;
            }
        } while (scan_character(&types, ' '));
    }
    return first;
}

const struct parameter *signature_parameter(const struct signature *signature, size_t position,
                                            size_t count)
{
    size_t from_end = count - position;

    for (size_t i = 0; i <= position && i < signature->parameter_count; i++) {
        if (signature->parameters[i].is_variadic) {
            return &signature->parameters[from_end < signature->parameter_count - i
                                              ? signature->parameter_count - from_end
                                              : i];
        }
    }
    return &signature->parameters[position];
}

static bool match_letter(char letter, const struct type *type, struct letters *letters)
{
    const struct type **known = &letters->types[letter - 'A'];

    /* A view's numeric may have no size, and then holds any DECIMAL. */
    if (*known && (*known)->id == TYPE_NUMERIC && type->id == TYPE_NUMERIC &&
        !((*known)->has_modifier && type->has_modifier)) {
        *known = type_simple(TYPE_NUMERIC);
        return true;
    }
    *known = *known ? *known : type;
    return type_identical(*known, type);
}

bool signature_match(const struct type *pattern, const struct type *type, bool widens,
                     struct letters *letters)
{
    bool wants_unit = pattern->id == TYPE_OTHER && strcmp(pattern->name, "UNIT") == 0;

    if (type->id == TYPE_UNKNOWN || wants_unit || type == &signature_unit_type) {
        return type->id == TYPE_UNKNOWN || (wants_unit && type == &signature_unit_type);
    }
    if (pattern->id == TYPE_OTHER) {
        return pattern->name[1] || match_letter(pattern->name[0], type, letters);
    }
    if (pattern->id != type->id) {
        return widens && (ksql_widens(type->id, pattern->id) ||
                          (type->id == TYPE_TEXT && scalar_is_instant(pattern)));
    }
    return (!pattern->key || signature_match(pattern->key, type->key, false, letters)) &&
           (!pattern->element || signature_match(pattern->element, type->element, widens, letters));
}

const struct type *signature_fill(const struct type *pattern, const struct letters *letters,
                                  struct arena *arena)
{
    if (pattern->id == TYPE_OTHER) {
        return pattern->name[1] ? NULL : letters->types[pattern->name[0] - 'A'];
    }
    if (!pattern->element) {
        return pattern;
    }
    const struct type *element = signature_fill(pattern->element, letters, arena);
    const struct type *key = pattern->key ? signature_fill(pattern->key, letters, arena) : NULL;

    if (!element || (pattern->key && !key)) {
        return NULL;
    }
    return key ? ksql_type_map(key, element, arena) : ksql_type_array(element, arena);
}
