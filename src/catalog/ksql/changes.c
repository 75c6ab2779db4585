/* What the runners share: the same steps either change the catalog, or only rehearse that. */
#include "catalog/ksql/runners.h"
#include "log/topics.h"

const char *execution_name(struct execution *execution)
{
    return sql_name_upper(execution->name, &execution->arena);
}

const struct object *execution_source(struct execution *execution)
{
    return execution->statement->name.count == 1
               ? metastore_find(execution->metastore, OBJECT_SOURCE, execution_name(execution))
               : NULL;
}

struct resolver execution_resolver(struct execution *execution, bool is_locked)
{
    return (struct resolver){.catalog = execution->catalog,
                             .metastore = execution->metastore,
                             .arena = &execution->arena,
                             .is_locked = is_locked};
}

json_t *execution_refuse(struct execution *execution, enum error_code code, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    error_set(execution->err, code, "%s", buffer_text(&message));
    buffer_free(&message);
    return execution_locate_failure(execution);
}

uint32_t execution_new_id(struct execution *execution)
{
    struct session *session = execution->session;

    return session->is_rehearsal ? execution->catalog->last_id + ++session->id_count
                                 : entries_new_id(execution->catalog);
}

bool execution_put(struct execution *execution, struct metastore *next, uint32_t id, json_t *record)
{
    struct object *object = object_create(id, record, execution->err);

    if (object) {
        metastore_put(next, object);
    }
    return object != NULL;
}

bool execution_commit(struct execution *execution, struct metastore *next, bool is_whole)
{
    struct session *session = execution->session;

    if (is_whole && session->is_rehearsal) {
        metastore_release(session->metastore);
        session->metastore = next;
        return true;
    }
    bool is_committed = is_whole && ksql_state_commit(execution->catalog, next, execution->err);

    metastore_release(next);
    if (!session->is_rehearsal) {
        ksql_state_sweep_views(execution->catalog);
    }
    return is_committed;
}

bool execution_count_partitions(struct execution *execution, const char *topic, int32_t *count)
{
    json_t *rehearsed = json_object_get(execution->session->topics, topic);

    if (!rehearsed) {
        return topics_count_partitions(execution->catalog->log, topic, count, execution->err);
    }
    *count = (int32_t)json_integer_value(rehearsed);
    error_set(execution->err, ERROR_NOT_FOUND, "topic \"%s\" does not exist", topic);
    return *count > 0;
}
