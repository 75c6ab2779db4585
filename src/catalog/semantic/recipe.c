/* Resolves the names and values of a question. */
#include "catalog/semantic/recipe.h"

#include <strings.h>

#include "base/text.h"
#include "data/datetime.h"
#include "sql/quoting.h"

enum {
    MOST_SUGGESTIONS = 3,
    MOST_LISTED = 20,
    MOST_CONDITIONS = 200,
};

struct drafter {
    const struct model *model;
    const struct question *question;
    struct recipe *recipe;
    const char *zone;
    enum grain grain;
    bool has_used_grain;
    struct arena *arena;
    struct error *err;
};

/* What a term names. */
struct meaning {
    const struct metric *metric; /* NULL for a dimension. */
    struct slicing slicing;
    bool has_grain; /* The term stated one. */
    const char *name;
};

const char *recipe_group_column(size_t index, struct arena *arena)
{
    return arena_printf(arena, "#group%zu", index);
}

/* Names */

static const char *name_at(const struct model *model, enum term_kind kind, size_t index)
{
    size_t dimensions = kind == TERM_METRIC ? 0 : model->dimension_count;
    size_t metrics = kind == TERM_DIMENSION ? 0 : model->metric_count;

    return index < dimensions             ? model->dimensions[index].name
           : index < dimensions + metrics ? model->metrics[index - dimensions].name
                                          : NULL;
}

/* Those that are few edits away come first, and then those that share a part with it. */
static size_t list_nearest(const struct model *model, const struct term *term, struct buffer *out)
{
    size_t count = 0;
    const char *name;

    for (size_t distance = 0; distance <= 4; distance++) {
        for (size_t i = 0; count < MOST_SUGGESTIONS && (name = name_at(model, term->kind, i));
             i++) {
            struct suggestion suggestion = {.wanted = term->name, .distance = 4};

            suggestion_offer(&suggestion, name);
            if (suggestion.distance == distance &&
                (suggestion.best || (strlen(term->name) > 2 && (strcasestr(name, term->name) ||
                                                                strcasestr(term->name, name))))) {
                buffer_printf(out, "%s\"%s\"", count++ ? " or " : "", name);
            }
        }
    }
    return count;
}

/* The time dimension that a spelling such as month(placed) or placed_month means, or NULL. */
static const char *find_misspelt_period(const struct model *model, const struct term *term,
                                        enum grain *grain)
{
    for (size_t i = 0; term->kind != TERM_METRIC && i < model->dimension_count; i++) {
        const struct dimension *dimension = &model->dimensions[i];

        for (*grain = GRAIN_YEAR; *grain != GRAIN_NONE; --*grain) {
            if (type_takes_grain(dimension->type) && strcasestr(term->name, dimension->name) &&
                strcasestr(term->name, grain_name(*grain))) {
                return dimension->name;
            }
        }
    }
    return NULL;
}

static bool refuse_name(const struct drafter *drafter, const struct term *term)
{
    static const char *const kinds[] = {[TERM_ANY] = "dimension or metric",
                                        [TERM_DIMENSION] = "dimension",
                                        [TERM_METRIC] = "metric"};
    const struct model *model = drafter->model;
    struct buffer names = {0};
    enum grain grain = GRAIN_NONE;
    const char *name = drafter->question->is_sql ? NULL : find_misspelt_period(model, term, &grain);

    error_set(drafter->err, ERROR_INVALID, "semantic view \"%s\" has no %s \"%s\"", model->name,
              kinds[term->kind], term->name);
    if (model_find_dimension(model, term->name) < model->dimension_count) {
        error_cause(drafter->err, "That is a dimension, which belongs in \"by\".");
    } else if (model_find_metric(model, term->name) < model->metric_count) {
        error_cause(drafter->err, "That is a metric, which belongs in \"metrics\".");
    }
    if (name) {
        error_hint(drafter->err, "Did you mean \"%s.%s\"?", name, grain_name(grain));
    } else if (list_nearest(model, term, &names)) {
        error_hint(drafter->err, "Did you mean %s?", buffer_text(&names));
    } else {
        for (size_t i = 0; i <= MOST_LISTED && (name = name_at(model, term->kind, i)); i++) {
            buffer_printf(&names, i == MOST_LISTED ? "%sand more" : "%s\"%s\"", i ? ", " : "",
                          name);
        }
        error_hint(drafter->err, "It has %s.", names.length ? buffer_text(&names) : "none");
    }
    buffer_free(&names);
    return false;
}

static bool read_grain(const struct drafter *drafter, const char *name, enum grain *out)
{
    *out = grain_named(name);
    if (!*out) {
        error_set(drafter->err, ERROR_INVALID, "\"%s\" is not a grain", name);
        error_hint(drafter->err, "Give second, minute, hour, day, week, month, quarter or year.");
    }
    return *out != GRAIN_NONE;
}

static bool set_grain(const struct drafter *drafter, struct slicing *slicing, enum grain grain,
                      const char *zone)
{
    const struct dimension *dimension = &drafter->model->dimensions[slicing->dimension];
    bool is_date = dimension->type == TYPE_DATE;

    if (!type_takes_grain(dimension->type) || (is_date && grain && grain < GRAIN_DAY)) {
        error_set(drafter->err, ERROR_INVALID, "dimension \"%s\" cannot be asked for by %s",
                  dimension->name, grain_name(grain));
        error_cause(drafter->err, "Its type is %s.", dimension->type_name);
        return false;
    }
    slicing->grain = is_date && grain == GRAIN_DAY ? GRAIN_NONE : grain;
    slicing->zone = is_date || !grain ? NULL : zone;
    return true;
}

/* Takes a grain off the end of a dimension's name, after a dot, a colon or two underscores. */
static struct term split_grain(const struct drafter *drafter, struct term term)
{
    const struct model *model = drafter->model;

    for (const char *mark = term.name + strlen(term.name); !term.grain && mark > term.name;
         mark--) {
        size_t width = *mark == '.' || *mark == ':' ? 1 : strncmp(mark, "__", 2) == 0 ? 2 : 0;
        const char *name = width ? arena_text(drafter->arena,
                                              (struct slice){term.name, (size_t)(mark - term.name)})
                                 : NULL;

        if (name && (grain_named(mark + width) ||
                     model_find_dimension(model, name) < model->dimension_count)) {
            term.grain = mark + width;
            term.name = name;
        }
        if (name) {
            break;
        }
    }
    return term;
}

static bool resolve(const struct drafter *drafter, struct term term, struct meaning *out)
{
    const struct model *model = drafter->model;
    size_t metric =
        term.kind == TERM_DIMENSION ? model->metric_count : model_find_metric(model, term.name);
    const char *zone = drafter->zone;
    enum grain grain;

    if (metric < model->metric_count) {
        *out = (struct meaning){.metric = &model->metrics[metric],
                                .name = model->metrics[metric].name};
        return true;
    }
    if (term.kind != TERM_METRIC &&
        model_find_dimension(model, term.name) == model->dimension_count) {
        term = split_grain(drafter, term);
    }
    size_t dimension = model_find_dimension(model, term.name);

    if (term.kind == TERM_METRIC || dimension == model->dimension_count) {
        refuse_name(drafter, &term);
        return false;
    }
    *out = (struct meaning){.slicing.dimension = dimension,
                            .has_grain = term.grain != NULL,
                            .name = model->dimensions[dimension].name};
    return !term.grain ||
           (read_grain(drafter, term.grain, &grain) &&
            (!term.zone || grain_read_zone(term.zone, drafter->arena, &zone, drafter->err)) &&
            set_grain(drafter, &out->slicing, grain, zone));
}

/* Fields */

static size_t add_cutting(const struct drafter *drafter, const struct slicing *slicing)
{
    struct recipe *recipe = drafter->recipe;
    size_t place = 0;

    while (place < recipe->cutting_count &&
           !slicing_equal(&recipe->cuttings[place].slicing, slicing)) {
        place++;
    }
    if (place == recipe->cutting_count) {
        recipe->cuttings = arena_extend(drafter->arena, recipe->cuttings, recipe->cutting_count++,
                                        sizeof *recipe->cuttings);
        recipe->cuttings[place].slicing = *slicing;
        recipe->cuttings[place].column =
            arena_string(drafter->arena, drafter->model->dimensions[slicing->dimension].name);
    }
    return place;
}

static const char *formula_of(const struct drafter *drafter, const struct meaning *meaning)
{
    if (!meaning->metric) {
        return sql_quote_name(
            recipe_group_column(add_cutting(drafter, &meaning->slicing), drafter->arena),
            drafter->arena);
    }
    for (size_t i = 0; i < drafter->model->measure_count; i++) {
        drafter->recipe->needs[i] |= meaning->metric->uses[i];
    }
    return arena_string(drafter->arena, meaning->metric->formula);
}

static size_t find_field(const struct recipe *recipe, const char *name)
{
    size_t place = 0;

    while (place < recipe->field_count && strcasecmp(recipe->fields[place].name, name) != 0) {
        place++;
    }
    return place;
}

static size_t add_field(const struct drafter *drafter, const char *name, const char *formula)
{
    struct recipe *recipe = drafter->recipe;

    recipe->fields =
        arena_extend(drafter->arena, recipe->fields, recipe->field_count, sizeof *recipe->fields);
    recipe->fields[recipe->field_count] =
        (struct field){arena_string(drafter->arena, name), formula};
    return recipe->field_count++;
}

/* A field that has the formula, or else one that is not shown. */
static size_t provide_field(const struct drafter *drafter, const char *formula)
{
    for (size_t i = 0; i < drafter->recipe->field_count; i++) {
        if (strcmp(drafter->recipe->fields[i].formula, formula) == 0) {
            return i;
        }
    }
    return add_field(drafter, "#", formula);
}

static bool show(struct drafter *drafter, struct term term)
{
    const struct recipe *recipe = drafter->recipe;
    struct meaning meaning;

    if (!resolve(drafter, term, &meaning)) {
        return false;
    }
    if (drafter->grain && !meaning.metric &&
        type_takes_grain(drafter->model->dimensions[meaning.slicing.dimension].type)) {
        drafter->has_used_grain = true;
        if (!meaning.has_grain &&
            !set_grain(drafter, &meaning.slicing, drafter->grain, drafter->zone)) {
            return false;
        }
    }
    const char *formula = formula_of(drafter, &meaning);
    const char *name = term.alias ? term.alias : meaning.name;
    size_t twin = find_field(recipe, name);

    if (twin < recipe->field_count && strcmp(recipe->fields[twin].formula, formula) != 0 &&
        meaning.slicing.grain) {
        name = arena_printf(drafter->arena, "%s_%s", name, grain_name(meaning.slicing.grain));
        twin = find_field(recipe, name);
    }
    if (twin == recipe->field_count) {
        add_field(drafter, name, formula);
    } else if (strcmp(recipe->fields[twin].formula, formula) != 0) {
        error_set(drafter->err, ERROR_INVALID, "two columns of the answer are named \"%s\"", name);
        return false;
    }
    return true;
}

static bool show_all(struct drafter *drafter)
{
    const struct terms *shown = &drafter->question->shown;
    bool is_well = true;
    const char *name;

    for (size_t i = 0; is_well && i < shown->count; i++) {
        for (size_t j = 0;
             is_well && !shown->items[i].name && (name = name_at(drafter->model, TERM_ANY, j));
             j++) {
            is_well = show(drafter, (struct term){.name = name});
        }
        is_well = is_well && (!shown->items[i].name || show(drafter, shown->items[i]));
    }
    drafter->recipe->shown_count = drafter->recipe->field_count;
    drafter->recipe->group_count = drafter->recipe->cutting_count;
    if (is_well && (shown->count == 0 || (drafter->grain && !drafter->has_used_grain))) {
        error_set(drafter->err, ERROR_INVALID, "%s",
                  shown->count ? "\"grain\" is given, but \"by\" has no time dimension"
                               : "the request names no metric");
        error_hint(drafter->err, "Ask as in ?metrics=%s&by=dimension.",
                   drafter->model->metrics[0].name);
        return false;
    }
    return is_well;
}

/* The slicing by which the answer shows a dimension, or NULL. */
static const struct slicing *shown_slicing(const struct recipe *recipe, size_t dimension)
{
    for (size_t i = 0; i < recipe->group_count; i++) {
        if (recipe->cuttings[i].slicing.dimension == dimension) {
            return &recipe->cuttings[i].slicing;
        }
    }
    return NULL;
}

/* For ORDER BY and GROUP BY, where an answer's own name comes first. */
static bool refer(const struct drafter *drafter, const struct term *term, const char *clause,
                  size_t *field)
{
    const struct recipe *recipe = drafter->recipe;
    struct meaning meaning;

    *field = term->grain ? recipe->field_count
                         : find_field(recipe, term->alias ? term->alias : term->name);
    if (*field < recipe->shown_count) {
        return true;
    }
    if (!resolve(drafter, *term, &meaning)) {
        return false;
    }
    if (!meaning.metric && add_cutting(drafter, &meaning.slicing) >= recipe->group_count) {
        error_set(drafter->err, ERROR_INVALID,
                  "cannot %s by dimension \"%s\", which the answer does not have", clause,
                  term->name);
        error_hint(drafter->err, "Ask for it too.");
        return false;
    }
    *field = provide_field(drafter, formula_of(drafter, &meaning));
    return true;
}

static bool add_sorts(const struct drafter *drafter)
{
    const struct question *question = drafter->question;
    struct recipe *recipe = drafter->recipe;
    size_t field;

    recipe->sorts = arena_alloc(drafter->arena, question->sort_count, sizeof *recipe->sorts);
    for (size_t i = 0; i < question->grouped.count; i++) {
        if (!refer(drafter, &question->grouped.items[i], "group", &field)) {
            return false;
        }
    }
    for (size_t i = 0; i < question->sort_count; i++) {
        const struct term_sort *sort = &question->sorts[i];

        if (!refer(drafter, &sort->term, "order", &field)) {
            return false;
        }
        recipe->sorts[recipe->sort_count++] =
            (struct field_sort){field, sort->descending, sort->nulls_first};
    }
    return true;
}

/* Conditions */

/*
 * Spells the times in UTC. A bound at the start of a period passes all of that period or none of
 * it, so the query needs no finer grain.
 */
static bool read_moments(const struct drafter *drafter, struct meaning *meaning, struct test *test)
{
    const struct slicing *shown = shown_slicing(drafter->recipe, meaning->slicing.dimension);
    const char *zone = shown && shown->grain ? shown->zone : drafter->zone;
    const char **values = arena_alloc(drafter->arena, test->value_count, sizeof *values);
    bool is_bound = strcmp(test->comparison, ">=") == 0 || strcmp(test->comparison, "<") == 0;
    int64_t moment = 0;

    for (size_t i = 0; i < test->value_count; i++) {
        if (!grain_read_moment(test->values[i],
                               meaning->slicing.grain ? meaning->slicing.zone : drafter->zone,
                               &moment, drafter->err)) {
            return false;
        }
        values[i] = grain_print_moment(moment, drafter->arena);
    }
    test->values = values;
    return meaning->has_grain || !(is_bound || test->value_count == 0) ||
           set_grain(drafter, &meaning->slicing,
                     grain_beginning_at(is_bound ? moment : INT64_MAX, zone), zone);
}

/* A date would drop the time of day, and so move the bound. */
static bool check_whole_day(const struct drafter *drafter, const char *text)
{
    struct value value;
    struct error unused;

    if (value_parse(type_simple(TYPE_TIMESTAMP), slice_of(text), drafter->arena, &value, &unused) &&
        !datetime_is_infinite(value.integer) && value.integer % MICROS_PER_DAY != 0) {
        error_set(drafter->err, ERROR_INVALID, "\"%s\" has a time of day, and a date has none",
                  text);
        error_hint(drafter->err, "Give the date alone.");
        return false;
    }
    return true;
}

/* So that a bad value starts no query. Types with more to them are checked against the query's. */
static bool check_values(const struct drafter *drafter, enum type_id type, const struct test *test)
{
    bool is_well = true;
    struct value value;

    for (size_t i = 0;
         is_well && type != TYPE_UNKNOWN && type <= TYPE_UUID && i < test->value_count; i++) {
        is_well = value_parse(type_simple(type), slice_of(test->values[i]), drafter->arena, &value,
                              drafter->err) &&
                  (type != TYPE_DATE || check_whole_day(drafter, test->values[i]));
    }
    return is_well;
}

static bool read_values(const struct drafter *drafter, struct meaning *meaning, struct test *test)
{
    enum type_id type = drafter->model->dimensions[meaning->slicing.dimension].type;
    const struct slicing *shown = shown_slicing(drafter->recipe, meaning->slicing.dimension);
    bool is_range = test->comparison[0] == '<' || test->comparison[0] == '>';

    if (shown && !meaning->has_grain && !is_range && !drafter->question->is_sql) {
        meaning->slicing = *shown;
        meaning->has_grain = true;
    }
    if (type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ ? read_moments(drafter, meaning, test)
                                                           : check_values(drafter, type, test)) {
        return true;
    }
    error_context(drafter->err, "dimension \"%s\"", meaning->name);
    drafter->err->code = ERROR_INVALID;
    return false;
}

static bool add_conditions(const struct drafter *drafter)
{
    const struct question *question = drafter->question;
    struct recipe *recipe = drafter->recipe;

    if (question->test_count > MOST_CONDITIONS || question->sort_count > MOST_CONDITIONS) {
        error_set(drafter->err, ERROR_UNSUPPORTED,
                  "a request may have at most %d filters, and as many keys of order",
                  MOST_CONDITIONS);
        return false;
    }
    recipe->conditions =
        arena_alloc(drafter->arena, question->test_count, sizeof *recipe->conditions);
    for (size_t i = 0; i < question->test_count; i++) {
        struct condition *condition = &recipe->conditions[recipe->condition_count++];
        struct meaning meaning;

        condition->test = question->tests[i];
        if (!resolve(drafter, condition->test.term, &meaning) ||
            !(meaning.metric || read_values(drafter, &meaning, &condition->test))) {
            return false;
        }
        condition->is_on_field = meaning.metric != NULL;
        condition->place = meaning.metric ? provide_field(drafter, formula_of(drafter, &meaning))
                                          : add_cutting(drafter, &meaning.slicing);
    }
    return true;
}

bool recipe_draft(const struct model *model, const struct question *question, struct arena *arena,
                  struct recipe *out, struct error *err)
{
    struct drafter drafter = {
        model, question, out, arena_string(arena, model->options.zone), .arena = arena, .err = err};

    *out = (struct recipe){.limit = question->limit,
                           .offset = question->offset,
                           .needs = arena_alloc(arena, model->measure_count, sizeof *out->needs)};
    return (!question->zone || (grain_check_no_offset(question->zone, err) &&
                                grain_read_zone(question->zone, arena, &drafter.zone, err))) &&
           (!question->grain || read_grain(&drafter, question->grain, &drafter.grain)) &&
           show_all(&drafter) && add_conditions(&drafter) && add_sorts(&drafter);
}
