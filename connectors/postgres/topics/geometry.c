#include "postgres/topics/geometry.h"

#include <endian.h>
#include <stdlib.h>

#include "data/binary.h"

#define PUNCTUATION "()[]{}<>, "
/* An empty geometry collection. */
#define EMPTY_GEOMETRY "010700000000000000"

enum wkb {
    WKB_LITTLE_ENDIAN = 1,
    WKB_POINT = 1,
    WKB_LINE_STRING = 2,
    WKB_POLYGON = 3,
    WKB_HAS_SRID = 0x20000000,
};

struct numbers {
    double *items;
    size_t count;
};

static struct numbers read_numbers(struct slice text, struct arena *arena)
{
    struct numbers numbers = {0};
    char *rest = arena_text(arena, text);

    for (char *word; (word = strsep(&rest, PUNCTUATION));) {
        if (*word) {
            numbers.items = arena_extend(arena, numbers.items, numbers.count, sizeof(double));
            numbers.items[numbers.count++] = strtod(word, NULL);
        }
    }
    return numbers;
}

static char *write_word(char *out, size_t number)
{
    uint32_t word = htole32((uint32_t)number);

    return mempcpy(out, &word, sizeof word);
}

static struct weir_datum make_wkb(enum wkb kind, struct numbers numbers, struct arena *arena)
{
    char *start = arena_bytes(arena, 1 + 3 * sizeof(uint32_t) + numbers.count * sizeof(double));
    char *next = start;

    *next++ = WKB_LITTLE_ENDIAN;
    next = write_word(next, kind);
    next = kind == WKB_POLYGON ? write_word(next, 1) : next; /* It has one ring. */
    next = kind == WKB_POINT ? next : write_word(next, numbers.count / 2);
    for (size_t i = 0; i < numbers.count; i++) {
        uint64_t bits;

        memcpy(&bits, &numbers.items[i], sizeof bits);
        bits = htole64(bits);
        next = mempcpy(next, &bits, sizeof bits);
    }
    return datum_bytes((struct slice){start, (size_t)(next - start)});
}

static struct weir_datum make_point(const struct weir_schema *schema, double *coordinates,
                                    struct arena *arena)
{
    struct weir_datum point;
    struct weir_datum *fields = debezium_make_struct(schema, arena, &point);

    fields[0] = datum_real(WEIR_DATUM_FLOAT64, coordinates[0]);
    fields[1] = datum_real(WEIR_DATUM_FLOAT64, coordinates[1]);
    fields[2] = make_wkb(WKB_POINT, (struct numbers){coordinates, 2}, arena);
    return point;
}

static bool convert_point(const struct conversion *conversion, struct slice text,
                          struct weir_datum *out)
{
    struct numbers numbers = read_numbers(text, conversion->arena);

    if (numbers.count == 2) {
        *out = make_point(conversion->schema, numbers.items, conversion->arena);
    }
    return numbers.count == 2;
}

static bool convert_line(const struct conversion *conversion, struct slice text,
                         struct weir_datum *out)
{
    struct numbers numbers = read_numbers(text, conversion->arena);
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);

    for (size_t i = 0; i < 3 && i < numbers.count; i++) {
        fields[i] = datum_real(WEIR_DATUM_FLOAT64, numbers.items[i]);
    }
    return numbers.count == 3;
}

static bool convert_circle(const struct conversion *conversion, struct slice text,
                           struct weir_datum *out)
{
    struct numbers numbers = read_numbers(text, conversion->arena);
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);

    if (numbers.count == 3) {
        fields[0] =
            make_point(conversion->schema->fields[0].schema, numbers.items, conversion->arena);
        fields[1] = datum_real(WEIR_DATUM_FLOAT64, numbers.items[2]);
    }
    return numbers.count == 3;
}

/* The outline that ends where it began: of a box from two corners, or else of a polygon. */
static struct numbers make_ring(struct numbers given, bool is_box, struct arena *arena)
{
    static const size_t corners[] = {0, 1, 0, 3, 2, 3, 2, 1};
    struct numbers ring = {.count = is_box ? COUNT_OF(corners) : given.count};

    ring.items = arena_alloc(arena, ring.count + 2, sizeof(double));
    for (size_t i = 0; i < ring.count; i++) {
        ring.items[i] = given.items[is_box ? corners[i] : i];
    }
    double *end = ring.items + ring.count;

    if (is_box || end[-2] != ring.items[0] || end[-1] != ring.items[1]) {
        memcpy(end, ring.items, 2 * sizeof(double));
        ring.count += 2;
    }
    return ring;
}

static struct weir_entry make_entry(const char *key, const char *value)
{
    return (struct weir_entry){datum_string(slice_of(key)), datum_string(slice_of(value))};
}

static bool convert_outline(const struct conversion *conversion, struct slice text,
                            struct weir_datum *out)
{
    struct arena *arena = conversion->arena;
    const char *name = conversion->type->detail;
    bool is_box = strcmp(name, "box") == 0;
    bool is_area = is_box || strcmp(name, "polygon") == 0;
    struct numbers numbers = read_numbers(text, arena);

    if (numbers.count < (is_box ? 4 : 2)) {
        return false;
    }
    struct weir_datum *fields = debezium_make_struct(conversion->schema, arena, out);
    struct weir_entry *extensions = arena_alloc(arena, 2, sizeof *extensions);
    bool says_if_closed = strcmp(name, "path") == 0 && strchr("[(", text.data[0]);

    extensions[0] = make_entry("type", name);
    extensions[1] = make_entry("closed", text.data[0] == '(' ? "true" : "false");
    fields[0] = is_area ? make_wkb(WKB_POLYGON, make_ring(numbers, is_box, arena), arena)
                        : make_wkb(WKB_LINE_STRING, numbers, arena);
    fields[2] = datum_map(extensions, says_if_closed ? 2 : 1);
    return true;
}

/* The text is extended well-known binary, in hexadecimal. */
static bool convert_postgis(const struct conversion *conversion, struct slice text,
                            struct weir_datum *out)
{
    struct arena *arena = conversion->arena;
    struct value bytes;
    struct error unused;
    uint32_t words[2] = {0};

    if (!bytea_parse(slice_of(arena_printf(arena, "\\x%.*s", SLICE_ARGUMENTS(text))), arena, &bytes,
                     &unused) ||
        bytes.length < 1 + sizeof words) {
        return false;
    }
    bool is_little = bytes.bytes[0] == WKB_LITTLE_ENDIAN;
    struct weir_datum *fields = debezium_make_struct(conversion->schema, arena, out);

    memcpy(words, bytes.bytes + 1, sizeof words);
    fields[0] = datum_bytes(value_slice(&bytes));
    if ((is_little ? le32toh(words[0]) : be32toh(words[0])) & WKB_HAS_SRID) {
        fields[1] =
            datum_integer(WEIR_DATUM_INT32, is_little ? le32toh(words[1]) : be32toh(words[1]));
    }
    return true;
}

static struct debezium_type documented(const char *name, const char *doc,
                                       const struct weir_field *fields, size_t count)
{
    struct debezium_type type = {.schema = debezium_struct(name, fields, count)};

    type.schema.doc = doc;
    return type;
}

struct debezium_type pg_shape_type(const char *name)
{
    static const struct weir_schema real = {.type = WEIR_DATUM_FLOAT64};
    static const struct weir_field line_fields[] = {{"a", &real}, {"b", &real}, {"c", &real}};
    static const struct weir_field circle_fields[] = {{"center", &debezium_point_schema},
                                                      {"radius", &real}};
    struct debezium_type type = {debezium_geometry_schema, convert_outline, "0,0,1,0",
                                 .detail = name};

    if (strcmp(name, "point") == 0) {
        type = (struct debezium_type){debezium_point_schema, convert_point, "0,0", .detail = name};
    } else if (strcmp(name, "line") == 0) {
        type = documented("io.debezium.data.geometry.Line", "Geometry (LINE)", line_fields, 3);
        type.schema.optional = true;
        type.convert = convert_line;
        type.zero = "0,1,0";
    } else if (strcmp(name, "circle") == 0) {
        type =
            documented("io.debezium.data.geometry.Circle", "Geometry (CIRCLE)", circle_fields, 2);
        type.schema.optional = true;
        type.convert = convert_circle;
        type.zero = "0,0,0";
    } else if (strcmp(name, "geometry") == 0 || strcmp(name, "geography") == 0) {
        if (strcmp(name, "geography") == 0) {
            type = documented("io.debezium.data.geometry.Geography", "Geography",
                              debezium_geometry_schema.fields, 2);
        }
        type.convert = convert_postgis;
        type.zero = EMPTY_GEOMETRY;
    } else if (strcmp(name, "box") == 0) {
        type.zero = "0,0,1,1";
    } else if (strcmp(name, "polygon") == 0) {
        type.zero = "0,0,1,0,0,1";
    }
    return type;
}
