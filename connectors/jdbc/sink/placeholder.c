#include "jdbc/sink/placeholder.h"

#include <openssl/crypto.h>

#include "data/binary.h"
#include "format/base64.h"
#include "format/json_writer.h"
#include "format/record/datum.h"

static struct slice take(struct buffer *text, struct arena *arena)
{
    struct slice copy = arena_copy(arena, buffer_slice(text));

    buffer_free(text);
    return copy;
}

static struct slice read_setting(const char *setting, struct arena *arena)
{
    size_t length = strlen(setting);
    char *bytes = arena_bytes(arena, length + 1);
    bool is_hex = strncmp(setting, "hex:", 4) == 0 &&
                  OPENSSL_hexstr2buf_ex((uint8_t *)bytes, length, &length, setting + 4, '\0');

    return is_hex ? (struct slice){bytes, length} : slice_of(setting);
}

struct placeholder placeholder_make(const char *setting, struct arena *arena)
{
    struct placeholder made = {.text = read_setting(setting, arena)};
    struct buffer text = {0};

    made.uuid = uuid_of_name(made.text, arena);
    for (int i = 0; i < 2; i++) {
        buffer_append_byte(&text, i ? ':' : '{');
        json_write_string(made.text, &text);
    }
    buffer_append_byte(&text, '}');
    made.hstore = take(&text, arena);
    base64_encode(made.text, &text);
    made.base64 = take(&text, arena);
    made.hex = binary_hex(made.text, arena);
    return made;
}

/* An array of integers has a byte of it in each. */
static bool is_spelt_by(struct slice text, const struct weir_datum *array)
{
    bool is_alike = array->array.count == text.length;

    for (size_t i = 0; is_alike && i < text.length; i++) {
        const struct weir_datum *item = &array->array.items[i];

        is_alike = datum_type_is_integer(item->type) && item->integer == (int8_t)text.data[i];
    }
    return is_alike;
}

bool placeholder_matches(const struct placeholder *placeholder, const struct weir_datum *value)
{
    if (placeholder->text.length == 0) {
        return false;
    }
    if (value->type == WEIR_DATUM_ARRAY) {
        return value->array.count == 1 ? placeholder_matches(placeholder, value->array.items)
                                       : is_spelt_by(placeholder->text, value);
    }
    if (value->type == WEIR_DATUM_MAP) {
        return value->map.count == 1 && placeholder_matches(placeholder, &value->map.entries->key);
    }
    if (value->type != WEIR_DATUM_STRING && value->type != WEIR_DATUM_BYTES) {
        return false;
    }
    struct slice text = datum_slice(value);

    return slice_equal(text, placeholder->text) || slice_equal(text, placeholder->uuid) ||
           slice_equal(text, placeholder->hstore) || slice_equal(text, placeholder->base64) ||
           slice_equal(text, placeholder->hex);
}
