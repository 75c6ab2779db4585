/* A properties file, as far as Weir reads it before it opens anything. */
#include "base/properties.h"
#include "base/text.h"
#include "cli/settings.h"
#include "connect/config/redaction.h"
#include "fuzz.h"

/* A provider would read files, and remember what they hold until the process ends. */
static void drop_providers(json_t *values, struct arena *arena)
{
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe (values, next, name, value) {
        redaction_of_value(json_string_value(value), WEIR_URL, arena);
        if (strstr(name, "config.providers")) {
            json_object_del(values, name);
        }
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice text = {data, size};
    struct arena arena = {0};
    json_t *values = json_object();
    struct settings settings = {0};
    struct error err;

    if (text_is_utf8(text) && properties_parse(arena_text(&arena, text), values, &err)) {
        drop_providers(values, &arena);
        (void)!settings_load(NULL, values, &arena, &settings, &err);
        settings_free(&settings);
    }
    json_decref(values);
    arena_free(&arena);
    return 0;
}
