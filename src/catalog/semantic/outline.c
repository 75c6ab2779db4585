#include "catalog/semantic/outline.h"

#include "sql/quoting.h"

struct output {
    const char *text;
    const char *name; /* Quoted. */
};

struct outputs {
    struct output *items;
    size_t count;
};

struct writer {
    const struct model *model;
    const struct outline *outline;
    const struct outline_site *site;
    struct arena *arena;
    struct outputs keys;
};

/* A SELECT whose first columns are the keys and the branch's number. */
struct branch {
    const char *text;
    struct outputs own; /* The rest. */
};

struct outline outline_empty(const struct model *model, struct arena *arena)
{
    return (struct outline){
        .keys = arena_alloc(arena, model->dimension_count, sizeof(struct slicing)),
        .keeping = arena_alloc(arena, model->measure_count, sizeof(enum keeping))};
}

struct outline outline_copy(const struct model *model, const struct outline *outline,
                            struct arena *arena)
{
    struct outline copy = outline_empty(model, arena);

    for (; copy.key_count < outline->key_count; copy.key_count++) {
        copy.keys[copy.key_count] = outline->keys[copy.key_count];
        copy.keys[copy.key_count].zone = arena_string(arena, outline->keys[copy.key_count].zone);
    }
    memcpy(copy.keeping, outline->keeping, model->measure_count * sizeof *copy.keeping);
    return copy;
}

void outline_add_key(struct outline *outline, const struct slicing *slicing)
{
    struct slicing *place = outline->keys;
    struct slicing *end = outline->keys + outline->key_count;

    while (place < end && place->dimension < slicing->dimension) {
        place++;
    }
    if (place < end && place->dimension == slicing->dimension) {
        *place = slicing_common(place, slicing);
        return;
    }
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = *slicing;
    outline->key_count++;
}

const struct slicing *outline_key(const struct outline *outline, size_t dimension)
{
    for (size_t i = 0; i < outline->key_count; i++) {
        if (outline->keys[i].dimension == dimension) {
            return &outline->keys[i];
        }
    }
    return NULL;
}

int outline_branch(const struct model *model, const struct outline *outline, size_t measure)
{
    bool is_apart = outline->keeping[measure] == KEEPS_INPUTS ||
                    (outline->keeping[measure] && model->measures[measure].identity);

    return is_apart ? (int)model->measures[measure].leader + 1 : MAIN_BRANCH;
}

const char *outline_input_column(size_t measure, size_t input, struct arena *arena)
{
    return arena_printf(arena, "#%zu.%zu", measure, input);
}

const char *outline_identity_column(size_t measure, size_t part, struct arena *arena)
{
    return arena_printf(arena, "#%zu.key%zu", measure, part);
}

const char *outline_rows_column(const struct model *model, size_t measure, struct arena *arena)
{
    return model->measures[measure].identity || model->measures[measure].ignores_repeats
               ? NULL
               : arena_printf(arena, "#%zu.rows", measure);
}

/* Writing */

static const char *in_dialect(const struct writer *writer, const char *quoted)
{
    char *text = arena_string(writer->arena, quoted);

    for (char *mark = text; writer->site->dialect == JDBC_MYSQL && (mark = strchr(mark, '"'));) {
        *mark = '`';
    }
    return text;
}

static const char *add_output(const struct writer *writer, struct outputs *outputs,
                              const char *text, const char *name)
{
    struct output output = {text, in_dialect(writer, sql_quote_name(name, writer->arena))};

    outputs->items = arena_extend(writer->arena, outputs->items, outputs->count, sizeof output);
    outputs->items[outputs->count++] = output;
    return output.name;
}

enum spelling {
    AS_WRITTEN,
    BY_NAME,
    AS_NULL
};

/* Each is followed by a comma. */
static void write_outputs(const struct outputs *outputs, enum spelling spelling, struct buffer *out)
{
    for (size_t i = 0; i < outputs->count; i++) {
        if (spelling != BY_NAME) {
            buffer_printf(out, "%s AS ", spelling == AS_NULL ? "NULL" : outputs->items[i].text);
        }
        buffer_printf(out, "%s, ", outputs->items[i].name);
    }
}

static void end_list(struct buffer *out)
{
    out->length -= strlen(", ");
}

static void write_from(const struct writer *writer, const struct sql_expr *filter,
                       struct buffer *out)
{
    const char *conditions[] = {writer->model->where, writer->site->condition,
                                filter ? arena_text(writer->arena, filter->source) : NULL};
    const char *word = "WHERE";

    end_list(out);
    buffer_printf(out, " FROM %s", writer->site->from);
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (conditions[i]) {
            buffer_printf(out, " %s (%s)", word, conditions[i]);
            word = "AND";
        }
    }
}

/* By the keys, and by `more` columns that follow the branch's number. */
static void write_grouping(const struct writer *writer, size_t more, struct buffer *out)
{
    for (size_t i = 0; i < writer->keys.count + more; i++) {
        buffer_printf(out, "%s%zu", i ? ", " : " GROUP BY ", i + 1 + (i >= writer->keys.count));
    }
}

static void write_head(const struct writer *writer, enum spelling keys, int number,
                       struct buffer *out)
{
    buffer_append_text(out, "SELECT ");
    write_outputs(&writer->keys, keys, out);
    buffer_printf(out, "%d AS %s, ", number, in_dialect(writer, "\"" BRANCH_COLUMN "\""));
}

static const char *take_text(const struct writer *writer, struct buffer *text)
{
    const char *copy = arena_text(writer->arena, buffer_slice(text));

    buffer_free(text);
    return copy;
}

static void add_results(const struct writer *writer, int number, const char *const *inputs,
                        struct outputs *out)
{
    const struct model *model = writer->model;

    for (size_t i = 0; i < model->measure_count; i++) {
        if (writer->outline->keeping[i] && outline_branch(model, writer->outline, i) == number) {
            add_output(writer, out, measure_call(&model->measures[i], inputs, writer->arena),
                       measure_column(i, writer->arena));
        }
    }
}

static struct branch write_main_branch(const struct writer *writer)
{
    struct branch branch = {0};
    struct buffer text = {0};

    add_output(writer, &branch.own, "count(*)", "#rows");
    add_results(writer, MAIN_BRANCH, NULL, &branch.own);
    write_head(writer, AS_WRITTEN, writer->site->main_branch, &text);
    write_outputs(&branch.own, AS_WRITTEN, &text);
    write_from(writer, NULL, &text);
    write_grouping(writer, 0, &text);
    branch.text = take_text(writer, &text);
    return branch;
}

/* The inputs come first. */
static struct outputs list_inputs(const struct writer *writer, size_t leader)
{
    const struct measure *measure = &writer->model->measures[leader];
    struct arena *arena = writer->arena;
    struct sql_exprs inputs = measure_inputs(measure, arena);
    struct outputs outputs = {0};

    for (size_t i = 0; i < inputs.count; i++) {
        add_output(writer, &outputs,
                   arena_printf(arena, "%s(%.*s)", measure_is_sketch(measure) ? "sketch_cell" : "",
                                SLICE_ARGUMENTS(inputs.items[i]->source)),
                   outline_input_column(leader, i, arena));
    }
    for (size_t i = 0; i < measure->identity_count; i++) {
        add_output(writer, &outputs, in_dialect(writer, measure->identity[i]),
                   outline_identity_column(leader, i, arena));
    }
    return outputs;
}

static struct branch write_inputs_branch(const struct writer *writer, size_t leader)
{
    struct branch branch = {.own = list_inputs(writer, leader)};
    const char *rows = outline_rows_column(writer->model, leader, writer->arena);
    size_t grouped = branch.own.count;
    struct buffer text = {0};

    if (rows) {
        add_output(writer, &branch.own, "count(*)", rows);
    }
    write_head(writer, AS_WRITTEN, (int)leader + 1, &text);
    write_outputs(&branch.own, AS_WRITTEN, &text);
    write_from(writer, writer->model->measures[leader].syntax->function->filter, &text);
    write_grouping(writer, grouped, &text);
    branch.text = take_text(writer, &text);
    return branch;
}

/* It aggregates each row of its own relations once in each group. */
static struct branch write_own_grain_branch(const struct writer *writer, size_t leader)
{
    struct branch rows = write_inputs_branch(writer, leader);
    const char **inputs = arena_alloc(writer->arena, rows.own.count, sizeof *inputs);
    struct branch branch = {0};
    struct buffer text = {0};

    for (size_t i = 0; i < rows.own.count; i++) {
        inputs[i] = rows.own.items[i].name;
    }
    add_results(writer, (int)leader + 1, inputs, &branch.own);
    write_head(writer, BY_NAME, (int)leader + 1, &text);
    write_outputs(&branch.own, AS_WRITTEN, &text);
    end_list(&text);
    buffer_printf(&text, " FROM (%s) own_rows", rows.text);
    write_grouping(writer, 0, &text);
    branch.text = take_text(writer, &text);
    return branch;
}

/* Two at a time, so that each NULL takes its type from the other side. */
static struct branch unite(const struct writer *writer, struct branch first, struct branch second)
{
    struct buffer text = {0};

    for (int side = 0; side < 2; side++) {
        buffer_append_text(&text, side ? " UNION ALL SELECT " : "SELECT ");
        write_outputs(&writer->keys, BY_NAME, &text);
        buffer_printf(&text, "%s, ", in_dialect(writer, "\"" BRANCH_COLUMN "\""));
        write_outputs(&first.own, side ? AS_NULL : BY_NAME, &text);
        write_outputs(&second.own, side ? BY_NAME : AS_NULL, &text);
        end_list(&text);
        buffer_printf(&text, " FROM (%s) branch", side ? second.text : first.text);
    }
    for (size_t i = 0; i < second.own.count; i++) {
        first.own.items =
            arena_extend(writer->arena, first.own.items, first.own.count, sizeof(struct output));
        first.own.items[first.own.count++] = second.own.items[i];
    }
    first.text = take_text(writer, &text);
    return first;
}

const char *outline_select(const struct model *model, const struct outline *outline,
                           const struct outline_site *site, struct arena *arena, struct error *err)
{
    struct writer writer = {model, outline, site, .arena = arena};

    for (size_t i = 0; i < outline->key_count; i++) {
        const struct dimension *dimension = &model->dimensions[outline->keys[i].dimension];
        const char *text = slicing_sql(&outline->keys[i], dimension->text, dimension->type,
                                       site->dialect, arena, err);

        if (!text) {
            return NULL;
        }
        add_output(&writer, &writer.keys, text, dimension->name);
    }
    struct branch whole = write_main_branch(&writer);

    for (size_t i = 0; i < model->measure_count; i++) {
        if (outline_branch(model, outline, i) == (int)i + 1) {
            whole = unite(&writer, whole,
                          outline->keeping[i] == KEEPS_INPUTS ? write_inputs_branch(&writer, i)
                                                              : write_own_grain_branch(&writer, i));
        }
    }
    return whole.text;
}

const char *outline_primary_key(const struct model *model, const struct outline *outline,
                                struct arena *arena)
{
    struct writer writer = {model, outline, &(struct outline_site){.dialect = JDBC_POSTGRES},
                            .arena = arena};
    struct buffer text = {0};

    for (size_t i = 0; i < outline->key_count; i++) {
        add_output(&writer, &writer.keys, "", model->dimensions[outline->keys[i].dimension].name);
    }
    add_output(&writer, &writer.keys, "", BRANCH_COLUMN);
    write_outputs(&writer.keys, BY_NAME, &text);
    for (size_t i = 0; i < model->measure_count; i++) {
        if (outline->keeping[i] == KEEPS_INPUTS && model->measures[i].leader == i) {
            struct outputs inputs = list_inputs(&writer, i);

            write_outputs(&inputs, BY_NAME, &text);
        }
    }
    end_list(&text);
    return take_text(&writer, &text);
}

/* Records */

json_t *outline_record(const struct model *model, const struct outline *outline)
{
    json_t *keys = json_array();
    json_t *measures = json_object();

    for (size_t i = 0; i < outline->key_count; i++) {
        const struct slicing *key = &outline->keys[i];

        json_array_append_new(keys, json_pack("{ss ss ss?}", "dimension",
                                              model->dimensions[key->dimension].name, "grain",
                                              grain_name(key->grain), "zone", key->zone));
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        if (outline->keeping[i]) {
            json_object_set_new(
                measures, model->measures[i].identifier,
                json_string(outline->keeping[i] == KEEPS_INPUTS ? "inputs" : "result"));
        }
    }
    return json_pack("{so so}", "keys", keys, "measures", measures);
}

bool outline_read(const struct model *model, json_t *record, struct arena *arena,
                  struct outline *out)
{
    json_t *keys = json_object_get(record, "keys");

    *out = outline_empty(model, arena);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *dimension;
        const char *grain;
        json_t *zone;

        if (json_unpack(json_array_get(keys, i), "{ss ss so}", "dimension", &dimension, "grain",
                        &grain, "zone", &zone) != 0 ||
            model_find_dimension(model, dimension) == model->dimension_count) {
            return false;
        }
        outline_add_key(out, &(struct slicing){model_find_dimension(model, dimension),
                                               grain_named(grain),
                                               arena_string(arena, json_string_value(zone))});
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        const char *kept = json_string_value(
            json_object_get(json_object_get(record, "measures"), model->measures[i].identifier));

        out->keeping[i] = !kept                         ? KEEPS_NOTHING
                          : strcmp(kept, "inputs") == 0 ? KEEPS_INPUTS
                                                        : KEEPS_RESULT;
    }
    return true;
}
