/* Writing and dropping many keys at once leaves what the same changes would, one by one. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/memory.h"
#include "store/parts.h"

enum {
    KEY_COUNT = 3000,
    LONGEST_VALUE = 200,
    MEMORY_BYTES = 64 << 20,
    OPEN_FILES = 16
};

/* What each key should have. A version of 0 means that it is missing. */
struct model {
    unsigned versions[STORE_FAMILY_COUNT][KEY_COUNT];
};

struct rig {
    char directory[32];
    struct store *store;
    struct store_batch *batch;
    struct model model;
    unsigned seed;
    struct buffer key;
    struct buffer value;
    struct error err;
};

static void open_store(struct rig *rig)
{
    rig->store = store_open(rig->directory, MEMORY_BYTES, &rig->err);
    assert_non_null(rig->store);
    rig->batch = store_batch_create(rig->store);
}

static void close_store(struct rig *rig)
{
    store_batch_destroy(rig->batch);
    store_close(rig->store);
}

static int set_up(void **state)
{
    struct rig *rig = memory_alloc(1, sizeof *rig);

    snprintf(rig->directory, sizeof rig->directory, "/tmp/weir-bulk-XXXXXX");
    assert_non_null(mkdtemp(rig->directory));
    open_store(rig);
    *state = rig;
    return 0;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    close_store(rig);
    int result = nftw(rig->directory, remove_file, OPEN_FILES, FTW_DEPTH | FTW_PHYS);

    buffer_free(&rig->key);
    buffer_free(&rig->value);
    free(rig);
    return result;
}

/* Half of them share a long start, some begin others, and some have bytes past ASCII. */
static struct slice key_of(struct rig *rig, unsigned number)
{
    buffer_reset(&rig->key);
    buffer_printf(&rig->key, "%s%u", number % 2 ? "a start that all odd keys share" : "\xf0",
                  number);
    return buffer_slice(&rig->key);
}

/* Some are empty, which is not to be missing. */
static struct slice value_of(struct rig *rig, unsigned version)
{
    buffer_reset(&rig->value);
    buffer_printf(&rig->value, "%*u", (int)(version % LONGEST_VALUE), version);
    return version % 7 ? buffer_slice(&rig->value) : slice_of("");
}

static void change_a_key(struct rig *rig)
{
    enum store_family family = rand_r(&rig->seed) % 4 ? STORE_STATE : STORE_TABLES;
    unsigned number = (unsigned)rand_r(&rig->seed) % KEY_COUNT;
    unsigned version = rand_r(&rig->seed) % 5 ? (unsigned)rand_r(&rig->seed) : 0;

    rig->model.versions[family][number] = version;
    if (version) {
        store_batch_put(rig->batch, family, key_of(rig, number), value_of(rig, version));
    } else {
        store_batch_delete(rig->batch, family, key_of(rig, number));
    }
}

static void fill_batch(struct rig *rig, size_t bytes)
{
    while (store_batch_size(rig->batch) < bytes) {
        change_a_key(rig);
    }
}

static void write_bulk(struct rig *rig, size_t bytes)
{
    fill_batch(rig, bytes);
    assert_true(store_write_bulk(rig->store, STORE_STATE, rig->batch, &rig->err));
    assert_true(store_batch_is_empty(rig->batch));
}

static void expect_model(struct rig *rig, const struct store_snapshot *snapshot,
                         const struct model *model)
{
    struct buffer found = {0};

    for (int family = 0; family < STORE_FAMILY_COUNT; family++) {
        for (unsigned number = 0; number < KEY_COUNT; number++) {
            unsigned version = model->versions[family][number];
            enum store_result result =
                store_get(rig->store, snapshot, family, key_of(rig, number), &found, &rig->err);

            assert_int_equal(result, version ? STORE_FOUND : STORE_MISSING);
            assert_true(!version || slice_equal(buffer_slice(&found), value_of(rig, version)));
        }
    }
    buffer_free(&found);
}

static void test_state_goes_straight_to_a_file(void **state)
{
    struct rig *rig = *state;

    write_bulk(rig, store_bulk_bytes(rig->store));
    assert_true(store_prefix_size(rig->store, STORE_STATE, slice_of("a")) > 0);
    expect_model(rig, NULL, &rig->model);
}

static void test_the_last_change_wins_within_and_between_writes_of_any_size(void **state)
{
    static const size_t sizes[] = {100000, 600000, 600000, 1000, 2000000, 50000, 600000};
    struct rig *rig = *state;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        write_bulk(rig, sizes[i]);
        expect_model(rig, NULL, &rig->model);
    }
    close_store(rig);
    open_store(rig);
    expect_model(rig, NULL, &rig->model);
}

/* A standby's last answers are served from one while its node takes over. */
static void test_an_earlier_snapshot_sees_none_of_it(void **state)
{
    struct rig *rig = *state;
    struct model before = rig->model;
    struct store_snapshot *snapshot = store_snapshot_create(rig->store);

    write_bulk(rig, store_bulk_bytes(rig->store));
    expect_model(rig, snapshot, &before);
    store_snapshot_destroy(snapshot);
}

static void test_a_prefix_is_deleted_at_its_place_in_the_batch(void **state)
{
    struct rig *rig = *state;

    write_bulk(rig, store_bulk_bytes(rig->store));
    fill_batch(rig, store_bulk_bytes(rig->store));
    store_batch_delete_prefix(rig->batch, STORE_STATE, slice_of("a"));
    for (unsigned number = 1; number < KEY_COUNT; number += 2) {
        rig->model.versions[STORE_STATE][number] = 0;
    }
    write_bulk(rig, store_batch_size(rig->batch) + 10000);
    expect_model(rig, NULL, &rig->model);
}

/* It ends without closing the store, and the parent works out what it wrote. */
static void write_and_crash(struct rig *rig, size_t bytes)
{
    open_store(rig);
    write_bulk(rig, bytes);
    _exit(!store_sync(rig->store, &rig->err));
}

static void test_it_outlasts_a_crash(void **state)
{
    struct rig *rig = *state;
    size_t bytes = store_bulk_bytes(rig->store);
    int status;

    close_store(rig);
    pid_t child = fork();

    if (child == 0) {
        write_and_crash(rig, bytes);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    open_store(rig);
    fill_batch(rig, bytes);
    store_batch_clear(rig->batch);
    expect_model(rig, NULL, &rig->model);
}

static bool is_in_memory_or_files(struct rig *rig)
{
    uint64_t in_memory = 0;

    rocksdb_property_int_cf(rig->store->database, rig->store->families[STORE_STATE],
                            "rocksdb.num-entries-active-mem-table", &in_memory);
    return in_memory || store_prefix_size(rig->store, STORE_STATE, slice_of("a"));
}

static void test_a_dropped_prefix_is_swept_before_it_has_reached_a_file(void **state)
{
    struct rig *rig = *state;

    for (unsigned number = 1; number < KEY_COUNT; number += 2) {
        store_batch_put(rig->batch, STORE_STATE, key_of(rig, number), value_of(rig, 1));
    }
    assert_true(store_write(rig->store, rig->batch, &rig->err));
    store_batch_delete_prefix(rig->batch, STORE_STATE, slice_of("a"));
    assert_true(store_write(rig->store, rig->batch, &rig->err));
    for (int tries = 0; is_in_memory_or_files(rig); tries++) {
        assert_true(tries < 3000);
        usleep(10 * 1000);
    }
    expect_model(rig, NULL, &rig->model);
}

#define BULK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BULK_TEST(test_state_goes_straight_to_a_file),
        BULK_TEST(test_the_last_change_wins_within_and_between_writes_of_any_size),
        BULK_TEST(test_an_earlier_snapshot_sees_none_of_it),
        BULK_TEST(test_a_prefix_is_deleted_at_its_place_in_the_batch),
        BULK_TEST(test_it_outlasts_a_crash),
        BULK_TEST(test_a_dropped_prefix_is_swept_before_it_has_reached_a_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
