#include <stdlib.h>

#include "base/options.h"
#include "base/plugin_error.h"
#include "connect/config/parts.h"

enum {
    MOST_ALIASES = 1000
};

const char *const converter_keys[] = {
    [CONVERTER_KEY] = "key.converter",
    [CONVERTER_VALUE] = "value.converter",
    [CONVERTER_HEADER] = "header.converter",
};

static const char *interface_name(enum plugin_kind kind)
{
    return kind == PLUGIN_CONVERTER          ? "Converter"
           : kind == PLUGIN_HEADER_CONVERTER ? "HeaderConverter"
           : kind == PLUGIN_TRANSFORM        ? "Transformation"
                                             : "Predicate";
}

static void show_class(struct review *review, const char *key, const char *name)
{
    json_t *given = json_object_get(review->given, key);
    bool is_reference = !json_equal(given, json_object_get(review->values, key));

    if (!name || !is_reference) {
        json_object_set_new(review_value(review, key), "value",
                            name ? json_string(name) : json_null());
    }
}

static void refuse_unknown(struct review *review, const char *key, enum plugin_kind kind)
{
    const char *given = json_string_value(json_object_get(review->given, key));
    struct buffer names = {0};

    plugins_append_names(review->worker->plugins, kind, &names);
    show_class(review, key, NULL);
    review_refuse(review, key,
                  "Invalid value %s for configuration %s: Class %s could not be found. "
                  "Weir has these: %s.",
                  given, key, given, buffer_text(&names));
    buffer_free(&names);
}

const struct plugin *classes_find(struct review *review, const char *key, enum plugin_kind kind,
                                  const char *name)
{
    const struct plugins *plugins = review->worker->plugins;
    struct error unused;
    const struct plugin *plugin = plugins_find(plugins, kind, name, &unused);

    if (plugin) {
        show_class(review, key, plugin->about->name);
        return plugin;
    }
    const struct plugin *other = plugins_find(plugins, PLUGIN_ANY, name, &unused);

    if (other) {
        show_class(review, key, other->about->name);
        review_refuse(review, key, "Class class %s does not implement the %s interface",
                      other->about->name, interface_name(kind));
    } else if (plugins_find(plugins, kind, arena_printf(review->arena, "%s$Key", name), &unused)) {
        review_refuse(review, key,
                      "This class is abstract and cannot be created. Did you mean %s$Key, "
                      "%s$Value?",
                      name, name);
    } else {
        refuse_unknown(review, key, kind);
    }
    return NULL;
}

/* Opens and closes it, since that is where it checks its keys against each other. */
static void try_out(struct review *review, const char *key, struct configured_plugin class,
                    enum converter_role role)
{
    const struct plugin *plugin = class.plugin;
    struct weir_error refusal = {0};
    void (*close)(void *);
    void *opened;

    if (plugin->kind == PLUGIN_TRANSFORM && plugin->transform->open) {
        opened = plugin->transform->open(class.fields, &refusal);
        close = plugin->transform->close;
    } else if (plugin->kind == PLUGIN_PREDICATE && plugin->predicate->open) {
        opened = plugin->predicate->open(class.fields, &refusal);
        close = plugin->predicate->close;
    } else if (plugin->kind & (PLUGIN_CONVERTER | PLUGIN_HEADER_CONVERTER)) {
        opened = plugin->converter->open(class.fields, role, &refusal);
        close = plugin->converter->close;
    } else {
        return;
    }
    if (!opened) {
        struct error why;

        plugin_error_import(&refusal, ERROR_CONFIG, &why);
        review_refuse_for(review, key, &why);
    } else if (close) {
        close(opened);
    }
}

/* The worker tells a converter what it is for, by the first word of its key. */
static void supply_type(struct review *review, const char *key)
{
    const char *type_key = arena_printf(review->arena, "%s." KEY_CONVERTER_TYPE, key);

    if (!json_object_get(review->values, type_key)) {
        json_object_set_new(review->values, type_key, json_stringn(key, strcspn(key, ".")));
    }
}

void classes_read_converter(struct review *review, enum converter_role role, const char *name,
                            struct configured_plugin *out)
{
    const char *key = converter_keys[role];
    enum plugin_kind kind = role == CONVERTER_HEADER ? PLUGIN_HEADER_CONVERTER : PLUGIN_CONVERTER;
    const struct plugin *plugin = classes_find(review, key, kind, name);

    if (!plugin) {
        return;
    }
    struct section section = {.prefix = arena_printf(review->arena, "%s.", key),
                              .naming = NAMING_BARE};
    void *fields = arena_alloc(review->arena, 1, plugin->about->config_size);

    *out = (struct configured_plugin){plugin, fields};
    if (options_find(plugin->about->options, KEY_CONVERTER_TYPE)) {
        supply_type(review, key);
    }
    if (review_table(review, plugin->about->options, &section, fields)) {
        try_out(review, key, *out, role);
    }
}

/* An alias is shown in the names of keys, where nothing would hide a password. */
static bool is_url(const char *alias)
{
    return strstr(alias, "://");
}

bool classes_check_aliases(struct review *review, const char *key, struct weir_list aliases)
{
    if (aliases.count > MOST_ALIASES) {
        review_refuse(review, key, "Configuration \"%s\" may list at most %d names.", key,
                      MOST_ALIASES);
        return false;
    }
    for (size_t i = 0; i < aliases.count; i++) {
        if (is_url(aliases.items[i])) {
            review_refuse_value(review, key, "An alias must not be a URL.");
            return false;
        }
        for (size_t j = 0; j < i; j++) {
            if (strcmp(aliases.items[i], aliases.items[j]) == 0) {
                review_refuse_value(review, key, "Duplicate alias provided.");
                return false;
            }
        }
    }
    return true;
}

/* A transform or a predicate, under its alias. */
struct named_class {
    const char *alias;
    const char *prefix;
    const char *type;
    const char *predicate;
    bool negate;
    struct configured_plugin class;
};

static const struct weir_option condition_options[] = {
    {.name = "predicate",
     .type = WEIR_STRING,
     .offset = offsetof(struct named_class, predicate),
     .doc = "The name of the predicate that picks the records to transform. Without it, all are."},
    {.name = "negate",
     .type = WEIR_BOOLEAN,
     .offset = offsetof(struct named_class, negate),
     .default_value = "false",
     .doc = "Whether to transform the records that the predicate does not pick."},
    {0},
};

struct placed_option {
    const struct weir_option *option;
    void *target;
};

static int rank(const struct weir_option *option)
{
    static const int ranks[] = {
        [WEIR_IMPORTANCE_HIGH] = 0, [WEIR_IMPORTANCE_MEDIUM] = 1, [WEIR_IMPORTANCE_LOW] = 2};

    return (option->required ? 0 : 3) + ranks[option->importance];
}

/* Connect's order: those with no group come first, the most needed at their head. */
static int compare_options(const void *left_place, const void *right_place)
{
    const struct weir_option *left = ((const struct placed_option *)left_place)->option;
    const struct weir_option *right = ((const struct placed_option *)right_place)->option;

    if (left->group && right->group) {
        return left < right ? -1 : 1;
    }
    if (left->group || right->group) {
        return left->group ? 1 : -1;
    }
    return rank(left) != rank(right) ? rank(left) - rank(right) : strcmp(left->name, right->name);
}

static bool read_options(struct review *review, struct named_class *named,
                         const struct section *section)
{
    const struct plugin *plugin = named->class.plugin;
    const struct weir_option *tables[] = {
        plugin->about->options, plugin->kind == PLUGIN_TRANSFORM ? condition_options : NULL};
    void *targets[] = {arena_alloc(review->arena, 1, plugin->about->config_size), named};
    struct placed_option *options = NULL;
    size_t count = 0;
    bool is_valid = true;

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct weir_option *option = tables[i]; option && option->name; option++) {
            options = arena_extend(review->arena, options, count, sizeof *options);
            options[count++] = (struct placed_option){option, targets[i]};
        }
    }
    if (options) {
        qsort(options, count, sizeof *options, compare_options);
    }
    for (size_t i = 0; i < count; i++) {
        is_valid &=
            review_option(review, options[i].option, section, (int)i + 1, options[i].target);
    }
    named->class.fields = targets[0];
    return is_valid;
}

static void recommend_classes(struct review *review, const char *key, enum plugin_kind kind)
{
    json_t *names = json_object_get(review_value(review, key), "recommended_values");
    size_t count;
    const struct plugin *plugins = plugins_list(review->worker->plugins, &count);

    for (size_t i = 0; i < count; i++) {
        if (plugins[i].kind == kind) {
            json_array_append_new(names, json_string(plugins[i].about->name));
        }
    }
}

static void check_negation(struct review *review, const char *type_key, const char *prefix)
{
    const char *negate = arena_printf(review->arena, "%snegate", prefix);
    const char *predicate = arena_printf(review->arena, "%spredicate", prefix);

    if (json_object_get(review->values, negate) && !json_object_get(review->values, predicate)) {
        review_refuse(review, type_key,
                      "Config '%s' was provided but there is no config '%s' defining a predicate "
                      "to be negated.",
                      negate, predicate);
    }
}

static void read_named(struct review *review, enum plugin_kind kind, struct named_class *named)
{
    struct arena *arena = review->arena;
    bool is_transform = kind == PLUGIN_TRANSFORM;
    const char *prefix =
        arena_printf(arena, "%s.%s.", is_transform ? "transforms" : "predicates", named->alias);
    const char *key = arena_printf(arena, "%stype", prefix);
    struct section section = {.prefix = prefix,
                              .group = arena_printf(arena, "%s: %s",
                                                    is_transform ? "Transforms" : "Predicates",
                                                    named->alias)};
    struct weir_option type = {
        .name = "type",
        .type = WEIR_CLASS,
        .offset = offsetof(struct named_class, type),
        .required = true,
        .importance = WEIR_IMPORTANCE_HIGH,
        .width = WEIR_WIDTH_LONG,
        .display_name = arena_printf(arena, "%s type for %s", interface_name(kind), named->alias),
        .doc = is_transform ? "The transform's class." : "The predicate's class."};

    named->prefix = prefix;
    review_option(review, &type, &section, 0, named);
    recommend_classes(review, key, kind);
    section.naming = NAMING_BARE_IN_CHECKS;
    named->class.plugin = named->type ? classes_find(review, key, kind, named->type) : NULL;
    if (is_transform) {
        check_negation(review, key, prefix);
    }
    if (named->class.plugin && read_options(review, named, &section)) {
        try_out(review, key, named->class, CONVERTER_VALUE);
    }
}

/* The result ends with a zeroed entry. */
static struct named_class *read_all_named(struct review *review, enum plugin_kind kind,
                                          struct weir_list aliases)
{
    const char *key = kind == PLUGIN_TRANSFORM ? "transforms" : "predicates";
    bool is_valid = classes_check_aliases(review, key, aliases);
    size_t most = is_valid || aliases.count <= MOST_ALIASES ? aliases.count : 0;
    struct named_class *all = arena_alloc(review->arena, most + 1, sizeof *all);
    size_t count = 0;

    for (size_t i = 0; i < most; i++) {
        const char *type_key = arena_printf(review->arena, "%s.%s.type", key, aliases.items[i]);

        if (!is_url(aliases.items[i]) && !review_value(review, type_key)) {
            all[count].alias = aliases.items[i];
            read_named(review, kind, &all[count++]);
        }
    }
    return all;
}

static struct configured_plugin find_predicate(struct review *review,
                                               const struct named_class *transform,
                                               const struct named_class *predicates)
{
    while (predicates->alias && strcmp(predicates->alias, transform->predicate) != 0) {
        predicates++;
    }
    if (!predicates->alias) {
        review_refuse_value(review, arena_printf(review->arena, "%spredicate", transform->prefix),
                            "It is not one of the names in \"predicates\"");
    }
    return predicates->class;
}

void classes_read_steps(struct review *review, struct common_fields *fields)
{
    struct named_class *transforms = read_all_named(review, PLUGIN_TRANSFORM, fields->transforms);
    struct named_class *predicates = read_all_named(review, PLUGIN_PREDICATE, fields->predicates);
    struct transform_step *steps = NULL;
    size_t count = 0;

    for (const struct named_class *named = transforms; named->alias; named++) {
        steps = arena_extend(review->arena, steps, count, sizeof *steps);
        steps[count] = (struct transform_step){
            .alias = named->alias, .transform = named->class, .negate = named->negate};
        if (named->predicate) {
            steps[count].predicate = find_predicate(review, named, predicates);
        }
        count++;
    }
    fields->config.steps = steps;
    fields->config.step_count = count;
}
