/* The checks of topics.h, for whoever creates or drops the connector. */
#include "postgres/topics/continuity.h"
#include "postgres/topics/publishing.h"
#include "postgres/topics/topics.h"

bool pg_topics_check_config(const struct pg_config *config, struct error *err)
{
    struct pg_settings settings = {0};
    struct name_filter prefixes = {0};
    bool is_valid = pg_settings_init(&settings, config, NULL, err) &&
                    debezium_check_config(&settings.selection, err) &&
                    pg_publishing_check(config, err) &&
                    name_filter_compile(&prefixes, "message.prefix", config->message_include,
                                        config->message_exclude, err);

    name_filter_free(&prefixes);
    pg_settings_free(&settings);
    return is_valid;
}

static bool judge_tables(const struct pg_config *config, const struct pg_census *census,
                         struct weir_host *host, struct error *err)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct pg_entry *entry = &census->entries[i];
        struct buffer text = {0};

        if (!entry->is_captured || !entry->flawed) {
            continue;
        }
        pg_entry_explain(entry, err);
        if (pg_publishing_insists(config)) {
            return false;
        }
        error_format(err, &text);
        host->warn(host, buffer_text(&text));
        buffer_free(&text);
    }
    return true;
}

bool pg_topics_check_tables(const struct pg_config *config, struct pg_link *link,
                            struct weir_host *host, struct error *err)
{
    struct pg_settings settings = {0};
    struct pg_census census = {0};
    bool fits = pg_settings_init(&settings, config, NULL, err) &&
                pg_census_take(&census, &settings, link, err) &&
                (!census.is_managed || !pg_streams(config) || config->replica_identities ||
                 judge_tables(config, &census, host, err));

    if (strcmp(config->plugin, "pgoutput") != 0) {
        host->warn(host,
                   "Weir decodes with pgoutput, whatever \"plugin.name\" says. The events are "
                   "the same, but a slot of another plugin cannot be taken over.");
    }
    arena_free(&census.arena);
    pg_settings_free(&settings);
    return fits;
}

void pg_topics_warn_of_slot(const struct pg_config *config, struct weir_host *host)
{
    struct buffer text = {0};

    if (pg_streams(config) && !config->drops_slot_on_stop) {
        buffer_printf(&text,
                      "The topics' replication slot remains with their offsets, and keeps WAL. If "
                      "nothing will read it again, run: SELECT pg_drop_replication_slot('%s');",
                      pg_topic_slot(config));
        host->warn(host, buffer_text(&text));
    }
    buffer_free(&text);
}
