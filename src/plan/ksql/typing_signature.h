/*
 * typing_signature.h - the signatures that the rows of routine.h spell, and matching types to them.
 *
 * A pattern is a type in which TYPE_OTHER stands for a letter, ANY or UNIT, which is its name.
 */
#pragma once

#include "expr/ksql/routine.h"

enum {
    SIGNATURE_MAX_PARAMETERS = 6,
    SIGNATURE_LETTERS = 26,
};

struct parameter {
    const char *name;
    const char *text;           /* Its type, as it is shown. */
    const struct type *pattern; /* For a lambda, that of its result. */
    const struct type *variables[ROUTINE_MAX_VARIABLES];
    size_t variable_count; /* 0 unless it takes a lambda. */
    bool is_variadic;
    bool is_constant;
};

struct signature {
    const struct routine *routine;
    struct parameter parameters[SIGNATURE_MAX_PARAMETERS];
    size_t parameter_count;
    bool is_variadic;
    const struct type *result;
    const char *result_text;
    struct signature *next;
};

/* What each letter stands for in one call. */
struct letters {
    const struct type *types[SIGNATURE_LETTERS];
};

/* The type of an argument that is a unit of time. Its value is the unit's milliseconds. */
extern const struct type signature_unit_type;

/* Every signature of that row and of the later ones with its name. */
struct signature *signatures_read(const struct routine *routine, struct arena *arena);
/* Which parameter takes the argument at `position`, out of `count`. */
const struct parameter *signature_parameter(const struct signature *signature, size_t position,
                                            size_t count);
/* With `widens`, a number may become a wider one, and a string a time. A letter takes one type. */
bool signature_match(const struct type *pattern, const struct type *type, bool widens,
                     struct letters *letters);
/* The pattern with its letters filled in, or NULL if one has no type. */
const struct type *signature_fill(const struct type *pattern, const struct letters *letters,
                                  struct arena *arena);
