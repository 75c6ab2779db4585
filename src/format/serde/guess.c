#include "format/serde/guess.h"

#include <stdlib.h>

#include "base/text.h"
#include "data/digits.h"
#include "format/record/workspace.h"
#include "format/serde/avro.h"
#include "format/serde/datums.h"
#include "format/serde/json_values.h"
#include "format/serde/registered.h"
#include "format/serde/scalar.h"

/* In the order that they are tried in, within each format. */
static const struct {
    const char *name;
    size_t bytes; /* That follow the key. */
} windows[] = {{"SESSION", 16}, {"HOPPING", 8}, {"TUMBLING", 8}, {NULL, 0}};

struct guess {
    uint32_t candidates; /* A bit for each format under each kind of window. */
    bool has_seen_data;
    struct avro_decoder avro;
    struct json_reader reader;
    struct arena scratch;
};

/* Each of these may leave part of a text when it fails. */

static bool show_avro(struct guess *guess, struct slice bytes, struct buffer *out)
{
    const struct weir_schema *schema;
    struct weir_datum datum;
    struct value value;
    struct error unused;

    if (!guess->avro.registry || !avro_decode(&guess->avro, bytes, &schema, &datum, &unused)) {
        return false;
    }
    /* A workspace remembers types by their addresses, and this type lasts for one record. */
    struct weir_workspace *workspace = workspace_create();
    const struct type *type = datums_type_of(schema, true, &guess->scratch);
    bool is_read =
        type && datums_to_value(type, schema, &datum, workspace, &guess->scratch, &value, &unused);

    workspace_destroy(workspace);
    if (is_read && type_is_string(type) && !value_is_null(&value)) {
        buffer_append_slice(out, value_slice(&value));
    } else if (is_read) {
        json_from_value(type, &value, JSON_FOR_RECORDS, &guess->scratch, out);
    }
    return is_read;
}

static bool show_string(struct guess *guess, struct slice bytes, struct buffer *out)
{
    (void)guess;
    buffer_append_slice(out, bytes);
    return bytes.length && text_is_utf8(bytes);
}

static bool show_json(struct guess *guess, struct slice bytes, struct buffer *out)
{
    struct slice rest = bytes;

    return show_string(guess, bytes, out) &&
           json_read_inner(&guess->reader, &rest, 0, &guess->scratch) && !text_trim(rest).length;
}

static bool show_json_with_schema(struct guess *guess, struct slice bytes, struct buffer *out)
{
    struct weir_error failure = {0};
    struct registry_schema found;
    struct error unused;
    int32_t id;

    return guess->avro.registry && registered_take_id(&bytes, &id, &unused) &&
           show_json(guess, bytes, out) &&
           registry_fetch(guess->avro.registry, id, &found, &failure) &&
           strcmp(found.format, "JSON") == 0;
}

static uint64_t bits_of(struct slice bytes, size_t width)
{
    return decode_big_endian(&(struct decoder){.rest = bytes}, width);
}

static bool show_int(struct guess *guess, struct slice bytes, struct buffer *out)
{
    (void)guess;
    digits_append((int32_t)bits_of(bytes, sizeof(int32_t)), out);
    return bytes.length == sizeof(int32_t);
}

static bool show_bigint(struct guess *guess, struct slice bytes, struct buffer *out)
{
    (void)guess;
    digits_append((int64_t)bits_of(bytes, sizeof(int64_t)), out);
    return bytes.length == sizeof(int64_t);
}

static bool show_double(struct guess *guess, struct slice bytes, struct buffer *out)
{
    uint64_t bits = bits_of(bytes, sizeof bits);
    double real;

    (void)guess;
    memcpy(&real, &bits, sizeof real);
    scalar_print_double(real, out);
    return bytes.length == sizeof real;
}

static const struct {
    const char *name;
    bool (*show)(struct guess *guess, struct slice bytes, struct buffer *out);
} formats[] = {
    {"AVRO", show_avro},
    {"JSON", show_json},
    {"JSON_SR", show_json_with_schema},
    {"KAFKA_INT", show_int},
    {"KAFKA_BIGINT", show_bigint},
    {"KAFKA_DOUBLE", show_double},
    {"KAFKA_STRING", show_string},
};

enum {
    WINDOW_COUNT = COUNT_OF(windows),
    CANDIDATE_COUNT = COUNT_OF(formats) * COUNT_OF(windows),
};

struct guess *guess_open(bool is_key, const struct registry_settings *registry)
{
    struct guess *guess = memory_alloc(1, sizeof *guess);

    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        guess->candidates |= (uint32_t)(is_key || !windows[i % WINDOW_COUNT].name) << i;
    }
    guess->avro.registry = registry ? registry_open(registry) : NULL;
    guess->avro.workspace = workspace_create();
    return guess;
}

void guess_close(struct guess *guess)
{
    if (guess->avro.registry) {
        registry_close(guess->avro.registry);
    }
    workspace_destroy(guess->avro.workspace);
    json_reader_free(&guess->reader);
    arena_free(&guess->scratch);
    free(guess);
}

/* A session's key ends in its end and then its start. Other windows store only their start. */
static bool show_candidate(struct guess *guess, size_t candidate, struct slice bytes,
                           struct buffer *out)
{
    size_t suffix = windows[candidate % WINDOW_COUNT].bytes;

    buffer_append_text(out, suffix ? "[" : "");
    if (bytes.length < suffix ||
        !formats[candidate / WINDOW_COUNT].show(
            guess, (struct slice){bytes.data, bytes.length - suffix}, out)) {
        return false;
    }
    if (!suffix) {
        return true;
    }
    int64_t end = (int64_t)bits_of(slice_from(bytes, bytes.length - suffix), sizeof end);
    int64_t start = (int64_t)bits_of(slice_from(bytes, bytes.length - sizeof end), sizeof end);

    buffer_append_byte(out, '@');
    digits_append(start, out);
    buffer_append_byte(out, '/');
    if (suffix > sizeof end) {
        digits_append(end, out);
    }
    buffer_append_text(out, suffix > sizeof end ? "]" : "-]");
    return start >= 0 && end >= start;
}

static void show_bytes(struct slice bytes, struct buffer *out)
{
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];

        if (byte >= ' ' && byte <= '~' && byte != '\\') {
            buffer_append_byte(out, byte);
        } else {
            buffer_printf(out, "\\x%02X", byte);
        }
    }
}

bool guess_show(struct guess *guess, struct slice bytes, struct buffer *out)
{
    uint32_t before = guess->has_seen_data ? guess->candidates : UINT32_MAX;
    bool is_shown = false;

    if (!bytes.data) {
        buffer_append_text(out, "<null>");
        return false;
    }
    guess->has_seen_data = true;
    arena_reset(&guess->scratch);
    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        size_t start = out->length;
        bool fits = guess->candidates >> i & 1 && show_candidate(guess, i, bytes, out);

        guess->candidates &= ~((uint32_t)!fits << i);
        out->length = fits && !is_shown ? out->length : start;
        is_shown |= fits;
    }
    if (!is_shown) {
        show_bytes(bytes, out);
    }
    return guess->candidates != before;
}

void guess_name_formats(const struct guess *guess, struct buffer *out)
{
    const char *separator = "";

    if (!guess->has_seen_data) {
        buffer_append_text(out, "¯\\_(ツ)_/¯ - no data processed");
        return;
    }
    if (!guess->candidates) {
        buffer_append_text(out, "does not match any supported format");
    }
    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        const char *window = windows[i % WINDOW_COUNT].name;

        if (guess->candidates >> i & 1) {
            buffer_printf(out, "%s%s%s%s%s", separator, window ? window : "", window ? "(" : "",
                          formats[i / WINDOW_COUNT].name, window ? ")" : "");
            separator = " or ";
        }
    }
}
