/* What every log back end must do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "log/log.h"

struct fixture {
    struct store *store;
    struct log *log;
    struct store_batch *batch;
    struct buffer storage;
    struct error err;
};

static int set_up(void **state)
{
    struct fixture *fixture = test_calloc(1, sizeof *fixture);

    fixture->store = store_open(STORE_IN_MEMORY, 64 << 20, &fixture->err);
    fixture->log = log_open_embedded(fixture->store, &fixture->err);
    fixture->batch = store_batch_create(fixture->store);
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    buffer_free(&fixture->storage);
    store_batch_destroy(fixture->batch);
    log_close(fixture->log);
    store_close(fixture->store);
    test_free(fixture);
    return 0;
}

static struct topic *topic_named(struct fixture *fixture, const char *name)
{
    struct topic *topic = log_topic(fixture->log, name, 2, &fixture->err);

    assert_non_null(topic);
    return topic;
}

static void reopen(struct fixture *fixture)
{
    log_close(fixture->log);
    fixture->log = log_open_embedded(fixture->store, &fixture->err);
}

static void append(struct fixture *fixture, const char *name, uint32_t partition, const char *value)
{
    struct log_append entry = {topic_named(fixture, name), partition, {.value = slice_of(value)}};

    assert_true(log_commit(fixture->log, &entry, 1, fixture->batch, &fixture->err));
}

static enum store_result read_at(struct fixture *fixture, const char *name, uint32_t partition,
                                 uint64_t offset, struct record *record)
{
    return topic_read(topic_named(fixture, name), partition, offset, &fixture->storage, record,
                      &fixture->err);
}

static void expect(struct fixture *fixture, const char *name, uint32_t partition, uint64_t offset,
                   const char *value)
{
    struct record record;

    assert_int_equal(read_at(fixture, name, partition, offset, &record), STORE_FOUND);
    assert_true(slice_equal(record.value, slice_of(value)));
}

static void test_partitions_keep_their_order_across_a_restart(void **state)
{
    struct fixture *fixture = *state;
    struct record record;

    append(fixture, "t", 0, "first");
    append(fixture, "t", 1, "beside");
    reopen(fixture);
    append(fixture, "t", 0, "second");
    expect(fixture, "t", 0, 0, "first");
    expect(fixture, "t", 0, 1, "second");
    expect(fixture, "t", 1, 0, "beside");
    assert_int_equal(read_at(fixture, "t", 1, 1, &record), STORE_MISSING);
}

static void test_null_is_not_empty_and_state_commits_too(void **state)
{
    struct fixture *fixture = *state;
    struct log_append entry = {
        topic_named(fixture, "t"), 0, {.key = slice_of(""), .timestamp_ms = -5}};
    struct record record;

    store_batch_put(fixture->batch, STORE_META, slice_of("offset"), slice_of("7"));
    assert_true(log_commit(fixture->log, &entry, 1, fixture->batch, &fixture->err));
    assert_int_equal(read_at(fixture, "t", 0, 0, &record), STORE_FOUND);
    assert_non_null(record.key.data);
    assert_null(record.value.data);
    assert_int_equal(record.timestamp_ms, -5);
    assert_int_equal(store_get(fixture->store, NULL, STORE_META, slice_of("offset"),
                               &fixture->storage, &fixture->err),
                     STORE_FOUND);
}

static void test_offsets_are_not_used_again_after_a_trim(void **state)
{
    struct fixture *fixture = *state;

    append(fixture, "t", 0, "old");
    topic_trim(topic_named(fixture, "t"), 0, 1, fixture->batch);
    assert_true(log_commit(fixture->log, NULL, 0, fixture->batch, &fixture->err));
    reopen(fixture);
    append(fixture, "t", 0, "new");
    expect(fixture, "t", 0, 0, "new");
    assert_int_equal(topic_start(topic_named(fixture, "t"), 0), 1);
    assert_int_equal(topic_end(topic_named(fixture, "t"), 0), 2);
}

static void test_dropping_a_topic_spares_one_with_a_longer_name(void **state)
{
    struct fixture *fixture = *state;

    append(fixture, "feed-1", 0, "gone");
    append(fixture, "feed-10", 0, "kept");
    assert_true(log_drop_topic(fixture->log, topic_named(fixture, "feed-1"), &fixture->err));
    reopen(fixture);
    assert_int_equal(topic_end(topic_named(fixture, "feed-1"), 0), 0);
    expect(fixture, "feed-10", 0, 0, "kept");
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void test_a_watcher_hears_of_its_own_topic(void **state)
{
    struct fixture *fixture = *state;
    int calls = 0;

    topic_watch(topic_named(fixture, "t"), count_call, &calls);
    append(fixture, "t", 0, "heard");
    append(fixture, "other", 0, "unheard");
    assert_int_equal(calls, 1);
}

#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_partitions_keep_their_order_across_a_restart),
        LOG_TEST(test_null_is_not_empty_and_state_commits_too),
        LOG_TEST(test_offsets_are_not_used_again_after_a_trim),
        LOG_TEST(test_dropping_a_topic_spares_one_with_a_longer_name),
        LOG_TEST(test_a_watcher_hears_of_its_own_topic),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
