/* Converters, transforms and the workspace. tests/peers compares them with Connect's at length. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "base/options.h"
#include "connect/converters/converters.h"
#include "connect/transforms/debezium/envelope.h"
#include "format/record/date_format.h"
#include "format/record/workspace.h"

#define PLAIN "{'schemas.enable':'false'}"
#define ENVELOPE(schema, payload) "{'schema':" schema ",'payload':" payload "}"
#define STRUCT(fields) "{'type':'struct','fields':[" fields "],'optional':false}"
#define FIELD(type, name) "{'type':'" type "','optional':false,'field':'" name "'}"

enum {
    MOST_OPENED = 64
};

/* A memo's owner must outlive the workspace, so all that a test opens is closed at its end. */
static struct {
    struct arena arena;
    struct weir_workspace *workspace;
    struct weir_error err;
    struct {
        void (*close)(void *);
        void *state;
    } opened[MOST_OPENED];
    size_t opened_count;
} test;

static int set_up(void **state)
{
    (void)state;
    test.workspace = workspace_create();
    test.err = (struct weir_error){.retriable = true, .hint = "stale"};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    workspace_destroy(test.workspace);
    while (test.opened_count) {
        test.opened_count--;
        test.opened[test.opened_count].close(test.opened[test.opened_count].state);
    }
    arena_free(&test.arena);
    return 0;
}

/* The tests' JSON has single quotes for double ones. */
static char *requote(const char *text, char from, char to)
{
    char *copy = arena_string(&test.arena, text);

    for (char *at = copy; (at = strchr(at, from));) {
        *at = to;
    }
    return copy;
}

static void *configure(const struct weir_class *about, const char *settings)
{
    json_t *values = json_loads(requote(settings, '\'', '"'), 0, NULL);
    void *config = arena_alloc(&test.arena, 1, about->config_size);
    struct error err;

    assert_true(!about->options ||
                options_apply(about->options, values, config, &test.arena, &err));
    json_decref(values);
    return config;
}

static void *close_later(void *state, void (*close)(void *))
{
    assert_non_null(state);
    assert_true(test.opened_count < MOST_OPENED);
    test.opened[test.opened_count].close = close;
    test.opened[test.opened_count].state = state;
    test.opened_count += close != NULL;
    return state;
}

static void *open_converter(const struct converter *converter, const char *settings)
{
    return close_later(
        converter->open(configure(&converter->about, settings), CONVERTER_VALUE, &test.err),
        converter->close);
}

static bool read_with(const struct converter *converter, void *state, const char *text,
                      struct typed_datum *out)
{
    return converter->read(state, "topic", slice_of(requote(text, '\'', '"')), test.workspace, out,
                           &test.err);
}

static const char *failure(void)
{
    assert_false(test.err.retriable);
    assert_string_equal(test.err.hint, "");
    return arena_printf(&test.arena, "%s: %s", strrchr(test.err.exception, '.') + 1,
                        test.err.message);
}

static const char *write_json(const char *settings, struct typed_datum value)
{
    struct buffer out = {0};
    bool is_null = false;
    bool is_written = json_converter.write(open_converter(&json_converter, settings), "topic",
                                           &value, test.workspace, &out, &is_null, &test.err);
    const char *text = requote(buffer_text(&out), '"', '\'');

    buffer_free(&out);
    return !is_written ? failure() : is_null ? "tombstone" : text;
}

/* Reads JSON, transforms it unless `transform` is NULL, and gives the JSON or the failure. */
static const char *pass(const char *json_settings, const char *text,
                        const struct weir_transform *transform, const char *settings)
{
    struct typed_datum value;

    if (!read_with(&json_converter, open_converter(&json_converter, json_settings), text, &value)) {
        return failure();
    }
    struct weir_record record = {.topic = "orders",
                                 .offset = 7,
                                 .timestamp_ms = WEIR_NONE,
                                 .value_schema = value.schema,
                                 .value = value.datum};

    if (transform) {
        void *config = configure(&transform->about, settings);
        void *state = transform->open ? transform->open(config, &test.err) : config;

        enum weir_verdict verdict = state ? transform->apply(close_later(state, transform->close),
                                                             &record, test.workspace, &test.err)
                                          : WEIR_FAIL;

        if (verdict != WEIR_KEEP) {
            return verdict == WEIR_DROP ? "dropped" : failure();
        }
    }
    return write_json(json_settings, (struct typed_datum){record.value_schema, record.value});
}

static const char *repeat(const char *text, size_t count)
{
    char *all = arena_alloc(&test.arena, count * strlen(text) + 1, 1);

    for (char *end = all; count--;) {
        end = stpcpy(end, text);
    }
    return all;
}

static const char *nest(const char *open, const char *core, const char *close, size_t depth)
{
    return arena_printf(&test.arena, "%s%s%s", repeat(open, depth), core, repeat(close, depth));
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part)) {
        fail_msg("\"%.300s\" lacks \"%s\"", text, part);
    }
}

static void schemaless_json_comes_out_as_java_writes_it(void **state)
{
    (void)state;
    assert_string_equal(
        pass(PLAIN, "{'name':'é\\n😀','id':007,'id':8,'at':[1.10,2e23]} x", NULL, NULL),
        "{'at':[1.1,1.9999999999999998E23],'name':'é\\n\\uD83D\\uDE00','id':8}");
    assert_string_equal(pass(PLAIN, "null", NULL, NULL), "tombstone");
    assert_string_equal(test.err.hint, "stale"); /* Success leaves the error alone. */
    assert_contains(pass(PLAIN, "{'secret':1,}", NULL, NULL), "invalid JSON at byte 12");
    assert_null(strstr(test.err.message, "secret"));
}

static void decimals_keep_every_digit(void **state)
{
#define DECIMAL                                                                                    \
    "{'type':'bytes','optional':false,'name':'" WEIR_DECIMAL_NAME "','parameters':{'scale':'2'}}"
    const char *wide = ENVELOPE(DECIMAL, "-123456789012345678901234567890.10");

    (void)state;
    assert_string_equal(pass("{'decimal.format':'numeric'}", wide, NULL, NULL), wide);
    assert_string_equal(pass("{}", ENVELOPE(DECIMAL, "1.28"), NULL, NULL),
                        ENVELOPE(DECIMAL, "'AIA='"));
    assert_contains(pass("{}", ENVELOPE(DECIMAL, "1.5"), NULL, NULL), "mismatching scale");
}

static void a_remembered_schema_hides_no_mistake(void **state)
{
#define ID STRUCT(FIELD("int32", "id"))
    void *json = open_converter(&json_converter, "{}");
    struct typed_datum first;
    struct typed_datum next;

    (void)state;
    assert_true(read_with(&json_converter, json, ENVELOPE(ID, "{'id':1}"), &first));
    assert_true(read_with(&json_converter, json, ENVELOPE(ID, " {'id':2} "), &next));
    assert_ptr_equal(first.schema, next.schema);
    assert_int_equal(next.datum.structure.fields[0].integer, 2);
    assert_false(read_with(&json_converter, json, ENVELOPE(ID, "{'id':3},'more':1"), &next));
    assert_contains(failure(), "may not contain additional fields");
    assert_false(read_with(&json_converter, json, ENVELOPE(ID, "{}"), &next));
    assert_string_equal(test.err.cause, "It is in the field \"id\".");
}

static void nesting_has_a_limit(void **state)
{
    const char *deepest = nest("[", "1", "]", DATUM_MAX_DEPTH);
    const char *hostile = repeat("[", 1000000);
    void *header = open_converter(&simple_header_converter, "{}");
    struct typed_datum value;

    (void)state;
    assert_string_equal(pass(PLAIN, deepest, NULL, NULL), deepest);
    assert_contains(pass(PLAIN, hostile, NULL, NULL), "nested more than 1000 deep");
    assert_contains(pass(PLAIN, deepest, &hoist_field_on_value, "{'field':'a'}"), "nested more");
    assert_true(read_with(&simple_header_converter, header, deepest, &value));
    assert_int_equal(value.datum.type, WEIR_DATUM_ARRAY);
    assert_true(read_with(&simple_header_converter, header, hostile, &value));
    assert_int_equal(value.datum.type, WEIR_DATUM_BYTES);
}

static void a_small_record_cannot_stand_for_a_huge_one(void **state)
{
    const char *doubling = nest("{'type':'array','optional':true,'default':[null,null],'items':",
                                "{'type':'int8','optional':true,'default':1}", "}", 60);
    const char *envelope = arena_printf(&test.arena, ENVELOPE("%s", "null"), doubling);
    struct buffer wide = {0};

    (void)state;
    assert_contains(pass("{}", envelope, NULL, NULL), "256 times the size");
    assert_contains(pass("{'replace.null.with.default':'false'}", envelope, NULL, NULL),
                    "256 times");
    buffer_printf(&wide, "{'%s':{'k':0", repeat("n", 40000));
    for (int i = 0; i < 1000; i++) {
        buffer_printf(&wide, ",'k%d':0", i);
    }
    buffer_append_text(&wide, "}}");
    assert_contains(pass(PLAIN, buffer_text(&wide), &flatten_on_value, "{}"), "over 16 MiB");
    buffer_free(&wide);
}

static void headers_are_guessed(void **state)
{
    static const struct {
        const char *text;
        enum weir_datum_type type;
        const char *printed;
    } cases[] = {
        {"007", WEIR_DATUM_INT8, "7"},
        {"40000", WEIR_DATUM_INT32, "40000"},
        {"0.1", WEIR_DATUM_FLOAT32, "0.1"},
        {"[1, 2.5]", WEIR_DATUM_ARRAY, "[1.0, 2.5]"},
        {"{'a':true}", WEIR_DATUM_MAP, "{a=true}"},
        {"[1,", WEIR_DATUM_STRING, "[1,"},
        {"2024-02-29", WEIR_DATUM_INSTANT, "Thu Feb 29 00:00:00 UTC 2024"},
        {"a\xff", WEIR_DATUM_STRING, "a\xef\xbf\xbd"},
        {"null", WEIR_DATUM_NULL, "null"},
    };
    void *header = open_converter(&simple_header_converter, "{}");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct typed_datum value;

        assert_true(read_with(&simple_header_converter, header, cases[i].text, &value));
        struct weir_bytes text = test.workspace->text(test.workspace, &value.datum);

        assert_int_equal(value.datum.type, cases[i].type);
        assert_string_equal(arena_text(&test.arena, (struct slice){text.data, text.length}),
                            cases[i].printed);
    }
}

static void transforms_change_maps(void **state)
{
    static const struct {
        const struct weir_transform *transform;
        const char *settings;
        const char *expected;
    } cases[] = {
        {&cast_on_value, "{'spec':'a:int8'}", "{'a':44,'b':{'c':'x'}}"},
        {&cast_on_value, "{'spec':'b:int8'}", "DataException: Cast transformation does not"},
        {&extract_field_on_value, "{'field':'b.c','field.syntax.version':'V2'}", "'x'"},
        {&flatten_on_value, "{'delimiter':'_'}", "{'a':300,'b_c':'x'}"},
        {&header_from_on_value, "{'fields':'b','headers':'h','operation':'move'}", "{'a':300}"},
        {&insert_field_on_value, "{'offset.field':'o!'}", "{'a':300,'b':{'c':'x'},'o':7}"},
        {&insert_field_on_value, "{}", "ConfigException: No field insertion configured"},
        {&mask_field_on_value, "{'fields':'a,b'}", "{'a':0,'b':{}}"},
        {&replace_field_on_value, "{'exclude':'b','renames':'a:z'}", "{'z':300}"},
        {&set_schema_metadata_on_value, "{'schema.version':'0'}", "DataException: Schema required"},
        {&timestamp_converter_on_value,
         "{'field':'a','target.type':'string','format':'H:mm','unix.precision':'seconds'}",
         "{'a':'0:05','b':{'c':'x'}}"},
        {&timestamp_router, "{}", "DataException: Timestamp missing on record"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_contains(
            pass(PLAIN, "{'b':{'c':'x'},'a':300}", cases[i].transform, cases[i].settings),
            cases[i].expected);
    }
}

static void transforms_change_structs_with_their_schemas(void **state)
{
    const char *order =
        ENVELOPE(STRUCT(FIELD("int32", "id") "," FIELD("string", "note")), "{'note':'n','id':5}");

    (void)state;
    assert_string_equal(pass("{}", order, &cast_on_value, "{'spec':'id:string'}"),
                        ENVELOPE(STRUCT(FIELD("string", "id") "," FIELD("string", "note")),
                                 "{'id':'5','note':'n'}"));
    assert_string_equal(
        pass("{}", order, &replace_field_on_value, "{'include':'id','renames':'id:k'}"),
        ENVELOPE(STRUCT(FIELD("int32", "k")), "{'k':5}"));
    assert_contains(pass("{}", order, &set_schema_metadata_on_value, "{'schema.version':'0'}"),
                    "'version':0}");
    assert_contains(pass("{}", order, &insert_field_on_value, "{'topic.field':'id'}"),
                    "SchemaBuilderException");
}

static const char *change_event(const char *fields, const char *payload)
{
    const char *row =
        arena_printf(&test.arena, "'type':'struct','optional':true,'fields':[%s]", fields);

    return arena_printf(&test.arena,
                        "{'schema':{'type':'struct','name':'orders.Envelope','fields':["
                        "{%s,'field':'before'},{%s,'field':'after'},%s]},'payload':%s}",
                        row, row, FIELD("string", "op") "," FIELD("int64", "ts_ms"), payload);
}

static void a_delete_follows_the_new_key_or_else_the_old_ones(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        /* The settings, and what becomes of a delete and of its tombstone. */
        {"{}", "'payload':null", "dropped"},
        {"{'drop.tombstones':'false'}", "dropped", "tombstone"},
        {"{'delete.handling.mode':'none'}", "'payload':null", "dropped"},
        {"{'delete.handling.mode':'rewrite','drop.tombstones':'false','add.fields':'op'}",
         "'payload':{'id':1,'__deleted':'true','__op':'d'}", "tombstone"},
        {"{'delete.handling.mode':'drop','delete.tombstone.handling.mode':'delete-to-tombstone'}",
         "tombstone", "dropped"},
    };
    const char *event =
        change_event(FIELD("int32", "id"), "{'before':{'id':1},'op':'d','ts_ms':5}");

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_contains(pass("{}", event, &extract_new_record_state, cases[i][0]), cases[i][1]);
        assert_string_equal(pass(PLAIN, "null", &extract_new_record_state, cases[i][0]),
                            cases[i][2]);
    }
}

static void debeziums_routers_rename_and_unwrap(void **state)
{
    (void)state;
    const char *event = change_event(
        FIELD("string", "id") "," FIELD("string", "payload"),
        "{'after':{'id':'a','payload':'{\\'n\\':[1,2],\\'x\\':null}'},'op':'c','ts_ms':5}");

    assert_contains(pass("{}", event, &outbox_event_router,
                         "{'route.by.field':'id','table.field.event.key':'id',"
                         "'table.expand.json.payload':'true'}"),
                    "'name':'payload'},'payload':{'n':[1,2]}}");
    assert_string_equal(pass("{}", event, &outbox_event_router, "{}"),
                        "DataException: aggregatetype is not a valid field name");
    assert_contains(pass("{}", event, &by_logical_table_router,
                         "{'topic.regex':'(o).*','topic.replacement':'all-$1',"
                         "'schema.name.adjustment.mode':'avro'}"),
                    "'name':'all_o.Value','field':'after'");
}

static void patterns_follow_java(void **state)
{
    struct error err;
    struct pattern *pattern = pattern_compile("(?<db>[\\w-.&&[^0-9]]+)\\.(\\p{Lower}+)", &err);
    struct buffer out = {0};

    (void)state;
    assert_true(pattern_matches(pattern, slice_of("my-shop.orders")));
    assert_false(pattern_matches(pattern, slice_of("shop2.orders")));
    assert_true(pattern_replace_first(pattern, slice_of("a.b"), "$21\\$${db}", &out, &err));
    assert_string_equal(buffer_text(&out), "b1$a");
    assert_false(pattern_replace_first(pattern, slice_of("a.b"), "$3", &out, &err));
    assert_null(pattern_compile("a{", &err));
    pattern_free(pattern);
    buffer_free(&out);
}

static void dates_are_lenient_and_turn_julian(void **state)
{
    struct date_format format;
    struct buffer out = {0};
    int64_t millis;

    (void)state;
    assert_null(date_format_compile("yyyyMMdd XXX", &test.arena, &format));
    assert_true(date_format_parse(&format, slice_of("19700132 -01:00"), &millis));
    assert_int_equal(millis, 31 * MILLIS_PER_DAY + 3600000);
    assert_true(date_format_parse(&format, slice_of("15821004 Z"), &millis));
    date_format_print(&format, millis + MILLIS_PER_DAY, &out);
    assert_string_equal(buffer_text(&out), "15821015 Z");
    assert_false(date_format_parse(&format, slice_of("1970-01-01"), &millis));
    assert_non_null(date_format_compile("yyyy-bb", &test.arena, &format));
    buffer_free(&out);
}

static void adopted_schemas_have_one_address(void **state)
{
    struct weir_schema text = {.type = WEIR_DATUM_STRING};
    struct weir_field field = {"name", &text};
    struct weir_schema inner = {.type = WEIR_DATUM_STRUCT, .fields = &field, .field_count = 1};
    struct weir_datum name = datum_string(slice_of("x"));
    const struct weir_datum item = datum_struct(&inner, &name);
    struct weir_schema list = {.type = WEIR_DATUM_ARRAY, .values = &inner};
    struct weir_record record = {.value_schema = &list, .value = datum_array(&item, 1)};

    (void)state;
    inner.default_value = item;
    workspace_adopt(test.workspace, &record);
    const struct weir_schema *kept = record.value_schema->values;
    struct weir_schema copy = *kept;

    assert_ptr_equal(record.value.array.items[0].structure.schema, kept);
    assert_ptr_equal(item.structure.schema, &inner);
    assert_true(datum_equal(&kept->default_value, &record.value.array.items[0]));
    assert_ptr_equal(test.workspace->keep_schema(test.workspace, &copy), kept);
    copy.optional = true;
    assert_ptr_not_equal(test.workspace->keep_schema(test.workspace, &copy), kept);
}

static void maps_are_equal_in_any_order(void **state)
{
    struct weir_datum one = datum_integer(WEIR_DATUM_INT8, 1);
    struct weir_datum two = datum_integer(WEIR_DATUM_INT8, 2);
    struct weir_entry entries[] = {{one, two}, {two, one}, {one, two}, {two, two}};
    struct weir_datum maps[] = {datum_map(entries, 2), datum_map(entries + 1, 2),
                                datum_map(entries + 2, 2)};

    (void)state;
    assert_true(datum_equal(&maps[0], &maps[1]));
    assert_false(datum_equal(&maps[0], &maps[2]));
}

static void ever_new_schemas_stay_within_the_bound(void **state)
{
    void *json = open_converter(&json_converter, "{}");
    size_t drops = 0;

    (void)state;
    for (int i = 0; i < 60000; i++) {
        char text[256];
        struct typed_datum value;

        snprintf(text, sizeof text, ENVELOPE(STRUCT(FIELD("int32", "f%d")), "{'f%d':%d}"), i / 2,
                 i / 2, i);
        assert_true(read_with(&json_converter, json, text, &value));
        assert_int_equal(value.datum.structure.fields[0].integer, i);
        workspace_end_batch(test.workspace);
        assert_true(workspace_kept_size(test.workspace) <= WORKSPACE_KEPT_LIMIT);
        drops += workspace_kept_size(test.workspace) == 0;
    }
    assert_true(drops > 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(schemaless_json_comes_out_as_java_writes_it),
        TEST(decimals_keep_every_digit),
        TEST(a_remembered_schema_hides_no_mistake),
        TEST(nesting_has_a_limit),
        TEST(a_small_record_cannot_stand_for_a_huge_one),
        TEST(headers_are_guessed),
        TEST(transforms_change_maps),
        TEST(transforms_change_structs_with_their_schemas),
        TEST(a_delete_follows_the_new_key_or_else_the_old_ones),
        TEST(debeziums_routers_rename_and_unwrap),
        TEST(patterns_follow_java),
        TEST(dates_are_lenient_and_turn_julian),
        TEST(adopted_schemas_have_one_address),
        TEST(maps_are_equal_in_any_order),
        TEST(ever_new_schemas_stay_within_the_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
