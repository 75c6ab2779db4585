#include "catalog/semantic/fan_out.h"

#include <strings.h>

#include "sql/quoting.h"

enum {
    MOST_RELATIONS = 63
};

typedef uint64_t relation_set;

struct joined {
    struct sql_name name;
    const struct plan *plan;
    bool has_key;
};

/* A column equals something that the `sources` give. */
struct link {
    size_t relation;
    size_t column;
    relation_set sources;
    /* An outer join's condition says nothing of its kept side, unless one of these has a row. */
    relation_set witnesses;
    bool may_pad; /* The relation may have no row that meets it. */
    /* Whether it has one depends on the whole condition, and so on the rows of these. */
    relation_set deciders;
};

struct fan_out {
    struct probe *probe;
    struct arena *arena;
    struct joined relations[MOST_RELATIONS];
    size_t relation_count;
    struct link *links;
    size_t link_count;
};

/* What a condition is of. WHERE is like an inner join's. */
struct place {
    enum sql_join_kind kind;
    relation_set sides[2];
    relation_set named; /* By any part of the condition. */
};

static relation_set only(size_t relation)
{
    return UINT64_C(1) << relation;
}

static relation_set everything(const struct fan_out *study)
{
    return only(study->relation_count) - 1;
}

/* Columns */

static bool find_in(const struct fan_out *study, relation_set among, const char *name,
                    struct link *out)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < study->relation_count; i++) {
            const struct plan *plan = study->relations[i].plan;

            for (size_t j = 0; (among & only(i)) && j < plan->column_count; j++) {
                if ((pass ? strcasecmp : strcmp)(plan->columns[j].name, name) == 0) {
                    *out = (struct link){.relation = i, .column = j};
                    return true;
                }
            }
        }
    }
    return false;
}

static relation_set relations_named(const struct fan_out *study, const struct sql_name *name)
{
    relation_set found = 0;

    for (size_t i = 0; i < study->relation_count; i++) {
        found |= strcasecmp(study->relations[i].name.text, name->text) == 0 ? only(i) : 0;
    }
    return found;
}

static bool find_column(const struct fan_out *study, const struct sql_expr *expr, struct link *out)
{
    const struct sql_path *table = expr->kind == SQL_COLUMN ? &expr->column->table : NULL;

    return table && find_in(study,
                            table->count ? relations_named(study, &table->parts[table->count - 1])
                                         : everything(study),
                            sql_name_lower(&expr->column->name, study->arena), out);
}

static relation_set relations_of(const struct fan_out *study, const struct sql_expr *expr)
{
    relation_set found = expr->kind >= SQL_SUBQUERY ? everything(study) : 0;
    struct link column;

    if (find_column(study, expr, &column)) {
        return only(column.relation);
    }
    if (expr->kind == SQL_COLUMN || expr->kind == SQL_STAR) {
        const struct sql_path *table = &expr->column->table;

        return relations_named(study, table->count ? &table->parts[table->count - 1]
                                                   : &expr->column->name);
    }
    for (size_t i = 0; i < expr->arguments.count; i++) {
        found |= relations_of(study, expr->arguments.items[i]);
    }
    return found;
}

/* Conditions */

static void add_link(struct fan_out *study, struct link link, relation_set sources,
                     const struct place *place)
{
    size_t side = (place->sides[1] & only(link.relation)) != 0;
    bool is_kept =
        place->kind == SQL_FULL_JOIN || place->kind == (side ? SQL_RIGHT_JOIN : SQL_LEFT_JOIN);

    link.sources = sources;
    link.witnesses = is_kept ? place->sides[!side] : 0;
    link.may_pad = place->kind == SQL_FULL_JOIN || (place->kind != SQL_INNER_JOIN && !is_kept);
    link.deciders = link.may_pad ? place->named & ~place->sides[side] : 0;
    study->links = arena_extend(study->arena, study->links, study->link_count, sizeof link);
    study->links[study->link_count++] = link;
}

static void add_condition(struct fan_out *study, const struct sql_expr *condition,
                          const struct place *place)
{
    const struct sql_exprs *operands = &condition->arguments;
    bool is_equality = condition->kind == SQL_OPERATOR && strcmp(condition->text, "=") == 0;
    struct link link;

    for (size_t i = 0; i < operands->count; i++) {
        if (condition->kind == SQL_AND) {
            add_condition(study, operands->items[i], place);
        } else if (is_equality && find_column(study, operands->items[i], &link)) {
            add_link(study, link, relations_of(study, operands->items[!i]), place);
        }
    }
}

static void add_common_column(struct fan_out *study, const char *name, const struct place *place)
{
    struct link left;
    struct link right;

    if (find_in(study, place->sides[0], name, &left) &&
        find_in(study, place->sides[1], name, &right)) {
        add_link(study, left, only(right.relation), place);
        add_link(study, right, only(left.relation), place);
    }
}

static void add_join(struct fan_out *study, const struct sql_join *join, const struct place *place)
{
    if (join->condition) {
        add_condition(study, join->condition, place);
    }
    for (size_t i = 0; i < join->using_columns.count; i++) {
        add_common_column(study, sql_name_lower(&join->using_columns.items[i], study->arena),
                          place);
    }
    for (size_t i = 0; join->natural && i < study->relation_count; i++) {
        const struct plan *plan = study->relations[i].plan;

        for (size_t j = 0; (place->sides[1] & only(i)) && j < plan->column_count; j++) {
            add_common_column(study, plan->columns[j].name, place);
        }
    }
}

/* Relations */

static const struct plan *plan_columns(struct fan_out *study, const struct sql_from *from,
                                       const struct sql_name *relation, struct error *err)
{
    struct sql_column column = {.table = {{*relation}, 1}};
    struct sql_expr star = {
        .kind = SQL_STAR, .position = from->position, .depth = 1, .column = &column};
    struct sql_item item = {.expr = &star, .position = from->position};

    return probe_plan(
        study->probe,
        &(struct sql_query){.select = {.items = &item, .item_count = 1, .from = from}}, err);
}

static bool add_relation(struct fan_out *study, const struct sql_from *from, struct error *err)
{
    const struct sql_path *path = from->kind == SQL_FROM_TABLE ? &from->table
                                  : from->kind == SQL_FROM_FUNCTIONS
                                      ? &from->functions.items[0]->function->name
                                      : NULL;
    struct joined joined = {.name = from->alias.text || !path ? from->alias
                                                              : path->parts[path->count - 1]};

    if (!joined.name.text || study->relation_count == MOST_RELATIONS) {
        error_set(err, ERROR_UNSUPPORTED,
                  "a semantic view joins at most %d relations, each with a name", MOST_RELATIONS);
        sql_locate(err, from->position);
        return false;
    }
    joined.plan = plan_columns(study, from, &joined.name, err);
    joined.has_key = joined.plan && joined.plan->has_key;
    /* One that is lateral cannot be planned alone. */
    if (!joined.plan) {
        joined.plan =
            plan_columns(study, study->probe->model->statement->semantic->from, &joined.name, err);
    }
    study->relations[study->relation_count++] = joined;
    return joined.plan != NULL;
}

static bool add_from(struct fan_out *study, const struct sql_from *from, struct error *err)
{
    if (from->kind != SQL_FROM_JOIN || from->alias.text) {
        return add_relation(study, from, err);
    }
    struct place place = {.kind = from->join.kind};

    for (size_t side = 0; side < 2; side++) {
        relation_set before = everything(study);

        if (!add_from(study, from->join.sides[side], err)) {
            return false;
        }
        place.sides[side] = everything(study) & ~before;
    }
    place.named = from->join.condition ? relations_of(study, from->join.condition) : 0;
    add_join(study, &from->join, &place);
    return true;
}

struct fan_out *fan_out_study(struct probe *probe, struct error *err)
{
    const struct sql_semantic *syntax = probe->model->statement->semantic;
    struct fan_out *study = arena_alloc(probe->draft.arena, 1, sizeof *study);

    study->probe = probe;
    study->arena = probe->draft.arena;
    if (syntax->from->kind == SQL_FROM_JOIN && !add_from(study, syntax->from, err)) {
        return NULL;
    }
    if (syntax->where) {
        add_condition(study, syntax->where, &(struct place){.kind = SQL_INNER_JOIN});
    }
    return study;
}

/* Judging */

/* `present` are those of the known that surely have a row, and not an outer join's NULLs. */
static bool is_equated(const struct fan_out *study, size_t relation, size_t column,
                       relation_set known, relation_set *present)
{
    bool is_so = false;

    for (size_t i = 0; i < study->link_count; i++) {
        const struct link *link = &study->links[i];

        if (link->relation == relation && link->column == column &&
            !((link->sources | link->deciders) & ~known) &&
            (!link->witnesses || (link->witnesses & *present))) {
            is_so = true;
            *present |= !link->may_pad && link->sources && !(link->sources & ~*present)
                            ? only(relation)
                            : 0;
        }
    }
    return is_so;
}

static relation_set determined_by(const struct fan_out *study, relation_set known)
{
    relation_set present = known;

    for (size_t round = 0; round < study->relation_count; round++) {
        for (size_t i = 0; i < study->relation_count; i++) {
            const struct column_list *key = &study->relations[i].plan->key;
            bool is_known = study->relations[i].has_key && !(known & only(i));
            relation_set would_be_present = present;

            for (size_t j = 0; is_known && j < key->count; j++) {
                is_known = is_equated(study, i, key->columns[j], known, &would_be_present);
            }
            known |= is_known ? only(i) : 0;
            present = is_known ? would_be_present : present;
        }
    }
    return known;
}

static json_t *name_rows(const struct fan_out *study, relation_set keyed)
{
    json_t *identity = json_array();

    for (size_t i = 0; i < study->relation_count; i++) {
        const struct joined *joined = &study->relations[i];
        const char *name = joined->name.quoted ? sql_quote_name(joined->name.text, study->arena)
                                               : joined->name.text;

        for (size_t j = 0; (keyed & only(i)) && j < joined->plan->key.count; j++) {
            const char *column = joined->plan->columns[joined->plan->key.columns[j]].name;

            json_array_append_new(
                identity, json_sprintf("%s.%s", name, sql_quote_name(column, study->arena)));
        }
    }
    return identity;
}

static const char *first_name(const struct fan_out *study, relation_set set)
{
    return study->relations[__builtin_ctzll(set)].name.text;
}

bool fan_out_judge(const struct fan_out *study, const struct measure *measure, json_t *facts,
                   struct error *err)
{
    const struct sql_members *dimensions = &study->probe->model->statement->semantic->dimensions;
    struct sql_exprs inputs = measure_inputs(measure, study->arena);
    relation_set read = 0;
    relation_set keyed = 0;

    for (size_t i = 0; i < inputs.count; i++) {
        read |= relations_of(study, inputs.items[i]);
    }
    relation_set fixed = determined_by(study, read);

    if (measure->ignores_repeats || !read || fixed == everything(study)) {
        return true;
    }
    for (size_t i = 0; i < study->relation_count; i++) {
        keyed |= study->relations[i].has_key ? read & only(i) : 0;
    }
    if (read != keyed) {
        error_set(err, ERROR_UNSUPPORTED, "%.*s would count a row more than once",
                  SLICE_ARGUMENTS(measure->syntax->source));
        error_cause(
            err,
            "A row of \"%s\" can join many of \"%s\", and it has no key to tell its copies by.",
            first_name(study, read & ~keyed), first_name(study, everything(study) & ~fixed));
        error_hint(err, "Give it a primary key, join on the other's, or move the metric to a "
                        "semantic view without that join.");
        sql_locate(err, measure->syntax->position);
        return false;
    }
    json_t *fixes = json_array();

    for (size_t i = 0; i < dimensions->count; i++) {
        json_array_append_new(
            fixes, json_boolean(!(relations_of(study, dimensions->items[i].expr) & ~fixed)));
    }
    json_object_set_new(facts, "identity", name_rows(study, keyed));
    json_object_set_new(facts, "fixes", fixes);
    return true;
}
