#include "debezium/selection.h"

#include <openssl/evp.h>
#include <strings.h>

#include "base/options.h"
#include "base/text.h"

#define SALT_WORDS ".with.salt."

enum {
    MOST_STARS = 1 << 20
};

static bool take_prefix(struct slice *text, const char *prefix)
{
    if (!slice_starts_with(*text, slice_of(prefix))) {
        return false;
    }
    *text = slice_from(*text, strlen(prefix));
    return true;
}

/* Reads "N.chars". */
static bool read_length(struct slice text, int64_t most, int64_t *length)
{
    const char *dot = memchr(text.data, '.', text.length);

    return dot && strcmp(dot, ".chars") == 0 &&
           text_to_integer((struct slice){text.data, (size_t)(dot - text.data)}, length) &&
           *length >= 0 && *length <= most;
}

/* Reads "ALGORITHM.with.salt.SALT". */
static bool read_hash(struct slice text, struct arena *arena, struct column_rule *rule)
{
    const char *words = strstr(text.data, SALT_WORDS);

    if (!words) {
        return false;
    }
    rule->algorithm = arena_text(arena, (struct slice){text.data, (size_t)(words - text.data)});
    rule->salt = words + strlen(SALT_WORDS);

    EVP_MD *digest = EVP_MD_fetch(NULL, rule->algorithm, NULL);

    EVP_MD_free(digest);
    return digest && rule->salt[0];
}

static bool read_mask(struct slice name, struct arena *arena, struct column_rule *rule)
{
    if (take_prefix(&name, "with.")) {
        rule->kind = RULE_STARS;
        return read_length(name, MOST_STARS, &rule->length);
    }
    if (!take_prefix(&name, "hash.")) {
        return false;
    }
    rule->kind = take_prefix(&name, "v2.") ? RULE_HASH : RULE_HASH_SERIALIZED;
    return read_hash(name, arena, rule);
}

/* A mask's key may hold a salt, so no error quotes it. */
static bool add_rule(struct debezium_selection *selection, const struct weir_parameter *member,
                     bool is_mask, struct error *err)
{
    struct slice name = slice_of(member->name);
    const char *setting = is_mask ? "column.mask.*" : "column.truncate.*";

    selection->rules = arena_extend(&selection->arena, selection->rules, selection->rule_count,
                                    sizeof *selection->rules);

    struct column_rule *rule = &selection->rules[selection->rule_count++];

    if (is_mask ? read_mask(name, &selection->arena, rule)
                : take_prefix(&name, "to.") && read_length(name, INT32_MAX, &rule->length)) {
        return name_filter_add_list(&rule->columns, setting, member->value, err);
    }
    error_set(err, ERROR_CONFIG, "the key \"%s\" with the value \"%s\" is malformed", setting,
              member->value);
    error_hint(err, "%s",
               is_mask ? "Write column.mask.with.N.chars, or column.mask.hash.v2.ALGORITHM"
                         ".with.salt.SALT with an algorithm such as SHA-256."
                       : "Write column.truncate.to.N.chars.");
    return false;
}

static bool add_rules(struct debezium_selection *selection, struct weir_family family, bool is_mask,
                      struct error *err)
{
    for (size_t i = 0; i < family.count; i++) {
        if (!add_rule(selection, &family.members[i], is_mask, err)) {
            return false;
        }
    }
    return true;
}

bool debezium_selection_init(struct debezium_selection *selection,
                             const struct debezium_config *config, const char *namespace_word,
                             struct error *err)
{
    selection->config = config;
    return name_filter_compile(&selection->namespaces, namespace_word, config->namespace_include,
                               config->namespace_exclude, err) &&
           name_filter_compile(&selection->tables, "table", config->table_include,
                               config->table_exclude, err) &&
           name_filter_compile(&selection->columns, "column", config->column_include,
                               config->column_exclude, err) &&
           add_rules(selection, config->masks, true, err) &&
           add_rules(selection, config->truncations, false, err);
}

void debezium_selection_free(struct debezium_selection *selection)
{
    name_filter_free(&selection->namespaces);
    name_filter_free(&selection->tables);
    name_filter_free(&selection->columns);
    for (size_t i = 0; i < selection->rule_count; i++) {
        name_filter_free(&selection->rules[i].columns);
    }
    arena_free(&selection->arena);
}

/* `column` may be NULL. */
static bool accepts_name(const struct name_filter *filter, const char *namespace, const char *table,
                         const char *column)
{
    struct buffer name = {0};

    buffer_printf(&name, "%s.%s%s%s", namespace, table, column ? "." : "", column ? column : "");

    bool accepted = name_filter_accepts(filter, buffer_text(&name));

    buffer_free(&name);
    return accepted;
}

bool debezium_selects_table(const struct debezium_selection *selection, const char *namespace,
                            const char *table)
{
    return name_filter_accepts(&selection->namespaces, namespace) &&
           accepts_name(&selection->tables, namespace, table, NULL);
}

bool debezium_selects_column(const struct debezium_selection *selection, const char *namespace,
                             const char *table, const char *column)
{
    return accepts_name(&selection->columns, namespace, table, column);
}

const struct column_rule *debezium_rule_for(const struct debezium_selection *selection,
                                            const char *namespace, const char *table,
                                            const char *column)
{
    for (size_t i = 0; i < selection->rule_count; i++) {
        const struct column_rule *rule = &selection->rules[i];

        if (rule->columns.count > 0 && accepts_name(&rule->columns, namespace, table, column)) {
            return rule;
        }
    }
    return NULL;
}

bool debezium_masks_column(const struct debezium_selection *selection, const char *namespace,
                           const char *table, const char *column)
{
    const struct column_rule *rule = debezium_rule_for(selection, namespace, table, column);

    return rule && rule->kind != RULE_TRUNCATE;
}

bool debezium_names_table(const char *given, const char *id)
{
    for (; *given; given++) {
        if (*given == *id) {
            id++;
        } else if (*given != '"' && *given != '`') {
            return false;
        }
    }
    return !*id;
}

bool debezium_is_signal_table(const struct debezium_config *config, const char *namespace,
                              const char *table)
{
    struct arena arena = {0};
    struct weir_list names =
        option_split_list(config->signal_tables ? config->signal_tables : "", &arena);
    const char *name = arena_printf(&arena, "%s.%s", namespace, table);
    bool is_named = false;

    for (size_t i = 0; i < names.count; i++) {
        is_named |=
            strcasecmp(names.items[i], name) == 0 || debezium_names_table(names.items[i], name);
    }
    arena_free(&arena);
    return is_named;
}
