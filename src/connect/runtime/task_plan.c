#include "connect/runtime/task_plan.h"

#include "base/json.h"
#include "base/logger.h"
#include "connect/runtime/sink_task.h"
#include "connect/runtime/source_task.h"
#include "connect/runtime/views/sink_inputs.h"

enum {
    MOST_TASKS = 64 /* Of one connector. Each has a thread, and on Kafka a client. */
};

static uint32_t most_tasks(const struct connector_config *config)
{
    if (config->max_tasks <= MOST_TASKS) {
        return (uint32_t)config->max_tasks;
    }
    logger_write(LOGGER_WARNING, "connector \"%s\" runs at most %d tasks", config->name,
                 MOST_TASKS);
    return MOST_TASKS;
}

/* Returns the name of the tasks' class. */
static const char *count_tasks(const struct connector_config *config, struct task_plan *plan)
{
    const struct plugin *plugin = config->connector.plugin;

    if (plugin->kind == PLUGIN_SINK) {
        plan->run = sink_task_run;
        plan->count = most_tasks(config);
        return plugin->sink->task_class_name;
    }
    const struct weir_source_task *class = config->has_records ? plugin->source->task : NULL;

    plan->run = class ? source_task_run : NULL;
    plan->count =
        class && class->count ? class->count(config->connector.fields, most_tasks(config)) : 1;
    return class ? class->class_name : NULL;
}

static bool check_count(const struct connector_config *config, size_t count, struct error *err)
{
    if (count <= MOST_TASKS &&
        (!config->enforces_max_tasks || (int64_t)count <= config->max_tasks)) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "connector \"%s\" wants %zu tasks, which is more than allowed",
              config->name, count);
    error_hint(err, "Raise tasks.max, up to %d.", MOST_TASKS);
    return false;
}

struct task_plan task_plan_make(struct worker *worker, json_t *values)
{
    struct error err;
    struct connector_config *config = connector_config_read(worker_config_of(worker), values, &err);
    struct task_plan plan = {0};

    if (!config) {
        return (struct task_plan){.failure = json_of_error(&err)};
    }
    const char *class_name = count_tasks(config, &plan);

    if (check_count(config, plan.count, &err)) {
        plan.can_spread = worker_link(worker) && plan.run &&
                          (plan.run != sink_task_run || sink_inputs_are_topics(worker, config));
        plan.task_config = json_deep_copy(values);
        json_object_set_new(
            plan.task_config, "task.class",
            json_string(class_name ? class_name : config->connector.plugin->about->name));
    } else {
        plan = (struct task_plan){.failure = json_of_error(&err)};
    }
    connector_config_destroy(config);
    return plan;
}

void task_plan_free(struct task_plan *plan)
{
    json_decref(plan->task_config);
    json_decref(plan->failure);
}

const char *task_plan_type(const struct worker_config *settings, json_t *config)
{
    const char *name = json_string_value(json_object_get(config, "connector.class"));
    struct error unused;
    const struct plugin *plugin =
        name ? plugins_find(settings->plugins, PLUGIN_SOURCE | PLUGIN_SINK, name, &unused) : NULL;

    return !plugin ? "unknown" : plugin->kind == PLUGIN_SINK ? "sink" : "source";
}
