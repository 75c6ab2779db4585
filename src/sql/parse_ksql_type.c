/* Types in ksqlDB's dialect. */
#include "sql/parser.h"

static struct sql_type *new_type(struct parser *parser, enum sql_type_form form, const char *name)
{
    struct sql_type *type = arena_alloc(parser->arena, 1, sizeof *type);

    type->form = form;
    type->name = (struct sql_path){.parts = {{.text = name, .position = parser_position(parser)}},
                                   .count = 1};
    parser_limit(parser, ++parser->terms, SQL_MAX_TERMS, "terms");
    return type;
}

static void add_part(struct parser *parser, struct sql_type *type, struct sql_name name,
                     const struct sql_type *part)
{
    type->parts = arena_extend(parser->arena, type->parts, type->part_count, sizeof *type->parts);
    type->parts[type->part_count++] = (struct sql_type_part){name, part};
    if (type->depth <= part->depth) {
        type->depth = part->depth + 1;
    }
    parser_limit(parser, (size_t)type->depth, SQL_MAX_DEPTH, "levels of nesting");
}

static struct sql_type *parse_struct_type(struct parser *parser)
{
    struct sql_type *type = new_type(parser, SQL_TYPE_STRUCT, "STRUCT");

    parser_take(parser);
    if (parser_accept(parser, "<>") || parser_accept(parser, "< >")) {
        return type;
    }
    parser_expect(parser, "<");
    do {
        struct sql_name name = parse_name(parser, "a field name");

        parser_limit(parser, type->part_count + 1, SQL_MAX_COLUMNS, "fields in a struct");
        add_part(parser, type, name, parse_ksql_type(parser));
    } while (parser_accept(parser, ","));
    parser_close_list(parser, ">");
    return type;
}

static struct sql_type *parse_collection_type(struct parser *parser)
{
    bool is_map = parser_at(parser, "map");
    struct sql_type *type =
        new_type(parser, is_map ? SQL_TYPE_MAP : SQL_TYPE_ARRAY, is_map ? "MAP" : "ARRAY");

    parser_take(parser);
    parser_expect(parser, "<");
    add_part(parser, type, (struct sql_name){0}, parse_ksql_type(parser));
    if (is_map) {
        parser_expect(parser, ",");
        add_part(parser, type, (struct sql_name){0}, parse_ksql_type(parser));
    }
    parser_expect(parser, ">");
    return type;
}

static struct sql_type *parse_named_type(struct parser *parser)
{
    struct sql_type *type = new_type(parser, SQL_TYPE_NAMED, "");

    type->name.parts[0] =
        parser_at(parser, "decimal") ? parse_label(parser, "a type") : parse_name(parser, "a type");
    if (!parser_accept(parser, "( string )")) {
        parse_type_modifiers(parser, type);
    }
    return type;
}

const struct sql_type *parse_ksql_type(struct parser *parser)
{
    if (!parser_descend(parser)) {
        return new_type(parser, SQL_TYPE_NAMED, "");
    }
    struct sql_type *type = parser_at(parser, "struct") ? parse_struct_type(parser)
                            : token_is_any(&parser->tokens[0], "array map")
                                ? parse_collection_type(parser)
                                : parse_named_type(parser);

    while (parser_accept(parser, "array")) {
        struct sql_type *array = new_type(parser, SQL_TYPE_ARRAY, "ARRAY");

        add_part(parser, array, (struct sql_name){0}, type);
        type = array;
    }
    parser_ascend(parser);
    return type;
}
