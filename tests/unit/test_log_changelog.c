/*
 * The changelog: whatever is committed, any store that opens the log comes to hold the same.
 *
 * The round trip through records needs no broker. The rest runs when TEST_BROKER names one.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "log/identity.h"
#include "log/kafka/restore.h"
#include "log/kafka/transactor.h"
#include "support/log_rig.h"

enum {
    LARGE_BYTES = 1300 * 1000,
    WRITERS = 4
};

static uint32_t draw(uint32_t *seed, uint32_t limit)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % limit;
}

static struct slice draw_bytes(uint32_t *seed, struct buffer *out, size_t length)
{
    memset(buffer_reserve(out, length), 'a' + (int)draw(seed, 2), length);
    out->length += length;
    return buffer_slice(out);
}

/* Few keys, so that each goes from small to large to gone. Some keys are large too. */
static void add_random_changes(uint32_t *seed, struct store_batch *batch)
{
    struct buffer key = {0};
    struct buffer value = {0};

    for (uint32_t count = 1 + draw(seed, 6); count > 0; count--) {
        enum store_family family = draw(seed, 2) ? STORE_META : STORE_STATE;
        uint32_t choice = draw(seed, 10);

        key.length = 0;
        value.length = 0;
        draw_bytes(seed, &key, 1);
        if (choice == 0) {
            store_batch_delete_prefix(batch, family, buffer_slice(&key));
            continue;
        }
        draw_bytes(seed, &key, draw(seed, 8) ? 1 : LARGE_BYTES);
        if (choice < 3) {
            store_batch_delete(batch, family, buffer_slice(&key));
        } else {
            size_t length = choice < 6 ? draw(seed, 3) : LARGE_BYTES / (1 + draw(seed, 2));

            store_batch_put(batch, family, buffer_slice(&key), draw_bytes(seed, &value, length));
        }
    }
    buffer_free(&key);
    buffer_free(&value);
}

/* A digest of every key and value that is not this node's own. */
static uint64_t digest(struct store *store)
{
    uint64_t sum = 0;
    struct slice key;
    struct slice value;
    struct error err;

    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        struct store_iterator *iterator = store_iterator_create(store, NULL, family, true);

        store_iterator_seek(iterator, slice_of(""), slice_of("z"));
        while (store_iterator_next(iterator, &key, &value, &err) == STORE_FOUND) {
            if (!slice_starts_with(key, slice_of(LOG_LOCAL_PREFIX))) {
                sum = sum * 31 + map_hash(key) * 7 + map_hash(value) + (uint64_t)family;
            }
        }
        store_iterator_destroy(iterator);
    }
    return sum;
}

static struct store *new_store(void)
{
    struct error err;

    return store_open(STORE_IN_MEMORY, 64 << 20, &err);
}

struct tape {
    struct arena arena;
    struct record *records;
    size_t count;
};

static bool add_to_tape(void *context, struct slice key, struct slice value, struct error *err)
{
    struct tape *tape = context;

    (void)err;
    assert_in_range(key.length + value.length, 1, 1000000);
    tape->records = arena_extend(&tape->arena, tape->records, tape->count, sizeof *tape->records);
    tape->records[tape->count] =
        (struct record){.key = arena_copy(&tape->arena, key),
                        .value = value.data ? arena_copy(&tape->arena, value) : value,
                        .offset = tape->count};
    tape->count++;
    return true;
}

static bool is_superseded(const struct tape *tape, size_t index)
{
    for (size_t later = index + 1; later < tape->count; later++) {
        if (slice_equal(tape->records[later].key, tape->records[index].key)) {
            return true;
        }
    }
    return false;
}

/* Compaction may have taken any record that a later one supersedes. */
static void replay_compacted(const struct tape *tape, size_t start, struct store *store,
                             uint32_t *seed)
{
    struct shipper shipper = {.store = store};
    struct store_batch *batch = store_batch_create(store);
    struct error err;

    for (size_t i = start; i < tape->count; i++) {
        if (draw(seed, 2) || !is_superseded(tape, i)) {
            assert_true(shipper_replay(&shipper, &tape->records[i], batch, &err));
        }
    }
    assert_true(store_write(store, batch, &err));
    store_batch_destroy(batch);
    shipper_free(&shipper);
}

static void ship_to_tape(struct shipper *shipper, struct store_batch *batch, struct tape *tape)
{
    struct error err;
    size_t count = tape->count;

    /* The first attempt is undone, as by an aborted transaction. */
    assert_true(shipper_send(shipper, batch, add_to_tape, tape, &err));
    tape->count = count;
    assert_true(shipper_send(shipper, batch, add_to_tape, tape, &err));
    shipper_settle(shipper, batch);
    assert_true(store_write(shipper->store, batch, &err));
}

static void test_replay_gives_the_same_store_however_it_was_compacted(void **state)
{
    struct shipper shipper = {.store = new_store()};
    struct store *follower = new_store();
    struct store_batch *batch = store_batch_create(shipper.store);
    struct tape tape = {0};
    uint32_t seed = 1;

    (void)state;
    for (int round = 0; round < 10; round++) {
        size_t start = tape.count;

        for (int i = 0; i < 4; i++) {
            add_random_changes(&seed, batch);
            ship_to_tape(&shipper, batch, &tape);
        }
        replay_compacted(&tape, start, follower, &seed);
        assert_int_equal(digest(follower), digest(shipper.store));
        assert_true(shipper_load(&shipper, &(struct error){0}));
    }
    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        store_batch_delete_prefix(batch, family, slice_of("a"));
        store_batch_delete_prefix(batch, family, slice_of("b"));
    }
    ship_to_tape(&shipper, batch, &tape);
    for (size_t i = 0; i < tape.count; i++) {
        assert_true(!tape.records[i].value.data || is_superseded(&tape, i));
    }
    arena_free(&tape.arena);
    store_batch_destroy(batch);
    store_close(follower);
    store_close(shipper.store);
    shipper_free(&shipper);
}

static struct log *open_beside(struct log_rig *rig, struct store *store)
{
    return log_open(store, rig->settings, NULL, &rig->err);
}

static void commit_random(struct log *log, struct store *store, uint32_t seed)
{
    struct store_batch *batch = store_batch_create(store);
    struct error err;

    for (int i = 0; i < 5; i++) {
        add_random_changes(&seed, batch);
        assert_true(log_commit(log, NULL, 0, batch, &err));
    }
    store_batch_destroy(batch);
}

static void test_a_successor_rebuilds_and_fences_and_a_stale_store_catches_up(void **state)
{
    struct log_rig *rig = *state;
    struct store *store = new_store();

    commit_random(rig->log, rig->store, 1);
    struct log *successor = open_beside(rig, store);

    assert_non_null(successor);
    assert_int_equal(digest(store), digest(rig->store));
    store_batch_put(rig->batch, STORE_META, slice_of("fenced"), slice_of("x"));
    assert_false(log_commit(rig->log, NULL, 0, rig->batch, &rig->err));
    assert_non_null(strstr(rig->err.message, "another Weir has taken over"));
    assert_int_equal(digest(store), digest(rig->store));

    commit_random(successor, store, 2);
    log_close(successor);
    assert_int_not_equal(digest(store), digest(rig->store));
    log_rig_reopen(rig);
    assert_int_equal(digest(store), digest(rig->store));
    store_close(store);
}

static void test_a_store_that_may_have_missed_tombstones_is_rebuilt(void **state)
{
    struct log_rig *rig = *state;
    struct store *store = new_store();
    struct checkpoint checkpoint;

    commit_random(rig->log, rig->store, 3);
    struct log *successor = open_beside(rig, store);

    commit_random(successor, store, 4);
    log_close(successor);
    /* Long ago, it held a key whose tombstone Kafka has since dropped. */
    assert_true(checkpoint_read(rig->store, &checkpoint, &rig->err));
    checkpoint.as_of_ms = 1;
    checkpoint_put(&checkpoint, rig->batch);
    store_batch_put(rig->batch, STORE_TABLES, slice_of("forgotten"), slice_of("x"));
    assert_true(store_write(rig->store, rig->batch, &rig->err));
    log_rig_reopen(rig);
    assert_int_equal(digest(store), digest(rig->store));
    store_close(store);
}

static struct store *restoring_store;

static bool holds_large_entry(void)
{
    struct buffer value = {0};
    struct error err;
    enum store_result result =
        store_get(restoring_store, NULL, STORE_STATE, slice_of("large"), &value, &err);

    buffer_free(&value);
    return result == STORE_FOUND;
}

static void commit_large_and_small_entries(struct log_rig *rig)
{
    struct buffer bytes = {0};
    uint32_t seed = 5;

    store_batch_put(rig->batch, STORE_STATE, slice_of("large"),
                    draw_bytes(&seed, &bytes, LARGE_BYTES));
    for (int i = 0; i < 2000; i++) {
        store_batch_put(rig->batch, STORE_STATE, slice_of("small"), slice_of("x"));
    }
    assert_true(log_commit(rig->log, NULL, 0, rig->batch, &rig->err));
    buffer_free(&bytes);
}

static void test_a_first_replay_that_was_cut_short_ages_too(void **state)
{
    struct log_rig *rig = *state;
    struct checkpoint checkpoint;

    commit_large_and_small_entries(rig);
    restoring_store = new_store();
    assert_null(log_open(restoring_store, rig->settings, holds_large_entry, &rig->err));
    assert_true(holds_large_entry());

    struct store_batch *batch = store_batch_create(restoring_store);

    /* That was long ago, and it took a key whose tombstone Kafka has since dropped. */
    assert_true(checkpoint_read(restoring_store, &checkpoint, &rig->err));
    checkpoint.as_of_ms = 1;
    checkpoint_put(&checkpoint, batch);
    store_batch_put(batch, STORE_STATE, slice_of("forgotten"), slice_of("x"));
    assert_true(store_write(restoring_store, batch, &rig->err));
    log_close(open_beside(rig, restoring_store));
    assert_int_equal(digest(restoring_store), digest(rig->store));
    store_batch_destroy(batch);
    store_close(restoring_store);
}

/* The first attempt outlasts its transaction, and the broker fences it as a successor would. */
static bool fill_slowly(void *transactor, struct error *err)
{
    static int attempts;
    bool is_sent = transactor_send(transactor, slice_of("key"), slice_of("value"), err);

    if (attempts++ == 0) {
        sleep(4);
    }
    return is_sent;
}

static bool find_no_successor(void *is_asked, struct error *err)
{
    (void)err;
    *(bool *)is_asked = true;
    return true;
}

static bool find_no_commit(void *is_asked, int64_t *end, struct error *err)
{
    (void)is_asked;
    (void)err;
    *end = 0;
    return true;
}

static void test_a_transaction_that_times_out_is_made_again(void **state)
{
    struct log_rig *rig = *state;
    bool is_asked = false;
    struct transactor_spec spec = {.topic = log_rig_topic(rig, "t", 1, NULL),
                                   .transactional_id = log_rig_name(rig, "id"),
                                   .check_no_successor = find_no_successor,
                                   .find_last_commit = find_no_commit,
                                   .context = &is_asked};
    int64_t end;

    log_rig_set(rig, "producer.transaction.timeout.ms", "1000");
    log_rig_reopen(rig);
    struct transactor *transactor = transactor_create(rig->log, &spec);
    struct wait wait = wait_begin(rig->log, NULL);

    assert_true(transactor_start(transactor, &wait, &rig->err));
    assert_true(transactor_run(transactor, fill_slowly, transactor, &wait, &end, &rig->err));
    assert_true(is_asked);
    assert_string_equal(log_rig_read(rig, spec.topic), "key=value ");
    transactor_destroy(transactor);
}

static void *commit_many(void *argument)
{
    static _Atomic uint32_t next_seed = 10;
    struct log_rig *rig = argument;

    commit_random(rig->log, rig->store, next_seed++);
    return NULL;
}

static void test_concurrent_commits_reach_both_in_one_order(void **state)
{
    struct log_rig *rig = *state;
    struct store *store = new_store();
    pthread_t threads[WRITERS];

    for (int i = 0; i < WRITERS; i++) {
        thread_start(&threads[i], "writer", commit_many, rig);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    log_close(open_beside(rig, store));
    assert_int_equal(digest(store), digest(rig->store));
    store_close(store);
}

static void expect_refusal(struct log_rig *rig, struct store *store, const char *words)
{
    assert_null(open_beside(rig, store));
    if (!strstr(rig->err.message, words)) {
        fail_msg("%s", rig->err.message);
    }
}

static void test_a_store_of_another_log_is_refused(void **state)
{
    struct log_rig *rig = *state;
    struct store *embedded = new_store();
    struct store *foreign = new_store();
    const char *group = log_rig_name(rig, "weir");

    log_close(log_open_embedded(embedded, &rig->err));
    expect_refusal(rig, embedded, "on the embedded log");
    assert_null(log_open_embedded(rig->store, &rig->err));
    assert_non_null(strstr(rig->err.message, "runs on Kafka"));
    assert_true(identity_claim_kafka(foreign, "elsewhere", group, &rig->err));
    expect_refusal(rig, foreign, "another Kafka cluster");
    assert_works(rig, topics_delete(rig->log, log_rig_name(rig, "weir-weir-changelog"), &rig->err));
    expect_refusal(rig, rig->store, "does not match topic");
    log_rig_set(rig, "group.id", "other");
    expect_refusal(rig, rig->store, "belongs to group.id");
    store_close(embedded);
    store_close(foreign);
}

int main(void)
{
    const struct CMUnitTest alone[] = {
        cmocka_unit_test(test_replay_gives_the_same_store_however_it_was_compacted),
    };
    const struct CMUnitTest on_kafka[] = {
        LOG_TEST(test_a_successor_rebuilds_and_fences_and_a_stale_store_catches_up),
        LOG_TEST(test_a_store_that_may_have_missed_tombstones_is_rebuilt),
        LOG_TEST(test_a_first_replay_that_was_cut_short_ages_too),
        LOG_TEST(test_a_transaction_that_times_out_is_made_again),
        LOG_TEST(test_concurrent_commits_reach_both_in_one_order),
        LOG_TEST(test_a_store_of_another_log_is_refused),
    };

    return getenv("TEST_BROKER") ? cmocka_run_group_tests(on_kafka, NULL, NULL)
                                 : cmocka_run_group_tests(alone, NULL, NULL);
}
