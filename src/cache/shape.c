#include "cache/shape.h"

#include <stdlib.h>

struct shape *shape_create(void)
{
    struct shape *shape = memory_alloc(1, sizeof *shape);

    shape->references = 1;
    return shape;
}

struct shape *shape_retain(struct shape *shape)
{
    if (shape) {
        shape->references++;
    }
    return shape;
}

void shape_release(struct shape *shape)
{
    if (shape && --shape->references == 0) {
        shape_release(shape->base);
        arena_free(&shape->arena);
        free(shape);
    }
}
