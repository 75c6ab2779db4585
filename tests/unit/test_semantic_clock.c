/* Active hours, lifetimes and cadences: how they are spelt, and what they say at given times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "catalog/semantic/grain.h"
#include "catalog/semantic/options.h"

enum {
    SECOND_MS = 1000,
    HOUR_MS = 3600 * SECOND_MS,
};

static struct arena arena;
static struct error err;

static int64_t moment(const char *text)
{
    int64_t micros = 0;

    assert_true(grain_read_moment(text, NULL, &micros, &err));
    return micros;
}

static int64_t time_ms(const char *text)
{
    return (moment(text) - DATE_UNIX_EPOCH * MICROS_PER_DAY) / 1000;
}

static bool read_options(const char *options, struct semantic_options *out)
{
    const char *text = arena_printf(
        &arena, "CREATE SEMANTIC VIEW v FROM t METRICS (n AS count(*)) WITH (%s)", options);
    struct sql_script script;

    assert_true(sql_parse(slice_of(text), &arena, &script, &err));
    return semantic_options_read(script.statements, &arena, out, &err);
}

static struct semantic_options options_of(const char *text)
{
    struct semantic_options options;

    if (!read_options(text, &options)) {
        fail_msg("%s: %s %s", text, err.message, err.cause);
    }
    return options;
}

/* The hours are active from the first time up to the second, and not just outside those. */
static void assert_span(const char *text, const char *start, const char *end)
{
    struct hours hours = options_of(text).hours;

    assert_false(hours_include(&hours, time_ms(start) - 1));
    for (int64_t now_ms = time_ms(start); now_ms < time_ms(end); now_ms += HOUR_MS / 4) {
        assert_true(hours_include(&hours, now_ms));
    }
    assert_true(hours_include(&hours, time_ms(end) - 1));
    assert_false(hours_include(&hours, time_ms(end)));
}

static void office_hours_have_many_spellings(void **state)
{
    static const char *const spellings[] = {
        "active_hours = 'Mon-Fri 09:00-17:00 America/New_York'",
        "ACTIVE_HOURS = ' 9am to 5 PM, weekdays, america/new_york '",
        "'active.hours' = 'monday \xe2\x80\x93 friday 9 - 17', timezone = 'America/New_York'",
        "active_hours = 'America/New_York; Mon,Tues,Wed,Thu 9-17; Fri 09:00:00-12:00, 12-17'",
        "active_hours = '09:00-17:00', active_days = 'MON-FRI', time_zone = 'America/New_York'",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct hours hours = options_of(spellings[i]).hours;

        /* The clocks went forward on the Sunday between. */
        assert_span(spellings[i], "2024-03-08 14:00Z", "2024-03-08 22:00Z");
        assert_span(spellings[i], "2024-03-11 13:00Z", "2024-03-11 21:00Z");
        assert_false(hours_include(&hours, time_ms("2024-03-09 16:00Z")));
        assert_false(hours_include(&hours, time_ms("2024-03-10 16:00Z")));
    }
}

static void a_night_belongs_to_the_day_that_it_begins_on(void **state)
{
    const char *sunday = "active_hours = 'Sun 22:00-02:00'";
    struct hours hours = options_of(sunday).hours;

    (void)state;
    assert_span(sunday, "2023-12-31 22:00Z", "2024-01-01 02:00Z");
    assert_false(hours_include(&hours, time_ms("2023-12-31 01:00Z")));
    assert_span("active_hours = 'Fri-Mon'", "2024-01-05 00:00Z", "2024-01-09 00:00Z");
    assert_span("active_hours = 'Sat 12-24, Sun 12am-12pm'", "2024-01-06 12:00Z",
                "2024-01-07 12:00Z");
}

static void hours_follow_the_clocks_as_they_change(void **state)
{
    const char *night = "active_hours = 'Sat 22:00-04:00 Europe/Paris'";
    const char *half = "active_hours = '02:00-02:30 Europe/Paris'";
    struct hours skipped = options_of(half).hours;

    (void)state;
    assert_span(night, "2024-03-30 21:00Z", "2024-03-31 02:00Z");
    assert_span(night, "2024-10-26 20:00Z", "2024-10-27 03:00Z");
    assert_span(half, "2024-10-27 00:00Z", "2024-10-27 00:30Z");
    assert_span(half, "2024-10-27 01:00Z", "2024-10-27 01:30Z");
    for (int64_t now_ms = time_ms("2024-03-30 12:00Z"); now_ms < time_ms("2024-03-31 12:00Z");
         now_ms += HOUR_MS / 4) {
        assert_false(hours_include(&skipped, now_ms));
    }
}

static void durations_are_spelt_as_intervals_are(void **state)
{
    static const struct {
        const char *text;
        int64_t lifetime_ms;
    } cases[] = {
        {"lifetime = 90", 90000},           {"lifetime = '2s'", 2000},
        {"lifetime = '500ms'", 500},        {"lifetime = '5m'", 300000},
        {"lifetime = '1h 30min'", 5400000}, {"lifetime = '1.5 SECONDS'", 1500},
        {"lifetime = 'PT2M'", 120000},      {"lifetime = '1d'", 86400000},
        {"lifetime = 'forever'", 0},        {"max_queries = 1", 86400000},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(options_of(cases[i].text).lifetime_ms, cases[i].lifetime_ms);
    }
}

static void a_batch_is_due_at_whichever_limit_comes_first(void **state)
{
    struct pace_spec both = options_of("refresh = '100 changes or 2 hours'").refresh;
    struct pace_spec counted = options_of("refresh = '3 rows'").refresh;
    struct pace_spec timed = options_of("refresh = 'every 2h'").refresh;
    int64_t first_ms = time_ms("2024-10-26 23:30Z");
    int64_t due_ms = time_ms("2024-10-27 01:30Z");

    (void)state;
    assert_false(pace_is_due(&both, 99, first_ms, due_ms - 1));
    assert_true(pace_is_due(&both, 100, first_ms, first_ms));
    assert_true(pace_is_due(&both, 1, first_ms, due_ms));
    assert_false(pace_is_due(&counted, 2, first_ms, due_ms));
    assert_true(pace_is_due(&counted, 3, first_ms, first_ms));
    assert_false(pace_is_due(&timed, 1000000, first_ms, due_ms - 1));
    /* A clock that is set back holds nothing up. */
    assert_true(pace_is_due(&timed, 1, first_ms, first_ms - HOUR_MS));
    assert_true(pace_is_due(&(struct pace_spec){0}, 1, first_ms, first_ms));
}

static void nonsense_is_refused(void **state)
{
    static const char *const cases[] = {
        "active_hours = ''",         "active_hours = '9'",
        "active_hours = '9-9'",      "active_hours = '9:60-10'",
        "active_hours = '13pm-2pm'", "active_hours = 'Mon-Fry 9-17'",
        "active_hours = 'UTC'",      "active_hours = '9-17 UTC CET'",
        "active_hours = '9-'",       "lifetime = 0",
        "lifetime = '-1 hour'",      "refresh = '0 changes'",
        "refresh = '1s or 2s'",      "refresh = '1s or'",
        "refresh = 'changes'",
    };
    struct semantic_options options;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (read_options(cases[i], &options)) {
            fail_msg("%s was taken", cases[i]);
        }
        assert_non_null(strstr(err.message, "invalid value"));
    }
}

static void a_day_with_two_midnights_is_cut_by_the_hour(void **state)
{
    (void)state;
    assert_int_equal(grain_beginning_at(moment("2024-11-04 05:00Z"), "america/havana"), GRAIN_DAY);
    assert_int_equal(grain_beginning_at(moment("2024-11-03 05:00Z"), "america/havana"), GRAIN_HOUR);
    assert_int_equal(grain_beginning_at(moment("2024-11-04 05:00Z"), "asia/kolkata"), GRAIN_MINUTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(office_hours_have_many_spellings),
        cmocka_unit_test(a_night_belongs_to_the_day_that_it_begins_on),
        cmocka_unit_test(hours_follow_the_clocks_as_they_change),
        cmocka_unit_test(durations_are_spelt_as_intervals_are),
        cmocka_unit_test(a_batch_is_due_at_whichever_limit_comes_first),
        cmocka_unit_test(nonsense_is_refused),
        cmocka_unit_test(a_day_with_two_midnights_is_cut_by_the_hour),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    return failures;
}
