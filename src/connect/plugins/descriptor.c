#include "connect/plugins/descriptor.h"

#include "base/options.h"
#include "base/text.h"

enum {
    LARGEST_CONFIG = 1 << 20
};

static bool is_text(const char *text)
{
    return !text || text_is_utf8(slice_of(text));
}

static bool is_name(const char *text)
{
    return text && text[0] && is_text(text);
}

/* SIZE_MAX for a type that this release does not know. */
static size_t field_size(enum weir_option_type type)
{
    switch (type) {
    case WEIR_STRING:
    case WEIR_SECRET:
    case WEIR_URL:
    case WEIR_CHOICE:
    case WEIR_CLASS:
    case WEIR_PATH:
        return sizeof(const char *);
    case WEIR_INT:
    case WEIR_SIZE:
        return sizeof(int64_t);
    case WEIR_BOOLEAN:
        return sizeof(bool);
    case WEIR_LIST:
        return sizeof(struct weir_list);
    case WEIR_FAMILY:
        return sizeof(struct weir_family);
    case WEIR_REFUSED:
        return 0;
    }
    return SIZE_MAX;
}

static bool has_valid_default(const struct weir_class *about, const struct weir_option *option)
{
    struct arena arena = {0};
    void *fields = arena_alloc(&arena, 1, about->config_size);
    bool is_valid = !option->default_value ||
                    option_read(option, option->default_value, fields, &arena) == OPTION_VALID;

    arena_free(&arena);
    return is_valid;
}

static const char *option_flaw(const struct weir_class *about, const struct weir_option *option)
{
    size_t size = option->is_nullable && option->type == WEIR_INT ? sizeof(struct weir_nullable_int)
                                                                  : field_size(option->type);

    if (size == SIZE_MAX || option->importance > WEIR_IMPORTANCE_LOW ||
        option->width > WEIR_WIDTH_LONG) {
        return "has an unknown type, importance or width";
    }
    if (size > about->config_size || option->offset > about->config_size - size) {
        return "lies outside config_size";
    }
    if (options_find(about->options, option->name) != option) {
        return "is listed twice";
    }
    if (!is_name(option->name) || !is_text(option->doc) || !is_text(option->default_value) ||
        !is_text(option->group) || !is_text(option->display_name)) {
        return "has a text that is not UTF-8";
    }
    if (option->type == WEIR_REFUSED && !option->doc) {
        return "is refused with no doc that says why";
    }
    if (option->type == WEIR_CHOICE && !(option->choices && option->choices[0])) {
        return "has no choices";
    }
    if ((option->type == WEIR_INT || option->type == WEIR_SIZE) && option->min >= option->max) {
        return "needs a max above its min";
    }
    return has_valid_default(about, option) ? NULL : "has an invalid default";
}

static bool is_whole_capture(const struct weir_capture *capture)
{
    return capture->open && capture->create && capture->run && capture->stop && capture->drop &&
           capture->close && capture->list_tables && capture->describe_table &&
           capture->check_table && capture->add_table && capture->remove_table && capture->barrier;
}

static const char *source_flaw(const struct weir_source *source)
{
    const struct weir_source_task *task = source->task;

    if (!task && !source->capture) {
        return "A source needs a task or a capture.";
    }
    if (task && source->capture && !source->wants_records) {
        return "A source with both a task and a capture needs wants_records.";
    }
    if (task && !(is_name(task->class_name) && task->start && task->poll && task->stop)) {
        return "A source's task needs class_name, start, poll and stop.";
    }
    return !source->capture || is_whole_capture(source->capture)
               ? NULL
               : "A capture needs every function.";
}

static const char *class_flaw(const struct plugin *plugin)
{
    const struct weir_sink *sink = plugin->sink;

    if (plugin->about->config_size > LARGEST_CONFIG) {
        return "Its config_size is over 1 MB.";
    }
    if (!is_text(plugin->about->alias) || !is_text(plugin->about->version)) {
        return "Its alias or version is not UTF-8.";
    }
    switch (plugin->kind) {
    case PLUGIN_SOURCE:
        return source_flaw(plugin->source);
    case PLUGIN_SINK:
        return is_name(sink->task_class_name) && sink->start && sink->put && sink->stop
                   ? NULL
                   : "A sink needs task_class_name, start, put and stop.";
    case PLUGIN_TRANSFORM:
        return plugin->transform->apply ? NULL : "A transform needs apply.";
    case PLUGIN_PREDICATE:
        return plugin->predicate->test ? NULL : "A predicate needs test.";
    default:
        return NULL;
    }
}

bool descriptor_check(const struct plugin *plugin, struct error *err)
{
    const struct weir_class *about = plugin->about;

    if (!is_name(about->name)) {
        error_set(err, ERROR_CONFIG, "a %s has no name", plugin_kind_name(plugin->kind));
        return false;
    }
    const char *flaw = class_flaw(plugin);

    error_set(err, ERROR_CONFIG, "class \"%s\" is malformed", about->name);
    if (flaw) {
        error_cause(err, "%s", flaw);
        return false;
    }
    for (const struct weir_option *option = about->options; option && option->name; option++) {
        flaw = option_flaw(about, option);
        if (flaw) {
            error_cause(err, "Its option \"%s\" %s.", option->name, flaw);
            return false;
        }
    }
    return true;
}
