#include "connect/runtime/topic_use.h"

#include "connect/runtime/used_topics.h"
#include "log/topics.h"

static bool matches_any(struct weir_list patterns, const char *name)
{
    bool matches = false;

    for (size_t i = 0; !matches && i < patterns.count; i++) {
        struct error unused; /* The config was validated. */
        struct pattern *pattern = pattern_compile(patterns.items[i], &unused);

        matches = pattern && pattern_matches(pattern, slice_of(name));
        pattern_free(pattern);
    }
    return matches;
}

static const struct topic_group *group_of(const struct connector_config *config, const char *name)
{
    const struct topic_group *group = config->topic_groups;
    const struct topic_group *fallback = group + config->topic_group_count - 1;

    while (group < fallback &&
           (!matches_any(group->include, name) || matches_any(group->exclude, name))) {
        group++;
    }
    return group;
}

static bool create(struct task *task, const char *name)
{
    const struct topic_group *group = group_of(task->config, name);
    struct topic_spec spec = {.name = name,
                              .partitions = (int32_t)group->partitions,
                              .replicas = (int32_t)group->replicas,
                              .config = group->config,
                              .admin_overrides = task->config->admin_overrides};
    struct error err;
    bool created;

    do {
        created = topics_create(worker_log(task->spec.worker), &spec, &err);
    } while (task_retries_log(task, created, &err) && !task->is_stopping);
    return created;
}

static bool track(struct task *task, const char *name)
{
    struct error err;
    bool is_added;

    do {
        is_added = used_topics_add(task->spec.used_topics, name, &err);
    } while (!task->is_stopping && task_retries_log(task, is_added, &err));
    return is_added;
}

static bool meet(struct task *task, const char *name)
{
    const struct worker_config *settings = worker_config_of(task->spec.worker);

    if (settings->creates_topics && task->config->topic_group_count && !create(task, name)) {
        return false;
    }
    return !settings->tracks_topics || task->is_abandoned || track(task, name);
}

bool topic_use_note(struct topic_use *use, const char *name)
{
    uint64_t resets = used_topics_resets(use->task->spec.used_topics);

    if (!use->met || resets != use->resets) {
        json_decref(use->met);
        use->met = json_object();
        use->resets = resets;
    } else if (use->last.length && strcmp(use->last.data, name) == 0) {
        return true;
    }
    if (!json_object_get(use->met, name) && !meet(use->task, name)) {
        return false;
    }
    json_object_set_new_nocheck(use->met, name, json_true());
    buffer_set(&use->last, slice_of(name));
    buffer_text(&use->last);
    return true;
}

void topic_use_free(struct topic_use *use)
{
    json_decref(use->met);
    buffer_free(&use->last);
}
