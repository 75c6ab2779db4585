/* The small languages inside SQL and configs. After a choice of one, a pattern's line and a text.
 */
#include "base/pattern.h"
#include "base/text.h"
#include "data/json_text.h"
#include "expr/functions/json_path_syntax.h"
#include "expr/functions/regex_syntax.h"
#include "expr/ksql/time_pattern.h"
#include "format/record/date_format.h"
#include "fuzz.h"

struct trial {
    struct slice pattern;
    struct slice text;
    struct arena arena;
    struct buffer out;
    struct error err;
};

static void try_postgres_regex(struct trial *trial)
{
    struct regex_facts facts = {0};

    (void)!regex_translate(trial->pattern, (struct regex_options){.case_rule = CASE_SIMPLE},
                           &trial->out, &facts, &trial->err);
    (void)!regex_from_similar(trial->pattern, slice_of("\\"), &trial->out, &trial->err);
}

static void try_java_regex(struct trial *trial)
{
    struct pattern *pattern =
        pattern_compile(arena_text(&trial->arena, trial->pattern), &trial->err);

    if (pattern) {
        (void)!pattern_replace_first(pattern, slice_of("shop.orders"),
                                     arena_text(&trial->arena, trial->text), &trial->out,
                                     &trial->err);
    }
    pattern_free(pattern);
}

static void try_json(struct trial *trial)
{
    struct value value;

    path_parse(trial->pattern, &trial->arena, &trial->err);
    (void)!json_text_parse(type_simple(TYPE_JSONB), trial->text, &trial->arena, &value,
                           &trial->err);
}

static void try_date_format(struct trial *trial)
{
    struct date_format format;
    int64_t millis;

    if (!date_format_compile(arena_text(&trial->arena, trial->pattern), &trial->arena, &format) &&
        date_format_parse(&format, trial->text, &millis)) {
        date_format_print(&format, millis, &trial->out);
    }
}

static void try_time_pattern(struct trial *trial)
{
    const struct time_pattern *pattern = time_pattern_find(trial->pattern, &trial->err);
    struct time_reading reading;

    (void)!(pattern && time_pattern_parse(pattern, trial->text, &reading, &trial->err));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static void (*const languages[])(struct trial *) = {
        try_postgres_regex, try_java_regex, try_json, try_date_format, try_time_pattern};
    struct trial trial = {.text = {data, size}};
    size_t choice = fuzz_take_choice(&trial.text, COUNT_OF(languages));

    if (text_is_utf8(trial.text) && !memchr(trial.text.data, '\0', trial.text.length)) {
        trial.pattern = fuzz_take_until(&trial.text, '\n', &trial.arena);
        languages[choice](&trial);
    }
    buffer_free(&trial.out);
    arena_free(&trial.arena);
    return 0;
}
