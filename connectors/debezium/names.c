#include "debezium/names.h"

#include <unicode/utf16.h>

#include "format/record/unicode.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define TOPIC_CHARACTERS LETTERS DIGITS "._-"
#define PREFIX_VARIABLE "${database.server.name}"

enum {
    LONGEST_TOPIC = 249
};

struct alphabet {
    const char *first;
    const char *later;
    bool spells_out; /* Any other character becomes "_u" and its code, and not just "_". */
};

/* Java's strings are UTF-16, so a character beyond its first plane counts twice. */
static void append_substitute(int32_t character, bool spells_out, struct buffer *out)
{
    if (character > 0xffff) {
        append_substitute(U16_LEAD(character), spells_out, out);
        append_substitute(U16_TRAIL(character), spells_out, out);
    } else if (spells_out) {
        buffer_printf(out, "_u%s%x", character <= 0xff ? "00" : "", (unsigned)character);
    } else {
        buffer_append_byte(out, '_');
    }
}

static char *respell(const char *name, struct alphabet alphabet, struct arena *arena)
{
    struct buffer out = {0};

    for (struct slice rest = slice_of(name); rest.length > 0;) {
        bool is_first = rest.data == name;
        int32_t character = unicode_next(&rest);
        bool is_ascii = character > 0 && character < 0x80;
        bool fits = is_ascii && strchr(is_first ? alphabet.first : alphabet.later, character);

        if (!fits) {
            append_substitute(character, alphabet.spells_out, &out);
        }
        if (fits || (is_first && is_ascii && !alphabet.spells_out && strchr(DIGITS, character))) {
            buffer_append_byte(&out, (uint8_t)character);
        }
    }
    char *text = arena_text(arena, buffer_slice(&out));

    buffer_free(&out);
    return text;
}

static bool check_part(const char *setting, const char *part, struct error *err)
{
    if (part[0] && !part[strspn(part, TOPIC_CHARACTERS)]) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"%s\"", part, setting);
    error_hint(err, "A topic's name has only ASCII letters, digits, \".\", \"_\" and \"-\".");
    return false;
}

bool debezium_check_topics(const struct debezium_config *config, struct error *err)
{
    return check_part("topic.prefix", config->topic_prefix, err) &&
           check_part("topic.delimiter", config->topic_delimiter, err) &&
           check_part("topic.heartbeat.prefix", config->heartbeat_prefix, err) &&
           check_part("topic.transaction", config->transaction_topic, err);
}

/* A strategy puts in either the schema or the database, and a table's name has only one of them. */
const char *debezium_table_topic(const struct debezium_config *config, bool has_schemas,
                                 const char *namespace, const char *table, struct arena *arena)
{
    const char *strategy = config->naming_strategy;
    bool spells_out = strategy && strstr(strategy, "Unicode");
    bool has_namespace = !strategy || has_schemas == (strstr(strategy, ".Schema") != NULL);
    const char *characters = spells_out ? LETTERS DIGITS ".-" : TOPIC_CHARACTERS;
    const char *delimiter = config->topic_delimiter;
    const char *ending =
        has_namespace ? arena_printf(arena, "%s%s%s", namespace, delimiter, table) : table;
    char *topic = respell(arena_printf(arena, "%s%s%s", config->topic_prefix, delimiter, ending),
                          (struct alphabet){characters, characters, spells_out}, arena);

    topic[strnlen(topic, LONGEST_TOPIC)] = '\0';
    return topic;
}

const char *debezium_heartbeat_topic(const struct debezium_config *config, struct arena *arena)
{
    if (config->heartbeat_topic && config->heartbeat_topic[0]) {
        return config->heartbeat_topic;
    }
    return arena_printf(arena, "%s%s%s", config->heartbeat_prefix, config->topic_delimiter,
                        config->topic_prefix);
}

const char *debezium_transaction_topic(const struct debezium_config *config, struct arena *arena)
{
    const char *whole = config->old_transaction_topic;
    const char *variable = whole ? strstr(whole, PREFIX_VARIABLE) : NULL;

    if (variable) {
        return arena_printf(arena, "%.*s%s%s", (int)(variable - whole), whole, config->topic_prefix,
                            variable + strlen(PREFIX_VARIABLE));
    }
    return whole ? whole
                 : arena_printf(arena, "%s%s%s", config->topic_prefix, config->topic_delimiter,
                                config->transaction_topic);
}

const char *debezium_schema_name(const struct debezium_config *config, const char *name,
                                 struct arena *arena)
{
    if (strcmp(config->schema_name_mode, "avro") == 0) {
        return respell(name, (struct alphabet){LETTERS "_", LETTERS DIGITS "_.", false}, arena);
    }
    if (strcmp(config->schema_name_mode, "avro_unicode") == 0) {
        return respell(name, (struct alphabet){LETTERS, LETTERS DIGITS ".", true}, arena);
    }
    return arena_string(arena, name);
}

const char *debezium_field_name(const struct debezium_config *config, const char *name,
                                struct arena *arena)
{
    if (strcmp(config->field_name_mode, "avro_unicode") == 0) {
        return respell(name, (struct alphabet){LETTERS, LETTERS DIGITS, true}, arena);
    }
    if (config->sanitizes_field_names || strcmp(config->field_name_mode, "avro") == 0) {
        return respell(name, (struct alphabet){LETTERS "_", LETTERS DIGITS "_", false}, arena);
    }
    return arena_string(arena, name);
}
