/* Journals, which are state like any other on both back ends. */
#include "support/log_rig.h"

static struct journal *journal_named(struct log_rig *rig, const char *name)
{
    struct journal *journal = journal_open(rig->log, name, &rig->err);

    assert_non_null(journal);
    return journal;
}

static void append(struct log_rig *rig, const char *name, const char *entry)
{
    struct log_append one = {journal_named(rig, name), slice_of(entry)};

    assert_works(rig, log_commit(rig->log, &one, 1, rig->batch, &rig->err));
}

static enum store_result read_at(struct log_rig *rig, const char *name, uint64_t offset)
{
    return journal_read(journal_named(rig, name), offset, &rig->text, &rig->err);
}

static void expect(struct log_rig *rig, const char *name, uint64_t offset, const char *entry)
{
    assert_int_equal(read_at(rig, name, offset), STORE_FOUND);
    assert_string_equal(buffer_text(&rig->text), entry);
}

static void test_entries_and_state_outlast_a_restart(void **state)
{
    struct log_rig *rig = *state;

    store_batch_put(rig->batch, STORE_META, slice_of("position"), slice_of("7"));
    append(rig, "j", "first");
    log_rig_reopen(rig);
    append(rig, "j", "second");
    expect(rig, "j", 0, "first");
    expect(rig, "j", 1, "second");
    assert_int_equal(read_at(rig, "j", 2), STORE_MISSING);
    assert_int_equal(
        store_get(rig->store, NULL, STORE_META, slice_of("position"), &rig->text, &rig->err),
        STORE_FOUND);
}

static void test_offsets_are_not_used_again_after_a_trim(void **state)
{
    struct log_rig *rig = *state;

    append(rig, "j", "old");
    journal_trim(journal_named(rig, "j"), 1, rig->batch);
    assert_works(rig, log_commit(rig->log, NULL, 0, rig->batch, &rig->err));
    log_rig_reopen(rig);
    append(rig, "j", "new");
    assert_int_equal(read_at(rig, "j", 0), STORE_MISSING);
    expect(rig, "j", 1, "new");
    assert_int_equal(journal_start(journal_named(rig, "j")), 1);
    assert_int_equal(journal_end(journal_named(rig, "j")), 2);
}

static void test_dropping_one_spares_another_with_a_longer_name(void **state)
{
    struct log_rig *rig = *state;

    append(rig, "feed-1", "gone");
    append(rig, "feed-10", "kept");
    assert_works(rig, journal_drop(journal_named(rig, "feed-1"), &rig->err));
    log_rig_reopen(rig);
    assert_int_equal(journal_end(journal_named(rig, "feed-1")), 0);
    expect(rig, "feed-10", 0, "kept");
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void test_a_watcher_hears_of_its_own_journal(void **state)
{
    struct log_rig *rig = *state;
    int calls = 0;

    journal_watch(journal_named(rig, "j"), count_call, &calls);
    append(rig, "j", "heard");
    append(rig, "other", "unheard");
    assert_int_equal(calls, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(test_entries_and_state_outlast_a_restart),
        LOG_TEST(test_offsets_are_not_used_again_after_a_trim),
        LOG_TEST(test_dropping_one_spares_another_with_a_longer_name),
        LOG_TEST(test_a_watcher_hears_of_its_own_journal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
