/* ASSERT TOPIC and ASSERT SCHEMA, which wait for something outside to exist, or to go. */
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "catalog/ksql/runners.h"
#include "format/registry/client.h"
#include "log/topics.h"

enum {
    USUAL_TIMEOUT_MS = 1000,
    LONGEST_TIMEOUT_MS = 600000,
    RETRY_MS = 50,
};

/* False, with an error, while the assertion does not hold. */
typedef bool assertion_check(struct execution *execution);

static bool is_interrupted(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->list_lock);

    bool result = catalog->is_interrupted;

    pthread_mutex_unlock(&catalog->list_lock);
    return result;
}

static bool await(struct execution *execution, assertion_check *check)
{
    int64_t timeout_ms = execution->statement->timeout_ms;
    int64_t deadline_ms = clock_steady_ms() + (timeout_ms < 0 ? USUAL_TIMEOUT_MS : timeout_ms);

    if (timeout_ms > LONGEST_TIMEOUT_MS) {
        error_set(execution->err, ERROR_INVALID, "an assertion waits for at most 10 minutes");
        return false;
    }
    while (!check(execution)) {
        if (clock_steady_ms() >= deadline_ms || is_interrupted(execution->catalog)) {
            execution->code = KSQL_ASSERTION_FAILED;
            return false;
        }
        usleep(RETRY_MS * 1000);
    }
    return true;
}

static bool check_number(struct execution *execution, const struct sql_property *property,
                         int32_t actual)
{
    int64_t wanted;

    if (text_to_integer(slice_of(property->value), &wanted) && wanted == actual) {
        return true;
    }
    error_set(execution->err, ERROR_INVALID,
              "Mismatched configuration for topic %s: For config %s, expected %s got %d",
              execution->name->text, property->key.text, property->value, actual);
    return false;
}

static bool check_topic(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;
    const char *topic = execution->name->text;
    int32_t count;
    bool exists = topics_count_partitions(execution->catalog->log, topic, &count, execution->err);

    if (!exists && execution->err->code != ERROR_NOT_FOUND) {
        return false;
    }
    if (exists == statement->asserts_absence) {
        error_set(execution->err, ERROR_INVALID, "Topic %s %s", topic,
                  exists ? "exists" : "does not exist");
        return false;
    }
    for (size_t i = 0; exists && i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];
        int32_t actual = count;

        if ((strcasecmp(property->key.text, "replicas") == 0 &&
             !topics_count_replicas(execution->catalog->log, topic, &actual, execution->err)) ||
            !check_number(execution, property, actual)) {
            return false;
        }
    }
    return true;
}

json_t *run_assert_topic(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;

    for (size_t i = 0; i < statement->property_count; i++) {
        const char *key = statement->properties[i].key.text;

        if (strcasecmp(key, "partitions") != 0 && strcasecmp(key, "replicas") != 0) {
            return execution_refuse(execution, ERROR_INVALID,
                                    "Cannot assert unknown topic property: %s", key);
        }
    }
    return await(execution, check_topic)
               ? json_pack("{ss ss sb}", "@type", "assert_topic", "topicName",
                           execution->name->text, "exists", !statement->asserts_absence)
               : NULL;
}

static bool find_schema(const struct execution *execution, struct weir_error *failure)
{
    struct registry *registry = registry_open(execution->catalog->ksql->settings->registry);
    const char *subject = execution->name->text;
    int64_t id = execution->statement->schema_id;
    struct registry_schema schema;
    int32_t version = 0;
    bool exists = id < 0 ? registry_fetch_latest(registry, subject, &schema, failure)
                  : !subject
                      ? registry_fetch(registry, (int32_t)id, &schema, failure)
                      : registry_find_version(registry, subject, (int32_t)id, &version, failure) &&
                            version > 0;

    registry_close(registry);
    return exists;
}

static bool check_schema(struct execution *execution)
{
    struct weir_error failure = {0};
    bool exists = find_schema(execution, &failure);

    if (!exists && failure.retriable) {
        error_set(execution->err, ERROR_UNAVAILABLE, "%s", failure.message);
        return false;
    }
    error_set(execution->err, ERROR_INVALID, "The schema %s", exists ? "exists" : "does not exist");
    return exists != execution->statement->asserts_absence;
}

json_t *run_assert_schema(struct execution *execution)
{
    const struct sql_statement *statement = execution->statement;

    if ((!statement->name.count && statement->schema_id < 0) || statement->schema_id > INT32_MAX) {
        return execution_refuse(execution, ERROR_INVALID,
                                "ASSERT SCHEMA statement must include a subject name or id");
    }
    if (!execution->catalog->ksql->settings->registry) {
        execution_refuse(execution, ERROR_CONFIG, "ASSERT SCHEMA needs a schema registry");
        error_hint(execution->err, "Set ksql.schema.registry.url in the server's settings.");
        return NULL;
    }
    return await(execution, check_schema)
               ? json_pack("{ss ss? so? sb}", "@type", "assert_schema", "subject",
                           execution->name->text, "id",
                           statement->schema_id < 0 ? NULL : json_integer(statement->schema_id),
                           "exists", !statement->asserts_absence)
               : NULL;
}
