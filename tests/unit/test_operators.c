/*
 * On random changes, every answer that the engine publishes equals the query
 * recomputed at that answer's commit. The engine is stepped one epoch at a time,
 * and is often restarted in between, while loads, backfills and transactions are
 * half done. A tiny memory limit makes epochs end inside operators too.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "cache/engine/parts.h"
#include "cache/reader.h"
#include "data/key.h"
#include "format/json_writer.h"
#include "support/model_source.h"

enum {
    FEED = 100,
    MOST_VIEWS = 12,
    TINY_MEMORY = 64 * 1024,
    AMPLE_MEMORY = 64 * 1024 * 1024
};

struct scenario {
    const char *const *queries; /* Ends with NULL. */
    size_t rows[MODEL_TABLE_COUNT];
    int64_t key_range;
    size_t rounds;
    size_t longest_transaction;
};

/* How often a backfill was found with changes that it had put off. */
struct spill_sightings {
    size_t after_epochs;
    size_t after_restarts;
};

static struct spill_sightings spills_seen;

struct tested_view {
    struct view_spec spec;
    struct view_binding bindings[16];
    const struct plan *plan;
    bool is_added;
    int64_t checked_position;
};

struct rig {
    struct arena arena;
    size_t memory_bytes;
    size_t thread_count;
    struct store *store;
    struct log *log;
    struct engine *engine;
    struct model_source source;
    struct tested_view views[MOST_VIEWS];
    size_t view_count;
};

static bool resolve(void *context, const struct sql_path *name, struct plan_table *out,
                    struct error *err)
{
    struct rig *rig = context;
    struct tested_view *view = &rig->views[rig->view_count];

    (void)err;
    out->id = model_table_id(&rig->source, name->parts[0].text);
    out->schema = &rig->source.schemas[out->id];
    view->bindings[view->spec.binding_count++] =
        (struct view_binding){view_path_text(name, &rig->arena), out->id};
    return true;
}

static void prepare_view(struct rig *rig, const char *query)
{
    struct tested_view *view = &rig->views[rig->view_count];
    struct sql_script script;
    struct error err;

    view->spec = (struct view_spec){
        .id = (uint32_t)(FEED + 1 + rig->view_count),
        .name = arena_printf(&rig->arena, "v%zu", rig->view_count),
        .statement = arena_printf(&rig->arena, "CREATE MATERIALIZED VIEW v AS %s", query),
        .bindings = view->bindings};
    if (sql_parse(slice_of(view->spec.statement), &rig->arena, &script, &err)) {
        view->plan =
            plan_view(script.statements, &(struct plan_resolver){resolve, rig}, &rig->arena, &err);
    }
    if (!view->plan) {
        fail_msg("%s: %s", query, err.message);
    }
    view->checked_position = -1;
    rig->view_count++;
}

static void ignore_barrier(void *context, uint64_t ticket)
{
    (void)context;
    (void)ticket;
}

static void start_engine(struct rig *rig)
{
    struct error err;

    rig->engine = engine_open(rig->store, rig->log, rig->memory_bytes, rig->thread_count, &err);
    assert_non_null(rig->engine);
    engine_add_feed(rig->engine, FEED, rig->source.journal,
                    (struct barrier_source){.request = ignore_barrier});
    for (uint32_t table = 1; table <= MODEL_TABLE_COUNT; table++) {
        engine_add_table(rig->engine, table, FEED);
    }
    for (size_t i = 0; i < rig->view_count; i++) {
        if (rig->views[i].is_added) {
            engine_add_view(rig->engine, &rig->views[i].spec);
        }
    }
    assert_true(engine_recover(rig->engine, &err));
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *sorted_lines(const char **lines, size_t count, struct arena *arena)
{
    struct buffer text = {0};

    if (count) {
        qsort(lines, count, sizeof *lines, compare_texts);
    }
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&text, "%s\n", lines[i]);
    }
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static const char *row_text(const struct plan *plan, const struct value *row, struct arena *arena)
{
    struct buffer text = {0};

    json_write_row(plan->columns, row, plan->column_count, &text);
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static const char *expected_text(const struct plan *plan, struct relation rows, struct arena *arena)
{
    const char **lines = arena_alloc(arena, rows.count, sizeof *lines);

    for (size_t i = 0; i < rows.count; i++) {
        lines[i] = row_text(plan, rows.rows[i], arena);
    }
    return sorted_lines(lines, rows.count, arena);
}

/* Reads in short pages. The model's rows hold no braces of their own. */
static const char *published_text(const struct reading *reading, struct arena *arena)
{
    struct page_request request = {.limit = 37, .byte_limit = 2000};
    struct buffer page = {0};
    struct buffer next = {0};
    const char **lines = NULL;
    size_t count = 0;
    struct error err;

    do {
        page.length = 0;
        next.length = 0;
        assert_true(reader_page(reading, &request, &page, &next, &err));
        for (const char *row = strchr(buffer_text(&page), '{'); row; row = strchr(row + 1, '{')) {
            lines = arena_extend(arena, lines, count, sizeof *lines);
            lines[count++] = arena_text(arena, (struct slice){row, strcspn(row, "}") + 1});
        }
        request.cursor = arena_copy(arena, buffer_slice(&next));
    } while (next.length);
    buffer_free(&page);
    buffer_free(&next);
    return sorted_lines(lines, count, arena);
}

static struct value *key_of(const struct plan *plan, const struct value *row, struct arena *arena)
{
    struct value *key = arena_alloc(arena, plan->key.count, sizeof *key);

    for (size_t i = 0; i < plan->key.count; i++) {
        key[i] = row[plan->key.columns[i]];
    }
    return key;
}

static bool has_duplicate_key(const struct plan *plan, struct relation rows, struct arena *arena)
{
    struct map seen = {0};
    struct buffer key = {0};

    for (size_t i = 0; plan->has_key && i < rows.count; i++) {
        struct map_item *item = arena_alloc(arena, 1, sizeof *item);

        key.length = 0;
        for (size_t part = 0; part < plan->key.count; part++) {
            size_t column = plan->key.columns[part];

            key_encode(plan->columns[column].type, &rows.rows[i][column], &key);
        }
        item->key = arena_copy(arena, buffer_slice(&key));
        if (!map_find(&seen, item->key, map_hash(item->key))) {
            map_insert(&seen, item, map_hash(item->key));
        }
    }
    bool has_duplicate = plan->has_key && seen.count < rows.count;

    map_free(&seen);
    buffer_free(&key);
    return has_duplicate;
}

/* These go through the row cache, which earlier checks have filled. */
static void check_lookups(const struct reading *reading, struct relation rows, struct arena *arena)
{
    const struct plan *plan = reading->shape->plan;
    struct buffer found = {0};
    struct error err;

    for (size_t i = 0; plan->has_key && i < rows.count && i < 50; i++) {
        found.length = 0;
        assert_int_equal(reader_lookup(reading, key_of(plan, rows.rows[i], arena), &found, &err),
                         STORE_FOUND);
        assert_string_equal(buffer_text(&found), row_text(plan, rows.rows[i], arena));
    }
    buffer_free(&found);
}

static void check_reading(struct rig *rig, struct tested_view *view, const struct reading *reading)
{
    struct arena arena = {0};
    struct relation rows;
    const struct relation *tables = rig->source.history[view->checked_position];
    bool is_valid = recompute(view->plan, tables, &arena, &rows) &&
                    !has_duplicate_key(view->plan, rows, &arena);

    if (reading->state != (is_valid ? VIEW_LIVE : VIEW_FAILED)) {
        fail_msg("%s is %s", view->spec.statement, view_state_name(reading->state));
    }
    if (is_valid) {
        const char *published = published_text(reading, &arena);
        const char *expected = expected_text(view->plan, rows, &arena);

        if (strcmp(published, expected) != 0) {
            fail_msg("%s\ngave\n%.300s\nand not\n%.300s", view->spec.statement, published,
                     expected);
        }
        assert_int_equal(reading->row_count, rows.count);
        check_lookups(reading, rows, &arena);
    }
    arena_free(&arena);
}

static void check_views(struct rig *rig)
{
    struct reading reading;
    struct error err;

    assert_true(engine_is_healthy(rig->engine, &err));
    for (struct tested_view *view = rig->views; view < rig->views + rig->view_count; view++) {
        if (!view->is_added) {
            continue;
        }
        assert_true(board_read(engine_board(rig->engine), view->spec.name, &reading, &err));
        int64_t position = strtol(reading.position, NULL, 10);

        if (reading.state != VIEW_BACKFILLING && position != view->checked_position) {
            assert_true(position > view->checked_position);
            view->checked_position = position;
            check_reading(rig, view, &reading);
        }
        reading_release(&reading);
    }
}

static size_t count_spills(const struct rig *rig)
{
    const struct objects *objects = &rig->engine->objects;
    size_t count = 0;

    for (size_t i = 0; i < objects->view_count; i++) {
        count += objects->views[i]->flow ? objects->views[i]->flow->spill_count : 0;
    }
    return count;
}

static void run_epochs(struct rig *rig, size_t most)
{
    for (size_t i = 0; i < most && engine_step(rig->engine); i++) {
        spills_seen.after_epochs += count_spills(rig);
        if (model_random(&rig->source, 25) == 0) {
            if (model_random(&rig->source, 3) == 0) {
                engine_stop(rig->engine); /* Otherwise it is a crash. */
            }
            engine_close(rig->engine);
            start_engine(rig);
            spills_seen.after_restarts += count_spills(rig);
        }
        check_views(rig);
    }
}

static void add_view(struct rig *rig, struct tested_view *view)
{
    if (!view->is_added) {
        view->is_added = true;
        engine_add_view(rig->engine, &view->spec);
    }
}

static void play_round(struct rig *rig, const struct scenario *scenario)
{
    struct model_source *source = &rig->source;
    uint32_t table = 1 + (uint32_t)model_random(source, MODEL_TABLE_COUNT);
    size_t choice = model_random(source, 30);

    if (choice == 0) {
        model_begin_load(source, table);
        model_fill(source, table, 3);
    } else if (choice == 1) {
        model_abandon_transaction(source);
    } else if (choice < 10) {
        add_view(rig, &rig->views[model_random(source, rig->view_count)]);
    }
    model_transact(source, model_random(source, choice % 5 ? 6 : scenario->longest_transaction));
    model_continue_loads(source, 1 + source->tables[1].count / 2);
    run_epochs(rig, model_random(source, 4) ? model_random(source, 12) : SIZE_MAX);
}

static void play(const struct scenario *scenario, uint64_t seed, size_t memory_bytes)
{
    struct rig rig = {.memory_bytes = memory_bytes, .thread_count = seed / 2 % 2 ? 3 : 1};
    struct error err;

    rig.store = store_open(STORE_IN_MEMORY, AMPLE_MEMORY, &err);
    rig.log = log_open_embedded(rig.store, &err);
    model_open(&rig.source, rig.store, rig.log, seed, scenario->key_range);
    for (const char *const *query = scenario->queries; *query; query++) {
        prepare_view(&rig, *query);
    }
    for (uint32_t table = 1; table <= MODEL_TABLE_COUNT; table++) {
        model_begin_load(&rig.source, table);
        model_fill(&rig.source, table, scenario->rows[table - 1]);
    }
    start_engine(&rig);
    add_view(&rig, &rig.views[0]);
    for (size_t round = 0; round < scenario->rounds; round++) {
        play_round(&rig, scenario);
    }
    for (size_t i = 0; i < rig.view_count; i++) {
        add_view(&rig, &rig.views[i]);
    }
    model_continue_loads(&rig.source, SIZE_MAX - 1);
    run_epochs(&rig, SIZE_MAX);
    for (size_t i = 0; i < rig.view_count; i++) {
        assert_int_equal(rig.views[i].checked_position, rig.source.position);
    }
    assert_int_equal(journal_start(rig.source.journal), journal_end(rig.source.journal));
    engine_close(rig.engine);
    model_close(&rig.source);
    log_close(rig.log);
    store_close(rig.store);
    arena_free(&rig.arena);
}

static void play_seeds(const struct scenario *scenario, uint64_t seeds)
{
    for (uint64_t seed = 1; seed <= (getenv("SOAK") ? 25 * seeds : seeds); seed++) {
        play(scenario, seed, seed % 2 ? TINY_MEMORY : AMPLE_MEMORY);
    }
}

static void play_small(const char *const *queries)
{
    play_seeds(&(struct scenario){queries, {25, 15, 15}, 6, 80, 130}, 4);
}

static void test_scan_filter_and_project(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT * FROM a",
        "SELECT id, v * 2 AS twice, length(t) AS size FROM a WHERE k > 1 OR t IS NULL",
        "SELECT k, t FROM a",
        "SELECT * FROM m WHERE v >= 0",
        NULL,
    });
}

static void test_inner_join(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT a.id, b.id AS other, a.t, b.v FROM a JOIN b ON a.k = b.k",
        "SELECT a.id, b.id AS other FROM a JOIN b ON a.k = b.k AND a.t = b.t AND a.v < b.v",
        "SELECT a.id, b.id AS other FROM a JOIN b ON a.v + 5 < b.v",
        "SELECT x.id, y.id AS other FROM a x JOIN a y ON x.k = y.k",
        "SELECT x.t, y.v FROM m x JOIN m y ON x.k = y.k",
        "SELECT a.id, m.t, b.v FROM a JOIN m ON a.k = m.k JOIN b ON b.v = m.v",
        NULL,
    });
}

static void test_left_join(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT a.id, b.id AS other, b.t FROM a LEFT JOIN b ON a.k = b.k AND a.v = b.v",
        "SELECT a.id, b.id AS other FROM a LEFT JOIN b ON a.k = b.k AND a.v < b.v",
        "SELECT m.k, m.t, b.v FROM m LEFT JOIN b ON m.k = b.k AND m.v > b.v",
        "SELECT a.id, m.t FROM a LEFT JOIN m ON a.v = m.v",
        "SELECT x.id, y.id AS other FROM a x LEFT JOIN a y ON x.k = y.k AND x.id < y.id",
        "SELECT a.id FROM a LEFT JOIN b ON a.v = b.v WHERE b.id IS NULL",
        "SELECT a.id, b.t, m.v FROM a LEFT JOIN b ON a.v = b.v LEFT JOIN m ON m.k = b.k",
        "SELECT a.id, b.t FROM a LEFT JOIN (b JOIN m ON b.v = m.v) ON a.k = b.k",
        NULL,
    });
}

static void test_aggregate(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT k, count(*) AS n, count(v) AS c, sum(v) AS s, avg(v) AS mean FROM a GROUP BY k",
        "SELECT k, min(v) AS low, max(v) AS high, min(t) AS first, max(t) AS last FROM a GROUP BY "
        "k",
        "SELECT count(*) AS n, sum(v) AS s, max(id) AS top, min(id) AS bottom FROM b",
        "SELECT t, count(DISTINCT k) AS ks, sum(DISTINCT v) AS vs, sum(DISTINCT v + 1) AS ws "
        "FROM m GROUP BY t",
        "SELECT k, max(v) FILTER (WHERE t = '1') AS high, count(*) FILTER (WHERE v > 0) AS n "
        "FROM m GROUP BY k HAVING count(*) > 1",
        "SELECT v * 2 AS twice, avg(k::float8) AS mean FROM a GROUP BY 1",
        "SELECT DISTINCT k, t FROM m",
        "SELECT b.id, b.t, count(a.id) AS n, min(a.v) AS low FROM b LEFT JOIN a ON a.k = b.k "
        "GROUP BY b.id, b.t",
        NULL,
    });
}

/* The planner groups a's or m's rows before joining them, or keeps one row for each join key. */
static void test_joins_on_keys(void **state)
{
    (void)state;
    play_seeds(
        &(struct scenario){
            (const char *[]){
                "SELECT b.id, b.t, count(*) AS n, sum(a.v) AS s FROM b JOIN a ON a.k = b.id GROUP "
                "BY b.id, b.t",
                "SELECT b.id, m.t, count(DISTINCT m.v) AS n FROM m JOIN b ON m.k = b.id GROUP BY "
                "b.id, m.t",
                "SELECT b.id, b.v, count(*) AS n, max(m.v) AS high FROM b LEFT JOIN m ON m.k = "
                "b.id GROUP BY b.id",
                "SELECT a.id, b.t FROM a LEFT JOIN b ON a.k = b.id",
                "SELECT b.id, a.id AS other FROM b LEFT JOIN a ON a.k = b.id AND a.v < b.v",
                "SELECT x.id, y.t FROM a x JOIN a y ON x.id = y.id AND x.v > 0",
                NULL,
            },
            {25, 25, 15},
            70,
            60,
            60},
        4);
}

static void test_errors_and_duplicate_keys_come_and_go(void **state)
{
    (void)state;
    play_seeds(&(struct scenario){(const char *[]){
                                      "SELECT id, 10 / k AS ratio FROM a",
                                      "SELECT k, 10 / (count(*) - 2) AS ratio FROM m GROUP BY k",
                                      "SELECT k, sum(10 / v) AS s FROM b GROUP BY k",
                                      "SELECT id, v, t FROM b PRIMARY KEY (v)",
                                      "SELECT k, t FROM m PRIMARY KEY (k)",
                                      NULL,
                                  },
                                  {3, 3, 3},
                                  12,
                                  120,
                                  8},
               4);
}

/* One row of b or m pairs with more rows than an operator may give out in a batch. */
static void test_fan_out_spans_epochs(void **state)
{
    (void)state;
    play_seeds(
        &(struct scenario){
            (const char *[]){
                "SELECT a.id, b.id AS other, b.v FROM a JOIN b ON a.k = b.k",
                "SELECT a.id, b.id AS other FROM a LEFT JOIN b ON a.k = b.k AND a.v < b.v",
                "SELECT m.t, count(a.id) AS n, max(a.v) AS high FROM m LEFT JOIN a "
                "ON a.k = m.k GROUP BY m.t",
                "SELECT a.id, count(m.k) AS n FROM a LEFT JOIN m ON a.k = m.k GROUP BY a.id",
                NULL,
            },
            {1500, 2, 2},
            1,
            14,
            8},
        2);
}

static void test_subqueries_and_sets(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT a.id, b.id AS other FROM a FULL JOIN b ON a.k = b.k AND a.v < b.v",
        "SELECT m.t, b.id FROM m FULL JOIN b ON m.v = b.v",
        "SELECT id FROM a WHERE EXISTS (SELECT FROM m WHERE m.v = a.v)",
        "SELECT k, t FROM m WHERE NOT EXISTS (SELECT FROM b WHERE b.k = m.k AND b.v <> m.v)",
        "SELECT id, v IN (SELECT v FROM b WHERE b.k = a.k) AS found FROM a",
        "SELECT id FROM a WHERE v > (SELECT avg(v) FROM b)",
        "SELECT k, v FROM m WHERE v <= (SELECT min(v) + 2 FROM a WHERE a.k = m.k)",
        "SELECT k FROM a EXCEPT ALL SELECT k FROM m UNION ALL SELECT 7",
        "WITH s AS (SELECT k, sum(v) AS v FROM m GROUP BY k) "
        "SELECT x.k, y.v FROM s x JOIN s y ON x.k = y.k + 1",
        NULL,
    });
}

static void test_ordered_rows(void **state)
{
    (void)state;
    play_small((const char *[]){
        "SELECT id, v FROM a ORDER BY v DESC, id LIMIT 5",
        "SELECT k, t FROM m ORDER BY k, t LIMIT 3 OFFSET 4",
        "SELECT k FROM m ORDER BY k NULLS FIRST OFFSET 3",
        "SELECT id, k FROM b ORDER BY k FETCH FIRST 4 ROWS WITH TIES",
        "SELECT DISTINCT ON (k) k, id FROM a ORDER BY k, v, id",
        "SELECT id, lag(v) OVER w, lead(t, 2) OVER w FROM a WINDOW w AS (ORDER BY k, id)",
        "SELECT k, v, rank() OVER w, dense_rank() OVER w, sum(v) OVER w FROM m "
        "WINDOW w AS (PARTITION BY k ORDER BY v DESC)",
        "SELECT k, row_number() OVER (ORDER BY k) FROM m",
        "SELECT id, max(v) OVER w, first_value(t) OVER w FROM b "
        "WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING)",
        NULL,
    });
}

/* One change moves more rows than an operator may give out in a batch, or a few among many. */
static void test_long_partitions(void **state)
{
    (void)state;
    play_seeds(
        &(struct scenario){
            (const char *[]){
                "SELECT id FROM a WHERE v > (SELECT max(v) FROM b)",
                "SELECT id FROM a ORDER BY v, id LIMIT 1200 OFFSET 100",
                "SELECT id, row_number() OVER (ORDER BY v, id) FROM a",
                "SELECT id, lag(v) OVER w, lead(v, 3) OVER w FROM a WINDOW w AS (ORDER BY t, id)",
                "SELECT id, sum(v) OVER (ORDER BY id ROWS 2 PRECEDING) FROM a WHERE id % 4 = 0",
                "SELECT id, n FROM b, generate_series(1, 1100) n",
                NULL,
            },
            {1500, 1, 1},
            3,
            10,
            8},
        2);
}

static void test_huge_transactions(void **state)
{
    (void)state;
    play_seeds(
        &(struct scenario){
            (const char *[]){
                "SELECT b.k, count(*) AS n, sum(a.v) AS s, min(a.id) AS first FROM a "
                "JOIN b ON a.k = b.k GROUP BY b.k",
                "SELECT k, count(*) AS n FROM m GROUP BY k",
                NULL,
            },
            {300, 300, 300},
            400,
            15,
            3000},
        2);
}

static void test_backfills_of_more_groups_than_fit(void **state)
{
    (void)state;
    spills_seen = (struct spill_sightings){0};
    play_seeds(
        &(struct scenario){
            (const char *[]){
                "SELECT b.id, count(*) AS n, sum(a.v) AS s FROM b JOIN a ON a.k = b.id "
                "GROUP BY b.id",
                "SELECT k, min(v) AS low, count(DISTINCT t) AS ts FROM m GROUP BY k",
                "SELECT n, count(*) AS ks FROM (SELECT k, count(*) AS n FROM a GROUP BY k) x "
                "GROUP BY n",
                "SELECT k, count(*) AS n FROM (SELECT k FROM a UNION ALL SELECT k FROM m) x "
                "GROUP BY k",
                "SELECT 1000 / k AS ratio, sum(10 / v) AS s FROM a GROUP BY 1",
                NULL,
            },
            {3000, 200, 3000},
            200,
            25,
            60},
        3);
    assert_true(spills_seen.after_epochs > 0);
    assert_true(spills_seen.after_restarts > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scan_filter_and_project),
        cmocka_unit_test(test_inner_join),
        cmocka_unit_test(test_left_join),
        cmocka_unit_test(test_aggregate),
        cmocka_unit_test(test_joins_on_keys),
        cmocka_unit_test(test_errors_and_duplicate_keys_come_and_go),
        cmocka_unit_test(test_fan_out_spans_epochs),
        cmocka_unit_test(test_subqueries_and_sets),
        cmocka_unit_test(test_ordered_rows),
        cmocka_unit_test(test_long_partitions),
        cmocka_unit_test(test_huge_transactions),
        cmocka_unit_test(test_backfills_of_more_groups_than_fit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
