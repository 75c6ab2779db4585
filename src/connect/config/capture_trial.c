/* Opens a capture connector with a host that keeps nothing, to hear what it says of its config. */
#include "base/paths.h"
#include "base/plugin_error.h"
#include "connect/config/parts.h"

struct trial_host {
    struct weir_host interface;
    struct weir_list allowed_paths;
};

static bool check_path(struct weir_host *host, const char *path, struct weir_error *err)
{
    return paths_check_for_plugin(((struct trial_host *)host)->allowed_paths, path, err);
}

static void ignore_line(struct weir_host *host, enum weir_log_level level, const char *message)
{
    (void)host;
    (void)level;
    (void)message;
}

static void ignore_warning(struct weir_host *host, const char *message)
{
    (void)host;
    (void)message;
}

static void ignore_trouble(struct weir_host *host, const struct weir_error *trouble)
{
    (void)host;
    (void)trouble;
}

static void ignore_fact(struct weir_host *host, const char *key, const char *value)
{
    (void)host;
    (void)key;
    (void)value;
}

static char *recall_nothing(struct weir_host *host, const char *key)
{
    (void)host;
    (void)key;
    return NULL;
}

static char *have_no_position(struct weir_host *host)
{
    (void)host;
    return NULL;
}

/* The first of its keys that the message quotes, so that a form can mark it. */
static const char *key_blamed(struct review *review, const struct weir_class *about,
                              const char *message)
{
    const char *key = "connector.class";
    const char *first = NULL;

    for (const struct weir_option *option = about->options; option && option->name; option++) {
        const char *place = strstr(message, arena_printf(review->arena, "\"%s\"", option->name));

        if (place && (!first || place < first)) {
            first = place;
            key = option->name;
        }
    }
    return key;
}

void capture_trial_run(struct review *review, const struct connector_config *config)
{
    const struct weir_source *source = config->connector.plugin->source;
    struct weir_host interface = {.connector_name = config->name,
                                  .instance = "0000000000000000",
                                  .is_short_form = config->is_short_form,
                                  .log = ignore_line,
                                  .warn = ignore_warning,
                                  .set_trouble = ignore_trouble,
                                  .check_path = check_path,
                                  .remember = ignore_fact,
                                  .recall = recall_nothing,
                                  .position = have_no_position};
    struct trial_host host = {interface, review->worker->allowed_paths};
    struct weir_error refusal = {0};
    void *opened = source->capture->open(config->connector.fields, &host.interface, &refusal);
    struct error why;

    if (opened) {
        source->capture->close(opened);
        return;
    }
    plugin_error_import(&refusal, ERROR_CONFIG, &why);
    review_refuse_for(review, key_blamed(review, &source->about, why.message), &why);
}
