/*
 * Aggregates that keep a list of values. Its stored form is a varint count, and then each value
 * (row.h) with its number as a signed varint.
 */
#include "data/ksql_type.h"
#include "data/row.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "format/record/java_map.h"

enum {
    MOST_HISTOGRAM_KEYS = 1000
};

struct entry {
    struct value value;
    int64_t number; /* When it came, or how often. It is 0 where neither matters. */
};

struct collection {
    struct entry *entries;
    size_t count;
    size_t capacity;
};

/* An aggregator, with what only it does. */
struct collector {
    struct aggregator aggregator;
    /* The entry's value is borrowed. */
    void (*take)(const struct aggregator_call *call, struct collection *list, struct entry entry,
                 struct arena *arena);
    bool counts;    /* An entry's number is how often its value came. */
    bool sequences; /* It is when the value came. */
};

static const struct collector *collector_of(const struct aggregator_call *call)
{
    return (const struct collector *)call->function;
}

static const struct aggregate_settings *settings_of(const struct aggregator_call *call)
{
    return call->parameters;
}

static void insert(struct collection *list, size_t position, struct entry entry,
                   struct arena *arena)
{
    if (list->count == list->capacity) {
        struct entry *old = list->entries;

        list->capacity = list->count ? 2 * list->count : 1;
        list->entries = arena_alloc(arena, list->capacity, sizeof entry);
        if (list->count) {
            memcpy(list->entries, old, list->count * sizeof entry);
        }
    }
    memmove(&list->entries[position + 1], &list->entries[position],
            (list->count++ - position) * sizeof entry);
    list->entries[position] = (struct entry){value_copy(&entry.value, arena), entry.number};
}

static void erase(struct collection *list, size_t position)
{
    memmove(&list->entries[position], &list->entries[position + 1],
            (--list->count - position) * sizeof *list->entries);
}

/* The position of the last entry with that value, or the list's count. */
static size_t find(const struct aggregator_call *call, const struct collection *list,
                   const struct value *value)
{
    for (size_t i = list->count; i--;) {
        if (ksql_equal(call->arguments[0]->type, &list->entries[i].value, value)) {
            return i;
        }
    }
    return list->count;
}

static void add(const struct aggregator_call *call, void *state,
                const struct aggregator_input *input, struct arena *arena)
{
    const struct collector *collector = collector_of(call);
    struct entry entry = {input->arguments[0],
                          collector->sequences ? input->sequence : collector->counts};

    /* TOPK keeps other columns with the one that it sorts by. */
    if (call->argument_count > 1 && !value_is_null(input->arguments)) {
        entry.value =
            container_build(call->type->element, input->arguments, call->argument_count, arena);
    }
    collector->take(call, state, entry, arena);
}

static void undo(const struct aggregator_call *call, void *state,
                 const struct aggregator_input *input, struct arena *arena)
{
    struct collection *list = state;
    size_t position = find(call, list, input->arguments);

    (void)arena;
    if (position < list->count && --list->entries[position].number <= 0) {
        erase(list, position);
    }
}

static void merge(const struct aggregator_call *call, void *state, const void *later,
                  struct arena *arena)
{
    const struct collection *other = later;

    for (size_t i = 0; i < other->count; i++) {
        collector_of(call)->take(call, state, other->entries[i], arena);
    }
}

static void encode(const struct aggregator_call *call, const void *state, struct buffer *out)
{
    const struct collection *list = state;

    (void)call;
    buffer_append_varint(out, list->count);
    for (size_t i = 0; i < list->count; i++) {
        value_encode(&list->entries[i].value, out);
        buffer_append_signed(out, list->entries[i].number);
    }
}

static void decode(const struct aggregator_call *call, void *state, struct decoder *decoder,
                   struct arena *arena)
{
    struct collection *list = state;
    uint64_t count = decode_varint(decoder);

    (void)call;
    decoder->failed |= count > decoder->rest.length;
    list->count = decoder->failed ? 0 : count;
    list->capacity = list->count + 1;
    list->entries = arena_alloc(arena, list->capacity, sizeof *list->entries);
    for (size_t i = 0; i < list->count; i++) {
        value_decode(decoder, &list->entries[i].value);
        list->entries[i].number = decode_signed(decoder);
    }
}

/* An array of the values, or a map from each to its number. */
static bool list_result(const struct aggregator_call *call, const void *state, struct arena *arena,
                        struct value *out, struct error *err)
{
    const struct collection *list = state;
    size_t width = call->type->id == TYPE_MAP ? 2 : 1;
    struct value_list items = {arena_alloc(arena, width * list->count, sizeof *items.items),
                               width * list->count};

    for (size_t i = 0; i < items.count; i++) {
        const struct entry *entry = &list->entries[i / width];

        items.items[i] = i % width ? value_integer(entry->number) : entry->value;
    }
    *out = width == 2 ? ksql_map(call->type, items, JAVA_MAP_DEFAULT_CAPACITY, arena)
                      : container_build(call->type, items.items, items.count, arena);
    return ksql_has_room(out->length, arena, err);
}

static bool single_result(const struct aggregator_call *call, const void *state,
                          struct arena *arena, struct value *out, struct error *err)
{
    const struct collection *list = state;

    (void)call;
    (void)arena;
    (void)err;
    *out = list->count == 1 ? list->entries[0].value : (struct value){0};
    return true;
}

static void take_any(const struct aggregator_call *call, struct collection *list,
                     struct entry entry, struct arena *arena)
{
    if (list->count < settings_of(call)->limit) {
        insert(list, list->count, entry, arena);
    }
}

static void take_counted(const struct aggregator_call *call, struct collection *list,
                         struct entry entry, struct arena *arena)
{
    size_t position = find(call, list, &entry.value);
    bool is_histogram = collector_of(call)->counts && call->function->result == list_result;

    if (position < list->count) {
        list->entries[position].number += entry.number;
    } else if (!is_histogram || list->count < MOST_HISTOGRAM_KEYS) {
        take_any(call, list, entry, arena);
    }
}

/* The list is in order of arrival, and loses one from an end when it is full. */
static void take_by_offset(const struct aggregator_call *call, struct collection *list,
                           struct entry entry, bool keeps_latest, struct arena *arena)
{
    size_t limit = call->function->result == single_result ? 1 : settings_of(call)->limit;
    size_t position = list->count;

    if (value_is_null(&entry.value) && !settings_of(call)->keeps_nulls) {
        return;
    }
    while (position && list->entries[position - 1].number > entry.number) {
        position--;
    }
    if (list->count >= limit) {
        if (position == (keeps_latest ? 0 : list->count)) {
            return;
        }
        erase(list, keeps_latest ? 0 : list->count - 1);
        position -= keeps_latest;
    }
    insert(list, position, entry, arena);
}

static void take_earliest(const struct aggregator_call *call, struct collection *list,
                          struct entry entry, struct arena *arena)
{
    take_by_offset(call, list, entry, false, arena);
}

static void take_latest(const struct aggregator_call *call, struct collection *list,
                        struct entry entry, struct arena *arena)
{
    take_by_offset(call, list, entry, true, arena);
}

static struct value sort_key(const struct aggregator_call *call, struct value value)
{
    if (call->argument_count > 1) {
        struct decoder fields = container_items(call->type->element, &value);

        value_decode(&fields, &value);
    }
    return value;
}

/* The list is in falling order, and the earlier of equal values stands first. */
static void take_top(const struct aggregator_call *call, struct collection *list,
                     struct entry entry, struct arena *arena)
{
    if (value_is_null(&entry.value)) {
        return;
    }
    struct value key = sort_key(call, entry.value);
    size_t position = list->count;

    for (; position; position--) {
        struct value other = sort_key(call, list->entries[position - 1].value);

        if (ksql_compare(call->arguments[0]->type, &other, &key) >= 0) {
            break;
        }
    }
    if (position < settings_of(call)->limit) {
        list->count -= list->count == settings_of(call)->limit;
        insert(list, position, entry, arena);
    }
}

static void take_top_distinct(const struct aggregator_call *call, struct collection *list,
                              struct entry entry, struct arena *arena)
{
    if (find(call, list, &entry.value) == list->count) {
        take_top(call, list, entry, arena);
    }
}

static const struct type *with_other_columns(const struct type *type,
                                             const struct expr *const *arguments, size_t count,
                                             struct arena *arena)
{
    if (count == 1) {
        return type;
    }
    struct type_field *fields = arena_alloc(arena, count, sizeof *fields);

    for (size_t i = 0; i < count; i++) {
        fields[i].name = i ? arena_printf(arena, "col%zu", i - 1) : "sort_col";
        fields[i].type = arguments[i]->type;
    }
    return ksql_type_array(ksql_type_struct(fields, count, arena), arena);
}

#define COLLECTOR(title, undoing, giving, ...)                                                     \
    &(const struct collector){.aggregator = {.name = (title),                                      \
                                             .state_size = sizeof(struct collection),              \
                                             .heeds_order = true,                                  \
                                             .add = add,                                           \
                                             .undo = (undoing),                                    \
                                             .merge = merge,                                       \
                                             .result = (giving),                                   \
                                             .encode = encode,                                     \
                                             .decode = decode},                                    \
                              __VA_ARGS__}                                                         \
         .aggregator

const struct routine collecting_routines[] = {
    {.name = "ATTR",
     .doc = "The one value that all the rows have, or NULL if they differ.",
     .takes = "T value",
     .gives = "T",
     .aggregator = COLLECTOR("ATTR", undo, single_result, .take = take_counted, .counts = true)},
    {.name = "COLLECT_LIST",
     .doc = "Every value, in order of arrival.",
     .takes = "T value",
     .gives = "ARRAY<T>",
     .limit_property = "ksql.functions.collect_list.limit",
     .aggregator = COLLECTOR("COLLECT_LIST", undo, list_result, .take = take_any)},
    {.name = "COLLECT_SET",
     .doc = "Each different value, in order of arrival.",
     .takes = "T value",
     .gives = "ARRAY<T>",
     .limit_property = "ksql.functions.collect_set.limit",
     .aggregator = COLLECTOR("COLLECT_SET", NULL, list_result, .take = take_counted)},
    {.name = "EARLIEST_BY_OFFSET",
     .doc = "The first value to arrive, or the first few. NULLs are skipped unless told otherwise.",
     .takes = "T value, const BOOLEAN ignoreNulls",
     .optional = 1,
     .gives = "T",
     .aggregator = COLLECTOR("EARLIEST_BY_OFFSET", NULL, single_result, .take = take_earliest,
                             .sequences = true)},
    {.name = "EARLIEST_BY_OFFSET",
     .takes = "T value, const INT count, const BOOLEAN ignoreNulls",
     .optional = 1,
     .gives = "ARRAY<T>",
     .aggregator = COLLECTOR("EARLIEST_BY_OFFSET", NULL, list_result, .take = take_earliest,
                             .sequences = true)},
    {.name = "HISTOGRAM",
     .doc = "How often each string came, for the first 1000 different ones.",
     .takes = "STRING value",
     .gives = "MAP<STRING, BIGINT>",
     .aggregator = COLLECTOR("HISTOGRAM", undo, list_result, .take = take_counted, .counts = true)},
    {.name = "LATEST_BY_OFFSET",
     .doc = "The last value to arrive, or the last few. NULLs are skipped unless told otherwise.",
     .takes = "T value, const BOOLEAN ignoreNulls",
     .optional = 1,
     .gives = "T",
     .aggregator = COLLECTOR("LATEST_BY_OFFSET", NULL, single_result, .take = take_latest,
                             .sequences = true)},
    {.name = "LATEST_BY_OFFSET",
     .takes = "T value, const INT count, const BOOLEAN ignoreNulls",
     .optional = 1,
     .gives = "ARRAY<T>",
     .aggregator =
         COLLECTOR("LATEST_BY_OFFSET", NULL, list_result, .take = take_latest, .sequences = true)},
    {.name = "TOPK",
     .doc =
         "The largest values, falling. With others, each is a struct of sort_col, col0 and so on.",
     .takes = "X value, ANY... others, const INT count",
     .gives = "ARRAY<X>",
     .each = ROUTINE_ORDERED,
     .adjust = with_other_columns,
     .aggregator = COLLECTOR("TOPK", NULL, list_result, .take = take_top)},
    {.name = "TOPKDISTINCT",
     .doc = "The largest different values, falling.",
     .takes = "X value, const INT count",
     .gives = "ARRAY<X>",
     .each = ROUTINE_ORDERED,
     .aggregator = COLLECTOR("TOPKDISTINCT", NULL, list_result, .take = take_top_distinct)},
    {0},
};
