/* json_path_syntax.h - SQL/JSON paths in lax mode, without arithmetic, as a tree. */
#pragma once

#include "data/value.h"

enum path_kind {
    /* These start a sequence of items. */
    PATH_ROOT,
    PATH_CURRENT,
    PATH_VARIABLE, /* text, the name */
    PATH_LITERAL,  /* text, as jsonb */
    /* These turn the sequence of `left` into another. */
    PATH_MEMBER, /* text, the key */
    PATH_MEMBERS,
    PATH_ELEMENTS, /* first, last */
    PATH_FILTER,   /* right, the predicate */
    PATH_SIZE,
    PATH_TYPE,
    /* Predicates. */
    PATH_COMPARE, /* orders */
    PATH_STARTS_WITH,
    PATH_EXISTS,
    PATH_NOT,
    PATH_IS_UNKNOWN,
    PATH_AND,
    PATH_OR,
};

/* The outcomes that make a comparison true. */
enum {
    PATH_LESS = 1,
    PATH_EQUAL = 2,
    PATH_GREATER = 4,
};

struct path_index {
    bool is_from_end;
    int64_t offset;
};

struct path {
    enum path_kind kind;
    const struct path *left;
    const struct path *right;
    struct slice text;
    struct path_index first;
    struct path_index last;
    int orders;
};

/* NULL on failure. The tree is shallow enough for recursion, and may point into `text`. */
const struct path *path_parse(struct slice text, struct arena *arena, struct error *err);
