#include "plan/ksql/planner.h"

static const struct type bigint_type = {.id = TYPE_BIGINT};
static const struct type integer_type = {.id = TYPE_INTEGER};

static const struct column pseudocolumns[PSEUDO_COUNT] = {
    [PSEUDO_ROWTIME] = {.name = "ROWTIME", .type = &bigint_type},
    [PSEUDO_ROWPARTITION] = {.name = "ROWPARTITION", .type = &integer_type},
    [PSEUDO_ROWOFFSET] = {.name = "ROWOFFSET", .type = &bigint_type},
    [PSEUDO_WINDOWSTART] = {.name = "WINDOWSTART", .type = &bigint_type},
    [PSEUDO_WINDOWEND] = {.name = "WINDOWEND", .type = &bigint_type},
};

const struct column *source_column(const struct ksql_source *source, size_t position)
{
    if (position < source->key.column_count) {
        return &source->key.columns[position];
    }
    position -= source->key.column_count;
    if (position < source->value.column_count) {
        return &source->value.columns[position];
    }
    position -= source->value.column_count;
    return position < source->header_count ? &source->headers[position].column
                                           : &pseudocolumns[position - source->header_count];
}

int source_find_column(const struct ksql_source *source, const char *name)
{
    size_t count = source_pseudocolumn(source, source->window ? PSEUDO_COUNT : PSEUDO_WINDOWSTART);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(source_column(source, i)->name, name) == 0) {
            return (int)i;
        }
    }
    return -1;
}

enum pseudocolumn pseudocolumn_named(const char *name)
{
    enum pseudocolumn which = PSEUDO_ROWTIME;

    while (which < PSEUDO_COUNT && strcmp(pseudocolumns[which].name, name) != 0) {
        which++;
    }
    return which;
}

const char *window_kind_name(enum window_kind kind)
{
    static const char *const names[] = {
        [WINDOW_TUMBLING] = "TUMBLING", [WINDOW_HOPPING] = "HOPPING", [WINDOW_SESSION] = "SESSION"};

    return names[kind];
}
