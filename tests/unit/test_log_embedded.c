/* What only the embedded log does. Retention and compaction are tested end to end. */
#include "support/log_rig.h"

static void test_a_transaction_is_bounded_by_buffer_memory(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    struct topic_record record = log_rig_record(topic, 0, NULL, "twenty bytes of text");
    int sent = 0;

    log_rig_set(rig, "producer.buffer.memory", "1000");
    log_rig_reopen(rig);
    struct producer *producer = log_rig_producer(rig, "id");

    while (sent < 100 && producer_send(producer, &record, &rig->err)) {
        sent++;
    }
    assert_in_range(sent, 20, 50);
    assert_non_null(strstr(rig->err.hint, "buffer.memory"));
    producer_close(producer);
    assert_string_equal(log_rig_read(rig, topic), "");
}

static void test_a_producer_waits_for_a_topic_that_it_may_not_create(void **state)
{
    struct log_rig *rig = *state;
    struct topic_record record = log_rig_record(log_rig_name(rig, "t"), 0, NULL, "first");

    log_rig_set(rig, "auto.create.topics.enable", "false");
    log_rig_reopen(rig);
    struct producer *producer = log_rig_producer(rig, NULL);

    assert_false(producer_send(producer, &record, &rig->err));
    assert_int_equal(rig->err.code, ERROR_UNAVAILABLE);
    log_rig_topic(rig, "t", 1, NULL);
    log_rig_send(rig, producer, record);

    /* What it holds for a deleted topic does not reach the next one of that name. */
    assert_works(rig, topics_delete(rig->log, record.topic, &rig->err));
    log_rig_topic(rig, "t", 2, NULL);
    log_rig_send(rig, producer, log_rig_record(record.topic, 1, NULL, "second"));
    assert_works(rig, producer_commit(producer, &rig->err));
    assert_string_equal(log_rig_read(rig, record.topic), "second ");
    producer_close(producer);
}

static void test_server_settings_are_topics_defaults_and_are_checked(void **state)
{
    struct log_rig *rig = *state;
    json_t *config = json_object();
    int32_t partitions = 0;

    log_rig_set(rig, "log.retention.hours", "2");
    log_rig_set(rig, "num.partitions", "4");
    log_rig_reopen(rig);
    const char *topic = log_rig_topic(rig, "t", TOPIC_DEFAULT, "{\"segment.ms\": \"1\"}");

    assert_works(rig, topics_read_config(rig->log, topic, config, &rig->err));
    assert_string_equal(json_string_value(json_object_get(config, "retention.ms")), "7200000");
    assert_works(rig, topics_count_partitions(rig->log, topic, &partitions, &rig->err));
    assert_int_equal(partitions, 4);
    json_decref(config);

    assert_true(producer_check_setting(rig->log, "acks", "all", &rig->err));
    assert_false(consumer_check_setting(rig->log, "auto.offset.reset", "first", &rig->err));
    log_rig_set(rig, "log.cleanup.policy", "shred");
    assert_null(log_open(rig->store, rig->settings, NULL, &rig->err));
    assert_non_null(strstr(rig->err.message, "log.cleanup.policy"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_a_transaction_is_bounded_by_buffer_memory),
        LOG_TEST(test_a_producer_waits_for_a_topic_that_it_may_not_create),
        LOG_TEST(test_server_settings_are_topics_defaults_and_are_checked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
