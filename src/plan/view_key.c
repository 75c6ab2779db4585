#include "plan/view_key.h"

#include "plan/binder.h"
#include "plan/dependencies.h"

struct candidate {
    const struct expr *expr;
    size_t slot;   /* Or NO_INDEX. */
    size_t output; /* The column of the view that shows it, or NO_INDEX. */
    bool is_dropped;
};

struct key_search {
    const struct query *query;
    struct arena *arena;
    struct dependencies dependencies;
    size_t *output_slots;
    struct candidate *candidates;
    size_t count;
    struct agreement agreement;
};

static size_t find_output(const struct key_search *search, const struct expr *expr, size_t slot)
{
    const struct query *query = search->query;
    const size_t *classes = search->dependencies.classes;
    size_t output = exprs_find(&query->outputs, expr);

    for (size_t i = 0; output == NO_INDEX && slot != NO_INDEX && i < query->outputs.count; i++) {
        if (search->output_slots[i] != NO_INDEX &&
            classes[search->output_slots[i]] == classes[slot]) {
            output = i;
        }
    }
    return output != NO_INDEX && type_has_equality(query->columns[output].type) ? output : NO_INDEX;
}

static struct candidate *add_candidate(struct key_search *search, const struct expr *expr)
{
    size_t slot = query_slot_of(search->query, expr);

    search->candidates =
        arena_extend(search->arena, search->candidates, search->count, sizeof *search->candidates);
    search->candidates[search->count] =
        (struct candidate){.expr = expr, .slot = slot, .output = find_output(search, expr, slot)};
    return &search->candidates[search->count++];
}

static void forget_slots(struct key_search *search)
{
    memset(search->agreement.slots, 0, search->query->slot_count * sizeof(bool));
}

/* Works out what two rows share if they agree on the candidates that remain. */
static void assume_remaining(struct key_search *search, bool with_constants)
{
    forget_slots(search);
    search->agreement.rows = 0;
    for (size_t i = 0; i < search->count; i++) {
        if (!search->candidates[i].is_dropped && search->candidates[i].slot != NO_INDEX) {
            search->agreement.slots[search->candidates[i].slot] = true;
        }
    }
    dependencies_close(&search->dependencies, with_constants, &search->agreement);
}

static bool remaining_name_row(struct key_search *search, bool with_constants)
{
    assume_remaining(search, with_constants);
    return search->agreement.rows == search->query->from.sources;
}

static void add_table_key(struct key_search *search, const struct source *source,
                          struct column_list key)
{
    for (size_t i = 0; i < key.count; i++) {
        const struct type *type = source->schema->columns[key.columns[i]].type;
        struct candidate *candidate = add_candidate(
            search, expr_column(search->arena, source->first_slot + key.columns[i], type));

        candidate->is_dropped = candidate->output == NO_INDEX;
    }
}

/* Starts from the key columns of all tables, and drops those that the others make needless. */
static bool choose_preserved_key(struct key_search *search)
{
    const struct query *query = search->query;

    for (size_t i = 0; i < query->source_count; i++) {
        add_table_key(search, &query->sources[i], query->sources[i].primary_key);
    }
    for (size_t i = 0; i < query->source_count; i++) {
        add_table_key(search, &query->sources[i], query->sources[i].identity);
    }
    /* A filter such as tenant = 1 shortens a key only if the whole key is not in the output. */
    bool with_constants = !remaining_name_row(search, false);

    if (with_constants && !remaining_name_row(search, true)) {
        return false;
    }
    for (size_t i = search->count; i-- > 0;) {
        if (!search->candidates[i].is_dropped) {
            search->candidates[i].is_dropped = true;
            search->candidates[i].is_dropped = remaining_name_row(search, with_constants);
        }
    }
    return true;
}

static bool is_in_primary_key(const struct query *query, size_t slot)
{
    if (slot == NO_INDEX) {
        return false;
    }
    const struct source *source = &query->sources[query->slots[slot].source];

    for (size_t i = 0; i < source->primary_key.count; i++) {
        if (source->first_slot + source->primary_key.columns[i] == slot) {
            return true;
        }
    }
    return false;
}

/* Drops a group key if a table's key among the others determines it. */
static void drop_if_determined(struct key_search *search, struct candidate *candidate)
{
    candidate->is_dropped = true;
    assume_remaining(search, false);
    forget_slots(search);
    dependencies_close(&search->dependencies, false, &search->agreement);
    candidate->is_dropped = search->agreement.rows &&
                            agreement_covers(search->query, &search->agreement, candidate->expr);
}

static bool choose_group_key(struct key_search *search)
{
    const struct query *query = search->query;

    for (size_t i = 0; i < query->written_key_count; i++) {
        struct candidate *candidate = add_candidate(search, query->grouping.keys.items[i]);

        candidate->is_dropped = candidate->output == NO_INDEX;
    }
    /* A group key that the output lacks must follow from those that it has. */
    assume_remaining(search, true);
    for (size_t i = 0; i < search->count; i++) {
        const struct candidate *candidate = &search->candidates[i];

        if (candidate->is_dropped &&
            !agreement_covers(query, &search->agreement, candidate->expr)) {
            return false;
        }
    }
    /* Where two determine each other, a primary key stays, and otherwise the earlier one. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = search->count; i-- > 0;) {
            struct candidate *candidate = &search->candidates[i];

            if (!candidate->is_dropped && is_in_primary_key(query, candidate->slot) == pass) {
                drop_if_determined(search, candidate);
            }
        }
    }
    return true;
}

/* Adds the column unless the key has it, and says whether it did. */
static bool add_column(size_t *columns, size_t *count, size_t column)
{
    for (size_t i = 0; i < *count; i++) {
        if (columns[i] == column) {
            return false;
        }
    }
    columns[(*count)++] = column;
    return true;
}

bool view_key_derive(const struct query *query, struct arena *arena, struct column_list *out)
{
    size_t *columns = arena_alloc(arena, query->outputs.count, sizeof *columns);
    struct key_search search = {
        .query = query,
        .arena = arena,
        .dependencies = dependencies_find(query, arena),
        .output_slots = arena_alloc(arena, query->outputs.count, sizeof *search.output_slots),
        .agreement.slots = arena_alloc(arena, query->slot_count, sizeof(bool)),
    };

    *out = (struct column_list){.columns = columns};
    for (size_t i = 0; i < query->outputs.count; i++) {
        search.output_slots[i] = query_slot_of(query, query->outputs.items[i]);
    }
    if (query->is_grouped ? choose_group_key(&search) : choose_preserved_key(&search)) {
        for (size_t i = 0; i < search.count; i++) {
            if (!search.candidates[i].is_dropped) {
                add_column(columns, &out->count, search.candidates[i].output);
            }
        }
        return true;
    }
    for (size_t i = 0; query->distinct && i < query->outputs.count; i++) {
        columns[out->count++] = i;
    }
    return query->distinct;
}

bool view_key_bind(const struct query *query, const struct sql_statement *statement,
                   struct arena *arena, struct column_list *out, struct error *err)
{
    struct binder binder = {.arena = arena, .err = err};
    struct field *items = arena_alloc(arena, query->outputs.count, sizeof *items);
    size_t *columns = arena_alloc(arena, query->outputs.count, sizeof *columns);
    struct fields fields = {0};

    *out = (struct column_list){.columns = columns};
    for (size_t i = 0; i < query->outputs.count; i++) {
        items[i].name = query->columns[i].name;
        fields_add(&fields, &items[i], arena);
    }
    for (size_t i = 0; i < statement->primary_key_count; i++) {
        const struct sql_name *name = &statement->primary_key[i];
        const struct field *field = binder_find_field(&binder, &fields, name);

        if (!field) {
            error_cause(err, "PRIMARY KEY names columns of the view's select list.");
            return false;
        }
        size_t column = (size_t)(field - items);

        if (!typing_require_equality(query->columns[column].type, err)) {
            binder_locate(&binder, name->position);
            return false;
        }
        if (!add_column(columns, &out->count, column)) {
            binder_fail(&binder, name->position, ERROR_INVALID,
                        "column \"%s\" appears twice in PRIMARY KEY", field->name);
            error_hint(err, "Name it once.");
            return false;
        }
    }
    return true;
}
