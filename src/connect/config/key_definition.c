#include "connect/config/key_definition.h"

#include <string.h>

const char *key_type_name(const struct weir_option *option)
{
    switch (option->type) {
    case WEIR_SECRET:
        return "PASSWORD";
    case WEIR_BOOLEAN:
        return "BOOLEAN";
    case WEIR_LIST:
        return "LIST";
    case WEIR_CLASS:
        return "CLASS";
    case WEIR_INT:
        return option->max <= INT16_MAX ? "SHORT" : option->max <= INT32_MAX ? "INT" : "LONG";
    default:
        return "STRING";
    }
}

static json_t *group_name(const struct weir_option *option, const struct section *section)
{
    if (section->group && option->group) {
        return json_sprintf("%s: %s", section->group, option->group);
    }
    const char *name = section->group ? section->group : option->group;

    return name ? json_string(name) : json_null();
}

int key_order(const struct weir_option *options, size_t index, const struct section *section)
{
    const char *group = options[index].group;
    int order = section->first_order;

    for (size_t i = 0; group && i < index; i++) {
        order += section->first_order || (options[i].group && strcmp(options[i].group, group) == 0);
    }
    return group ? order : -1;
}

json_t *key_definition(const struct weir_option *option, const struct section *section, int order)
{
    static const char *const importances[] = {
        [WEIR_IMPORTANCE_MEDIUM] = "MEDIUM",
        [WEIR_IMPORTANCE_HIGH] = "HIGH",
        [WEIR_IMPORTANCE_LOW] = "LOW",
    };
    static const char *const widths[] = {
        [WEIR_WIDTH_NONE] = "NONE",
        [WEIR_WIDTH_SHORT] = "SHORT",
        [WEIR_WIDTH_MEDIUM] = "MEDIUM",
        [WEIR_WIDTH_LONG] = "LONG",
    };
    bool is_required = option->required || strcmp(option->name, KEY_CONVERTER_TYPE) == 0;
    bool hides_default = option->type == WEIR_SECRET && option->default_value;

    return json_pack("{s:o, s:s, s:b, s:s?, s:s, s:s?, s:o, s:s, s:s, s:[], s:i}", "name",
                     json_sprintf("%s%s", section->prefix ? section->prefix : "", option->name),
                     "type", key_type_name(option), "required", is_required, "default_value",
                     hides_default ? "[hidden]" : option->default_value, "importance",
                     importances[option->importance], "documentation", option->doc, "group",
                     group_name(option, section), "width", widths[option->width], "display_name",
                     option->display_name ? option->display_name : option->name, "dependents",
                     "order", order);
}
