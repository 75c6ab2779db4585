/* What a connector reports, as it reaches the feed: its order, its records and back-pressure. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "connect/capture/host.h"

enum {
    TABLE = 5
};

static const struct weir_type text_type = {.id = WEIR_TYPE_TEXT};
static const struct weir_column column = {.name = "c", .type = &text_type};
static const struct weir_table description = {
    .name = {"d", "s", "t"}, .columns = &column, .column_count = 1};
static const struct weir_position position = {"0/1", 1};
static const struct weir_value small_row = {WEIR_VALUE_TEXT, "x", 1};
static struct weir_value large_row;

static struct store *store;
static struct log *feed_log;
static struct feed_writer *writer;
static struct host *host;
static struct weir_host *api;
static struct error err;
static struct weir_error api_err;

/* Returns the table's stored state. */
static char *open_host(void)
{
    writer = feed_writer_open(1, store, feed_log, &err);
    host = host_create(writer, "test", "0123456789abcdef", true, (struct weir_list){0});
    api = host_interface(host);
    return host_add_table(host, TABLE);
}

/* Loses what was not flushed, as a crash does. */
static char *restart(void)
{
    host_destroy(host);
    feed_writer_close(writer);
    return open_host();
}

static int set_up(void **state)
{
    static char letters[FEED_RECORD_BYTES];

    (void)state;
    large_row =
        (struct weir_value){WEIR_VALUE_TEXT, memset(letters, 'x', sizeof letters), sizeof letters};
    store = store_open(STORE_IN_MEMORY, 64 * 1024 * 1024, &err);
    feed_log = log_open_embedded(store, &err);
    assert_null(open_host());
    api->load_begin(api, TABLE, &description, 0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    host_destroy(host);
    feed_writer_close(writer);
    log_close(feed_log);
    store_close(store);
    return 0;
}

static void insert(const struct weir_value *row)
{
    struct weir_change change = {.operation = WEIR_INSERT, .table = TABLE, .new_row = row};

    assert_true(api->change(api, &change, &api_err));
}

static void trim_to(uint64_t offset)
{
    struct store_batch *batch = store_batch_create(store);

    journal_trim(feed_writer_journal(writer), offset, batch);
    assert_true(log_commit(feed_log, NULL, 0, batch, &err));
    store_batch_destroy(batch);
}

/* Each record is a digit for its kind, and then a letter for each entry. */
static void assert_feed(const char *expected)
{
    struct journal *journal = feed_writer_journal(writer);
    struct buffer storage = {0};
    struct buffer found = {0};
    struct feed_entry entry;

    assert_true(api->flush(api, &api_err));
    for (uint64_t offset = 0; offset < journal_end(journal); offset++) {
        assert_int_equal(journal_read(journal, offset, &storage, &err), STORE_FOUND);

        struct decoder decoder = {.rest = buffer_slice(&storage)};

        buffer_printf(&found, "%d", decode_byte(&decoder));
        while (decoder.rest.length) {
            feed_decode(&decoder, &entry);
            buffer_append_byte(&found, (uint8_t) "BCiudtP[r]F"[entry.kind]);
        }
    }
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&storage);
    buffer_free(&found);
}

static void small_transactions_share_a_record_and_large_ones_come_in_parts(void **state)
{
    (void)state;
    for (uint64_t order = 1; order <= 2; order++) {
        api->begin(api, order);
        insert(&small_row);
        assert_true(api->commit(api, &position, &api_err));
    }
    api->begin(api, 3);
    insert(&large_row);
    api->load_end(api, TABLE, 1, "state");
    insert(&large_row);
    insert(&small_row);
    assert_true(api->commit(api, &position, &api_err));
    api->begin(api, 4);
    insert(&small_row);
    api->progress(api, &position, 0);
    assert_feed("0[BiCBiC1Bi0]2i3iC0P");
}

static void rows_stay_between_the_marks_of_their_load(void **state)
{
    (void)state;
    assert_true(api->load_row(api, TABLE, &small_row, &api_err));
    api->load_begin(api, TABLE, &description, 0);
    assert_true(api->load_row(api, TABLE, &small_row, &api_err));
    api->load_end(api, TABLE, 1, "state");
    assert_true(api->load_row(api, TABLE, &small_row, &api_err));
    api->table_failed(api, TABLE, &(struct weir_error){.message = "gone"});
    api->begin(api, 1);
    insert(&small_row);
    assert_true(api->commit(api, &position, &api_err));
    assert_feed("0[r[r]FBC");
}

static void state_is_stored_with_the_feed_or_not_at_all(void **state)
{
    (void)state;
    api->load_end(api, TABLE, 1, "lost");
    api->progress(api, &position, 0);
    assert_null(restart());
    assert_null(api->position(api));

    api->load_begin(api, TABLE, &description, 0);
    api->load_end(api, TABLE, 1, "kept");
    assert_feed("0[]");

    char *kept = restart();

    assert_string_equal(kept, "kept");
    free(kept);
    api->load_begin(api, TABLE, &description, 0);
    assert_feed("0[]0[");
    assert_null(restart());
}

static void a_load_waits_for_its_records_to_be_trimmed(void **state)
{
    (void)state;
    for (int i = 0; i < FEED_LOAD_RECORD_LIMIT; i++) {
        assert_true(api->await_load_room(api, 0));
        assert_true(api->load_row(api, TABLE, &large_row, &api_err));
    }
    assert_false(api->await_load_room(api, 1));
    assert_true(api->await_stream_room(api, 0));
    trim_to(1);
    assert_true(api->await_load_room(api, 0));
}

static void the_stream_waits_for_trimming_but_never_for_its_own_parts(void **state)
{
    (void)state;
    for (int i = 0; i < FEED_STREAM_RECORD_LIMIT; i++) {
        assert_true(api->await_stream_room(api, 0));
        api->progress(api, &position, 0);
        assert_true(api->flush(api, &api_err));
    }
    assert_false(api->await_stream_room(api, 0));
    trim_to(1);
    api->begin(api, 1);
    insert(&large_row);
    insert(&large_row);
    assert_true(api->await_stream_room(api, 0));

    /* Parts that were cut short can be trimmed only once something follows them. */
    api->begin(api, 1);
    assert_true(api->await_stream_room(api, 0));
    assert_true(api->commit(api, &position, &api_err));
    assert_false(api->await_stream_room(api, 0));
    assert_null(restart());
    assert_true(api->await_stream_room(api, 0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(small_transactions_share_a_record_and_large_ones_come_in_parts),
        TEST(rows_stay_between_the_marks_of_their_load),
        TEST(state_is_stored_with_the_feed_or_not_at_all),
        TEST(a_load_waits_for_its_records_to_be_trimmed),
        TEST(the_stream_waits_for_trimming_but_never_for_its_own_parts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
