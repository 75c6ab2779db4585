#include <stdlib.h>

#include "base/text.h"
#include "log/backend.h"

enum {
    LONGEST_NAME = 249
};

struct topic_scan {
    struct log *log;
    char *name;
    int64_t *positions;
    int32_t count;
    bool keeps_client;
    void *client;
};

bool topics_check_name(const char *name, struct error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(name);

    if (length > 0 && length <= LONGEST_NAME && strspn(name, allowed) == length &&
        strcmp(name, ".") != 0 && strcmp(name, "..") != 0) {
        return true;
    }
    struct slice shown = text_truncate(slice_of(name), LONGEST_NAME + 1);

    error_set(err, ERROR_DATA, "\"%.*s\" is not a valid name for a topic", SLICE_ARGUMENTS(shown));
    error_hint(err, "Use 1 to %d ASCII letters, digits, '.', '_' and '-', but not \".\" or \"..\".",
               LONGEST_NAME);
    return false;
}

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) >= strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

bool topics_is_internal(struct log *log, const char *name)
{
    return log->backend->is_remote &&
           (strcmp(name, "__consumer_offsets") == 0 || strcmp(name, "__transaction_state") == 0 ||
            ends_with(name, CHANGELOG_SUFFIX) || strstr(name, CHANGELOG_SUFFIX "-") ||
            ends_with(name, COMMANDS_SUFFIX) || ends_with(name, BULLETIN_SUFFIX) ||
            ends_with(name, REPARTITION_SUFFIX));
}

bool topics_refuse_missing(const char *name, struct error *err)
{
    error_set(err, ERROR_NOT_FOUND, "topic \"%s\" does not exist", name);
    return false;
}

bool topics_check_admin_setting(struct log *log, const char *name, const char *value,
                                struct error *err)
{
    return log->backend->check_setting(CLIENT_ADMIN, name, value, err);
}

bool topics_create(struct log *log, const struct topic_spec *spec, struct error *err)
{
    return topics_check_name(spec->name, err) && log->backend->topics->create(log, spec, err);
}

bool topics_count_partitions(struct log *log, const char *name, int32_t *count, struct error *err)
{
    return topics_check_name(name, err) &&
           log->backend->topics->count_partitions(log, name, count, err);
}

bool topics_count_replicas(struct log *log, const char *name, int32_t *count, struct error *err)
{
    *count = 1;
    return !log->backend->topics->count_replicas ||
           (topics_check_name(name, err) &&
            log->backend->topics->count_replicas(log, name, count, err));
}

bool topics_read_ranges(struct log *log, const char *name, struct offset_range *ranges,
                        int32_t count, struct error *err)
{
    return topics_check_name(name, err) &&
           log->backend->topics->read_ranges(log, name, ranges, count, err);
}

bool topics_read_config(struct log *log, const char *name, json_t *config, struct error *err)
{
    return topics_check_name(name, err) &&
           log->backend->topics->read_config(log, name, config, err);
}

bool topics_configure(struct log *log, const char *name, json_t *config, struct error *err)
{
    return topics_check_name(name, err) && log->backend->topics->configure(log, name, config, err);
}

bool topics_list(struct log *log, json_t *names, struct error *err)
{
    return log->backend->topics->list(log, names, err);
}

bool topics_delete(struct log *log, const char *name, struct error *err)
{
    /* It would take a later topic of that name for this one. */
    appender_close(log);
    return topics_check_name(name, err) && log->backend->topics->remove(log, name, err);
}

struct topic_scan *topic_scan_open(struct log *log, const char *name)
{
    struct topic_scan *scan = memory_alloc(1, sizeof *scan);

    scan->log = log;
    scan->name = memory_string(name);
    return scan;
}

static void know_partitions(struct topic_scan *scan, int32_t count)
{
    if (count > scan->count) {
        scan->positions = memory_resize(scan->positions, (size_t)count, sizeof *scan->positions);
    }
    while (scan->count < count) {
        scan->positions[scan->count++] = 0;
    }
}

bool topic_scan_run(struct topic_scan *scan, topic_visitor *visit, void *context, struct error *err)
{
    int32_t count;

    if (!topics_count_partitions(scan->log, scan->name, &count, err)) {
        return false;
    }
    know_partitions(scan, count);
    if (scan->keeps_client) {
        return scan->log->backend->topics->scan_keeping(
            scan->log, &scan->client, scan->name, scan->positions, count, visit, context, err);
    }
    return scan->log->backend->topics->scan(scan->log, scan->name, scan->positions, count, visit,
                                            context, err);
}

const int64_t *topic_scan_positions(const struct topic_scan *scan, int32_t *count)
{
    *count = scan->count;
    return scan->positions;
}

void topic_scan_seek(struct topic_scan *scan, const int64_t *positions, int32_t count)
{
    know_partitions(scan, count);
    for (int32_t i = 0; i < count; i++) {
        scan->positions[i] = positions[i];
    }
}

void topic_scan_keep_connected(struct topic_scan *scan)
{
    scan->keeps_client = scan->log->backend->topics->scan_keeping != NULL;
}

void topic_scan_close(struct topic_scan *scan)
{
    if (scan->client) {
        scan->log->backend->topics->close_kept(scan->client);
    }
    free(scan->positions);
    free(scan->name);
    free(scan);
}
