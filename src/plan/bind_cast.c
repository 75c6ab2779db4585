/* Type names, casts and typed literals. */
#include "plan/binder.h"

/* The catalog's name for a type that the SQL standard spells otherwise. */
static const char *catalog_name(const struct sql_type *type, struct arena *arena)
{
    static const struct {
        const char *standard;
        const char *catalog;
    } names[] = {
        {"smallint", "int2"},
        {"int", "int4"},
        {"integer", "int4"},
        {"bigint", "int8"},
        {"real", "float4"},
        {"float", "float8"},
        {"double precision", "float8"},
        {"dec", "numeric"},
        {"decimal", "numeric"},
        {"boolean", "bool"},
        {"char", "bpchar"},
        {"character", "bpchar"},
        {"char varying", "varchar"},
        {"character varying", "varchar"},
        {"time with time zone", "timetz"},
        {"time without time zone", "time"},
        {"timestamp with time zone", "timestamptz"},
        {"timestamp without time zone", "timestamp"},
    };
    const char *name = fold_name(&type->name.parts[type->name.count - 1], arena);

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i].standard) == 0) {
            return names[i].catalog;
        }
    }
    return name;
}

const char *cast_column_name(const struct sql_type *type, struct arena *arena)
{
    enum {
        SINGLE_PRECISION_BITS = 24
    };
    const char *name = catalog_name(type, arena);
    bool is_single = strcmp(name, "float8") == 0 && type->modifier_count == 1 &&
                     type->modifiers[0] <= SINGLE_PRECISION_BITS;

    return is_single ? "float4" : name;
}

/* Whether `full`, which may have a schema and quotes, ends in the name. */
static bool has_type_name(const char *full, const char *name)
{
    const char *dot = strrchr(full, '.');
    struct slice last = slice_of(dot ? dot + 1 : full);

    if (last.length > 2 && last.data[0] == '"') {
        last = (struct slice){last.data + 1, last.length - 2};
    }
    return slice_equal(last, slice_of(name));
}

static const struct type *if_named(const struct type *type, const char *name)
{
    type = type->id == TYPE_ARRAY ? type->element : type;
    return (type->id == TYPE_ENUM || type_is_carried(type, "citext")) &&
                   has_type_name(type->name, name)
               ? type
               : NULL;
}

/* Weir knows an enum, or the schema of citext, only from a column that has it. */
static const struct type *find_enum(const struct planner *planner, const char *name)
{
    for (size_t i = 0; i < planner->column_count; i++) {
        const struct type *type = if_named(planner->types[i], name);

        if (type) {
            return typing_with_equality(type, planner->typing.collation, planner->arena);
        }
    }
    return NULL;
}

/* A search of the tables that the binder has yet to reach. */
struct enum_search {
    struct planner *planner;
    const char *name;
    const struct type *found;
    const struct sql_name **common_tables; /* Those met so far, which are no tables. */
    size_t common_table_count;
};

static void search_query(struct enum_search *search, const struct sql_query *query);

static void search_table(struct enum_search *search, const struct sql_path *path)
{
    const struct plan_resolver *resolver = search->planner->resolver;
    struct arena *scratch = search->planner->scratch;
    struct plan_table table = {0};
    struct error ignored;

    for (size_t i = 0; path->count == 1 && i < search->common_table_count; i++) {
        if (strcmp(fold_name(search->common_tables[i], scratch), fold_name(path->parts, scratch)) ==
            0) {
            return;
        }
    }
    if (search->found || !resolver->resolve(resolver->context, path, &table, &ignored)) {
        return;
    }
    for (size_t i = 0; !search->found && i < table.schema->column_count; i++) {
        search->found = if_named(table.schema->columns[i].type, search->name);
    }
    if (search->found) {
        search->found =
            typing_with_equality(search->found, table.schema->collation, search->planner->arena);
    }
}

static void search_from(struct enum_search *search, const struct sql_from *from)
{
    if (from->kind == SQL_FROM_TABLE) {
        search_table(search, &from->table);
    } else if (from->kind == SQL_FROM_JOIN) {
        search_from(search, from->join.sides[0]);
        search_from(search, from->join.sides[1]);
    } else if (from->kind == SQL_FROM_QUERY) {
        search_query(search, from->query);
    }
}

static void search_query(struct enum_search *search, const struct sql_query *query)
{
    for (size_t i = 0; i < query->common_table_count; i++) {
        search_query(search, query->common_tables[i].query);
        search->common_tables =
            arena_extend(search->planner->scratch, search->common_tables,
                         search->common_table_count, sizeof *search->common_tables);
        search->common_tables[search->common_table_count++] = &query->common_tables[i].name;
    }
    for (size_t i = 0; i < 2 && query->sides[i]; i++) {
        search_query(search, query->sides[i]);
    }
    if (query->select.from) {
        search_from(search, query->select.from);
    }
}

/* A type that typing_type does not know, or NULL. */
static const struct type *find_other_type(struct planner *planner, const char *name)
{
    struct enum_search search = {planner, .name = name, .found = find_enum(planner, name)};
    const struct type *carried = typing_carried_type(&planner->typing, name);
    struct error ignored;
    bool is_built_in = carried ? !type_is_carried(carried, "citext")
                               : typing_type(&planner->typing, name, NULL, 0, &ignored) != NULL;

    if (!search.found && !is_built_in && planner->query) {
        search_query(&search, planner->query);
    }
    return search.found ? search.found : carried;
}

static const struct type *bind_element_type(struct binder *binder, const struct sql_expr *cast)
{
    const struct sql_type *syntax = cast->type;
    const struct sql_name *last = &syntax->name.parts[syntax->name.count - 1];
    const struct type *type =
        syntax->modifier_count ? NULL
                               : find_other_type(binder->planner, fold_name(last, binder->arena));

    if (type) {
        return type;
    }
    const char *name = binder_builtin_name(binder, &syntax->name, "type");

    if (!name) {
        return NULL;
    }
    if (last->quoted && strcmp(name, "char") == 0) {
        binder_fail(binder, last->position, ERROR_UNSUPPORTED, "type \"char\" is not supported");
        error_hint(binder->err, "Cast to char(1), with no quotes.");
        return NULL;
    }
    /* CHAR with no length is char(1) in a cast, but of any length in CHAR 'abc'. */
    if (cast->kind == SQL_LITERAL && strcmp(catalog_name(syntax, binder->arena), "bpchar") == 0) {
        name = "bpchar";
    }
    type =
        typing_type(binder->typing, name, syntax->modifiers, syntax->modifier_count, binder->err);
    if (!type) {
        binder_locate(binder, syntax->name.parts[0].position);
    }
    return type;
}

/* INTERVAL '3' DAY is INTERVAL '3 day'. With any other string the unit would also truncate it. */
static const struct expr *bind_with_unit(struct binder *binder, const struct sql_expr *cast)
{
    const struct sql_expr *operand = cast->arguments.items[0];
    const char *unit = cast->type->unit;

    if (operand->kind == SQL_STRING) {
        const char *digits = operand->text + (operand->text[0] == '-' || operand->text[0] == '+');
        size_t length = strspn(digits, strcmp(unit, "second") == 0 ? "0123456789." : "0123456789");

        if (length && !digits[length]) {
            const char *text = arena_printf(binder->arena, "%s %s", operand->text, unit);

            return expr_constant(binder->arena, value_bytes(slice_of(text)),
                                 type_simple(TYPE_UNKNOWN));
        }
    }
    binder_fail(binder, cast->position, ERROR_UNSUPPORTED,
                "a unit after INTERVAL is supported only for a whole number in quotes");
    error_hint(binder->err, "Put the units in the string: INTERVAL '1 day 2 hours'.");
    return NULL;
}

static const struct expr *convert(struct binder *binder, const struct expr *value,
                                  const struct type *type, struct sql_position position)
{
    const struct expr *result =
        value ? typing_cast(binder->typing, value, type, binder->err) : NULL;

    if (value && !result) {
        binder_locate(binder, position);
    }
    return result;
}

/* ARRAY[...]::type[] casts each element, so they need no common type, and there may be none. */
static const struct expr *bind_array_as(struct binder *binder, const struct sql_expr *array,
                                        const struct type *type)
{
    struct exprs elements = {0};

    for (size_t i = 0; i < array->arguments.count; i++) {
        const struct sql_expr *item = array->arguments.items[i];
        const struct expr *element =
            item->kind == SQL_ARRAY ? bind_array_as(binder, item, type) : bind_expr(binder, item);

        if (element) {
            element =
                convert(binder, element, element->type->id == TYPE_ARRAY ? type : type->element,
                        item->position);
        }
        if (!element) {
            return NULL;
        }
        exprs_add(&elements, element, binder->arena);
    }
    const struct expr *value =
        elements.count
            ? binder_call(binder, "array", elements.items, elements.count, array->position)
            : expr_constant(binder->arena, value_bytes(slice_of("{}")), type_simple(TYPE_UNKNOWN));

    return convert(binder, value, type, array->position);
}

const struct type *bind_named_type(struct binder *binder, const struct sql_type *syntax)
{
    const struct type *type =
        bind_element_type(binder, &(struct sql_expr){SQL_CAST, .type = syntax});

    return type && syntax->is_array ? typing_array_of(binder->typing, type) : type;
}

const struct expr *bind_cast(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_expr *operand = syntax->arguments.items[0];
    const struct type *type = bind_element_type(binder, syntax);

    if (!type) {
        return NULL;
    }
    if (syntax->type->is_array) {
        type = typing_array_of(binder->typing, type);
    }
    if (syntax->type->unit) {
        return convert(binder, bind_with_unit(binder, syntax), type, operand->position);
    }
    if (operand->kind == SQL_ARRAY && type->id == TYPE_ARRAY) {
        return bind_array_as(binder, operand, type);
    }
    return convert(binder, bind_expr(binder, operand), type,
                   operand->kind == SQL_STRING ? operand->position : syntax->position);
}
