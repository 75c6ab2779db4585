#include "mysql/converters.h"

#include <strings.h>

#define TO_BOOLEAN "converters.TinyIntOneToBooleanConverter"

/* Empty if it is not set. */
static const char *value_of(struct weir_family keys, const char *key)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (strcmp(keys.members[i].name, key) == 0 && keys.members[i].value) {
            return keys.members[i].value;
        }
    }
    return "";
}

static bool add_converter(struct my_converters *converters, const char *name,
                          struct weir_family keys, struct arena *arena, struct error *err)
{
    const char *selector_key = arena_printf(arena, "%s.selector", name);
    const char *selector = value_of(keys, selector_key);
    const char *type = value_of(keys, arena_printf(arena, "%s.type", name));
    const char *checker = value_of(keys, arena_printf(arena, "%s.length.checker", name));
    bool checks_width = !*checker || strcasecmp(checker, "true") == 0;

    if (strcmp(type, "io.debezium.connector.binlog." TO_BOOLEAN) != 0 &&
        strcmp(type, "io.debezium.connector.mysql." TO_BOOLEAN) != 0) {
        error_set(err, ERROR_CONFIG, "converter \"%s\" is not supported", name);
        error_cause(err, "Weir cannot run Java classes.");
        error_hint(err, "\"%s.type\" can only be io.debezium.connector.binlog." TO_BOOLEAN ".",
                   name);
        return false;
    }
    return name_filter_add_list(checks_width ? &converters->of_width_one
                                             : &converters->of_any_width,
                                selector_key, *selector ? selector : ".*", err);
}

bool my_converters_init(struct my_converters *converters, struct weir_list names,
                        struct weir_family keys, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < names.count; i++) {
        if (!add_converter(converters, names.items[i], keys, arena, err)) {
            return false;
        }
    }
    return true;
}

void my_converters_free(struct my_converters *converters)
{
    name_filter_free(&converters->of_width_one);
    name_filter_free(&converters->of_any_width);
}

bool my_converters_make_boolean(const struct my_converters *converters, const char *table,
                                const struct my_column *column, struct arena *arena)
{
    if (strcmp(column->type_name, "TINYINT") != 0 || column->is_zerofill) {
        return false;
    }
    const char *name = arena_printf(arena, "%s.%s", table, column->name);

    return name_filter_matches(&converters->of_any_width, name) ||
           (column->length == 1 && name_filter_matches(&converters->of_width_one, name));
}
