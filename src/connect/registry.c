#include "connect/registry.h"

#include <strings.h>

#include "postgres/postgres.h"

static const struct weir_source *const sources[] = {&postgres_source};

static bool names_class(const char *name, const struct weir_source *source)
{
    const char *dot = strrchr(source->about.name, '.');

    return strcasecmp(name, source->about.name) == 0 || (dot && strcasecmp(name, dot + 1) == 0);
}

static void refuse_class(const char *name, struct error *err)
{
    struct buffer list = {0};

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        buffer_printf(&list, "%s%s", i ? ", " : "", sources[i]->about.name);
        if (sources[i]->about.alias) {
            buffer_printf(&list, " (or \"%s\")", sources[i]->about.alias);
        }
    }
    error_set(err, ERROR_CONFIG, "unknown connector class \"%s\"", name);
    error_hint(err, "Set \"connector.class\" to one of: %s.", buffer_text(&list));
    buffer_free(&list);
}

const struct weir_source *registry_find(const char *name, bool *is_alias, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        *is_alias = sources[i]->about.alias && strcasecmp(name, sources[i]->about.alias) == 0;
        if (*is_alias || names_class(name, sources[i])) {
            return sources[i];
        }
    }
    refuse_class(name, err);
    return NULL;
}
