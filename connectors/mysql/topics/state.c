#include "mysql/topics/state.h"

#include <poll.h>

#include "base/clock.h"
#include "debezium/snapshot.h"
#include "format/record/workspace.h"

struct debezium_origin my_task_present_origin(const struct my_task *task,
                                              struct weir_datum fields[MY_SOURCE_FIELD_COUNT])
{
    const struct my_position *position = &task->reader.point.position;

    memset(fields, 0, MY_SOURCE_FIELD_COUNT * sizeof *fields);
    fields[MY_SOURCE_SERVER_ID] = datum_integer(WEIR_DATUM_INT64, 0);
    fields[MY_SOURCE_FILE] = datum_string(slice_of(position->file));
    fields[MY_SOURCE_POSITION] = datum_integer(WEIR_DATUM_INT64, (int64_t)position->offset);
    fields[MY_SOURCE_ROW] = datum_integer(WEIR_DATUM_INT32, 0);
    return (struct debezium_origin){.time_us = clock_wall_ms() * 1000, .fields = fields};
}

bool my_task_captures(const struct my_task *task, struct my_name name)
{
    return my_settings_select_table(&task->settings, name) ||
           debezium_is_signal_table(&task->config->debezium, name.database, name.table);
}

bool my_task_is_ending(const struct my_task *task)
{
    struct pollfd stop = {.fd = task->host->stop_descriptor, .events = POLLIN};

    return task->emitter.is_ending || poll(&stop, 1, 0) > 0;
}

bool my_task_mode_is(const struct my_task *task, const char *snapshot_mode)
{
    return strcmp(task->config->debezium.snapshot_mode, snapshot_mode) == 0;
}

bool my_task_has_gtids(const struct my_task *task)
{
    return task->server.has_gtids && task->reader.point.gtids.count > 0;
}

bool my_task_open_link(const struct my_task *task, struct my_link *link, struct error *err)
{
    const char *rest = task->config->debezium.initial_statements;
    struct arena arena = {0};
    bool is_open = my_link_open(link, err);

    for (const char *statement; is_open && (statement = debezium_next_statement(&rest, &arena));) {
        is_open = my_link_run(link, statement, err);
    }
    arena_free(&arena);
    /* Values are decoded on these terms, whatever the statements chose. */
    return is_open &&
           my_link_run(
               link, "SET NAMES utf8mb4, time_zone = '+00:00', character_set_results = NULL", err);
}

void my_task_log(const struct my_task *task, enum weir_log_level level, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    task->host->log(task->host, level, buffer_text(&line));
    buffer_free(&line);
}

struct arena *my_task_arena(const struct my_task *task)
{
    return workspace_arena(task->host->workspace);
}
