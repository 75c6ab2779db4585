/* What topics, producers and consumers do alike on both back ends. */
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "support/log_rig.h"

enum {
    PATIENCE_MS = 30000
};

/* A consumer, and what has happened to it. */
struct listener {
    struct log_rig *rig;
    struct consumer *consumer;
    size_t partitions;
    struct group_offset first_assigned;
    int64_t start_at; /* Unless 0. */
    char heard[64];
};

static void on_assigned(void *context, struct group_offset *offsets, size_t count)
{
    struct listener *listener = context;

    listener->partitions = count;
    listener->first_assigned = offsets[0];
    listener->first_assigned.metadata = arena_string(&listener->rig->arena, offsets[0].metadata);
    if (listener->start_at) {
        offsets[0].offset = listener->start_at;
    }
}

static void on_revoked(void *context)
{
    ((struct listener *)context)->partitions = 0;
}

/* A subscription with a "*" in it is a pattern. `overrides` is JSON, or NULL. */
static void join(struct listener *listener, struct log_rig *rig, const char *subscription,
                 const char *overrides)
{
    bool is_pattern = strchr(subscription, '*');
    struct consumer_spec spec = {.group = log_rig_name(rig, "group"),
                                 .client_id = "test",
                                 .topics = {&subscription, !is_pattern},
                                 .pattern = is_pattern ? subscription : NULL,
                                 .overrides = overrides ? json_loads(overrides, 0, NULL) : NULL,
                                 .on_assigned = on_assigned,
                                 .on_revoked = on_revoked,
                                 .context = listener};

    *listener =
        (struct listener){.rig = rig, .consumer = consumer_open(rig->log, &spec, &rig->err)};
    json_decref(spec.overrides);
    assert_non_null(listener->consumer);
}

static size_t poll_once(struct listener *listener)
{
    struct log_rig *rig = listener->rig;
    const struct topic_record *records;
    size_t count;

    assert_works(rig, consumer_poll(listener->consumer, 20, &records, &count, &rig->err));
    for (size_t i = 0; i < count; i++) {
        strncat(listener->heard, records[i].record.value.data, records[i].record.value.length);
    }
    return count;
}

#define WHILE_PATIENT(condition)                                                                   \
    for (int64_t until = clock_steady_ms() + PATIENCE_MS; (condition) && clock_steady_ms() < until;)

static void expect_to_hear(struct listener *listener, const char *values)
{
    WHILE_PATIENT (strlen(listener->heard) < strlen(values)) {
        poll_once(listener);
    }
    assert_string_equal(listener->heard, values);
    listener->heard[0] = '\0';
}

static void await_partitions(struct listener *listener, size_t count)
{
    WHILE_PATIENT (listener->partitions != count) {
        poll_once(listener);
    }
    assert_int_equal(listener->partitions, count);
}

static bool check_parts(void *seen, const struct topic_record *found)
{
    const struct record *record = &found->record;

    assert_int_equal(record->offset, (*(int *)seen)++);
    if (record->offset == 0) {
        assert_true(record->key.data && record->key.length == 0 && !record->value.data);
        assert_int_equal(record->timestamp_ms, 1234);
        assert_int_equal(record->header_count, 3);
        assert_true(slice_equal(record->headers[0].value, (struct slice){"a\0b", 3}));
        assert_true(slice_equal(record->headers[1].name, slice_of("h")));
        assert_null(record->headers[1].value.data);
        assert_non_null(record->headers[2].value.data);
    } else {
        assert_true(!record->key.data && record->value.data && record->value.length == 0);
        assert_in_range(clock_wall_ms() - record->timestamp_ms, 0, 2 * PATIENCE_MS);
    }
    return true;
}

static void test_a_record_keeps_all_its_parts_in_a_topic_made_for_it(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_name(rig, "new");
    struct producer *producer = log_rig_producer(rig, NULL);
    struct topic_record first = log_rig_record(topic, RECORD_ANY_PARTITION, "", NULL);
    int seen = 0;

    first.record.timestamp_ms = 1234;
    first.record.header_count = 3;
    first.record.headers = (struct record_header[]){
        {slice_of("h"), {"a\0b", 3}}, {slice_of("h"), {0}}, {slice_of(""), slice_of("")}};
    log_rig_send(rig, producer, first);
    log_rig_send(rig, producer, log_rig_record(topic, RECORD_ANY_PARTITION, NULL, ""));
    assert_works(rig, producer_commit(producer, &rig->err));
    producer_close(producer);
    log_rig_reopen(rig);
    struct topic_scan *scan = topic_scan_open(rig->log, topic);

    assert_works(rig, topic_scan_run(scan, check_parts, &seen, &rig->err));
    assert_int_equal(seen, 2);
    topic_scan_close(scan);
}

static void expect_rejection(struct log_rig *rig, struct producer *producer,
                             struct topic_record record, const char *words)
{
    assert_false(producer_send(producer, &record, &rig->err));
    assert_int_equal(rig->err.code, ERROR_DATA);
    assert_non_null(strstr(rig->err.message, words));
}

static void test_an_unfit_record_is_rejected_alone(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    struct producer *producer = log_rig_producer(rig, NULL);
    char *large = memset(arena_alloc(&rig->arena, 1100001, 1), 'x', 1100000);

    log_rig_send(rig, producer, log_rig_record(topic, 0, NULL, "before"));
    assert_works(rig, producer_commit(producer, &rig->err));
    expect_rejection(rig, producer, log_rig_record(topic, 0, NULL, large), "too large");
    expect_rejection(rig, producer, log_rig_record("a b", 0, NULL, "x"), "not a valid name");
    expect_rejection(rig, producer, log_rig_record(topic, 1, NULL, "x"), "no partition 1");
    log_rig_send(rig, producer, log_rig_record(topic, 0, NULL, "after"));
    assert_works(rig, producer_commit(producer, &rig->err));
    assert_string_equal(log_rig_read(rig, topic), "before after ");
    producer_close(producer);
}

static void test_a_transaction_is_whole_and_a_successor_fences_it(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    const char *other = log_rig_topic(rig, "other", 1, NULL);
    struct producer *first = log_rig_producer(rig, log_rig_name(rig, "id"));

    log_rig_send(rig, first, log_rig_record(topic, 0, NULL, "kept"));
    log_rig_send(rig, first, log_rig_record(other, 0, NULL, "too"));
    assert_works(rig, producer_commit(first, &rig->err));
    log_rig_send(rig, first, log_rig_record(topic, 0, NULL, "undone"));
    assert_works(rig, producer_push(first, &rig->err));
    struct producer *second = log_rig_producer(rig, log_rig_name(rig, "id"));

    assert_false(producer_commit(first, &rig->err));
    assert_int_equal(rig->err.code, ERROR_CONFLICT);
    producer_close(first);
    log_rig_send(rig, second, log_rig_record(topic, 0, NULL, "next"));
    assert_works(rig, producer_commit(second, &rig->err));
    log_rig_send(rig, second, log_rig_record(topic, 0, NULL, "abandoned"));
    producer_close(second);
    assert_string_equal(log_rig_read(rig, topic), "kept next ");
    assert_string_equal(log_rig_read(rig, other), "too ");
}

static void *close_in_a_while(void *producer)
{
    usleep(500 * 1000);
    producer_close(producer);
    return NULL;
}

static void test_a_scan_does_not_stop_short_at_an_open_transaction(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    struct producer *slow = log_rig_producer(rig, log_rig_name(rig, "id"));
    struct offset_range range = {0};
    pthread_t closer;

    log_rig_send(rig, slow, log_rig_record(topic, 0, NULL, "open"));
    WHILE_PATIENT (!log_has_free_transactions(rig->log) && range.end == 0) {
        assert_works(rig, topics_read_ranges(rig->log, topic, &range, 1, &rig->err));
    }
    log_rig_write(rig, topic, 0, "a");
    thread_start(&closer, "closer", close_in_a_while, slow);
    assert_string_equal(log_rig_read(rig, topic), "a ");
    pthread_join(closer, NULL);
}

static bool stop_at_once(void *context, const struct topic_record *record)
{
    (void)context;
    return record == NULL;
}

static void test_a_scan_goes_on_where_it_ended(void **state)
{
    struct log_rig *rig = *state;
    struct topic_scan *scan = topic_scan_open(rig->log, log_rig_name(rig, "t"));

    assert_false(topic_scan_run(scan, stop_at_once, NULL, &rig->err));
    assert_int_equal(rig->err.code, ERROR_NOT_FOUND);
    const char *topic = log_rig_topic(rig, "t", 3, NULL);

    assert_string_equal(log_rig_run_scan(rig, scan), "");
    log_rig_write(rig, topic, 1, "abc");
    assert_works(rig, topic_scan_run(scan, stop_at_once, NULL, &rig->err));
    assert_string_equal(log_rig_run_scan(rig, scan), "b c ");
    log_rig_write(rig, topic, 2, "d");
    assert_string_equal(log_rig_run_scan(rig, scan), "d ");
    topic_scan_close(scan);
}

static void test_a_group_resumes_at_its_commit(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    struct group_offset offset = {topic, 0, 2, "note"};
    struct listener listener;

    log_rig_write(rig, topic, 0, "abcd");
    join(&listener, rig, topic, "{\"max.poll.records\": \"3\"}");
    WHILE_PATIENT (!listener.heard[0]) {
        assert_in_range(poll_once(&listener), 0, 3);
    }
    expect_to_hear(&listener, "abcd");
    assert_int_equal(listener.first_assigned.offset, GROUP_NO_OFFSET);
    assert_works(rig, consumer_commit(listener.consumer, &offset, 1, &rig->err));
    consumer_close(listener.consumer);

    join(&listener, rig, topic, NULL);
    expect_to_hear(&listener, "cd");
    assert_int_equal(listener.first_assigned.offset, 2);
    assert_string_equal(listener.first_assigned.metadata, "note");
    consumer_close(listener.consumer);

    join(&listener, rig, topic, NULL);
    listener.start_at = 1;
    expect_to_hear(&listener, "bcd");
    consumer_close(listener.consumer);
}

static void test_members_share_partitions_and_take_over(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 2, NULL);
    struct listener first;
    struct listener second;

    join(&first, rig, topic, NULL);
    await_partitions(&first, 2);
    join(&second, rig, topic, NULL);
    WHILE_PATIENT (first.partitions != 1 || second.partitions != 1) {
        poll_once(&first);
        poll_once(&second);
    }
    log_rig_write(rig, topic, first.first_assigned.partition, "a");
    log_rig_write(rig, topic, second.first_assigned.partition, "b");
    expect_to_hear(&first, "a");
    expect_to_hear(&second, "b");
    struct group_offset offset = {topic, first.first_assigned.partition, 1, NULL};

    assert_works(rig, consumer_commit(first.consumer, &offset, 1, &rig->err));
    consumer_close(second.consumer);
    expect_to_hear(&first, "b");
    consumer_close(first.consumer);
}

static void test_a_member_that_stops_polling_loses_its_partitions(void **state)
{
    static const char brief[] =
        "{\"max.poll.interval.ms\": \"1500\", \"session.timeout.ms\": \"1500\"}";
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    struct group_offset offset = {topic, 0, 1, NULL};
    struct listener stuck;
    struct listener other;

    log_rig_write(rig, topic, 0, "a");
    join(&stuck, rig, topic, brief);
    expect_to_hear(&stuck, "a");
    join(&other, rig, topic, NULL);
    expect_to_hear(&other, "a");
    assert_false(consumer_commit(stuck.consumer, &offset, 1, &rig->err));
    assert_int_equal(rig->err.code, ERROR_CONFLICT);
    consumer_close(other.consumer);
    expect_to_hear(&stuck, "a");
    consumer_close(stuck.consumer);
}

static void test_a_pattern_matches_whole_names_of_later_topics(void **state)
{
    struct log_rig *rig = *state;
    struct listener listener;

    join(&listener, rig, log_rig_name(rig, "(?i)T\\d*"), NULL);
    poll_once(&listener);
    log_rig_write(rig, log_rig_topic(rig, "t1-not", 1, NULL), 0, "x");
    log_rig_write(rig, log_rig_topic(rig, "t1", 1, NULL), 0, "a");
    expect_to_hear(&listener, "a");
    assert_int_equal(listener.partitions, 1);
    log_rig_topic(rig, "t2", 2, NULL);
    await_partitions(&listener, 3);
    consumer_close(listener.consumer);
}

static void test_a_pause_skips_nothing_and_a_wake_ends_a_wait(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 1, NULL);
    const struct topic_record *records;
    struct listener listener;
    size_t count;

    log_rig_write(rig, topic, 0, "ab");
    join(&listener, rig, topic, NULL);
    consumer_set_paused(listener.consumer, true);
    await_partitions(&listener, 1);
    assert_works(rig, consumer_poll(listener.consumer, 300, &records, &count, &rig->err));
    assert_int_equal(count, 0);
    consumer_wake(listener.consumer);
    assert_works(rig, consumer_poll(listener.consumer, INT32_MAX, &records, &count, &rig->err));
    consumer_set_paused(listener.consumer, false);
    expect_to_hear(&listener, "ab");
    consumer_close(listener.consumer);
}

static size_t count_offsets(struct log_rig *rig, struct group_offset **offsets)
{
    size_t count;

    assert_works(rig, group_read_offsets(rig->log, log_rig_name(rig, "group"), NULL, &rig->arena,
                                         offsets, &count, &rig->err));
    return count;
}

static void test_offsets_change_only_while_the_group_is_empty(void **state)
{
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 2, NULL);
    const char *group = log_rig_name(rig, "group");
    struct group_offset wanted[] = {{topic, 0, 1, NULL}, {topic, 1, 0, NULL}};
    struct group_offset *found;
    struct listener listener;

    log_rig_write(rig, topic, 0, "ab");
    assert_int_equal(count_offsets(rig, &found), 0);
    assert_works(rig, group_delete(rig->log, group, NULL, &rig->err));
    assert_works(rig, group_alter_offsets(rig->log, group, NULL, wanted, 2, &rig->err));
    join(&listener, rig, topic, NULL);
    expect_to_hear(&listener, "b");
    assert_false(group_alter_offsets(rig->log, group, NULL, wanted, 2, &rig->err));
    assert_int_equal(rig->err.code, ERROR_CONFLICT);
    assert_false(group_delete(rig->log, group, NULL, &rig->err));
    assert_int_equal(rig->err.code, ERROR_CONFLICT);
    consumer_close(listener.consumer);

    wanted[1].offset = GROUP_NO_OFFSET;
    assert_works(rig, group_alter_offsets(rig->log, group, NULL, wanted, 2, &rig->err));
    assert_int_equal(count_offsets(rig, &found), 1);
    assert_string_equal(found[0].topic, topic);
    assert_int_equal(found[0].offset, 1);
    assert_works(rig, group_delete(rig->log, group, NULL, &rig->err));
    assert_int_equal(count_offsets(rig, &found), 0);
}

static void test_a_backlog_arrives_whole_and_in_order(void **state)
{
    enum {
        RECORDS = 60000
    };
    struct log_rig *rig = *state;
    const char *topic = log_rig_topic(rig, "t", 3, NULL);
    struct producer *producer = log_rig_producer(rig, NULL);
    int next[3] = {0, 1, 2};
    int value[64] = {0};
    size_t total = 0;
    struct listener listener;

    for (value[0] = 0; value[0] < RECORDS; value[0]++) {
        struct topic_record record = log_rig_record(topic, value[0] % 3, NULL, NULL);

        record.record.value = (struct slice){(char *)value, sizeof value};
        log_rig_send(rig, producer, record);
    }
    assert_works(rig, producer_commit(producer, &rig->err));
    producer_close(producer);
    join(&listener, rig, topic, NULL);
    WHILE_PATIENT (total < RECORDS) {
        const struct topic_record *records;
        size_t count;

        assert_works(rig, consumer_poll(listener.consumer, 100, &records, &count, &rig->err));
        for (size_t i = 0; i < count; i++) {
            assert_memory_equal(records[i].record.value.data, &next[records[i].partition],
                                sizeof(int));
            next[records[i].partition] += 3;
        }
        total += count;
    }
    assert_int_equal(total, RECORDS);
    consumer_close(listener.consumer);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_a_record_keeps_all_its_parts_in_a_topic_made_for_it),
        LOG_TEST(test_an_unfit_record_is_rejected_alone),
        LOG_TEST(test_a_transaction_is_whole_and_a_successor_fences_it),
        LOG_TEST(test_a_scan_does_not_stop_short_at_an_open_transaction),
        LOG_TEST(test_a_scan_goes_on_where_it_ended),
        LOG_TEST(test_a_group_resumes_at_its_commit),
        LOG_TEST(test_members_share_partitions_and_take_over),
        LOG_TEST(test_a_member_that_stops_polling_loses_its_partitions),
        LOG_TEST(test_a_pattern_matches_whole_names_of_later_topics),
        LOG_TEST(test_a_pause_skips_nothing_and_a_wake_ends_a_wait),
        LOG_TEST(test_offsets_change_only_while_the_group_is_empty),
        LOG_TEST(test_a_backlog_arrives_whole_and_in_order),
    };

    cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
