#include "connect/config/java_settings.h"

#include <fnmatch.h>

#include "base/logger.h"
#include "base/text.h"

struct java_settings {
    const char *names[12]; /* As in a shell's patterns. */
    const char *reason;
    bool is_refused; /* Unless it is empty. */
};

static const struct java_settings groups[] = {
    {{"config.storage.*", "status.storage.*"},
     "Weir keeps connectors' configs and states with the rest of its catalog.",
     false},
    {{"offset.storage.file.filename"},
     "Weir keeps offsets in offset.storage.topic, and does not read a standalone worker's file.",
     false},
    {{"offset.storage.*"},
     "Weir creates the offsets topic compacted, with the log's other defaults.",
     false},
    {{"session.timeout.ms", "heartbeat.interval.ms", "rebalance.timeout.ms",
      "worker.sync.timeout.ms", "worker.unsync.backoff.ms", "connect.protocol",
      "scheduled.rebalance.max.delay.ms", "inter.worker.*"},
     "Weir joins no group of Java workers.",
     false},
    {{"plugin.discovery"}, "Weir loads each shared object in plugin.path.", false},
    {{"metrics.*", "metric.reporters", "auto.include.jmx.reporter"},
     "Weir has no JMX metrics.",
     false},
    {{"internal.key.converter*", "internal.value.converter*"},
     "Offsets are always JSON with no schemas.",
     false},
    {{"rest.host.name", "rest.port"}, "As in Connect since 3.0, \"listeners\" sets that.", false},
    {{"rest.extension.classes"},
     "Weir runs no Java. For authentication, see \"weir credential\".",
     true},
    {{"response.http.headers.config"}, "Weir adds no headers of yours to its answers.", true},
    {{"admin.listeners", "admin.listeners.https.*"},
     "Weir serves /admin wherever it serves the rest of the API.",
     true},
};

static const struct java_settings *find_group(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const char *const *pattern = groups[i].names; *pattern; pattern++) {
            if (fnmatch(*pattern, name, 0) == 0) {
                return &groups[i];
            }
        }
    }
    return NULL;
}

bool java_setting_exists(const char *name)
{
    return find_group(name) != NULL;
}

bool java_setting_check(const char *name, const char *value, struct error *err)
{
    const struct java_settings *group = find_group(name);
    /* An empty admin.listeners turns those routes off. */
    bool asks_nothing =
        text_trim(slice_of(value)).length == 0 && strcmp(name, "admin.listeners") != 0;

    if (!group->is_refused) {
        logger_write(LOGGER_WARNING, "setting \"%s\" has no effect. %s", name, group->reason);
    } else if (!asks_nothing) {
        error_set(err, ERROR_CONFIG, "setting \"%s\" is not supported", name);
        error_cause(err, "%s", group->reason);
        error_hint(err, "Remove the setting.");
        return false;
    }
    return true;
}
